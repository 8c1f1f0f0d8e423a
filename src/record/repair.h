/* Hides from a program that tracing disturbed one of its system calls.
 *
 * The kernel delivers even ignored signals to a traced thread, and they act on its system calls as handled
 * ones do. So does PTRACE_INTERRUPT, which stops a thread for a sample where no alarm can be had. The kernel
 * restarts most calls by itself. Some fail with EINTR instead (signal(7) lists them), and a large transfer
 * through a pipe or a socket ends early. A program that handles no signals need not expect either. */
#ifndef PK_RECORD_REPAIR_H
#define PK_RECORD_REPAIR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* A call that is being restarted, or completed by further calls. A zeroed struct is idle. */
struct pk_repair {
    enum {
        PK_REPAIR_IDLE,
        PK_REPAIR_ENTERING,
        PK_REPAIR_INSIDE
    } stage;
    unsigned n_restarts;             /* of one call, in a row */
    uint64_t n_asked;                /* the bytes that the call under way is to transfer; 0 in a restart */
    struct user_regs_struct outcome; /* what the program is to see, with the bytes transferred so far */
};

/* For a thread on its way out of a call, at a stop that it would not have had without the recorder. */
void pk_repair_start(struct pk_repair *repair, pid_t tid, const struct user_regs_struct *registers);
/* Until it is idle, resume the thread with PTRACE_SYSCALL, and report each of its stops here. */
void pk_repair_advance(struct pk_repair *repair, pid_t tid, bool is_system_call_stop);

#endif
