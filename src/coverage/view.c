/* Collects what the functions say about one file, or what one function says about one of its parts. */
#include "coverage/segments.h"

struct view {
    struct pk_cov_view shown; /* first, so that a pointer to one is a pointer to the other */
    struct pk_cov_flattener flattener;
    PK_VEC(const struct pk_cov_branch *) branches;
    PK_VEC(const struct pk_cov_decision *) decisions;
    PK_VEC(struct pk_cov_expansion) expansions;
};

struct pk_cov_view *pk_cov_view_new(void) {
    struct view *view = calloc(1, sizeof *view);
    return view ? &view->shown : NULL;
}

void pk_cov_view_free(struct pk_cov_view *shown) {
    struct view *view = (struct view *)shown;
    if (!view) return;
    pk_cov_flattener_deinit(&view->flattener);
    pk_vec_deinit(&view->branches);
    pk_vec_deinit(&view->decisions);
    pk_vec_deinit(&view->expansions);
    free(view);
}

static struct view *start(struct pk_cov_view *shown, const struct pk_cov_file *file) {
    struct view *view = (struct view *)shown;
    view->shown = (struct pk_cov_view){.file = file};
    view->branches.count = view->decisions.count = view->expansions.count = 0;
    return view;
}

static void publish(struct view *view) {
    view->shown.segments = view->flattener.segments.items;
    view->shown.n_segments = view->flattener.segments.count;
    view->shown.branches = view->branches.items;
    view->shown.n_branches = view->branches.count;
    view->shown.decisions = view->decisions.items;
    view->shown.n_decisions = view->decisions.count;
    view->shown.expansions = view->expansions.items;
    view->shown.n_expansions = view->expansions.count;
}

/* The functions from here on fail only when memory is out. */
static bool add_branches(struct view *view, const struct pk_cov_function *function,
                         const struct pk_cov_part *part) {
    for (uint32_t i = 0; i < part->n_branches; i++)
        if (!pk_vec_push(&view->branches, &function->branches[part->first_branch + i])) return false;
    return true;
}

static bool add_expansions(struct view *view, const struct pk_cov_function *function,
                           const struct pk_cov_part *part) {
    for (uint32_t i = 0; function->n_parts > 1 && i < part->n_regions; i++) {
        const struct pk_cov_region *region = &function->regions[part->first_region + i];
        if (region->kind != PK_COV_EXPANSION || region->is_excluded) continue;
        if (!pk_vec_push(&view->expansions, (struct pk_cov_expansion){function, region})) return false;
    }
    return true;
}

static bool add_function(struct view *view, const struct pk_cov_function *function) {
    const struct pk_cov_file *file = view->shown.file;
    for (uint32_t i = 0; i < function->n_parts; i++) {
        const struct pk_cov_part *part = &function->parts[i];
        if (part->file != file) continue;
        if (!pk_cov_gather_regions(&view->flattener, function->regions + part->first_region, part->n_regions))
            return false;
        if (!add_branches(view, function, part)) return false;
    }
    for (uint32_t i = 0; i < function->n_decisions; i++) {
        const struct pk_cov_decision *decision = &function->decisions[i];
        if (function->parts[decision->part].file == file && !pk_vec_push(&view->decisions, decision))
            return false;
    }
    if (function->file != file || function->n_parts == 0) return true;
    return add_expansions(view, function, &function->parts[function->main_part]);
}

/* First the function, and when that has come, what it points to. */
static PK_ALWAYS_INLINE void prefetch(const struct pk_cov_function *const *functions) {
    __builtin_prefetch(&functions[PK_COV_PREFETCH_DISTANCE]->file);
    __builtin_prefetch(&functions[PK_COV_PREFETCH_DISTANCE]->n_parts);
    __builtin_prefetch(&functions[PK_COV_PREFETCH_DISTANCE]->regions);
    __builtin_prefetch(functions[PK_COV_PREFETCH_DISTANCE / 2]->parts);
    __builtin_prefetch(functions[PK_COV_PREFETCH_DISTANCE / 2]->regions);
}

bool pk_cov_view_functions(struct pk_cov_view *shown, const struct pk_cov_file *file,
                           const struct pk_cov_function *const *functions, size_t n_functions,
                           struct pk_error *err) {
    struct view *view = start(shown, file);
    const struct pk_cov_source *source = pk_cov_source_of(file);
    pk_cov_start_gathering(&view->flattener);
    for (size_t i = 0; i < n_functions; i++) {
        if (i + PK_COV_PREFETCH_DISTANCE < n_functions) prefetch(functions + i);
        if (!add_function(view, functions[i])) return pk_fail_nomem(err);
    }
    if (!pk_cov_flatten_gathered(&view->flattener, source)) return pk_fail_nomem(err);
    publish(view);
    return true;
}

bool pk_cov_view_file(struct pk_cov_view *view, const struct pk_cov_file *file, struct pk_error *err) {
    const struct pk_cov_source *source = pk_cov_source_of(file);
    return pk_cov_view_functions(view, file, source->users, source->n_users, err);
}

bool pk_cov_view_part(struct pk_cov_view *shown, const struct pk_cov_function *function, uint32_t index,
                      struct pk_error *err) {
    if (index >= function->n_parts)
        return pk_fail(err, PK_ERR_ARGUMENT, "the function has no part %u", index);
    const struct pk_cov_part *part = &function->parts[index];
    struct view *view = start(shown, part->file);
    if (!pk_cov_flatten_part(&view->flattener, function->regions + part->first_region, part->n_regions,
                             pk_cov_source_of(part->file)))
        return pk_fail_nomem(err);
    if (!add_branches(view, function, part) || !add_expansions(view, function, part))
        return pk_fail_nomem(err);
    // Like llvm-cov, show a macro's decisions where it is defined, and not again where it is used.
    for (uint32_t i = 0; index == function->main_part && i < function->n_decisions; i++)
        if (function->decisions[i].part == index && !pk_vec_push(&view->decisions, &function->decisions[i]))
            return pk_fail_nomem(err);
    publish(view);
    return true;
}
