/* A tiny query engine, for the demonstration of sampling PGO. As in many programs, its parts are joined by
 * function pointers at run time, so only a profile can tell the compiler where the calls go.
 * usage: query SEED THOUSANDS_OF_ROWS */
#include <stdio.h>
#include <stdlib.h>

enum {
    N_COLUMNS = 4,
    BATCH_ROWS = 1000
};

struct row {
    long columns[N_COLUMNS];
};

struct term {
    long (*evaluate)(const struct term *term, const struct row *row);
    const struct term *left, *right;
    long number;
};

static long constant(const struct term *term, const struct row *row) {
    (void)row;
    return term->number;
}

static long column(const struct term *term, const struct row *row) {
    return row->columns[term->number];
}

static long product(const struct term *term, const struct row *row) {
    return term->left->evaluate(term->left, row) * term->right->evaluate(term->right, row);
}

static long is_less(const struct term *term, const struct row *row) {
    return term->left->evaluate(term->left, row) < term->right->evaluate(term->right, row);
}

static long both(const struct term *term, const struct row *row) {
    return term->left->evaluate(term->left, row) && term->right->evaluate(term->right, row);
}

/* Reads prefix notation: capital letters are columns, and digits are hundreds. */
static const struct term *parse(const char **text) {
    static struct term terms[64], *unused = terms;
    struct term *term = unused++;
    char symbol = *(*text)++;
    if (symbol >= 'A' && symbol < 'A' + N_COLUMNS) {
        *term = (struct term){.evaluate = column, .number = symbol - 'A'};
    } else if (symbol >= '0' && symbol <= '9') {
        *term = (struct term){.evaluate = constant, .number = 100L * (symbol - '0')};
    } else {
        term->evaluate = symbol == '*' ? product : symbol == '<' ? is_less : both;
        term->left = parse(text);
        term->right = parse(text);
    }
    return term;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    static struct row rows[BATCH_ROWS];
    unsigned long state = strtoul(argv[1], NULL, 10);
    for (int i = 0; i < BATCH_ROWS * N_COLUMNS; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        rows[i / N_COLUMNS].columns[i % N_COLUMNS] = (long)((state >> 33) % 920);
    }
    const char *text = "&<A9<B9*CD"; // the sum of C * D where A < 900 and B < 900
    const struct term *filter = parse(&text), *value = parse(&text);
    long sum = 0;
    for (long batches = strtol(argv[2], NULL, 10); batches > 0; batches--)
        for (const struct row *row = rows; row < rows + BATCH_ROWS; row++)
            if (filter->evaluate(filter, row)) sum += value->evaluate(value, row);
    printf("%ld\n", sum);
    return 0;
}
