/* Each function's heat is found in the samples: the larger of its entries, wherever it was inlined, and its
 * largest line. An inlinee that has no record was inlined before instrumentation, so its lines count for its
 * caller. A function that is cold by its counters but not by its samples then has its counters scaled up or,
 * where they say too little, replaced by a mark.
 *
 * Names are matched by MD5, so that a sample profile that holds only hashes works too. */
#include "profkit/supplement.h"

#include "base/job.h"
#include "base/md5.h"
#include "instr/instr.h"
#include "sample/inner.h"
#include "sample/merging/load.h"

enum {
    DEFAULT_MIN_COUNTERS = 10,
    HEADROOM = 3, // a scaled function's largest counter is so many times the threshold
};
#define DEFAULT_MAX_ZERO_SHARE 0.7
#define UNIQUE_SUFFIX ".__uniq."
#define AMBIGUOUS UINT64_MAX

struct heat {
    uint64_t entries, max_line;
    bool is_sampled;
};

struct job {
    struct pk_supplement_opts opts;
    struct pk_sample_read_opts read_opts;
    struct pk_warner warner;
    pk_instr_profile *profile;
    pk_sample_profile *samples;
    struct pk_sample_thresholds of_samples, of_counters;
    bool samples_have_suffixes;
    /* By the MD5 of a name in the samples: the index of a record plus one, or AMBIGUOUS. */
    struct pk_map records;
    struct heat *by_record, *by_sample_name;
    struct pk_buffer name;
    struct pk_arena arena;
};

/* Where `part` first occurs in `s`, or SIZE_MAX. */
static size_t find_text(struct pk_str s, const char *part, bool (*equal)(struct pk_str, struct pk_str)) {
    size_t length = strlen(part);
    for (size_t at = 0; at + length <= s.len; at++)
        if (equal(pk_str_slice(s, at, at + length), pk_str_of(part))) return at;
    return SIZE_MAX;
}

/* A local function's record is named "file.c;symbol", but samples know it by the symbol. */
static bool split_local_name(struct pk_str name, struct pk_str *file, struct pk_str *symbol) {
    static const char *const endings[] = {".cpp;", "cc;", ".c;", ".hpp;", ".h;"};
    if (!memchr(name.ptr, ';', name.len)) return false;
    for (size_t i = 0; i < PK_COUNT_OF(endings); i++) {
        size_t at = find_text(name, endings[i], pk_str_equal_ignoring_case);
        if (at == SIZE_MAX) continue;
        *file = pk_str_slice(name, 0, at + strlen(endings[i]) - 1);
        *symbol = pk_str_slice(name, file->len + 1, name.len);
        return symbol->len > 0;
    }
    return false;
}

/* What -funique-internal-linkage-names appends: the file name's whole MD5, as a decimal number. */
static void put_unique_suffix(struct pk_buffer *out, struct pk_str file) {
    uint8_t digest[PK_MD5_BYTES];
    char digits[40];
    size_t first = sizeof digits;
    pk_md5(file, digest);
    for (bool more = true; more;) {
        unsigned rest = 0;
        more = false;
        for (size_t i = 0; i < sizeof digest; i++) {
            rest = rest << 8 | digest[i];
            digest[i] = (uint8_t)(rest / 10);
            rest %= 10;
            more |= digest[i] != 0;
        }
        digits[--first] = (char)('0' + rest);
    }
    pk_put_text(out, UNIQUE_SUFFIX);
    pk_put(out, digits + first, sizeof digits - first);
}

/* Only one of the two builds may have given local symbols unique names. */
static uint64_t md5_in_samples(struct job *job, struct pk_str file, struct pk_str symbol) {
    size_t suffix = find_text(symbol, UNIQUE_SUFFIX, pk_str_equal);
    if (job->samples_have_suffixes == (suffix != SIZE_MAX)) return pk_name_hash(symbol);
    if (suffix != SIZE_MAX) return pk_name_hash(pk_str_slice(symbol, 0, suffix));
    job->name.size = 0;
    pk_put_str(&job->name, symbol);
    put_unique_suffix(&job->name, file);
    return pk_name_hash(pk_buffer_str(&job->name));
}

static bool have_unique_suffixes(const pk_sample_profile *samples) {
    for (size_t i = 0; i < pk_sample_function_count(samples); i++) {
        const struct pk_sample_context *frame = pk_sample_context_of(pk_sample_function_at(samples, i));
        for (; pk_sample_context_depth(frame); frame = pk_sample_context_parent(frame))
            if (pk_str_contains(pk_sample_name(samples, pk_sample_context_name(frame)),
                                PK_STR(UNIQUE_SUFFIX)))
                return true;
    }
    return false;
}

/* The record, or NULL if its name has several: samples cannot tell which of those they belong to. */
static const pk_instr_record *sole_record_at(const pk_instr_profile *profile, size_t index) {
    const pk_instr_record *record = pk_instr_record_at(profile, index);
    return pk_instr_record_is_first(record) && !pk_instr_find_next(profile, record) ? record : NULL;
}

/* Whole names go in last, as they outrank the symbols of local functions. */
static bool index_records(struct job *job) {
    size_t n_records = pk_instr_record_count(job->profile);
    job->samples_have_suffixes = have_unique_suffixes(job->samples);
    for (size_t i = 0; i < n_records; i++) {
        const pk_instr_record *record = sole_record_at(job->profile, i);
        struct pk_str file, symbol;
        if (!record || !split_local_name(pk_instr_record_name(record), &file, &symbol)) continue;
        uint64_t *known = pk_map_at(&job->records, md5_in_samples(job, file, symbol));
        if (!known) return false;
        *known = *known ? AMBIGUOUS : i + 1;
    }
    for (size_t i = 0; i < n_records; i++) {
        const pk_instr_record *record = sole_record_at(job->profile, i);
        if (record && !pk_map_put(&job->records, pk_instr_record_name_hash(record), i + 1)) return false;
    }
    return !job->name.failure;
}

static uint64_t record_for(const struct job *job, uint32_t sample_name) {
    return pk_map_get(&job->records, pk_sample_name_md5(pk_sample_name(job->samples, sample_name)));
}

/* `heat` is where the samples go if the function has no record of its own. */
static void add_heat(struct job *job, const pk_sample_function *function, struct heat *heat, bool is_copy) {
    uint64_t record = record_for(job, pk_sample_name_of(function));
    if (record && record != AMBIGUOUS) heat = &job->by_record[record - 1];
    if (record) {
        bool has_contexts = pk_sample_traits(job->samples) & PK_SAMPLE_CONTEXTS, saturated;
        // The entries of a copy are counted at its base function.
        uint64_t entries = is_copy ? 0 : pk_sample_entry_count(function, has_contexts);
        heat->entries = pk_add_saturating(heat->entries, entries, &saturated);
    }
    heat->is_sampled = true;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function)))
        heat->max_line = PK_MAX(heat->max_line, line->count);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function)))
        add_heat(job, call->inlinee, heat, is_copy || pk_sample_is_copy(call->inlinee));
}

static bool reaches(struct heat heat, uint64_t threshold) {
    return heat.is_sampled && PK_MAX(heat.entries, heat.max_line) >= threshold;
}

struct scaler {
    uint64_t numerator, denominator;
    bool saturated;
};

static void scale_counts(void *context, uint64_t *counts, size_t n) {
    struct scaler *by = context;
    for (size_t i = 0; i < n; i++) {
        uint64_t product;
        bool is_wide = __builtin_mul_overflow(counts[i], by->numerator, &product);
        long double wide = (long double)counts[i] * (long double)by->numerator / (long double)by->denominator;
        if (wide > (long double)PK_INSTR_MAX_COUNT) {
            counts[i] = PK_INSTR_MAX_COUNT;
            by->saturated = true;
        } else {
            counts[i] = is_wide ? (uint64_t)wide : product / by->denominator;
        }
    }
}

static void raise_record(const struct job *job, size_t index, bool to_hot) {
    const pk_instr_record *record = pk_instr_record_at(job->profile, index);
    size_t n_counters, n_zeros = 0;
    const uint64_t *counters = pk_instr_record_counters(record, &n_counters);
    uint64_t max_count = 0;
    for (size_t i = 0; i < n_counters; i++) {
        max_count = PK_MAX(max_count, counters[i]);
        n_zeros += counters[i] == 0;
    }
    uint64_t min_counters =
        job->opts.min_counters.is_set ? job->opts.min_counters.value : DEFAULT_MIN_COUNTERS;
    if (max_count > job->of_counters.cold || n_counters < min_counters) return;

    // In single precision, as in llvm-profdata, where 7 zeros of 10 are not above 0.7.
    float max_zero_share =
        (float)(job->opts.max_zero_share ? *job->opts.max_zero_share : DEFAULT_MAX_ZERO_SHARE);
    if (max_count == 0 || (float)n_zeros / (float)n_counters > max_zero_share) {
        pk_instr_mark(job->profile, index, to_hot);
        return;
    }
    bool saturated;
    uint64_t goal =
        pk_mul_saturating(to_hot ? job->of_counters.hot : job->of_counters.cold, HEADROOM, &saturated);
    if (goal <= max_count) return;
    struct scaler scaler = {goal, max_count, false};
    pk_instr_change_counts(job->profile, index, scale_counts, &scaler);
    if (scaler.saturated)
        pk_warn(job->warner, PK_ERR_OVERFLOW, "%s: counter overflow",
                pk_excerpt(pk_instr_record_name(record)).text);
}

static bool find_counter_thresholds(struct job *job) {
    static const uint64_t cutoffs[] = {PK_CUTOFF_HOT, PK_CUTOFF_COLD};
    struct pk_cutoff found[PK_COUNT_OF(cutoffs)] = {0};
    struct pk_histogram counts = {0};
    for (size_t i = 0; i < pk_instr_record_count(job->profile); i++)
        pk_instr_histogram_add(&counts, pk_instr_record_at(job->profile, i));
    bool ok = pk_histogram_cutoffs(&counts, cutoffs, PK_COUNT_OF(cutoffs), found);
    pk_histogram_deinit(&counts);
    job->of_counters.hot = found[0].min_count;
    job->of_counters.cold = job->opts.cold_count ? job->opts.cold_count : found[1].min_count;
    return ok;
}

static bool read_samples(struct job *job, const char *path, struct pk_sample_file *file,
                         struct pk_error *err) {
    job->samples = pk_sample_load(path, &job->read_opts, file, err);
    if (!job->samples) return false;
    if (file->type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, "%s: the file is empty", path);
    if (!pk_sample_file_summarize(file, job->samples, job->opts.summarize_by_context, err)) return false;
    if (!pk_sample_summary_threshold(&file->summary, PK_CUTOFF_HOT, &job->of_samples.hot, err)) return false;
    return pk_sample_summary_threshold(&file->summary, PK_CUTOFF_COLD, &job->of_samples.cold, err);
}

static bool apply(struct job *job) {
    const pk_sample_profile *samples = job->samples;
    size_t n_records = pk_instr_record_count(job->profile);
    job->by_record = pk_arena_array(&job->arena, struct heat, n_records);
    job->by_sample_name = pk_arena_array(&job->arena, struct heat, pk_sample_name_count(samples));
    if (!job->by_record || !job->by_sample_name) return false;
    if (!index_records(job)) return false;
    if (!find_counter_thresholds(job)) return false;
    for (size_t i = 0; i < pk_sample_function_count(samples); i++) {
        const pk_sample_function *function = pk_sample_function_at(samples, i);
        add_heat(job, function, &job->by_sample_name[pk_sample_name_of(function)], false);
    }
    for (size_t i = 0; i < n_records; i++)
        if (reaches(job->by_record[i], job->of_samples.cold))
            raise_record(job, i, reaches(job->by_record[i], job->of_samples.hot));
    for (uint32_t name = 0; name < pk_sample_name_count(samples); name++)
        if (reaches(job->by_sample_name[name], job->of_samples.cold) && record_for(job, name) == AMBIGUOUS)
            pk_warn(job->warner, PK_ERR_AMBIGUOUS,
                    "%s: several files have a local function of this name, so none is supplemented; build "
                    "with -funique-internal-linkage-names",
                    pk_excerpt(pk_sample_name(samples, name)).text);
    return true;
}

bool pk_instr_supplement(pk_instr_profile *profile, const char *sample_path,
                         const struct pk_supplement_opts *opts, struct pk_error *err) {
    struct job job = {.profile = profile};
    if (!pk_opts_copy(&job.opts, sizeof job.opts, opts, err)) return false;
    struct pk_sample_read_opts shared = {.size = sizeof shared, PK_JOB_FIELDS(&job.opts)};
    if (!pk_opts_copy(&job.read_opts, sizeof job.read_opts, job.opts.read ? job.opts.read : &shared, err))
        return false;
    const struct pk_sample_read_opts *listener = shared.warn ? &shared : &job.read_opts;
    job.warner = (struct pk_warner){listener->warn, listener->warn_context};

    struct pk_sample_file file = {0};
    bool ok = read_samples(&job, sample_path, &file, err);
    if (ok && !apply(&job)) ok = pk_fail_nomem(err);
    pk_sample_file_deinit(&file);
    pk_sample_close(job.samples);
    pk_map_deinit(&job.records);
    pk_buffer_deinit(&job.name);
    pk_arena_deinit(&job.arena);
    return ok;
}
