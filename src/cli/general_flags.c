/* The flags that every command has: help, the version, colour, and listing the values of flags. */
#include <stdio.h>

#include "base/str.h"
#include "cli/help.h"
#include "os/file.h"
#include "os/terminal.h"

enum request {
    RUN,
    HELP,
    HELP_HIDDEN,
    VERSION
};
enum listing {
    LIST_NOTHING,
    LIST_GIVEN,
    LIST_ALL
};

struct general_flags {
    enum request request;
    enum listing listing;
    bool colored;
};

#define FLAG(name, field, value, ...)                                                                        \
    CLI_FLAG(name, SWITCH, struct general_flags, field, .constant = value, __VA_ARGS__)
static const struct cli_flag general_flags[] = {
    FLAG("help", request, HELP, .alias = "h", .help = "Print this help"),
    FLAG("help-hidden", request, HELP_HIDDEN, .help = "Print this help with the rarely needed flags too"),
    FLAG("help-list", request, HELP, .help = "The same as --help", .hidden = true),
    FLAG("help-list-hidden", request, HELP_HIDDEN, .help = "The same as --help-hidden", .hidden = true),
    FLAG("version", request, VERSION, .help = "Print the version"),
    CLI_FLAG("color", BOOL, struct general_flags, colored, .hidden = true,
             .help = "Colour errors and warnings, or with =false do not; by default only on a terminal"),
    FLAG("print-options", listing, LIST_GIVEN, .hidden = true,
         .help = "List the values of the flags given, if stderr is a terminal"),
    FLAG("print-all-options", listing, LIST_ALL, .hidden = true,
         .help = "List the values of all flags, if stderr is a terminal"),
};
const struct cli_group cli_general_group = CLI_GROUP("General", general_flags, struct general_flags, NULL);

static void list_value(const struct cli_flag *flag, const void *field) {
    const cli_strings *strings = field;
    const cli_numbers *numbers = field;
    const char *const *string = field;
    const struct pk_setting *setting = field;
    struct pk_str choices, choice;
    fprintf(stderr, "--%s =", flag->name);
    switch (flag->type) {
    case CLI_BOOL: fputs(*(const bool *)field ? " true" : " false", stderr); break;
    case CLI_SWITCH: fputs(*(const int *)field == flag->constant ? " true" : " false", stderr); break;
    case CLI_UINT: fprintf(stderr, " %u", *(const unsigned *)field); break;
    case CLI_U64: fprintf(stderr, " %" PRIu64, *(const uint64_t *)field); break;
    case CLI_SETTING:
        if (setting->is_set) fprintf(stderr, " %" PRIu64, setting->value);
        break;
    case CLI_DOUBLE: fprintf(stderr, " %g", *(const double *)field); break;
    case CLI_STRING: fprintf(stderr, " %s", pk_excerpt(pk_str_of(*string ? *string : "")).text); break;
    case CLI_STRINGS:
        for (size_t i = 0; i < strings->count; i++)
            fprintf(stderr, " %s", pk_excerpt(pk_str_of(strings->items[i])).text);
        break;
    case CLI_NUMBERS:
        for (size_t i = 0; i < numbers->count; i++) fprintf(stderr, " %" PRIu64, numbers->items[i]);
        break;
    case CLI_CHOICE:
        choices = pk_str_of(flag->value_name);
        for (int i = 0; i < *(const int *)field; i++) pk_str_cut(choices, '|', &choice, &choices);
        if (!pk_str_cut(choices, '|', &choice, &choices)) choice = choices;
        fprintf(stderr, " %.*s", PK_STR_ARGS(choice));
        break;
    }
    fputc('\n', stderr);
}

static void list_values(const struct cli_args *args, enum listing listing) {
    for (size_t g = 0; g < args->groups.count; g++) {
        const struct cli_group *group = args->groups.items[g].group;
        for (const struct cli_flag *flag = group->flags; flag < group->flags + group->n_flags; flag++)
            if (listing == LIST_ALL || cli_given(args, flag->name))
                list_value(flag, (const char *)args->groups.items[g].values + flag->offset);
    }
}

bool cli_answer_general_flags(const struct cli_args *args) {
    const struct general_flags *flags = cli_values(args, &cli_general_group);
    if (cli_given(args, "color")) cli_set_color(flags->colored);
    // llvm-profdata prints nothing for these flags, so a script that passes them must see nothing.
    if (flags->listing != LIST_NOTHING && pk_os_is_terminal(PK_OS_STDERR)) list_values(args, flags->listing);
    if (flags->request == VERSION)
        cli_print_version(args->program);
    else if (flags->request != RUN)
        cli_print_help(args->program, args->command, flags->request == HELP_HIDDEN);
    return flags->request != RUN;
}
