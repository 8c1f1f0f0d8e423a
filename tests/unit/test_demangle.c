#include <stdlib.h>

#include "base/buffer.h"
#include "base/str.h"
#include "profkit/mangling.h"
#include "unit.h"

static void assert_demangles(struct pk_str name, const char *expected) {
    char *readable = pk_demangle(name);
    assert_string_equal(readable, expected);
    free(readable);
}

static void test_languages_prefixes_and_suffixes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"", ""},
        {"i", "i"},
        {"_Zbroken", "_Zbroken"},
        {"a.c;helper.part.0", "a.c;helper.part.0"},
        {"-[View draw:in:]", "-[View draw:in:]"},
        {"_ZNK3geo3BoxIiE4areaEPKc", "geo::Box<int>::area(char const*) const"},
        {"src/a.cpp;_ZL4stepi", "src/a.cpp;step(int)"},
        {"C:/a.cpp:_ZL4stepi.__uniq.12.llvm.34", "C:/a.cpp:step(int).__uniq.12.llvm.34"},
        {"_Z1fI1ATnNSt9enable_ifIXsr1BIT_EE2okEiE4typeELi0EEvS2_PS0_", "void f<A, 0>(A, A*)"},
        {"_ZN3geo4areaEv.cold", "geo::area().cold"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place<u8>"},
        {"m.rs;_ZN29_$LT$a..B$u20$as$u20$c..D$GT$3fmt17h0123456789abcdefE.llvm.7",
         "m.rs;<a::B as c::D>::fmt.llvm.7"},
        {"_RNvC1a11CFGBuilder_", "a::CFGBuilder_"},
        {"_RINvC1a1fFG_RL0_hEuE", "a::f::<for<'a> fn(&'a u8)>"},
        {"_RINvCs1234_5words7longestRehEB2_.llvm.7", "words::longest::<&str, u8>.llvm.7"},
    };
    for (size_t i = 0; i < PK_COUNT_OF(cases); i++) assert_demangles(pk_str_of(cases[i][0]), cases[i][1]);
    assert_demangles((struct pk_str){"_Z1fvXXXX", 5}, "f()");
}

static void test_long_names(void **state) {
    (void)state;
    struct pk_buffer name = {0};
    pk_put_text(&name, "_Z1f");
    pk_put_repeated(&name, 'i', 500);
    pk_put_text(&name, "2000");
    pk_put_repeated(&name, 'x', 2000);
    char *readable = pk_demangle(pk_buffer_str(&name));
    assert_memory_equal(readable, "f(int, int, ", 12);
    free(readable);
    pk_buffer_deinit(&name);
}

static void test_absurd_names_stay_mangled(void **state) {
    (void)state;
    struct pk_buffer name = {0};
    pk_put_text(&name, "_Z1f1AIiE");
    for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
        pk_printf(&name, "S_IS%c_S%c_E", *last, *last);
    pk_put_char(&name, '\0');
    assert_demangles(pk_str_of((char *)name.bytes), (char *)name.bytes);

    name.size = strlen("_Z1f");
    pk_put_repeated(&name, 'P', 100000);
    pk_put(&name, "i", 2);
    assert_demangles(pk_str_of((char *)name.bytes), (char *)name.bytes);
    pk_buffer_deinit(&name);
}

/* libiberty works on each of these for hours, without printing. */
static void test_endless_names_stay_mangled(void **state) {
    (void)state;
    assert_demangles(PK_STR("_RC1aYFGzzzzzzzzzz_EuC1a"), "_RC1aYFGzzzzzzzzzz_EuC1a");
    struct pk_buffer name = {0};
    pk_put_text(&name, "_Z1fDpFv1aIiiE");
    for (const char *last = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
        pk_printf(&name, "S_IS%c_S%c_E", *last, *last);
    pk_put(&name, "E", 2);
    assert_demangles(pk_str_of((char *)name.bytes), (char *)name.bytes);
    pk_buffer_deinit(&name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_languages_prefixes_and_suffixes),
        cmocka_unit_test(test_long_names),
        cmocka_unit_test(test_absurd_names_stay_mangled),
        cmocka_unit_test(test_endless_names_stay_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
