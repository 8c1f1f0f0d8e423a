#include "sample/summary.h"

#include "base/parallel.h"
#include "sample/visit.h"

/* What one thread has seen. */
struct tally {
    uint64_t n_functions, max_head, n_copies;
    unsigned mishaps; /* in adding up contexts */
    struct pk_histogram histogram;
    char own_cache_line[64];
};

struct summing {
    pk_sample_function *const *functions;
    size_t n_functions, n_names;
    struct tally *tallies;
    unsigned n_threads;
};

static bool tally_function(void *tallies, const pk_sample_function *function, unsigned worker) {
    struct tally *tally = (struct tally *)tallies + worker;
    if (function->level == 0) {
        tally->n_functions++;
        tally->max_head = PK_MAX(tally->max_head, function->head);
    } else if (function->attributes & PK_SAMPLE_COPIED_TO_BASE) {
        tally->n_copies++;
        return false;
    }
    for (PK_SAMPLE_EACH(line, function->lines)) pk_histogram_add(&tally->histogram, line->count);
    return true;
}

static bool list_share(const struct summing *summing, size_t share, pk_sample_functions *listed) {
    if (!pk_vec_reserve(listed, summing->n_functions)) return false;
    for (size_t i = 0; i < summing->n_functions; i++) {
        listed->items[listed->count] = summing->functions[i];
        listed->count += summing->functions[i]->name % summing->n_threads == share;
    }
    return true;
}

/* Each thread adds up the contexts of its own share of the names, and tallies the sums. */
static void tally_by_name(void *context, size_t share, unsigned worker) {
    const struct summing *summing = context;
    struct pk_arena arena = {0};
    pk_sample_functions own = {0}, sums = {0};
    pk_sample_function **by_name =
        pk_arena_array(&arena, pk_sample_function *, summing->n_names / summing->n_threads + 1);
    unsigned mishaps = 0;
    bool ok = by_name && list_share(summing, share, &own);
    for (size_t i = 0; ok && i < own.count; i++) {
        pk_sample_prefetch_ahead(own.items + i, own.count - i);
        pk_sample_function **sum = &by_name[own.items[i]->name / summing->n_threads];
        if (!*sum) {
            *sum = pk_arena_array(&arena, pk_sample_function, 1);
            ok = *sum && pk_vec_push(&sums, *sum);
        }
        pk_sample_sort_lists(own.items[i]);
        pk_sample_function part = *own.items[i];
        part.targets.count = part.vtables.count = 0; // they are not summarised
        if (ok) mishaps |= pk_sample_combine(&arena, *sum, &part, 1);
        if (mishaps & PK_SAMPLE_OUT_OF_MEMORY) ok = false;
    }
    summing->tallies[worker].mishaps |= mishaps;
    if (ok) pk_sample_visit(sums.items, sums.count, 1, tally_function, &summing->tallies[worker]);
    if (!ok) summing->tallies[worker].histogram.out_of_memory = true;
    pk_vec_deinit(&own);
    pk_vec_deinit(&sums);
    pk_arena_deinit(&arena);
}

static bool add_tallies(const struct summing *summing, const uint64_t *cutoffs,
                        struct pk_sample_summary *summary) {
    struct pk_histogram *all = &summing->tallies[0].histogram;
    for (unsigned i = 0; i < summing->n_threads; i++) {
        const struct tally *tally = &summing->tallies[i];
        summary->n_functions += tally->n_functions;
        summary->max_head = PK_MAX(summary->max_head, tally->max_head);
        summary->n_copies += tally->n_copies;
        if (tally->mishaps & (PK_SAMPLE_CHECKSUM_DIFFERED | PK_SAMPLE_COPY_MIXED))
            summary->depends_on_order = true;
        if (i > 0) pk_histogram_merge(all, &tally->histogram);
    }
    summary->total = all->total;
    summary->max_count = all->max;
    summary->n_counts = all->n_counts;
    return pk_histogram_cutoffs(all, cutoffs, summary->n_cutoffs, summary->cutoffs);
}

bool pk_sample_summarize_at(const pk_sample_profile *profile, pk_sample_function *const *functions,
                            size_t n_functions, bool by_context, const uint64_t *cutoffs, size_t n_cutoffs,
                            unsigned n_threads, struct pk_sample_summary *summary, struct pk_error *err) {
    *summary = (struct pk_sample_summary){.n_cutoffs = n_cutoffs};
    n_threads = pk_thread_count(n_threads, pk_sample_step_count(n_functions));
    struct summing summing = {functions, n_functions, pk_sample_name_count(profile),
                              calloc(n_threads, sizeof *summing.tallies), n_threads};
    if (!summing.tallies) return pk_fail_nomem(err);
    if (profile->traits & PK_SAMPLE_CONTEXTS && !by_context)
        pk_parallel_for(n_threads, n_threads, tally_by_name, &summing);
    else
        pk_sample_visit(functions, n_functions, n_threads, tally_function, summing.tallies);
    bool ok = add_tallies(&summing, cutoffs, summary);
    for (unsigned i = 0; i < n_threads; i++) pk_histogram_deinit(&summing.tallies[i].histogram);
    free(summing.tallies);
    return ok || pk_fail_nomem(err);
}

bool pk_sample_summarize(const pk_sample_profile *profile, pk_sample_function *const *functions,
                         size_t n_functions, bool by_context, struct pk_sample_summary *summary,
                         struct pk_error *err) {
    return pk_sample_summarize_at(profile, functions, n_functions, by_context, pk_default_cutoffs,
                                  PK_N_DEFAULT_CUTOFFS, profile->n_threads, summary, err);
}

bool pk_sample_summary_threshold(const struct pk_sample_summary *summary, uint64_t cutoff, uint64_t *count,
                                 struct pk_error *err) {
    for (size_t i = 0; i < summary->n_cutoffs; i++) {
        if (summary->cutoffs[i].cutoff < cutoff) continue;
        *count = summary->cutoffs[i].min_count;
        return true;
    }
    return pk_fail(err, PK_ERR_ARGUMENT, "the cutoff %" PRIu64 " is above the summary's last; use %d or less",
                   cutoff, PK_CUTOFF_COLD);
}

bool pk_sample_compute_thresholds(const pk_sample_profile *profile, unsigned hot_cutoff, unsigned cold_cutoff,
                                  struct pk_sample_thresholds *thresholds, struct pk_error *err) {
    struct pk_sample_summary summary;
    if (!pk_sample_summarize(profile, profile->functions.items, profile->functions.count, false, &summary,
                             err))
        return false;
    if (!pk_sample_summary_threshold(&summary, hot_cutoff, &thresholds->hot, err)) return false;
    return pk_sample_summary_threshold(&summary, cold_cutoff, &thresholds->cold, err);
}
