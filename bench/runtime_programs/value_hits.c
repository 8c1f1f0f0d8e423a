/* Calls N_TARGETS functions in turn through one site, and prints the nanoseconds that a call takes.
 * usage: value_hits N_TARGETS [threaded] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EIGHT(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7)
#define ALL(m) EIGHT(m, a) EIGHT(m, b) EIGHT(m, c) EIGHT(m, d) EIGHT(m, e) EIGHT(m, f) EIGHT(m, g) EIGHT(m, h)
#define DEFINE(name)                                                                                         \
    static unsigned target_##name(unsigned x) {                                                              \
        return x + 1;                                                                                        \
    }
#define LIST(name) target_##name,

ALL(DEFINE)
static unsigned (*volatile targets[])(unsigned) = {ALL(LIST)};

static void *idle(void *nothing) {
    return nothing;
}

static double cpu_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    enum {
        N_CALLS = 4 << 20
    };
    unsigned mask = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) - 1 : 0, sum = 0;
    pthread_t thread;
    if (argc > 2 && (pthread_create(&thread, NULL, idle, NULL) != 0 || pthread_join(thread, NULL) != 0))
        return 1;
    double start = cpu_nanoseconds();
    for (unsigned i = 0; i < N_CALLS; i++) sum = targets[i & mask](sum);
    printf("%f\n", (cpu_nanoseconds() - start) / N_CALLS);
    return sum != N_CALLS;
}
