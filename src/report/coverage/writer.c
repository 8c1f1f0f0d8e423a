#include "report/coverage/writer.h"

#include <stdatomic.h>

#include "base/input.h"
#include "base/intern.h"
#include "base/parallel.h"
#include "base/str.h"
#include "base/terminal.h"
#include "os/file.h"

enum {
    MAX_KEPT_TEXT_BYTES = 1 << 20, /* files with macros are shown again and again, so some text is kept */
    MAX_KEPT_PART_BYTES = 1 << 20,
};

struct loop {
    const struct pk_cov_writer *writer;
    pk_cov_write_step_fn *step;
    struct pk_cov_worker *workers;
    size_t n_steps;
    atomic_size_t n_finished;
    atomic_bool has_failed;
    struct pk_interner given_warnings;
    struct pk_error *err;
};

static void run_step(void *context, size_t step, unsigned index) {
    struct loop *loop = context;
    struct pk_cov_worker *worker = &loop->workers[index];
    if (atomic_load(&loop->has_failed)) return;
    // A step whose turn has come already needs no copy in memory.
    bool has_turn = loop->writer->out && atomic_load(&loop->n_finished) == step;
    worker->out = has_turn ? loop->writer->out : &worker->part;
    if (worker->text_bytes > MAX_KEPT_TEXT_BYTES) {
        pk_arena_reset(&worker->text_arena);
        pk_map_clear(&worker->texts);
        worker->text_bytes = 0;
    }
    worker->ok = loop->step(worker, step);
    if (worker->ok && (worker->scratch.failure || worker->warnings.failure))
        worker->ok = pk_fail_nomem(worker->err);
}

/* Which worker meets an unreadable file depends on chance, so each text is passed on only once. */
static bool pass_on_warnings(struct loop *loop, struct pk_cov_worker *worker) {
    struct pk_str rest = pk_buffer_str(&worker->warnings), text;
    worker->warnings.size = 0;
    while (pk_str_cut(rest, '\0', &text, &rest)) {
        if (pk_interner_find(&loop->given_warnings, text) != PK_NO_ID) continue;
        if (pk_intern(&loop->given_warnings, text) == PK_NO_ID) return pk_fail_nomem(loop->err);
        pk_warn(pk_job_warner(&loop->writer->job), PK_ERR_IO, "%s", text.ptr);
    }
    return true;
}

static bool pass_on(struct loop *loop, struct pk_cov_worker *worker, size_t step) {
    if (!worker->ok) {
        *loop->err = worker->error;
        return false;
    }
    if (loop->writer->out) pk_put_part(loop->writer->out, &worker->part);
    if (worker->part.capacity > MAX_KEPT_PART_BYTES) {
        pk_buffer_deinit(&worker->part);
        worker->part.is_for_terminal = loop->writer->out && loop->writer->out->is_for_terminal;
    }
    if (!pass_on_warnings(loop, worker)) return false;
    return pk_job_advance(&loop->writer->job, step + 1, loop->n_steps, loop->err);
}

static void finish_step(void *context, size_t step, unsigned index) {
    struct loop *loop = context;
    if (!atomic_load(&loop->has_failed) && !pass_on(loop, &loop->workers[index], step))
        atomic_store(&loop->has_failed, true);
    atomic_store(&loop->n_finished, step + 1);
}

static void deinit_worker(struct pk_cov_worker *worker) {
    for (size_t i = 0; i < worker->views.count; i++) pk_cov_view_free(worker->views.items[i]);
    pk_vec_deinit(&worker->views);
    pk_map_deinit(&worker->texts);
    pk_arena_deinit(&worker->text_arena);
    pk_buffer_deinit(&worker->scratch);
    pk_buffer_deinit(&worker->part);
    pk_buffer_deinit(&worker->warnings);
}

bool pk_cov_write_steps(const struct pk_cov_writer *writer, size_t n_steps, pk_cov_write_step_fn *step,
                        void *context, struct pk_error *err) {
    unsigned n_threads = pk_thread_count(writer->job.n_threads, n_steps);
    struct loop loop = {writer, step, calloc(n_threads, sizeof *loop.workers), n_steps, .err = err};
    if (!loop.workers) return pk_fail_nomem(err);
    for (struct pk_cov_worker *worker = loop.workers; worker < loop.workers + n_threads; worker++) {
        worker->writer = writer;
        worker->context = context;
        worker->err = &worker->error;
        worker->part.is_for_terminal = writer->out && writer->out->is_for_terminal;
    }
    pk_parallel_in_order(n_threads, n_steps, run_step, finish_step, &loop);
    for (unsigned i = 0; i < n_threads; i++) deinit_worker(&loop.workers[i]);
    free(loop.workers);
    pk_interner_deinit(&loop.given_warnings);
    return !atomic_load(&loop.has_failed);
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
