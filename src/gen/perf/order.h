/* Puts perf.data's records back in the order in which they happened.
 *
 * Each processor has its own buffer, and the recorder empties them all in turn, which it calls a round. So a
 * sample can come before the mapping that explains it, but nothing is older than the newest record of the
 * round before the last. Two rounds are therefore all that must be held. */
#ifndef PK_GEN_PERF_ORDER_H
#define PK_GEN_PERF_ORDER_H

#include "base/buffer.h"
#include "base/sort.h"
#include "gen/perf/records.h"

/* Zeroed but for `records`, it is ready. */
struct pk_perf_order {
    struct pk_perf_records *records;
    struct pk_buffer rounds[2]; /* each record after its offset in the file */
    unsigned current;
    PK_VEC(struct pk_keyed) waiting; /* a time, and twice the position in a round plus that round's index */
    uint64_t newest_time, safe_time;
    bool has_rounds;
};

/* These pass records on as their time comes. */
bool pk_perf_order_add(struct pk_perf_order *order, struct pk_perf_record record, struct pk_error *err);
bool pk_perf_order_finish(struct pk_perf_order *order, struct pk_error *err);
void pk_perf_order_deinit(struct pk_perf_order *order);

#endif
