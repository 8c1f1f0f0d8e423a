#include "instr/scan.h"

#include "base/search.h"
#include "instr/formats/read.h"
#include "instr/formats/skim.h"
#include "instr/formats/text_format.h"
#include "instr/merging/accumulator.h"

struct pk_instr_scan {
    const char *path;
    struct pk_input in;
    struct pk_instr_file file;
    bool is_loaded;
    pk_instr_profile *merged; /* or NULL */
    struct pk_map names;      /* by MD5: a pointer to a pk_str */

    struct pk_instr_visitor visitor;
    uint64_t searched_from, searched_to; /* file offsets between which the wanted name does not occur */
    struct pk_instr_summary summary;
    struct pk_skim skim;
};

static bool open_file(pk_instr_scan *scan, struct pk_error *err) {
    if (!pk_input_open(&scan->in, scan->path, err)) return false;
    if (!pk_filetype_of(&scan->in, &scan->file.type, err)) return false;
    if (scan->file.type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, PK_EMPTY_PROFILE_MESSAGE);
    return true;
}

pk_instr_scan *pk_instr_scan_open(const char *path, bool shows_damage, struct pk_error *err) {
    pk_instr_scan *scan = calloc(1, sizeof *scan);
    if (!scan) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    scan->path = path;
    scan->file.impossible_counts = shows_damage ? PK_IMPOSSIBLE_KEEP : PK_IMPOSSIBLE_REFUSE;
    if (open_file(scan, err)) return scan;
    pk_error_prefix(err, "%s", path);
    pk_instr_scan_close(scan);
    return NULL;
}

void pk_instr_scan_close(pk_instr_scan *scan) {
    if (!scan) return;
    pk_input_deinit(&scan->in);
    pk_instr_file_deinit(&scan->file);
    pk_instr_close(scan->merged);
    pk_map_deinit(&scan->names);
    pk_histogram_deinit(&scan->summary.counts);
    free(scan);
}

struct pk_instr_facts pk_instr_scan_facts(const pk_instr_scan *scan) {
    const struct pk_instr_file *file = &scan->file;
    return (struct pk_instr_facts){
        .type = file->type,
        .version = file->version,
        .flags = file->flags,
        .binary_ids = file->binary_ids.items,
        .n_binary_ids = file->binary_ids.count,
        .n_traces = file->traces.kept.count,
        .n_traces_seen = file->traces.n_seen,
        .n_functions = scan->summary.n_functions,
        .max_first_count = scan->summary.max_first_count,
        .max_other_count = scan->summary.max_other_count,
        .counts = &scan->summary.counts,
    };
}

/* ---- Visiting ---- */

/* The names of an indexed file lie in the input's window. One search through that clears a thousand of them,
 * at far less cost than a search of each. */
static const char *end_of_unmatched(void *context, struct pk_str name) {
    pk_instr_scan *scan = context;
    struct pk_str wanted = scan->visitor.name_part;
    const struct pk_input *in = &scan->in;
    size_t skip = (size_t)((const uint8_t *)name.ptr - in->window);
    struct pk_str rest = {name.ptr, in->window_size - skip};
    if (wanted.len == 0) return rest.ptr + rest.len;

    uint64_t start = in->window_offset + skip;
    if (start < scan->searched_from || start + name.len > scan->searched_to) {
        const char *found = pk_search(pk_cpu_level(), rest, wanted);
        scan->searched_from = start;
        scan->searched_to = start + (found ? (size_t)(found - name.ptr) + wanted.len - 1 : rest.len);
    }
    return rest.ptr + PK_MIN(scan->searched_to - start, rest.len);
}

static bool name_matches(pk_instr_scan *scan, struct pk_str name) {
    bool is_in_window = (uintptr_t)name.ptr - (uintptr_t)scan->in.window < scan->in.window_size;
    if (!is_in_window) return pk_str_contains(name, scan->visitor.name_part);
    return name.ptr + name.len > end_of_unmatched(scan, name);
}

static uint64_t largest_count(const struct pk_instr_record *record) {
    uint64_t max = 0;
    for (uint32_t i = 0; i < record->n_counters; i++) max = PK_MAX(max, record->counters[i]);
    return max;
}

/* It is inlined twice, as the registers that the totals need would slow down a visit without them. */
static PK_ALWAYS_INLINE void visit_record(pk_instr_scan *scan, const struct pk_instr_record *record,
                                          bool with_totals) {
    const struct pk_instr_visitor *visitor = &scan->visitor;
    bool is_ir = scan->file.flags & PK_INSTR_IR;
    if (is_ir && pk_record_is_context_sensitive(record) != visitor->context_sensitive) return;
    struct pk_record_totals totals = {0};
    if (with_totals)
        totals = pk_instr_summary_add(&scan->summary, record, visitor->wants_cutoffs);
    else
        totals.max = largest_count(record);
    struct pk_instr_entry entry = {
        .record = record,
        .name = record->name,
        .name_hash = record->name_hash,
        .hash = record->hash,
        .counters = record->counters,
        .n_counters = record->n_counters,
        .sum = totals.sum,
        .max = totals.max,
        .is_pseudo = pk_record_is_pseudo(record),
        .may_have_values = record->extras != NULL,
        .name_matches = visitor->name_part.len && name_matches(scan, record->name),
    };
    visitor->visit(visitor->context, &entry);
}

static void visit_with_totals(void *scan, const struct pk_instr_record *record) {
    visit_record(scan, record, true);
}

static void visit_without_totals(void *scan, const struct pk_instr_record *record) {
    visit_record(scan, record, false);
}

static bool read_file(pk_instr_scan *scan, struct pk_error *err) {
    return pk_instr_file_read(&scan->file, &scan->in, scan->file.type, err) || pk_fail_in(err, scan->path);
}

bool pk_instr_scan_visit(pk_instr_scan *scan, const struct pk_instr_visitor *visitor, struct pk_error *err) {
    scan->visitor = *visitor;
    scan->searched_from = scan->searched_to = 0;
    pk_histogram_deinit(&scan->summary.counts);
    scan->summary = (struct pk_instr_summary){0};
    scan->file.visit = visitor->skips_totals ? visit_without_totals : visit_with_totals;
    if (scan->is_loaded) {
        const pk_instr_records *records = scan->merged ? &scan->merged->records : &scan->file.records;
        for (size_t i = 0; i < records->count; i++) scan->file.visit(scan, &records->items[i]);
        return true;
    }

    scan->file.visit_context = scan;
    scan->skim = (struct pk_skim){end_of_unmatched, scan, &scan->summary};
    bool can_skim = visitor->only_matching && !visitor->context_sensitive && !visitor->wants_cutoffs;
    if (can_skim) scan->file.skim = &scan->skim;
    return read_file(scan, err);
}

/* ---- A file in memory ---- */

bool pk_instr_scan_load(pk_instr_scan *scan, struct pk_error *err) {
    scan->is_loaded = read_file(scan, err);
    return scan->is_loaded;
}

static bool add_loaded_file(struct pk_accumulator *acc, struct pk_instr_file *file, struct pk_error *err) {
    for (size_t i = 0; i < file->records.count; i++) {
        struct pk_instr_record *record = &file->records.items[i];
        const struct pk_name *name =
            pk_name_table_add(&acc->profile->names, record->name, record->name_hash, err);
        if (!name) return false;
        record->name = pk_name_text(name);
    }
    return pk_accumulator_add_file(acc, file, err) == PK_ADDED;
}

bool pk_instr_scan_merge(pk_instr_scan *scan, struct pk_error *err) {
    struct pk_accumulator acc;
    struct pk_merge_input input = {scan->path, 1};
    if (!pk_accumulator_init(&acc, &input, &(struct pk_instr_merge_opts){0}, err)) return false;
    bool is_added = add_loaded_file(&acc, &scan->file, err);
    scan->merged = pk_accumulator_finish(&acc, is_added, err);
    return scan->merged || pk_fail_in(err, scan->path);
}

struct pk_instr_calls pk_instr_scan_trace(const pk_instr_scan *scan, size_t index) {
    const struct pk_instr_trace *trace = &scan->file.traces.kept.items[index];
    return (struct pk_instr_calls){trace->weight, trace->name_hashes, trace->length};
}

static bool index_strings(struct pk_map *names, const pk_strs *strings) {
    for (size_t i = 0; i < strings->count; i++)
        if (!pk_map_put(names, pk_name_hash(strings->items[i]), (uintptr_t)&strings->items[i])) return false;
    return true;
}

bool pk_instr_scan_index_names(pk_instr_scan *scan, struct pk_error *err) {
    const struct pk_instr_file *file = &scan->file;
    if (!pk_map_reserve(&scan->names, file->records.count)) return pk_fail_nomem(err);
    if (!index_strings(&scan->names, &file->vtable_names)) return pk_fail_nomem(err);
    if (!index_strings(&scan->names, &file->target_names)) return pk_fail_nomem(err);
    for (size_t i = 0; i < file->records.count; i++) {
        const struct pk_instr_record *record = &file->records.items[i];
        if (!pk_map_put(&scan->names, record->name_hash, (uintptr_t)&record->name)) return pk_fail_nomem(err);
    }
    return true;
}

static struct pk_str name_in_map(const void *names, uint64_t name_hash) {
    const struct pk_str *name = (const void *)(uintptr_t)pk_map_get(names, name_hash);
    return name ? *name : PK_STR("");
}

struct pk_str pk_instr_scan_name_of(const pk_instr_scan *scan, uint64_t name_hash) {
    return name_in_map(&scan->names, name_hash);
}

void pk_instr_scan_put_text(const pk_instr_scan *scan, const pk_instr_record *record, struct pk_buffer *out) {
    pk_instr_text_write_record(out, record, (struct pk_namer){name_in_map, &scan->names});
}
