/* The library's messages name no flag, as its callers have none. The command line puts its own words in. */
#ifndef PK_CLI_ADVICE_H
#define PK_CLI_ADVICE_H

#include <stddef.h>

/* Rewords a message in place. `size` is the room that it has. */
void cli_add_advice(char *message, size_t size);

#endif
