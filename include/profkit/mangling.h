/* Mangled names: reading them, and following them when a namespace, type or function is renamed. */
#ifndef PROFKIT_MANGLING_H
#define PROFKIT_MANGLING_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The readable form of a C++ or Rust name, which the caller frees. A "file;" or "file:" prefix and a suffix
 *  such as ".llvm.123" stay as they are, and so does a name that is not mangled. NULL when memory is out. */
PK_API char *pk_demangle(struct pk_str name);

#ifdef __cplusplus
}
#endif
#endif
