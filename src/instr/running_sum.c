/* The stored form of a running sum. Reading it makes a pk_instr_file, which is added as any input is. */
#include "instr/running_sum.h"

#include "instr/formats/intermediate.h"
#include "instr/formats/value_data.h"
#include "instr/merging/resume.h"

static pk_strs strings_of(const struct pk_interner *interner) {
    return (pk_strs){.items = interner->strings.items, .count = interner->strings.count};
}

static void write_strings(struct pk_buffer *out, pk_strs strings) {
    pk_put_uleb(out, strings.count);
    for (size_t i = 0; i < strings.count; i++) pk_put_sized_str(out, strings.items[i]);
}

static void write_numbers(struct pk_buffer *out, const uint64_t *numbers, size_t n) {
    pk_put_uleb(out, n);
    for (size_t i = 0; i < n; i++) pk_put_uleb(out, numbers[i]);
}

static void write_names_without_records(struct pk_buffer *out, const pk_instr_profile *sum) {
    size_t n_names = sum->names.by_hash.count;
    for (size_t i = 0; i < sum->records.count; i++) n_names -= !sum->records.items[i].follows;
    pk_put_uleb(out, n_names);
    for (size_t slot = 0; n_names > 0 && slot < sum->names.by_hash.capacity; slot++) {
        const struct pk_name *name = pk_name_in_slot(&sum->names, slot);
        if (name && !name->first_record) pk_put_sized_str(out, pk_name_text(name));
    }
}

static void write_record(struct pk_buffer *out, const struct pk_instr_record *record) {
    const struct pk_instr_extras *extras = record->extras;
    pk_put_sized_str(out, record->name);
    pk_put_le64(out, record->hash);
    write_numbers(out, record->counters, record->n_counters);
    pk_put_char(out, (char)(extras != NULL));
    if (!extras) return;
    pk_put_sized_str(out, (struct pk_str){(const char *)extras->bitmap, extras->bitmap_size});
    write_numbers(out, extras->uniform, extras->uniform ? record->n_counters : 0);
    pk_value_block_write(out, record);
}

void pk_running_sum_write(struct pk_buffer *out, const pk_instr_profile *sum) {
    pk_put_le64(out, sum->flags);
    pk_put_le64(out, pk_intermediate_mark(&sum->origin));
    write_strings(out, strings_of(&sum->binary_ids));
    write_strings(out, strings_of(&sum->vtable_names));
    write_names_without_records(out, sum);
    pk_put_uleb(out, sum->traces.n_seen);
    pk_put_uleb(out, sum->traces.kept.count);
    for (size_t i = 0; i < sum->traces.kept.count; i++) {
        const struct pk_instr_trace *trace = &sum->traces.kept.items[i];
        pk_put_uleb(out, trace->weight);
        write_numbers(out, trace->name_hashes, trace->length);
    }
    pk_put_uleb(out, sum->records.count);
    for (size_t i = 0; i < sum->records.count; i++) write_record(out, &sum->records.items[i]);
}

struct reader {
    struct pk_cursor *c;
    struct pk_instr_file file;
    struct pk_name_table *names;
    struct pk_flat_sites sites;
};

static bool has_memory(struct reader *r, bool is_allocated) {
    return is_allocated || pk_cursor_fail(r->c, PK_ERR_NOMEM, "out of memory");
}

/* Each item of a list takes a byte or more. Zero after a failure. */
static uint32_t read_count(struct reader *r) {
    uint64_t n = pk_cursor_uleb(r->c, "a list");
    if (n <= PK_MIN(pk_cursor_left(r->c), UINT32_MAX)) return (uint32_t)n;
    pk_cursor_set_error(r->c, PK_ERR_MALFORMED, "damaged: a list is longer than the file");
    return 0;
}

static bool read_origin(struct reader *r, struct pk_origin *origin) {
    uint64_t mark = pk_cursor_u64(r->c, "the origin");
    if (r->c->failed) return false;
    if (pk_intermediate_read_mark(mark, origin, r->c->err)) return true;
    return pk_cursor_fail(r->c, PK_ERR_MALFORMED, "damaged: the origin is impossible");
}

static bool read_strings(struct reader *r, pk_strs *strings) {
    for (uint32_t n = read_count(r); n > 0; n--)
        if (!has_memory(r, pk_vec_push(strings, pk_cursor_sized_str(r->c, "a label")))) return false;
    return !r->c->failed;
}

/* NULL on failure. */
static uint64_t *read_numbers(struct reader *r, uint32_t *n) {
    *n = read_count(r);
    uint64_t *numbers = pk_arena_array(&r->file.arena, uint64_t, *n);
    if (!has_memory(r, numbers != NULL)) return NULL;
    for (uint32_t i = 0; i < *n; i++) numbers[i] = pk_cursor_uleb(r->c, "a number");
    return r->c->failed ? NULL : numbers;
}

static const struct pk_name *read_name(struct reader *r) {
    struct pk_str text = pk_cursor_sized_str(r->c, "a name");
    return r->c->failed ? NULL : pk_name_table_add(r->names, text, pk_name_hash(text), r->c->err);
}

static bool read_trace(struct reader *r) {
    struct pk_instr_trace trace = {.weight = pk_cursor_uleb(r->c, "a trace")};
    uint32_t length;
    trace.name_hashes = read_numbers(r, &length);
    trace.length = length;
    return trace.name_hashes && has_memory(r, pk_vec_push(&r->file.traces.kept, trace));
}

static bool read_extras(struct reader *r, struct pk_instr_record *record) {
    struct pk_arena *arena = &r->file.arena;
    struct pk_str bitmap = pk_cursor_sized_str(r->c, "a bitmap");
    struct pk_value_census census;
    uint32_t n_uniform;
    uint64_t *uniform = read_numbers(r, &n_uniform);
    r->sites.sizes.count = r->sites.values.count = 0;
    if (!uniform || !pk_value_block_read(r->c, &r->sites, &census)) return false;
    if (bitmap.len > UINT32_MAX || (n_uniform && n_uniform != record->n_counters))
        return pk_cursor_fail(r->c, PK_ERR_MALFORMED, "damaged: a function's parts differ in size");

    uint8_t *bits = pk_record_add_bitmap(record, (uint32_t)bitmap.len, arena);
    if (!bits) return has_memory(r, false);
    memcpy(bits, bitmap.ptr, bitmap.len);
    record->extras->uniform = n_uniform ? uniform : NULL;
    struct pk_site_walk walk = pk_site_walk_start(&r->sites);
    return has_memory(r, pk_record_take_sites(record, census.n_sites, &walk, arena));
}

static bool read_record(struct reader *r) {
    const struct pk_name *name = read_name(r);
    if (!name) return false;
    struct pk_instr_record record = {.name = pk_name_text(name), .name_hash = name->hash};
    record.hash = pk_cursor_u64(r->c, "a function");
    record.counters = read_numbers(r, &record.n_counters);
    if (record.n_counters == 0)
        return pk_cursor_fail(r->c, PK_ERR_MALFORMED, "damaged: a function has no counters");
    bool has_extras = pk_cursor_u8(r->c, "a function");
    if (r->c->failed) return false;
    if (has_extras && !read_extras(r, &record)) return false;
    return has_memory(r, pk_vec_push(&r->file.records, record));
}

static bool read_contents(struct reader *r) {
    if (!read_strings(r, &r->file.binary_ids)) return false;
    if (!read_strings(r, &r->file.vtable_names)) return false;
    for (uint32_t n = read_count(r); n > 0; n--)
        if (!read_name(r)) return false;
    r->file.traces.n_seen = pk_cursor_uleb(r->c, "the traces");
    for (uint32_t n = read_count(r); n > 0; n--)
        if (!read_trace(r)) return false;
    for (uint32_t n = read_count(r); n > 0; n--)
        if (!read_record(r)) return false;
    return !r->c->failed;
}

pk_instr_profile *pk_running_sum_read(struct pk_cursor *c) {
    static const struct pk_merge_input stored = {"the stored sum", 1};
    struct pk_instr_merge_opts opts = {
        .max_traces = PK_NONE - 1, .max_trace_length = PK_NONE - 1, .intermediate = true};
    struct pk_accumulator acc;
    if (!pk_accumulator_init(&acc, &stored, &opts, c->err)) return NULL;
    struct reader r = {.c = c, .file.flags = pk_cursor_u64(c, "the flags"), .names = &acc.profile->names};
    struct pk_origin origin;
    bool ok = read_origin(&r, &origin);
    if (ok) ok = read_contents(&r);
    if (ok) ok = pk_accumulator_add_sum(&acc, &r.file, stored.path, origin, c->err);
    pk_instr_file_deinit(&r.file);
    pk_flat_sites_deinit(&r.sites);
    return pk_accumulator_finish(&acc, ok, c->err);
}
