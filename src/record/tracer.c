#include "record/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "record/lookahead.h"
#include "record/mappings.h"
#include "record/proc.h"
#include "record/repair.h"

enum {
    DEFAULT_FREQUENCY = 1000,
    DEFAULT_TIMER_FREQUENCY = 4000,
    DEFAULT_DEPTH = 256,
    /* Stopped threads wait their turn, so with many the ticks go round. */
    MAX_STOPS_PER_TICK = 4,
    MAX_IDLE_CHECKS_PER_TICK = 16,
    MAX_REST_NS = 100000000,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

struct thread {
    pid_t tid, pid; /* `pid` is 0 until it is needed */
    bool was_running;
    uint64_t asked_at_ns;   /* when it was asked to stop, if it has yet to */
    uint64_t rest_until_ns; /* before which it is not asked again */
    uint64_t registers_hash;
    struct pk_repair repair;
};

struct pk_tracer {
    const struct pk_record_options *options;
    struct pk_record_result *result;
    struct pk_perf_writer *writer;
    struct pk_lookahead *lookahead; /* NULL for timer samples */
    uint32_t period_ns;
    struct pk_random random;
    size_t depth;
    bool has_started; /* until then the child is still the recorder's copy */
    PK_VEC(struct thread) threads;
    struct pk_map thread_by_tid; /* entries outlive their threads */
    size_t next_running, next_idle;
    struct pk_mappings mappings;
    struct pk_buffer scratch;
    struct pk_shadow memory;
};

uint64_t pk_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct thread *find_thread(const struct pk_tracer *tracer, pid_t tid) {
    uint64_t index = pk_map_get(&tracer->thread_by_tid, (uint64_t)tid) - 1;
    return index < tracer->threads.count && tracer->threads.items[index].tid == tid
               ? &tracer->threads.items[index]
               : NULL;
}

static struct thread *add_thread(struct pk_tracer *tracer, pid_t tid) {
    if (!pk_vec_push(&tracer->threads, (struct thread){.tid = tid, .was_running = true})) return NULL;
    if (pk_map_put(&tracer->thread_by_tid, (uint64_t)tid, tracer->threads.count))
        return find_thread(tracer, tid);
    tracer->threads.count--;
    return NULL;
}

static void remove_thread(struct pk_tracer *tracer, pid_t tid) {
    struct thread *thread = find_thread(tracer, tid);
    if (!thread) return;
    *thread = tracer->threads.items[--tracer->threads.count];
    pk_map_probe(&tracer->thread_by_tid, (uint64_t)thread->tid)->value =
        (uint64_t)(thread - tracer->threads.items) + 1;
}

static bool fail_forbidden(struct pk_tracer *tracer, const char *call, struct pk_error *err) {
    const char *reason = strerror(errno);
    struct pk_str status = pk_proc_read(&tracer->scratch, getpid(), "status");
    const char *remedy =
        "set the sysctl kernel.yama.ptrace_scope to 1 or 0, or turn off the SELinux boolean deny_ptrace";
    if (status.len == 0)
        remedy = "mount /proc";
    else if (!pk_str_contains(status, PK_STR("TracerPid:\t0\n")))
        remedy = "a debugger or another recorder is tracing this one, and a process can have only one";
    else if (!pk_str_contains(status, PK_STR("Seccomp:\t0\n")))
        remedy =
            "a seccomp filter is in force: allow ptrace and process_vm_readv in it (for Docker, run with "
            "--cap-add=SYS_PTRACE), and see that the sysctl kernel.yama.ptrace_scope is at most 1";
    return pk_fail(err, PK_ERR_UNSUPPORTED, "the system forbids tracing the command (%s: %s); %s", call,
                   reason, remedy);
}

static bool seize(struct pk_tracer *tracer, pid_t pid, struct pk_error *err) {
    const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                         PTRACE_O_TRACESYSGOOD;
    if (pk_proc_read(&tracer->scratch, pid, "stat").len == 0)
        return fail_forbidden(tracer, "reading /proc", err);
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) != 0) return fail_forbidden(tracer, "ptrace", err);
    char byte; // the child is a copy of this process, so it has the options at the same address
    pk_shadow_start(&tracer->memory, pid);
    if (!pk_shadow_read(&tracer->memory, (uintptr_t)tracer->options, &byte, 1))
        return fail_forbidden(tracer, "process_vm_readv", err);
    return add_thread(tracer, pid) || pk_fail_nomem(err);
}

struct pk_tracer *pk_tracer_open(pid_t pid, const struct pk_record_options *options,
                                 struct pk_perf_writer *writer, struct pk_record_result *result,
                                 struct pk_error *err) {
    struct pk_tracer *tracer = calloc(1, sizeof *tracer);
    if (!tracer) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    bool is_timer = result->method == PK_RECORD_TIMER;
    unsigned frequency = options->frequency;
    if (!frequency) frequency = is_timer ? DEFAULT_TIMER_FREQUENCY : DEFAULT_FREQUENCY;
    tracer->options = options;
    tracer->result = result;
    tracer->writer = tracer->mappings.writer = writer;
    tracer->period_ns = 1000000000 / frequency;
    pk_random_init(&tracer->random, (uint32_t)pid);
    tracer->depth = options->depth ? options->depth : DEFAULT_DEPTH;
    if (!is_timer) tracer->lookahead = pk_lookahead_open(&tracer->memory, err);
    if ((!is_timer && !tracer->lookahead) || !seize(tracer, pid, err)) {
        pk_tracer_close(tracer);
        return NULL;
    }
    struct perf_event_attr event = pk_perf_clock_event(frequency, options->call_stacks, !is_timer);
    pk_perf_put_header(writer, &event);
    return tracer;
}

void pk_tracer_close(struct pk_tracer *tracer) {
    if (!tracer) return;
    pk_lookahead_close(tracer->lookahead);
    pk_vec_deinit(&tracer->threads);
    pk_map_deinit(&tracer->thread_by_tid);
    pk_mappings_deinit(&tracer->mappings);
    pk_buffer_deinit(&tracer->scratch);
    free(tracer);
}

/* Threads that were not running are looked at a few at a time, so that thousands of them cost little. */
static void find_woken_threads(struct pk_tracer *tracer) {
    size_t n_checked = 0;
    for (size_t i = 0; i < tracer->threads.count && n_checked < MAX_IDLE_CHECKS_PER_TICK; i++) {
        struct thread *thread = &tracer->threads.items[tracer->next_idle++ % tracer->threads.count];
        n_checked += !thread->was_running;
        thread->was_running = true; // to be checked, just before it is stopped
    }
}

uint64_t pk_tracer_tick(struct pk_tracer *tracer, uint64_t now_ns) {
    find_woken_threads(tracer);
    size_t n_stops = 0;
    for (size_t i = 0; tracer->has_started && i < tracer->threads.count && n_stops < MAX_STOPS_PER_TICK;
         i++) {
        struct thread *thread = &tracer->threads.items[tracer->next_running++ % tracer->threads.count];
        if (!thread->was_running || thread->asked_at_ns || now_ns < thread->rest_until_ns ||
            thread->repair.stage != PK_REPAIR_IDLE)
            continue;
        thread->was_running = pk_proc_is_running(&tracer->scratch, thread->tid);
        if (!thread->was_running || ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) != 0) continue;
        thread->asked_at_ns = now_ns;
        n_stops++;
    }
    // The jitter keeps the ticks from falling into step with a loop of the program's.
    return now_ns + tracer->period_ns / 2 + pk_random_below(&tracer->random, tracer->period_ns);
}

static bool write_sample(struct pk_tracer *tracer, struct thread *thread, const struct pk_perf_sample *sample,
                         bool code_changed) {
    uint64_t now_ns = pk_monotonic_ns();
    if (!thread->pid) thread->pid = pk_proc_process_of(&tracer->scratch, thread->tid);
    if (!pk_mappings_explain(&tracer->mappings, thread->pid, thread->tid, sample, code_changed, now_ns))
        return false;
    pk_perf_put_sample(tracer->writer, (uint32_t)thread->pid, (uint32_t)thread->tid, now_ns, sample);
    return true;
}

static bool take_timer_sample(struct pk_tracer *tracer, struct thread *thread,
                              const struct user_regs_struct *registers) {
    uint64_t frames[PK_RECORD_MAX_FRAMES] = {registers->rip};
    struct pk_perf_sample sample = {.ip = registers->rip, .frames = frames, .n_frames = 1};
    pk_shadow_start(&tracer->memory, thread->tid);
    if (tracer->options->call_stacks)
        sample.n_frames += pk_shadow_walk_frames(&tracer->memory, registers->rbp, registers->rsp, frames + 1,
                                                 PK_RECORD_MAX_FRAMES - 1);
    return write_sample(tracer, thread, &sample, false);
}

static bool take_branch_sample(struct pk_tracer *tracer, struct thread *thread,
                               const struct user_regs_struct *registers) {
    // A timer mostly finds a thread at slow instructions. Passing over some branches forgets where that was.
    const struct pk_lookahead_request request = {
        .tid = thread->tid,
        .registers = registers,
        .n_skipped = pk_random_below(&tracer->random, DEFAULT_DEPTH),
        .depth = tracer->depth,
        .call_stack = tracer->options->call_stacks,
    };
    struct pk_lookahead_result found;
    pk_look_ahead(tracer->lookahead, &request, &found);
    if (found.is_blocked) {
        tracer->result->n_blocked++;
        memcpy(tracer->result->blocking_instruction, found.obstacle.text, sizeof found.obstacle.text);
    }
    // llvm-profgen refuses a recording if its first sample has no branches.
    return found.sample.n_branches == 0 || write_sample(tracer, thread, &found.sample, found.code_changed);
}

static bool handle_interruption(struct pk_tracer *tracer, struct thread *thread) {
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) != 0) return true; // it was killed meanwhile
    if ((long long)registers.orig_rax >= 0) { // the kernel's time is not the program's
        pk_repair_start(&thread->repair, thread->tid, &registers);
        return true;
    }
    // On a busy machine a thread may not have had a processor since its last sample.
    uint64_t hash = pk_hash_bytes(&registers, sizeof registers);
    if (!thread->asked_at_ns || hash == thread->registers_hash) return true;
    thread->registers_hash = hash;
    return tracer->lookahead ? take_branch_sample(tracer, thread, &registers)
                             : take_timer_sample(tracer, thread, &registers);
}

static void handle_signal(struct pk_tracer *tracer, struct thread *thread, int number) {
    if (number == SIGPIPE || number == SIGXFSZ) return; // the call raised it, and would do so again
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) == 0 && (long long)registers.orig_rax >= 0 &&
        pk_proc_ignores(&tracer->scratch, thread->tid, number))
        pk_repair_start(&thread->repair, thread->tid, &registers);
}

/* Whichever thread calls exec, it comes out as the process's first, and the only one. */
static bool handle_exec(struct pk_tracer *tracer, pid_t pid) {
    unsigned long former_tid;
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid) == 0 && (pid_t)former_tid != pid)
        remove_thread(tracer, (pid_t)former_tid);
    tracer->has_started = true;
    pk_mappings_forget(&tracer->mappings, pid);
    return pk_mappings_explain(&tracer->mappings, pid, pid, NULL, true, pk_monotonic_ns());
}

bool pk_is_job_stop(int wait_status, bool is_traced) {
    if (!WIFSTOPPED(wait_status)) return false;
    return !is_traced || (wait_status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(wait_status) != SIGTRAP);
}

/* Leaves the thread alone for twice as long as it may have been held up, which bounds the slowdown at any
 * rate and on any machine. */
static void start_rest(struct thread *thread) {
    if (!thread->asked_at_ns) return;
    uint64_t now_ns = pk_monotonic_ns();
    thread->rest_until_ns = now_ns + PK_MIN(2 * (now_ns - thread->asked_at_ns), MAX_REST_NS);
    thread->asked_at_ns = 0; // a stop of any kind answers the request
}

bool pk_tracer_handle(struct pk_tracer *tracer, pid_t tid, int wait_status) {
    if (!WIFSTOPPED(wait_status)) {
        remove_thread(tracer, tid);
        pk_mappings_forget(&tracer->mappings, tid);
        return true;
    }
    int event = wait_status >> 16, signal_number = WSTOPSIG(wait_status);
    bool is_job_stop = pk_is_job_stop(wait_status, true);
    long passed_on = event == 0 && signal_number != SYSTEM_CALL_STOP ? signal_number : 0;
    bool ok = event != PTRACE_EVENT_EXEC || handle_exec(tracer, tid);

    struct thread *thread = find_thread(tracer, tid);
    if (!thread) thread = add_thread(tracer, tid);
    if (thread) {
        if (event == PTRACE_EVENT_EXEC) thread->repair.stage = PK_REPAIR_IDLE;
        if (thread->repair.stage != PK_REPAIR_IDLE)
            pk_repair_advance(&thread->repair, tid, signal_number == SYSTEM_CALL_STOP);
        if (event == PTRACE_EVENT_STOP && !is_job_stop) ok = handle_interruption(tracer, thread);
        if (passed_on) handle_signal(tracer, thread, signal_number);
    }
    bool is_repairing = thread && thread->repair.stage != PK_REPAIR_IDLE;
    ptrace(is_job_stop ? PTRACE_LISTEN : is_repairing ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, passed_on);
    if (thread) start_rest(thread);
    return ok && thread;
}
