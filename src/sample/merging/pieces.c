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
    number = pk_sample_intern(stage->profile, name);
    if (number >= PK_SAMPLE_FIRST_NEW_NAME) return PK_NO_ID;
    return pk_fingerprint_put(&stage->name_numbers, print, number) ? number : PK_NO_ID;
}

static bool learn_names(struct pk_sample_stage *stage, struct pk_sample_piece *piece) {
    if (piece->new_names.count == 0) return true;
    piece->final_numbers = pk_arena_array(&stage->tables, uint32_t, piece->new_names.count);
    if (!piece->final_numbers) return false;
    for (size_t i = 0; i < piece->new_names.count; i++) {
        const struct pk_sample_new_name *name = &piece->new_names.items[i];
        piece->final_numbers[i] = pk_sample_learn_name(stage, name->text, name->print);
        if (piece->final_numbers[i] == PK_NO_ID) return false;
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

static bool learn_context(struct pk_sample_stage *stage, const struct pk_sample_piece *piece,
                          const struct pk_sample_new_context *route) {
    struct pk_sample_context **context = &piece->functions.items[route->function].context;
    for (size_t i = 0; i < route->n_frames; i++) {
        uint32_t name = route->frames[i].name;
        if (name >= PK_SAMPLE_FIRST_NEW_NAME) name = piece->final_numbers[name - PK_SAMPLE_FIRST_NEW_NAME];
        *context = pk_sample_child(stage->profile, *context, route->frames[i].site, name);
        if (!*context) return false;
        if ((*context)->depth == 1 && !remember_base(stage, *context)) return false;
    }
    if (!route->title.high) return true;
    return pk_fingerprint_put(&stage->context_numbers, route->title, (*context)->number);
}

static bool finish_piece(struct pk_sample_stage *stage, struct pk_sample_piece *piece, struct pk_error *err) {
    if (piece->failed) {
        *err = piece->err;
        return false;
    }
    stage->traits |= piece->traits;
    if (!learn_names(stage, piece)) return pk_fail_nomem(err);
    for (size_t i = 0; i < piece->new_contexts.count; i++)
        if (!learn_context(stage, piece, &piece->new_contexts.items[i])) return pk_fail_nomem(err);
    pk_vec_deinit(&piece->new_contexts);
    return true;
}

static void start_next_function(struct pk_sample_worker *worker) {
    worker->path.count = 0;
    worker->next = (struct pk_sample_staged){0};
    worker->next_title = (struct pk_fingerprint){0};
}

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
    start_next_function(worker);
    wave->pieces[step].failed = !wave->parse(wave->context, &wave->pieces[step], worker);
}

bool pk_sample_parse_pieces(struct pk_sample_stage *stage, size_t first, unsigned n_threads,
                            pk_sample_parse_fn *parse, void *context, struct pk_error *err) {
    size_t per_wave = n_threads == 1 ? 1 : (size_t)n_threads * PIECES_PER_THREAD;
    for (; first < stage->pieces.count; first += per_wave) {
        struct wave wave = {stage, stage->pieces.items + first, parse, context};
        size_t n_pieces = PK_MIN(per_wave, stage->pieces.count - first);
        for (unsigned i = 0; i < stage->n_workers; i++) pk_arena_reset(&stage->workers[i].for_wave);
        pk_parallel_for(n_threads, n_pieces, parse_step, &wave);
        for (size_t i = 0; i < n_pieces; i++)
            if (!finish_piece(stage, &wave.pieces[i], err)) return false;
        if (stage->adds_early && !pk_sample_commit_pieces(stage, first + n_pieces, err)) return false;
        if (!pk_job_advance(&stage->job, first + n_pieces, stage->pieces.count, err)) return false;
    }
    return true;
}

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

bool pk_sample_close_function(struct pk_sample_worker *worker, pk_sample_function *function,
                              const struct pk_sample_marks *marks) {
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) {
        size_t count = worker->open[list].count - marks->at[list];
        if (count == 0) continue;
        worker->open[list].count = marks->at[list];
        const struct pk_sample_entry *pushed = worker->open[list].items + marks->at[list];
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
    }
    return !(worker->next.mishaps & PK_SAMPLE_OUT_OF_MEMORY);
}

uint32_t pk_sample_stage_name(const struct pk_sample_stage *stage, struct pk_sample_piece *piece,
                              struct pk_sample_worker *worker, struct pk_str name,
                              struct pk_fingerprint print) {
    uint32_t number = pk_fingerprint_find(&stage->name_numbers, print);
    if (number != PK_NO_ID) return number;
    // A name that is new twice gets two numbers, which the commit makes one.
    struct pk_sample_new_name new_name = {print, pk_arena_copy_str(&worker->for_wave, name)};
    size_t index = piece->new_names.count;
    if (!new_name.text.ptr || index >= PK_NO_ID - PK_SAMPLE_FIRST_NEW_NAME) return PK_NO_ID;
    if (!pk_vec_push(&piece->new_names, new_name)) return PK_NO_ID;
    worker->next.has_new_names = true;
    return PK_SAMPLE_FIRST_NEW_NAME + (uint32_t)index;
}

bool pk_sample_recall_context(const struct pk_sample_stage *stage, struct pk_sample_worker *worker,
                              struct pk_str title) {
    struct pk_fingerprint print = pk_fingerprint_of(title);
    uint32_t number = pk_fingerprint_find(&stage->context_numbers, print);
    if (number == PK_NO_ID)
        worker->next_title = print;
    else
        worker->next.context = stage->profile->contexts.items[number];
    return number != PK_NO_ID;
}

bool pk_sample_push_frame(const struct pk_sample_stage *stage, struct pk_sample_worker *worker, uint64_t site,
                          uint32_t name) {
    if (name == PK_NO_ID) return false;
    struct pk_sample_staged *next = &worker->next;
    struct pk_sample_context *known = NULL;
    if (!next->context) {
        next->context = stage->profile->root;
        if (name < stage->bases.count) known = stage->bases.items[name];
    } else if (worker->path.count == 0) {
        known = pk_sample_find_child(stage->profile, next->context, site, name);
    }
    if (!known) return pk_vec_push(&worker->path, (struct pk_sample_entry){.site = site, .name = name});
    next->context = known;
    return true;
}

bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function) {
    if (worker->path.count || worker->next_title.high) {
        struct pk_sample_new_context route = {.function = piece->functions.count,
                                              .frames =
                                                  pk_arena_copy(&worker->for_wave, worker->path.items,
                                                                worker->path.count, sizeof *route.frames),
                                              .n_frames = worker->path.count,
                                              .title = worker->next_title};
        if (!route.frames || !pk_vec_push(&piece->new_contexts, route)) return false;
    }
    piece->n_lines += function->lines.count;
    piece->has_inlinees |= function->inlinees.count > 0;
    worker->next.function = function;
    if (!pk_vec_push(&piece->functions, worker->next)) return false;
    start_next_function(worker);
    return true;
}
