#include "cli/commands/explain.h"

#include "base/output.h"
#include "cli/commands/show_kinds.h"

struct explain_flags {
    const char *output;
    enum pk_profile_kind kind;
    bool keep_mangled, context_sensitive;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct explain_flags, field, __VA_ARGS__)
static const struct cli_flag explain_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Write here, not to standard output"),
    FLAG("no-demangle", BOOL, keep_mangled, .help = "Show C++ and Rust names as they are in the profile"),
    FLAG("instr", SWITCH, kind, .constant = PK_PROFILE_INSTR, .hidden = true,
         .help = "The file is an instrumentation profile"),
    FLAG("sample", SWITCH, kind, .constant = PK_PROFILE_SAMPLE,
         .help = "The file is a sample profile; the kind is detected unless it is a named pipe"),
    FLAG("cs", BOOL, context_sensitive, .help = "Use the records of -fcs-profile-generate, not the others"),
};
static const struct explain_flags explain_defaults = {.output = "-"};
const struct cli_group cli_explain_group =
    CLI_GROUP("Input and output", explain_flags, struct explain_flags, &explain_defaults);

static const struct cli_flag table_flags[] = {
    CLI_FLAG("json", BOOL, struct cli_table_flags, as_json, .help = "Print JSON, not tables"),
    CLI_FLAG("full-names", BOOL, struct cli_table_flags, full_names,
             .help = "Keep the template arguments of long names in tables"),
};
const struct cli_group cli_json_group = CLI_GROUP("Tables", table_flags, struct cli_table_flags, NULL);

static struct cli_table_flags table_flags_of(const struct cli_args *args) {
    for (size_t i = 0; i < args->groups.count; i++)
        if (args->groups.items[i].group == &cli_json_group)
            return *(const struct cli_table_flags *)args->groups.items[i].values;
    return (struct cli_table_flags){0};
}

const char *cli_explain_output(const struct cli_args *args) {
    const struct explain_flags *flags = cli_values(args, &cli_explain_group);
    return flags->output;
}

bool cli_explain_spares(const struct cli_args *args, const char *input, struct pk_error *err) {
    return cli_report_spares(cli_explain_output(args), input, err);
}

static bool open_profiles(struct cli_explanation *job, const struct explain_flags *flags,
                          struct pk_error *err) {
    struct pk_profile_opts opts = {.size = sizeof opts,
                                   .kind = flags->kind,
                                   .context_sensitive = flags->context_sensitive,
                                   .warn = cli_print_warning};
    for (size_t i = 0; i < job->args->operands.count; i++) {
        struct cli_operand operand;
        if (!cli_explain_spares(job->args, job->args->operands.items[i], err)) return false;
        if (!cli_find_operand(&operand, job->args->operands.items[i], err)) return false;
        if (!cli_explain_spares(job->args, operand.path, err)) return false;
        job->profiles[i] = pk_profile_open(operand.path, &opts, err);
        if (!job->profiles[i]) return false;
    }
    return true;
}

int cli_explain(const struct cli_args *args, size_t min_profiles, size_t max_profiles,
                cli_explain_fn *explain) {
    size_t n_profiles = args->operands.count;
    if (n_profiles < min_profiles || n_profiles > max_profiles)
        return cli_error("%s takes %s, not %zu; usage: %s %s %s", args->command->name,
                         max_profiles == 1   ? "one profile"
                         : min_profiles == 1 ? "one or two profiles"
                                             : "two profiles",
                         n_profiles, args->program, args->command->name, args->command->usage);

    const struct explain_flags *flags = cli_values(args, &cli_explain_group);
    struct pk_output out;
    struct cli_explanation job = {
        .args = args,
        .printer = {.out = &out.buf,
                    .as_json = table_flags_of(args).as_json,
                    .demangle = !flags->keep_mangled,
                    .brief_names = !table_flags_of(args).full_names},
    };
    struct pk_error err;
    if (!pk_output_open(&out, flags->output, &err)) return cli_fail(&err);
    bool ok = open_profiles(&job, flags, &err);
    if (ok) ok = explain(&job, &err);
    if (ok) ok = pk_output_commit(&out, &err);
    pk_output_discard(&out);
    for (size_t i = 0; i < n_profiles; i++) pk_profile_close(job.profiles[i]);
    if (!ok) return cli_fail(&err);
    if (!*job.failed_gate) return 0;
    cli_error("%s", job.failed_gate);
    return CLI_GATE_FAILED;
}
