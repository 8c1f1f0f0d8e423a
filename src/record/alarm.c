#include "record/alarm.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    RING_MAPPING_BYTES = 2 * PAGE_BYTES, // the control page, and one of records
    SPARE_DESCRIPTORS = 32,              // for /proc and the mapped files
    /* The C library keeps these for threads' cancellation and for setuid. It does not let a program block
     * them, and its handlers pass over any that it did not send itself. */
    LIBC_CANCEL_SIGNAL = 32,
    LIBC_SETXID_SIGNAL = 33,
};

/* If the recorder is killed while a signal is on its way, the program gets it. So it must be one that does no
 * harm. Threads that block all signals are common, but glibc has then installed its handler for the first. */
static const struct usable_signal {
    int number;
    bool is_libcs; /* it kills by default, but no program blocks it */
} usable_signals[] = {
    {LIBC_SETXID_SIGNAL, true},
    {LIBC_CANCEL_SIGNAL, true},
    {SIGURG, false},
    {SIGWINCH, false},
};

/* Returns 0 if there is none. */
static int choose_signal(struct pk_proc_signals signals, bool is_asleep) {
    for (size_t i = 0; i < PK_COUNT_OF(usable_signals); i++) {
        uint64_t bit = pk_signal_bit(usable_signals[i].number);
        bool is_harmless = (signals.ignored | signals.caught) & bit;
        // While a thread waits in sigwait or ppoll, its mask is not the one that it runs with.
        bool suits = usable_signals[i].is_libcs ? is_harmless : !is_asleep;
        if (suits && !(signals.blocked & bit)) return usable_signals[i].number;
    }
    return 0;
}

static bool leaves_spare_descriptors(int fd) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd + SPARE_DESCRIPTORS < limit.rlim_cur;
}

static bool connect_to_thread(struct pk_alarm *alarm, pid_t tid) {
    if (!leaves_spare_descriptors(alarm->fd)) return false;
    if (fcntl(alarm->fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) != 0) return false;
    if (fcntl(alarm->fd, F_SETFL, O_ASYNC) != 0) return false;
    // In a ring that is mapped only for reading, new records overwrite the old ones.
    void *ring = mmap(NULL, RING_MAPPING_BYTES, PROT_READ, MAP_SHARED, alarm->fd, 0);
    if (ring == MAP_FAILED) return false;
    alarm->ring = ring;
    return true;
}

static bool open_event(struct pk_alarm *alarm, pid_t tid, uint64_t delay_ns) {
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = delay_ns,
        .sample_type = PERF_SAMPLE_TIME,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    alarm->fd = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (alarm->fd < 0) return false;
    if (connect_to_thread(alarm, tid)) return true;
    close(alarm->fd);
    return false;
}

static uint64_t ring_head(const struct pk_alarm *alarm) {
    return __atomic_load_n(&alarm->ring->data_head, __ATOMIC_ACQUIRE);
}

bool pk_alarm_set(struct pk_alarm *alarm, pid_t tid, struct pk_proc_signals signals, bool is_asleep,
                  uint64_t delay_ns) {
    alarm->is_set = false;
    int number = choose_signal(signals, is_asleep);
    if (number == 0 || alarm->is_refused) return false;
    if (!alarm->ring && !open_event(alarm, tid, delay_ns)) {
        alarm->is_refused = true;
        return false;
    }
    if (fcntl(alarm->fd, F_SETSIG, number) != 0) return false;
    if (ioctl(alarm->fd, PERF_EVENT_IOC_PERIOD, &delay_ns) != 0) return false;
    alarm->head_when_set = ring_head(alarm);
    alarm->is_set = ioctl(alarm->fd, PERF_EVENT_IOC_REFRESH, 1) == 0; // enables it for one overflow
    return alarm->is_set;
}

/* A record ends with its time. */
uint64_t pk_alarm_rang_at_ns(const struct pk_alarm *alarm) {
    if (!alarm->is_set) return 0;
    uint64_t head = ring_head(alarm);
    if (head == alarm->head_when_set) return 0;
    const uint8_t *records = (const uint8_t *)alarm->ring + PAGE_BYTES;
    return pk_load_le64(records + (head - sizeof(uint64_t)) % PAGE_BYTES);
}

/* The kernel gives POLL_HUP as the reason for an event's last overflow. */
bool pk_alarm_sent(pid_t tid, int signal_number) {
    for (size_t i = 0; i < PK_COUNT_OF(usable_signals); i++) {
        if (usable_signals[i].number != signal_number) continue;
        siginfo_t info;
        if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) != 0) return false;
        return info.si_code == POLL_HUP || info.si_code == POLL_IN;
    }
    return false;
}

void pk_alarm_close(struct pk_alarm *alarm) {
    if (alarm->ring) {
        munmap((void *)alarm->ring, RING_MAPPING_BYTES);
        close(alarm->fd);
    }
    *alarm = (struct pk_alarm){0};
}
