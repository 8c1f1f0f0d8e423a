/* Compiled with the profiles of test_compilers.py, which count lines from each function's first. */
// clang-format off: each branch needs a line of its own
int sink(int value);
int negate(int x);
int apply(int (*function)(int), int x);
int work(int n);

static int twice(int x) {
    if (x > 3)
        return sink(x) * 2;
    return sink(-x);
}

int negate(int x) {
    if (x & 1)
        return sink(x + 1);
    return -x;
}

int apply(int (*function)(int), int x) {
    if (x > 100)
        x = sink(x);
    return function(x) + twice(x);
}

int work(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        sum += apply(negate, i);
    return sum;
}
