/* What the file of an instrumented program or shared library says about its counters.
 *
 * An ordinary one holds the function records and names that it writes to its raw profiles. With
 * -profile-correlate=binary they are in two sections that are never loaded. With
 * -profile-correlate=debug-info they are described in the DWARF instead: see debug_info.h. Errors name the
 * file. */
#ifndef PK_PROGRAM_CORRELATE_COUNTER_MAP_H
#define PK_PROGRAM_CORRELATE_COUNTER_MAP_H

#include "base/arena.h"
#include "base/map.h"
#include "base/name_chunks.h"
#include "instr/formats/correlation.h"
#include "object/search.h"
#include "profkit/correlate.h"

/* The rest of what DWARF says of a function. Strings are empty when unknown. */
struct pk_counted_source {
    struct pk_str name, linkage_name, file;
    uint32_t line;
};

/* Callers only read it. */
struct pk_counter_map {
    const char *path;
    struct pk_str build_id;
    struct pk_raw_dialect dialect; /* without a version */
    uint64_t counters_bytes;
    pk_counted_functions functions; /* empty while there are stored records, of an unknown version */
    PK_VEC(struct pk_counted_source) sources; /* by function, if asked for */
    struct pk_str names;                      /* a section of name chunks */

    /* Binary correlation can decode its records only once a profile has told their version. The file is
     * closed by then, as a merge may meet more programs than it can hold open. */
    struct pk_str stored_records;
    uint64_t counters_address, bitmaps_address;
    const char *counters_name, *records_name; /* of the sections, for messages */
    struct pk_pointer_form pointers;
    struct pk_counter_description *descriptions;

    pk_strs warnings;
    unsigned max_warnings;
    size_t n_unlisted_warnings;
    struct pk_arena arena;
};

struct pk_counter_map_opts {
    enum pk_correlation kind;
    const struct pk_debug_search *search; /* or NULL */
    unsigned max_warnings;                /* 0 is no limit */
    bool keep_sources;
};

/* Reads a program that was built for correlation, and keeps nothing of `object`. Release the map even if this
 * fails. */
bool pk_counter_map_read(struct pk_counter_map *map, struct pk_object *object,
                         const struct pk_counter_map_opts *opts, struct pk_error *err);
/* The same for any instrumented program, without the help of a profile. It fills the names, and the
 * functions' hashes and numbers of counters. The names may be borrowed from the object. */
bool pk_counter_map_list_functions(struct pk_counter_map *map, struct pk_object *object,
                                   struct pk_error *err);
void pk_counter_map_deinit(struct pk_counter_map *map);

/* Fails if the module cannot be from this program. */
bool pk_counter_map_check(const struct pk_counter_map *map, const struct pk_raw_module *module,
                          struct pk_error *err);
/* For a module that passed that check. */
const struct pk_raw_description *
pk_counter_map_describe(struct pk_counter_map *map, const struct pk_raw_module *module, struct pk_error *err);
/* Passes the warnings on, and forgets them. */
void pk_counter_map_report(struct pk_counter_map *map, struct pk_warner warner);

#endif
