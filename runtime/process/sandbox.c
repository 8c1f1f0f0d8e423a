/* A sandbox shows as a new seccomp mode or a new root directory. Asking is itself a system call, which a
 * filter may punish, so it comes last: calls.c sees most filters arrive, and PROFKIT_RT_SANDBOX covers the
 * rest. */
#include "sandbox.h"

#include "filter.h"

#include <sys/syscall.h>

void pk_rt_sandbox_announce(enum pk_rt_confinement level) {
    struct pk_rt_process *process = pk_rt_process_find();
    if (!process || level <= process->confinement) return;
    PK_RT_FOR_EACH_SEAT(seat, process) seat->member->before_sandbox();
    process->confinement = level;
}

#ifdef PK_RT_SEES_CALLS

static bool remember_filter(struct pk_rt_process *process, const struct sock_fprog *filter) {
    if (!pk_rt_process_lock(process)) return false;
    bool is_added = pk_rt_filters_add(process, filter);
    pk_rt_unlock(&process->own.lock);
    return is_added;
}

void pk_rt_sandbox_announce_filter(const struct sock_fprog *filter) {
    // The kernel refuses these, and libraries probe it with them.
    if (!filter || !filter->filter || !filter->len || filter->len > BPF_MAXINSNS) return;
    struct pk_rt_process *process = pk_rt_process_find();
    if (!process) return;
    struct pk_rt_host_state host = pk_rt_host_save();
    // Another thread must not block signals now, and then be unable to unblock them.
    if (!pk_rt_filter_allows(filter,
                             &(struct pk_rt_call){.number = SYS_rt_sigprocmask, .words = {SIG_SETMASK}}))
        process->must_not_block_signals = true;
    // Announcing comes first, since it needs calls that the filter forbids.
    if (!pk_rt_sys_allows_profiles(filter)) pk_rt_sandbox_announce(PK_RT_CONFINED);
    if (!remember_filter(process, filter)) pk_rt_sandbox_announce(PK_RT_CONFINED);
    pk_rt_host_restore(host);
}

void pk_rt_sandbox_announce_strict_mode(void) {
    struct sock_filter forbid_all = BPF_STMT(BPF_RET | BPF_K, 0);
    pk_rt_sandbox_announce_filter(&(struct sock_fprog){1, &forbid_all});
}

#endif

PK_RT_HOT static bool is_expected;
PK_RT_HOT static struct pk_rt_surroundings first;

static struct pk_rt_surroundings look_around(void) {
    struct stat root = {0};
    pk_rt_sys_stat("/", &root);
    struct pk_rt_surroundings now = {.is_known = true, .root_device = root.st_dev, .root_inode = root.st_ino};
    if (!pk_rt_process->filters) now.seccomp_mode = pk_rt_sys_seccomp_mode();
    return now;
}

void pk_rt_sandbox_start(void) {
    is_expected = pk_rt_option_is_on("PROFKIT_RT_SANDBOX");
    if (!pk_rt_sandbox_is_announced()) first = look_around();
}

bool pk_rt_sandbox_is_expected(void) {
    return is_expected;
}

bool pk_rt_sandbox_is_announced(void) {
    return is_expected || pk_rt_process->confinement == PK_RT_CONFINED;
}

enum pk_rt_confinement pk_rt_sandbox_level_in(struct pk_rt_surroundings *now) {
    if (pk_rt_sandbox_is_announced()) return PK_RT_CONFINED;
    if (!now->is_known) *now = look_around();
    if (!pk_rt_process->filters && now->seccomp_mode != first.seccomp_mode) return PK_RT_CONFINED;
    bool has_new_root = now->root_device != first.root_device || now->root_inode != first.root_inode;
    return has_new_root ? PK_RT_RESTRICTED : pk_rt_process->confinement;
}

enum pk_rt_confinement pk_rt_sandbox_level(void) {
    return pk_rt_sandbox_level_in(&(struct pk_rt_surroundings){0});
}
