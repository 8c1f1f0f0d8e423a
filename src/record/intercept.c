/* ptrace stops each process after its exec, before its first instruction. Its stack then holds only what the
 * x86-64 ABI prescribes: argc, the pointers to the arguments, those to the environment, and the auxiliary
 * vector. Adding arguments means writing a longer copy of that table, and pointing rsp at it. */
#include "record/intercept.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/vec.h"
#include "os/file.h"
#include "os/signals.h"
#include "record/registers.h"

enum {
    CODE_SEGMENT_OF_64_BITS = 0x33,
    STACK_ALIGNMENT = 16,
    CHUNK_BYTES = 4096,
    NOT_FOUND_STATUS = 127,
    TRACER_IS_DONE = SIGUSR1,
    TRACE_OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC,
};

struct tracer {
    pk_exec_fn *on_exec;
    void *context;
    pid_t command;
    int gate; /* the command starts when this is closed */
    pthread_t waiter;
    int wait_status;
    bool has_failed;
    struct pk_error *err;
};

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(pid_t pid, const char *name) {
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

/* ---- Reading a new program's command ---- */

struct string_list {
    struct pk_buffer bytes;
    PK_VEC(const char *) strings;
};

/* Appends up to one chunk, and returns its size, or -1. */
static int64_t read_chunk(int fd, uint64_t offset, struct pk_buffer *to) {
    uint8_t *room = pk_buffer_room(to, CHUNK_BYTES);
    int64_t n_read = room ? pk_os_read_at(fd, room, CHUNK_BYTES, offset) : -1;
    if (n_read > 0) to->size += (size_t)n_read;
    return n_read;
}

static bool read_strings(pid_t pid, const char *name, struct string_list *list) {
    int fd = pk_os_open(proc_path(pid, name).text, PK_OS_READ);
    if (fd < 0) return false;
    int64_t n_read = 1;
    while (n_read > 0) n_read = read_chunk(fd, list->bytes.size, &list->bytes);
    pk_os_close(fd);
    if (n_read < 0) return false;
    const char *text = (const char *)list->bytes.bytes;
    for (size_t start = 0, i = 0; i < list->bytes.size; i++) {
        if (text[i]) continue;
        if (!pk_vec_push(&list->strings, text + start)) return false;
        start = i + 1;
    }
    return true;
}

static void release_strings(struct string_list *list) {
    pk_buffer_deinit(&list->bytes);
    pk_vec_deinit(&list->strings);
}

/* ---- Changing it ---- */

/* Reads the table at `address`, up to the pair of zeros that ends the auxiliary vector. */
static bool read_table(int memory, uint64_t address, const struct pk_exec *exec, struct pk_buffer *table) {
    size_t first_pair = 1 + exec->n_words + 1 + exec->n_settings + 1;
    for (size_t offset = first_pair * 8;; offset += 16) {
        while (!table->bytes || table->size < offset + 16)
            if (read_chunk(memory, address + table->size, table) <= 0) return false;
        if (pk_load64(table->bytes + offset, false) != 0) continue;
        table->size = offset + 16;
        return true;
    }
}

static void add_string(struct pk_buffer *table, struct pk_buffer *strings, uint64_t address,
                       const char *text) {
    pk_put_le64(table, address + strings->size);
    pk_put(strings, text, strlen(text) + 1);
}

/* The new table and the new strings end where the old table did. Moves `*stack` to their start. */
static bool write_table(int memory, pk_register *stack, const struct pk_buffer *old,
                        const struct pk_exec *exec, const struct pk_exec_edit *edit) {
    size_t table_size = old->size + 8 * (edit->n_words + (edit->setting != NULL));
    size_t strings_size = edit->setting ? strlen(edit->setting) + 1 : 0;
    for (size_t i = 0; i < edit->n_words; i++) strings_size += strlen(edit->words[i]) + 1;
    *stack = (*stack + old->size - table_size - strings_size) / STACK_ALIGNMENT * STACK_ALIGNMENT;

    struct pk_buffer table = {0}, strings = {0};
    size_t insertion = 8 * (1 + edit->position);
    size_t end_of_settings = 8 * (1 + exec->n_words + 1 + exec->n_settings);
    pk_put_le64(&table, exec->n_words + edit->n_words);
    pk_put(&table, old->bytes + 8, insertion - 8);
    for (size_t i = 0; i < edit->n_words; i++)
        add_string(&table, &strings, *stack + table_size, edit->words[i]);
    pk_put(&table, old->bytes + insertion, end_of_settings - insertion);
    if (edit->setting) add_string(&table, &strings, *stack + table_size, edit->setting);
    pk_put(&table, old->bytes + end_of_settings, old->size - end_of_settings);
    pk_put(&table, strings.bytes, strings.size);

    bool ok = !table.failure && !strings.failure;
    if (ok) ok = pwrite(memory, table.bytes, table.size, (off_t)*stack) == (ssize_t)table.size;
    pk_buffer_deinit(&table);
    pk_buffer_deinit(&strings);
    return ok;
}

static bool apply_edit(pid_t pid, const struct pk_exec *exec, const struct pk_exec_edit *edit,
                       struct pk_error *err) {
    if (edit->n_words == 0 && !edit->setting) return true;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, pid, NULL, &registers) != 0) return true; // it has been killed
    if (registers.cs != CODE_SEGMENT_OF_64_BITS)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "%s: cannot add flags to a 32-bit program", exec->path);
    struct pk_buffer old = {0};
    int memory = open(proc_path(pid, "mem").text, O_RDWR | O_CLOEXEC);
    bool ok = memory >= 0 && read_table(memory, registers.rsp, exec, &old);
    if (ok) ok = write_table(memory, &registers.rsp, &old, exec, edit);
    if (ok) ok = ptrace(PTRACE_SETREGS, pid, NULL, &registers) == 0;
    if (!ok) pk_error_from_errno(err, exec->path, "add flags to its command");
    pk_os_close(memory);
    pk_buffer_deinit(&old);
    return ok;
}

/* Returns whether to go on watching. A program that cannot be examined runs as it is. */
static bool handle_exec(struct tracer *tracer, pid_t pid) {
    char path[PK_OS_PATH_BYTES], directory[PK_OS_PATH_BYTES];
    struct string_list words = {0}, settings = {0};
    struct pk_exec_edit edit = {0};
    bool is_known = pk_os_real_path(proc_path(pid, "exe").text, path);
    if (is_known) is_known = pk_os_real_path(proc_path(pid, "cwd").text, directory);
    if (is_known) is_known = read_strings(pid, "cmdline", &words) && words.strings.count > 0;
    if (is_known) is_known = read_strings(pid, "environ", &settings);
    if (is_known) {
        struct pk_exec exec = {.path = path,
                               .directory = directory,
                               .words = words.strings.items,
                               .n_words = words.strings.count,
                               .settings = settings.strings.items,
                               .n_settings = settings.strings.count};
        struct pk_error later, *err = tracer->has_failed ? &later : tracer->err;
        if (!tracer->on_exec(tracer->context, &exec, &edit, err) || !apply_edit(pid, &exec, &edit, err)) {
            tracer->has_failed = true;
            kill(pid, SIGKILL);
        }
    }
    release_strings(&words);
    release_strings(&settings);
    return !edit.stops_watching;
}

/* ---- Following the processes ---- */

static void resume(struct tracer *tracer, pid_t pid, int status) {
    int event = status >> 16;
    long number = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC)
        ptrace(handle_exec(tracer, pid) ? PTRACE_CONT : PTRACE_DETACH, pid, NULL, NULL);
    else if (event == PTRACE_EVENT_STOP && number != SIGTRAP) // by job control, until SIGCONT
        ptrace(PTRACE_LISTEN, pid, NULL, NULL);
    else
        ptrace(PTRACE_CONT, pid, NULL, event ? 0L : number);
}

/* This is a thread because its end releases the processes that outlive the command, such as daemons. */
static void *trace(void *argument) {
    struct tracer *tracer = argument;
    if (ptrace(PTRACE_SEIZE, tracer->command, NULL, (long)TRACE_OPTIONS) != 0) {
        pk_error_set(
            tracer->err, PK_ERR_SYSTEM,
            "cannot follow the command, as ptrace is refused: %s; kernel.yama.ptrace_scope must be 0 "
            "or 1, and a container may need --cap-add=SYS_PTRACE",
            strerror(errno));
        tracer->has_failed = true;
        kill(tracer->command, SIGKILL);
    }
    pk_os_close(tracer->gate);
    for (;;) {
        pid_t pid = waitpid(-1, &tracer->wait_status, __WALL);
        if (pid < 0 && errno == EINTR) continue;
        if (pid > 0 && WIFSTOPPED(tracer->wait_status))
            resume(tracer, pid, tracer->wait_status);
        else if (pid < 0 || pid == tracer->command)
            break;
    }
    pthread_kill(tracer->waiter, TRACER_IS_DONE);
    return NULL;
}

static _Noreturn void become_command(const struct pk_os_command *command, const int gate[2],
                                     const sigset_t *mask) {
    char byte;
    pk_os_close(gate[1]);
    pk_os_read(gate[0], &byte, 1);
    for (size_t i = 0; i < command->n_settings; i++) putenv((char *)command->settings[i]);
    if (command->prints_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    char **words = calloc(command->n_words + 1, sizeof *words);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
    if (words) execvp(command->words[0], memcpy(words, command->words, command->n_words * sizeof *words));
    _exit(NOT_FOUND_STATUS);
}

/* Returns whether the user pressed Ctrl-C. */
static bool pass_signals_on(pid_t command, const sigset_t *awaited) {
    bool got_interrupt = false;
    for (siginfo_t received;;) {
        if (sigwaitinfo(awaited, &received) < 0) continue;
        if (received.si_signo == TRACER_IS_DONE) return got_interrupt;
        got_interrupt |= received.si_signo == SIGINT;
        if (received.si_code != SI_KERNEL) kill(command, received.si_signo); // a terminal tells the group
    }
}

static bool start(struct tracer *tracer, const struct pk_os_command *command, const sigset_t *mask,
                  pthread_t *thread) {
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0) return false;
    tracer->gate = gate[1];
    tracer->command = fork();
    if (tracer->command == 0) become_command(command, gate, mask);
    int failure = tracer->command < 0 ? errno : pthread_create(thread, NULL, trace, tracer);
    pk_os_close(gate[0]);
    if (tracer->command > 0 && !failure) return true;
    if (tracer->command > 0) {
        kill(tracer->command, SIGKILL);
        waitpid(tracer->command, NULL, 0);
    }
    pk_os_close(gate[1]);
    errno = failure;
    return false;
}

bool pk_intercept(const struct pk_os_command *command, pk_exec_fn *on_exec, void *context,
                  struct pk_os_exit *exit, struct pk_error *err) {
    struct tracer tracer = {.on_exec = on_exec, .context = context, .waiter = pthread_self(), .err = err};
    sigset_t awaited, original_mask;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGHUP);
    sigaddset(&awaited, TRACER_IS_DONE);
    signal(SIGCHLD, SIG_DFL); // where it is ignored, the command's status is lost
    pthread_sigmask(SIG_BLOCK, &awaited, &original_mask);

    pthread_t thread;
    bool has_started = start(&tracer, command, &original_mask, &thread);
    *exit = (struct pk_os_exit){.status = NOT_FOUND_STATUS};
    if (has_started) {
        bool got_interrupt = pass_signals_on(tracer.command, &awaited);
        pthread_join(thread, NULL);
        int status = tracer.wait_status;
        exit->status = WIFEXITED(status) ? WEXITSTATUS(status) : PK_OS_SIGNAL_STATUS + WTERMSIG(status);
        exit->was_interrupted = got_interrupt && exit->status == PK_OS_SIGNAL_STATUS + SIGINT;
    } else {
        pk_error_from_errno(err, command->words[0], "run");
    }
    pthread_sigmask(SIG_SETMASK, &original_mask, NULL);
    return has_started && !tracer.has_failed;
}
