/* From temporal traces to an order of functions.
 *
 * The functions that a run has called by some moment should share pages. So each trace gives a group for its
 * first 1, 2, 4, 8... steps, and partition.h finds an order that keeps the members of each group together. */
#include "profkit/order.h"

#include "analysis/llvm/partition.h"
#include "base/job.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/str.h"
#include "instr/formats/file.h"

enum {
    FUNCTIONS_PER_PAGE = 32 // a profile does not know their sizes
};

struct pk_order {
    struct pk_order_function *functions;
    size_t n_functions;
    uint64_t fault_area;
    struct pk_arena arena;
};

/* A function's first appearance in a trace. */
struct sighting {
    uint32_t function;
    uint32_t group; /* the trace's first group that it is in; it is in all the later ones too */
};

struct function {
    uint64_t name_hash, earliest_step;
    size_t last_trace; /* plus one */
    uint32_t item;     /* its number in the partitioning */
};

/* Where a trace's sightings and groups are. */
struct trace_span {
    size_t end_of_sightings;
    uint32_t first_group, end_of_groups;
};

struct job {
    struct pk_instr_file file;
    size_t n_training;
    PK_VEC(struct function) functions;
    struct pk_map numbers; /* for a name hash, the index of its function, plus one */
    PK_VEC(struct sighting) sightings;
    struct trace_span *spans;
    PK_VEC(uint32_t) group_sizes;
    struct pk_arena arena;
};

static struct function *function_for(struct job *job, uint64_t name_hash) {
    if (!pk_vec_reserve(&job->functions, 1)) return NULL;
    uint64_t *number = pk_map_at(&job->numbers, name_hash);
    if (!number) return NULL;
    if (!*number) {
        job->functions.items[job->functions.count++] =
            (struct function){.name_hash = name_hash, .earliest_step = UINT64_MAX};
        *number = job->functions.count;
    }
    return &job->functions.items[*number - 1];
}

static bool scan_trace(struct job *job, size_t index) {
    const struct pk_instr_trace *trace = &job->file.traces.kept.items[index];
    job->spans[index].first_group = (uint32_t)job->group_sizes.count;
    if (!pk_vec_reserve(&job->sightings, trace->length)) return false;
    uint32_t n_seen = 0;
    for (size_t step = 0; step < trace->length; step++) {
        bool opens_group = (step & (step - 1)) == 0;
        struct function *function = function_for(job, trace->name_hashes[step]);
        if (!function || (opens_group && !pk_vec_push(&job->group_sizes, n_seen))) return false;
        if (function->last_trace == index + 1) continue;
        function->last_trace = index + 1;
        function->earliest_step = PK_MIN(function->earliest_step, step);
        uint32_t group = (uint32_t)job->group_sizes.count - 1;
        job->group_sizes.items[group] = ++n_seen;
        job->sightings.items[job->sightings.count++] =
            (struct sighting){(uint32_t)(function - job->functions.items), group};
    }
    job->spans[index].end_of_sightings = job->sightings.count;
    job->spans[index].end_of_groups = (uint32_t)job->group_sizes.count;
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
    for (size_t i = 0; i < n; i++) job->functions.items[sorted[i].value].item = (uint32_t)i;
    return sorted;
}

/* Counts each item's groups, or once it has room for them, lists them. A group of one function, or of more
 * than half of them, says little about where they belong, and is left out. */
static void join_groups(const struct job *job, struct pk_partition_item *items) {
    const uint32_t *sizes = job->group_sizes.items;
    for (size_t t = 0, s = 0; t < job->n_training; t++) {
        uint32_t first = job->spans[t].first_group, end = job->spans[t].end_of_groups;
        while (first < end && sizes[first] < 2) first++;
        while (first < end && sizes[end - 1] > job->functions.count / 2) end--;
        for (; s < job->spans[t].end_of_sightings; s++) {
            struct sighting sighting = job->sightings.items[s];
            struct pk_partition_item *item = &items[job->functions.items[sighting.function].item];
            for (uint32_t group = PK_MAX(sighting.group, first); group < end; group++, item->n_groups++)
                if (item->groups) item->groups[item->n_groups] = group;
        }
    }
}

static struct pk_partition_item *make_items(struct job *job) {
    struct pk_partition_item *items =
        pk_arena_array(&job->arena, struct pk_partition_item, job->functions.count);
    if (!items) return NULL;
    join_groups(job, items);
    for (uint32_t i = 0; i < job->functions.count; i++) {
        uint32_t *groups = pk_arena_array(&job->arena, uint32_t, items[i].n_groups);
        if (!groups) return NULL;
        items[i] = (struct pk_partition_item){.groups = groups, .id = i};
    }
    join_groups(job, items);
    return items;
}

/* Afterwards `job->numbers` leads to the functions of the order. */
static bool arrange(struct job *job, pk_order *order, unsigned n_threads) {
    job->spans = pk_arena_array(&job->arena, struct trace_span, job->n_training);
    if (!job->spans) return false;
    for (size_t t = 0; t < job->n_training; t++)
        if (!scan_trace(job, t)) return false;
    size_t n = order->n_functions = job->functions.count;
    const struct pk_keyed *by_item = number_items(job);
    struct pk_partition_item *items = by_item ? make_items(job) : NULL;
    order->functions = pk_arena_array(&order->arena, struct pk_order_function, n);
    if (!items || !order->functions ||
        !pk_partition_order(items, (uint32_t)n, (uint32_t)job->group_sizes.count, n_threads))
        return false;
    for (size_t i = 0; i < n; i++) {
        uint64_t name_hash = job->functions.items[by_item[items[i].id].value].name_hash;
        order->functions[i] = (struct pk_order_function){PK_STR(""), PK_STR(""), name_hash};
        if (!pk_map_put(&job->numbers, name_hash, i + 1)) return false;
    }
    return true;
}

static bool give_name(const struct job *job, pk_order *order, struct pk_str name, uint64_t name_hash) {
    uint64_t number = pk_map_get(&job->numbers, name_hash);
    if (!number) return true;
    struct pk_order_function *function = &order->functions[number - 1];
    struct pk_str file, symbol;
    function->symbol = pk_arena_copy_str(&order->arena, name);
    if (!function->symbol.ptr) return false;
    if (pk_str_cut(function->symbol, ';', &file, &symbol) && symbol.len) {
        function->file = file;
        function->symbol = symbol;
    }
    return true;
}

static bool name_functions(const struct job *job, pk_order *order) {
    const struct pk_instr_file *file = &job->file;
    for (size_t i = 0; i < file->records.count; i++)
        if (!give_name(job, order, file->records.items[i].name, file->records.items[i].name_hash))
            return false;
    for (size_t i = 0; i < file->target_names.count; i++)
        if (!give_name(job, order, file->target_names.items[i], pk_name_hash(file->target_names.items[i])))
            return false;
    return true;
}

static bool measure_faults(struct job *job, pk_order *order) {
    size_t *last_trace = pk_arena_array(&job->arena, size_t, order->n_functions / FUNCTIONS_PER_PAGE + 1);
    if (!last_trace) return false;
    for (size_t t = job->n_training; t < job->file.traces.kept.count; t++) {
        const struct pk_instr_trace *trace = &job->file.traces.kept.items[t];
        uint64_t n_touched = 0;
        for (size_t step = 0; step < trace->length; step++) {
            uint64_t number = pk_map_get(&job->numbers, trace->name_hashes[step]);
            if (!number) continue;
            size_t page = (number - 1) / FUNCTIONS_PER_PAGE;
            n_touched += last_trace[page] != t + 1;
            last_trace[page] = t + 1;
            order->fault_area += n_touched;
        }
    }
    return true;
}

static bool read_traces(struct job *job, struct pk_input *in, const char *path, size_t n_test_traces,
                        struct pk_error *err) {
    enum pk_filetype type;
    if (!pk_input_open(in, path, err) || !pk_filetype_of(in, &type, err)) return false;
    if (type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, PK_EMPTY_PROFILE_MESSAGE);
    if (!pk_instr_file_read(&job->file, in, type, err)) return false;
    size_t n_traces = job->file.traces.kept.count;
    if (n_test_traces && n_test_traces >= n_traces)
        return pk_fail(
            err, PK_ERR_ARGUMENT,
            "it has %zu traces, so setting %zu aside for testing leaves none to make the order from",
            n_traces, n_test_traces);
    job->n_training = n_traces - n_test_traces;
    uint64_t n_steps = 0;
    for (size_t t = 0; t < job->n_training; t++) n_steps += job->file.traces.kept.items[t].length;
    return n_steps < PK_PARTITION_MAX ||
           pk_fail(err, PK_ERR_LIMIT,
                   "its traces have %s steps, and the limit is 2 billion; merge it with a lower "
                   "--temporal-profile-trace-reservoir-size",
                   pk_grouped(n_steps).text);
}

pk_order *pk_order_open(const char *path, const struct pk_order_opts *given_opts, struct pk_error *err) {
    struct pk_order_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct job job = {0};
    struct pk_input in = {0};
    pk_order *order = calloc(1, sizeof *order);
    bool ok = (read_traces(&job, &in, path, opts.n_test_traces, err) || pk_fail_in(err, path)) &&
              ((order && arrange(&job, order, opts.n_threads) && name_functions(&job, order) &&
                measure_faults(&job, order)) ||
               pk_fail_nomem(err));
    pk_input_deinit(&in);
    pk_instr_file_deinit(&job.file);
    pk_vec_deinit(&job.functions);
    pk_map_deinit(&job.numbers);
    pk_vec_deinit(&job.sightings);
    pk_vec_deinit(&job.group_sizes);
    pk_arena_deinit(&job.arena);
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
