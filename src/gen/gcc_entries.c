#include "gen/gcc_entries.h"

#include "gen/gcc.h"
#include "program/flow_graph.h"

/* A function of the program, as gcc will see it. */
struct node {
    uint32_t caller; /* one that calls it directly, and is in the profile if any is; or PK_NO_ID */
    bool is_in_profile;
};

static void note_calls(const struct pk_build *build, const struct pk_program_part *part, struct node *nodes) {
    const struct pk_code *code = &build->program->code;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        enum pk_flow flow = pk_code_flow(code, address);
        if (flow != PK_FLOW_CALL && flow != PK_FLOW_JUMP) continue;
        const struct pk_program_part *callee =
            pk_build_callee(build, pk_instruction_at(code, address).target);
        if (!callee || callee->function == part->function) continue;
        struct node *node = &nodes[callee->function];
        if (node->caller == PK_NO_ID || nodes[part->function].is_in_profile) node->caller = part->function;
    }
}

/* gcc optimises a static function for size if it thinks that none of its callers ever runs, however hot the
 * function's own loops are. So each function of the profile gets a chain of callers there. */
static bool add_unseen_callers(struct pk_build *build) {
    const struct pk_program *program = build->program;
    struct node *nodes = calloc(program->n_functions + 1, sizeof *nodes);
    if (!nodes) return pk_fail_nomem(build->err);
    for (uint32_t i = 0; i < program->n_functions; i++)
        nodes[i] = (struct node){PK_NO_ID, build->is_sampled[i]};
    bool ok = true;
    for (size_t i = 0; ok && i < program->n_parts; i++) {
        note_calls(build, &program->parts[i], nodes);
        ok = pk_gen_may_go_on(build->gen, build->err);
    }
    for (uint32_t first = 0; ok && first < program->n_functions; first++) {
        if (!build->is_sampled[first]) continue;
        for (uint32_t i = nodes[first].caller; ok && i != PK_NO_ID; i = nodes[i].caller) {
            pk_sample_function *caller = pk_sample_base(build->profile, pk_build_name(build, i));
            ok = caller || pk_fail_nomem(build->err);
            if (nodes[i].is_in_profile) break;
            nodes[i].is_in_profile = true;
        }
    }
    free(nodes);
    return ok;
}

/* gcc scales the counts of a function's blocks by its head count. With 0, a loop that ran for the whole
 * recording would be taken as dead code. */
bool pk_gcc_add_unseen_entries(struct pk_build *build) {
    const pk_sample_functions *functions = pk_sample_functions_of(build->profile);
    size_t n_counted = functions->count;
    if (build->gen->gcc->takes_absent_as_never_run && !add_unseen_callers(build)) return false;
    for (size_t i = 0; i < functions->count; i++) {
        pk_sample_function *function = functions->items[i];
        bool has_run = i >= n_counted || pk_sample_function_total(function);
        if (has_run && pk_sample_function_head(function) == 0) pk_sample_set_head(function, 1);
    }
    return true;
}
