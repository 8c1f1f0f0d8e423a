/* Each function's heat is found in the samples: the larger of its entries, wherever it was inlined, and its
 * largest line. An inlinee that has no record was inlined before instrumentation, so its lines count for its
 * caller. A function that is cold by its counters but not by its samples then has its counters scaled up or,
 * where they say too little, replaced by a mark.
 *
 * Names are matched by MD5, so that a sample profile that holds only hashes works too. */
#include "profkit/supplement.h"

#include <strings.h>

#include "base/job.h"
#include "base/md5.h"
#include "instr/profile.h"
#include "instr/summary.h"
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

static size_t find_text(struct pk_str s, const char *part,
                        int (*compare)(const char *, const char *, size_t)) {
    size_t length = strlen(part);
    for (size_t at = 0; at + length <= s.len; at++)
        if (compare(s.ptr + at, part, length) == 0) return at;
    return SIZE_MAX;
}

/* A local function's record is named "file.c;symbol", but samples know it by the symbol. */
static bool split_local_name(struct pk_str name, struct pk_str *file, struct pk_str *symbol) {
    static const char *const endings[] = {".cpp;", "cc;", ".c;", ".hpp;", ".h;"};
    if (!memchr(name.ptr, ';', name.len)) return false;
    for (size_t i = 0; i < PK_COUNT_OF(endings); i++) {
        size_t at = find_text(name, endings[i], strncasecmp);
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
    size_t suffix = find_text(symbol, UNIQUE_SUFFIX, strncmp);
    if (job->samples_have_suffixes == (suffix != SIZE_MAX)) return pk_name_hash(symbol);
    if (suffix != SIZE_MAX) return pk_name_hash(pk_str_slice(symbol, 0, suffix));
    job->name.size = 0;
    pk_put_str(&job->name, symbol);
    put_unique_suffix(&job->name, file);
    return pk_name_hash(pk_buffer_str(&job->name));
}

static bool have_unique_suffixes(const pk_sample_profile *samples) {
    for (size_t i = 0; i < samples->functions.count; i++)
        for (const struct pk_sample_context *frame = samples->functions.items[i]->context; frame->depth;
             frame = frame->parent)
            if (pk_str_contains(pk_sample_name(samples, frame->name), PK_STR(UNIQUE_SUFFIX))) return true;
    return false;
}

/* Samples cannot tell which of a name's several records they belong to. */
static bool is_sole(const struct pk_instr_record *record) {
    return !record->next && !record->follows;
}

/* Whole names go in last, as they outrank the symbols of local functions. */
static bool index_records(struct job *job) {
    const pk_instr_records *records = &job->profile->records;
    job->samples_have_suffixes = have_unique_suffixes(job->samples);
    for (size_t i = 0; i < records->count; i++) {
        struct pk_str file, symbol;
        if (!is_sole(&records->items[i]) || !split_local_name(records->items[i].name, &file, &symbol))
            continue;
        uint64_t *record = pk_map_at(&job->records, md5_in_samples(job, file, symbol));
        if (!record) return false;
        *record = *record ? AMBIGUOUS : i + 1;
    }
    for (size_t i = 0; i < records->count; i++)
        if (is_sole(&records->items[i]) && !pk_map_put(&job->records, records->items[i].name_hash, i + 1))
            return false;
    return !job->name.failure;
}

static uint64_t record_for(const struct job *job, uint32_t sample_name) {
    return pk_map_get(&job->records, pk_sample_name_md5(pk_sample_name(job->samples, sample_name)));
}

/* `heat` is where the samples go if the function has no record of its own. */
static void add_heat(struct job *job, const pk_sample_function *function, struct heat *heat) {
    uint64_t record = record_for(job, function->name);
    bool saturated;
    if (record && record != AMBIGUOUS) heat = &job->by_record[record - 1];
    if (record)
        heat->entries = pk_add_saturating(
            heat->entries, pk_sample_entry_count(function, job->samples->traits & PK_SAMPLE_CONTEXTS),
            &saturated);
    heat->is_sampled = true;
    for (PK_SAMPLE_EACH(line, function->lines)) heat->max_line = PK_MAX(heat->max_line, line->count);
    for (PK_SAMPLE_EACH(call, function->inlinees)) add_heat(job, call->inlinee, heat);
}

static bool reaches(struct heat heat, uint64_t threshold) {
    return heat.is_sampled && PK_MAX(heat.entries, heat.max_line) >= threshold;
}

struct ratio {
    uint64_t numerator, denominator;
};

static void scale(uint64_t *count, struct ratio by, bool *saturated) {
    uint64_t product;
    bool is_wide = __builtin_mul_overflow(*count, by.numerator, &product);
    long double wide = (long double)*count * (long double)by.numerator / (long double)by.denominator;
    if (wide > (long double)PK_INSTR_MAX_COUNT) {
        *count = PK_INSTR_MAX_COUNT;
        *saturated = true;
    } else {
        *count = is_wide ? (uint64_t)wide : product / by.denominator;
    }
}

/* Returns whether a count saturated. */
static bool scale_record(struct pk_instr_record *record, struct ratio by) {
    bool saturated = false;
    uint64_t *uniform = record->extras ? record->extras->uniform : NULL;
    for (uint32_t i = 0; i < record->n_counters; i++) {
        scale(&record->counters[i], by, &saturated);
        if (uniform) scale(&uniform[i], by, &saturated);
    }
    for (unsigned kind = 0; record->extras && kind < PK_VALUE_KINDS; kind++) {
        for (uint32_t i = 0; i < record->extras->n_sites[kind]; i++) {
            struct pk_instr_site site = record->extras->sites[kind][i];
            for (uint32_t v = 0; v < site.n_values; v++) scale(&site.values[v].count, by, &saturated);
        }
    }
    return saturated;
}

static void raise_record(const struct job *job, struct pk_instr_record *record, bool to_hot) {
    uint64_t max_count = 0;
    uint32_t n_zeros = 0;
    for (uint32_t i = 0; i < record->n_counters; i++) {
        max_count = PK_MAX(max_count, record->counters[i]);
        n_zeros += record->counters[i] == 0;
    }
    uint64_t min_counters =
        job->opts.min_counters.is_set ? job->opts.min_counters.value : DEFAULT_MIN_COUNTERS;
    if (max_count > job->of_counters.cold || record->n_counters < min_counters) return;

    // In single precision, as in llvm-profdata, where 7 zeros of 10 are not above 0.7.
    float max_zero_share =
        (float)(job->opts.max_zero_share ? *job->opts.max_zero_share : DEFAULT_MAX_ZERO_SHARE);
    float zero_share = (float)n_zeros / (float)record->n_counters;
    bool saturated;
    uint64_t goal =
        pk_mul_saturating(to_hot ? job->of_counters.hot : job->of_counters.cold, HEADROOM, &saturated);
    if (max_count == 0 || zero_share > max_zero_share)
        record->counters[0] = to_hot ? PK_INSTR_PSEUDO_HOT : PK_INSTR_PSEUDO_WARM;
    else if (goal > max_count && scale_record(record, (struct ratio){goal, max_count}))
        pk_warn(job->samples->warner, PK_ERR_OVERFLOW, "%s: counter overflow", pk_excerpt(record->name).text);
}

static bool find_counter_thresholds(struct job *job) {
    static const uint64_t cutoffs[] = {PK_CUTOFF_HOT, PK_CUTOFF_COLD};
    struct pk_cutoff found[PK_COUNT_OF(cutoffs)] = {0};
    struct pk_instr_summary summary = {0};
    for (size_t i = 0; i < job->profile->records.count; i++)
        pk_instr_summary_add(&summary, &job->profile->records.items[i], true);
    bool ok = pk_histogram_cutoffs(&summary.counts, cutoffs, PK_COUNT_OF(cutoffs), found);
    pk_histogram_deinit(&summary.counts);
    job->of_counters.hot = found[0].min_count;
    job->of_counters.cold = job->opts.cold_count ? job->opts.cold_count : found[1].min_count;
    return ok;
}

static bool read_samples(struct job *job, const char *path, struct pk_error *err) {
    struct pk_sample_file file = {0};
    job->samples = pk_sample_load(path, job->opts.read, &file, err);
    bool ok = job->samples &&
              (file.type != PK_FILE_EMPTY || pk_fail(err, PK_ERR_FOREIGN, "%s: the file is empty", path)) &&
              pk_sample_file_summarize(&file, job->samples, job->opts.summarize_by_context, err) &&
              pk_sample_summary_threshold(&file.summary, PK_CUTOFF_HOT, &job->of_samples.hot, err) &&
              pk_sample_summary_threshold(&file.summary, PK_CUTOFF_COLD, &job->of_samples.cold, err);
    pk_sample_file_deinit(&file);
    return ok;
}

static bool apply(struct job *job) {
    const pk_sample_profile *samples = job->samples;
    job->by_record = pk_arena_array(&job->arena, struct heat, job->profile->records.count);
    job->by_sample_name = pk_arena_array(&job->arena, struct heat, samples->names.strings.count);
    if (!job->by_record || !job->by_sample_name || !index_records(job) || !find_counter_thresholds(job))
        return false;
    for (size_t i = 0; i < samples->functions.count; i++)
        add_heat(job, samples->functions.items[i], &job->by_sample_name[samples->functions.items[i]->name]);
    for (size_t i = 0; i < job->profile->records.count; i++)
        if (reaches(job->by_record[i], job->of_samples.cold))
            raise_record(job, &job->profile->records.items[i],
                         reaches(job->by_record[i], job->of_samples.hot));
    for (uint32_t name = 0; name < samples->names.strings.count; name++)
        if (reaches(job->by_sample_name[name], job->of_samples.cold) && record_for(job, name) == AMBIGUOUS)
            pk_warn(samples->warner, PK_ERR_AMBIGUOUS,
                    "%s: several files have a local function of this name, so none is supplemented; build "
                    "with -funique-internal-linkage-names",
                    pk_excerpt(pk_sample_name(samples, name)).text);
    return true;
}

bool pk_instr_supplement(pk_instr_profile *profile, const char *sample_path,
                         const struct pk_supplement_opts *opts, struct pk_error *err) {
    struct job job = {.profile = profile};
    bool ok = pk_opts_copy(&job.opts, sizeof job.opts, opts, err) && read_samples(&job, sample_path, err) &&
              (apply(&job) || pk_fail_nomem(err));
    pk_sample_close(job.samples);
    pk_map_deinit(&job.records);
    pk_buffer_deinit(&job.name);
    pk_arena_deinit(&job.arena);
    return ok;
}
