#include "analysis/annotate/source_lines.h"

#include <errno.h>

#include "base/job.h"
#include "base/str.h"

bool pk_filter_passes_symbol(struct pk_filter *filter, struct pk_str symbol) {
    if (pk_filter_passes(filter, symbol)) return true;
    char *readable = pk_demangle(symbol);
    if (!readable) filter->name.failure = ENOMEM;
    bool passes = readable && pk_filter_passes(filter, pk_str_of(readable));
    free(readable);
    return passes;
}

bool pk_note_function_line(struct pk_line_counter *counter, uint64_t name_hash, uint64_t place) {
    if (!counter->starts || (uint32_t)place == 0) return true;
    uint64_t *start = pk_map_at(counter->starts, name_hash);
    if (!start) return false;
    bool is_same_file = *start >> 32 == place >> 32;
    if (*start == 0 || (is_same_file && place < *start)) *start = place;
    return true;
}

static int compare_files(const void *first, const void *second) {
    const struct pk_source_file *a = first, *b = second;
    return a->max_count != b->max_count ? PK_ORDER(b->max_count, a->max_count)
                                        : pk_str_compare(a->path, b->path);
}

static bool gather(pk_source_lines *result, struct pk_keyed *counts, size_t n_counts) {
    struct pk_source_line *next = result->lines = calloc(n_counts + 1, sizeof *next);
    if (!next || !pk_sort_keyed(counts, n_counts)) return false;
    for (size_t i = 0; i < n_counts; i++) {
        uint64_t key = counts[i].key;
        struct pk_source_file first = {.path = result->paths.strings.items[key >> 32], .lines = next};
        if ((i == 0 || key >> 32 != counts[i - 1].key >> 32) && !pk_vec_push(&result->files, first))
            return false;
        struct pk_source_file *file = &result->files.items[result->files.count - 1];
        *next = (struct pk_source_line){(uint32_t)key, pk_weight_sum(next->count, counts[i].value)};
        file->max_count = PK_MAX(file->max_count, next->count);
        if (i + 1 < n_counts && counts[i + 1].key == key) continue;
        file->n_lines++;
        next++;
    }
    if (result->files.count)
        qsort(result->files.items, result->files.count, sizeof *result->files.items, compare_files);
    return true;
}

static bool count_by_kind(struct pk_line_counter *counter, struct pk_error *err) {
    const pk_instr_profile *instr = counter->profile->instr;
    if (!instr) return pk_count_sampled_lines(counter, err);
    if (pk_instr_flags(instr) & PK_INSTR_IR) return pk_count_entry_lines(counter, err);
    return pk_count_covered_lines(counter, err);
}

static bool count_lines(pk_source_lines *result, struct pk_line_counter *counter, const char *pattern,
                        struct pk_error *err) {
    counter->paths = &result->paths;
    if (!pk_filter_init(&counter->filter, pattern, NULL, err)) return false;
    bool ok = count_by_kind(counter, err);
    struct pk_error ignored;
    bool had_memory = pk_filter_finish(&counter->filter, &ignored);
    if (ok && had_memory) had_memory = gather(result, counter->counts.items, counter->counts.count);
    if (ok && !had_memory) ok = pk_fail_nomem(err);
    pk_vec_deinit(&counter->counts);
    return ok;
}

static pk_source_lines *open_lines(const pk_profile *profile, const char *binary_path,
                                   const struct pk_source_lines_opts *given_opts, bool wants_starts,
                                   struct pk_error *err) {
    struct pk_source_lines_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct pk_line_counter counter = {
        .profile = profile,
        .binaries = {binary_path, opts.other_binaries, opts.n_other_binaries, opts.architecture,
                     pk_job_of(&opts)},
        .warner = {opts.warn, opts.warn_context},
    };
    pk_source_lines *lines = calloc(1, sizeof *lines);
    if (!lines) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (wants_starts) counter.starts = &lines->starts;
    if (count_lines(lines, &counter, opts.functions, err)) return lines;
    pk_source_lines_close(lines);
    return NULL;
}

pk_source_lines *pk_source_lines_open(const pk_profile *profile, const char *binary_path,
                                      const struct pk_source_lines_opts *opts, struct pk_error *err) {
    return open_lines(profile, binary_path, opts, false, err);
}

pk_source_lines *pk_source_lines_open_with_starts(const pk_profile *profile, const char *binary_path,
                                                  const struct pk_source_lines_opts *opts,
                                                  struct pk_error *err) {
    return open_lines(profile, binary_path, opts, true, err);
}

void pk_source_lines_close(pk_source_lines *lines) {
    if (!lines) return;
    pk_vec_deinit(&lines->files);
    pk_interner_deinit(&lines->paths);
    pk_map_deinit(&lines->starts);
    free(lines->lines);
    free(lines);
}

size_t pk_source_file_count(const pk_source_lines *lines) {
    return lines->files.count;
}

const struct pk_source_file *pk_source_file_at(const pk_source_lines *lines, size_t index) {
    return index < lines->files.count ? &lines->files.items[index] : NULL;
}
