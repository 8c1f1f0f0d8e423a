/* A program built for a later release may pass a value of an enum that this one lacks. */
#include "profkit/profkit.h"
#include "unit.h"

static void assert_refused(const void *result, const struct pk_error *err, const char *message) {
    assert_null(result);
    assert_int_equal(err->code, PK_ERR_ARGUMENT);
    assert_string_equal(err->message, message);
}

static void test_unknown_values_are_refused(void **state) {
    (void)state;
    struct pk_error err;
    const struct pk_merge_input input = {"absent", 1};

    const struct pk_instr_merge_opts merge = {.size = sizeof merge, .failure_mode = PK_FAIL_NEVER + 1};
    assert_refused(pk_instr_merge(&input, 1, &merge, &err), &err, "there is no failure mode 3");
    const struct pk_sample_read_opts read = {.size = sizeof read, .failure_mode = PK_FAIL_NEVER + 1};
    assert_refused(pk_sample_merge(&input, 1, &read, NULL, &err), &err, "there is no failure mode 3");
    const struct pk_profile_opts profile = {.size = sizeof profile, .kind = PK_PROFILE_SAMPLE + 1};
    assert_refused(pk_profile_open("absent", &profile, &err), &err, "there is no kind of profile 3");
    const struct pk_correlator_opts correlator = {.size = sizeof correlator, .kind = PK_CORRELATE_BINARY + 1};
    assert_refused(pk_correlator_open(&correlator, &err), &err, "there is no kind of correlation 3");
    const struct pk_gen_opts gen = {.size = sizeof gen, .compiler = PK_GEN_FOR_BUILDER + 1};
    assert_refused(pk_gen_open("absent", &gen, &err), &err, "there is no compiler 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_unknown_values_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
