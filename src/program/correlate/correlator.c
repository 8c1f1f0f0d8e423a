/* Pairs each module of a raw file with its program, by build id. Each program is read once, and one that
 * cannot be found is sought once, however many profiles and threads ask for it. */
#include "base/job.h"
#include "os/thread.h"
#include "program/correlate/counter_map.h"

/* A program that was given or sought. */
struct entry {
    struct pk_str sought_id;
    struct pk_counter_map map;
    bool is_usable;
    struct pk_error fault; /* if it is not */
};

struct programs {
    struct pk_correlator correlator; /* the caller's handle, whose context is this struct */
    struct pk_debug_search search;
    struct pk_counter_map_opts map_opts;
    bool has_given_files;

    struct pk_os_mutex lock;        /* guards the rest */
    PK_VEC(struct entry *) entries; /* as given, or else in the order of their ids */
    struct pk_arena arena;
};

/* NULL when memory is out. */
static struct entry *insert_entry(struct programs *programs, size_t position) {
    struct entry *entry = pk_arena_array(&programs->arena, struct entry, 1);
    if (!entry || !pk_vec_reserve(&programs->entries, 1)) return NULL;
    struct entry **place = programs->entries.items + position;
    memmove(place + 1, place, (programs->entries.count - position) * sizeof *place);
    programs->entries.count++;
    *place = entry;
    return entry;
}

/* Takes over `object`, which is NULL if opening it has filled the entry's fault. */
static void read_entry(struct programs *programs, struct entry *entry, struct pk_object *object) {
    if (!object) return;
    entry->is_usable = pk_counter_map_read(&entry->map, object, &programs->map_opts, &entry->fault);
    pk_object_close(object);
}

/* `entry` is NULL when memory is out. */
static struct pk_counter_map *map_of(struct entry *entry, struct pk_error *err) {
    if (!entry)
        (void)pk_fail_nomem(err);
    else if (entry->is_usable)
        return &entry->map;
    else
        *err = entry->fault;
    return NULL;
}

static struct pk_counter_map *seek_program(struct programs *programs, struct pk_str build_id,
                                           struct pk_error *err) {
    if (build_id.len == 0) {
        pk_error_set(err, PK_ERR_INCOMPATIBLE,
                     "the profile has no build id to find its program by; link with -Wl,--build-id, "
                     "or give the program's file");
        return NULL;
    }
    size_t position = 0;
    for (; position < programs->entries.count; position++) {
        int order = pk_str_compare(programs->entries.items[position]->sought_id, build_id);
        if (order == 0) return map_of(programs->entries.items[position], err);
        if (order > 0) break;
    }
    struct pk_str id = pk_arena_copy_str(&programs->arena, build_id);
    struct entry *entry = id.ptr ? insert_entry(programs, position) : NULL;
    if (entry) {
        entry->sought_id = id;
        read_entry(programs, entry, pk_object_open_by_build_id(id, &programs->search, &entry->fault));
    }
    return map_of(entry, err);
}

static void fail_for_other_build(const struct programs *programs, struct pk_str build_id,
                                 struct pk_error *err) {
    const struct pk_counter_map *first = &programs->entries.items[0]->map;
    pk_error_set(err, PK_ERR_INCOMPATIBLE,
                 "not a profile of %s%s: it was written by build id %s, but that file has %s; give the "
                 "program or library that wrote it",
                 first->path, programs->entries.count > 1 ? ", nor of the other files" : "",
                 pk_build_id_text(build_id).text, pk_build_id_text(first->build_id).text);
}

/* Where either side lacks a build id, the size of the counters is all that can be compared. */
static struct pk_counter_map *choose_program(struct programs *programs, const struct pk_raw_module *module,
                                             struct pk_error *err) {
    struct pk_counter_map *fitting = NULL;
    size_t n_compared = 0, n_fitting = 0;
    for (size_t i = 0; i < programs->entries.count; i++) {
        struct pk_counter_map *map = &programs->entries.items[i]->map;
        if (module->build_id.len && map->build_id.len) {
            if (pk_str_equal(map->build_id, module->build_id)) return map;
            continue;
        }
        n_compared++;
        if (!pk_counter_map_check(map, module, err)) continue;
        fitting = map;
        n_fitting++;
    }
    if (n_compared == 0) fail_for_other_build(programs, module->build_id, err);
    if (n_fitting < 2) return fitting;
    pk_error_set(err, PK_ERR_INCOMPATIBLE,
                 "without build ids, it could be a profile of %s or of another of the programs; link with "
                 "-Wl,--build-id",
                 fitting->path);
    return NULL;
}

static const struct pk_raw_description *describe(void *context, const struct pk_raw_module *module,
                                                 struct pk_error *err) {
    struct programs *programs = context;
    const struct pk_raw_description *description = NULL;
    pk_os_lock(&programs->lock);
    struct pk_counter_map *map = programs->has_given_files ? choose_program(programs, module, err)
                                                           : seek_program(programs, module->build_id, err);
    if (map && pk_counter_map_check(map, module, err))
        description = pk_counter_map_describe(map, module, err);
    pk_os_unlock(&programs->lock);
    return description;
}

static void report(void *context, struct pk_warner warner) {
    struct programs *programs = context;
    for (size_t i = 0; i < programs->entries.count; i++)
        pk_counter_map_report(&programs->entries.items[i]->map, warner);
}

static bool read_given_files(struct programs *programs, const struct pk_correlator_opts *opts,
                             struct pk_error *err) {
    struct pk_job job = pk_job_of(opts);
    for (size_t i = 0; i < opts->n_files; i++) {
        struct entry *entry = insert_entry(programs, i);
        if (entry) read_entry(programs, entry, pk_object_open(opts->files[i], NULL, &entry->fault));
        if (!map_of(entry, err)) return false;
        if (!pk_job_advance(&job, i + 1, opts->n_files, err)) return false;
    }
    return true;
}

pk_correlator *pk_correlator_open(const struct pk_correlator_opts *given_opts, struct pk_error *err) {
    struct pk_correlator_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    if ((unsigned)opts.kind > PK_CORRELATE_BINARY) {
        pk_error_set(err, PK_ERR_ARGUMENT, "there is no kind of correlation %u", (unsigned)opts.kind);
        return NULL;
    }
    struct programs *programs = malloc(sizeof *programs);
    if (!programs) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *programs = (struct programs){
        .correlator = {describe, report, programs},
        .search = {.directories = opts.directories,
                   .n_directories = opts.n_directories,
                   .use_debuginfod = opts.use_debuginfod},
        .map_opts = {.kind = opts.kind, .search = &programs->search, .max_warnings = opts.max_warnings},
        .has_given_files = opts.n_files > 0,
    };
    if (read_given_files(programs, &opts, err)) return &programs->correlator;
    pk_correlator_close(&programs->correlator);
    return NULL;
}

void pk_correlator_close(pk_correlator *correlator) {
    if (!correlator) return;
    struct programs *programs = correlator->context;
    for (size_t i = 0; i < programs->entries.count; i++)
        pk_counter_map_deinit(&programs->entries.items[i]->map);
    pk_vec_deinit(&programs->entries);
    pk_arena_deinit(&programs->arena);
    free(programs);
}
