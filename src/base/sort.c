/* Keys are sorted by radix, from the highest byte in which they differ. Strings are sorted as keys of seven
 * bytes at a time: mangled names share long prefixes, and this reads each prefix once instead of at every
 * comparison. */
#include "base/sort.h"

#include "base/num.h"
#include "base/vec.h"

enum {
    INSERTION_SORT_ITEMS = 48,
    STRING_BYTES_PER_KEY = 7,
};

static void insertion_sort(struct pk_keyed *items, size_t n) {
    for (size_t i = 1; i < n; i++) {
        struct pk_keyed item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].key > item.key; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Where the order must be right: the items before each rank must be the smallest. With no ranks, that is
 * everywhere. */
struct cuts {
    const struct pk_keyed *first; /* the item of rank 0 */
    const size_t *ranks;
    size_t n;
};

static inline bool order_matters(const struct pk_keyed *items, size_t n, const struct cuts *cuts) {
    size_t start = (size_t)(items - cuts->first);
    for (size_t i = 0; n > 1 && i < cuts->n; i++)
        if (start < cuts->ranks[i] && cuts->ranks[i] < start + n) return true;
    return n > 1 && cuts->n == 0;
}

static void radix_sort(struct pk_keyed *items, struct pk_keyed *spare, size_t n, const struct cuts *cuts);

static inline void sort_items(struct pk_keyed *items, struct pk_keyed *spare, size_t n,
                              const struct cuts *cuts) {
    if (n <= INSERTION_SORT_ITEMS)
        insertion_sort(items, n);
    else
        radix_sort(items, spare, n, cuts);
}

/* Recurses at most eight deep, as each level uses up eight bits. */
static void radix_sort(struct pk_keyed *items, struct pk_keyed *spare, size_t n, const struct cuts *cuts) {
    uint64_t differing = 0;
    for (size_t i = 1; i < n; i++) differing |= items[i].key ^ items[0].key;
    if (!differing) return;
    int shift = PK_MAX(56 - __builtin_clzll(differing), 0);

    size_t next[256 + 1] = {0};
    for (size_t i = 0; i < n; i++) next[(items[i].key >> shift & 255) + 1]++;
    for (int digit = 1; digit < 256; digit++) next[digit] += next[digit - 1];
    for (size_t i = 0; i < n; i++) spare[next[items[i].key >> shift & 255]++] = items[i];
    memcpy(items, spare, n * sizeof *items);
    for (size_t digit = 0, start = 0; start < n; start = next[digit++])
        if (order_matters(items + start, next[digit] - start, cuts))
            sort_items(items + start, spare, next[digit] - start, cuts);
}

bool pk_sort_keyed(struct pk_keyed *items, size_t n) {
    struct pk_keyed *spare = NULL;
    if (n > INSERTION_SORT_ITEMS && !(spare = malloc(n * sizeof *spare))) return false;
    sort_items(items, spare, n, &(struct cuts){.first = items});
    free(spare);
    return true;
}

/* Seven bytes from `depth` on, then how many bytes there are: 8 stands for more than seven. */
static uint64_t string_key(struct pk_str s, size_t depth) {
    size_t left = s.len - depth;
    if (left > STRING_BYTES_PER_KEY)
        return (pk_load64(s.ptr + depth, !PK_HOST_IS_BIG_ENDIAN) & ~(uint64_t)255) | 8;
    uint64_t key = left;
    for (size_t i = 0; i < left; i++) key |= (uint64_t)(uint8_t)s.ptr[depth + i] << (56 - 8 * i);
    return key;
}

/* Strings that are equal in their first `depth` bytes. */
struct tie {
    size_t start, n, depth;
};

static size_t end_of_common_prefix(const struct pk_str *strings, const struct pk_keyed *items,
                                   struct tie tie) {
    struct pk_str first = strings[items[0].value];
    size_t end = first.len;
    for (size_t i = 1; i < tie.n && end > tie.depth; i++) {
        struct pk_str other = strings[items[i].value];
        size_t limit = PK_MIN(end, other.len);
        end = tie.depth;
        while (end + 8 <= limit && pk_load_le64(first.ptr + end) == pk_load_le64(other.ptr + end)) end += 8;
    }
    return end;
}

static bool break_ties(const struct pk_str *strings, struct pk_keyed *all, struct pk_keyed *spare, size_t n,
                       const struct cuts *cuts) {
    PK_VEC(struct tie) ties = {0};
    bool ok = pk_vec_push(&ties, (struct tie){0, n, 0});
    while (ok && ties.count) {
        struct tie tie = ties.items[--ties.count];
        struct pk_keyed *items = all + tie.start;
        size_t depth = end_of_common_prefix(strings, items, tie);
        for (size_t i = 0; i < tie.n; i++) {
            if (i + 8 < tie.n) PK_PREFETCH_AHEAD(strings[items[i + 8].value].ptr, depth);
            items[i].key = string_key(strings[items[i].value], depth);
        }
        sort_items(items, spare, tie.n, cuts);
        for (size_t start = 0, end = 0; ok && start < tie.n; start = end) {
            while (end < tie.n && items[end].key == items[start].key) end++;
            struct tie next = {tie.start + start, end - start, depth + STRING_BYTES_PER_KEY};
            if ((items[start].key & 255) > STRING_BYTES_PER_KEY && order_matters(items + start, next.n, cuts))
                ok = pk_vec_push(&ties, next);
        }
    }
    pk_vec_deinit(&ties);
    return ok;
}

/* The strings' indexes as values, from malloc, or NULL. */
static struct pk_keyed *sorted_indexes(const struct pk_str *strings, size_t n, const size_t *ranks,
                                       size_t n_ranks) {
    struct pk_keyed *items = calloc(2 * n, sizeof *items);
    for (size_t i = 0; items && i < n; i++) items[i].value = i;
    if (items && break_ties(strings, items, items + n, n, &(struct cuts){items, ranks, n_ranks}))
        return items;
    free(items);
    return NULL;
}

bool pk_sort_strings(const struct pk_str *strings, size_t n, uint32_t *order) {
    if (n == 0) return true;
    struct pk_keyed *items = sorted_indexes(strings, n, NULL, 0);
    if (!items) return false;
    for (size_t i = 0; i < n; i++) order[i] = (uint32_t)items[i].value;
    free(items);
    return true;
}

bool pk_divide_strings(const struct pk_str *strings, size_t n, const size_t *ranks, size_t n_ranks,
                       uint8_t *parts) {
    if (n == 0) return true;
    struct pk_keyed *items = sorted_indexes(strings, n, ranks, n_ranks);
    if (!items) return false;
    for (size_t i = 0, part = 0; i < n; i++) {
        while (part < n_ranks && ranks[part] <= i) part++;
        parts[items[i].value] = (uint8_t)part;
    }
    free(items);
    return true;
}

size_t pk_keyed_seek(const struct pk_keyed *items, size_t n, uint64_t key) {
    if (n == 0) return 0;
    size_t low = 0;
    // A conditional move, where a branch would be mispredicted at every other step.
    for (; n > 1; n -= n / 2) low += items[low + n / 2 - 1].key < key ? n / 2 : 0;
    return low + (items[low].key < key);
}
