/* The functions that a program may call to steer its profile. Those that return int give 0 on success.
 *
 * A weak declaration does not make the linker take an archive member, and a weak stub stops it from looking.
 * Yet programs use both, so that they also link without instrumentation. So whatever links visit.c links
 * this file, and this file links the public functions in core/. */
#define PK_RT_DEFINES_HOSTED
#include "address.h"
#include "core/interface.h"
#include "save.h"
#include "session.h"
#include "snapshot.h"
#include "values.h"
#include "visit.h"

#include <errno.h>

const char pk_rt_file_functions = 1;

static void run(void (*action)(void)) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    action();
    pk_rt_leave(visit);
}

/* A module with nothing to count has nothing to fail at. */
static int try_to(bool (*action)(void)) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return pk_rt_module.counters.size ? -1 : 0;
    bool succeeded = action();
    pk_rt_leave(visit);
    return succeeded ? 0 : -1;
}

void __llvm_profile_initialize_file(void) {
    run(pk_rt_session_find_name);
}

int __llvm_profile_register_write_file_atexit(void) {
    run(pk_rt_session_automate);
    pk_rt_expect_exit();
    return 0;
}

void __llvm_profile_set_dumped(void) {
    run(pk_rt_session_suspend);
}

int __llvm_profile_write_file(void) {
    return try_to(pk_rt_save_write);
}

int __llvm_profile_dump(void) {
    return try_to(pk_rt_save_dump);
}

void __llvm_profile_set_filename(const char *pattern) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    // LLVM documents that %c fixes the name.
    if (!__llvm_profile_is_continuous_mode_enabled())
        pk_rt_session_set_name(pattern ? pattern : PK_RT_DEFAULT_NAME, PK_RT_BY_CALL);
    pk_rt_leave(visit);
}

int __llvm_profile_set_file_object(FILE *file, int merge) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return pk_rt_module.counters.size != 0;
    pk_rt_session_set_file(file, merge);
    pk_rt_leave(visit);
    return 0;
}

/* MemorySanitizer does not see this code's stores. */
static void mark_initialised(const void *bytes, size_t size) {
    extern void __msan_unpoison(const void *, size_t) __attribute__((weak, visibility("default")));
    if (__msan_unpoison) __msan_unpoison(bytes, size);
}

/* The caller may free the result, unless it is empty. */
const char *__llvm_profile_get_filename(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return "";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", pk_rt_session_path(false));
    pk_rt_leave(visit);
    // The allocator may be instrumented, so it is called without the lock.
    const char *copy = *path ? strdup(path) : NULL;
    errno = visit.host.saved_errno;
    return copy ? copy : "";
}

const char *__llvm_profile_get_path_prefix(void) {
    static char prefix[PATH_MAX];
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return "";
    const char *path = pk_rt_session_path(false), *slash = strrchr(path, '/');
    snprintf(prefix, sizeof prefix, "%.*s", slash ? (int)(slash + 1 - path) : 0, path);
    pk_rt_leave(visit);
    return prefix;
}

void __llvm_profile_enable_continuous_mode(void) {
    pk_rt_session_set_continuous(true);
}

void __llvm_profile_disable_continuous_mode(void) {
    pk_rt_session_set_continuous(false);
}

/* LLVM's runtime needs to be told on systems without a C library. This one asks the system. */
void __llvm_profile_set_page_size(unsigned size) {
    (void)size;
}

/* Values keep arriving between the call that sizes a buffer and the one that fills it, and nothing tells
 * the second which buffer it has. So the size is fixed at the first call, with room to spare. */
static uint64_t fixed_buffer_size(void) {
    enum {
        SPARE_FOR_VALUES = 64 * 1024
    };
    PK_RT_HOT static uint64_t size;
    if (size || !pk_rt_layout_is_consistent()) return size;
    uint64_t least = pk_rt_image_compact_size() + pk_rt_all_empty_blocks_size();
    uint64_t for_values = 2 * (pk_rt_snapshot_size(PK_RT_OWN) - least) + SPARE_FOR_VALUES;
    size = least + (pk_rt_all_empty_blocks_size() ? for_values : 0);
    return size;
}

static uint64_t buffer_size(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return 0;
    uint64_t size = fixed_buffer_size();
    pk_rt_leave(visit);
    return size;
}

static int write_buffer(uint8_t *buffer) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return pk_rt_module.counters.size ? -1 : 0;
    uint64_t size = fixed_buffer_size();
    bool is_written = size && pk_rt_snapshot_to_memory(buffer, size);
    if (is_written) mark_initialised(buffer, (size_t)size);
    pk_rt_leave(visit);
    return is_written ? 0 : -1;
}

static int merge(const uint8_t *bytes, uint64_t size) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return 1;
    struct pk_rt_profile profile;
    bool is_addable = pk_rt_layout_is_consistent() && !(pk_rt_module.version_word & PK_RT_TEMPORAL);
    bool is_merged = is_addable && pk_rt_profile_parse_own(&profile, bytes, size);
    if (is_merged) pk_rt_snapshot_merge(&profile, size);
    pk_rt_leave(visit);
    return is_merged ? 0 : 1;
}

static uint8_t *expose(size_t index) {
    struct pk_rt_region *region = &pk_rt_regions[index];
    // Under %c the counts stay in their file, and the program sees earlier runs' too, as with LLVM's runtime.
    bool is_ready = region->is_exposed || __llvm_profile_is_continuous_mode_enabled();
    struct pk_rt_visit visit = is_ready ? (struct pk_rt_visit){0} : pk_rt_enter();
    if (visit.is_open) {
        pk_rt_region_expose(region);
        pk_rt_leave(visit);
    }
    return region->live;
}

static void reset(void) {
    run(pk_rt_session_reset);
}

static void start(void) {
    PK_RT_PULL_IN(pk_rt_buffer_functions);
    PK_RT_PULL_IN(pk_rt_section_functions);
    struct pk_rt_visit visit = pk_rt_enter();
    if (visit.is_open) pk_rt_leave(visit);
}

__attribute__((visibility("hidden"))) const struct pk_rt_hosted pk_rt_hosted = {
    .start = start,
    .is_library = pk_rt_is_library,
    .encode_address = pk_rt_address_encode,
    .expose = expose,
    .reset = reset,
    .buffer_size = buffer_size,
    .write_buffer = write_buffer,
    .merge = merge,
};

/* -forder-file-instrumentation (before clang 22) fills this section with the hashes of functions. */
extern const char __start___llvm_orderfile[] PK_RT_OPTIONAL, __stop___llvm_orderfile[] PK_RT_OPTIONAL;

const void *__llvm_profile_begin_orderfile(void) {
    return __start___llvm_orderfile;
}

static bool write_order_file(void) {
    static char path[PATH_MAX + 8];
    enum {
        BUFFER_SIZE = 1 << 20, // each object brings a buffer, but all use the first
    };
    size_t size =
        pk_rt_min((uintptr_t)__stop___llvm_orderfile - (uintptr_t)__start___llvm_orderfile, BUFFER_SIZE);
    snprintf(path, sizeof path, "%s.order", pk_rt_session_path(true));
    int fd = pk_rt_may_write_up_to(size) ? pk_rt_open(path, O_WRONLY | O_CREAT | O_TRUNC) : -1;
    bool is_written = fd >= 0 && pk_rt_write_at(fd, __start___llvm_orderfile, size, 0);
    if (!is_written) pk_rt_warn("cannot write %s: %s", path, strerror(errno));
    if (fd >= 0) pk_rt_sys_close(fd);
    return is_written;
}

int __llvm_orderfile_write_file(void) {
    return try_to(write_order_file);
}

int __llvm_orderfile_dump(void) {
    return try_to(write_order_file);
}
