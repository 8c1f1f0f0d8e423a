/* Paths that have moved, and the paths in the names of static functions. */
#ifndef PK_TRANSFORM_PATH_PREFIX_H
#define PK_TRANSFORM_PATH_PREFIX_H

#include "base/buffer.h"
#include "profkit/repair.h"

/* Splits "FILE;NAME", or the "FILE:NAME" of front ends and older compilers. Otherwise `*file` is empty. */
void pk_split_local_name(struct pk_str name, struct pk_str *file, struct pk_str *symbol);

/* Appends the path as the longest prefix that fits moves it, and returns that one's index. If none fits it
 * appends nothing and returns `n_prefixes`. */
size_t pk_put_moved_path(struct pk_buffer *out, struct pk_str path, const struct pk_path_prefix *prefixes,
                         size_t n_prefixes);

#endif
