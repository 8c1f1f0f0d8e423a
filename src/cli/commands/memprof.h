/* The command line for MemProf heap profiles. */
#ifndef PK_CLI_COMMANDS_MEMPROF_H
#define PK_CLI_COMMANDS_MEMPROF_H

#include "cli/commands/show_kinds.h"
#include "profkit/memprof.h"

/* How they are read and summed up, and how they are written. `merge` has both. */
extern const struct cli_group cli_memprof_group, cli_merge_memprof_group;

/* An empty heap profile for a merge to fill. */
pk_memprof *cli_new_memprof(const struct cli_args *args, const char *output, struct pk_error *err);
bool cli_show_memprof(const struct cli_show *show, struct pk_error *err);

#endif
