/* Since release 18, clang also mangles the declarations and constraints of template parameters. They only
 * tell overloads apart, and libiberty before GCC 14 gives up on them. */
#ifndef PK_NAMES_SIMPLIFY_H
#define PK_NAMES_SIMPLIFY_H

#include "base/buffer.h"

/* Appends the C++ symbol as it is spelled without them. Appends nothing if it cannot be parsed. */
void pk_put_simplified_mangling(struct pk_buffer *out, struct pk_str symbol);

#endif
