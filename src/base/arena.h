/* Many allocations with one lifetime. A zeroed struct is an empty arena. One thread at a time. */
#ifndef PK_BASE_ARENA_H
#define PK_BASE_ARENA_H

#include "profkit/base.h"

struct pk_arena {
    char *next;
    size_t left;
    struct pk_arena_block *blocks;
    size_t size_bytes; /* taken from the system */
};

void *pk_arena_alloc_from_new_block(struct pk_arena *arena, size_t size);

/* Zeroed and aligned to 8 bytes. NULL only when memory is out, even for n = 0. */
static inline void *pk_arena_alloc(struct pk_arena *arena, size_t n, size_t each) {
    size_t size;
    if (__builtin_mul_overflow(n, each, &size) || size > SIZE_MAX / 2) return NULL;
    size = (size + 7) & ~(size_t)7;
    if (size >= arena->left) return pk_arena_alloc_from_new_block(arena, size);
    char *start = arena->next;
    arena->next += size;
    arena->left -= size;
    return start;
}

#define pk_arena_array(arena, type, n) ((type *)pk_arena_alloc(arena, n, sizeof(type)))

void *pk_arena_copy(struct pk_arena *arena, const void *items, size_t n, size_t each);
/* A NUL follows the copy. Its `ptr` is NULL when memory is out. */
struct pk_str pk_arena_copy_str(struct pk_arena *arena, struct pk_str s);
/* Moves all that `from` owns into `arena`. */
void pk_arena_adopt(struct pk_arena *arena, struct pk_arena *from);
/* Frees everything, but keeps the newest block for the next use. */
void pk_arena_reset(struct pk_arena *arena);
void pk_arena_deinit(struct pk_arena *arena);

#endif
