/* Parsing a piece, and what parsers build staged functions with. */
#include "sample/merging/stage.h"

enum {
    BLOCK_BYTES = 32 << 10,
    MAX_OWN_FREE_BLOCKS = 16, /* enough for a piece or two */
};

struct pk_sample_block {
    struct pk_sample_block *next;
    char bytes[BLOCK_BYTES];
};

bool pk_sample_cut_piece(struct pk_sample_input *input, const void *part, uint64_t begin, uint64_t end,
                         struct pk_error *err) {
    return pk_vec_push(&input->pieces,
                       (struct pk_sample_piece){.input = input, .part = part, .begin = begin, .end = end}) ||
           pk_fail_nomem(err);
}

void pk_sample_void_piece(struct pk_sample_piece *piece) {
    piece->functions.count = piece->new_names.count = piece->new_contexts.count = piece->steps.count = 0;
    piece->n_lines = piece->traits = 0;
    piece->has_inlinees = piece->has_baseless_inlinee = piece->failed = false;
}

bool pk_sample_parse_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    pk_sample_void_piece(piece);
    // Only a block that the profile keeps can be shared between pieces.
    bool moves = piece->input->moves;
    if (!moves || worker->spill != &worker->kept) worker->block_left = 0;
    worker->piece = piece;
    worker->spill = moves ? &worker->kept : &piece->spill;
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) worker->open[list].count = 0;
    worker->names.count = 0;
    worker->next = (struct pk_sample_staged){0};
    piece->failed = !piece->input->reader->parse(piece, worker);
    return !piece->failed;
}

static void push_block(struct pk_sample_block **list, struct pk_sample_block *block) {
    block->next = *list;
    *list = block;
}

static struct pk_sample_block *pop_block(struct pk_sample_block **list) {
    struct pk_sample_block *block = *list;
    *list = block->next;
    return block;
}

/* A worker that kept all its blocks would come to hold as many as a whole input takes. */
void pk_sample_recycle_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    for (; piece->blocks && worker->n_free_blocks < MAX_OWN_FREE_BLOCKS; worker->n_free_blocks++)
        push_block(&worker->free_blocks, pop_block(&piece->blocks));
    if (!piece->blocks) return;
    struct pk_sample_stage *stage = piece->input->stage;
    pk_os_lock(&stage->blocks_lock);
    while (piece->blocks) push_block(&stage->free_blocks, pop_block(&piece->blocks));
    pk_os_unlock(&stage->blocks_lock);
}

void pk_sample_piece_deinit(struct pk_sample_piece *piece) {
    pk_vec_deinit(&piece->functions);
    pk_vec_deinit(&piece->new_names);
    pk_vec_deinit(&piece->new_contexts);
    pk_vec_deinit(&piece->steps);
    pk_arena_deinit(&piece->spill);
}

/* ---- For parsers ---- */

static struct pk_sample_block *take_free_block(struct pk_sample_stage *stage,
                                               struct pk_sample_worker *worker) {
    if (worker->n_free_blocks) {
        worker->n_free_blocks--;
        return pop_block(&worker->free_blocks);
    }
    pk_os_lock(&stage->blocks_lock);
    struct pk_sample_block *block = stage->free_blocks
                                        ? pop_block(&stage->free_blocks)
                                        : pk_arena_array(&stage->block_memory, struct pk_sample_block, 1);
    pk_os_unlock(&stage->blocks_lock);
    return block;
}

static struct pk_sample_block *take_block(struct pk_sample_worker *worker) {
    struct pk_sample_piece *piece = worker->piece;
    if (piece->input->moves) return pk_arena_array(&worker->kept, struct pk_sample_block, 1);
    struct pk_sample_block *block = take_free_block(piece->input->stage, worker);
    if (block) push_block(&piece->blocks, block);
    return block;
}

void *pk_sample_scratch_from_next_block(struct pk_sample_worker *worker, size_t size) {
    if (size > BLOCK_BYTES / 4) return pk_arena_alloc(worker->spill, size, 1);
    struct pk_sample_block *block = take_block(worker);
    if (!block) return NULL;
    worker->block_next = block->bytes + size;
    worker->block_left = BLOCK_BYTES - size;
    return block->bytes;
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
    // Which names are new depends on the threads. So that the order in which repeated inlinees are added up
    // does not, they wait for their final numbers.
    if (is_sorted || (list == PK_SAMPLE_INLINEES && worker->next.has_new_names)) return true;
    worker->next.mishaps |= pk_sample_normalize(worker->spill, function, list);
    return !(worker->next.mishaps & PK_SAMPLE_OUT_OF_MEMORY);
}

bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function) {
    piece->n_lines += function->lines.count;
    piece->has_inlinees |= function->inlinees.count > 0;
    if (!pk_vec_push(&piece->functions, worker->next)) return false;
    struct pk_sample_staged *staged = &piece->functions.items[piece->functions.count - 1];
    staged->function = function;
    if (!piece->input->has_contexts) staged->context = function->name;
    worker->next = (struct pk_sample_staged){0};
    return true;
}
