/* Adds a staged input to the profile. One thread gives new names their numbers and finds each function's
 * place. Then all threads add up, which needs no locks because no two of them have the same place; the rare
 * function that an input has twice waits until they are done. */
#include "base/parallel.h"
#include "sample/stage.h"

struct commit {
    struct pk_sample_stage *stage;
    uint64_t weight;
    bool moves; /* staged functions become the profile's own, without being copied */
};

static bool number_new_names(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    size_t n_names = piece->new_names.strings.count;
    if (n_names == 0) return true;
    piece->final_numbers = pk_arena_array(&stage->tables, uint32_t, n_names);
    if (!piece->final_numbers) return false;
    for (size_t i = 0; i < n_names; i++) {
        piece->final_numbers[i] = pk_sample_intern(stage->profile, piece->new_names.strings.items[i]);
        if (piece->final_numbers[i] == PK_NO_ID) return false;
    }
    pk_interner_deinit(&piece->new_names);
    return true;
}

static struct pk_sample_context *find_place(struct pk_sample_stage *stage,
                                            const struct pk_sample_piece *piece,
                                            const struct pk_sample_staged *staged) {
    struct pk_sample_context *context = staged->context;
    for (uint32_t i = 0; i < staged->n_new_frames; i++) {
        uint32_t name = staged->new_frames[i].name;
        if (name >= stage->first_new_name) name = piece->final_numbers[name - stage->first_new_name];
        context = pk_sample_child(stage->profile, context, staged->new_frames[i].site, name);
    }
    return context;
}

static bool is_selected(const struct pk_sample_stage *stage, const struct pk_sample_context *context) {
    if (!pk_sample_is_selecting(stage)) return true;
    for (; context->depth; context = context->parent)
        if (pk_sample_is_wanted(stage, pk_sample_name(stage->profile, context->name))) return true;
    return false;
}

static bool claim_place(const struct commit *commit, struct pk_sample_staged *staged) {
    struct pk_sample_stage *stage = commit->stage;
    struct pk_sample_context *context = staged->context;
    if (context->function) {
        bool *is_claimed = &stage->is_claimed.items[context->function->index];
        staged->is_repeat = *is_claimed;
        *is_claimed = true;
        return true;
    }
    if (!pk_vec_push(&stage->is_claimed, true)) return false;
    if (commit->moves) return pk_sample_attach(stage->profile, context, staged->function);
    pk_sample_function *sum = pk_sample_function_of(stage->profile, context);
    if (sum) sum->attributes = staged->function->attributes;
    return sum != NULL;
}

static bool place_piece(const struct commit *commit, struct pk_sample_piece *piece) {
    if (!number_new_names(commit->stage, piece)) return false;
    size_t n_kept = 0;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged staged = piece->functions.items[i];
        staged.context = find_place(commit->stage, piece, &staged);
        if (!staged.context) return false;
        if (!is_selected(commit->stage, staged.context)) continue;
        if (!claim_place(commit, &staged)) return false;
        piece->functions.items[n_kept++] = staged;
    }
    piece->functions.count = n_kept;
    return true;
}

static void add_piece(void *context, size_t step, unsigned worker) {
    const struct commit *commit = context;
    const struct pk_sample_piece *piece = &commit->stage->pieces.items[step];
    struct pk_arena *arena = &commit->stage->workers[worker].kept;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        if (piece->final_numbers)
            staged->mishaps |= pk_sample_renumber(arena, staged->function, commit->stage->first_new_name,
                                                  piece->final_numbers);
        if (!staged->is_repeat && !commit->moves)
            staged->mishaps |=
                pk_sample_combine(arena, staged->context->function, staged->function, commit->weight);
    }
}

static bool finish_piece(const struct commit *commit, const struct pk_sample_piece *piece,
                         struct pk_error *err) {
    pk_sample_profile *profile = commit->stage->profile;
    for (size_t i = 0; i < piece->functions.count; i++) {
        const struct pk_sample_staged *staged = &piece->functions.items[i];
        if (!staged->mishaps && !staged->is_repeat) continue;
        pk_sample_function *sum = staged->context->function;
        unsigned mishaps = staged->mishaps;
        if (staged->is_repeat)
            mishaps |= pk_sample_combine(&profile->arena, sum, staged->function, commit->weight);
        if (!pk_sample_report(profile, commit->stage->in.path, sum, mishaps, err)) return false;
    }
    return true;
}

static bool add_symbols(struct pk_sample_stage *stage) {
    struct pk_str rest = pk_buffer_str(&stage->symbols), symbol;
    uint64_t n_left = stage->opts->max_symbols ? stage->opts->max_symbols : UINT64_MAX;
    for (; n_left && pk_str_cut(rest, '\0', &symbol, &rest); n_left--)
        if (symbol.len && pk_intern(&stage->profile->symbols, symbol) == PK_NO_ID) return false;
    return true;
}

bool pk_sample_commit(struct pk_sample_stage *stage, uint64_t weight, struct pk_error *err) {
    struct commit commit = {stage, weight, .moves = weight == 1 && stage->profile->functions.count == 0};
    if (stage->is_claimed.count) memset(stage->is_claimed.items, 0, stage->is_claimed.count * sizeof(bool));
    for (size_t i = 0; i < stage->pieces.count; i++)
        if (!place_piece(&commit, &stage->pieces.items[i])) return pk_fail_nomem(err);
    pk_parallel_for(stage->n_workers, stage->pieces.count, add_piece, &commit);
    for (size_t i = 0; i < stage->pieces.count; i++)
        if (!finish_piece(&commit, &stage->pieces.items[i], err)) return false;
    for (unsigned i = 0; commit.moves && i < stage->n_workers; i++)
        pk_arena_adopt(&stage->profile->arena, &stage->workers[i].scratch);
    stage->profile->traits |= stage->traits;
    return add_symbols(stage) || pk_fail_nomem(err);
}
