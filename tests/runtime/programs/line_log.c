/* What the random programs of test_fork.py call. It is not instrumented.
 *
 * Coverage is wrong about a function that a process abandons inside a call, under any runtime. So a process
 * may end early only in a frame that it inherited, and one process of each fork may not end there at all. */
#include "line_log.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    N_LINES = 4096,
    MOST_FORKS = 24
};

static uint64_t *counts; /* of each line, and at 0 of forks; shared by all processes */
static _Thread_local uint64_t state = 1;
static _Thread_local int depth, deepest_end;

void start_log(const char *seed) {
    int fd = open("log", O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (ftruncate(fd, N_LINES * sizeof *counts) != 0) abort();
    counts = mmap(NULL, N_LINES * sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    state = strtoull(seed, NULL, 10);
}

void log_line(int line) {
    __atomic_fetch_add(&counts[line], 1, __ATOMIC_RELAXED);
}

int chance(int percent) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)(state >> 33) % 100 < percent;
}

void enter(void) {
    depth++;
}

void leave(void) {
    if (deepest_end > --depth) deepest_end = depth;
}

int may_fork(void) {
    return __atomic_fetch_add(&counts[0], 1, __ATOMIC_RELAXED) < MOST_FORKS;
}

int after_fork(int child) {
    if (child < 0) abort();
    int child_may_end = chance(70);
    if (child_may_end == (child == 0)) deepest_end = depth;
    state += child == 0;
    return child == 0;
}

int should_end(void) {
    return depth <= deepest_end && chance(60);
}
