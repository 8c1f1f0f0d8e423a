/* Runs a demangler of the user's choice, such as c++filt, llvm-undname or `swift demangle`. */
#ifndef PK_CLI_COMMANDS_DEMANGLER_H
#define PK_CLI_COMMANDS_DEMANGLER_H

#include "base/arena.h"
#include "cli/cli.h"

/* `words` are the program and its arguments. Replaces each name by what the program prints for it, kept in
 * `arena`. A program that cannot be started is an error; one that fails gets a warning and changes no name.
 */
bool cli_run_demangler(const cli_strings *words, struct pk_str *names, size_t n_names, struct pk_arena *arena,
                       struct pk_error *err);

#endif
