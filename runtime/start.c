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

/* Whether any of the program's code may run between an exit handler and the runtime's last destructor. A
 * constructor can leave a handler, as for a C++ object. Some linkers give a library no such symbols. */
static bool may_have_destructors(void) {
    // Those of this file and visit.c, and one each of the compiler's start file.
    enum {
        USUAL_CONSTRUCTORS = 4,
        USUAL_DESTRUCTORS = 3
    };
    extern const char __init_array_start[] PK_RT_OPTIONAL, __init_array_end[] PK_RT_OPTIONAL;
    extern const char __fini_array_start[] PK_RT_OPTIONAL, __fini_array_end[] PK_RT_OPTIONAL;
    size_t n_constructors = ((uintptr_t)__init_array_end - (uintptr_t)__init_array_start) / sizeof(void *);
    size_t n_destructors = ((uintptr_t)__fini_array_end - (uintptr_t)__fini_array_start) / sizeof(void *);
    return pk_rt_is_library() || n_constructors != USUAL_CONSTRUCTORS || n_destructors != USUAL_DESTRUCTORS;
}

/* LLVM's runtime starts at this point, so it sees an LLVM_PROFILE_FILE that a constructor has set. */
__attribute__((constructor)) static void after_constructors(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_find_name();
    pk_rt_session_end_start_up();
    pk_rt_leave(visit);
    if (may_have_destructors()) pk_rt_expect_exit();
}
