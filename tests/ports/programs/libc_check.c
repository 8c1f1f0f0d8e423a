/* Compares the stand-ins for the C library's functions with glibc's, at every size and alignment, and up to a
 * page that cannot be read. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define memchr our_memchr
#define memrchr our_memrchr
#define memcmp our_memcmp
#include "os/musl/bytes.c" // NOLINT(bugprone-suspicious-include): under other names
#undef memchr
#undef memrchr
#undef memcmp

void pk_libc_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static uint8_t *end_of_guarded_page(void) {
    size_t page = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED);
    mprotect(pages + page, page, PROT_READ | PROT_WRITE);
    return pages + 2 * page;
}

static void check_bytes(uint8_t *a, uint8_t *b, size_t size) {
    for (size_t odd = 0; odd <= size; odd++) {
        memset(a, 1, size);
        memset(b, 1, size);
        if (odd < size) a[odd] = a[(odd + size) / 2] = 200;
        assert(our_memchr(a, 200, size) == memchr(a, 200, size));
        assert(our_memchr(a, 200, odd) == NULL);
        assert(odd == size || our_memchr(a, 200 - 256, SIZE_MAX) == a + odd);
        assert(our_memrchr(a, 200, size) == memrchr(a, 200, size));
        assert(sign(our_memcmp(a, b, size)) == sign(memcmp(a, b, size)));
        assert(sign(our_memcmp(b, a, size)) == sign(memcmp(b, a, size)));
        assert(our_memcmp(a, b, odd) == 0);
    }
}

static int by_first_byte(const void *a, const void *b) {
    return *(const uint8_t *)a % 7 - *(const uint8_t *)b % 7;
}

static void check_sort(size_t count, size_t size) {
    static uint8_t items[1 << 14], expected[sizeof items];
    uint32_t state = (uint32_t)(count + size);
    for (size_t i = 0; i < count * size; i++)
        items[i] = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
    uint8_t *next = expected;
    for (int key = 0; key < 7; key++)
        for (size_t i = 0; i < count; i++)
            if (items[i * size] % 7 == key) next = mempcpy(next, items + i * size, size);
    pk_libc_qsort(items, count, size, by_first_byte);
    assert(memcmp(items, expected, count * size) == 0);
}

int main(void) {
    uint8_t *a_end = end_of_guarded_page(), *b_end = end_of_guarded_page();
    for (size_t size = 0; size < 150; size++) {
        check_bytes(a_end - getpagesize(), b_end - size, size);
        for (size_t gap = 0; gap <= BLOCK_BYTES; gap++)
            check_bytes(a_end - size - gap, b_end - size - gap % 3, size);
    }
    for (size_t count = 0; count < 600; count += 1 + count / 8)
        for (size_t size = 1; size <= 24; size++) check_sort(count, size);
    return 0;
}
