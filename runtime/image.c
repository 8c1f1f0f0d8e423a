/* Writing the constant parts of a raw profile, and parsing headers. raw_format.h has the layouts.
 *
 * Nothing written here depends on where the module was loaded, so every run writes the same bytes. */
#include "image.h"

#include "address.h"

enum {
    BATCH_RECORDS = 32
};

static uint64_t build_ids_size(void) {
    size_t size = pk_rt_module.build_id.size;
    if (!size) return 0;
    return 8 + (pk_rt_module.format->unpadded_ids ? size : pk_rt_round_up(size, 8));
}

uint64_t pk_rt_image_records_end(void) {
    return pk_rt_module.format->header.size + build_ids_size() + pk_rt_module.records.size;
}

uint64_t pk_rt_image_symbols_size(void) {
    const struct pk_rt_module *module = &pk_rt_module;
    return pk_rt_round_up(module->names.size, 8) + module->vtables.size +
           pk_rt_round_up(module->vtable_names.size, 8);
}

static void set_word(uint8_t *header, uint8_t field, uint64_t value) {
    if (field) pk_rt_store64(header + field, value);
}

static void start_header(uint8_t header[PK_RAW_MAX_HEADER_BYTES]) {
    memset(header, 0, PK_RAW_MAX_HEADER_BYTES);
    pk_rt_store64(header, PK_RT_MAGIC);
    pk_rt_store64(header + 8, pk_rt_module.version_word);
    set_word(header, pk_rt_module.format->header.last_value_kind, pk_rt_module.format->n_value_kinds - 1U);
}

void pk_rt_image_put_empty_header(struct pk_rt_sink *sink, uint64_t size) {
    const struct pk_raw_header_format *fields = &pk_rt_module.format->header;
    uint8_t header[PK_RAW_MAX_HEADER_BYTES];
    start_header(header);
    set_word(header, fields->padding_before_counters, size - fields->size);
    pk_rt_sink_put(sink, header, fields->size);
}

void pk_rt_image_put_header(struct pk_rt_sink *sink, struct pk_rt_shape shape) {
    const struct pk_rt_module *module = &pk_rt_module;
    const struct pk_raw_header_format *fields = &module->format->header;
    uint64_t after_counters = fields->n_bitmap_bytes ? shape.bitmap_at : shape.symbols_at;
    uint8_t header[PK_RAW_MAX_HEADER_BYTES];
    start_header(header);
    set_word(header, fields->binary_ids_size, build_ids_size());
    set_word(header, fields->n_records, module->n_records);
    set_word(header, fields->padding_before_counters, shape.counters_at - pk_rt_image_records_end());
    set_word(header, fields->n_counters, module->counters.size / pk_rt_counter_size());
    set_word(header, fields->padding_after_counters,
             after_counters - shape.counters_at - module->counters.size);
    set_word(header, fields->n_bitmap_bytes, module->bitmap.size);
    set_word(header, fields->padding_after_bitmaps, shape.symbols_at - shape.bitmap_at - module->bitmap.size);
    set_word(header, fields->names_size, module->names.size);
    set_word(header, fields->n_vtables, module->vtables.size / sizeof(struct pk_rt_vtable));
    set_word(header, fields->vtable_names_size, module->vtable_names.size);
    // A correlated profile has no records, and its readers insist on zero here.
    if (module->format->relative_pointers && module->n_records) {
        uintptr_t records = (uintptr_t)module->records.start;
        set_word(header, fields->counters_delta, (uintptr_t)module->counters.start - records);
        if (module->bitmap.size)
            set_word(header, fields->bitmap_delta, (uintptr_t)module->bitmap.start - records);
    }
    pk_rt_sink_put(sink, header, fields->size);
}

static void set_pointer(uint8_t *at, uint64_t value) {
    uintptr_t pointer = (uintptr_t)value;
    memcpy(at, &pointer, sizeof pointer);
}

static void make_stable(uint8_t *copy, const uint8_t *record) {
    const struct pk_raw_record_format *fields = pk_rt_module.record;
    uintptr_t function = pk_rt_record_function(record);
    if (function) set_pointer(copy + fields->function, pk_rt_address_encode(PK_RT_CALL_TARGET, function));
    set_pointer(copy + fields->values, 0);
    if (!pk_rt_module.format->relative_pointers)
        set_pointer(copy + fields->counters, pk_rt_record_counters_at(record));
}

static void put_record_range(struct pk_rt_sink *sink, size_t first, size_t end) {
    size_t size = pk_rt_module.record->size;
    uint8_t batch[BATCH_RECORDS * PK_RAW_MAX_RECORD_BYTES];
    for (; first < end; first += BATCH_RECORDS) {
        size_t n = pk_rt_min(BATCH_RECORDS, end - first);
        memcpy(batch, pk_rt_record(first), n * size);
        for (size_t i = 0; i < n; i++) make_stable(batch + i * size, pk_rt_record(first + i));
        pk_rt_sink_put(sink, batch, n * size);
    }
}

static void put_padded(struct pk_rt_sink *sink, struct pk_rt_span span, uint64_t size) {
    uint64_t end = sink->position + size;
    pk_rt_sink_put(sink, span.start, span.size);
    pk_rt_sink_fill_to(sink, end, 0);
}

void pk_rt_image_put_records(struct pk_rt_sink *sink) {
    if (pk_rt_module.build_id.size) {
        pk_rt_sink_put64(sink, pk_rt_module.build_id.size);
        put_padded(sink, pk_rt_module.build_id, build_ids_size() - 8);
    }
    put_record_range(sink, 0, pk_rt_module.n_records);
}

static void put_vtables(struct pk_rt_sink *sink) {
    for (size_t at = 0; at < pk_rt_module.vtables.size; at += sizeof(struct pk_rt_vtable)) {
        struct pk_rt_vtable vtable;
        memcpy(&vtable, pk_rt_module.vtables.start + at, sizeof vtable);
        if (vtable.start) vtable.start = (uintptr_t)pk_rt_address_encode(PK_RT_VTABLE, vtable.start);
        pk_rt_sink_put(sink, &vtable, sizeof vtable);
    }
}

void pk_rt_image_put_symbols(struct pk_rt_sink *sink) {
    put_padded(sink, pk_rt_module.names, pk_rt_round_up(pk_rt_module.names.size, 8));
    put_vtables(sink);
    put_padded(sink, pk_rt_module.vtable_names, pk_rt_round_up(pk_rt_module.vtable_names.size, 8));
}

/* A build id spares each process a pass over all records. It does not say which of a library's functions
 * the dynamic linker has replaced, so a library that records function addresses is hashed in full. */
static bool build_id_settles_records(void) {
    enum {
        SHORTEST_DIGEST = 8
    };
    const struct pk_rt_module *module = &pk_rt_module;
    bool has_addresses = (module->version_word & PK_RT_IR_LEVEL) || module->value_lists.size;
    return module->build_id.size >= SHORTEST_DIGEST && !(module->is_library && has_addresses);
}

uint64_t pk_rt_image_signature(void) {
    static uint64_t signature;
    if (signature) return signature;
    const struct pk_rt_module *module = &pk_rt_module;
    struct pk_rt_sink sink = {.kind = PK_RT_SINK_HASH};
    pk_rt_image_put_header(&sink, (struct pk_rt_shape){0});
    pk_rt_sink_put(&sink, module->build_id.start, module->build_id.size);
    if (build_id_settles_records()) {
        // A sample still tells most programs apart when a build gives them all one fixed id.
        size_t sample = pk_rt_min(module->n_records, BATCH_RECORDS);
        put_record_range(&sink, 0, sample);
        put_record_range(&sink, module->n_records - sample, module->n_records);
    } else {
        put_record_range(&sink, 0, module->n_records);
        pk_rt_image_put_symbols(&sink);
        if (!module->n_records && !module->build_id.size)
            pk_rt_sink_put(&sink, module->code.start, module->code.size);
    }
    signature = pk_rt_max(sink.hash, 1);
    return signature;
}

/* A position in a profile that sticks past the end once any step has left it. */
struct walk {
    const uint8_t *header;
    uint64_t at, size;
};

/* Steps over as many items as a header field counts. Returns their size. */
static uint64_t step(struct walk *walk, uint8_t field, uint64_t item_size) {
    uint64_t n = field ? pk_rt_load64(walk->header + field) : 0;
    if (walk->at > walk->size || n > (walk->size - walk->at) / item_size) {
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
    uint64_t record_size = pk_rt_record_format(profile->format)->size;

    struct walk walk = {bytes, fields->size, size};
    step(&walk, fields->binary_ids_size, 1);
    profile->records_at = walk.at;
    profile->n_records = step(&walk, fields->n_records, record_size) / record_size;
    profile->records_end = walk.at;
    step(&walk, fields->padding_before_counters, 1);
    profile->shape.counters_at = walk.at;
    profile->counters_size =
        step(&walk, fields->n_counters, profile->version_word & PK_RT_BYTE_COUNTERS ? 1 : 8);
    step(&walk, fields->padding_after_counters, 1);
    profile->shape.bitmap_at = walk.at;
    profile->bitmap_size = step(&walk, fields->n_bitmap_bytes, 1);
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
    static const uint16_t no_sites[PK_RT_VTABLE + 1];
    const struct pk_raw_record_format *fields = pk_rt_record_format(profile->format);
    uint64_t end = profile->values_at;
    for (uint64_t at = profile->records_at; at < profile->records_end; at += fields->size) {
        const uint8_t *sites = profile->start + at + fields->n_sites;
        if (memcmp(sites, no_sites, profile->format->n_value_kinds * sizeof *no_sites) == 0) continue;
        uint32_t block_size = size - end >= 8 ? pk_rt_load32(profile->start + end) : 0;
        if (block_size < 8 || block_size % 8 || block_size > size - end) return 0;
        end += block_size;
    }
    return end;
}
