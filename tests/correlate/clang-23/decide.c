/* clang 23 is the first to describe MC/DC bitmaps in debug information. These files were made with it:
 *
 *     FLAGS="-g -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc -Wl,--build-id"
 *     clang-23 $FLAGS decide.c -o app && LLVM_PROFILE_FILE=ordinary.profraw ./app
 *     clang-23 $FLAGS -mllvm -profile-correlate=debug-info decide.c -o app
 *     LLVM_PROFILE_FILE=counters.profraw ./app
 *     llvm-objcopy --only-keep-debug app app.debug && llvm-strip --strip-all --keep-section='.debug*'
 * app.debug
 */
static int plain(int a) {
    return a + 1;
}
static int narrow(int a, int b) {
    return a && b;
}
static int wide(int a, int b, int c, int d, int e, int f) {
    return (a || b) && (c || d) && (e || f);
}

int main(void) {
    int n = 0;
    for (int i = 0; i < 64; i += 5)
        n += plain(i) + narrow(i & 1, i & 2) + wide(i & 1, i & 2, i & 4, i & 8, i & 16, i & 32);
    return n == 0;
}
