/* Finds the files that belong to a binary: its separate debug file, or the binary itself by build id. */
#ifndef PK_OBJECT_SEARCH_H
#define PK_OBJECT_SEARCH_H

#include "object/object.h"

/* Where to look. A zeroed struct, or NULL, means the usual places on this machine. */
struct pk_debug_search {
    const char *debug_file;         /* use this one, and look no further */
    const char *package_file;       /* the .dwp of split DWARF; by default the binary's path plus ".dwp" */
    const char *const *directories; /* each may hold .build-id/; by default /usr/lib/debug */
    size_t n_directories;
    bool use_debuginfod; /* last, ask the servers in DEBUGINFOD_URLS */
};

/* Sets `*debug_file` to the separate file that holds the DWARF of `binary`, which the caller closes, or to
 * NULL if `binary` holds its own. Fails with PK_ERR_FOREIGN if there is none anywhere, and with
 * PK_ERR_INCOMPATIBLE if `search->debug_file` is from another build. */
bool pk_object_find_debug_file(struct pk_object *binary, const struct pk_debug_search *search,
                               struct pk_object **debug_file, struct pk_error *err);

/* Opens DIRECTORY/.build-id/xx/yyyy.debug, or what debuginfod has as the debug file of that id. Fails with
 * PK_ERR_IO, naming the id and the places tried, if there is none. */
struct pk_object *pk_object_open_by_build_id(struct pk_str build_id, const struct pk_debug_search *search,
                                             struct pk_error *err);

/* Opens the file at the formatted path. If there is no such file, succeeds with `*object` set to NULL. */
PK_PRINTF(3)
bool pk_object_open_if_present(struct pk_object **object, struct pk_error *err, const char *format, ...);

/* The directory that really holds the file, with links resolved, owned by `object`. NULL when memory is out.
 */
const char *pk_object_directory(struct pk_object *object);

#endif
