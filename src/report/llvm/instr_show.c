#include "report/llvm/instr_show.h"

#include "base/arena.h"
#include "base/hex.h"
#include "base/sort.h"
#include "base/str.h"
#include "base/vec.h"
#include "instr/scan.h"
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

enum {
    MAX_FIXED_BYTES = 128 // of a function's lines, apart from its name and counts
};

struct site_statistics {
    uint64_t n_sites, n_sites_with_values, n_values;
    PK_VEC(uint64_t) n_sites_by_size;
};

struct show {
    const struct pk_instr_show_opts *opts;
    struct pk_buffer *out;
    pk_instr_scan *scan;
    struct pk_instr_facts facts;
    struct pk_str wanted;
    bool shows_values, started;
    uint64_t n_shown, n_below_cutoff;
    struct site_statistics statistics[PK_VALUE_KINDS];
    PK_VEC(struct pk_keyed) by_heat; /* the largest count, inverted, and an index into `ranked_names` */
    PK_VEC(struct pk_str) ranked_names;
    struct pk_arena arena;
    bool out_of_memory;
};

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

/* Prints the first lines. They depend on the file's flags, which are known only once reading is under way. */
static void start(struct show *s) {
    s->started = true;
    s->facts = pk_instr_scan_facts(s->scan);
    if (s->opts->below_cutoff_only)
        put_number(s->out, "The list of functions with the maximum counter less than ", s->opts->value_cutoff,
                   ":\n");
    if (s->opts->as_text && s->facts.flags & PK_INSTR_IR) pk_put_text(s->out, ":ir\n");
}

static void count_site(struct show *s, struct site_statistics *statistics, size_t n_values) {
    statistics->n_sites++;
    statistics->n_sites_with_values += n_values > 0;
    statistics->n_values += n_values;
    while (statistics->n_sites_by_size.count <= n_values && !s->out_of_memory)
        s->out_of_memory = !pk_vec_push(&statistics->n_sites_by_size, 0);
    if (!s->out_of_memory) statistics->n_sites_by_size.items[n_values]++;
}

static void show_sites(struct show *s, const pk_instr_record *record, unsigned kind) {
    size_t n_sites = pk_instr_record_site_count(record, kind);
    if (n_sites || kind != PK_VALUE_MEMOP_SIZE) pk_put_text(s->out, kind_words[kind].results);
    for (size_t site = 0; site < n_sites; site++) {
        size_t n_values;
        const struct pk_instr_value *values = pk_instr_record_values(record, kind, site, &n_values);
        count_site(s, &s->statistics[kind], n_values);
        uint64_t total = 0;
        for (size_t i = 0; i < n_values; i++) total += values[i].count;
        for (size_t i = 0; i < n_values; i++) {
            pk_printf(s->out, "\t[ %2zu, ", site);
            if (kind == PK_VALUE_MEMOP_SIZE)
                pk_printf(s->out, "%4" PRIu64, values[i].value);
            else
                pk_put_str(s->out, pk_instr_scan_name_of(s->scan, values[i].value));
            pk_printf(s->out, ", %10" PRIu64 " ] (%.2f%%)\n", values[i].count,
                      (double)values[i].count * 100 / (double)(total ? total : 1));
        }
    }
}

/* The next two print most of a full report. Each makes room once, and then appends without a check. */
static PK_ALWAYS_INLINE uint8_t *append(uint8_t *to, struct pk_str text) {
    memcpy(to, text.ptr, text.len);
    return to + text.len;
}

static PK_ALWAYS_INLINE void show_heading(struct show *s, const struct pk_instr_entry *entry,
                                          struct pk_str ending) {
    if (s->n_shown++ == 0) pk_put_text(s->out, "Counters:\n");
    uint8_t *next = pk_buffer_room(s->out, entry->name.len + ending.len + MAX_FIXED_BYTES);
    if (!next) return;
    next = append(next, PK_STR("  "));
    next = append(next, entry->name);
    next = append(next, PK_STR(":\n    Hash: 0x"));
    next = pk_format_hex(next, entry->hash);
    next = append(next, PK_STR("\n    Counters: "));
    next = pk_format_decimal(next, entry->n_counters);
    s->out->size = (size_t)(append(next, ending) - s->out->bytes);
}

static void show_counts(struct pk_buffer *out, const uint64_t *counts, size_t n, bool all_zero) {
    static const char zeros[] = "0, 0, 0, 0, 0, 0, 0, 0, 0, 0, ";
    uint8_t *next = pk_buffer_room(out, n * (PK_MAX_DECIMAL_BYTES + 2) + MAX_FIXED_BYTES);
    if (!next) return;
    next = append(next, PK_STR("    Block counts: ["));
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
    next = append(next - (n ? 2 : 0), PK_STR("]\n"));
    out->size = (size_t)(next - out->bytes);
}

static void show_site_counts(struct show *s, const pk_instr_record *record) {
    static const char *const labels[PK_VALUE_KINDS] = {
        [PK_VALUE_CALL_TARGET] = "    Indirect Call Site Count: ",
        [PK_VALUE_MEMOP_SIZE] = "    Number of Memory Intrinsics Calls: ",
        [PK_VALUE_VTABLE] = "    Number of instrumented vtables: ",
    };
    for (unsigned i = 0; i < PK_VALUE_KINDS; i++) {
        unsigned kind = kinds_in_order[i];
        if (!s->opts->values[kind]) continue;
        size_t n_sites = pk_instr_record_site_count(record, kind);
        if (n_sites || kind != PK_VALUE_MEMOP_SIZE) put_number(s->out, labels[kind], n_sites, "\n");
    }
}

static void show_function(struct show *s, const struct pk_instr_entry *entry) {
    bool has_entry_count = !(s->facts.flags & PK_INSTR_IR);
    show_heading(s, entry, PK_STR("\n"));
    if (has_entry_count) put_number(s->out, "    Function count: ", entry->counters[0], "\n");
    if (s->shows_values) show_site_counts(s, entry->record);
    if (s->opts->counts)
        show_counts(s->out, entry->counters + has_entry_count, entry->n_counters - has_entry_count,
                    entry->max == 0);
    for (unsigned i = 0; s->shows_values && i < PK_VALUE_KINDS; i++)
        if (s->opts->values[kinds_in_order[i]]) show_sites(s, entry->record, kinds_in_order[i]);
}

/* False when memory is out. */
static bool rank(struct show *s, const struct pk_instr_entry *entry) {
    struct pk_str copy = pk_arena_copy_str(&s->arena, entry->name);
    if (!copy.ptr) return false;
    if (!pk_vec_push(&s->by_heat, (struct pk_keyed){~entry->max, s->ranked_names.count})) return false;
    return pk_vec_push(&s->ranked_names, copy);
}

static void visit(void *context, const struct pk_instr_entry *entry) {
    struct show *s = context;
    const struct pk_instr_show_opts *opts = s->opts;
    if (!s->started) start(s);
    bool shown = opts->all_functions || entry->name_matches;
    if (opts->as_text && shown) {
        pk_instr_scan_put_text(s->scan, entry->record, s->out);
    } else if (opts->covered_only) {
        if (entry->max) put_name(s->out, "", entry->name, "\n");
    } else if (entry->is_pseudo) {
        if (!shown) return;
        show_heading(s, entry, PK_STR(""));
        pk_put_text(s->out,
                    entry->counters[0] == PK_INSTR_PSEUDO_HOT ? "    <PseudoHot>\n" : "    <PseudoWarm>\n");
    } else if (entry->max < opts->value_cutoff) {
        s->n_below_cutoff++;
        if (!opts->below_cutoff_only) return;
        put_name(s->out, "  ", entry->name, "");
        pk_printf(s->out, ": (Max = %" PRIu64 " Sum = %" PRIu64 ")\n", entry->max, entry->sum);
    } else if (!opts->below_cutoff_only) {
        if (opts->top_n || opts->hot_functions) s->out_of_memory |= !rank(s, entry);
        if (shown) show_function(s, entry);
    }
}

static void show_totals(struct show *s) {
    const struct pk_instr_facts *facts = &s->facts;
    uint64_t flags = facts->flags;
    if (flags & PK_INSTR_IR)
        pk_printf(s->out, "Instrumentation level: IR  entry_first = %d  instrument_loop_entries = %d\n",
                  (flags & PK_INSTR_ENTRY_FIRST) != 0, (flags & PK_INSTR_LOOP_ENTRIES) != 0);
    else
        pk_put_text(s->out, "Instrumentation level: Front-end\n");
    if (s->opts->all_functions || s->wanted.len) put_number(s->out, "Functions shown: ", s->n_shown, "\n");
    put_number(s->out, "Total functions: ", facts->n_functions, "\n");
    put_number(s->out, "Maximum function count: ", facts->max_first_count, "\n");
    put_number(s->out, "Maximum internal block count: ", facts->max_other_count, "\n");
    put_number(s->out, "Total number of blocks: ", facts->counts->n_counts, "\n");
    put_number(s->out, "Total count: ", facts->counts->total, "\n");
    unsigned cutoff = s->opts->value_cutoff;
    if (cutoff == 0) return;
    pk_printf(s->out, "Number of functions with maximum count (< %u): %" PRIu64 "\n", cutoff,
              s->n_below_cutoff);
    pk_printf(s->out, "Number of functions with maximum count (>= %u): %" PRIu64 "\n", cutoff,
              facts->n_functions - s->n_below_cutoff);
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
    const struct pk_instr_facts *facts = &s->facts;
    if (s->opts->binary_ids && (facts->n_binary_ids || facts->type == PK_FILE_INSTR_INDEXED)) {
        pk_put_text(s->out, "Binary IDs: \n");
        for (size_t b = 0; b < facts->n_binary_ids; b++) {
            struct pk_str id = facts->binary_ids[b];
            for (size_t i = 0; i < id.len; i++) pk_put_hex(s->out, (uint8_t)id.ptr[i], 2);
            pk_put_char(s->out, '\n');
        }
    }
    // For a raw file, LLVM prints the whole version word.
    uint64_t version = facts->version | (facts->type == PK_FILE_INSTR_RAW ? facts->flags : 0);
    if (s->opts->version) put_number(s->out, "Profile version: ", version, "\n");
}

static void show_traces(struct show *s) {
    pk_printf(s->out, "Temporal Profile Traces (samples=%zu seen=%" PRIu64 "):\n", s->facts.n_traces,
              s->facts.n_traces_seen);
    for (size_t t = 0; t < s->facts.n_traces; t++) {
        struct pk_instr_calls trace = pk_instr_scan_trace(s->scan, t);
        pk_printf(s->out, "  Temporal Profile Trace %zu (weight=%" PRIu64 " count=%zu):\n", t, trace.weight,
                  trace.length);
        for (size_t i = 0; i < trace.length; i++)
            put_name(s->out, "    ", pk_instr_scan_name_of(s->scan, trace.name_hashes[i]), "\n");
    }
}

static int compare_numbers(const void *a, const void *b) {
    return PK_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool show_summary(struct show *s, struct pk_error *err) {
    const struct pk_instr_show_opts *opts = s->opts;
    size_t n = opts->cutoffs ? opts->n_cutoffs : PK_N_DEFAULT_CUTOFFS;
    if (!opts->detailed_summary && !opts->hot_functions) n = 0;
    uint64_t *cutoffs =
        pk_arena_copy(&s->arena, opts->cutoffs ? opts->cutoffs : pk_default_cutoffs, n, sizeof *cutoffs);
    struct pk_cutoff *entries = pk_arena_array(&s->arena, struct pk_cutoff, n);
    if (!cutoffs || !entries) return pk_fail_nomem(err);
    qsort(cutoffs, n, sizeof *cutoffs, compare_numbers);
    if (n && !pk_histogram_cutoffs(s->facts.counts, cutoffs, n, entries)) return pk_fail_nomem(err);

    show_totals(s);
    if (!show_hottest(s, entries, n, err)) return false;
    for (unsigned i = 0; s->n_shown && i < PK_VALUE_KINDS; i++)
        if (opts->values[kinds_in_order[i]]) show_site_statistics(s, kinds_in_order[i]);
    if (opts->detailed_summary) pk_show_cutoffs(s->out, entries, n, s->facts.counts->n_counts);
    show_labels(s);
    if (opts->traces) show_traces(s);
    return true;
}

static bool show_records(struct show *s, struct pk_error *err) {
    const struct pk_instr_show_opts *opts = s->opts;
    // A call target may be named only further on in the file, so reports that name targets read all of it
    // first.
    if (opts->as_text || opts->traces || opts->values[PK_VALUE_CALL_TARGET] ||
        opts->values[PK_VALUE_VTABLE]) {
        if (!pk_instr_scan_load(s->scan, err)) return false;
        if (!pk_instr_scan_index_names(s->scan, err)) return false;
    }
    bool judges_each_function =
        opts->covered_only || opts->value_cutoff || opts->top_n || opts->hot_functions;
    struct pk_instr_visitor visitor = {
        .visit = visit,
        .context = s,
        .context_sensitive = opts->context_sensitive,
        .name_part = opts->all_functions ? PK_STR("") : s->wanted,
        .only_matching = !opts->all_functions && !judges_each_function,
        .wants_cutoffs = opts->detailed_summary || opts->hot_functions,
    };
    if (!pk_instr_scan_visit(s->scan, &visitor, err)) return false;
    if (!s->started) start(s);
    s->facts = pk_instr_scan_facts(s->scan); // now with the totals
    return !s->out_of_memory || pk_fail_nomem(err);
}

bool pk_instr_show(const char *path, const struct pk_instr_show_opts *opts, struct pk_buffer *out,
                   struct pk_error *err) {
    struct show s = {.opts = opts, .out = out, .scan = pk_instr_scan_open(path, true, err)};
    if (!s.scan) return false;
    s.wanted = pk_str_of(opts->function ? opts->function : "");
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) s.shows_values |= opts->values[kind];
    bool ok = show_records(&s, err);
    if (ok && !opts->as_text && !opts->covered_only) ok = show_summary(&s, err);

    pk_instr_scan_close(s.scan);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) pk_vec_deinit(&s.statistics[kind].n_sites_by_size);
    pk_vec_deinit(&s.by_heat);
    pk_vec_deinit(&s.ranked_names);
    pk_arena_deinit(&s.arena);
    return ok;
}
