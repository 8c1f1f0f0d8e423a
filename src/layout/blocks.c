/* The greedy search of "Improved Basic Block Reordering" (Newell and Pupyrev, 2020).
 *
 * A branch scores its count if it falls through, and a little if it is short. Each block starts as a chain of
 * its own. The two chains whose joining raises the score most are joined, until no joining helps. One of the
 * two may be cut for that, which is how a loop gets rotated, or a block gets into the middle of a chain. */
#include "layout/blocks.h"

#include "base/num.h"
#include "base/sort.h"

enum {
    FORWARD_REACH_BYTES = 1024,
    BACKWARD_REACH_BYTES = 640,
    MAX_BLOCKS_TO_CUT = 128, // in a longer chain, trying the cuts costs more than it finds
};
#define SHORT_JUMP_SCORE 0.1

/* A joining has three pieces: the two halves of the chain that is cut, and the other chain. */
enum piece {
    FRONT,
    BACK,
    GUEST,
    N_PIECES
};

/* The first is for an uncut chain too. */
static const enum piece arrangements[][N_PIECES] = {
    {FRONT, GUEST, BACK},
    {BACK, FRONT, GUEST},
    {GUEST, BACK, FRONT},
};

struct joining {
    uint32_t host, guest; /* chains */
    uint32_t cut;         /* how many of the host's blocks are its front */
    const enum piece *arrangement;
    double gain;
};

struct chain {
    PK_VEC(uint32_t) blocks; /* none, once it has joined another */
    PK_VEC(uint32_t) edges;  /* all that touch it */
    struct joining best;
    uint32_t best_found_at, changed_at; /* as numbers of joinings so far */
};

struct place {
    uint32_t chain, index;
    uint64_t offset; /* in bytes from the chain's start */
};

struct search {
    const struct pk_layout_graph *graph;
    struct chain *chains;
    struct pk_layout_node *totals; /* the size and heat of each chain */
    struct place *places;          /* of each block */
    uint32_t n_joinings;
    PK_VEC(struct pk_keyed) crossings; /* of one chain: from another chain to an edge between the two */
};

/* ---- Scoring ---- */

static double score(const struct search *s, struct pk_layout_edge edge, uint64_t source, uint64_t target) {
    uint64_t end = source + s->graph->nodes.items[edge.from].size_bytes;
    if (end == target) return (double)edge.count;
    double distance = (double)(end < target ? target - end : end - target);
    double reach = end < target ? FORWARD_REACH_BYTES : BACKWARD_REACH_BYTES;
    return distance < reach ? SHORT_JUMP_SCORE * (double)edge.count * (1 - distance / reach) : 0;
}

static enum piece piece_of(const struct search *s, const struct joining *joining, uint32_t block) {
    if (s->places[block].chain == joining->guest) return GUEST;
    return s->places[block].index < joining->cut ? FRONT : BACK;
}

/* What to add to a block's offset in its chain, by piece, to get its offset after the joining. */
static void find_shifts(const struct search *s, const struct joining *joining, uint64_t shifts[N_PIECES]) {
    const struct chain *host = &s->chains[joining->host];
    uint64_t host_size = s->totals[joining->host].size_bytes;
    bool is_cut = joining->cut < host->blocks.count;
    uint64_t front_size = is_cut ? s->places[host->blocks.items[joining->cut]].offset : host_size;
    const uint64_t sizes[] = {front_size, host_size - front_size, s->totals[joining->guest].size_bytes};
    uint64_t start = 0;
    for (int i = 0; i < N_PIECES; i++) {
        enum piece piece = joining->arrangement[i];
        shifts[piece] = piece == BACK ? start - front_size : start;
        start += sizes[piece];
    }
}

static double score_after(const struct search *s, const struct joining *joining, const uint64_t *shifts,
                          struct pk_layout_edge edge) {
    uint64_t source = s->places[edge.from].offset + shifts[piece_of(s, joining, edge.from)];
    uint64_t target = s->places[edge.to].offset + shifts[piece_of(s, joining, edge.to)];
    return score(s, edge, source, target);
}

/* What the cut does to the host's own branches. */
static double gain_across_cut(const struct search *s, const struct joining *joining, const uint64_t *shifts) {
    const struct chain *host = &s->chains[joining->host];
    double gain = 0;
    for (size_t i = 0; i < host->edges.count; i++) {
        struct pk_layout_edge edge = s->graph->edges.items[host->edges.items[i]];
        struct place from = s->places[edge.from], to = s->places[edge.to];
        if (from.chain != to.chain) continue;
        if ((from.index < joining->cut) == (to.index < joining->cut)) continue;
        gain += score_after(s, joining, shifts, edge) - score(s, edge, from.offset, to.offset);
    }
    return gain;
}

/* ---- Finding a chain's best joining ---- */

/* The edges between two chains. */
struct border {
    const struct pk_keyed *crossings;
    size_t count;
};

static void try_joining(const struct search *s, struct border border, struct joining joining,
                        struct joining *best) {
    uint32_t entry_chain = s->places[0].chain;
    bool moves_entry = entry_chain == joining.host || entry_chain == joining.guest;
    if (moves_entry && piece_of(s, &joining, 0) != joining.arrangement[0]) return;

    uint64_t shifts[N_PIECES];
    find_shifts(s, &joining, shifts);
    for (size_t i = 0; i < border.count; i++)
        joining.gain += score_after(s, &joining, shifts, s->graph->edges.items[border.crossings[i].value]);
    if (joining.cut < s->chains[joining.host].blocks.count)
        joining.gain += gain_across_cut(s, &joining, shifts);
    if (joining.gain > best->gain) *best = joining;
}

/* A cut can help only where it lets a branch between the two chains fall through. */
static void try_host(const struct search *s, struct border border, uint32_t host, uint32_t guest,
                     struct joining *best) {
    uint32_t n_blocks = (uint32_t)s->chains[host].blocks.count;
    try_joining(s, border, (struct joining){host, guest, n_blocks, arrangements[0], 0}, best);
    if (n_blocks > MAX_BLOCKS_TO_CUT) return;
    for (size_t i = 0; i < border.count; i++) {
        struct pk_layout_edge edge = s->graph->edges.items[border.crossings[i].value];
        struct place from = s->places[edge.from], to = s->places[edge.to];
        bool leaves_host = from.chain == host;
        bool meets_guests_end = leaves_host ? to.index == 0 : from.index + 1 == s->chains[guest].blocks.count;
        uint32_t cut = leaves_host ? from.index + 1 : to.index;
        if (!meets_guests_end || cut == 0 || cut == n_blocks) continue;
        for (size_t a = 0; a < PK_COUNT_OF(arrangements); a++)
            try_joining(s, border, (struct joining){host, guest, cut, arrangements[a], 0}, best);
    }
}

static bool find_best(struct search *s, uint32_t number) {
    struct chain *chain = &s->chains[number];
    s->crossings.count = 0;
    for (size_t i = 0; i < chain->edges.count; i++) {
        struct pk_layout_edge edge = s->graph->edges.items[chain->edges.items[i]];
        uint32_t from = s->places[edge.from].chain, to = s->places[edge.to].chain;
        struct pk_keyed crossing = {from == number ? to : from, chain->edges.items[i]};
        if (from != to && !pk_vec_push(&s->crossings, crossing)) return false;
    }
    if (!pk_sort_keyed(s->crossings.items, s->crossings.count)) return false;

    chain->best = (struct joining){0};
    chain->best_found_at = s->n_joinings;
    for (size_t first = 0, end = 0; first < s->crossings.count; first = end) {
        uint32_t other = (uint32_t)s->crossings.items[first].key;
        while (end < s->crossings.count && s->crossings.items[end].key == other) end++;
        struct border border = {s->crossings.items + first, end - first};
        try_host(s, border, number, other, &chain->best);
        try_host(s, border, other, number, &chain->best);
    }
    return true;
}

/* ---- Joining ---- */

static bool take_edges(struct search *s, uint32_t host, uint32_t guest) {
    const struct chain *from = &s->chains[guest];
    for (size_t i = 0; i < from->edges.count; i++) {
        struct pk_layout_edge edge = s->graph->edges.items[from->edges.items[i]];
        bool host_has_it = s->places[edge.from].chain == host || s->places[edge.to].chain == host;
        if (!host_has_it && !pk_vec_push(&s->chains[host].edges, from->edges.items[i])) return false;
    }
    return true;
}

static bool join(struct search *s, struct joining joining) {
    struct chain *host = &s->chains[joining.host], *guest = &s->chains[joining.guest];
    size_t n_blocks = host->blocks.count + guest->blocks.count;
    if (!take_edges(s, joining.host, joining.guest)) return false;
    uint32_t *blocks = malloc(n_blocks * sizeof *blocks);
    if (!blocks) return false;

    const uint32_t *starts[] = {host->blocks.items, host->blocks.items + joining.cut, guest->blocks.items};
    const size_t lengths[] = {joining.cut, host->blocks.count - joining.cut, guest->blocks.count};
    struct place place = {.chain = joining.host};
    for (int i = 0; i < N_PIECES; i++) {
        enum piece piece = joining.arrangement[i];
        for (size_t b = 0; b < lengths[piece]; b++) {
            uint32_t block = blocks[place.index] = starts[piece][b];
            s->places[block] = place;
            place.index++;
            place.offset += s->graph->nodes.items[block].size_bytes;
        }
    }
    free(host->blocks.items);
    host->blocks.items = blocks;
    host->blocks.count = host->blocks.capacity = n_blocks;
    s->totals[joining.host].size_bytes = place.offset;
    s->totals[joining.host].heat += s->totals[joining.guest].heat;

    pk_vec_deinit(&guest->blocks);
    pk_vec_deinit(&guest->edges);
    guest->best = (struct joining){0};
    host->changed_at = guest->changed_at = ++s->n_joinings;
    return find_best(s, joining.host);
}

/* A chain's best joining is not worked out again until it would be chosen. If its partner has changed by
 * then, the partner's own best joining has stood for the pair meanwhile. */
static bool join_all(struct search *s) {
    uint32_t n = (uint32_t)s->graph->nodes.count;
    for (uint32_t i = 0; i < n; i++)
        if (!find_best(s, i)) return false;
    for (;;) {
        uint32_t top = 0;
        for (uint32_t i = 1; i < n; i++)
            if (s->chains[i].best.gain > s->chains[top].best.gain) top = i;
        struct joining best = s->chains[top].best;
        if (!best.arrangement) return true; // no joining gains anything
        uint32_t changed_at = PK_MAX(s->chains[best.host].changed_at, s->chains[best.guest].changed_at);
        bool is_outdated = changed_at > s->chains[top].best_found_at;
        bool ok = is_outdated ? find_best(s, top) : join(s, best);
        if (!ok) return false;
    }
}

static bool start_chains(struct search *s) {
    for (uint32_t i = 0; i < s->graph->nodes.count; i++) {
        s->totals[i] = s->graph->nodes.items[i];
        s->places[i].chain = i;
        if (!pk_vec_push(&s->chains[i].blocks, i)) return false;
    }
    for (uint32_t i = 0; i < s->graph->edges.count; i++) {
        if (!pk_vec_push(&s->chains[s->graph->edges.items[i].from].edges, i)) return false;
        if (!pk_vec_push(&s->chains[s->graph->edges.items[i].to].edges, i)) return false;
    }
    return true;
}

static uint32_t *append_chain(uint32_t *order, const struct chain *chain) {
    for (size_t i = 0; i < chain->blocks.count; i++) *order++ = chain->blocks.items[i];
    return order;
}

static bool search(struct search *s, uint32_t *densest, uint32_t *order) {
    if (!start_chains(s)) return false;
    if (!join_all(s)) return false;
    if (!pk_layout_by_density(s->totals, s->graph->nodes.count, densest)) return false;
    uint32_t entry_chain = s->places[0].chain;
    order = append_chain(order, &s->chains[entry_chain]);
    for (size_t i = 0; i < s->graph->nodes.count; i++)
        if (densest[i] != entry_chain) order = append_chain(order, &s->chains[densest[i]]);
    return true;
}

bool pk_layout_blocks(struct pk_layout_graph *branches, uint32_t *order) {
    size_t n = branches->nodes.count;
    if (n == 0 || n > PK_LAYOUT_MAX_BLOCKS) {
        for (uint32_t i = 0; i < n; i++) order[i] = i;
        return true;
    }
    pk_layout_add_up_edges(branches);
    struct search s = {.graph = branches,
                       .chains = calloc(n, sizeof *s.chains),
                       .totals = calloc(n, sizeof *s.totals),
                       .places = calloc(n, sizeof *s.places)};
    uint32_t *densest = calloc(n, sizeof *densest);
    bool ok = s.chains && s.totals && s.places && densest;
    if (ok) ok = search(&s, densest, order);
    for (size_t i = 0; s.chains && i < n; i++) {
        pk_vec_deinit(&s.chains[i].blocks);
        pk_vec_deinit(&s.chains[i].edges);
    }
    free(s.chains);
    free(s.totals);
    free(s.places);
    free(densest);
    pk_vec_deinit(&s.crossings);
    return ok;
}
