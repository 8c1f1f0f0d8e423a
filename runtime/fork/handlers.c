/* Page faults are most of what a fork costs a module: after a fork, each process copies any page that it
 * writes to, and the child must map again any code that it runs. So one module's handlers serve all. In the
 * parent, the others only read their own memory, and in the child they do not run at all.
 *
 * If no module is certain to stay, the task is passed on at dlclose, and a fork that has begun by then is
 * missed. Handlers in every module would be worse: glibc aborts if two are dropped during one fork.
 *
 * The host's handlers may run between ours: those that it registered earlier. They may call the runtime, or
 * wait for a thread that does. So a fork only holds visits off for a while, and a module that is visited
 * meanwhile loses its handover, and looks after itself in the child. */
#include "handlers.h"

#include "../process/identity.h"
#include "unwind.h"

#include <pthread.h>

PK_RT_HOT static struct pk_rt_process *searched; /* during the walk of the stack */

static void mark_module(const struct pk_rt_frame *frame) {
    PK_RT_FOR_EACH_SEAT(seat, searched) {
        if (frame->address - (uintptr_t)seat->image.start < seat->image.size) seat->is_on_stack = true;
    }
}

static void mark_all(struct pk_rt_process *process, bool is_on_stack) {
    PK_RT_FOR_EACH_SEAT(seat, process) seat->is_on_stack = is_on_stack;
}

/* One walk tells which modules need a walk of their own. */
static void find_modules_on_stack(struct pk_rt_process *process) {
    size_t n_interested = 0;
    PK_RT_FOR_EACH_SEAT(seat, process) n_interested += seat->follows_frames;
    if (n_interested > 1) {
        mark_all(process, false);
        searched = process;
        if (pk_rt_unwind(mark_module)) return;
    }
    mark_all(process, true);
}

static void prepare_modules(struct pk_rt_process *process) {
    pk_rt_lock(&process->own.lock);
    find_modules_on_stack(process);
    struct pk_rt_fork fork = {0};
    PK_RT_FOR_EACH_SEAT(seat, process) seat->member->before_fork(&fork, seat);
    process->n_forks++;
    process->own.is_fork_stalled = false;
    process->forking_thread = (uintptr_t)pthread_self();
    pk_rt_unlock(&process->own.lock);
}

/* A handler may have been called already, or a signal may have interrupted the runtime. */
static bool may_begin(const struct pk_rt_process *process) {
    return process && !pk_rt_holds_lock(&process->own.fork_lock) && !pk_rt_holds_lock(&process->own.lock);
}

/* False if other threads' forks were in the way for that long. */
static bool begin_within(unsigned milliseconds) {
    struct pk_rt_host_state host = pk_rt_host_save();
    struct pk_rt_process *process = pk_rt_process_find();
    bool is_due = may_begin(process);
    bool has_turn = is_due && pk_rt_lock_within(&process->own.fork_lock, milliseconds);
    if (has_turn) prepare_modules(process);
    pk_rt_host_restore(host);
    return has_turn || !is_due;
}

/* Unlike fork, these calls may be made under a lock that another thread's fork is waiting for. */
void pk_rt_fork_begin(void) {
    enum {
        PATIENCE_MS = 2000
    };
    begin_within(PATIENCE_MS);
}

static bool is_forking(const struct pk_rt_process *process) {
    return process->forking_thread == (uintptr_t)pthread_self();
}

static void end_in_parent(struct pk_rt_process *process) {
    process->has_children = true;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) seat->member->after_fork_in_parent();
    }
    process->forking_thread = 0;
    pk_rt_unlock(&process->own.fork_lock);
}

static bool map_windows(const struct pk_rt_handover *handover) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) {
        size_t size = handover->windows[i].size;
        if (size && !pk_rt_pages_alias(handover->windows[i].file_pages, size, handover->windows[i].live))
            return false;
    }
    return true;
}

/* For an old kernel, or an emulator that only pretends to know MADV_WIPEONFORK. There the value tables are
 * the parent's too, so no module can wait to catch up. */
static void wipe_by_hand(struct pk_rt_process *process) {
    process->is_wiped_by_fork = false;
    memset(&process->own, 0, (uintptr_t)&process->own.presences[process->n_seats] - (uintptr_t)&process->own);
    PK_RT_FOR_EACH_SEAT(seat, process) seat->handover.user = NULL;
}

static void end_in_child(struct pk_rt_process *process) {
    process->forking_thread = 0;
    process->has_children = false;
    uint64_t identity = 0;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) continue;
        if (!identity) identity = pk_rt_identity_of_child(process);
        *seat->handover.user = identity;
        if (!map_windows(&seat->handover)) seat->handover.user = NULL;
    }
    process->own.has_handovers = true;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) seat->member->after_fork_in_child();
    }
}

static void end(struct pk_rt_process *process, bool is_child) {
    if (is_child && pk_rt_holds_lock(&process->own.fork_lock)) wipe_by_hand(process);
    if (!pk_rt_lock(&process->own.lock)) return;
    bool is_open = is_forking(process); // a signal handler or pk_rt_fork_retire may have been faster
    if (is_open && is_child) end_in_child(process);
    if (is_open && !is_child) end_in_parent(process);
    pk_rt_unlock(&process->own.lock);
}

void pk_rt_fork_end(bool is_child) {
    struct pk_rt_host_state host = pk_rt_host_save();
    struct pk_rt_process *process = pk_rt_process_find();
    if (process && is_forking(process)) end(process, is_child);
    pk_rt_host_restore(host);
}

bool pk_rt_fork_catch_up(void) {
    if (!is_forking(pk_rt_process)) return true;
    if (!pk_rt_holds_lock(&pk_rt_process->own.fork_lock)) pk_rt_fork_end(true);
    return pk_rt_process->is_wiped_by_fork;
}

PK_RT_HOT static bool is_registered;

static void before(void) {
    enum {
        POLL_MS = 100
    };
    __atomic_add_fetch(&pk_rt_presence()->n_running_handlers, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&is_registered, __ATOMIC_SEQ_CST) && !begin_within(POLL_MS)) continue;
    __atomic_sub_fetch(&pk_rt_presence()->n_running_handlers, 1, __ATOMIC_SEQ_CST);
}

static void in_parent(void) {
    __atomic_add_fetch(&pk_rt_presence()->n_running_handlers, 1, __ATOMIC_SEQ_CST);
    pk_rt_fork_end(false);
    __atomic_sub_fetch(&pk_rt_presence()->n_running_handlers, 1, __ATOMIC_SEQ_CST);
}

static void in_child(void) {
    pk_rt_fork_end(true);
}

bool pk_rt_fork_register(void) {
    __atomic_store_n(&is_registered, true, __ATOMIC_SEQ_CST);
    return pk_rt_at_fork(before, in_parent, in_child);
}

static void wait_for_running_handlers(void) {
    enum {
        PATIENCE_MS = 2000
    };
    const unsigned *n_running = &pk_rt_presence()->n_running_handlers;
    for (unsigned waited = 0; waited < PATIENCE_MS && __atomic_load_n(n_running, __ATOMIC_SEQ_CST); waited++)
        pk_rt_sys_sleep(1000);
}

/* glibc drops handlers even while another thread is inside one, or between the first and the second. */
void pk_rt_fork_retire(void) {
    if (!is_registered || pk_rt_is_permanent()) return;
    __atomic_store_n(&is_registered, false, __ATOMIC_SEQ_CST);
    wait_for_running_handlers();
    if (!pk_rt_process_lock(pk_rt_process)) return;
    if (pk_rt_process->forking_thread) end_in_parent(pk_rt_process);
    pk_rt_unlock(&pk_rt_process->own.lock);
    wait_for_running_handlers();
}
