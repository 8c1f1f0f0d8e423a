/* Adds a staged input to the profile. One thread finds or makes the function that each is added to. Then all
 * threads add up, which needs no locks because no two of them have the same function; the rare one that an
 * input has twice waits until they are done. */
#include "base/parallel.h"
#include "sample/merging/stage.h"

enum {
    CONTEXTS_AHEAD = 16
};

struct commit {
    struct pk_sample_stage *stage;
    size_t first_piece;
    bool moves; /* staged functions become the profile's own, without being copied */
};

static bool is_selected(const struct pk_sample_stage *stage, const struct pk_sample_context *context) {
    if (!pk_sample_is_selecting(stage)) return true;
    for (; context->depth; context = context->parent)
        if (pk_sample_is_wanted(stage, pk_sample_name(stage->profile, context->name))) return true;
    return false;
}

static bool claim_sum(const struct commit *commit, struct pk_sample_staged *staged) {
    struct pk_sample_stage *stage = commit->stage;
    struct pk_sample_context *context = staged->context;
    staged->is_repeat = context->last_commit == stage->n_commits;
    context->last_commit = stage->n_commits;
    if (!context->function && commit->moves) {
        if (!pk_sample_attach(stage->profile, context, staged->function)) return false;
    } else if (!context->function) {
        if (!pk_sample_function_of(stage->profile, context)) return false;
        context->function->attributes = staged->function->attributes;
    }
    staged->sum = context->function;
    return true;
}

static bool place_piece(const struct commit *commit, struct pk_sample_piece *piece) {
    struct pk_sample_staged *staged = piece->functions.items;
    size_t n_kept = 0;
    for (size_t i = 0; i < piece->functions.count; i++) {
        if (i + CONTEXTS_AHEAD < piece->functions.count) {
            __builtin_prefetch(&staged[i + CONTEXTS_AHEAD].context->function);
            __builtin_prefetch(&staged[i + CONTEXTS_AHEAD].context->last_commit);
        }
        if (!is_selected(commit->stage, staged[i].context)) continue;
        if (!claim_sum(commit, &staged[i])) return false;
        staged[n_kept++] = staged[i];
    }
    piece->functions.count = n_kept;
    return true;
}

static void add_piece(void *context, size_t step, unsigned worker) {
    const struct commit *commit = context;
    const struct pk_sample_piece *piece = &commit->stage->pieces.items[commit->first_piece + step];
    struct pk_arena *arena = &commit->stage->workers[worker].kept;
    pk_sample_additions *queue = &commit->stage->workers[worker].additions;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        if (piece->final_numbers)
            staged->mishaps |=
                pk_sample_renumber(arena, staged->function, PK_SAMPLE_FIRST_NEW_NAME, piece->final_numbers);
        if (staged->is_repeat || commit->moves) continue;
        if (!pk_vec_push(queue, (struct pk_sample_addition){staged->sum, staged->function, &staged->mishaps}))
            staged->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
    }
    pk_sample_combine_all(commit->stage->profile, arena, queue, commit->stage->weight);
}

/* Adds the functions that the input has more than once, and warns of what went wrong. */
static bool finish_piece(struct pk_sample_stage *stage, const struct pk_sample_piece *piece,
                         struct pk_error *err) {
    pk_sample_profile *profile = stage->profile;
    pk_sample_additions *queue = &stage->workers[0].additions;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        if (staged->is_repeat) {
            if (!pk_vec_push(queue,
                             (struct pk_sample_addition){staged->sum, staged->function, &staged->mishaps}))
                return pk_fail_nomem(err);
            pk_sample_combine_all(profile, &profile->arena, queue, stage->weight);
        }
        if (!staged->mishaps) continue;
        if (!pk_sample_report(profile, stage->in.path, staged->sum, staged->mishaps, err)) return false;
    }
    return true;
}

static void keep_scratch(pk_sample_profile *profile, struct pk_sample_worker *worker) {
    pk_arena_adopt(&profile->arena, &worker->block_memory);
    pk_arena_adopt(&profile->arena, &worker->for_input);
    worker->blocks.count = 0;
}

static bool add_symbols(struct pk_sample_stage *stage) {
    struct pk_str rest = pk_buffer_str(&stage->symbols), symbol;
    uint64_t n_left = stage->opts->max_symbols ? stage->opts->max_symbols : UINT64_MAX;
    for (; n_left && pk_str_cut(rest, '\0', &symbol, &rest); n_left--)
        if (symbol.len && pk_intern(&stage->profile->symbols, symbol) == PK_NO_ID) return false;
    return true;
}

bool pk_sample_commit_pieces(struct pk_sample_stage *stage, size_t end, struct pk_error *err) {
    size_t first = stage->n_added;
    struct commit commit = {stage, first,
                            .moves = stage->weight == 1 && stage->profile->functions.count == 0};
    stage->n_added = end;
    stage->n_commits++;
    for (size_t i = first; i < end; i++)
        if (!place_piece(&commit, &stage->pieces.items[i])) return pk_fail_nomem(err);
    unsigned n_threads = pk_sample_threads_for_pieces(stage->n_workers, end - first);
    pk_parallel_for(n_threads, end - first, add_piece, &commit);
    for (size_t i = first; i < end; i++)
        if (!finish_piece(stage, &stage->pieces.items[i], err)) return false;
    if (commit.moves && stage->profile->functions.count)
        for (unsigned i = 0; i < stage->n_workers; i++) keep_scratch(stage->profile, &stage->workers[i]);
    pk_sample_stage_reuse_scratch(stage);
    return true;
}

bool pk_sample_commit(struct pk_sample_stage *stage, struct pk_error *err) {
    stage->profile->traits |= stage->traits;
    if (!pk_sample_commit_pieces(stage, stage->pieces.count, err)) return false;
    return add_symbols(stage) || pk_fail_nomem(err);
}
