#include "record/command.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/num.h"
#include "os/file.h"

/* What the command would have inherited without the recorder. */
struct inheritance {
    sigset_t blocked;
    struct sigaction on_child;
};

static _Noreturn void run_child(int channel, char *const *words, const struct inheritance *inheritance) {
    char go;
    if (read(channel, &go, 1) == 1) {
        sigaction(SIGCHLD, &inheritance->on_child, NULL);
        sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
        execvp(words[0], words);
        int failure = errno;
        send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(127);
}

bool pk_command_prepare(struct pk_command *command, char *const *words, struct pk_error *err) {
    *command = (struct pk_command){.channel = -1};
    static const int own_faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigfillset(&command->awaited);
    for (size_t i = 0; i < PK_COUNT_OF(own_faults); i++) sigdelset(&command->awaited, own_faults[i]);
    struct inheritance inheritance;
    sigprocmask(SIG_BLOCK, &command->awaited, &inheritance.blocked);
    // While SIGCHLD is ignored, children leave no status.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return pk_fail_errno(err, words[0], "run");
    command->pid = fork();
    if (command->pid == 0) {
        close(ends[0]);
        run_child(ends[1], words, &inheritance);
    }
    pk_os_close(ends[1]);
    if (command->pid < 0) {
        pk_os_close(ends[0]);
        return pk_fail_errno(err, words[0], "run");
    }
    command->channel = ends[0];
    return true;
}

void pk_command_release(struct pk_command *command) {
    send(command->channel, "", 1, MSG_NOSIGNAL);
}

void pk_command_cancel(struct pk_command *command) {
    close(command->channel);
    kill(command->pid, SIGKILL);
    waitpid(command->pid, NULL, 0);
}

bool pk_command_has_started(struct pk_command *command) {
    if (command->channel >= 0) {
        // The exec closes the other end. If it fails, its reason comes first.
        ssize_t got =
            recv(command->channel, &command->exec_failure, sizeof command->exec_failure, MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN) return false;
        close(command->channel);
        command->channel = -1;
    }
    return !command->exec_failure;
}

static bool should_pass_on(const struct pk_command *command, const siginfo_t *info) {
    // A terminal signals the whole job, but when it hangs up only the session's leader.
    if (info->si_code > 0) return info->si_signo == SIGHUP && getsid(0) == getpid();
    // The recorder's own are about its output, such as SIGPIPE.
    return info->si_pid != getpid() && info->si_pid != command->pid;
}

void pk_command_note_stop(struct pk_command *command, int number) {
    command->is_stopped = number != 0;
    // Whoever sends SIGSTOP may continue the command alone, which a stopped recorder would never learn.
    command->unshared_stop = number == SIGSTOP ? 0 : number;
}

/* A shell takes a job for stopped when its child, the recorder, is. Stopping any sooner would keep the signal
 * from a traced command. */
static void stop_with_command(struct pk_command *command) {
    int number = command->stop_request ? command->stop_request : command->unshared_stop;
    sigset_t pending, only;
    if (!number || (sigpending(&pending) == 0 && sigismember(&pending, SIGCONT))) return;
    command->stop_request = command->unshared_stop = 0;
    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

bool pk_command_await(struct pk_command *command, uint64_t timeout_ns) {
    if (command->is_stopped) stop_with_command(command);
    const struct timespec timeout = {(time_t)(timeout_ns / 1000000000), (long)(timeout_ns % 1000000000)};
    siginfo_t info;
    int number = sigtimedwait(&command->awaited, &info, &timeout);
    if (number < 0 || number == SIGCHLD) return number == SIGCHLD;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) command->stop_request = number;
    if (number == SIGCONT) command->stop_request = command->unshared_stop = 0;
    if (should_pass_on(command, &info)) kill(command->pid, number);
    return false;
}
