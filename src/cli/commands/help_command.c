/* profkit help: the commands and their flags as text, as manual pages, or as a shell's completions. */
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/help.h"

enum help_format {
    TEXT,
    MAN,
    BASH,
    ZSH,
    FISH
};

struct help_flags {
    enum help_format format;
};

static const struct cli_flag help_flags[] = {
    CLI_FLAG("format", CHOICE, struct help_flags, format, .value_name = "text|man|bash|zsh|fish",
             .help = "Print plain text (the default), a manual page, or a shell's completions"),
};
static const struct cli_group help_group = CLI_GROUP("Flags", help_flags, struct help_flags, NULL);

const struct cli_command *cli_find_command(const char *name) {
    const struct cli_command *const *command = cli_commands;
    while (*command && strcmp((*command)->name, name) != 0) command++;
    return *command;
}

int cli_unknown_command(const char *program, const char *word) {
    struct cli_suggestion suggestion = {.typed = pk_str_of(word)};
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        cli_suggestion_offer(&suggestion, (*command)->name);
    if (suggestion.best) return cli_error("unknown command '%s'; did you mean '%s'?", word, suggestion.best);
    return cli_error("unknown command '%s'; '%s --help' lists the commands", word, program);
}

const struct cli_command *cli_find_subcommand(const struct cli_command *command, const char *word) {
    for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
        if (strcmp(cli_last_word(*sub), word) == 0) return *sub;
    return NULL;
}

int cli_unknown_subcommand(const char *program, const struct cli_command *command, const char *word) {
    struct cli_suggestion suggestion = {.typed = pk_str_of(word)};
    for (const struct cli_command *const *sub = command->subcommands; *sub; sub++)
        cli_suggestion_offer(&suggestion, cli_last_word(*sub));
    if (suggestion.best) return cli_error("unknown command '%s'; did you mean '%s'?", word, suggestion.best);
    return cli_error("unknown command '%s'; '%s %s --help' lists the commands", word, program, command->name);
}

static int run_help(const struct cli_args *args) {
    const struct help_flags *flags = cli_values(args, &help_group);
    const struct cli_command *command = NULL;
    if (args->operands.count) {
        if (flags->format != TEXT && flags->format != MAN)
            return cli_error("completions cover every command; leave out '%s'", args->operands.items[0]);
        command = cli_find_command(args->operands.items[0]);
        if (!command) return cli_unknown_command(args->program, args->operands.items[0]);
    }
    for (size_t i = 1; command && i < args->operands.count; i++) {
        if (!command->subcommands) return cli_error("help describes one command at a time");
        const struct cli_command *subcommand = cli_find_subcommand(command, args->operands.items[i]);
        if (!subcommand) return cli_unknown_subcommand(args->program, command, args->operands.items[i]);
        command = subcommand;
    }
    switch (flags->format) {
    case TEXT:
        if (command)
            cli_print_help(args->program, command, false);
        else
            cli_print_overview(args->program);
        break;
    case MAN: cli_print_man_page(command); break;
    case BASH: cli_print_bash_completion(); break;
    case ZSH: cli_print_zsh_completion(); break;
    case FISH: cli_print_fish_completion(); break;
    }
    return 0;
}

const struct cli_command cli_help_command = {
    .name = "help",
    .summary = "Print help, a manual page or a shell's completions",
    .usage = "[--format=FORMAT] [COMMAND]",
    .examples = "profkit help merge\n"
                "profkit help --format=man merge | man -l -\n"
                "profkit help --format=bash > profkit.bash\n",
    .groups = (const struct cli_group *const[]){&help_group, NULL},
    .run = run_help,
};
