#include "os/clock.h"

#include <errno.h>
#include <time.h>

static int64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * PK_NS_PER_SECOND + now.tv_nsec;
}

int64_t pk_os_now_ns(void) {
    return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t pk_os_now_ms(void) {
    return pk_os_now_ns() / PK_NS_PER_MS;
}

int64_t pk_os_calendar_ns(void) {
    return read_clock_ns(CLOCK_REALTIME);
}

void pk_os_local_time_text(int64_t calendar_ns, char text[PK_OS_TIME_TEXT_BYTES]) {
    time_t seconds = (time_t)(calendar_ns / PK_NS_PER_SECOND);
    struct tm parts;
    if (!localtime_r(&seconds, &parts) || !strftime(text, PK_OS_TIME_TEXT_BYTES, "%Y-%m-%d %H:%M", &parts))
        text[0] = '\0';
}

void pk_os_sleep_ms(int64_t duration_ms) {
    if (duration_ms <= 0) return;
    struct timespec left = {duration_ms / PK_MS_PER_SECOND, duration_ms % PK_MS_PER_SECOND * PK_NS_PER_MS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}
