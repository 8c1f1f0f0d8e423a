#include "os/clock.h"

#include <time.h>

#include "base/num.h"
#include "os/windows/win32.h"

#define NS_PER_TICK 100
#define TICKS_BEFORE_1970 INT64_C(116444736000000000)

int64_t pk_win32_ns_of_ticks(int64_t ticks) {
    int64_t since_1970 = PK_MAX(ticks, TICKS_BEFORE_1970) - TICKS_BEFORE_1970;
    return PK_MIN(since_1970, INT64_MAX / NS_PER_TICK) * NS_PER_TICK;
}

int64_t pk_win32_ticks_of_ns(int64_t calendar_ns) {
    return calendar_ns / NS_PER_TICK + TICKS_BEFORE_1970;
}

int64_t pk_os_now_ns(void) {
    LARGE_INTEGER count, per_second;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&per_second);
    int64_t seconds = count.QuadPart / per_second.QuadPart, rest = count.QuadPart % per_second.QuadPart;
    return seconds * PK_NS_PER_SECOND + rest * PK_NS_PER_SECOND / per_second.QuadPart;
}

int64_t pk_os_now_ms(void) {
    return pk_os_now_ns() / PK_NS_PER_MS;
}

int64_t pk_os_calendar_ns(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return pk_win32_ns_of_ticks((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime);
}

void pk_os_local_time_text(int64_t calendar_ns, char text[PK_OS_TIME_TEXT_BYTES]) {
    time_t seconds = calendar_ns / PK_NS_PER_SECOND;
    struct tm parts;
    if (localtime_s(&parts, &seconds) != 0 ||
        !strftime(text, PK_OS_TIME_TEXT_BYTES, "%Y-%m-%d %H:%M", &parts))
        text[0] = '\0';
}

void pk_os_sleep_ms(int64_t duration_ms) {
    if (duration_ms > 0) Sleep((DWORD)PK_MIN(duration_ms, INFINITE - 1));
}
