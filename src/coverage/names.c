#include "coverage/names.h"

#include <stdio.h>

#include "base/md5.h"
#include "base/name_chunks.h"
#include "base/parallel.h"
#include "coverage/steps.h"
#include "os/thread.h"

enum {
    MAX_LISTED = 5, /* functions in one warning */
};

struct worker {
    struct pk_buffer text;
    pk_strs names;
    PK_VEC(uint64_t) hashes;
};

struct namer {
    pk_cov *cov;
    struct worker *workers;
    struct pk_os_mutex lock;
};

/* A static function's name starts with its file's, which is left out where the report shows the same path. */
static struct pk_str without_path(struct pk_str name, struct pk_str path) {
    bool has_path = name.len > path.len && pk_str_starts_with(name, path);
    if (!has_path || (name.ptr[path.len] != ':' && name.ptr[path.len] != ';')) return name;
    return pk_str_slice(name, path.len + 1, name.len);
}

static bool give_name(pk_cov *cov, struct pk_str name, uint64_t hash) {
    const pk_cov_mappings *m = cov->mappings;
    uint64_t first = pk_map_get(&m->by_name, hash);
    if (!first || cov->evaluated[first - 1].name.ptr) return true;
    name = pk_arena_copy_str(&cov->arena, name);
    if (!name.ptr) return false;
    const struct pk_cov_record *record = &m->records.items[first - 1];
    for (; record; record = pk_cov_next_record(m, record)) {
        struct pk_cov_function *function = &cov->evaluated[record - m->records.items];
        function->name = function->display_name =
            without_path(name, m->paths.strings.items[record->first_path]);
    }
    return true;
}

/* First the name's place in the map, and when that has come, what it leads to. */
static PK_ALWAYS_INLINE void prefetch(const pk_cov *cov, const uint64_t *hashes) {
    pk_map_prefetch(&cov->mappings->by_name, hashes[2 * PK_COV_PREFETCH_DISTANCE]);
    uint64_t first = pk_map_get(&cov->mappings->by_name, hashes[PK_COV_PREFETCH_DISTANCE]);
    if (!first) return;
    __builtin_prefetch(&cov->evaluated[first - 1].name);
    __builtin_prefetch(&cov->evaluated[first - 1].display_name.len);
    __builtin_prefetch(&cov->mappings->records.items[first - 1].first_path);
}

static bool read_chunk(void *context, size_t step, unsigned worker, struct pk_error *err) {
    struct namer *namer = context;
    struct worker *w = &namer->workers[worker];
    const pk_cov_mappings *m = namer->cov->mappings;
    struct pk_str stored = m->name_chunks.items[step].stored;
    struct pk_cursor c = pk_cursor_over(stored.ptr, stored.len, err);
    struct pk_name_chunk chunk;
    if (!pk_name_chunk_take(&c, &chunk) || !pk_name_chunk_split(&chunk, &w->text, &w->names, err))
        return pk_fail_in(err, m->binaries.items[m->name_chunks.items[step].binary].path);
    if (!pk_vec_reserve(&w->hashes, w->names.count)) return pk_fail_nomem(err);
    pk_md5_many(pk_cpu_level(), w->names.items, w->names.count, w->hashes.items);
    bool ok = true;
    pk_os_lock(&namer->lock);
    for (size_t i = 0; ok && i < w->names.count; i++) {
        if (i + 2 * PK_COV_PREFETCH_DISTANCE < w->names.count) prefetch(namer->cov, w->hashes.items + i);
        ok = give_name(namer->cov, w->names.items[i], w->hashes.items[i]);
    }
    pk_os_unlock(&namer->lock);
    return ok || pk_fail_nomem(err);
}

/* llvm-cov refuses the whole binary if a name is missing, but the counts do not depend on it. */
static bool name_the_rest(pk_cov *cov) {
    for (size_t i = 0; i < cov->mappings->records.count; i++) {
        if (cov->evaluated[i].name.ptr) continue;
        uint64_t hash = cov->mappings->records.items[i].name_hash;
        char text[32];
        snprintf(text, sizeof text, "0x%016" PRIx64, hash);
        if (!give_name(cov, pk_str_of(text), hash)) return false;
    }
    return true;
}

bool pk_cov_find_names(pk_cov *cov, const struct pk_job *given, struct pk_error *err) {
    if (cov->has_names) return true;
    size_t n_chunks = cov->mappings->name_chunks.count;
    struct pk_job job = *given;
    job.n_threads = pk_thread_count(job.n_threads, n_chunks);
    struct namer namer = {.cov = cov, .workers = calloc(job.n_threads, sizeof *namer.workers)};
    if (!namer.workers) return pk_fail_nomem(err);
    bool ok = pk_cov_run_steps(&job, n_chunks, read_chunk, &namer, err);
    for (struct worker *w = namer.workers; w < namer.workers + job.n_threads; w++) {
        pk_buffer_deinit(&w->text);
        pk_vec_deinit(&w->names);
        pk_vec_deinit(&w->hashes);
    }
    free(namer.workers);
    cov->has_names = ok && (name_the_rest(cov) || pk_fail_nomem(err));
    return cov->has_names;
}

static const struct warning {
    enum pk_status code;
    const char *text; /* follows "N functions have" */
} warnings[PK_COV_N_PROBLEMS] = {
    [PK_COV_OTHER_HASH] = {PK_ERR_LOSS, "mismatched data, and no place in the report: the profile has counts "
                                        "only for other code of the same name. Run these binaries again, or "
                                        "name the ones that ran"},
    [PK_COV_OTHER_COUNTERS] = {PK_ERR_LOSS, "mismatched data, and no place in the report: the profile has "
                                            "another number of counters. Run these binaries again, or name "
                                            "the ones that ran"},
    [PK_COV_BELOW_ZERO] = {PK_ERR_OVERFLOW,
                           "a count below zero, which is shown as 0. Threads that lose updates cause this, "
                           "unless built with -fprofile-update=atomic; so do exit, fork and longjmp"},
    [PK_COV_SHARED_COUNTS] = {PK_ERR_AMBIGUOUS,
                              "the name and control flow of a function in another binary, and the sum of "
                              "both counts. To tell them apart, link with build ids and give the raw "
                              "profiles instead of their merge"},
};

static void put_function(struct pk_buffer *list, const pk_cov *cov, size_t index) {
    const pk_cov_mappings *m = cov->mappings;
    const struct pk_cov_record *record = &m->records.items[index];
    pk_printf(list, "\n  %.120s (%s, in %s)", pk_excerpt(cov->evaluated[index].name).text,
              pk_excerpt(m->paths.strings.items[record->first_path]).text,
              m->binaries.items[record->binary].path);
}

static void warn_of(enum pk_cov_problem problem, size_t n, struct pk_buffer *list, const struct pk_job *job) {
    if (n > MAX_LISTED) pk_printf(list, "\n  and %s more", pk_grouped(n - MAX_LISTED).text);
    pk_warn(pk_job_warner(job), warnings[problem].code, "%s %s %s:%.*s", pk_grouped(n).text,
            n == 1 ? "function has" : "functions have", warnings[problem].text,
            PK_STR_ARGS(pk_buffer_str(list)));
    pk_buffer_deinit(list);
}

bool pk_cov_warn_of_problems(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err) {
    struct pk_job job = pk_job_of(opts);
    size_t n_records = cov->mappings->records.count;
    for (enum pk_cov_problem problem = PK_COV_OTHER_HASH; job.warn && problem < PK_COV_N_PROBLEMS;
         problem++) {
        if (!memchr(cov->problems, (int)problem, n_records)) continue;
        if (!pk_cov_find_names(cov, &job, err)) return false;
        struct pk_buffer list = {0};
        size_t n = 0;
        for (size_t i = 0; i < n_records; i++) {
            if (cov->problems[i] != problem) continue;
            if (n < MAX_LISTED) put_function(&list, cov, i);
            if (opts->warn_of_each_function)
                warn_of(problem, 1, &list, &job);
            else
                n++;
        }
        if (n) warn_of(problem, n, &list, &job);
    }
    return true;
}
