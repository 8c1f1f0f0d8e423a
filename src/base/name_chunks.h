/* LLVM's encoding of a list of names, which profiles and instrumented programs share. A section of names is a
 * run of chunks, usually one for each object file:
 *
 *     uleb plain size, uleb compressed size (0 if stored plain), data, any number of zero bytes
 *
 * The plain text is the names, joined by the byte 1. */
#ifndef PK_BASE_NAME_CHUNKS_H
#define PK_BASE_NAME_CHUNKS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vec.h"

#define PK_NAME_SEPARATOR '\1'

typedef PK_VEC(struct pk_str) pk_strs;

struct pk_name_chunk {
    uint64_t offset;     /* in the file */
    struct pk_str whole; /* with its sizes */
    struct pk_str data;
    uint64_t plain_size;
    bool compressed;
};

/* Takes the next chunk of a section that is not at its end. */
bool pk_name_chunk_take(struct pk_cursor *section, struct pk_name_chunk *chunk);
/* Its plain text, which borrows from the chunk or from `scratch`. */
bool pk_name_chunk_text(const struct pk_name_chunk *chunk, struct pk_buffer *scratch, struct pk_str *text,
                        struct pk_error *err);
/* Replaces `names` with the chunk's, which borrow likewise. */
bool pk_name_chunk_split(const struct pk_name_chunk *chunk, struct pk_buffer *scratch, pk_strs *names,
                         struct pk_error *err);
/* Appends copies of all the names of a section. */
bool pk_name_section_read(struct pk_cursor section, pk_strs *names, struct pk_arena *arena);
/* Writes the names as one chunk. */
void pk_name_chunk_write(struct pk_buffer *out, const struct pk_str *names, size_t n, bool compress);

#endif
