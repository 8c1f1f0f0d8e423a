/* The inside of a comparison of two profiles. */
#ifndef PK_ANALYSIS_DIFF_H
#define PK_ANALYSIS_DIFF_H

#include "analysis/profile.h"

struct pk_diff {
    const pk_profile *before, *after;
    PK_VEC(struct pk_change) changes;
    double distance;
    const struct pk_change *largest; /* by the size of its change; NULL if no share changed */
};

/* 0 for a function that is absent. */
static inline double pk_function_share(const struct pk_function *function, const pk_profile *profile) {
    return function ? pk_share(function->weight, profile->weight) : 0;
}

/* The name, from a profile that has more than its MD5 if one does. */
struct pk_str pk_change_name(const struct pk_change *change);

#endif
