#include "gen/layout/traffic.h"

#include "base/num.h"

static bool is_return(const struct pk_program *program, struct pk_counted branch) {
    if (branch.from != PK_OUTSIDE_CODE) return pk_code_flow(&program->code, branch.from) == PK_FLOW_RETURN;
    // From a library, control either calls a function or comes back into one.
    const struct pk_program_part *part = pk_program_part_at(program, branch.to);
    return !part || part->start != branch.to;
}

static bool list_branches(struct pk_traffic *traffic, const pk_counted_list *all, struct pk_error *err) {
    struct pk_counts counts = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < all->count; i++) {
        struct pk_counted branch = all->items[i];
        branch.context = 0;
        if (!is_return(traffic->program, branch)) ok = pk_counts_add(&counts, &counts.branches, branch, err);
    }
    if (ok) ok = pk_counts_sort(&counts, err);
    traffic->branches = counts.branches;
    counts.branches = (pk_counted_list){0};
    pk_counts_deinit(&counts);
    return ok;
}

static bool add_to(struct pk_map *map, uint64_t key, uint64_t count) {
    uint64_t *sum = pk_map_at(map, key);
    if (sum) *sum += count;
    return sum != NULL;
}

/* A sample ends with a branch, and has no run after it. So there can be more branches to an address than runs
 * that begin there. */
static bool count_jumps(struct pk_traffic *traffic, const pk_counted_list *ranges) {
    struct pk_map beginnings = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < ranges->count; i++)
        ok = add_to(&beginnings, ranges->items[i].from, ranges->items[i].count);
    for (size_t i = 0; ok && i < traffic->branches.count; i++) {
        struct pk_counted branch = traffic->branches.items[i];
        uint64_t n_left = pk_map_get(&beginnings, branch.to) - pk_map_get(&traffic->jumped_to, branch.to);
        if (n_left) ok = add_to(&traffic->jumped_to, branch.to, PK_MIN(branch.count, n_left));
    }
    pk_map_deinit(&beginnings);
    return ok;
}

bool pk_traffic_init(struct pk_traffic *traffic, const pk_gen *gen, struct pk_error *err) {
    *traffic = (struct pk_traffic){.program = gen->program};
    const pk_counted_list *ranges = &gen->counts.ranges;
    if (!pk_spans_add_ranges(&traffic->runs, (struct pk_counted_slice){ranges->items, ranges->count}))
        return pk_fail_nomem(err);
    if (!pk_spans_flatten(&traffic->runs)) return pk_fail_nomem(err);
    if (!list_branches(traffic, &gen->counts.branches, err)) return false;
    if (!count_jumps(traffic, ranges)) return pk_fail_nomem(err);
    for (size_t i = 0; i < traffic->runs.count; i++)
        if (pk_program_part_at(gen->program, traffic->runs.items[i].start)) return true;
    return pk_fail(err, PK_ERR_LOSS,
                   "%s: none of its function symbols ran in the recording; give the file before it was "
                   "stripped, or record a longer run",
                   gen->program->object->path);
}

void pk_traffic_deinit(struct pk_traffic *traffic) {
    pk_vec_deinit(&traffic->runs);
    pk_vec_deinit(&traffic->branches);
    pk_map_deinit(&traffic->jumped_to);
}

uint64_t pk_traffic_runs(const struct pk_traffic *traffic, uint64_t address) {
    size_t index = pk_spans_seek(&traffic->runs, address);
    bool is_covered = index < traffic->runs.count && traffic->runs.items[index].start <= address;
    return is_covered ? traffic->runs.items[index].count : 0;
}

uint64_t pk_traffic_falls(const struct pk_traffic *traffic, uint64_t address) {
    uint64_t n_runs = pk_traffic_runs(traffic, address);
    return n_runs - PK_MIN(n_runs, pk_map_get(&traffic->jumped_to, address));
}

double pk_traffic_heat(const struct pk_traffic *traffic, uint64_t start, uint64_t end) {
    double heat = 0;
    for (size_t i = pk_spans_seek(&traffic->runs, start); i < traffic->runs.count; i++) {
        struct pk_span span = traffic->runs.items[i];
        if (span.start >= end) break;
        heat += (double)span.count * (double)(PK_MIN(span.end, end) - PK_MAX(span.start, start));
    }
    return heat;
}

struct pk_counted_slice pk_traffic_branches(const struct pk_traffic *traffic, uint64_t start, uint64_t end) {
    const pk_counted_list *list = &traffic->branches;
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].from < start)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < list->count && list->items[high].from < end) high++;
    return (struct pk_counted_slice){high > low ? list->items + low : NULL, high - low};
}
