/* A filter only jumps forward, so one pass for each call finds every verdict that it can get. A test of
 * anything but the call's number or the architecture may go both ways. */
#include "filter.h"

#include "calls.h"

#ifdef PK_RT_SEES_CALLS

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define THIS_ARCHITECTURE AUDIT_ARCH_X86_64
#define PATH_CALLS SYS_access, SYS_chmod, SYS_lstat, SYS_mkdir, SYS_open, SYS_stat, SYS_unlink
#else
#define THIS_ARCHITECTURE AUDIT_ARCH_AARCH64
#define PATH_CALLS SYS_faccessat, SYS_fchmodat, SYS_mkdirat
#endif

/* Through glibc or musl, at a fork, a write or an exit. */
static const uint16_t runtime_calls[] = {
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_close,     SYS_fallocate,    SYS_fchmod,      SYS_fcntl,
    SYS_fstat,         SYS_fstatfs,         SYS_ftruncate, SYS_getcwd,       SYS_getdents64,  SYS_geteuid,
    SYS_getpid,        SYS_getppid,         SYS_kill,      SYS_linkat,       SYS_madvise,     SYS_mmap,
    SYS_mremap,        SYS_munmap,          SYS_nanosleep, SYS_newfstatat,   SYS_openat,      SYS_pread64,
    SYS_prlimit64,     SYS_pwrite64,        SYS_renameat2, SYS_rt_sigaction, SYS_sched_yield, SYS_unlinkat,
    SYS_utimensat,     SYS_write,           PATH_CALLS};

/* What the accumulator may hold when an instruction is reached. */
enum {
    NUMBER = 1,
    ARCHITECTURE = 2,
    ANYTHING = 4
};

static uint8_t held_after(struct sock_filter step, uint8_t held) {
    bool loads_word = step.code == (BPF_LD | BPF_W | BPF_ABS);
    if (loads_word && step.k == offsetof(struct seccomp_data, nr)) return NUMBER;
    if (loads_word && step.k == offsetof(struct seccomp_data, arch)) return ARCHITECTURE;
    bool is_kept = BPF_CLASS(step.code) == BPF_ST || BPF_CLASS(step.code) == BPF_LDX;
    return is_kept ? held : ANYTHING;
}

static bool passes(struct sock_filter test, uint32_t value) {
    switch (BPF_OP(test.code)) {
    case BPF_JEQ: return value == test.k;
    case BPF_JGT: return value > test.k;
    case BPF_JGE: return value >= test.k;
    default: return value & test.k;
    }
}

/* The part of `held` with which a test can have that outcome. */
static uint8_t held_if(struct sock_filter test, bool outcome, uint8_t held, uint32_t call) {
    if (BPF_SRC(test.code) == BPF_X) return held;
    if (passes(test, call) != outcome) held &= (uint8_t)~NUMBER;
    if (passes(test, THIS_ARCHITECTURE) != outcome) held &= (uint8_t)~ARCHITECTURE;
    return held;
}

/* Another error than these would mislead the runtime, as ENOENT or EINTR. */
static enum pk_rt_confinement level_of(struct sock_filter verdict) {
    if (BPF_RVAL(verdict.code) != BPF_K) return PK_RT_CONFINED;
    uint32_t action = verdict.k & SECCOMP_RET_ACTION_FULL, error = verdict.k & SECCOMP_RET_DATA;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return PK_RT_FREE;
    bool is_refusal = action == SECCOMP_RET_ERRNO && (error == EPERM || error == EACCES || error == ENOSYS);
    return is_refusal ? PK_RT_RESTRICTED : PK_RT_CONFINED;
}

static enum pk_rt_confinement worst_verdict(const struct sock_fprog *program, uint32_t call) {
    enum pk_rt_confinement worst = PK_RT_FREE;
    uint8_t reached[BPF_MAXINSNS + UINT8_MAX + 1] = {ANYTHING}; // with room for a jump past the end
    for (size_t at = 0; at < program->len; at++) {
        struct sock_filter step = program->filter[at];
        uint8_t held = reached[at], *next = &reached[at + 1];
        if (!held) continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            if (level_of(step) > worst) worst = level_of(step);
        } else if (BPF_CLASS(step.code) != BPF_JMP) {
            *next |= held_after(step, held);
        } else if (BPF_OP(step.code) == BPF_JA) {
            if (step.k >= program->len - at) return PK_RT_CONFINED;
            next[step.k] |= held;
        } else {
            next[step.jt] |= held_if(step, true, held, call);
            next[step.jf] |= held_if(step, false, held, call);
        }
    }
    return worst;
}

enum pk_rt_confinement pk_rt_filter_level(const void *program) {
    const struct sock_fprog *rules = program;
    if (!rules->filter || rules->len > BPF_MAXINSNS) return PK_RT_CONFINED;
    enum pk_rt_confinement worst = PK_RT_FREE;
    for (size_t i = 0; i < sizeof runtime_calls / sizeof *runtime_calls; i++) {
        enum pk_rt_confinement level = worst_verdict(rules, runtime_calls[i]);
        if (level > worst) worst = level;
    }
    return worst;
}

#endif
