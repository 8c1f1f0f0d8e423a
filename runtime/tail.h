/* For a file that runs merge into, but that cannot be claimed. Without this, each run would lengthen it. */
#ifndef PK_RT_TAIL_H
#define PK_RT_TAIL_H

#pragma GCC visibility push(hidden)

/* If the file ends with a compact profile of this module, moves that into this process's counts. The caller
 * holds PK_RT_APPENDING, and is about to append them. */
void pk_rt_tail_take(int fd);

#pragma GCC visibility pop
#endif
