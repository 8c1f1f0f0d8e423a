// The manual's `app`: adds up the numbers and the words' checksums in a file, or in a text of its own, many
// times.
#include <stdio.h>

#ifndef ROUNDS
#define ROUNDS 2000000 // long enough to be sampled
#endif

enum token {
    END,
    NUMBER,
    WORD
};

enum token lex(const char **start, const char **end);
unsigned parse(const char *text);

static unsigned mix(unsigned state) {
    state ^= state >> 13;
    return state * 0x1ce4e5b9;
}

__attribute__((noinline)) static unsigned checksum(const char *word, const char *end) {
    unsigned state = 0;
    for (; word < end; word++) {
        state = mix(state + *word);
    }
    return state;
}

__attribute__((noinline)) static unsigned number(const char *digit, const char *end) {
    unsigned value = 0;
    for (; digit < end; digit++) value = 10 * value + (*digit - '0');
    return value;
}

__attribute__((noinline)) enum token lex(const char **start, const char **end) {
    const char *at = *end;
    while (*at == ' ' || *at == '\n') at++;
    *start = at;
    while (*at > ' ') at++;
    *end = at;
    if (at == *start) return END;
    return **start <= '9' ? NUMBER : WORD;
}

unsigned (*evaluators[])(const char *, const char *) = {[NUMBER] = number, [WORD] = checksum};

__attribute__((noinline)) unsigned parse(const char *text) {
    unsigned sum = 0;
    const char *start = text;
    for (enum token token; (token = lex(&start, &text)) != END;) sum += evaluators[token](start, text);
    return sum;
}

int main(int argc, char **argv) {
    char text[200] = "12 apples and 345 pears make 357 fruits";
    FILE *file = argc > 1 ? fopen(argv[1], "r") : NULL;
    if (file) {
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        fclose(file);
    }
    unsigned sum = 0;
    for (int round = 0; round < ROUNDS; round++) sum += parse(text);
    printf("%u\n", sum);
    return 0;
}
