#include "layout/blocks.h"
#include "layout/functions.h"
#include "unit.h"

enum {
    MAX_NODES = 400
};

static void add_node(struct pk_layout_graph *graph, uint64_t size_bytes, double heat) {
    assert_true(pk_vec_push(&graph->nodes, (struct pk_layout_node){size_bytes, heat}));
}

static void add_edge(struct pk_layout_graph *graph, uint32_t from, uint32_t to, uint64_t count) {
    assert_true(pk_vec_push(&graph->edges, (struct pk_layout_edge){from, to, count}));
}

static struct pk_layout_graph random_graph(uint64_t *seed, uint32_t n) {
    struct pk_layout_graph graph = {0};
    for (uint32_t i = 0; i < n; i++)
        add_node(&graph, 1 + next_random(seed) % 60, (double)(next_random(seed) % 1000));
    for (uint32_t i = 0; i < 2 * n; i++)
        add_edge(&graph, i / 2, next_random(seed) % n, next_random(seed) % 1000);
    return graph;
}

static void assert_has_each_once(const uint32_t *order, size_t n) {
    bool is_seen[MAX_NODES] = {0};
    for (size_t i = 0; i < n; i++) {
        assert_true(order[i] < n && !is_seen[order[i]]);
        is_seen[order[i]] = true;
    }
}

static void every_node_gets_one_place_and_the_entry_stays_first(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (uint32_t n = 1; n < MAX_NODES; n += 1 + n / 4) {
        struct pk_layout_graph graph = random_graph(&seed, n);
        uint32_t order[MAX_NODES];
        assert_true(pk_layout_blocks(&graph, order));
        assert_has_each_once(order, n);
        assert_int_equal(order[0], 0);
        assert_true(pk_layout_functions(&graph, order));
        assert_has_each_once(order, n);
        pk_layout_graph_deinit(&graph);
    }
}

static uint64_t fall_throughs(const struct pk_layout_graph *graph, const uint32_t *order) {
    uint64_t sum = 0;
    for (size_t i = 1; i < graph->nodes.count; i++)
        for (size_t e = 0; e < graph->edges.count; e++)
            if (graph->edges.items[e].from == order[i - 1] && graph->edges.items[e].to == order[i])
                sum += graph->edges.items[e].count;
    return sum;
}

/* Of all the orders that start as `order` does in its first `n_fixed` places. */
static uint64_t most_fall_throughs(const struct pk_layout_graph *graph, const uint32_t *order,
                                   size_t n_fixed) {
    uint64_t most = n_fixed == graph->nodes.count ? fall_throughs(graph, order) : 0;
    for (size_t i = n_fixed; i < graph->nodes.count; i++) {
        uint32_t swapped[8];
        memcpy(swapped, order, graph->nodes.count * sizeof *order);
        swapped[n_fixed] = order[i];
        swapped[i] = order[n_fixed];
        uint64_t found = most_fall_throughs(graph, swapped, n_fixed + 1);
        if (found > most) most = found;
    }
    return most;
}

static void blocks_fall_through_nearly_as_often_as_they_can(void **state) {
    (void)state;
    uint64_t seed = 2, reached = 0, possible = 0;
    for (int round = 0; round < 100; round++) {
        struct pk_layout_graph graph = random_graph(&seed, 7);
        uint32_t order[7];
        assert_true(pk_layout_blocks(&graph, order));
        reached += fall_throughs(&graph, order);
        possible += most_fall_throughs(&graph, order, 1);
        pk_layout_graph_deinit(&graph);
    }
    assert_in_range(reached * 1000 / possible, 970, 1000);
}

static void a_callee_follows_its_most_frequent_caller(void **state) {
    (void)state;
    enum {
        MAIN,
        RARE,
        PARSE,
        HUGE,
        LEX,
        N
    };
    struct pk_layout_graph graph = {0};
    add_node(&graph, 100, 1000);
    add_node(&graph, 100, 10);
    add_node(&graph, 100, 2000);
    add_node(&graph, 100000, 100); // it would thin the cluster of its caller
    add_node(&graph, 100, 9000);
    add_edge(&graph, RARE, LEX, 30);
    add_edge(&graph, PARSE, LEX, 20); // two call sites
    add_edge(&graph, PARSE, LEX, 20);
    add_edge(&graph, MAIN, PARSE, 5);
    add_edge(&graph, MAIN, HUGE, 5);
    uint32_t order[N];
    assert_true(pk_layout_functions(&graph, order));
    const uint32_t expected[N] = {MAIN, PARSE, LEX, RARE, HUGE};
    assert_memory_equal(order, expected, sizeof order);
    pk_layout_graph_deinit(&graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_node_gets_one_place_and_the_entry_stays_first),
        cmocka_unit_test(blocks_fall_through_nearly_as_often_as_they_can),
        cmocka_unit_test(a_callee_follows_its_most_frequent_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
