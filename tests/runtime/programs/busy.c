/* Calls the runtime while `step` is being counted, and prints how often that ran.
 * usage: busy thread|handler ACTION... */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char *pattern);
char *__llvm_profile_begin_counters(void);

enum {
    STEPS_IN_A_CHILD = 1000,
    MICROSECONDS_APART = 500
};

static char **volatile actions;
static volatile long n_steps, n_children;
static volatile int is_paused, has_paused;

static void step(void) {
    n_steps++;
}

static void *count(void *unused) {
    while (*actions) {
        has_paused = is_paused;
        if (!has_paused) step();
    }
    return unused;
}

static void report(void) {
    dprintf(STDOUT_FILENO, "%ld\n", n_steps + n_children * STEPS_IN_A_CHILD);
}

static void run_child(void) {
    n_children++;
    if (fork() != 0) {
        wait(NULL);
        return;
    }
    for (int i = 0; i < STEPS_IN_A_CHILD; i++) step();
    _exit(0);
}

static void pause_steps(int should) {
    is_paused = should;
    while (has_paused != should) continue;
}

static void act(const char *action) {
    if (strcmp(action, "write") == 0) __llvm_profile_write_file();
    if (strcmp(action, "dump") == 0) __llvm_profile_dump();
    if (strcmp(action, "reset") == 0) __llvm_profile_reset_counters();
    if (strcmp(action, "peek") == 0) __llvm_profile_begin_counters();
    if (strcmp(action, "fork") == 0) run_child();
    if (strcmp(action, "pause") == 0) pause_steps(1);
    if (strcmp(action, "resume") == 0) pause_steps(0);
    if (strcmp(action, "report") == 0) report();
    if (strcmp(action, "kill") == 0) raise(SIGKILL);
    if (strchr(action, '/')) __llvm_profile_set_filename(action);
}

static void act_next(int signal_number) {
    (void)signal_number;
    if (!*actions) return;
    act(*actions);
    actions++;
}

static void act_beside_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, count, NULL);
    while (*actions) {
        usleep(MICROSECONDS_APART);
        act_next(0);
    }
    pthread_join(thread, NULL);
}

/* This timer stands still while the handler waits for the disk. */
static void act_in_handler(void) {
    struct timeval interval = {.tv_usec = MICROSECONDS_APART};
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = act_next}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){interval, interval}, NULL);
    count(NULL);
}

int main(int argc, char **argv) {
    if (argc < 2) return 1;
    actions = argv + 2;
    if (strcmp(argv[1], "thread") == 0)
        act_beside_thread();
    else
        act_in_handler();
    report();
    return 0;
}
