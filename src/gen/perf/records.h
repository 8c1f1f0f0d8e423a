/* The content of perf.data's records, whose layout depends on the attributes of the recorded events. */
#ifndef PK_GEN_PERF_RECORDS_H
#define PK_GEN_PERF_RECORDS_H

#include "base/cursor.h"
#include "gen/perf/tracker.h"

struct pk_perf_event {
    uint64_t sample_type, read_format, branch_type;
    bool has_trailer; /* records other than samples end with some of a sample's fields */
};

/* A whole record, of at least a header. */
struct pk_perf_record {
    const uint8_t *bytes;
    uint64_t offset; /* in the file: its own, or that of the compressed record that it came from */
};

/* With `perf record --call-graph fp,defer`, the user's part of a sample's call stack comes in a later record,
 * which has the same cookie. Until then, a copy of the sample waits. */
struct pk_perf_waiting_sample {
    uint64_t cookie;
    struct pk_perf_record copy;
};

/* Zeroed but for `tracker`, it is ready. */
struct pk_perf_records {
    struct pk_perf_tracker *tracker;
    PK_VEC(struct pk_perf_event) events;
    struct pk_map event_by_id;
    bool layouts_differ;                           /* so each record's id must be looked up */
    PK_VEC(struct pk_perf_waiting_sample) waiting; /* oldest first */
};

static inline uint32_t pk_perf_record_type(const uint8_t *record) {
    return pk_load_le32(record);
}

static inline size_t pk_perf_record_size(const uint8_t *record) {
    return pk_load_le16(record + 6);
}

/* `attributes` is over a perf_event_attr of any age, and `ids` over the ids that its records have. */
bool pk_perf_add_event(struct pk_perf_records *records, struct pk_cursor attributes, struct pk_cursor ids);
/* Zero if it has none. */
uint64_t pk_perf_record_time(const struct pk_perf_records *records, const uint8_t *record);
/* Passes it to the tracker. Types that say nothing about samples, or are unknown, do nothing. */
bool pk_perf_apply_record(struct pk_perf_records *records, struct pk_perf_record record,
                          struct pk_error *err);
/* A build id record, whatever its type: those in the file's header have none. */
bool pk_perf_apply_build_id(struct pk_perf_records *records, struct pk_perf_record record,
                            struct pk_error *err);
/* Passes on the samples whose deferred call stacks never came. */
bool pk_perf_records_finish(struct pk_perf_records *records, struct pk_error *err);
void pk_perf_records_deinit(struct pk_perf_records *records);

#endif
