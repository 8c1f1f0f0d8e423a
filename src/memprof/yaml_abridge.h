/* Nearly all of a printed heap profile is allocations and calls in one fixed layout, and libyaml takes
 * several times longer over those than all other work does. So such items are read here, on several threads,
 * and each run of them is replaced by one list item.
 *
 * This knows nothing of the YAML around an item. If the abridged text then fails to parse, or a stand-in
 * turns up anywhere but in a list of its kind, the caller must parse the real text instead. */
#ifndef PK_MEMPROF_YAML_ABRIDGE_H
#define PK_MEMPROF_YAML_ABRIDGE_H

#include "base/buffer.h"
#include "memprof/model.h"

#define PK_ITEMS_STAND_IN "abridged"

/* An allocation, or a call without callees. */
struct pk_printed_item {
    size_t first_frame, depth; /* in the piece's `uses` */
    struct pk_heap_stats stats;
};

struct pk_printed_run {
    size_t line; /* of its stand-in in the whole abridged text, from 0 */
    size_t first_item, n_items;
    uint32_t fields; /* a bit for each statistic that some item has; none for calls */
};

struct pk_printed_frame {
    struct pk_heap_frame frame;
    uint32_t number; /* PK_NO_ID, until the caller keeps the profile's number here */
};

/* What one thread has read. */
struct pk_abridged_piece {
    PK_VEC(struct pk_printed_run) runs;
    PK_VEC(struct pk_printed_item) items;
    PK_VEC(uint32_t) uses; /* indexes in `frames` */
    PK_VEC(struct pk_printed_frame) frames;

    /* Private. */
    struct pk_str source;
    struct pk_buffer text;
    size_t n_lines;
    bool ok;
};

/* A zeroed struct has no runs. */
struct pk_abridged_yaml {
    struct pk_buffer text;
    struct pk_abridged_piece *pieces;
    size_t n_pieces, n_runs;
};

/* False when memory is out. */
bool pk_yaml_abridge(struct pk_abridged_yaml *abridged, struct pk_str text, unsigned n_threads);
/* Leaves it with no runs. */
void pk_abridged_yaml_deinit(struct pk_abridged_yaml *abridged);

#endif
