/* `merge --watch`: the flags, the command, and the signals that end the wait. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/commands/merge.h"
#include "cli/signals.h"
#include "merge/watch/watch.h"

enum {
    GRACE_MS = 5000, // for the command to end after a signal; a container is killed after ten seconds
    SIGNAL_STATUS = 128,
};

struct watch_flags {
    const char *directory;
    bool remove_inputs;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct watch_flags, field, __VA_ARGS__)
static const struct cli_flag watch_flags[] = {
    FLAG("watch", STRING, directory, .value_name = "DIR",
         .help = "Merge the files in DIR as they are finished, until a signal comes or the command after -- "
                 "exits"),
    FLAG("remove-inputs", BOOL, remove_inputs,
         .help = "With that: delete each file once its counts are safe in DIR/" PK_WATCH_STATE_NAME),
};
const struct cli_group cli_merge_watch_group =
    CLI_GROUP("Merging while programs run", watch_flags, struct watch_flags, NULL);

static const struct watch_flags *flags_of(const struct cli_merge *merge) {
    return cli_values(merge->args, &cli_merge_watch_group);
}

bool cli_merge_watches(const struct cli_merge *merge) {
    return flags_of(merge)->directory != NULL;
}

bool cli_merge_check_watch(const struct cli_merge *merge, struct pk_error *err) {
    static const char *const one_source = "it merges one directory; merge the result with other inputs later";
    static const char *const instr_only = "it merges only instrumentation profiles";
    static const struct {
        const char *flag, *reason;
    } refusals[] = {
        {"input-files", one_source},
        {"weighted-input", one_source},
        {"shard", "the inputs are not known in advance"},
        {"dump-input-file-list", "the inputs are not known in advance"},
        {"normalize", "it needs all the inputs at once"},
        {"supplement-instr-with-sample", "supplement the result instead"},
        {"sample", instr_only},
        {"gcc", instr_only},
    };
    const struct watch_flags *flags = flags_of(merge);
    const struct cli_args *args = merge->args;
    if (!flags->directory)
        return !flags->remove_inputs || pk_fail(err, PK_ERR_ARGUMENT, "--remove-inputs needs --watch DIR");
    if (!*flags->directory) return pk_fail(err, PK_ERR_ARGUMENT, "--watch needs a directory");
    for (size_t i = 0; i < PK_COUNT_OF(refusals); i++)
        if (cli_given(args, refusals[i].flag))
            return pk_fail(err, PK_ERR_ARGUMENT, "--%s cannot be used with --watch: %s", refusals[i].flag,
                           refusals[i].reason);
    if (args->operands.count && args->n_before_dashes > 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "%s: --watch takes no other inputs, and a command goes after --",
                       args->operands.items[0]);
    if (args->n_before_dashes == 0 && args->operands.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "no command follows --");
    if (strstr(merge->flags->output, PK_WATCH_STATE_NAME "/"))
        return pk_fail(err, PK_ERR_ARGUMENT, "the output cannot be in " PK_WATCH_STATE_NAME);
    return args->operands.count == 0 || strcmp(merge->flags->output, "-") != 0 ||
           pk_fail(err, PK_ERR_ARGUMENT, "the command has the standard output; name a file with -o");
}

/* Says at the start of a long job that its result could not be written. Opening a pipe would use it up. */
static bool check_output(const char *path, struct pk_error *err) {
    struct stat status;
    struct pk_output output;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return true;
    if (!pk_output_open(&output, path, err)) return false;
    pk_output_discard(&output);
    return true;
}

/* Call it once the directory exists. */
static bool check_files(const struct cli_merge *merge, struct pk_error *err) {
    const struct watch_flags *flags = flags_of(merge);
    const char *report = cli_merge_loss_report(merge);
    const char *baseline = flags->remove_inputs ? cli_merge_baseline_in(merge, flags->directory) : NULL;
    if (baseline)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: it would be removed before it is subtracted; move it out of %s", baseline,
                       flags->directory);
    if (report && cli_lies_in(report, flags->directory))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: a later run would take it for an input; write it outside %s", report,
                       flags->directory);
    return check_output(merge->flags->output, err) && (!report || check_output(report, err));
}

struct job {
    sigset_t awaited, original_mask;
    pid_t command; /* 0 if none is running */
    int status;
    bool is_over, got_interrupt;
    int64_t give_up_ms; /* 0 until a signal comes */
};

/* The signals stay blocked to the end, so that a second one cannot stop the output from being written. */
static void block_signals(struct job *job) {
    struct sigaction hang_up;
    sigemptyset(&job->awaited);
    sigaddset(&job->awaited, SIGINT);
    sigaddset(&job->awaited, SIGTERM);
    sigaddset(&job->awaited, SIGCHLD);
    if (sigaction(SIGHUP, NULL, &hang_up) != 0 || hang_up.sa_handler != SIG_IGN) // as under nohup
        sigaddset(&job->awaited, SIGHUP);
    signal(SIGCHLD, SIG_DFL); // where it is ignored, the command's status is lost
    sigset_t blocked = job->awaited;
    sigaddset(&blocked, SIGPIPE); // Ctrl-C also ends whatever reads the warnings
    sigprocmask(SIG_BLOCK, &blocked, &job->original_mask);
}

static bool start_command(struct job *job, const cli_strings *operands, struct pk_error *err) {
    if (operands->count == 0) return true;
    char **words = calloc(operands->count + 1, sizeof *words);
    posix_spawnattr_t attributes;
    if (!words || posix_spawnattr_init(&attributes) != 0) {
        free(words);
        return pk_fail_nomem(err);
    }
    memcpy(words, operands->items, operands->count * sizeof *words);
    posix_spawnattr_setsigmask(&attributes, &job->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(&job->command, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    free(words);
    if (!failure) return true;
    job->status = failure == ENOENT ? 127 : 126; // as shells do
    errno = failure;
    return pk_fail_errno(err, operands->items[0], "run");
}

static void handle_signal(struct job *job, const siginfo_t *received) {
    int status;
    if (received->si_signo == SIGCHLD) {
        if (!job->command || waitpid(job->command, &status, WNOHANG) != job->command) return;
        job->status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status);
        job->is_over = true;
    } else if (job->command) {
        bool is_ctrl_c = received->si_signo == SIGINT && received->si_code == SI_KERNEL;
        if (!is_ctrl_c) kill(job->command, received->si_signo); // the terminal tells the whole group
        job->got_interrupt |= received->si_signo == SIGINT;
        job->status = SIGNAL_STATUS + received->si_signo;
        if (!job->give_up_ms) job->give_up_ms = pk_watch_now_ms() + GRACE_MS;
    } else {
        job->is_over = true;
    }
}

static void wait_for(struct job *job, int64_t duration_ms) {
    for (int64_t wake_ms = pk_watch_now_ms() + duration_ms; !job->is_over;) {
        int64_t left_ms = (job->give_up_ms ? job->give_up_ms : wake_ms) - pk_watch_now_ms();
        if (left_ms <= 0) break;
        siginfo_t received;
        struct timespec timeout = {left_ms / 1000, left_ms % 1000 * 1000000};
        if (sigtimedwait(&job->awaited, &received, &timeout) > 0) handle_signal(job, &received);
    }
    if (job->is_over || !job->give_up_ms) return;
    cli_warning("the command is still running %d seconds after the signal; finishing without it",
                GRACE_MS / 1000);
    job->is_over = true;
}

/* A problem such as a full disk may pass, and is no reason to stop the command. */
static void watch_until_over(struct pk_watch *watch, struct job *job) {
    struct pk_error problem, last = {0};
    while (!job->is_over) {
        int64_t delay_ms;
        if (pk_watch_poll(watch, &delay_ms, &problem)) {
            last.message[0] = '\0';
        } else if (strcmp(problem.message, last.message) != 0) {
            cli_warning("%s; nothing is lost, and it will be tried again", problem.message);
            last = problem;
        }
        wait_for(job, delay_ms);
    }
}

pk_instr_profile *cli_merge_watch(const struct cli_merge *merge, const struct pk_instr_merge_opts *merge_opts,
                                  struct pk_error *err) {
    struct pk_watch_opts opts = {.directory = flags_of(merge)->directory,
                                 .output = merge->flags->output,
                                 .remove_inputs = flags_of(merge)->remove_inputs,
                                 .merge = merge_opts};
    struct job job = {0};
    cli_restore_signals();
    block_signals(&job);
    struct pk_watch *watch = pk_watch_open(&opts, err);
    pk_instr_profile *profile = NULL;
    if (watch && check_files(merge, err) && start_command(&job, &merge->args->operands, err)) {
        watch_until_over(watch, &job);
        profile = pk_watch_finish(watch, err);
    }
    pk_watch_close(watch);
    *merge->command_end =
        (struct cli_command_end){job.status, job.got_interrupt && job.status == SIGNAL_STATUS + SIGINT};
    return profile;
}
