/* Growable arrays. A zeroed struct is empty. The macros evaluate the vector more than once.
 *
 *     PK_VEC(uint64_t) counts = {0};
 *     if (!pk_vec_push(&counts, 7)) return pk_fail_nomem(err);
 */
#ifndef PK_BASE_VEC_H
#define PK_BASE_VEC_H

#include <stdbool.h>
#include <stdlib.h>

#define PK_VEC(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Returns the items, moved if need be. When memory is out, they and `*capacity` stay as they were. */
void *pk_vec_grow(void *items, size_t *capacity, size_t count, size_t more, size_t each);

#define pk_vec_has_room(vec, more) ((vec)->capacity - (vec)->count >= (size_t)(more))
/* Makes room for `more` items past `count`. False when memory is out. */
#define pk_vec_reserve(vec, more)                                                                            \
    (pk_vec_has_room(vec, more) ||                                                                           \
     ((vec)->items = pk_vec_grow((vec)->items, &(vec)->capacity, (vec)->count, more, sizeof *(vec)->items),  \
      pk_vec_has_room(vec, more)))
#define pk_vec_push(vec, ...)                                                                                \
    (pk_vec_reserve(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))
#define pk_vec_deinit(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#endif
