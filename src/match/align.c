/* Needleman and Wunsch's alignment, with free gaps. A pair scores what its likeness has above a threshold,
 * and more if it continues a run with the same spacing on both sides. Ranges too large for that are first
 * cut at the pieces that are unique on both sides, as patience diff does. */
#include "match/align.h"

#include "base/num.h"

enum {
    MAX_CELLS = 1 << 22,
    RUN_BONUS = 10,
    SPACING_BONUS = 15,
    MOVED_LIKENESS = 75,
    MOVED_PASSES = 2,
    MAX_NEIGHBOUR_DISTANCE = 64, /* in pieces, for pk_interpolate */
};

/* Indexes of pieces without partners. */
struct range {
    const uint32_t *items;
    uint32_t count;
};

struct aligner {
    struct pk_piece *old, *new;
    int least_likeness;
    struct pk_arena arena;
};

static void pair(const struct aligner *a, uint32_t old, uint32_t new) {
    a->old[old].partner = new;
    a->new[new].partner = old;
}

static struct range slice(struct range range, uint32_t from, uint32_t to) {
    return (struct range){range.items + from, to - from};
}

static int64_t spacing(const struct pk_piece *pieces, uint32_t at) {
    return pieces[at].position - (at ? pieces[at - 1].position : 0);
}

/* ---- The best alignment of two ranges ---- */

enum step {
    SKIP_OLD,
    SKIP_NEW,
    PAIR,
    CONTINUES_RUN = 4, /* the best way to pair these two has the two before them paired too */
};

struct cell {
    int64_t best, paired; /* the score up to here; and the same if these two are paired */
};

static int run_bonus(const struct aligner *a, struct range old, struct range new, uint32_t i, uint32_t j) {
    bool is_adjacent =
        (i == 0 || old.items[i - 1] + 1 == old.items[i]) && (j == 0 || new.items[j - 1] + 1 == new.items[j]);
    if (!is_adjacent) return 0;
    return RUN_BONUS + (spacing(a->old, old.items[i]) == spacing(a->new, new.items[j]) ? SPACING_BONUS : 0);
}

static void fill_row(const struct aligner *a, struct range old, struct range new, uint32_t i,
                     const struct cell *above, struct cell *row, uint8_t *steps) {
    row[0] = (struct cell){0, INT32_MIN};
    for (uint32_t j = 0; j < new.count; j++) {
        int likeness = pk_likeness(&a->old[old.items[i]].features, &a->new[new.items[j]].features);
        int64_t in_run = above[j].paired + run_bonus(a, old, new, i, j);
        struct cell cell = {above[j + 1].best, PK_MAX(in_run, above[j].best) + likeness - a->least_likeness};
        enum step step = SKIP_OLD;
        if (row[j].best > cell.best) cell.best = row[j].best, step = SKIP_NEW;
        if (cell.paired > cell.best) cell.best = cell.paired, step = PAIR;
        row[j + 1] = cell;
        steps[j] = (uint8_t)(step | (in_run > above[j].best ? CONTINUES_RUN : 0));
    }
}

static void follow_steps(const struct aligner *a, struct range old, struct range new, const uint8_t *steps) {
    bool is_in_run = false;
    for (uint32_t i = old.count, j = new.count; i && j;) {
        uint8_t noted = steps[(size_t)(i - 1) * new.count + j - 1];
        unsigned step = is_in_run ? PAIR : noted & (CONTINUES_RUN - 1);
        is_in_run = step == PAIR && noted & CONTINUES_RUN;
        if (step == PAIR) pair(a, old.items[i - 1], new.items[j - 1]);
        i -= step != SKIP_NEW;
        j -= step != SKIP_OLD;
    }
}

static bool align_exactly(const struct aligner *a, struct range old, struct range new) {
    size_t width = (size_t)new.count + 1;
    uint8_t *steps = malloc((size_t)old.count * new.count + 1);
    struct cell *rows = calloc(2 * width, sizeof *rows);
    bool ok = steps && rows;
    for (size_t j = 1; ok && j < width; j++) rows[j].paired = INT32_MIN;
    for (uint32_t i = 0; ok && i < old.count; i++)
        fill_row(a, old, new, i, rows + i % 2 * width, rows + (i + 1) % 2 * width,
                 steps + (size_t)i * new.count);
    if (ok) follow_steps(a, old, new, steps);
    free(steps);
    free(rows);
    return ok;
}

/* ---- Large ranges ---- */

static bool is_small(struct range old, struct range new) {
    return (uint64_t)old.count * new.count <= MAX_CELLS;
}

/* Of a piece and the next, which is unique more often. */
static uint64_t key_at(const struct pk_piece *pieces, struct range range, uint32_t at) {
    uint64_t next = at + 1 < range.count ? pk_features_hash(&pieces[range.items[at + 1]].features) : 0;
    return pk_token_mix(pk_features_hash(&pieces[range.items[at]].features), next);
}

/* To the place in the range plus one, or to UINT64_MAX if the key repeats. */
static bool index_keys(const struct pk_piece *pieces, struct range range, struct pk_map *places) {
    for (uint32_t i = 0; i < range.count; i++) {
        uint64_t *place = pk_map_at(places, key_at(pieces, range, i));
        if (!place) return false;
        *place = *place ? UINT64_MAX : i + 1;
    }
    return true;
}

struct anchor {
    uint32_t old, new;
    const struct anchor *previous;
};

/* Sets `*last` to the end of the longest chain of unique pairs that rises on both sides. */
static bool chain_anchors(struct aligner *a, struct range old, const struct pk_map *in_old,
                          const struct pk_map *in_new, const struct anchor **last) {
    struct anchor *anchors = pk_arena_array(&a->arena, struct anchor, old.count);
    const struct anchor **ends = pk_arena_array(&a->arena, const struct anchor *, old.count); // by length
    if (!anchors || !ends) return false;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < old.count; i++) {
        uint64_t key = key_at(a->old, old, i), found = pk_map_get(in_new, key);
        if (!found || found == UINT64_MAX || pk_map_get(in_old, key) == UINT64_MAX) continue;
        uint32_t low = 0, high = longest;
        while (low < high) {
            uint32_t middle = (low + high) / 2;
            if (ends[middle]->new < found - 1)
                low = middle + 1;
            else
                high = middle;
        }
        anchors[i] = (struct anchor){i, (uint32_t)found - 1, low ? ends[low - 1] : NULL};
        ends[low] = &anchors[i];
        longest = PK_MAX(longest, low + 1);
    }
    *last = longest ? ends[longest - 1] : NULL;
    return true;
}

/* What is still too large between two anchors stays without partners. */
static bool align_between_anchors(struct aligner *a, struct range old, struct range new) {
    struct pk_map in_old = {0}, in_new = {0};
    const struct anchor *anchor = NULL;
    bool ok = index_keys(a->old, old, &in_old) && index_keys(a->new, new, &in_new);
    if (ok) ok = chain_anchors(a, old, &in_old, &in_new, &anchor);
    pk_map_deinit(&in_old);
    pk_map_deinit(&in_new);
    for (; ok && anchor; anchor = anchor->previous) {
        struct range old_gap = slice(old, anchor->old + 1, old.count);
        struct range new_gap = slice(new, anchor->new + 1, new.count);
        if (is_small(old_gap, new_gap)) ok = align_exactly(a, old_gap, new_gap);
        pair(a, old.items[anchor->old], new.items[anchor->new]);
        old.count = anchor->old;
        new.count = anchor->new;
    }
    if (!ok) return false;
    return is_small(old, new) ? align_exactly(a, old, new) : true;
}

/* ---- Passes ---- */

static struct range list_unpaired(struct pk_arena *arena, struct pk_pieces pieces) {
    uint32_t *items = pk_arena_array(arena, uint32_t, pieces.count), count = 0;
    for (uint32_t i = 0; items && i < pieces.count; i++)
        if (pieces.items[i].partner == PK_NO_ID) items[count++] = i;
    return (struct range){items, count};
}

bool pk_align(struct pk_pieces old, struct pk_pieces new, int least_likeness) {
    struct aligner a = {old.items, new.items, least_likeness, {0}};
    bool ok = true;
    for (unsigned pass = 0; ok && pass <= MOVED_PASSES; pass++) {
        struct range old_left = list_unpaired(&a.arena, old), new_left = list_unpaired(&a.arena, new);
        ok = old_left.items && new_left.items;
        if (!ok || !old_left.count || !new_left.count) break;
        ok = is_small(old_left, new_left) ? align_exactly(&a, old_left, new_left)
                                          : align_between_anchors(&a, old_left, new_left);
        a.least_likeness = PK_MAX(least_likeness, MOVED_LIKENESS);
    }
    pk_arena_deinit(&a.arena);
    return ok;
}

static int64_t shift_of(const struct pk_piece *piece, struct pk_pieces new) {
    return new.items[piece->partner].position - piece->position;
}

bool pk_interpolate(struct pk_pieces old, struct pk_pieces new, int64_t position, int64_t *moved) {
    uint32_t after = 0;
    for (uint32_t high = old.count; after < high;) {
        uint32_t middle = (after + high) / 2;
        if (old.items[middle].position <= position)
            after = middle + 1;
        else
            high = middle;
    }
    uint32_t before = after; // one past that piece
    for (; before && old.items[before - 1].partner == PK_NO_ID; before--)
        if (after - before > MAX_NEIGHBOUR_DISTANCE) return false;
    for (; after < old.count && old.items[after].partner == PK_NO_ID; after++)
        if (after - before > MAX_NEIGHBOUR_DISTANCE) return false;
    int64_t shift = before ? shift_of(&old.items[before - 1], new) : 0;
    *moved = position + shift;
    if (before && old.items[before - 1].position == position) return true;
    if (after < old.count) return shift_of(&old.items[after], new) == shift;
    return new.count && new.items[new.count - 1].position - old.items[old.count - 1].position == shift;
}
