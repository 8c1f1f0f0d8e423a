/* Clocks. */
#ifndef PK_OS_CLOCK_H
#define PK_OS_CLOCK_H

#include <stdint.h>

#define PK_NS_PER_SECOND INT64_C(1000000000)
#define PK_NS_PER_MS INT64_C(1000000)
#define PK_MS_PER_SECOND INT64_C(1000)

/* For durations: it starts anywhere, and never goes back. */
int64_t pk_os_now_ns(void);
int64_t pk_os_now_ms(void);
/* The time since 1970, as in a file's `changed_ns`. */
int64_t pk_os_calendar_ns(void);
#define PK_OS_TIME_TEXT_BYTES 32
/* Writes such a time as "2026-12-31 23:59", in the user's time zone. */
void pk_os_local_time_text(int64_t calendar_ns, char text[PK_OS_TIME_TEXT_BYTES]);
/* Returns at once if the duration is not positive. */
void pk_os_sleep_ms(int64_t duration_ms);

#endif
