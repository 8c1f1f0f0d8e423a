#include <stdlib.h>
#include <string.h>

#include "base/search.h"
#include "unit.h"

/* With three letters, near misses are everywhere. */
static void it_finds_what_memmem_finds(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t size = 1; size < 700; size++) {
        char *text = malloc(size), part[12];
        size_t part_size = 1 + size % sizeof part;
        for (size_t i = 0; i < size; i++) text[i] = "ab\xff"[next_random(&seed) % 3];
        for (size_t i = 0; i < part_size; i++) part[i] = "ab\xff"[next_random(&seed) % 3];
        if (size % 5 == 0 && size >= part_size) memcpy(text + size - part_size, part, part_size);
        for (enum pk_cpu_level level = PK_CPU_PORTABLE; level <= pk_cpu_level(); level++)
            assert_ptr_equal(pk_search(level, (struct pk_str){text, size}, (struct pk_str){part, part_size}),
                             memmem(text, size, part, part_size));
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_finds_what_memmem_finds)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
