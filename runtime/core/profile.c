/* Parsing a raw profile in memory, and comparing it with this module. raw_format.h has the layouts. */
#include "profile.h"

/* A position in a profile that sticks past the end once any step has left it. */
struct walk {
    const uint8_t *header;
    uint64_t at, size;
};

/* Steps over as many items as a header field counts. Returns their size. */
static uint64_t step(struct walk *walk, uint8_t field, size_t item_size) {
    uint64_t n = field ? pk_rt_load64(walk->header + field) : 0;
    if (walk->at > walk->size || n > (size_t)(walk->size - walk->at) / item_size) {
        walk->at = walk->size + 1;
        return 0;
    }
    walk->at += n * item_size;
    return n * item_size;
}

static void step_padded(struct walk *walk, uint8_t field) {
    uint64_t size = step(walk, field, 1);
    walk->at += pk_rt_round_up(size, 8) - size;
}

bool pk_rt_profile_parse(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size) {
    if (size < 16 || pk_rt_load64(bytes) != PK_RT_MAGIC) return false;
    *profile = (struct pk_rt_profile){.start = bytes, .version_word = pk_rt_load64(bytes + 8)};
    profile->format = pk_raw_format_of((uint32_t)profile->version_word);
    if (!profile->format || size < profile->format->header.size) return false;
    const struct pk_raw_header_format *fields = &profile->format->header;
    size_t record_size = pk_rt_record_format(profile->format)->size;

    struct walk walk = {bytes, fields->size, size};
    step(&walk, fields->binary_ids_size, 1);
    profile->records_at = walk.at;
    profile->n_records = (size_t)step(&walk, fields->n_records, record_size) / record_size;
    profile->records_end = walk.at;
    step(&walk, fields->padding_before_counters, 1);
    profile->shape.counters_at = walk.at;
    profile->shape.counters_size =
        step(&walk, fields->n_counters, profile->version_word & PK_RT_BYTE_COUNTERS ? 1 : 8);
    step(&walk, fields->padding_after_counters, 1);
    profile->shape.bitmap_at = walk.at;
    profile->shape.bitmap_size = step(&walk, fields->n_bitmap_bytes, 1);
    step(&walk, fields->padding_after_bitmaps, 1);
    step(&walk, fields->n_uniform_counters, 8);
    step(&walk, fields->padding_after_uniform, 1);
    profile->shape.symbols_at = walk.at;
    step_padded(&walk, fields->names_size);
    step(&walk, fields->n_vtables, sizeof(struct pk_rt_vtable));
    step_padded(&walk, fields->vtable_names_size);
    profile->values_at = walk.at;
    return walk.at <= size;
}

uint64_t pk_rt_profile_end(const struct pk_rt_profile *profile, uint64_t size) {
    const struct pk_raw_record_format *fields = pk_rt_record_format(profile->format);
    uint64_t end = profile->values_at;
    for (uint64_t at = profile->records_at; at < profile->records_end; at += fields->size) {
        const uint8_t *sites = profile->start + at + fields->n_sites;
        uint8_t any_site = 0;
        for (size_t i = 0; i < profile->format->n_value_kinds * sizeof(uint16_t); i++) any_site |= sites[i];
        if (!any_site) continue;
        uint32_t block_size = size - end >= 8 ? pk_rt_load32(profile->start + end) : 0;
        if (block_size < 8 || block_size % 8 || block_size > size - end) return 0;
        end += block_size;
    }
    return end;
}

const uint8_t *pk_rt_profile_record(const struct pk_rt_profile *profile, size_t index) {
    return profile->start + profile->records_at + index * pk_rt_module.record->size;
}

/* Where a record's pointer leads, from the start of its section. */
static uint64_t their_offset(const struct pk_rt_profile *profile, size_t index, uint8_t field,
                             uint8_t delta) {
    uintptr_t origin = profile->format->relative_pointers ? index * pk_rt_module.record->size : 0;
    return (uintptr_t)(origin + pk_rt_load_pointer(pk_rt_profile_record(profile, index) + field) -
                       pk_rt_load64(profile->start + delta));
}

static uint64_t their_counters(const struct pk_rt_profile *profile, size_t index) {
    return their_offset(profile, index, pk_rt_module.record->counters,
                        profile->format->header.counters_delta);
}

static uint64_t their_bitmap(const struct pk_rt_profile *profile, size_t index) {
    return their_offset(profile, index, pk_rt_module.record->bitmap, profile->format->header.bitmap_delta);
}

static bool record_matches(const struct pk_rt_profile *profile, size_t index) {
    const uint8_t *ours = pk_rt_record(index), *theirs = pk_rt_profile_record(profile, index);
    uint64_t counters_size = (uint64_t)pk_rt_record_counters(ours) * pk_rt_counter_size();
    uint32_t bitmap_size = pk_rt_record_bitmap_bytes(ours);
    if (pk_rt_load64(ours) != pk_rt_load64(theirs)) return false;         // the name's hash
    if (pk_rt_load64(ours + 8) != pk_rt_load64(theirs + 8)) return false; // the function's
    if (pk_rt_record_counters(theirs) != pk_rt_record_counters(ours)) return false;
    if (pk_rt_record_bitmap_bytes(theirs) != bitmap_size) return false;
    for (unsigned kind = 0; kind < profile->format->n_value_kinds; kind++)
        if (pk_rt_record_sites(theirs, kind) != pk_rt_record_sites(ours, kind)) return false;
    // LLVM's sections are shorter than ours by the padding at their end.
    size_t counters_at = pk_rt_record_counters_at(ours);
    if (their_counters(profile, index) != counters_at) return false;
    if (counters_at + counters_size > profile->shape.counters_size) return false;
    if (!bitmap_size) return true;
    size_t bitmap_at = pk_rt_record_bitmap_at(ours);
    return their_bitmap(profile, index) == bitmap_at && bitmap_at + bitmap_size <= profile->shape.bitmap_size;
}

bool pk_rt_profile_read_values(const struct pk_rt_profile *profile, uint64_t size, pk_rt_entry_visitor *visit,
                               void *context, size_t *record) {
    if (profile->values_at == size) return true; // LLVM's write_buffer leaves the values out
    if (!pk_rt_profile_end(profile, size)) return false;
    const uint8_t *block = profile->start + profile->values_at;
    for (*record = 0; *record < pk_rt_module.n_records; ++*record) {
        if (!pk_rt_record_all_sites(pk_rt_record(*record))) continue;
        if (!pk_rt_block_read(block, pk_rt_load32(block), pk_rt_record(*record), visit, context))
            return false;
        block += pk_rt_load32(block);
    }
    return true;
}

bool pk_rt_profile_parse_own(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size) {
    const struct pk_rt_module *module = &pk_rt_module;
    if (!pk_rt_profile_parse(profile, bytes, size)) return false;
    if (profile->version_word != module->version_word || profile->n_records != module->n_records)
        return false;
    if (!module->n_records)
        return profile->shape.counters_size == module->counters.size &&
               profile->shape.bitmap_size == module->bitmap.size;
    for (size_t i = 0; i < module->n_records; i++)
        if (!record_matches(profile, i)) return false;
    size_t record;
    return pk_rt_profile_read_values(profile, size, NULL, NULL, &record);
}
