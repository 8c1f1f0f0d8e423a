#include "sample/visit.h"

#include "base/parallel.h"
#include "sample/prefetch.h"

enum {
    MAX_QUEUED = 16 * PK_SAMPLE_FUNCTIONS_PER_STEP,
    AHEAD = 8,
};

struct visit {
    pk_sample_function *const *functions;
    size_t n_functions;
    pk_sample_visitor *visitor;
    void *context;
};

struct queue {
    size_t count;
    const pk_sample_function *items[MAX_QUEUED];
};

static void visit_one(const struct visit *visit, struct queue *queue, const pk_sample_function *function,
                      unsigned worker) {
    pk_sample_sort_lists(function);
    if (!visit->visitor(visit->context, function, worker)) return;
    for (PK_SAMPLE_EACH(call, function->inlinees)) {
        if (queue->count < MAX_QUEUED)
            queue->items[queue->count++] = call->inlinee;
        else
            visit_one(visit, queue, call->inlinee, worker);
    }
}

static void visit_batch(void *context, size_t step, unsigned worker) {
    const struct visit *visit = context;
    size_t first = step * PK_SAMPLE_FUNCTIONS_PER_STEP;
    struct queue queue;
    queue.count = PK_MIN(visit->n_functions - first, PK_SAMPLE_FUNCTIONS_PER_STEP);
    memcpy(queue.items, visit->functions + first, queue.count * sizeof *queue.items);
    for (size_t i = 0; i < queue.count; i++) {
        if (i + 2 * AHEAD < queue.count) pk_sample_prefetch_function(queue.items[i + 2 * AHEAD]);
        if (i + AHEAD < queue.count) pk_sample_prefetch_entries(queue.items[i + AHEAD]);
        visit_one(visit, &queue, queue.items[i], worker);
    }
}

void pk_sample_visit(pk_sample_function *const *functions, size_t n_functions, unsigned n_threads,
                     pk_sample_visitor *visitor, void *context) {
    struct visit visit = {functions, n_functions, visitor, context};
    pk_parallel_for(n_threads, pk_sample_step_count(n_functions), visit_batch, &visit);
}
