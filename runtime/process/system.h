/* Every system call that the runtime makes. Each does what the C library's function of that name does, but
 * fails with EPERM, unmade, if a seccomp filter that the runtime has seen would not allow it. */
#ifndef PK_RT_SYSTEM_H
#define PK_RT_SYSTEM_H

#include "../core/basics.h"
#include "calls.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <time.h>

#pragma GCC visibility push(hidden)

/* The flags of mmap for private memory. */
#define PK_RT_MAP_NEW (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* For the program's own calls, which no filter is asked about. Only with PK_RT_SEES_CALLS. */
long pk_rt_sys_call_kernel(const struct pk_rt_call *call);
/* Whether a call has just failed as one does that a filter forbids. */
bool pk_rt_sys_is_refusal(long result);

/* A filter that the runtime has seen may be another thread's, or have failed to install. So while a module
 * has no file, as at first, it insists: it makes those calls in any case without which no runtime writes one.
 */
void pk_rt_sys_insist(bool should);

/* The calls that it needs to count into a file. */
int pk_rt_sys_open(const char *path, int flags, mode_t mode);
int pk_rt_sys_close(int fd);
int pk_rt_sys_stat(const char *path, struct stat *status);
int pk_rt_sys_fstat(int fd, struct stat *status);
int pk_rt_sys_lock(int fd, int command, struct flock *range); /* fcntl */
int pk_rt_sys_ftruncate(int fd, uint64_t size);
ssize_t pk_rt_sys_write(int fd, const void *bytes, size_t size);
ssize_t pk_rt_sys_pwrite(int fd, const void *bytes, size_t size, uint64_t offset);
void *pk_rt_sys_mmap(void *place, size_t size, int flags, int fd, uint64_t offset); /* to read and write */
int pk_rt_sys_munmap(void *pages, size_t size);
pid_t pk_rt_sys_getpid(void);

/* Whether a filter allows those, for a file's purposes. Only with PK_RT_SEES_CALLS. */
struct sock_fprog;
bool pk_rt_sys_allows_profiles(const struct sock_fprog *filter);

/* It can do without each of these. */
ssize_t pk_rt_sys_pread(int fd, void *bytes, size_t size, uint64_t offset);
int pk_rt_sys_fallocate(int fd, uint64_t offset, uint64_t size);
int pk_rt_sys_dup(int fd, int lowest); /* F_DUPFD_CLOEXEC */
int pk_rt_sys_fchmod(int fd, mode_t mode);
int pk_rt_sys_fstatfs(int fd, struct statfs *system);
int pk_rt_sys_ioctl(int fd, unsigned request, void *argument);
long pk_rt_sys_getdents(int fd, void *entries, size_t size);

int pk_rt_sys_lstat(const char *path, struct stat *status);
int pk_rt_sys_mkdir(const char *path, mode_t mode);
int pk_rt_sys_chmod(const char *path, mode_t mode);
/* As linkat. It follows a symbolic link, and an empty `from` stands for `fd` itself. */
int pk_rt_sys_link(int fd, const char *from, const char *to);
int pk_rt_sys_rename(const char *from, const char *to); /* replaces nothing */
int pk_rt_sys_unlink(const char *path);
int pk_rt_sys_utimensat(const char *path, const struct timespec times[2]);
bool pk_rt_sys_getcwd(char *path, size_t size);

/* With a place, the pages move there. Without, they may move anywhere. */
void *pk_rt_sys_mremap(void *pages, size_t size, size_t new_size, void *place);
int pk_rt_sys_madvise(void *pages, size_t size, int advice);
int pk_rt_sys_mprotect(void *pages, size_t size, int protection);
/* Copies up to the first page that would raise a signal. Returns how many bytes that was. */
size_t pk_rt_sys_copy_readable(void *to, const void *from, size_t size);
/* Whether the kernel says that reading from there would raise one. */
bool pk_rt_sys_would_fault(const void *address);

pid_t pk_rt_sys_getppid(void);
uid_t pk_rt_sys_geteuid(void);
int pk_rt_sys_kill(pid_t pid, int signal_number);
int pk_rt_sys_file_size_limit(struct rlimit *limit);
int pk_rt_sys_uname(struct utsname *names);
int pk_rt_sys_sigaction(int signal_number, const struct sigaction *action, struct sigaction *old);
bool pk_rt_sys_blocks_signals(void); /* whether the thread blocks any */
/* Blocks all that no instruction raises. If that succeeds, the second must follow. */
bool pk_rt_sys_hold_signals(sigset_t *old);
void pk_rt_sys_release_signals(const sigset_t *old);
int pk_rt_sys_seccomp_mode(void);
int pk_rt_sys_now(struct timespec *time);
void pk_rt_sys_yield(void);
/* For less than a second. It is no cancellation point, and spins if it may not sleep. */
void pk_rt_sys_sleep(unsigned microseconds);

#pragma GCC visibility pop
#endif
