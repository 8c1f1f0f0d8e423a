#include "merge/inputs.h"

#include <errno.h>

#include "base/job.h"
#include "base/lines.h"
#include "base/num.h"
#include "base/parallel.h"
#include "merge/places.h"
#include "os/lock.h"
#include "os/replacement.h"

/* ---- Finding ---- */

/* It is read once and kept, as it may be a pipe. */
struct list {
    struct pk_input in;
    struct pk_lines lines;
};

/* A path that was given. Asking for its status costs a twentieth of merging a small file, so threads do that
 * for a batch at a time. */
struct given {
    struct pk_merge_input input;
    struct pk_str content;
    uint64_t line; /* in a list, or 0 */
    bool has_status;
    struct pk_os_status status;
};

enum {
    PATHS_PER_STEP = 128,
    STEPS_PER_THREAD = 8, // in a batch
    MAX_THREADS = 16,
};

struct finder {
    struct pk_inputs *inputs;
    const struct pk_merge_input *named;
    size_t n_named;
    const struct pk_merge_opts *opts;
    struct pk_job job;
    struct list *lists; /* one for each of the options' */
    bool has_list_on_stdin;
    struct pk_os_status output, loss_report;
    char real_output[PK_OS_PATH_BYTES]; /* empty if there is no such file */
    uint64_t weight;                    /* of the path that is being added */
    bool reads_stdin, reads_output;
    bool is_in_list, has_repeats;
    struct pk_unfinished *unfinished;
    PK_VEC(struct given) batch;
    unsigned n_threads;
};

enum {
    GIVEN = 1, /* by name, or in a directory */
    IMPLIED,   /* by the name that it would have got in the end */
};

static uint64_t key_of(const struct pk_os_status *status) {
    return pk_hash_bytes(&status->identity, sizeof status->identity);
}

static bool add_file(struct finder *f, const char *path, struct pk_str content, struct pk_error *err) {
    struct pk_inputs *inputs = f->inputs;
    if (!pk_vec_push(&inputs->files, (struct pk_merge_input){path, f->weight})) return pk_fail_nomem(err);
    if (f->opts->contents && !pk_vec_push(&inputs->contents, content)) return pk_fail_nomem(err);
    return pk_job_advance(&f->job, inputs->files.count, 0, err);
}

static bool add_stored_file(struct finder *f, const char *path, const struct pk_os_status *status,
                            struct pk_error *err) {
    if (status->kind == PK_OS_REGULAR && pk_os_same_file(status->identity, f->loss_report.identity))
        return pk_fail(err, PK_ERR_ARGUMENT, "%s: the loss report would replace the input; name another file",
                       path);
    if (status->kind == PK_OS_REGULAR && !status->size_bytes && !f->is_in_list) {
        // Then nothing was lost: the counts are in those files.
        uint64_t first_unfinished;
        if (!pk_unfinished_find(f->unfinished, path, &first_unfinished, err)) return false;
        if (first_unfinished) return true;
    }
    if (pk_is_unfinished(path)) {
        // An input that came earlier may have brought it in already.
        if (pk_map_get(&f->unfinished->inputs, key_of(status)) == IMPLIED) {
            f->has_repeats = true;
            return true;
        }
        if (!pk_map_put(&f->unfinished->inputs, key_of(status), GIVEN)) return pk_fail_nomem(err);
    }
    return add_file(f, path, (struct pk_str){0}, err);
}

/* Adds the files of unfinished runs that stand for `path`, which may be absent if there are any. */
static bool add_unfinished(struct finder *f, const char *path, bool is_absent, struct pk_error *err) {
    uint64_t number;
    if (!pk_unfinished_find(f->unfinished, path, &number, err)) return false;
    errno = ENOENT;
    if (!number && is_absent) return pk_fail_errno(err, path, "open");
    while (number) {
        const struct pk_unfinished_file *file = &f->unfinished->files.items[number - 1];
        number = file->next;
        bool is_repeat = pk_map_get(&f->unfinished->inputs, key_of(&file->status)) == GIVEN;
        f->has_repeats |= is_repeat;
        if (is_repeat) continue;
        if (!pk_map_put(&f->unfinished->inputs, key_of(&file->status), IMPLIED)) return pk_fail_nomem(err);
        const char *copy = pk_arena_copy_str(&f->inputs->paths, pk_str_of(file->path)).ptr;
        if (!copy) return pk_fail_nomem(err);
        if (!add_file(f, copy, (struct pk_str){0}, err)) return false;
    }
    return true;
}

/* Its identity is not enough, as another merge may replace it while the directory is being listed. */
static bool is_output(const struct finder *f, const struct pk_os_entry *file) {
    if (pk_os_same_file(file->status.identity, f->output.identity)) return true;
    const char *last_slash = strrchr(f->real_output, '/');
    if (!last_slash || strcmp(file->name, last_slash + 1) != 0) return false;
    char real[PK_OS_PATH_BYTES];
    return pk_os_real_path(file->path, real) && strcmp(real, f->real_output) == 0;
}

static bool add_directory_entry(void *context, const struct pk_os_entry *file, struct pk_error *err) {
    struct finder *f = context;
    // Taking in an earlier output would count its runs again at every merge.
    if (is_output(f, file)) return true;
    const char *path = pk_arena_copy_str(&f->inputs->paths, pk_str_of(file->path)).ptr;
    if (!path) return pk_fail_nomem(err);
    return add_stored_file(f, path, &file->status, err);
}

static bool add_directory(struct finder *f, const char *directory, struct pk_error *err) {
    const char *const outputs[] = {f->opts->output, f->opts->loss_report};
    // Each shard would then cut its share out of another list.
    for (size_t i = 0; f->opts->n_shards && i < PK_COUNT_OF(outputs); i++)
        if (pk_lies_in(outputs[i], directory))
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "%s: other shards would take it for an input; write it outside %s", outputs[i],
                           directory);
    return pk_list_profiles(directory, false, add_directory_entry, f, err);
}

static bool claim_stdin(bool *is_claimed, struct pk_error *err) {
    if (*is_claimed)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "standard input is named twice, but can be read only once; save it as a file");
    *is_claimed = true;
    return true;
}

static bool add_input(struct finder *f, const struct given *given, struct pk_error *err) {
    struct pk_merge_input input = given->input;
    f->weight = PK_MAX(input.weight, 1);
    if (given->content.ptr) return add_file(f, input.path, given->content, err);
    if (strcmp(input.path, "-") == 0) {
        if (!claim_stdin(&f->reads_stdin, err)) return false;
        return add_file(f, "-", (struct pk_str){0}, err);
    }
    struct pk_os_status status = given->status;
    if (!given->has_status && !pk_os_status(input.path, &status)) // again, for errno
        return errno == ENOENT ? add_unfinished(f, input.path, true, err)
                               : pk_fail_errno(err, input.path, "open");
    if (status.kind == PK_OS_DIRECTORY) return add_directory(f, input.path, err);
    bool is_total = pk_os_same_file(status.identity, f->output.identity);
    if (is_total) f->inputs->total = input.path;
    if (!add_stored_file(f, input.path, &status, err)) return false;
    // A list is often one piece of a directory's listing, and another piece has those files.
    if (is_total || f->is_in_list || status.kind != PK_OS_REGULAR) return true;
    return add_unfinished(f, input.path, false, err);
}

static void examine_some(void *context, size_t step, unsigned worker) {
    (void)worker;
    const struct finder *f = context;
    for (size_t i = step * PATHS_PER_STEP; i < PK_MIN((step + 1) * PATHS_PER_STEP, f->batch.count); i++) {
        struct given *given = &f->batch.items[i];
        given->has_status = !given->content.ptr && pk_os_status(given->input.path, &given->status);
    }
}

static bool add_batch(struct finder *f, struct pk_error *err) {
    size_t n = f->batch.count;
    pk_parallel_for(f->n_threads, (n + PATHS_PER_STEP - 1) / PATHS_PER_STEP, examine_some, f);
    f->batch.count = 0;
    for (size_t i = 0; i < n; i++) {
        if (add_input(f, &f->batch.items[i], err)) continue;
        if (f->batch.items[i].line) pk_error_at_line(err, f->batch.items[i].line);
        return false;
    }
    return true;
}

/* Call add_batch after the last. */
static bool give(struct finder *f, struct given given, struct pk_error *err) {
    if (!pk_vec_push(&f->batch, given)) return pk_fail_nomem(err);
    return f->batch.count < (size_t)f->n_threads * STEPS_PER_THREAD * PATHS_PER_STEP || add_batch(f, err);
}

bool pk_parse_weighted(struct pk_str entry, uint64_t *weight, struct pk_str *path, struct pk_error *err) {
    struct pk_str number;
    bool has_weight = pk_str_cut(entry, ',', &number, path) && pk_str_to_u64(pk_str_trim(number), 10, weight);
    if (has_weight && *weight > 0) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "'%s' is not WEIGHT,FILE with a weight of 1 or more",
                   pk_excerpt(entry).text);
}

/* A line that does not start with something like a number and a comma is all path, such as "a,b.profraw". */
static bool parse_line(struct finder *f, struct pk_str line, struct pk_merge_input *input,
                       struct pk_error *err) {
    struct pk_str number, path = line, rest;
    bool has_weight =
        pk_str_cut(line, ',', &number, &rest) && strspn(line.ptr, "0123456789+-. \t") >= number.len;
    if (has_weight && !pk_parse_weighted(line, &input->weight, &path, err)) return false;
    input->path = pk_arena_copy_str(&f->inputs->paths, pk_str_trim(path)).ptr;
    return input->path || pk_fail_nomem(err);
}

static bool add_lines(struct finder *f, struct pk_lines lines, struct pk_error *err) {
    for (struct pk_str line; pk_lines_next_entry(&lines, &line);) {
        struct given given = {.line = lines.number};
        struct pk_error fault;
        if (!parse_line(f, line, &given.input, &fault)) {
            pk_error_at_line(&fault, lines.number);
            if (add_batch(f, err)) *err = fault; // an earlier line's fault comes first
            return false;
        }
        if (!give(f, given, err)) return false;
    }
    return add_batch(f, err);
}

/* It can be called again, and then replaces the files that it found. */
static bool add_all(struct finder *f, struct pk_error *err) {
    const struct pk_merge_opts *opts = f->opts;
    f->inputs->files.count = f->inputs->contents.count = 0;
    f->is_in_list = false;
    f->output = pk_output_status(opts->output);
    bool is_file = opts->output && strcmp(opts->output, "-") != 0;
    if (!is_file || !pk_os_real_path(opts->output, f->real_output)) f->real_output[0] = '\0';
    f->inputs->total = NULL;
    f->reads_stdin = f->has_list_on_stdin;

    for (size_t i = 0; i < opts->n_paths; i++)
        if (!give(f, (struct given){.input = {opts->paths[i], 1}}, err)) return false;
    for (size_t i = 0; i < f->n_named; i++) {
        struct pk_str content = opts->contents ? opts->contents[i] : (struct pk_str){0};
        if (!give(f, (struct given){.input = f->named[i], .content = content}, err)) return false;
    }
    if (!add_batch(f, err)) return false;
    f->is_in_list = true;
    for (size_t i = 0; i < opts->n_lists; i++)
        if (!add_lines(f, f->lists[i].lines, err)) return pk_fail_in(err, opts->lists[i]);
    f->reads_output = f->inputs->total != NULL;
    struct pk_os_status baseline;
    for (size_t i = 0; i < opts->n_baselines; i++)
        if (pk_os_status(opts->baselines[i].path, &baseline))
            f->reads_output |= pk_os_same_file(baseline.identity, f->output.identity);
    return true;
}

static void unlock_output(struct pk_inputs *inputs) {
    if (inputs->holds_lock) pk_os_close(inputs->lock_fd);
    inputs->holds_lock = false;
}

/* Fails only if the output could not be written either. */
static bool lock_output(struct finder *f, struct pk_error *err) {
    const char *output = f->opts->output;
    f->inputs->lock_fd = pk_os_lock_for_update(output);
    f->inputs->holds_lock = f->inputs->lock_fd >= 0;
    if (f->inputs->holds_lock)
        return pk_os_replacement_recover(output, f->inputs->lock_fd) ||
               pk_fail_errno(err, output, "finish an earlier merge's copy");
    if (errno == ENOENT) return true;
    if (errno != ENOLCK && errno != ENOSYS && errno != EOPNOTSUPP) return pk_fail_errno(err, output, "write");
    pk_warn(pk_job_warner(&f->job), PK_ERR_IO,
            "%s: its file system has no locks, so only one merge at a time may add to it", output);
    return true;
}

/* Most merges do not read their output, and take no lock. But the output is recognised by its identity, which
 * changes whenever another merge replaces it. If that has happened, the inputs are found again, under the
 * lock. */
static bool add_all_and_lock(struct finder *f, struct pk_error *err) {
    const char *output = f->opts->output;
    if (!add_all(f, err)) return false;
    if (!output || strcmp(output, "-") == 0 || f->output.kind != PK_OS_REGULAR) return true;
    if (!f->reads_output && pk_is_unchanged(f->output, pk_output_status(output))) return true;
    if (!lock_output(f, err)) return false;
    if (!pk_is_unchanged(f->output, pk_output_status(output))) {
        pk_map_deinit(&f->unfinished->inputs);
        if (!add_all(f, err)) return false;
    }
    if (!f->reads_output) unlock_output(f->inputs);
    return true;
}

static bool read_lists(struct finder *f, struct pk_error *err) {
    for (size_t i = 0; i < f->opts->n_lists; i++) {
        const char *path = f->opts->lists[i];
        if (strcmp(path, "-") == 0 && !claim_stdin(&f->has_list_on_stdin, err)) return false;
        if (!pk_lines_open(&f->lists[i].lines, &f->lists[i].in, path, err)) return false;
        pk_input_close(&f->lists[i].in);
    }
    return true;
}

bool pk_inputs_find(struct pk_inputs *inputs, const struct pk_merge_input *named, size_t n_named,
                    const struct pk_merge_opts *opts, struct pk_error *err) {
    struct pk_unfinished unfinished = {0};
    struct finder f = {.inputs = inputs,
                       .unfinished = inputs->unfinished ? inputs->unfinished : &unfinished,
                       .named = named,
                       .n_named = n_named,
                       .opts = opts,
                       .job = pk_job_of(opts),
                       .n_threads = pk_thread_count(opts->n_threads, MAX_THREADS),
                       .loss_report = pk_output_status(opts->loss_report)};
    f.lists = calloc(opts->n_lists + 1, sizeof *f.lists);
    if (!f.lists) return pk_fail_nomem(err);
    bool ok = read_lists(&f, err);
    if (ok) ok = add_all_and_lock(&f, err);
    for (size_t i = 0; i < opts->n_lists; i++) pk_input_deinit(&f.lists[i].in);
    free(f.lists);
    pk_vec_deinit(&f.batch);
    pk_unfinished_deinit(&unfinished);
    // An earlier search may have taken all that this one found.
    if (ok && inputs->files.count == 0 && !f.has_repeats)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "no input files; name profiles, a directory that holds some, or a list of them");
    return ok;
}

void pk_inputs_deinit(struct pk_inputs *inputs) {
    unlock_output(inputs);
    pk_vec_deinit(&inputs->files);
    pk_vec_deinit(&inputs->contents);
    pk_arena_deinit(&inputs->paths);
}

/* ---- Shards ---- */

/* The order in which a directory is read: bytewise, but a name ends at a slash. */
static int compare_paths(const char *a, const char *b) {
    for (; *a && *a == *b; a++) b++;
    if (*a && *b && (*a == '/' || *b == '/')) return *a == '/' ? -1 : 1;
    return PK_ORDER((unsigned char)*a, (unsigned char)*b);
}

static int by_position(const void *a, const void *b) {
    return PK_ORDER(*(const struct pk_merge_input *const *)a, *(const struct pk_merge_input *const *)b);
}

static int by_path(const void *left, const void *right) {
    const struct pk_merge_input *a = *(const struct pk_merge_input *const *)left;
    const struct pk_merge_input *b = *(const struct pk_merge_input *const *)right;
    int order = compare_paths(a->path, b->path);
    if (order == 0) order = PK_ORDER(a->weight, b->weight);
    return order ? order : by_position(left, right);
}

/* A shell sorts `*` by its locale and `find` not at all, so shares are cut from the sorted paths. */
bool pk_inputs_keep_shard(struct pk_inputs *inputs, uint64_t shard, uint64_t n_shards, struct pk_error *err) {
    struct pk_merge_input *files = inputs->files.items;
    size_t n_files = inputs->files.count;
    const struct pk_merge_input **sorted = calloc(n_files, sizeof *sorted);
    if (!sorted) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_files; i++) sorted[i] = &files[i];
    qsort(sorted, n_files, sizeof *sorted, by_path);
    size_t start = (shard - 1) * n_files / n_shards;
    size_t n_kept = shard * n_files / n_shards - start;
    qsort(sorted + start, n_kept, sizeof *sorted, by_position);
    for (size_t i = 0; i < n_kept; i++) {
        size_t from = (size_t)(sorted[start + i] - files);
        files[i] = files[from];
        if (inputs->contents.items) inputs->contents.items[i] = inputs->contents.items[from];
    }
    inputs->files.count = n_kept;
    free(sorted);
    return true;
}
