/* The files below a directory, and whether anyone is writing them. */
#ifndef PK_MERGE_WATCH_FILES_H
#define PK_MERGE_WATCH_FILES_H

#include <string.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#define PK_MS_PER_SECOND INT64_C(1000)
#define PK_NS_PER_MS INT64_C(1000000)

/* What a write to a file changes. */
struct pk_stamp {
    uint64_t device, inode, size_bytes;
    int64_t changed_ns;
};

enum pk_use {
    PK_USE_UNKNOWN, /* the system does not tell, and the file has no lock */
    PK_USE_IDLE,    /* nobody has it open or mapped for writing */
    PK_USE_LIVE,
    PK_USE_GONE,
};

struct pk_watched_file {
    const char *path;
    struct pk_stamp stamp;
    bool is_behind_link;
    /* From pk_files_probe. */
    enum pk_use use;
    bool is_plain_profile;  /* by signature or suffix it has counters, and no heap profile */
    bool stamps_all_writes; /* even those through a mapping */
};

/* A zeroed struct is empty. */
struct pk_files {
    struct pk_watched_file *items;
    size_t count, capacity;
    struct pk_arena arena;
};

/* files.c */
struct pk_stamp pk_stamp_of(const struct stat *status);
bool pk_stamp_equal(struct pk_stamp a, struct pk_stamp b);
/* Appends what an ordinary merge of the directory would read, in its order, but for the watcher's state at
 * the top. A directory that is absent has no files. */
bool pk_files_list(struct pk_files *files, const char *directory, struct pk_error *err);
void pk_files_keep_idle(struct pk_files *files);
void pk_files_deinit(struct pk_files *files);

/* probe.c: the answer holds for one moment, unless the file has no name that a writer could open. */
void pk_files_probe(struct pk_watched_file *files, size_t n_files);

static inline const char *pk_base_name(const struct pk_watched_file *file) {
    return strrchr(file->path, '/') + 1;
}

#endif
