/* See increments.h. */
#include "increments.h"

#include "address.h"
#include "fork/unwind.h"

PK_RT_HOT static bool overlooks_handlers;

void pk_rt_increments_overlook_handlers(bool should) {
    overlooks_handlers = should;
}

/* The C library's flag stays off once there has been a second thread, even in a forked child. */
static bool may_have_other_threads(void) {
    enum {
        LINKS_WITH_ONE_THREAD = 3 // a directory has two, and one more for each directory in it
    };
    if (*pk_rt_single_thread_flag()) return false;
    struct stat threads;
    return pk_rt_sys_stat("/proc/self/task", &threads) != 0 || threads.st_nlink != LINKS_WITH_ONE_THREAD;
}

PK_RT_HOT static bool is_module_interrupted; /* during the walk of the stack */

static void note_frame(const struct pk_rt_frame *frame) {
    is_module_interrupted |= frame->is_interrupted && pk_rt_address_is_local(frame->address);
}

/* Where the stack cannot be read, a handler shows by its blocked signal, unless it has SA_NODEFER. */
static bool may_be_in_handler(void) {
    is_module_interrupted = false;
    bool is_stack_read = pk_rt_unwind(note_frame);
    return is_module_interrupted || (!is_stack_read && pk_rt_sys_blocks_signals());
}

bool pk_rt_increments_may_be_unfinished(void) {
    return may_have_other_threads() || may_be_in_handler();
}

bool pk_rt_increments_may_be_pending(void) {
    return overlooks_handlers ? may_have_other_threads() : pk_rt_increments_may_be_unfinished();
}
