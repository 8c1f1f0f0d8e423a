// The function that docs/prefetch.md gives hints for.
long sum(const long *a, const long *b, long i);

static inline long load(const long *item) {
    return *item >> 2;
}

long sum(const long *a, const long *b, long i) {
    long first = a[i] >> 1;
    return first * load(b + i);
}
