/* Gives each distinct string a number, counting from 0, and keeps a copy. A zeroed struct is empty. */
#ifndef PK_BASE_INTERN_H
#define PK_BASE_INTERN_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

#define PK_NO_ID UINT32_MAX

struct pk_interner {
    PK_VEC(struct pk_str) strings; /* by number; each has a NUL after it */
    struct pk_map by_hash;
    struct pk_arena arena;
};

/* PK_NO_ID when memory is out. */
uint32_t pk_intern(struct pk_interner *interner, struct pk_str s);
/* PK_NO_ID if absent. */
uint32_t pk_interner_find(const struct pk_interner *interner, struct pk_str s);
/* Quicker, for a string that the caller knows to be new. pk_interner_find misses it until the next
 * pk_interner_index or pk_intern. */
uint32_t pk_interner_append(struct pk_interner *interner, struct pk_str s);
bool pk_interner_index(struct pk_interner *interner);
void pk_interner_deinit(struct pk_interner *interner);

#endif
