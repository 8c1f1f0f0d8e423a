// Both processes unwind through frames whose return a fork has diverted. The comments are as in forks.c.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink, yes = 1;

struct Guard {
    __attribute__((noinline)) ~Guard() {
        sink = sink + 1; // unwind = 6
    }
};

__attribute__((noinline)) static void fork_and_leave(bool throws) {
    Guard guard;
    if (fork() == 0) {
        if (throws) throw 7;
        pthread_exit(nullptr);
    }
    wait(nullptr);
    if (throws) throw 7;
}

__attribute__((noinline)) static void between(bool throws) {
    if (yes) fork_and_leave(throws);
    sink = 0;
}

static void *in_thread(void *) {
    Guard guard;
    if (yes) between(false);
    return nullptr;
}

int main() {
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
    try {
        if (yes) between(true);
    } catch (int number) {
        sink = number; // unwind = 2
    }
    if (yes)
        sink = 1; // unwind = 2
    else
        sink = 2; // unwind = 0
}
