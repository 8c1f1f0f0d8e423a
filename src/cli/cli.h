/* The command line: commands, their tables of flags, and messages.
 *
 * Flags are spelled as LLVM's are: one dash or two, `=` or a space before a value, in any position, the last
 * of a repeated flag winning, and @FILE standing for the words in FILE. One table drives parsing and help. */
#ifndef PK_CLI_CLI_H
#define PK_CLI_CLI_H

#include "base/arena.h"
#include "base/error.h"
#include "base/num.h"
#include "base/vec.h"

typedef PK_VEC(const char *) cli_strings;
typedef PK_VEC(uint64_t) cli_numbers;

/* Each with the C type of its field. */
enum cli_type {
    CLI_BOOL,    /* bool: --flag, --flag=true, --flag=0 */
    CLI_UINT,    /* unsigned */
    CLI_U64,     /* uint64_t */
    CLI_SETTING, /* struct pk_setting: a whole number, or -1 to leave it unset */
    CLI_DOUBLE,  /* double */
    CLI_STRING,  /* const char * */
    CLI_STRINGS, /* cli_strings: the flag may be repeated */
    CLI_NUMBERS, /* cli_numbers: repeated, or separated by commas */
    CLI_CHOICE,  /* int or enum: the position of the word among those in `value_name`, which | separates */
    CLI_SWITCH,  /* int or enum: takes no value and stores `constant`; several flags share the field */
};

struct cli_flag {
    const char *name;
    enum cli_type type;
    size_t offset;          /* of the field in the group's struct */
    const char *value_name; /* in help: FILE, N */
    const char *help;
    const char *alias;
    int constant;
    bool hidden;               /* listed by --help-hidden only */
    bool takes_later_operands; /* for CLI_STRINGS: the operands after the flag are more values of it */
};

/* A row of a table: the name, the type without CLI_, the field, then designated initialisers. */
#define CLI_FLAG(flag_name, flag_type, values_type, field, ...)                                              \
    {.name = (flag_name), .type = CLI_##flag_type, .offset = offsetof(values_type, field), __VA_ARGS__}

/* Flags that fill one struct. Commands may share a group. */
struct cli_group {
    const char *title;
    const struct cli_flag *flags;
    size_t n_flags;
    size_t values_size;
    const void *defaults; /* NULL for zeros */
};

#define CLI_GROUP(title, flags, values_type, defaults)                                                       \
    {title, flags, PK_COUNT_OF(flags), sizeof(values_type), defaults}

struct cli_args;

struct cli_command {
    const char *name;
    const char *summary;                   /* one line */
    const char *usage;                     /* what follows the name: "[FLAGS] FILE..." */
    const char *examples;                  /* lines, each ending in a newline */
    const struct cli_group *const *groups; /* ends with NULL */
    /* NULL, or a list that ends with NULL. Their names have two words, such as "cov report". */
    const struct cli_command *const *subcommands;
    bool operands_end_flags; /* all from the first operand on is another program's command line */
    int (*run)(const struct cli_args *args); /* returns the exit status */
};

/* "report" for the subcommand "cov report". */
static inline const char *cli_last_word(const struct cli_command *command) {
    const char *space = strchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

struct cli_group_values {
    const struct cli_group *group;
    void *values;
};

struct cli_args {
    const char *program; /* the last part of argv[0] */
    const struct cli_command *command;
    cli_strings operands;
    size_t n_before_dashes; /* how many operands came before "--"; SIZE_MAX without one */
    PK_VEC(struct cli_group_values) groups;
    PK_VEC(const struct cli_flag *) given;
    struct pk_arena arena;
};

/* parse.c */
bool cli_parse(struct cli_args *args, int argc, char **argv, struct pk_error *err);
void cli_args_deinit(struct cli_args *args);
/* The struct that the group's flags filled. The group must be one of the command's. */
const void *cli_values(const struct cli_args *args, const struct cli_group *group);
bool cli_given(const struct cli_args *args, const char *flag_name);
/* Warns of each given flag of the group: "--FLAG has no effect on SUBJECT". */
void cli_warn_no_effect(const struct cli_args *args, const struct cli_group *group, const char *subject);

/* response_file.c: appends `word`, or for @FILE the words in FILE. */
bool cli_expand_word(const char *word, cli_strings *words, struct pk_arena *arena, struct pk_error *err);

/* suggest.c: offer every valid word, then read `best`, which is NULL if none is close. */
struct cli_suggestion {
    struct pk_str typed;
    const char *best;
    size_t distance;
};
void cli_suggestion_offer(struct cli_suggestion *suggestion, const char *candidate);

/* general_flags.c: the flags that every command has. */
extern const struct cli_group cli_general_group;
/* Prints help or the version if asked to, and then returns true: the command is not to run. */
bool cli_answer_general_flags(const struct cli_args *args);

/* llvm_release.c: --llvm-version. */
extern const struct cli_group cli_release_group;
/* From the flag, else PROFKIT_LLVM_VERSION, else a link name such as llvm-profdata-19, else 0. */
bool cli_llvm_release(const struct cli_args *args, unsigned *release, struct pk_error *err);
/* The same without the flag and without checks. */
unsigned cli_ambient_llvm_release(const char *program);

/* llvm_flags.c: for a name that the command's own tables lack. */
/* A flag that llvm-profdata takes after any command, or NULL. It has no field. */
const struct cli_flag *cli_find_idle_flag(struct pk_str name);
bool cli_is_compiler_flag(struct pk_str name);

/* report_output.c: runs `write` into the file at `path`, which appears whole or not at all and must not be an
 * operand. Returns the exit status. */
struct pk_buffer;
typedef bool cli_report_fn(const struct cli_args *args, struct pk_buffer *out, struct pk_error *err);
int cli_write_report(const struct cli_args *args, const char *path, cli_report_fn *write);
/* Fails if the two paths lead to one file. */
bool cli_report_spares(const char *output, const char *input, struct pk_error *err);

/* messages.c: all go to stderr. The errors return the exit status, 1. */
/* Without this call, labels are coloured on a terminal unless NO_COLOR is set. */
void cli_set_color(bool colored);
/* Whether stderr is a terminal that takes control sequences. */
bool cli_stderr_is_screen(void);
PK_PRINTF(1) int cli_error(const char *format, ...);
int cli_fail(const struct pk_error *err);
PK_PRINTF(1) void cli_warning(const char *format, ...);
/* A pk_warn_fn. */
void cli_print_warning(void *context, const struct pk_error *warning);

#endif
