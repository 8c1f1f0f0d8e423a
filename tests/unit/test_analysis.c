#include <stdio.h>

#include "base/str.h"
#include "profkit/analysis.h"
#include "unit.h"

static pk_profile *open_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0);
    assert_true(file && fclose(file) == 0);
    struct pk_error err;
    pk_profile *profile = pk_profile_open(path, NULL, &err);
    assert_non_null(profile);
    return profile;
}

static void assert_file_starts(const char *path, const char *expected) {
    char text[64] = "";
    FILE *file = fopen(path, "r");
    assert_true(file && fread(text, 1, strlen(expected), file) == strlen(expected));
    assert_true(file && fclose(file) == 0);
    assert_string_equal(text, expected);
}

static void test_functions_and_calls(void **state) {
    (void)state;
    pk_profile *profile = open_text("p", "main:100:1\n 1: 40 a:39 b:1\n 2: lex:60\n  1: 60\n");
    assert_null(pk_profile_instr(profile));
    assert_int_equal(pk_sample_function_count(pk_profile_samples(profile)), 1);
    assert_int_equal(pk_profile_function_count(profile), 2);
    assert_null(pk_profile_function_at(profile, 2));
    assert_int_equal(pk_profile_find(profile, PK_STR("main"))->weight, 40);
    assert_null(pk_profile_find(profile, PK_STR("a")));

    struct pk_error err;
    pk_profiled_calls *calls = pk_profiled_calls_open(profile, &err);
    assert_non_null(calls);
    assert_int_equal(pk_profiled_calls_count(calls), 3);
    assert_true(pk_profiled_calls_at(calls, 0)->marked_inline);
    const struct pk_profiled_call *indirect = pk_profiled_calls_at(calls, 1);
    assert_true(pk_str_equal(indirect->callee, PK_STR("a")) && indirect->marked_promote);
    assert_int_equal(indirect->site_count, 40);
    assert_false(pk_profiled_calls_at(calls, 2)->marked_promote);
    assert_null(pk_profiled_calls_at(calls, 3));
    pk_profiled_calls_close(calls);

    struct pk_export_opts opts = {.size = sizeof opts, .format = PK_EXPORT_FOLDED};
    assert_true(pk_profile_export(profile, "folded", &opts, &err));
    assert_file_starts("folded", "main 40\nmain;lex 60\n");
    assert_true(pk_profile_report(profile, "page.html", NULL, &err));
    assert_file_starts("page.html", "<!doctype html>");
    pk_profile_close(profile);
}

static void test_diff(void **state) {
    (void)state;
    pk_profile *before = open_text("a", ":ir\nf\n1\n1\n5\n");
    pk_profile *after = open_text("b", ":ir\nf\n1\n1\n30\ng\n1\n1\n10\n");
    struct pk_error err;
    const struct {
        struct pk_diff_opts known;
        uint64_t later;
    } newer = {{.size = sizeof newer}, 1};
    assert_null(pk_diff_open(before, after, &newer.known, &err));
    assert_int_equal(err.code, PK_ERR_UNSUPPORTED);

    pk_diff *diff = pk_diff_open(before, after, NULL, &err);
    assert_non_null(diff);
    assert_true(pk_diff_distance(diff) == 0.25);
    assert_int_equal(pk_diff_count(diff), 2);
    assert_int_equal(pk_diff_at(diff, 0)->kind, PK_CHANGE_SHRANK);
    assert_null(pk_diff_at(diff, 1)->before);
    pk_diff_close(diff);
    pk_profile_close(before);
    pk_profile_close(after);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_functions_and_calls),
                                       cmocka_unit_test(test_diff)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
