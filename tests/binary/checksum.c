/* Needs no C library, so that it links for any target. */
int checksum(const char *text, int rounds);
int discarded(int n);

static volatile int sink;

static inline int mix(int sum, int c) {
    return c & 1 ? sum * 31 + c : (sum ^ c) + sink;
}

static inline __attribute__((always_inline)) int mix_twice(int sum, int c) {
    return sink ? mix(sum, c) : mix(mix(sum, c + 1), sink);
}

int checksum(const char *text, int rounds) {
    int sum = 0;
    for (int round = 0; round < rounds; round++)
        for (const char *c = text; *c; c++) sum = round > 2 ? mix_twice(sum, *c) : mix(sum, round);
    return sum;
}

#ifdef WITH_DISCARDED
/* So long that, from address 0, it reaches over the code that stays. */
#define TIMES_8(x) x x x x x x x x
int discarded(int n) {
    TIMES_8(TIMES_8(TIMES_8(n = mix_twice(n, sink);)))
    return n;
}
#endif
