/* Hides from a program that the recorder stopped it inside a system call.
 *
 * Only running threads are stopped, but one may be running in the kernel. The stop then acts as a signal
 * would. The kernel restarts most calls by itself. Some fail with EINTR instead (signal(7) lists them), and a
 * large write to a pipe or a socket ends early. A program that handles no signals need not expect either. */
#ifndef PK_GEN_RECORD_REPAIR_H
#define PK_GEN_RECORD_REPAIR_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/user.h>

/* A short transfer that is being completed by a second call. A zeroed struct is idle. */
struct pk_repair {
    enum {
        PK_REPAIR_IDLE,
        PK_REPAIR_ENTERING,
        PK_REPAIR_INSIDE
    } stage;
    struct user_regs_struct after_first_call;
};

/* For a thread that the recorder stopped on its way out of a call. */
void pk_repair_start(struct pk_repair *repair, pid_t tid, const struct user_regs_struct *registers);
/* Until it is idle, resume the thread with PTRACE_SYSCALL, and report each of its stops here. */
void pk_repair_advance(struct pk_repair *repair, pid_t tid, bool is_system_call_stop);

#endif
