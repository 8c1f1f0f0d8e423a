/* See identity.h. */
#include "identity.h"

#include <errno.h>

static void find_namespace(struct pk_rt_process *process) {
    struct stat found;
    if (pk_rt_sys_stat("/proc/self/ns/pid", &found) == 0)
        process->pid_namespace = (uint32_t)found.st_ino;
    else
        process->pid_namespace++; // without /proc, a new namespace must still differ from the parent's
}

uint64_t pk_rt_identity(struct pk_rt_process *process) {
    if (!process->pid_namespace) find_namespace(process);
    return (uint64_t)process->pid_namespace << 32 | (uint32_t)pk_rt_sys_getpid();
}

uint64_t pk_rt_identity_of_child(struct pk_rt_process *process) {
    if (pk_rt_sys_getppid() <= 0) find_namespace(process); // the parent is in another, or may be
    return pk_rt_identity(process);
}

bool pk_rt_identity_is_foreign(uint64_t identity) {
    if (!pk_rt_process->pid_namespace) find_namespace(pk_rt_process);
    return identity >> 32 != pk_rt_process->pid_namespace;
}

bool pk_rt_identity_is_alive(uint64_t identity) {
    if (!identity) return false;
    if (pk_rt_identity_is_foreign(identity)) return true;
    pid_t pid = (pid_t)(identity & INT32_MAX);
    return pid && (pk_rt_sys_kill(pid, 0) == 0 || errno != ESRCH);
}
