/* The files of runs that have not ended, or were killed.
 *
 * While a program runs, profkit's runtime counts into DIR/STEM.profkit-N_N.EXT, and only at its exit moves
 * that to DIR/STEM.EXT. So some or all of a named input's counts may lie beside it. A new run deletes those
 * of the runs before it. */
#ifndef PK_MERGE_UNFINISHED_H
#define PK_MERGE_UNFINISHED_H

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "os/file.h"

struct pk_unfinished_file {
    const char *path;
    struct pk_os_status status;
    uint64_t next; /* the number of the next file for the same final name, or 0 */
};

/* What has been found so far. A zeroed struct is empty. */
struct pk_unfinished {
    PK_VEC(struct pk_unfinished_file) files; /* numbered from 1 */
    struct pk_map first_by_path;             /* by the hash of the final path */
    struct pk_map listed_directories;
    struct pk_map inputs; /* how each that is an input became one, by the hash of its identity */
    struct pk_arena paths;
};

/* Whether the last part of the path has the form of such a file's name. */
bool pk_is_unfinished(const char *path);
/* Sets `*first` to the number of the first file that stands for `final_path`, or to 0. Each directory is
 * listed only once. */
bool pk_unfinished_find(struct pk_unfinished *found, const char *final_path, uint64_t *first,
                        struct pk_error *err);
void pk_unfinished_deinit(struct pk_unfinished *found);

#endif
