/* The functions of some binaries, each once, with their regions still encoded. */
#ifndef PK_COVERAGE_MAPPINGS_H
#define PK_COVERAGE_MAPPINGS_H

#include "base/cursor.h"
#include "base/intern.h"
#include "base/str.h"
#include "profkit/coverage.h"

/* The tables of a large program do not fit in the cache, so loops ask for the items this far ahead. A
 * function that only does that must be PK_ALWAYS_INLINE, or gcc drops the calls to it. */
#define PK_COV_PREFETCH_DISTANCE ((size_t)8)

/* The source files of one translation unit. */
struct pk_cov_unit {
    size_t n_paths;
    uint32_t paths[]; /* numbers in the mappings' `paths` */
};

struct pk_cov_record {
    uint64_t name_hash, hash;
    uint64_t files_hash; /* of the paths of its parts */
    const struct pk_cov_unit *unit;
    const uint8_t *bytes;
    uint32_t size;
    uint32_t first_path;
    uint32_t binary; /* the first that has it */
    uint32_t next;   /* the index, plus one, of the next record of this name */
    /* A unit that declares a function but does not compile it, such as an unused inline function, gets a
     * stub: a record with hash 0 and no counters. */
    bool is_stub;
    bool has_one_file; /* all its parts are in `first_path` */
    bool has_namesake; /* another record has its name */
};

struct pk_cov_loaded_binary {
    const char *path;
    struct pk_str build_id; /* empty if it has none */
    PK_VEC(uint32_t) records;
};

/* The compressed names of one object file, as base/name_chunks.h describes them. */
struct pk_cov_name_chunk {
    struct pk_str stored;
    uint32_t binary; /* the first that has it */
};

struct pk_cov_mappings {
    PK_VEC(struct pk_cov_loaded_binary) binaries; /* by path; then those found by build id */
    PK_VEC(struct pk_cov_record) records;
    struct pk_map by_name; /* the index, plus one, of the first record of a name's MD5 */
    struct pk_interner paths;
    PK_VEC(struct pk_cov_name_chunk) name_chunks;
    struct pk_arena arena;
};

/* The first record of a name, and the one after it. NULL at the end. */
static inline const struct pk_cov_record *pk_cov_first_record(const pk_cov_mappings *m, uint64_t name_hash) {
    uint64_t first = pk_map_get(&m->by_name, name_hash);
    return first ? &m->records.items[first - 1] : NULL;
}

static inline const struct pk_cov_record *pk_cov_next_record(const pk_cov_mappings *m,
                                                             const struct pk_cov_record *record) {
    return record->next ? &m->records.items[record->next - 1] : NULL;
}

/* Over a record's bytes, which start with the number of its parts and each one's index in the unit. Loading
 * has checked those. */
static inline struct pk_cursor pk_cov_record_cursor(const struct pk_cov_record *record,
                                                    struct pk_error *err) {
    return (struct pk_cursor){
        .bytes = record->bytes, .size = record->size, .container = "a function's mapping", .err = err};
}

/* A number of items that take at least a byte each; 0 on failure. */
static inline size_t pk_cov_take_count(struct pk_cursor *c, const char *what) {
    uint64_t n = pk_cursor_uleb(c, what);
    if (n <= pk_cursor_left(c)) return (size_t)n;
    pk_cursor_overrun(c, n, 1, what);
    return 0;
}

#endif
