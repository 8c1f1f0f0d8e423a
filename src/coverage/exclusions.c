#include "coverage/exclusions.h"

#include "base/sort.h"
#include "coverage/steps.h"

enum {
    N_KINDS = 3,
    ALL_KINDS = (1 << N_KINDS) - 1,
    RANGE_ENDS = 1 << N_KINDS,
};

/* The key is a line. The value is the kind of a range that starts there, or that with RANGE_ENDS. */
struct pk_cov_exclusions {
    PK_VEC(struct pk_keyed) events;
};

bool pk_cov_exclude(pk_cov_exclusions *exclusions, uint32_t first_line, uint32_t last_line,
                    enum pk_cov_exclusion what, struct pk_error *err) {
    if (what & ~(unsigned)ALL_KINDS) return pk_fail(err, PK_ERR_ARGUMENT, "unknown kind of exclusion");
    if (first_line > last_line) return true;
    if (!pk_vec_push(&exclusions->events, (struct pk_keyed){first_line, what})) return pk_fail_nomem(err);
    if (last_line == UINT32_MAX) return true;
    return pk_vec_push(&exclusions->events, (struct pk_keyed){last_line + 1, what | RANGE_ENDS}) ||
           pk_fail_nomem(err);
}

/* False when memory is out. */
static bool make_runs(struct pk_cov_source *source, struct pk_keyed *events, size_t n) {
    if (n == 0) return true;
    source->runs = calloc(n, sizeof *source->runs);
    if (!source->runs || !pk_sort_keyed(events, n)) return false;
    int64_t n_open[N_KINDS] = {0};
    for (size_t i = 0; i < n; i++) {
        struct pk_cov_run run = {.line = (uint32_t)events[i].key};
        for (unsigned kind = 0; kind < N_KINDS; kind++) {
            if (events[i].value >> kind & 1) n_open[kind] += events[i].value & RANGE_ENDS ? -1 : 1;
            if (n_open[kind] > 0) run.exclusions |= 1u << kind;
        }
        if (i + 1 == n || events[i + 1].key != run.line) source->runs[source->n_runs++] = run;
    }
    return true;
}

struct collector {
    pk_cov *cov;
    const struct pk_cov_opts *opts;
};

static bool collect(void *context, size_t step, unsigned worker, struct pk_error *err) {
    (void)worker;
    const struct collector *c = context;
    struct pk_cov_source *source = &c->cov->sources[step];
    if (!source->is_used) return true;
    pk_cov_exclusions exclusions = {0};
    bool ok = c->opts->exclude(c->opts->exclude_context, &source->file, &exclusions, err);
    if (ok) ok = make_runs(source, exclusions.events.items, exclusions.events.count) || pk_fail_nomem(err);
    pk_vec_deinit(&exclusions.events);
    return ok;
}

bool pk_cov_collect_exclusions(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err) {
    if (!opts->exclude) return true;
    struct collector c = {cov, opts};
    struct pk_job job = pk_job_of(opts);
    return pk_cov_run_steps(&job, cov->mappings->paths.strings.count, collect, &c, err);
}

size_t pk_cov_run_after(const struct pk_cov_source *source, uint32_t line) {
    size_t low = 0, high = source->n_runs;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (source->runs[middle].line <= line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* What applies to something that starts on a line of a part. */
static uint32_t exclusions_at(const struct pk_cov_decoder *d, uint32_t part, uint32_t line) {
    const struct pk_cov_source *source = pk_cov_source_of(d->parts.items[part].file);
    size_t after = pk_cov_run_after(source, line);
    uint32_t own = after ? source->runs[after - 1].exclusions : 0;
    if (d->links.items[part].site) own &= ~(uint32_t)PK_COV_EXCLUDE_UNSELECTED;
    return own | d->links.items[part].exclusions;
}

static void mark_regions(struct pk_cov_decoder *d, uint32_t index) {
    const struct pk_cov_part *part = &d->parts.items[index];
    for (uint32_t i = 0; i < part->n_regions; i++) {
        struct pk_cov_region *region = &d->regions.items[part->first_region + i];
        uint32_t exclusions = exclusions_at(d, index, region->span.line);
        region->is_excluded = exclusions & PK_COV_EXCLUDES_LINE;
        if (region->kind != PK_COV_EXPANSION) continue;
        d->links.items[region->expanded_part].exclusions = exclusions;
        mark_regions(d, region->expanded_part);
    }
}

void pk_cov_apply_exclusions(struct pk_cov_decoder *d, struct pk_cov_decision *decisions,
                             uint32_t *n_decisions) {
    for (uint32_t index = 0; index < d->parts.count; index++)
        if (!d->links.items[index].site) mark_regions(d, index);

    uint32_t n_kept = 0;
    for (uint32_t index = 0; index < d->parts.count; index++) {
        struct pk_cov_part *part = &d->parts.items[index];
        uint32_t first = part->first_branch;
        part->first_branch = n_kept;
        for (uint32_t i = first; i < first + part->n_branches; i++)
            if (!exclusions_at(d, index, d->branches.items[i].span.line))
                d->branches.items[n_kept++] = d->branches.items[i];
        part->n_branches = n_kept - part->first_branch;
    }
    d->branches.count = n_kept;

    n_kept = 0;
    for (uint32_t i = 0; i < *n_decisions; i++)
        if (!exclusions_at(d, decisions[i].part, decisions[i].span.line)) decisions[n_kept++] = decisions[i];
    *n_decisions = n_kept;
}
