#include "instr/formats/raw_layout.h"

#include "base/name_chunks.h"
#include "base/str.h"
#include "instr/formats/file.h"
#include "instr/model/name_sections.h"
#include "os/memory.h"

enum {
    COMPARED_NAME_BYTES = 4 << 10, // at a time, as a view that crosses the window's end is read twice
    /* Copies of a weak function may share counters, but a file that shares them more widely than this would
     * take memory out of all proportion to its size. */
    MAX_SHARING = 64,
};

/* The facts of a header that are the same in every run. */
struct fixed_facts {
    uint64_t words[16];
};

static struct fixed_facts fixed_facts(const struct pk_raw_header *h) {
    return (struct fixed_facts){{
        h->format->version | h->flags,
        h->swap,
        h->is_64_bit,
        h->binary_ids.size,
        h->n_records,
        h->n_counters,
        h->bitmaps.size,
        h->uniform.size,
        h->names.size,
        h->vtables.size,
        h->vtable_names.size,
        h->format->relative_pointers ? h->counters_delta : 0,
        h->bitmap_delta,
        h->uniform_delta,
        (uintptr_t)h->description,
    }};
}

uint64_t pk_raw_layout_key(const struct pk_raw_header *header) {
    struct fixed_facts facts = fixed_facts(header);
    return pk_hash_bytes(&facts, sizeof facts);
}

static void build_mask(struct pk_raw_layout *layout) {
    const struct pk_raw_header *h = &layout->header;
    size_t stride = h->record->size, pointer_size = h->is_64_bit ? 8 : 4;
    memset(layout->mask, 0xff, stride);
    memset(layout->mask + h->record->function, 0, pointer_size);
    memset(layout->mask + h->record->values, 0, pointer_size);
    if (!h->format->relative_pointers) memset(layout->mask + h->record->counters, 0, pointer_size);
    for (size_t i = 1; i < PK_RAW_RECORDS_PER_BATCH; i++)
        memcpy(layout->mask + i * stride, layout->mask, stride);
}

static bool fits(uint64_t first, uint64_t n, uint64_t size) {
    return first <= size && n <= size - first;
}

/* What is wrong with a record, or NULL. */
static const char *fault_of(const struct pk_raw_layout *layout, size_t index,
                            const struct pk_raw_function *f) {
    const struct pk_raw_header *h = &layout->header;
    const uint8_t *record = pk_raw_layout_record(layout, index);
    uint32_t n_slots = pk_load32(record + h->record->n_counters, h->swap);
    uint64_t offset = pk_raw_pointer_offset(h, record + h->record->counters, h->counters_delta, index);
    if (n_slots <= pk_raw_timestamp_slots(h)) return "has no counters";
    if (offset & (h->counter_size - 1) || !fits(f->timestamp, n_slots, h->n_counters))
        return "points outside the counters";
    if (!fits(f->first_bitmap_byte, f->bitmap_size, h->bitmaps.size)) return "points outside the bitmaps";
    if (h->uniform.size && !fits(f->first_uniform, f->n_counters, h->uniform.size / 8))
        return "points outside the uniform counters";
    return NULL;
}

/* In the map of positions that may be shared: no record has been seen there yet. Otherwise the value is the
 * first such record's index plus two. */
#define UNCLAIMED 1

static bool find_roles(struct pk_raw_layout *layout, struct pk_map *maybe_shared) {
    size_t n_records = layout->header.n_records;
    layout->roles = pk_arena_array(&layout->arena, uint8_t, n_records);
    if (!layout->roles) return false;
    for (size_t i = 0; i < n_records; i++) {
        struct pk_raw_function f = pk_raw_layout_function(layout, i);
        struct pk_map_slot *first = pk_map_probe(maybe_shared, f.first_counter);
        if (first->value == UNCLAIMED) {
            first->value = i + 2;
        } else if (first->value) {
            struct pk_raw_function original = pk_raw_layout_function(layout, first->value - 2);
            if (original.name_hash != f.name_hash) continue;
            layout->roles[i] = original.hash == f.hash ? PK_RAW_COPY : PK_RAW_UNUSED_RIVAL;
        }
    }
    return true;
}

/* Records normally lie in the order of their counters. The positions of those that do not are the only ones
 * that can be shared, and go to `maybe_shared`. */
static bool check_records(struct pk_raw_layout *layout, struct pk_map *maybe_shared, struct pk_error *err) {
    const struct pk_raw_header *h = &layout->header;
    uint64_t n_used = 0, max_used = MAX_SHARING * (h->n_counters + h->bitmaps.size) + (1 << 20);
    uint64_t first_unseen = 0;
    for (size_t i = 0; i < h->n_records; i++) {
        struct pk_raw_function f = pk_raw_layout_function(layout, i);
        const char *fault = fault_of(layout, i, &f);
        n_used += (uint64_t)f.n_counters + f.bitmap_size;
        if (!fault && n_used > max_used) fault = "shares its counters with too many others";
        if (fault && h->description)
            return pk_fail(err, PK_ERR_INCOMPATIBLE, "function %zu of %s %s; is that the right program?", i,
                           h->description->path, fault);
        if (fault)
            return pk_fail_at(err, PK_ERR_MALFORMED, h->records.offset + i * h->record->size,
                              "damaged: function record %zu %s", i, fault);
        if (f.first_counter >= first_unseen)
            first_unseen = f.first_counter + 1;
        else if (!pk_map_put(maybe_shared, f.first_counter, UNCLAIMED))
            return pk_fail_nomem(err);
        if (!(f.n_sites[0] | f.n_sites[1] | f.n_sites[2])) continue;
        layout->has_call_sites |= f.n_sites[PK_VALUE_CALL_TARGET] > 0;
        struct pk_raw_profiled profiled = {(uint32_t)i, {f.n_sites[0], f.n_sites[1], f.n_sites[2]}};
        if (!pk_vec_push(&layout->profiled, profiled)) return pk_fail_nomem(err);
    }
    return true;
}

static struct pk_cursor section_cursor(const struct pk_raw_layout *layout, const uint8_t *copy,
                                       struct pk_raw_section section, const char *what,
                                       struct pk_error *err) {
    return (struct pk_cursor){.bytes = copy,
                              .size = section.size,
                              .origin = section.offset,
                              .container = what,
                              .swap = layout->header.swap,
                              .err = err};
}

static void store32(uint8_t *to, uint32_t value, bool swap) {
    if (swap) value = __builtin_bswap32(value);
    memcpy(to, &value, sizeof value);
}

static void store64(uint8_t *to, uint64_t value, bool swap) {
    if (swap) value = __builtin_bswap64(value);
    memcpy(to, &value, sizeof value);
}

/* The inverse of pk_raw_pointer_offset, with a delta of zero. */
static void store_offset(const struct pk_raw_header *h, uint8_t *to, uint64_t offset, size_t index) {
    if (h->format->relative_pointers) offset -= index * h->record->size;
    if (h->is_64_bit)
        store64(to, offset, h->swap);
    else
        store32(to, (uint32_t)offset, h->swap);
}

/* Makes the records that a module with only counters lacks, so that it can be read like any other. They have
 * no value sites, since a correlated program writes no values. */
static void encode_records(const struct pk_raw_header *h, uint8_t *zeroed) {
    const struct pk_raw_record_format *at = h->record;
    for (size_t i = 0; i < h->n_records; i++) {
        const struct pk_counted_function *function = &h->description->functions[i];
        uint8_t *record = zeroed + i * at->size;
        store64(record, function->name_hash, h->swap);
        store64(record + 8, function->hash, h->swap);
        store_offset(h, record + at->counters, function->counters_offset, i);
        store32(record + at->n_counters, function->n_counters, h->swap);
        if (function->bitmap_size == 0 || !at->n_bitmap_bytes) continue;
        store_offset(h, record + at->bitmap, function->bitmap_offset, i);
        store32(record + at->n_bitmap_bytes, function->bitmap_size, h->swap);
    }
}

bool pk_raw_layout_load(struct pk_raw_layout *layout, const struct pk_raw_header *header, struct pk_input *in,
                        struct pk_error *err) {
    *layout = (struct pk_raw_layout){.header = *header};
    if (header->n_records >= UINT32_MAX)
        return pk_fail_at(err, PK_ERR_LIMIT, header->start, "more than 4 billion functions");
    const struct {
        struct pk_raw_section section;
        const uint8_t **copy;
    } parts[] = {
        {header->records, &layout->records},
        {header->binary_ids, &layout->ids_section},
        {header->names, &layout->names_section},
        {header->vtable_names, &layout->vtable_names_section},
    };
    for (size_t i = 0; i < PK_COUNT_OF(parts); i++) layout->size_bytes += parts[i].section.size;
    if (header->description) layout->size_bytes += header->n_records * header->record->size;
    uint8_t *next = layout->bytes = pk_pages_alloc(layout->size_bytes);
    if (!next) return pk_fail_nomem(err);
    for (size_t i = 0; i < PK_COUNT_OF(parts); i++) {
        if (!pk_input_copy(in, parts[i].section.offset, parts[i].section.size, next, "the profile", err))
            return false;
        *parts[i].copy = next;
        next += parts[i].section.size;
    }
    if (header->description) {
        encode_records(header, next);
        layout->records = next;
    }
    build_mask(layout);
    struct pk_cursor ids =
        section_cursor(layout, layout->ids_section, header->binary_ids, "their section", err);
    if (!pk_read_binary_ids(ids, header->format->unpadded_ids, &layout->binary_ids, &layout->arena))
        return false;

    struct pk_map maybe_shared = {0};
    bool ok = check_records(layout, &maybe_shared, err);
    if (ok && maybe_shared.count && !find_roles(layout, &maybe_shared)) ok = pk_fail_nomem(err);
    pk_map_deinit(&maybe_shared);
    return ok;
}

bool pk_raw_layout_find_names(struct pk_raw_layout *layout, struct pk_name_table *table,
                              struct pk_error *err) {
    const struct pk_raw_header *h = &layout->header;
    layout->names = malloc((h->n_records + 1) * sizeof *layout->names);
    if (!layout->names) return pk_fail_nomem(err);
    struct pk_cursor names = section_cursor(layout, layout->names_section, h->names, "their section", err);
    if (h->description) {
        names.bytes = (const uint8_t *)h->description->names.ptr;
        names.size = h->description->names.len;
        names.origin = 0;
    }
    if (!pk_name_table_resolve(table, names, layout->records, h->record->size, h->n_records, layout->names)) {
        if (h->description) pk_error_prefix(err, "%s", h->description->path);
        return false;
    }
    for (size_t i = 0; i < h->n_records; i++) {
        if (layout->names[i]) continue;
        if (h->description)
            return pk_fail(err, PK_ERR_MALFORMED, "%s: damaged: function %zu has no name among the names",
                           h->description->path, i);
        return pk_fail_at(err, PK_ERR_MALFORMED, h->records.offset + i * h->record->size,
                          "damaged: function record %zu has no name among the names", i);
    }
    names = section_cursor(layout, layout->vtable_names_section, h->vtable_names, "their section", err);
    return pk_name_section_read(names, &layout->vtable_names, &layout->arena);
}

void pk_raw_layout_deinit(struct pk_raw_layout *layout) {
    pk_pages_free(layout->bytes, layout->size_bytes);
    pk_vec_deinit(&layout->profiled);
    pk_vec_deinit(&layout->binary_ids);
    pk_vec_deinit(&layout->vtable_names);
    free(layout->names);
    pk_arena_deinit(&layout->arena);
}

static enum pk_raw_match compare_section(struct pk_input *in, struct pk_raw_section section,
                                         const uint8_t *known, struct pk_error *err) {
    for (uint64_t done = 0; done < section.size; done += COMPARED_NAME_BYTES) {
        size_t size = PK_MIN(section.size - done, COMPARED_NAME_BYTES);
        const uint8_t *bytes = pk_input_view(in, section.offset + done, size, "the profile", err);
        if (!bytes) return PK_RAW_UNREADABLE;
        if (memcmp(bytes, known + done, size) != 0) return PK_RAW_DIFFERENT;
    }
    return PK_RAW_SAME;
}

/* Before version 8 a counter pointer is an address, so it must have moved just as the counters have. */
static bool absolute_pointers_agree(const struct pk_raw_header *h, const uint8_t *records,
                                    const struct pk_raw_header *known_h, const uint8_t *known_records,
                                    size_t n) {
    uint64_t differences = 0;
    for (size_t at = h->record->counters; n > 0; n--, at += h->record->size)
        differences |= pk_raw_pointer_offset(h, records + at, h->counters_delta, 0) ^
                       pk_raw_pointer_offset(known_h, known_records + at, known_h->counters_delta, 0);
    return !differences;
}

static void gather_addresses(const struct pk_raw_header *h, const uint8_t *records, size_t n,
                             uint64_t *addresses) {
    const uint8_t *pointer = records + h->record->function;
    size_t stride = h->record->size;
    if (h->is_64_bit && !h->swap) {
#pragma GCC unroll 4
        for (size_t i = 0; i < n; i++) addresses[i] = pk_load64(pointer + i * stride, false);
    } else {
        for (size_t i = 0; i < n; i++) addresses[i] = pk_raw_load_pointer(h, pointer + i * stride);
    }
}

void pk_raw_layout_own_addresses(const struct pk_raw_layout *layout, uint64_t *addresses) {
    if (layout->has_call_sites)
        gather_addresses(&layout->header, layout->records, layout->header.n_records, addresses);
}

enum pk_raw_match pk_raw_layout_compare_records(const struct pk_raw_layout *layout,
                                                const struct pk_raw_header *header, struct pk_input *in,
                                                uint64_t *addresses, struct pk_error *err) {
    struct fixed_facts facts = fixed_facts(header), known_facts = fixed_facts(&layout->header);
    if (memcmp(&facts, &known_facts, sizeof facts) != 0) return PK_RAW_DIFFERENT;
    enum pk_raw_match match = compare_section(in, header->binary_ids, layout->ids_section, err);
    if (match != PK_RAW_SAME || header->description) return match;

    const struct pk_kernels *kernels = pk_kernels_for(pk_cpu_level());
    size_t stride = header->record->size;
    for (size_t first = 0; first < header->n_records; first += PK_RAW_RECORDS_PER_BATCH) {
        size_t n = PK_MIN(header->n_records - first, PK_RAW_RECORDS_PER_BATCH);
        const uint8_t *known = pk_raw_layout_record(layout, first);
        const uint8_t *records =
            pk_input_view(in, header->records.offset + first * stride, n * stride, "the profile", err);
        if (!records) return PK_RAW_UNREADABLE;
        if (!kernels->agree_under_mask(records, known, layout->mask, n * stride)) return PK_RAW_DIFFERENT;
        if (!header->format->relative_pointers &&
            !absolute_pointers_agree(header, records, &layout->header, known, n))
            return PK_RAW_DIFFERENT;
        if (layout->has_call_sites) gather_addresses(header, records, n, addresses + first);
    }
    return PK_RAW_SAME;
}

enum pk_raw_match pk_raw_layout_compare_names(const struct pk_raw_layout *layout,
                                              const struct pk_raw_header *header, struct pk_input *in,
                                              struct pk_error *err) {
    enum pk_raw_match match = compare_section(in, header->names, layout->names_section, err);
    return match == PK_RAW_SAME ? compare_section(in, header->vtable_names, layout->vtable_names_section, err)
                                : match;
}
