/* A branch's place is a path of positions: its own, or those of the nested macro uses that lead to it. */
#include "report/coverage/line_branches.h"

#include "base/sort.h"

struct placed {
    const struct pk_cov_branch *branch;
    const uint64_t *path;
    size_t depth;
    size_t order; /* among those of its kind: in the file itself, or in macros */
};

struct collector {
    PK_VEC(struct placed) placed;
    struct pk_arena paths;
    uint64_t path[PK_COV_MAX_EXPANSION_DEPTH + 1];
    size_t n_in_macros;
};

static uint64_t start_of(struct pk_cov_span span) {
    return (uint64_t)span.line << 32 | span.column;
}

static bool is_constant(const struct pk_cov_branch *branch) {
    return branch->is_folded[false] && branch->is_folded[true];
}

/* This and the next three fail only when memory is out. */
static bool collect_part(struct collector *c, const struct pk_cov_function *function,
                         const struct pk_cov_part *part, size_t depth) {
    const uint64_t *path = pk_arena_copy(&c->paths, c->path, depth, sizeof *path);
    if (!path) return false;
    for (uint32_t i = 0; i < part->n_branches; i++) {
        struct placed placed = {&function->branches[part->first_branch + i], path, depth, i};
        if (!is_constant(placed.branch) && !pk_vec_push(&c->placed, placed)) return false;
    }
    return true;
}

static bool collect_expansion(struct collector *c, const struct pk_cov_function *function,
                              const struct pk_cov_region *site, size_t depth) {
    const struct pk_cov_part *part = &function->parts[site->expanded_part];
    c->path[depth++] = start_of(site->span);
    size_t first = c->placed.count;
    if (part->n_branches && !collect_part(c, function, part, depth)) return false;
    size_t end = c->placed.count;
    for (uint32_t i = part->first_region; i < part->first_region + part->n_regions; i++) {
        const struct pk_cov_region *region = &function->regions[i];
        if (region->kind == PK_COV_EXPANSION && !collect_expansion(c, function, region, depth)) return false;
    }
    // llvm-cov numbers the branches of inner macros first, though they sort last.
    for (size_t i = first; i < end; i++) c->placed.items[i].order += c->n_in_macros;
    c->n_in_macros += part->n_branches;
    return true;
}

static bool collect(struct collector *c, const struct pk_cov_view *view) {
    uint64_t *starts = pk_arena_array(&c->paths, uint64_t, view->n_branches);
    if (!starts || !pk_vec_reserve(&c->placed, view->n_branches)) return false;
    for (size_t i = 0; i < view->n_branches; i++) {
        if (is_constant(view->branches[i])) continue;
        starts[i] = start_of(view->branches[i]->span);
        c->placed.items[c->placed.count] = (struct placed){view->branches[i], &starts[i], 1, c->placed.count};
        c->placed.count++;
    }
    for (size_t i = 0; i < view->n_expansions; i++)
        if (!collect_expansion(c, view->expansions[i].function, view->expansions[i].region, 0)) return false;
    return true;
}

static int compare_paths(const struct placed *a, const struct placed *b) {
    for (size_t i = 0; i < a->depth && i < b->depth; i++)
        if (a->path[i] != b->path[i]) return PK_ORDER(a->path[i], b->path[i]);
    return PK_ORDER(a->depth, b->depth);
}

static int compare_placed(const void *left, const void *right) {
    const struct placed *a = (const struct placed *)(uintptr_t)((const struct pk_keyed *)left)->value;
    const struct placed *b = (const struct placed *)(uintptr_t)((const struct pk_keyed *)right)->value;
    int order = compare_paths(a, b);
    if (!order) order = PK_ORDER(a->order, b->order);
    return order ? order : PK_ORDER(a, b);
}

/* A quick sort by the first position leaves little for a comparing sort to do. */
static bool sort_placed(const struct collector *c, struct pk_keyed *keyed) {
    size_t n = c->placed.count;
    for (size_t i = 0; i < n; i++)
        keyed[i] = (struct pk_keyed){c->placed.items[i].path[0], (uintptr_t)&c->placed.items[i]};
    if (!pk_sort_keyed(keyed, n)) return false;
    for (size_t i = 0, end = 1; i < n; i = end++) {
        bool is_sorted = true;
        for (; end < n && keyed[end].key == keyed[i].key; end++)
            if (is_sorted) is_sorted = compare_placed(&keyed[end - 1], &keyed[end]) <= 0;
        if (!is_sorted) qsort(keyed + i, end - i, sizeof *keyed, compare_placed);
    }
    return true;
}

static void fill(pk_cov_line_branches *list, const struct pk_keyed *keyed, size_t n, bool unify) {
    const struct placed *previous = NULL;
    for (size_t i = 0; i < n; i++) {
        const struct placed *placed = (const struct placed *)(uintptr_t)keyed[i].value;
        if (!unify || !previous || compare_paths(previous, placed) != 0)
            list->items[list->count++] = (struct pk_cov_line_branch){.line = (uint32_t)(keyed[i].key >> 32),
                                                                     .is_folded = {true, true}};
        struct pk_cov_line_branch *sum = &list->items[list->count - 1];
        for (int outcome = 0; outcome < 2; outcome++) {
            bool overflowed;
            sum->counts[outcome] =
                pk_add_saturating(sum->counts[outcome], placed->branch->counts[outcome], &overflowed);
            sum->is_folded[outcome] &= placed->branch->is_folded[outcome];
        }
        previous = placed;
    }
}

bool pk_cov_list_line_branches(pk_cov_line_branches *list, const struct pk_cov_view *view, bool unify,
                               struct pk_error *err) {
    struct collector c = {0};
    list->count = 0;
    bool ok = collect(&c, view) && pk_vec_reserve(list, c.placed.count);
    struct pk_keyed *keyed = ok ? malloc((c.placed.count + 1) * sizeof *keyed) : NULL;
    ok = keyed && sort_placed(&c, keyed);
    if (ok) fill(list, keyed, c.placed.count, unify);
    free(keyed);
    pk_vec_deinit(&c.placed);
    pk_arena_deinit(&c.paths);
    return ok || pk_fail_nomem(err);
}
