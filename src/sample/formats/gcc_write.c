/* Writes GCC's AutoFDO format, which gcc.h describes. Name 0 is empty, as gcc takes that index for no
 * name. */
#include "base/sort.h"
#include "sample/formats/gcc.h"
#include "sample/formats/write.h"
#include "sample/summary.h"

enum {
    DEFAULT_VERSION = 2
};

struct layout {
    uint32_t version;
    bool names_run_backwards;
};

static bool site_fits(uint64_t site) {
    struct pk_sample_location location = pk_sample_location_of(site);
    return location.line <= PK_GCOV_MAX_FIELD && location.discriminator <= PK_GCOV_MAX_FIELD;
}

static bool sites_fit(const pk_sample_function *function) {
    for (PK_SAMPLE_EACH(line, function->lines))
        if (!site_fits(line->site)) return false;
    for (PK_SAMPLE_EACH(call, function->inlinees))
        if (!site_fits(call->site) || !sites_fit(call->inlinee)) return false;
    return true;
}

static bool check(const struct pk_sample_order *order, uint32_t version, struct pk_error *err) {
    if (version > 3 && version != PK_SAMPLE_GCOV_407)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "there is no gcov version %" PRIu32 "; gcc 12 to 15 read 2, and gcc 16 reads 3",
                       version);
    for (size_t i = 0; i < order->n_functions; i++)
        if (!sites_fit(order->hottest_first[i]))
            return pk_fail(err, PK_ERR_UNSUPPORTED,
                           "%s: a line or discriminator does not fit in the 16 bits of gcc's format; for a "
                           "flow-sensitive profile, read it with the discriminators of the base pass only",
                           pk_excerpt(pk_sample_name(order->profile, order->hottest_first[i]->name)).text);
    return true;
}

static void put_tag(struct pk_buffer *out, uint32_t tag, uint32_t length) {
    pk_put_le32(out, tag);
    pk_put_le32(out, length);
}

static bool put_summary(struct pk_buffer *out, const struct pk_sample_order *order, struct pk_error *err) {
    struct pk_sample_summary summary;
    if (!pk_sample_summarize_at(order->profile, order->hottest_first, order->n_functions, false,
                                pk_default_cutoffs, PK_N_DEFAULT_CUTOFFS, order->n_threads, &summary, err))
        return false;
    pk_put_le32(out, PK_GCOV_TAG_SUMMARY);
    const uint64_t fields[] = {summary.total,    summary.max_count,   summary.max_head,
                               summary.n_counts, summary.n_functions, summary.n_cutoffs};
    for (size_t i = 0; i < PK_COUNT_OF(fields); i++) pk_put_le64(out, fields[i]);
    for (size_t i = 0; i < summary.n_cutoffs; i++) {
        pk_put_le32(out, (uint32_t)summary.cutoffs[i].cutoff);
        pk_put_le64(out, summary.cutoffs[i].min_count);
        pk_put_le64(out, summary.cutoffs[i].n_counts);
    }
    return true;
}

static void put_string(struct pk_buffer *out, struct pk_str name, uint32_t version) {
    size_t unit = pk_gcov_pads_strings(version) ? sizeof(uint32_t) : 1, n_units = name.len / unit + 1;
    pk_put_le32(out, (uint32_t)n_units);
    pk_put_str(out, name);
    pk_put_repeated(out, '\0', n_units * unit - name.len);
}

/* gcc cuts each name at its first dot, and of those that are then equal looks up only the last. So where
 * there are dots the table runs backwards, which puts "f" after "f.cold" and "f._omp_fn.0". */
static bool has_dotted_name(const struct pk_sample_order *order) {
    for (size_t i = 0; i < order->n_names; i++)
        if (memchr(order->names[i].ptr, '.', order->names[i].len)) return true;
    return false;
}

static uint32_t name_index(const struct pk_sample_printer *printer, uint32_t name) {
    const struct layout *layout = printer->context;
    uint32_t rank = printer->order->name_ranks[name];
    return layout->names_run_backwards ? (uint32_t)printer->order->n_names - rank : rank + 1;
}

/* Writes the files of the names in use, sorted. Returns the index that each file of the profile has there, or
 * NULL when memory is out. */
static uint32_t *put_files(struct pk_buffer *out, const struct pk_sample_order *order,
                           struct pk_arena *scratch) {
    const pk_sample_profile *profile = order->profile;
    size_t n_files = profile->files.strings.count;
    uint32_t *sorted = pk_arena_array(scratch, uint32_t, n_files);
    uint32_t *indexes = pk_arena_array(scratch, uint32_t, n_files);
    bool *is_used = pk_arena_array(scratch, bool, n_files);
    if (!sorted || !indexes || !is_used) return NULL;
    if (!pk_sort_strings(profile->files.strings.items, n_files, sorted)) return NULL;
    for (size_t rank = 0; rank < order->n_names; rank++) {
        uint32_t file = pk_sample_source_of(profile, order->name_numbers[rank]).file;
        if (file) is_used[file - 1] = true;
    }
    uint32_t n_used = 0;
    for (size_t i = 0; i < n_files; i++)
        if (is_used[sorted[i]]) indexes[sorted[i]] = n_used++;
    pk_put_le32(out, n_used);
    for (size_t i = 0; i < n_files; i++)
        if (is_used[sorted[i]]) put_string(out, profile->files.strings.items[sorted[i]], 3);
    return indexes;
}

static bool put_names(struct pk_buffer *out, const struct pk_sample_order *order, struct layout layout,
                      struct pk_arena *scratch) {
    bool has_files = pk_gcov_has_files(layout.version);
    put_tag(out, PK_GCOV_TAG_NAMES, 0);
    const uint32_t *file_indexes = has_files ? put_files(out, order, scratch) : NULL;
    if (has_files && !file_indexes) return false;
    pk_put_le32(out, (uint32_t)order->n_names + 1);
    put_string(out, PK_STR(""), layout.version);
    if (has_files) pk_put_le32(out, PK_GCOV_NO_FILE);
    for (size_t i = 0; i < order->n_names; i++) {
        size_t rank = layout.names_run_backwards ? order->n_names - 1 - i : i;
        struct pk_sample_source source = pk_sample_source_of(order->profile, order->name_numbers[rank]);
        struct pk_str name = order->names[rank];
        if (has_files) name.len -= source.n_added;
        put_string(out, name, layout.version);
        if (has_files) pk_put_le32(out, source.file ? file_indexes[source.file - 1] : PK_GCOV_NO_FILE);
    }
    return true;
}

static void put_site(struct pk_buffer *out, uint64_t site) {
    pk_put_le32(out, pk_sample_location_of(site).line << 16 | pk_sample_location_of(site).discriminator);
}

static void put_instance(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    struct pk_buffer *out = printer->out;
    pk_put_le32(out, name_index(printer, function->name));
    pk_put_le32(out, function->lines.count);
    pk_put_le32(out, function->inlinees.count);
    struct pk_sample_entries targets = pk_sample_in_order(printer, function, PK_SAMPLE_TARGETS);
    for (PK_SAMPLE_EACH(line, function->lines)) {
        struct pk_sample_entries calls = pk_sample_take_site(&targets, line->site);
        put_site(out, line->site);
        pk_put_le32(out, calls.count);
        pk_put_le64(out, line->count);
        for (PK_SAMPLE_EACH(target, calls)) {
            pk_put_le32(out, PK_GCOV_CALL_TARGET);
            pk_put_le64(out, name_index(printer, target->name));
            pk_put_le64(out, target->count);
        }
    }
    struct pk_sample_entries inlinees = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
    for (PK_SAMPLE_EACH(call, inlinees)) {
        put_site(out, call->site);
        put_instance(printer, call->inlinee);
    }
}

static void put_function(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    const struct layout *layout = printer->context;
    pk_put_le64(printer->out, function->head);
    if (pk_gcov_has_files(layout->version))
        pk_put_le64(printer->out, pk_sample_source_of(printer->order->profile, function->name).first_time);
    put_instance(printer, function);
}

/* For each 128th of the samples, how many counts make it up and the least of them. */
static bool put_working_set(struct pk_buffer *out, const struct pk_sample_order *order,
                            struct pk_error *err) {
    uint64_t cutoffs[PK_GCOV_WORKING_SET_ENTRIES];
    for (size_t i = 0; i < PK_COUNT_OF(cutoffs); i++)
        cutoffs[i] = (i + 1) * PK_CUTOFF_SCALE / PK_COUNT_OF(cutoffs);
    struct pk_sample_summary summary;
    if (!pk_sample_summarize_at(order->profile, order->hottest_first, order->n_functions, false, cutoffs,
                                PK_COUNT_OF(cutoffs), order->n_threads, &summary, err))
        return false;
    put_tag(out, PK_GCOV_TAG_WORKING_SET, 3 * PK_GCOV_WORKING_SET_ENTRIES);
    for (size_t i = 0; i < summary.n_cutoffs; i++) {
        pk_put_le32(out, (uint32_t)PK_MIN(summary.cutoffs[i].n_counts, UINT32_MAX));
        pk_put_le64(out, summary.cutoffs[i].min_count);
    }
    return true;
}

static uint32_t stamp_of(const struct pk_sample_order *order) {
    bool has_copies = false;
    for (size_t i = 0; i < order->n_functions; i++) {
        for (PK_SAMPLE_EACH(call, order->hottest_first[i]->inlinees)) {
            if (!pk_sample_is_copy(call->inlinee)) return 0;
            has_copies = true;
        }
    }
    return has_copies ? PK_GCOV_STAMP_COPIES : 0;
}

bool pk_sample_write_gcc(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err) {
    const struct pk_sample_order *order = &writer->order;
    uint32_t version = writer->opts.gcov_version;
    if (!version) version = writer->profile->gcov_version;
    if (!version) version = DEFAULT_VERSION;
    if (!check(order, version, err)) return false;
    pk_put_le32(out, PK_GCOV_MAGIC);
    pk_put_le32(out, version);
    pk_put_le32(out, stamp_of(order));
    if (pk_gcov_has_files(version) && !put_summary(out, order, err)) return false;
    struct layout layout = {version, has_dotted_name(order)};
    struct pk_arena scratch = {0};
    bool has_names = put_names(out, order, layout, &scratch);
    pk_arena_deinit(&scratch);
    if (!has_names) return pk_fail_nomem(err);
    put_tag(out, PK_GCOV_TAG_FUNCTIONS, 0);
    pk_put_le32(out, (uint32_t)order->n_functions);
    pk_sample_print_all(&(struct pk_sample_print_job){.order = order,
                                                      .functions = order->hottest_first,
                                                      .n_functions = order->n_functions,
                                                      .print = put_function,
                                                      .context = &layout,
                                                      .numbers_names = true},
                        out);
    put_tag(out, PK_GCOV_TAG_MODULES, 0);
    pk_put_le32(out, 0);
    return put_working_set(out, order, err);
}
