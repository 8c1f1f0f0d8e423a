/* See snapshot.h. */
#include "snapshot.h"

#include "address.h"
#include "values.h"

/* The parts of a profile that change, copied so that other threads can go on counting. */
struct copy {
    uint8_t *counters, *bitmap, *values;
    size_t values_size;
};

static size_t size_of(const struct copy *copy) {
    return pk_rt_module.counters.size + pk_rt_module.bitmap.size + copy->values_size;
}

static bool make_copy(struct copy *copy, enum pk_rt_share share, uint64_t values_size) {
    copy->values_size = (size_t)values_size;
    copy->counters = pk_rt_layout_is_consistent() ? pk_rt_pages_new(size_of(copy)) : NULL;
    if (!copy->counters) return false;
    copy->bitmap = copy->counters + pk_rt_module.counters.size;
    copy->values = copy->bitmap + pk_rt_module.bitmap.size;
    pk_rt_region_export(&pk_rt_regions[PK_RT_COUNTERS], share, copy->counters);
    pk_rt_region_export(&pk_rt_regions[PK_RT_BITMAP], share, copy->bitmap);
    if (values_size) pk_rt_values_export(share, copy->values, values_size);
    return true;
}

static void put_body(struct pk_rt_sink *sink, const struct copy *copy) {
    pk_rt_image_put_compact_body(sink, copy->counters, copy->bitmap);
    pk_rt_sink_put(sink, copy->values, copy->values_size);
}

static void drop_copy(struct copy *copy, bool is_saved) {
    if (is_saved) {
        pk_rt_region_settle(&pk_rt_regions[PK_RT_COUNTERS], copy->counters);
        pk_rt_region_settle(&pk_rt_regions[PK_RT_BITMAP], copy->bitmap);
        pk_rt_values_settle();
    }
    pk_rt_pages_free(copy->counters, size_of(copy));
}

uint64_t pk_rt_snapshot_size(enum pk_rt_share share) {
    return pk_rt_image_compact_size() + pk_rt_values_export_size(share);
}

bool pk_rt_snapshot_to_memory(uint8_t *out, uint64_t size) {
    struct copy copy;
    if (!make_copy(&copy, PK_RT_OWN, size - pk_rt_image_compact_size())) return false;
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_memory, .memory = out};
    pk_rt_image_put_header(&sink, pk_rt_image_compact_shape());
    put_body(&sink, &copy);
    drop_copy(&copy, false);
    return true;
}

bool pk_rt_snapshot_to_stream(FILE *file, int fd) {
    struct copy copy;
    if (!make_copy(&copy, PK_RT_UNSAVED, pk_rt_values_export_size(PK_RT_UNSAVED))) return false;
    struct pk_rt_file_sink stream = pk_rt_file_sink(fd, 0);
    stream.file = file;
    stream.is_stream = true;
    pk_rt_image_put_header(&stream.sink, pk_rt_image_compact_shape());
    put_body(&stream.sink, &copy);
    bool is_written = pk_rt_sink_flush(&stream);
    if (is_written && file) is_written = fflush(file) == 0;
    drop_copy(&copy, is_written);
    return is_written;
}

static bool put_empty_header(struct pk_rt_file_sink *file, uint64_t size) {
    file->sink.position = 0;
    pk_rt_image_put_empty_header(&file->sink, size);
    return pk_rt_sink_flush(file);
}

/* Readers skip zeros after a profile, but not at the start of a file. */
bool pk_rt_snapshot_open_gap(struct pk_rt_file_sink *file, uint64_t size) {
    if (!pk_rt_may_write_up_to(file->offset + size)) return false;
    if (file->offset == 0 && !put_empty_header(file, pk_rt_module.format->header.size)) return false;
    int result = pk_rt_sys_ftruncate(file->fd, file->offset + size);
    if (result != 0 && !pk_rt_sys_is_refusal(result)) return false;
    if (result != 0 && !pk_rt_write_at(file->fd, "", 1, file->offset + size - 1)) return false;
    return put_empty_header(file, size);
}

bool pk_rt_snapshot_close_gap(struct pk_rt_file_sink *file, struct pk_rt_shape shape) {
    if (!pk_rt_sink_flush(file)) return false;
    file->sink.position = 0;
    pk_rt_image_put_header(&file->sink, shape);
    return pk_rt_sink_flush(file);
}

bool pk_rt_snapshot_to_file(int fd, struct pk_rt_written *written) {
    struct stat before;
    struct copy copy;
    if (pk_rt_sys_fstat(fd, &before) != 0) return false;
    if (!make_copy(&copy, PK_RT_UNSAVED, pk_rt_values_export_size(PK_RT_UNSAVED))) return false;
    struct pk_rt_file_sink file = pk_rt_file_sink(fd, pk_rt_round_up((uint64_t)before.st_size, 8));
    file.skips_zeros = true;
    bool is_written = pk_rt_snapshot_open_gap(&file, pk_rt_image_compact_size() + copy.values_size);
    if (is_written) {
        put_body(&file.sink, &copy);
        is_written = pk_rt_snapshot_close_gap(&file, pk_rt_image_compact_shape());
    }
    if (!is_written) pk_rt_cut(fd, (uint64_t)before.st_size);
    if (is_written && pk_rt_sys_fstat(fd, &written->file) == 0) written->offset = file.offset;
    drop_copy(&copy, is_written);
    return is_written;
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
            return pk_rt_record_function(pk_rt_profile_record(profile, i)) -
                   pk_rt_address_encode(PK_RT_CALL_TARGET, ours);
    }
    return 0;
}

void pk_rt_snapshot_merge(const struct pk_rt_profile *profile, uint64_t size) {
    // By position, not by record: the records of a weak function share its counters.
    pk_rt_region_import(&pk_rt_regions[PK_RT_COUNTERS], profile->start + profile->shape.counters_at,
                        profile->shape.counters_size);
    pk_rt_region_import(&pk_rt_regions[PK_RT_BITMAP], profile->start + profile->shape.bitmap_at,
                        profile->shape.bitmap_size);
    if (profile->values_at == size || !pk_rt_module_totals()->n_sites) return;
    struct import import = {.origin = address_origin(profile)};
    pk_rt_profile_read_values(profile, size, import_entry, &import, &import.record);
}
