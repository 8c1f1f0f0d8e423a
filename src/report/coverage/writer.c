/* Steps differ much in size, so a worker that is done before its step's turn leaves the result behind and
 * takes the next step. Whoever ends the oldest step passes on its result, and the ready ones after it. */
#include "report/coverage/writer.h"

#include "base/input.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/str.h"
#include "base/terminal.h"
#include "os/file.h"
#include "os/thread.h"

enum {
    MAX_KEPT_TEXT_BYTES = 1 << 20, /* files with macros are shown again and again, so some text is kept */
    WAITING_BYTES_PER_THREAD = 1 << 20,
};

struct result {
    struct pk_buffer part, warnings;
    bool is_ready;
};

struct loop {
    const struct pk_cov_writer *writer;
    pk_cov_write_step_fn *step;
    const struct pk_keyed *order; /* or NULL */
    struct pk_cov_worker *workers;
    size_t n_steps, max_waiting_bytes;
    struct pk_interner given_warnings;

    struct pk_os_mutex lock; /* guards the rest */
    struct pk_os_condition progress;
    struct result *results; /* by step */
    size_t n_done, n_reported, n_passed, waiting_bytes;
    size_t first_failed; /* the step that `err` is about, or SIZE_MAX */
    bool is_passing;
    struct pk_error *err;
};

static bool run_step(const struct loop *loop, struct pk_cov_worker *worker, size_t step, bool has_turn) {
    struct pk_buffer *out = loop->writer->out;
    worker->part.is_for_terminal = out && out->is_for_terminal;
    // A step whose turn has come already needs no copy in memory.
    worker->out = out && has_turn ? out : &worker->part;
    if (worker->text_bytes > MAX_KEPT_TEXT_BYTES) {
        pk_arena_reset(&worker->text_arena);
        pk_map_clear(&worker->texts);
        worker->text_bytes = 0;
    }
    if (!loop->step(worker, step)) return false;
    if (worker->scratch.failure || worker->warnings.failure) return pk_fail_nomem(worker->err);
    return true;
}

/* Which worker meets an unreadable file depends on chance, so each text is passed on only once. */
static bool pass_on_warnings(struct loop *loop, struct pk_str rest, struct pk_error *err) {
    for (struct pk_str text; pk_str_cut(rest, '\0', &text, &rest);) {
        if (pk_interner_find(&loop->given_warnings, text) != PK_NO_ID) continue;
        if (pk_intern(&loop->given_warnings, text) == PK_NO_ID) return pk_fail_nomem(err);
        pk_warn(pk_job_warner(&loop->writer->job), PK_ERR_IO, "%s", text.ptr);
    }
    return true;
}

static void deinit_result(struct result *result) {
    pk_buffer_deinit(&result->part);
    pk_buffer_deinit(&result->warnings);
}

/* The lock is held, here and in the next three. */
static void fail_step(struct loop *loop, size_t step, const struct pk_error *err) {
    if (step >= loop->first_failed) return;
    loop->first_failed = step;
    *loop->err = *err;
    pk_os_wake_all(&loop->progress);
}

/* It gives up the lock while it writes. */
static void pass_on_oldest(struct loop *loop, struct pk_error *err) {
    struct result *result = &loop->results[loop->n_passed];
    size_t size = result->part.size;
    pk_os_unlock(&loop->lock);
    if (loop->writer->out) pk_put_part(loop->writer->out, &result->part);
    bool ok = pass_on_warnings(loop, pk_buffer_str(&result->warnings), err);
    deinit_result(result);
    pk_os_lock(&loop->lock);
    if (!ok) fail_step(loop, loop->n_passed, err);
    loop->waiting_bytes -= size;
    loop->n_passed++;
    pk_os_wake_all(&loop->progress);
}

static void report_progress(struct loop *loop, struct pk_error *err) {
    if (!pk_job_advance(&loop->writer->job, ++loop->n_reported, loop->n_steps, err)) fail_step(loop, 0, err);
}

/* One thread at a time does this, so the caller's callbacks never overlap. */
static void pass_on_ready_results(struct loop *loop, struct pk_error *err) {
    if (loop->is_passing) return;
    loop->is_passing = true;
    for (;;) {
        if (loop->n_passed < PK_MIN(loop->n_steps, loop->first_failed) &&
            loop->results[loop->n_passed].is_ready)
            pass_on_oldest(loop, err);
        else if (loop->n_reported < loop->n_done && loop->first_failed == SIZE_MAX)
            report_progress(loop, err);
        else
            break;
    }
    loop->is_passing = false;
}

static void take_step(void *context, size_t rank, unsigned index) {
    struct loop *loop = context;
    struct pk_cov_worker *worker = &loop->workers[index];
    size_t step = loop->order ? (size_t)loop->order[rank].value : rank;
    pk_os_lock(&loop->lock);
    while (loop->waiting_bytes > loop->max_waiting_bytes && loop->n_passed < step &&
           step < loop->first_failed)
        pk_os_wait(&loop->progress, &loop->lock);
    bool is_needed = step < loop->first_failed, has_turn = loop->n_passed == step;
    pk_os_unlock(&loop->lock);
    if (!is_needed) return;

    bool ok = run_step(loop, worker, step, has_turn);

    pk_os_lock(&loop->lock);
    if (!ok) fail_step(loop, step, worker->err);
    loop->results[step] = (struct result){worker->part, worker->warnings, .is_ready = true};
    loop->waiting_bytes += worker->part.size;
    loop->n_done++;
    worker->part = worker->warnings = (struct pk_buffer){0};
    pass_on_ready_results(loop, worker->err);
    pk_os_unlock(&loop->lock);
}

static void deinit_worker(struct pk_cov_worker *worker) {
    for (size_t i = 0; i < worker->views.count; i++) pk_cov_view_free(worker->views.items[i]);
    pk_vec_deinit(&worker->views);
    pk_map_deinit(&worker->texts);
    pk_arena_deinit(&worker->text_arena);
    pk_buffer_deinit(&worker->scratch);
}

bool pk_cov_write_steps_by(const struct pk_cov_writer *writer, const struct pk_keyed *order, size_t n_steps,
                           pk_cov_write_step_fn *step, void *context, struct pk_error *err) {
    unsigned n_threads = pk_thread_count(writer->job.n_threads, n_steps);
    struct loop loop = {.writer = writer,
                        .step = step,
                        .order = order,
                        .workers = calloc(n_threads, sizeof *loop.workers),
                        .n_steps = n_steps,
                        .max_waiting_bytes = (size_t)n_threads * WAITING_BYTES_PER_THREAD,
                        .results = calloc(n_steps + 1, sizeof *loop.results),
                        .first_failed = SIZE_MAX,
                        .err = err};
    bool ok = (loop.workers && loop.results) || pk_fail_nomem(err);
    if (ok) {
        for (struct pk_cov_worker *worker = loop.workers; worker < loop.workers + n_threads; worker++)
            *worker = (struct pk_cov_worker){.writer = writer, .context = context, .err = &worker->error};
        pk_parallel_for(n_threads, n_steps, take_step, &loop);
        for (unsigned i = 0; i < n_threads; i++) deinit_worker(&loop.workers[i]);
        for (size_t i = loop.n_passed; i < n_steps; i++) deinit_result(&loop.results[i]);
    }
    free(loop.workers);
    free(loop.results);
    pk_interner_deinit(&loop.given_warnings);
    return ok && loop.first_failed == SIZE_MAX;
}

bool pk_cov_write_steps(const struct pk_cov_writer *writer, size_t n_steps, pk_cov_write_step_fn *step,
                        void *context, struct pk_error *err) {
    return pk_cov_write_steps_by(writer, NULL, n_steps, step, context, err);
}

struct pk_cov_view *pk_cov_worker_view(struct pk_cov_worker *worker, size_t level) {
    while (worker->views.count <= level) {
        struct pk_cov_view *view = pk_cov_view_new();
        if (view && pk_vec_push(&worker->views, view)) continue;
        pk_cov_view_free(view);
        pk_error_set(worker->err, PK_ERR_NOMEM, "out of memory");
        return NULL;
    }
    return worker->views.items[level];
}

const struct pk_cov_view *pk_cov_worker_view_file(struct pk_cov_worker *worker,
                                                  const struct pk_cov_file *file) {
    struct pk_cov_view *view = pk_cov_worker_view(worker, 0);
    return view && pk_cov_view_file(view, file, worker->err) ? view : NULL;
}

/* False when memory is out. */
static bool index_lines(struct pk_cov_text *text, size_t size, struct pk_arena *arena) {
    PK_VEC(size_t) starts = {0};
    bool ok = pk_vec_push(&starts, 0);
    for (size_t at = 0; ok && at < size;) {
        const char *newline = memchr(text->bytes + at, '\n', size - at);
        at = newline ? (size_t)(newline - text->bytes) + 1 : size;
        ok = pk_vec_push(&starts, at);
    }
    text->starts = ok ? pk_arena_copy(arena, starts.items, starts.count, sizeof *starts.items) : NULL;
    text->n_lines = starts.count - 1;
    pk_vec_deinit(&starts);
    return text->starts != NULL;
}

/* The path comes from a binary, so it might name a pipe or a device that never ends. */
static bool read_text(struct pk_cov_text *text, const char *path, struct pk_arena *arena,
                      struct pk_error *err) {
    struct pk_os_status status;
    if (!pk_os_status(path, &status)) return pk_fail_errno(err, NULL, "open");
    if (status.kind != PK_OS_REGULAR || strcmp(path, "-") == 0)
        return pk_fail(err, PK_ERR_IO, "not a regular file");
    struct pk_input in = {0};
    bool ok = pk_input_open(&in, path, err);
    char *bytes = ok ? pk_arena_array(arena, char, in.size) : NULL;
    text->bytes = bytes;
    if (ok) ok = bytes ? pk_input_copy(&in, 0, in.size, bytes, "the text", err) : pk_fail_nomem(err);
    if (ok) ok = index_lines(text, in.size, arena) || pk_fail_nomem(err);
    pk_input_deinit(&in);
    return ok;
}

bool pk_cov_worker_text(struct pk_cov_worker *worker, const struct pk_cov_file *file,
                        const struct pk_cov_text **result) {
    struct pk_cov_text *text = (struct pk_cov_text *)(uintptr_t)pk_map_get(&worker->texts, (uintptr_t)file);
    if (!text) {
        text = pk_arena_array(&worker->text_arena, struct pk_cov_text, 1);
        if (!text || !pk_map_put(&worker->texts, (uintptr_t)file, (uintptr_t)text))
            return pk_fail_nomem(worker->err);
        if (!read_text(text, file->local_path, &worker->text_arena, worker->err)) {
            if (pk_error_is_machines(worker->err)) return pk_fail_in(worker->err, file->local_path);
            pk_printf(&worker->warnings, "%s: %s; its source is not shown%c",
                      pk_excerpt(pk_str_of(file->local_path)).text, worker->err->message, '\0');
        }
        if (text->starts) worker->text_bytes += text->starts[text->n_lines];
    }
    *result = text->starts ? text : NULL;
    return true;
}
