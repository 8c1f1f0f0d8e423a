/* Pairs each module of a raw file with its program, by build id. Each program is read once, and one that
 * cannot be found is sought once, however many profiles and threads ask for it. */
#include <pthread.h>

#include "base/job.h"
#include "program/correlate/counter_map.h"

struct entry {
    struct pk_counter_map program;
    struct pk_str sought_id;
    bool is_usable;
    struct pk_error fault; /* if it is not */
};

struct pk_correlator {
    struct pk_correlator_hooks hooks;
    struct pk_debug_search search;
    struct pk_counter_map_opts program_opts;
    bool has_given_files;

    pthread_mutex_t lock;           /* guards the rest */
    PK_VEC(struct entry *) entries; /* as given, or else in the order of their ids */
    struct pk_arena arena;
};

static struct entry *insert_entry(pk_correlator *correlator, size_t position) {
    struct entry *entry = pk_arena_array(&correlator->arena, struct entry, 1);
    if (!entry || !pk_vec_reserve(&correlator->entries, 1)) return NULL;
    struct entry **place = correlator->entries.items + position;
    memmove(place + 1, place, (correlator->entries.count++ - position) * sizeof *place);
    return *place = entry;
}

/* Takes over `elf`, which is NULL if opening it has filled the entry's fault. */
static void read_entry(pk_correlator *correlator, struct entry *entry, struct pk_elf *elf) {
    entry->is_usable =
        elf && pk_counter_map_read(&entry->program, elf, &correlator->program_opts, &entry->fault);
    pk_elf_close(elf);
}

static struct pk_counter_map *program_of(struct entry *entry, struct pk_error *err) {
    if (entry && entry->is_usable) return &entry->program;
    if (entry)
        *err = entry->fault;
    else
        (void)pk_fail_nomem(err);
    return NULL;
}

static struct pk_counter_map *seek_program(pk_correlator *correlator, struct pk_str build_id,
                                           struct pk_error *err) {
    if (build_id.len == 0) {
        pk_error_set(err, PK_ERR_INCOMPATIBLE,
                     "the profile has no build id to find its program by; link with -Wl,--build-id, or name "
                     "the program with --debug-info or --binary-file");
        return NULL;
    }
    size_t position = 0;
    for (; position < correlator->entries.count; position++) {
        int order = pk_str_compare(correlator->entries.items[position]->sought_id, build_id);
        if (order == 0) return program_of(correlator->entries.items[position], err);
        if (order > 0) break;
    }
    struct pk_str id = pk_arena_copy_str(&correlator->arena, build_id);
    struct entry *entry = id.ptr ? insert_entry(correlator, position) : NULL;
    if (entry) {
        entry->sought_id = id;
        read_entry(correlator, entry, pk_elf_open_by_build_id(id, &correlator->search, &entry->fault));
    }
    return program_of(entry, err);
}

static void fail_for_other_build(const pk_correlator *correlator, struct pk_str build_id,
                                 struct pk_error *err) {
    const struct pk_counter_map *first = &correlator->entries.items[0]->program;
    pk_error_set(err, PK_ERR_INCOMPATIBLE,
                 "not a profile of %s%s: it was written by build id %s, but that file has %s; give the "
                 "program or library that wrote it",
                 first->path, correlator->entries.count > 1 ? ", nor of the other files" : "",
                 pk_build_id_text(build_id).text, pk_build_id_text(first->build_id).text);
}

/* Where either side lacks a build id, the size of the counters is all that can be compared. */
static struct pk_counter_map *choose_program(pk_correlator *correlator, const struct pk_raw_header *header,
                                             struct pk_str build_id, struct pk_error *err) {
    struct pk_counter_map *fitting = NULL;
    size_t n_compared = 0, n_fitting = 0;
    for (size_t i = 0; i < correlator->entries.count; i++) {
        struct pk_counter_map *program = &correlator->entries.items[i]->program;
        if (build_id.len && pk_str_equal(program->build_id, build_id)) return program;
        if (build_id.len && program->build_id.len) continue;
        n_compared++;
        if (!pk_counter_map_check(program, header, err)) continue;
        fitting = program;
        n_fitting++;
    }
    if (n_compared == 0) fail_for_other_build(correlator, build_id, err);
    if (n_fitting < 2) return fitting;
    pk_error_set(err, PK_ERR_INCOMPATIBLE,
                 "without build ids, it could be a profile of %s or of another of the programs; link with "
                 "-Wl,--build-id",
                 fitting->path);
    return NULL;
}

static const struct pk_raw_description *describe(pk_correlator *correlator,
                                                 const struct pk_raw_header *header, struct pk_str build_id,
                                                 struct pk_error *err) {
    pthread_mutex_lock(&correlator->lock);
    struct pk_counter_map *program = correlator->has_given_files
                                         ? choose_program(correlator, header, build_id, err)
                                         : seek_program(correlator, build_id, err);
    const struct pk_raw_description *description = program && pk_counter_map_check(program, header, err)
                                                       ? pk_counter_map_describe(program, header, err)
                                                       : NULL;
    pthread_mutex_unlock(&correlator->lock);
    return description;
}

static void report(pk_correlator *correlator, struct pk_warner warner) {
    for (size_t i = 0; i < correlator->entries.count; i++)
        pk_counter_map_report(&correlator->entries.items[i]->program, warner);
}

pk_correlator *pk_correlator_open(const struct pk_correlator_opts *given_opts, struct pk_error *err) {
    struct pk_correlator_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    if ((unsigned)opts.kind > PK_CORRELATE_BINARY) {
        pk_error_set(err, PK_ERR_ARGUMENT, "there is no kind of correlation %u", (unsigned)opts.kind);
        return NULL;
    }
    pk_correlator *correlator = malloc(sizeof *correlator);
    if (!correlator) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *correlator = (pk_correlator){
        .hooks = {describe, report},
        .search = {.directories = opts.directories,
                   .n_directories = opts.n_directories,
                   .use_debuginfod = opts.use_debuginfod},
        .program_opts = {.kind = opts.kind, .search = &correlator->search, .max_warnings = opts.max_warnings},
        .has_given_files = opts.n_files > 0,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    for (size_t i = 0; i < opts.n_files; i++) {
        struct entry *entry = insert_entry(correlator, i);
        if (entry) read_entry(correlator, entry, pk_elf_open(opts.files[i], &entry->fault));
        if (program_of(entry, err)) continue;
        pk_correlator_close(correlator);
        return NULL;
    }
    return correlator;
}

void pk_correlator_close(pk_correlator *correlator) {
    if (!correlator) return;
    for (size_t i = 0; i < correlator->entries.count; i++)
        pk_counter_map_deinit(&correlator->entries.items[i]->program);
    pk_vec_deinit(&correlator->entries);
    pk_arena_deinit(&correlator->arena);
    free(correlator);
}
