// A program to correlate: static, inline, unused and MC/DC code, and a call into a library if there is one.
#include <cstdlib>

extern "C" int library_sum(int n) __attribute__((weak));

static int twice(int n) {
    return 2 * n;
}

template <typename T> T larger(T a, T b) {
    return a > b ? a : b;
}

int unused(int n) {
    return n ? 1 : 2;
}

int decide(int a, int b) {
    return (a > 2 && b % 2) || a == 0 ? twice(a) : larger(a, b);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? static_cast<int>(strtol(argv[1], nullptr, 10)) : 1, total = 0;
    for (int i = 0; i < n; i++) total += decide(i, n - i);
    if (library_sum) total += library_sum(n);
    return total < 0;
}
