/* Calls N targets in turn through one site. A timer's handler calls the runtime, and the end prints how many
 * calls there were. usage: hits N exit|write|rename|fork [threaded] */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int __llvm_profile_write_file(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char *pattern);

enum {
    N_SIGNALS = 300
};

static volatile long n_calls, n_signals;
static const char *action;

#define EIGHT(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7)
#define SIXTY_FOUR(m, p)                                                                                     \
    EIGHT(m, p##0)                                                                                           \
    EIGHT(m, p##1) EIGHT(m, p##2) EIGHT(m, p##3) EIGHT(m, p##4) EIGHT(m, p##5) EIGHT(m, p##6) EIGHT(m, p##7)
#define ALL(m) SIXTY_FOUR(m, a) SIXTY_FOUR(m, b) SIXTY_FOUR(m, c) SIXTY_FOUR(m, d) SIXTY_FOUR(m, e)
#define DEFINE(name)                                                                                         \
    static void target_##name(void) {                                                                        \
        n_calls++;                                                                                           \
    }
#define LIST(name) target_##name,

ALL(DEFINE)
static void (*volatile targets[])(void) = {ALL(LIST)};

__attribute__((noinline)) static void dispatch(unsigned index) {
    targets[index]();
}

static int report(void) {
    return dprintf(STDOUT_FILENO, "%ld\n", n_calls) < 0;
}

static void set_timer(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
}

/* The parent prints whether the child failed. */
static void go_on_in_child(void) {
    int status;
    if (fork() != 0) _exit(wait(&status) < 0 || dprintf(STDOUT_FILENO, "%d\n", status != 0) < 0);
    n_signals = N_SIGNALS;
}

static void act(int signal_number) {
    (void)signal_number;
    if (strcmp(action, "exit") == 0) exit(report());
    if (strcmp(action, "write") == 0) _exit(report() | __llvm_profile_write_file());
    if (strcmp(action, "fork") == 0) {
        go_on_in_child();
        return;
    }
    __llvm_profile_set_filename(++n_signals % 2 ? "out/a%m" : "out/b%m");
    if (__llvm_profile_write_file() != 0) abort();
    __llvm_profile_reset_counters();
    set_timer();
}

static void *idle(void *nothing) {
    return nothing;
}

int main(int argc, char **argv) {
    if (argc < 3) return 1;
    unsigned n_targets = (unsigned)strtoul(argv[1], NULL, 10);
    action = argv[2];
    pthread_t thread;
    if (argc > 3 && (pthread_create(&thread, NULL, idle, NULL) != 0 || pthread_join(thread, NULL) != 0))
        return 1;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = act}, NULL);
    set_timer();
    for (unsigned i = 0; n_signals < N_SIGNALS; i++) dispatch(i % n_targets);
    signal(SIGALRM, SIG_IGN);
    return strcmp(action, "fork") == 0 ? 0 : report();
}
