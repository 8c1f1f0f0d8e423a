/* A profile as one tree of stacks: contexts, and under each its inlinees. An instrumentation profile has no
 * stacks, so all its functions sit right under the root. */
#ifndef PK_ANALYSIS_STACKS_H
#define PK_ANALYSIS_STACKS_H

#include "analysis/profile.h"

struct pk_frame {
    uint64_t weight, total; /* its own, and with all frames under it */
    uint64_t site;          /* where its parent calls it; 0 if sites are not kept apart */
    uint32_t name;          /* see pk_profile_name */
    uint32_t parent;
    uint32_t first_child, next_sibling; /* 0 for none; see pk_stacks_link */
    uint16_t depth;                     /* the root's is 0 */
    bool is_inlined;                    /* in the profiled program */
};

enum {
    PK_STACKS_MAX_DEPTH = 2 * PK_SAMPLE_MAX_DEPTH
};

/* Frame 0 is the root, which has no name. Parents come before children. */
typedef PK_VEC(struct pk_frame) pk_stacks;

enum pk_stacks_detail {
    PK_STACKS_BY_NAME, /* a function's calls to one callee are one frame */
    PK_STACKS_BY_SITE,
};

/* Release `*stacks` whatever the result. */
bool pk_stacks_build(pk_stacks *stacks, const pk_profile *profile, enum pk_stacks_detail detail,
                     struct pk_error *err);
/* Lists each frame's children, the heaviest first, leaving out those that weigh nothing. */
bool pk_stacks_link(pk_stacks *stacks, struct pk_error *err);
/* The frames from the outermost to `frame`; there are as many as its depth. */
void pk_stacks_path(const pk_stacks *stacks, uint32_t frame, uint32_t path[PK_STACKS_MAX_DEPTH]);

#endif
