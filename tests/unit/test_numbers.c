#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "unit.h"

static void check_number(uint64_t value, unsigned min_digits) {
    char expected[64];
    snprintf(expected, sizeof expected, "%" PRIu64 " %0*" PRIx64, value, (int)min_digits, value);
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    struct pk_buffer out = {0};
    pk_put(&out, digits, (size_t)(pk_format_decimal(digits, value) - digits));
    pk_put_char(&out, ' ');
    pk_put_hex(&out, value, min_digits);
    pk_put_char(&out, 0);
    assert_string_equal((char *)out.bytes, expected);
    pk_buffer_deinit(&out);
}

static void numbers_are_written_as_printf_does(void **state) {
    (void)state;
    uint64_t seed = 1, power = 1;
    for (uint64_t four_digits = 0; four_digits < 10000; four_digits++) check_number(four_digits * 10001, 0);
    for (unsigned i = 0; i < 20; i++, power *= 10) {
        check_number(power - 1, 1);
        check_number(power, 1);
    }
    check_number(UINT64_MAX, 16);
    for (unsigned i = 0; i < 20000; i++) check_number(next_random(&seed) >> i % 64, i % 17);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_are_written_as_printf_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
