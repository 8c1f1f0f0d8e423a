/* Picks a way to take samples, and runs it until the command ends. */
#include "record/record.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "os/clock.h"
#include "os/signals.h"
#include "record/command.h"
#include "record/counters.h"
#include "record/tracer.h"

enum {
    DRAIN_EVERY_NS = 10000000,
    FLUSH_EVERY_NS = 50000000, // what a killed recorder loses at most
};

struct session {
    const struct pk_record_options *options;
    struct pk_record_result *result;
    struct pk_command command;
    struct pk_perf_writer writer;
    struct pk_counters counters;
    struct pk_tracer *tracer; /* NULL while the kernel takes the samples */
    uint64_t drained_at_ns;
    bool has_failed;
    struct pk_error *err;
};

static bool open_sampler(struct session *s) {
    enum pk_record_method asked = s->options->method;
    s->result->method = asked == PK_RECORD_AUTO ? PK_RECORD_HARDWARE : asked;
    if (asked != PK_RECORD_SOFTWARE) {
        if (pk_counters_open(&s->counters, s->command.pid, s->result->method, s->options, s->err)) {
            pk_perf_put_header(&s->writer, &s->counters.event);
            return true;
        }
        if (asked == PK_RECORD_HARDWARE) return false;
    }
    if (asked != PK_RECORD_TIMER) s->result->method = PK_RECORD_SOFTWARE;
    s->tracer = pk_tracer_open(s->command.pid, s->options, &s->writer, s->result, s->err);
    return s->tracer != NULL;
}

static uint64_t next_collection_ns(const struct session *s) {
    if (s->has_failed) return UINT64_MAX;
    return s->tracer ? pk_tracer_next_tick_ns(s->tracer) : s->drained_at_ns + DRAIN_EVERY_NS;
}

static void collect_samples(struct session *s, uint64_t now_ns) {
    if (s->tracer) {
        pk_tracer_tick(s->tracer, now_ns);
    } else {
        pk_counters_drain(&s->counters, &s->writer);
        s->drained_at_ns = now_ns;
    }
}

/* A command that cannot be started must not cost an older recording. */
static void flush(struct session *s) {
    if (s->has_failed)
        s->writer.records.size = 0;
    else if (pk_command_has_started(&s->command))
        s->has_failed = !pk_perf_writer_flush(&s->writer, s->err);
}

/* False if there was no news. */
static bool attend_to_child(struct session *s) {
    int status;
    pid_t pid = waitpid(-1, &status, __WALL | WNOHANG | (s->tracer ? 0 : WUNTRACED | WCONTINUED));
    if (pid <= 0) return false;
    bool is_out_of_memory = s->tracer && !pk_tracer_handle(s->tracer, pid, status);
    if (is_out_of_memory && !s->has_failed) {
        (void)pk_fail_nomem(s->err);
        s->has_failed = true;
    }
    if (pid == s->command.pid) {
        pk_command_note_stop(&s->command, pk_is_job_stop(status, s->tracer != NULL) ? WSTOPSIG(status) : 0);
        s->result->has_run = WIFEXITED(status) || WIFSIGNALED(status);
        s->result->wait_status = status;
    }
    return true;
}

static void run_until_command_ends(struct session *s) {
    uint64_t flush_at_ns = 0;
    bool may_have_news = false;
    while (!s->result->has_run) {
        uint64_t now_ns = (uint64_t)pk_os_now_ns();
        if (now_ns >= flush_at_ns) {
            flush(s);
            flush_at_ns = now_ns + FLUSH_EVERY_NS;
            may_have_news |= pk_command_await(&s->command, 0); // signals, even if children are never quiet
        }
        if (now_ns >= next_collection_ns(s)) collect_samples(s, now_ns);
        uint64_t wake_at_ns = PK_MIN(next_collection_ns(s), flush_at_ns);
        if (may_have_news)
            may_have_news = attend_to_child(s);
        else
            may_have_news = pk_command_await(&s->command, wake_at_ns - now_ns);
    }
    if (!s->tracer) collect_samples(s, 0);
    flush(s);
}

static bool record_command(struct session *s) {
    if (!pk_command_prepare(&s->command, s->options->command, s->err)) return false;
    if (!open_sampler(s)) {
        pk_command_cancel(&s->command);
        return false;
    }
    pk_command_release(&s->command);
    run_until_command_ends(s);

    s->result->n_samples = s->writer.n_samples;
    s->result->n_lost = s->counters.n_lost;
    s->result->size_bytes = s->writer.size_bytes;
    s->result->exec_failure = s->command.exec_failure;
    if (!s->command.exec_failure) return !s->has_failed;
    s->result->has_run = false;
    return pk_fail(s->err, PK_ERR_IO, "%s: cannot run: %s", s->options->command[0],
                   strerror(s->command.exec_failure));
}

bool pk_record(const struct pk_record_options *options, struct pk_record_result *result,
               struct pk_error *err) {
    *result = (struct pk_record_result){0};
    struct session s = {.options = options, .result = result, .err = err};
    bool ok = pk_perf_writer_open(&s.writer, options->output, err);
    if (ok) ok = record_command(&s);
    pk_tracer_close(s.tracer);
    pk_counters_close(&s.counters);
    if (!pk_perf_writer_close(&s.writer) && ok) return pk_fail_errno(err, options->output, "write");
    return ok;
}

int pk_record_end_like_command(const struct pk_record_result *result) {
    if (WIFEXITED(result->wait_status)) return WEXITSTATUS(result->wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // the command's core dump is the one that matters
    pk_os_die_by_signal(WTERMSIG(result->wait_status));
}
