#include "gen/perf/order.h"

#include "gen/perf/format.h"

enum {
    MAX_ROUND_BYTES = 128 << 20, // perf's buffers for 256 processors
    /* Tools that write no rounds write in order, or nearly so. */
    MAX_UNMARKED_ROUND_BYTES = 4 << 20,
};

static bool release(struct pk_perf_order *order, uint64_t up_to_time, struct pk_error *err) {
    struct pk_keyed *waiting = order->waiting.items;
    size_t n_waiting = order->waiting.count, n_done = 0;
    if (n_waiting == 0) return true;
    order->waiting.count = 0; // what follows a damaged record is dropped
    if (!pk_sort_keyed(waiting, n_waiting)) return pk_fail_nomem(err);
    for (; n_done < n_waiting && waiting[n_done].key <= up_to_time; n_done++) {
        uint64_t place = waiting[n_done].value;
        const uint8_t *held = order->rounds[place % 2].bytes + place / 2;
        if (!pk_perf_apply_record(order->records, (struct pk_perf_record){held + 8, pk_load_le64(held)}, err))
            return false;
    }
    order->waiting.count = n_waiting - n_done;
    memmove(waiting, waiting + n_done, order->waiting.count * sizeof *waiting);
    return true;
}

static bool start_round(struct pk_perf_order *order, struct pk_error *err) {
    if (!release(order, order->safe_time, err)) return false;
    order->safe_time = order->newest_time;
    order->newest_time = 0; // so that one damaged time does not spoil all later rounds
    order->current ^= 1;
    order->rounds[order->current].size = 0;
    return true;
}

static bool hold(struct pk_perf_order *order, struct pk_perf_record record, struct pk_error *err) {
    uint64_t time = pk_perf_record_time(order->records, record.bytes);
    if (time == 0) return pk_perf_apply_record(order->records, record, err);

    struct pk_buffer *round = &order->rounds[order->current];
    struct pk_keyed entry = {time, 2 * (uint64_t)round->size + order->current};
    pk_put_le64(round, record.offset);
    pk_put(round, record.bytes, pk_perf_record_size(record.bytes));
    if (round->failure || !pk_vec_push(&order->waiting, entry)) return pk_fail_nomem(err);
    order->newest_time = PK_MAX(order->newest_time, time);
    size_t limit = order->has_rounds ? MAX_ROUND_BYTES : MAX_UNMARKED_ROUND_BYTES;
    if (round->size < limit) return true;
    return start_round(order, err);
}

bool pk_perf_order_add(struct pk_perf_order *order, struct pk_perf_record record, struct pk_error *err) {
    switch (pk_perf_record_type(record.bytes)) {
    case PK_PERF_SAMPLE:
    case PK_PERF_DEFERRED_CALLCHAIN:
    case PK_PERF_MMAP:
    case PK_PERF_MMAP2:
    case PK_PERF_COMM:
    case PK_PERF_FORK: return hold(order, record, err);
    case PK_PERF_FINISHED_ROUND: order->has_rounds = true; return start_round(order, err);
    default: return pk_perf_apply_record(order->records, record, err);
    }
}

bool pk_perf_order_finish(struct pk_perf_order *order, struct pk_error *err) {
    if (!release(order, UINT64_MAX, err)) return false;
    return pk_perf_records_finish(order->records, err);
}

void pk_perf_order_deinit(struct pk_perf_order *order) {
    pk_buffer_deinit(&order->rounds[0]);
    pk_buffer_deinit(&order->rounds[1]);
    pk_vec_deinit(&order->waiting);
}
