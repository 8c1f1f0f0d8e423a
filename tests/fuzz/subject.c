/* A program small enough to fuzz as an ELF file: inlining, recursion, a tail call, an indirect call, a macro
 * and a decision of several conditions. */
#define TWICE(x) (2 * (x))

static int mix(int x) {
    return (x > 2 && x % 2) || x == 0 ? TWICE(x) : x / 5;
}

__attribute__((noinline)) static int descend(int depth) {
    return depth > 0 ? descend(depth - 1) ^ mix(depth) : 1;
}

__attribute__((noinline)) static int hop(int x) {
    return descend(mix(x) % 4);
}

/* Named like a vtable, for recordings of loads. */
static int (*volatile handler)(int) __asm__("_ZTV1A") = hop;

int main(int argc, char **argv) {
    int total = 0;
    for (int i = 0; argv && i < 9 * argc; i++) total += handler(i) + hop(i + 1);
    return total < 0;
}
