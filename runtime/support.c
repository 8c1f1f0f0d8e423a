/* Messages, memory and locks. See support.h. */
#include "support.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* MemorySanitizer checks the arguments of the C library, and sees what this code has written as
 * uninitialised. */
extern void __msan_scoped_disable_interceptor_checks(void) __attribute__((weak, visibility("default")));
extern void __msan_scoped_enable_interceptor_checks(void) __attribute__((weak, visibility("default")));

/* ThreadSanitizer sees this code's calls of memcpy, but not its locks. Without it, a program may have
 * annotations of its own by these names. */
extern void __tsan_write1(void *) __attribute__((weak, visibility("default")));
extern void AnnotateIgnoreWritesBegin(const char *file, int line)
    __attribute__((weak, visibility("default")));
extern void AnnotateIgnoreWritesEnd(const char *file, int line) __attribute__((weak, visibility("default")));

char pk_rt_scratch_path[PATH_MAX];

struct pk_rt_host_state pk_rt_host_save(void) {
    struct pk_rt_host_state host = {.saved_errno = errno};
    if (__msan_scoped_disable_interceptor_checks) __msan_scoped_disable_interceptor_checks();
    if (__tsan_write1) AnnotateIgnoreWritesBegin("", 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &host.cancel_state);
    return host;
}

void pk_rt_host_restore(struct pk_rt_host_state host) {
    pthread_setcancelstate(host.cancel_state, NULL);
    if (__tsan_write1) AnnotateIgnoreWritesEnd("", 0);
    if (__msan_scoped_enable_interceptor_checks) __msan_scoped_enable_interceptor_checks();
    errno = host.saved_errno;
}

static void say(const char *level, const char *format, va_list arguments) {
    int saved_errno = errno;
    char line[1024];
    size_t length = (size_t)snprintf(line, sizeof line, "profkit runtime: %s: ", level);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    length = strlen(line);
    line[length++] = '\n';
    ssize_t ignored = pk_rt_sys_write(STDERR_FILENO, line, length);
    (void)ignored;
    errno = saved_errno;
}

void pk_rt_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("warning", format, arguments);
    va_end(arguments);
}

void pk_rt_note(const char *format, ...) {
    if (!getenv("LLVM_PROFILE_VERBOSE")) return;
    va_list arguments;
    va_start(arguments, format);
    say("note", format, arguments);
    va_end(arguments);
}

bool pk_rt_option_is_on(const char *name) {
    const char *setting = getenv(name);
    return setting && *setting && strcmp(setting, "0") != 0;
}

/* Newer glibc headers turn strtoul into a symbol that musl and older glibc lack. */
uint64_t pk_rt_number(const char *text) {
    uint64_t number = 0;
    for (; text && *text >= '0' && *text <= '9'; text++)
        number = pk_rt_min(number * 10 + (uint64_t)(*text - '0'), UINT32_MAX);
    return number;
}

size_t pk_rt_page_size(void) {
    PK_RT_HOT static size_t size; // a child takes a page fault for each part of the C library that it calls
    if (!size) size = (size_t)getpagesize();
    return size;
}

void *pk_rt_pages_new(size_t size) {
    void *pages = pk_rt_sys_mmap(NULL, size ? size : 1, PK_RT_MAP_NEW, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void pk_rt_pages_free(void *pages, size_t size) {
    if (pages) pk_rt_sys_munmap(pages, size ? size : 1);
}

bool pk_rt_pages_replace(void *pages, size_t size) {
    return pk_rt_sys_mmap(pages, size, PK_RT_MAP_NEW | MAP_FIXED, -1, 0) != MAP_FAILED;
}

bool pk_rt_pages_alias(void *pages, size_t size, void *place) {
    return pk_rt_sys_mremap(pages, 0, size, place) != MAP_FAILED;
}

bool pk_rt_pages_move(void *pages, size_t size, void *place) {
    void *moved = pk_rt_sys_mremap(pages, size, size, place);
    if (!pk_rt_sys_is_refusal((long)moved)) return moved != MAP_FAILED;
    // This takes two steps, so it may overwrite what another thread counts between them.
    if (!pk_rt_pages_replace(place, size)) return false;
    memcpy(place, pages, size);
    pk_rt_pages_free(pages, size);
    return true;
}

PK_RT_HOT struct pk_rt_lock pk_rt_state_lock;

/* A thread's name is an aligned address, which leaves this bit free. */
#define LIGHTLY 1

static bool change_owner(struct pk_rt_lock *lock, uintptr_t from, uintptr_t to) {
    return __atomic_compare_exchange_n(&lock->owner, &from, to, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

bool pk_rt_try_lock(struct pk_rt_lock *lock) {
    return change_owner(lock, 0, (uintptr_t)pthread_self());
}

bool pk_rt_try_lock_lightly(struct pk_rt_lock *lock) {
    return change_owner(lock, 0, (uintptr_t)pthread_self() | LIGHTLY);
}

bool pk_rt_holds_lock_lightly(const struct pk_rt_lock *lock) {
    return __atomic_load_n(&lock->owner, __ATOMIC_RELAXED) == ((uintptr_t)pthread_self() | LIGHTLY);
}

bool pk_rt_borrow_lock(struct pk_rt_lock *lock) {
    return change_owner(lock, (uintptr_t)pthread_self() | LIGHTLY, (uintptr_t)pthread_self());
}

void pk_rt_give_back_lock(struct pk_rt_lock *lock) {
    __atomic_store_n(&lock->owner, (uintptr_t)pthread_self() | LIGHTLY, __ATOMIC_RELEASE);
}

bool pk_rt_holds_lock(const struct pk_rt_lock *lock) {
    return (__atomic_load_n(&lock->owner, __ATOMIC_RELAXED) & ~(uintptr_t)LIGHTLY) ==
           (uintptr_t)pthread_self();
}

bool pk_rt_lock_within(struct pk_rt_lock *lock, unsigned milliseconds) {
    enum {
        SPINS = 200,
        YIELDS = 50,
        SHORTEST_NAP_US = 50,
        LONGEST_NAP_US = 10000
    };
    if (pk_rt_holds_lock(lock)) return false;
    for (uint64_t attempt = 0, slept_us = 0;; attempt++) {
        if (!pk_rt_is_locked(lock) && pk_rt_try_lock(lock)) return true;
        if (attempt <= SPINS + YIELDS) {
            if (attempt > SPINS) pk_rt_sys_yield();
            continue;
        }
        if (slept_us >= (uint64_t)milliseconds * 1000) return false;
        // Sleeping lets an owner of lower priority run.
        uint64_t nap_us = pk_rt_min(SHORTEST_NAP_US + slept_us / 16, LONGEST_NAP_US);
        pk_rt_sys_sleep((unsigned)nap_us);
        slept_us += nap_us;
    }
}

bool pk_rt_lock(struct pk_rt_lock *lock) {
    return pk_rt_lock_within(lock, UINT_MAX);
}

void pk_rt_unlock(struct pk_rt_lock *lock) {
    __atomic_store_n(&lock->owner, 0, __ATOMIC_RELEASE);
}

/* From glibc 2.32. */
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

const char *pk_rt_single_thread_flag(void) {
    static const char unknown = 0;
    return &__libc_single_threaded ? &__libc_single_threaded : &unknown;
}
