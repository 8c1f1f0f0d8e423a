// A program to profile: inlined and recursive allocation, memory that is never used, and memory that is busy.
#include <cstdlib>

static inline __attribute__((always_inline)) char *grab(int size) {
    return new char[size];
}

__attribute__((noinline)) char *make(int size) {
    return grab(size);
}

__attribute__((noinline)) char *nest(int depth) {
    return depth ? nest(depth - 1) : make(24);
}

__attribute__((noinline)) void busy(int n) {
    for (int i = 0; i < n; i++) {
        volatile char *buffer = make(16 + 8 * i);
        for (int k = 0; k < 4000; k++) buffer[k % 16] = 1;
        delete[] buffer;
    }
}

char *volatile kept;

__attribute__((noinline)) void rare() {
    kept = make(8);
    delete[] kept;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? static_cast<int>(strtol(argv[1], nullptr, 10)) : 1;
    kept = nest(n);
    delete[] kept;
    busy(n);
    if (n % 2) rare();
    return 0;
}
