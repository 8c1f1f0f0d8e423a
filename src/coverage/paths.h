/* Source paths, compared as text: the files need not exist on this machine. */
#ifndef PK_COVERAGE_PATHS_H
#define PK_COVERAGE_PATHS_H

#include "base/buffer.h"

#define PK_COV_MAX_PATH_BYTES 32768 /* Windows allows the longest */

/* Whether it starts at a root, on this system or on Windows. */
bool pk_cov_path_is_absolute(struct pk_str path);
/* Whether a recorded path lies below the directory of the compilation. On Windows even rustc's "/rustc/HASH"
 * does, for llvm-cov and for the patterns that its callers write. */
bool pk_cov_path_needs_directory(struct pk_str path, struct pk_str directory);

/* Takes a part, which may be empty, and the separator after it. */
struct pk_str pk_cov_take_path_part(struct pk_str *rest);

/* Replaces the buffer's content with `directory`, which may be empty, joined to `path`. The result has no "."
 * parts, doubled slashes or final slash, and ".." only at its start: "/a/b" and "../c/./d" give "/a/c/d". A
 * NUL follows it. On Windows, that system's paths get backslashes. The buffer's `failure` tells whether
 * memory ran out. */
struct pk_str pk_cov_join_path(struct pk_buffer *buffer, struct pk_str directory, struct pk_str path);

#endif
