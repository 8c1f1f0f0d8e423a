/* The symbols that compilers and programs expect of a profile runtime. LLVM fixes their names and types.
 *
 * All are hidden, as in LLVM's runtime, so each call reaches the copy in the caller's own module. Records
 * are `void` here because their layout depends on the compiler. */
#ifndef PK_RT_CORE_INTERFACE_H
#define PK_RT_CORE_INTERFACE_H

#include "basics.h"

#if __STDC_HOSTED__
#include <stdio.h>
#endif

#pragma GCC visibility push(hidden)

/* Defined by the compiler, or else by defaults.c. */
extern const uint64_t __llvm_profile_raw_version;
extern const char __llvm_profile_filename[];
/* The same, if its code adds them to each address (counter relocation); otherwise both are pk_rt_no_bias. */
extern intptr_t __llvm_profile_counter_bias PK_RT_OPTIONAL, __llvm_profile_bitmap_bias PK_RT_OPTIONAL;
extern intptr_t pk_rt_no_bias;
/* The driver asks the linker for this. A program that defines it starts the runtime by hand. */
extern int __llvm_profile_runtime;

/* Called by instrumented code. */
void __llvm_profile_instrument_target(uint64_t value, void *record, uint32_t site);
void __llvm_profile_instrument_memop(uint64_t size, void *record, uint32_t site);
void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site, uint64_t count);
void __llvm_profile_set_timestamp(void *probe);

/* Starting. */
void __llvm_profile_initialize(void);
void __llvm_profile_initialize_file(void);
int __llvm_profile_register_write_file_atexit(void);

/* Files. */
void __llvm_profile_set_filename(const char *pattern);
const char *__llvm_profile_get_filename(void);
const char *__llvm_profile_get_path_prefix(void);
#if __STDC_HOSTED__
int __llvm_profile_set_file_object(FILE *file, int merge);
#endif
int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_set_dumped(void);
void __llvm_profile_reset_counters(void);
int __llvm_profile_is_continuous_mode_enabled(void);
void __llvm_profile_enable_continuous_mode(void);
void __llvm_profile_disable_continuous_mode(void);
void __llvm_profile_set_page_size(unsigned size);
void __llvm_profile_recursive_mkdir(char *path);
void __llvm_profile_set_dir_mode(unsigned mode);
unsigned __llvm_profile_get_dir_mode(void);
int __llvm_orderfile_write_file(void);
int __llvm_orderfile_dump(void);

/* Buffers. */
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);
int __llvm_profile_check_compatibility(const char *bytes, uint64_t size);
int __llvm_profile_merge_from_buffer(const char *bytes, uint64_t size);

/* Sections and records. */
const void *__llvm_profile_begin_data(void);
const void *__llvm_profile_end_data(void);
const void *__llvm_profile_begin_names(void);
const void *__llvm_profile_end_names(void);
const void *__llvm_profile_begin_vtables(void);
const void *__llvm_profile_end_vtables(void);
const void *__llvm_profile_begin_vtabnames(void);
const void *__llvm_profile_end_vtabnames(void);
const void *__llvm_profile_begin_vnodes(void);
const void *__llvm_profile_end_vnodes(void);
const void *__llvm_profile_begin_covinit(void);
const void *__llvm_profile_end_covinit(void);
const void *__llvm_profile_begin_orderfile(void);
char *__llvm_profile_begin_counters(void);
char *__llvm_profile_end_counters(void);
char *__llvm_profile_begin_bitmap(void);
char *__llvm_profile_end_bitmap(void);
const void *__llvm_profile_iterate_data(const void *record);
void *__llvm_get_function_addr(const void *record);
void __llvm_profile_set_num_value_sites(void *record, uint32_t kind, uint16_t n_sites);

/* Facts of the format. */
uint64_t __llvm_profile_get_magic(void);
uint64_t __llvm_profile_get_version(void);
uint8_t __llvm_profile_get_num_padding_bytes(uint64_t size);
size_t __llvm_profile_counter_entry_size(void);
uint64_t __llvm_profile_get_num_data(const char *begin, const char *end);
uint64_t __llvm_profile_get_data_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_counters(const char *begin, const char *end);
uint64_t __llvm_profile_get_counters_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_bitmap_bytes(const char *begin, const char *end);
uint64_t __llvm_profile_get_name_size(const char *begin, const char *end);
uint64_t __llvm_profile_get_num_vtable(const char *begin, const char *end);
uint64_t __llvm_profile_get_vtable_section_size(const char *begin, const char *end);
int __llvm_profile_get_padding_sizes_for_counters(uint64_t data_size, ...);

#pragma GCC visibility pop
#endif
