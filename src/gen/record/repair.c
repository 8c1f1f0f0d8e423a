#include "gen/record/repair.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum {
    RESTART_UNLESS_HANDLED = 514, // the kernel's ERESTARTNOHAND: EINTR only if a real signal runs a handler
    SYSCALL_INSTRUCTION_BYTES = 2,
    CODE_SEGMENT_64_BIT = 0x33,
    MEMORY_DEVICES_MAJOR = 1,
};

/* Whether it is /dev/zero, /dev/urandom or the like, from which a short read does not mean that there is no
 * more. */
static bool is_endless_device(pid_t tid, int fd) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) &&
           major(status.st_rdev) == MEMORY_DEVICES_MAJOR;
}

/* Turns the registers after a short transfer into those before a call for the rest. If it was short for a
 * reason of its own, such as a full disk, that call fails, and the first result stands. */
static bool ask_for_the_rest(pid_t tid, struct user_regs_struct *r) {
    bool is_getrandom = r->orig_rax == SYS_getrandom;
    unsigned long long *buffer = is_getrandom ? &r->rdi : &r->rsi, *size = is_getrandom ? &r->rsi : &r->rdx;
    if ((long long)r->rax <= 0 || r->rax >= *size) return false;
    if (!(is_getrandom || r->orig_rax == SYS_write || r->orig_rax == SYS_sendto ||
          (r->orig_rax == SYS_read && is_endless_device(tid, (int)r->rdi))))
        return false;
    *buffer += r->rax;
    *size -= r->rax;
    r->rax = r->orig_rax;
    r->rip -= SYSCALL_INSTRUCTION_BYTES;
    return true;
}

void pk_repair_start(struct pk_repair *repair, pid_t tid, const struct user_regs_struct *registers) {
    if (registers->cs != CODE_SEGMENT_64_BIT) return; // its calls have other numbers
    struct user_regs_struct changed = *registers;
    if ((long long)changed.rax == -EINTR &&
        changed.orig_rax != SYS_close) { // that has closed the file anyway
        changed.rax = -(long long)RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, tid, NULL, &changed);
    } else if (ask_for_the_rest(tid, &changed) && ptrace(PTRACE_SETREGS, tid, NULL, &changed) == 0) {
        *repair = (struct pk_repair){PK_REPAIR_ENTERING, *registers};
    }
}

void pk_repair_advance(struct pk_repair *repair, pid_t tid, bool is_system_call_stop) {
    if (repair->stage == PK_REPAIR_ENTERING && is_system_call_stop) {
        repair->stage = PK_REPAIR_INSIDE;
        return;
    }
    // Any other stop before the call is a real signal, which would have cut the transfer short too.
    struct user_regs_struct now;
    if (is_system_call_stop && ptrace(PTRACE_GETREGS, tid, NULL, &now) == 0 && (long long)now.rax > 0)
        repair->after_first_call.rax += now.rax;
    ptrace(PTRACE_SETREGS, tid, NULL, &repair->after_first_call);
    repair->stage = PK_REPAIR_IDLE;
}
