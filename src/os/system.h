/* Which system this build is for. These are constants and not conditions of the preprocessor, so that every
 * build compiles both branches. */
#ifndef PK_OS_SYSTEM_H
#define PK_OS_SYSTEM_H

#include <stdbool.h>

#ifdef __linux__
#define PK_OS_IS_LINUX true
#else
#define PK_OS_IS_LINUX false
#endif

#ifdef _WIN32
#define PK_OS_IS_WINDOWS true
#else
#define PK_OS_IS_WINDOWS false
#endif

#endif
