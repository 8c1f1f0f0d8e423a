/* profkit record: runs a command and records samples of it. */
#include <errno.h>
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/signals.h"
#include "os/file.h"
#include "os/system.h"
#include "record/record.h"

struct record_flags {
    struct pk_record_options options;
    bool quiet;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct record_flags, field, __VA_ARGS__)

static const struct cli_flag record_flags[] = {
    FLAG("output", STRING, options.output, .alias = "o", .value_name = "FILE",
         .help = "Where to write the recording (default: perf.data)"),
    FLAG("method", CHOICE, options.method, .value_name = "auto|hardware|software|timer",
         .help = "Branch stacks from hardware if there is any, else from software; either alone; or plain "
                 "timer samples"),
    FLAG("call-stacks", BOOL, options.call_stacks, .alias = "g",
         .help =
             "Record call stacks too, for context-sensitive profiles; build with -fno-omit-frame-pointer"),
    FLAG("frequency", UINT, options.frequency, .alias = "F", .value_name = "N",
         .help = "Samples per second of a running thread (default: in software, as many as take a ninth of "
                 "the time, up to 1000; else 4000)"),
    FLAG("depth", UINT, options.depth, .value_name = "N",
         .help = "Branches in each sample made in software (default: 1024)"),
    FLAG("quiet", BOOL, quiet, .alias = "q", .help = "Print no summary"),
};

static const struct record_flags record_defaults = {.options.output = "perf.data"};
static const struct cli_group record_group =
    CLI_GROUP("Flags", record_flags, struct record_flags, &record_defaults);

#if defined(__linux__) && defined(__x86_64__)

static bool spares_program_in_path(const char *output, const char *name, struct pk_error *err) {
    for (const char *rest = getenv("PATH"); rest;) {
        int length = (int)strcspn(rest, ":");
        char path[PK_OS_PATH_BYTES];
        snprintf(path, sizeof path, "%.*s%s%s", length, rest, length ? "/" : "", name);
        if (!cli_report_spares(output, path, err)) return false;
        rest = rest[length] ? rest + length + 1 : NULL;
    }
    return true;
}

static bool check_flags(const struct cli_args *args, const struct pk_record_options *options,
                        struct pk_error *err) {
    if (args->operands.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "no command given; try: profkit record -o app.data -- ./app input");
    if (strcmp(options->output, "-") == 0)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "standard output is the command's; give --output a file or a named pipe");
    if (cli_given(args, "frequency") &&
        (options->frequency < 1 || options->frequency > PK_RECORD_MAX_FREQUENCY))
        return pk_fail(err, PK_ERR_ARGUMENT, "--frequency must be from 1 to %d", PK_RECORD_MAX_FREQUENCY);
    if (cli_given(args, "depth") && (options->depth < 2 || options->depth > PK_RECORD_MAX_DEPTH))
        return pk_fail(err, PK_ERR_ARGUMENT, "--depth must be from 2 to %d", PK_RECORD_MAX_DEPTH);
    if (options->depth && options->method != PK_RECORD_SOFTWARE)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--depth is for branch stacks made in software; add --method=software");
    // Of the command's words only the first is surely an input; a bare name is looked up in PATH instead.
    const char *program = args->operands.items[0];
    return strchr(program, '/') ? cli_report_spares(options->output, program, err)
                                : spares_program_in_path(options->output, program, err);
}

static void report(const struct record_flags *flags, const struct pk_record_result *result) {
    static const char *const kinds[] = {
        [PK_RECORD_HARDWARE] = "samples with hardware branch stacks",
        [PK_RECORD_SOFTWARE] = "samples with software branch stacks",
        [PK_RECORD_TIMER] = "timer samples",
    };
    const char *path = flags->options.output;
    if (!flags->quiet)
        fprintf(stderr, "%s: %s %s, %.1f MB\n", pk_excerpt(pk_str_of(path)).text,
                pk_grouped(result->n_samples).text, kinds[result->method], (double)result->size_bytes / 1e6);
    if (result->n_samples == 0 && !result->n_blocked)
        cli_warning("%s: no samples: the command ran too briefly, or mostly waited; give it more work", path);
    if (result->n_lost)
        cli_warning("%s: the kernel dropped %s records; lower --frequency", path,
                    pk_grouped(result->n_lost).text);
    if (result->n_blocked > 10 + result->n_samples / 20)
        cli_warning(
            "%s: %s samples ended at instructions that cannot be followed, such as '%s', so the code after "
            "them will look too cold; --method=timer has no such gap",
            path, pk_grouped(result->n_blocked).text, result->blocking_instruction);
}

static int run_record(const struct cli_args *args) {
    const struct record_flags *flags = cli_values(args, &record_group);
    struct pk_record_options options = flags->options;
    struct pk_error err;
    if (!check_flags(args, &options, &err)) return cli_fail(&err);
    char **words = calloc(args->operands.count + 1, sizeof *words);
    if (!words) return cli_error("out of memory");
    options.command = memcpy(words, args->operands.items, args->operands.count * sizeof *words);

    struct pk_record_result result;
    cli_restore_signals();
    bool ok = pk_record(&options, &result, &err);
    free(words);
    if (ok)
        report(flags, &result);
    else
        cli_fail(&err);
    if (result.exec_failure) return result.exec_failure == ENOENT ? 127 : 126; // as shells do
    int status = result.has_run ? pk_record_end_like_command(&result) : 0;
    return status == 0 && !ok ? 1 : status;
}

#else

static int run_record(const struct cli_args *args) {
    (void)args;
    if (!PK_OS_IS_LINUX)
        return cli_error("recording needs Linux on x86-64; here, use an instrumented build: 'profkit flags "
                         "--pgo=train' prints its flags");
    return cli_error(
        "recording needs Linux on x86-64; record with perf here, and give its file to 'profkit gen'");
}

#endif

const struct cli_command cli_record_command = {
    .name = "record",
    .summary = "Run a command and record its branches, with no need of perf or special hardware",
    .usage = "[FLAGS] [--] COMMAND [ARGUMENT...]",
    .examples = "profkit record -o app.data -- ./app input\n"
                "profkit record -g -o server.data -- ./server --port=8080\n"
                "profkit record --method=timer -o tests.data -- make test\n",
    .groups = (const struct cli_group *const[]){&record_group, NULL},
    .operands_end_flags = true,
    .run = run_record,
};
