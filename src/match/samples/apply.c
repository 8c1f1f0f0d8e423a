/* Copies a profile with its sites moved. A call that has no place any more gives its samples to the callee's
 * own function, as the compiler does with a call that it does not inline. */
#include "match/samples/plan.h"
#include "sample/blank.h"

struct copier {
    struct pk_plans *plans;
    pk_sample_profile *result;
    bool has_contexts;
};

/* Where a function's samples go, and the worst that became of the calls that lead to it. */
struct destination {
    pk_sample_function *function; /* NULL if it is gone */
    enum pk_match_outcome outcome;
    bool is_copy; /* its samples are counted elsewhere */
};

/* Whether the samples at such a site are written. */
static bool stays_in_profile(const struct pk_plan *plan, struct pk_move move) {
    return move.outcome != PK_MATCH_DROPPED || plan->fate == PK_FATE_UNSURE;
}

static bool is_still_called(const struct copier *c, const struct pk_plan *caller, struct pk_move move,
                            const struct pk_plan *callee) {
    if (caller->fate == PK_FATE_UNSURE) return true;
    if (move.outcome == PK_MATCH_DROPPED || callee->fate == PK_FATE_REMOVED) return false;
    if (caller->fate != PK_FATE_MAPPED || !callee->new) return true;
    const struct pk_place *place = pk_outline_place_at(&c->plans->new, caller->new, move.site);
    if (!place) return true;
    return pk_features_have(&place->features, PK_FEATURE_CALLEE, callee->new->stem) ||
           pk_features_have(&place->features, PK_FEATURE_CALLEE, PK_INDIRECT_CALLEE);
}

static bool copy_counts(const struct copier *c, const pk_sample_function *part, const struct pk_plan *plan,
                        struct destination to, uint64_t *weights) {
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        struct pk_move move = pk_plan_move(c->plans, plan, line->site);
        if (!to.is_copy) pk_match_add_weight(&weights[PK_MAX(move.outcome, to.outcome)], line->count);
        if (!to.function || !stays_in_profile(plan, move)) continue;
        if (!pk_sample_count_line(c->result, to.function, move.site, line->count)) return false;
    }
    for (enum pk_sample_list list = PK_SAMPLE_TARGETS; to.function && list <= PK_SAMPLE_VTABLES; list++) {
        for (PK_SAMPLE_EACH(entry, pk_sample_list_of(part, list))) {
            struct pk_move move = pk_plan_move(c->plans, plan, entry->site);
            if (!stays_in_profile(plan, move)) continue;
            if (!(list == PK_SAMPLE_TARGETS ? pk_sample_count_target : pk_sample_count_vtable)(
                    c->result, to.function, move.site, entry->name, entry->count))
                return false;
        }
    }
    return true;
}

/* Without counts, the compiler would take a large stretch of new code for cold. It gets the average of the
 * function's old code instead. */
static bool guess_new_code(const struct copier *c, const pk_sample_function *part, const struct pk_plan *plan,
                           pk_sample_function *to) {
    uint64_t sum = 0;
    if (!to || plan->fate != PK_FATE_MAPPED || !plan->n_new_sites) return true;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) pk_match_add_weight(&sum, line->count);
    uint64_t guess = sum / PK_MAX(pk_sample_lines(part).count, 1);
    for (uint32_t i = 0; guess && i < plan->n_new_sites; i++) {
        if (pk_sample_look_up(to, PK_SAMPLE_LINES, plan->new_sites[i], 0)) continue;
        if (!pk_sample_count_line(c->result, to, plan->new_sites[i], guess)) return false;
    }
    return true;
}

static bool copy_part(const struct copier *c, const pk_sample_function *part, struct destination to,
                      uint64_t *total);

static bool promote(const struct copier *c, const pk_sample_function *part) {
    struct destination to = {NULL, PK_MATCH_INFERRED, false};
    if (pk_plan_of(c->plans, pk_sample_name_of(part))->fate != PK_FATE_REMOVED) {
        to.function = pk_sample_base(c->result, pk_sample_name_of(part));
        if (!to.function) return false;
        if (!pk_sample_function_head(part))
            pk_sample_add_totals(to.function, 0, pk_sample_entry_count(part, c->has_contexts));
    }
    uint64_t total;
    return copy_part(c, part, to, &total);
}

/* Sets `*total` to what stays with the caller. */
static bool copy_inlinee(const struct copier *c, const struct pk_plan *plan,
                         const struct pk_sample_entry *call, struct destination caller, uint64_t *total) {
    struct pk_move move = pk_plan_move(c->plans, plan, call->site);
    bool is_copy = caller.is_copy || pk_sample_is_copy(call->inlinee);
    *total = 0;
    if (!caller.function || !is_still_called(c, plan, move, pk_plan_of(c->plans, call->name)))
        return is_copy ? true : promote(c, call->inlinee);
    struct destination to = {pk_sample_inlinee(c->result, caller.function, move.site, call->name),
                             PK_MAX(move.outcome, caller.outcome), is_copy};
    if (!to.function) return false;
    pk_sample_add_attributes(to.function, pk_sample_function_attributes(call->inlinee));
    return copy_part(c, call->inlinee, to, total);
}

static bool copy_part(const struct copier *c, const pk_sample_function *part, struct destination to,
                      uint64_t *total) {
    struct pk_plan *tallied = pk_plan_of(c->plans, pk_sample_name_of(part)), plan = *tallied;
    uint64_t checksum = pk_sample_function_checksum(part);
    // A merge of several builds' profiles can hold several versions of a function.
    if (checksum && plan.new && checksum != plan.profiled->checksum)
        plan.fate = checksum == plan.new->checksum ? PK_FATE_SAME : PK_FATE_UNSURE;
    if (checksum && plan.new && plan.fate == PK_FATE_MAPPED) checksum = plan.new->checksum;
    if (pk_plan_renames(&plan)) to.outcome = PK_MAX(to.outcome, PK_MATCH_MOVED);
    if (!copy_counts(c, part, &plan, to, tallied->weights)) return false;
    if (!guess_new_code(c, part, &plan, to.function)) return false;

    *total = pk_sample_function_total(part);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part))) {
        uint64_t staying;
        if (!copy_inlinee(c, &plan, call, to, &staying)) return false;
        *total -= PK_MIN(*total, pk_sample_function_total(call->inlinee) - staying);
    }
    if (!to.function) return true;
    pk_sample_add_totals(to.function, *total, pk_sample_function_head(part));
    if (checksum) pk_sample_set_checksum(to.function, checksum);
    return true;
}

struct moved_context {
    struct pk_sample_context *context;
    enum pk_match_outcome outcome;
};

/* `moved` has the contexts with lower numbers. */
static struct moved_context move_context(const struct copier *c, const struct pk_sample_context *old,
                                         const struct moved_context *moved) {
    uint32_t name = pk_sample_context_name(old);
    struct moved_context parent = {pk_sample_root(c->result), PK_MATCH_KEPT};
    struct pk_move move = {0, PK_MATCH_KEPT};
    if (pk_sample_context_depth(old) > 1) {
        const struct pk_sample_context *old_parent = pk_sample_context_parent(old);
        const struct pk_plan *caller = pk_plan_of(c->plans, pk_sample_context_name(old_parent));
        move = pk_plan_move(c->plans, caller, pk_sample_context_site(old));
        if (is_still_called(c, caller, move, pk_plan_of(c->plans, name)))
            parent = moved[pk_sample_context_number(old_parent)];
        else
            move = (struct pk_move){0, PK_MATCH_INFERRED};
    }
    // The compiler gives a context that it cannot follow to the callee's own function.
    return (struct moved_context){pk_sample_child(c->result, parent.context, move.site, name),
                                  PK_MIN(PK_MAX(parent.outcome, move.outcome), PK_MATCH_INFERRED)};
}

static bool copy_contexts(const struct copier *c, const pk_sample_profile *profile,
                          struct moved_context *moved) {
    for (size_t i = 1; i < pk_sample_context_count(profile); i++) {
        const struct pk_sample_context *old = pk_sample_context_at(profile, i);
        const pk_sample_function *part = pk_sample_context_function(old);
        moved[i] = move_context(c, old, moved);
        if (!moved[i].context) return false;
        if (!part) continue;
        struct destination to = {NULL, moved[i].outcome, false};
        if (pk_plan_of(c->plans, pk_sample_name_of(part))->fate != PK_FATE_REMOVED) {
            to.function = pk_sample_function_of(c->result, moved[i].context);
            if (!to.function) return false;
            if (pk_sample_context_depth(moved[i].context) > 1 || pk_sample_context_depth(old) == 1)
                pk_sample_add_attributes(to.function, pk_sample_function_attributes(part));
        }
        uint64_t total;
        if (!copy_part(c, part, to, &total)) return false;
    }
    return true;
}

pk_sample_profile *pk_plans_apply(struct pk_plans *plans, const pk_sample_profile *profile) {
    struct copier c = {plans, pk_sample_blank_like(profile), pk_sample_traits(profile) & PK_SAMPLE_CONTEXTS};
    struct moved_context *moved = calloc(pk_sample_context_count(profile), sizeof *moved);
    bool ok = c.result && moved && copy_contexts(&c, profile, moved);
    free(moved);
    if (ok) return c.result;
    pk_sample_close(c.result);
    return NULL;
}
