#include "record/repair.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "record/registers.h"

enum {
    RESTART_UNLESS_HANDLED = 514, // the kernel's ERESTARTNOHAND: EINTR only if a real signal runs a handler
    SYSCALL_INSTRUCTION_BYTES = 2,
    CODE_SEGMENT_64_BIT = 0x33,
    MEMORY_DEVICES_MAJOR = 1,
    MAX_RESTARTS = 16, // each starts the timeout afresh, so steady signals could put it off for ever
    MAX_TRANSFER_BYTES = 0x7ffff000, // the kernel's limit for one call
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

/* On any other socket, a short result is a whole message. */
static bool is_stream_socket(pid_t tid, int fd) {
    char path[64], protocol[32] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) <= 0) return false;
    return strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0;
}

static bool read_memory(pid_t tid, uint64_t address, void *to, size_t size) {
    struct iovec local = {to, size}, remote = {NULL, size};
    memcpy(&remote.iov_base, &address, sizeof address);
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* Turns a send's flags into those for its rest, which is copied: the kernel numbers the MSG_ZEROCOPY calls,
 * and tells the program by that number which buffer it may use again. False if a flag rules the rest out. */
static bool adapt_send_flags(pk_register *flags) {
    *flags = (*flags & ~(uint64_t)MSG_ZEROCOPY) | MSG_NOSIGNAL;
    return !(*flags & (MSG_OOB | MSG_FASTOPEN));
}

/* The next three turn the registers after a short transfer into the arguments of a call that goes on with it,
 * with its number in orig_rax. They return the bytes that it asks for, or 0 if there is to be no such
 * call. */

static uint64_t rest_of_buffer(const struct user_regs_struct *r, pk_register *buffer, pk_register *size) {
    if (r->rax >= *size) return 0;
    *buffer += r->rax;
    return *size -= r->rax;
}

/* One piece at a time, as the program's own list of them must stay as it is. */
static uint64_t rest_of_piece(pid_t tid, struct user_regs_struct *r, uint64_t list, uint64_t n_pieces) {
    struct iovec pieces[UIO_MAXIOV];
    if (n_pieces > UIO_MAXIOV || !read_memory(tid, list, pieces, n_pieces * sizeof *pieces)) return 0;
    for (uint64_t i = 0, n_done = r->rax; i < n_pieces; n_done -= pieces[i++].iov_len) {
        if (n_done >= pieces[i].iov_len) continue;
        r->rsi = (uintptr_t)pieces[i].iov_base + n_done;
        return r->rdx = pieces[i].iov_len - n_done;
    }
    return 0;
}

static uint64_t rest_of_transfer(pid_t tid, struct user_regs_struct *r) {
    struct msghdr message;
    switch (r->orig_rax) {
    case SYS_getrandom: return rest_of_buffer(r, &r->rdi, &r->rsi);
    case SYS_write: return rest_of_buffer(r, &r->rsi, &r->rdx);
    case SYS_read: return is_endless_device(tid, (int)r->rdi) ? rest_of_buffer(r, &r->rsi, &r->rdx) : 0;
    case SYS_sendto: return adapt_send_flags(&r->r10) ? rest_of_buffer(r, &r->rsi, &r->rdx) : 0;
    case SYS_recvfrom:
        if ((r->r10 & ~(uint64_t)MSG_NOSIGNAL) != MSG_WAITALL || !is_stream_socket(tid, (int)r->rdi))
            return 0;
        return rest_of_buffer(r, &r->rsi, &r->rdx);
    case SYS_writev: r->orig_rax = SYS_write; return rest_of_piece(tid, r, r->rsi, r->rdx);
    case SYS_sendmsg: // its control data went with the first byte
        r->r10 = r->rdx;
        if (!adapt_send_flags(&r->r10)) return 0;
        if (!is_stream_socket(tid, (int)r->rdi)) return 0;
        if (!read_memory(tid, r->rsi, &message, sizeof message)) return 0;
        r->orig_rax = SYS_sendto;
        r->r8 = r->r9 = 0;
        return rest_of_piece(tid, r, (uintptr_t)message.msg_iov, message.msg_iovlen);
    default: return 0;
    }
}

/* If the transfer was short for a reason of its own, such as a full disk, the new call fails, and the result
 * so far stands. */
static bool ask_for_more(struct pk_repair *repair, pid_t tid) {
    struct user_regs_struct call = repair->outcome;
    if ((long long)call.rax <= 0) return false;
    repair->n_asked = rest_of_transfer(tid, &call);
    if (repair->n_asked == 0 || repair->n_asked + call.rax > MAX_TRANSFER_BYTES) return false;
    call.rax = call.orig_rax;
    call.rip -= SYSCALL_INSTRUCTION_BYTES;
    return ptrace(PTRACE_SETREGS, tid, NULL, &call) == 0;
}

static bool restart(struct pk_repair *repair, pid_t tid) {
    struct user_regs_struct changed = repair->outcome;
    // An interrupted close has closed the file anyway.
    if (changed.orig_rax == SYS_close || repair->n_restarts == MAX_RESTARTS) {
        repair->n_restarts = 0;
        return false;
    }
    repair->n_restarts++;
    repair->n_asked = 0;
    changed.rax = -(long long)RESTART_UNLESS_HANDLED;
    return ptrace(PTRACE_SETREGS, tid, NULL, &changed) == 0;
}

void pk_repair_start(struct pk_repair *repair, pid_t tid, const struct user_regs_struct *registers) {
    if (registers->cs != CODE_SEGMENT_64_BIT) return; // its calls have other numbers
    repair->outcome = *registers;
    if ((long long)registers->rax == -EINTR ? restart(repair, tid) : ask_for_more(repair, tid))
        repair->stage = PK_REPAIR_ENTERING;
}

void pk_repair_advance(struct pk_repair *repair, pid_t tid, bool is_system_call_stop) {
    if (repair->stage == PK_REPAIR_ENTERING && is_system_call_stop) {
        repair->stage = PK_REPAIR_INSIDE;
        return;
    }
    // Any other stop comes before the call, and must find the thread as the first call left it.
    struct user_regs_struct now;
    long long result =
        is_system_call_stop && ptrace(PTRACE_GETREGS, tid, NULL, &now) == 0 ? (long long)now.rax : 0;
    repair->stage = PK_REPAIR_IDLE;
    if (result != -EINTR) repair->n_restarts = 0;
    if (repair->n_asked == 0) return;
    if (result > 0) repair->outcome.rax += (uint64_t)result;
    if ((uint64_t)result == repair->n_asked && ask_for_more(repair, tid))
        repair->stage = PK_REPAIR_ENTERING;
    else
        ptrace(PTRACE_SETREGS, tid, NULL, &repair->outcome);
}
