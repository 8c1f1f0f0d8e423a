/* Flattens regions, which nest and repeat, into segments, which follow one another. */
#ifndef PK_COVERAGE_SEGMENTS_H
#define PK_COVERAGE_SEGMENTS_H

#include "coverage/model.h"

struct pk_cov_range {
    uint64_t start, end; /* see pk_cov_position */
    uint64_t count;
    enum pk_cov_region_kind kind;
};

typedef PK_VEC(struct pk_cov_segment) pk_cov_segments;

/* Zero it. It keeps its memory from one use to the next. All functions fail only when memory is out. */
struct pk_cov_flattener {
    PK_VEC(struct pk_cov_range) ranges;
    struct pk_map by_place; /* for pk_cov_gather_regions: a range's index, plus one */
    PK_VEC(const struct pk_cov_range *) active;
    bool has_overlaps; /* an active range is not nested in the others, so the last to start is not on top */
    pk_cov_segments segments, spare;
};

/* For the regions of one part, which are nearly in order. Replaces `segments`. */
bool pk_cov_flatten_part(struct pk_cov_flattener *f, const struct pk_cov_region *regions, size_t n,
                         const struct pk_cov_source *source);

/* For the regions of many parts, most of which may be repeats: start, gather each part, and flatten. */
void pk_cov_start_gathering(struct pk_cov_flattener *f);
bool pk_cov_gather_regions(struct pk_cov_flattener *f, const struct pk_cov_region *regions, size_t n);
bool pk_cov_flatten_gathered(struct pk_cov_flattener *f, const struct pk_cov_source *source);

void pk_cov_flattener_deinit(struct pk_cov_flattener *f);

/* Counts the lines that pk_cov_next_line would call code. */
struct pk_cov_tally pk_cov_count_lines(const struct pk_cov_segment *segments, size_t n);

#endif
