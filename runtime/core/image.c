/* Writing the constant parts of a raw profile. raw_format.h has the layouts.
 *
 * Nothing written here depends on where the module was loaded, so every run writes the same bytes. */
#include "image.h"

#include "hosted.h"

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
    set_word(header, fields->n_counters, (size_t)shape.counters_size / pk_rt_counter_size());
    set_word(header, fields->padding_after_counters,
             after_counters - shape.counters_at - shape.counters_size);
    set_word(header, fields->n_bitmap_bytes, shape.bitmap_size);
    set_word(header, fields->padding_after_bitmaps, shape.symbols_at - shape.bitmap_at - shape.bitmap_size);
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

/* Without an operating system, addresses are the same in every run as they are. */
static uint64_t stable_address(unsigned kind, uint64_t address) {
    return pk_rt_is_hosted() ? pk_rt_hosted.encode_address(kind, address) : address;
}

static void make_stable(uint8_t *copy, const uint8_t *record) {
    const struct pk_raw_record_format *fields = pk_rt_module.record;
    uintptr_t function = pk_rt_record_function(record);
    if (function) set_pointer(copy + fields->function, stable_address(PK_RT_CALL_TARGET, function));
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

/* So they are in most front-end builds. */
static bool records_hold_no_address(void) {
    if (!pk_rt_module.format->relative_pointers || pk_rt_module.value_lists.size) return false;
    return !pk_rt_module_totals()->has_functions;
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
    if (records_hold_no_address())
        pk_rt_sink_put(sink, pk_rt_module.records.start, pk_rt_module.records.size);
    else
        put_record_range(sink, 0, pk_rt_module.n_records);
}

static void put_vtables(struct pk_rt_sink *sink) {
    for (size_t at = 0; at < pk_rt_module.vtables.size; at += sizeof(struct pk_rt_vtable)) {
        struct pk_rt_vtable vtable;
        memcpy(&vtable, pk_rt_module.vtables.start + at, sizeof vtable);
        if (vtable.start) vtable.start = (uintptr_t)stable_address(PK_RT_VTABLE, vtable.start);
        pk_rt_sink_put(sink, &vtable, sizeof vtable);
    }
}

void pk_rt_image_put_symbols(struct pk_rt_sink *sink) {
    put_padded(sink, pk_rt_module.names, pk_rt_round_up(pk_rt_module.names.size, 8));
    put_vtables(sink);
    put_padded(sink, pk_rt_module.vtable_names, pk_rt_round_up(pk_rt_module.vtable_names.size, 8));
}

struct pk_rt_shape pk_rt_image_compact_shape(void) {
    const struct pk_rt_totals *totals = pk_rt_module_totals();
    struct pk_rt_shape shape = {.counters_size = totals->counters_size, .bitmap_size = totals->bitmap_size};
    shape.counters_at = pk_rt_round_up(pk_rt_image_records_end(), 8);
    shape.bitmap_at = shape.counters_at + pk_rt_round_up(shape.counters_size, 8);
    shape.symbols_at = shape.bitmap_at + pk_rt_round_up(shape.bitmap_size, 8);
    return shape;
}

uint64_t pk_rt_image_compact_size(void) {
    return pk_rt_image_compact_shape().symbols_at + pk_rt_image_symbols_size();
}

void pk_rt_image_put_compact_body(struct pk_rt_sink *sink, const uint8_t *counters, const uint8_t *bitmap) {
    struct pk_rt_shape shape = pk_rt_image_compact_shape();
    pk_rt_image_put_records(sink);
    pk_rt_sink_fill_to(sink, shape.counters_at, 0);
    pk_rt_sink_put(sink, counters, (size_t)shape.counters_size);
    pk_rt_sink_fill_to(sink, shape.bitmap_at, 0);
    pk_rt_sink_put(sink, bitmap, (size_t)shape.bitmap_size);
    pk_rt_sink_fill_to(sink, shape.symbols_at, 0);
    pk_rt_image_put_symbols(sink);
}

/* A build id spares each process a pass over all records. It does not say which of a library's functions
 * the dynamic linker has replaced, so a library that records function addresses is hashed in full. */
static bool build_id_settles_records(void) {
    enum {
        SHORTEST_DIGEST = 8
    };
    const struct pk_rt_module *module = &pk_rt_module;
    bool has_addresses = (module->version_word & PK_RT_IR_LEVEL) || module->value_lists.size;
    return module->build_id.size >= SHORTEST_DIGEST && !(has_addresses && pk_rt_hosted.is_library());
}

uint64_t pk_rt_image_signature(void) {
    PK_RT_HOT static uint64_t signature;
    if (signature) return signature;
    const struct pk_rt_module *module = &pk_rt_module;
    // The seed keeps these files apart from those of a runtime that lays them out in another way.
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_hash, .hash = 3};
    pk_rt_image_put_header(&sink, (struct pk_rt_shape){.counters_size = module->counters.size,
                                                       .bitmap_size = module->bitmap.size});
    pk_rt_sink_put(&sink, module->build_id.start, module->build_id.size);
    if (build_id_settles_records()) {
        // The size of the code and a sample still tell most programs apart when a build gives them all one
        // fixed id.
        pk_rt_sink_put64(&sink, module->code.size);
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
