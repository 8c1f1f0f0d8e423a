#include "memprof/raw.h"

#include <stdio.h>

#define RAW_MAGIC UINT64_C(0xff6d70726f667281)

enum {
    BUILD_ID_ROOM = 32,
    HISTOGRAM_MANTISSA_BITS = 12,
};

static const struct raw_format {
    uint8_t version, n_fields;
    uint8_t histogram_entry_bytes; /* with 2, each is a small floating-point number */
    bool has_build_ids;
} raw_formats[] = {
    {1, PK_HEAP_FIELDS_OF_LLVM_15, 0, false},
    {2, PK_HEAP_FIELDS_OF_LLVM_16, 0, false},
    {3, PK_HEAP_FIELDS_OF_LLVM_16, 0, true},
    {4, PK_HEAP_FIELDS, 8, true},
    {5, PK_HEAP_FIELDS, 2, true},
};

struct reader {
    struct pk_heap_run *run;
    const struct raw_format *format;
    struct pk_str first_segments;      /* as the first dump stores them */
    struct pk_heap_stats *spare_stats; /* for the first dump, room for all */
    size_t n_spare_stats;
    struct pk_error *err;
};

static bool read_segments(struct reader *r, struct pk_cursor *c) {
    static const char *const what = "the segments";
    size_t start = c->pos;
    bool is_first = !r->first_segments.ptr;
    for (uint64_t n = pk_cursor_u64(c, what); n > 0; n--) {
        struct pk_heap_segment segment = {.start = pk_cursor_u64(c, what)};
        segment.end = pk_cursor_u64(c, what);
        segment.bias = pk_cursor_u64(c, what);
        uint64_t id_size = r->format->has_build_ids ? pk_cursor_u64(c, what) : 0;
        if (id_size > BUILD_ID_ROOM)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a build id is longer than its field");
        segment.build_id = (struct pk_str){(const char *)pk_cursor_take(c, BUILD_ID_ROOM, 1, what), id_size};
        if (c->failed) return false;
        if (is_first && !pk_vec_push(&r->run->segments, segment)) return pk_fail_nomem(r->err);
    }
    struct pk_str stored = {(const char *)c->bytes + start, c->pos - start};
    if (is_first) r->first_segments = stored;
    if (c->failed) return false;
    if (pk_str_equal(stored, r->first_segments)) return true;
    return pk_fail_at(r->err, PK_ERR_INCOMPATIBLE, c->origin + start,
                      "this dump has other segments than the first; give each process a file of its own");
}

static uint64_t histogram_entry(const struct raw_format *format, const uint8_t *entries, size_t index) {
    if (format->histogram_entry_bytes == 8) return pk_load_le64(entries + 8 * index);
    uint64_t packed = pk_load_le16(entries + 2 * index);
    return (packed & ((1u << HISTOGRAM_MANTISSA_BITS) - 1)) << (packed >> HISTOGRAM_MANTISSA_BITS);
}

/* `stats` has the new size already, but still its histogram of `n_earlier` entries. */
static bool add_histogram(struct reader *r, struct pk_heap_stats *stats, size_t n_earlier,
                          const uint8_t *entries, size_t n) {
    if (n > n_earlier) {
        uint64_t *grown = pk_arena_array(&r->run->arena, uint64_t, n);
        if (!grown) return pk_fail_nomem(r->err);
        if (n_earlier) memcpy(grown, stats->histogram, n_earlier * sizeof *grown);
        stats->histogram = grown;
    }
    bool saturated = false;
    for (size_t i = 0; i < n; i++)
        stats->histogram[i] =
            pk_add_saturating(stats->histogram[i], histogram_entry(r->format, entries, i), &saturated);
    return true;
}

static bool read_context(struct reader *r, struct pk_cursor *c) {
    static const char *const what = "the statistics";
    struct pk_heap_run *run = r->run;
    const struct pk_heap_field_format *last = &pk_heap_fields[r->format->n_fields - 1];
    struct pk_raw_context context = {.offset = pk_cursor_offset(c)};
    context.stack_id = pk_cursor_u64(c, what);
    const uint8_t *block = pk_cursor_take(c, 1, last->offset + last->size, what);
    if (!block) return false;
    struct pk_heap_stats found = {0};
    memcpy(found.block, block, last->offset + last->size);
    size_t n_entries = pk_heap_get(&found, PK_HEAP_HISTOGRAM_SIZE), n_earlier = 0;
    const uint8_t *entries =
        n_entries ? pk_cursor_take(c, n_entries, r->format->histogram_entry_bytes, "a histogram") : NULL;
    if (c->failed) return false;

    uint64_t number = pk_map_get(&run->context_by_id, context.stack_id);
    if (number) {
        context = run->contexts.items[number - 1];
        n_earlier = pk_heap_get(context.stats, PK_HEAP_HISTOGRAM_SIZE);
        pk_heap_stats_add(context.stats, &found);
    } else {
        bool has_spare = run->contexts.count < r->n_spare_stats;
        context.stats = has_spare ? &r->spare_stats[run->contexts.count]
                                  : pk_arena_array(&run->arena, struct pk_heap_stats, 1);
        if (!context.stats || !pk_vec_push(&run->contexts, context)) return pk_fail_nomem(r->err);
        *context.stats = found;
        if (!pk_map_put(&run->context_by_id, context.stack_id, run->contexts.count))
            return pk_fail_nomem(r->err);
    }
    if (!run->keep_histograms || !entries) return true;
    return add_histogram(r, context.stats, n_earlier, entries, n_entries);
}

static bool read_stack(struct reader *r, struct pk_cursor *c) {
    static const char *const what = "a call stack";
    struct pk_heap_run *run = r->run;
    uint64_t id = pk_cursor_u64(c, what), depth = pk_cursor_u64(c, what);
    struct pk_raw_stack stack = {pk_cursor_take(c, depth, 8, what), depth};
    if (!stack.addresses) return false;
    uint64_t number = pk_map_get(&run->stack_by_id, id);
    if (!number) {
        if (!pk_vec_push(&run->stacks, stack)) return pk_fail_nomem(r->err);
        return pk_map_put(&run->stack_by_id, id, run->stacks.count) || pk_fail_nomem(r->err);
    }
    const struct pk_raw_stack *known = &run->stacks.items[number - 1];
    if (known->depth == depth && memcmp(known->addresses, stack.addresses, 8 * depth) == 0) return true;
    return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: two call stacks have the id %" PRIu64, id);
}

static bool read_list(struct reader *r, struct pk_cursor *c,
                      bool (*read_item)(struct reader *, struct pk_cursor *)) {
    for (uint64_t n = pk_cursor_u64(c, "the size of a list"); n > 0; n--)
        if (!read_item(r, c)) return false;
    return !c->failed;
}

/* Growing step by step would take as long as reading. Later dumps mostly repeat the first one's stacks. */
static bool reserve_for_first_dump(struct reader *r, struct pk_cursor contexts) {
    struct pk_heap_run *run = r->run;
    if (r->spare_stats || pk_cursor_left(&contexts) < 8) return true;
    const struct pk_heap_field_format *last = &pk_heap_fields[r->format->n_fields - 1];
    uint64_t claimed = pk_cursor_u64(&contexts, "the size of a list");
    size_t n = (size_t)PK_MIN(claimed, pk_cursor_left(&contexts) / (8u + last->offset + last->size));
    r->spare_stats = pk_arena_array(&run->arena, struct pk_heap_stats, n);
    r->n_spare_stats = n;
    if (!r->spare_stats || !pk_vec_reserve(&run->contexts, n) || !pk_vec_reserve(&run->stacks, n))
        return pk_fail_nomem(r->err);
    if (!pk_map_reserve(&run->context_by_id, n) || !pk_map_reserve(&run->stack_by_id, n))
        return pk_fail_nomem(r->err);
    return true;
}

static bool read_version(struct reader *r, struct pk_cursor *c) {
    uint64_t start = c->pos, magic = pk_cursor_u64(c, "the header");
    if (!c->failed && magic != RAW_MAGIC)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, start,
                          "damaged: what follows the profile is not another profile");
    uint64_t version = pk_cursor_u64(c, "the header");
    if (c->failed) return false;
    if (r->format && version != r->format->version)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, start + 8, "damaged: the dumps differ in their version");
    for (size_t i = 0; i < PK_COUNT_OF(raw_formats); i++)
        if (raw_formats[i].version == version) r->format = &raw_formats[i];
    if (!r->format)
        return pk_fail_at(r->err, PK_ERR_UNSUPPORTED, start + 8,
                          "raw MemProf version %" PRIu64
                          " is not one of 1 to 5: the file is damaged, or needs a newer profkit",
                          version);
    r->run->version = r->format->version;
    r->run->n_fields = r->format->n_fields;
    r->run->has_build_ids = r->format->has_build_ids;
    return true;
}

static bool read_dump(struct reader *r, struct pk_cursor *file) {
    size_t start = file->pos;
    if (!read_version(r, file)) return false;
    uint64_t size = pk_cursor_u64(file, "the header"), offsets[3];
    for (size_t i = 0; i < PK_COUNT_OF(offsets); i++) offsets[i] = pk_cursor_u64(file, "the header");
    if (file->failed) return false;
    if (offsets[0] < file->pos - start || offsets[1] < offsets[0] || offsets[2] < offsets[1] ||
        size < offsets[2])
        return pk_fail_at(r->err, PK_ERR_MALFORMED, start, "damaged: the header's offsets are out of order");
    file->pos = start;
    struct pk_cursor dump = pk_cursor_part(file, size, "the dump");
    pk_cursor_take(&dump, offsets[0], 1, "the header");
    struct pk_cursor segments = pk_cursor_part(&dump, offsets[1] - offsets[0], "their section");
    struct pk_cursor contexts = pk_cursor_part(&dump, offsets[2] - offsets[1], "their section");
    if (dump.failed) return false;
    if (!read_segments(r, &segments)) return false;
    if (!reserve_for_first_dump(r, contexts)) return false;
    if (!read_list(r, &contexts, read_context)) return false;
    return read_list(r, &dump, read_stack);
}

bool pk_heap_run_read(struct pk_heap_run *run, struct pk_input *in, struct pk_error *err) {
    struct pk_str bytes;
    if (!pk_input_all(in, &bytes, err)) return false;
    struct pk_cursor file = pk_cursor_over(bytes.ptr, bytes.len, err);
    struct reader r = {.run = run, .err = err};
    while (pk_cursor_left(&file))
        if (!read_dump(&r, &file)) return false;
    for (size_t i = 0; i < run->contexts.count; i++) {
        uint64_t number = pk_map_get(&run->stack_by_id, run->contexts.items[i].stack_id);
        if (number) run->contexts.items[i].stack = run->stacks.items[number - 1];
    }
    return true;
}

struct pk_heap_id_text pk_heap_id_text(struct pk_str build_id) {
    struct pk_heap_id_text id = {"none"};
    for (size_t i = 0; i < PK_MIN(build_id.len, sizeof id.text / 2); i++)
        snprintf(id.text + 2 * i, 3, "%02x", (uint8_t)build_id.ptr[i]);
    return id;
}

void pk_heap_run_deinit(struct pk_heap_run *run) {
    pk_vec_deinit(&run->segments);
    pk_vec_deinit(&run->contexts);
    pk_vec_deinit(&run->stacks);
    pk_map_deinit(&run->context_by_id);
    pk_map_deinit(&run->stack_by_id);
    pk_arena_deinit(&run->arena);
    pk_input_deinit(&run->input);
}
