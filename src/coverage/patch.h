/* A unified diff, as `git diff` and `diff -u` write it: which lines of which files a change touches. */
#ifndef PK_COVERAGE_PATCH_H
#define PK_COVERAGE_PATCH_H

#include "base/arena.h"
#include "base/lines.h"
#include "base/vec.h"

enum pk_patch_side {
    PK_PATCH_OLD, /* the file before the change */
    PK_PATCH_NEW,
};

/* A line that the diff shows of one side. */
struct pk_patch_line {
    struct pk_str text;
    uint32_t number;
    bool is_changed; /* it is removed from the old side, or added to the new; else it is context */
};

/* One side of the change to one file. */
struct pk_patch_version {
    struct pk_str path; /* without git's "a/" or "b/"; empty if the file is created or deleted */
    PK_VEC(struct pk_patch_line) lines; /* in order */
    PK_VEC(uint32_t) gaps;              /* the lines before which only the other side has something */
};

struct pk_patch_file {
    struct pk_patch_version sides[2];
};

/* A zeroed struct can be released. */
struct pk_patch {
    const char *path;
    PK_VEC(struct pk_patch_file) files;
    struct pk_input input;
    struct pk_arena arena;
};

/* "-" is standard input. If `content.ptr` is set, those bytes are read in place of the file. */
bool pk_patch_read(struct pk_patch *patch, const char *path, struct pk_str content, struct pk_error *err);
void pk_patch_deinit(struct pk_patch *patch);

/* The number of the first line that the diff shows differently from `source`, or 0 if they agree. White space
 * is ignored, since `git diff -w` and mail programs change it. */
uint32_t pk_patch_first_difference(const struct pk_patch_version *version, struct pk_str source);

#endif
