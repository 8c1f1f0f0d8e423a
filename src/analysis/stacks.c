#include "analysis/stacks.h"

#include "analysis/ranking.h"
#include "sample/inner.h"

struct builder {
    pk_stacks *stacks;
    enum pk_stacks_detail detail;
    struct pk_map children; /* for PK_STACKS_BY_NAME: from (parent << 32 | name) to the frame */
};

/* Returns the frame, or 0 when memory is out. */
static uint32_t add_frame(struct builder *b, struct pk_frame frame) {
    if (b->stacks->count >= UINT32_MAX || !pk_vec_reserve(b->stacks, 1)) return 0;
    struct pk_frame *frames = b->stacks->items;
    if (b->detail == PK_STACKS_BY_NAME && frame.parent) {
        uint64_t *known = pk_map_at(&b->children, (uint64_t)frame.parent << 32 | frame.name);
        if (!known) return 0;
        if (*known) {
            frames[*known].weight = pk_weight_sum(frames[*known].weight, frame.weight);
            frames[*known].is_inlined &= frame.is_inlined;
            return (uint32_t)*known;
        }
        *known = b->stacks->count;
        frame.site = 0;
    }
    frame.depth = (uint16_t)(frames[frame.parent].depth + 1);
    frames[b->stacks->count] = frame;
    return (uint32_t)b->stacks->count++;
}

static bool add_inlinees(struct builder *b, const pk_sample_function *function, uint32_t parent) {
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        if (pk_sample_is_copy(call->inlinee)) continue;
        uint32_t frame = add_frame(b, (struct pk_frame){.weight = pk_sample_own_total(call->inlinee),
                                                        .site = call->site,
                                                        .name = call->name,
                                                        .parent = parent,
                                                        .is_inlined = true});
        if (!frame || !add_inlinees(b, call->inlinee, frame)) return false;
    }
    return true;
}

static bool add_contexts(struct builder *b, const pk_sample_profile *samples) {
    uint32_t *frame_of = calloc(pk_sample_context_count(samples), sizeof *frame_of);
    bool ok = frame_of != NULL;
    for (size_t i = 1; ok && i < pk_sample_context_count(samples); i++) {
        const struct pk_sample_context *context = pk_sample_context_at(samples, i);
        const pk_sample_function *function = pk_sample_context_function(context);
        struct pk_frame frame = {.site = pk_sample_context_site(context),
                                 .name = pk_sample_context_name(context),
                                 .parent =
                                     frame_of[pk_sample_context_number(pk_sample_context_parent(context))]};
        if (function) frame.weight = pk_sample_own_total(function);
        if (function && frame.parent)
            frame.is_inlined = pk_sample_function_attributes(function) & PK_SAMPLE_WAS_INLINED;
        frame_of[i] = add_frame(b, frame);
        ok = frame_of[i] != 0;
        if (ok && function) ok = add_inlinees(b, function, frame_of[i]);
    }
    free(frame_of);
    return ok;
}

static bool add_functions(struct builder *b, const pk_profile *profile) {
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        uint64_t weight = profile->functions.items[i].weight;
        if (weight && !add_frame(b, (struct pk_frame){.weight = weight, .name = i})) return false;
    }
    return true;
}

bool pk_stacks_build(pk_stacks *stacks, const pk_profile *profile, enum pk_stacks_detail detail,
                     struct pk_error *err) {
    *stacks = (pk_stacks){0};
    struct builder b = {.stacks = stacks, .detail = detail};
    if (!pk_vec_push(stacks, (struct pk_frame){0})) return pk_fail_nomem(err);
    bool ok = profile->samples ? add_contexts(&b, profile->samples) : add_functions(&b, profile);
    pk_map_deinit(&b.children);
    if (!ok) return pk_fail_nomem(err);
    for (size_t i = stacks->count; i-- > 1;) {
        struct pk_frame *frame = &stacks->items[i], *parent = &stacks->items[frame->parent];
        frame->total = pk_weight_sum(frame->total, frame->weight);
        parent->total = pk_weight_sum(parent->total, frame->total);
    }
    return true;
}

bool pk_stacks_link(pk_stacks *stacks, struct pk_error *err) {
    struct pk_frame *frames = stacks->items;
    struct pk_ranking ranking = {0};
    for (size_t i = 1; i < stacks->count; i++)
        if (frames[i].total) pk_ranking_offer(&ranking, frames[i].total, i);
    bool ok = pk_ranking_finish(&ranking, err);
    for (size_t place = ranking.best.count; ok && place-- > 0;) {
        size_t i = pk_ranked(&ranking, place);
        frames[i].next_sibling = frames[frames[i].parent].first_child;
        frames[frames[i].parent].first_child = (uint32_t)i;
    }
    pk_ranking_deinit(&ranking);
    return ok;
}

void pk_stacks_path(const pk_stacks *stacks, uint32_t frame, uint32_t path[PK_STACKS_MAX_DEPTH]) {
    for (; frame; frame = stacks->items[frame].parent) path[stacks->items[frame].depth - 1] = frame;
}
