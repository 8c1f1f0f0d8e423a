#include "base/vec.h"

#include "base/num.h"

void *pk_vec_grow(void *items, size_t *capacity, size_t count, size_t more, size_t each) {
    size_t limit = SIZE_MAX / 4 / each;
    if (more > limit || count > limit) return items;
    size_t wanted = PK_MAX(count + more, PK_MAX(2 * count, 8));
    void *grown = realloc(items, wanted * each);
    if (!grown) return items;
    *capacity = wanted;
    return grown;
}
