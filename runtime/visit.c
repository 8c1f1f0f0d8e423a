/* The ways into the runtime: loading, forking, unloading, and the locks that every call takes. */
#include "visit.h"

#include "address.h"
#include "core/interface.h"
#include "fork/frames.h"
#include "output.h"
#include "process.h"
#include "session.h"
#include "values.h"

#include <errno.h>
#include <pthread.h>

static enum {
    UNSTARTED,
    RUNNING,
    INERT
} state;
PK_RT_HOT static bool is_locked_for_fork;

/* MemorySanitizer checks the arguments of the C library, and sees what this code has written as
 * uninitialised. */
extern void __msan_scoped_disable_interceptor_checks(void) __attribute__((weak, visibility("default")));
extern void __msan_scoped_enable_interceptor_checks(void) __attribute__((weak, visibility("default")));

static struct pk_rt_visit begin_visit(void) {
    struct pk_rt_visit visit = {.saved_errno = errno};
    if (__msan_scoped_disable_interceptor_checks) __msan_scoped_disable_interceptor_checks();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
    return visit;
}

static void end_visit(struct pk_rt_visit visit) {
    pthread_setcancelstate(visit.cancel_state, NULL);
    if (__msan_scoped_enable_interceptor_checks) __msan_scoped_enable_interceptor_checks();
    errno = visit.saved_errno;
}

/* Held during a visit and across a fork. Holding the state lock across a fork could deadlock: a value hit
 * may wait for it inside an allocator whose own fork handler is yet to run. So a child may inherit value
 * tables in mid-change, which it throws away in any case. */
PK_RT_HOT static struct pk_rt_lock visit_lock;

static bool lock_visit(void) {
    return !pk_rt_holds_lock(&pk_rt_state_lock) && pk_rt_lock(&visit_lock);
}

/* A child may have inherited them from threads that it lacks. */
static void break_locks(void) {
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_unlock(&visit_lock);
}

static void before_fork(void) {
    struct pk_rt_visit visit = begin_visit();
    if (pk_rt_tables_are_orphaned()) break_locks();
    if (lock_visit()) {
        is_locked_for_fork = true;
        if (state == RUNNING) pk_rt_session_before_fork();
    }
    end_visit(visit);
}

static bool was_locked_for_fork(void) {
    if (!pk_rt_holds_lock(&visit_lock) || !is_locked_for_fork) return false;
    is_locked_for_fork = false;
    return true;
}

static void after_fork_in_parent(void) {
    if (!was_locked_for_fork()) return;
    pk_rt_session_in_parent();
    pk_rt_unlock(&visit_lock);
}

static void after_fork_in_child(void) {
    if (!was_locked_for_fork()) return;
    struct pk_rt_visit visit = begin_visit();
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_lock(&pk_rt_state_lock);
    if (state == RUNNING) pk_rt_session_in_child();
    pk_rt_leave(visit);
}

static void before_filter(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_before_filter();
    pk_rt_leave(visit);
}

/* A child that skipped the fork handlers may lack mappings that its parent's state names. */
static bool rescue(const void *address) {
    return !pk_rt_tables_are_orphaned() && pk_rt_output_rescue(address);
}

static struct pk_rt_member member = {.before_filter = before_filter,
                                     .rescue = rescue,
                                     .before_fork = before_fork,
                                     .after_fork_in_parent = after_fork_in_parent,
                                     .after_fork_in_child = after_fork_in_child};

static void start(void) {
    state = INERT;
    if (!pk_rt_layout_start() || !pk_rt_module.counters.size) return;
    if (!pk_rt_counts_start() || !pk_rt_tables_start() ||
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0) {
        pk_rt_warn("no profile will be written: out of memory");
        return;
    }
    pk_rt_process_join(&member);
    pk_rt_session_start();
    state = RUNNING;
}

/* With the visit locked, only a value hit can hold the state, and the host may never resume its thread. */
static bool lock_state(void) {
    enum {
        PATIENCE_MS = 5000
    };
    if (pk_rt_lock_within(&pk_rt_state_lock, PATIENCE_MS)) return true;
    pk_rt_warn("a thread is suspended inside the runtime; the profile has only what a kill would keep");
    return false;
}

static bool take_locks(void) {
    if (!lock_visit()) return false;
    if (lock_state()) return true;
    pk_rt_unlock(&visit_lock);
    return false;
}

struct pk_rt_visit pk_rt_enter(void) {
    struct pk_rt_visit visit = begin_visit();
    bool is_new_child = pk_rt_tables_are_orphaned(); // one that skipped the fork handlers
    if (is_new_child) break_locks();
    if (!take_locks()) {
        end_visit(visit);
        return visit;
    }
    if (state == UNSTARTED) start();
    visit.is_open = state == RUNNING;
    if (!visit.is_open) {
        pk_rt_leave(visit);
        return visit;
    }
    if (is_new_child) pk_rt_session_in_unannounced_child();
    pk_rt_output_recover(false);
    pk_rt_values_catch_up();
    return visit;
}

void pk_rt_leave(struct pk_rt_visit visit) {
    pk_rt_values_catch_up();
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_unlock(&visit_lock);
    end_visit(visit);
}

/* Priority 101 is the first that is not reserved: ahead of the program's constructors, and after its
 * destructors and exit handlers. */
__attribute__((constructor(101))) static void at_load(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (visit.is_open) pk_rt_leave(visit);
}

/* Runs at exit and at dlclose. At exit a module keeps its mappings, so that whatever runs later is still
 * counted. */
__attribute__((destructor(101))) static void at_unload(void) {
    // A child that skipped the fork handlers has counted into its parent's file, if there is one.
    if (pk_rt_tables_are_orphaned() && pk_rt_regions[PK_RT_COUNTERS].is_mapped) {
        pk_rt_process_leave(&member);
        return;
    }
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_finish();
    state = INERT;
    if (!pk_rt_process_is_exiting()) {
        pk_rt_process_leave(&member);
        pk_rt_frames_stop();
        pk_rt_output_abandon();
        pk_rt_tables_stop();
        pk_rt_counts_stop();
        pk_rt_address_stop();
    }
    pk_rt_leave(visit);
}

void __llvm_profile_initialize(void) {
    PK_RT_PULL_IN(pk_rt_file_functions);
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_automate();
    pk_rt_session_find_name();
    pk_rt_leave(visit);
}
