/* Seeing the calls by which a program enters a sandbox, or forks without the fork handlers. */
#ifndef PK_RT_CALLS_H
#define PK_RT_CALLS_H

/* On other processors, the runtime sees only prctl. */
#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__) &&                                    \
    __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define PK_RT_SEES_CALLS
#endif

#pragma GCC visibility push(hidden)

enum {
    PK_RT_CALL_WORDS = 6
};

struct pk_rt_call {
    long number, words[PK_RT_CALL_WORDS];
};

void pk_rt_calls_start(void);
/* dlsym, or NULL where the program has none. */
void *pk_rt_find_symbol(void *handle, const char *name);

/* What the runtime has in place of the C library's prctl and syscall. */
int pk_rt_watch_prctl(int option, ...);
long pk_rt_watch_syscall(long number, ...);

#pragma GCC visibility pop
#endif
