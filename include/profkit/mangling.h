/* Mangled names: reading them, and following them when a C++ namespace, type or function is renamed.
 *
 * Every name may have a "file;" or "file:" prefix and a suffix such as ".llvm.123", which stay as they
 * are. */
#ifndef PROFKIT_MANGLING_H
#define PROFKIT_MANGLING_H

#include "profkit/names.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The readable form of a C++ or Rust name, or a copy of any other, which the caller frees. NULL when memory
 *  is out. A name of over 8 KiB, or whose readable form is over 256 KiB, stays mangled. The most deeply
 *  nested names take 2 MiB of stack. */
PK_API char *pk_demangle(struct pk_str name);

/** The most levels of scopes, types, template arguments and expressions in a mangling that is remapped. */
#define PK_MANGLING_MAX_DEPTH 1024

/** The rules of a file for clang's -fprofile-remapping-file: "name|type|encoding OLD NEW" on each line, where
 *  OLD and NEW are parts of Itanium manglings. Any number of threads may use it at once. */
typedef struct pk_remapping pk_remapping;

/** The caller closes the result. */
PK_API pk_remapping *pk_remapping_open(const char *path, struct pk_error *err);
PK_API void pk_remapping_close(pk_remapping *remapping);

/** A 64-bit hash that is the same for names that the rules make equivalent. It is valid for this `remapping`
 *  only. Fails on a name that starts as a C++ mangling but is none. */
PK_API bool pk_remapping_key(const pk_remapping *remapping, struct pk_str name, uint64_t *key,
                             struct pk_error *err);

/** A table that gives each name its mangling after the renamings in a remapping file. With `symbols_path`, a
 *  list of the new program's symbols as nm prints it, it gives the equivalent one from the list instead.
 *  Names that cannot be parsed stay as they are. The caller closes it with pk_renames_close. */
PK_API pk_renames *pk_renames_open_itanium(const char *remapping_path, const char *symbols_path,
                                           struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
