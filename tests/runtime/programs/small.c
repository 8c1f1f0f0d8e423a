/* A quick one to compile. Calls `work` 1,000 times through a pointer; with an argument, then kills itself. */
#include <signal.h>
#include <string.h>

static volatile int sink;
static unsigned char from[64], to[64];

__attribute__((noinline)) static void work(void) {
    sink = 1;
}

static void (*volatile target)(void) = work;

__attribute__((noinline)) static int decide(int a, int b) {
    return a && (b || sink > 1);
}

int main(int argc, char **argv) {
    for (int i = 0; i < 1000; i++) {
        target();
        from[0] = (unsigned char)decide(i & 1, i & 2);
        memcpy(to, from, (size_t)(i % 40));
        sink = to[i % 64];
    }
    if (argc > 1 && argv[1][0]) raise(SIGKILL);
    return 0;
}
