/* Manual pages, in the macros of man(7). They carry no date, so that builds can be reproduced. */
#include <ctype.h>
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/help.h"

struct entry {
    const char *term, *meaning;
};

static const struct entry variables[] = {
    {"PROFKIT_LLVM_VERSION", "The LLVM release whose files to write, unless --llvm-version names one."},
    {"NO_COLOR", "Turns colour off."},
    {"DEBUGINFOD_URLS", "The servers to ask for binaries, where a command is told to use debuginfod."},
};

static const struct entry statuses[] = {
    {"0", "Success, perhaps with warnings."},
    {"1", "An error. Outputs appear whole or not at all."},
    {"2", "A limit that a flag such as --threshold set was passed."},
};

/* Typesetters would make these characters typographic, and a command that is copied from the page fail. */
static void print_escaped(struct pk_str text) {
    for (size_t i = 0; i < text.len; i++) {
        switch (text.ptr[i]) {
        case '\\': fputs("\\e", stdout); break;
        case '-': fputs("\\-", stdout); break;
        case '\'': fputs("\\(aq", stdout); break;
        case '`': fputs("\\(ga", stdout); break;
        case '^': fputs("\\(ha", stdout); break;
        case '~': fputs("\\(ti", stdout); break;
        default: putchar(text.ptr[i]);
        }
    }
}

static void print_line(struct pk_str text, const char *end) {
    fputs("\\&", stdout); // or a leading dot would start a request
    print_escaped(text);
    puts(end);
}

static void print_in_font(char font, const char *prefix, const char *text) {
    printf("\\f%c", font);
    print_escaped(pk_str_of(prefix));
    print_escaped(pk_str_of(text));
    fputs("\\fR", stdout);
}

/* The page of "cov report" is profkit-cov-report(1). */
static void print_page_name(const char *name, bool in_capitals) {
    for (; *name; name++) {
        if (*name == ' ')
            fputs("\\-", stdout);
        else
            putchar(in_capitals ? toupper((unsigned char)*name) : *name);
    }
}

static void print_commands(const struct cli_command *const *commands) {
    puts(".SH COMMANDS");
    for (; *commands; commands++) {
        fputs(".TP\n.BR profkit\\-", stdout);
        print_page_name((*commands)->name, false);
        puts(" (1)");
        print_line(pk_str_of((*commands)->summary), ".");
    }
}

static void print_head(const char *dash, const char *name, const char *summary) {
    printf(".TH PROFKIT%s", dash);
    print_page_name(name, true);
    printf(" 1 \"\" \"profkit %s\" \"profkit manual\"\n", pk_version());
    printf(".nh\n.ad l\n.SH NAME\nprofkit%s", dash);
    print_page_name(name, false);
    printf(" \\- %c", tolower((unsigned char)summary[0]));
    print_escaped(pk_str_of(summary + 1));
    puts("\n.SH SYNOPSIS");
}

static void print_flag(const struct cli_flag *flag) {
    puts(".TP");
    if (flag->alias) {
        print_in_font('B', cli_dashes(flag->alias), flag->alias);
        fputs(", ", stdout);
    }
    print_in_font('B', cli_dashes(flag->name), flag->name);
    if (flag->value_name) print_in_font('I', "=", flag->value_name);
    putchar('\n');
    print_line(pk_str_of(flag->help), ".");
}

static void print_command_page(const struct cli_command *command) {
    print_head("\\-", command->name, command->summary);
    printf(".B profkit %s\n", command->name);
    print_line(pk_str_of(command->usage), "");
    puts(".SH DESCRIPTION");
    print_line(pk_str_of(command->summary), ".");
    if (command->subcommands) print_commands(command->subcommands);
    puts(".SH OPTIONS");
    const struct cli_group *group;
    for (size_t g = 0; (group = cli_group_at(command, g)); g++) {
        fputs(".SS ", stdout);
        print_line(pk_str_of(group->title), "");
        for (size_t i = 0; i < group->n_flags; i++) print_flag(&group->flags[i]);
    }
    puts(".SH EXAMPLES\n.EX");
    struct pk_str rest = pk_str_of(command->examples), line;
    while (pk_str_cut(rest, '\n', &line, &rest)) print_line(line, "");
    puts(".EE\n.SH SEE ALSO\n.BR profkit (1)");
}

static void print_entries(const char *title, const struct entry *entries, size_t n) {
    printf(".SH %s\n", title);
    for (size_t i = 0; i < n; i++) {
        printf(".TP\n.B %s\n", entries[i].term);
        print_line(pk_str_of(entries[i].meaning), "");
    }
}

static void print_program_page(void) {
    print_head("", "", CLI_PURPOSE);
    puts(".B profkit\n.I COMMAND\n[FLAGS] ...\n"
         ".SH DESCRIPTION\n"
         "profkit makes, merges, converts and explains the profiles of PGO and of coverage.\n"
         "Run through a link named\n.BR llvm\\-profdata ,\n.B llvm\\-cov\nor\n.BR llvm\\-profgen ,\n"
         "it takes that tool's command line.\n"
         ".PP\n"
         "A flag takes one dash or two, and = or a space before its value.\n"
         "@FILE stands for the words in FILE.");
    print_commands(cli_commands);
    print_entries("EXIT STATUS", statuses, PK_COUNT_OF(statuses));
    puts(".PP\n.B profkit record\nends as the recorded command does.");
    print_entries("ENVIRONMENT", variables, PK_COUNT_OF(variables));
    puts(".SH SEE ALSO\nThe full manual is in\n.I share/doc/profkit\nunder the installation's prefix.");
}

void cli_print_man_page(const struct cli_command *command) {
    if (command)
        print_command_page(command);
    else
        print_program_page();
}
