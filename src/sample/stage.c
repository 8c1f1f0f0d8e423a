/* The stage's own upkeep, and what parsers build functions with. */
#include "sample/stage.h"

#include "base/parallel.h"

enum {
    BASE_DISCRIMINATOR_BITS = 8,
    BITS_PER_PASS = 6,
};

static bool want(struct pk_sample_stage *stage, struct pk_str name) {
    return pk_intern(&stage->wanted_names, name) != PK_NO_ID &&
           pk_map_put(&stage->wanted_md5s, pk_sample_name_md5(name), 1);
}

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err) {
    *stage = (struct pk_sample_stage){.profile = profile, .opts = opts};
    unsigned n_workers = pk_thread_count(opts->n_threads, SIZE_MAX);
    stage->workers = calloc(n_workers, sizeof *stage->workers);
    if (!stage->workers) return pk_fail_nomem(err);
    stage->n_workers = n_workers;
    for (size_t i = 0; opts->names && i < opts->n_names; i++) {
        struct pk_str name = opts->names[i];
        if (!want(stage, name) || !want(stage, pk_sample_canonical_name(name, true)) ||
            !want(stage, pk_sample_canonical_name(name, false)))
            return pk_fail_nomem(err);
    }
    return true;
}

void pk_sample_stage_begin(struct pk_sample_stage *stage) {
    pk_sample_drop_pieces(stage, 0);
    for (unsigned i = 0; i < stage->n_workers; i++) pk_arena_reset(&stage->workers[i].scratch);
    pk_arena_reset(&stage->tables);
    stage->symbols.size = 0;
    stage->first_new_name = PK_NO_ID;
    stage->discriminator_mask = UINT32_MAX;
    stage->traits = 0;
    if (stage->opts->flow_sensitive) pk_sample_stage_flow_sensitive(stage);
}

void pk_sample_stage_deinit(struct pk_sample_stage *stage) {
    pk_sample_drop_pieces(stage, 0);
    for (unsigned i = 0; i < stage->n_workers; i++) {
        struct pk_sample_worker *worker = &stage->workers[i];
        pk_arena_adopt(&stage->profile->arena, &worker->kept);
        pk_arena_deinit(&worker->scratch);
        pk_buffer_deinit(&worker->bytes);
        for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) pk_vec_deinit(&worker->open[list]);
        pk_vec_deinit(&worker->path);
    }
    free(stage->workers);
    pk_input_deinit(&stage->in);
    pk_interner_deinit(&stage->wanted_names);
    pk_map_deinit(&stage->wanted_md5s);
    pk_map_deinit(&stage->md5_numbers);
    pk_vec_deinit(&stage->is_claimed);
    pk_vec_deinit(&stage->pieces);
    pk_arena_deinit(&stage->tables);
    pk_buffer_deinit(&stage->symbols);
}

bool pk_sample_is_wanted_md5(const struct pk_sample_stage *stage, uint64_t md5) {
    return pk_map_get(&stage->wanted_md5s, md5) != 0;
}

bool pk_sample_is_wanted(const struct pk_sample_stage *stage, struct pk_str name) {
    uint64_t md5;
    if (pk_sample_name_is_md5(name, &md5)) return pk_sample_is_wanted_md5(stage, md5);
    return pk_interner_find(&stage->wanted_names, name) != PK_NO_ID;
}

void pk_sample_stage_flow_sensitive(struct pk_sample_stage *stage) {
    stage->traits |= PK_SAMPLE_FLOW_SENSITIVE;
    if (stage->opts->pass == PK_SAMPLE_PASS_LAST) return;
    unsigned n_bits = BASE_DISCRIMINATOR_BITS + BITS_PER_PASS * (stage->opts->pass - PK_SAMPLE_PASS_BASE);
    stage->discriminator_mask = ((uint32_t)1 << n_bits) - 1;
}

bool pk_sample_add_piece(struct pk_sample_stage *stage, uint64_t begin, uint64_t end, struct pk_error *err) {
    return pk_vec_push(&stage->pieces, (struct pk_sample_piece){.begin = begin, .end = end}) ||
           pk_fail_nomem(err);
}

void pk_sample_drop_pieces(struct pk_sample_stage *stage, size_t first) {
    while (stage->pieces.count > first) {
        struct pk_sample_piece *piece = &stage->pieces.items[--stage->pieces.count];
        pk_vec_deinit(&piece->functions);
        pk_interner_deinit(&piece->new_names);
    }
}

struct parse_job {
    struct pk_sample_stage *stage;
    struct pk_sample_piece *pieces;
    pk_sample_parse_fn *parse;
    void *context;
};

static void parse_step(void *context, size_t step, unsigned worker_index) {
    struct parse_job *job = context;
    struct pk_sample_worker *worker = &job->stage->workers[worker_index];
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) worker->open[list].count = 0;
    worker->path.count = 0;
    worker->next = (struct pk_sample_staged){0};
    job->pieces[step].failed = !job->parse(job->context, &job->pieces[step], worker);
}

bool pk_sample_parse_pieces(struct pk_sample_stage *stage, size_t first, unsigned n_threads,
                            pk_sample_parse_fn *parse, void *context, struct pk_error *err) {
    if (first == stage->pieces.count) return true;
    struct parse_job job = {stage, stage->pieces.items + first, parse, context};
    pk_parallel_for(n_threads, stage->pieces.count - first, parse_step, &job);
    for (size_t i = first; i < stage->pieces.count; i++) {
        stage->traits |= stage->pieces.items[i].traits;
        if (!stage->pieces.items[i].failed) continue;
        *err = stage->pieces.items[i].err;
        return false;
    }
    return true;
}

bool pk_sample_close_function(struct pk_sample_worker *worker, pk_sample_function *function,
                              const struct pk_sample_marks *marks) {
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) {
        size_t count = worker->open[list].count - marks->at[list];
        if (count == 0) continue;
        worker->open[list].count = marks->at[list];
        struct pk_sample_entry *items = pk_arena_array(&worker->scratch, struct pk_sample_entry, count);
        if (!items || count > UINT32_MAX) return false;
        memcpy(items, worker->open[list].items + marks->at[list], count * sizeof *items);
        function->lists[list] = (struct pk_sample_entries){items, (uint32_t)count, (uint32_t)count};
        if (count > 1) worker->next.mishaps |= pk_sample_normalize(&worker->scratch, function, list);
    }
    return !(worker->next.mishaps & PK_SAMPLE_OUT_OF_MEMORY);
}

uint32_t pk_sample_stage_name(const struct pk_sample_stage *stage, struct pk_sample_piece *piece,
                              struct pk_str name) {
    uint32_t number = pk_interner_find(&stage->profile->names, name);
    if (number != PK_NO_ID) return number;
    number = pk_intern(&piece->new_names, name);
    return number < PK_NO_ID - stage->first_new_name ? stage->first_new_name + number : PK_NO_ID;
}

bool pk_sample_push_frame(const struct pk_sample_stage *stage, struct pk_sample_worker *worker, uint64_t site,
                          uint32_t name) {
    if (name == PK_NO_ID) return false;
    struct pk_sample_staged *next = &worker->next;
    if (!next->context) next->context = stage->profile->root;
    struct pk_sample_context *known =
        worker->path.count ? NULL : pk_sample_find_child(stage->profile, next->context, site, name);
    if (!known) return pk_vec_push(&worker->path, (struct pk_sample_entry){.site = site, .name = name});
    next->context = known;
    return true;
}

bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function) {
    struct pk_sample_staged staged = worker->next;
    staged.function = function;
    staged.n_new_frames = (uint32_t)worker->path.count;
    if (staged.n_new_frames) {
        staged.new_frames = pk_arena_copy(&worker->scratch, worker->path.items, worker->path.count,
                                          sizeof *worker->path.items);
        if (!staged.new_frames) return false;
    }
    worker->path.count = 0;
    worker->next = (struct pk_sample_staged){0};
    return pk_vec_push(&piece->functions, staged);
}
