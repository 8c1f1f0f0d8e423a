/* Loops for gcc's profiles. */
#include <stdio.h>
#include <stdlib.h>

static int a[4096], b[4096];

int common(int x);
int rare(int x);
int pick(int n);
void scale(int n);

__attribute__((noinline)) int common(int x) {
    return x * 3 + 1;
}

__attribute__((noinline)) int rare(int x) {
    return x / 7 + 2;
}

/* Only discriminators tell the two calls apart. */
__attribute__((noinline)) int pick(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += (a[i] & 63) ? common(a[i]) : rare(b[i]);
    return sum;
}

/* It is vectorised, and has a remainder. */
__attribute__((noinline)) void scale(int n) {
    for (int i = 0; i < n; i++) b[i] += a[i] * 3;
}

/* It is entered once. Optimised for size, it has a slow division. */
static __attribute__((noinline)) unsigned churn(unsigned n) {
    unsigned state = 1;
    for (unsigned i = 0; i < n; i++) {
        state += (state + i) % 7 ? state >> 3 : state * 31;
        if ((state & 0xffffff) == 0) state += (unsigned)rand();
    }
    return state;
}

static __attribute__((noinline)) unsigned start_churning(unsigned n) {
    return churn(n) + 1;
}

int main(int argc, char **argv) {
    unsigned n_rounds = (unsigned)strtoul(argv[1], NULL, 10), sum = 0;
    for (int i = 0; i < 4096; i++) a[i] = i * 7;
    for (unsigned round = 0; round < n_rounds; round++) {
        sum += (unsigned)pick(4093 + argc);
        scale(4093 + argc);
    }
    printf("%u\n", sum + start_churning(n_rounds));
    return 0;
}
