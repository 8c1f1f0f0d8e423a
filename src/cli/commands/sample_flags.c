/* The flags for reading and summarising sample profiles, which several commands share. */
#include "cli/commands/sample.h"

struct sample_flags {
    uint64_t max_symbols, cold_count;
    enum pk_sample_pass pass;
    unsigned cold_cutoff;
    bool flow_sensitive, contextless;
};

#define FLAG(name, type, field, ...)                                                                         \
    CLI_FLAG(name, type, struct sample_flags, field, .hidden = true, __VA_ARGS__)
static const struct cli_flag sample_flags[] = {
    FLAG("profile-isfs", BOOL, flow_sensitive, .help = "The discriminators are flow-sensitive"),
    FLAG("fs-discriminator-pass", CHOICE, pass, .value_name = "PassLast|Base|Pass1|Pass2|Pass3",
         .help = "Clear the bits that later passes add to flow-sensitive discriminators"),
    FLAG("profile-symbol-list-cutoff", U64, max_symbols, .value_name = "N",
         .help = "Read at most N names of each symbol list"),
    FLAG("profile-summary-contextless", BOOL, contextless,
         .help = "Add up the contexts of each function before summarising (default true)"),
    FLAG("profile-summary-cutoff-cold", UINT, cold_cutoff, .value_name = "N",
         .help = "The counts that are not needed for N millionths of the total are cold (default 999999)"),
    FLAG("profile-summary-cold-count", U64, cold_count, .value_name = "N",
         .help = "A context with fewer than N samples is cold, whatever the cutoff"),
};
static const struct sample_flags sample_defaults = {
    .max_symbols = UINT64_MAX, .cold_cutoff = PK_CUTOFF_COLD, .contextless = true};
const struct cli_group cli_sample_group =
    CLI_GROUP("Reading sample profiles", sample_flags, struct sample_flags, &sample_defaults);

struct pk_sample_read_opts cli_sample_read_opts(const struct cli_args *args) {
    const struct sample_flags *flags = cli_values(args, &cli_sample_group);
    return (struct pk_sample_read_opts){.size = sizeof(struct pk_sample_read_opts),
                                        .warn = cli_print_warning,
                                        .max_symbols = flags->max_symbols,
                                        .pass = flags->pass,
                                        .flow_sensitive = flags->flow_sensitive};
}

void cli_sample_warn_of_trimming_flags(const struct cli_args *args, const char *subject) {
    static const char *const names[] = {"profile-symbol-list-cutoff", "profile-summary-cutoff-cold",
                                        "profile-summary-cold-count"};
    for (size_t i = 0; i < PK_COUNT_OF(names); i++)
        if (cli_given(args, names[i])) cli_warning("--%s has no effect on %s", names[i], subject);
}

bool cli_sample_takes_no_symbols(const struct cli_args *args) {
    const struct sample_flags *flags = cli_values(args, &cli_sample_group);
    return flags->max_symbols == 0;
}

bool cli_sample_summarizes_by_context(const struct cli_args *args) {
    const struct sample_flags *flags = cli_values(args, &cli_sample_group);
    return !flags->contextless;
}

struct pk_setting cli_sample_cold_cutoff(const struct cli_args *args, uint64_t *cold_count) {
    const struct sample_flags *flags = cli_values(args, &cli_sample_group);
    *cold_count = flags->cold_count;
    return (struct pk_setting){!cli_given(args, "profile-summary-cold-count"), flags->cold_cutoff};
}
