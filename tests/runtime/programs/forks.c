/* Ways to fork. usage: forks CASE. A comment "= N" gives a line's count. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define INLINED __attribute__((always_inline)) inline

static volatile int sink, yes = 1;

APART static void finished(void) {
    if (yes)
        sink++; // finished = 100
    else
        sink--; // finished = 0
}

APART static void spawn(void) {
    pid_t child = fork();
    if (child == 0) {
        sink++; // exec = 3
        _exit(execlp("true", "true", (char *)0));
    }
    int status;
    waitpid(child, &status, 0); // exec = 3
    if (status == 0)
        sink++; // exec = 3
    else
        sink--; // exec = 0
}

/* The children never come back here. */
APART static void exec_in_a_loop(void) {
    for (int i = 0; i < 3; i++) spawn();
    if (yes)
        sink++; // exec = 1
    else
        sink--; // exec = 0
}

/* The parent never comes back here. */
APART static void become_daemon(void) {
    if (daemon(1, 1) != 0) abort();
    if (yes)
        sink++; // daemon = 1
    else
        sink--; // daemon = 0
    raise(SIGKILL);
}

APART static pid_t wrapped_fork(void) {
    pid_t child = fork();
    if (child < 0) abort();
    return child;
}

APART static void through_a_wrapper(void) {
    if (wrapped_fork() == 0) {
        sink++; // wrapper = 1
        _exit(0);
    }
    sink++; // wrapper = 1
}

static INLINED int is_child(void) {
    if (fork() == 0) return 1;
    sink++; // inlined = 1
    return 0;
}

APART static void through_an_inlined_helper(void) {
    if (is_child())
        sink++; // inlined = 1
    else
        sink--; // inlined = 1
}

APART static void recurse(int depth) {
    if (depth > 0)
        recurse(depth - 1);
    else if (fork() == 0)
        sink++; // recursive = 1
    else
        sink--; // recursive = 1
    if (!yes) sink = 0;
    if (yes)
        sink++; // recursive = 8
    else
        sink--; // recursive = 0
}

static void on_signal(int number) {
    if (fork() == 0) {
        sink += number; // signal = 1
        _exit(0);
    }
    sink--; // signal = 1
}

static volatile sig_atomic_t has_forked;

static void fork_on_alarm(int number) {
    if (fork() != 0) wait(NULL);
    has_forked = number;
}

APART static void be_interrupted(void) {
    signal(SIGALRM, fork_on_alarm);
    ualarm(20000, 0);
    while (!has_forked) sink++;
    if (yes)
        sink++; // interrupted = 2
    else
        sink--; // interrupted = 0
}

APART static void fork_once(void) {
    if (fork() == 0) _exit(0);
    wait(NULL);
}

APART static void fork_in_a_loop(void) {
    for (int i = 0; i < 8300; i++) fork_once();
}

APART static void fork_many_times(void) {
    fork_in_a_loop();
    if (yes)
        sink++; // many = 1
    else
        sink--; // many = 0
}

static jmp_buf back;

APART static void fork_and_jump(void) {
    if (fork() == 0) {
        sink++; // longjmp = 600
        _exit(0);
    }
    wait(NULL);
    longjmp(back, 1);
}

APART static void jump_over_many_forks(void) {
    for (volatile int i = 0; i < 600; i++)
        if (!setjmp(back)) fork_and_jump();
}

struct pair {
    double real;
    long whole;
};

APART static struct pair fork_and_return_values(void) {
    if (fork() < 0) abort();
    return (struct pair){0.5 * yes, 7L * yes};
}

APART static void check_returned_values(void) {
    struct pair pair = fork_and_return_values();
    if (pair.real == 0.5 && pair.whole == 7)
        sink++; // values = 2
    else
        sink--; // values = 0
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    for (int i = 0; i < 100; i++) finished();
    if (strcmp(argv[1], "exec") == 0) exec_in_a_loop();
    if (strcmp(argv[1], "daemon") == 0) become_daemon();
    if (strcmp(argv[1], "wrapper") == 0) through_a_wrapper();
    if (strcmp(argv[1], "inlined") == 0) through_an_inlined_helper();
    if (strcmp(argv[1], "recursive") == 0) recurse(3);
    if (strcmp(argv[1], "longjmp") == 0) jump_over_many_forks();
    if (strcmp(argv[1], "values") == 0) check_returned_values();
    if (strcmp(argv[1], "interrupted") == 0) be_interrupted();
    if (strcmp(argv[1], "many") == 0) fork_many_times();
    if (strcmp(argv[1], "signal") == 0) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    }
    while (wait(NULL) > 0) continue;
    return 0;
}
