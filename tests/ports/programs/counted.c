/* Calls step() as many times as its argument says. It includes nothing, so it compiles for any system. */
int atoi(const char *text);
int step(int sum);
int unused(void);

int step(int sum) {
    if (sum % 2) return sum + 3;
    return sum + 1;
}

int unused(void) {
    return 1;
}

int main(int argc, char **argv) {
    int sum = 0;
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--) sum = step(sum);
    return sum < 0;
}
