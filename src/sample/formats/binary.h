/* What LLVM's binary formats share. Numbers are ULEB128 unless said otherwise, and names are indexes in a
 * table.
 *
 *     header:    magic, version 103 or 104, which differ in nothing else
 *     summary:   total, largest count, largest head count, counts, functions,
 *                n, n x {cutoff, least count, counts}
 *     names:     n, n x a string and a NUL; or n x an MD5
 *     function:  head count, body
 *     body:      name, total,
 *                lines:     n, n x {site, count, m, m x {name, count}}
 *                inlinees:  n, n x {site, body}
 *                vtables:   n, n x {site, m, m x {name, count}}, where a flag says so
 *     site:      line, discriminator
 *
 * A raw file is a header, a summary, names and functions. The old compact one has MD5s for names, then the
 * u64 offset of a table that follows the functions. An extensible one has a u64 count after its header, then
 * for each section four u64: type, flags, offset and size. Its other sections are:
 *
 *     contexts:  n, n x {m, m x {name, site}}; with these, a function's name is an index in this table
 *     offsets:   n, n x {name, offset in the functions' section}
 *     metadata:  for each function: name, checksum and attributes where flagged, and without contexts
 *                n, n x {site, metadata} for its inlinees
 *     symbols:   strings, each with a NUL
 *
 * Releases after LLVM 23 can flag three sections as laid out for searching in place. The order of their
 * entries, which is that of a binary heap, does not matter to a reader that takes them all.
 *
 *     names:     three counts, then as many u64 MD5s as they add up to
 *     offsets:   a u32 for each name of the first or, in a flat section, the second count
 *     symbols:   u64 MD5s
 *
 * A compressed section is its plain size, its packed size and a zlib stream. */
#ifndef PK_SAMPLE_FORMATS_BINARY_H
#define PK_SAMPLE_FORMATS_BINARY_H

#include "sample/formats/sections.h"
#include "sample/formats/write.h"
#include "sample/merging/stage.h"

#define PK_SAMPLE_MAGIC(last_byte) (UINT64_C(0x5350524f46343200) | (last_byte)) /* "SPROF42" */

enum {
    PK_SAMPLE_RAW_BYTE = 0xff,
    PK_SAMPLE_EXT_BYTE = 4,
    PK_SAMPLE_VERSION = 103,
    PK_SAMPLE_NEWEST_VERSION = 104,
};

/* ---- tables_read.c ---- */

enum pk_name_encoding {
    PK_NAMES_AS_TEXT,
    PK_NAMES_AS_ULEB_MD5,
    PK_NAMES_AS_U64_MD5,
    PK_NAMES_AS_INDEXED_MD5,
};

/* What the sections of metadata say of one function. */
struct pk_sample_metadata {
    uint64_t checksum;
    uint32_t attributes;
    struct pk_sample_inlinee_list *last_list; /* NULL if they say nothing of its inlinees */
};

/* The tables of the file being read, as they stand at some section. They live in the input's arena. */
struct pk_sample_tables {
    struct pk_sample_input *input;
    size_t n_names;
    struct pk_str *texts;          /* borrowed from the file; NULL if it has MD5s */
    struct pk_fingerprint *prints; /* of the names; NULL for texts while functions are selected */
    uint32_t
        *numbers; /* in the profile; PK_NO_ID until learned or, while selecting, until a function needs it */
    size_t n_contexts;
    uint32_t *contexts; /* their numbers; PK_NO_ID until learned, and the root's if not selected */
    struct pk_sample_context_entry *context_entries;
    bool *has_base; /* by index: whether the file has a function of that name. NULL if unknown */
    struct pk_sample_metadata *metadata; /* by the index of a function; NULL if there is no section */
    uint64_t metadata_bytes;             /* of those sections */
    uint32_t discriminator_mask;
    bool has_contexts, has_vtables;
};

/* The size of the table by which the file refers to functions that are no inlinees. */
static inline size_t pk_sample_title_count(const struct pk_sample_tables *tables) {
    return tables->has_contexts ? tables->n_contexts : tables->n_names;
}

void pk_sample_read_header(struct pk_cursor *c);
void pk_sample_read_summary(struct pk_cursor *c, struct pk_sample_file *file);
/* Reading a table is part of the survey. It looks up what the profile has already, and learning adds the
 * rest. */
void pk_sample_read_names(struct pk_cursor *c, enum pk_name_encoding encoding,
                          struct pk_sample_tables *tables);
bool pk_sample_learn_names(const struct pk_sample_tables *tables, struct pk_error *err);
/* The length of a table whose entries take a byte at least. */
size_t pk_sample_read_length(struct pk_cursor *c, const char *what);
bool pk_sample_is_wanted_name(const struct pk_sample_tables *tables, size_t index);
/* In turn: gives a name that has no number yet one. PK_NO_ID when memory is out. */
uint32_t pk_sample_table_number(const struct pk_sample_tables *tables, size_t index);
/* While selecting: whether the function that has this index for its name or context is to be loaded. */
bool pk_sample_table_is_wanted(const struct pk_sample_tables *tables, size_t index);

PK_COLD void pk_sample_bad_index(struct pk_cursor *c, uint64_t index, size_t n, const char *what);
PK_COLD void pk_sample_cursor_nomem(struct pk_cursor *c);
/* Refuses a layout that a later LLVM may have given a section. `what` says how it differs. */
PK_COLD void pk_sample_unknown_layout(struct pk_cursor *c, const char *what);

/* `depth` counts frames, or a function and those that it is inlined in. */
static inline bool pk_sample_check_depth(struct pk_cursor *c, uint64_t depth) {
    if (depth <= PK_SAMPLE_MAX_DEPTH) return true;
    return pk_cursor_fail(c, PK_ERR_LIMIT, "calls are nested more than %d deep", PK_SAMPLE_MAX_DEPTH);
}

/* The ULEB128 number at the low end of `word`. The lowest bit of `ends` is the top bit of its last byte. */
static inline uint64_t pk_sample_uleb_value(uint64_t word, uint64_t ends) {
    word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7f;
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x0fffffff) | (word >> 32) << 28;
}

/* pk_cursor_uleb, without a branch for each byte: counts have any length. */
static inline uint64_t pk_sample_read_count(struct pk_cursor *c, const char *what) {
    if (pk_cursor_left(c) < 8) return pk_cursor_long_uleb(c, what);
    uint64_t word = pk_load_le64(c->bytes + c->pos), ends = ~word & 0x8080808080808080;
    if (!ends) return pk_cursor_long_uleb(c, what);
    c->pos += (size_t)__builtin_ctzll(ends) / 8 + 1;
    return pk_sample_uleb_value(word, ends);
}

/* An index in a table of `n`. Test `failed` before using it. */
static inline size_t pk_sample_read_index(struct pk_cursor *c, size_t n, const char *what) {
    uint64_t index = pk_sample_read_count(c, what);
    if (index >= n) pk_sample_bad_index(c, index, n, what);
    return (size_t)index;
}

static inline uint64_t pk_sample_read_site(struct pk_cursor *c, uint32_t discriminator_mask) {
    uint64_t line = pk_cursor_uleb(c, "a line"), discriminator = pk_cursor_uleb(c, "a discriminator");
    if ((line | discriminator) > UINT32_MAX)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a line or discriminator does not fit in 32 bits");
    return pk_sample_site((uint32_t)line, (uint32_t)discriminator & discriminator_mask);
}

/* ---- contexts_read.c. Both steps take a cursor over the whole section. ---- */

void pk_sample_read_contexts(struct pk_cursor *c, struct pk_sample_tables *tables);
void pk_sample_learn_contexts(struct pk_cursor *c, const struct pk_sample_tables *tables);
/* LLVM 13 has no table of contexts, but spells them out among the names. */
void pk_sample_expect_spelled_contexts(struct pk_cursor *c, struct pk_sample_tables *tables);
void pk_sample_learn_spelled_contexts(struct pk_cursor *c, const struct pk_sample_tables *tables);

/* ---- binary_read.c ---- */

/* Stages the functions that fill `c`, whose errors go to the piece. */
bool pk_sample_read_functions(struct pk_cursor *c, const struct pk_sample_tables *tables,
                              struct pk_sample_piece *piece, struct pk_sample_worker *worker);

/* ---- metadata_read.c ---- */

/* Notes a section in `metadata`, over what earlier ones said. */
void pk_sample_index_metadata(struct pk_cursor *c, uint64_t flags, const struct pk_sample_tables *tables,
                              struct pk_sample_metadata *metadata);
/* Gives a staged function and its inlinees their checksums and attributes. Returns the bytes read for that.
 */
size_t pk_sample_apply_metadata(const struct pk_sample_tables *tables, size_t index,
                                pk_sample_function *function);

/* ---- binary_write.c ---- */

struct pk_sample_encoder {
    const struct pk_sample_writer *writer;
    uint32_t first_name; /* added to a name's rank: LLVM 13 has the contexts before them, in one table */
};

void pk_sample_put_header(struct pk_buffer *out, uint8_t magic_byte);
void pk_sample_put_summary(struct pk_buffer *out, const struct pk_sample_summary *summary);
/* The strings of the name table, without its count. */
void pk_sample_put_names(struct pk_buffer *out, const struct pk_sample_order *order);
/* `offsets` is as for pk_sample_print_job. */
void pk_sample_put_functions(struct pk_buffer *out, const struct pk_sample_encoder *encoder,
                             pk_sample_function *const *functions, size_t n_functions, uint64_t *offsets);

/* The index that stands for a function: that of its context where it has one, else of its name. */
static inline uint32_t pk_sample_index_of(const struct pk_sample_encoder *encoder,
                                          const pk_sample_function *function) {
    const struct pk_sample_writer *writer = encoder->writer;
    return function->context && writer->profile->traits & PK_SAMPLE_CONTEXTS
               ? writer->order.context_ranks[function->index]
               : encoder->first_name + writer->order.name_ranks[function->name];
}

static inline void pk_sample_put_binary_site(struct pk_buffer *out, uint64_t site) {
    pk_put_uleb(out, pk_sample_location_of(site).line);
    pk_put_uleb(out, pk_sample_location_of(site).discriminator);
}

#endif
