/* Keeps users' text off a terminal's controls. A function's name may hold any bytes, such as the escape
 * sequence that retitles the window. Control characters and bytes that are not UTF-8 become \xHH.
 *
 * A pk_output on a terminal does this to all that is written to it, so a report need not think of it, unless
 * it has colours. An output to a pipe or a file is left as it is. */
#ifndef PK_BASE_TERMINAL_H
#define PK_BASE_TERMINAL_H

#include "base/buffer.h"

/* Appends a name, escaped whatever the buffer is for. Tabs and line ends are escaped too. */
void pk_put_printable(struct pk_buffer *out, struct pk_str text);
/* The same for text whose tabs and line ends (LF or CRLF) are to stay. */
void pk_put_printable_lines(struct pk_buffer *out, struct pk_str text);

/* Appends an escape sequence of our own, such as "\033[1m", which must reach the terminal as it is. */
void pk_put_style(struct pk_buffer *out, const char *sequence);
/* Appends a part that was written to memory, with its styles, and empties it. Before writing to the part,
 * give it the `is_for_terminal` of `out`. */
void pk_put_part(struct pk_buffer *out, struct pk_buffer *part);

/* If the buffer is for a terminal, escapes what was written since the last style. */
void pk_escape_for_terminal(struct pk_buffer *buf);

#endif
