#include <stdio.h>
#include <stdlib.h>

#include "base/str.h"
#include "profkit/sample.h"
#include "unit.h"

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file) abort();
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static uint64_t total_of(const pk_sample_remapped_index *index, const char *symbol) {
    struct pk_error err;
    const pk_sample_function *function;
    assert_true(pk_sample_remapped_index_find(index, pk_str_of(symbol), &function, &err));
    return function ? pk_sample_function_total(function) : 0;
}

static void test_finding(void **state) {
    (void)state;
    save("rules", "name 1a N1b1cE\nname 1a 1d\ntype i l\n");
    save("profile", "_ZN1a1fENS_1XE:10:0\n 1: 10\n_ZN1d1fENS_1XE:20:0\n 1: 20\n"
                    "_ZL1gi.__uniq.7:30:0\n 1: 30\n_Zbroken:40:0\n 1: 40\n");
    struct pk_error err;
    pk_remapping *remapping = pk_remapping_open("rules", &err);
    pk_sample_profile *profile = pk_sample_open("profile", NULL, &err);
    assert_true(remapping && profile);
    pk_sample_remapped_index *index = pk_sample_remapped_index_open(profile, remapping, &err);
    assert_non_null(index);
    assert_int_equal(total_of(index, "_ZN1a1fENS_1XE"), 10);
    assert_int_equal(total_of(index, "_ZN1b1c1fENS0_1XE"), 20);
    assert_int_equal(total_of(index, "_ZN1b1c1fENS0_1XE.llvm.5"), 20);
    assert_int_equal(total_of(index, "_ZN1b1c1fENS_1XE"), 0);
    assert_int_equal(total_of(index, "_ZL1gl.__uniq.7"), 30);
    assert_int_equal(total_of(index, "_ZL1gl.__uniq.8"), 0);
    assert_int_equal(total_of(index, "_Zbroken"), 40);
    assert_int_equal(total_of(index, "_Zworse"), 0);
    pk_sample_remapped_index_close(index);
    pk_sample_close(profile);

    save("profile", "12345:10:0\n 1: 10\n");
    profile = pk_sample_open("profile", NULL, &err);
    assert_null(pk_sample_remapped_index_open(profile, remapping, &err));
    assert_int_equal(err.code, PK_ERR_UNSUPPORTED);
    pk_sample_close(profile);
    pk_remapping_close(remapping);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_finding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
