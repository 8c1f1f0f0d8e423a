/* A calculator with what makes profiles hard: inlining, direct and mutual recursion, tail calls, indirect
 * calls, a jump table, a vectorised loop, a locked instruction and a callback from the C library. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define OUTLINED __attribute__((noinline))

enum {
    N_VALUES = 256
};

static atomic_ulong n_operations;
static unsigned values[N_VALUES];

static unsigned mix(unsigned x) {
    x ^= x >> 7;
    return x % 3 ? x * 2654435761U : x / 5 + 1;
}

static unsigned mix_twice(unsigned x) {
    return mix(mix(x) + 1) + mix(x + 2);
}

OUTLINED static unsigned fibonacci(unsigned n) {
    if (n < 2) return mix(n);
    unsigned a = fibonacci(n - 1);
    return a ^ (fibonacci(n - 2) * 3);
}

OUTLINED static unsigned descend(unsigned depth, unsigned x);

OUTLINED static unsigned branch(unsigned depth, unsigned x) {
    if (x & 4) return descend(depth - 1, mix(x)) + 1;
    return descend(depth - 1, x + 4) * mix_twice(x);
}

static unsigned descend(unsigned depth, unsigned x) {
    return depth ? branch(depth, x) ^ depth : mix_twice(x);
}

OUTLINED static unsigned sum(const unsigned *items, unsigned n) {
    unsigned total = 0;
    for (unsigned i = 0; i < n; i++) total += items[i] * 3;
    return total;
}

OUTLINED static unsigned last_hop(unsigned x) {
    for (unsigned i = x % 8; i > 0; i--) x = mix(x + i);
    return x;
}

OUTLINED static unsigned middle_hop(unsigned x) {
    return last_hop(x * 7 + 1);
}

OUTLINED static unsigned first_hop(unsigned x) {
    return middle_hop(x ^ 0x55);
}

OUTLINED static unsigned either_hop(unsigned x) {
    if (x & 16) return middle_hop(mix(x));
    return last_hop(x + 9);
}

static int compare(const void *a, const void *b) {
    unsigned x = mix(*(const unsigned *)a), y = mix(*(const unsigned *)b);
    return (x > y) - (x < y);
}

static unsigned (*volatile const handlers[])(unsigned) = {first_hop, either_hop, mix_twice};

OUTLINED static unsigned operate(unsigned x) {
    atomic_fetch_add(&n_operations, 1);
    switch (x % 7) {
    case 0: return fibonacci(x % 9) + 1;
    case 1: return descend(x % 6, x) + 2;
    case 2: return sum(values, x % N_VALUES) + 3;
    case 3: return handlers[x / 7 % 3](x) + 4;
    case 4: return first_hop(x) + either_hop(x + 1);
    case 5: return mix_twice(x);
    default: qsort(values, 8, sizeof *values, compare); return values[0];
    }
}

int main(int argc, char **argv) {
    unsigned long n = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
    unsigned x = 1;
    for (unsigned long i = 0; i < n; i++) {
        x = mix(x + operate(x >> 3) + (unsigned)i);
        values[i % N_VALUES] = x;
    }
    printf("%u\n", x);
    return 0;
}
