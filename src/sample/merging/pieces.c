/* Parsing pieces in waves, and what parsers build staged functions with. */
#include "base/parallel.h"
#include "sample/merging/stage.h"

enum {
    PIECES_PER_THREAD = 8, /* in one wave */
    BLOCK_BYTES = 64 << 10,
};

bool pk_sample_add_piece(struct pk_sample_stage *stage, uint64_t begin, uint64_t end, struct pk_error *err) {
    return pk_vec_push(&stage->pieces, (struct pk_sample_piece){.begin = begin, .end = end}) ||
           pk_fail_nomem(err);
}

uint32_t pk_sample_learn_name(struct pk_sample_stage *stage, struct pk_str name,
                              struct pk_fingerprint print) {
    uint32_t number = pk_fingerprint_find(&stage->name_numbers, print);
    if (number != PK_NO_ID) return number;
    bool knows_all = stage->name_numbers.count == pk_sample_name_count(stage->profile);
    number = pk_sample_add_name(stage->profile, name, knows_all);
    if (number >= PK_SAMPLE_FIRST_NEW_NAME) return PK_NO_ID;
    return pk_fingerprint_put(&stage->name_numbers, print, number) ? number : PK_NO_ID;
}

uint32_t pk_sample_learn_md5(struct pk_sample_stage *stage, uint64_t md5) {
    uint64_t known = pk_map_get(&stage->md5_numbers, md5);
    if (known) return (uint32_t)(known - 1);
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    struct pk_str name = {(const char *)digits, (size_t)(pk_format_decimal(digits, md5) - digits)};
    bool knows_all = stage->md5_numbers.count == pk_sample_name_count(stage->profile);
    uint32_t number = pk_sample_add_name(stage->profile, name, knows_all);
    if (number >= PK_SAMPLE_FIRST_NEW_NAME) return PK_NO_ID;
    return pk_map_put(&stage->md5_numbers, md5, (uint64_t)number + 1) ? number : PK_NO_ID;
}

/* May be PK_NO_ID until the end of the wave. */
static uint32_t final_number(const struct pk_sample_piece *piece, uint32_t name) {
    return piece->final_numbers ? piece->final_numbers[name - PK_SAMPLE_FIRST_NEW_NAME] : name;
}

/* ---- After a wave, on one thread ---- */

static bool learn_names(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    for (size_t i = 0; i < piece->new_names.count; i++) {
        const struct pk_sample_new_name *added = &piece->new_names.items[i];
        *added->final_number = pk_sample_learn_name(stage, added->name.text, added->name.print);
        if (*added->final_number == PK_NO_ID) return false;
    }
    pk_vec_deinit(&piece->new_names);
    return true;
}

static bool remember_base(struct pk_sample_stage *stage, struct pk_sample_context *base) {
    while (stage->bases.count <= base->name)
        if (!pk_vec_push(&stage->bases, NULL)) return false;
    stage->bases.items[base->name] = base;
    return true;
}

static bool learn_contexts(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    struct pk_sample_step *steps = piece->steps.items;
    for (size_t i = 0; i < piece->steps.count; i++) steps[i].name = final_number(piece, steps[i].name);
    if (!pk_sample_follow_steps(stage->profile, steps, piece->steps.count)) return false;
    for (size_t i = 0; i < piece->new_contexts.count; i++) {
        const struct pk_sample_new_context *added = &piece->new_contexts.items[i];
        struct pk_sample_context *context = steps[added->last_step].context;
        piece->functions.items[added->function].context = context;
        if (context->depth == 1 && !remember_base(stage, context)) return false;
        if (added->title.high && !pk_fingerprint_put(&stage->context_numbers, added->title, context->number))
            return false;
    }
    pk_vec_deinit(&piece->new_contexts);
    pk_vec_deinit(&piece->steps);
    return true;
}

static bool finish_piece(struct pk_sample_stage *stage, struct pk_sample_piece *piece, struct pk_error *err) {
    if (piece->failed) {
        *err = piece->err;
        return false;
    }
    stage->traits |= piece->traits;
    if (piece->has_baseless_inlinee) stage->may_hide_copies = false;
    if (!learn_names(stage, piece)) return pk_fail_nomem(err);
    return learn_contexts(stage, piece) || pk_fail_nomem(err);
}

/* ---- After a piece, on its thread. Here the cache misses of many lookups overlap. ---- */

static bool find_names(const struct pk_sample_stage *stage, struct pk_sample_piece *piece,
                       struct pk_sample_worker *worker) {
    size_t n_names = worker->names.count;
    if (n_names == 0) return true;
    uint32_t *numbers = pk_sample_scratch(worker, pk_round_up(n_names * sizeof *numbers, 8));
    if (!numbers) return false;
    piece->final_numbers = numbers;
    for (size_t i = 0; i < n_names; i++) {
        struct pk_sample_spelled name = worker->names.items[i];
        numbers[i] = pk_fingerprint_find(&stage->name_numbers, name.print);
        if (numbers[i] != PK_NO_ID) continue;
        name.text = pk_arena_copy_str(&worker->for_wave, name.text);
        if (!name.text.ptr) return false;
        if (!pk_vec_push(&piece->new_names, (struct pk_sample_new_name){name, &numbers[i]})) return false;
    }
    return true;
}

static bool find_bases(const struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    if (stage->traits & PK_SAMPLE_CONTEXTS) return true;
    for (size_t i = 0; i < piece->functions.count; i++) {
        struct pk_sample_staged *staged = &piece->functions.items[i];
        uint32_t name = final_number(piece, staged->function->name);
        if (name < stage->bases.count) staged->context = stage->bases.items[name];
        if (staged->context) continue;
        struct pk_sample_new_context base = {.function = i, .last_step = piece->steps.count};
        struct pk_sample_step frame = {.name = staged->function->name, .caller = PK_NO_ID};
        if (!pk_vec_push(&piece->new_contexts, base) || !pk_vec_push(&piece->steps, frame)) return false;
    }
    return true;
}

/* ---- Waves ---- */

struct wave {
    struct pk_sample_stage *stage;
    struct pk_sample_piece *pieces;
    pk_sample_parse_fn *parse;
    void *context;
};

static void parse_step(void *context, size_t step, unsigned worker_index) {
    struct wave *wave = context;
    struct pk_sample_worker *worker = &wave->stage->workers[worker_index];
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) worker->open[list].count = 0;
    worker->names.count = 0;
    worker->next = (struct pk_sample_staged){0};
    struct pk_sample_piece *piece = &wave->pieces[step];
    bool ok = wave->parse(wave->context, piece, worker);
    if (ok) ok = find_names(wave->stage, piece, worker) || pk_fail_nomem(&piece->err);
    if (ok) ok = find_bases(wave->stage, piece) || pk_fail_nomem(&piece->err);
    piece->failed = !ok;
}

bool pk_sample_parse_pieces(struct pk_sample_stage *stage, size_t first, unsigned n_threads,
                            pk_sample_parse_fn *parse, void *context, struct pk_error *err) {
    size_t per_wave = n_threads == 1 ? 1 : (size_t)n_threads * PIECES_PER_THREAD;
    for (; first < stage->pieces.count; first += per_wave) {
        struct wave wave = {stage, stage->pieces.items + first, parse, context};
        size_t n_pieces = PK_MIN(per_wave, stage->pieces.count - first);
        for (unsigned i = 0; i < stage->n_workers; i++) pk_arena_reset(&stage->workers[i].for_wave);
        pk_parallel_for(pk_sample_threads_for_pieces(n_threads, n_pieces), n_pieces, parse_step, &wave);
        for (size_t i = 0; i < n_pieces; i++)
            if (!finish_piece(stage, &wave.pieces[i], err)) return false;
        bool adds_now = stage->adds_early && !stage->may_hide_copies;
        if (adds_now && !pk_sample_commit_pieces(stage, first + n_pieces, err)) return false;
        if (!pk_job_advance(&stage->job, first + n_pieces, stage->pieces.count, err)) return false;
    }
    return true;
}

/* ---- For parsers ---- */

void *pk_sample_scratch_from_next_block(struct pk_sample_worker *worker, size_t size) {
    if (size > BLOCK_BYTES / 4) return pk_arena_alloc(&worker->for_input, size, 1);
    if (worker->n_blocks_used == worker->blocks.count) {
        char *block = pk_arena_alloc(&worker->block_memory, BLOCK_BYTES, 1);
        if (!block || !pk_vec_push(&worker->blocks, block)) return NULL;
    }
    char *block = worker->blocks.items[worker->n_blocks_used++];
    worker->block_next = block + size;
    worker->block_left = BLOCK_BYTES - size;
    return block;
}

bool pk_sample_move_entries(struct pk_sample_worker *worker, pk_sample_function *function,
                            enum pk_sample_list list, size_t first) {
    size_t count = worker->open[list].count - first;
    worker->open[list].count = first;
    worker->met_vtables |= list == PK_SAMPLE_VTABLES;
    const struct pk_sample_entry *pushed = worker->open[list].items + first;
    struct pk_sample_entry *items = pk_sample_scratch(worker, count * sizeof *items);
    if (!items || count > UINT32_MAX) return false;
    bool is_sorted = true;
    items[0] = pushed[0];
    for (size_t i = 1; i < count; i++) {
        items[i] = pushed[i];
        is_sorted &= pushed[i - 1].site < pushed[i].site;
    }
    function->lists[list] = (struct pk_sample_entries){items, (uint32_t)count, (uint32_t)count};
    if (!is_sorted) worker->next.mishaps |= pk_sample_normalize(&worker->for_input, function, list);
    return !(worker->next.mishaps & PK_SAMPLE_OUT_OF_MEMORY);
}

bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function) {
    piece->n_lines += function->lines.count;
    piece->has_inlinees |= function->inlinees.count > 0;
    worker->next.function = function;
    if (!pk_vec_push(&piece->functions, worker->next)) return false;
    worker->next = (struct pk_sample_staged){0};
    return true;
}
