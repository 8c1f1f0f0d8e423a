/* The stage's own upkeep, and what the options make of it. */
#include "sample/merging/stage.h"

#include "base/parallel.h"
#include "os/memory.h"

enum {
    BASE_DISCRIMINATOR_BITS = 8,
    BITS_PER_PASS = 6,
};

static bool want(struct pk_sample_stage *stage, struct pk_str name) {
    stage->wanted_lengths |= (uint64_t)1 << name.len % 64;
    if (pk_intern(&stage->wanted_names, name) == PK_NO_ID) return false;
    return pk_map_put(&stage->wanted_md5s, pk_sample_name_md5(name), 1);
}

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err) {
    *stage = (struct pk_sample_stage){.profile = profile, .opts = opts, .job = pk_job_of(opts), .weight = 1};
    unsigned n_workers = pk_thread_count(opts->n_threads, SIZE_MAX);
    stage->workers = calloc(n_workers, sizeof *stage->workers);
    if (!stage->workers) return pk_fail_nomem(err);
    stage->n_workers = n_workers;
    for (size_t i = 0; opts->names && i < opts->n_names; i++) {
        struct pk_str name = opts->names[i];
        const struct pk_str forms[] = {name, pk_sample_canonical_name(name, true),
                                       pk_sample_canonical_name(name, false)};
        for (size_t form = 0; form < PK_COUNT_OF(forms); form++)
            if (!want(stage, forms[form])) return pk_fail_nomem(err);
    }
    return true;
}

void pk_sample_stage_reuse_scratch(struct pk_sample_stage *stage) {
    for (unsigned i = 0; i < stage->n_workers; i++) {
        struct pk_sample_worker *worker = &stage->workers[i];
        worker->n_blocks_used = worker->block_left = 0;
        pk_arena_reset(&worker->for_input);
    }
}

void pk_sample_drop_pieces(struct pk_sample_stage *stage, size_t first) {
    while (stage->pieces.count > first) {
        struct pk_sample_piece *piece = &stage->pieces.items[--stage->pieces.count];
        pk_vec_deinit(&piece->functions);
        pk_vec_deinit(&piece->new_names);
        pk_vec_deinit(&piece->new_contexts);
        pk_vec_deinit(&piece->steps);
    }
}

void pk_sample_stage_begin(struct pk_sample_stage *stage) {
    pk_sample_drop_pieces(stage, 0);
    pk_sample_stage_reuse_scratch(stage);
    pk_arena_reset(&stage->tables);
    stage->n_added = 0;
    stage->may_hide_copies = false;
    stage->symbols.size = 0;
    stage->discriminator_mask = UINT32_MAX;
    stage->traits = 0;
    if (stage->opts->flow_sensitive) pk_sample_stage_flow_sensitive(stage);
}

void pk_sample_stage_deinit(struct pk_sample_stage *stage) {
    pk_sample_drop_pieces(stage, 0);
    for (unsigned i = 0; i < stage->n_workers; i++) {
        struct pk_sample_worker *worker = &stage->workers[i];
        pk_arena_adopt(&stage->profile->arena, &worker->kept);
        stage->profile->met_vtables |= worker->met_vtables;
        pk_vec_deinit(&worker->blocks);
        pk_arena_deinit(&worker->block_memory);
        pk_arena_deinit(&worker->for_input);
        pk_arena_deinit(&worker->for_wave);
        pk_buffer_deinit(&worker->bytes);
        for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) pk_vec_deinit(&worker->open[list]);
        pk_vec_deinit(&worker->names);
        pk_vec_deinit(&worker->additions);
    }
    free(stage->workers);
    pk_input_deinit(&stage->in);
    pk_interner_deinit(&stage->wanted_names);
    pk_map_deinit(&stage->wanted_md5s);
    pk_map_deinit(&stage->md5_numbers);
    pk_fingerprint_table_deinit(&stage->name_numbers);
    pk_fingerprint_table_deinit(&stage->context_numbers);
    pk_vec_deinit(&stage->bases);
    pk_pages_free(stage->room, stage->room_size);
    pk_vec_deinit(&stage->pieces);
    pk_arena_deinit(&stage->tables);
    pk_buffer_deinit(&stage->symbols);
}

uint8_t *pk_sample_stage_room(struct pk_sample_stage *stage, uint64_t size) {
    if (stage->room && size <= stage->room_size) return stage->room;
    if (size > SIZE_MAX / 2) return NULL;
    pk_pages_free(stage->room, stage->room_size);
    stage->room_size = size + size / 8; // the next input is often a little larger
    stage->room = pk_pages_alloc(stage->room_size);
    return stage->room;
}

bool pk_sample_is_wanted_md5(const struct pk_sample_stage *stage, uint64_t md5) {
    return pk_map_get(&stage->wanted_md5s, md5) != 0;
}

bool pk_sample_is_wanted(const struct pk_sample_stage *stage, struct pk_str name) {
    uint64_t md5;
    if (pk_sample_name_is_md5(name, &md5)) return pk_sample_is_wanted_md5(stage, md5);
    return stage->wanted_lengths >> name.len % 64 & 1 &&
           pk_interner_find(&stage->wanted_names, name) != PK_NO_ID;
}

void pk_sample_stage_flow_sensitive(struct pk_sample_stage *stage) {
    stage->traits |= PK_SAMPLE_FLOW_SENSITIVE;
    if (stage->opts->pass == PK_SAMPLE_PASS_LAST) return;
    unsigned n_bits = BASE_DISCRIMINATOR_BITS + BITS_PER_PASS * (stage->opts->pass - PK_SAMPLE_PASS_BASE);
    stage->discriminator_mask = ((uint32_t)1 << n_bits) - 1;
}
