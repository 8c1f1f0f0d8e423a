/* The functions that keep a profile in the program's own memory. Those that return int give 0 on success. */
#include "hosted.h"
#include "interface.h"
#include "profile.h"

const char pk_rt_buffer_functions = 1;

static bool has_one_layout(void) {
    pk_rt_started_module();
    return pk_rt_module_totals()->is_sound;
}

uint64_t __llvm_profile_get_size_for_buffer(void) {
    if (pk_rt_is_hosted()) return pk_rt_hosted.buffer_size();
    return has_one_layout() ? pk_rt_image_compact_size() + pk_rt_all_empty_blocks_size() : 0;
}

/* Readers expect a block of value data for each function with value sites, even if it recorded nothing. */
static void write_empty_blocks(uint8_t *out) {
    for (size_t i = 0; i < pk_rt_module.n_records; i++) {
        if (!pk_rt_record_all_sites(pk_rt_record(i))) continue;
        struct pk_rt_block_writer writer = pk_rt_block_begin(out, pk_rt_record(i));
        size_t size = pk_rt_block_end(&writer);
        pk_rt_store32(out, (uint32_t)size);
        out += size;
    }
}

int __llvm_profile_write_buffer(char *buffer) {
    uint8_t *out = (uint8_t *)buffer;
    if (pk_rt_is_hosted()) return pk_rt_hosted.write_buffer(out);
    if (!has_one_layout()) return -1;
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_memory, .memory = out};
    pk_rt_image_put_header(&sink, pk_rt_image_compact_shape());
    pk_rt_image_put_compact_body(&sink, pk_rt_module.counters.start, pk_rt_module.bitmap.start);
    write_empty_blocks(out + sink.position);
    return 0;
}

void __llvm_profile_reset_counters(void) {
    if (pk_rt_is_hosted()) {
        pk_rt_hosted.reset();
        return;
    }
    const struct pk_rt_module *module = pk_rt_started_module();
    int blank = pk_rt_counter_size() == 1 ? 0xff : 0; // the program clears a one-byte counter when it runs
    if (module->counters.size) memset(module->counters.start, blank, module->counters.size);
    if (module->bitmap.size) memset(module->bitmap.start, 0, module->bitmap.size);
}

int __llvm_profile_check_compatibility(const char *bytes, uint64_t size) {
    struct pk_rt_profile profile;
    if (!has_one_layout()) return 1;
    return pk_rt_profile_parse_own(&profile, (const uint8_t *)bytes, size) ? 0 : 1;
}

static void add_to_sections(const struct pk_rt_profile *profile) {
    struct pk_rt_span counters = pk_rt_module.counters, bitmap = pk_rt_module.bitmap;
    const uint8_t *theirs = profile->start + profile->shape.counters_at;
    for (size_t at = 0; at < pk_rt_min(counters.size, profile->shape.counters_size);
         at += pk_rt_counter_size()) {
        if (pk_rt_counter_size() == 1)
            counters.start[at] &= theirs[at];
        else
            pk_rt_store64(counters.start + at, pk_rt_load64(counters.start + at) + pk_rt_load64(theirs + at));
    }
    theirs = profile->start + profile->shape.bitmap_at;
    for (size_t at = 0; at < pk_rt_min(bitmap.size, profile->shape.bitmap_size); at++)
        bitmap.start[at] |= theirs[at];
}

int __llvm_profile_merge_from_buffer(const char *bytes, uint64_t size) {
    if (pk_rt_is_hosted()) return pk_rt_hosted.merge((const uint8_t *)bytes, size);
    struct pk_rt_profile profile;
    if (!has_one_layout() || (pk_rt_module.version_word & PK_RT_TEMPORAL)) return 1; // times cannot be added
    if (!pk_rt_profile_parse_own(&profile, (const uint8_t *)bytes, size)) return 1;
    add_to_sections(&profile);
    return 0;
}
