/* Completions for bash, zsh and fish. Each is a fixed frame around a row for every command and for every flag
 * that is not hidden. The name of a flag's value tells what to offer for it. */
#include <stdio.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/help.h"

enum value_kind {
    NO_VALUE,
    ANY_TEXT,
    CHOICE,
    FILE_NAME,
    DIRECTORY_NAME,
};

static enum value_kind value_kind(const struct cli_flag *flag) {
    if (flag->type == CLI_BOOL || flag->type == CLI_SWITCH) return NO_VALUE;
    if (strchr(flag->value_name, '|')) return CHOICE;
    if (strstr(flag->value_name, "DIR")) return DIRECTORY_NAME;
    return strstr(flag->value_name, "FILE") || strstr(flag->value_name, "LIST") ? FILE_NAME : ANY_TEXT;
}

typedef void print_flag_fn(const struct cli_command *command, const struct cli_flag *flag, const char *name);

static void print_flags(const struct cli_command *command, print_flag_fn *print) {
    const struct cli_group *group;
    for (size_t g = 0; (group = cli_group_at(command, g)); g++) {
        for (const struct cli_flag *flag = group->flags; flag < group->flags + group->n_flags; flag++) {
            if (flag->hidden) continue;
            print(command, flag, flag->name);
            if (flag->alias) print(command, flag, flag->alias);
        }
    }
}

static void print_choices(const struct cli_flag *flag) {
    for (const char *c = flag->value_name; *c; c++) putchar(*c == '|' ? ' ' : *c);
}

static void print_subcommand_words(const struct cli_command *command) {
    for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
        printf(" %s", cli_last_word(*sub));
}

/* Prints a branch of a `case` on the first two words for every command, with subcommands before theirs. */
static void print_cases(void (*print_body)(const struct cli_command *command, bool is_subcommand)) {
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        for (const struct cli_command *const *sub = (*command)->subcommands; sub && *sub; sub++) {
            printf("    '%s')\n", (*sub)->name);
            print_body(*sub, true);
        }
        printf("    '%s '*)\n", (*command)->name);
        print_body(*command, false);
    }
}

/* For the inside of single quotes. Each character of `special` gets a backslash. */
static void print_quoted(const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text)) putchar('\\');
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*text);
    }
}

/* ---- bash ---- */

static void print_bash_flag(const struct cli_command *command, const struct cli_flag *flag,
                            const char *name) {
    static const char *const kinds[] = {
        [NO_VALUE] = "none",
        [ANY_TEXT] = "text",
        [CHOICE] = "words ",
        [FILE_NAME] = "file",
        [DIRECTORY_NAME] = "directory",
    };
    (void)command;
    printf("        [%s%s]='%s", cli_dashes(name), name, kinds[value_kind(flag)]);
    if (value_kind(flag) == CHOICE) print_choices(flag);
    puts("'");
}

/* bash makes three words of --flag=value, and two of --flag= alone. */
static const char bash_frame[] =
    "    esac\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} kind=file offers=() name\n"
    "    if [[ $word == = ]]; then word=; elif [[ $flag == = ]]; then flag=${COMP_WORDS[COMP_CWORD - 2]}; "
    "fi\n"
    "    if [[ $flag == -* && ${values[$flag]:-none} != none ]]; then\n"
    "        kind=${values[$flag]}\n"
    "    elif [[ $word == -* && \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]]; then\n"
    "        kind=words\n"
    "        for name in \"${!values[@]}\"; do\n"
    "            if [[ $name == --* && ${values[$name]} != none ]]; then kind+=\" $name=\"; else kind+=\" "
    "$name\"; fi\n"
    "        done\n"
    "    elif [[ $COMP_CWORD == 2 && $subcommands ]]; then\n"
    "        kind=\"words $subcommands\"\n"
    "    elif [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then\n"
    "        kind=\"words $commands\"\n"
    "    fi\n"
    "    case $kind in\n"
    "    words*) mapfile -t offers < <(compgen -W \"${kind#words}\" -- \"$word\") ;;\n"
    "    file) compopt -o default ;;\n"
    "    directory) compopt -o dirnames ;;\n"
    "    esac\n"
    "    [[ ${offers[0]-} != *= ]] || compopt -o nospace\n"
    "    COMPREPLY=(\"${offers[@]}\")\n"
    "}\n"
    "complete -F _profkit profkit";

static void print_bash_case(const struct cli_command *command, bool is_subcommand) {
    (void)is_subcommand;
    fputs("        subcommands='", stdout);
    print_subcommand_words(command);
    puts("' values=(");
    print_flags(command, print_bash_flag);
    puts("    ) ;;");
}

void cli_print_bash_completion(void) {
    fputs("# bash completion for profkit\n_profkit() {\n    local commands='", stdout);
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("' subcommands=\n    local -A values=([--help]=none [--version]=none)\n"
         "    case \"${COMP_WORDS[1]} ${COMP_WORDS[2]-}\" in");
    print_cases(print_bash_case);
    puts(bash_frame);
}

/* ---- zsh ---- */

static void print_zsh_flag(const struct cli_command *command, const struct cli_flag *flag, const char *name) {
    (void)command;
    enum value_kind kind = value_kind(flag);
    bool repeats = flag->type == CLI_STRINGS || flag->type == CLI_NUMBERS;
    printf("        '%s%s%s%s[", repeats ? "*" : "", cli_dashes(name), name,
           kind != NO_VALUE && name[1] ? "=" : "");
    print_quoted(flag->help, "\\[]");
    putchar(']');
    if (kind != NO_VALUE) {
        putchar(':');
        print_quoted(flag->value_name, "\\:");
        putchar(':');
    }
    switch (kind) {
    case NO_VALUE: break;
    case ANY_TEXT: putchar(' '); break;
    case CHOICE:
        putchar('(');
        print_choices(flag);
        putchar(')');
        break;
    case FILE_NAME: fputs("_files", stdout); break;
    case DIRECTORY_NAME: fputs("_files -/", stdout); break;
    }
    puts("' \\");
}

static const char *zsh_operands(const struct cli_command *command) {
    if (command == &cli_help_command) return "':command:{_describe command profkit_commands}'";
    return command->operands_end_flags ? "'(-)*::command:_profkit_command_line'" : "'*:file:_files'";
}

static void print_zsh_case(const struct cli_command *command, bool is_subcommand) {
    if (is_subcommand) puts("    shift words\n    ((CURRENT--))");
    puts("    _arguments -S \\");
    print_flags(command, print_zsh_flag);
    if (!command->subcommands) {
        printf("        %s ;;\n", zsh_operands(command));
        return;
    }
    fputs("        ':command:(", stdout);
    print_subcommand_words(command);
    puts(")' ;;");
}

void cli_print_zsh_completion(void) {
    puts("#compdef profkit\n\nlocal -a profkit_commands=(");
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        printf("    '%s:", (*command)->name);
        print_quoted((*command)->summary, "\\");
        puts("'");
    }
    puts(")\n"
         "_profkit_command_line() {\n"
         "    [[ $words[1] != -- ]] || { shift words; ((CURRENT--)) }\n"
         "    _normal\n"
         "}\n"
         "if ((CURRENT == 2)); then\n"
         "    _arguments --help --version ':command:{_describe command profkit_commands}'\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "local second=\n"
         "((CURRENT == 2)) || second=$words[2]\n"
         "case \"$words[1] $second\" in");
    print_cases(print_zsh_case);
    puts("esac");
}

/* ---- fish ---- */

static void print_fish_description(const char *text) {
    fputs(" -d '", stdout);
    print_quoted(text, "\\");
    puts("'");
}

static void print_fish_flag(const struct cli_command *command, const struct cli_flag *flag,
                            const char *name) {
    // A one-letter flag is given as old-style, since -j4 and -qg are not understood.
    printf("complete -c profkit -n '__profkit_runs %s' %s %s", command->name, name[1] ? "-l" : "-o", name);
    switch (value_kind(flag)) {
    case NO_VALUE: break;
    case ANY_TEXT: fputs(" -x", stdout); break;
    case CHOICE:
        fputs(" -x -a '", stdout);
        print_choices(flag);
        putchar('\'');
        break;
    case FILE_NAME: fputs(" -r -F", stdout); break;
    case DIRECTORY_NAME: fputs(" -x -a '(__fish_complete_directories)'", stdout); break;
    }
    print_fish_description(flag->help);
}

void cli_print_fish_completion(void) {
    puts("# fish completion for profkit\n"
         "function __profkit_runs\n"
         "    set -l words (commandline -opc)\n"
         "    test \"$words[2]\" = \"$argv[1]\"; and contains -- \"$argv[2]\" '' \"$words[3]\"\n"
         "end\n"
         "complete -c profkit -n __profkit_runs -l help -l version");
    for (const struct cli_command *const *command = cli_commands; *command; command++) {
        printf("complete -c profkit -n '__profkit_runs; or __profkit_runs help' -f -a %s", (*command)->name);
        print_fish_description((*command)->summary);
        print_flags(*command, print_fish_flag);
        for (const struct cli_command *const *sub = (*command)->subcommands; sub && *sub; sub++) {
            printf("complete -c profkit -n '__profkit_runs %s; and test (count (commandline -opc)) = 2' -f "
                   "-a %s",
                   (*command)->name, cli_last_word(*sub));
            print_fish_description((*sub)->summary);
            print_flags(*sub, print_fish_flag);
        }
    }
}
