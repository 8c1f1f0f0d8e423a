#include "base/arena.h"

#include "base/num.h"
#include "os/memory.h"

struct pk_arena_block {
    struct pk_arena_block *older;
    size_t size;
};

enum {
    FIRST_BLOCK_BYTES = 4 << 10,
    LAST_SMALL_BLOCK_BYTES = 256 << 10,
};

/* Small jobs stay small; larger ones move straight to huge pages. */
static size_t next_block_size(const struct pk_arena *arena) {
#ifdef PK_FUZZED
    return 0; // a block for each allocation, so that AddressSanitizer sees overruns between them
#endif
    if (arena->size_bytes <= LAST_SMALL_BLOCK_BYTES) return PK_MAX(arena->size_bytes, FIRST_BLOCK_BYTES);
    return pk_round_up(arena->size_bytes / 4, PK_HUGE_PAGE_BYTES);
}

void *pk_arena_alloc_from_new_block(struct pk_arena *arena, size_t size) {
    size_t needed = sizeof(struct pk_arena_block) + size;
    size_t block_size = PK_MAX(needed, next_block_size(arena));
    struct pk_arena_block *block = pk_pages_alloc(block_size);
    if (!block) return NULL;
    block->size = block_size;
    arena->size_bytes += block_size;

    // Go on with whichever block has more room.
    bool keep_current = arena->left > block_size - needed;
    struct pk_arena_block **link = keep_current ? &arena->blocks->older : &arena->blocks;
    block->older = *link;
    *link = block;
    if (!keep_current) {
        arena->next = (char *)block + needed;
        arena->left = block_size - needed;
    }
    return block + 1;
}

void *pk_arena_copy(struct pk_arena *arena, const void *items, size_t n, size_t each) {
    void *copy = pk_arena_alloc(arena, n, each);
    if (copy && n) memcpy(copy, items, n * each);
    return copy;
}

struct pk_str pk_arena_copy_str(struct pk_arena *arena, struct pk_str s) {
    char *copy = pk_arena_alloc(arena, s.len + 1, 1);
    if (copy && s.len) memcpy(copy, s.ptr, s.len);
    return (struct pk_str){copy, s.len};
}

void pk_arena_adopt(struct pk_arena *arena, struct pk_arena *from) {
    if (!from->blocks) return;
    if (arena->blocks) {
        struct pk_arena_block *oldest = from->blocks;
        while (oldest->older) oldest = oldest->older;
        oldest->older = arena->blocks->older;
        arena->blocks->older = from->blocks;
        arena->size_bytes += from->size_bytes;
    } else {
        *arena = *from;
    }
    *from = (struct pk_arena){0};
}

static void free_blocks(struct pk_arena_block *block) {
    while (block) {
        struct pk_arena_block *older = block->older;
        pk_pages_free(block, block->size);
        block = older;
    }
}

void pk_arena_reset(struct pk_arena *arena) {
    struct pk_arena_block *kept = arena->blocks;
    if (!kept) return;
    free_blocks(kept->older);
    kept->older = NULL;
    char *start = (char *)(kept + 1);
    memset(start, 0, (size_t)(arena->next - start));
    *arena = (struct pk_arena){start, kept->size - sizeof *kept, kept, kept->size};
}

void pk_arena_deinit(struct pk_arena *arena) {
    free_blocks(arena->blocks);
    *arena = (struct pk_arena){0};
}
