/* The names of processors. Tools spell one processor in several ways: Apple's "arm64" is "aarch64" elsewhere.
 */
#ifndef PK_OBJECT_ARCHITECTURE_H
#define PK_OBJECT_ARCHITECTURE_H

#include "object/object.h"

/* Whether both names are of one family, such as "i686" and "i386", or "arm64e" and "aarch64". */
bool pk_architectures_agree(const char *a, const char *b);
enum pk_architecture pk_architecture_named(const char *name);

#endif
