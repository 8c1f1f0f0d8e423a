/* Aligns the lines or probes of two versions of a function, and then the discriminators within each line. */
#include "match/samples/plan.h"

#include "match/align.h"

enum {
    LEAST_LIKENESS = 45,
    LEAST_LIKENESS_IN_LINE = 25,
    LEAST_PLACED_PERCENT = 30, /* of a function's samples; with less it is not the function that it was */
};

/* The places of an outline, gathered by line. */
struct lines {
    struct pk_pieces pieces;
    const struct pk_place **firsts; /* of each piece, and one past the last */
};

struct planner {
    const struct pk_plans *plans;
    struct pk_plan *plan;
    const struct pk_outlines *source; /* of `old`: the old binary's, or else the profile's */
    const struct pk_outline *old;
    struct lines old_lines, new_lines;
    struct pk_move *moves; /* one for each place of `old` */
    struct pk_arena arena;
};

static bool has_old_binary(const struct planner *p) {
    return p->source->program != NULL;
}

/* Code that the optimiser made has line 0, and so lies before its function by the first line's number. */
static uint64_t lineless_site(const struct pk_outline *outline, uint64_t site) {
    return pk_sample_site(-outline->first_line & PK_SAMPLE_MAX_LINE, (uint32_t)site);
}

static bool is_lineless(const struct pk_plans *plans, const struct pk_plan *plan, uint64_t site) {
    if (plans->new.uses_probes || !plan->new || !plan->new->first_line) return false;
    return plan->old && plan->old->first_line && site == lineless_site(plan->old, site);
}

static bool gather_lines(struct planner *p, const struct pk_outline *outline, struct lines *lines) {
    lines->pieces = (struct pk_pieces){pk_arena_array(&p->arena, struct pk_piece, outline->n_places), 0};
    lines->firsts = pk_arena_array(&p->arena, const struct pk_place *, (size_t)outline->n_places + 1);
    if (!lines->pieces.items || !lines->firsts) return false;
    for (uint32_t i = 0; i < outline->n_places; i++) {
        const struct pk_place *place = &outline->places[i];
        if (i == 0 || place[-1].site >> 32 != place->site >> 32) {
            lines->firsts[lines->pieces.count] = place;
            lines->pieces.items[lines->pieces.count++] =
                (struct pk_piece){.position = pk_site_position(p->source, place->site), .partner = PK_NO_ID};
        }
        pk_features_join(&lines->pieces.items[lines->pieces.count - 1].features, &place->features);
        lines->firsts[lines->pieces.count] = place + 1;
    }
    return true;
}

static struct pk_pieces split_line(struct planner *p, const struct lines *lines, uint32_t line) {
    const struct pk_place *first = lines->firsts[line];
    uint32_t count = (uint32_t)(lines->firsts[line + 1] - first);
    struct pk_piece *pieces = pk_arena_array(&p->arena, struct pk_piece, count);
    for (uint32_t i = 0; pieces && i < count; i++)
        pieces[i] = (struct pk_piece){first[i].features, (uint32_t)first[i].site, PK_NO_ID};
    return (struct pk_pieces){pieces, count};
}

static bool have_same_positions(struct pk_pieces old, struct pk_pieces new) {
    if (old.count != new.count) return false;
    for (uint32_t i = 0; i < old.count; i++)
        if (old.items[i].position != new.items[i].position) return false;
    return true;
}

static struct pk_move move_to(const struct planner *p, int64_t line, int64_t discriminator,
                              enum pk_match_outcome outcome) {
    if (!p->source->uses_probes) line &= PK_SAMPLE_MAX_LINE;
    if (line < 0 || line > PK_SAMPLE_MAX_LINE || discriminator < 0)
        return (struct pk_move){0, PK_MATCH_DROPPED};
    return (struct pk_move){pk_sample_site((uint32_t)line, (uint32_t)discriminator),
                            has_old_binary(p) ? outcome : PK_MATCH_INFERRED};
}

static bool move_paired_line(struct planner *p, uint32_t line, struct pk_move *moves) {
    uint32_t partner = p->old_lines.pieces.items[line].partner;
    int64_t new_line = p->new_lines.pieces.items[partner].position;
    struct pk_pieces old = split_line(p, &p->old_lines, line), new = split_line(p, &p->new_lines, partner);
    if (!old.items || !new.items) return false;
    bool keeps_discriminators = have_same_positions(old, new) || p->source->uses_probes || !has_old_binary(p);
    if (!keeps_discriminators && !pk_align(old, new, LEAST_LIKENESS_IN_LINE)) return false;
    for (uint32_t i = 0; i < old.count; i++) {
        int64_t discriminator = old.items[i].position;
        if (keeps_discriminators)
            moves[i] = move_to(p, new_line, discriminator, PK_MATCH_MOVED);
        else if (old.items[i].partner != PK_NO_ID)
            moves[i] = move_to(p, new_line, new.items[old.items[i].partner].position, PK_MATCH_MOVED);
        else if (pk_interpolate(old, new, discriminator, &discriminator))
            moves[i] = move_to(p, new_line, discriminator, PK_MATCH_INFERRED);
        else
            moves[i].outcome = PK_MATCH_DROPPED;
    }
    return true;
}

static struct pk_move interpolated_move(const struct planner *p, uint64_t site) {
    int64_t line = pk_site_position(p->source, site);
    if (!pk_interpolate(p->old_lines.pieces, p->new_lines.pieces, line, &line))
        return (struct pk_move){0, PK_MATCH_DROPPED};
    return move_to(p, line, (uint32_t)site, PK_MATCH_INFERRED);
}

/* The first probe is the function's entry, whatever that looks like. */
static void pair_entries(const struct planner *p) {
    struct pk_piece *old = p->old_lines.pieces.items, *new = p->new_lines.pieces.items;
    if (p->source->uses_probes && old->position == PK_ENTRY_PROBE_INDEX && new->position == old->position)
        old->partner = new->partner = 0;
}

static bool move_old_places(struct planner *p) {
    p->moves = pk_arena_array(&p->arena, struct pk_move, p->old->n_places);
    if (!p->moves) return false;
    if (!gather_lines(p, p->old, &p->old_lines)) return false;
    if (!gather_lines(p, p->plan->new, &p->new_lines)) return false;
    pair_entries(p);
    if (!pk_align(p->old_lines.pieces, p->new_lines.pieces, LEAST_LIKENESS)) return false;
    for (uint32_t line = 0; line < p->old_lines.pieces.count; line++) {
        const struct pk_place *place = p->old_lines.firsts[line];
        struct pk_move *move = &p->moves[place - p->old->places];
        if (p->old_lines.pieces.items[line].partner != PK_NO_ID) {
            if (!move_paired_line(p, line, move)) return false;
            continue;
        }
        for (; place < p->old_lines.firsts[line + 1]; place++) *move++ = interpolated_move(p, place->site);
    }
    return true;
}

/* Two places must not add up in one. A pair that was aligned outranks a guess. */
static bool drop_rivals(struct planner *p) {
    struct pk_map taken = {0};
    bool ok = true;
    for (enum pk_match_outcome outcome = PK_MATCH_MOVED; outcome <= PK_MATCH_INFERRED; outcome++) {
        for (uint32_t i = 0; ok && i < p->plan->profiled->n_places; i++) {
            struct pk_move *move = &p->plan->moves[i];
            if (move->outcome != outcome) continue;
            if (pk_map_get(&taken, move->site)) move->outcome = PK_MATCH_DROPPED;
            ok = pk_map_put(&taken, move->site, 1);
        }
    }
    pk_map_deinit(&taken);
    return ok;
}

static bool move_profiled_places(struct planner *p, struct pk_arena *lasting) {
    const struct pk_outline *profiled = p->plan->profiled;
    p->plan->moves = pk_arena_array(lasting, struct pk_move, profiled->n_places);
    if (!p->plan->moves) return false;
    for (uint32_t i = 0; i < profiled->n_places; i++) {
        uint64_t site = profiled->places[i].site;
        // The copies of a probe have discriminators, and go where the probe does.
        uint32_t copy = p->source->uses_probes && has_old_binary(p) ? (uint32_t)site : 0;
        const struct pk_place *place = pk_outline_place_at(p->source, p->old, site - copy);
        p->plan->moves[i] = place ? p->moves[place - p->old->places] : interpolated_move(p, site - copy);
        p->plan->moves[i].site += copy;
    }
    return drop_rivals(p);
}

/* ---- Whether to move at all ---- */

static int agreement_at(const struct planner *p, const struct pk_place *old, uint64_t site) {
    const struct pk_place *new = pk_outline_place_at(&p->plans->new, p->plan->new, site);
    if (!new) return 0;
    // A profile names the targets of an indirect call, and a binary does not.
    bool hides_callee =
        !has_old_binary(p) && pk_features_have(&new->features, PK_FEATURE_CALLEE, PK_INDIRECT_CALLEE);
    return PK_ALIKE / 2 + (hides_callee ? PK_ALIKE : pk_likeness(&old->features, &new->features));
}

static bool has_call_at(const struct planner *p, const struct pk_place *old, uint64_t site) {
    const struct pk_place *new = pk_outline_place_at(&p->plans->new, p->plan->new, site);
    return old->callee && new && pk_features_have(&new->features, PK_FEATURE_CALLEE, old->callee);
}

/* Optimisation alone makes two builds differ, so moving must be better than staying. With only a profile to
 * go by, it takes a call that is found again, or many lines. */
static bool is_better_moved(const struct planner *p) {
    enum {
        MANY_LINES = 4
    };
    int64_t gain = 0, n_calls_gained = 0;
    for (uint32_t i = 0; i < p->old->n_places; i++) {
        const struct pk_place *place = &p->old->places[i];
        gain -= agreement_at(p, place, place->site);
        n_calls_gained -= has_call_at(p, place, place->site);
        if (p->moves[i].outcome == PK_MATCH_DROPPED) continue;
        gain += agreement_at(p, place, p->moves[i].site);
        n_calls_gained += has_call_at(p, place, p->moves[i].site);
    }
    return has_old_binary(p) || n_calls_gained > 0 ? gain > 0 : gain >= (int64_t)MANY_LINES * PK_ALIKE;
}

static bool looks_unchanged(const struct planner *p) {
    for (uint32_t i = 0; i < p->old->n_places; i++) {
        const struct pk_place *place = &p->old->places[i];
        if (!has_old_binary(p) && pk_site_position(p->source, place->site) < 0) continue;
        if (agreement_at(p, place, place->site) < (has_old_binary(p) ? PK_ALIKE * 3 / 2 : PK_ALIKE))
            return false;
    }
    return true;
}

/* The profile's sites that have code, and its calls that are there. */
static uint32_t count_fitting(const struct pk_outline *profiled, const struct pk_outlines *outlines,
                              const struct pk_outline *outline) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < profiled->n_places; i++) {
        const struct pk_place *place = pk_outline_place_at(outlines, outline, profiled->places[i].site);
        if (!place) continue;
        const uint64_t *seen = profiled->places[i].features.bits[PK_FEATURE_CALLEE];
        const uint64_t *made = place->features.bits[PK_FEATURE_CALLEE];
        count += 1 + ((seen[0] & made[0]) || (seen[1] & made[1]));
    }
    return count;
}

static bool is_mostly_placed(const struct pk_plan *plan) {
    double placed = 0, all = 0;
    for (uint32_t i = 0; i < plan->profiled->n_places; i++) {
        all += (double)plan->profiled->places[i].samples;
        if (plan->moves[i].outcome != PK_MATCH_DROPPED) placed += (double)plan->profiled->places[i].samples;
    }
    return 100 * placed >= LEAST_PLACED_PERCENT * all;
}

/* The compiler infers the counts of a little new code from what surrounds it. */
static bool list_new_sites(const struct planner *p, struct pk_arena *lasting) {
    enum {
        LEAST_NEW_PERCENT = 30
    };
    const struct lines *lines = &p->new_lines;
    uint64_t *sites = pk_arena_array(lasting, uint64_t, p->plan->new->n_places);
    if (!sites) return false;
    uint32_t count = 0;
    for (uint32_t line = 0; line < lines->pieces.count; line++) {
        if (lines->pieces.items[line].partner != PK_NO_ID) continue;
        for (const struct pk_place *place = lines->firsts[line]; place < lines->firsts[line + 1]; place++)
            sites[count++] = place->site;
    }
    p->plan->new_sites = sites;
    if (100 * (uint64_t)count >= LEAST_NEW_PERCENT * (uint64_t)p->plan->new->n_places)
        p->plan->n_new_sites = count;
    return true;
}

static bool plan_sites(struct planner *p, struct pk_arena *lasting) {
    struct pk_plan *plan = p->plan;
    bool uses_probes = p->source->uses_probes;
    plan->fate =
        uses_probes && plan->profiled->checksum != plan->new->checksum ? PK_FATE_UNSURE : PK_FATE_SAME;
    if (!p->old || !p->old->n_places || !plan->new->n_places) return true;
    if (uses_probes) {
        if (plan->fate == PK_FATE_SAME || p->old->checksum != plan->profiled->checksum) return true;
    } else {
        if (looks_unchanged(p)) return true;
        bool is_of_new_build = count_fitting(plan->profiled, &p->plans->new, plan->new) >
                               count_fitting(plan->profiled, p->source, p->old);
        if (is_of_new_build) return true;
    }
    if (!move_old_places(p)) return false;
    if (!uses_probes && !is_better_moved(p)) return true;
    if (!move_profiled_places(p, lasting)) return false;
    plan->fate = is_mostly_placed(plan) ? PK_FATE_MAPPED : PK_FATE_UNSURE;
    return plan->fate == PK_FATE_MAPPED && has_old_binary(p) ? list_new_sites(p, lasting) : true;
}

bool pk_plan_sites(struct pk_plans *plans, struct pk_plan *plan) {
    struct planner p = {.plans = plans, .plan = plan, .source = &plans->profiled, .old = plan->profiled};
    if (plans->old.program) {
        p.source = &plans->old;
        p.old = plan->old;
    }
    bool ok = plan_sites(&p, &plans->arena);
    pk_arena_deinit(&p.arena);
    return ok;
}

struct pk_move pk_plan_move(const struct pk_plans *plans, const struct pk_plan *plan, uint64_t site) {
    struct pk_move move = {site, PK_MATCH_KEPT};
    if (plan->fate == PK_FATE_UNSURE || plan->fate == PK_FATE_REMOVED)
        return (struct pk_move){site, PK_MATCH_DROPPED};
    if (is_lineless(plans, plan, site)) {
        move = (struct pk_move){lineless_site(plan->new, site), PK_MATCH_MOVED};
    } else if (plan->fate == PK_FATE_MAPPED) {
        const struct pk_place *place = pk_outline_place_at(&plans->profiled, plan->profiled, site);
        if (place) move = plan->moves[place - plan->profiled->places];
    }
    if (move.outcome != PK_MATCH_DROPPED && move.site == site && !plans->new.uses_probes)
        move.outcome = PK_MATCH_KEPT;
    return move;
}
