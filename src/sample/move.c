/* Moving functions to other contexts, where they are added to any that are there.
 *
 * The pre-inliner may move a function once for each of its callers. So where the destination has no
 * counterpart of a subtree, that is not copied but grafted on as it is. */
#include "sample/model.h"

bool pk_sample_settle(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function, struct pk_error *err) {
    if (!context) return pk_fail_nomem(err);
    if (!context->function) return pk_sample_attach(profile, context, function) || pk_fail_nomem(err);
    unsigned mishaps = pk_sample_combine(&profile->arena, context->function, function, 1);
    return pk_sample_report(profile, NULL, context->function, mishaps, err);
}

/* Parents must have lower numbers than their children, which is the order of a heap. */
static void sift_number_up(pk_sample_profile *profile, struct pk_sample_context *node) {
    for (; node->number < node->parent->number; node = node->parent) {
        uint32_t lower = node->number;
        node->number = node->parent->number;
        node->parent->number = lower;
        profile->contexts.items[node->number] = node;
        profile->contexts.items[lower] = node->parent;
    }
}

static void fit_under_parent(pk_sample_profile *profile, struct pk_sample_context *node) {
    node->depth = node->parent->depth + 1;
    sift_number_up(profile, node);
    for (struct pk_sample_context *child = node->first_child; child; child = child->next_sibling) {
        __builtin_prefetch(child->next_sibling);
        fit_under_parent(profile, child);
    }
}

/* A node cannot leave the profile's array. An emptied one goes under the root, where nothing leads to it. */
static void abandon(pk_sample_profile *profile, struct pk_sample_context *node) {
    node->parent = profile->root;
    node->depth = 1;
    node->site = UINT64_MAX;
}

static bool graft(pk_sample_profile *profile, struct pk_sample_context *node,
                  struct pk_sample_context *parent, pk_sample_contexts *grafted) {
    if (grafted && !pk_vec_push(grafted, node)) return false;
    if (!pk_sample_link(profile, parent, node)) return false;
    fit_under_parent(profile, node);
    return true;
}

bool pk_sample_move_subtree(pk_sample_profile *profile, struct pk_sample_context *from,
                            struct pk_sample_context *to, pk_sample_contexts *grafted, struct pk_error *err) {
    // With recursion the two subtrees overlap, so everything leaves `from` before anything arrives.
    pk_sample_function *function = from->function;
    struct pk_sample_context *next = pk_sample_unlink_children(from);
    if (function) pk_sample_detach(profile, function);
    if (function && !pk_sample_settle(profile, to, function, err)) return false;
    while (next) {
        struct pk_sample_context *child = next;
        next = child->next_sibling;
        __builtin_prefetch(next);
        struct pk_sample_context *counterpart = pk_sample_find_child(profile, to, child->site, child->name);
        if (!counterpart) {
            if (!graft(profile, child, to, grafted)) return pk_fail_nomem(err);
            continue;
        }
        if (!pk_sample_move_subtree(profile, child, counterpart, grafted, err)) return false;
        abandon(profile, child);
    }
    return true;
}
