#include "sample/summary.h"

#include "sample/model.h"

static void add_lines(struct pk_sample_summary *summary, struct pk_histogram *histogram,
                      const pk_sample_function *function) {
    pk_sample_sort_lists(function);
    for (PK_SAMPLE_EACH(line, function->lines)) pk_histogram_add(histogram, line->count);
    for (PK_SAMPLE_EACH(call, function->inlinees)) {
        if (call->inlinee->attributes & PK_SAMPLE_COPIED_TO_BASE)
            summary->n_copies++;
        else
            add_lines(summary, histogram, call->inlinee);
    }
}

static void add_function(struct pk_sample_summary *summary, struct pk_histogram *histogram,
                         const pk_sample_function *function) {
    summary->n_functions++;
    summary->max_head = PK_MAX(summary->max_head, function->head);
    add_lines(summary, histogram, function);
}

static bool add_by_name(struct pk_sample_summary *summary, struct pk_histogram *histogram,
                        const pk_sample_profile *profile, pk_sample_function *const *functions,
                        size_t n_functions) {
    struct pk_arena arena = {0};
    size_t n_names = profile->names.strings.count;
    pk_sample_function **sums = pk_arena_array(&arena, pk_sample_function *, n_names);
    bool ok = sums != NULL;
    for (size_t i = 0; ok && i < n_functions; i++) {
        pk_sample_prefetch_ahead(functions + i, n_functions - i);
        pk_sample_function **sum = &sums[functions[i]->name];
        if (!*sum) *sum = pk_arena_array(&arena, pk_sample_function, 1);
        pk_sample_sort_lists(functions[i]);
        pk_sample_function part = *functions[i];
        part.targets.count = part.vtables.count = 0; // they are not summarised
        ok = *sum && !(pk_sample_combine(&arena, *sum, &part, 1) & PK_SAMPLE_OUT_OF_MEMORY);
    }
    for (size_t name = 0; ok && name < n_names; name++)
        if (sums[name]) add_function(summary, histogram, sums[name]);
    pk_arena_deinit(&arena);
    return ok;
}

bool pk_sample_summarize_at(const pk_sample_profile *profile, pk_sample_function *const *functions,
                            size_t n_functions, bool by_context, const uint64_t *cutoffs, size_t n_cutoffs,
                            struct pk_sample_summary *summary, struct pk_error *err) {
    *summary = (struct pk_sample_summary){.n_cutoffs = n_cutoffs};
    struct pk_histogram histogram = {0};
    bool ok = true;
    if (profile->traits & PK_SAMPLE_CONTEXTS && !by_context)
        ok = add_by_name(summary, &histogram, profile, functions, n_functions);
    else
        for (size_t i = 0; i < n_functions; i++) {
            pk_sample_prefetch_ahead(functions + i, n_functions - i);
            add_function(summary, &histogram, functions[i]);
        }
    summary->total = histogram.total;
    summary->max_count = histogram.max;
    summary->n_counts = histogram.n_counts;
    if (ok) ok = pk_histogram_cutoffs(&histogram, cutoffs, n_cutoffs, summary->cutoffs);
    pk_histogram_deinit(&histogram);
    return ok || pk_fail_nomem(err);
}

bool pk_sample_summarize(const pk_sample_profile *profile, pk_sample_function *const *functions,
                         size_t n_functions, bool by_context, struct pk_sample_summary *summary,
                         struct pk_error *err) {
    return pk_sample_summarize_at(profile, functions, n_functions, by_context, pk_default_cutoffs,
                                  PK_N_DEFAULT_CUTOFFS, summary, err);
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
