#include <math.h>

#include "base/log2.h"
#include "unit.h"

static void it_equals_libms(void **state) {
    (void)state;
    for (uint64_t n = 1; n <= 1 << 21; n++) assert_true(pk_log2(n) == (float)log2((double)n));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_equals_libms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
