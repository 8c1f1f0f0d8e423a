/* The files below a directory that others are changing, and whether anyone is writing them. */
#ifndef PK_MERGE_WATCH_FILES_H
#define PK_MERGE_WATCH_FILES_H

#include <string.h>

#include "base/arena.h"
#include "base/vec.h"
#include "merge/places.h"
#include "os/path.h"

enum pk_use {
    PK_USE_UNKNOWN, /* the system does not tell, and the file has no lock */
    PK_USE_IDLE,    /* nobody has it open or mapped for writing */
    PK_USE_LIVE,
    PK_USE_GONE,
};

struct pk_watched_file {
    const char *path;
    struct pk_os_status status; /* when it was listed */
    bool is_behind_link;
    /* From pk_files_probe. */
    enum pk_use use;
    bool is_plain_profile;  /* by signature or suffix it has counters, and no heap profile */
    bool stamps_all_writes; /* even a write through a mapping changes its status */
};

/* A zeroed struct is empty. */
struct pk_files {
    struct pk_watched_file *items;
    size_t count, capacity;
    struct pk_arena arena;
};

/* Appends what an ordinary merge of the directory would read, in its order, but for the watcher's state at
 * the top. A directory that is absent has no files. */
bool pk_files_list(struct pk_files *files, const char *directory, struct pk_error *err);
/* Finds out who uses the files. The answer holds for one moment, unless a file has no name that a writer
 * could open. It fails only if the machine does, as a guess could take a live file for a finished one. */
bool pk_files_probe(struct pk_watched_file *files, size_t n_files, struct pk_error *err);
/* Probes the files, and drops all but the idle ones. */
bool pk_files_keep_idle(struct pk_files *files, struct pk_error *err);
/* Whether the file has content, and has gone unchanged for a while. */
bool pk_file_is_quiet(const struct pk_watched_file *file);
void pk_files_deinit(struct pk_files *files);

static inline const char *pk_base_name(const struct pk_watched_file *file) {
    return pk_os_base_name(file->path);
}

#endif
