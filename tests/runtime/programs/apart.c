/* Forks in the way that its first argument names. The child's indirect call is recorded only if the child has
 * a profile of its own. A second argument is a system call's number, which a filter then forbids. An emulator
 * refuses to install that, but the runtime has read it by then. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void in_child(void) {
}

static void (*volatile target)(void) = in_child;

__attribute__((noinline)) static void dispatch(void) {
    target();
}

static void forbid(unsigned call) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof filter / sizeof *filter, filter});
}

static long fork_by(const char *way) {
    if (strcmp(way, "_Fork") == 0) return _Fork();
    if (strcmp(way, "syscall") == 0) return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    return fork();
}

int main(int argc, char **argv) {
    if (argc > 2) forbid((unsigned)strtoul(argv[2], NULL, 10));
    if (fork_by(argv[1]) == 0) {
        dispatch();
        _exit(0);
    }
    int status;
    return wait(&status) < 0 || status != 0;
}
