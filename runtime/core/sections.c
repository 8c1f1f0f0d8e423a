/* The functions that let a program look at the profile sections directly. */
#include "hosted.h"
#include "interface.h"

#include <stdarg.h>

const char pk_rt_section_functions = 1;

static const struct pk_rt_module *module(void) {
    return pk_rt_started_module();
}

#define DEFINE_BOUNDS(name, section)                                                                         \
    const void *__llvm_profile_begin_##name(void) {                                                          \
        return module()->section.start;                                                                      \
    }                                                                                                        \
    const void *__llvm_profile_end_##name(void) {                                                            \
        return (const void *)((uintptr_t)module()->section.start + module()->section.size);                  \
    }

DEFINE_BOUNDS(data, records)
DEFINE_BOUNDS(names, names)
DEFINE_BOUNDS(vtables, vtables)
DEFINE_BOUNDS(vtabnames, vtable_names)
DEFINE_BOUNDS(vnodes, value_nodes)

extern const char __start___llvm_covinit[] PK_RT_OPTIONAL, __stop___llvm_covinit[] PK_RT_OPTIONAL;

const void *__llvm_profile_begin_covinit(void) {
    return __start___llvm_covinit;
}

const void *__llvm_profile_end_covinit(void) {
    return __stop___llvm_covinit;
}

/* A program that reads the counters itself must not find other runs' counts there. */
static char *exposed(size_t region, struct pk_rt_span section) {
    uint8_t *live = pk_rt_is_hosted() ? pk_rt_hosted.expose(region) : NULL;
    return (char *)(live ? live : section.start);
}

char *__llvm_profile_begin_counters(void) {
    return exposed(PK_RT_COUNTERS, module()->counters);
}

char *__llvm_profile_end_counters(void) {
    return __llvm_profile_begin_counters() + module()->counters.size;
}

char *__llvm_profile_begin_bitmap(void) {
    return exposed(PK_RT_BITMAP, module()->bitmap);
}

char *__llvm_profile_end_bitmap(void) {
    return __llvm_profile_begin_bitmap() + module()->bitmap.size;
}

const void *__llvm_profile_iterate_data(const void *record) {
    return (const char *)record + module()->record->size;
}

void *__llvm_get_function_addr(const void *record) {
    return (void *)pk_rt_load_pointer((const uint8_t *)record + module()->record->function);
}

void __llvm_profile_set_num_value_sites(void *record, uint32_t kind, uint16_t n_sites) {
    if (kind < module()->format->n_value_kinds)
        memcpy((char *)record + module()->record->n_sites + kind * sizeof n_sites, &n_sites, sizeof n_sites);
}

uint64_t __llvm_profile_get_magic(void) {
    return PK_RT_MAGIC;
}

uint64_t __llvm_profile_get_version(void) {
    return module()->version_word;
}

uint8_t __llvm_profile_get_num_padding_bytes(uint64_t size) {
    return (uint8_t)(pk_rt_round_up(size, 8) - size);
}

size_t __llvm_profile_counter_entry_size(void) {
    module();
    return pk_rt_counter_size();
}

static size_t distance(const char *begin, const char *end) {
    return (uintptr_t)end - (uintptr_t)begin;
}

/* Up to LLVM 13, whose format is the last with absolute pointers, "size" meant the number of records. */
uint64_t __llvm_profile_get_data_size(const char *begin, const char *end) {
    return module()->format->relative_pointers ? distance(begin, end)
                                               : __llvm_profile_get_num_data(begin, end);
}

uint64_t __llvm_profile_get_num_data(const char *begin, const char *end) {
    return distance(begin, end) / module()->record->size;
}

uint64_t __llvm_profile_get_num_counters(const char *begin, const char *end) {
    return distance(begin, end) / __llvm_profile_counter_entry_size();
}

uint64_t __llvm_profile_get_counters_size(const char *begin, const char *end) {
    return distance(begin, end);
}

uint64_t __llvm_profile_get_num_bitmap_bytes(const char *begin, const char *end) {
    return distance(begin, end);
}

uint64_t __llvm_profile_get_name_size(const char *begin, const char *end) {
    return distance(begin, end);
}

uint64_t __llvm_profile_get_num_vtable(const char *begin, const char *end) {
    return distance(begin, end) / sizeof(struct pk_rt_vtable);
}

uint64_t __llvm_profile_get_vtable_section_size(const char *begin, const char *end) {
    return distance(begin, end);
}

/* Takes the size of each section that the format has, then as many pointers to receive the padding after
 * each. The number of parameters therefore depends on the caller's LLVM. */
int __llvm_profile_get_padding_sizes_for_counters(uint64_t data_size, ...) {
    enum {
        MOST_SECTIONS = 7
    };
    const struct pk_raw_header_format *header = &module()->format->header;
    size_t n_sections = 3U + (header->n_bitmap_bytes ? 1 : 0) + (header->n_uniform_counters ? 1 : 0) +
                        (header->n_vtables ? 2 : 0);
    uint64_t sizes[MOST_SECTIONS] = {data_size};
    va_list arguments;
    va_start(arguments, data_size);
    for (size_t i = 1; i < n_sections; i++) sizes[i] = va_arg(arguments, uint64_t);
    // These two were counted in records and words then, and needed no padding.
    if (!module()->format->relative_pointers) sizes[0] = sizes[1] = 0;
    for (size_t i = 0; i < n_sections; i++) {
        uint64_t *padding = va_arg(arguments, uint64_t *);
        if (padding) *padding = __llvm_profile_get_num_padding_bytes(sizes[i]);
    }
    va_end(arguments);
    return 0;
}
