/* Reads a heap profile in YAML. Keys may come in any order, so a function's GUID is filled into its entries
 * at its end. */
#include "base/lines.h"
#include "base/utf8.h"
#include "memprof/yaml.h"
#include "memprof/yaml_abridge.h"
#include "memprof/yaml_walk.h"

/* Each `read_value` function is told the key by its index in `keys`. */
#define MAPPING(what, keys, n_required, read_value)                                                          \
    &(const struct pk_yaml_mapping){what, keys, PK_COUNT_OF(keys), n_required, read_value}

struct reader {
    struct pk_yaml yaml;
    pk_memprof *profile;
    const char *field_names[PK_HEAP_FIELDS];
    struct pk_abridged_yaml abridged;
    size_t n_runs_used;
    size_t piece, next_run; /* where the next run is, if that piece has more */
    /* The things being read. */
    uint64_t guid;
    struct pk_heap_frame frame;
    PK_VEC(uint32_t) frames;
    PK_VEC(uint64_t) callees;
    struct pk_heap_stats *stats;
    struct pk_data_fact subject, location;
};

static bool read_guid(struct reader *r, uint64_t *guid) {
    struct pk_str text;
    if (!pk_yaml_scalar(&r->yaml, &text)) return false;
    if (pk_str_starts_with(text, PK_STR("0x")) || pk_str_starts_with(text, PK_STR("0X")))
        return pk_yaml_unsigned(&r->yaml, UINT64_MAX, guid);
    if (strspn(text.ptr, "0123456789") == text.len)
        return pk_yaml_fail(&r->yaml, PK_ERR_MALFORMED,
                            "'%s' is neither a function's name nor a GUID in hexadecimal, with 0x",
                            pk_excerpt(text).text);
    *guid = pk_name_hash(pk_heap_canonical_name(text));
    return true;
}

static bool read_frame_value(void *context, unsigned key) {
    struct reader *r = context;
    if (key == 0) return read_guid(r, &r->frame.guid);
    if (key == 3) return pk_yaml_bool(&r->yaml, &r->frame.is_inlined);
    uint64_t number;
    if (!pk_yaml_unsigned(&r->yaml, UINT32_MAX, &number)) return false;
    *(key == 1 ? &r->frame.line_offset : &r->frame.column) = (uint32_t)number;
    return true;
}

static bool add_frame(struct reader *r, struct pk_heap_frame frame) {
    if (r->frames.count == PK_HEAP_MAX_DEPTH)
        return pk_yaml_fail(&r->yaml, PK_ERR_LIMIT, "a call stack has more than %d frames",
                            PK_HEAP_MAX_DEPTH);
    uint32_t number = pk_heap_intern_frame(r->profile, frame);
    if (number == PK_NO_ID || !pk_vec_push(&r->frames, number)) return pk_fail_nomem(r->yaml.err);
    return true;
}

static bool read_frame(void *context) {
    static const char *const keys[] = {"Function", "LineOffset", "Column", "IsInlineFrame"};
    struct reader *r = context;
    if (!pk_yaml_mapping(&r->yaml, MAPPING("a frame", keys, 4, read_frame_value), r)) return false;
    return add_frame(r, r->frame);
}

static bool stage_with_frames(struct reader *r, struct pk_heap_entry entry) {
    entry.call.stack = pk_heap_intern_stack(r->profile, r->frames.items, r->frames.count);
    r->frames.count = 0;
    return pk_heap_stage_entry(r->profile, entry, r->yaml.err);
}

/* The run of allocations or calls that the current item stands in for, or NULL. */
static const struct pk_printed_run *take_run(struct reader *r, bool of_calls) {
    const yaml_event_t *event = &r->yaml.event;
    if (r->n_runs_used == r->abridged.n_runs || event->type != YAML_SCALAR_EVENT) return NULL;
    for (; r->next_run == r->abridged.pieces[r->piece].runs.count; r->next_run = 0) r->piece++;
    const struct pk_printed_run *run = &r->abridged.pieces[r->piece].runs.items[r->next_run];
    if (event->start_mark.line != run->line || (run->fields == 0) != of_calls) return NULL;
    if (strcmp((const char *)event->data.scalar.value, PK_ITEMS_STAND_IN) != 0) return NULL;
    r->next_run++;
    r->n_runs_used++;
    return run;
}

/* Frames get their numbers in the order of the text, as they would without abridging. False when memory is
 * out. */
static bool add_printed_frames(struct reader *r, const struct pk_printed_item *item) {
    struct pk_abridged_piece *piece = &r->abridged.pieces[r->piece];
    if (!pk_vec_reserve(&r->frames, item->depth)) return false;
    for (size_t i = 0; i < item->depth; i++) {
        struct pk_printed_frame *printed = &piece->frames.items[piece->uses.items[item->first_frame + i]];
        if (printed->number == PK_NO_ID) printed->number = pk_heap_intern_frame(r->profile, printed->frame);
        if (printed->number == PK_NO_ID) return false;
        r->frames.items[r->frames.count++] = printed->number;
    }
    return true;
}

static bool stage_run(struct reader *r, const struct pk_printed_run *run) {
    const struct pk_printed_item *items = r->abridged.pieces[r->piece].items.items + run->first_item;
    r->profile->stage.fields |= run->fields;
    for (size_t i = 0; i < run->n_items; i++) {
        struct pk_heap_entry entry = {.is_call = run->fields == 0};
        if (!entry.is_call) {
            entry.stats = pk_arena_copy(&r->profile->arena, &items[i].stats, 1, sizeof *entry.stats);
            if (!entry.stats) return pk_fail_nomem(r->yaml.err);
        }
        if (!add_printed_frames(r, &items[i])) return pk_fail_nomem(r->yaml.err);
        if (!stage_with_frames(r, entry)) return false;
    }
    return true;
}

static bool read_statistic(void *context, unsigned field) {
    struct reader *r = context;
    uint64_t value;
    if (!pk_yaml_unsigned(&r->yaml, pk_heap_fields[field].size == 8 ? UINT64_MAX : UINT32_MAX, &value))
        return false;
    pk_heap_set(r->stats, field, value);
    r->profile->stage.fields |= 1u << field;
    return true;
}

static bool read_allocation_value(void *context, unsigned key) {
    struct reader *r = context;
    return key == 0
               ? pk_yaml_sequence(&r->yaml, read_frame, r)
               : pk_yaml_mapping(&r->yaml, MAPPING("a MemInfoBlock", r->field_names, 0, read_statistic), r);
}

static bool read_allocation(void *context) {
    static const char *const keys[] = {"Callstack", "MemInfoBlock"};
    struct reader *r = context;
    const struct pk_printed_run *run = take_run(r, false);
    if (run) return stage_run(r, run);
    r->stats = pk_arena_array(&r->profile->arena, struct pk_heap_stats, 1);
    if (!r->stats) return pk_fail_nomem(r->yaml.err);
    if (!pk_yaml_mapping(&r->yaml, MAPPING("an allocation", keys, 2, read_allocation_value), r)) return false;
    return stage_with_frames(r, (struct pk_heap_entry){.stats = r->stats});
}

static bool read_callee(void *context) {
    struct reader *r = context;
    uint64_t guid;
    if (!read_guid(r, &guid)) return false;
    return pk_vec_push(&r->callees, guid) || pk_fail_nomem(r->yaml.err);
}

static bool read_call_value(void *context, unsigned key) {
    struct reader *r = context;
    return pk_yaml_sequence(&r->yaml, key == 0 ? read_frame : read_callee, r);
}

static bool read_call(void *context) {
    static const char *const keys[] = {"Frames", "CalleeGuids"};
    struct reader *r = context;
    const struct pk_printed_run *run = take_run(r, true);
    if (run) return stage_run(r, run);
    r->callees.count = 0;
    if (!pk_yaml_mapping(&r->yaml, MAPPING("a call site", keys, 1, read_call_value), r)) return false;
    struct pk_heap_call call = {
        .n_callees = (uint32_t)r->callees.count,
        .callees = pk_arena_copy(&r->profile->arena, r->callees.items, r->callees.count, sizeof(uint64_t))};
    return call.callees ? stage_with_frames(r, (struct pk_heap_entry){.call = call, .is_call = true})
                        : pk_fail_nomem(r->yaml.err);
}

static bool read_function_value(void *context, unsigned key) {
    struct reader *r = context;
    return key == 0 ? read_guid(r, &r->guid)
                    : pk_yaml_sequence(&r->yaml, key == 1 ? read_allocation : read_call, r);
}

static bool read_function(void *context) {
    static const char *const keys[] = {"GUID", "AllocSites", "CallSites"};
    struct reader *r = context;
    struct pk_heap_stage *stage = &r->profile->stage;
    size_t first = stage->entries.count;
    if (!pk_heap_stage_entry(r->profile, (struct pk_heap_entry){0}, r->yaml.err)) return false;
    if (!pk_yaml_mapping(&r->yaml, MAPPING("a function", keys, 1, read_function_value), r)) return false;
    for (size_t i = first; i < stage->entries.count; i++) stage->entries.items[i].guid = r->guid;
    return true;
}

static bool intern_name(struct reader *r, struct pk_str name, uint64_t *number) {
    if (memchr(name.ptr, 1, name.len))
        return pk_yaml_fail(&r->yaml, PK_ERR_MALFORMED,
                            "a name cannot hold the byte 1, which separates names");
    *number = pk_intern(&r->profile->data.names, name);
    return *number != PK_NO_ID || pk_fail_nomem(r->yaml.err);
}

static bool read_symbol(struct reader *r, uint64_t *number) {
    struct pk_str name;
    if (!pk_yaml_scalar(&r->yaml, &name)) return false;
    if (name.len == 0) return pk_yaml_fail(&r->yaml, PK_ERR_MALFORMED, "a symbol's name is empty");
    return intern_name(r, pk_data_canonical_name(name), number);
}

static bool stage_fact(struct reader *r, struct pk_data_fact fact) {
    return pk_vec_push(&r->profile->stage.data, fact) || pk_fail_nomem(r->yaml.err);
}

static bool read_location_value(void *context, unsigned key) {
    struct reader *r = context;
    if (key == 1) return pk_yaml_unsigned(&r->yaml, UINT32_MAX, &r->location.number);
    struct pk_str file;
    if (!pk_yaml_scalar(&r->yaml, &file)) return false;
    return intern_name(r, file, &r->location.id);
}

static bool read_location(void *context) {
    static const char *const keys[] = {"FileName", "Line"};
    struct reader *r = context;
    r->location = (struct pk_data_fact){.kind = PK_DATA_LOCATION};
    if (!intern_name(r, PK_STR(""), &r->location.id)) return false;
    if (!pk_yaml_mapping(&r->yaml, MAPPING("a location", keys, 0, read_location_value), r)) return false;
    return stage_fact(r, r->location);
}

/* A symbol outranks a hash. */
static bool read_sampled_value(void *context, unsigned key) {
    struct reader *r = context;
    uint64_t hash;
    switch (key) {
    case 0: return pk_yaml_unsigned(&r->yaml, UINT64_MAX, &r->subject.number);
    case 1: r->subject.kind = PK_DATA_SYMBOL; return read_symbol(r, &r->subject.id);
    case 2:
        return pk_yaml_unsigned(&r->yaml, UINT64_MAX,
                                r->subject.kind == PK_DATA_SYMBOL ? &hash : &r->subject.id);
    default: return pk_yaml_sequence(&r->yaml, read_location, r);
    }
}

static bool read_sampled(void *context) {
    static const char *const keys[] = {"AccessCount", "Symbol", "Hash", "Locations"};
    struct reader *r = context;
    size_t index = r->profile->stage.data.count;
    r->subject = (struct pk_data_fact){.kind = PK_DATA_LITERAL};
    if (!stage_fact(r, r->subject)) return false;
    if (!pk_yaml_mapping(&r->yaml, MAPPING("a sampled record", keys, 1, read_sampled_value), r)) return false;
    r->profile->stage.data.items[index] = r->subject;
    return true;
}

static bool read_cold_symbol(void *context) {
    struct pk_data_fact fact = {.kind = PK_DATA_COLD_SYMBOL};
    return read_symbol(context, &fact.id) && stage_fact(context, fact);
}

static bool read_cold_literal(void *context) {
    struct reader *r = context;
    struct pk_data_fact fact = {.kind = PK_DATA_COLD_LITERAL};
    return pk_yaml_unsigned(&r->yaml, UINT64_MAX, &fact.id) && stage_fact(r, fact);
}

static bool read_data_value(void *context, unsigned key) {
    static pk_yaml_item_fn *const readers[] = {read_sampled, read_cold_symbol, read_cold_literal};
    struct reader *r = context;
    return pk_yaml_sequence(&r->yaml, readers[key], r);
}

static bool read_profile_value(void *context, unsigned key) {
    static const char *const keys[] = {"SampledRecords", "KnownColdSymbols", "KnownColdStrHashes"};
    struct reader *r = context;
    return key == 0 ? pk_yaml_sequence(&r->yaml, read_function, r)
                    : pk_yaml_mapping(&r->yaml, MAPPING("DataAccessProfiles", keys, 0, read_data_value), r);
}

static bool read_profile(void *context) {
    static const char *const keys[] = {"HeapProfileRecords", "DataAccessProfiles"};
    struct reader *r = context;
    return pk_yaml_mapping(&r->yaml, MAPPING("a heap profile", keys, 0, read_profile_value), r);
}

/* YAML lets each document start with a byte order mark, and libyaml only the first. */
static bool read_text(struct reader *r, struct pk_str text, struct pk_error *err) {
    pk_heap_begin_input(r->profile);
    // Profiles written by hand leave out the statistics that are zero.
    r->profile->stage.fields = PK_HEAP_HOTNESS_FIELDS;
    r->profile->stage.compiler_fields = PK_HEAP_FIELDS;
    r->frames.count = r->n_runs_used = 0;
    struct pk_buffer copy = {0};
    bool ok = pk_lines_drop_boms(&text, &copy, err);
    if (ok) ok = pk_yaml_documents(&r->yaml, text, read_profile, r, err);
    pk_buffer_deinit(&copy);
    return ok;
}

/* False if the real text must be read instead, as it is for any error. */
static bool read_abridged(struct reader *r, struct pk_str text, unsigned n_threads, struct pk_error *err) {
    if (!pk_yaml_abridge(&r->abridged, text, n_threads) || r->abridged.n_runs == 0) return false;
    if (!read_text(r, pk_buffer_str(&r->abridged.text), err)) return false;
    return r->n_runs_used == r->abridged.n_runs;
}

bool pk_heap_yaml_read(pk_memprof *profile, struct pk_input *in, unsigned n_threads, struct pk_error *err) {
    struct pk_str text;
    if (!pk_input_all(in, &text, err)) return false;
    struct reader r = {.profile = profile};
    for (unsigned field = 0; field < PK_HEAP_FIELDS; field++)
        r.field_names[field] = pk_heap_fields[field].name;
    bool ok = read_abridged(&r, text, n_threads, err);
    pk_abridged_yaml_deinit(&r.abridged);
    if (!ok) ok = read_text(&r, text, err);
    pk_vec_deinit(&r.frames);
    pk_vec_deinit(&r.callees);
    return ok;
}
