/* For gcc, whose instructions keep their lines wherever it moves them. A load that it hoists out of an error
 * path would make that path look hot. But gcc also marks where each statement starts, and those marks stay in
 * place, so a piece is counted in the block of its statement's mark. */
#include "gen/fit/fit.h"
#include "gen/fit/shape.h"
#include "gen/gcc.h"

struct mark {
    uint64_t source_line;
    uint32_t rank, block;
};

struct marks {
    const struct pk_shape *shape;
    PK_VEC(struct mark) list;
};

static bool add_mark(void *context, uint64_t address, const struct pk_dwarf_frame *place) {
    struct marks *marks = context;
    const struct pk_graph *graph = &marks->shape->graph;
    size_t low = PK_FIRST_BLOCK, high = graph->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (graph->blocks.items[middle].last < address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == graph->blocks.count || graph->blocks.items[low].first > address) return true; // in padding
    struct mark mark = {pk_source_line_key(place), marks->shape->nesting[low].rank, (uint32_t)low};
    return mark.rank == 0 || pk_vec_push(&marks->list, mark);
}

static int compare_marks(const void *left, const void *right) {
    const struct mark *a = left, *b = right;
    return a->source_line != b->source_line ? PK_ORDER(a->source_line, b->source_line)
                                            : PK_ORDER(a->rank, b->rank);
}

/* The index of the first mark that sorts after the piece. */
static size_t seek_past(const struct marks *marks, const struct pk_piece *piece) {
    const struct mark wanted = {piece->source_line, piece->rank, 0};
    size_t low = 0, high = marks->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_marks(&marks->list.items[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The block in which the piece is to be counted. */
static uint32_t find_home(const struct marks *marks, const struct pk_piece *piece, bool counts_whole_lines) {
    enum {
        MAX_TRIED = 64 /* a line of a small function may have been inlined thousands of times */
    };
    const struct pk_nested_block *nesting = marks->shape->nesting, *own = &nesting[piece->block];
    const struct mark *list = marks->list.items;
    size_t past = seek_past(marks, piece);
    for (size_t i = past; i-- > 0 && past - i <= MAX_TRIED && list[i].source_line == piece->source_line;) {
        if (!pk_dominates(&nesting[list[i].block], own)) continue;
        // The statement has started. It may have branches and loops of its own, with other counts.
        return counts_whole_lines && nesting[list[i].block].loop == own->loop ? list[i].block : piece->block;
    }
    bool is_hoisted = past < marks->list.count && list[past].source_line == piece->source_line &&
                      pk_dominates(own, &nesting[list[past].block]);
    return is_hoisted ? list[past].block : piece->block;
}

bool pk_fit_statements(struct pk_build *build, struct pk_shape *shape, const struct pk_keyed *parts,
                       size_t n_parts) {
    struct marks marks = {.shape = shape};
    bool ok = true;
    for (size_t i = 0; ok && i < n_parts; i++) {
        const struct pk_program_part *part = &build->program->parts[parts[i].value];
        ok = pk_dwarf_visit_statements(build->program->dwarf, part->start, part->end, add_mark, &marks,
                                       build->err);
    }
    if (marks.list.count) qsort(marks.list.items, marks.list.count, sizeof *marks.list.items, compare_marks);
    for (size_t i = 0; ok && i < shape->pieces.count; i++) {
        struct pk_piece *piece = &shape->pieces.items[i];
        uint32_t home = find_home(&marks, piece, build->gen->gcc->discriminator_mask == 0);
        if (home == piece->block) continue;
        piece->block = home;
        piece->rank = shape->nesting[home].rank;
        piece->count = shape->graph.blocks.items[home].count;
    }
    pk_vec_deinit(&marks.list);
    return ok;
}
