/* The parts of a match. Each kind of profile has a folder; both pair functions (pairing.h), and then the
 * places in them by what their code looks like (features.h, align.h). */
#ifndef PK_MATCH_MATCH_H
#define PK_MATCH_MATCH_H

#include "base/arena.h"
#include "base/filetype.h"
#include "base/job.h"
#include "base/num.h"
#include "base/vec.h"
#include "profkit/instr.h"
#include "profkit/match.h"
#include "profkit/sample.h"

/* A zeroed struct is empty. */
struct pk_match {
    struct pk_match_opts opts;
    enum pk_filetype type;   /* of the old profile */
    pk_instr_profile *instr; /* one of these two is the result */
    pk_sample_profile *samples;
    struct pk_match_totals totals;
    PK_VEC(struct pk_matched_function) functions;
    struct pk_arena arena;
};

struct pk_match_request {
    const char *binary, *old_binary; /* the latter may be NULL */
    const char *architecture;
    struct pk_job job;
};

#define PK_MATCH_NOT_PROFILED                                                                                \
    "%s: has none of the profile's functions; the old binary is the one that was profiled"

static inline void pk_match_add_weight(uint64_t *sum, uint64_t more) {
    bool overflowed;
    *sum = pk_add_saturating(*sum, more, &overflowed);
}

/* Adds a function to the totals, and lists it unless all was kept. False when memory is out. */
static inline bool pk_match_tally(pk_match *match, struct pk_matched_function function) {
    bool has_changed = false;
    for (unsigned outcome = 0; outcome < PK_MATCH_OUTCOMES; outcome++) {
        pk_match_add_weight(&match->totals.weights[outcome], function.weights[outcome]);
        pk_match_add_weight(&match->totals.weight, function.weights[outcome]);
        has_changed |= outcome != PK_MATCH_KEPT && function.weights[outcome];
    }
    if (!has_changed) return true;
    function.name = pk_arena_copy_str(&match->arena, function.name);
    function.new_name = pk_arena_copy_str(&match->arena, function.new_name);
    if (!function.name.ptr || !function.new_name.ptr) return false;
    return pk_vec_push(&match->functions, function);
}

/* Changes the profile. After a failure it is fit only to be closed. */
bool pk_match_instr(pk_match *match, pk_instr_profile *profile, const struct pk_match_request *request,
                    struct pk_error *err);
/* The caller closes the result. */
pk_sample_profile *pk_match_samples(pk_match *match, const pk_sample_profile *profile,
                                    const struct pk_match_request *request, struct pk_error *err);

#endif
