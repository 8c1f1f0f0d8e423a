/* From a profile and a binary to a call graph of the binary's symbols, which layout/ then orders.
 *
 * Samples count calls. Instrumentation counts only the indirect ones, so the direct ones come from the
 * binary's instructions, each with the most that the counters of its two ends allow. */
#include "analysis/calls.h"
#include "analysis/order.h"
#include "base/job.h"
#include "layout/functions.h"
#include "program/flow_graph.h"

struct job {
    pk_profile *profile;
    struct pk_program *program;
    struct pk_map by_symbol; /* from the hash of a symbol to the index of the profile's function, plus one */
    const struct pk_function **profiled; /* by the program's function; NULL if it did not run */
    uint32_t *node_of;                   /* by the profile's function: the program's, plus one */
    double *heats;                       /* by the profile's function */
    struct pk_layout_graph calls;        /* a node for each of the program's functions */
    struct pk_arena arena;
};

/* Instrumentation names a static function "FILE;SYMBOL", or in older releases "FILE:SYMBOL". */
static uint64_t symbol_hash(const pk_profile *profile, const struct pk_function *function) {
    struct pk_str file, symbol;
    if (profile->samples) return function->name_hash;
    if (pk_str_cut_last(function->name, ';', &file, &symbol)) return pk_name_hash(symbol);
    if (pk_str_cut_last(function->name, ':', &file, &symbol)) return pk_name_hash(symbol);
    return function->name_hash;
}

static bool index_symbols(struct job *job) {
    const struct pk_function *functions = job->profile->functions.items;
    for (size_t i = 0; i < job->profile->functions.count; i++) {
        if (functions[i].inclusive_weight == 0) continue;
        uint64_t *index = pk_map_at(&job->by_symbol, symbol_hash(job->profile, &functions[i]));
        if (!index) return false;
        if (!*index || functions[i].weight > functions[*index - 1].weight) *index = i + 1;
    }
    return true;
}

/* Samples of an inlined copy heat the caller's code. A function with only those is still listed, but last. */
static void find_heats(struct job *job) {
    const pk_profile *profile = job->profile;
    if (profile->instr) {
        for (size_t i = 0; i < profile->functions.count; i++)
            job->heats[i] = (double)profile->functions.items[i].weight;
        return;
    }
    const pk_sample_functions *functions = pk_sample_functions_of(profile->samples);
    for (size_t i = 0; i < functions->count; i++) {
        size_t index = pk_profile_index_of(profile, pk_sample_name_of(functions->items[i]));
        job->heats[index] += (double)pk_sample_function_total(functions->items[i]);
    }
}

/* A clone such as f.llvm.123 or f.isra.0 has the counts of f. The cold part of a function has none. */
static const struct pk_function *find_profiled(const struct job *job, struct pk_str symbol) {
    if (pk_str_contains(symbol, PK_STR(".cold"))) return NULL;
    struct pk_str suffix;
    do {
        uint64_t index = pk_map_get(&job->by_symbol, pk_name_hash(symbol));
        if (index) return &job->profile->functions.items[index - 1];
    } while (pk_str_cut_last(symbol, '.', &symbol, &suffix));
    return NULL;
}

static bool add_nodes(struct job *job) {
    const struct pk_program *program = job->program;
    for (uint32_t function = 0; function < program->n_functions; function++) {
        struct pk_layout_node node = {0};
        job->profiled[function] = find_profiled(job, pk_program_name(program, function));
        if (job->profiled[function]) {
            size_t index = (size_t)(job->profiled[function] - job->profile->functions.items);
            node.heat = job->heats[index];
            if (!job->node_of[index]) job->node_of[index] = function + 1;
        }
        if (!pk_vec_push(&job->calls.nodes, node)) return false;
    }
    for (size_t i = 0; i < program->n_parts; i++) {
        const struct pk_program_part *part = &program->parts[i];
        job->calls.nodes.items[part->function].size_bytes += part->end - part->start;
    }
    return true;
}

/* `name` is as pk_profile_name takes it. PK_NO_ID if the binary has no such function. */
static uint32_t node_named(const struct job *job, uint32_t name) {
    const pk_profile *profile = job->profile;
    if (name == PK_NO_ID) return PK_NO_ID;
    if (profile->instr) return job->node_of[name] - 1;
    return profile->by_name[name] ? job->node_of[pk_profile_index_of(profile, name)] - 1 : PK_NO_ID;
}

static bool add_profiled_calls(struct job *job, struct pk_error *err) {
    struct pk_call_rows calls;
    bool ok = pk_call_rows_collect_linked(&calls, job->profile, err);
    for (size_t i = 0; ok && i < calls.rows.count; i++) {
        const struct pk_call_row *row = &calls.rows.items[i];
        struct pk_layout_edge call = {node_named(job, row->caller), node_named(job, row->callee), row->count};
        if (call.from == PK_NO_ID || call.to == PK_NO_ID) continue;
        ok = pk_vec_push(&job->calls.edges, call) || pk_fail_nomem(err);
    }
    pk_vec_deinit(&calls.rows);
    return ok;
}

static bool add_direct_calls(struct job *job, const struct pk_program_part *part) {
    const struct pk_code *code = &job->program->code;
    const struct pk_function *caller = job->profiled[part->function];
    if (!caller) return true;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        enum pk_flow flow = pk_code_flow(code, address);
        if (flow != PK_FLOW_CALL && flow != PK_FLOW_JUMP) continue;
        uint32_t target = pk_program_function_at(job->program, pk_instruction_at(code, address).target);
        const struct pk_function *callee = target == PK_NO_ID ? NULL : job->profiled[target];
        if (!callee) continue;
        uint64_t n_entries = callee->entry_count ? callee->entry_count : callee->max_count;
        struct pk_layout_edge call = {part->function, target, PK_MIN(caller->max_count, n_entries)};
        if (!pk_vec_push(&job->calls.edges, call)) return false;
    }
    return true;
}

static bool build_graph(struct job *job, struct pk_error *err) {
    size_t n_profiled = job->profile->functions.count;
    job->profiled = pk_arena_array(&job->arena, const struct pk_function *, job->program->n_functions);
    job->node_of = pk_arena_array(&job->arena, uint32_t, n_profiled);
    job->heats = pk_arena_array(&job->arena, double, n_profiled);
    if (!job->profiled || !job->node_of || !job->heats) return pk_fail_nomem(err);
    find_heats(job);
    if (!index_symbols(job)) return pk_fail_nomem(err);
    if (!add_nodes(job)) return pk_fail_nomem(err);
    for (size_t i = 0; job->profile->instr && i < job->program->n_parts; i++)
        if (!add_direct_calls(job, &job->program->parts[i])) return pk_fail_nomem(err);
    return add_profiled_calls(job, err);
}

static bool list_functions(struct job *job, pk_order *order) {
    size_t n = job->program->n_functions;
    uint32_t *nodes = pk_arena_array(&job->arena, uint32_t, n);
    order->functions = pk_arena_array(&order->arena, struct pk_order_function, n);
    if (!nodes || !order->functions) return false;
    if (!pk_layout_functions(&job->calls, nodes)) return false;
    for (size_t i = 0; i < n; i++) {
        struct pk_str symbol = pk_program_name(job->program, nodes[i]);
        if (!job->profiled[nodes[i]] || !pk_layout_can_name(symbol)) continue;
        symbol = pk_arena_copy_str(&order->arena, symbol);
        if (!symbol.ptr) return false;
        order->functions[order->n_functions++] =
            (struct pk_order_function){symbol, PK_STR(""), job->profiled[nodes[i]]->name_hash};
    }
    return true;
}

static bool open_inputs(struct job *job, const char *path, const struct pk_order_opts *opts,
                        struct pk_error *err) {
    struct pk_profile_opts profile_opts = {.size = sizeof profile_opts,
                                           .n_threads = opts->n_threads,
                                           .warn = opts->warn,
                                           .cancel = opts->cancel,
                                           .warn_context = opts->warn_context};
    job->profile = pk_profile_open(path, &profile_opts, err);
    if (!job->profile) return false;
    job->program = pk_program_open(opts->binary_path, NULL, err);
    if (!job->program) return false;
    if (job->program->object->format != PK_OBJECT_ELF)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: not an ELF file but %s; calls give an order only for ELF", opts->binary_path,
                       job->program->object->format_name);
    return pk_program_find_code(job->program, &(struct pk_program_code_opts){.functions_are_symbols = true},
                                err);
}

static bool make_order(struct job *job, pk_order *order, const char *path, const struct pk_order_opts *opts,
                       struct pk_error *err) {
    struct pk_job caller = pk_job_of(opts);
    if (opts->n_test_traces)
        return pk_fail(err, PK_ERR_ARGUMENT, "traces can test only an order that is made from traces");
    if (!open_inputs(job, path, opts, err)) return false;
    if (!pk_job_advance(&caller, 1, 2, err)) return false;
    if (!build_graph(job, err)) return false;
    if (!list_functions(job, order)) return pk_fail_nomem(err);
    if (order->n_functions == 0)
        return pk_fail(err, PK_ERR_LOSS,
                       "%s: none of its symbols has counts in %s; give a build of the profiled program that "
                       "is not stripped",
                       opts->binary_path, path);
    return pk_job_advance(&caller, 2, 2, err);
}

bool pk_order_by_calls(pk_order *order, const char *path, const struct pk_order_opts *opts,
                       struct pk_error *err) {
    struct job job = {0};
    bool ok = make_order(&job, order, path, opts, err);
    pk_profile_close(job.profile);
    pk_program_close(job.program);
    pk_map_deinit(&job.by_symbol);
    pk_layout_graph_deinit(&job.calls);
    pk_arena_deinit(&job.arena);
    return ok;
}
