/* The overlap of two sample profiles.
 *
 * The distance between a function's two versions is the sum, over its lines and those of its inlinees, of the
 * difference between the line's two shares of the function's samples. It runs from 0 to 2. The function's
 * similarity is one minus half of that, lowered by the difference between its shares of the two profiles. The
 * program's similarity is the mean of those, weighted by the shares.
 *
 * Some sums take a detour, such as 1 - (1 - x): llvm-profdata rounds there, and the last printed digit can
 * depend on it. */
#include <math.h>

#include "analysis/profile.h"
#include "base/job.h"
#include "base/sort.h"
#include "profkit/overlap.h"
#include "sample/merging/load.h"

/* A score this near its bound differs from it only by rounding. */
#define ROUNDING_ERROR 0.000005

enum {
    BASE,
    TEST,
    N_SIDES
};

/* Of a function's lines and its inlinees'. */
struct weight {
    uint64_t samples, max_count, n_hot_lines;
};

struct side {
    const char *path;
    pk_sample_profile *profile;
    uint64_t hot_count;
    struct weight *weights; /* by the number of the function's context */
};

/* The inlinees of one name at one site. Either may be NULL. */
struct pair {
    const pk_sample_function *of[N_SIDES];
    struct pk_str name;
};

struct pk_sample_overlap {
    struct pk_sample_overlap_program program;
    PK_VEC(struct pk_sample_overlap_function) listed;
    PK_VEC(struct pk_keyed) ranks; /* each value is an index into `listed` */
    struct pk_arena arena;
};

struct comparison {
    struct pk_sample_overlap_opts opts;
    pk_sample_overlap *result;
    struct side sides[N_SIDES];
    uint32_t *base_names; /* for each name number of the test, the base's or PK_NO_ID */
    const struct pk_sample_context **base_contexts; /* likewise for contexts, or NULL */
    struct pk_sample_overlap_counts function;       /* the one being compared */
    PK_VEC(struct pair) pairs;                      /* a stack */
    struct pk_buffer context;
    struct pk_arena arena;
    bool out_of_memory;
};

static void add_samples(uint64_t *sum, uint64_t samples) {
    *sum = pk_weight_sum(*sum, samples);
}

static uint32_t number_of(const pk_sample_function *function) {
    return pk_sample_context_number(pk_sample_context_of(function));
}

static void add_weight(struct weight *weight, const pk_sample_function *function, uint64_t hot_count) {
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) {
        add_samples(&weight->samples, line->count);
        weight->max_count = PK_MAX(weight->max_count, line->count);
        weight->n_hot_lines += line->count >= hot_count;
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) add_weight(weight, call->inlinee, hot_count);
}

static void count_members(struct pk_set_overlap *set, bool in_base, bool in_test, uint64_t n) {
    if (in_base && in_test)
        set->n_both += n;
    else if (in_base)
        set->n_base_only += n;
    else if (in_test)
        set->n_test_only += n;
}

/* ---- Reading, and finding what corresponds ---- */

static bool find_hot_count(const struct comparison *c, struct side *side, struct pk_sample_file *file,
                           struct pk_error *err) {
    if (file->type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, "%s: the file is empty", side->path);
    side->hot_count = c->opts.hot_count.value;
    if (c->opts.hot_count.is_set) return true;
    uint64_t cutoff = c->opts.hot_cutoff.is_set ? c->opts.hot_cutoff.value : PK_CUTOFF_HOT;
    if (!pk_sample_file_summarize(file, side->profile, c->opts.summarize_by_context, err)) return false;
    return pk_sample_summary_threshold(&file->summary, cutoff, &side->hot_count, err);
}

static bool read_side(struct comparison *c, struct side *side, uint64_t *samples, struct pk_error *err) {
    struct pk_sample_file file = {0};
    side->profile = pk_sample_load(side->path, c->opts.read, &file, err);
    bool ok = side->profile && find_hot_count(c, side, &file, err);
    pk_sample_file_deinit(&file);
    if (!ok) return false;

    const pk_sample_functions *functions = pk_sample_functions_of(side->profile);
    side->weights = pk_arena_array(&c->arena, struct weight, pk_sample_context_count(side->profile));
    if (!side->weights) return pk_fail_nomem(err);
    for (size_t i = 0; i < functions->count; i++) {
        struct weight *weight = &side->weights[number_of(functions->items[i])];
        add_weight(weight, functions->items[i], side->hot_count);
        add_samples(samples, weight->samples);
    }
    struct pk_job job = pk_job_of(&c->opts);
    return pk_job_advance(&job, (uint64_t)(side - c->sides) + 1, N_SIDES, err);
}

static bool check_trait(const struct comparison *c, unsigned trait, const char *what, struct pk_error *err) {
    bool in_base = pk_sample_traits(c->sides[BASE].profile) & trait;
    bool in_test = pk_sample_traits(c->sides[TEST].profile) & trait;
    if (in_base == in_test) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE, "%s has %s and %s has none, so they cannot be compared",
                   c->sides[in_base ? BASE : TEST].path, what, c->sides[in_base ? TEST : BASE].path);
}

static bool has_md5_names(const pk_sample_profile *profile) {
    uint64_t md5;
    for (uint32_t i = 0; i < pk_sample_name_count(profile); i++)
        if (pk_sample_name_is_md5(pk_sample_name(profile, i), &md5)) return true;
    return false;
}

static bool match_names(struct comparison *c) {
    const pk_sample_profile *base = c->sides[BASE].profile, *test = c->sides[TEST].profile;
    c->base_names = pk_arena_array(&c->arena, uint32_t, pk_sample_name_count(test));
    bool ok = c->base_names != NULL, by_md5 = has_md5_names(base) || has_md5_names(test);
    struct pk_map md5s = {0};
    for (uint32_t i = 0; ok && by_md5 && i < pk_sample_name_count(base); i++)
        ok = pk_map_put(&md5s, pk_sample_name_md5(pk_sample_name(base, i)), i + 1);
    for (uint32_t i = 0; ok && i < pk_sample_name_count(test); i++) {
        struct pk_str name = pk_sample_name(test, i);
        c->base_names[i] = by_md5 ? (uint32_t)pk_map_get(&md5s, pk_sample_name_md5(name)) - 1
                                  : pk_sample_find_name(base, name);
    }
    pk_map_deinit(&md5s);
    return ok;
}

static bool match_contexts(struct comparison *c) {
    const pk_sample_profile *base = c->sides[BASE].profile, *test = c->sides[TEST].profile;
    c->base_contexts =
        pk_arena_array(&c->arena, const struct pk_sample_context *, pk_sample_context_count(test));
    if (!c->base_contexts) return false;
    c->base_contexts[0] = pk_sample_root(base);
    for (size_t i = 1; i < pk_sample_context_count(test); i++) {
        const struct pk_sample_context *context = pk_sample_context_at(test, i);
        const struct pk_sample_context *parent =
            c->base_contexts[pk_sample_context_number(pk_sample_context_parent(context))];
        uint32_t name = c->base_names[pk_sample_context_name(context)];
        if (parent && name != PK_NO_ID)
            c->base_contexts[i] = pk_sample_find_child(base, parent, pk_sample_context_site(context), name);
    }
    return true;
}

/* ---- The distance between two versions of a function ---- */

/* Accounts for a line, or for a whole inlinee that only one side has, and returns its distance. */
static double add_unit(struct comparison *c, uint64_t base, uint64_t test, uint64_t n_lines) {
    struct pk_sample_overlap_counts *function = &c->function;
    add_samples(&function->common, PK_MIN(base, test));
    add_samples(&function->either, PK_MAX(base, test));
    count_members(&c->result->program.hot_lines, base >= c->sides[BASE].hot_count,
                  test >= c->sides[TEST].hot_count, n_lines);
    return 1 - (1 - fabs(pk_share(base, function->base) - pk_share(test, function->test)));
}

static double add_lone_unit(struct comparison *c, unsigned side, uint64_t samples, uint64_t n_lines) {
    add_samples(side == BASE ? &c->function.base_only : &c->function.test_only, samples);
    return add_unit(c, side == BASE ? samples : 0, side == TEST ? samples : 0, n_lines);
}

/* Below 0 if the base's next entry has the earlier site, above 0 if the test's has. */
static int order_of_fronts(struct pk_sample_entries base, struct pk_sample_entries test) {
    if (test.count == 0) return -1;
    if (base.count == 0) return 1;
    return PK_ORDER(base.items->site, test.items->site);
}

static const struct pk_sample_entry *take_front(struct pk_sample_entries *list) {
    list->count--;
    return list->items++;
}

static double line_distance(struct comparison *c, struct pk_sample_entries base,
                            struct pk_sample_entries test) {
    double distance = 0;
    while (base.count || test.count) {
        int order = order_of_fronts(base, test);
        if (order < 0)
            distance += add_lone_unit(c, BASE, take_front(&base)->count, 1);
        else if (order > 0)
            distance += add_lone_unit(c, TEST, take_front(&test)->count, 1);
        else
            distance += add_unit(c, take_front(&base)->count, take_front(&test)->count, 1);
    }
    return distance;
}

static int by_name(const void *a, const void *b) {
    struct pk_str left = ((const struct pair *)a)->name, right = ((const struct pair *)b)->name;
    uint64_t left_md5, right_md5;
    bool left_hashed = pk_sample_name_is_md5(left, &left_md5),
         right_hashed = pk_sample_name_is_md5(right, &right_md5);
    if (left_hashed != right_hashed) return left_hashed ? -1 : 1;
    return left_hashed ? PK_ORDER(left_md5, right_md5) : pk_str_compare(left, right);
}

/* Takes the inlinees at the earliest site off both lists, and pushes them as pairs, by name. */
static bool push_pairs(struct comparison *c, struct pk_sample_entries *base, struct pk_sample_entries *test) {
    uint64_t site = (order_of_fronts(*base, *test) < 0 ? base : test)->items->site;
    struct pk_sample_entries here = {.items = base->items};
    size_t first = c->pairs.count;
    for (; base->count && base->items->site == site; here.count++) {
        const struct pk_sample_entry *call = take_front(base);
        struct pair pair = {{call->inlinee, NULL}, pk_sample_name(c->sides[BASE].profile, call->name)};
        if (!pk_vec_push(&c->pairs, pair)) return false;
    }
    while (test->count && test->items->site == site) {
        const struct pk_sample_entry *call = take_front(test);
        const struct pk_sample_entry *match = pk_sample_find_entry(&here, site, c->base_names[call->name]);
        struct pair pair = {{NULL, call->inlinee}, pk_sample_name(c->sides[TEST].profile, call->name)};
        if (match)
            c->pairs.items[first + (size_t)(match - here.items)].of[TEST] = call->inlinee;
        else if (!pk_vec_push(&c->pairs, pair))
            return false;
    }
    if (c->pairs.count - first > 1)
        qsort(c->pairs.items + first, c->pairs.count - first, sizeof(struct pair), by_name);
    return true;
}

static double likeness(struct comparison *c, const pk_sample_function *base, const pk_sample_function *test);

static double pair_distance(struct comparison *c, struct pair pair) {
    if (pair.of[BASE] && pair.of[TEST]) return 2 - 2 * likeness(c, pair.of[BASE], pair.of[TEST]);
    unsigned side = pair.of[BASE] ? BASE : TEST;
    struct weight weight = {0};
    add_weight(&weight, pair.of[side], c->sides[side].hot_count);
    return add_lone_unit(c, side, weight.samples, weight.n_hot_lines);
}

/* One minus half the distance. Recurses at most PK_SAMPLE_MAX_DEPTH deep. */
static double likeness(struct comparison *c, const pk_sample_function *base, const pk_sample_function *test) {
    double distance = line_distance(c, pk_sample_lines(base), pk_sample_lines(test));
    struct pk_sample_entries base_calls = pk_sample_inlinees(base), test_calls = pk_sample_inlinees(test);
    while ((base_calls.count || test_calls.count) && !c->out_of_memory) {
        size_t first = c->pairs.count;
        c->out_of_memory = !push_pairs(c, &base_calls, &test_calls);
        for (size_t i = first; i < c->pairs.count; i++) distance += pair_distance(c, c->pairs.items[i]);
        c->pairs.count = first;
    }
    return (2 - distance) / 2;
}

/* ---- The program ---- */

static struct weight weight_of(const struct comparison *c, unsigned side,
                               const pk_sample_function *function) {
    return function ? c->sides[side].weights[number_of(function)] : (struct weight){0};
}

/* Leaves the function's own figures in `c->function`. Either version may be NULL. */
static void add_function(struct comparison *c, const pk_sample_function *base,
                         const pk_sample_function *test) {
    struct pk_sample_overlap_program *program = &c->result->program;
    struct pk_sample_overlap_counts *function = &c->function, *all = &program->counts;
    struct weight base_weight = weight_of(c, BASE, base), test_weight = weight_of(c, TEST, test);
    *function = (struct pk_sample_overlap_counts){.base = base_weight.samples, .test = test_weight.samples};
    count_members(&program->functions, base != NULL, test != NULL, 1);
    count_members(&program->hot_functions, base && base_weight.max_count >= c->sides[BASE].hot_count,
                  test && test_weight.max_count >= c->sides[TEST].hot_count, 1);
    if (base && test) {
        double inside = likeness(c, base, test);
        double base_share = pk_share(function->base, all->base),
               test_share = pk_share(function->test, all->test);
        if (fabs(inside) >= ROUNDING_ERROR)
            function->similarity = inside * (1 - fabs(base_share - test_share));
        all->similarity += function->similarity * (base_share / 2 + test_share / 2);
    } else {
        struct weight weight = base ? base_weight : test_weight;
        add_lone_unit(c, base ? BASE : TEST, weight.samples, weight.n_hot_lines);
    }
    add_samples(&all->base_only, function->base_only);
    add_samples(&all->test_only, function->test_only);
    add_samples(&all->common, function->common);
    add_samples(&all->either, function->either);
}

static struct pk_str context_text(struct comparison *c, unsigned side, const pk_sample_function *function) {
    c->context.size = 0;
    pk_sample_put_context(&c->context, c->sides[side].profile, function);
    return pk_buffer_str(&c->context);
}

static bool is_listed(struct comparison *c, const pk_sample_function *base, const pk_sample_function *test) {
    const struct pk_overlap_listing *listing = &c->opts.listing;
    if (listing->min_count.is_set && weight_of(c, TEST, test).max_count >= listing->min_count.value)
        return true;
    if (!base) return false;
    if (c->function.similarity < c->opts.list_below_similarity) return true;
    if (!listing->name_part || !*listing->name_part) return false;
    return pk_str_contains(context_text(c, BASE, base), pk_str_of(listing->name_part));
}

static bool list_function(struct comparison *c, const pk_sample_function *test) {
    pk_sample_overlap *result = c->result;
    struct pk_sample_overlap_function listed = {
        pk_arena_copy_str(&result->arena, context_text(c, TEST, test)), c->function};
    if (!listed.context.ptr) return false;
    if (!pk_vec_push(&result->ranks, (struct pk_keyed){~listed.counts.base, result->listed.count}))
        return false;
    return pk_vec_push(&result->listed, listed);
}

static bool compare_functions(struct comparison *c) {
    const pk_sample_functions *bases = pk_sample_functions_of(c->sides[BASE].profile),
                              *tests = pk_sample_functions_of(c->sides[TEST].profile);
    bool *is_matched = pk_arena_array(&c->arena, bool, pk_sample_context_count(c->sides[BASE].profile));
    if (!is_matched || !match_names(c)) return false;
    if (!match_contexts(c)) return false;
    for (size_t i = 0; i < tests->count; i++) {
        const pk_sample_function *test = tests->items[i];
        const struct pk_sample_context *context = c->base_contexts[number_of(test)];
        const pk_sample_function *base = context ? pk_sample_context_function(context) : NULL;
        if (base) is_matched[number_of(base)] = true;
        add_function(c, base, test);
        if (is_listed(c, base, test) && !list_function(c, test)) return false;
    }
    for (size_t i = 0; i < bases->count; i++)
        if (!is_matched[number_of(bases->items[i])]) add_function(c, bases->items[i], NULL);

    double *similarity = &c->result->program.counts.similarity;
    if (fabs(*similarity - 1) < ROUNDING_ERROR) *similarity = 1;
    if (c->out_of_memory || c->context.failure) return false;
    return pk_sort_keyed(c->result->ranks.items, c->result->ranks.count);
}

static bool compare(struct comparison *c, struct pk_error *err) {
    c->result = calloc(1, sizeof *c->result);
    if (!c->result) return pk_fail_nomem(err);
    struct pk_sample_overlap_counts *all = &c->result->program.counts;
    if (!read_side(c, &c->sides[BASE], &all->base, err)) return false;
    if (!read_side(c, &c->sides[TEST], &all->test, err)) return false;
    if (!check_trait(c, PK_SAMPLE_PROBES, "pseudo-probes", err)) return false;
    if (!check_trait(c, PK_SAMPLE_CONTEXTS, "calling contexts", err)) return false;
    return compare_functions(c) || pk_fail_nomem(err);
}

pk_sample_overlap *pk_sample_overlap_open(const char *base_path, const char *test_path,
                                          const struct pk_sample_overlap_opts *opts, struct pk_error *err) {
    struct comparison c = {.sides = {{.path = base_path}, {.path = test_path}}};
    if (!pk_opts_copy(&c.opts, sizeof c.opts, opts, err)) return NULL;
    bool ok = compare(&c, err);
    pk_sample_close(c.sides[BASE].profile);
    pk_sample_close(c.sides[TEST].profile);
    pk_vec_deinit(&c.pairs);
    pk_buffer_deinit(&c.context);
    pk_arena_deinit(&c.arena);
    if (ok) return c.result;
    pk_sample_overlap_close(c.result);
    return NULL;
}

void pk_sample_overlap_close(pk_sample_overlap *overlap) {
    if (!overlap) return;
    pk_vec_deinit(&overlap->listed);
    pk_vec_deinit(&overlap->ranks);
    pk_arena_deinit(&overlap->arena);
    free(overlap);
}

const struct pk_sample_overlap_program *pk_sample_overlap_totals(const pk_sample_overlap *overlap) {
    return &overlap->program;
}

const struct pk_sample_overlap_function *pk_sample_overlap_listed(const pk_sample_overlap *overlap,
                                                                  size_t index) {
    return index < overlap->ranks.count ? &overlap->listed.items[overlap->ranks.items[index].value] : NULL;
}
