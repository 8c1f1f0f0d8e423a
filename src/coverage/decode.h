/* Turns one record of the mappings, and its counters, into regions and branches with counts. */
#ifndef PK_COVERAGE_DECODE_H
#define PK_COVERAGE_DECODE_H

#include "coverage/model.h"

#define PK_COV_NO_PART UINT32_MAX

/* A decision or a condition, as the mapping has it. */
struct pk_cov_mcdc_entry {
    struct pk_cov_span span;
    uint32_t part;
    uint32_t n_regions_before; /* in the whole function */
    uint32_t n_conditions;     /* 0 for a condition */
    uint32_t bitmap_index;
    /* A condition's own number, and that of the next one for each outcome, or -1 where the decision ends. */
    int32_t id, next[2];
    bool is_folded;
};

/* How a part hangs in the tree of expansions. */
struct pk_cov_part_link {
    uint32_t site; /* the index, plus one, of the region that expands it */
    uint32_t first_mcdc_entry;
    uint64_t first_count;   /* of the first thing in it */
    uint32_t first_expands; /* if that is an expansion, the part which has the count; else PK_COV_NO_PART */
    uint32_t exclusions;    /* those of the line on which it is used */
    bool is_reached;        /* from the function's body */
};

/* Zero it. One thread uses it for function after function. */
struct pk_cov_decoder {
    PK_VEC(struct pk_cov_part) parts;
    PK_VEC(struct pk_cov_part_link) links; /* for each part */
    PK_VEC(struct pk_cov_region) regions;
    PK_VEC(struct pk_cov_branch) branches;
    PK_VEC(struct pk_cov_mcdc_entry) mcdc_entries;
    uint32_t main_part;
    enum pk_cov_problem problem;

    const struct pk_cov_counts *counts;
    PK_VEC(struct pk_cov_expression) expressions;
    PK_VEC(uint32_t) pending;
};

/* Errors say what is damaged, but not where. */
bool pk_cov_decode(struct pk_cov_decoder *d, const struct pk_cov_record *record,
                   const struct pk_cov_counts *counts, const struct pk_cov_source *sources,
                   struct pk_error *err);
void pk_cov_decoder_deinit(struct pk_cov_decoder *d);

/* Whether no region or branch refers to a counter. False for a damaged record. */
bool pk_cov_has_no_counters(const struct pk_cov_record *record);

#endif
