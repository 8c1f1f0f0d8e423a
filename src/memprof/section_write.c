/* Writes the MemProf section of an indexed profile, of any version. */
#include <errno.h>

#include "base/blake3.h"
#include "base/bucket_order.h"
#include "memprof/section.h"

struct writer {
    const pk_memprof *profile;
    unsigned version;
    uint8_t schema[PK_HEAP_FIELDS];
    size_t n_fields;
    struct pk_heap_usage usage;
    uint64_t *stack_keys; /* by number: the hash, or the position in the tree */
    uint64_t start, offsets[PK_HEAP_MAX_OFFSETS];
    struct pk_buffer *out;
    struct pk_arena arena;
};

struct table {
    size_t n_items;
    bool has_key_size;
    uint64_t (*key)(const struct writer *w, size_t item);
    void (*write)(const struct writer *w, size_t item);
};

static uint64_t position(const struct writer *w) {
    return w->start + w->out->size;
}

static void patch(struct pk_buffer *out, size_t at, uint64_t word) {
    if (!out->failure) pk_store_le64(out->bytes + at, word);
}

static void write_item(const struct writer *w, const struct table *table, size_t item) {
    uint64_t key = table->key(w, item);
    pk_put_le64(w->out, key); // as its hash
    if (table->has_key_size) pk_put_le64(w->out, sizeof key);
    size_t size_at = w->out->size;
    pk_put_le64(w->out, 0);
    pk_put_le64(w->out, key);
    table->write(w, item);
    patch(w->out, size_at, w->out->size - size_at - 16);
}

static void write_buckets(const struct writer *w, const struct table *table,
                          const struct pk_bucket_order *chains, uint64_t *offsets) {
    for (size_t bucket = 0; bucket < chains->n_buckets; bucket++) {
        size_t n = chains->starts[bucket + 1] - chains->starts[bucket];
        if (n == 0) continue;
        if (n > UINT16_MAX) w->out->failure = EOVERFLOW;
        offsets[bucket] = position(w);
        pk_put_le16(w->out, (uint16_t)n);
        for (size_t i = 0; i < n; i++) write_item(w, table, chains->items[chains->starts[bucket] + i]);
    }
}

/* False when memory is out. */
static bool write_table(struct writer *w, const struct table *table, uint64_t *index_offset) {
    uint32_t *hashes = pk_arena_array(&w->arena, uint32_t, table->n_items);
    if (!hashes) return false;
    for (size_t i = 0; i < table->n_items; i++) hashes[i] = (uint32_t)table->key(w, i);
    struct pk_bucket_order chains;
    uint64_t *offsets = pk_bucket_order_init(&chains, hashes, NULL, table->n_items, 1)
                            ? pk_arena_array(&w->arena, uint64_t, chains.n_buckets)
                            : NULL;
    if (offsets) {
        pk_bucket_order_settle(&chains, 0, chains.n_buckets);
        write_buckets(w, table, &chains, offsets);
        pk_put_repeated(w->out, 0, -position(w) % 8);
        *index_offset = position(w);
        pk_put_le64(w->out, chains.n_buckets);
        pk_put_le64(w->out, table->n_items);
        for (size_t i = 0; i < chains.n_buckets; i++) pk_put_le64(w->out, offsets[i]);
    }
    pk_bucket_order_deinit(&chains);
    return offsets != NULL;
}

static void put_frame_hashes(const struct writer *w, struct pk_heap_stack stack, struct pk_buffer *out) {
    for (size_t i = 0; i < stack.depth; i++) pk_put_le64(out, w->usage.frame_hashes[stack.frames[i]]);
}

static void refer_to_stack(const struct writer *w, uint32_t number) {
    if (w->version >= PK_HEAP_STACK_TREE) {
        pk_put_le32(w->out, (uint32_t)w->stack_keys[number]);
    } else if (w->version == PK_HEAP_STACK_TABLE) {
        pk_put_le64(w->out, w->stack_keys[number]);
    } else {
        struct pk_heap_stack stack = pk_heap_stack(w->profile, number);
        pk_put_le64(w->out, stack.depth);
        put_frame_hashes(w, stack, w->out);
    }
}

static void write_stats(const struct writer *w, const struct pk_heap_stats *stats) {
    for (size_t i = 0; i < w->n_fields; i++) {
        const struct pk_heap_field_format *field = &pk_heap_fields[w->schema[i]];
        if (field->size == 8)
            pk_put(w->out, stats->block + field->offset, 8);
        else
            pk_put(w->out, stats->block + field->offset, 4);
    }
}

static uint64_t function_key(const struct writer *w, size_t item) {
    return w->profile->functions.items[item].guid;
}

static void write_function(const struct writer *w, size_t item) {
    const struct pk_heap_function *function = &w->profile->functions.items[item];
    pk_put_le64(w->out, function->allocations.count);
    for (size_t i = 0; i < function->allocations.count; i++) {
        if (i + PK_HEAP_PREFETCH_DISTANCE < function->allocations.count) {
            const struct pk_heap_allocation *soon =
                &function->allocations.items[i + PK_HEAP_PREFETCH_DISTANCE];
            __builtin_prefetch(&w->stack_keys[soon->stack]);
            pk_heap_prefetch_stats(soon->stats);
        }
        refer_to_stack(w, function->allocations.items[i].stack);
        write_stats(w, function->allocations.items[i].stats);
    }
    pk_put_le64(w->out, function->calls.count);
    for (size_t i = 0; i < function->calls.count; i++) {
        const struct pk_heap_call *call = &function->calls.items[i];
        refer_to_stack(w, call->stack);
        if (w->version < PK_HEAP_CALLEES) continue;
        pk_put_le64(w->out, call->n_callees);
        for (size_t c = 0; c < call->n_callees; c++) pk_put_le64(w->out, call->callees[c]);
    }
}

static bool write_functions(struct writer *w, uint64_t *index_offset) {
    return write_table(w, &(struct table){w->profile->functions.count, true, function_key, write_function},
                       index_offset);
}

static uint64_t frame_key(const struct writer *w, size_t item) {
    return w->usage.frame_hashes[w->usage.frames[item]];
}

static void write_frame(const struct writer *w, size_t item) {
    pk_put_str(w->out, w->profile->frames.strings.items[w->usage.frames[item]]);
}

static uint64_t stack_key(const struct writer *w, size_t item) {
    return w->stack_keys[w->usage.stacks[item]];
}

static void write_stack(const struct writer *w, size_t item) {
    put_frame_hashes(w, pk_heap_stack(w->profile, w->usage.stacks[item]), w->out);
}

static bool hash_stacks(struct writer *w) {
    struct pk_buffer hashes = {0};
    for (size_t i = 0; i < w->usage.n_stacks; i++) {
        hashes.size = 0;
        put_frame_hashes(w, pk_heap_stack(w->profile, w->usage.stacks[i]), &hashes);
        w->stack_keys[w->usage.stacks[i]] = pk_blake3(hashes.bytes, hashes.size);
    }
    bool ok = !hashes.failure;
    pk_buffer_deinit(&hashes);
    return ok;
}

static bool write_tables(struct writer *w) {
    bool has_stacks = w->version == PK_HEAP_STACK_TABLE;
    uint64_t *at = w->offsets;
    if (has_stacks && !hash_stacks(w)) return false;
    if (!write_functions(w, &at[PK_HEAP_FUNCTION_INDEX])) return false;
    at[PK_HEAP_FRAME_BUCKETS] = position(w);
    if (!write_table(w, &(struct table){w->usage.n_frames, true, frame_key, write_frame},
                     &at[PK_HEAP_FRAME_INDEX]))
        return false;
    at[PK_HEAP_STACK_BUCKETS] = position(w);
    if (!has_stacks) return true;
    return write_table(w, &(struct table){w->usage.n_stacks, false, stack_key, write_stack},
                       &at[PK_HEAP_STACK_INDEX]);
}

static bool write_tree_parts(struct writer *w) {
    uint64_t *at = w->offsets;
    at[PK_HEAP_TREE] = position(w) + PK_HEAP_FRAME_BYTES * w->usage.n_frames;
    if (!pk_heap_tree_write(w->profile, &w->usage, w->stack_keys, w->out)) return false;
    at[PK_HEAP_TREE_FUNCTION_BUCKETS] = position(w);
    if (!write_functions(w, &at[PK_HEAP_TREE_FUNCTION_INDEX])) return false;
    if (w->version < PK_HEAP_CALLEES || pk_data_access_is_empty(&w->profile->data)) return true;
    at[PK_HEAP_DATA_ACCESSES] = position(w);
    pk_data_access_write(&w->profile->data, w->out);
    return true;
}

/* Replaces n marks by the indexes of those that are set, and counts them. */
static size_t list_marked(uint32_t *marks, size_t n) {
    size_t count = 0;
    for (size_t i = 0; i < n; i++)
        if (marks[i]) marks[count++] = (uint32_t)i;
    return count;
}

static bool find_usage(struct writer *w) {
    const pk_memprof *profile = w->profile;
    struct pk_heap_usage *usage = &w->usage;
    size_t n_frames = profile->frames.strings.count, n_stacks = profile->stacks.strings.count;
    usage->frames = pk_arena_array(&w->arena, uint32_t, n_frames);
    usage->frame_hashes = pk_arena_array(&w->arena, uint64_t, n_frames);
    usage->stacks = pk_arena_array(&w->arena, uint32_t, n_stacks);
    w->stack_keys = pk_arena_array(&w->arena, uint64_t, n_stacks);
    if (!usage->frames || !usage->frame_hashes || !usage->stacks || !w->stack_keys) return false;

    for (size_t f = 0; f < profile->functions.count; f++) {
        const struct pk_heap_function *function = &profile->functions.items[f];
        for (size_t i = 0; i < function->allocations.count; i++)
            usage->stacks[function->allocations.items[i].stack] = true;
        for (size_t i = 0; i < function->calls.count; i++)
            usage->stacks[function->calls.items[i].stack] = true;
    }
    usage->n_stacks = list_marked(usage->stacks, n_stacks);
    for (size_t s = 0; s < usage->n_stacks; s++) {
        struct pk_heap_stack stack = pk_heap_stack(profile, usage->stacks[s]);
        for (size_t i = 0; i < stack.depth; i++) usage->frames[stack.frames[i]] = true;
    }
    usage->n_frames = list_marked(usage->frames, n_frames);
    for (size_t i = 0; i < usage->n_frames; i++)
        usage->frame_hashes[usage->frames[i]] = pk_blake3(
            (const uint8_t *)profile->frames.strings.items[usage->frames[i]].ptr, PK_HEAP_FRAME_BYTES);
    return true;
}

static bool write_summary(const struct writer *w) {
    struct pk_heap_summary summary;
    if (!pk_heap_summarize(w->profile, &summary)) return false;
    pk_put_le32(w->out, PK_HEAP_SUMMARY_WORDS);
    for (size_t i = 0; i < PK_HEAP_SUMMARY_WORDS; i++) pk_put_le64(w->out, summary.words[i]);
    return true;
}

static bool write_section(struct writer *w) {
    if (w->version >= PK_HEAP_VERSION_WORD) pk_put_le64(w->out, w->version);
    size_t offsets_at = w->out->size, n_offsets = pk_heap_offset_count(w->version);
    pk_put_repeated(w->out, 0, 8 * n_offsets);
    if (w->version >= PK_HEAP_CALLEES && !write_summary(w)) return false;
    pk_put_le64(w->out, w->n_fields);
    for (size_t i = 0; i < w->n_fields; i++) pk_put_le64(w->out, w->schema[i] + 1u);

    if (!find_usage(w)) return false;
    bool is_written = w->version >= PK_HEAP_STACK_TREE ? write_tree_parts(w) : write_tables(w);
    if (!is_written) return false;
    for (size_t i = 0; i < n_offsets; i++) patch(w->out, offsets_at + 8 * i, w->offsets[i]);
    return true;
}

void pk_heap_section_write(const pk_memprof *profile, struct pk_heap_format format, uint64_t offset,
                           struct pk_buffer *out) {
    struct writer w = {.profile = profile, .version = format.version, .start = offset, .out = out};
    for (unsigned field = 0; field < PK_HEAP_FIELDS; field++)
        if (format.fields >> field & 1) w.schema[w.n_fields++] = (uint8_t)field;
    if (!write_section(&w)) out->failure = ENOMEM;
    pk_arena_deinit(&w.arena);
}
