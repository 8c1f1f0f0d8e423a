/* A sandbox shows as a new seccomp mode or a new root directory. Asking is itself a system call, which a
 * filter may punish, so it comes last: calls.c sees most filters arrive, and PROFKIT_RT_SANDBOX covers the
 * rest. */
#include "sandbox.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_expected;
static struct pk_rt_surroundings first;

static struct pk_rt_surroundings look_around(void) {
    struct stat root = {0};
    stat("/", &root);
    struct pk_rt_surroundings now = {.is_known = true, .root_device = root.st_dev, .root_inode = root.st_ino};
    if (!pk_rt_process->has_filter) now.seccomp_mode = syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0);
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
    if (!pk_rt_process->has_filter && now->seccomp_mode != first.seccomp_mode) return PK_RT_CONFINED;
    bool has_new_root = now->root_device != first.root_device || now->root_inode != first.root_inode;
    return has_new_root ? PK_RT_RESTRICTED : pk_rt_process->confinement;
}

enum pk_rt_confinement pk_rt_sandbox_level(void) {
    return pk_rt_sandbox_level_in(&(struct pk_rt_surroundings){0});
}
