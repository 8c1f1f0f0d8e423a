#include "record/tracer.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"
#include "os/clock.h"
#include "record/alarm.h"
#include "record/lookahead.h"
#include "record/mappings.h"
#include "record/proc.h"
#include "record/repair.h"

enum {
    DEFAULT_FREQUENCY = 1000,
    DEFAULT_TIMER_FREQUENCY = 4000,
    /* Most of a sample's cost is in stopping the thread and fetching its pages, so four times the branches
     * cost only twice the time. */
    DEFAULT_DEPTH = 1024,
    MAX_SKIPPED_BRANCHES = 256,
    /* Stopped threads wait their turn, so with many the ticks go round. */
    MAX_STOPS_PER_TICK = 4,
    MAX_IDLE_CHECKS_PER_TICK = 16,
    /* A thread runs this many times as long as a sample held it up, and the recorder rests this many times as
     * long as it works. Together they bound the slowdown at any frequency, with any number of threads. */
    REST_PER_WORK = 3,
    /* The recorder's, unless a frequency is asked for. On a busy machine a thread is mostly held up by
     * waiting for a processor, so a longer rest for that would only lose samples. */
    DEFAULT_REST_PER_WORK = 10,
    MAX_REST_NS = 100000000,
    /* Once alarms take the samples, ticks only look for threads that have none yet, which is not urgent. */
    SEARCH_EVERY_NS = 1000000,
    SEARCH_IDLE_EVERY_NS = 5000000,
    MAX_THREADS_FOR_IDLE_ALARMS = 256, // with more, the descriptors are kept for those that run
    LOST_ALARM_NS = 20000000, // a signal that has not come by then was blocked after the alarm was set
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

struct thread {
    pid_t tid, pid; /* `pid` is 0 until it is needed */
    bool was_running;
    struct pk_alarm alarm;
    uint64_t alarm_delay_ns;
    uint64_t rest_until_ns; /* before which no tick asks it to stop */
    /* For a thread that can have no alarm, and is interrupted instead. */
    uint64_t asked_at_ns; /* when it was asked to stop, if it has yet to */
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
    bool has_alarms;  /* the system has granted one */
    bool has_started; /* until then the child is still the recorder's copy */
    PK_VEC(struct thread) threads;
    struct pk_map thread_by_tid; /* entries outlive their threads */
    size_t next_running, next_idle;
    uint64_t earliest_tick_ns;   /* the end of the recorder's own rest */
    uint64_t wanted_tick_ns;     /* when a thread will next need a tick */
    uint64_t work_since_tick_ns; /* the recorder's processor time for samples that ticks asked for */
    struct pk_mappings mappings;
    struct pk_buffer scratch;
    struct pk_shadow memory;
};

static struct thread *find_thread(const struct pk_tracer *tracer, pid_t tid) {
    uint64_t index = pk_map_get(&tracer->thread_by_tid, (uint64_t)tid) - 1;
    if (index >= tracer->threads.count) return NULL;
    struct thread *thread = &tracer->threads.items[index];
    return thread->tid == tid ? thread : NULL;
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
    pk_alarm_close(&thread->alarm);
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
    if (!add_thread(tracer, pid)) return pk_fail_nomem(err);
    return true;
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
    tracer->period_ns = (uint32_t)(PK_NS_PER_SECOND / frequency);
    pk_random_init(&tracer->random, (uint32_t)pid);
    tracer->depth = options->depth ? options->depth : DEFAULT_DEPTH;
    if (!is_timer) tracer->lookahead = pk_lookahead_open(&tracer->memory, err);
    bool is_ready = is_timer || tracer->lookahead;
    if (!is_ready || !seize(tracer, pid, err)) {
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
    for (size_t i = 0; i < tracer->threads.count; i++) pk_alarm_close(&tracer->threads.items[i].alarm);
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

/* The jitter keeps the samples from falling into step with a loop of the program's. */
static uint64_t draw_period_ns(struct pk_tracer *tracer) {
    return tracer->period_ns / 2 + pk_random_below(&tracer->random, tracer->period_ns);
}

static uint64_t rest_after_hold_ns(uint64_t hold_ns) {
    return PK_MIN(REST_PER_WORK * hold_ns, MAX_REST_NS);
}

static uint64_t rest_after_work_ns(const struct pk_tracer *tracer, uint64_t work_ns) {
    uint64_t rest_per_work = tracer->options->frequency ? REST_PER_WORK : DEFAULT_REST_PER_WORK;
    return PK_MIN(rest_per_work * work_ns, MAX_REST_NS);
}

static bool set_alarm(struct pk_tracer *tracer, struct thread *thread, uint64_t delay_ns) {
    if (thread->alarm.is_refused) return false;
    struct pk_proc_signals signals = pk_proc_signals(&tracer->scratch, thread->tid);
    if (!pk_alarm_set(&thread->alarm, thread->tid, signals, !thread->was_running, delay_ns)) return false;
    tracer->has_alarms = true;
    return true;
}

/* With an alarm, an idle thread need not be looked at again. */
static void leave_idle(struct pk_tracer *tracer, struct thread *thread, uint64_t now_ns) {
    if (!tracer->has_alarms) return;
    if (tracer->threads.count <= MAX_THREADS_FOR_IDLE_ALARMS)
        set_alarm(tracer, thread, thread->alarm_delay_ns);
    thread->rest_until_ns = now_ns + SEARCH_IDLE_EVERY_NS;
}

/* Whether nothing is under way that will lead to the thread's next sample. */
static bool needs_request(const struct thread *thread, uint64_t now_ns) {
    if (thread->asked_at_ns || now_ns < thread->rest_until_ns) return false;
    if (thread->repair.stage != PK_REPAIR_IDLE) return false;
    if (!thread->alarm.is_set) return true;
    uint64_t rang_at_ns = pk_alarm_rang_at_ns(&thread->alarm);
    return rang_at_ns && now_ns > rang_at_ns + LOST_ALARM_NS;
}

static uint64_t own_processor_time_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)(used.tv_sec * PK_NS_PER_SECOND + used.tv_nsec);
}

static void want_tick_for(struct pk_tracer *tracer, const struct thread *thread) {
    if (!thread->alarm.is_set) tracer->wanted_tick_ns = PK_MIN(tracer->wanted_tick_ns, thread->rest_until_ns);
}

uint64_t pk_tracer_next_tick_ns(const struct pk_tracer *tracer) {
    return PK_MAX(tracer->earliest_tick_ns, tracer->wanted_tick_ns);
}

void pk_tracer_tick(struct pk_tracer *tracer, uint64_t now_ns) {
    uint64_t busy_ns = own_processor_time_ns();
    find_woken_threads(tracer);
    size_t n_threads = tracer->has_started ? tracer->threads.count : 0, n_stops = 0;
    for (size_t i = 0; i < n_threads && n_stops < MAX_STOPS_PER_TICK; i++) {
        struct thread *thread = &tracer->threads.items[tracer->next_running++ % n_threads];
        if (!thread->was_running || !needs_request(thread, now_ns)) continue;
        // Before its first alarm, it may have run for a part of a period already.
        if (!thread->alarm_delay_ns) thread->alarm_delay_ns = draw_period_ns(tracer) / 2;
        thread->was_running = pk_proc_is_running(&tracer->scratch, thread->tid);
        if (!thread->was_running) {
            leave_idle(tracer, thread, now_ns);
            continue;
        }
        if (set_alarm(tracer, thread, thread->alarm_delay_ns)) continue;
        if (ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) != 0) continue;
        thread->asked_at_ns = now_ns;
        n_stops++;
    }
    uint64_t work_ns = tracer->work_since_tick_ns + own_processor_time_ns() - busy_ns;
    uint64_t rest_ns = rest_after_work_ns(tracer, work_ns), period_ns = draw_period_ns(tracer);
    tracer->work_since_tick_ns = 0;
    if (tracer->has_alarms) period_ns = PK_MAX(period_ns, SEARCH_EVERY_NS);
    tracer->earliest_tick_ns = now_ns + PK_MAX(period_ns, rest_ns);
    tracer->wanted_tick_ns = now_ns + LOST_ALARM_NS;
    for (size_t i = 0; i < tracer->threads.count; i++) want_tick_for(tracer, &tracer->threads.items[i]);
}

static bool write_sample(struct pk_tracer *tracer, struct thread *thread, const struct pk_perf_sample *sample,
                         bool code_changed) {
    uint64_t now_ns = (uint64_t)pk_os_now_ns();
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
        .n_skipped = pk_random_below(&tracer->random, MAX_SKIPPED_BRANCHES),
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
    if (found.sample.n_branches == 0) return true;
    return write_sample(tracer, thread, &found.sample, found.code_changed);
}

static bool take_sample(struct pk_tracer *tracer, struct thread *thread,
                        const struct user_regs_struct *registers) {
    if (tracer->lookahead) return take_branch_sample(tracer, thread, registers);
    return take_timer_sample(tracer, thread, registers);
}

/* Reads the registers at a stop that the thread would not have had without the recorder. Returns false if it
 * has been killed, or is leaving a system call, which is then repaired. */
static bool is_in_own_code(struct thread *thread, struct user_regs_struct *registers) {
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, registers) != 0) return false;
    if ((long long)registers->orig_rax < 0) return true;
    pk_repair_start(&thread->repair, thread->tid, registers);
    return false;
}

static bool handle_interruption(struct pk_tracer *tracer, struct thread *thread) {
    struct user_regs_struct registers;
    if (!is_in_own_code(thread, &registers) || !thread->asked_at_ns) return true;
    // On a busy machine a thread may not have had a processor since its last sample.
    uint64_t hash = pk_hash_bytes(&registers, sizeof registers);
    if (hash == thread->registers_hash) return true;
    thread->registers_hash = hash;
    uint64_t busy_ns = own_processor_time_ns();
    bool ok = take_sample(tracer, thread, &registers);
    tracer->work_since_tick_ns += own_processor_time_ns() - busy_ns;
    return ok;
}

/* The next sample waits for two rests. One lasts in proportion to how long this one held the thread up, on
 * the clock. The other is processor time that the thread must use, in proportion to what the recorder has
 * used, so that many threads on few processors do not keep the recorder busy. */
static void plan_next_alarm(struct pk_tracer *tracer, struct thread *thread, uint64_t rang_at_ns,
                            uint64_t work_ns) {
    uint64_t now_ns = (uint64_t)pk_os_now_ns(), period_ns = draw_period_ns(tracer);
    uint64_t rest_ns = rest_after_hold_ns(now_ns - rang_at_ns);
    thread->alarm.is_set = false;
    thread->was_running = true;
    thread->alarm_delay_ns = PK_MAX(period_ns, rest_after_work_ns(tracer, work_ns));
    if (rest_ns <= thread->alarm_delay_ns + tracer->period_ns)
        set_alarm(tracer, thread, PK_MAX(thread->alarm_delay_ns, rest_ns));
    else
        thread->rest_until_ns = now_ns + rest_ns - thread->alarm_delay_ns; // then a tick sets it
}

/* The signal finds the thread in a system call only if it was blocked until that call. */
static bool handle_alarm(struct pk_tracer *tracer, struct thread *thread) {
    struct user_regs_struct registers;
    bool ok = true;
    uint64_t busy_ns = own_processor_time_ns();
    if (is_in_own_code(thread, &registers)) ok = take_sample(tracer, thread, &registers);
    uint64_t work_ns = own_processor_time_ns() - busy_ns;
    uint64_t rang_at_ns = pk_alarm_rang_at_ns(&thread->alarm);
    if (rang_at_ns) plan_next_alarm(tracer, thread, rang_at_ns, work_ns); // else a tick has set it again
    return ok;
}

/* The kernel delivers even ignored signals to a traced thread, and they disturb its system calls. */
static void handle_signal(struct pk_tracer *tracer, struct thread *thread, int number) {
    if (number == SIGPIPE || number == SIGXFSZ) return; // the call raised it, and would do so again
    // A JVM takes thousands of faults in a second, so first a quick look at whether there is a call.
    if (ptrace(PTRACE_PEEKUSER, thread->tid, offsetof(struct user_regs_struct, orig_rax), NULL) < 0) return;
    if (!pk_proc_ignores(&tracer->scratch, thread->tid, number)) return;
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) == 0)
        pk_repair_start(&thread->repair, thread->tid, &registers);
}

/* Whichever thread calls exec, it comes out as the process's first, and the only one. */
static bool handle_exec(struct pk_tracer *tracer, pid_t pid) {
    unsigned long former_tid;
    if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid) == 0 && (pid_t)former_tid != pid)
        remove_thread(tracer, (pid_t)former_tid);
    tracer->has_started = true;
    pk_mappings_forget(&tracer->mappings, pid);
    return pk_mappings_explain(&tracer->mappings, pid, pid, NULL, true, (uint64_t)pk_os_now_ns());
}

bool pk_is_job_stop(int wait_status, bool is_traced) {
    if (!WIFSTOPPED(wait_status)) return false;
    return !is_traced || (wait_status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(wait_status) != SIGTRAP);
}

static void start_rest(struct thread *thread) {
    if (!thread->asked_at_ns) return;
    uint64_t now_ns = (uint64_t)pk_os_now_ns();
    thread->rest_until_ns = now_ns + rest_after_hold_ns(now_ns - thread->asked_at_ns);
    thread->asked_at_ns = 0; // a stop of any kind answers the request
}

/* Why a thread has stopped. */
struct stop {
    int event; /* a PTRACE_EVENT_*, or 0 */
    bool is_job_stop, is_system_call, is_alarm;
    int passed_on; /* the program's own signal, or 0 */
};

static struct stop classify_stop(pid_t tid, int wait_status) {
    int number = WSTOPSIG(wait_status);
    struct stop stop = {.event = wait_status >> 16,
                        .is_job_stop = pk_is_job_stop(wait_status, true),
                        .is_system_call = number == SYSTEM_CALL_STOP};
    if (stop.event || stop.is_system_call) return stop;
    stop.is_alarm = pk_alarm_sent(tid, number);
    if (!stop.is_alarm) stop.passed_on = number;
    return stop;
}

static bool handle_stop(struct pk_tracer *tracer, struct thread *thread, struct stop stop) {
    if (stop.event == PTRACE_EVENT_EXEC) {
        thread->repair.stage = PK_REPAIR_IDLE;
        pk_alarm_close(&thread->alarm); // its signal may not be harmless to the new program
    }
    if (thread->repair.stage != PK_REPAIR_IDLE)
        pk_repair_advance(&thread->repair, thread->tid, stop.is_system_call);
    if (stop.is_alarm) return handle_alarm(tracer, thread);
    if (stop.event == PTRACE_EVENT_STOP && !stop.is_job_stop) return handle_interruption(tracer, thread);
    if (stop.passed_on) handle_signal(tracer, thread, stop.passed_on);
    return true;
}

bool pk_tracer_handle(struct pk_tracer *tracer, pid_t tid, int wait_status) {
    if (!WIFSTOPPED(wait_status)) {
        remove_thread(tracer, tid);
        pk_mappings_forget(&tracer->mappings, tid);
        return true;
    }
    struct stop stop = classify_stop(tid, wait_status);
    bool ok = true;
    if (stop.event == PTRACE_EVENT_EXEC) ok = handle_exec(tracer, tid);
    struct thread *thread = find_thread(tracer, tid);
    if (!thread) thread = add_thread(tracer, tid);
    if (thread && !handle_stop(tracer, thread, stop)) ok = false;

    bool is_repairing = thread && thread->repair.stage != PK_REPAIR_IDLE;
    if (stop.is_job_stop)
        ptrace(PTRACE_LISTEN, tid, NULL, NULL);
    else
        ptrace(is_repairing ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (long)stop.passed_on);
    if (!thread) return false;
    start_rest(thread);
    want_tick_for(tracer, thread);
    return ok;
}
