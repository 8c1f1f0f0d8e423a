/* Finds the valid word nearest to a mistyped one, by edit distance. */
#include "base/str.h"
#include "cli/cli.h"

enum {
    MAX_WORD_LENGTH = 80
};

static size_t edit_distance(struct pk_str a, struct pk_str b) {
    size_t row[MAX_WORD_LENGTH + 1];
    for (size_t j = 0; j <= b.len; j++) row[j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            size_t replaced = diagonal + (a.ptr[i - 1] != b.ptr[j - 1]);
            diagonal = row[j];
            row[j] = PK_MIN(replaced, PK_MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.len];
}

void cli_suggestion_offer(struct cli_suggestion *suggestion, const char *candidate) {
    struct pk_str typed = suggestion->typed, valid = pk_str_of(candidate);
    if (typed.len > MAX_WORD_LENGTH) return;
    size_t distance = edit_distance(valid, typed);
    bool is_close =
        distance <= (typed.len + 1) / 3 + (typed.len > 3) || (typed.len > 2 && pk_str_contains(valid, typed));
    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
