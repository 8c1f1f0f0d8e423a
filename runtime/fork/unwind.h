/* Walking the calling thread's stack, exactly, with no system call and no library but libc. */
#ifndef PK_RT_FORK_UNWIND_H
#define PK_RT_FORK_UNWIND_H

#include "../support.h"

#pragma GCC visibility push(hidden)

struct pk_rt_frame {
    uintptr_t address;      /* at which the frame will go on */
    uintptr_t *return_slot; /* where the stack holds that address; NULL if no return leads there */
    const uint8_t *function, *function_end;
    bool is_interrupted; /* the frame inside it is marked as a signal's */
};

/* Visits the frames from the innermost on. False if it cannot reach the outermost, as in code without unwind
 * tables, or on a processor other than x86-64. */
bool pk_rt_unwind(void (*visit)(const struct pk_rt_frame *frame));

#pragma GCC visibility pop
#endif
