/* The steps that stage.h lists for a parsed piece: placing it and adding it. Adding needs no locks, because a
 * piece waits for all earlier ones that have one of its functions. */
#include "sample/merging/stage.h"

enum {
    AHEAD = 16
};

/* ---- New names and contexts ---- */

/* With `is_new`, the name cannot be in the profile unless it is in the stage's table. */
static uint32_t add_name(struct pk_sample_stage *stage, struct pk_sample_spelled name, bool is_new) {
    uint32_t number = pk_sample_add_name(stage->profile, name.text, is_new);
    if (number >= PK_SAMPLE_FIRST_NEW_NAME) return PK_NO_ID;
    return pk_fingerprint_put(&stage->name_numbers, name.print, number) ? number : PK_NO_ID;
}

uint32_t pk_sample_learn_name(struct pk_sample_stage *stage, struct pk_sample_spelled name) {
    uint32_t number = pk_fingerprint_find(&stage->name_numbers, name.print);
    if (number != PK_NO_ID) return number;
    size_t n_texts = stage->name_numbers.count - stage->n_md5_names;
    return add_name(stage, name, n_texts == pk_sample_name_count(stage->profile));
}

uint32_t pk_sample_learn_md5(struct pk_sample_stage *stage, uint64_t md5) {
    struct pk_fingerprint print = pk_fingerprint_of_md5(md5);
    uint32_t number = pk_fingerprint_find(&stage->name_numbers, print);
    if (number != PK_NO_ID) return number;
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    struct pk_str text = {(const char *)digits, (size_t)(pk_format_decimal(digits, md5) - digits)};
    bool is_new = stage->n_md5_names == pk_sample_name_count(stage->profile);
    number = add_name(stage, (struct pk_sample_spelled){print, text}, is_new);
    stage->n_md5_names += number != PK_NO_ID;
    return number;
}

static bool learn_names(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    const struct pk_sample_spelled *names = piece->new_names.items;
    size_t n_names = piece->new_names.count;
    if (n_names == 0) return true;
    piece->final_numbers = pk_arena_array(&piece->spill, uint32_t, n_names);
    if (!piece->final_numbers) return false;
    for (size_t i = 0; i < n_names; i++) {
        if (i + AHEAD < n_names) pk_fingerprint_prefetch(&stage->name_numbers, names[i + AHEAD].print);
        piece->final_numbers[i] = pk_sample_learn_name(stage, names[i]);
        if (piece->final_numbers[i] == PK_NO_ID) return false;
    }
    pk_vec_deinit(&piece->new_names);
    return true;
}

static uint32_t final_number(const struct pk_sample_piece *piece, uint32_t name) {
    return name < PK_SAMPLE_FIRST_NEW_NAME ? name : piece->final_numbers[name - PK_SAMPLE_FIRST_NEW_NAME];
}

static bool learn_contexts(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    struct pk_sample_step *steps = piece->steps.items;
    for (size_t i = 0; i < piece->steps.count; i++) steps[i].name = final_number(piece, steps[i].name);
    if (!pk_sample_follow_steps(stage->profile, steps, piece->steps.count)) return false;
    for (size_t i = 0; i < piece->new_contexts.count; i++) {
        const struct pk_sample_new_context *added = &piece->new_contexts.items[i];
        uint32_t number = steps[added->last_step].context->number;
        piece->functions.items[added->function].context = number;
        if (!pk_fingerprint_put(&stage->context_numbers, added->title, number)) return false;
    }
    pk_vec_deinit(&piece->new_contexts);
    pk_vec_deinit(&piece->steps);
    return true;
}

/* ---- Claims ---- */

/* Gives each function the context whose one frame is its name. */
static bool find_bases(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    pk_sample_profile *profile = stage->profile;
    while (stage->bases.count < pk_sample_name_count(profile))
        if (!pk_vec_push(&stage->bases, 0)) return false;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        uint32_t name = final_number(piece, staged->context);
        if (!stage->bases.items[name]) {
            const struct pk_sample_context *base = pk_sample_child(profile, profile->root, 0, name);
            if (!base) return false;
            stage->bases.items[name] = base->number;
        }
        staged->context = stage->bases.items[name];
    }
    return true;
}

static bool is_selected(const struct pk_sample_stage *stage, uint32_t number) {
    if (!pk_sample_is_selecting(stage)) return true;
    const struct pk_sample_context *context = stage->profile->contexts.items[number];
    for (; context->depth; context = context->parent)
        if (pk_sample_is_wanted(stage, pk_sample_name(stage->profile, context->name))) return true;
    return false;
}

/* NULL when memory is out. */
static pk_sample_function *start_sum(const struct pk_sample_input *input,
                                     const struct pk_sample_staged *staged) {
    pk_sample_profile *profile = input->stage->profile;
    struct pk_sample_context *context = profile->contexts.items[staged->context];
    if (input->moves) return pk_sample_attach(profile, context, staged->function) ? staged->function : NULL;
    pk_sample_function *sum = pk_sample_function_of(profile, context);
    if (sum) sum->attributes = staged->function->attributes;
    return sum;
}

static bool claim_sums(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    if (!piece->input->has_contexts && !find_bases(stage, piece)) return false;
    while (stage->claims.count < stage->profile->contexts.count)
        if (!pk_vec_push(&stage->claims, (struct pk_sample_claim){0})) return false;
    struct pk_sample_staged *staged = piece->functions.items;
    size_t n_kept = 0;
    for (size_t i = 0; i < piece->functions.count; i++) {
        if (i + AHEAD < piece->functions.count)
            __builtin_prefetch(&stage->claims.items[staged[i + AHEAD].context], 1);
        if (!is_selected(stage, staged[i].context)) continue;
        struct pk_sample_claim *claim = &stage->claims.items[staged[i].context];
        if (!claim->sum) claim->sum = start_sum(piece->input, &staged[i]);
        if (!claim->sum) return false;
        struct pk_sample_staged *kept = &staged[n_kept++];
        *kept = staged[i];
        kept->sum = claim->sum;
        kept->is_repeat = claim->piece == stage->n_claimed;
        if (!kept->is_repeat) piece->n_awaited = PK_MAX(piece->n_awaited, claim->piece);
        claim->piece = stage->n_claimed;
    }
    piece->functions.count = n_kept;
    piece->may_have_hints = stage->profile->has_hints;
    return true;
}

void pk_sample_claim_pieces(struct pk_sample_input *input, size_t end) {
    for (; input->n_claimed < end; input->n_claimed++) {
        struct pk_sample_piece *piece = &input->pieces.items[input->n_claimed];
        input->stage->n_claimed++;
        if (!input->is_lost && !claim_sums(input->stage, piece)) input->is_lost = !pk_fail_nomem(&input->err);
        if (input->is_lost) pk_sample_void_piece(piece);
    }
}

/* ---- Placing ---- */

static bool place(struct pk_sample_piece *piece, struct pk_sample_worker *worker, struct pk_error *err) {
    struct pk_sample_input *input = piece->input;
    if (input->parses_in_turn) pk_sample_parse_piece(piece, worker);
    if (piece->failed && !(input->reader->recover && input->reader->recover(piece, worker))) {
        *err = piece->err;
        return pk_fail_in(err, input->in.path);
    }
    input->traits |= piece->traits;
    input->has_functions |= piece->functions.count > 0;
    if (piece->has_baseless_inlinee) input->may_hide_copies = false;
    if (!learn_names(input->stage, piece)) return pk_fail_nomem(err);
    return learn_contexts(input->stage, piece) || pk_fail_nomem(err);
}

/* Fails if the caller has cancelled. */
static bool tell_progress(const struct pk_sample_input *input, size_t n_placed, struct pk_error *err) {
    struct pk_job job = input->stage->job;
    if (input->stage->loss) job.progress = NULL; // a merge counts inputs, not their pieces
    return pk_job_advance(&job, n_placed, input->pieces.count, err);
}

void pk_sample_place_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    struct pk_sample_input *input = piece->input;
    size_t index = (size_t)(piece - input->pieces.items);
    if (input->is_lost || index < input->n_void)
        pk_sample_void_piece(piece);
    else
        input->is_lost = !place(piece, worker, &input->err);
    if (!input->is_lost) input->is_lost = !tell_progress(input, index + 1, &input->err);
    if (input->is_lost || (input->adds_early && !input->may_hide_copies))
        pk_sample_claim_pieces(input, index + 1);
}

/* ---- Adding ---- */

static void queue_addition(pk_sample_additions *queue, struct pk_sample_staged *staged) {
    if (!pk_vec_push(queue, (struct pk_sample_addition){staged->sum, staged->function, &staged->mishaps}))
        staged->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
}

static void add_functions(const struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    const pk_sample_profile *with_hints = piece->may_have_hints ? piece->input->stage->profile : NULL;
    uint64_t weight = piece->input->weight;
    bool has_repeats = false;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        if (staged->has_new_names)
            staged->mishaps |= pk_sample_renumber(&worker->kept, staged->function, PK_SAMPLE_FIRST_NEW_NAME,
                                                  piece->final_numbers);
        has_repeats |= staged->is_repeat;
        if (!staged->is_repeat && staged->sum != staged->function) queue_addition(&worker->additions, staged);
    }
    pk_sample_combine_all(with_hints, &worker->kept, &worker->additions, weight);
    for (size_t i = 0; has_repeats && i < piece->functions.count; i++) {
        if (!piece->functions.items[i].is_repeat) continue;
        queue_addition(&worker->additions, &piece->functions.items[i]);
        pk_sample_combine_all(with_hints, &worker->kept, &worker->additions, weight);
    }
}

void pk_sample_add_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    // Only its name tells a prefetch hint, and steps in turn move the names.
    struct pk_os_mutex *turn = &piece->input->stage->turn;
    if (piece->may_have_hints) pk_os_lock(turn);
    add_functions(piece, worker);
    if (piece->may_have_hints) pk_os_unlock(turn);

    // Only what there is to warn of is kept until the input retires.
    size_t n_troubled = 0;
    for (size_t i = 0; i < piece->functions.count; i++)
        if (piece->functions.items[i].mishaps)
            piece->functions.items[n_troubled++] = piece->functions.items[i];
    piece->functions.count = n_troubled;
    if (n_troubled == 0) pk_sample_piece_deinit(piece);
    pk_sample_recycle_piece(piece, worker);
}

bool pk_sample_report_piece(const struct pk_sample_piece *piece, struct pk_error *err) {
    const struct pk_sample_input *input = piece->input;
    const struct pk_sample_stage *stage = input->stage;
    for (size_t i = 0; i < piece->functions.count; i++) {
        const struct pk_sample_staged *staged = &piece->functions.items[i];
        if (!pk_sample_report(stage->profile, input->in.path, staged->sum, staged->mishaps, err))
            return pk_fail_in(err, input->in.path);
    }
    return true;
}
