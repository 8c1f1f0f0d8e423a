/* The executable or library file that this module was loaded from. */
#ifndef PK_RT_OWN_FILE_H
#define PK_RT_OWN_FILE_H

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* -1 if it cannot be read, or no longer has this module's ELF header. */
int pk_rt_own_file_open(void);
/* A number that changes whenever the file does, or 0 if that is unknown. */
uint64_t pk_rt_own_file_stamp(void);

#pragma GCC visibility pop
#endif
