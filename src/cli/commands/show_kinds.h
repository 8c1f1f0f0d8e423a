/* `show`: what the kinds of profile share. show.c opens the output and hands over to the kind's own file. */
#ifndef PK_CLI_COMMANDS_SHOW_KINDS_H
#define PK_CLI_COMMANDS_SHOW_KINDS_H

#include "base/buffer.h"
#include "cli/cli.h"
#include "merge/kind.h"
#include "os/file.h"

enum cli_show_format {
    CLI_SHOW_TEXT,
    CLI_SHOW_JSON,
    CLI_SHOW_YAML
};

struct cli_show_flags {
    const char *output, *function;
    enum pk_profile_kind kind;
    enum cli_show_format format;
    unsigned top_n, hot_cutoff, n_threads;
    uint64_t hot_count;
    bool all_functions, detailed_summary, hot_functions;
};

struct cli_show {
    const struct cli_args *args;
    const struct cli_show_flags *flags;
    const char *path;
    struct pk_buffer *out;
};

struct cli_operand {
    const char *path; /* to read */
    char stand_in[PK_OS_PATH_BYTES];
};

/* show_operand.c. While a program runs, and after it is killed, its counts lie in files beside that of the
 * given name. This takes the only file, or the sum of them all. */
bool cli_find_operand(struct cli_operand *operand, const char *path, struct pk_error *err);

/* show_instr.c */
extern const struct cli_group cli_show_instr_group;
bool cli_show_instr(const struct cli_show *show, struct pk_error *err);

#endif
