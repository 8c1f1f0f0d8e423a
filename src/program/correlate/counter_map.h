/* What the file of a program or shared library says about its counters.
 *
 * With -profile-correlate=debug-info, each function's DWARF has a variable __profc_NAME, which lies at its
 * counters and has annotations for the rest. With -profile-correlate=binary, the records and names of a raw
 * profile are in two sections that are never loaded. */
#ifndef PK_PROGRAM_CORRELATE_COUNTER_MAP_H
#define PK_PROGRAM_CORRELATE_COUNTER_MAP_H

#include "base/map.h"
#include "base/vec.h"
#include "instr/formats/raw_header.h"
#include "instr/hooks.h"
#include "instr/record.h"
#include "profkit/correlate.h"
#include "program/dwarf.h"

/* Offsets are in bytes, from the start of their section. */
struct pk_counted_function {
    uint64_t name_hash, hash;
    uint64_t counters_offset, bitmap_offset;
    uint32_t n_counters, bitmap_size;
};

/* The rest of what DWARF says of one. Strings are empty when unknown. */
struct pk_counted_source {
    struct pk_str name, linkage_name, file;
    uint32_t line;
};

struct pk_counter_map {
    const char *path;
    struct pk_str build_id;
    bool is_64_bit, is_big_endian;
    struct pk_address_range counters, bitmaps;
    struct pk_str stored_records; /* empty if it is DWARF that describes the counters */
    struct pk_str names;          /* as in a raw profile */

    /* Stored records come here only once a profile has told their version. */
    PK_VEC(struct pk_counted_function) functions;
    PK_VEC(struct pk_counted_source) sources; /* by function, if asked for */
    struct pk_map taken_offsets;
    struct pk_raw_description descriptions[PK_RAW_NEWEST + 1]; /* by raw version */

    pk_strs warnings;
    unsigned max_warnings;
    size_t n_unlisted_warnings;
    struct pk_arena arena;
};

struct pk_counter_map_opts {
    enum pk_correlation kind;
    const struct pk_debug_search *search; /* or NULL */
    unsigned max_warnings;
    bool keep_sources;
};

/* Keeps nothing of `elf`. Errors name the file. Release the program even if this fails. */
bool pk_counter_map_read(struct pk_counter_map *program, struct pk_elf *elf,
                         const struct pk_counter_map_opts *opts, struct pk_error *err);
void pk_counter_map_deinit(struct pk_counter_map *program);

/* Fails if the module cannot be from this program. */
bool pk_counter_map_check(const struct pk_counter_map *program, const struct pk_raw_header *header,
                          struct pk_error *err);
/* For a module that passed that check. */
const struct pk_raw_description *pk_counter_map_describe(struct pk_counter_map *program,
                                                         const struct pk_raw_header *header,
                                                         struct pk_error *err);
/* Passes the warnings on, and forgets them. */
void pk_counter_map_report(struct pk_counter_map *program, struct pk_warner warner);

/* For the two readers. A warning is dropped when memory is out. */
bool pk_counter_map_read_dwarf(struct pk_counter_map *program, struct pk_elf *elf,
                               const struct pk_counter_map_opts *opts, struct pk_error *err);
PK_PRINTF(2) void pk_counter_map_warn(struct pk_counter_map *program, const char *format, ...);
/* Adds the function with its counters at that address, unless the linker dropped it or an earlier one has
 * them. False when memory is out. */
bool pk_counter_map_add(struct pk_counter_map *program, struct pk_counted_function function, uint64_t address,
                        struct pk_str name);

#endif
