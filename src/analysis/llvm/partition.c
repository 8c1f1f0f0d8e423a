/* Recursive bisection. A range of items is cut in the middle. Then, round after round, each half ranks its
 * items by what a move to the other half would gain, and the best of both swap places. A group with L members
 * on the left and R on the right costs -(L log2(L + 1) + R log2(R + 1)), which is least when all are on one
 * side. One move in ten is skipped at random, or pairs would swap back and forth for ever.
 *
 * The order must be llvm-profdata's, and the search is chaotic. So the single-precision sums, the order of
 * their terms, the random draws and the handling of ties are all fixed; only the bookkeeping is free. */
#include "analysis/llvm/partition.h"

#include <math.h>

#include "base/arena.h"
#include "base/log2.h"
#include "base/num.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/sort.h"
#include "base/vec.h"

enum {
    MAX_DEPTH = 18,
    MAX_ROUNDS = 40,
    SHARED_DEPTH = 8, // ranges down to here are shared out among threads, level by level
    TABLE_SIDE = 64,  // the gains of groups with fewer members than this on each side are looked up
    LANES = 4,        // sums that advance together, since each addition waits for the one before it
};
#define SKIP_CHANCE 0.1F

enum side {
    LEFT,
    RIGHT
};

/* Its number seeds its random draws: the whole is 1, and the halves of n are 2n and 2n + 1. */
struct range {
    struct pk_partition_item *items;
    uint32_t n_items, n_groups, number;
};

/* A group's members on both sides as one number, so that a move is one addition. */
static uint64_t one_member(unsigned side) {
    return side == LEFT ? 1 : UINT64_C(1) << 32;
}

static uint32_t members(uint64_t tally, unsigned side) {
    return (uint32_t)(side == LEFT ? tally : tally >> 32);
}

struct gains {
    float leaving[2]; /* what one member gains by leaving that side */
};

/* One thread's memory. */
struct worker {
    uint64_t *tallies; /* by group */
    float *gains[2];   /* by the side being left, then by group */
    uint32_t *new_numbers;
    uint8_t *sides; /* by position in the range */
    float *item_gains;
    struct pk_keyed *by_length, *ranking; /* each value is a position */
    PK_VEC(uint32_t) moves;               /* positions: the plans of one range, end to end */
    uint8_t *planned_sides;               /* a copy of `sides` for each of those */
    struct pk_partition_item *spare;
    struct pk_random random;
    bool out_of_memory;
};

struct partition {
    float *logs; /* log2(i + 1) */
    struct gains table[TABLE_SIDE][TABLE_SIDE];
    struct worker *workers;
    struct range ranges[2 << SHARED_DEPTH]; /* by number */
    unsigned depth;                         /* of the level being shared out */
};

static float cost(const float *logs, uint32_t left, uint32_t right) {
    // Separate statements, so that no compiler fuses a product into the sum.
    float left_part = (float)left * logs[left];
    float right_part = (float)right * logs[right];
    return -(left_part + right_part);
}

static struct gains gains_of(const float *logs, uint32_t left, uint32_t right) {
    float now = cost(logs, left, right);
    return (struct gains){{left ? now - cost(logs, left - 1, right + 1) : 0,
                           right ? now - cost(logs, left + 1, right - 1) : 0}};
}

/* Cuts the range in the middle, drops the groups that no move can change, and numbers the others afresh. */
static void start_halves(struct worker *w, struct range *range) {
    memset(w->tallies, 0, range->n_groups * sizeof *w->tallies);
    for (uint32_t i = 0; i < range->n_items; i++) {
        struct pk_partition_item item = range->items[i];
        unsigned side = w->sides[i] = i >= (range->n_items + 1) / 2;
        for (uint32_t g = 0; g < item.n_groups; g++) w->tallies[item.groups[g]] += one_member(side);
    }
    uint32_t n_kept = 0;
    for (uint32_t g = 0; g < range->n_groups; g++) {
        uint64_t tally = w->tallies[g];
        uint32_t size = members(tally, LEFT) + members(tally, RIGHT);
        bool is_kept = size > 1 && size < range->n_items;
        w->new_numbers[g] = is_kept ? n_kept : UINT32_MAX;
        w->tallies[n_kept] = tally;
        n_kept += is_kept;
    }
    if (n_kept == range->n_groups) return;
    range->n_groups = n_kept;
    for (struct pk_partition_item *item = range->items; item < range->items + range->n_items; item++) {
        uint32_t n = 0, n_before = item->n_groups;
        for (uint32_t g = 0; g < n_before; g++) {
            uint32_t number = item->groups[n] = w->new_numbers[item->groups[g]];
            n += number != UINT32_MAX;
        }
        item->n_groups = n;
    }
}

static void update_group_gains(const struct partition *p, struct worker *w, uint32_t n_groups) {
    for (uint32_t g = 0; g < n_groups; g++) {
        uint32_t left = members(w->tallies[g], LEFT), right = members(w->tallies[g], RIGHT);
        struct gains gains =
            (left | right) < TABLE_SIDE ? p->table[left][right] : gains_of(p->logs, left, right);
        w->gains[LEFT][g] = gains.leaving[LEFT];
        w->gains[RIGHT][g] = gains.leaving[RIGHT];
    }
}

/* Items with about as many groups share a batch, so that its lanes end together. */
static void sort_by_length(struct worker *w, const struct range *range) {
    for (uint32_t i = 0; i < range->n_items; i++)
        w->by_length[i] = (struct pk_keyed){range->items[i].n_groups, i};
    w->out_of_memory |= !pk_sort_keyed(w->by_length, range->n_items);
}

/* The first of the batch has the fewest groups. */
static PK_ALWAYS_INLINE void sum_batch(struct worker *w, const struct range *range,
                                       const struct pk_keyed *batch, unsigned n_lanes) {
    const uint32_t *groups[LANES];
    const float *gains[LANES];
    float sums[LANES];
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < n_lanes; lane++) {
        groups[lane] = range->items[batch[lane].value].groups;
        gains[lane] = w->gains[w->sides[batch[lane].value]];
        sums[lane] = 0;
    }
    for (size_t g = 0; g < batch[0].key; g++) {
#pragma GCC unroll 4
        for (unsigned lane = 0; lane < n_lanes; lane++) sums[lane] += gains[lane][groups[lane][g]];
    }
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < n_lanes; lane++) {
        for (size_t g = batch[0].key; g < batch[lane].key; g++) sums[lane] += gains[lane][groups[lane][g]];
        w->item_gains[batch[lane].value] = sums[lane];
    }
}

static void update_item_gains(struct worker *w, const struct range *range) {
    uint32_t i = 0;
    for (; i < range->n_items % LANES; i++) sum_batch(w, range, w->by_length + i, 1);
    for (; i < range->n_items; i += LANES) sum_batch(w, range, w->by_length + i, LANES);
}

/* A key that rises as the gain falls. No sum is -0, as each starts from +0. */
static uint64_t key_of(float gain) {
    uint32_t bits;
    memcpy(&bits, &gain, sizeof bits);
    return bits >> 31 ? bits : ~bits & INT32_MAX;
}

/* Ranks the items of one side whose gain is above `floor`, and returns how many. For ties, the items lie as
 * if the sides had been sorted apart in place: the first misplaced one exchanged with the last, and so on
 * inwards. */
static uint32_t rank_side(struct worker *w, uint32_t n_items, uint32_t n_left, unsigned side, float floor,
                          struct pk_keyed *ranking) {
    uint32_t n = 0, partner = side == LEFT ? n_items : n_left, end = side == LEFT ? n_left : n_items;
    for (uint32_t slot = side == LEFT ? 0 : n_left; slot < end; slot++) {
        uint32_t position = slot;
        while (w->sides[position] != side) position = --partner;
        ranking[n] = (struct pk_keyed){key_of(w->item_gains[position]), position};
        n += w->item_gains[position] > floor;
    }
    w->out_of_memory |= !pk_sort_keyed(ranking, n);
    return n;
}

/* Appends to `w->moves` the pairs that gain by swapping, the best first. */
static void plan_moves(const struct partition *p, struct worker *w, const struct range *range) {
    update_group_gains(p, w, range->n_groups);
    update_item_gains(w, range);
    float best[2] = {-INFINITY, -INFINITY};
    uint32_t n_left = 0;
    for (uint32_t i = 0; i < range->n_items; i++) {
        best[LEFT] = PK_MAX(best[LEFT], w->sides[i] == LEFT ? w->item_gains[i] : -INFINITY);
        best[RIGHT] = PK_MAX(best[RIGHT], w->sides[i] == RIGHT ? w->item_gains[i] : -INFINITY);
        n_left += w->sides[i] == LEFT;
    }
    // Most items would lose more than the other side's best gains, and need no rank.
    struct pk_keyed *lefts = w->ranking, *rights = w->ranking + n_left;
    uint32_t n_lefts = rank_side(w, range->n_items, n_left, LEFT, -best[RIGHT], lefts);
    uint32_t n_rights = rank_side(w, range->n_items, n_left, RIGHT, -best[LEFT], rights);
    if (!pk_vec_reserve(&w->moves, (size_t)n_lefts + n_rights)) w->out_of_memory = true;
    for (uint32_t i = 0; i < n_lefts && i < n_rights && !w->out_of_memory; i++) {
        if (w->item_gains[lefts[i].value] <= -w->item_gains[rights[i].value]) break;
        w->moves.items[w->moves.count++] = (uint32_t)lefts[i].value;
        w->moves.items[w->moves.count++] = (uint32_t)rights[i].value;
    }
}

static bool try_move(struct worker *w, uint32_t position) {
    if ((float)pk_random_next(&w->random) * 0x1p-32F <= SKIP_CHANCE) return false;
    w->sides[position] = !w->sides[position];
    return true;
}

/* Tallies are needed only to plan, and by then many moves have been undone. */
static void update_tallies(struct worker *w, const struct range *range, const uint8_t *tallied_sides) {
    uint64_t *tallies = w->tallies;
    for (uint32_t i = 0; i < range->n_items; i++) {
        if (w->sides[i] == tallied_sides[i]) continue;
        struct pk_partition_item item = range->items[i];
        uint64_t change = one_member(w->sides[i]) - one_member(tallied_sides[i]);
        for (uint32_t g = 0; g < item.n_groups; g++) tallies[item.groups[g]] += change;
    }
}

/* The search often comes back to where it has been, so each plan is kept with the sides that it was made
 * for. */
static void run_rounds(const struct partition *p, struct worker *w, const struct range *range) {
    size_t n = range->n_items, n_plans = 0, plan_starts[MAX_ROUNDS + 1] = {0};
    sort_by_length(w, range);
    w->moves.count = 0;
    bool moved = true;
    for (int round = 0; round < MAX_ROUNDS && moved; round++) {
        size_t plan = 0;
        while (plan < n_plans && memcmp(w->planned_sides + plan * n, w->sides, n) != 0) plan++;
        if (plan == n_plans) {
            if (plan) update_tallies(w, range, w->planned_sides + (plan - 1) * n);
            memcpy(w->planned_sides + plan * n, w->sides, n);
            plan_moves(p, w, range);
            plan_starts[++n_plans] = w->moves.count;
        }
        if (round == 0 && w->moves.count) pk_random_init(&w->random, range->number);
        moved = false;
        for (size_t i = plan_starts[plan]; i < plan_starts[plan + 1]; i++)
            moved |= try_move(w, w->moves.items[i]);
    }
}

/* The items of each half keep their order. */
static void bisect(const struct partition *p, struct worker *w, struct range range, struct range halves[2]) {
    start_halves(w, &range);
    if (range.n_groups) run_rounds(p, w, &range);
    uint32_t n_left = 0, n_right = 0;
    for (uint32_t i = 0; i < range.n_items; i++)
        *(w->sides[i] == LEFT ? &range.items[n_left++] : &w->spare[n_right++]) = range.items[i];
    memcpy(range.items + n_left, w->spare, n_right * sizeof *w->spare);
    halves[LEFT] = (struct range){range.items, n_left, range.n_groups, 2 * range.number};
    halves[RIGHT] = (struct range){range.items + n_left, n_right, range.n_groups, 2 * range.number + 1};
}

/* In a range of two, every group has one member or both. */
static bool is_settled(struct range range) {
    return range.n_items <= 2 || range.n_groups == 0 || range.number >> MAX_DEPTH;
}

static void order_range(const struct partition *p, struct worker *w, struct range range) {
    if (is_settled(range)) return;
    struct range halves[2];
    bisect(p, w, range, halves);
    order_range(p, w, halves[LEFT]);
    order_range(p, w, halves[RIGHT]);
}

static void take_range(void *context, size_t step, unsigned worker) {
    struct partition *p = context;
    struct range range = p->ranges[((size_t)1 << p->depth) + step];
    if (p->depth == SHARED_DEPTH)
        order_range(p, &p->workers[worker], range);
    else if (!is_settled(range))
        bisect(p, &p->workers[worker], range, &p->ranges[2 * range.number]);
}

static bool init_worker(struct worker *w, struct range whole, struct pk_arena *arena) {
    w->tallies = pk_arena_array(arena, uint64_t, whole.n_groups);
    w->gains[LEFT] = pk_arena_array(arena, float, whole.n_groups);
    w->gains[RIGHT] = pk_arena_array(arena, float, whole.n_groups);
    w->new_numbers = pk_arena_array(arena, uint32_t, whole.n_groups);
    if (!w->tallies || !w->gains[LEFT] || !w->gains[RIGHT] || !w->new_numbers) return false;
    w->by_length = pk_arena_array(arena, struct pk_keyed, whole.n_items);
    w->sides = pk_arena_array(arena, uint8_t, whole.n_items);
    w->planned_sides = pk_arena_alloc(arena, whole.n_items, MAX_ROUNDS);
    w->item_gains = pk_arena_array(arena, float, whole.n_items);
    w->ranking = pk_arena_array(arena, struct pk_keyed, whole.n_items);
    w->spare = pk_arena_array(arena, struct pk_partition_item, whole.n_items);
    return w->by_length && w->sides && w->planned_sides && w->item_gains && w->ranking && w->spare;
}

static struct partition *new_partition(struct range whole, unsigned n_threads, struct pk_arena *arena) {
    struct partition *p = pk_arena_array(arena, struct partition, 1);
    size_t n_logs = (size_t)PK_MAX(whole.n_items, TABLE_SIDE) + 1;
    if (!p) return NULL;
    p->logs = pk_arena_array(arena, float, n_logs);
    p->workers = pk_arena_array(arena, struct worker, n_threads);
    if (!p->logs || !p->workers) return NULL;
    for (unsigned i = 0; i < n_threads; i++)
        if (!init_worker(&p->workers[i], whole, arena)) return NULL;
    for (size_t i = 0; i < n_logs; i++) p->logs[i] = pk_log2(i + 1);
    for (uint32_t left = 0; left < TABLE_SIDE; left++)
        for (uint32_t right = 0; right < TABLE_SIDE; right++)
            p->table[left][right] = gains_of(p->logs, left, right);
    p->ranges[1] = whole;
    return p;
}

bool pk_partition_order(struct pk_partition_item *items, uint32_t n_items, uint32_t n_groups,
                        unsigned n_threads) {
    n_threads = pk_thread_count(n_threads, PK_MIN(n_items >> SHARED_DEPTH, 1U << SHARED_DEPTH));
    struct pk_arena arena = {0};
    struct partition *p = new_partition((struct range){items, n_items, n_groups, 1}, n_threads, &arena);
    bool ok = p != NULL;
    for (; ok && p->depth <= SHARED_DEPTH; p->depth++) {
        size_t n_ranges = (size_t)1 << p->depth;
        pk_parallel_for(pk_thread_count(n_threads, n_ranges), n_ranges, take_range, p);
    }
    for (unsigned i = 0; p && i < n_threads; i++) {
        ok = ok && !p->workers[i].out_of_memory;
        pk_vec_deinit(&p->workers[i].moves);
    }
    pk_arena_deinit(&arena);
    return ok;
}
