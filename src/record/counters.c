#include "record/counters.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"

enum {
    PAGE_BYTES = 4096,
    RING_BYTES = 512 << 10, // with its control page, what kernel.perf_event_mlock_kb allows by default
    DEFAULT_FREQUENCY = 4000,
};

/* Intel calls it BR_INST_RETIRED.NEAR_TAKEN, and AMD ex_ret_brn_tkn. Linux has no portable name for it. */
enum {
    INTEL_TAKEN_BRANCHES = 0x20c4,
    AMD_TAKEN_BRANCHES = 0x00c4,
    NOMINAL_BRANCHES_PER_SECOND = 1000000000,
};

/* Intel's Atom cores, which Linux names Gracemont and the like, and its cores before 2011 number that event
 * in other ways, or lack it. */
static bool is_other_intel_core(void) {
    static const char *const parts[] = {"mont", "bonnell", "knights", "core2", "nehalem", "westmere"};
    char name[64] = "";
    int fd = pk_os_open("/sys/bus/event_source/devices/cpu/caps/pmu_name", PK_OS_READ);
    if (fd >= 0) pk_os_read(fd, name, sizeof name - 1);
    pk_os_close(fd);
    for (size_t i = 0; i < PK_COUNT_OF(parts); i++)
        if (strstr(name, parts[i])) return true;
    return false;
}

static bool is_prime(uint64_t number) {
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return true;
}

/* A sample after every so many taken branches gives each branch the same chance, which the counts in a
 * profile assume. By frequency, slow code would get too many. A prime does not fall into step with a loop. */
static void sample_taken_branches(struct perf_event_attr *event, unsigned frequency) {
    event->freq = 0;
    event->sample_period = NOMINAL_BRANCHES_PER_SECOND / frequency;
    while (!is_prime(event->sample_period)) event->sample_period++;
    event->type = PERF_TYPE_RAW;
    if (__builtin_cpu_is("amd")) {
        event->config = AMD_TAKEN_BRANCHES;
    } else if (__builtin_cpu_is("intel") && !is_other_intel_core()) {
        event->config = INTEL_TAKEN_BRANCHES;
    } else {
        event->type = PERF_TYPE_HARDWARE;
        event->config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    }
}

static struct perf_event_attr describe_event(enum pk_record_method method,
                                             const struct pk_record_options *options) {
    bool is_hardware = method == PK_RECORD_HARDWARE;
    unsigned frequency = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
    struct perf_event_attr event = pk_perf_clock_event(frequency, options->call_stacks, is_hardware);
    event.disabled = 1;
    event.enable_on_exec = 1;
    event.inherit = 1;
    event.exclude_callchain_kernel = 1;
    event.sample_id_all = 1;
    event.task = 1;
    if (is_hardware) sample_taken_branches(&event, frequency);
    return event;
}

void pk_counters_close(struct pk_counters *counters) {
    for (size_t i = 0; i < counters->rings.count; i++) {
        munmap(counters->rings.items[i].control, PAGE_BYTES + RING_BYTES);
        close(counters->rings.items[i].fd);
    }
    pk_vec_deinit(&counters->rings);
}

/* Returns an errno value, or 0. */
static int open_rings(struct pk_counters *counters, pid_t pid) {
    long n_processors = sysconf(_SC_NPROCESSORS_CONF);
    if (n_processors < 1 || !pk_vec_reserve(&counters->rings, n_processors)) return ENOMEM;
    for (int processor = 0; processor < n_processors; processor++) {
        int fd =
            (int)syscall(SYS_perf_event_open, &counters->event, pid, processor, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 && errno == ENODEV) continue; // it is offline
        if (fd < 0) return errno;
        void *ring = mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (ring == MAP_FAILED) {
            close(fd);
            return ENOBUFS;
        }
        counters->rings.items[counters->rings.count++] = (struct pk_counter_ring){fd, ring};
    }
    return counters->rings.count ? 0 : ENODEV;
}

static const char *explain_refusal(int failure) {
    switch (failure) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        return "the system forbids perf_event_open; set the sysctl kernel.perf_event_paranoid to 2 or less, "
               "and in a container allow the call in its seccomp profile";
    case ENOBUFS: return "no memory may be locked for them; raise the sysctl kernel.perf_event_mlock_kb";
    case EINVAL:
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP: return "this machine has none, as is usual for a virtual one";
    default: return strerror(failure);
    }
}

bool pk_counters_open(struct pk_counters *counters, pid_t pid, enum pk_record_method method,
                      const struct pk_record_options *options, struct pk_error *err) {
    *counters = (struct pk_counters){.event = describe_event(method, options)};
    // Best first. A precise sample ends at the very branch that was counted, and its call stack matches that
    // branch. Build ids need Linux 5.12.
    static const struct {
        unsigned precision, has_build_ids;
    } wishes[] = {{2, 1}, {0, 1}, {2, 0}, {0, 0}};
    int failure = 0;
    for (size_t i = 0; i < PK_COUNT_OF(wishes); i++) {
        if (wishes[i].precision && method != PK_RECORD_HARDWARE) continue;
        counters->event.precise_ip = wishes[i].precision;
        counters->event.build_id = wishes[i].has_build_ids;
        failure = open_rings(counters, pid);
        if (!failure) return true;
        pk_counters_close(counters);
    }
    return pk_fail(err, PK_ERR_UNSUPPORTED,
                   "cannot take hardware branch records: %s; branch stacks made in software need none",
                   explain_refusal(failure));
}

/* Records are aligned to 8 bytes, so a word is never split at the ring's end. */
static void drain_ring(struct pk_counters *counters, struct perf_event_mmap_page *control,
                       struct pk_perf_writer *writer) {
    const uint8_t *ring = (const uint8_t *)control + PAGE_BYTES;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
    struct perf_event_header header;
    for (uint64_t tail = control->data_tail; tail < head; tail += header.size) {
        size_t start = tail % RING_BYTES;
        memcpy(&header, ring + start, sizeof header);
        size_t before_end = PK_MIN(header.size, RING_BYTES - start);
        pk_put(&writer->records, ring + start, before_end);
        pk_put(&writer->records, ring, header.size - before_end);
        writer->n_samples += header.type == PERF_RECORD_SAMPLE;
        if (header.type == PERF_RECORD_LOST)
            counters->n_lost += pk_load_le64(ring + (tail + 16) % RING_BYTES);
    }
    __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
}

void pk_counters_drain(struct pk_counters *counters, struct pk_perf_writer *writer) {
    size_t size_before = writer->records.size;
    for (size_t i = 0; i < counters->rings.count; i++)
        drain_ring(counters, counters->rings.items[i].control, writer);
    if (writer->records.size != size_before) pk_perf_put_end_of_round(writer);
}
