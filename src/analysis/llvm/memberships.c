#include "analysis/llvm/memberships.h"

#include <stdlib.h>

#include "analysis/llvm/item_lists.h"
#include "base/num.h"

enum {
    CHUNK_GROUPS = 32,
    MIN_MEMBERS_PER_TWO_ENTRIES = 5, // on average; with fewer, blocks cost more than they save
};

void pk_bit_tables_init(struct pk_bit_tables *tables) {
    tables->counts[0] = 0;
    memset(tables->packed[0], 0, sizeof tables->packed[0]);
    for (unsigned set = 0; set < 256; set++) {
        for (unsigned bit = 0; bit < 8; bit++) tables->lanes[set][bit] = -(set >> bit & 1);
        tables->counts[set] = (uint8_t)(tables->counts[set / 2] + set % 2);
        for (unsigned bits = 0; bits < 256; bits++)
            tables->packed[set][bits] =
                (uint8_t)(tables->packed[set / 2][bits / 2] << set % 2 | (set & bits & 1));
    }
}

/* ---- Making blocks ---- */

bool pk_block_maker_init(struct pk_block_maker *maker, const struct pk_bit_tables *tables, uint32_t n_groups,
                         struct pk_arena *arena) {
    uint32_t dropped_number = (uint32_t)pk_round_up(n_groups, CHUNK_GROUPS);
    *maker = (struct pk_block_maker){
        .tables = tables,
        .new_numbers = pk_arena_array(arena, uint32_t, n_groups),
        .items = pk_arena_array(arena, uint32_t, (size_t)dropped_number + 1),
        .is_chunk_used = pk_arena_array(arena, bool, dropped_number / CHUNK_GROUPS + 1),
        .dropped_number = dropped_number,
    };
    return maker->new_numbers && maker->items && maker->is_chunk_used;
}

/* Numbers the groups that are kept. */
static bool start_making(struct pk_memberships *made, struct pk_block_maker *maker, uint32_t n_items,
                         const uint32_t *old_sizes, uint32_t n_old_groups) {
    *made = (struct pk_memberships){.n_items = n_items};
    made->group_sizes = malloc(((size_t)n_old_groups + 1) * sizeof *made->group_sizes);
    if (!made->group_sizes) return false;
    uint32_t n_kept = 0, dropped_number = maker->dropped_number;
    for (uint32_t g = 0; g < n_old_groups; g++) {
        bool is_kept = (old_sizes[g] > 1) & (old_sizes[g] < n_items);
        made->group_sizes[n_kept] = old_sizes[g];
        maker->new_numbers[g] = is_kept ? n_kept : dropped_number;
        n_kept += is_kept;
    }
    made->n_groups = n_kept;
    return true;
}

/* finish_block writes one past the end. */
static bool make_room_for_members(struct pk_memberships *made, uint64_t most) {
    if (most < SIZE_MAX / sizeof *made->members) made->members = malloc((most + 1) * sizeof *made->members);
    return made->members != NULL;
}

static void give_back_spare_room(struct pk_memberships *made) {
    size_t n_members = made->block_starts[pk_block_count(made->n_items)];
    struct pk_block_members *shrunk = realloc(made->members, (n_members + 1) * sizeof *shrunk);
    if (shrunk) made->members = shrunk;
}

static inline void add_members(struct pk_block_maker maker, uint32_t old_group, uint32_t items) {
    uint32_t group = maker.new_numbers[old_group];
    maker.items[group] |= items;
    maker.is_chunk_used[group / CHUNK_GROUPS] = true;
}

static void finish_block(struct pk_memberships *made, struct pk_block_maker maker, size_t block) {
    struct pk_block_members *next = made->members + made->block_starts[block];
    for (uint32_t first = 0; first < made->n_groups; first += CHUNK_GROUPS) {
        if (!maker.is_chunk_used[first / CHUNK_GROUPS]) continue;
        uint32_t all_items = 0;
        for (uint32_t group = first; group < first + CHUNK_GROUPS; group++) {
            uint32_t items = maker.items[group];
            *next = (struct pk_block_members){group, (uint8_t)items, (uint8_t)(items >> 8)};
            next += (pk_item_bits)items != 0;
            maker.items[group] = items >> PK_BLOCK_ITEMS;
            all_items |= items;
        }
        maker.is_chunk_used[first / CHUNK_GROUPS] = all_items >> PK_BLOCK_ITEMS != 0;
    }
    made->block_starts[block + 1] = (size_t)(next - made->members);
}

/* The members of the latest group, by block. */
struct group_blocks {
    pk_item_bits *items;
    uint32_t *used; /* the blocks that have any */
    size_t n_used;
    struct pk_partition_group group;
};

static void go_to_group(struct group_blocks *blocks, struct pk_partition_group group) {
    pk_item_bits *items = blocks->items;
    uint32_t n_known = blocks->group.n_items;
    size_t n_used = blocks->n_used;
    if (n_known == 0 || group.items != blocks->group.items || group.n_items < n_known) {
        while (n_used) items[blocks->used[--n_used]] = 0;
        n_known = 0;
    }
    for (uint32_t i = n_known; i < group.n_items; i++) {
        uint32_t block = blocks->used[n_used] = group.items[i] / PK_BLOCK_ITEMS;
        n_used += items[block] == 0;
        items[block] |= 1U << group.items[i] % PK_BLOCK_ITEMS;
    }
    blocks->n_used = n_used;
    blocks->group = group;
}

/* Returns the number of entries. It leaves each block's start in the place of the next one's, where
 * fill_blocks moves it on to the block's end. */
static size_t measure_blocks(struct pk_memberships *made, const struct pk_partition_group *groups,
                             struct group_blocks *blocks) {
    size_t *next = made->block_starts + 1, n_entries = 0;
    for (uint32_t g = 0; g < made->n_groups; g++) {
        go_to_group(blocks, groups[g]);
        for (size_t i = 0; i < blocks->n_used; i++) next[blocks->used[i]]++;
    }
    for (size_t block = 0; block < pk_block_count(made->n_items); block++) {
        size_t n = next[block];
        next[block] = n_entries;
        n_entries += n;
    }
    return n_entries;
}

static void fill_blocks(struct pk_memberships *made, const struct pk_partition_group *groups,
                        struct group_blocks *blocks) {
    size_t *next = made->block_starts + 1;
    for (uint32_t g = 0; g < made->n_groups; g++) {
        go_to_group(blocks, groups[g]);
        for (size_t i = 0; i < blocks->n_used; i++) {
            pk_item_bits items = blocks->items[blocks->used[i]];
            made->members[next[blocks->used[i]]++] =
                (struct pk_block_members){g, (uint8_t)items, (uint8_t)(items >> 8)};
        }
    }
}

static bool choose_form(struct pk_memberships *made, const struct pk_partition_group *groups,
                        struct group_blocks *blocks) {
    size_t n_entries = measure_blocks(made, groups, blocks);
    if (2 * pk_member_count(made) < MIN_MEMBERS_PER_TWO_ENTRIES * (uint64_t)n_entries)
        return pk_item_lists_of_groups(made, groups);
    if (!make_room_for_members(made, n_entries)) return false;
    fill_blocks(made, groups, blocks);
    return true;
}

bool pk_memberships_of_groups(struct pk_memberships *made, struct pk_partition_group *groups,
                              uint32_t n_groups, uint32_t n_items) {
    size_t n_blocks = pk_block_count(n_items);
    *made = (struct pk_memberships){.n_items = n_items};
    made->group_sizes = calloc((size_t)n_groups + 1, sizeof *made->group_sizes);
    made->block_starts = calloc(n_blocks + 1, sizeof *made->block_starts);
    if (!made->group_sizes || !made->block_starts) return false;
    for (uint32_t g = 0; g < n_groups; g++) {
        if (groups[g].n_items < 2 || groups[g].n_items == n_items) continue;
        made->group_sizes[made->n_groups] = groups[g].n_items;
        groups[made->n_groups++] = groups[g];
    }
    struct group_blocks blocks = {.items = calloc(n_blocks + 1, sizeof *blocks.items),
                                  .used = calloc(n_blocks + 1, sizeof *blocks.used)};
    bool ok = blocks.items && blocks.used && choose_form(made, groups, &blocks);
    free(blocks.items);
    free(blocks.used);
    return ok;
}

/* Adds the chosen items of an old block after the `n_filled` that the new one has. Returns their number. */
static unsigned add_chosen(struct pk_block_maker maker, const struct pk_memberships *whole, size_t block,
                           pk_item_bits chosen, unsigned n_filled) {
    const uint8_t *low = maker.tables->packed[chosen & 255], *high = maker.tables->packed[chosen >> 8];
    unsigned n_low = maker.tables->counts[chosen & 255];
    for (size_t i = whole->block_starts[block], end = whole->block_starts[block + 1]; i < end; i++) {
        struct pk_block_members members = whole->members[i];
        uint32_t items = low[members.low_items] | (uint32_t)high[members.high_items] << n_low;
        add_members(maker, members.group, items << n_filled);
    }
    return n_low + maker.tables->counts[chosen >> 8];
}

bool pk_memberships_of_part(struct pk_memberships *made, struct pk_block_maker *maker,
                            const struct pk_memberships *whole, const pk_item_bits *chosen, uint32_t n_items,
                            const uint32_t *group_sizes) {
    if (!start_making(made, maker, n_items, group_sizes, whole->n_groups)) return false;
    if (made->n_groups == 0) return true;
    if (whole->lists) return pk_item_lists_of_part(made, maker->new_numbers, whole, chosen);
    uint64_t n_blocks = pk_block_count(n_items), most = 0;
    for (uint32_t g = 0; g < made->n_groups; g++) most += PK_MIN(made->group_sizes[g], n_blocks);
    made->block_starts = calloc(n_blocks + 1, sizeof *made->block_starts);
    if (!made->block_starts || !make_room_for_members(made, most)) return false;
    size_t n_made = 0;
    unsigned n_filled = 0;
    for (size_t block = 0; block < pk_block_count(whole->n_items); block++) {
        if (chosen[block]) n_filled += add_chosen(*maker, whole, block, chosen[block], n_filled);
        if (n_filled < PK_BLOCK_ITEMS) continue;
        finish_block(made, *maker, n_made++);
        n_filled -= PK_BLOCK_ITEMS;
    }
    if (n_filled) finish_block(made, *maker, n_made);
    give_back_spare_room(made);
    return true;
}

void pk_memberships_deinit(struct pk_memberships *m) {
    free(m->group_sizes);
    free(m->members);
    free(m->block_starts);
    free(m->lists);
    free(m->list_starts);
    *m = (struct pk_memberships){0};
}

/* ---- Counting and adding ---- */

static PK_ALWAYS_INLINE void recount(const struct pk_memberships *m, const pk_item_bits *before,
                                     const pk_item_bits *now, uint32_t *counts) {
    const struct pk_block_members *members = m->members;
    for (size_t block = 0; block < pk_block_count(m->n_items); block++) {
        unsigned changed = before[block] ^ now[block], gone = changed & before[block];
        if (!changed) continue;
        // The members that came, less those that went, is one count: of the members that came and the other
        // items that went, less all that went.
        int n_gone = __builtin_popcount(gone);
#pragma GCC unroll 4
        for (size_t i = m->block_starts[block], end = m->block_starts[block + 1]; i < end; i++) {
            unsigned counted = (pk_load_le16(&members[i].low_items) ^ gone) & changed;
            counts[members[i].group] += (uint32_t)(__builtin_popcount(counted) - n_gone);
        }
    }
}

#ifdef __x86_64__
/* Such a processor counts bits in one instruction. */
PK_TARGET_AVX2 static void recount_avx2(const struct pk_memberships *m, const pk_item_bits *before,
                                        const pk_item_bits *now, uint32_t *counts) {
    recount(m, before, now, counts);
}
#endif

void pk_memberships_recount(enum pk_cpu_level level, const struct pk_memberships *m,
                            const pk_item_bits *before, const pk_item_bits *now, uint32_t *counts) {
    if (m->lists) {
        pk_item_lists_recount(m, before, now, counts);
        return;
    }
#ifdef __x86_64__
    if (level >= PK_CPU_AVX2) {
        recount_avx2(m, before, now, counts);
        return;
    }
#endif
    (void)level;
    recount(m, before, now, counts);
}

typedef uint32_t eight_words __attribute__((vector_size(32), aligned(4), may_alias));
typedef float eight_floats __attribute__((vector_size(32), aligned(4), may_alias));
#define IN_ALL_LANES(x) ((eight_words)(eight_floats){x, x, x, x, x, x, x, x})
#define LANES_OF(items) (*(const eight_words *)tables->lanes[items])

/* An item that is not in a group adds zero for it, which changes no sum. */
static PK_ALWAYS_INLINE void sum_gains(const struct pk_memberships *m, const struct pk_bit_tables *tables,
                                       const pk_item_bits *on_right, const struct pk_gains *group_gains,
                                       float *item_gains) {
    for (size_t block = 0; block < pk_block_count(m->n_items); block++) {
        eight_words low_on_right = LANES_OF(on_right[block] & 255),
                    high_on_right = LANES_OF(on_right[block] >> 8);
        eight_floats low_sums = {0}, high_sums = {0};
#pragma GCC unroll 2
        for (size_t i = m->block_starts[block], end = m->block_starts[block + 1]; i < end; i++) {
            const struct pk_block_members *members = &m->members[i];
            const float *leaving = group_gains[members->group].leaving;
            eight_words left = IN_ALL_LANES(leaving[0]), change = left ^ IN_ALL_LANES(leaving[1]);
            low_sums += (eight_floats)((left ^ (change & low_on_right)) & LANES_OF(members->low_items));
            high_sums += (eight_floats)((left ^ (change & high_on_right)) & LANES_OF(members->high_items));
        }
        *(eight_floats *)(item_gains + block * PK_BLOCK_ITEMS) = low_sums;
        *(eight_floats *)(item_gains + block * PK_BLOCK_ITEMS + 8) = high_sums;
    }
}

#ifdef __x86_64__
PK_TARGET_AVX2 static void sum_gains_avx2(const struct pk_memberships *m, const struct pk_bit_tables *tables,
                                          const pk_item_bits *on_right, const struct pk_gains *group_gains,
                                          float *item_gains) {
    sum_gains(m, tables, on_right, group_gains, item_gains);
}
#endif

void pk_memberships_sum(enum pk_cpu_level level, const struct pk_memberships *m,
                        const struct pk_bit_tables *tables, const pk_item_bits *on_right,
                        const struct pk_gains *group_gains, float *item_gains) {
    if (m->lists) {
        pk_item_lists_sum(m, on_right, group_gains, item_gains);
        return;
    }
#ifdef __x86_64__
    if (level >= PK_CPU_AVX2) {
        sum_gains_avx2(m, tables, on_right, group_gains, item_gains);
        return;
    }
#endif
    (void)level;
    sum_gains(m, tables, on_right, group_gains, item_gains);
}
