#include "report/llvm/instr_show.h"

#include "base/search.h"
#include "base/sort.h"
#include "base/str.h"
#include "instr/formats/file.h"
#include "instr/formats/skim.h"
#include "instr/formats/text_format.h"
#include "report/llvm/cutoff_table.h"

static const struct kind_words {
    const char *results, *statistics;
} kind_words[PK_VALUE_KINDS] = {
    [PK_VALUE_CALL_TARGET] = {"    Indirect Target Results:\n", "indirect call sites"},
    [PK_VALUE_MEMOP_SIZE] = {"    Memory Intrinsic Size Results:\n", "memory intrinsic calls sizes"},
    [PK_VALUE_VTABLE] = {"    VTable Results:\n", "vtable"},
};
static const unsigned kinds_in_order[PK_VALUE_KINDS] = {PK_VALUE_CALL_TARGET, PK_VALUE_VTABLE,
                                                        PK_VALUE_MEMOP_SIZE};

struct site_statistics {
    uint64_t n_sites, n_sites_with_values, n_values;
    PK_VEC(uint64_t) n_sites_by_size;
};

struct show {
    const struct pk_instr_show_opts *opts;
    struct pk_buffer *out;
    struct pk_instr_file file;
    struct pk_input in;
    struct pk_str wanted;
    uint64_t searched_from, searched_to; /* file offsets between which `wanted` does not occur */
    bool started;
    struct pk_map names; /* by hash: a pointer to a pk_str */
    struct pk_instr_summary summary;
    struct pk_skim skim;
    uint64_t n_shown, n_below_cutoff;
    struct site_statistics statistics[PK_VALUE_KINDS];
    PK_VEC(struct pk_keyed) by_heat; /* the largest count, inverted, and an index into `ranked_names` */
    pk_strs ranked_names;
    struct pk_arena arena;
    bool out_of_memory;
};

static struct pk_str name_of(const void *context, uint64_t hash) {
    const struct pk_str *name = (const void *)(uintptr_t)pk_map_get(context, hash);
    return name ? *name : PK_STR("");
}

static PK_ALWAYS_INLINE void put_number(struct pk_buffer *out, const char *before, uint64_t number,
                                        const char *after) {
    pk_put_text(out, before);
    pk_put_decimal(out, number);
    pk_put_text(out, after);
}

static PK_ALWAYS_INLINE void put_name(struct pk_buffer *out, const char *before, struct pk_str name,
                                      const char *after) {
    pk_put_text(out, before);
    pk_put_str(out, name);
    pk_put_text(out, after);
}

/* It depends on the file's flags, which are known only once reading is under way. */
static void start(struct show *s) {
    if (s->started) return;
    s->started = true;
    if (s->opts->below_cutoff_only)
        put_number(s->out, "The list of functions with the maximum counter less than ", s->opts->value_cutoff,
                   ":\n");
    if (s->opts->as_text && s->file.flags & PK_INSTR_IR) pk_put_text(s->out, ":ir\n");
}

static void count_site(struct show *s, struct site_statistics *statistics, uint32_t n_values) {
    statistics->n_sites++;
    statistics->n_sites_with_values += n_values > 0;
    statistics->n_values += n_values;
    while (statistics->n_sites_by_size.count <= n_values && !s->out_of_memory)
        s->out_of_memory = !pk_vec_push(&statistics->n_sites_by_size, 0);
    if (!s->out_of_memory) statistics->n_sites_by_size.items[n_values]++;
}

static void show_sites(struct show *s, const struct pk_instr_record *record, unsigned kind) {
    uint32_t n_sites = pk_record_site_count(record, kind);
    if (n_sites || kind != PK_VALUE_MEMOP_SIZE) pk_put_text(s->out, kind_words[kind].results);
    for (uint32_t i = 0; i < n_sites; i++) {
        const struct pk_instr_site *site = &record->extras->sites[kind][i];
        count_site(s, &s->statistics[kind], site->n_values);
        uint64_t total = 0;
        for (uint32_t v = 0; v < site->n_values; v++) total += site->values[v].count;
        for (uint32_t v = 0; v < site->n_values; v++) {
            struct pk_instr_value value = site->values[v];
            pk_printf(s->out, "\t[ %2u, ", i);
            if (kind == PK_VALUE_MEMOP_SIZE)
                pk_printf(s->out, "%4" PRIu64, value.value);
            else
                pk_put_str(s->out, name_of(&s->names, value.value));
            pk_printf(s->out, ", %10" PRIu64 " ] (%.2f%%)\n", value.count,
                      (double)value.count * 100 / (double)(total ? total : 1));
        }
    }
}

static void show_heading(struct show *s, const struct pk_instr_record *record) {
    if (s->n_shown++ == 0) pk_put_text(s->out, "Counters:\n");
    put_name(s->out, "  ", record->name, ":\n    Hash: 0x");
    pk_put_hex(s->out, record->hash, 16);
    put_number(s->out, "\n    Counters: ", record->n_counters, "");
}

static void show_counts(struct pk_buffer *out, const uint64_t *counts, size_t n, bool all_zero) {
    static const char zeros[] = "0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ";
    pk_put_text(out, "    Block counts: [");
    uint8_t *next = pk_buffer_room(out, n * (PK_MAX_DECIMAL_BYTES + 2) + sizeof zeros);
    if (!next) return;
    if (all_zero) { // most functions never ran
        for (size_t done = 0; done < 3 * n; done += sizeof zeros - 1)
            memcpy(next + done, zeros, sizeof zeros);
        next += 3 * n;
    }
    for (size_t i = 0; !all_zero && i < n; i++) {
        next = pk_format_decimal(next, counts[i]);
        *next++ = ',';
        *next++ = ' ';
    }
    out->size = (size_t)(next - out->bytes) - (n ? 2 : 0);
    pk_put_text(out, "]\n");
}

static void show_function(struct show *s, const struct pk_instr_record *record, bool all_zero) {
    const bool *values = s->opts->values;
    bool has_entry_count = !(s->file.flags & PK_INSTR_IR);
    show_heading(s, record);
    pk_put_char(s->out, '\n');
    if (has_entry_count) put_number(s->out, "    Function count: ", record->counters[0], "\n");
    if (values[PK_VALUE_CALL_TARGET])
        put_number(s->out,
                   "    Indirect Call Site Count: ", pk_record_site_count(record, PK_VALUE_CALL_TARGET),
                   "\n");
    if (values[PK_VALUE_VTABLE])
        put_number(s->out,
                   "    Number of instrumented vtables: ", pk_record_site_count(record, PK_VALUE_VTABLE),
                   "\n");
    if (values[PK_VALUE_MEMOP_SIZE] && pk_record_site_count(record, PK_VALUE_MEMOP_SIZE))
        put_number(s->out, "    Number of Memory Intrinsics Calls: ",
                   pk_record_site_count(record, PK_VALUE_MEMOP_SIZE), "\n");
    if (s->opts->counts)
        show_counts(s->out, record->counters + has_entry_count, record->n_counters - has_entry_count,
                    all_zero);
    for (unsigned i = 0; i < PK_VALUE_KINDS; i++)
        if (values[kinds_in_order[i]]) show_sites(s, record, kinds_in_order[i]);
}

static void rank(struct show *s, struct pk_str name, uint64_t max) {
    struct pk_str copy = pk_arena_copy_str(&s->arena, name);
    s->out_of_memory |= !copy.ptr ||
                        !pk_vec_push(&s->by_heat, (struct pk_keyed){~max, s->ranked_names.count}) ||
                        !pk_vec_push(&s->ranked_names, copy);
}

/* One search through the input's window clears a thousand names, at far less cost than a search of each. */
static bool is_wanted(void *context, struct pk_str name) {
    struct show *s = context;
    if (s->wanted.len == 0) return false;
    const struct pk_input *in = &s->in;
    size_t skip = (uintptr_t)name.ptr - (uintptr_t)in->window;
    if (skip >= in->window_size) return pk_str_contains(name, s->wanted);
    uint64_t start = in->window_offset + skip, end = start + name.len;
    if (start < s->searched_from || end > s->searched_to) {
        const char *found =
            pk_search(pk_cpu_level(), (struct pk_str){name.ptr, in->window_size - skip}, s->wanted);
        s->searched_from = start;
        s->searched_to =
            start + (found ? (size_t)(found - name.ptr) + s->wanted.len - 1 : in->window_size - skip);
    }
    return end > s->searched_to;
}

static void visit(void *context, const struct pk_instr_record *record) {
    struct show *s = context;
    const struct pk_instr_show_opts *opts = s->opts;
    start(s);
    if (s->file.flags & PK_INSTR_IR && pk_record_is_context_sensitive(record) != opts->context_sensitive)
        return;
    bool shown = opts->all_functions || is_wanted(s, record->name);
    if (opts->as_text && shown) {
        pk_instr_text_write_record(s->out, record, (struct pk_namer){name_of, &s->names});
        return;
    }
    struct pk_record_totals totals =
        pk_instr_summary_add(&s->summary, record, opts->detailed_summary || opts->hot_functions);
    uint64_t max = totals.max, sum = totals.sum;

    if (opts->covered_only) {
        if (max) put_name(s->out, "", record->name, "\n");
    } else if (pk_record_is_pseudo(record)) {
        if (shown) show_heading(s, record);
        if (shown)
            pk_put_text(s->out, record->counters[0] == PK_INSTR_PSEUDO_HOT ? "    <PseudoHot>\n"
                                                                           : "    <PseudoWarm>\n");
    } else if (max < opts->value_cutoff) {
        s->n_below_cutoff++;
        if (opts->below_cutoff_only) put_name(s->out, "  ", record->name, "");
        if (opts->below_cutoff_only) pk_printf(s->out, ": (Max = %" PRIu64 " Sum = %" PRIu64 ")\n", max, sum);
    } else if (!opts->below_cutoff_only) {
        if (opts->top_n || opts->hot_functions) rank(s, record->name, max);
        if (shown) show_function(s, record, max == 0);
    }
}

static void show_totals(struct show *s) {
    const struct pk_instr_summary *summary = &s->summary;
    uint64_t flags = s->file.flags;
    if (flags & PK_INSTR_IR)
        pk_printf(s->out, "Instrumentation level: IR  entry_first = %d  instrument_loop_entries = %d\n",
                  (flags & PK_INSTR_ENTRY_FIRST) != 0, (flags & PK_INSTR_LOOP_ENTRIES) != 0);
    else
        pk_put_text(s->out, "Instrumentation level: Front-end\n");
    if (s->opts->all_functions || s->wanted.len) put_number(s->out, "Functions shown: ", s->n_shown, "\n");
    put_number(s->out, "Total functions: ", summary->n_functions, "\n");
    put_number(s->out, "Maximum function count: ", summary->max_first_count, "\n");
    put_number(s->out, "Maximum internal block count: ", summary->max_other_count, "\n");
    put_number(s->out, "Total number of blocks: ", summary->counts.n_counts, "\n");
    put_number(s->out, "Total count: ", summary->counts.total, "\n");
    unsigned cutoff = s->opts->value_cutoff;
    if (cutoff == 0) return;
    pk_printf(s->out, "Number of functions with maximum count (< %u): %" PRIu64 "\n", cutoff,
              s->n_below_cutoff);
    pk_printf(s->out, "Number of functions with maximum count (>= %u): %" PRIu64 "\n", cutoff,
              summary->n_functions - s->n_below_cutoff);
}

static bool show_hottest(struct show *s, const struct pk_cutoff *entries, size_t n_entries,
                         struct pk_error *err) {
    const struct pk_instr_show_opts *opts = s->opts;
    const struct pk_keyed *ranked = s->by_heat.items;
    if (!pk_sort_keyed(s->by_heat.items, s->by_heat.count)) return pk_fail_nomem(err);
    if (opts->top_n)
        put_number(s->out, "Top ", opts->top_n, " functions with the largest internal block counts: \n");
    for (size_t i = 0; i < PK_MIN(opts->top_n, s->by_heat.count); i++) {
        put_name(s->out, "  ", s->ranked_names.items[ranked[i].value], "");
        put_number(s->out, ", max count = ", ~ranked[i].key, "\n");
    }
    if (!opts->hot_functions) return true;

    size_t hot = 0;
    while (hot < n_entries && entries[hot].cutoff < opts->hot_cutoff) hot++;
    if (hot == n_entries)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "no summary cutoff reaches the hot cutoff, %" PRIu64 "; add one that does",
                       opts->hot_cutoff);
    uint64_t threshold = opts->hot_count ? *opts->hot_count : entries[hot].min_count;
    put_number(s->out, "# Hot count threshold: ", threshold, "\n");
    for (size_t i = 0; i < s->by_heat.count && ~ranked[i].key >= threshold; i++)
        put_name(s->out, "", s->ranked_names.items[ranked[i].value], "\n");
    return true;
}

static void show_site_statistics(struct show *s, unsigned kind) {
    const struct site_statistics *statistics = &s->statistics[kind];
    pk_printf(s->out, "Statistics for %s profile:\n", kind_words[kind].statistics);
    put_number(s->out, "  Total number of sites: ", statistics->n_sites, "\n");
    put_number(s->out, "  Total number of sites with values: ", statistics->n_sites_with_values, "\n");
    put_number(s->out, "  Total number of profiled values: ", statistics->n_values, "\n");
    pk_put_text(s->out, "  Value sites histogram:\n\tNumTargets, SiteCount\n");
    for (size_t size = 1; size < statistics->n_sites_by_size.count; size++)
        if (statistics->n_sites_by_size.items[size])
            pk_printf(s->out, "\t%zu, %" PRIu64 "\n", size, statistics->n_sites_by_size.items[size]);
}

static void show_labels(struct show *s) {
    const struct pk_instr_file *file = &s->file;
    if (s->opts->binary_ids && (file->binary_ids.count || file->type == PK_FILE_INSTR_INDEXED)) {
        pk_put_text(s->out, "Binary IDs: \n");
        for (const struct pk_str *id = file->binary_ids.items;
             id && id < file->binary_ids.items + file->binary_ids.count; id++) {
            for (size_t i = 0; i < id->len; i++) pk_put_hex(s->out, (uint8_t)id->ptr[i], 2);
            pk_put_char(s->out, '\n');
        }
    }
    // For a raw file, LLVM prints the whole version word.
    if (s->opts->version)
        put_number(s->out,
                   "Profile version: ", file->version | (file->type == PK_FILE_INSTR_RAW ? file->flags : 0),
                   "\n");
}

static void show_traces(struct show *s) {
    const struct pk_instr_traces *traces = &s->file.traces;
    pk_printf(s->out, "Temporal Profile Traces (samples=%zu seen=%" PRIu64 "):\n", traces->kept.count,
              traces->n_seen);
    for (size_t t = 0; t < traces->kept.count; t++) {
        const struct pk_instr_trace *trace = &traces->kept.items[t];
        pk_printf(s->out, "  Temporal Profile Trace %zu (weight=%" PRIu64 " count=%zu):\n", t, trace->weight,
                  trace->length);
        for (size_t i = 0; i < trace->length; i++)
            put_name(s->out, "    ", name_of(&s->names, trace->name_hashes[i]), "\n");
    }
}

static int compare_numbers(const void *a, const void *b) {
    return PK_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool show_summary(struct show *s, struct pk_error *err) {
    const struct pk_instr_show_opts *opts = s->opts;
    size_t n = !opts->detailed_summary && !opts->hot_functions ? 0
               : opts->cutoffs                                 ? opts->n_cutoffs
                                                               : PK_N_DEFAULT_CUTOFFS;
    uint64_t *cutoffs =
        pk_arena_copy(&s->arena, opts->cutoffs ? opts->cutoffs : pk_default_cutoffs, n, sizeof *cutoffs);
    struct pk_cutoff *entries = pk_arena_array(&s->arena, struct pk_cutoff, n);
    if (!cutoffs || !entries) return pk_fail_nomem(err);
    qsort(cutoffs, n, sizeof *cutoffs, compare_numbers);
    if (n && !pk_histogram_cutoffs(&s->summary.counts, cutoffs, n, entries)) return pk_fail_nomem(err);

    show_totals(s);
    if (!show_hottest(s, entries, n, err)) return false;
    for (unsigned i = 0; s->n_shown && i < PK_VALUE_KINDS; i++)
        if (opts->values[kinds_in_order[i]]) show_site_statistics(s, kinds_in_order[i]);
    if (opts->detailed_summary) pk_show_cutoffs(s->out, entries, n, s->summary.counts.n_counts);
    show_labels(s);
    if (opts->traces) show_traces(s);
    return true;
}

static bool index_names(struct show *s) {
    const pk_strs *lists[] = {&s->file.vtable_names, &s->file.target_names};
    for (size_t l = 0; l < PK_COUNT_OF(lists); l++)
        for (size_t i = 0; i < lists[l]->count; i++)
            if (!pk_map_put(&s->names, pk_name_hash(lists[l]->items[i]), (uintptr_t)&lists[l]->items[i]))
                return false;
    for (size_t i = 0; i < s->file.records.count; i++)
        if (!pk_map_put(&s->names, s->file.records.items[i].name_hash,
                        (uintptr_t)&s->file.records.items[i].name))
            return false;
    return true;
}

/* Whether a function that is not listed adds only to the plain totals. */
static bool can_skim(const struct pk_instr_show_opts *opts) {
    return !opts->all_functions && !opts->context_sensitive && !opts->covered_only && !opts->value_cutoff &&
           !opts->top_n && !opts->hot_functions && !opts->detailed_summary;
}

/* A target may be named only further on, so reports that name targets read the whole file first. */
static bool visit_records(struct show *s, enum pk_filetype type, struct pk_error *err) {
    const struct pk_instr_show_opts *opts = s->opts;
    if (type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, PK_EMPTY_PROFILE_MESSAGE);
    if (!opts->as_text && !opts->traces && !opts->values[PK_VALUE_CALL_TARGET] &&
        !opts->values[PK_VALUE_VTABLE]) {
        s->file.visit = visit;
        s->file.visit_context = s;
        s->file.skim = can_skim(opts) ? &s->skim : NULL;
    }
    if (!pk_instr_file_read(&s->file, &s->in, type, err)) return false;
    pk_skim_flush(&s->skim);
    if (!s->file.visit && !index_names(s)) return pk_fail_nomem(err);
    start(s);
    for (size_t i = 0; i < s->file.records.count; i++) visit(s, &s->file.records.items[i]);
    return !s->out_of_memory || pk_fail_nomem(err);
}

bool pk_instr_show(const char *path, const struct pk_instr_show_opts *opts, struct pk_buffer *out,
                   struct pk_error *err) {
    struct show s = {.opts = opts, .out = out, .file.keep_impossible_counts = true};
    s.wanted = pk_str_of(opts->function ? opts->function : "");
    s.skim = (struct pk_skim){is_wanted, &s, .summary = &s.summary};
    enum pk_filetype type;
    bool ok = (pk_input_open(&s.in, path, err) && pk_filetype_of(&s.in, &type, err) &&
               visit_records(&s, type, err)) ||
              pk_fail_in(err, path);
    ok = ok && (opts->as_text || opts->covered_only || show_summary(&s, err));

    pk_input_deinit(&s.in);
    pk_instr_file_deinit(&s.file);
    pk_map_deinit(&s.names);
    pk_histogram_deinit(&s.summary.counts);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) pk_vec_deinit(&s.statistics[kind].n_sites_by_size);
    pk_vec_deinit(&s.by_heat);
    pk_vec_deinit(&s.ranked_names);
    pk_arena_deinit(&s.arena);
    return ok;
}
