/* A process can map the binary on one processor and run it on another, so the files cannot be read one after
 * the other. Each is in the order of time, and they are merged by a heap of their next records. */
#include "gen/perf/directory.h"

#include "base/str.h"
#include "gen/perf/source.h"
#include "os/directory.h"

struct file {
    const char *name;
    struct pk_stream stream;
    struct pk_perf_source source;
    struct pk_perf_record next;
    uint64_t time; /* of `next` */
};

struct merger {
    struct pk_perf_order *order;
    struct pk_stream_meter *meter;
    struct pk_arena arena;
    PK_VEC(struct file *) files; /* the first `n_unfinished` are a heap, with the oldest record on top */
    size_t n_unfinished;
    bool is_damaged;
    struct pk_error damage;
};

static bool is_numbered_file(const struct pk_os_entry *entry) {
    struct pk_str stem, suffix;
    uint64_t number;
    if (entry->status.kind != PK_OS_REGULAR) return false;
    if (!pk_str_cut(pk_str_of(entry->name), '.', &stem, &suffix)) return false;
    return pk_str_equal(stem, PK_STR("data")) && pk_str_to_u64(suffix, 10, &number);
}

static bool open_file(struct merger *m, const struct pk_os_entry *entry, struct pk_error *err) {
    struct file *file = pk_arena_array(&m->arena, struct file, 1);
    const char *name = pk_arena_copy_str(&m->arena, pk_str_of(entry->name)).ptr;
    if (!file || !name || !pk_vec_push(&m->files, file)) return pk_fail_nomem(err);
    file->name = name;
    file->source = (struct pk_perf_source){.stream = &file->stream, .end = PK_PERF_UNKNOWN_END};
    return pk_stream_open(&file->stream, entry->path, m->meter, err) || pk_fail_in(err, name);
}

static enum pk_os_step visit_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    if (!is_numbered_file(entry) || entry->status.size_bytes == 0) return PK_OS_SKIP;
    return open_file(context, entry, err) ? PK_OS_SKIP : PK_OS_FAIL;
}

static void swap_files(struct merger *m, size_t a, size_t b) {
    struct file *file = m->files.items[a];
    m->files.items[a] = m->files.items[b];
    m->files.items[b] = file;
}

static void sift_down(struct merger *m, size_t at) {
    struct file **heap = m->files.items;
    for (size_t child = 2 * at + 1; child < m->n_unfinished; at = child, child = 2 * at + 1) {
        if (child + 1 < m->n_unfinished && heap[child + 1]->time < heap[child]->time) child++;
        if (heap[at]->time <= heap[child]->time) return;
        swap_files(m, at, child);
    }
}

/* Reads the next record of the file at that place in the heap. A file that ends or is damaged leaves the
 * heap. */
static bool advance(struct merger *m, size_t at, struct pk_error *err) {
    struct file *file = m->files.items[at];
    if (!pk_perf_source_next(&file->source, &file->next, err)) {
        pk_error_prefix(err, "%s", file->name);
        if (err->code != PK_ERR_TRUNCATED && err->code != PK_ERR_MALFORMED) return false;
        m->is_damaged = true;
        m->damage = *err;
        file->next.bytes = NULL;
    }
    if (file->next.bytes)
        file->time = pk_perf_record_time(m->order->records, file->next.bytes);
    else
        swap_files(m, at, --m->n_unfinished);
    sift_down(m, at);
    return true;
}

static bool merge_files(struct merger *m, struct pk_error *err) {
    m->n_unfinished = m->files.count;
    for (size_t at = m->files.count; at-- > 0;)
        if (!advance(m, at, err)) return false;
    while (m->n_unfinished) {
        if (!pk_perf_order_add(m->order, m->files.items[0]->next, err)) return false;
        if (!advance(m, 0, err)) return false;
    }
    if (m->is_damaged) *err = m->damage;
    return !m->is_damaged;
}

bool pk_perf_read_directory(const char *path, struct pk_perf_order *order, struct pk_stream_meter *meter,
                            struct pk_error *err) {
    struct merger m = {.order = order, .meter = meter};
    bool ok = pk_os_walk(path, visit_entry, &m, err);
    if (ok) ok = merge_files(&m, err);
    for (size_t i = 0; i < m.files.count; i++) {
        pk_perf_source_deinit(&m.files.items[i]->source);
        pk_stream_close(&m.files.items[i]->stream);
    }
    pk_vec_deinit(&m.files);
    pk_arena_deinit(&m.arena);
    return ok;
}
