/* `profkit export` */
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "report/explain.h"

static const struct cli_flag export_flags[] = {
    CLI_FLAG("format", CHOICE, struct pk_export_opts, format, .value_name = "pprof|folded|csv",
             .help = "For pprof, for flame graph tools, or for a spreadsheet"),
};
static const struct cli_group export_group = CLI_GROUP("Format", export_flags, struct pk_export_opts, NULL);

static bool put_export(struct cli_explanation *job, struct pk_error *err) {
    const struct pk_export_opts *flags = cli_values(job->args, &export_group);
    if (flags->format == PK_EXPORT_PPROF && job->printer.out->is_for_terminal)
        return pk_fail(err, PK_ERR_ARGUMENT, "pprof's format is binary; name a file with -o");
    return pk_put_export(job->printer.out, job->profiles[0], flags->format, job->printer.demangle, err);
}

static int run_export(const struct cli_args *args) {
    if (!cli_given(args, "format")) return cli_error("export needs --format=pprof, folded or csv");
    return cli_explain(args, 1, 1, put_export);
}

const struct cli_command cli_export_command = {
    .name = "export",
    .summary = "Write a profile for pprof, as folded stacks or as CSV",
    .usage = "--format=FORMAT [FLAGS] PROFILE",
    .examples = "profkit export --format=pprof app.afdo -o app.pb.gz\n"
                "profkit export --format=folded app.afdo | flamegraph.pl > app.svg\n"
                "profkit export --format=csv app.profdata -o functions.csv\n",
    .groups = (const struct cli_group *const[]){&export_group, &cli_explain_group, NULL},
    .run = run_export,
};
