/* Which compiler built this module, where its objects do not say. */
#ifndef PK_RT_COMPILER_H
#define PK_RT_COMPILER_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

bool pk_rt_compiler_is_llvm_18(void);

struct pk_rt_compilers {
    bool has_clang, has_rustc;
};

/* Those that answering that has shown; none if it was not asked. */
struct pk_rt_compilers pk_rt_compilers_seen(void);

#pragma GCC visibility pop
#endif
