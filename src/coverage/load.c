/* Opens the binaries. Threads read them, and their functions are then added in the order of their paths, so
 * that the order in which they were given cannot change a report. */
#include <stdatomic.h>

#include "base/job.h"
#include "base/parallel.h"
#include "coverage/sections.h"
#include "instr/instr.h"
#include "object/search.h"

/* What one thread has read and not yet added. */
struct opened {
    struct pk_container *container;
    struct pk_object *object; /* NULL for an archive, whose members are read one by one */
    bool ok;
    struct pk_error err;
};

struct loader {
    struct pk_cov_section_reader reader;
    struct pk_job job;
    const struct pk_cov_binary *binaries;
    size_t n_binaries;
    struct opened *opened; /* by worker */
    atomic_bool has_failed;
    struct pk_error *err;
};

static int compare_binaries(const void *left, const void *right) {
    const struct pk_cov_binary *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    if (!order)
        order = strcmp(a->architecture ? a->architecture : "", b->architecture ? b->architecture : "");
    return order ? order : pk_str_compare(a->content, b->content);
}

static bool start_binary(struct loader *l, const char *path, struct pk_str build_id) {
    pk_cov_mappings *m = l->reader.mappings;
    struct pk_cov_loaded_binary binary = {.path = pk_arena_copy_str(&m->arena, pk_str_of(path)).ptr,
                                          .build_id = pk_arena_copy_str(&m->arena, build_id)};
    if (!binary.path || !binary.build_id.ptr || !pk_vec_push(&m->binaries, binary))
        return pk_fail_nomem(l->err);
    return true;
}

static bool add_object(struct loader *l, struct pk_object *object) {
    return start_binary(l, object->path, object->build_id) &&
           pk_cov_read_sections(&l->reader, object, l->err);
}

static bool add_archive(struct loader *l, const char *path, const struct pk_container *archive) {
    if (!start_binary(l, path, PK_STR(""))) return false;
    for (size_t i = 0; i < pk_container_count(archive); i++) {
        struct pk_object *member = pk_container_open_member(archive, i, l->err);
        if (!member && l->err->code == PK_ERR_FOREIGN) continue; // such as the metadata in Rust's libraries
        bool ok = member && pk_cov_read_sections(&l->reader, member, l->err);
        pk_object_close(member);
        if (!ok) return false;
    }
    return true;
}

static void open_binary(void *context, size_t step, unsigned worker) {
    struct loader *l = context;
    struct opened *opened = &l->opened[worker];
    const struct pk_cov_binary *binary = &l->binaries[step];
    if (atomic_load(&l->has_failed)) return;
    struct pk_object_opts opts = {.content = binary->content, .architecture = binary->architecture};
    opened->container = pk_container_open(binary->path, &opts, &opened->err);
    opened->ok = opened->container != NULL;
    if (!opened->ok || pk_container_is_archive(opened->container)) return;
    opened->object = pk_container_open_member(opened->container, 0, &opened->err);
    opened->ok = opened->object && pk_cov_fetch_sections(opened->object, &opened->err);
}

static bool add_opened(struct loader *l, const struct opened *opened, size_t step) {
    if (!opened->ok) {
        *l->err = opened->err;
        return false;
    }
    if (!pk_job_advance(&l->job, step + 1, l->n_binaries, l->err)) return false;
    if (opened->object) return add_object(l, opened->object);
    return add_archive(l, l->binaries[step].path, opened->container);
}

static void finish_binary(void *context, size_t step, unsigned worker) {
    struct loader *l = context;
    struct opened *opened = &l->opened[worker];
    if (!atomic_load(&l->has_failed) && !add_opened(l, opened, step)) atomic_store(&l->has_failed, true);
    pk_object_close(opened->object);
    pk_container_close(opened->container);
    opened->object = NULL;
    opened->container = NULL;
}

static bool add_binaries(struct loader *l, const struct pk_cov_binary *binaries, size_t n_binaries) {
    if (n_binaries == 0) return true;
    unsigned n_threads = pk_thread_count(l->job.n_threads, n_binaries);
    struct pk_cov_binary *sorted = calloc(n_binaries, sizeof *sorted);
    l->opened = calloc(n_threads, sizeof *l->opened);
    bool ok = (sorted && l->opened) || pk_fail_nomem(l->err);
    if (ok) {
        memcpy(sorted, binaries, n_binaries * sizeof *sorted);
        qsort(sorted, n_binaries, sizeof *sorted, compare_binaries);
        for (size_t i = 0; i < n_binaries; i++)
            if (i == 0 || compare_binaries(&sorted[l->n_binaries - 1], &sorted[i]) != 0)
                sorted[l->n_binaries++] = sorted[i];
        l->binaries = sorted;
        pk_parallel_in_order(n_threads, l->n_binaries, open_binary, finish_binary, l);
        ok = !atomic_load(&l->has_failed);
    }
    free(sorted);
    free(l->opened);
    return ok;
}

static bool add_by_build_id(struct loader *l, const struct pk_cov_mappings_opts *opts, struct pk_str id) {
    const pk_cov_mappings *m = l->reader.mappings;
    for (size_t i = 0; i < m->binaries.count; i++)
        if (pk_str_equal(m->binaries.items[i].build_id, id)) return true;
    struct pk_debug_search search = {.directories = opts->debug_directories.items,
                                     .n_directories = opts->debug_directories.count,
                                     .use_debuginfod = opts->use_debuginfod};
    struct pk_object *object = pk_object_open_by_build_id(id, &search, l->err);
    if (!object) return l->err->code == PK_ERR_IO && !opts->require_build_ids;
    bool ok = add_object(l, object);
    pk_object_close(object);
    return ok;
}

static bool add_binaries_of_profiles(struct loader *l, const struct pk_cov_mappings_opts *opts) {
    struct pk_interner ids = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < opts->n_profiles; i++)
        ok = pk_instr_read_binary_ids(opts->profiles[i].path, &ids, l->err);
    for (size_t i = 0; ok && i < ids.strings.count; i++) ok = add_by_build_id(l, opts, ids.strings.items[i]);
    pk_interner_deinit(&ids);
    return ok;
}

static bool check_found(const struct loader *l) {
    const pk_cov_mappings *m = l->reader.mappings;
    if (l->reader.units.count) return true;
    if (m->binaries.count == 0) return pk_fail(l->err, PK_ERR_FOREIGN, "no binary was given or found");
    return pk_fail(l->err, PK_ERR_FOREIGN,
                   "%s%s: no coverage mapping; build with -fprofile-instr-generate -fcoverage-mapping, or "
                   "-Cinstrument-coverage, and do not strip the result",
                   m->binaries.items[0].path, m->binaries.count > 1 ? " and the other binaries" : "");
}

pk_cov_mappings *pk_cov_mappings_open(const struct pk_cov_binary *binaries, size_t n_binaries,
                                      const struct pk_cov_mappings_opts *given, struct pk_error *err) {
    struct pk_cov_mappings_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given, err)) return NULL;
    pk_cov_mappings *mappings = calloc(1, sizeof *mappings);
    struct loader l = {.reader.mappings = mappings, .job = pk_job_of(&opts), .err = err};
    if (opts.compilation_dir) l.reader.compilation_dir = pk_str_of(opts.compilation_dir);
    bool ok = mappings || pk_fail_nomem(err);
    if (ok) ok = add_binaries(&l, binaries, n_binaries);
    if (ok) ok = add_binaries_of_profiles(&l, &opts);
    if (ok) ok = check_found(&l);
    pk_cov_section_reader_deinit(&l.reader);
    if (ok) return mappings;
    pk_cov_mappings_close(mappings);
    return NULL;
}

void pk_cov_mappings_close(pk_cov_mappings *mappings) {
    if (!mappings) return;
    for (size_t i = 0; i < mappings->binaries.count; i++) pk_vec_deinit(&mappings->binaries.items[i].records);
    pk_vec_deinit(&mappings->binaries);
    pk_vec_deinit(&mappings->records);
    pk_map_deinit(&mappings->by_name);
    pk_interner_deinit(&mappings->paths);
    pk_vec_deinit(&mappings->name_chunks);
    pk_arena_deinit(&mappings->arena);
    free(mappings);
}
