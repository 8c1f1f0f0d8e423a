/* A sandbox shows as a new seccomp mode or a new root directory. Asking is itself a system call, which the
 * strictest filters punish; PROFKIT_RT_SANDBOX gives the answer beforehand. */
#include "sandbox.h"

#include "support.h"

#include <sys/prctl.h>
#include <sys/stat.h>

static bool is_announced;
static int first_seccomp_mode;
static struct stat first_root;

static int seccomp_mode(void) {
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0);
}

void pk_rt_sandbox_start(void) {
    is_announced = pk_rt_option_is_on("PROFKIT_RT_SANDBOX");
    if (is_announced) return;
    first_seccomp_mode = seccomp_mode();
    stat("/", &first_root);
}

bool pk_rt_sandbox_is_entered(void) {
    if (is_announced || seccomp_mode() != first_seccomp_mode) return true;
    struct stat root = {0};
    stat("/", &root);
    return root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino;
}
