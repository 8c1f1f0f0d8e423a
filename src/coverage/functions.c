#include "coverage/functions.h"

#include "base/parallel.h"
#include "coverage/decisions.h"
#include "coverage/exclusions.h"
#include "coverage/segments.h"
#include "coverage/steps.h"

enum {
    FUNCTIONS_PER_STEP = 512,
    N_REMEMBERED = 1 << 13,
};

struct worker {
    struct pk_cov_decoder decoder;
    struct pk_cov_flattener flattener;
    struct pk_arena arena;
    uint32_t remembered[N_REMEMBERED]; /* by a hash of mapping and counters: a record's index, plus one */
};

struct evaluation {
    pk_cov *cov;
    bool has_exclusions;
    struct worker *workers;
};

static void tally(struct pk_cov_tally *tally, bool is_covered) {
    tally->count++;
    tally->covered += is_covered;
}

/* As in llvm-cov, lines and decisions count only in the body, while regions and branches count in macros
 * too. */
static bool summarize(struct worker *w, struct pk_cov_function *function) {
    const struct pk_cov_decoder *d = &w->decoder;
    struct pk_cov_tally *of = function->summary.of;
    tally(&of[PK_COV_FUNCTIONS], function->count > 0);
    tally(&of[PK_COV_INSTANTIATIONS], function->count > 0);
    for (size_t i = 0; i < d->regions.count; i++) {
        const struct pk_cov_region *region = &d->regions.items[i];
        if (region->kind == PK_COV_CODE && !region->is_excluded)
            tally(&of[PK_COV_REGIONS], region->count > 0);
    }
    for (size_t i = 0; i < d->branches.count; i++) {
        const struct pk_cov_branch *branch = &d->branches.items[i];
        if (!d->links.items[branch->part].is_reached) continue;
        for (int outcome = 0; outcome < 2; outcome++)
            if (!branch->is_folded[outcome]) tally(&of[PK_COV_BRANCHES], branch->counts[outcome] > 0);
    }
    for (size_t i = 0; function->decisions && i < function->n_decisions; i++) {
        const struct pk_cov_decision *decision = &function->decisions[i];
        for (size_t k = 0; decision->part == d->main_part && k < decision->n_conditions; k++)
            if (!decision->conditions[k].is_folded) tally(&of[PK_COV_MCDC], decision->conditions[k].pair[0]);
    }
    const struct pk_cov_part *body = &d->parts.items[d->main_part];
    if (!pk_cov_flatten_part(&w->flattener, d->regions.items + body->first_region, body->n_regions,
                             pk_cov_source_of(body->file)))
        return false;
    of[PK_COV_LINES] = pk_cov_count_lines(w->flattener.segments.items, w->flattener.segments.count);
    return true;
}

static bool keep_regions(struct worker *w, struct pk_cov_function *function) {
    const struct pk_cov_decoder *d = &w->decoder;
    function->main_part = d->main_part;
    function->n_parts = (uint32_t)d->parts.count;
    function->n_regions = (uint32_t)d->regions.count;
    function->n_branches = (uint32_t)d->branches.count;
    function->parts = pk_arena_copy(&w->arena, d->parts.items, d->parts.count, sizeof *function->parts);
    function->regions =
        pk_arena_copy(&w->arena, d->regions.items, d->regions.count, sizeof *function->regions);
    function->branches =
        pk_arena_copy(&w->arena, d->branches.items, d->branches.count, sizeof *function->branches);
    return function->parts && function->regions && function->branches;
}

/* One region without a counter would show a function that ran as uncovered. llvm-cov leaves it out too. */
static bool is_empty_but_ran(const struct pk_cov_decoder *d, const struct pk_cov_record *record) {
    if (d->regions.count != 1 || d->regions.items[0].count || d->branches.count) return false;
    return d->counts->counters && d->counts->counters[0] && pk_cov_has_no_counters(record);
}

/* Leaves the function without a file if it is not to be reported. */
static bool evaluate(const struct evaluation *e, struct worker *w, size_t index, struct pk_error *err) {
    pk_cov *cov = e->cov;
    struct pk_cov_function *function = &cov->evaluated[index];
    struct pk_cov_decoder *d = &w->decoder;
    struct pk_cov_decision *decisions = NULL;
    uint32_t n_decisions = 0;
    if (!pk_cov_decode(d, &cov->mappings->records.items[index], &cov->counts[index], cov->sources, err))
        return false;
    if (d->mcdc_entries.count && !pk_cov_evaluate_decisions(d, &w->arena, &decisions, &n_decisions, err))
        return false;
    if (d->problem) cov->problems[index] = (uint8_t)d->problem;
    const struct pk_cov_part *body = &d->parts.items[d->main_part];
    if (cov->problems[index] == PK_COV_OTHER_COUNTERS || body->n_regions == 0) return true;

    if (is_empty_but_ran(d, &cov->mappings->records.items[index])) return true;

    if (e->has_exclusions) pk_cov_apply_exclusions(d, decisions, &n_decisions);
    const struct pk_cov_region *first = &d->regions.items[body->first_region];
    function->count = first->count;
    function->line = first->span.line;
    function->column = first->span.column;
    function->decisions = decisions;
    function->n_decisions = n_decisions;
    function->is_selected = true;
    if (!summarize(w, function)) return pk_fail_nomem(err);
    if (first->is_excluded && function->summary.of[PK_COV_LINES].count == 0) return true;
    function->file = body->file;
    if (cov->has_regions) return keep_regions(w, function) || pk_fail_nomem(err);
    function->n_decisions = 0;
    return true;
}

static bool are_alike(const pk_cov *cov, size_t left, size_t right) {
    const struct pk_cov_record *a = &cov->mappings->records.items[left],
                               *b = &cov->mappings->records.items[right];
    if (a->unit != b->unit || a->size != b->size || memcmp(a->bytes, b->bytes, a->size) != 0) return false;
    const struct pk_cov_counts *of_a = &cov->counts[left], *of_b = &cov->counts[right];
    if (of_a->n_counters != of_b->n_counters || of_a->bitmap || of_b->bitmap) return false;
    return of_a->n_counters == 0 ||
           memcmp(of_a->counters, of_b->counters, sizeof(uint64_t) * of_a->n_counters) == 0;
}

/* Most functions of a C++ or Rust program are instantiations with the same mapping and counts as another.
 * They share its regions. */
static bool evaluate_once(const struct evaluation *e, struct worker *w, size_t index, struct pk_error *err) {
    pk_cov *cov = e->cov;
    const struct pk_cov_record *record = &cov->mappings->records.items[index];
    const struct pk_cov_counts *counts = &cov->counts[index];
    uint64_t hash = pk_hash_bytes(record->bytes, record->size) ^
                    pk_hash_bytes(counts->counters, sizeof(uint64_t) * counts->n_counters);
    uint32_t *remembered = &w->remembered[hash % N_REMEMBERED];
    if (*remembered && !cov->problems[index] && are_alike(cov, *remembered - 1, index)) {
        struct pk_cov_function *function = &cov->evaluated[index];
        struct pk_str name = function->name;
        *function = cov->evaluated[*remembered - 1];
        function->name = function->display_name = name;
        return true;
    }
    if (!evaluate(e, w, index, err)) return false;
    if (!cov->problems[index]) *remembered = (uint32_t)index + 1;
    return true;
}

static bool evaluate_some(void *context, size_t step, unsigned worker, struct pk_error *err) {
    const struct evaluation *e = context;
    const pk_cov *cov = e->cov;
    size_t end = PK_MIN((step + 1) * FUNCTIONS_PER_STEP, cov->functions.count);
    for (size_t i = step * FUNCTIONS_PER_STEP; i < end; i++) {
        size_t index = (size_t)(cov->functions.items[i] - cov->evaluated);
        if (i + PK_COV_PREFETCH_DISTANCE < end)
            __builtin_prefetch(
                cov->counts[cov->functions.items[i + PK_COV_PREFETCH_DISTANCE] - cov->evaluated].counters);
        if (evaluate_once(e, &e->workers[worker], index, err)) continue;
        const pk_cov_mappings *m = cov->mappings;
        const struct pk_cov_record *record = &m->records.items[index];
        pk_error_prefix(err, "%s: in the mapping of a function of %s", m->binaries.items[record->binary].path,
                        pk_excerpt(m->paths.strings.items[record->first_path]).text);
        err->offset = PK_NO_OFFSET;
        return false;
    }
    return true;
}

bool pk_cov_evaluate_functions(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err) {
    size_t n_steps = (cov->functions.count + FUNCTIONS_PER_STEP - 1) / FUNCTIONS_PER_STEP;
    unsigned n_threads = pk_thread_count(opts->n_threads, n_steps);
    struct evaluation e = {cov, opts->exclude != NULL, calloc(n_threads, sizeof *e.workers)};
    if (!e.workers) return pk_fail_nomem(err);
    struct pk_job job = pk_job_of(opts);
    job.n_threads = n_threads;
    bool ok = pk_cov_run_steps(&job, n_steps, evaluate_some, &e, err);
    for (struct worker *w = e.workers; w < e.workers + n_threads; w++) {
        pk_cov_decoder_deinit(&w->decoder);
        pk_cov_flattener_deinit(&w->flattener);
        pk_arena_adopt(&cov->arena, &w->arena);
    }
    free(e.workers);

    size_t n_kept = 0;
    for (size_t i = 0; i < cov->functions.count; i++)
        if (cov->functions.items[i]->file) cov->functions.items[n_kept++] = cov->functions.items[i];
    cov->functions.count = n_kept;
    return ok;
}
