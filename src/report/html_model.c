/* Functions that return bool and take no error fail only when memory is out. */
#include "report/html_model.h"

#include "analysis/calls.h"
#include "analysis/ranking.h"
#include "analysis/stacks.h"
#include "base/intern.h"
#include "names/symbol.h"
#include "report/html_scopes.h"
#include "report/printer.h"

enum {
    MAX_NAME_BYTES = 4096,
    /* So many items stay in order of importance, so that the first views find their names in a few blocks.
     * The others are sorted by symbol, which compresses far better. */
    N_LEADING_ITEMS = 4096,
};

/* The maps' values are indexes plus one. */
struct builder {
    struct pk_html_model *model;
    const pk_profile *profile, *old;
    struct pk_map functions; /* by the hash of the name */
    struct pk_map scopes;    /* by the number in `scope_names` */
    struct pk_map frames;    /* by parent << 32 | item */
    struct pk_map calls;     /* by caller << 32 | callee */
    struct pk_interner scope_names;
};

/* ---- Items ---- */

/* Returns the index of the item that has the key, and adds `item` if there is none. PK_NO_ID when memory is
 * out. */
static uint32_t find_or_add_item(struct builder *b, struct pk_map *map, uint64_t key,
                                 struct pk_html_item item) {
    if (!pk_vec_reserve(&b->model->items, 1)) return PK_NO_ID;
    uint64_t *known = pk_map_at(map, key);
    if (!known) return PK_NO_ID;
    if (*known == 0) {
        b->model->items.items[b->model->items.count++] = item;
        *known = b->model->items.count;
    }
    return (uint32_t)(*known - 1);
}

/* `name` is as for pk_profile_name. */
static uint32_t item_of_name(struct builder *b, const pk_profile *profile, uint32_t name) {
    struct pk_html_item item = {.symbol = pk_profile_name(profile, name), .role = PK_HTML_ONLY_CALLED};
    uint64_t hash;
    if (profile->instr)
        hash = profile->functions.items[name].name_hash;
    else if (profile->by_name[name])
        hash = pk_profile_function_of(profile, name)->name_hash;
    else
        hash = pk_sample_name_md5(item.symbol);
    return find_or_add_item(b, &b->functions, hash, item);
}

static uint32_t item_of_scope(struct builder *b, struct pk_str name) {
    uint32_t number = pk_intern(&b->scope_names, name);
    if (number == PK_NO_ID) return PK_NO_ID;
    struct pk_html_item item = {.symbol = b->scope_names.strings.items[number], .role = PK_HTML_SCOPE};
    return find_or_add_item(b, &b->scopes, number, item);
}

static bool add_functions(struct builder *b) {
    const pk_diff *diff = b->model->diff;
    b->model->n_functions = diff ? diff->changes.count : b->profile->functions.count;
    if (!pk_map_reserve(&b->functions, b->model->n_functions)) return false;
    for (size_t i = 0; i < b->model->n_functions; i++) {
        struct pk_change change =
            diff ? diff->changes.items[i] : (struct pk_change){.after = &b->profile->functions.items[i]};
        bool has_vanished = diff && !change.after;
        uint64_t hash = (has_vanished ? change.before : change.after)->name_hash;
        double share = pk_function_share(change.after, b->profile);
        double old_share = pk_function_share(change.before, b->old);
        struct pk_html_item item = {
            .symbol = pk_change_name(&change), .change = change, .importance = PK_MAX(share, old_share)};
        if (find_or_add_item(b, &b->functions, hash, item) == PK_NO_ID) return false;
    }
    return true;
}

/* ---- Names ---- */

/* Demanglers know nothing of the file in front of a symbol or the suffix after it, so they get the middle. */
static bool run_demangler(struct pk_html_model *model, struct pk_error *err) {
    const struct pk_html_request *request = model->request;
    struct pk_html_item *items = model->items.items;
    struct pk_str *names = pk_arena_array(&model->arena, struct pk_str, model->items.count);
    if (!names) return pk_fail_nomem(err);
    for (size_t i = 0; i < model->items.count; i++) names[i] = pk_symbol_split(items[i].symbol).symbol;
    if (!request->demangler(request->demangler_context, names, model->items.count, &model->arena, err))
        return false;
    for (size_t i = 0; i < model->items.count; i++)
        if (!pk_str_equal(names[i], pk_symbol_split(items[i].symbol).symbol)) items[i].demangled = names[i];
    return true;
}

static void cut_long_name(struct pk_buffer *name) {
    if (name->size <= MAX_NAME_BYTES) return;
    name->size = MAX_NAME_BYTES;
    pk_put_text(name, "...");
}

/* rustc puts a codegen unit, such as "app.dccd12dc05365b78-cgu.0;", where clang puts a static function's
 * file. It tells a reader nothing, and would push the name out of its column. */
static struct pk_str without_codegen_unit(struct pk_str name, struct pk_str symbol) {
    struct pk_str prefix = pk_symbol_split(symbol).prefix;
    if (!pk_str_contains(prefix, PK_STR("-cgu.")) || !pk_str_starts_with(name, prefix)) return name;
    return pk_str_slice(name, prefix.len, name.len);
}

void pk_html_item_names(const struct pk_html_model *model, const struct pk_html_item *item,
                        struct pk_buffer *full, struct pk_buffer *brief) {
    full->size = brief->size = 0;
    if (item->demangled.len) {
        struct pk_symbol_parts parts = pk_symbol_split(item->symbol);
        pk_put_str(full, parts.prefix);
        pk_put_str(full, item->demangled);
        pk_put_str(full, parts.suffix);
    } else {
        pk_put_name(full, item->symbol, item->role != PK_HTML_SCOPE && !model->request->opts.keep_mangled);
    }
    pk_put_brief(brief, without_codegen_unit(pk_buffer_str(full), item->symbol));
    cut_long_name(full);
    cut_long_name(brief);
}

/* ---- Frames ---- */

/* Adds the totals to the frame that has this parent and item, which may be new. Returns its index, or 0 when
 * memory is out, as it is if the item is PK_NO_ID. */
static uint32_t add_to_frame(struct builder *b, struct pk_html_frame added) {
    struct pk_html_model *model = b->model;
    if (added.item == PK_NO_ID || !pk_vec_reserve(&model->frames, 1)) return 0;
    uint64_t *known = pk_map_at(&b->frames, (uint64_t)added.parent << 32 | added.item);
    if (!known) return 0;
    if (*known == 0) {
        model->frames.items[model->frames.count++] = added;
        *known = model->frames.count;
    } else {
        struct pk_html_frame *frame = &model->frames.items[*known - 1];
        frame->total = pk_weight_sum(frame->total, added.total);
        frame->old_total = pk_weight_sum(frame->old_total, added.old_total);
    }
    return (uint32_t)(*known - 1);
}

static bool merge_stacks(struct builder *b, const pk_stacks *stacks, const pk_profile *profile, bool is_old) {
    uint32_t *merged = calloc(stacks->count, sizeof *merged);
    bool ok = merged != NULL;
    for (size_t i = 1; ok && i < stacks->count; i++) {
        const struct pk_frame *frame = &stacks->items[i];
        if (frame->total == 0) continue;
        merged[i] = add_to_frame(b, (struct pk_html_frame){.total = is_old ? 0 : frame->total,
                                                           .old_total = is_old ? frame->total : 0,
                                                           .parent = merged[frame->parent],
                                                           .item = item_of_name(b, profile, frame->name),
                                                           .is_inlined = frame->is_inlined});
        ok = merged[i] != 0;
    }
    free(merged);
    return ok;
}

static bool add_stacks(struct builder *b, const pk_profile *profile, bool is_old, struct pk_error *err) {
    pk_stacks stacks;
    bool ok = pk_stacks_build(&stacks, profile, PK_STACKS_BY_NAME, err);
    if (ok) ok = merge_stacks(b, &stacks, profile, is_old) || pk_fail_nomem(err);
    pk_vec_deinit(&stacks);
    return ok;
}

static bool add_under_scopes(struct builder *b, uint32_t function, struct pk_buffer *full,
                             struct pk_buffer *brief) {
    struct pk_html_item item = b->model->items.items[function];
    struct pk_html_frame frame = {.total = item.change.after ? item.change.after->weight : 0,
                                  .old_total = item.change.before ? item.change.before->weight : 0};
    if (frame.total == 0 && frame.old_total == 0) return true;
    pk_html_item_names(b->model, &item, full, brief);
    if (full->failure || brief->failure) return false;
    struct pk_scopes scopes = pk_scopes_of(item.symbol, pk_buffer_str(brief));
    for (size_t i = 0; i < scopes.count; i++) {
        frame.item = item_of_scope(b, scopes.items[i]);
        frame.parent = add_to_frame(b, frame);
        if (frame.parent == 0) return false;
    }
    frame.item = function;
    frame.label_offset = (uint32_t)scopes.own_name_offset;
    return add_to_frame(b, frame) != 0;
}

static bool add_scopes(struct builder *b) {
    struct pk_buffer full = {0}, brief = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < b->model->n_functions; i++) ok = add_under_scopes(b, i, &full, &brief);
    pk_buffer_deinit(&full);
    pk_buffer_deinit(&brief);
    return ok;
}

/* ---- Calls ---- */

static bool add_to_call(struct builder *b, const struct pk_call_row *row) {
    struct pk_html_model *model = b->model;
    struct pk_html_call added = {.caller = item_of_name(b, b->profile, row->caller)};
    added.callee = item_of_name(b, b->profile, row->callee);
    if (added.caller == PK_NO_ID || added.callee == PK_NO_ID) return false;
    if (!pk_vec_reserve(&model->calls, 1)) return false;
    uint64_t *known = pk_map_at(&b->calls, (uint64_t)added.caller << 32 | added.callee);
    if (!known) return false;
    if (*known == 0) {
        model->calls.items[model->calls.count++] = added;
        *known = model->calls.count;
    }
    struct pk_html_call *call = &model->calls.items[*known - 1];
    call->count = pk_weight_sum(call->count, row->count);
    return true;
}

static bool add_calls(struct builder *b, struct pk_error *err) {
    struct pk_call_rows sites;
    bool ok = pk_call_rows_collect(&sites, b->profile, b->model->overview.thresholds, err);
    for (size_t i = 0; ok && i < sites.rows.count; i++)
        if (sites.rows.items[i].callee != PK_NO_ID)
            ok = add_to_call(b, &sites.rows.items[i]) || pk_fail_nomem(err);
    pk_vec_deinit(&sites.rows);
    return ok;
}

/* ---- Choosing and ordering the items ---- */

/* A caller is as important as its heaviest frame, so that a limit keeps the way down to a hot function. */
static void raise_importance(struct pk_html_model *model) {
    const struct pk_html_frame *root = &model->frames.items[0];
    for (size_t i = 1; i < model->frames.count; i++) {
        const struct pk_html_frame *frame = &model->frames.items[i];
        double share =
            PK_MAX(pk_share(frame->total, root->total), pk_share(frame->old_total, root->old_total));
        struct pk_html_item *item = &model->items.items[frame->item];
        item->importance = PK_MAX(item->importance, share);
    }
}

/* Fills `order` with the items that the limit keeps, by falling importance, and returns their number. */
static size_t choose_items(struct pk_html_model *model, const struct pk_ranking *ranking, uint32_t *order) {
    size_t limit = model->request->opts.max_functions ? model->request->opts.max_functions : SIZE_MAX;
    size_t n_kept = 0, n_functions = 0;
    double least_importance = 0;
    for (size_t place = 0; place < ranking->best.count; place++) {
        const struct pk_html_item *item = &model->items.items[pk_ranked(ranking, place)];
        bool is_function = item->role == PK_HTML_FUNCTION;
        bool is_full = n_functions == limit && limit < model->n_functions;
        if (is_full && (is_function || item->importance < least_importance)) continue;
        order[n_kept++] = (uint32_t)pk_ranked(ranking, place);
        n_functions += is_function;
        least_importance = item->importance;
    }
    model->n_left_out = model->n_functions - n_functions;
    return n_kept;
}

static bool sort_by_symbol(const struct pk_html_model *model, uint32_t *order, size_t count,
                           struct pk_arena *scratch) {
    struct pk_str *symbols = pk_arena_array(scratch, struct pk_str, count);
    uint32_t *places = pk_arena_array(scratch, uint32_t, count);
    uint32_t *unsorted = pk_arena_copy(scratch, order, count, sizeof *order);
    if (!symbols || !places || !unsorted) return false;
    for (size_t i = 0; i < count; i++) symbols[i] = model->items.items[order[i]].symbol;
    if (!pk_sort_strings(symbols, count, places)) return false;
    for (size_t i = 0; i < count; i++) order[i] = unsorted[places[i]];
    return true;
}

/* `new_items` has each item's new index, or PK_NO_ID if it is left out. So are its frames and calls. */
static bool renumber(struct pk_html_model *model, const uint32_t *new_items, struct pk_arena *scratch) {
    uint32_t *new_frames = pk_arena_array(scratch, uint32_t, model->frames.count);
    if (!new_frames) return false;
    uint32_t n_frames = 1;
    for (size_t i = 1; i < model->frames.count; i++) {
        struct pk_html_frame frame = model->frames.items[i];
        frame.item = new_items[frame.item];
        frame.parent = new_frames[frame.parent];
        new_frames[i] = frame.item == PK_NO_ID || frame.parent == PK_NO_ID ? PK_NO_ID : n_frames;
        if (new_frames[i] != PK_NO_ID) model->frames.items[n_frames++] = frame;
    }
    model->frames.count = n_frames;

    size_t n_calls = 0;
    for (size_t i = 0; i < model->calls.count; i++) {
        struct pk_html_call call = model->calls.items[i];
        call.caller = new_items[call.caller];
        call.callee = new_items[call.callee];
        if (call.caller != PK_NO_ID && call.callee != PK_NO_ID) model->calls.items[n_calls++] = call;
    }
    model->calls.count = n_calls;
    return true;
}

static bool rearrange(struct pk_html_model *model, const struct pk_ranking *ranking,
                      struct pk_arena *scratch) {
    size_t n_items = model->items.count;
    uint32_t *order = pk_arena_array(scratch, uint32_t, n_items);
    uint32_t *new_items = pk_arena_array(scratch, uint32_t, n_items);
    struct pk_html_item *unordered = pk_arena_copy(scratch, model->items.items, n_items, sizeof *unordered);
    if (!order || !new_items || !unordered) return false;
    size_t n_kept = choose_items(model, ranking, order);
    if (n_kept > N_LEADING_ITEMS &&
        !sort_by_symbol(model, order + N_LEADING_ITEMS, n_kept - N_LEADING_ITEMS, scratch))
        return false;
    for (size_t i = 0; i < n_items; i++) new_items[i] = PK_NO_ID;
    for (uint32_t i = 0; i < n_kept; i++) {
        new_items[order[i]] = i;
        model->items.items[i] = unordered[order[i]];
    }
    model->items.count = n_kept;
    return renumber(model, new_items, scratch);
}

static bool order_items(struct pk_html_model *model, struct pk_error *err) {
    if (model->items.count == 0) return true;
    raise_importance(model);
    struct pk_ranking ranking = {0};
    struct pk_arena scratch = {0};
    for (size_t i = 0; i < model->items.count; i++)
        pk_ranking_offer_share(&ranking, model->items.items[i].importance, i);
    bool ok = pk_ranking_finish(&ranking, err);
    if (ok) ok = rearrange(model, &ranking, &scratch) || pk_fail_nomem(err);
    pk_arena_deinit(&scratch);
    pk_ranking_deinit(&ranking);
    return ok;
}

/* ---- The whole ---- */

static bool build(struct builder *b, struct pk_error *err) {
    struct pk_html_model *model = b->model;
    if (b->old) {
        model->diff = pk_diff_open(b->old, b->profile, NULL, err);
        if (!model->diff) return false;
    }
    if (!pk_overview_build(&model->overview, b->profile, err)) return false;
    if (!add_functions(b)) return pk_fail_nomem(err);
    if (!add_calls(b, err)) return false;

    struct pk_html_frame root = {.total = b->profile->weight, .old_total = b->old ? b->old->weight : 0};
    if (!pk_vec_push(&model->frames, root)) return pk_fail_nomem(err);
    if (b->profile->samples) {
        if (!add_stacks(b, b->profile, false, err)) return false;
        if (b->old && !add_stacks(b, b->old, true, err)) return false;
    }
    if (model->request->demangler && !run_demangler(model, err)) return false;
    if (b->profile->instr && !add_scopes(b)) return pk_fail_nomem(err); // scopes come from readable names
    return order_items(model, err);
}

bool pk_html_model_build(struct pk_html_model *model, const struct pk_html_request *request,
                         struct pk_error *err) {
    *model = (struct pk_html_model){.request = request};
    struct builder b = {.model = model, .profile = request->profile, .old = request->opts.old};
    bool ok = build(&b, err);
    pk_arena_adopt(&model->arena, &b.scope_names.arena);
    pk_interner_deinit(&b.scope_names);
    pk_map_deinit(&b.functions);
    pk_map_deinit(&b.scopes);
    pk_map_deinit(&b.frames);
    pk_map_deinit(&b.calls);
    return ok;
}

void pk_html_model_deinit(struct pk_html_model *model) {
    pk_overview_deinit(&model->overview);
    pk_diff_close(model->diff);
    pk_vec_deinit(&model->items);
    pk_vec_deinit(&model->frames);
    pk_vec_deinit(&model->calls);
    pk_arena_deinit(&model->arena);
}
