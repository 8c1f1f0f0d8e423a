/* `graph --view=contexts`: the tree of calling contexts and inlinees, heaviest branches first. */
#include "analysis/stacks.h"
#include "report/graph.h"
#include "sample/inner.h"

/* Where a frame stands to the focus. */
struct place {
    bool leads_to_focus; /* it is in focus, or a frame under it is */
    uint16_t level;      /* 1 in focus, and one more for each call from there; 0 outside */
};

struct trie {
    const struct pk_graph_request *request;
    pk_stacks stacks;
    struct place *places;
    uint64_t weight; /* of all that is in focus */
};

/* Without a focus, the outermost frames take its place. */
static void place_frames(struct trie *t) {
    const struct pk_graph_request *request = t->request;
    const struct pk_frame *frames = t->stacks.items;
    for (size_t i = 1; i < t->stacks.count; i++) {
        bool is_focus = pk_focus_is_set(&request->focus)
                            ? pk_focus_has(&request->focus, pk_profile_name(request->profile, frames[i].name))
                            : frames[i].depth == 1;
        uint16_t above = t->places[frames[i].parent].level;
        t->places[i] = (struct place){is_focus, is_focus ? 1 : above ? above + 1 : 0};
        if (is_focus && !above) t->weight = pk_weight_sum(t->weight, frames[i].total);
    }
    for (size_t i = t->stacks.count; i-- > 1;)
        t->places[frames[i].parent].leads_to_focus |= t->places[i].leads_to_focus && frames[i].total;
}

static bool is_in_view(const struct trie *t, size_t frame) {
    struct place place = t->places[frame];
    unsigned depth = t->request->depth;
    return place.leads_to_focus || (place.level && (depth == 0 || place.level - 1u <= depth));
}

static bool is_heavy(const struct trie *t, size_t frame) {
    return pk_share(t->stacks.items[frame].total, t->weight) >= t->request->cutoff;
}

static void print_dot_frame(const struct trie *t, uint32_t i, struct pk_str symbol, struct pk_str site) {
    const struct pk_frame *frame = &t->stacks.items[i];
    double share = pk_share(frame->total, t->request->profile->weight);
    pk_dot_node(t->request, i, symbol, share);
    if (frame->parent) pk_dot_edge(t->request->p->out, frame->parent, i, site, share, frame->is_inlined);
}

static void print_row(const struct trie *t, uint32_t i, struct pk_str symbol, struct pk_str site) {
    struct pk_printer *p = t->request->p;
    const struct pk_frame *frame = &t->stacks.items[i];
    pk_table_row(p);
    pk_print_count(p, "id", NULL, i);
    pk_print_count(p, "parent", NULL, frame->parent);
    pk_print_share(p, "share", "Share", pk_share(frame->total, t->request->profile->weight));
    pk_print_count(p, "total", "Total", frame->total);
    pk_print_count(p, "weight", "Own", frame->weight);
    pk_print_str(p, "site", "Site", site);
    pk_print_bool(p, "inlined", NULL, frame->is_inlined);
    pk_print_name(p, "function", NULL, symbol);
    if (p->as_json) return;
    struct pk_buffer text = {0};
    pk_put_repeated(&text, ' ', 2 * ((size_t)frame->depth - 1));
    pk_put_shown_name(&text, p, symbol);
    if (frame->is_inlined) pk_put_text(&text, " [inlined]");
    pk_print_str(p, NULL, "Function", pk_buffer_str(&text));
    pk_buffer_drop_scratch(p->out, &text);
}

static void print_children(const struct trie *t, uint32_t parent) {
    const struct pk_frame *frames = t->stacks.items;
    for (uint32_t i = frames[parent].first_child; i; i = frames[i].next_sibling) {
        if (!is_in_view(t, i) || !is_heavy(t, i)) continue;
        struct pk_buffer site = {0};
        if (parent) pk_put_shown_site(&site, t->request->p, t->request->profile, frames[i].site);
        struct pk_str symbol = pk_profile_name(t->request->profile, frames[i].name);
        if (t->request->as_dot)
            print_dot_frame(t, i, symbol, pk_buffer_str(&site));
        else
            print_row(t, i, symbol, pk_buffer_str(&site));
        pk_buffer_drop_scratch(t->request->p->out, &site);
        print_children(t, i);
    }
}

static void print_trie(const struct trie *t) {
    struct pk_printer *p = t->request->p;
    size_t n_cut = 0;
    for (size_t i = 1; i < t->stacks.count; i++)
        n_cut += t->stacks.items[i].total && is_in_view(t, i) && !is_heavy(t, i);
    if (t->request->as_dot) {
        pk_dot_begin(p->out);
        pk_print_cut(t->request, n_cut, "Contexts");
        print_children(t, 0);
        pk_dot_end(p->out);
        return;
    }
    pk_print_begin(p);
    pk_print_profile(p, t->request->profile);
    pk_print_cut(t->request, n_cut, "Contexts");
    pk_table_begin(p, "contexts", "Contexts");
    print_children(t, 0);
    pk_table_end(p);
    pk_print_end(p);
}

static bool build_trie(struct trie *t, struct pk_error *err) {
    if (!pk_stacks_build(&t->stacks, t->request->profile, PK_STACKS_BY_SITE, err)) return false;
    if (!pk_stacks_link(&t->stacks, err)) return false;
    t->places = calloc(t->stacks.count, sizeof *t->places);
    if (!t->places) return pk_fail_nomem(err);
    place_frames(t);
    return true;
}

bool pk_print_context_trie(const struct pk_graph_request *request, struct pk_error *err) {
    if (request->profile->instr)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: instrumentation records no contexts; sample the program with call stacks",
                       request->profile->path);
    struct trie t = {.request = request};
    bool ok = build_trie(&t, err);
    if (ok) print_trie(&t);
    free(t.places);
    pk_vec_deinit(&t.stacks);
    return ok;
}
