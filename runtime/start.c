/* Starts profiling when the module is loaded. The compiler's driver pulls this file in by asking for
 * __llvm_profile_runtime; a program that defines that itself leaves it out. */
#include "address.h"
#include "core/interface.h"
#include "increments.h"
#include "session.h"
#include "visit.h"

#include <stdlib.h>

int __llvm_profile_runtime;

__attribute__((constructor(101))) static void before_constructors(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    // The module's own malloc may need a constructor that is yet to run.
    pk_rt_session_begin_start_up(pk_rt_address_is_local((uintptr_t)malloc));
    pk_rt_increments_overlook_handlers(true);
    pk_rt_session_automate();
    pk_rt_session_find_name();
    pk_rt_increments_overlook_handlers(false);
    pk_rt_leave(visit);
}

/* LLVM's runtime starts at this point, so it sees an LLVM_PROFILE_FILE that a constructor has set. */
__attribute__((constructor)) static void after_constructors(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_find_name();
    pk_rt_session_end_start_up();
    pk_rt_leave(visit);
}
