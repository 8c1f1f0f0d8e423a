#include "base/divide.h"
#include "base/sort.h"
#include "base/str.h"
#include "unit.h"

enum {
    MAX_ITEMS = 3000,
    MAX_LENGTH = 40,
};

static void keys_are_sorted_stably(void **state) {
    (void)state;
    static struct pk_keyed items[MAX_ITEMS];
    static uint64_t keys[MAX_ITEMS];
    uint64_t seed = 3;
    for (int round = 0; round < 60; round++) {
        size_t n = next_random(&seed) % (round % 2 ? MAX_ITEMS : 100);
        uint64_t mask = next_random(&seed) >> round;
        for (size_t i = 0; i < n; i++) {
            keys[i] = next_random(&seed) & mask;
            items[i] = (struct pk_keyed){keys[i], i};
        }
        assert_true(pk_sort_keyed(items, n));
        for (size_t i = 0; i < n; i++) assert_int_equal(items[i].key, keys[items[i].value]);
        for (size_t i = 1; i < n; i++)
            assert_true(items[i - 1].key < items[i].key ||
                        (items[i - 1].key == items[i].key && items[i - 1].value < items[i].value));
    }
}

static void strings_with_shared_prefixes_and_nuls_are_sorted_stably(void **state) {
    (void)state;
    static char text[MAX_ITEMS][MAX_LENGTH];
    static struct pk_str strings[MAX_ITEMS];
    static uint32_t order[MAX_ITEMS];
    uint64_t seed = 4;
    for (int round = 0; round < 40; round++) {
        size_t n = next_random(&seed) % (round % 2 ? MAX_ITEMS : 30);
        for (size_t i = 0; i < n; i++) {
            for (size_t j = 0; j < MAX_LENGTH; j++)
                text[i][j] = "\0a\xff"[next_random(&seed) % 16 ? 0 : next_random(&seed) % 3];
            strings[i] = (struct pk_str){text[i], next_random(&seed) % MAX_LENGTH};
        }
        assert_true(pk_sort_strings(strings, n, order));
        for (size_t i = 1; i < n; i++) {
            int comparison = pk_str_compare(strings[order[i - 1]], strings[order[i]]);
            assert_true(comparison < 0 || (comparison == 0 && order[i - 1] < order[i]));
        }
    }
}

/* In some rounds the strings at even steps, which make the sample, are unlike the rest. */
static void many_strings_are_divided_as_sorting_would(void **state) {
    (void)state;
    enum {
        N = 8192,
        N_RANKS = 6
    };
    static uint8_t text[N][3], parts[N];
    static struct pk_str strings[N];
    static uint32_t order[N];
    uint64_t seed = 5;
    for (unsigned round = 0; round < 24; round++) {
        for (size_t i = 0; i < N; i++) {
            for (size_t j = 0; j < 3; j++) text[i][j] = (uint8_t)(next_random(&seed) % (1 + round));
            if (round % 3 == 0 && i % 8 == 0) text[i][0] = round % 2 ? 0 : 255;
            strings[i] = (struct pk_str){(const char *)text[i], 1 + next_random(&seed) % 3};
        }
        size_t ranks[N_RANKS];
        for (size_t i = 0, rank = 0; i < N_RANKS; i++)
            ranks[i] = rank += next_random(&seed) % (N >> (round % 4 + 1));
        assert_true(pk_divide_many_strings(strings, N, ranks, N_RANKS, parts, 1 + round % 2));
        assert_true(pk_sort_strings(strings, N, order));
        for (size_t i = 0, part = 0; i < N; i++) {
            while (part < N_RANKS && ranks[part] <= i) part++;
            assert_int_equal(parts[order[i]], part);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_sorted_stably),
        cmocka_unit_test(strings_with_shared_prefixes_and_nuls_are_sorted_stably),
        cmocka_unit_test(many_strings_are_divided_as_sorting_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
