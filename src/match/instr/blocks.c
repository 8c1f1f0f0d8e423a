/* Pairs the blocks of two versions of a function. First come those whose code, with that of their
 * surroundings, is unique on both sides. Pairs then spread to the neighbours that look alike, and what is
 * left is aligned in the order of its addresses. */
#include "match/instr/host.h"

enum {
    MAX_RADIUS = 3,
    LEAST_LONE_TOKENS = 4, /* for a block to be known without its surroundings */
    MAX_FAN = 8,           /* the cases of a switch are left to the alignment */
    LEAST_LIKENESS = 60,
    LEAST_NEIGHBOUR_SCORE = 55,
    SCORE_PER_PAIRED_NEIGHBOUR = 20,
};

#define SEVERAL UINT64_MAX

struct pairer {
    struct pk_host *old, *new;
    uint32_t *queue; /* old blocks, in the order in which they were paired */
    uint32_t n_queued, n_spread;
};

static uint32_t partner_of(const struct pk_host *host, uint32_t block) {
    return host->pieces.items[block].partner;
}

static void pair(struct pairer *p, uint32_t old, uint32_t new) {
    p->old->pieces.items[old].partner = new;
    p->new->pieces.items[new].partner = old;
    p->queue[p->n_queued++] = old;
}

static bool is_empty(const struct pk_host *host, uint32_t block) {
    return pk_host_skip_empty(host, block) != block;
}

/* ---- Unique blocks ---- */

/* A row for each radius, with a hash for each block. NULL when memory is out. */
static uint64_t *hash_surroundings(struct pk_host *host) {
    size_t n = host->n_blocks;
    uint64_t *rows = pk_arena_array(&host->arena, uint64_t, (MAX_RADIUS + 1) * n);
    if (!rows) return NULL;
    for (size_t b = PK_FIRST_BLOCK; b < n; b++)
        rows[b] = pk_token_mix(host->nodes[b].hash, pk_features_hash(&host->pieces.items[b].features));
    for (uint64_t *inner = rows; inner < rows + MAX_RADIUS * n; inner += n) {
        for (size_t b = PK_FIRST_BLOCK; b < n; b++) {
            uint64_t hash = inner[b];
            for (enum pk_way way = PK_OUT; way <= PK_IN; way++) {
                struct pk_block_list list = host->nodes[b].neighbours[way];
                for (uint32_t i = 0; i < list.count; i++) hash += pk_token_mix(way, inner[list.items[i]]);
            }
            inner[n + b] = hash;
        }
    }
    return rows;
}

static bool index_hashes(const struct pk_host *host, const uint64_t *hashes, struct pk_map *blocks) {
    for (uint32_t b = PK_FIRST_BLOCK; b < host->n_blocks; b++) {
        if (is_empty(host, b)) continue;
        uint64_t *block = pk_map_at(blocks, hashes[b]);
        if (!block) return false;
        *block = *block ? SEVERAL : b;
    }
    return true;
}

static bool pair_unique(struct pairer *p, const uint64_t *old_hashes, const uint64_t *new_hashes,
                        uint32_t least_tokens) {
    struct pk_map in_old = {0}, in_new = {0};
    bool ok = index_hashes(p->old, old_hashes, &in_old) && index_hashes(p->new, new_hashes, &in_new);
    for (uint32_t b = PK_FIRST_BLOCK; ok && b < p->old->n_blocks; b++) {
        if (partner_of(p->old, b) != PK_NO_ID || p->old->nodes[b].n_tokens < least_tokens) continue;
        uint64_t other = pk_map_get(&in_new, old_hashes[b]);
        if (pk_map_get(&in_old, old_hashes[b]) != b || !other || other == SEVERAL) continue;
        if (partner_of(p->new, (uint32_t)other) == PK_NO_ID) pair(p, b, (uint32_t)other);
    }
    pk_map_deinit(&in_old);
    pk_map_deinit(&in_new);
    return ok;
}

/* ---- Neighbours ---- */

static bool lists(struct pk_block_list list, uint32_t block) {
    for (uint32_t i = 0; i < PK_MIN(list.count, MAX_FAN); i++)
        if (list.items[i] == block) return true;
    return false;
}

static int score_of(const struct pairer *p, uint32_t old, uint32_t new) {
    int score = pk_likeness(&p->old->pieces.items[old].features, &p->new->pieces.items[new].features);
    for (enum pk_way way = PK_OUT; way <= PK_IN; way++) {
        struct pk_block_list around = p->old->nodes[old].neighbours[way];
        bool is_supported = false;
        for (uint32_t i = 0; i < PK_MIN(around.count, MAX_FAN); i++)
            is_supported |= lists(p->new->nodes[new].neighbours[way], partner_of(p->old, around.items[i]));
        score += is_supported ? SCORE_PER_PAIRED_NEIGHBOUR : 0;
    }
    return score;
}

/* Pairs the two that are most alike, unless that is a tie. Returns whether it did. */
static bool pair_best(struct pairer *p, struct pk_block_list olds, struct pk_block_list news, int least) {
    uint32_t best_old = PK_NO_ID, best_new = PK_NO_ID;
    int best = least - 1;
    bool is_tie = false;
    for (uint32_t i = 0; i < olds.count; i++) {
        for (uint32_t j = 0; j < news.count && partner_of(p->old, olds.items[i]) == PK_NO_ID; j++) {
            uint32_t old = olds.items[i], new = news.items[j];
            if (partner_of(p->new, new) != PK_NO_ID) continue;
            int score = score_of(p, old, new);
            if (score > best)
                best = score, best_old = old, best_new = new, is_tie = false;
            else if (score == best)
                is_tie |= (old == best_old) != (new == best_new);
        }
    }
    if (best_old == PK_NO_ID || is_tie) return false;
    pair(p, best_old, best_new);
    return true;
}

static void spread(struct pairer *p, int least) {
    for (p->n_spread = 0; p->n_spread < p->n_queued; p->n_spread++) {
        uint32_t old = p->queue[p->n_spread], new = partner_of(p->old, old);
        for (enum pk_way way = PK_OUT; way <= PK_IN; way++) {
            struct pk_block_list olds = p->old->nodes[old].neighbours[way],
                                 news = p->new->nodes[new].neighbours[way];
            if (olds.count > MAX_FAN || news.count > MAX_FAN) continue;
            while (pair_best(p, olds, news, least)) continue;
        }
    }
}

/* ---- The rest ---- */

static void hide_empty(struct pk_host *host, uint32_t partner) {
    for (uint32_t b = PK_FIRST_BLOCK; b < host->n_blocks; b++)
        if (is_empty(host, b)) host->pieces.items[b].partner = partner;
}

static bool align_rest(struct pairer *p) {
    hide_empty(p->old, PK_BLOCK_OUTSIDE);
    hide_empty(p->new, PK_BLOCK_OUTSIDE);
    if (!pk_align(p->old->pieces, p->new->pieces, LEAST_LIKENESS)) return false;
    hide_empty(p->old, PK_NO_ID);
    hide_empty(p->new, PK_NO_ID);
    p->n_queued = 0;
    for (uint32_t b = 0; b < p->old->n_blocks; b++)
        if (partner_of(p->old, b) != PK_NO_ID) p->queue[p->n_queued++] = b;
    return true;
}

/* An empty block is known by the edge that it sits on. */
static void pair_empty(struct pairer *p) {
    for (uint32_t next = 0; next < p->n_queued; next++) {
        uint32_t from = p->queue[next];
        struct pk_block_list olds = p->old->nodes[from].adjacent[PK_OUT];
        struct pk_block_list news = p->new->nodes[partner_of(p->old, from)].adjacent[PK_OUT];
        for (uint32_t i = 0; i < olds.count; i++) {
            uint32_t old = olds.items[i], target = partner_of(p->old, pk_host_skip_empty(p->old, old));
            for (uint32_t j = 0;
                 j < news.count && partner_of(p->old, old) == PK_NO_ID && is_empty(p->old, old); j++) {
                uint32_t new = news.items[j];
                if (partner_of(p->new, new) == PK_NO_ID && pk_host_skip_empty(p->new, new) == target)
                    pair(p, old, new);
            }
        }
    }
}

bool pk_hosts_pair_blocks(struct pk_host *old, struct pk_host *new) {
    struct pairer p = {old, new, pk_arena_array(&old->arena, uint32_t, old->n_blocks), 0, 0};
    const uint64_t *old_hashes = hash_surroundings(old), *new_hashes = hash_surroundings(new);
    if (!p.queue || !old_hashes || !new_hashes) return false;
    pair(&p, PK_BLOCK_OUTSIDE, PK_BLOCK_OUTSIDE);
    pair(&p, PK_BLOCK_SWITCH, PK_BLOCK_SWITCH);
    for (size_t radius = MAX_RADIUS + 1; radius-- > 0;) {
        if (!pair_unique(&p, old_hashes + radius * old->n_blocks, new_hashes + radius * new->n_blocks,
                         radius ? 0 : LEAST_LONE_TOKENS))
            return false;
        spread(&p, PK_ALIKE + SCORE_PER_PAIRED_NEIGHBOUR);
    }
    spread(&p, PK_ALIKE);
    spread(&p, LEAST_LIKENESS + SCORE_PER_PAIRED_NEIGHBOUR);
    if (!align_rest(&p)) return false;
    spread(&p, LEAST_NEIGHBOUR_SCORE);
    pair_empty(&p);
    return true;
}
