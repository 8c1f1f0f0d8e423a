/* What the writers of all formats share: the job, its threads, and the source files' text. */
#ifndef PK_REPORT_COVERAGE_WRITER_H
#define PK_REPORT_COVERAGE_WRITER_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/job.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/vec.h"
#include "coverage/coverage.h"

struct pk_cov_writer {
    const pk_cov *cov;
    const struct pk_cov_write_opts *opts;
    struct pk_cov_traits traits;
    struct pk_job job;
    struct pk_buffer *out; /* NULL if the pages go to `opts->directory` */
};

/* A source file's lines. */
struct pk_cov_text {
    const char *bytes;
    const size_t *starts; /* of each line, and then the size */
    size_t n_lines;
};

/* Without its line end. `number` is from 1 to `n_lines`. */
static inline struct pk_str pk_cov_text_line(const struct pk_cov_text *text, size_t number) {
    struct pk_str line = {text->bytes + text->starts[number - 1],
                          text->starts[number] - text->starts[number - 1]};
    if (line.ptr[line.len - 1] == '\n') line.len -= line.len > 1 && line.ptr[line.len - 2] == '\r' ? 2 : 1;
    return line;
}

/* One thread's share of a job. It lasts from step to step, so that its memory is used again. */
struct pk_cov_worker {
    const struct pk_cov_writer *writer;
    void *context;            /* what pk_cov_write_steps was given */
    struct pk_buffer *out;    /* for the step's output */
    struct pk_buffer scratch; /* for any use; a failure in it fails the job */
    struct pk_error *err;

    /* Private. */
    PK_VEC(struct pk_cov_view *) views;
    struct pk_map texts;
    struct pk_arena text_arena;
    size_t text_bytes;
    struct pk_buffer part, warnings;
    struct pk_error error;
};

typedef bool pk_cov_write_step_fn(struct pk_cov_worker *worker, size_t step);

/* Runs the steps on the job's threads. What they write, and their warnings, come out in order. */
bool pk_cov_write_steps(const struct pk_cov_writer *writer, size_t n_steps, pk_cov_write_step_fn *step,
                        void *context, struct pk_error *err);
/* The same for a writer without `out`, but the steps start in the order of the values of `order`. */
bool pk_cov_write_steps_by(const struct pk_cov_writer *writer, const struct pk_keyed *order, size_t n_steps,
                           pk_cov_write_step_fn *step, void *context, struct pk_error *err);

/* The worker's view for one level of nesting, to be filled. NULL, with the error set, when memory is out. */
struct pk_cov_view *pk_cov_worker_view(struct pk_cov_worker *worker, size_t level);
/* The same at level 0, filled for a file. */
const struct pk_cov_view *pk_cov_worker_view_file(struct pk_cov_worker *worker,
                                                  const struct pk_cov_file *file);

/* Sets `*text`, which lasts until the step ends. For a file that cannot be read, it is NULL and the user gets
 * a warning. */
bool pk_cov_worker_text(struct pk_cov_worker *worker, const struct pk_cov_file *file,
                        const struct pk_cov_text **text);

#endif
