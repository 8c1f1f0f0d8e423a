/* The lines that open loops, as a compiler's flow inference needs to know how often each loop was started.
 *
 * The optimiser moves a loop's test to its end, and often merges the first test into other code. Test and
 * body then have one count, and the cheapest flow that fits never enters the loop. It becomes an island that
 * is reached once, and later passes take it for cold. So the first tests are added to the count of the test.
 *
 * For LLVM without discriminators it is otherwise, as a build with a sample profile always has them. There, a
 * line's plain count goes to its first block alone, and for `for (...)` or `while (...)` that is the block
 * before the loop. So such a line gets the number of starts. If the whole loop is on the line, the block of
 * its test gets a count too. That will have discriminator 1, or 3 in a second loop inside. */
#include "gen/fit/fit.h"
#include "gen/fit/shape.h"

enum {
    MAX_LINE_OFFSET = 0x7fff /* larger ones are lines before the function's first */
};

/* Of the blocks that are in it directly, and not in an inner loop. */
struct loop {
    bool has_pieces;
    uint32_t common; /* a frame of the function, or the innermost inlinee, that holds them all */
    uint32_t head;   /* its frame with the first line that has a branch, or PK_NO_ID */
    uint32_t last_line;
    bool head_leaves, is_rotated, has_other_lines;
    uint64_t n_starts;
};

static bool share_instance(struct pk_program_frame a, struct pk_program_frame b) {
    return a.caller == b.caller && a.name == b.name;
}

/* The frame, among `frame` and its callers, that is in the same function or inlinee as `other`; or
 * PK_NO_ID. */
static uint32_t project(const struct pk_program *program, uint32_t frame, uint32_t other) {
    struct pk_program_frame wanted = pk_program_frame(program, other);
    while (frame != PK_NO_ID && !share_instance(pk_program_frame(program, frame), wanted))
        frame = pk_program_frame(program, frame).caller;
    return frame;
}

static void widen(const struct pk_program *program, struct loop *loop, uint32_t frame) {
    if (!loop->has_pieces) *loop = (struct loop){.has_pieces = true, .common = frame, .head = PK_NO_ID};
    while (loop->common != PK_NO_ID && project(program, frame, loop->common) == PK_NO_ID)
        loop->common = pk_program_frame(program, loop->common).caller;
}

static bool is_in_loop(const struct pk_shape *shape, uint64_t block, uint32_t header) {
    uint32_t loop = shape->nesting[block].loop;
    while (loop && loop != header) loop = shape->nesting[loop].outer_loop;
    return loop == header;
}

static bool leaves_loop(const struct pk_shape *shape, uint32_t block) {
    const struct pk_keyed *edges = shape->edges.items;
    size_t n = shape->edges.count;
    for (size_t i = pk_keyed_seek(edges, n, block); i < n && edges[i].key == block; i++)
        if (!is_in_loop(shape, edges[i].value, shape->nesting[block].loop)) return true;
    return false;
}

/* Whether a part of the loop's body runs before the block's branch. */
static bool tests_after_body(const struct pk_shape *shape, uint32_t block) {
    if (shape->nesting[block].loop != block) return true;
    const struct pk_keyed *edges = shape->edges.items;
    size_t n = shape->edges.count;
    for (size_t i = pk_keyed_seek(edges, n, block); i < n && edges[i].key == block; i++)
        if (edges[i].value == block) return true;
    return false;
}

/* The optimiser moves other instructions into a loop, but no branches. */
static void note_piece(const struct pk_program *program, const struct pk_shape *shape, struct loop *loop,
                       const struct pk_piece *piece) {
    uint32_t frame = project(program, piece->frame, loop->common);
    uint32_t line = pk_program_frame(program, frame).line;
    if (line > MAX_LINE_OFFSET) return;
    loop->has_other_lines |= line != pk_program_frame(program, loop->common).line;
    loop->last_line = PK_MAX(loop->last_line, line);
    if (!piece->is_branch) return;
    if (loop->head == PK_NO_ID || line < pk_program_frame(program, loop->head).line) {
        loop->head = frame;
        loop->head_leaves = loop->is_rotated = false;
    }
    if (frame != loop->head || !leaves_loop(shape, piece->block)) return;
    loop->head_leaves = true;
    loop->is_rotated |= tests_after_body(shape, piece->block);
}

/* As in `do ... while`, whose line has a block that runs once in each turn. */
static bool is_tested_on_last_line(const struct pk_program *program, const struct loop *loop) {
    return loop->has_other_lines && pk_program_frame(program, loop->head).line == loop->last_line;
}

static void describe_loops(const struct pk_program *program, const struct pk_shape *shape,
                           struct loop *loops) {
    const struct pk_piece *pieces = shape->pieces.items;
    for (size_t i = 0; i < shape->pieces.count; i++) {
        uint32_t header = shape->nesting[pieces[i].block].loop;
        if (header) widen(program, &loops[header], pieces[i].frame);
    }
    for (size_t i = 0; i < shape->pieces.count; i++) {
        struct loop *loop = &loops[shape->nesting[pieces[i].block].loop];
        if (loop->has_pieces && loop->common != PK_NO_ID) note_piece(program, shape, loop, &pieces[i]);
    }
    // Around a loop that is all on one line, one with the same first line has only moved code from others.
    for (uint32_t inner = 1; inner < shape->graph.blocks.count; inner++) {
        struct loop *outer = &loops[shape->nesting[inner].outer_loop];
        if (loops[inner].head_leaves && outer->has_pieces && outer->head == loops[inner].head &&
            is_tested_on_last_line(program, outer))
            outer->has_other_lines = false;
    }
    // The block before a loop stands for the source's, as it also runs when the loop takes no turn.
    const struct pk_block *blocks = shape->graph.blocks.items;
    for (size_t i = 0; i < shape->edges.count; i++) {
        uint64_t from = shape->edges.items[i].key, to = shape->edges.items[i].value;
        if (!pk_dominates(&shape->nesting[to], &shape->nesting[from]))
            loops[to].n_starts += blocks[from].count;
    }
}

static bool keep_loop(struct pk_fit *fit, const struct pk_shape *shape, const struct loop *loops,
                      uint32_t header) {
    const struct loop *loop = &loops[header];
    unsigned depth = 0;
    for (uint32_t outer = shape->nesting[header].outer_loop; outer && loops[outer].head == loop->head;
         outer = shape->nesting[outer].outer_loop)
        depth++;
    if (depth >= PK_FIT_MAX_LOOPS_ON_LINE) return true;

    uint64_t number = pk_map_get(&fit->loop_line_numbers, loop->head);
    if (!number) {
        if (!pk_vec_push(&fit->loop_lines, (struct pk_loop_line){0})) return false;
        number = fit->loop_lines.count;
        if (!pk_map_put(&fit->loop_line_numbers, loop->head, number)) return false;
    }
    // The loops that vectorising and unrolling make of one are started one after the other.
    struct pk_loop_line *line = &fit->loop_lines.items[number - 1];
    line->n_starts[depth] = PK_MAX(line->n_starts[depth], loop->n_starts);
    line->n_turns[depth] += shape->graph.blocks.items[header].count;
    line->is_whole[depth] |= !loop->has_other_lines;
    return true;
}

static bool keep_first_tests(struct pk_build *build, const struct loop *loop, uint64_t n_turns) {
    if (!loop->is_rotated) return true;
    struct pk_program_frame head = pk_program_frame(build->program, loop->head);
    if (pk_build_multiplicity(build, head) > 1) return true; // the count will be multiplied
    uint64_t n_tests = pk_map_get(&build->fit.first_tests, loop->head) + PK_MIN(loop->n_starts, n_turns);
    return n_tests == 0 || pk_map_put(&build->fit.first_tests, loop->head, n_tests);
}

bool pk_fit_loop_lines(struct pk_build *build, const struct pk_shape *shape, bool has_discriminators) {
    size_t n_blocks = shape->graph.blocks.count;
    struct loop *loops = calloc(n_blocks, sizeof *loops);
    if (!loops) return false;
    describe_loops(build->program, shape, loops);
    bool ok = true;
    for (uint32_t i = 0; ok && i < n_blocks; i++) {
        if (!loops[i].head_leaves || is_tested_on_last_line(build->program, &loops[i])) continue;
        if (has_discriminators)
            ok = keep_first_tests(build, &loops[i], shape->graph.blocks.items[i].count);
        else
            ok = keep_loop(&build->fit, shape, loops, i);
    }
    free(loops);
    return ok;
}
