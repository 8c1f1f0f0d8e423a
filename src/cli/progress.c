/* A thread of its own draws the line, so the work only stores two numbers, and the clock goes on through a
 * stage that has nothing to count. Work that ends within a second shows nothing. */
#include "cli/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define ERASE_LINE "\r\033[K"

enum {
    NS_PER_SECOND = 1000000000,
    TICK_NS = NS_PER_SECOND / 5,
    BYTES_PER_MB = 1000000,
    USUAL_COLUMNS = 80,
};

static struct {
    enum {
        NOT_STARTED,
        RUNNING,
        ENDED
    } state; /* only the main thread changes it */
    pthread_t thread;
    _Atomic uint64_t done, total;
    atomic_bool is_shown, is_abandoned;

    pthread_mutex_t lock; /* guards the terminal, and the rest */
    pthread_cond_t ended;
    const char *activity;
    enum cli_unit unit;
} progress = {.lock = PTHREAD_MUTEX_INITIALIZER, .ended = PTHREAD_COND_INITIALIZER};

static void erase(void) {
    if (atomic_exchange(&progress.is_shown, false))
        (void)!write(STDERR_FILENO, ERASE_LINE, sizeof ERASE_LINE - 1);
}

static void describe_count(char *text, size_t size) {
    uint64_t done = progress.done, total = progress.total;
    uint64_t scale = progress.unit == CLI_BYTES ? BYTES_PER_MB : 1;
    const char *unit = progress.unit == CLI_BYTES ? "MB" : "inputs";
    if (total)
        snprintf(text, size, ": %s of %s %s (%d%%)", pk_grouped(done / scale).text,
                 pk_grouped(total / scale).text, unit,
                 (int)(100 * ((double)PK_MIN(done, total) / (double)total)));
    else if (done)
        snprintf(text, size, ": %s %s", pk_grouped(done / scale).text, unit);
}

static void draw(int64_t seconds) {
    // A job in the background would write over the shell's prompt.
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (progress.is_abandoned || (foreground > 0 && foreground != getpgrp())) return;
    char count[128] = "", line[256];
    describe_count(count, sizeof count);
    snprintf(line, sizeof line, "%s%s, %" PRId64 " s", progress.activity, count, seconds);
    // A line that wraps cannot be erased.
    struct winsize window;
    int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : USUAL_COLUMNS;
    progress.is_shown = true;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void *tick(void *unused) {
    (void)unused;
    int64_t start_ns = now_ns();
    pthread_mutex_lock(&progress.lock);
    while (progress.activity) {
        int64_t ns = now_ns();
        if (ns - start_ns >= NS_PER_SECOND) draw((ns - start_ns) / NS_PER_SECOND);
        struct timespec wake = {(ns + TICK_NS) / NS_PER_SECOND, (ns + TICK_NS) % NS_PER_SECOND};
        pthread_cond_clockwait(&progress.ended, &progress.lock, CLOCK_MONOTONIC, &wake);
    }
    erase();
    pthread_mutex_unlock(&progress.lock);
    return NULL;
}

/* The thread takes no signals, so that the main thread can hold them off. */
static bool start_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&progress.thread, NULL, tick, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void note(void *context, uint64_t done, uint64_t total) {
    (void)context;
    atomic_store_explicit(&progress.done, done, memory_order_relaxed);
    atomic_store_explicit(&progress.total, total, memory_order_relaxed);
}

pk_progress_fn *cli_progress_stage(const char *activity, enum cli_unit unit) {
    if (progress.state == ENDED) return NULL;
    pthread_mutex_lock(&progress.lock);
    progress.activity = activity;
    progress.unit = unit;
    note(NULL, 0, 0);
    pthread_mutex_unlock(&progress.lock);
    if (progress.state == NOT_STARTED)
        progress.state = cli_stderr_is_screen() && start_thread() ? RUNNING : ENDED;
    return progress.state == RUNNING ? note : NULL;
}

void cli_progress_write(const char *path) {
    if (strcmp(path, "-") == 0 || strncmp(path, "/dev/", strlen("/dev/")) == 0)
        cli_progress_end();
    else
        cli_progress_stage("writing", CLI_NO_UNIT);
}

void cli_progress_end(void) {
    if (progress.state == RUNNING) {
        pthread_mutex_lock(&progress.lock);
        progress.activity = NULL;
        pthread_cond_signal(&progress.ended);
        pthread_mutex_unlock(&progress.lock);
        pthread_join(progress.thread, NULL);
    }
    progress.state = ENDED;
}

void cli_progress_pause(void) {
    pthread_mutex_lock(&progress.lock);
    erase();
}

void cli_progress_resume(void) {
    pthread_mutex_unlock(&progress.lock);
}

void cli_progress_abandon(void) {
    progress.is_abandoned = true;
    erase();
}
