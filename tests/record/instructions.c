/* Runs many kinds of instruction, with a branch that depends on each result, and ends by dividing by zero. */
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

static volatile uint64_t sink, zero;
static _Thread_local uint64_t state = 88172645463325252;
static jmp_buf way_out;

__attribute__((noinline)) static void depend_on(uint64_t value) {
    state = (state ^ value) * 0x9e3779b97f4a7c15;
    state ^= state >> 29;
    if (state >> 63) sink = value;
    if (state >> 62 & 1) sink = 1;
}

static void depend_on_bytes(const void *bytes, size_t size) {
    for (uint64_t word; size >= sizeof word; size -= sizeof word) {
        memcpy(&word, (const char *)bytes + size - sizeof word, sizeof word);
        depend_on(word);
    }
}

static void integers(void) {
    uint64_t x = state, y = state >> 17 | 1;
    depend_on(x / y + (uint64_t)((int32_t)x % (int16_t)(y | 2)) + (uint64_t)((unsigned __int128)x * y >> 64));
    depend_on((x << (y & 63) | x >> (-y & 63)) + __builtin_popcountll(x) + __builtin_ctzll(y) +
              __builtin_bswap64(x));
    static _Atomic uint64_t shared;
    depend_on(atomic_fetch_add(&shared, x) + atomic_compare_exchange_strong(&shared, &x, y) + x);
    uint64_t high = state;
    __asm__("addb %%ah, %%al; adcq %1, %0; incq %0; rclq $1, %0; xchgq %%rsp, %0; xchgq %%rsp, %0"
            : "+a"(high)
            : "m"(y));
    depend_on(high);
    switch (state % 6) {
    case 0: depend_on(3); break;
    case 1: sink = 7; break;
    case 2: depend_on(sink); break;
    case 3: sink += y; break;
    case 4: sink ^= x; break;
    default: break;
    }
}

#define BRANCH(condition)                                                                                    \
    __asm__ volatile("cmpl %1, %0; j" condition " 1f; nop; 1:" : : "r"(a), "r"(b) : "cc")

static void conditions(void) {
    uint32_t a = (uint32_t)state, b = state & 3 << 20 ? (uint32_t)(state >> 32) : a;
    BRANCH("o");
    BRANCH("no");
    BRANCH("b");
    BRANCH("ae");
    BRANCH("e");
    BRANCH("ne");
    BRANCH("be");
    BRANCH("a");
    BRANCH("s");
    BRANCH("ns");
    BRANCH("p");
    BRANCH("np");
    BRANCH("l");
    BRANCH("ge");
    BRANCH("le");
    BRANCH("g");
}

static void reals(void) {
    double x = (double)(state % 1000) / 7, results[2];
    results[0] = sqrt(x) + sin(x) + fmod(x, 1.7) + floor(x) + (float)x * 0.3F;
    long double sum = 0; // lives in x87 registers across branches
    for (uint64_t i = 1; i < 4 + state % 5; i++) sum += x / (long double)i;
    results[1] = (double)sum + (double)(int64_t)(sum * 1000);
    depend_on_bytes(results, sizeof results);
}

static void vectors(void) {
    int32_t items[32], sums[8] = {0};
    for (int i = 0; i < 32; i++) items[i] = (int32_t)(state >> i) >> 8;
    for (uint64_t round = 0; round < 2 + state % 2; round++)
        for (int i = 0; i < 8; i++) sums[i] += abs(items[8 * round + i]) / 3;
#ifdef __AVX2__
    __m256i indexes = _mm256_and_si256(_mm256_loadu_si256((__m256i *)items), _mm256_set1_epi32(7));
    __m256i mask = _mm256_loadu_si256((__m256i *)(items + 8));
    __m256i gathered[] = {
        _mm256_mask_i32gather_epi32(mask, items + 8, _mm256_sub_epi32(indexes, _mm256_set1_epi32(4)), mask,
                                    4),
        _mm256_i32gather_epi64((const long long *)items, _mm256_castsi256_si128(indexes), 8),
        _mm256_zextsi128_si256(_mm256_i64gather_epi32(items, _mm256_srli_epi64(indexes, 32), 4)),
    };
    depend_on_bytes(gathered, sizeof gathered);
#endif
    depend_on_bytes(sums, sizeof sums);
}

static void masked_vectors(void) {
#ifdef __AVX512BW__
    uint64_t words[16];
    for (int i = 0; i < 16; i++) words[i] = state * (uint64_t)(2 * i + 1);
    __m512i low = _mm512_loadu_si512(words), high = _mm512_maskz_loadu_epi8(state, words + 8);
    depend_on(_mm512_cmplt_epu8_mask(low, high));
    _mm512_mask_storeu_epi16(words + 3, (__mmask32)state, _mm512_ternarylogic_epi64(low, high, low, 0x96));
    _mm512_mask_compressstoreu_epi32(words + 1, (__mmask16)state, high);
    depend_on_bytes(words, sizeof words);
    // No prediction covers the code from a system call to the next branch, so the registers set there can
    // only be known from the thread's saved state.
    __asm__ volatile("movl $39, %%eax; syscall; kmovq %1, %%k5; vmovdqu64 (%0), %%zmm9;" // getpid
                     "vpaddq 8(%0)%{1to8%}, %%zmm9, %%zmm29; jmp 1f; nop;"
                     "1: vpternlogq $0x96, 64(%0), %%zmm9, %%zmm29; vmovdqu8 %%zmm29, (%0)%{%%k5%}"
                     :
                     : "r"(words), "r"(state)
                     : "rax", "rcx", "r11", "k5", "xmm9", "xmm29", "memory");
    depend_on_bytes(words, sizeof words / 2);
#endif
}

static void strings(void) {
    char text[64] = {0}, copy[64], *to = copy;
    const char *from = text;
    size_t size = sizeof text / 8;
    snprintf(text, sizeof text, "%d:%g", (int)state, (double)(state % 99) / 9);
    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    to = copy, size = state % 5;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"('5') : "memory");
    depend_on(strlen(copy) + strcspn(copy, ":.") + (uint64_t)strtoll(to, NULL, 10) +
              (uint64_t)strcmp(text, copy));
}

__attribute__((noinline)) static void leap(void) {
    char *room = __builtin_alloca(1 + state % 64);
    __asm__ volatile("" : : "r"(room) : "memory");
    if (state & 16) _longjmp(way_out, 1);
}

static void everything(void) {
    integers();
    conditions();
    reals();
    vectors();
    masked_vectors();
    strings();
    if (_setjmp(way_out) == 0) leap();
}

int main(void) {
    for (int i = 0; i < 30; i++) everything(); // the dynamic linker is done by then
    raise(SIGSTOP);
    for (int i = 0; i < 5; i++) everything();
    depend_on(state / zero);
    return 0;
}
