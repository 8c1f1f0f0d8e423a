/* The part of a raw profile that changes from run to run: counters, bitmaps, timestamps and values. */
#ifndef PK_INSTR_FORMATS_RAW_RUN_H
#define PK_INSTR_FORMATS_RAW_RUN_H

#include "base/sort.h"
#include "instr/formats/raw_layout.h"
#include "instr/formats/value_data.h"

/* profkit's runtime counts straight into its file, and moves the value data when that needs more room. It
 * keeps a note in the padding after the records: the bytes "profkit2", and a number that it raises before
 * each move. */
struct pk_raw_generation {
    uint64_t offset; /* of the number; 0 if the module has no note */
    uint64_t number;
};

/* The counts of one module. A zeroed struct is ready, and its memory is reused from file to file. */
struct pk_raw_counts {
    PK_VEC(uint64_t) counters; /* in the host's byte order, with one-byte counters as 0 or 1 */
    PK_VEC(uint8_t) stored_bytes;
    PK_VEC(uint8_t) bitmaps;
    PK_VEC(uint64_t) uniform;
    struct pk_raw_generation generation; /* as it was before the values were read */
};

/* When each function of a file first ran: the timestamp, and the name's hash. */
typedef PK_VEC(struct pk_keyed) pk_raw_timestamps;

/* Memory for turning addresses into names, likewise reused. */
struct pk_raw_targets {
    PK_VEC(uint64_t) addresses; /* each function's; comparing the records fills them */
    struct pk_map wanted;
    PK_VEC(size_t) pending[PK_VALUE_KINDS]; /* the places, among the sites' values, of addresses */
    PK_VEC(struct pk_keyed) vtables;
};

bool pk_raw_counts_read(struct pk_raw_counts *counts, const struct pk_raw_header *header, struct pk_input *in,
                        struct pk_error *err);
/* The first count that no program can reach, or NULL. Such a count is the mark of overwritten memory or of a
 * damaged file. */
const uint64_t *pk_raw_find_impossible(const uint64_t *counters, size_t n);
/* Whether no function of the module has one. */
bool pk_raw_counts_are_possible(const struct pk_raw_counts *counts, const struct pk_raw_layout *layout);
/* False when memory is out. */
bool pk_raw_counts_add_timestamps(const struct pk_raw_counts *counts, const struct pk_raw_layout *layout,
                                  pk_raw_timestamps *timestamps);
void pk_raw_counts_deinit(struct pk_raw_counts *counts);

/* Sorts the timestamps into a trace in the arena. Its `name_hashes` is NULL when memory is out. */
struct pk_instr_trace pk_raw_trace(pk_raw_timestamps *timestamps, struct pk_arena *arena);

/* Appends the sites of the layout's profiled records, with addresses turned into name hashes, and sets `*end`
 * to the offset after the module. If a running program moves the values meanwhile, it reads them again. */
bool pk_raw_values_read(struct pk_flat_sites *sites, struct pk_raw_targets *targets,
                        const struct pk_raw_layout *layout, const struct pk_raw_header *header,
                        struct pk_raw_generation generation, struct pk_input *in, uint64_t *end,
                        struct pk_error *err);
void pk_raw_targets_deinit(struct pk_raw_targets *targets);

#endif
