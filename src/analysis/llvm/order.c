/* From temporal traces to an order of functions.
 *
 * The functions that a run has called by some moment should share pages. So each trace gives a group for its
 * first 1, 2, 4, 8... steps, and partition.h finds an order that keeps the members of each group together. */
#include "analysis/order.h"

#include "analysis/llvm/partition.h"
#include "base/job.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/str.h"
#include "base/vec.h"
#include "instr/scan.h"

enum {
    FUNCTIONS_PER_PAGE = 32, // a profile does not know their sizes
    PREFETCH_DISTANCE = 16,
};

struct function {
    uint64_t name_hash;
    uint32_t earliest_step;
    uint32_t last_trace; /* plus one, among the traces that are not empty */
};

struct job {
    pk_instr_scan *scan;
    size_t n_traces, n_training; /* the first traces make the order, and the rest test it */
    uint64_t n_steps;            /* of the first traces */
    PK_VEC(struct function) functions;
    struct pk_map numbers; /* for a name hash, the index of its function, plus one */
    /* The functions of each trace, without repeats: first their indexes, and then their items. */
    uint32_t *sightings;
    size_t n_sightings;
    uint32_t n_scanned;
    PK_VEC(struct pk_partition_group) groups;
    struct pk_arena arena;
    struct pk_arena lists; /* of the sightings */
};

static struct function *function_for(struct job *job, uint64_t name_hash) {
    if (!pk_vec_reserve(&job->functions, 1)) return NULL;
    uint64_t *number = pk_map_at(&job->numbers, name_hash);
    if (!number) return NULL;
    if (!*number) {
        job->functions.items[job->functions.count++] =
            (struct function){.name_hash = name_hash, .earliest_step = UINT32_MAX};
        *number = job->functions.count;
    }
    return &job->functions.items[*number - 1];
}

static bool scan_trace(struct job *job, struct pk_instr_calls trace) {
    uint32_t *seen = job->sightings + job->n_sightings, n_seen = 0;
    uint32_t trace_number = job->n_scanned += trace.length > 0;
    for (uint32_t step = 0; step < trace.length; step++) {
        if (step + PREFETCH_DISTANCE < trace.length)
            pk_map_prefetch(&job->numbers, trace.name_hashes[step + PREFETCH_DISTANCE]);
        struct function *function = function_for(job, trace.name_hashes[step]);
        if (!function) return false;
        seen[n_seen] = (uint32_t)(function - job->functions.items);
        n_seen += function->last_trace != trace_number;
        function->last_trace = trace_number;
        function->earliest_step = PK_MIN(function->earliest_step, step);
        bool closes_group = (step & (step + 1)) == 0 || step + 1 == trace.length;
        if (closes_group && !pk_vec_push(&job->groups, (struct pk_partition_group){seen, n_seen}))
            return false;
    }
    job->n_sightings += n_seen;
    return true;
}

/* Numbers the items by earliest step, then name hash: the partitioning starts from that order. Each value of
 * the result is a function's index. */
static struct pk_keyed *number_items(struct job *job) {
    size_t n = job->functions.count;
    struct pk_keyed *sorted = pk_arena_array(&job->arena, struct pk_keyed, n);
    if (!sorted) return NULL;
    for (size_t i = 0; i < n; i++) sorted[i] = (struct pk_keyed){job->functions.items[i].name_hash, i};
    if (!pk_sort_keyed(sorted, n)) return NULL;
    for (size_t i = 0; i < n; i++) sorted[i].key = job->functions.items[sorted[i].value].earliest_step;
    if (!pk_sort_keyed(sorted, n)) return NULL;
    uint32_t *items = pk_arena_array(&job->arena, uint32_t, n);
    if (!items) return NULL;
    for (size_t i = 0; i < n; i++) items[sorted[i].value] = (uint32_t)i;
    for (size_t i = 0; i < job->n_sightings; i++) job->sightings[i] = items[job->sightings[i]];
    return sorted;
}

/* A group of more than half of the functions says little about where they belong. */
static void drop_large_groups(struct job *job) {
    size_t n_kept = 0;
    for (size_t g = 0; g < job->groups.count; g++)
        if (job->groups.items[g].n_items <= job->functions.count / 2)
            job->groups.items[n_kept++] = job->groups.items[g];
    job->groups.count = n_kept;
}

/* Afterwards `job->numbers` leads to the functions of the order. */
static bool arrange(struct job *job, pk_order *order, unsigned n_threads) {
    job->sightings = pk_arena_array(&job->lists, uint32_t, job->n_steps);
    if (!job->sightings) return false;
    for (size_t t = 0; t < job->n_training; t++)
        if (!scan_trace(job, pk_instr_scan_trace(job->scan, t))) return false;
    drop_large_groups(job);
    size_t n = order->n_functions = job->functions.count;
    const struct pk_keyed *by_item = number_items(job);
    if (!by_item) return false;
    uint32_t *items = pk_arena_array(&job->arena, uint32_t, n);
    order->functions = pk_arena_array(&order->arena, struct pk_order_function, n);
    if (!items || !order->functions) return false;
    if (!pk_partition_order(items, (uint32_t)n, job->groups.items, (uint32_t)job->groups.count, &job->lists,
                            n_threads))
        return false;
    for (size_t i = 0; i < n; i++) {
        uint64_t name_hash = job->functions.items[by_item[items[i]].value].name_hash;
        order->functions[i] = (struct pk_order_function){PK_STR(""), PK_STR(""), name_hash};
        if (!pk_map_put(&job->numbers, name_hash, i + 1)) return false;
    }
    return true;
}

/* The name of a local function is "FILE;SYMBOL". */
static bool name_functions(const struct job *job, pk_order *order) {
    for (size_t i = 0; i < order->n_functions; i++) {
        struct pk_order_function *function = &order->functions[i];
        function->symbol =
            pk_arena_copy_str(&order->arena, pk_instr_scan_name_of(job->scan, function->name_hash));
        if (!function->symbol.ptr) return false;
        struct pk_str file, symbol;
        if (!pk_str_cut(function->symbol, ';', &file, &symbol) || symbol.len == 0) continue;
        function->file = file;
        function->symbol = symbol;
    }
    return true;
}

static bool measure_faults(struct job *job, pk_order *order) {
    size_t *last_trace = pk_arena_array(&job->arena, size_t, order->n_functions / FUNCTIONS_PER_PAGE + 1);
    if (!last_trace) return false;
    for (size_t t = job->n_training; t < job->n_traces; t++) {
        struct pk_instr_calls trace = pk_instr_scan_trace(job->scan, t);
        uint64_t n_touched = 0;
        for (size_t step = 0; step < trace.length; step++) {
            uint64_t number = pk_map_get(&job->numbers, trace.name_hashes[step]);
            if (!number) continue;
            size_t page = (number - 1) / FUNCTIONS_PER_PAGE;
            n_touched += last_trace[page] != t + 1;
            last_trace[page] = t + 1;
            order->fault_area += n_touched;
        }
    }
    return true;
}

static bool divide_traces(struct job *job, size_t n_test_traces, struct pk_error *err) {
    job->n_traces = pk_instr_scan_facts(job->scan).n_traces;
    if (n_test_traces && n_test_traces >= job->n_traces)
        return pk_fail(
            err, PK_ERR_ARGUMENT,
            "it has %zu traces, so setting %zu aside for testing leaves none to make the order from",
            job->n_traces, n_test_traces);
    job->n_training = job->n_traces - n_test_traces;
    for (size_t t = 0; t < job->n_training; t++) job->n_steps += pk_instr_scan_trace(job->scan, t).length;
    if (job->n_steps < PK_PARTITION_MAX) return true;
    return pk_fail(
        err, PK_ERR_LIMIT,
        "its traces have %s steps, and the limit is 2 billion; merge it again, keeping fewer traces",
        pk_grouped(job->n_steps).text);
}

static bool make_order(struct job *job, pk_order *order, const char *path, const struct pk_order_opts *opts,
                       struct pk_error *err) {
    if (opts->binary_path) return pk_order_by_calls(order, path, opts, err);
    struct pk_job caller = pk_job_of(opts);
    job->scan = pk_instr_scan_open(path, false, err);
    if (!job->scan) return false;
    if (!pk_instr_scan_load(job->scan, err)) return false;
    if (!divide_traces(job, opts->n_test_traces, err)) return pk_fail_in(err, path);
    if (!pk_job_advance(&caller, 1, 2, err)) return false;
    if (!arrange(job, order, opts->n_threads)) return pk_fail_nomem(err);
    if (!pk_instr_scan_index_names(job->scan, err)) return false;
    if (!name_functions(job, order)) return pk_fail_nomem(err);
    if (!measure_faults(job, order)) return pk_fail_nomem(err);
    return pk_job_advance(&caller, 2, 2, err);
}

pk_order *pk_order_open(const char *path, const struct pk_order_opts *given_opts, struct pk_error *err) {
    struct pk_order_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct job job = {0};
    pk_order *order = calloc(1, sizeof *order);
    bool ok = order ? make_order(&job, order, path, &opts, err) : pk_fail_nomem(err);
    pk_instr_scan_close(job.scan);
    pk_vec_deinit(&job.functions);
    pk_map_deinit(&job.numbers);
    pk_vec_deinit(&job.groups);
    pk_arena_deinit(&job.arena);
    pk_arena_deinit(&job.lists);
    if (ok) return order;
    pk_order_close(order);
    return NULL;
}

void pk_order_close(pk_order *order) {
    if (!order) return;
    pk_arena_deinit(&order->arena);
    free(order);
}

size_t pk_order_function_count(const pk_order *order) {
    return order->n_functions;
}

const struct pk_order_function *pk_order_function_at(const pk_order *order, size_t index) {
    return index < order->n_functions ? &order->functions[index] : NULL;
}

uint64_t pk_order_fault_area(const pk_order *order) {
    return order->fault_area;
}
