/* A thread of its own draws the line, so the work only stores two numbers, and the clock goes on through a
 * stage that has nothing to count. Work that ends within a second shows nothing. */
#include "cli/progress.h"

#include <stdatomic.h>
#include <stdio.h>

#include "cli/cli.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/terminal.h"
#include "os/thread.h"

#define ERASE_LINE "\r\033[K"

enum {
    TICK_MS = 200,
    BYTES_PER_MB = 1000000,
    USUAL_COLUMNS = 80,
};

static struct {
    enum {
        NOT_STARTED,
        RUNNING,
        ENDED
    } state; /* only the main thread changes it */
    struct pk_os_thread thread;
    _Atomic uint64_t done, total;
    atomic_bool is_shown, is_abandoned;

    struct pk_os_mutex lock; /* guards the terminal, and the rest */
    struct pk_os_condition ended;
    const char *activity;
    enum cli_unit unit;
} progress;

static void erase(void) {
    if (atomic_exchange(&progress.is_shown, false))
        pk_os_write_all(PK_OS_STDERR, ERASE_LINE, sizeof ERASE_LINE - 1);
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
    if (progress.is_abandoned || pk_os_is_in_background(PK_OS_STDERR)) return;
    char count[128] = "", line[256];
    describe_count(count, sizeof count);
    snprintf(line, sizeof line, "%s%s, %" PRId64 " s", progress.activity, count, seconds);
    // A line that wraps cannot be erased.
    int columns = (int)pk_os_terminal_columns(PK_OS_STDERR);
    if (columns == 0) columns = USUAL_COLUMNS;
    progress.is_shown = true;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

static void tick(void *unused) {
    (void)unused;
    int64_t start_ms = pk_os_now_ms();
    pk_os_lock(&progress.lock);
    while (progress.activity) {
        int64_t seconds = (pk_os_now_ms() - start_ms) / PK_MS_PER_SECOND;
        if (seconds > 0) draw(seconds);
        pk_os_wait_ms(&progress.ended, &progress.lock, TICK_MS);
    }
    erase();
    pk_os_unlock(&progress.lock);
}

/* The thread takes no signals, so that the main thread can hold them off. */
static bool start_thread(void) {
    progress.thread = (struct pk_os_thread){.run = tick, .takes_no_signals = true};
    return pk_os_thread_start(&progress.thread);
}

static void note(void *context, uint64_t done, uint64_t total) {
    (void)context;
    atomic_store_explicit(&progress.done, done, memory_order_relaxed);
    atomic_store_explicit(&progress.total, total, memory_order_relaxed);
}

pk_progress_fn *cli_progress_stage(const char *activity, enum cli_unit unit) {
    if (progress.state == ENDED) return NULL;
    pk_os_lock(&progress.lock);
    progress.activity = activity;
    progress.unit = unit;
    note(NULL, 0, 0);
    pk_os_unlock(&progress.lock);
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
        pk_os_lock(&progress.lock);
        progress.activity = NULL;
        pk_os_wake_all(&progress.ended);
        pk_os_unlock(&progress.lock);
        pk_os_thread_join(&progress.thread);
    }
    progress.state = ENDED;
}

void cli_progress_pause(void) {
    pk_os_lock(&progress.lock);
    erase();
}

void cli_progress_resume(void) {
    pk_os_unlock(&progress.lock);
}

void cli_progress_abandon(void) {
    progress.is_abandoned = true;
    erase();
}
