/* The program's settings for malloc, which the library must leave to its host. */
#ifndef PK_CLI_HEAP_H
#define PK_CLI_HEAP_H

/* Call it before the first allocation. */
void cli_prepare_heap(void);

#endif
