/* The old counters give the count of every block of the old machine code. Those counts go to the blocks of
 * the new code that look the same, a flow is fitted to them, and the new counters are read off that flow. So
 * it does not matter which edges the compiler chose to count, and the result is consistent. */
#include "match/instr/infer.h"

#include "match/instr/host.h"

enum {
    LEAST_COUNTER_LIKENESS = 40,
    LEAST_PLACED_PERCENT = 50, /* of the old weight */
    LEAST_KNOWN_PERCENT = 10,  /* of the new counters; guesses for the rest do better than no profile */
};

/* One version of the function. */
struct side {
    struct pk_host host;
    struct pk_pieces counters;
    uint32_t *first_mentions; /* by block, and one past the last */
    uint32_t *n_paired;       /* by counter: its mentions in blocks that have partners */
    uint32_t *n_steps;        /* and those that have a step */
};

struct inferrer {
    struct pk_inference *inference;
    struct side old, new;
    struct pk_arena arena;
};

static uint32_t block_partner(const struct side *side, uint32_t block) {
    return side->host.pieces.items[block].partner;
}

/* ---- Pairing counters ---- */

static bool index_mentions(struct side *side, struct pk_arena *arena) {
    const struct pk_host *host = &side->host;
    uint32_t n_counters = host->function->n_counters;
    side->counters = (struct pk_pieces){pk_arena_array(arena, struct pk_piece, n_counters), n_counters};
    side->first_mentions = pk_arena_array(arena, uint32_t, (size_t)host->n_blocks + 1);
    side->n_paired = pk_arena_array(arena, uint32_t, n_counters);
    side->n_steps = pk_arena_array(arena, uint32_t, n_counters);
    if (!side->counters.items || !side->first_mentions || !side->n_paired || !side->n_steps) return false;
    for (uint32_t k = 0; k < n_counters; k++)
        side->counters.items[k] = (struct pk_piece){.position = k, .partner = PK_NO_ID};
    for (size_t i = 0; i < host->mentions.count; i++) {
        const struct pk_mention *m = &host->mentions.items[i];
        side->first_mentions[m->block + 1]++;
        side->n_steps[m->counter] += m->step != 0;
        side->n_paired[m->counter] += block_partner(side, m->block) != PK_NO_ID;
        pk_features_join(&side->counters.items[m->counter].features,
                         &host->pieces.items[pk_host_skip_empty(host, m->block)].features);
    }
    for (uint32_t b = 0; b < host->n_blocks; b++) side->first_mentions[b + 1] += side->first_mentions[b];
    return true;
}

struct mention_list {
    const struct pk_mention *items;
    uint32_t count;
};

static struct mention_list mentions_in(const struct side *side, uint32_t block, bool with_steps) {
    struct mention_list list = {0};
    for (uint32_t i = side->first_mentions[block]; i < side->first_mentions[block + 1]; i++) {
        const struct pk_mention *m = &side->host.mentions.items[i];
        if ((m->step != 0) != with_steps) continue;
        if (list.count++ == 0) list.items = m;
    }
    return list;
}

/* Paired blocks that mention as many counters vote for pairing those in order. */
static bool cast_votes(struct inferrer *f, struct mention_list olds, struct mention_list news,
                       struct pk_map *votes) {
    for (uint32_t i = 0; olds.count == news.count && i < olds.count; i++) {
        uint32_t old = olds.items[i].counter, new = news.items[i].counter;
        uint64_t *n_votes = pk_map_at(votes, (uint64_t)old << 32 | new);
        if (!n_votes) return false;
        if (2 * ++*n_votes <= PK_MAX(f->old.n_paired[old], f->new.n_paired[new])) continue;
        if (f->old.counters.items[old].partner != PK_NO_ID || f->new.counters.items[new].partner != PK_NO_ID)
            continue;
        f->old.counters.items[old].partner = new;
        f->new.counters.items[new].partner = old;
    }
    return true;
}

static bool pair_by_blocks(struct inferrer *f) {
    struct pk_map votes = {0};
    bool ok = true;
    for (uint32_t old = PK_FIRST_BLOCK; ok && old < f->old.host.n_blocks; old++) {
        uint32_t new = block_partner(&f->old, old);
        for (int with_steps = 0; ok && new != PK_NO_ID && with_steps < 2; with_steps++)
            ok = cast_votes(f, mentions_in(&f->old, old, with_steps), mentions_in(&f->new, new, with_steps),
                            &votes);
    }
    pk_map_deinit(&votes);
    return ok;
}

static bool is_found_again(const struct side *side, uint32_t counter) {
    return side->n_paired[counter] || side->counters.items[counter].partner != PK_NO_ID;
}

/* Whether one block has the counter's value. Unrolling spreads it over several. */
static bool is_of_one_block(const struct side *side, uint32_t counter) {
    return side->host.is_plain[counter] && side->n_steps[counter] == 1;
}

static bool is_free(struct pk_pieces counters, int64_t counter) {
    return counter >= 0 && counter < counters.count && counters.items[counter].partner == PK_NO_ID;
}

static void pair_counters(const struct inferrer *f, uint32_t old, uint32_t new) {
    f->old.counters.items[old].partner = new;
    f->new.counters.items[new].partner = old;
}

/* Where a loop's count was computed and now is counted, nothing looks alike. Its counter is then the next one
 * that is otherwise unexplained. */
static void pair_computed(const struct inferrer *f) {
    uint32_t next = 0;
    for (uint32_t k = 0; k < f->old.counters.count; k++) {
        bool is_computed = is_free(f->old.counters, k) && !f->old.host.is_plain[k];
        if (is_computed && is_free(f->new.counters, next) && !is_found_again(&f->new, next))
            pair_counters(f, k, next);
        if (!is_free(f->old.counters, k)) next = f->old.counters.items[k].partner + 1;
    }
}

/* The flow says little of counters that are loose or spread, so they go by their order among the others. */
static bool pair_by_order(struct inferrer *f) {
    struct pk_pieces old = f->old.counters, new = f->new.counters;
    bool *was_paired = pk_arena_array(&f->arena, bool, old.count);
    if (!was_paired) return false;
    for (uint32_t k = 0; k < old.count; k++) {
        int64_t moved;
        was_paired[k] = !is_free(old, k);
        if (!was_paired[k] && pk_interpolate(old, new, k, &moved) && is_free(new, moved))
            pair_counters(f, k, (uint32_t)moved);
    }
    if (!pk_align(old, new, LEAST_COUNTER_LIKENESS)) return false;
    pair_computed(f);
    for (uint32_t k = 0; k < old.count; k++) {
        uint32_t other = old.items[k].partner;
        if (was_paired[k] || other == PK_NO_ID) continue;
        if (is_of_one_block(&f->old, k) && is_of_one_block(&f->new, other) && f->new.n_paired[other])
            old.items[k].partner = new.items[other].partner = PK_NO_ID;
    }
    return true;
}

static bool is_sure(const struct inferrer *f) {
    uint64_t weight = 0, n_known = 0;
    for (uint32_t k = 0; k < f->old.counters.count; k++) {
        if (f->inference->old_counters[k] > PK_MAX_FLOW) return false;
        weight += f->inference->old_counters[k];
        if (is_found_again(&f->old, k)) f->inference->placed_weight += f->inference->old_counters[k];
    }
    for (uint32_t k = 0; k < f->new.counters.count; k++) n_known += is_found_again(&f->new, k);
    return 100 * (double)f->inference->placed_weight >= LEAST_PLACED_PERCENT * (double)weight &&
           100 * n_known >= LEAST_KNOWN_PERCENT * (uint64_t)f->new.counters.count;
}

/* ---- Counts ---- */

/* A block that is new on an edge between paired blocks has the count of the old edge. */
static bool wish_for_edges(struct inferrer *f, struct pk_wish *wishes) {
    const struct pk_host *old = &f->old.host, *new = &f->new.host;
    struct pk_map edges = {0}; // to their counts plus one
    bool ok = true;
    for (size_t i = 0; ok && i < old->graph.arrows.count; i++) {
        const struct pk_arrow *arrow = &old->graph.arrows.items[i];
        if (arrow->kind == PK_ARROW_POSSIBLE) continue;
        ok = pk_map_put(&edges, (uint64_t)arrow->from << 32 | pk_host_skip_empty(old, arrow->to),
                        arrow->count + 1);
    }
    for (uint32_t b = PK_FIRST_BLOCK; ok && b < new->n_blocks; b++) {
        struct pk_block_list before = new->nodes[b].adjacent[PK_IN];
        if (wishes[b].firmness != PK_NO_WISH || before.count != 1 || before.items[0] == PK_BLOCK_SWITCH)
            continue;
        uint64_t from = block_partner(&f->new, before.items[0]);
        uint64_t count = pk_map_get(&edges, from << 32 | block_partner(&f->new, pk_host_skip_empty(new, b)));
        if (count) wishes[b] = (struct pk_wish){count - 1, PK_CARRIED_OVER};
    }
    pk_map_deinit(&edges);
    return ok;
}

/* A count of 0 would make new code cold, so it gets a modest share of the code before it. */
static void guess_rest(const struct pk_host *host, struct pk_wish *wishes) {
    enum {
        DAMPING = 4
    };
    for (uint32_t b = PK_FIRST_BLOCK; b < host->n_blocks; b++) {
        if (wishes[b].firmness != PK_NO_WISH) continue;
        struct pk_block_list before = host->nodes[b].adjacent[PK_IN];
        wishes[b].firmness = PK_GUESSED;
        for (uint32_t i = 0; i < before.count; i++) {
            uint32_t from = before.items[i];
            uint64_t n_ways = host->nodes[from].adjacent[PK_OUT].count;
            if (n_ways > 1 && wishes[from].firmness == PK_CARRIED_OVER) n_ways *= DAMPING;
            wishes[b].count = PK_MIN(wishes[b].count + wishes[from].count / PK_MAX(n_ways, 1), PK_MAX_FLOW);
        }
    }
}

static struct pk_wish *make_wishes(struct inferrer *f) {
    struct pk_wish *wishes = pk_arena_array(&f->arena, struct pk_wish, f->new.host.n_blocks);
    if (!wishes) return NULL;
    for (uint32_t b = 0; b < f->new.host.n_blocks; b++) {
        uint32_t old = block_partner(&f->new, b);
        if (old != PK_NO_ID)
            wishes[b] = (struct pk_wish){f->old.host.graph.blocks.items[old].count, PK_CARRIED_OVER};
    }
    if (!wish_for_edges(f, wishes)) return NULL;
    guess_rest(&f->new.host, wishes);
    return wishes;
}

static bool is_close(uint64_t a, uint64_t b) {
    return PK_MAX(a, b) - PK_MIN(a, b) <= a / 64;
}

/* Fills `counters` if it sets `*is_solved`. */
static bool carry_counts(struct inferrer *f, uint64_t *counters, bool *is_solved) {
    const uint64_t *measured = f->inference->old_counters;
    struct pk_host *old = &f->old.host, *new = &f->new.host;
    uint64_t *explained = pk_arena_array(&f->arena, uint64_t, f->old.counters.count);
    uint64_t *values = pk_arena_array(&f->arena, uint64_t, f->new.counters.count);
    if (!explained || !values) return false;
    if (!pk_host_fit_flow(old, measured, NULL, is_solved)) return false;
    if (!*is_solved) return true;
    pk_host_read_counters(old, explained);
    for (uint32_t k = 0; k < f->new.counters.count; k++) {
        uint32_t partner = f->new.counters.items[k].partner;
        values[k] = partner == PK_NO_ID ? PK_UNKNOWN_VALUE : measured[partner];
    }
    const struct pk_wish *wishes = make_wishes(f);
    if (!wishes || !pk_host_fit_flow(new, values, wishes, is_solved)) return false;
    pk_host_read_counters(new, counters);
    for (size_t i = 0; i < new->mentions.count; i++) {
        const struct pk_mention *m = &new->mentions.items[i];
        // Most such counters are of a condition, which holds in some of the block's runs.
        if (!new->is_plain[m->counter]) counters[m->counter] += new->graph.blocks.items[m->block].count / 2;
    }
    for (uint32_t k = 0; k < f->new.counters.count; k++) {
        uint32_t partner = f->new.counters.items[k].partner;
        if (partner == PK_NO_ID) continue;
        // Where the flow could not explain the old value, it is no guide to the new one.
        bool is_explained = !old->is_plain[partner] || is_close(measured[partner], explained[partner]);
        if (!new->is_plain[k] || !is_explained) counters[k] = measured[partner];
    }
    return true;
}

/* ---- Values ---- */

static void pair_sites_by_blocks(const struct inferrer *f, enum pk_value_kind kind, uint32_t *old_sites,
                                 bool *is_taken) {
    const struct pk_host *old = &f->old.host, *new = &f->new.host;
    for (size_t i = 0; i < new->value_sites.count; i++) {
        const struct pk_value_site *site = &new->value_sites.items[i];
        for (size_t j = 0;
             site->kind == kind && old_sites[site->index] == PK_NO_SITE && j < old->value_sites.count; j++) {
            const struct pk_value_site *other = &old->value_sites.items[j];
            if (other->kind != kind || other->block != block_partner(&f->new, site->block) ||
                is_taken[other->index])
                continue;
            old_sites[site->index] = other->index;
            is_taken[other->index] = true;
        }
    }
}

static bool carry_sites(struct inferrer *f, enum pk_value_kind kind, struct pk_arena *lasting) {
    uint32_t n_old = f->inference->old->n_sites[kind], n_new = f->inference->new->n_sites[kind];
    uint32_t *old_sites = pk_arena_array(lasting, uint32_t, n_new);
    bool *is_taken = pk_arena_array(&f->arena, bool, n_old);
    if (!old_sites || !is_taken) return false;
    for (uint32_t i = 0; i < n_new; i++) old_sites[i] = PK_NO_SITE;
    pair_sites_by_blocks(f, kind, old_sites, is_taken);
    for (uint32_t i = 0; n_old == n_new && i < n_new; i++)
        if (old_sites[i] == PK_NO_SITE && !is_taken[i]) old_sites[i] = i;
    f->inference->change->n_sites[kind] = n_new;
    f->inference->change->old_sites[kind] = old_sites;
    return true;
}

static bool infer(struct inferrer *f, struct pk_arena *lasting) {
    struct pk_instr_change *change = f->inference->change;
    if (!pk_hosts_pair_blocks(&f->old.host, &f->new.host)) return false;
    if (!index_mentions(&f->old, &f->arena) || !index_mentions(&f->new, &f->arena)) return false;
    if (!pair_by_blocks(f) || !pair_by_order(f)) return false;
    if (!is_sure(f)) return true;
    uint64_t *counters = pk_arena_array(lasting, uint64_t, f->new.counters.count);
    bool is_solved;
    if (!counters || !carry_counts(f, counters, &is_solved)) return false;
    if (!is_solved) return true;
    for (enum pk_value_kind kind = 0; kind < PK_VALUE_KINDS; kind++)
        if (!carry_sites(f, kind, lasting)) return false;
    change->counters = counters;
    change->n_counters = f->new.counters.count;
    change->hash = f->inference->new->hash;
    return true;
}

bool pk_infer_counts(struct pk_inference *inference, struct pk_arena *arena, struct pk_error *err) {
    struct inferrer f = {.inference = inference};
    bool with_columns = inference->old_build->program->dwarf && inference->new_build->program->dwarf;
    bool ok = pk_host_read(&f.old.host, inference->old_build, inference->old, with_columns, err);
    if (ok) ok = pk_host_read(&f.new.host, inference->new_build, inference->new, with_columns, err);
    if (ok && !infer(&f, arena)) ok = pk_fail_nomem(err);
    pk_host_deinit(&f.old.host);
    pk_host_deinit(&f.new.host);
    pk_arena_deinit(&f.arena);
    return ok;
}
