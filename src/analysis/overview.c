#include "analysis/overview.h"

#include "instr/instr.h"
#include "sample/inner.h"
#include "sample/summary.h"

/* A counter would need over two years to reach this, at a billion counts a second. LLVM takes larger raw
 * counters as damage too. */
#define MAX_POSSIBLE_COUNT (UINT64_C(1) << 56)

/* A profile is dominated if at most 10 counts make up 90% of it, although at least 100 are not zero. */
enum {
    MAX_DOMINANT_COUNTS = 10,
    MIN_COUNTS_TO_JUDGE = 100
};

enum {
    AT_NINE_TENTHS,
    AT_HOT,
    AT_COLD,
    AT_ALL,
    N_CUTOFFS
};
static const uint64_t cutoffs[N_CUTOFFS] = {900000, PK_CUTOFF_HOT, PK_CUTOFF_COLD, PK_CUTOFF_SCALE};

static bool cut_counters(const pk_profile *profile, struct pk_cutoff *entries, struct pk_error *err) {
    struct pk_histogram histogram = {0};
    for (size_t i = 0; i < pk_instr_record_count(profile->instr); i++) {
        const pk_instr_record *record = pk_instr_record_at(profile->instr, i);
        if (pk_profile_shows_record(profile, record)) pk_instr_histogram_add(&histogram, record);
    }
    bool ok = pk_histogram_cutoffs(&histogram, cutoffs, N_CUTOFFS, entries);
    pk_histogram_deinit(&histogram);
    return ok || pk_fail_nomem(err);
}

static bool cut_counts(const pk_profile *profile, struct pk_cutoff *entries, struct pk_error *err) {
    if (profile->instr) return cut_counters(profile, entries, err);
    const pk_sample_functions *functions = pk_sample_functions_of(profile->samples);
    struct pk_sample_summary summary;
    if (!pk_sample_summarize_at(profile->samples, functions->items, functions->count, false, cutoffs,
                                N_CUTOFFS, pk_sample_threads(profile->samples), &summary, err))
        return false;
    memcpy(entries, summary.cutoffs, N_CUTOFFS * sizeof *entries);
    return true;
}

static struct pk_sample_thresholds thresholds_of(const struct pk_cutoff *entries) {
    return (struct pk_sample_thresholds){entries[AT_HOT].min_count, entries[AT_COLD].min_count};
}

bool pk_profile_thresholds(const pk_profile *profile, struct pk_sample_thresholds *thresholds,
                           struct pk_error *err) {
    struct pk_cutoff entries[N_CUTOFFS];
    if (!cut_counts(profile, entries, err)) return false;
    *thresholds = thresholds_of(entries);
    return true;
}

static void note(struct pk_finding *finding, struct pk_str name) {
    if (!finding->applies) finding->example = name;
    finding->applies = true;
    finding->count++;
}

static void judge_functions(struct pk_overview *overview, const pk_profile *profile) {
    uint64_t largest = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_function *function = &profile->functions.items[i];
        overview->n_ran += function->inclusive_weight > 0;
        overview->n_hot += function->max_count > 0 && function->max_count >= overview->thresholds.hot;
        if (function->max_count > MAX_POSSIBLE_COUNT || function->entry_count > MAX_POSSIBLE_COUNT ||
            function->inclusive_weight == UINT64_MAX)
            note(&overview->findings[PK_FINDING_IMPOSSIBLE_COUNT], function->name);
        if (function->max_count <= largest) continue;
        largest = function->max_count;
        overview->findings[PK_FINDING_DOMINATED].example = function->name;
    }
}

static void judge_totals(struct pk_overview *overview, const pk_sample_profile *samples) {
    for (size_t i = 0; i < pk_sample_function_count(samples); i++) {
        const pk_sample_function *function = pk_sample_function_at(samples, i);
        if (pk_sample_inlinees_total(function) > pk_sample_function_total(function))
            note(&overview->findings[PK_FINDING_IMPOSSIBLE_TOTAL],
                 pk_sample_function_name(samples, function));
    }
}

/* A record that marks its function as hot or warm has no weight, but stands for samples. */
static bool list_idle_records(struct pk_overview *overview, const pk_profile *profile) {
    size_t n_functions = 0;
    for (size_t i = 0; i < pk_instr_record_count(profile->instr); i++) {
        const pk_instr_record *record = pk_instr_record_at(profile->instr, i);
        if (!pk_instr_record_is_first(record)) continue;
        struct pk_idle_function idle = {pk_instr_record_name(record), 0};
        bool is_marked = false;
        for (; record; record = pk_instr_find_next(profile->instr, record)) {
            if (!pk_profile_shows_record(profile, record)) continue;
            size_t n_counters;
            pk_instr_record_counters(record, &n_counters);
            idle.n_counters = PK_MAX(idle.n_counters, n_counters);
            is_marked |= pk_instr_record_is_pseudo(record);
        }
        if (idle.n_counters == 0) continue;
        // The profile made its functions in the order of these records.
        if (profile->functions.items[n_functions++].weight || is_marked) continue;
        if (!pk_vec_push(&overview->never_ran, idle)) return false;
    }
    return true;
}

static bool list_idle_symbols(struct pk_overview *overview, const pk_profile *profile) {
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_function *function = &profile->functions.items[i];
        if (function->inclusive_weight) continue;
        if (!pk_vec_push(&overview->never_ran, (struct pk_idle_function){function->name, 0})) return false;
    }
    for (size_t i = 0; i < pk_sample_symbol_count(profile->samples); i++) {
        struct pk_str symbol = pk_sample_symbol_at(profile->samples, i);
        struct pk_str canonical = pk_sample_canonical_name(symbol, true);
        if (pk_profile_find(profile, symbol)) continue;
        if (canonical.len != symbol.len && pk_profile_find(profile, canonical)) continue;
        if (!pk_vec_push(&overview->never_ran, (struct pk_idle_function){symbol, 0})) return false;
    }
    return true;
}

bool pk_overview_build(struct pk_overview *overview, const pk_profile *profile, struct pk_error *err) {
    *overview = (struct pk_overview){0};
    struct pk_cutoff entries[N_CUTOFFS];
    if (!cut_counts(profile, entries, err)) return false;
    overview->thresholds = thresholds_of(entries);
    overview->n_counts = entries[AT_ALL].n_counts;
    judge_functions(overview, profile);
    if (profile->samples) judge_totals(overview, profile->samples);

    struct pk_finding *findings = overview->findings;
    findings[PK_FINDING_EMPTY].applies = profile->weight == 0;
    findings[PK_FINDING_COVERAGE_ONLY].applies =
        profile->instr && pk_instr_flags(profile->instr) & PK_INSTR_BYTE_COVERAGE;
    findings[PK_FINDING_DOMINATED].count = entries[AT_NINE_TENTHS].n_counts;
    findings[PK_FINDING_DOMINATED].applies = entries[AT_NINE_TENTHS].n_counts <= MAX_DOMINANT_COUNTS &&
                                             overview->n_counts >= MIN_COUNTS_TO_JUDGE &&
                                             !findings[PK_FINDING_IMPOSSIBLE_COUNT].applies;
    bool ok = profile->instr ? list_idle_records(overview, profile) : list_idle_symbols(overview, profile);
    return ok || pk_fail_nomem(err);
}

void pk_overview_deinit(struct pk_overview *overview) {
    pk_vec_deinit(&overview->never_ran);
}
