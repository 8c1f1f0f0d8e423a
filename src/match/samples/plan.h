/* What becomes of each profiled function, and of each of its sites. */
#ifndef PK_MATCH_SAMPLES_PLAN_H
#define PK_MATCH_SAMPLES_PLAN_H

#include "match/match.h"
#include "match/samples/outline.h"

enum pk_fate {
    PK_FATE_SAME,    /* its sites stay; so do those of another binary's function */
    PK_FATE_MAPPED,  /* see `moves` */
    PK_FATE_UNSURE,  /* its sites stay, but no longer fit */
    PK_FATE_REMOVED, /* the old binary has it, and the new one does not */
};

struct pk_move {
    uint64_t site;
    enum pk_match_outcome outcome;
};

struct pk_plan {
    enum pk_fate fate;
    const struct pk_outline *profiled, *old, *new; /* the last two may be NULL */
    struct pk_move *moves;                         /* one for each place of `profiled` */
    /* Where much of the function is new, the sites of that code. */
    const uint64_t *new_sites;
    uint32_t n_new_sites;
    uint64_t weights[PK_MATCH_OUTCOMES]; /* filled as the profile is rewritten */
};

struct pk_plans {
    struct pk_outlines profiled, old, new; /* `old` is empty without an old binary */
    struct pk_plan *items;                 /* one for each function of `profiled` */
    struct pk_map renamed_to;              /* the hashes of the new names that are taken */
    struct pk_arena arena;
};

/* Release the plans, which start zeroed, whatever the result. They borrow the profile. */
bool pk_plans_make(struct pk_plans *plans, const pk_sample_profile *profile,
                   const struct pk_match_request *request, struct pk_error *err);
void pk_plans_deinit(struct pk_plans *plans);

/* For the name of one of the profile's functions, inlinees or contexts. */
static inline struct pk_plan *pk_plan_of(const struct pk_plans *plans, uint32_t name) {
    return &plans->items[pk_map_get(&plans->profiled.by_name, name) - 1];
}

static inline bool pk_plan_renames(const struct pk_plan *plan) {
    return plan->new && plan->new->name_hash != plan->profiled->name_hash;
}

/* Sets the fate and the moves of a function that has a new outline. False when memory is out. */
bool pk_plan_sites(struct pk_plans *plans, struct pk_plan *plan);
/* Where a site of the profile goes. */
struct pk_move pk_plan_move(const struct pk_plans *plans, const struct pk_plan *plan, uint64_t site);

/* Copies the profile by the plans, with the old names still. The caller closes the result. NULL when memory
 * is out. */
pk_sample_profile *pk_plans_apply(struct pk_plans *plans, const pk_sample_profile *profile);

#endif
