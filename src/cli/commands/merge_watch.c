/* `merge --watch`: the flags, the command, and the signals that end the wait. */
#include <string.h>

#include "cli/commands/merge.h"
#include "merge/places.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/system.h"

enum {
    GRACE_MS = 5000, // for the command to end after a signal; a container is killed after ten seconds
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

bool cli_merge_read_watch_flags(struct cli_merge *merge, struct pk_error *err) {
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
    const struct watch_flags *flags = cli_values(merge->args, &cli_merge_watch_group);
    const struct cli_args *args = merge->args;
    if (!flags->directory && flags->remove_inputs)
        return pk_fail(err, PK_ERR_ARGUMENT, "--remove-inputs needs --watch DIR");
    if (flags->remove_inputs && !PK_OS_IS_LINUX)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "--remove-inputs needs Linux, which alone tells whether a program still writes a "
                       "file; leave it out");
    if (!flags->directory) return true;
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
    if (args->operands.count && strcmp(merge->opts.output, "-") == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "the command has the standard output; name a file with -o");
    merge->opts.watch = flags->directory;
    merge->opts.remove_inputs = flags->remove_inputs;
    merge->opts.n_paths = 0; // the operands are the command
    return true;
}

/* A problem such as a full disk may pass, and is no reason to stop the command. */
static enum pk_os_event poll_until_event(pk_merge *pipeline, struct pk_os_supervisor *supervisor) {
    struct pk_error problem, last = {0};
    for (;;) {
        int64_t delay_ms;
        if (pk_merge_poll(pipeline, &delay_ms, &problem)) {
            last.message[0] = '\0';
        } else if (strcmp(problem.message, last.message) != 0) {
            cli_warning("%s; nothing is lost, and it will be tried again", problem.message);
            last = problem;
        }
        enum pk_os_event event = pk_os_supervisor_wait(supervisor, delay_ms);
        if (event != PK_OS_TIMED_OUT) return event;
    }
}

bool cli_merge_watch(const struct cli_merge *merge, pk_merge *pipeline, struct pk_os_supervisor *supervisor,
                     struct pk_error *err) {
    struct pk_os_command command = {.words = merge->args->operands.items,
                                    .n_words = merge->args->operands.count};
    if (command.n_words && !pk_os_supervisor_start(supervisor, &command, err)) return false;
    enum pk_os_event event = poll_until_event(pipeline, supervisor);
    if (command.n_words == 0) return true;
    int64_t give_up_ms = pk_os_now_ms() + GRACE_MS;
    while (event == PK_OS_ASKED_TO_STOP)
        event = pk_os_supervisor_wait(supervisor, give_up_ms - pk_os_now_ms());
    if (event == PK_OS_TIMED_OUT)
        cli_warning("the command is still running %d seconds after the signal; finishing without it",
                    GRACE_MS / 1000);
    return true;
}
