#include "sample/formats/order.h"

#include <errno.h>

#include "base/sort.h"
#include "sample/prefetch.h"
#include "sample/visit.h"

enum {
    FUNCTIONS_AHEAD = 16
};

struct marks {
    bool *names, *contexts; /* by number */
    bool with_vtables;
};

/* Threads share the marks, and would take each other's cache lines if they stored what is there already. */
static inline void mark(bool *flag) {
    if (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __atomic_store_n(flag, true, __ATOMIC_RELAXED);
}

static bool mark_function(void *context, const pk_sample_function *function, unsigned worker) {
    (void)worker;
    const struct marks *marks = context;
    mark(&marks->names[function->name]);
    if (marks->contexts && function->context) mark(&marks->contexts[function->context->number]);
    for (PK_SAMPLE_EACH(target, function->targets)) mark(&marks->names[target->name]);
    if (marks->with_vtables)
        for (PK_SAMPLE_EACH(vtable, function->vtables)) mark(&marks->names[vtable->name]);
    return true;
}

const bool *pk_sample_used_names(const pk_sample_profile *profile, pk_sample_function *const *functions,
                                 size_t n_functions, bool with_vtables, unsigned n_threads,
                                 struct pk_arena *arena) {
    size_t n_contexts = profile->traits & PK_SAMPLE_CONTEXTS ? profile->contexts.count : 0;
    struct marks marks = {pk_arena_array(arena, bool, pk_sample_name_count(profile)),
                          n_contexts ? pk_arena_array(arena, bool, n_contexts) : NULL, with_vtables};
    if (!marks.names || (n_contexts && !marks.contexts)) return NULL;
    pk_sample_visit(functions, n_functions, n_threads, mark_function, &marks);
    // Backwards, each context comes before its caller.
    for (size_t i = n_contexts; i-- > 1;) {
        if (!marks.contexts[i]) continue;
        const struct pk_sample_context *context = profile->contexts.items[i];
        marks.names[context->name] = true;
        marks.contexts[context->parent->number] = true;
    }
    return marks.names;
}

static void give_next_rank(struct pk_sample_order *order, uint32_t number) {
    order->name_ranks[number] = (uint32_t)order->n_names;
    order->name_numbers[order->n_names] = number;
    order->names[order->n_names++] = pk_sample_name(order->profile, number);
}

static bool rank_names(struct pk_sample_order *order, const bool *used, struct pk_arena *scratch) {
    size_t n_all = order->profile->names.strings.count, n_texts = 0;
    order->name_ranks = pk_arena_array(&order->arena, uint32_t, n_all);
    order->name_numbers = pk_arena_array(&order->arena, uint32_t, n_all);
    order->names = pk_arena_array(&order->arena, struct pk_str, n_all);
    struct pk_keyed *md5s = pk_arena_array(scratch, struct pk_keyed, n_all);
    struct pk_str *texts = pk_arena_array(scratch, struct pk_str, n_all);
    uint32_t *numbers = pk_arena_array(scratch, uint32_t, n_all);
    uint32_t *sorted = pk_arena_array(scratch, uint32_t, n_all);
    if (!order->name_ranks || !order->name_numbers || !order->names) return false;
    if (!md5s || !texts || !numbers || !sorted) return false;
    for (uint32_t number = 0; number < n_all; number++) {
        order->name_ranks[number] = PK_NO_ID;
        if (!used[number]) continue;
        struct pk_str name = pk_sample_name(order->profile, number);
        uint64_t md5;
        if (pk_sample_name_is_md5(name, &md5)) {
            md5s[order->n_md5_names++] = (struct pk_keyed){md5, number};
        } else {
            numbers[n_texts] = number;
            texts[n_texts++] = name;
        }
    }
    if (!pk_sort_keyed(md5s, order->n_md5_names)) return false;
    if (!pk_sort_strings(texts, n_texts, sorted)) return false;
    order->md5s = pk_arena_array(&order->arena, uint64_t, order->n_md5_names);
    if (!order->md5s) return false;
    for (size_t i = 0; i < order->n_md5_names; i++) {
        order->md5s[i] = md5s[i].key;
        give_next_rank(order, (uint32_t)md5s[i].value);
    }
    for (size_t i = 0; i < n_texts; i++) give_next_rank(order, numbers[sorted[i]]);
    return true;
}

/* The trie once more, with the children of each node in order. Nodes are numbers; 0, the root, stands for
 * none. A node has all that a walk needs, since each pointer that the walk followed would be a cache miss. */
struct sorted_node {
    uint32_t parent, first_child, next_sibling;
    uint32_t function_index;
    pk_sample_function *function; /* NULL if it has none that is to be ranked */
    uint64_t total;
};

static struct sorted_node *sort_trie(const struct pk_sample_order *order, struct pk_arena *scratch) {
    struct pk_sample_context *const *contexts = order->profile->contexts.items;
    size_t n_contexts = order->profile->contexts.count, n_used = 0;
    struct pk_keyed *calls = pk_arena_array(scratch, struct pk_keyed, n_contexts);
    struct sorted_node *nodes = pk_arena_array(scratch, struct sorted_node, n_contexts);
    if (!calls || !nodes) return NULL;
    for (size_t i = 1; i < n_contexts; i++) {
        uint32_t rank = order->name_ranks[contexts[i]->name];
        if (rank != PK_NO_ID) calls[n_used++] = (struct pk_keyed){rank, i};
        nodes[i].parent = contexts[i]->parent->number;
    }
    if (!pk_sort_keyed(calls, n_used)) return NULL;
    for (size_t i = 0; i < n_used; i++) calls[i].key = contexts[calls[i].value]->site;
    if (!pk_sort_keyed(calls, n_used)) return NULL;
    while (n_used--) {
        uint32_t child = (uint32_t)calls[n_used].value;
        struct sorted_node *parent = &nodes[nodes[child].parent];
        nodes[child].next_sibling = parent->first_child;
        parent->first_child = child;
    }
    return nodes;
}

/* `totals` gets the keys that sort the functions hottest first. */
static void rank_contexts(struct pk_sample_order *order, const struct sorted_node *nodes,
                          const struct sorted_node *node, struct pk_keyed *totals) {
    if (node->function) {
        size_t rank = order->n_functions++;
        order->context_ranks[node->function_index] = (uint32_t)rank;
        order->by_context[rank] = node->function;
        totals[rank] = (struct pk_keyed){~node->total, rank};
    }
    for (uint32_t child = node->first_child; child; child = nodes[child].next_sibling)
        rank_contexts(order, nodes, &nodes[child], totals);
}

static bool rank_functions(struct pk_sample_order *order, pk_sample_function *const *functions,
                           size_t n_functions, struct pk_arena *scratch) {
    size_t n_all = order->profile->functions.count;
    order->context_ranks = pk_arena_array(&order->arena, uint32_t, n_all);
    order->by_context = pk_arena_array(&order->arena, pk_sample_function *, n_functions);
    order->hottest_first = pk_arena_array(&order->arena, pk_sample_function *, n_functions);
    struct pk_keyed *totals = pk_arena_array(scratch, struct pk_keyed, n_functions);
    struct sorted_node *nodes = sort_trie(order, scratch);
    if (!order->context_ranks || !order->by_context || !order->hottest_first || !totals || !nodes)
        return false;
    for (size_t i = 0; i < n_all; i++) order->context_ranks[i] = PK_NO_ID;
    for (size_t i = 0; i < n_functions; i++) {
        if (i + FUNCTIONS_AHEAD < n_functions) pk_sample_prefetch_function(functions[i + FUNCTIONS_AHEAD]);
        struct sorted_node *node = &nodes[functions[i]->context->number];
        node->function = functions[i];
        node->function_index = functions[i]->index;
        node->total = functions[i]->total;
    }
    rank_contexts(order, nodes, nodes, totals);
    if (!pk_sort_keyed(totals, order->n_functions)) return false;
    for (size_t i = 0; i < order->n_functions; i++)
        order->hottest_first[i] = order->by_context[totals[i].value];
    return true;
}

bool pk_sample_order_init(struct pk_sample_order *order, const pk_sample_profile *profile,
                          pk_sample_function *const *functions, size_t n_functions, bool with_vtables,
                          unsigned n_threads, struct pk_error *err) {
    *order = (struct pk_sample_order){.profile = profile, .n_threads = n_threads};
    struct pk_arena scratch = {0};
    const bool *used =
        pk_sample_used_names(profile, functions, n_functions, with_vtables, n_threads, &scratch);
    bool ok = used && rank_names(order, used, &scratch);
    if (ok) ok = rank_functions(order, functions, n_functions, &scratch);
    pk_arena_deinit(&scratch);
    return ok || pk_fail_nomem(err);
}

void pk_sample_order_deinit(struct pk_sample_order *order) {
    pk_arena_deinit(&order->arena);
}

/* In a copy being sorted, `scratch` holds the name's rank. */
static int compare_by_rank(const void *left, const void *right) {
    const struct pk_sample_entry *a = left, *b = right;
    return PK_ORDER(a->scratch, b->scratch);
}

static int compare_by_count(const void *left, const void *right) {
    const struct pk_sample_entry *a = left, *b = right;
    return a->count != b->count ? PK_ORDER(b->count, a->count) : compare_by_rank(a, b);
}

static inline void sort_run(struct pk_sample_entries run, int (*compare)(const void *, const void *)) {
    enum {
        MAX_INSERTION_SORT = 16
    };
    if (run.count > MAX_INSERTION_SORT) {
        qsort(run.items, run.count, sizeof *run.items, compare);
        return;
    }
    for (uint32_t i = 1; i < run.count; i++) {
        struct pk_sample_entry entry = run.items[i];
        uint32_t at = i;
        for (; at && compare(&entry, &run.items[at - 1]) < 0; at--) run.items[at] = run.items[at - 1];
        run.items[at] = entry;
    }
}

struct pk_sample_entries pk_sample_in_order(const struct pk_sample_printer *printer,
                                            const pk_sample_function *function, enum pk_sample_list list) {
    struct pk_sample_entries entries = function->lists[list];
    uint32_t n_apart = 1;
    while (n_apart < entries.count && entries.items[n_apart - 1].site != entries.items[n_apart].site)
        n_apart++;
    if (n_apart >= entries.count) return entries;

    entries.items = pk_arena_copy(printer->scratch, entries.items, entries.count, sizeof *entries.items);
    if (!entries.items) {
        printer->out->failure = ENOMEM;
        return function->lists[list];
    }
    for (PK_SAMPLE_EACH(entry, entries)) entry->scratch = printer->order->name_ranks[entry->name];
    for (struct pk_sample_entries rest = entries; rest.count;) {
        struct pk_sample_entries run = pk_sample_take_site(&rest, rest.items->site);
        if (list == PK_SAMPLE_TARGETS)
            sort_run(run, compare_by_count);
        else
            sort_run(run, compare_by_rank);
    }
    return entries;
}
