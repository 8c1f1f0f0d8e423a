/* Which compiler built this module, where its objects do not say. */
#ifndef PK_RT_COMPILER_H
#define PK_RT_COMPILER_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

bool pk_rt_compiler_is_llvm_18(void);
/* Whether the answer to that has shown Rust code in the module. */
bool pk_rt_compiler_is_rustc(void);

#pragma GCC visibility pop
#endif
