/* Seeing the calls by which a program enters a sandbox, or forks without the fork handlers. */
#ifndef PK_RT_CALLS_H
#define PK_RT_CALLS_H

#pragma GCC visibility push(hidden)

void pk_rt_calls_start(void);
/* dlsym, or NULL where the program has none. */
void *pk_rt_find_symbol(void *handle, const char *name);

#pragma GCC visibility pop
#endif
