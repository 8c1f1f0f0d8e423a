/* The terminal. */
#ifndef PK_OS_TERMINAL_H
#define PK_OS_TERMINAL_H

#include <stdbool.h>

bool pk_os_is_terminal(int fd);
/* Whether it is a terminal that understands the escape sequences for colour and for erasing a line. */
bool pk_os_is_screen(int fd);
/* The terminal's width, or 0 if that is not known. */
unsigned pk_os_terminal_columns(int fd);
/* Whether the shell has put this process in the background of that terminal. */
bool pk_os_is_in_background(int fd);

#endif
