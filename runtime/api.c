/* The functions that a program may call to steer its profile. Those that return int give 0 on success. */
#include "interface.h"
#include "session.h"
#include "sink.h"
#include "snapshot.h"
#include "values.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* See counts.c. */
__attribute__((visibility("hidden"))) const char pk_rt_api_marker = 1;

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
    return 0;
}

void __llvm_profile_reset_counters(void) {
    run(pk_rt_session_reset);
}

void __llvm_profile_set_dumped(void) {
    run(pk_rt_session_suspend);
}

int __llvm_profile_write_file(void) {
    return try_to(pk_rt_session_write);
}

/* After a failure the counts stay due, and the exit tries again. */
static bool dump(void) {
    if (!pk_rt_session_write()) return false;
    pk_rt_session_suspend();
    return true;
}

int __llvm_profile_dump(void) {
    return try_to(dump);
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

/* The caller may free the result, unless it is empty. */
const char *__llvm_profile_get_filename(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return "";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", pk_rt_session_path(false));
    pk_rt_leave(visit);
    // The allocator may be instrumented, so it is called without the lock.
    const char *copy = *path ? strdup(path) : NULL;
    errno = visit.saved_errno;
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
static uint64_t buffer_size(void) {
    enum {
        SPARE_FOR_VALUES = 64 * 1024
    };
    static uint64_t size;
    if (size || !pk_rt_module_is_consistent()) return size;
    uint64_t least = pk_rt_snapshot_least_size();
    uint64_t for_values = 2 * (pk_rt_snapshot_size(PK_RT_OWN) - least) + SPARE_FOR_VALUES;
    size = least + (pk_rt_values_empty_size() ? for_values : 0);
    return size;
}

uint64_t __llvm_profile_get_size_for_buffer(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return 0;
    uint64_t size = buffer_size();
    pk_rt_leave(visit);
    return size;
}

int __llvm_profile_write_buffer(char *buffer) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return pk_rt_module.counters.size ? -1 : 0;
    uint64_t size = buffer_size();
    if (size) pk_rt_snapshot_write(PK_RT_OWN, (uint8_t *)buffer, size);
    pk_rt_leave(visit);
    return size ? 0 : -1;
}

static int with_buffer(bool (*action)(const uint8_t *, uint64_t), const char *profile, uint64_t size) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return 1;
    bool succeeded = pk_rt_module_is_consistent() && action((const uint8_t *)profile, size);
    pk_rt_leave(visit);
    return !succeeded;
}

int __llvm_profile_check_compatibility(const char *profile, uint64_t size) {
    return with_buffer(pk_rt_snapshot_is_compatible, profile, size);
}

int __llvm_profile_merge_from_buffer(const char *profile, uint64_t size) {
    return with_buffer(pk_rt_snapshot_merge, profile, size);
}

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
    if (fd >= 0) close(fd);
    return is_written;
}

int __llvm_orderfile_write_file(void) {
    return try_to(write_order_file);
}

int __llvm_orderfile_dump(void) {
    return try_to(write_order_file);
}
