#ifndef LINE_LOG_H
#define LINE_LOG_H

void start_log(const char *seed);
void log_line(int line);
int chance(int percent);
/* Around the body of each function that is not inlined. */
void enter(void);
void leave(void);
int may_fork(void);
/* Takes what fork returned, and says whether this is the child. */
int after_fork(int child);
int should_end(void);

#endif
