/* clang inlines much larger functions where a profile calls them hot. gcc at -O2 hardly does, but it inlines
 * whatever the profile shows as inlined, of any size. So a hot call of a small function is written as an
 * inlinee, with the call's share of that function's counts. The function keeps them all, as gcc may refuse.
 * Callees come first, so that their sizes include what they inline themselves. */
#include "gen/gcc_inline.h"

#include "base/cutoffs.h"
#include "program/flow_graph.h"

enum {
    MAX_CALLEE_BYTES = 3000, /* about what clang inlines at a hot call */
    HOT_CUTOFF = 999000,     /* millionths of the profile that the hot counts make up */
    MAX_CHAIN = 16,          /* of calls that are inlined into each other */
    MIN_HOT_COUNT = 2,
};

enum state {
    UNVISITED,
    IN_PROGRESS,
    DONE
};

struct node {
    enum state state;
    bool is_called_directly;
    uint64_t size_bytes;
};

struct inliner {
    pk_sample_profile *profile;
    struct node *nodes; /* by the profile's number for the name */
    uint64_t hot_count;
};

/* What ran keeps a count, as gcc takes 0 for never. */
static uint64_t share_of(uint64_t count, double share) {
    if (share >= 1) return count;
    return PK_MAX((uint64_t)((double)count * share + 0.5), PK_MIN(count, 1));
}

static bool add_share(pk_sample_profile *profile, pk_sample_function *to, const pk_sample_function *from,
                      double share) {
    pk_sample_add_attributes(to, PK_SAMPLE_COPIED_TO_BASE);
    pk_add_total(to, share_of(pk_sample_function_total(from), share));
    for (PK_SAMPLE_EACH(line, pk_sample_lines(from)))
        if (!pk_sample_count_line(profile, to, line->site, share_of(line->count, share))) return false;
    for (PK_SAMPLE_EACH(call, pk_sample_targets(from)))
        if (!pk_sample_count_target(profile, to, call->site, call->name, share_of(call->count, share)))
            return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(from))) {
        pk_sample_function *inlinee = pk_sample_inlinee(profile, to, call->site, call->name);
        if (!inlinee || !add_share(profile, inlinee, call->inlinee, share)) return false;
    }
    return true;
}

static bool visit(struct inliner *inliner, pk_sample_function *function, unsigned n_callers);

static bool is_small(const struct node *node) {
    return node->size_bytes && node->size_bytes <= MAX_CALLEE_BYTES;
}

/* `caller` is the function of `root`, or one of its inlinees. */
static bool consider_call(struct inliner *inliner, struct node *root, pk_sample_function *caller,
                          const struct pk_sample_entry *call, unsigned n_callers) {
    struct node *node = &inliner->nodes[call->name];
    pk_sample_function *callee = pk_sample_find_base(inliner->profile, call->name);
    if (call->count < inliner->hot_count || !callee || !node->is_called_directly || !is_small(node))
        return true;
    // A function that gcc has split calls its other part under its own name.
    if (call->name == pk_sample_name_of(caller)) return true;
    if (pk_sample_look_up(caller, PK_SAMPLE_INLINEES, call->site, call->name)) return true;
    if (n_callers < MAX_CHAIN && !visit(inliner, callee, n_callers + 1)) return false;
    if (node->state != DONE || !is_small(node)) return true;

    root->size_bytes += node->size_bytes;
    double share = (double)call->count / (double)PK_MAX(pk_sample_function_head(callee), call->count);
    pk_sample_function *inlinee = pk_sample_inlinee(inliner->profile, caller, call->site, call->name);
    return inlinee && add_share(inliner->profile, inlinee, callee, share);
}

static bool consider_calls(struct inliner *inliner, struct node *root, pk_sample_function *caller,
                           unsigned n_callers) {
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(caller)))
        if (!consider_calls(inliner, root, call->inlinee, n_callers)) return false;
    for (PK_SAMPLE_EACH(call, pk_sample_targets(caller)))
        if (!consider_call(inliner, root, caller, call, n_callers)) return false;
    return true;
}

static bool visit(struct inliner *inliner, pk_sample_function *function, unsigned n_callers) {
    struct node *node = &inliner->nodes[pk_sample_name_of(function)];
    if (node->state != UNVISITED) return true;
    node->state = IN_PROGRESS;
    bool ok = consider_calls(inliner, node, function, n_callers);
    node->state = DONE;
    return ok;
}

static struct node *node_of(const struct inliner *inliner, const struct pk_program *program,
                            const struct pk_program_part *part) {
    uint32_t name = pk_sample_find_name(inliner->profile, pk_program_name(program, part->function));
    return name == PK_NO_ID ? NULL : &inliner->nodes[name];
}

static void describe_functions(struct inliner *inliner, const struct pk_build *build) {
    const struct pk_program *program = build->program;
    const pk_counted_list *branches = &build->gen->counts.branches;
    for (size_t i = 0; i < branches->count; i++) {
        const struct pk_counted *branch = &branches->items[i];
        const struct pk_program_part *part = pk_build_callee(build, branch->to);
        struct node *node = part ? node_of(inliner, program, part) : NULL;
        if (!node) continue;
        node->size_bytes = PK_MAX(node->size_bytes, part->end - part->start);
        if (!pk_code_is_instruction(&program->code, branch->from)) continue;
        node->is_called_directly |= pk_instruction_at(&program->code, branch->from).target == branch->to;
    }
}

bool pk_gcc_inline_hot_calls(struct pk_build *build) {
    pk_sample_profile *profile = build->profile;
    struct pk_sample_thresholds thresholds;
    if (!pk_sample_compute_thresholds(profile, HOT_CUTOFF, PK_CUTOFF_COLD, &thresholds, build->err))
        return false;
    struct inliner inliner = {
        .profile = profile,
        .nodes = calloc(pk_sample_name_count(profile) + 1, sizeof *inliner.nodes),
        .hot_count = PK_MAX(thresholds.hot, (uint64_t)MIN_HOT_COUNT),
    };
    if (!inliner.nodes) return pk_fail_nomem(build->err);
    describe_functions(&inliner, build);
    const pk_sample_functions *functions = pk_sample_functions_of(profile);
    bool ok = true;
    for (size_t i = 0; ok && i < functions->count; i++) ok = visit(&inliner, functions->items[i], 0);
    free(inliner.nodes);
    return ok || pk_fail_nomem(build->err);
}
