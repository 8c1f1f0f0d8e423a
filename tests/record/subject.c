/* usage: subject BEHAVIOUR [LIBRARY...]
 * Programs to record. Each works for a fixed amount of processor time, so that a busy machine changes
 * nothing. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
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
