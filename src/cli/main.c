/* Picks the command and runs it. */
#include <errno.h>
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/help.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "os/memory.h"
#include "os/start.h"

const struct cli_command *const cli_commands[] = {
    &cli_merge_command, &cli_show_command,     &cli_overlap_command,  &cli_order_command,  &cli_cov_command,
    &cli_pgo_command,   &cli_flags_command,    &cli_record_command,   &cli_gen_command,    &cli_top_command,
    &cli_diff_command,  &cli_graph_command,    &cli_export_command,   &cli_report_command, &cli_check_command,
    &cli_match_command, &cli_annotate_command, &cli_prefetch_command, &cli_help_command,   NULL,
};

static int run_command(const char *program, const struct cli_command *command, int argc, char **argv) {
    const struct cli_command *subcommand = argc > 0 ? cli_find_subcommand(command, argv[0]) : NULL;
    if (subcommand) return run_command(program, subcommand, argc - 1, argv + 1);
    struct cli_args args = {.program = program, .command = command};
    struct pk_error err;
    int status = 0;
    if (!cli_parse(&args, argc, argv, &err))
        status = cli_fail(&err);
    else if (!cli_answer_general_flags(&args))
        status = command->run(&args);
    cli_progress_end();
    cli_args_deinit(&args);
    return status;
}

static int answer_without_command(const char *program, const char *word) {
    const char *bare = word + strspn(word, "-");
    if (strcmp(bare, "version") == 0) {
        cli_print_version(program);
        return 0;
    }
    if (strcmp(bare, "h") == 0 || pk_str_starts_with(pk_str_of(bare), PK_STR("help"))) {
        cli_print_overview(program);
        return 0;
    }
    return cli_unknown_command(program, word);
}

static int dispatch(const char *program, int argc, char **argv) {
    /* llvm-profgen has no commands. */
    if (strstr(program, "llvm-profgen") && (argc == 0 || strcmp(argv[0], cli_gen_command.name) != 0))
        return run_command(program, &cli_gen_command, argc, argv);
    if (strstr(program, "llvm-cov") && (argc == 0 || strcmp(argv[0], cli_cov_command.name) != 0))
        return run_command(program, &cli_cov_command, argc, argv);
    if (argc == 0) return cli_error("no command given; '%s --help' lists the commands", program);
    const struct cli_command *command = cli_find_command(argv[0]);
    return command ? run_command(program, command, argc - 1, argv + 1)
                   : answer_without_command(program, argv[0]);
}

int main(int argc, char **argv) {
    if (!pk_os_start(&argc, &argv) || argc < 1) return 1;
    void *heap_spacer = pk_os_prepare_heap();
    cli_catch_signals();
    int status = dispatch(argv[0], argc - 1, argv + 1);
    free(heap_spacer);
    if (fflush(stdout) != 0 && status == 0)
        return cli_error("standard output: cannot write: %s", strerror(errno));
    // The cause of an earlier failure is not known any more.
    if (ferror(stdout) && status == 0) return cli_error("standard output: cannot write");
    return status;
}
