/* Reads an indexed profile of any version, front to back. */
#include "base/name_chunks.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/intermediate.h"
#include "instr/formats/read.h"
#include "instr/formats/skim.h"
#include "instr/formats/value_data.h"

enum {
    COUNTERS_PER_COPY = PK_INPUT_SLACK_BYTES / 8,
    COUNTERS_PER_BLOCK = 2048,
};

struct reader {
    struct pk_instr_file *file;
    struct pk_input *in;
    uint64_t sections[PK_INDEXED_SECTIONS]; /* offsets; 0 if absent */
    uint64_t offset;                        /* of the next thing to read */
    struct pk_items_left left;
    struct pk_arena *records_arena;
    struct pk_arena visited; /* holds one name's records at a time */
    uint64_t *spare_counters;
    size_t n_spare_counters;
    struct pk_flat_sites sites;
    struct pk_error *err;
};

static bool read_words(struct reader *r, uint64_t offset, uint64_t *words, size_t n, const char *what) {
    if (!pk_input_copy(r->in, offset, n * sizeof *words, words, what, r->err)) return false;
    for (size_t i = 0; i < n; i++) words[i] = pk_load_le64(&words[i]);
    return true;
}

static bool read_header(struct reader *r) {
    struct pk_instr_file *file = r->file;
    uint64_t fixed[PK_INDEXED_FIXED_HEADER_BYTES / 8];
    if (!read_words(r, 0, fixed, PK_COUNT_OF(fixed), "the header")) return false;
    file->version = (uint32_t)fixed[1];
    file->flags = fixed[1] - file->version;
    if (file->version < PK_INDEXED_OLDEST || file->version > PK_INDEXED_NEWEST)
        return pk_fail_at(
            r->err, PK_ERR_UNSUPPORTED, 8,
            "indexed version %u is not one of %d to %d: the file is damaged, or needs a newer profkit",
            file->version, PK_INDEXED_OLDEST, PK_INDEXED_NEWEST);
    if (fixed[3] != 0)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, 24, "damaged: the names are not hashed with MD5");
    file->is_intermediate = pk_is_intermediate_mark(fixed[2], file->version);
    if (file->is_intermediate && !pk_intermediate_read_mark(fixed[2], &file->origin, r->err)) return false;
    size_t n_sections = pk_indexed_section_count(file->version);
    r->offset = sizeof fixed + 8 * n_sections;
    if (!pk_instr_check_flags(file->flags, 8, r->err)) return false;
    if (!read_words(r, sizeof fixed, r->sections, n_sections, "the header")) return false;

    file->memprof_offset = r->sections[PK_SECTION_MEMPROF];
    uint64_t last_section = 0;
    for (size_t i = 0; i < n_sections; i++) last_section = PK_MAX(last_section, r->sections[i]);
    if (last_section > UINT64_C(1) << 40)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, sizeof fixed,
                          "damaged: the header puts a section at byte %s", pk_grouped(last_section).text);
    if (last_section + 8 <= r->in->size) return true;
    pk_error_truncated(r->err, r->in->size, r->in->size, last_section + 8,
                       r->in->size < r->sections[PK_SECTION_BUCKET_INDEX]
                           ? "the functions"
                           : "the sections after the functions");
    return false;
}

/* Whoever needs the summary computes it again, as older writers left some functions out of it. */
static bool skip_summaries(struct reader *r) {
    if (r->file->version < PK_INDEXED_SUMMARY) return true;
    int n_summaries = r->file->flags & PK_INSTR_CONTEXT_SENSITIVE ? 2 : 1;
    for (; n_summaries > 0; n_summaries--) {
        uint64_t counts[2];
        if (!read_words(r, r->offset, counts, 2, "the summary")) return false;
        if (counts[0] > r->in->size || counts[1] > r->in->size)
            return pk_fail_at(r->err, PK_ERR_MALFORMED, r->offset,
                              "damaged: the summary is larger than the file");
        r->offset += sizeof counts + 8 * counts[0] + 24 * counts[1];
    }
    return true;
}

/* A section that starts with its size. */
static struct pk_cursor sized_section(struct reader *r, enum pk_indexed_section section, const char *what) {
    uint64_t offset = r->sections[section], size = 0;
    if (offset && !read_words(r, offset, &size, 1, what))
        return (struct pk_cursor){.failed = true, .err = r->err};
    if (size % 8 && !pk_input_view(r->in, offset + 8, size + -size % 8, what, r->err))
        return (struct pk_cursor){.failed = true, .err = r->err};
    return pk_input_cursor(r->in, offset + 8, size, what, r->err);
}

static bool read_traces(struct reader *r) {
    if (!(r->file->flags & PK_INSTR_TEMPORAL) || r->file->version < PK_INDEXED_TRACES) return true;
    uint64_t offset = r->sections[PK_SECTION_TRACES];
    if (offset == 0)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, 8, "damaged: a temporal profile lacks its traces");
    struct pk_cursor c = pk_input_cursor(r->in, offset, r->in->size - offset, "the traces", r->err);
    c.container = NULL; // they end the file
    uint64_t n_traces = pk_cursor_u64(&c, "the traces");
    r->file->traces.n_seen = pk_cursor_u64(&c, "the traces");
    for (; n_traces > 0; n_traces--) {
        struct pk_instr_trace trace = {.weight = pk_cursor_u64(&c, "a trace")};
        trace.length = pk_cursor_u64(&c, "a trace");
        const uint8_t *hashes = pk_cursor_take(&c, trace.length, 8, "a trace");
        if (!hashes) return false;
        trace.name_hashes = pk_arena_array(&r->file->arena, uint64_t, trace.length);
        if (!trace.name_hashes || !pk_vec_push(&r->file->traces.kept, trace)) return pk_fail_nomem(r->err);
        for (size_t i = 0; i < trace.length; i++) trace.name_hashes[i] = pk_load_le64(hashes + 8 * i);
    }
    return !c.failed;
}

static bool read_binary_ids(struct reader *r) {
    struct pk_cursor ids = sized_section(r, PK_SECTION_BINARY_IDS, "the binary ids");
    return pk_read_binary_ids(ids, false, &r->file->binary_ids, &r->file->arena);
}

static bool read_trailing_sections(struct reader *r) {
    struct pk_instr_file *file = r->file;
    if (!read_binary_ids(r)) return false;
    struct pk_cursor names = sized_section(r, PK_SECTION_VTABLE_NAMES, "the vtable names");
    if (!pk_name_section_read(names, &file->vtable_names, &file->arena)) return false;
    return read_traces(r);
}

static bool read_counters(struct reader *r, struct pk_cursor *c, struct pk_instr_record *record) {
    uint64_t n = r->file->version >= PK_INDEXED_COUNTER_COUNT ? pk_cursor_u64(c, "the number of counters")
                                                              : pk_cursor_left(c) / 8;
    const uint8_t *stored = pk_cursor_take(c, n, 8, "the counters");
    if (!stored || n == 0 || n > UINT32_MAX)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a function cannot have %s counters",
                              pk_grouped(n).text);
    record->n_counters = (uint32_t)n;
    record->counters = pk_arena_array(r->records_arena, uint64_t, n);
    if (!record->counters) return pk_fail_nomem(r->err);
    for (size_t i = 0; i < n; i++) record->counters[i] = pk_load_le64(stored + 8 * i);
    return true;
}

static bool read_bitmap(struct reader *r, struct pk_cursor *c, struct pk_instr_record *record) {
    uint64_t size = pk_cursor_u64(c, "the size of the bitmap");
    if (size == 0) return !c->failed;
    const uint8_t *stored = pk_cursor_take(c, size, 8, "the bitmap");
    if (!stored) return false;
    if (size > UINT32_MAX || !pk_record_add_bitmap(record, (uint32_t)size, r->records_arena))
        return pk_fail_nomem(r->err);
    for (size_t i = 0; i < size; i++) record->extras->bitmap[i] = stored[8 * i];
    return true;
}

/* Only a bit is stored, so a counter is taken as wholly uniform or not at all. */
static bool read_uniformity(struct reader *r, struct pk_cursor *c, struct pk_instr_record *record) {
    uint64_t size = pk_cursor_u64(c, "the size of the uniformity bits");
    if (size == 0) return !c->failed;
    if (size != ((uint64_t)record->n_counters + 7) / 8)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: the uniformity bits do not match the counters");
    const uint8_t *bits = pk_cursor_take(c, pk_round_up(size, 8), 1, "the uniformity bits");
    if (!bits) return false;
    uint64_t *uniform = pk_arena_array(r->records_arena, uint64_t, record->n_counters);
    if (!uniform || !pk_record_extras(record, r->records_arena)) return pk_fail_nomem(r->err);
    for (size_t i = 0; i < record->n_counters; i++)
        uniform[i] = bits[i / 8] >> i % 8 & 1 ? record->counters[i] : 0;
    record->extras->uniform = uniform;
    return true;
}

static bool read_values(struct reader *r, struct pk_cursor *c, struct pk_instr_record *record) {
    bool is_empty = pk_cursor_left(c) >= 8 && pk_load_le64(c->bytes + c->pos) == PK_VALUE_BLOCK_HEADER_BYTES;
    if (is_empty) {
        c->pos += PK_VALUE_BLOCK_HEADER_BYTES;
        return true;
    }
    struct pk_value_census census;
    r->sites.sizes.count = r->sites.values.count = 0;
    if (!pk_value_block_read(c, &r->sites, &census)) return false;
    struct pk_site_walk walk = pk_site_walk_start(&r->sites);
    return pk_record_take_sites(record, census.n_sites, &walk, r->records_arena) || pk_fail_nomem(r->err);
}

static bool read_records(struct reader *r, struct pk_cursor *c, struct pk_str name, uint64_t name_hash) {
    uint32_t version = r->file->version;
    do {
        struct pk_instr_record record = {
            .name = name, .name_hash = name_hash, .hash = pk_cursor_u64(c, "the function hash")};
        if (!read_counters(r, c, &record)) return false;
        if (version >= PK_INDEXED_BITMAPS && !read_bitmap(r, c, &record)) return false;
        if (version >= PK_INDEXED_UNIFORMITY && !read_uniformity(r, c, &record)) return false;
        if (version >= PK_INDEXED_VALUE_DATA && !read_values(r, c, &record)) return false;
        if (!pk_instr_file_add(r->file, record, r->err)) return false;
    } while (pk_cursor_left(c));
    return true;
}

/* The next bytes of the buckets, which end where their index starts. */
static const uint8_t *take(struct reader *r, uint64_t size) {
    uint64_t end = r->sections[PK_SECTION_BUCKET_INDEX];
    if (r->offset > end || size > end - r->offset) {
        (void)pk_fail_at(r->err, PK_ERR_MALFORMED, r->offset, "damaged: the functions run into their index");
        return NULL;
    }
    r->offset += size;
    return pk_input_view(r->in, r->offset - size, size, "the functions", r->err);
}

/* The copy runs past the end, which the input's slack and the block allow: a loop of the exact length would
 * be mispredicted for nearly every function. */
static PK_ALWAYS_INLINE uint64_t *copy_counters(struct reader *r, const uint8_t *stored, uint32_t n) {
    if (r->n_spare_counters < (size_t)n + COUNTERS_PER_COPY) {
        r->n_spare_counters = PK_MAX((size_t)n + COUNTERS_PER_COPY, COUNTERS_PER_BLOCK);
        if (!(r->spare_counters = pk_arena_array(&r->file->arena, uint64_t, r->n_spare_counters)))
            return NULL;
    }
    uint64_t *counters = r->spare_counters;
    for (size_t i = 0; i < n; i += COUNTERS_PER_COPY)
        memcpy(counters + i, stored + 8 * i, 8 * COUNTERS_PER_COPY);
    for (size_t i = 0; PK_HOST_IS_BIG_ENDIAN && i < n; i++) counters[i] = pk_load_le64(&counters[i]);
    if (!r->file->visit) {
        r->spare_counters += n;
        r->n_spare_counters -= n;
    }
    return counters;
}

static PK_ALWAYS_INLINE bool add_plain_item(struct reader *r, const struct pk_plain_item *item) {
    uint64_t *counters = copy_counters(r, item->counters, item->n_counters);
    if (!counters) return pk_fail_nomem(r->err);
    struct pk_instr_record record = {item->name, item->name_hash, item->hash, counters,
                                     .n_counters = item->n_counters};
    return pk_instr_file_add(r->file, record, r->err);
}

static bool add_plain_items(struct reader *r, struct pk_plain_run *run) {
    for (struct pk_plain_item item; pk_plain_run_next(run, &item);)
        if (!add_plain_item(r, &item)) return false;
    return true;
}

static bool skim_plain_items(struct reader *r, struct pk_plain_run *run, struct pk_skim skim) {
    const char *unlisted_end = (const char *)run->next;
    for (struct pk_plain_item item; pk_plain_run_next(run, &item);) {
        const char *name_end = item.name.ptr + item.name.len;
        if (__builtin_expect(name_end > unlisted_end, 0))
            unlisted_end = skim.end_of_unlisted(skim.context, item.name);
        if (__builtin_expect(name_end <= unlisted_end && pk_skim_take(skim.summary, &item), 1)) continue;
        if (!add_plain_item(r, &item)) return false;
    }
    return true;
}

/* Reads as many as there are in the window, which may be none. */
static bool read_plain_items(struct reader *r) {
    const struct pk_input *in = r->in;
    uint64_t end = PK_MIN(r->sections[PK_SECTION_BUCKET_INDEX], in->window_offset + in->window_size);
    if (r->file->version < PK_INDEXED_VALUE_DATA || r->offset < in->window_offset || r->offset >= end)
        return true;
    const uint8_t *start = in->window + (r->offset - in->window_offset);
    struct pk_plain_run run = pk_plain_run_over(start, end - r->offset, r->left, r->file->version);
    bool ok = r->file->skim ? skim_plain_items(r, &run, *r->file->skim) : add_plain_items(r, &run);
    r->offset += (uint64_t)(run.next - start);
    r->left = run.left;
    return ok;
}

static bool read_item(struct reader *r) {
    uint64_t start = r->offset, count_size = r->left.in_bucket == 0 ? 2 : 0;
    const uint8_t *header = take(r, count_size + PK_INDEXED_ITEM_HEADER_BYTES);
    if (!header) return false;
    if (count_size) r->left.in_bucket = pk_load_le16(header);
    if (r->left.in_bucket == 0 || r->left.in_bucket > r->left.in_file)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, start, "damaged: a bucket cannot have %u names here",
                          r->left.in_bucket);
    r->left.in_bucket--;
    r->left.in_file--;

    header += count_size;
    uint64_t name_hash = pk_load_le64(header), name_size = pk_load_le64(header + 8),
             data_size = pk_load_le64(header + 16);
    if (name_size == 0)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, r->offset, "damaged: a function has no name");
    bool overflowed = false;
    const uint8_t *name = take(r, pk_add_saturating(name_size, data_size, &overflowed));
    if (!name) return false;
    struct pk_cursor data = pk_cursor_over(name + name_size, data_size, r->err);
    data.origin = r->offset - data_size;
    data.container = "the function's data";
    bool ok = read_records(r, &data, (struct pk_str){(const char *)name, name_size}, name_hash);
    pk_arena_reset(&r->visited);
    return ok;
}

static bool read_buckets(struct reader *r) {
    uint64_t index_offset = r->sections[PK_SECTION_BUCKET_INDEX], counts[2];
    if (!read_words(r, index_offset, counts, 2, "the index")) return false;
    uint64_t n_buckets = counts[0], n_items = counts[1];
    if (n_buckets == 0 || n_buckets & (n_buckets - 1) || n_buckets > UINT32_MAX ||
        n_items > index_offset / PK_INDEXED_ITEM_HEADER_BYTES)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, index_offset,
                          "damaged: the index cannot have %s buckets for %s names",
                          pk_grouped(n_buckets).text, pk_grouped(n_items).text);
    uint64_t index_end = index_offset + sizeof counts + 8 * n_buckets;
    if (index_end > r->in->size) {
        pk_error_truncated(r->err, r->in->size, r->in->size, index_end, "the index");
        return false;
    }
    if (!r->file->visit && !pk_vec_reserve(&r->file->records, n_items)) return pk_fail_nomem(r->err);

    r->left.in_file = n_items;
    while (r->left.in_file > 0) {
        if (!read_item(r)) return false;
        if (!read_plain_items(r)) return false;
    }
    if (pk_round_up(r->offset, 8) == index_offset) return true;
    return pk_fail_at(r->err, PK_ERR_MALFORMED, r->offset,
                      "damaged: the index does not count all the functions");
}

static bool read_file(struct reader *r) {
    // Records that are kept borrow their names from the input, unless a resolver copies them.
    bool borrows_names = !r->file->visit && !r->file->resolver;
    struct pk_str whole;
    if (borrows_names && !pk_input_all(r->in, &whole, r->err)) return false;
    if (!read_header(r)) return false;
    if (!skip_summaries(r)) return false;
    if (!read_trailing_sections(r)) return false;
    return read_buckets(r);
}

bool pk_indexed_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err) {
    struct reader r = {.file = file, .in = in, .err = err};
    r.records_arena = file->visit ? &r.visited : &file->arena;
    bool ok = read_file(&r);
    pk_arena_deinit(&r.visited);
    pk_flat_sites_deinit(&r.sites);
    return ok;
}

bool pk_indexed_read_header(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err) {
    struct reader r = {.file = file, .in = in, .err = err};
    if (!read_header(&r)) return false;
    return read_binary_ids(&r);
}
