/* A stable merge sort, with qsort's interface. */
#include <stddef.h>
#include <stdint.h>

#include "os/standalone/libc.h"

enum {
    SPARE_ON_STACK_BYTES = 1024
};

struct sort {
    size_t size;
    int (*compare)(const void *, const void *); /* or else the next */
    int (*compare_with)(const void *, const void *, void *);
    void *context;
    char *spare; /* room for half of the items */
};

static inline int order_of(const struct sort *sort, const void *a, const void *b) {
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): callers give one of the two
    return sort->compare ? sort->compare(a, b) : sort->compare_with(a, b, sort->context);
}

/* A copy of a constant size is a move or two, where any other is a call. */
static inline void copy_item(char *to, const char *from, size_t size) {
    if (size % sizeof(uint64_t) == 0)
        for (size_t i = 0; i < size; i += sizeof(uint64_t)) memcpy(to + i, from + i, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, size);
}

static void sort_by_merging(const struct sort *sort, char *items, size_t count) {
    if (count < 2) return;
    size_t size = sort->size, n_left = count / 2;
    char *right = items + n_left * size, *right_end = items + count * size;
    sort_by_merging(sort, items, n_left);
    sort_by_merging(sort, right, count - n_left);
    char *left = memcpy(sort->spare, items, n_left * size), *left_end = left + n_left * size;
    for (; left < left_end && right < right_end; items += size) {
        if (order_of(sort, left, right) <= 0) {
            copy_item(items, left, size);
            left += size;
        } else {
            copy_item(items, right, size);
            right += size;
        }
    }
    memcpy(items, left, (size_t)(left_end - left));
}

/* Slow, but a sort cannot report that memory is out. */
static void sort_in_place(const struct sort *sort, char *items, size_t count) {
    size_t size = sort->size;
    for (size_t i = 1; i < count; i++) {
        for (char *item = items + i * size; item > items && order_of(sort, item - size, item) > 0;
             item -= size) {
            for (char *byte = item; byte < item + size; byte++) {
                char earlier = *(byte - size);
                *(byte - size) = *byte;
                *byte = earlier;
            }
        }
    }
}

static void run_sort(struct sort sort, void *items, size_t count) {
    _Alignas(max_align_t) char on_stack[SPARE_ON_STACK_BYTES];
    size_t spare_bytes = count / 2 * sort.size;
    sort.spare = spare_bytes <= sizeof on_stack ? on_stack : malloc(spare_bytes);
    if (sort.spare)
        sort_by_merging(&sort, items, count);
    else
        sort_in_place(&sort, items, count);
    if (sort.spare != on_stack) free(sort.spare);
}

void pk_libc_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    run_sort((struct sort){.size = size, .compare = compare}, items, count);
}

void pk_libc_qsort_r(void *items, size_t count, size_t size,
                     int (*compare)(const void *, const void *, void *), void *context) {
    run_sort((struct sort){.size = size, .compare_with = compare, .context = context}, items, count);
}
