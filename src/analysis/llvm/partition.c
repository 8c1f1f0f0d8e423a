/* Recursive bisection. A range of items is cut in the middle. Then, round after round, each half ranks its
 * items by what a move to the other half would gain, and the best of both swap places. A group with L members
 * on the left and R on the right costs -(L log2(L + 1) + R log2(R + 1)), which is least when all are on one
 * side. One move in ten is skipped at random, or pairs would swap back and forth for ever.
 *
 * The order must be llvm-profdata's, and the search is chaotic. So the single-precision sums, the order of
 * their terms, the random draws and the handling of ties are all fixed; only the bookkeeping is free. */
#include "analysis/llvm/partition.h"

#include <math.h>

#include "base/log2.h"
#include "base/num.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "base/vec.h"
#include "os/thread.h"

enum {
    MAX_DEPTH = 18,
    MAX_ROUNDS = 40,
    SHARED_DEPTH = 7, // ranges down to here are shared out among threads
    N_SHARED_RANGES = (2 << SHARED_DEPTH) - 1,
    TABLE_SIDE = 64, // the gains of groups with fewer members than this on each side are looked up
};
#define SKIP_CHANCE 0.1F

enum side {
    LEFT,
    RIGHT
};

/* Its number seeds its random draws: the whole is 1, and the halves of n are 2n and 2n + 1. One without
 * groups is settled. */
struct range {
    uint32_t *items;
    struct pk_memberships groups;
    uint32_t number;
};

/* One thread's memory. */
struct worker {
    pk_item_bits *on_right;
    pk_item_bits *counted_on_right; /* the set that `n_on_right` is of */
    uint32_t *n_on_right;           /* by group */
    struct pk_gains *group_gains;
    float *item_gains;              /* by position in the range */
    uint32_t *misplaced, *arranged; /* positions */
    struct pk_keyed *ranking;       /* each value is a position */
    PK_VEC(uint32_t) moves;         /* positions: the plans of one range, end to end */
    pk_item_bits *planned_on_right; /* a copy of `on_right` for each of those */
    uint32_t *spare;
    struct pk_block_maker maker;
    struct pk_random random;
    bool out_of_memory;
    char gap[128]; /* keeps the next worker off these cache lines */
};

struct partition {
    float *logs; /* log2(i + 1) */
    struct pk_gains table[TABLE_SIDE][TABLE_SIDE];
    struct pk_bit_tables bit_tables;
    struct worker *workers;
    struct range ranges[1 + N_SHARED_RANGES]; /* by number */
    struct pk_os_mutex lock;                  /* guards the rest */
    struct pk_os_condition progress;
    bool is_done[1 + N_SHARED_RANGES];
};

static unsigned side_of(const struct worker *w, uint32_t position) {
    return w->on_right[position / PK_BLOCK_ITEMS] >> position % PK_BLOCK_ITEMS & 1;
}

static void change_side(struct worker *w, uint32_t position) {
    w->on_right[position / PK_BLOCK_ITEMS] ^= 1U << position % PK_BLOCK_ITEMS;
}

static size_t set_bytes(const struct pk_memberships *groups) {
    return pk_block_count(groups->n_items) * sizeof(pk_item_bits);
}

/* ---- Planning a round ---- */

static float cost(const float *logs, uint32_t left, uint32_t right) {
    // Separate statements, so that no compiler fuses a product into the sum.
    float left_part = (float)left * logs[left];
    float right_part = (float)right * logs[right];
    return -(left_part + right_part);
}

static struct pk_gains gains_of(const float *logs, uint32_t left, uint32_t right) {
    float now = cost(logs, left, right);
    return (struct pk_gains){{left ? now - cost(logs, left - 1, right + 1) : 0,
                              right ? now - cost(logs, left + 1, right - 1) : 0}};
}

/* Counts are needed only to plan, and by then many moves have been undone. */
static void update_counts(struct worker *w, const struct pk_memberships *groups) {
    pk_memberships_recount(pk_cpu_level(), groups, w->counted_on_right, w->on_right, w->n_on_right);
    memcpy(w->counted_on_right, w->on_right, set_bytes(groups));
}

static void update_gains(const struct partition *p, struct worker *w, const struct pk_memberships *groups) {
    update_counts(w, groups);
    const uint32_t *n_on_right = w->n_on_right, *sizes = groups->group_sizes;
    struct pk_gains *gains = w->group_gains;
    for (uint32_t g = 0; g < groups->n_groups; g++) {
        uint32_t right = n_on_right[g], left = sizes[g] - right;
        gains[g] = (left | right) < TABLE_SIDE ? p->table[left][right] : gains_of(p->logs, left, right);
    }
    pk_memberships_sum(pk_cpu_level(), groups, &p->bit_tables, w->on_right, w->group_gains, w->item_gains);
}

/* Fills `arranged`, and returns how many items are on the left. For ties, the items lie as if the sides had
 * been sorted apart in place: the first misplaced one exchanged with the last, and so on inwards. */
static uint32_t arrange_by_side(const struct partition *p, struct worker *w, uint32_t n_items) {
    uint32_t n_left = n_items, n_misplaced = 0, *misplaced = w->misplaced, *arranged = w->arranged;
    for (size_t block = 0; block < pk_block_count(n_items); block++)
        n_left -=
            p->bit_tables.counts[w->on_right[block] & 255] + p->bit_tables.counts[w->on_right[block] >> 8];
    for (uint32_t i = 0; i < n_items; i++) {
        arranged[i] = misplaced[n_misplaced] = i;
        n_misplaced += side_of(w, i) != (i >= n_left);
    }
    for (uint32_t i = 0; i < n_misplaced; i++) arranged[misplaced[i]] = misplaced[n_misplaced - 1 - i];
    return n_left;
}

static float best_gain(const float *item_gains, const uint32_t *positions, uint32_t n) {
    float best = -INFINITY;
    for (uint32_t i = 0; i < n; i++) best = PK_MAX(best, item_gains[positions[i]]);
    return best;
}

/* A key that rises as the gain falls. No sum is -0, as each starts from +0. */
static uint64_t key_of(float gain) {
    uint32_t bits = pk_load32(&gain, false), is_positive = ~bits >> 31;
    return bits ^ (-is_positive & INT32_MAX);
}

/* Ranks those of the items whose gain is above `floor`, and returns how many. */
static uint32_t rank(struct worker *w, const uint32_t *positions, uint32_t n, float floor,
                     struct pk_keyed *ranking) {
    uint32_t n_ranked = 0;
    for (uint32_t i = 0; i < n; i++) {
        float gain = w->item_gains[positions[i]];
        ranking[n_ranked] = (struct pk_keyed){key_of(gain), positions[i]};
        n_ranked += gain > floor;
    }
    w->out_of_memory |= !pk_sort_keyed(ranking, n_ranked);
    return n_ranked;
}

/* Appends to `w->moves` the pairs that gain by swapping, the best first. */
static void plan_moves(const struct partition *p, struct worker *w, const struct pk_memberships *groups) {
    update_gains(p, w, groups);
    uint32_t n_left = arrange_by_side(p, w, groups->n_items), n_right = groups->n_items - n_left;
    const uint32_t *on_left = w->arranged, *on_right = w->arranged + n_left;
    // Most items would lose more than the other side's best gains, and need no rank.
    struct pk_keyed *lefts = w->ranking, *rights = w->ranking + n_left;
    uint32_t n_lefts = rank(w, on_left, n_left, -best_gain(w->item_gains, on_right, n_right), lefts);
    uint32_t n_rights = rank(w, on_right, n_right, -best_gain(w->item_gains, on_left, n_left), rights);
    if (!pk_vec_reserve(&w->moves, (size_t)n_lefts + n_rights)) w->out_of_memory = true;
    for (uint32_t i = 0; i < n_lefts && i < n_rights && !w->out_of_memory; i++) {
        if (w->item_gains[lefts[i].value] <= -w->item_gains[rights[i].value]) break;
        w->moves.items[w->moves.count++] = (uint32_t)lefts[i].value;
        w->moves.items[w->moves.count++] = (uint32_t)rights[i].value;
    }
}

/* ---- Bisecting a range ---- */

/* Without a branch, which would be mispredicted for each skip. */
static bool try_move(struct worker *w, uint32_t position) {
    bool moves = (float)pk_random_next(&w->random) * 0x1p-32F > SKIP_CHANCE;
    w->on_right[position / PK_BLOCK_ITEMS] ^= (unsigned)moves << position % PK_BLOCK_ITEMS;
    return moves;
}

/* The plan that was made for the sides as they are now, or `n_plans`. */
static size_t find_plan(const struct worker *w, const struct pk_memberships *groups, size_t n_plans) {
    for (size_t plan = 0; plan < n_plans; plan++) {
        const pk_item_bits *planned = w->planned_on_right + plan * pk_block_count(groups->n_items);
        if (planned[0] == w->on_right[0] && memcmp(planned, w->on_right, set_bytes(groups)) == 0) return plan;
    }
    return n_plans;
}

/* The search often comes back to where it has been, so each plan is kept with the sides that it was made
 * for. */
static void run_rounds(const struct partition *p, struct worker *w, const struct range *range) {
    const struct pk_memberships *groups = &range->groups;
    size_t n_plans = 0, plan_starts[MAX_ROUNDS + 1] = {0};
    w->moves.count = 0;
    bool moved = true;
    for (int round = 0; round < MAX_ROUNDS && moved; round++) {
        size_t plan = find_plan(w, groups, n_plans);
        if (plan == n_plans) {
            memcpy(w->planned_on_right + plan * pk_block_count(groups->n_items), w->on_right,
                   set_bytes(groups));
            plan_moves(p, w, groups);
            plan_starts[++n_plans] = w->moves.count;
        }
        if (round == 0 && w->moves.count) pk_random_init(&w->random, range->number);
        moved = false;
        for (size_t i = plan_starts[plan]; i < plan_starts[plan + 1]; i++)
            moved |= try_move(w, w->moves.items[i]);
    }
}

static void cut_in_middle(struct worker *w, const struct pk_memberships *groups) {
    memset(w->on_right, 0, set_bytes(groups));
    memset(w->counted_on_right, 0, set_bytes(groups));
    memset(w->n_on_right, 0, groups->n_groups * sizeof *w->n_on_right);
    for (uint32_t i = (groups->n_items + 1) / 2; i < groups->n_items; i++) change_side(w, i);
}

/* Turns the right side and its counts into the left. */
static void exchange_sides(struct worker *w, const struct pk_memberships *groups) {
    for (uint32_t i = 0; i < groups->n_items; i++) change_side(w, i);
    for (uint32_t g = 0; g < groups->n_groups; g++)
        w->n_on_right[g] = groups->group_sizes[g] - w->n_on_right[g];
}

/* Gives a half the groups of the items on the right. In a range of two, every group has one member or both.
 */
static void take_groups(struct worker *w, struct range *half, uint32_t n_items,
                        const struct pk_memberships *groups) {
    if (n_items <= 2 || half->number >> MAX_DEPTH || w->out_of_memory) return;
    if (pk_memberships_of_part(&half->groups, &w->maker, groups, w->on_right, n_items, w->n_on_right)) return;
    pk_memberships_deinit(&half->groups);
    w->out_of_memory = true;
}

/* The items of each half keep their order. */
static void bisect(const struct partition *p, struct worker *w, const struct range *range,
                   struct range halves[2]) {
    const struct pk_memberships *groups = &range->groups;
    cut_in_middle(w, groups);
    run_rounds(p, w, range);
    update_counts(w, groups);

    uint32_t n_left = 0, n_right = 0;
    for (uint32_t i = 0; i < groups->n_items; i++)
        *(side_of(w, i) == LEFT ? &range->items[n_left++] : &w->spare[n_right++]) = range->items[i];
    memcpy(range->items + n_left, w->spare, n_right * sizeof *w->spare);
    halves[LEFT] = (struct range){.items = range->items, .number = 2 * range->number};
    halves[RIGHT] = (struct range){.items = range->items + n_left, .number = 2 * range->number + 1};
    take_groups(w, &halves[RIGHT], n_right, groups);
    exchange_sides(w, groups);
    take_groups(w, &halves[LEFT], n_left, groups);
}

/* Orders the range, but leaves its halves to other steps if they are shared. */
static void order_range(struct partition *p, struct worker *w, struct range *range) {
    struct range own_halves[2] = {0};
    bool shares_halves = 2 * range->number < N_SHARED_RANGES;
    if (range->groups.n_groups)
        bisect(p, w, range, shares_halves ? &p->ranges[2 * range->number] : own_halves);
    pk_memberships_deinit(&range->groups);
    if (!own_halves[LEFT].items) return;
    order_range(p, w, &own_halves[LEFT]);
    order_range(p, w, &own_halves[RIGHT]);
}

/* Steps start in order, so that of a range's parent is under way or done. */
static void take_range(void *context, size_t step, unsigned worker) {
    struct partition *p = context;
    size_t number = step + 1;
    pk_os_lock(&p->lock);
    while (number > 1 && !p->is_done[number / 2]) pk_os_wait(&p->progress, &p->lock);
    pk_os_unlock(&p->lock);
    order_range(p, &p->workers[worker], &p->ranges[number]);
    pk_os_lock(&p->lock);
    p->is_done[number] = true;
    pk_os_wake_all(&p->progress);
    pk_os_unlock(&p->lock);
}

static bool init_worker(struct worker *w, const struct partition *p, uint32_t n_items, uint32_t n_groups,
                        struct pk_arena *arena) {
    size_t n_blocks = pk_block_count(n_items);
    w->on_right = pk_arena_array(arena, pk_item_bits, n_blocks);
    w->counted_on_right = pk_arena_array(arena, pk_item_bits, n_blocks);
    w->planned_on_right = pk_arena_array(arena, pk_item_bits, n_blocks * MAX_ROUNDS);
    if (!w->on_right || !w->counted_on_right || !w->planned_on_right) return false;
    w->n_on_right = pk_arena_array(arena, uint32_t, n_groups);
    w->group_gains = pk_arena_array(arena, struct pk_gains, n_groups);
    if (!w->n_on_right || !w->group_gains) return false;
    w->item_gains = pk_arena_array(arena, float, n_blocks *PK_BLOCK_ITEMS);
    w->misplaced = pk_arena_array(arena, uint32_t, n_items);
    w->arranged = pk_arena_array(arena, uint32_t, n_items);
    w->ranking = pk_arena_array(arena, struct pk_keyed, n_items);
    w->spare = pk_arena_array(arena, uint32_t, n_items);
    if (!w->item_gains || !w->misplaced || !w->arranged || !w->ranking || !w->spare) return false;
    return pk_block_maker_init(&w->maker, &p->bit_tables, n_groups, arena);
}

static bool init_partition(struct partition *p, uint32_t n_items, uint32_t n_groups, unsigned n_threads,
                           struct pk_arena *arena) {
    memset(p, 0, sizeof *p);
    size_t n_logs = (size_t)PK_MAX(n_items, TABLE_SIDE) + 1;
    p->logs = pk_arena_array(arena, float, n_logs);
    p->workers = pk_arena_array(arena, struct worker, n_threads);
    if (!p->logs || !p->workers) return false;
    for (unsigned i = 0; i < n_threads; i++)
        if (!init_worker(&p->workers[i], p, n_items, n_groups, arena)) return false;
    for (size_t i = 0; i < n_logs; i++) p->logs[i] = pk_log2(i + 1);
    for (uint32_t left = 0; left < TABLE_SIDE; left++)
        for (uint32_t right = 0; right < TABLE_SIDE; right++)
            p->table[left][right] = gains_of(p->logs, left, right);
    pk_bit_tables_init(&p->bit_tables);
    return true;
}

static bool order_whole(struct partition *p, uint32_t *items, uint32_t n_items,
                        struct pk_partition_group *groups, uint32_t n_groups, struct pk_arena *lists,
                        unsigned n_threads) {
    struct range *whole = &p->ranges[1];
    *whole = (struct range){.items = items, .number = 1};
    for (uint32_t i = 0; i < n_items; i++) items[i] = i;
    bool ok = pk_memberships_of_groups(&whole->groups, groups, n_groups, n_items);
    pk_arena_deinit(lists);
    if (ok) pk_parallel_for(n_threads, N_SHARED_RANGES, take_range, p);
    pk_memberships_deinit(&whole->groups);
    for (unsigned i = 0; i < n_threads; i++) {
        ok = ok && !p->workers[i].out_of_memory;
        pk_vec_deinit(&p->workers[i].moves);
    }
    return ok;
}

bool pk_partition_order(uint32_t *items, uint32_t n_items, struct pk_partition_group *groups,
                        uint32_t n_groups, struct pk_arena *lists, unsigned n_threads) {
    n_threads = pk_thread_count(n_threads, PK_MIN(n_items / 256, 1U << SHARED_DEPTH));
    struct pk_arena arena = {0};
    // Windows has no aligned_alloc.
    void *room = malloc(sizeof(struct partition) + _Alignof(struct partition));
    if (!room) return false;
    struct partition *p = (struct partition *)pk_round_up((uintptr_t)room, _Alignof(struct partition));
    bool ok = init_partition(p, n_items, n_groups, n_threads, &arena);
    if (ok) ok = order_whole(p, items, n_items, groups, n_groups, lists, n_threads);
    free(room);
    pk_arena_deinit(&arena);
    return ok;
}
