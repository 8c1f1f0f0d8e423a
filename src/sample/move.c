/* Moving functions to other contexts, where they are added to any that are there. */
#include "sample/model.h"

bool pk_sample_settle(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function, struct pk_error *err) {
    if (!context) return pk_fail_nomem(err);
    if (!context->function) return pk_sample_attach(profile, context, function) || pk_fail_nomem(err);
    unsigned mishaps = pk_sample_combine(&profile->arena, context->function, function, 1);
    return pk_sample_report(profile, NULL, context->function, mishaps, err);
}

struct move {
    struct pk_sample_context *to;
    pk_sample_function *function;
};
typedef PK_VEC(struct move) moves;

/* Where a node of the subtree goes. The new node is made only once a function needs it, because earlier moves
 * leave many nodes without one. */
struct destination {
    struct destination *outer;
    struct pk_sample_context *from, *to;
};

static struct pk_sample_context *reach(pk_sample_profile *profile, struct destination *place) {
    if (!place->to && place->outer)
        place->to =
            pk_sample_child(profile, reach(profile, place->outer), place->from->site, place->from->name);
    return place->to;
}

static bool plan_moves(pk_sample_profile *profile, struct destination *place, moves *plan) {
    pk_sample_function *function = place->from->function;
    if (function) {
        if (!reach(profile, place) || !pk_vec_push(plan, (struct move){place->to, function})) return false;
        pk_sample_detach(profile, function);
    }
    for (struct pk_sample_context *child = place->from->first_child; child; child = child->next_sibling)
        if (!plan_moves(profile, &(struct destination){place, child, NULL}, plan)) return false;
    return true;
}

bool pk_sample_move_subtree(pk_sample_profile *profile, struct pk_sample_context *from,
                            struct pk_sample_context *to, struct pk_error *err) {
    // With recursion the two subtrees overlap, so every function leaves before any arrives.
    moves plan = {0};
    bool ok = plan_moves(profile, &(struct destination){NULL, from, to}, &plan) || pk_fail_nomem(err);
    for (size_t i = 0; ok && i < plan.count; i++)
        ok = pk_sample_settle(profile, plan.items[i].to, plan.items[i].function, err);
    pk_vec_deinit(&plan);
    return ok;
}
