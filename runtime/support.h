/* What the runtime needs from its host: messages, memory and locks.
 *
 * The runtime lives inside someone else's program, which may replace malloc, close every descriptor or
 * call in from a signal handler. So memory comes from mmap, and no descriptor outlives a call.
 *
 * Every executable and shared library links a private copy of the runtime. Its global variables
 * therefore describe exactly one module. */
#ifndef PK_RT_SUPPORT_H
#define PK_RT_SUPPORT_H

#include "core/basics.h"
#include "process/system.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

/* Room for a path or other text, for the lock's owner, whose stack may be small. A function that uses it must
 * expect the functions of files.h and name.h to write over it, unless it is their argument. */
extern char pk_rt_scratch_path[PATH_MAX];

/* Stores only a change. Before a fork, that spares a module those faults altogether. */
#define PK_RT_UPDATE(variable, value)                                                                        \
    do {                                                                                                     \
        if ((variable) != (value)) *(volatile __typeof__(variable) *)&(variable) = (value);                  \
    } while (0)

/* A macro's value as a string, for the assembler. */
#define PK_RT_TEXT(macro) PK_RT_QUOTE(macro)
#define PK_RT_QUOTE(text) #text

/* Between these two, the runtime may call the C library without the host noticing. */
struct pk_rt_host_state {
    int saved_errno, cancel_state;
};

struct pk_rt_host_state pk_rt_host_save(void);
void pk_rt_host_restore(struct pk_rt_host_state host);

#define PK_RT_PRINTF __attribute__((format(printf, 1, 2)))

/* One line on standard error: always, or only under LLVM_PROFILE_VERBOSE. */
PK_RT_PRINTF void pk_rt_warn(const char *format, ...);
PK_RT_PRINTF void pk_rt_note(const char *format, ...);

/* Whether an environment variable is set, and neither empty nor 0. */
bool pk_rt_option_is_on(const char *name);
/* The decimal number at the start of `text`, up to UINT32_MAX. 0 if there is none, or no text. */
uint64_t pk_rt_number(const char *text);

/* Adds a word to a hash. */
static inline uint64_t pk_rt_mix(uint64_t hash, uint64_t word) {
    hash = (hash + word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline uint64_t pk_rt_nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

size_t pk_rt_page_size(void);
/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *pk_rt_pages_new(size_t size);
void pk_rt_pages_free(void *pages, size_t size);
/* Puts zeroed memory in the place of whatever is there. */
bool pk_rt_pages_replace(void *pages, size_t size);
/* Maps the pages of a shared mapping a second time, at `place`. */
bool pk_rt_pages_alias(void *pages, size_t size, void *place);
/* Moves private memory to `place`. On failure it is still the caller's. */
bool pk_rt_pages_move(void *pages, size_t size, void *place);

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
/* For work that a signal's handler may interrupt with the lock: it borrows it, and gives it back. */
bool pk_rt_try_lock_lightly(struct pk_rt_lock *lock);
bool pk_rt_holds_lock_lightly(const struct pk_rt_lock *lock);
bool pk_rt_borrow_lock(struct pk_rt_lock *lock);
void pk_rt_give_back_lock(struct pk_rt_lock *lock);
bool pk_rt_holds_lock(const struct pk_rt_lock *lock);
void pk_rt_unlock(struct pk_rt_lock *lock);

static inline bool pk_rt_is_locked(const struct pk_rt_lock *lock) {
    return __atomic_load_n(&lock->owner, __ATOMIC_ACQUIRE) != 0;
}

/* Points at a byte that is non-zero only while the process has a single thread. */
const char *pk_rt_single_thread_flag(void);

#pragma GCC visibility pop
#endif
