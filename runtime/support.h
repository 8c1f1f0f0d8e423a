/* What the runtime needs from its host: messages, memory, descriptors and locks.
 *
 * The runtime lives inside someone else's program, which may replace malloc, close every descriptor or
 * call in from a signal handler. So memory comes from mmap, and no descriptor outlives a call.
 *
 * Every executable and shared library links a private copy of the runtime. Its global variables
 * therefore describe exactly one module. */
#ifndef PK_RT_SUPPORT_H
#define PK_RT_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define PK_RT_PRINTF __attribute__((format(printf, 1, 2)))

/* One line on standard error: always, or only under LLVM_PROFILE_VERBOSE. */
PK_RT_PRINTF void pk_rt_warn(const char *format, ...);
PK_RT_PRINTF void pk_rt_note(const char *format, ...);

/* Whether an environment variable is set, and neither empty nor 0. */
bool pk_rt_option_is_on(const char *name);

size_t pk_rt_page_size(void);
/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *pk_rt_pages_new(size_t size);
void pk_rt_pages_free(void *pages, size_t size);

/* open(2), but close-on-exec and never as a standard stream that the host has closed. */
int pk_rt_open(const char *path, int flags);
/* Creates the directories above `path`, which is modified during the call. */
void pk_rt_make_parents(char *path);
/* False, with errno set, if a file of that size would bring the host a SIGXFSZ. */
bool pk_rt_may_write_up_to(uint64_t size);

struct pk_rt_lock {
    uintptr_t owner;
};

/* "The lock": over all of the runtime's state. */
extern struct pk_rt_lock pk_rt_state_lock;

/* All ways to take a lock fail if the calling thread already holds it, as when a signal handler or an
 * instrumented libc function has interrupted the runtime. */
bool pk_rt_lock(struct pk_rt_lock *lock);
/* Also fails after about that long. Time in which the whole process is stopped does not count. */
bool pk_rt_lock_within(struct pk_rt_lock *lock, unsigned milliseconds);
bool pk_rt_try_lock(struct pk_rt_lock *lock);
bool pk_rt_holds_lock(const struct pk_rt_lock *lock);
void pk_rt_unlock(struct pk_rt_lock *lock);

/* Points at a byte that is non-zero only while the process has a single thread. */
const char *pk_rt_single_thread_flag(void);

static inline uint64_t pk_rt_round_up(uint64_t size, uint64_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t pk_rt_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t pk_rt_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t pk_rt_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t pk_rt_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline void pk_rt_store64(void *at, uint64_t value) {
    memcpy(at, &value, sizeof value);
}

static inline void pk_rt_store32(void *at, uint32_t value) {
    memcpy(at, &value, sizeof value);
}

/* The slot of `key` in a hash table of `n_slots`. */
static inline size_t pk_rt_hash_slot(uint64_t key, uint32_t n_slots) {
    return (size_t)((((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) * n_slots) >> 32);
}

#pragma GCC visibility pop
#endif
