/* How this module came into the process, and whether it may go again. */
#ifndef PK_RT_LOADING_H
#define PK_RT_LOADING_H

#include "../core/basics.h"

#include <link.h>

#pragma GCC visibility push(hidden)

bool pk_rt_is_library(void);

/* What is certain. A library that was loaded at the start may count as unloadable. */
enum pk_rt_tenure {
    PK_RT_UNLOADABLE,
    PK_RT_NEVER_UNLOADED,
    PK_RT_LOADED_AT_START /* and so never unloaded either */
};

enum pk_rt_tenure pk_rt_tenure(void);

static inline bool pk_rt_is_permanent(void) {
    return pk_rt_tenure() != PK_RT_UNLOADABLE;
}

/* pthread_atfork, but a module that is never unloaded keeps its handlers during the exit too. */
bool pk_rt_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
/* glibc runs no destructors if a library's constructor calls exit. Where that can happen to this module,
 * `handler` is called at any exit, but not before its first destructor. */
void pk_rt_at_early_exit(void (*handler)(void));

/* Whether the address is in one of the module's segments. */
bool pk_rt_has_address(const struct dl_phdr_info *module, uintptr_t address);

#pragma GCC visibility pop
#endif
