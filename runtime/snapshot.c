/* Writing and merging profiles that have no spare room and no alignment to pages. */
#include "snapshot.h"

#include "address.h"
#include "value_block.h"
#include "values.h"

static struct pk_rt_shape compact_shape(void) {
    struct pk_rt_shape shape = {.counters_at = pk_rt_round_up(pk_rt_image_records_end(), 8)};
    shape.bitmap_at = shape.counters_at + pk_rt_round_up(pk_rt_module.counters.size, 8);
    shape.symbols_at = shape.bitmap_at + pk_rt_round_up(pk_rt_module.bitmap.size, 8);
    return shape;
}

static uint64_t values_at(void) {
    return compact_shape().symbols_at + pk_rt_image_symbols_size();
}

uint64_t pk_rt_snapshot_least_size(void) {
    return values_at() + pk_rt_values_empty_size();
}

uint64_t pk_rt_snapshot_size(enum pk_rt_share share) {
    return values_at() + pk_rt_values_export_size(share);
}

void pk_rt_snapshot_write(enum pk_rt_share share, uint8_t *out, uint64_t size) {
    struct pk_rt_shape shape = compact_shape();
    struct pk_rt_sink sink = {.kind = PK_RT_SINK_MEMORY, .memory = out};
    pk_rt_image_put_header(&sink, shape);
    pk_rt_image_put_records(&sink);
    pk_rt_sink_fill_to(&sink, shape.symbols_at, 0);
    pk_rt_image_put_symbols(&sink);
    pk_rt_region_export(&pk_rt_regions[PK_RT_COUNTERS], share, out + shape.counters_at);
    pk_rt_region_export(&pk_rt_regions[PK_RT_BITMAP], share, out + shape.bitmap_at);
    pk_rt_values_export(share, out + values_at(), size - values_at());
}

void pk_rt_snapshot_settle(const uint8_t *snapshot) {
    pk_rt_region_settle(&pk_rt_regions[PK_RT_COUNTERS], snapshot + compact_shape().counters_at);
    pk_rt_region_settle(&pk_rt_regions[PK_RT_BITMAP], snapshot + compact_shape().bitmap_at);
    pk_rt_values_settle();
}

static const uint8_t *their_record(const struct pk_rt_profile *profile, size_t index) {
    return profile->start + profile->records_at + index * pk_rt_module.record->size;
}

/* Where a record's pointer leads, from the start of its section. */
static uint64_t their_offset(const struct pk_rt_profile *profile, size_t index, uint8_t field,
                             uint8_t delta) {
    uintptr_t origin = profile->format->relative_pointers ? index * pk_rt_module.record->size : 0;
    return (uintptr_t)(origin + pk_rt_load_pointer(their_record(profile, index) + field) -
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
    enum {
        HASHES_SIZE = 16
    };
    const uint8_t *ours = pk_rt_record(index), *theirs = their_record(profile, index);
    uint64_t counters_size = (uint64_t)pk_rt_record_counters(ours) * pk_rt_counter_size();
    uint32_t bitmap_size = pk_rt_record_bitmap_bytes(ours);
    if (memcmp(ours, theirs, HASHES_SIZE) != 0 ||
        pk_rt_record_counters(theirs) != pk_rt_record_counters(ours) ||
        pk_rt_record_bitmap_bytes(theirs) != bitmap_size)
        return false;
    for (unsigned kind = 0; kind < profile->format->n_value_kinds; kind++)
        if (pk_rt_record_sites(theirs, kind) != pk_rt_record_sites(ours, kind)) return false;
    // LLVM's sections are shorter than ours by the padding at their end.
    size_t counters_at = pk_rt_record_counters_at(ours),
           bitmap_at = bitmap_size ? pk_rt_record_bitmap_at(ours) : 0;
    return their_counters(profile, index) == counters_at &&
           counters_at + counters_size <= profile->counters_size &&
           (!bitmap_size || their_bitmap(profile, index) == bitmap_at) &&
           bitmap_at + bitmap_size <= profile->bitmap_size;
}

struct import {
    size_t record;
    uint64_t origin; /* of the profile's addresses: 0 in ours, the module's address in LLVM's */
};

static void import_entry(void *context, unsigned kind, uint32_t site, uint64_t stored, uint64_t count) {
    const struct import *import = context;
    uint64_t value, stable = kind == PK_RT_MEMOP_SIZE ? stored : stored - import->origin;
    bool is_known = pk_rt_address_decode(kind, stable, &value);
    if (count) pk_rt_values_add(import->record, site, is_known ? &value : NULL, count);
}

static uint64_t address_origin(const struct pk_rt_profile *profile) {
    for (size_t i = 0; i < pk_rt_module.n_records; i++) {
        uintptr_t ours = pk_rt_record_function(pk_rt_record(i));
        if (ours && pk_rt_address_is_local(ours))
            return pk_rt_record_function(their_record(profile, i)) -
                   pk_rt_address_encode(PK_RT_CALL_TARGET, ours);
    }
    return 0;
}

/* Checks the value blocks, and gives their entries to `visit` unless that is NULL. */
static bool read_values(const struct pk_rt_profile *profile, uint64_t size, pk_rt_entry_visitor *visit) {
    if (profile->values_at == size) return true; // LLVM's write_buffer leaves the values out
    if (!pk_rt_profile_end(profile, size)) return false;
    struct import import = {.origin = address_origin(profile)};
    const uint8_t *block = profile->start + profile->values_at;
    for (; import.record < pk_rt_module.n_records; import.record++) {
        const uint8_t *record = pk_rt_record(import.record);
        if (!pk_rt_record_all_sites(record)) continue;
        if (!pk_rt_block_read(block, pk_rt_load32(block), record, visit, &import)) return false;
        block += pk_rt_load32(block);
    }
    return true;
}

static bool parse_compatible(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size) {
    const struct pk_rt_module *module = &pk_rt_module;
    if (!pk_rt_profile_parse(profile, bytes, size) || profile->version_word != module->version_word ||
        profile->n_records != module->n_records)
        return false;
    if (!module->n_records)
        return profile->counters_size == module->counters.size && profile->bitmap_size == module->bitmap.size;
    for (size_t i = 0; i < module->n_records; i++)
        if (!record_matches(profile, i)) return false;
    return read_values(profile, size, NULL);
}

bool pk_rt_snapshot_is_compatible(const uint8_t *bytes, uint64_t size) {
    struct pk_rt_profile profile;
    return parse_compatible(&profile, bytes, size);
}

bool pk_rt_snapshot_merge(const uint8_t *bytes, uint64_t size) {
    struct pk_rt_profile profile;
    // Timestamps cannot be added.
    if ((pk_rt_module.version_word & PK_RT_TEMPORAL) || !parse_compatible(&profile, bytes, size))
        return false;
    // By position, not by record: the records of a weak function share its counters.
    pk_rt_region_import(&pk_rt_regions[PK_RT_COUNTERS], bytes + profile.shape.counters_at,
                        profile.counters_size);
    pk_rt_region_import(&pk_rt_regions[PK_RT_BITMAP], bytes + profile.shape.bitmap_at, profile.bitmap_size);
    return read_values(&profile, size, import_entry);
}
