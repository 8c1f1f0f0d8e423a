/* One function, such as an allocator's wrapper, can have most of the allocations, so steps begin and end
 * inside functions. */
#include "memprof/printing.h"

#include "base/parallel.h"
#include "base/terminal.h"

enum {
    ITEMS_PER_STEP = 128,
    MAX_THREADS = 8, /* more would only wait for the one that writes */
    CACHE_LINE_BYTES = 64,
};

/* A function's items are its allocations, and then one for all its calls. */
struct place {
    size_t function, item;
};

struct printing {
    struct pk_heap_printer printer;
    const struct pk_heap_style *style;
    PK_VEC(struct place) starts; /* of each step, and then the end */
    struct {
        _Alignas(CACHE_LINE_BYTES) struct pk_buffer text;
    } parts[MAX_THREADS];
};

static void print_between(const struct pk_heap_printer *p, const struct pk_heap_style *style, struct place at,
                          struct place end) {
    while (at.function < end.function || at.item < end.item) {
        const struct pk_heap_function *function = &p->profile->functions.items[at.function];
        if (at.item == 0) style->head(p, function);
        if (at.item < function->allocations.count) {
            pk_heap_prefetch_allocations(p->profile, function, at.item);
            style->allocation(p, &function->allocations.items[at.item++]);
        } else {
            style->calls(p, function);
            at = (struct place){at.function + 1, 0};
        }
    }
}

static void print_step(void *context, size_t step, unsigned worker) {
    struct printing *job = context;
    struct pk_heap_printer printer = job->printer;
    printer.out = &job->parts[worker].text;
    print_between(&printer, job->style, job->starts.items[step], job->starts.items[step + 1]);
}

static void pass_on_step(void *context, size_t step, unsigned worker) {
    (void)step;
    struct printing *job = context;
    pk_put_part(job->printer.out, &job->parts[worker].text);
}

/* False when memory is out. */
static bool cut_into_steps(struct printing *job) {
    const pk_memprof *profile = job->printer.profile;
    size_t next = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        size_t n_items = profile->functions.items[i].allocations.count + 1;
        for (; next < n_items; next += ITEMS_PER_STEP)
            if (!pk_vec_push(&job->starts, (struct place){i, next})) return false;
        next -= n_items;
    }
    return pk_vec_push(&job->starts, (struct place){profile->functions.count, 0});
}

static void print_steps(struct printing *job) {
    size_t n_steps = job->starts.count - 1;
    unsigned n_threads = pk_thread_count(job->printer.profile->opts.n_threads, PK_MIN(n_steps, MAX_THREADS));
    if (n_threads == 1) {
        print_between(&job->printer, job->style, job->starts.items[0], job->starts.items[n_steps]);
        return;
    }
    for (unsigned i = 0; i < n_threads; i++)
        job->parts[i].text.is_for_terminal = job->printer.out->is_for_terminal;
    pk_parallel_in_order(n_threads, n_steps, print_step, pass_on_step, job);
    for (unsigned i = 0; i < n_threads; i++) pk_buffer_deinit(&job->parts[i].text);
}

bool pk_heap_print_functions(struct pk_buffer *out, const pk_memprof *profile,
                             const struct pk_heap_style *style) {
    size_t n_frames = profile->frames.strings.count, *starts = calloc(n_frames + 1, sizeof *starts);
    struct pk_buffer texts = {0};
    for (size_t i = 0; starts && i < n_frames; i++) {
        style->frame(&texts, profile, pk_heap_frame(profile, (uint32_t)i));
        starts[i + 1] = texts.size;
    }
    struct printing job = {.printer = {profile, out, pk_buffer_str(&texts).ptr, starts}, .style = style};
    bool ok = starts && !texts.failure && cut_into_steps(&job);
    if (ok) print_steps(&job);
    pk_vec_deinit(&job.starts);
    pk_buffer_deinit(&texts);
    free(starts);
    return ok;
}
