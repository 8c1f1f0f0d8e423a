/* Function records in the layout of a raw profile: those that -profile-correlate=binary stores, whose
 * pointers are link-time addresses, and those made here, which let a merge treat a module like any other.
 *
 * The latter have no value sites, since a correlated program writes no values. */
#include "program/correlate/counter_map.h"

static bool decode_record(struct pk_counter_map *program, const struct pk_raw_header *h, size_t index) {
    const struct pk_raw_record_format *at = h->record;
    const uint8_t *record = (const uint8_t *)program->stored_records.ptr + index * at->size;
    struct pk_counted_function function = {
        .name_hash = pk_load64(record, h->swap),
        .hash = pk_load64(record + 8, h->swap),
        .n_counters = pk_load32(record + at->n_counters, h->swap),
        .bitmap_size = at->n_bitmap_bytes ? pk_load32(record + at->n_bitmap_bytes, h->swap) : 0,
    };
    if (function.bitmap_size)
        function.bitmap_offset = pk_raw_load_pointer(h, record + at->bitmap) - program->bitmaps.start;
    return pk_counter_map_add(program, function, pk_raw_load_pointer(h, record + at->counters),
                              PK_STR("a function"));
}

static bool decode_records(struct pk_counter_map *program, const struct pk_raw_header *header,
                           struct pk_error *err) {
    program->functions.count = 0;
    pk_map_clear(&program->taken_offsets);
    size_t stride = header->record->size;
    for (size_t i = 0; program->stored_records.len % stride == 0 && i < program->stored_records.len / stride;
         i++)
        if (!decode_record(program, header, i)) return pk_fail_nomem(err);
    return program->functions.count > 0 ||
           pk_fail(err, PK_ERR_MALFORMED,
                   "%s: __llvm_covdata holds no function records of raw version %u; the file is damaged, or "
                   "its compiler and profile runtime are from different releases",
                   program->path, header->format->version);
}

static void store32(uint8_t *to, uint32_t value, bool swap) {
    if (swap) value = __builtin_bswap32(value);
    memcpy(to, &value, sizeof value);
}

static void store64(uint8_t *to, uint64_t value, bool swap) {
    if (swap) value = __builtin_bswap64(value);
    memcpy(to, &value, sizeof value);
}

/* The inverse of pk_raw_pointer_offset. */
static void store_offset(const struct pk_raw_header *h, uint8_t *to, uint64_t offset, size_t index) {
    if (h->format->relative_pointers) offset -= index * h->record->size;
    if (h->is_64_bit)
        store64(to, offset, h->swap);
    else
        store32(to, (uint32_t)offset, h->swap);
}

static void encode_record(const struct pk_raw_header *h, const struct pk_counted_function *function,
                          uint8_t *records, size_t index) {
    const struct pk_raw_record_format *at = h->record;
    uint8_t *record = records + index * at->size;
    store64(record, function->name_hash, h->swap);
    store64(record + 8, function->hash, h->swap);
    store_offset(h, record + at->counters, function->counters_offset, index);
    store32(record + at->n_counters, function->n_counters, h->swap);
    if (function->bitmap_size == 0) return;
    store_offset(h, record + at->bitmap, function->bitmap_offset, index);
    store32(record + at->n_bitmap_bytes, function->bitmap_size, h->swap);
}

const struct pk_raw_description *pk_counter_map_describe(struct pk_counter_map *program,
                                                         const struct pk_raw_header *header,
                                                         struct pk_error *err) {
    struct pk_raw_description *description = &program->descriptions[header->format->version];
    if (description->records) return description;
    if (program->stored_records.len && !decode_records(program, header, err)) return NULL;
    if (!program->stored_records.len && header->bitmaps.size)
        pk_counter_map_warn(program, "the MC/DC bitmaps are left out, as debug information does not describe "
                                     "them; build with -profile-correlate=binary");

    size_t n = program->functions.count;
    uint8_t *records = pk_arena_alloc(&program->arena, n, header->record->size);
    if (!records) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    for (size_t i = 0; i < n; i++) encode_record(header, &program->functions.items[i], records, i);
    *description = (struct pk_raw_description){program->path, records, n, program->names};
    return description;
}
