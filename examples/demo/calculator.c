/* A calculator in reverse Polish notation, for the demo to profile.
 * usage: calculator '3 4 + dup *' */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 64,
    MAX_WORD = 24,
};

struct stack {
    long values[MAX_DEPTH];
    int depth;
};

static long smaller(long a, long b) {
    return a < b ? a : b;
}

static long larger(long a, long b) {
    return a > b ? a : b;
}

static const struct function {
    const char *name;
    long (*apply)(long a, long b);
} functions[] = {{"min", smaller}, {"max", larger}};

static const char *apply_operator(char symbol, long *a, long b) {
    if ((symbol == '/' || symbol == '%') && b == 0) return "division by zero";
    switch (symbol) {
    case '+': *a += b; return NULL;
    case '-': *a -= b; return NULL;
    case '*': *a *= b; return NULL;
    case '/': *a /= b; return NULL;
    case '%': *a %= b; return NULL;
    case '<': *a = *a < b; return NULL;
    default: return "unknown operator";
    }
}

static const char *apply_binary(const char *word, long *a, long b) {
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (strcmp(word, functions[i].name) != 0) continue;
        *a = functions[i].apply(*a, b);
        return NULL;
    }
    return word[1] ? "unknown word" : apply_operator(word[0], a, b);
}

/* Returns what is wrong, or NULL. */
static const char *step(struct stack *stack, const char *word) {
    bool is_number = word[0] >= '0' && word[0] <= '9';
    if (!is_number && stack->depth == 0) return "the stack is empty";
    long *next = &stack->values[stack->depth];
    if (is_number || strcmp(word, "dup") == 0) {
        if (stack->depth == MAX_DEPTH) return "the stack is full";
        *next = is_number ? strtol(word, NULL, 10) : next[-1];
        stack->depth++;
        return NULL;
    }
    if (strcmp(word, "neg") == 0) {
        next[-1] = -next[-1];
        return NULL;
    }
    if (stack->depth < 2) return "it needs two numbers";
    stack->depth--;
    return apply_binary(word, &next[-2], next[-1]);
}

int main(int argc, char **argv) {
    struct stack stack = {.depth = 0};
    for (const char *rest = argc > 1 ? argv[1] : ""; *(rest += strspn(rest, " "));) {
        char word[MAX_WORD] = "";
        size_t length = strcspn(rest, " ");
        memcpy(word, rest, length < MAX_WORD ? length : MAX_WORD - 1);
        rest += length;
        const char *problem = step(&stack, word);
        if (problem) {
            printf("%s: %s\n", word, problem);
            return 1;
        }
    }
    for (int i = 0; i < stack.depth; i++) printf("%ld\n", stack.values[i]);
    return 0;
}
