/* The upkeep of the stage and its inputs, and what the options make of them. */
#include "sample/merging/stage.h"

#include "base/parallel.h"
#include "os/memory.h"

enum {
    BASE_DISCRIMINATOR_BITS = 8,
    BITS_PER_PASS = 6,
    /* Steps in turn are a twentieth of the work or more, so further threads would only wait and take memory.
     */
    MAX_WORKERS = 16,
};

static bool want(struct pk_sample_stage *stage, struct pk_str name) {
    stage->wanted_lengths |= (uint64_t)1 << name.len % 64;
    if (pk_intern(&stage->wanted_names, name) == PK_NO_ID) return false;
    return pk_map_put(&stage->wanted_md5s, pk_sample_name_md5(name), 1);
}

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err) {
    *stage = (struct pk_sample_stage){.profile = profile, .opts = opts, .job = pk_job_of(opts)};
    unsigned n_workers = pk_thread_count(opts->n_threads, MAX_WORKERS);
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

void pk_sample_stage_deinit(struct pk_sample_stage *stage) {
    for (unsigned i = 0; i < stage->n_workers; i++) {
        struct pk_sample_worker *worker = &stage->workers[i];
        pk_arena_adopt(&stage->profile->arena, &worker->kept);
        stage->profile->met_vtables |= worker->met_vtables;
        pk_buffer_deinit(&worker->bytes);
        for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) pk_vec_deinit(&worker->open[list]);
        pk_vec_deinit(&worker->names);
        pk_vec_deinit(&worker->additions);
    }
    free(stage->workers);
    pk_arena_deinit(&stage->block_memory);
    pk_interner_deinit(&stage->wanted_names);
    pk_map_deinit(&stage->wanted_md5s);
    pk_fingerprint_table_deinit(&stage->name_numbers);
    pk_fingerprint_table_deinit(&stage->context_numbers);
    pk_vec_deinit(&stage->bases);
    pk_vec_deinit(&stage->claims);
}

void pk_sample_input_reset(struct pk_sample_input *input) {
    while (input->pieces.count) pk_sample_piece_deinit(&input->pieces.items[--input->pieces.count]);
    pk_input_close(&input->in);
    pk_sample_file_deinit(&input->file);
    pk_arena_reset(&input->tables);
    pk_buffer_deinit(&input->symbols);
    *input = (struct pk_sample_input){.stage = input->stage,
                                      .in = input->in,
                                      .pieces = input->pieces,
                                      .tables = input->tables,
                                      .room = input->room,
                                      .room_size = input->room_size};
}

void pk_sample_input_deinit(struct pk_sample_input *input) {
    pk_arena_deinit(&input->tables);
    pk_sample_input_reset(input);
    pk_input_deinit(&input->in);
    pk_pages_free(input->room, input->room_size);
    pk_vec_deinit(&input->pieces);
}

uint8_t *pk_sample_input_room(struct pk_sample_input *input, uint64_t size) {
    if (input->room && size <= input->room_size) return input->room;
    if (size > SIZE_MAX / 2) return NULL;
    pk_pages_free(input->room, input->room_size);
    input->room_size = size + size / 8; // the next input is often a little larger
    input->room = pk_pages_alloc(input->room_size);
    return input->room;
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

void pk_sample_input_flow_sensitive(struct pk_sample_input *input) {
    enum pk_sample_pass pass = input->stage->opts->pass;
    input->traits |= PK_SAMPLE_FLOW_SENSITIVE;
    if (pass == PK_SAMPLE_PASS_LAST) return;
    unsigned n_bits = BASE_DISCRIMINATOR_BITS + BITS_PER_PASS * (pass - PK_SAMPLE_PASS_BASE);
    input->discriminator_mask = ((uint32_t)1 << n_bits) - 1;
}
