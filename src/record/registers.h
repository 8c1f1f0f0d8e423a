/* A traced thread's registers. */
#ifndef PK_RECORD_REGISTERS_H
#define PK_RECORD_REGISTERS_H

#include <sys/user.h>

/* It has 64 bits, but glibc and musl spell its type differently. */
typedef __typeof__((struct user_regs_struct){0}.rax) pk_register;

#endif
