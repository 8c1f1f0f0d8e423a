/* The ways into the runtime: loading, forking, unloading, and the locks that every call takes. */
#include "visit.h"

#include "address.h"
#include "core/interface.h"
#include "fork/coroutines.h"
#include "fork/frames.h"
#include "fork/handlers.h"
#include "fork/imports.h"
#include "fork/plan.h"
#include "output.h"
#include "process/bus_error.h"
#include "process/calls.h"
#include "process/sandbox.h"
#include "save.h"
#include "session.h"
#include "values.h"

#include <stdlib.h>

PK_RT_HOT static enum {
    UNSTARTED,
    RUNNING,
    INERT
} state;
PK_RT_HOT static bool takes_part_in_fork, has_begun_destructors;

static bool is_running(void) {
    return __atomic_load_n(&state, __ATOMIC_ACQUIRE) == RUNNING;
}

/* A fork holds the process's lock, but not this one. That could deadlock: a value hit may wait for it inside
 * an allocator whose own fork handler is yet to run. So a child may inherit it from a thread that it lacks,
 * with value tables in mid-change, which it throws away in any case. */
static void seize_state(void) {
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_lock(&pk_rt_state_lock);
}

static void release_state(void) {
    pk_rt_values_catch_up();
    pk_rt_unlock(&pk_rt_state_lock);
}

static bool has_handover(void) {
    return pk_rt_process->own.has_handovers && pk_rt_seat->handover.user;
}

static bool is_adopted(void) {
    return __atomic_load_n(&pk_rt_presence()->is_adopted, __ATOMIC_ACQUIRE);
}

/* Makes the module's state that of this process, if it is still the parent's. False if this very thread was
 * interrupted while doing so. */
static bool follow_fork(void) {
    if (is_adopted()) return true;
    struct pk_rt_presence *presence = pk_rt_presence();
    if (!pk_rt_lock(&presence->adoption_lock)) return false;
    if (!presence->is_adopted) {
        struct pk_rt_host_state host = pk_rt_host_save();
        seize_state();
        if (has_handover())
            pk_rt_plan_in_child(true);
        else
            pk_rt_plan_in_unannounced_child();
        __atomic_store_n(&presence->is_adopted, true, __ATOMIC_RELEASE);
        release_state();
        pk_rt_host_restore(host);
    }
    pk_rt_unlock(&presence->adoption_lock);
    return true;
}

/* A child that skipped the fork handlers would have to open files, which is too much for these callers. */
bool pk_rt_follow_handover(void) {
    if (!pk_rt_seat || is_adopted()) return true;
    if (!is_running() || !pk_rt_fork_catch_up()) return false;
    return is_adopted() || (has_handover() && follow_fork());
}

/* Whether this thread has interrupted the runtime. A new thread in a child may have the name of one that held
 * the lock in the parent. */
static bool is_inside(void) {
    if (is_running()) pk_rt_follow_handover();
    return pk_rt_holds_lock(&pk_rt_state_lock);
}

/* A child has none of the file's pages. If the lock is busy, the store is another thread's. */
static void evade_store_before_fork(void) {
    if (!pk_rt_value_index.is_storing) return;
    if (pk_rt_borrow_lock(&pk_rt_state_lock)) {
        pk_rt_output_evade_store();
        pk_rt_give_back_lock(&pk_rt_state_lock);
    } else if (pk_rt_try_lock(&pk_rt_state_lock)) {
        pk_rt_output_evade_store();
        release_state();
    }
}

static void before_fork(struct pk_rt_fork *fork, struct pk_rt_seat *seat) {
    // A signal handler may fork while its thread is inside the runtime.
    bool is_in_the_way = is_inside() && !pk_rt_holds_lock_lightly(&pk_rt_state_lock);
    bool is_ready = is_running() && !is_in_the_way && follow_fork();
    PK_RT_UPDATE(takes_part_in_fork, is_ready);
    seat->handover.user = NULL;
    if (!is_ready) return;
    evade_store_before_fork();
    pk_rt_plan_before_fork(fork, seat);
}

static void after_fork_in_parent(void) {
    if (takes_part_in_fork) pk_rt_plan_in_parent();
}

static void after_fork_in_child(void) {
    if (state == INERT) pk_rt_plan_in_late_child();
    if (!takes_part_in_fork) return;
    seize_state();
    pk_rt_plan_in_child(false);
    pk_rt_presence()->is_adopted = true;
    release_state();
}

static void before_sandbox(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_before_sandbox();
    pk_rt_leave(visit);
}

/* The program may have crashed, or be giving up on a thread that is stuck. So this waits for nothing. */
static void before_sudden_exit(void) {
    if (!is_running() || !is_adopted() || !pk_rt_try_lock(&pk_rt_state_lock)) return;
    pk_rt_frames_notice_jumps();
    pk_rt_coroutines_notice();
    pk_rt_unlock(&pk_rt_state_lock);
}

static bool rescue(const void *address) {
    return pk_rt_follow_handover() && pk_rt_output_rescue(address);
}

static const struct pk_rt_member member = {.before_sandbox = before_sandbox,
                                           .rescue = rescue,
                                           .before_fork = before_fork,
                                           .after_fork_in_parent = after_fork_in_parent,
                                           .after_fork_in_child = after_fork_in_child,
                                           .handle_forks = pk_rt_fork_register,
                                           .handle_bus_errors = pk_rt_bus_errors_handle};

static void end(void);

static void after_early_exit(void) {
    if (!has_begun_destructors) end();
}

static bool join_process(void) {
    if (!pk_rt_layout_start() || !pk_rt_module.counters.size) return false;
    bool has_memory = pk_rt_counts_start() && pk_rt_tables_start();
    if (has_memory && pk_rt_process_join(&member, pk_rt_frames_are_followed())) return true;
    pk_rt_warn("no profile will be written: out of memory");
    return false;
}

static bool start(void) {
    pk_rt_calls_start();
    pk_rt_process_remember();
    if (!join_process()) {
        pk_rt_process_forget();
        return false;
    }
    // A program may hand out the address of _exit, and use it after a library is gone.
    bool watches_exit = pk_rt_frames_are_followed() && pk_rt_is_permanent();
    pk_rt_imports_redirect(watches_exit ? before_sudden_exit : NULL);
    pk_rt_session_start();
    return true;
}

/* With the process locked, only a value hit can hold the state, and the host may never resume its thread. */
static bool lock_state(void) {
    enum {
        PATIENCE_MS = 5000
    };
    if (pk_rt_lock_within(&pk_rt_state_lock, PATIENCE_MS)) return true;
    pk_rt_warn("a thread is suspended inside the runtime; the profile has only what a kill would keep");
    return false;
}

static void start_once(void) {
    if (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != UNSTARTED || !lock_state()) return;
    if (state == UNSTARTED) __atomic_store_n(&state, start() ? RUNNING : INERT, __ATOMIC_RELEASE);
    pk_rt_unlock(&pk_rt_state_lock);
}

/* For a handler that has interrupted the copying of a value's count. Whoever has the process's lock by then
 * may be waiting for that, so this cannot wait long. */
static bool borrow_locks(void) {
    enum {
        PATIENCE_MS = 100
    };
    if (!is_running() || !is_adopted() || !pk_rt_borrow_lock(&pk_rt_state_lock)) return false;
    if (pk_rt_lock_within(&pk_rt_process->own.lock, PATIENCE_MS)) return true;
    pk_rt_give_back_lock(&pk_rt_state_lock);
    return false;
}

static bool take_locks(void) {
    start_once();
    if (!is_running() || !pk_rt_fork_catch_up() || !pk_rt_process_lock(pk_rt_process)) return false;
    if (is_running() && follow_fork() && lock_state()) return true;
    pk_rt_unlock(&pk_rt_process->own.lock);
    return false;
}

static void choose_insistence(void) {
    pk_rt_sys_insist(!pk_rt_output_claim() && !pk_rt_regions[PK_RT_COUNTERS].is_mapped);
}

struct pk_rt_visit pk_rt_enter(void) {
    struct pk_rt_visit visit = {.host = pk_rt_host_save()};
    visit.is_borrowing = is_inside();
    visit.is_open = visit.is_borrowing ? borrow_locks() : take_locks();
    if (!visit.is_open) {
        pk_rt_host_restore(visit.host);
        return visit;
    }
    // If a fork is in progress, this visit may undo what was prepared for the child, or be cut in two.
    pk_rt_seat->handover.user = NULL;
    takes_part_in_fork = false;
    pk_rt_output_evade_store();
    pk_rt_output_recover(false);
    choose_insistence();
    pk_rt_values_catch_up();
    return visit;
}

void pk_rt_leave(struct pk_rt_visit visit) {
    takes_part_in_fork = is_running();
    choose_insistence();
    if (visit.is_borrowing)
        pk_rt_give_back_lock(&pk_rt_state_lock);
    else
        release_state();
    pk_rt_unlock(&pk_rt_process->own.lock);
    pk_rt_host_restore(visit.host);
}

/* Priority 101 is the first that is not reserved: ahead of the program's constructors, and after its
 * destructors and exit handlers. */
__attribute__((constructor(101))) static void at_load(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_leave(visit);
    pk_rt_at_early_exit(after_early_exit);
}

/* The C library drops a module's fork handlers after the destructors that have no priority. */
__attribute__((destructor)) static void before_unload(void) {
    struct pk_rt_host_state host = pk_rt_host_save();
    has_begun_destructors = true;
    if (pk_rt_seat) pk_rt_process_step_down();
    pk_rt_host_restore(host);
}

/* A child that skipped the fork handlers has counted into its parent's file, if there is one. */
static bool is_unannounced_guest(void) {
    return !is_adopted() && !has_handover() && pk_rt_regions[PK_RT_COUNTERS].is_mapped;
}

static void before_destructors(void) {
    if (!is_running()) return;
    pk_rt_fork_catch_up();
    struct pk_rt_visit visit = is_unannounced_guest() ? (struct pk_rt_visit){0} : pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_save_before_destructors();
    pk_rt_leave(visit);
}

void pk_rt_expect_exit(void) {
    PK_RT_HOT static bool is_expected;
    if (is_running() && !__atomic_exchange_n(&is_expected, true, __ATOMIC_RELAXED))
        atexit(before_destructors);
}

/* At exit a module keeps its mappings, so that whatever runs later is still counted. */
static void finish(bool is_exiting) {
    if (!is_running()) return; // the child of a fork that came while another thread loaded this library
    if (is_unannounced_guest()) {
        pk_rt_tables_ignore_hits();
        return;
    }
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_save_at_end();
    __atomic_store_n(&state, INERT, __ATOMIC_RELEASE);
    if (!is_exiting) {
        pk_rt_frames_stop();
        pk_rt_coroutines_forget();
        pk_rt_output_abandon();
        pk_rt_tables_stop();
        pk_rt_counts_stop();
        pk_rt_address_stop();
    }
    pk_rt_leave(visit);
}

static void end(void) {
    if (!pk_rt_seat) return;
    struct pk_rt_host_state host = pk_rt_host_save();
    bool is_exiting = pk_rt_process_is_exiting();
    pk_rt_fork_catch_up();
    pk_rt_fork_retire();
    finish(is_exiting);
    __atomic_store_n(&state, INERT, __ATOMIC_RELEASE);
    if (!is_exiting) pk_rt_process_leave();
    pk_rt_host_restore(host);
}

/* Runs at exit and at dlclose. */
__attribute__((destructor(101))) static void at_unload(void) {
    end();
}

void __llvm_profile_initialize(void) {
    PK_RT_PULL_IN(pk_rt_file_functions);
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_automate();
    pk_rt_session_find_name();
    pk_rt_leave(visit);
    pk_rt_expect_exit();
}
