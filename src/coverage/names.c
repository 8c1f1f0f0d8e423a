#include "coverage/names.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/md5.h"
#include "base/name_chunks.h"
#include "base/parallel.h"
#include "coverage/steps.h"
#include "os/thread.h"

enum {
    MAX_LISTED = 5,                 /* functions in one warning */
    MIN_RECORDS_FOR_THREADS = 1024, /* with fewer, a task is over before a thread has started */
};

struct worker {
    struct pk_buffer text;
    pk_strs names;
    PK_VEC(uint64_t) hashes;
};

struct namer {
    pk_cov *cov;
    struct worker *workers;
    unsigned n_workers;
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
    cov->n_names++;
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

/* Steps count from the first chunk that is not read yet. */
static bool read_chunk(void *context, size_t step, unsigned worker, struct pk_error *err) {
    struct namer *namer = context;
    struct worker *w = &namer->workers[worker];
    const pk_cov_mappings *m = namer->cov->mappings;
    const struct pk_cov_name_chunk *kept = &m->name_chunks.items[namer->cov->n_read_chunks + step];
    struct pk_cursor c = pk_cursor_over(kept->stored.ptr, kept->stored.len, err);
    struct pk_name_chunk chunk;
    if (!pk_name_chunk_take(&c, &chunk) || !pk_name_chunk_split(&chunk, &w->text, &w->names, err))
        return pk_fail_in(err, m->binaries.items[kept->binary].path);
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
    const pk_cov_mappings *m = cov->mappings;
    for (size_t i = 0; cov->n_names < m->by_name.count && i < m->records.count; i++) {
        if (cov->evaluated[i].name.ptr) continue;
        uint64_t hash = m->records.items[i].name_hash;
        char text[32];
        snprintf(text, sizeof text, "0x%016" PRIx64, hash);
        if (!give_name(cov, pk_str_of(text), hash)) return false;
    }
    return true;
}

static bool init_namer(struct namer *namer, pk_cov *cov, unsigned n_workers, struct pk_error *err) {
    *namer = (struct namer){
        .cov = cov, .workers = calloc(n_workers, sizeof *namer->workers), .n_workers = n_workers};
    return namer->workers || pk_fail_nomem(err);
}

static void deinit_namer(struct namer *namer) {
    for (struct worker *w = namer->workers; w < namer->workers + namer->n_workers; w++) {
        pk_buffer_deinit(&w->text);
        pk_vec_deinit(&w->names);
        pk_vec_deinit(&w->hashes);
    }
    free(namer->workers);
}

static size_t n_unread_chunks(const pk_cov *cov) {
    return cov->mappings->name_chunks.count - cov->n_read_chunks;
}

bool pk_cov_find_names(pk_cov *cov, const struct pk_job *given, struct pk_error *err) {
    if (cov->has_names) return true;
    size_t n_chunks = n_unread_chunks(cov);
    struct pk_job job = *given;
    job.n_threads = pk_thread_count(job.n_threads, n_chunks);
    struct namer namer;
    if (!init_namer(&namer, cov, job.n_threads, err)) return false;
    bool ok = pk_cov_run_steps(&job, n_chunks, read_chunk, &namer, err);
    deinit_namer(&namer);
    cov->n_read_chunks += n_chunks;
    cov->has_names = ok && (name_the_rest(cov) || pk_fail_nomem(err));
    return cov->has_names;
}

struct beside {
    struct namer namer;
    pk_cov_task_fn *task;
    void *context;
    struct pk_error *err;
    bool ok;
    atomic_size_t n_taken;
    atomic_bool is_over, has_bad_chunk;
};

static void run_task_or_read(void *context, size_t step, unsigned worker) {
    struct beside *b = context;
    if (step == 0) {
        b->ok = b->task(b->context, b->err);
        atomic_store(&b->is_over, true);
    }
    while (!atomic_load(&b->is_over)) {
        size_t chunk = atomic_fetch_add(&b->n_taken, 1);
        if (chunk >= n_unread_chunks(b->namer.cov)) return;
        struct pk_error met_again_later;
        if (!read_chunk(&b->namer, chunk, worker, &met_again_later)) atomic_store(&b->has_bad_chunk, true);
    }
}

bool pk_cov_run_beside_names(pk_cov *cov, unsigned n_threads, pk_cov_task_fn *task, void *context,
                             struct pk_error *err) {
    size_t n_chunks = cov->needs_names ? n_unread_chunks(cov) : 0;
    n_threads = pk_thread_count(n_threads, 1 + n_chunks);
    if (n_threads == 1 || cov->mappings->records.count < MIN_RECORDS_FOR_THREADS) return task(context, err);
    struct beside b = {.task = task, .context = context, .err = err};
    if (!init_namer(&b.namer, cov, n_threads, err)) return false;
    pk_parallel_for(n_threads, n_threads, run_task_or_read, &b);
    deinit_namer(&b.namer);
    if (!atomic_load(&b.has_bad_chunk)) cov->n_read_chunks += PK_MIN(atomic_load(&b.n_taken), n_chunks);
    return b.ok;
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
