/* On x86-64 and AArch64 the calls go straight to the kernel. The C library's functions may be the program's
 * own mocks, which do not expect them, and only this way is it certain what a filter will be shown. Where
 * several calls do the same, a filter tends to allow only the one that its program's C library uses, so each
 * is considered. */
#include "system.h"

#include "filter.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool insists = true;

void pk_rt_sys_insist(bool should) {
    PK_RT_UPDATE(insists, should);
}

#ifdef PK_RT_SEES_CALLS

static long enter_kernel(long number, const long words[PK_RT_CALL_WORDS]) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = words[3], r8 __asm__("r8") = words[4], r9 __asm__("r9") = words[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = words[0], x1 __asm__("x1") = words[1], x2 __asm__("x2") = words[2];
    register long x3 __asm__("x3") = words[3], x4 __asm__("x4") = words[4], x5 __asm__("x5") = words[5];
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
#endif
}

long pk_rt_sys_call_kernel(const struct pk_rt_call *call) {
    long result = enter_kernel(call->number, call->words);
    if (result >= 0 || result < -4095) return result;
    errno = (int)-result;
    return -1;
}

enum {
    END_OF_CALLS = -1,
    NO_CALL = -2
};

/* A filter that the runtime has not seen may refuse one call and allow the next. If it insists on one that
 * `is_needed`, that is the first, which must not be an older one. */
static long make_one(const struct pk_rt_call *calls, bool is_needed) {
    bool is_made = false;
    for (const struct pk_rt_call *call = calls; call->number != END_OF_CALLS; call++) {
        if (call->number == NO_CALL || !pk_rt_filters_allow(call)) continue;
        long result = pk_rt_sys_call_kernel(call);
        if (result != -1 || (errno != EPERM && errno != ENOSYS)) return result;
        is_made = true;
    }
    if (is_made) return -1;
    if (is_needed && insists) return pk_rt_sys_call_kernel(calls);
    errno = EPERM;
    return -1;
}

/* A call's number and its arguments. */
#define CALL(...) PADDED_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PADDED_CALL(number, a, b, c, d, e, f, ...)                                                           \
    {                                                                                                        \
        number, {                                                                                            \
            (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)                                 \
        }                                                                                                    \
    }

/* The same for a call that AArch64 lacks. */
#ifdef __x86_64__
#define OLDER(...) CALL(__VA_ARGS__)
#else
#define OLDER(...) CALL(NO_CALL)
#endif

/* `portable` is for other processors. This makes one of the calls that follow it, glibc's by preference. */
#define MAKE_OR_NEED(is_needed, portable, ...)                                                               \
    make_one((struct pk_rt_call[]){__VA_ARGS__, CALL(END_OF_CALLS)}, is_needed)
#define IS_ALLOWED(...) pk_rt_filters_allow(&(struct pk_rt_call)CALL(__VA_ARGS__))

/* These ask `filter`. */
#define ALLOWS(...) pk_rt_filter_allows(filter, &(struct pk_rt_call)CALL(__VA_ARGS__))
#ifdef __x86_64__
#define ALLOWS_OLDER(...) ALLOWS(__VA_ARGS__)
#else
#define ALLOWS_OLDER(...) false
#endif

/* Only constant arguments are likely to matter to a filter. It may also keep a program to its first few
 * descriptors. */
bool pk_rt_sys_allows_profiles(const struct sock_fprog *filter) {
    const int fd = INT_MAX, access = PROT_READ | PROT_WRITE;
    const void *address = filter; // any will do
    const int flags = O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    bool allows = ALLOWS(SYS_openat, AT_FDCWD, "", flags, 0666) || ALLOWS_OLDER(SYS_open, "", flags, 0666);
    allows &= ALLOWS(SYS_newfstatat, AT_FDCWD, "") || ALLOWS_OLDER(SYS_stat, "");
    allows &= ALLOWS(SYS_newfstatat, fd, "", NULL, AT_EMPTY_PATH) || ALLOWS(SYS_fstat, fd);
    allows &= ALLOWS(SYS_pwrite64, fd) || (ALLOWS(SYS_lseek, fd) && ALLOWS(SYS_write, fd));
    allows &= ALLOWS(SYS_fcntl, fd, F_OFD_SETLK) && ALLOWS(SYS_ftruncate, fd) && ALLOWS(SYS_close, fd);
    allows &= ALLOWS(SYS_mmap, NULL, 1, access, MAP_SHARED, fd);
    allows &= ALLOWS(SYS_mmap, address, 1, access, MAP_SHARED | MAP_FIXED, fd);
    allows &= ALLOWS(SYS_mmap, NULL, 1, access, PK_RT_MAP_NEW, -1);
    allows &= ALLOWS(SYS_mmap, address, 1, access, PK_RT_MAP_NEW | MAP_FIXED, -1);
    return allows && ALLOWS(SYS_munmap, address, 1) && ALLOWS(SYS_getpid);
}

#else

#define MAKE_OR_NEED(is_needed, portable, ...) (long)(portable)
#define IS_ALLOWED(...) true

#endif

#define MAKE(...) MAKE_OR_NEED(false, __VA_ARGS__)
#define NEED(...) MAKE_OR_NEED(true, __VA_ARGS__)

bool pk_rt_sys_is_refusal(long result) {
    return result == -1 && errno == EPERM;
}

int pk_rt_sys_open(const char *path, int flags, mode_t mode) {
    return (int)NEED(open(path, flags, mode), CALL(SYS_openat, AT_FDCWD, path, flags, mode),
                     OLDER(SYS_open, path, flags, mode));
}

int pk_rt_sys_close(int fd) {
    return (int)NEED(close(fd), CALL(SYS_close, fd));
}

int pk_rt_sys_stat(const char *path, struct stat *status) {
    return (int)NEED(stat(path, status), CALL(SYS_newfstatat, AT_FDCWD, path, status),
                     OLDER(SYS_stat, path, status));
}

int pk_rt_sys_fstat(int fd, struct stat *status) {
    return (int)NEED(fstat(fd, status), CALL(SYS_newfstatat, fd, "", status, AT_EMPTY_PATH),
                     CALL(SYS_fstat, fd, status));
}

int pk_rt_sys_lock(int fd, int command, struct flock *range) {
    return (int)MAKE(fcntl(fd, command, range), CALL(SYS_fcntl, fd, command, range));
}

int pk_rt_sys_ftruncate(int fd, uint64_t size) {
    return (int)MAKE(ftruncate(fd, (off_t)size), CALL(SYS_ftruncate, fd, size));
}

static bool seek(int fd, uint64_t offset) {
    return NEED(lseek(fd, (off_t)offset, SEEK_SET), CALL(SYS_lseek, fd, offset, SEEK_SET)) != -1;
}

ssize_t pk_rt_sys_write(int fd, const void *bytes, size_t size) {
    return NEED(write(fd, bytes, size), CALL(SYS_write, fd, bytes, size));
}

ssize_t pk_rt_sys_pwrite(int fd, const void *bytes, size_t size, uint64_t offset) {
    long result = MAKE(pwrite(fd, bytes, size, (off_t)offset), CALL(SYS_pwrite64, fd, bytes, size, offset));
    if (!pk_rt_sys_is_refusal(result)) return result;
    return seek(fd, offset) ? pk_rt_sys_write(fd, bytes, size) : -1;
}

ssize_t pk_rt_sys_pread(int fd, void *bytes, size_t size, uint64_t offset) {
    long result = MAKE(pread(fd, bytes, size, (off_t)offset), CALL(SYS_pread64, fd, bytes, size, offset));
    if (!pk_rt_sys_is_refusal(result)) return result;
    return seek(fd, offset) ? MAKE(read(fd, bytes, size), CALL(SYS_read, fd, bytes, size)) : -1;
}

void *pk_rt_sys_mmap(void *place, size_t size, int flags, int fd, uint64_t offset) {
    const int access = PROT_READ | PROT_WRITE;
    return (void *)MAKE_OR_NEED(flags & MAP_PRIVATE, mmap(place, size, access, flags, fd, (off_t)offset),
                                CALL(SYS_mmap, place, size, access, flags, fd, offset));
}

int pk_rt_sys_munmap(void *pages, size_t size) {
    return (int)NEED(munmap(pages, size), CALL(SYS_munmap, pages, size));
}

pid_t pk_rt_sys_getpid(void) {
    return (pid_t)NEED(getpid(), CALL(SYS_getpid));
}

int pk_rt_sys_fallocate(int fd, uint64_t offset, uint64_t size) {
    return (int)MAKE(fallocate(fd, 0, (off_t)offset, (off_t)size), CALL(SYS_fallocate, fd, 0, offset, size));
}

int pk_rt_sys_dup(int fd, int lowest) {
    return (int)MAKE(fcntl(fd, F_DUPFD_CLOEXEC, lowest), CALL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest));
}

int pk_rt_sys_fchmod(int fd, mode_t mode) {
    return (int)MAKE(fchmod(fd, mode), CALL(SYS_fchmod, fd, mode));
}

int pk_rt_sys_fstatfs(int fd, struct statfs *system) {
    return (int)MAKE(fstatfs(fd, system), CALL(SYS_fstatfs, fd, system));
}

int pk_rt_sys_ioctl(int fd, unsigned request, void *argument) {
    return (int)MAKE(ioctl(fd, request, argument), CALL(SYS_ioctl, fd, request, argument));
}

long pk_rt_sys_getdents(int fd, void *entries, size_t size) {
    return MAKE(syscall(SYS_getdents64, fd, entries, size), CALL(SYS_getdents64, fd, entries, size));
}

int pk_rt_sys_lstat(const char *path, struct stat *status) {
    return (int)MAKE(lstat(path, status), CALL(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW),
                     OLDER(SYS_lstat, path, status));
}

int pk_rt_sys_mkdir(const char *path, mode_t mode) {
    return (int)MAKE(mkdir(path, mode), OLDER(SYS_mkdir, path, mode),
                     CALL(SYS_mkdirat, AT_FDCWD, path, mode));
}

int pk_rt_sys_chmod(const char *path, mode_t mode) {
    return (int)MAKE(chmod(path, mode), OLDER(SYS_chmod, path, mode),
                     CALL(SYS_fchmodat, AT_FDCWD, path, mode));
}

int pk_rt_sys_link(int fd, const char *from, const char *to) {
    int flags = *from ? AT_SYMLINK_FOLLOW : AT_EMPTY_PATH;
    return (int)MAKE(linkat(fd, from, AT_FDCWD, to, flags), CALL(SYS_linkat, fd, from, AT_FDCWD, to, flags));
}

int pk_rt_sys_rename(const char *from, const char *to) {
    enum {
        NO_REPLACE = 1 // RENAME_NOREPLACE, for which musl has no wrapper
    };
    return (int)MAKE(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE),
                     CALL(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, NO_REPLACE));
}

int pk_rt_sys_unlink(const char *path) {
    return (int)MAKE(unlink(path), OLDER(SYS_unlink, path), CALL(SYS_unlinkat, AT_FDCWD, path));
}

int pk_rt_sys_utimensat(const char *path, const struct timespec times[2]) {
    return (int)MAKE(utimensat(AT_FDCWD, path, times, 0), CALL(SYS_utimensat, AT_FDCWD, path, times));
}

/* The kernel describes a directory outside the root with words that are no path. */
bool pk_rt_sys_getcwd(char *path, size_t size) {
    return MAKE(getcwd(path, size) ? 0 : -1, CALL(SYS_getcwd, path, size)) != -1 && path[0] == '/';
}

void *pk_rt_sys_mremap(void *pages, size_t size, size_t new_size, void *place) {
    int flags = place ? MREMAP_MAYMOVE | MREMAP_FIXED : MREMAP_MAYMOVE;
    return (void *)MAKE(mremap(pages, size, new_size, flags, place),
                        CALL(SYS_mremap, pages, size, new_size, flags, place));
}

int pk_rt_sys_madvise(void *pages, size_t size, int advice) {
    return (int)MAKE(madvise(pages, size, advice), CALL(SYS_madvise, pages, size, advice));
}

int pk_rt_sys_mprotect(void *pages, size_t size, int protection) {
    return (int)MAKE(mprotect(pages, size, protection), CALL(SYS_mprotect, pages, size, protection));
}

size_t pk_rt_sys_copy_readable(void *to, const void *from, size_t size) {
    struct iovec target = {to, size}, source = {(void *)from, size};
    pid_t self = pk_rt_sys_getpid();
    long n_copied = MAKE(process_vm_readv(self, &target, 1, &source, 1, 0),
                         CALL(SYS_process_vm_readv, self, &target, 1, &source, 1));
    return n_copied > 0 ? (size_t)n_copied : 0;
}

/* Any filter allows a futex, and waking one that is shared between processes looks up its page. */
bool pk_rt_sys_would_fault(const void *address) {
    enum {
        FUTEX_WAKE_ANYWHERE = 1
    };
    long result = MAKE(syscall(SYS_futex, address, FUTEX_WAKE_ANYWHERE, 0, 0, 0, 0),
                       CALL(SYS_futex, address, FUTEX_WAKE_ANYWHERE));
    return result == -1 && errno == EFAULT;
}

pid_t pk_rt_sys_getppid(void) {
    return (pid_t)MAKE(getppid(), CALL(SYS_getppid));
}

uid_t pk_rt_sys_geteuid(void) {
    return (uid_t)MAKE(geteuid(), CALL(SYS_geteuid));
}

int pk_rt_sys_kill(pid_t pid, int signal_number) {
    return (int)MAKE(kill(pid, signal_number), CALL(SYS_kill, pid, signal_number));
}

int pk_rt_sys_file_size_limit(struct rlimit *limit) {
    return (int)MAKE(getrlimit(RLIMIT_FSIZE, limit), CALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, limit),
                     OLDER(SYS_getrlimit, RLIMIT_FSIZE, limit));
}

static bool mask_signals(int how, const sigset_t *set, sigset_t *old) {
    return MAKE(sigprocmask(how, set, old), CALL(SYS_rt_sigprocmask, how, set, old, sizeof(uint64_t))) == 0;
}

bool pk_rt_sys_blocks_signals(void) {
    sigset_t blocked = {0};
    uint64_t first_word = 0; // which is all of them, but on MIPS
    if (mask_signals(SIG_BLOCK, NULL, &blocked)) memcpy(&first_word, &blocked, sizeof first_word);
    return first_word != 0;
}

bool pk_rt_sys_hold_signals(sigset_t *old) {
    static const int raised_by_instructions[] = {SIGBUS, SIGSEGV, SIGSYS, SIGTRAP, SIGILL, SIGFPE};
    sigset_t held;
    sigfillset(&held);
    for (size_t i = 0; i < sizeof raised_by_instructions / sizeof(int); i++)
        sigdelset(&held, raised_by_instructions[i]);
    return mask_signals(SIG_BLOCK, &held, old);
}

void pk_rt_sys_release_signals(const sigset_t *old) {
#ifdef PK_RT_SEES_CALLS
    // A filter that has been seen since then is most likely not installed yet.
    pk_rt_sys_call_kernel(
        &(struct pk_rt_call)CALL(SYS_rt_sigprocmask, SIG_SETMASK, old, NULL, sizeof(uint64_t)));
#else
    mask_signals(SIG_SETMASK, old, NULL);
#endif
}

int pk_rt_sys_seccomp_mode(void) {
    return (int)MAKE(syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0), CALL(SYS_prctl, PR_GET_SECCOMP));
}

void pk_rt_sys_yield(void) {
    (void)MAKE(sched_yield(), CALL(SYS_sched_yield));
}

void pk_rt_sys_sleep(unsigned microseconds) {
    enum {
        FUTEX_WAIT_IN_PROCESS = 128, // FUTEX_WAIT_PRIVATE, which any program with threads needs
        SPINS_PER_MICROSECOND = 500
    };
    struct timespec time = {.tv_nsec = (long)microseconds * 1000};
    long result = MAKE(syscall(SYS_nanosleep, &time, NULL), CALL(SYS_nanosleep, &time),
                       CALL(SYS_clock_nanosleep, CLOCK_REALTIME, 0, &time),
                       CALL(SYS_futex, &(int){0}, FUTEX_WAIT_IN_PROCESS, 0, &time));
    if (!pk_rt_sys_is_refusal(result)) return;
    for (volatile unsigned spins = 0; spins < microseconds * SPINS_PER_MICROSECOND; spins++) continue;
}

int pk_rt_sys_uname(struct utsname *names) {
    return (int)MAKE(uname(names), CALL(SYS_uname, names));
}

int pk_rt_sys_now(struct timespec *time) {
    return (int)MAKE(clock_gettime(CLOCK_REALTIME, time), CALL(SYS_clock_gettime, CLOCK_REALTIME, time));
}

/* A handler needs the C library's code to return through. glibc has a second name that no program mocks. */
int pk_rt_sys_sigaction(int signal_number, const struct sigaction *action, struct sigaction *old) {
    extern __typeof__(sigaction) unmocked __asm__("__sigaction") __attribute__((weak, visibility("default")));
    if (IS_ALLOWED(SYS_rt_sigaction, signal_number, action, old, sizeof(uint64_t)))
        return (unmocked ? unmocked : sigaction)(signal_number, action, old);
    errno = EPERM;
    return -1;
}
