/* Lays out the frames and the tree of call stacks in the order that gives LLVM's bytes.
 *
 * Stacks are sorted by their frames from the outermost in, so that each shares the most callers with its
 * neighbour. The array is then built from its end, since jumps can only lead forward. */
#include <errno.h>

#include "base/sort.h"
#include "memprof/section.h"

struct frame_facts {
    uint64_t n_uses, depth_sum; /* over the distinct stacks */
    uint32_t index;             /* in the array of frames */
    uint32_t rank;              /* for sorting stacks */
};

struct builder {
    const pk_memprof *profile;
    const struct pk_heap_usage *usage;
    struct frame_facts *facts; /* by frame number */
    size_t n_frame_uses;
    PK_VEC(uint32_t) reversed; /* the tree, from its end */
    uint32_t *callers;         /* where in that each frame of the latest stack is, from the outermost */
    struct pk_arena arena;
};

static void count_uses(struct builder *b) {
    for (size_t s = 0; s < b->usage->n_stacks; s++) {
        struct pk_heap_stack stack = pk_heap_stack(b->profile, b->usage->stacks[s]);
        b->n_frame_uses += stack.depth;
        for (size_t i = 0; i < stack.depth; i++) {
            b->facts[stack.frames[i]].n_uses++;
            b->facts[stack.frames[i]].depth_sum += i;
        }
    }
}

/* Stacks are sorted by their frames' number of uses, rising. The array has the most used frames first, and of
 * those the innermost. Hashes settle both orders, and each sort keeps the ties of the one before. */
static bool write_frames(struct builder *b, struct pk_buffer *out) {
    size_t n = b->usage->n_frames;
    struct pk_keyed *order = pk_arena_array(&b->arena, struct pk_keyed, n);
    if (!order) return false;
    for (size_t i = 0; i < n; i++)
        order[i] = (struct pk_keyed){b->usage->frame_hashes[b->usage->frames[i]], b->usage->frames[i]};
    if (!pk_sort_keyed(order, n)) return false;
    for (size_t i = 0; i < n; i++) order[i].key = b->facts[order[i].value].n_uses;
    if (!pk_sort_keyed(order, n)) return false;
    for (size_t i = 0; i < n; i++) {
        b->facts[order[i].value].rank = (uint32_t)i;
        order[i].key = b->facts[order[i].value].depth_sum;
    }
    if (!pk_sort_keyed(order, n)) return false;
    for (size_t i = 0; i < n; i++) order[i].key = ~b->facts[order[i].value].n_uses;
    if (!pk_sort_keyed(order, n)) return false;
    for (size_t i = 0; i < n; i++) {
        b->facts[order[i].value].index = (uint32_t)i;
        pk_put_str(out, b->profile->frames.strings.items[order[i].value]);
    }
    return true;
}

/* Spells each stack as big-endian ranks, sorts those as strings, and gives the stacks' numbers. NULL when
 * memory is out. */
static const uint32_t *sort_stacks(struct builder *b) {
    size_t n = b->usage->n_stacks;
    uint32_t *ranks = pk_arena_array(&b->arena, uint32_t, b->n_frame_uses);
    struct pk_str *spellings = pk_arena_array(&b->arena, struct pk_str, n);
    uint32_t *order = pk_arena_array(&b->arena, uint32_t, n);
    if (!ranks || !spellings || !order) return NULL;
    for (size_t s = 0; s < n; s++) {
        struct pk_heap_stack stack = pk_heap_stack(b->profile, b->usage->stacks[s]);
        spellings[s] = (struct pk_str){(const char *)ranks, stack.depth * sizeof *ranks};
        for (size_t i = stack.depth; i-- > 0;)
            *ranks++ = pk_load32(&b->facts[stack.frames[i]].rank, !PK_HOST_IS_BIG_ENDIAN);
    }
    if (!pk_sort_strings(spellings, n, order)) return NULL;
    for (size_t s = 0; s < n; s++) order[s] = b->usage->stacks[order[s]];
    return order;
}

static uint32_t from_outermost(struct pk_heap_stack stack, size_t level) {
    return stack.frames[stack.depth - 1 - level];
}

static bool add_stack(struct builder *b, struct pk_heap_stack stack, struct pk_heap_stack previous) {
    size_t n_shared = 0;
    while (n_shared < PK_MIN(stack.depth, previous.depth) &&
           from_outermost(stack, n_shared) == from_outermost(previous, n_shared))
        n_shared++;
    if (!pk_vec_reserve(&b->reversed, stack.depth - n_shared + 2)) return false;
    uint32_t *words = b->reversed.items, end = (uint32_t)b->reversed.count;
    if (n_shared) {
        words[end] = b->callers[n_shared - 1] - end;
        end++;
    }
    for (size_t level = n_shared; level < stack.depth; level++) {
        b->callers[level] = end;
        words[end++] = b->facts[from_outermost(stack, level)].index;
    }
    words[end++] = (uint32_t)stack.depth;
    b->reversed.count = end;
    return true;
}

/* Sorted stacks lie all over memory. This asks first for a later one's place, and then for its frames. */
static PK_ALWAYS_INLINE void prefetch(const struct builder *b, const uint32_t *numbers, size_t i) {
    if (i < 2 * PK_HEAP_PREFETCH_DISTANCE) return;
    __builtin_prefetch(&b->profile->stacks.strings.items[numbers[i - 2 * PK_HEAP_PREFETCH_DISTANCE]]);
    struct pk_heap_stack soon = pk_heap_stack(b->profile, numbers[i - PK_HEAP_PREFETCH_DISTANCE]);
    __builtin_prefetch(soon.frames);
    __builtin_prefetch(soon.frames + soon.depth);
}

static bool write_tree(struct builder *b, uint64_t *positions, struct pk_buffer *out) {
    const uint32_t *order = sort_stacks(b);
    b->callers = pk_arena_array(&b->arena, uint32_t, PK_HEAP_MAX_DEPTH);
    if (!order || !b->callers) return false;
    struct pk_heap_stack previous = {0};
    for (size_t i = b->usage->n_stacks; i-- > 0 && !out->failure;) {
        prefetch(b, order, i);
        uint32_t number = order[i];
        struct pk_heap_stack stack = pk_heap_stack(b->profile, number);
        if (!add_stack(b, stack, previous)) return false;
        if (b->reversed.count > INT32_MAX) out->failure = EOVERFLOW;
        positions[number] = b->reversed.count;
        previous = stack;
    }
    for (size_t i = 0; i < b->usage->n_stacks; i++)
        positions[b->usage->stacks[i]] = b->reversed.count - positions[b->usage->stacks[i]];
    for (size_t i = b->reversed.count; i-- > 0;) pk_put_le32(out, b->reversed.items[i]);
    return true;
}

bool pk_heap_tree_write(const pk_memprof *profile, const struct pk_heap_usage *usage, uint64_t *positions,
                        struct pk_buffer *out) {
    struct builder b = {.profile = profile, .usage = usage};
    b.facts = pk_arena_array(&b.arena, struct frame_facts, profile->frames.strings.count);
    if (!b.facts) return false;
    count_uses(&b);
    bool ok = write_frames(&b, out);
    if (ok) ok = write_tree(&b, positions, out);
    pk_vec_deinit(&b.reversed);
    pk_arena_deinit(&b.arena);
    return ok;
}
