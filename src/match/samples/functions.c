/* Outlines both builds, pairs their functions, and plans each. */
#include "base/parallel.h"
#include "match/pairing.h"
#include "match/samples/plan.h"

struct matcher {
    struct pk_plans *plans;
    const pk_sample_profile *profile;
    const struct pk_match_request *request;
};

/* ---- Outlining. Reading code is most of the cost, so that of functions without samples waits for need. ----
 */

static bool has_stale_samples(const void *context, uint64_t name_hash) {
    const struct pk_plans *plans = context;
    const struct pk_outline *profiled = pk_outlines_find(&plans->profiled, name_hash);
    if (!profiled || !plans->profiled.uses_probes) return profiled != NULL;
    const struct pk_outline *new = pk_outlines_find(&plans->new, name_hash);
    return !new || new->checksum != profiled->checksum;
}

/* A function of lines may have been inlined anywhere, but probes list those that are new. */
static bool may_hold_strays(const void *context, uint64_t name_hash) {
    const struct pk_plans *plans = context;
    if (pk_outlines_find(&plans->profiled, name_hash)) return false;
    return !plans->profiled.uses_probes || !pk_outlines_find(&plans->old, name_hash);
}

/* One step of outlining, for each build on a thread of its own. */
struct step {
    struct matcher *m;
    pk_outline_filter_fn *is_chosen; /* NULL to open the binaries */
    struct pk_error errors[2];
    bool succeeded[2];
};

static void take_step(void *context, size_t is_old, unsigned worker) {
    (void)worker;
    struct step *step = context;
    struct matcher *m = step->m;
    struct pk_outlines *outlines = is_old ? &m->plans->old : &m->plans->new;
    struct pk_error *err = &step->errors[is_old];
    if (step->is_chosen)
        step->succeeded[is_old] = pk_outlines_read(outlines, step->is_chosen, m->plans, err);
    else
        step->succeeded[is_old] =
            pk_outlines_open(outlines, is_old ? m->request->old_binary : m->request->binary,
                             m->request->architecture, m->profile, err);
}

static bool for_each_build(struct matcher *m, pk_outline_filter_fn *is_chosen, struct pk_error *err) {
    struct step step = {.m = m, .is_chosen = is_chosen};
    size_t n_builds = m->request->old_binary ? 2 : 1;
    if (!pk_job_advance(&m->request->job, 0, 0, err)) return false;
    pk_parallel_for(pk_thread_count(m->request->job.n_threads, n_builds), n_builds, take_step, &step);
    for (size_t i = 0; i < n_builds; i++) {
        if (step.succeeded[i]) continue;
        *err = step.errors[i];
        return false;
    }
    return true;
}

static bool is_stray(const struct pk_plans *plans, uint64_t name_hash) {
    if (pk_outlines_find(&plans->new, name_hash)) return false;
    return !plans->old.program || pk_outlines_find(&plans->old, name_hash);
}

static bool has_strays(const struct pk_plans *plans) {
    for (size_t i = 0; i < plans->profiled.functions.count; i++)
        if (is_stray(plans, plans->profiled.functions.items[i].name_hash)) return true;
    return false;
}

static bool outline_all(struct matcher *m, struct pk_error *err) {
    struct pk_plans *plans = m->plans;
    plans->new.is_sketch = !m->request->old_binary;
    if (!pk_outlines_list_profiled(&plans->profiled, m->profile)) return pk_fail_nomem(err);
    if (!for_each_build(m, NULL, err)) return false;
    if (!for_each_build(m, has_stale_samples, err)) return false;
    if (has_strays(plans) && !for_each_build(m, may_hold_strays, err)) return false;
    if (!pk_outlines_sketch_profiled(&plans->profiled, m->profile, &plans->new)) return pk_fail_nomem(err);
    if (!pk_outlines_finish(&plans->profiled)) return pk_fail_nomem(err);
    if (!pk_outlines_finish(&plans->old)) return pk_fail_nomem(err);
    return pk_outlines_finish(&plans->new) || pk_fail_nomem(err);
}

/* ---- Planning ---- */

static struct pk_stray stray_of(const struct pk_outlines *outlines, const struct pk_outline *outline) {
    // Bits 32 to 47 of a checksum count the edges between the function's blocks.
    struct pk_stray stray = {.name = outline->name,
                             .hash = outline->checksum,
                             .has_common_hash = (outline->checksum >> 32 & 0xffff) == 0,
                             .size = outline->n_places};
    for (uint32_t i = 0; i < outline->n_places; i++)
        pk_features_join(&stray.features, &outline->places[i].features);
    const uint64_t *callees = stray.features.bits[PK_FEATURE_CALLEE];
    if (outlines->is_sketch && !callees[0] && !callees[1]) stray.size = 0; // there is too little to compare
    return stray;
}

static bool is_newcomer(const struct pk_plans *plans, const struct pk_outline *outline) {
    return !pk_outlines_find(&plans->profiled, outline->name_hash) &&
           !pk_outlines_find(&plans->old, outline->name_hash);
}

static struct pk_stray profiled_stray(const struct pk_plans *plans, const struct pk_plan *plan) {
    return plan->old ? stray_of(&plans->old, plan->old) : stray_of(&plans->profiled, plan->profiled);
}

static bool list_strays(const struct pk_plans *plans, pk_strays *old, pk_strays *new) {
    for (size_t i = 0; i < plans->profiled.functions.count; i++) {
        const struct pk_plan *plan = &plans->items[i];
        if (!is_stray(plans, plan->profiled->name_hash)) continue;
        if (!pk_vec_push(old, profiled_stray(plans, plan))) return false;
    }
    for (size_t i = 0; old->count && i < plans->new.functions.count; i++) {
        const struct pk_outline *outline = &plans->new.functions.items[i];
        if (!is_newcomer(plans, outline)) continue;
        if (!pk_vec_push(new, stray_of(&plans->new, outline))) return false;
    }
    return true;
}

/* Without the old binary it may be another binary's, and so it stays. */
static void give_up(struct pk_plan *plan) {
    plan->new = NULL;
    plan->fate = plan->old ? PK_FATE_REMOVED : PK_FATE_UNSURE;
}

static bool plan_function(struct pk_plans *plans, struct pk_plan *plan) {
    if (!pk_plan_sites(plans, plan)) return false;
    if (plan->fate == PK_FATE_UNSURE && pk_plan_renames(plan)) give_up(plan);
    return pk_plan_renames(plan) ? pk_map_put(&plans->renamed_to, plan->new->name_hash, 1) : true;
}

static bool pair_strays(struct pk_plans *plans) {
    pk_strays old = {0}, new = {0};
    bool ok = list_strays(plans, &old, &new) && pk_pair_functions(&old, &new);
    for (size_t i = 0, next = 0; ok && next < old.count; i++) {
        struct pk_plan *plan = &plans->items[i];
        if (!is_stray(plans, plan->profiled->name_hash)) continue;
        const struct pk_stray *partner = old.items[next++].partner;
        if (partner) plan->new = pk_outlines_find(&plans->new, pk_sample_name_md5(partner->name));
        if (!plan->new) give_up(plan);
    }
    pk_vec_deinit(&old);
    pk_vec_deinit(&new);
    return ok;
}

/* The functions that are still without partners, by the stems of their names; to indexes plus one. */
struct leftovers {
    struct pk_map old, new;
};

static bool list_leftovers(const struct pk_plans *plans, struct leftovers *left) {
    for (size_t i = 0; i < plans->profiled.functions.count; i++) {
        const struct pk_plan *plan = &plans->items[i];
        if (!plan->new && plan->fate != PK_FATE_SAME && !pk_map_put(&left->old, plan->profiled->stem, i + 1))
            return false;
    }
    for (size_t i = 0; left->old.count && i < plans->new.functions.count; i++) {
        const struct pk_outline *outline = &plans->new.functions.items[i];
        if (is_newcomer(plans, outline) && !pk_map_put(&left->new, outline->stem, i + 1)) return false;
    }
    return true;
}

static bool is_taken(const struct pk_plans *plans, const struct pk_outline *new) {
    return pk_map_get(&plans->renamed_to, new->name_hash);
}

/* A function that is gone has become the new one that is called in its place, if they are at all alike. */
static bool follow_calls(struct pk_plans *plans, const struct pk_plan *caller, const struct leftovers *left) {
    enum {
        LEAST_LIKENESS = 40
    };
    for (uint32_t i = 0; i < caller->profiled->n_places; i++) {
        const struct pk_place *call = &caller->profiled->places[i];
        uint64_t old = pk_map_get(&left->old, call->callee);
        if (!old || plans->items[old - 1].new) continue;
        struct pk_move move = pk_plan_move(plans, caller, call->site);
        const struct pk_place *now = pk_outline_place_at(&plans->new, caller->new, move.site);
        uint64_t new = now && move.outcome != PK_MATCH_DROPPED ? pk_map_get(&left->new, now->callee) : 0;
        if (!new || is_taken(plans, &plans->new.functions.items[new - 1])) continue;
        struct pk_plan *callee = &plans->items[old - 1];
        struct pk_stray was = profiled_stray(plans, callee),
                        is = stray_of(&plans->new, &plans->new.functions.items[new - 1]);
        if (pk_stray_likeness(&was, &is) < LEAST_LIKENESS) continue;
        callee->new = &plans->new.functions.items[new - 1];
        if (!plan_function(plans, callee)) return false;
    }
    return true;
}

static bool pair_by_callers(struct pk_plans *plans) {
    enum {
        N_ROUNDS = 2 /* a caller may itself be found in this way */
    };
    struct leftovers left = {0};
    bool ok = list_leftovers(plans, &left);
    for (unsigned round = 0; left.new.count && round < N_ROUNDS; round++)
        for (size_t i = 0; ok && i < plans->profiled.functions.count; i++)
            if (plans->items[i].new) ok = follow_calls(plans, &plans->items[i], &left);
    pk_map_deinit(&left.old);
    pk_map_deinit(&left.new);
    return ok;
}

static bool plan_all(struct pk_plans *plans) {
    size_t n_functions = plans->profiled.functions.count;
    plans->items = pk_arena_array(&plans->arena, struct pk_plan, n_functions);
    if (!plans->items) return false;
    for (size_t i = 0; i < n_functions; i++) {
        const struct pk_outline *profiled = &plans->profiled.functions.items[i];
        plans->items[i] = (struct pk_plan){.profiled = profiled,
                                           .old = pk_outlines_find(&plans->old, profiled->name_hash),
                                           .new = pk_outlines_find(&plans->new, profiled->name_hash)};
    }
    if (!pair_strays(plans)) return false;
    for (size_t i = 0; i < n_functions; i++)
        if (plans->items[i].new && !plan_function(plans, &plans->items[i])) return false;
    return pair_by_callers(plans);
}

static bool check_old_binary(const struct pk_plans *plans, struct pk_error *err) {
    if (!plans->old.program || !plans->profiled.functions.count) return true;
    for (size_t i = 0; i < plans->profiled.functions.count; i++) {
        const struct pk_plan *plan = &plans->items[i];
        if (plan->old && plan->old->checksum == plan->profiled->checksum) return true;
    }
    return pk_fail(err, PK_ERR_INCOMPATIBLE, PK_MATCH_NOT_PROFILED, plans->old.program->object->path);
}

bool pk_plans_make(struct pk_plans *plans, const pk_sample_profile *profile,
                   const struct pk_match_request *request, struct pk_error *err) {
    struct matcher m = {plans, profile, request};
    if (!outline_all(&m, err)) return false;
    if (!plan_all(plans)) return pk_fail_nomem(err);
    return check_old_binary(plans, err);
}

void pk_plans_deinit(struct pk_plans *plans) {
    pk_outlines_deinit(&plans->profiled);
    pk_outlines_deinit(&plans->old);
    pk_outlines_deinit(&plans->new);
    pk_map_deinit(&plans->renamed_to);
    pk_arena_deinit(&plans->arena);
}
