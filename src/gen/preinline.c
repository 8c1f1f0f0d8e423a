/* The pre-inliner decides, with the whole program in view, what the compiler should inline. The compiler sees
 * one module at a time, so it could not give the samples of a call that it leaves alone to a callee in
 * another.
 *
 * Functions are taken top-down. Each first gets all its contexts that no caller inlined. It then inlines its
 * hottest call, whose own calls become candidates, and so on until it has grown to its limit. The hotter a
 * call, the larger the callee may be. */
#include "gen/preinline.h"

#include "base/num.h"
#include "gen/sizes.h"

enum {
    HOTTEST_CUTOFF =
        100000, /* the counts in the hottest tenth are all fully hot; the maximum would be noisy */
    DEFAULT_HOT_CALL_SIZE = 1500,
    HOT_CALL_SIZE_SCALE = 100,
    DEFAULT_INLINED_BONUS = 100,
    DEFAULT_GROWTH_LIMIT = 12,
    DEFAULT_MIN_SIZE_LIMIT = 100,
    DEFAULT_MAX_SIZE_LIMIT = 50000,
};

struct candidate {
    const pk_sample_function *callee;
    uint64_t count, size, md5;
};

struct preinliner {
    const struct pk_gen_opts *opts;
    pk_context_tracker *tracker;
    pk_call_graph *graph;
    pk_sample_profile *sizes; /* NULL if lines stand for bytes */
    uint64_t cold_count, hottest_count;
    PK_VEC(struct candidate) heap;
    pk_context_list children;
};

static bool is_less_urgent(const struct candidate *a, const struct candidate *b) {
    /* What has no code left costs nothing. */
    if ((a->size == 0) != (b->size == 0)) return b->size == 0;
    if (a->count != b->count) return a->count < b->count;
    return a->size != b->size ? a->size > b->size : a->md5 < b->md5;
}

static void sift_up(struct candidate *heap, size_t hole, struct candidate candidate) {
    for (; hole > 0 && is_less_urgent(&heap[(hole - 1) / 2], &candidate); hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = candidate;
}

static struct candidate take_most_urgent(struct preinliner *p) {
    struct candidate *heap = p->heap.items, first = heap[0];
    size_t n = --p->heap.count, hole = 0;
    for (size_t child; (child = 2 * hole + 1) < n; hole = child) {
        if (child + 1 < n && !is_less_urgent(&heap[child + 1], &heap[child])) child++;
        heap[hole] = heap[child];
    }
    sift_up(heap, hole, heap[n]);
    return first;
}

static bool find_size(const struct preinliner *p, const pk_sample_function *function, uint64_t *size) {
    if (p->sizes) return pk_sizes_look_up(p->sizes, p->tracker, pk_sample_context_of(function), size);
    *size = pk_sample_lines(function).count;
    return true;
}

static bool offer_calls(struct preinliner *p, const pk_sample_function *caller) {
    p->children.count = 0;
    if (!pk_context_add_children(p->tracker, pk_sample_context_of(caller), &p->children)) return false;
    if (!pk_vec_reserve(&p->heap, p->children.count)) return false;
    for (size_t i = 0; i < p->children.count; i++) {
        const pk_sample_function *callee = pk_sample_context_function(pk_context_at(&p->children, i));
        if (!callee) continue;
        struct candidate candidate = {callee, pk_context_call_count(callee),
                                      .md5 = pk_context_name_md5(p->tracker, pk_sample_name_of(callee))};
        if (!find_size(p, callee, &candidate.size)) return false;
        sift_up(p->heap.items, p->heap.count++, candidate);
    }
    return true;
}

static bool is_worth_inlining(const struct preinliner *p, const struct candidate *candidate) {
    const struct pk_gen_opts *opts = p->opts;
    bool was_inlined = pk_sample_function_attributes(candidate->callee) & PK_SAMPLE_WAS_INLINED;
    if (opts->replay_inlining) return was_inlined;
    uint64_t cold_size = pk_setting_or(opts->cold_call_size, 0);
    if (candidate->count <= p->cold_count) return candidate->size < cold_size;

    double heat = 1;
    if (candidate->count < p->hottest_count)
        heat = (double)(candidate->count - p->cold_count) / (double)(p->hottest_count - p->cold_count);
    double hot_size = (double)pk_setting_or(opts->hot_call_size, DEFAULT_HOT_CALL_SIZE);
    double limit = (double)(uint64_t)(hot_size * heat * HOT_CALL_SIZE_SCALE + (double)cold_size + 1);
    /* The compiler knew more than a size when it chose to inline. */
    if (was_inlined) limit *= (double)pk_setting_or(opts->inlined_bonus, DEFAULT_INLINED_BONUS);
    return (double)candidate->size < limit;
}

static uint64_t size_limit(const struct pk_gen_opts *opts, uint64_t size) {
    bool overflowed;
    uint64_t limit =
        pk_mul_saturating(size, pk_setting_or(opts->growth_limit, DEFAULT_GROWTH_LIMIT), &overflowed);
    limit = PK_MIN(limit, pk_setting_or(opts->max_size_limit, DEFAULT_MAX_SIZE_LIMIT));
    return PK_MAX(limit, pk_setting_or(opts->min_size_limit, DEFAULT_MIN_SIZE_LIMIT));
}

static bool inline_into(struct preinliner *p, struct pk_str name, struct pk_error *err) {
    const pk_sample_function *base;
    if (!pk_context_promote_all(p->tracker, name, &base, err)) return false;
    if (!base) return true;
    uint64_t size;
    p->heap.count = 0;
    if (!find_size(p, base, &size)) return pk_fail_nomem(err);
    if (!offer_calls(p, base)) return pk_fail_nomem(err);
    for (uint64_t limit = size_limit(p->opts, size); p->heap.count && size < limit;) {
        struct candidate candidate = take_most_urgent(p);
        if (!is_worth_inlining(p, &candidate)) continue;
        size += candidate.size;
        if (!pk_context_mark_inlined(p->tracker, candidate.callee, err)) return false;
        if (!offer_calls(p, candidate.callee)) return pk_fail_nomem(err);
    }
    return true;
}

static bool inline_top_down(struct preinliner *p, struct pk_build *build) {
    pk_sample_profile *profile = build->profile;
    struct pk_error *err = build->err;
    if (!p->opts->sizes_from_lines) {
        p->sizes = pk_sizes_measure(build);
        if (!p->sizes) return false;
    }
    p->tracker = pk_context_tracker_open(profile, err);
    if (!p->tracker) return false;
    /* Cold calls come and go from run to run, so they have no say in the order. */
    p->graph = pk_call_graph_open(profile, p->cold_count ? p->cold_count + 1 : 0, err);
    if (!p->graph) return false;

    for (size_t i = 0; i < pk_call_graph_function_count(p->graph); i++) {
        if (!pk_gen_may_go_on(build->gen, err)) return false;
        if (!inline_into(p, pk_call_graph_name(p->graph, i), err)) return false;
    }
    pk_sample_add_traits(profile, PK_SAMPLE_PREINLINED);
    return true;
}

bool pk_preinline(struct pk_build *build, const struct pk_sample_summary *summary, uint64_t cold_count) {
    struct preinliner p = {.opts = &build->gen->opts, .cold_count = cold_count};
    if (!pk_sample_summary_threshold(summary, HOTTEST_CUTOFF, &p.hottest_count, build->err)) return false;
    bool ok = inline_top_down(&p, build);
    pk_call_graph_close(p.graph);
    pk_context_tracker_close(p.tracker);
    pk_sample_close(p.sizes);
    pk_vec_deinit(&p.heap);
    pk_vec_deinit(&p.children);
    return ok;
}
