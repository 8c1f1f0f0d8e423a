/* Forks four children into a new pid namespace, one after another, and keeps all alive until the last has
 * worked. Run as the only process of its own namespace, where the children's ids then belong to nobody. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    N_CHILDREN = 4
};

static volatile int sink;

__attribute__((noinline)) static void work(void) {
    sink = 1;
}

int main(void) {
    for (int i = 0; i < N_CHILDREN; i++)
        if (system("true") != 0) return 1; // NOLINT(bugprone-command-processor): only to use up ids
    int has_worked[2], may_exit[N_CHILDREN][2];
    if (unshare(CLONE_NEWPID) != 0 || pipe(has_worked) != 0) return 1;
    char byte = 0;
    for (int i = 0; i < N_CHILDREN; i++) {
        if (pipe(may_exit[i]) != 0) return 1;
        if (fork() == 0) {
            work();
            exit(write(has_worked[1], &byte, 1) != 1 || read(may_exit[i][0], &byte, 1) != 1);
        }
        if (read(has_worked[0], &byte, 1) != 1) return 1;
    }
    // The first child's end is that of the namespace.
    for (int i = N_CHILDREN - 1; i >= 0; i--)
        if (write(may_exit[i][1], &byte, 1) != 1 || wait(NULL) < 0) return 1;
    return 0;
}
