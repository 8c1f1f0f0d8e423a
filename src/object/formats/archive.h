/* Archives, as ar and lib.exe write them. Errors do not name the file. */
#ifndef PK_OBJECT_FORMATS_ARCHIVE_H
#define PK_OBJECT_FORMATS_ARCHIVE_H

#include "base/arena.h"
#include "base/vec.h"
#include "object/extent.h"

struct pk_archive_member {
    const char *name;     /* for messages, as in "libm.a(sin.o)" */
    const char *own_path; /* in a thin archive, the file that holds it; else NULL */
    uint64_t offset, size;
};

typedef PK_VEC(struct pk_archive_member) pk_archive_members;

bool pk_is_archive(struct pk_str first_bytes);
/* Lists the files in the archive at `path`, without its indexes. The strings are in `arena`. */
bool pk_archive_list(struct pk_extent *archive, const char *path, pk_archive_members *members,
                     struct pk_arena *arena, struct pk_error *err);

#endif
