/* The context tracker and the call graph, through their public interface. */
#include <stdio.h>

#include "base/num.h"
#include "base/str.h"
#include "profkit/contexts.h"
#include "sample/inner.h"
#include "unit.h"

static pk_sample_profile *read_profile(const char *text) {
    FILE *file = fopen("profile", "w");
    if (file) {
        fputs(text, file);
        fclose(file);
    }
    struct pk_error err;
    pk_sample_profile *profile = pk_sample_open("profile", NULL, &err);
    assert_non_null(profile);
    return profile;
}

static const pk_sample_function *base_of(const pk_sample_profile *profile, const char *name) {
    return pk_sample_find(profile, &(struct pk_sample_frame){.name = pk_str_of(name)}, 1);
}

static const char contexts[] = "[main]:10:1\n 1: 10 small:3 large:7\n"
                               "[main:1 @ small]:30:3\n 2: 30\n"
                               "[main:1 @ large]:70:5\n 2: 70\n"
                               "[main:1 @ large:2 @ leaf]:8:8\n 1: 8\n"
                               "[main:1 @ small:2 @ leaf]:4:4\n 1: 4\n"
                               "[large]:100:9\n 2: 100\n"
                               "[large:2 @ leaf]:1:1\n 1: 1\n";

static void finds_callees(void **state) {
    (void)state;
    struct pk_error err;
    pk_sample_profile *profile = read_profile(contexts);
    pk_context_tracker *tracker = pk_context_tracker_open(profile, &err);
    const pk_sample_function *caller = base_of(profile, "main");
    const struct pk_sample_location first = {.line = 1}, second = {.line = 2};
    const pk_sample_function *hottest = pk_context_callee(tracker, caller, first, PK_STR(""));
    assert_int_equal(pk_sample_function_total(hottest), 70);
    assert_int_equal(pk_context_call_count(hottest), 7);
    assert_int_equal(pk_sample_function_total(pk_context_callee(tracker, caller, first, PK_STR("small"))),
                     30);
    assert_null(pk_context_callee(tracker, caller, first, PK_STR("unknown")));
    assert_null(pk_context_callee(tracker, caller, second, PK_STR("")));
    pk_context_tracker_close(tracker);
    pk_sample_close(profile);
}

static void promotes_what_is_not_inlined(void **state) {
    (void)state;
    struct pk_error err;
    pk_sample_profile *profile = read_profile(contexts);
    pk_context_tracker *tracker = pk_context_tracker_open(profile, &err);
    const struct pk_sample_location first = {.line = 1}, second = {.line = 2};
    const pk_sample_function *small =
        pk_context_callee(tracker, base_of(profile, "main"), first, PK_STR("small"));
    const pk_sample_function *large =
        pk_context_callee(tracker, base_of(profile, "main"), first, PK_STR("large"));
    assert_true(pk_context_mark_inlined(tracker, small, &err));
    assert_true(pk_context_is_inlined(tracker, small));
    assert_int_equal(pk_sample_function_attributes(small), PK_SAMPLE_SHOULD_INLINE);

    const pk_sample_function *base = pk_context_promote(tracker, large, &err);
    assert_ptr_equal(base, base_of(profile, "large"));
    assert_int_equal(pk_sample_function_total(base), 170);
    assert_int_equal(pk_sample_function_total(pk_context_callee(tracker, base, second, PK_STR("leaf"))), 9);
    assert_null(pk_context_promote(tracker, large, &err));
    assert_int_equal(err.code, PK_ERR_ARGUMENT);

    assert_true(pk_context_promote_all(tracker, PK_STR("small"), &base, &err));
    assert_null(base);
    assert_true(pk_context_promote_all(tracker, PK_STR("leaf"), &base, &err));
    assert_int_equal(pk_sample_function_total(base), 13);
    assert_int_equal(pk_sample_function_count(profile), 4);
    pk_context_tracker_close(tracker);
    pk_sample_close(profile);
}

static void promoting_recursion_loses_nothing(void **state) {
    (void)state;
    struct pk_error err;
    pk_sample_profile *profile =
        read_profile("[f]:1:1\n 1: 1\n[f:1 @ f]:2:2\n 1: 2\n[f:1 @ f:1 @ f]:4:4\n 1: 4\n");
    pk_context_tracker *tracker = pk_context_tracker_open(profile, &err);
    const pk_sample_function *base;
    assert_true(pk_context_promote_all(tracker, PK_STR("f"), &base, &err));
    assert_int_equal(pk_sample_function_head(base), 7);
    assert_int_equal(pk_sample_function_count(profile), 1);
    pk_context_tracker_close(tracker);
    pk_sample_close(profile);
}

enum {
    N_PATHS = 60,
    MAX_PATH_FRAMES = 7,
};

/* A context as its functions' initials. Every call is on line 1. */
struct path {
    char initials[MAX_PATH_FRAMES + 1];
    uint64_t total;
};

static size_t frames_of(const char *initials, struct pk_sample_frame *frames) {
    size_t n = strlen(initials);
    for (size_t i = 0; i < n; i++)
        frames[i] = (struct pk_sample_frame){{initials + i, 1}, {.line = i + 1 < n}};
    return n;
}

static const pk_sample_function *function_at_path(const pk_sample_profile *profile, const char *initials) {
    struct pk_sample_frame frames[MAX_PATH_FRAMES];
    return pk_sample_find(profile, frames, frames_of(initials, frames));
}

static uint64_t total_at_path(const struct path *paths, const char *initials) {
    uint64_t total = 0;
    for (size_t i = 0; i < N_PATHS; i++)
        if (strcmp(paths[i].initials, initials) == 0) total += paths[i].total;
    return total;
}

static void assert_paths(const pk_sample_profile *profile, const pk_context_tracker *tracker,
                         const struct path *paths) {
    for (size_t i = 0; i < N_PATHS; i++) {
        const char *initials = paths[i].initials;
        const pk_sample_function *function = function_at_path(profile, initials);
        assert_non_null(function);
        assert_int_equal(pk_sample_function_total(function), total_at_path(paths, initials));
        assert_int_equal(pk_sample_function_frames(profile, function, NULL, 0), strlen(initials));
        uint64_t hottest = 0;
        for (size_t j = 0; j < N_PATHS; j++) {
            const char *other = paths[j].initials;
            if (strlen(other) == strlen(initials) + 1 && strncmp(other, initials, strlen(initials)) == 0)
                hottest = PK_MAX(hottest, total_at_path(paths, other));
        }
        const pk_sample_function *callee =
            pk_context_callee(tracker, function, (struct pk_sample_location){.line = 1}, PK_STR(""));
        assert_int_equal(callee ? pk_sample_function_total(callee) : 0, hottest);
    }
    for (size_t number = 1; number < pk_sample_context_count(profile); number++) {
        const struct pk_sample_context *node = pk_sample_context_at(profile, number);
        assert_int_equal(pk_sample_context_number(node), number);
        assert_true(pk_sample_context_number(pk_sample_context_parent(node)) < number);
    }
}

static void promoting_cuts_the_callers_off_a_subtree(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t round = 1, seed = 1; round <= 20; round++) {
        pk_sample_profile *profile = pk_sample_create(PK_SAMPLE_CONTEXTS, &err);
        struct path paths[N_PATHS] = {0};
        for (struct path *path = paths; path < paths + N_PATHS; path++) {
            for (size_t i = 1 + next_random(&seed) % MAX_PATH_FRAMES; i-- > 0;)
                path->initials[i] = (char)('a' + next_random(&seed) % (1 + round % 3));
            path->total = 1 + next_random(&seed) % 1000;
            struct pk_sample_frame frames[MAX_PATH_FRAMES];
            size_t n_frames = frames_of(path->initials, frames);
            pk_sample_add_totals(pk_sample_add_function(profile, frames, n_frames, &err), path->total, 0);
        }
        pk_context_tracker *tracker = pk_context_tracker_open(profile, &err);
        for (int step = 0; step < 25; step++) {
            const struct path chosen = paths[next_random(&seed) % N_PATHS];
            size_t n_frames = strlen(chosen.initials);
            assert_non_null(pk_context_promote(tracker, function_at_path(profile, chosen.initials), &err));
            for (struct path *path = paths; path < paths + N_PATHS; path++) {
                const char *kept = path->initials + n_frames - 1;
                if (strncmp(path->initials, chosen.initials, n_frames) == 0)
                    memmove(path->initials, kept, strlen(kept) + 1);
            }
            assert_paths(profile, tracker, paths);
        }
        pk_context_tracker_close(tracker);
        pk_sample_close(profile);
    }
}

static void tracker_needs_contexts(void **state) {
    (void)state;
    struct pk_error err;
    pk_sample_profile *profile = read_profile("f:1:1\n 1: 1\n");
    assert_null(pk_context_tracker_open(profile, &err));
    assert_int_equal(err.code, PK_ERR_ARGUMENT);
    pk_sample_close(profile);
}

static void assert_order(const pk_call_graph *graph, const char *initials) {
    assert_int_equal(pk_call_graph_function_count(graph), strlen(initials));
    for (size_t i = 0; initials[i]; i++) assert_int_equal(pk_call_graph_name(graph, i).ptr[0], initials[i]);
}

static void heavy_calls_order_a_cycle(void **state) {
    (void)state;
    struct pk_error err;
    pk_sample_profile *profile = read_profile("main:9:0\n 1: 9 a:9\n"
                                              "a:9:0\n 1: 2 b:2\n"
                                              "b:9:0\n 1: 30 c:30\n 2: 20 c:20\n"
                                              "c:9:0\n 1: 40 a:40\n 2: d:5\n  1: 5\n");
    pk_call_graph *graph = pk_call_graph_open(profile, 0, &err);
    assert_order(graph, "mbcad");
    assert_int_equal(pk_call_graph_cycle(graph, 3), 1);
    assert_int_equal(pk_call_graph_cycle(graph, 4), 4);
    assert_int_equal(pk_call_graph_call_count(graph, 1), 1);
    assert_int_equal(pk_call_graph_call_at(graph, 1, 0).weight, 50);
    assert_int_equal(pk_call_graph_call_at(graph, 2, 1).callee, 4);
    pk_call_graph_close(graph);

    graph = pk_call_graph_open(profile, 3, &err);
    for (size_t i = 0; i < 5; i++) assert_int_equal(pk_call_graph_cycle(graph, i), i);
    pk_call_graph_close(graph);
    pk_sample_close(profile);
}

enum {
    N_FUNCTIONS = 24
};

static pk_sample_profile *random_calls(uint64_t *seed) {
    struct pk_error err;
    pk_sample_profile *profile = pk_sample_create(0, &err);
    for (uint32_t n = next_random(seed) % 60; n > 0; n--) {
        char caller = (char)('a' + next_random(seed) % N_FUNCTIONS),
             callee = (char)('a' + next_random(seed) % N_FUNCTIONS);
        pk_sample_function *function =
            pk_sample_add_function(profile, &(struct pk_sample_frame){.name = {&caller, 1}}, 1, &err);
        assert_true(pk_sample_add_count(profile, function, PK_SAMPLE_TARGETS,
                                        (struct pk_sample_location){.line = n}, (struct pk_str){&callee, 1},
                                        next_random(seed) % 5, &err));
    }
    return profile;
}

static void calls_point_forward_except_in_cycles(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t round = 0, seed = 7; round < 300; round++) {
        pk_sample_profile *profile = random_calls(&seed);
        pk_call_graph *graph = pk_call_graph_open(profile, 0, &err);
        size_t n = pk_call_graph_function_count(graph);
        uint32_t reaches[N_FUNCTIONS] = {0}, names = 0;
        for (size_t pass = 0; pass < n; pass++) {
            for (size_t i = 0; i < n; i++) {
                reaches[i] |= 1U << i;
                for (size_t k = 0; k < pk_call_graph_call_count(graph, i); k++)
                    reaches[i] |= reaches[pk_call_graph_call_at(graph, i, k).callee];
            }
        }
        for (size_t i = 0; i < n; i++) {
            names |= 1U << (pk_call_graph_name(graph, i).ptr[0] - 'a');
            for (size_t j = 0; j < i; j++)
                assert_int_equal(reaches[i] >> j & 1,
                                 pk_call_graph_cycle(graph, i) == pk_call_graph_cycle(graph, j));
        }
        assert_int_equal(__builtin_popcount(names), n);
        pk_call_graph_close(graph);
        pk_sample_close(profile);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_callees),
        cmocka_unit_test(promotes_what_is_not_inlined),
        cmocka_unit_test(promoting_recursion_loses_nothing),
        cmocka_unit_test(promoting_cuts_the_callers_off_a_subtree),
        cmocka_unit_test(tracker_needs_contexts),
        cmocka_unit_test(heavy_calls_order_a_cycle),
        cmocka_unit_test(calls_point_forward_except_in_cycles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
