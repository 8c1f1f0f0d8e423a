/* Page faults are most of what a fork costs a module: after a fork, each process copies any page that it
 * writes to, and the child must map again any code that it runs. So one module's handlers serve all. In the
 * parent, the others only read their own memory, and in the child they do not run at all. */
#include "handlers.h"

#include "../process/identity.h"
#include "unwind.h"

#include <pthread.h>

static struct pk_rt_process *searched; /* during the walk of the stack */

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

void pk_rt_fork_begin(void) {
    struct pk_rt_host_state host = pk_rt_host_save();
    struct pk_rt_process *process = pk_rt_process_find();
    if (process && pk_rt_lock(&process->own->lock)) {
        process->forking_thread = (uintptr_t)pthread_self();
        find_modules_on_stack(process);
        struct pk_rt_fork fork = {0};
        PK_RT_FOR_EACH_SEAT(seat, process) seat->member->before_fork(&fork, seat);
    }
    pk_rt_host_restore(host);
}

static void end_in_parent(struct pk_rt_process *process) {
    process->has_children = true;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) seat->member->after_fork_in_parent();
    }
}

static bool map_windows(const struct pk_rt_handover *handover) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) {
        size_t size = handover->windows[i].size;
        if (size && !pk_rt_pages_alias(handover->windows[i].file_pages, size, handover->windows[i].live))
            return false;
    }
    return true;
}

static void end_in_child(struct pk_rt_process *process) {
    if (process->is_wiped_by_fork) pk_rt_try_lock(&process->own->lock);
    process->has_children = false;
    uint64_t identity = 0;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) continue;
        if (!identity) identity = pk_rt_identity_of_child(process);
        *seat->handover.user = identity;
        if (!map_windows(&seat->handover)) seat->handover.user = NULL;
    }
    process->own->has_handovers = true;
    PK_RT_FOR_EACH_SEAT(seat, process) {
        if (!seat->handover.user) seat->member->after_fork_in_child();
    }
}

void pk_rt_fork_end(bool is_child) {
    struct pk_rt_host_state host = pk_rt_host_save();
    struct pk_rt_process *process = pk_rt_process_find();
    if (process && process->forking_thread == (uintptr_t)pthread_self()) {
        process->forking_thread = 0;
        if (is_child)
            end_in_child(process);
        else
            end_in_parent(process);
        pk_rt_unlock(&process->own->lock);
    }
    pk_rt_host_restore(host);
}

static void in_parent(void) {
    pk_rt_fork_end(false);
}

static void in_child(void) {
    pk_rt_fork_end(true);
}

bool pk_rt_fork_register(void) {
    return pthread_atfork(pk_rt_fork_begin, in_parent, in_child) == 0;
}
