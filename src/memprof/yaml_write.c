/* Writes a heap profile as YAML, laid out as llvm-profdata does. */
#include "base/yaml_write.h"
#include "base/sort.h"
#include "memprof/printing.h"
#include "memprof/yaml.h"

enum {
    WRAP_COLUMN = 80,
    FRAME_INDENT = 14,
};

/* Between the items of { } or [ ], on a line that starts at `*line_start`. */
static void separate(struct pk_buffer *out, uint64_t *line_start, size_t indent) {
    pk_put_text(out, ", ");
    if (pk_buffer_position(out) - *line_start <= WRAP_COLUMN) return;
    pk_put_char(out, '\n');
    *line_start = pk_buffer_position(out);
    pk_put_repeated(out, ' ', indent);
}

static void put_guid(struct pk_buffer *out, uint64_t guid) {
    pk_put_text(out, "0x");
    pk_put_hex(out, guid, 1);
}

static void put_frame(struct pk_buffer *out, const pk_memprof *profile, struct pk_heap_frame frame) {
    (void)profile;
    uint64_t line_start = pk_buffer_position(out);
    pk_put_text(out, "          - { Function: ");
    put_guid(out, frame.guid);
    pk_put_text(out, ", LineOffset: ");
    pk_put_decimal(out, frame.line_offset);
    pk_put_text(out, ", Column: ");
    pk_put_decimal(out, frame.column);
    separate(out, &line_start, FRAME_INDENT);
    pk_put_text(out, frame.is_inlined ? "IsInlineFrame: true }\n" : "IsInlineFrame: false }\n");
}

static void show_list(struct pk_buffer *out, const char *lead, const char *key, const uint64_t *numbers,
                      size_t n, void (*put)(struct pk_buffer *, uint64_t)) {
    if (n == 0) return;
    uint64_t line_start = pk_buffer_position(out);
    pk_yaml_key(out, lead, key);
    pk_put_text(out, "[ ");
    size_t indent = pk_buffer_position(out) - line_start;
    for (size_t i = 0; i < n; i++) {
        if (i > 0) separate(out, &line_start, indent);
        put(out, numbers[i]);
    }
    pk_put_text(out, " ]\n");
}

static void show_stack(const struct pk_heap_printer *p, const char *key, uint32_t number) {
    struct pk_heap_stack stack = pk_heap_stack(p->profile, number);
    if (stack.depth == 0) {
        pk_yaml_key(p->out, "      - ", key);
        pk_put_text(p->out, "[]\n");
        return;
    }
    pk_put_text(p->out, "      - ");
    pk_put_text(p->out, key);
    pk_put_text(p->out, ":\n");
    for (size_t i = 0; i < stack.depth; i++) pk_heap_print_frame(p, stack.frames[i]);
}

static void show_allocation(const struct pk_heap_printer *p, const struct pk_heap_allocation *allocation) {
    show_stack(p, "Callstack", allocation->stack);
    pk_put_text(p->out, "        MemInfoBlock:\n");
    for (unsigned field = 0; field < PK_HEAP_FIELDS; field++) {
        if (!(p->profile->fields >> field & 1)) continue;
        pk_yaml_key(p->out, "          ", pk_heap_fields[field].name);
        pk_yaml_number(p->out, pk_heap_get(allocation->stats, field));
    }
}

static void show_head(const struct pk_heap_printer *p, const struct pk_heap_function *function) {
    pk_yaml_key(p->out, "  - ", "GUID");
    put_guid(p->out, function->guid);
    pk_put_char(p->out, '\n');
    if (function->allocations.count) pk_put_text(p->out, "    AllocSites:\n");
}

static void show_calls(const struct pk_heap_printer *p, const struct pk_heap_function *function) {
    if (function->calls.count) pk_put_text(p->out, "    CallSites:\n");
    for (size_t i = 0; i < function->calls.count; i++) {
        const struct pk_heap_call *call = &function->calls.items[i];
        show_stack(p, "Frames", call->stack);
        show_list(p->out, "        ", "CalleeGuids", call->callees, call->n_callees, put_guid);
    }
}

static bool show_functions(struct pk_buffer *out, const pk_memprof *profile) {
    static const struct pk_heap_style style = {put_frame, show_head, show_allocation, show_calls};
    if (profile->functions.count) pk_put_text(out, "HeapProfileRecords:\n");
    return pk_heap_print_functions(out, profile, &style);
}

static void show_data_record(struct pk_buffer *out, const struct pk_data_access *data,
                             const struct pk_data_record *record) {
    if (record->subject.kind == PK_DATA_SYMBOL) {
        pk_yaml_key(out, "    - ", "Symbol");
        pk_yaml_text(out, data->names.strings.items[record->subject.id]);
    } else {
        pk_yaml_key(out, "    - ", "Hash");
        pk_yaml_number(out, record->subject.id);
    }
    pk_yaml_key(out, "      ", "AccessCount");
    pk_yaml_number(out, record->subject.number);
    if (record->locations.count) pk_put_text(out, "      Locations:\n");
    for (size_t i = 0; i < record->locations.count; i++) {
        pk_yaml_key(out, "        - ", "FileName");
        pk_yaml_text(out, data->names.strings.items[record->locations.items[i].id]);
        pk_yaml_key(out, "          ", "Line");
        pk_yaml_number(out, record->locations.items[i].number);
    }
}

/* The most used come first. */
static bool show_data_records(struct pk_buffer *out, const struct pk_data_access *data,
                              struct pk_arena *arena) {
    size_t n = data->records.count;
    struct pk_keyed *order = pk_arena_array(arena, struct pk_keyed, n);
    for (size_t i = 0; order && i < n; i++)
        order[i] = (struct pk_keyed){~data->records.items[i].subject.number, i};
    if (!order || !pk_sort_keyed(order, n)) return false;
    if (n) pk_put_text(out, "  SampledRecords:\n");
    for (size_t i = 0; i < n; i++) show_data_record(out, data, &data->records.items[order[i].value]);
    return true;
}

static bool show_cold_symbols(struct pk_buffer *out, const struct pk_data_access *data,
                              struct pk_arena *arena) {
    size_t n = data->cold_symbols.count;
    struct pk_str *names = pk_arena_array(arena, struct pk_str, n);
    uint32_t *order = pk_arena_array(arena, uint32_t, n);
    for (size_t i = 0; names && i < n; i++) names[i] = data->names.strings.items[data->cold_symbols.items[i]];
    if (!names || !order || !pk_sort_strings(names, n, order)) return false;
    if (n) pk_put_text(out, "  KnownColdSymbols:\n");
    for (size_t i = 0; i < n; i++) {
        pk_put_text(out, "    - ");
        pk_yaml_text(out, names[order[i]]);
    }
    return true;
}

static int by_value(const void *a, const void *b) {
    return PK_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool show_data(struct pk_buffer *out, const struct pk_data_access *data) {
    struct pk_arena arena = {0};
    size_t n = data->cold_literals.count;
    uint64_t *hashes = pk_arena_copy(&arena, data->cold_literals.items, n, sizeof *hashes);
    pk_put_text(out, "DataAccessProfiles:\n");
    bool ok = hashes != NULL;
    if (ok) ok = show_data_records(out, data, &arena);
    if (ok) ok = show_cold_symbols(out, data, &arena);
    if (ok) {
        qsort(hashes, n, sizeof *hashes, by_value);
        show_list(out, "  ", "KnownColdStrHashes", hashes, n, pk_put_decimal);
    }
    pk_arena_deinit(&arena);
    return ok;
}

bool pk_heap_yaml_write(struct pk_buffer *out, const pk_memprof *profile) {
    bool has_data = !pk_data_access_is_empty(&profile->data);
    pk_put_text(out, has_data || profile->functions.count ? "---\n" : "---\n{}\n");
    if (!show_functions(out, profile)) return false;
    if (has_data && !show_data(out, &profile->data)) return false;
    pk_put_text(out, "...\n");
    return true;
}
