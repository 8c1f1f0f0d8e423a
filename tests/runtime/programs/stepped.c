/* Runs a handler at the Nth instruction of a value hit, and ends suddenly. usage: stepped N HANDLER
 * In HANDLER, a digit calls that target through the first site, `s` repeats the stepped call, and `d` dumps.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define UNCOUNTED __attribute__((no_profile_instrument_function, noinline))

int __llvm_profile_dump(void);

enum {
    TRAP_FLAG = 0x100
};

static volatile int sink;
static long steps_left;
static const char *actions;

static void target_0(void) {
    sink = 0;
}

static void target_1(void) {
    sink = 1;
}

static void target_2(void) {
    sink = 2;
}

static void (*volatile targets[])(void) = {target_0, target_1, target_2};

/* A new target at the first site moves the second site's entry in the file. */
__attribute__((noinline)) static void dispatch(int first_target) {
    if (first_target >= 0) {
        targets[first_target]();
        sink++;
    } else {
        sink--;
        targets[0]();
    }
}

UNCOUNTED static void act(int signal_number) {
    (void)signal_number;
    for (const char *action = actions; *action; action++) {
        if (*action == 'd')
            __llvm_profile_dump();
        else
            dispatch(*action == 's' ? -1 : *action - '0');
    }
}

/* The handler is another signal's, which the runtime can hold off. */
UNCOUNTED static void count_step(int signal_number, siginfo_t *info, void *context) {
    (void)signal_number;
    (void)info;
    if (steps_left--) return;
    raise(SIGUSR1);
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

UNCOUNTED int main(int argc, char **argv) {
    if (argc < 3) return 1;
    steps_left = strtol(argv[1], NULL, 10);
    actions = argv[2];
    struct sigaction stepping = {.sa_sigaction = count_step, .sa_flags = SA_SIGINFO};
    sigaddset(&stepping.sa_mask, SIGUSR1);
    sigaction(SIGTRAP, &stepping, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = act}, NULL);
    for (int i = 0; i < 200; i++) dispatch(-1);
    __asm__ volatile("pushf; orq %0, (%%rsp); popf" : : "i"(TRAP_FLAG));
    dispatch(-1);
    while (*(volatile long *)&steps_left >= 0) continue;
    _exit(0);
}
