/* The optimiser copies code: it threads jumps, duplicates tails, peels and unswitches loops. Each copy has a
 * part of the count, so the parts are added. But a statement is also spread over blocks that all run each
 * time. Those are told apart by dominance: a piece is no copy if another from the same place, in the same
 * loop, always runs before it. */
#include "gen/fit/fit.h"

#include "gen/fit/shape.h"
#include "gen/gcc.h"

static int compare_pieces(const void *left, const void *right) {
    const struct pk_piece *a = left, *b = right;
    if (a->frame != b->frame) return PK_ORDER(a->frame, b->frame);
    if (a->column != b->column) return PK_ORDER(a->column, b->column);
    return a->rank != b->rank ? PK_ORDER(a->rank, b->rank) : PK_ORDER(b->count, a->count);
}

/* `pieces` are from one place, in the order of their ranks. `above` has room for as many. */
static uint64_t add_copies(const struct pk_shape *shape, const struct pk_piece *pieces, size_t n,
                           const struct pk_nested_block **above) {
    // A part that was hoisted out of a loop runs as well as the rest, so the two are not added.
    uint64_t outermost = 0, in_other_loops = 0, largest = 0;
    size_t n_above = 0;
    for (size_t i = 0; i < n; i++) {
        const struct pk_nested_block *block = &shape->nesting[pieces[i].block];
        largest = PK_MAX(largest, pieces[i].count);
        while (n_above && !pk_dominates(above[n_above - 1], block)) n_above--;
        bool is_copy = true;
        for (size_t j = 0; j < n_above; j++) is_copy &= above[j]->loop != block->loop;
        if (!is_copy) continue;
        *(n_above ? &in_other_loops : &outermost) += pieces[i].count;
        above[n_above++] = block;
    }
    return PK_MAX(largest, PK_MAX(outermost, in_other_loops));
}

/* Where branches join, a block runs as often as its dominator, and so whenever the blocks between them do.
 * Its pieces are moved up there, to show that those of the others are no copies. */
static bool lift_pieces(struct pk_shape *shape) {
    enum {
        TOLERANCE = 16 /* one part in so many, as samples start and end anywhere */
    };
    const struct pk_block *blocks = shape->graph.blocks.items;
    uint32_t *tops = calloc(shape->graph.blocks.count, sizeof *tops);
    if (!tops) return false;
    for (uint32_t position = 1; position < shape->n_ranked; position++) {
        uint32_t block = shape->by_rank[position], dominator = shape->nesting[block].dominator;
        uint32_t top = tops[dominator];
        bool runs_as_often = top && shape->nesting[top].loop == shape->nesting[block].loop &&
                             blocks[top].count <= blocks[block].count + blocks[block].count / TOLERANCE;
        tops[block] = runs_as_often ? top : block;
    }
    for (size_t i = 0; i < shape->pieces.count; i++) {
        struct pk_piece *piece = &shape->pieces.items[i];
        piece->block = tops[piece->block];
        piece->rank = shape->nesting[piece->block].rank;
    }
    free(tops);
    return true;
}

/* Sorts the pieces. False when memory is out. */
static bool count_frames(struct pk_build *build, struct pk_shape *shape) {
    struct pk_piece *pieces = shape->pieces.items;
    size_t n = shape->pieces.count;
    if (n == 0) return true;
    if (!lift_pieces(shape)) return false;
    qsort(pieces, n, sizeof *pieces, compare_pieces);
    const struct pk_nested_block **above = calloc(n, sizeof(struct pk_nested_block *));
    bool ok = above != NULL;
    for (size_t first = 0, end = 0; ok && first < n; first = end) {
        uint32_t frame = pieces[first].frame;
        while (end < n && pieces[end].frame == frame && pieces[end].column == pieces[first].column) end++;
        uint64_t count = add_copies(shape, pieces + first, end - first, above);
        if (count >= pk_map_get(&build->fit.counts, frame))
            ok = pk_map_put(&build->fit.counts, frame, count + 1);
    }
    free(above);
    return ok;
}

static bool has_discriminators(const struct pk_program *program, const struct pk_shape *shape) {
    for (size_t i = 0; i < shape->pieces.count; i++)
        if (pk_program_frame(program, shape->pieces.items[i].frame).discriminator) return true;
    return false;
}

static bool fit_function(struct pk_build *build, struct pk_shape *shape, const struct pk_keyed *parts,
                         size_t n_parts) {
    if (!pk_gen_may_go_on(build->gen, build->err)) return false;
    if (!pk_shape_build(shape, build, parts, n_parts)) return false;
    bool is_discriminated = has_discriminators(build->program, shape);
    build->fit.has_discriminators |= is_discriminated;
    build->fit.has_rust |= shape->is_rust;
    // rustc infers no flow, but subtracts counts, and does so again after it has optimised. A loop whose
    // lines differ by 1 then seems to turn twice, and is not vectorised. With equal counts it keeps its own
    // guess.
    if (shape->is_rust) return true;
    const struct pk_gcc_rules *gcc = build->gen->gcc;
    // gcc 12 has one count for all blocks of a line, so it cannot be told how often a loop starts.
    bool reads_loop_lines = !gcc || gcc->discriminator_mask;
    if (reads_loop_lines && !pk_fit_loop_lines(build, shape, is_discriminated || gcc))
        return pk_fail_nomem(build->err);
    if (gcc && !pk_fit_statements(build, shape, parts, n_parts)) return false;
    return count_frames(build, shape) || pk_fail_nomem(build->err);
}

bool pk_fit_counts(struct pk_build *build) {
    const struct pk_program *program = build->program;
    PK_VEC(struct pk_keyed) parts = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < program->n_parts; i++)
        if (build->is_sampled[program->parts[i].function])
            ok = pk_vec_push(&parts, (struct pk_keyed){program->parts[i].function, i});
    if (!ok || !pk_sort_keyed(parts.items, parts.count)) ok = pk_fail_nomem(build->err);

    struct pk_shape shape = {0};
    for (size_t first = 0, end = 0; ok && first < parts.count; first = end) {
        while (end < parts.count && parts.items[end].key == parts.items[first].key) end++;
        ok = fit_function(build, &shape, parts.items + first, end - first);
    }
    pk_shape_deinit(&shape);
    pk_vec_deinit(&parts);
    return ok;
}
