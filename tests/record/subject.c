/* usage: subject BEHAVIOUR [LIBRARY...]
 * Programs to record. Each works for a fixed amount of processor time, so that a busy machine changes
 * nothing. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, used)) static

static volatile unsigned long sink;
static char block[1 << 20];

static int has_time_left(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec == 0 && used.tv_nsec < 300000000;
}

NOINLINE void slow(void) {
    sink = sink / (sink % 7 + 1) / (sink % 5 + 1) / (sink % 3 + 1) + 1234567891234567;
}

NOINLINE void quick(void) {
    __asm__ volatile("");
}

NOINLINE void middle(void) {
    quick();
    __asm__ volatile("");
}

/* Calls `quick` three times as often as `slow`, which takes far longer. */
NOINLINE void work(void) {
    while (has_time_left())
        for (int i = 0; i < 100000; i++) {
            slow();
            quick();
            quick();
            middle();
        }
}

NOINLINE void *in_thread(void *unused) {
    while (has_time_left())
        for (int i = 0; i < 100000; i++) sink++;
    return unused;
}

NOINLINE void in_child(void) {
    while (has_time_left())
        for (int i = 0; i < 100000; i++) sink--;
}

static void *wait_for_ever(void *unused) {
    pause();
    return unused;
}

static void *run_again(void *program) {
    execl(program, program, "work", NULL);
    return NULL;
}

static int family(char *program) {
    pthread_t thread;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    for (int i = 0; i < 100; i++) pthread_create(&thread, NULL, wait_for_ever, NULL);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    wait(NULL);
    pthread_create(&thread, NULL, run_again, program);
    pause();
    return 1;
}

/* Counts on what is true of a program that gets no signals. */
static int system_calls(void) {
    int ends[2], poller = epoll_create1(0), zeros = open("/dev/zero", O_RDONLY);
    if (pipe(ends) != 0) return 1;
    if (fork() == 0) {
        close(ends[1]);
        while (read(ends[0], block, sizeof block) > 0) continue;
        _exit(0);
    }
    for (struct epoll_event event; has_time_left();) {
        if (write(ends[1], block, sizeof block) != sizeof block) return 2;
        if (read(zeros, block, sizeof block) != sizeof block) return 3;
        if (epoll_pwait2(poller, &event, 1, &(struct timespec){0, 1000}, NULL) != 0) return 4;
    }
    return 0;
}

/* Calls that the recorder cannot complete for the program, between stretches of its own code. */
static void *make_long_calls(void *unused) {
    int zeros = open("/dev/zero", O_RDONLY), sink_fd = open("/dev/null", O_WRONLY);
    struct iovec whole = {block, sizeof block};
    while (has_time_left()) {
        if (readv(zeros, &whole, 1) != sizeof block) exit(2);
        if (pread(zeros, block, sizeof block, 0) != sizeof block) exit(3);
        if (sendfile(sink_fd, zeros, NULL, sizeof block) != sizeof block) exit(4);
        for (int i = 0; i < 20000; i++) slow();
    }
    return unused;
}

/* As a pool of workers does. The main thread blocks them only after it has run for a while. */
static int block_signals_and_make_long_calls(void) {
    sigset_t all;
    pthread_t thread;
    for (int i = 0; i < 3000000; i++) sink++;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, make_long_calls, NULL);
    in_child();
    return pthread_join(thread, NULL);
}

static void do_nothing(int number) {
    (void)number;
}

static void *work_briefly(void *unused) {
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 20000; i++) slow();
        raise(SIGUSR1);
    }
    return unused;
}

/* Like a JVM: busy threads that handle signals, and idle ones. Prints the processor time that it took. */
static int crowd(void) {
    pthread_t threads[16];
    signal(SIGUSR1, do_nothing);
    for (int i = 0; i < 30; i++) pthread_create(&threads[0], NULL, wait_for_ever, NULL);
    for (int i = 0; i < 16; i++) pthread_create(&threads[i], NULL, work_briefly, NULL);
    for (int i = 0; i < 16; i++) pthread_join(threads[i], NULL);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    return 0;
}

static int plugins(char **paths) {
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        if (!library) return 1;
        ((void (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
    return 0;
}

static void unfollowable(void) {
    while (has_time_left())
        for (int i = 0; i < 100000; i++) __asm__ volatile("pushfq; popfq");
}

int main(int argc, char **argv) {
    if (argc < 2) return 1;
    if (strcmp(argv[1], "family") == 0) return family(argv[0]);
    if (strcmp(argv[1], "system-calls") == 0) return system_calls();
    if (strcmp(argv[1], "long-calls") == 0) return make_long_calls(NULL) != NULL;
    if (strcmp(argv[1], "long-calls-blocked") == 0) return block_signals_and_make_long_calls();
    if (strcmp(argv[1], "crowd") == 0) return crowd();
    if (strcmp(argv[1], "plugins") == 0) return plugins(argv + 2);
    if (strcmp(argv[1], "unfollowable") == 0) unfollowable();
    work();
    if (strcmp(argv[1], "until-told") != 0) return 0;
    puts("ready");
    fflush(stdout);
    while (access("told", F_OK) != 0)
        for (int i = 0; i < 100000; i++) slow();
    puts("done");
    return 0;
}
