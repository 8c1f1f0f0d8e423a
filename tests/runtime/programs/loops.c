/* Loops whose counts an optimiser keeps in registers. usage: loops fork | kill | alarm */
#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAF __attribute__((noinline))

static volatile int rounds = 1000;
static volatile uint64_t result;

LEAF static int should_leave(int round, char mode) {
    if (round != 499) return 0;
    if (mode == 'k') raise(SIGKILL);
    if (fork() == 0) return 1;
    wait(NULL);
    return 0;
}

LEAF static void serve(char mode) {
    for (int round = 0; round < rounds; round++)
        if (should_leave(round, mode)) break;
}

LEAF static void compute(uint64_t x) {
    for (uint64_t i = 0; i < UINT64_C(1) << 40; i++) x = x * x + i;
    result = x;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    if (argv[1][0] == 'a') {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {.tv_usec = 50000}}, NULL);
        compute((uint64_t)argc);
    }
    serve(argv[1][0]);
    return 0;
}
