/* A sandbox shows as a new seccomp mode or a new root directory. Asking is itself a system call, which a
 * filter may punish, so it comes last: process.c sees most filters arrive, and PROFKIT_RT_SANDBOX covers the
 * rest. */
#include "sandbox.h"

#include "process.h"
#include "support.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_expected;
static long first_seccomp_mode;
static struct stat first_root;

static long seccomp_mode(void) {
    return syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0);
}

void pk_rt_sandbox_start(void) {
    is_expected = pk_rt_option_is_on("PROFKIT_RT_SANDBOX");
    if (is_expected) return;
    first_seccomp_mode = seccomp_mode();
    stat("/", &first_root);
}

bool pk_rt_sandbox_is_expected(void) {
    return is_expected;
}

bool pk_rt_sandbox_is_announced(void) {
    return is_expected || pk_rt_process_has_filter();
}

bool pk_rt_sandbox_is_entered(void) {
    if (pk_rt_sandbox_is_announced()) return true;
    if (!pk_rt_process_has_harmless_filter() && seccomp_mode() != first_seccomp_mode) return true;
    struct stat root = {0};
    stat("/", &root);
    return root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino;
}
