/* Reads the MemProf section of an indexed profile, of any version. */
#include "memprof/section.h"

enum {
    /* Version 0 starts with an offset instead of a version, and that lies past the file's header. */
    SMALLEST_OFFSET = 24,
};

struct reader {
    pk_memprof *profile;
    struct pk_cursor section; /* to the end of the file */
    unsigned version;
    uint64_t offsets[PK_HEAP_MAX_OFFSETS];
    uint8_t schema[PK_HEAP_FIELDS];
    size_t n_fields;
    struct pk_map frame_by_key, stack_by_key; /* numbers plus one, by hash or by position */
    struct pk_cursor tree;
    PK_VEC(uint32_t) array; /* the number of each frame in the array */
    PK_VEC(uint32_t) frames;
    struct pk_error *err;
};

typedef bool item_fn(struct reader *r, uint64_t key, struct pk_cursor *data);

/* A cursor over the file's bytes from `start` to `end`. */
static struct pk_cursor part(struct reader *r, uint64_t start, uint64_t end, const char *what) {
    struct pk_cursor c = r->section;
    c.pos = 0;
    if (start < c.origin || end < start) {
        pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: the header puts %s out of order", what);
        return c;
    }
    pk_cursor_take(&c, start - c.origin, 1, "the heap profile");
    return pk_cursor_part(&c, end - start, what);
}

/* Only the table of stacks leaves out the size of its keys. */
static bool read_item(struct reader *r, struct pk_cursor *c, bool has_key_size, item_fn *read_data) {
    static const char *const what = "an item";
    uint64_t hash = pk_cursor_u64(c, what), key_size = has_key_size ? pk_cursor_u64(c, what) : 8;
    uint64_t data_size = pk_cursor_u64(c, what), key = pk_cursor_u64(c, what);
    if (key_size != 8 || key != hash)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: an item's key does not match its hash");
    struct pk_cursor data = pk_cursor_part(c, data_size, "its item");
    if (data.failed) return false;
    if (!read_data(r, key, &data) || data.failed) return false;
    if (pk_cursor_left(&data) == 0) return true;
    return pk_cursor_fail(&data, PK_ERR_MALFORMED, "damaged: an item is longer than its content");
}

static bool read_table(struct reader *r, uint64_t start, uint64_t index_offset, const char *what,
                       bool has_key_size, item_fn *read_data) {
    struct pk_cursor c = part(r, start, index_offset, what);
    if (c.failed) return false;
    struct pk_cursor index = part(r, index_offset, index_offset + 16, "an index");
    pk_cursor_u64(&index, "the number of buckets");
    for (uint64_t n_items = pk_cursor_u64(&index, "the number of items"); n_items > 0;) {
        uint16_t n = pk_cursor_u16(&c, "a bucket");
        if (n == 0 || n > n_items)
            return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a bucket cannot have %u items here", n);
        for (n_items -= n; n > 0; n--)
            if (!read_item(r, &c, has_key_size, read_data)) return false;
    }
    if (index.failed) return false;
    if (pk_cursor_left(&c) < 8) return true; // only the padding is left
    return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: the index does not count all %s", what);
}

/* `number` is PK_NO_ID when memory is out. */
static bool remember(struct reader *r, struct pk_map *map, uint64_t key, uint32_t number) {
    if (number == PK_NO_ID || !pk_map_put(map, key, (uint64_t)number + 1)) return pk_fail_nomem(r->err);
    return true;
}

static bool read_frame(struct reader *r, uint64_t key, struct pk_cursor *c) {
    const uint8_t *stored = pk_cursor_take(c, 1, PK_HEAP_FRAME_BYTES, "a frame");
    if (!stored) return false;
    return remember(r, &r->frame_by_key, key, pk_heap_intern_frame(r->profile, pk_heap_frame_from(stored)));
}

static bool make_room_for_stack(struct reader *r, struct pk_cursor *c, uint64_t depth) {
    if (depth > PK_HEAP_MAX_DEPTH)
        return pk_cursor_fail(c, PK_ERR_LIMIT, "a call stack has more than %d frames", PK_HEAP_MAX_DEPTH);
    if (c->failed) return false;
    return pk_vec_reserve(&r->frames, depth) || pk_fail_nomem(r->err);
}

static bool finish_stack(struct reader *r, size_t depth, uint32_t *stack) {
    *stack = pk_heap_intern_stack(r->profile, r->frames.items, depth);
    return *stack != PK_NO_ID || pk_fail_nomem(r->err);
}

static bool read_frame_hashes(struct reader *r, struct pk_cursor *c, uint64_t depth, uint32_t *stack) {
    if (!make_room_for_stack(r, c, depth)) return false;
    for (size_t i = 0; i < depth; i++) {
        uint64_t number = pk_map_get(&r->frame_by_key, pk_cursor_u64(c, "a call stack"));
        if (!number || c->failed)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a call stack has an unknown frame");
        r->frames.items[i] = (uint32_t)(number - 1);
    }
    return finish_stack(r, depth, stack);
}

static bool read_listed_stack(struct reader *r, uint64_t key, struct pk_cursor *c) {
    uint32_t stack;
    if (!read_frame_hashes(r, c, pk_cursor_left(c) / 8, &stack)) return false;
    return remember(r, &r->stack_by_key, key, stack);
}

static bool read_from_tree(struct reader *r, uint32_t position, uint32_t *stack) {
    static const char *const what = "a call stack";
    struct pk_cursor c = r->tree;
    pk_cursor_take(&c, position, 4, what);
    uint32_t depth = pk_cursor_u32(&c, what);
    if (!make_room_for_stack(r, &c, depth)) return false;
    for (size_t i = 0; i < depth; i++) {
        uint32_t index = pk_cursor_u32(&c, what);
        if (index > INT32_MAX) {
            pk_cursor_take(&c, UINT32_MAX - index, 4, what);
            index = pk_cursor_u32(&c, what);
        }
        if (index >= r->array.count || c.failed)
            return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a call stack has an unknown frame");
        r->frames.items[i] = r->array.items[index];
    }
    return finish_stack(r, depth, stack) && remember(r, &r->stack_by_key, position, *stack);
}

static bool read_stack(struct reader *r, struct pk_cursor *c, uint32_t *stack) {
    static const char *const what = "a call stack";
    uint64_t word = r->version >= PK_HEAP_STACK_TREE ? pk_cursor_u32(c, what) : pk_cursor_u64(c, what);
    if (c->failed) return false;
    if (r->version < PK_HEAP_STACK_TABLE) return read_frame_hashes(r, c, word, stack);
    uint64_t number = pk_map_get(&r->stack_by_key, word);
    *stack = (uint32_t)(number - 1);
    if (number) return true;
    if (r->version >= PK_HEAP_STACK_TREE) return read_from_tree(r, (uint32_t)word, stack);
    return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a function has an unknown call stack");
}

static bool read_allocation(struct reader *r, uint64_t guid, struct pk_cursor *c) {
    struct pk_heap_stats *stats = pk_arena_array(&r->profile->arena, struct pk_heap_stats, 1);
    if (!stats) return pk_fail_nomem(r->err);
    struct pk_heap_entry entry = {.guid = guid, .stats = stats};
    if (!read_stack(r, c, &entry.call.stack)) return false;
    for (size_t i = 0; i < r->n_fields; i++) {
        unsigned field = r->schema[i];
        pk_heap_set(stats, field,
                    pk_heap_fields[field].size == 8 ? pk_cursor_u64(c, "the statistics")
                                                    : pk_cursor_u32(c, "the statistics"));
    }
    return !c->failed && pk_heap_stage_entry(r->profile, entry, r->err);
}

static bool read_call(struct reader *r, uint64_t guid, struct pk_cursor *c) {
    struct pk_heap_entry entry = {.guid = guid, .is_call = true};
    if (!read_stack(r, c, &entry.call.stack)) return false;
    uint64_t n = r->version >= PK_HEAP_CALLEES ? pk_cursor_u64(c, "the callees") : 0;
    const uint8_t *stored = pk_cursor_take(c, n, 8, "the callees");
    if (!stored) return false;
    uint64_t *callees = n <= UINT32_MAX ? pk_arena_array(&r->profile->arena, uint64_t, n) : NULL;
    if (!callees) return pk_fail_nomem(r->err);
    for (size_t i = 0; i < n; i++) callees[i] = pk_load_le64(stored + 8 * i);
    entry.call.callees = callees;
    entry.call.n_callees = (uint32_t)n;
    return pk_heap_stage_entry(r->profile, entry, r->err);
}

static bool read_function(struct reader *r, uint64_t guid, struct pk_cursor *c) {
    if (!pk_heap_stage_entry(r->profile, (struct pk_heap_entry){.guid = guid}, r->err)) return false;
    for (uint64_t n = pk_cursor_u64(c, "the number of allocations"); n > 0; n--)
        if (!read_allocation(r, guid, c)) return false;
    for (uint64_t n = pk_cursor_u64(c, "the number of calls"); n > 0; n--)
        if (!read_call(r, guid, c)) return false;
    return true;
}

/* Later releases may add words. */
static void read_summary(struct reader *r) {
    struct pk_heap_stage *stage = &r->profile->stage;
    uint32_t n = pk_cursor_u32(&r->section, "the summary");
    const uint8_t *words = pk_cursor_take(&r->section, n, 8, "the summary");
    stage->has_summary = words && n >= PK_HEAP_SUMMARY_WORDS;
    for (size_t i = 0; stage->has_summary && i < PK_HEAP_SUMMARY_WORDS; i++)
        stage->summary.words[i] = pk_load_le64(words + 8 * i);
}

static bool read_schema(struct reader *r) {
    struct pk_heap_stage *stage = &r->profile->stage;
    stage->fields = 0;
    for (uint64_t n = pk_cursor_u64(&r->section, "the schema"); n > 0; n--) {
        uint64_t field = pk_cursor_u64(&r->section, "the schema") - 1;
        if (field >= PK_HEAP_FIELDS || stage->fields >> field & 1)
            return pk_cursor_fail(
                &r->section, PK_ERR_UNSUPPORTED,
                "the schema has an unknown or repeated field: the file is damaged, or needs a "
                "newer profkit");
        stage->fields |= 1u << field;
        r->schema[r->n_fields++] = (uint8_t)field;
    }
    bool is_old = r->version == 0 &&
                  (r->n_fields == PK_HEAP_FIELDS_OF_LLVM_15 || r->n_fields == PK_HEAP_FIELDS_OF_LLVM_16);
    stage->compiler_fields = is_old ? (unsigned)r->n_fields : PK_HEAP_FIELDS;
    uint32_t needed = is_old ? PK_HEAP_OLD_HOTNESS_FIELDS : PK_HEAP_HOTNESS_FIELDS;
    if (r->section.failed) return false;
    if (!(needed & ~stage->fields)) return true;
    return pk_cursor_fail(&r->section, PK_ERR_MALFORMED,
                          "damaged: the schema lacks a field that compilers need");
}

static bool read_header(struct reader *r) {
    static const char *const what = "the header of the heap profile";
    uint64_t first = pk_cursor_u64(&r->section, what);
    if (r->section.failed) return false;
    if (first >= SMALLEST_OFFSET)
        r->section.pos = 0;
    else if (first >= PK_HEAP_VERSION_WORD && first <= PK_HEAP_NEWEST)
        r->version = (unsigned)first;
    else
        return pk_fail_at(
            r->err, PK_ERR_UNSUPPORTED, r->section.origin,
            "MemProf version %" PRIu64 " is unknown: the file is damaged, or needs a newer profkit", first);
    for (size_t i = 0; i < pk_heap_offset_count(r->version); i++)
        r->offsets[i] = pk_cursor_u64(&r->section, what);
    if (r->version >= PK_HEAP_CALLEES) read_summary(r);
    return read_schema(r);
}

static bool read_tables(struct reader *r) {
    const uint64_t *at = r->offsets;
    if (!read_table(r, at[PK_HEAP_FRAME_BUCKETS], at[PK_HEAP_FRAME_INDEX], "the frames", true, read_frame))
        return false;
    if (r->version >= PK_HEAP_STACK_TABLE &&
        !read_table(r, at[PK_HEAP_STACK_BUCKETS], at[PK_HEAP_STACK_INDEX], "the call stacks", false,
                    read_listed_stack))
        return false;
    return read_table(r, pk_cursor_offset(&r->section), at[PK_HEAP_FUNCTION_INDEX], "the functions", true,
                      read_function);
}

static bool read_frame_array(struct reader *r) {
    struct pk_cursor c = part(r, pk_cursor_offset(&r->section), r->offsets[PK_HEAP_TREE], "the frames");
    while (pk_cursor_left(&c)) {
        const uint8_t *stored = pk_cursor_take(&c, 1, PK_HEAP_FRAME_BYTES, "a frame");
        if (!stored) return false;
        uint32_t number = pk_heap_intern_frame(r->profile, pk_heap_frame_from(stored));
        if (number == PK_NO_ID || !pk_vec_push(&r->array, number)) return pk_fail_nomem(r->err);
    }
    return !c.failed;
}

static bool read_tree_parts(struct reader *r) {
    const uint64_t *at = r->offsets;
    if (!read_frame_array(r)) return false;
    r->tree = part(r, at[PK_HEAP_TREE], at[PK_HEAP_TREE_FUNCTION_BUCKETS], "the call stacks");
    if (r->tree.failed) return false;
    if (!read_table(r, at[PK_HEAP_TREE_FUNCTION_BUCKETS], at[PK_HEAP_TREE_FUNCTION_INDEX], "the functions",
                    true, read_function))
        return false;
    if (!at[PK_HEAP_DATA_ACCESSES]) return true;
    struct pk_cursor c =
        part(r, at[PK_HEAP_DATA_ACCESSES], r->section.origin + r->section.size, "the data accesses");
    c.container = NULL;
    return pk_data_access_read(&r->profile->data, &c, &r->profile->stage.data);
}

bool pk_heap_section_read(pk_memprof *profile, struct pk_input *in, uint64_t offset, struct pk_error *err) {
    if (offset == 0)
        return pk_fail_at(err, PK_ERR_MALFORMED, 8, "damaged: the heap profile that it announces is missing");
    struct reader r = {.profile = profile,
                       .section = pk_input_cursor(in, offset, in->size - offset, "the heap profile", err),
                       .err = err};
    r.section.container = NULL;
    bool ok = read_header(&r);
    if (ok) ok = r.version >= PK_HEAP_STACK_TREE ? read_tree_parts(&r) : read_tables(&r);
    pk_map_deinit(&r.frame_by_key);
    pk_map_deinit(&r.stack_by_key);
    pk_vec_deinit(&r.array);
    pk_vec_deinit(&r.frames);
    return ok;
}
