/* Flags whose values are OLD=NEW. */
#ifndef PK_CLI_COMMANDS_PATH_PREFIX_H
#define PK_CLI_COMMANDS_PATH_PREFIX_H

#include "base/str.h"
#include "cli/cli.h"
#include "profkit/repair.h"

/* One prefix for each value, which it borrows from. NULL on failure. */
static inline struct pk_path_prefix *cli_path_prefixes(const char *flag, const cli_strings *values,
                                                       struct pk_arena *arena, struct pk_error *err) {
    struct pk_path_prefix *prefixes = pk_arena_array(arena, struct pk_path_prefix, values->count);
    if (!prefixes) (void)pk_fail_nomem(err);
    for (size_t i = 0; prefixes && i < values->count; i++) {
        struct pk_str value = pk_str_of(values->items[i]);
        if (pk_str_cut(value, '=', &prefixes[i].from, &prefixes[i].to)) continue;
        pk_error_set(err, PK_ERR_ARGUMENT, "--%s takes OLD=NEW, not '%s'", flag, pk_excerpt(value).text);
        return NULL;
    }
    return prefixes;
}

#endif
