#include "gen/perf/records.h"

#include "base/str.h"
#include "gen/perf/format.h"

enum {
    ATTR_MIN_BYTES = 64,
    ATTR_SAMPLE_TYPE = 24,
    ATTR_READ_FORMAT = 32,
    ATTR_FLAGS = 40,
    ATTR_BRANCH_TYPE = 72,
    FLAG_SAMPLE_ID_ALL = 1 << 18,
    PROTECTION_EXECUTE = 4,
    MAX_WAITING_SAMPLES = 4096, /* normally about one waits for each thread that is in the kernel */
    /* AMD's processors also record branches that were only speculated, and say so in bits 24 and 25. */
    SPECULATION_SHIFT = 24,
    SPECULATION_WRONG_PATH = 1,
};

/* Call chain entries from here up are no addresses: they mark where the kernel's or the user's part
 * begins. */
#define FIRST_CONTEXT_MARK ((uint64_t)-4095)
/* After this one comes no address, but the cookie of a deferred call stack. */
#define DEFERRED_MARK ((uint64_t)-640)

/* The size of those of an event's one-word fields that `mask` picks. */
static size_t bytes_of(uint64_t fields, uint64_t mask) {
    return 8 * (size_t)__builtin_popcountll(fields & mask);
}

/* Only with every taken branch recorded is the code between two of them known to have run. */
static bool records_every_branch(const struct pk_perf_event *event) {
    if (event->branch_type & PK_PERF_BRANCHES_CALL_STACK) return false;
    return (event->branch_type & PK_PERF_BRANCHES_ANY) || !(event->branch_type & PK_PERF_BRANCHES_SOME);
}

bool pk_perf_add_event(struct pk_perf_records *records, struct pk_cursor attributes, struct pk_cursor ids) {
    const uint8_t *attr = pk_cursor_take(&attributes, ATTR_MIN_BYTES, 1, "an event's attributes");
    if (!attr) return false;
    const struct pk_perf_event event = {
        .sample_type = pk_load_le64(attr + ATTR_SAMPLE_TYPE),
        .read_format = pk_load_le64(attr + ATTR_READ_FORMAT),
        .branch_type = attributes.size >= ATTR_BRANCH_TYPE + 8 ? pk_load_le64(attr + ATTR_BRANCH_TYPE) : 0,
        .has_trailer = pk_load_le64(attr + ATTR_FLAGS) & FLAG_SAMPLE_ID_ALL,
    };
    if (!pk_vec_push(&records->events, event)) return pk_fail_nomem(ids.err);
    const struct pk_perf_event *first = records->events.items;
    records->layouts_differ |= event.sample_type != first->sample_type ||
                               event.read_format != first->read_format ||
                               event.branch_type != first->branch_type;
    while (pk_cursor_left(&ids) >= 8)
        if (!pk_map_put(&records->event_by_id, pk_cursor_u64(&ids, "an id"), records->events.count))
            return pk_fail_nomem(ids.err);

    if ((event.sample_type & PK_PERF_HAS_BRANCHES) && !records_every_branch(&event))
        pk_warn(
            records->tracker->warner, PK_ERR_UNSUPPORTED,
            "%s: its branch stacks hold only some kinds of branch, and are ignored; record with -b or -j any",
            records->tracker->path);
    return true;
}

void pk_perf_records_deinit(struct pk_perf_records *records) {
    for (size_t i = 0; i < records->waiting.count; i++) free((void *)records->waiting.items[i].copy.bytes);
    pk_vec_deinit(&records->waiting);
    pk_vec_deinit(&records->events);
    pk_map_deinit(&records->event_by_id);
}

/* The word at `position`, or zero if that is not inside the record's content. */
static uint64_t word_at(const uint8_t *record, size_t position) {
    bool is_inside = position >= PK_PERF_RECORD_HEADER_BYTES && position <= pk_perf_record_size(record) - 8;
    return is_inside ? pk_load_le64(record + position) : 0;
}

/* perf sees to it that all events have their id in the same place. Records that it makes up have none. */
static const struct pk_perf_event *event_of(const struct pk_perf_records *records, const uint8_t *record) {
    const struct pk_perf_event *first = records->events.items;
    if (!records->layouts_differ) return first;
    uint64_t fields = first->sample_type & PK_PERF_HAS_IDENTIFIER ? 0 : first->sample_type;
    const uint64_t before = PK_PERF_HAS_IP | PK_PERF_HAS_TID | PK_PERF_HAS_TIME | PK_PERF_HAS_ADDR;
    const uint64_t after = PK_PERF_HAS_STREAM_ID | PK_PERF_HAS_CPU;
    size_t position = pk_perf_record_type(record) == PK_PERF_SAMPLE
                          ? PK_PERF_RECORD_HEADER_BYTES + bytes_of(fields, before)
                          : pk_perf_record_size(record) - 8 - bytes_of(fields, after);
    uint64_t number = pk_map_get(&records->event_by_id, word_at(record, position));
    return number ? first + (number - 1) : first;
}

uint64_t pk_perf_record_time(const struct pk_perf_records *records, const uint8_t *record) {
    const struct pk_perf_event *event = event_of(records, record);
    // Without trailers only samples have times, and the order of the file is the best there is.
    if (!event || !event->has_trailer || !(event->sample_type & PK_PERF_HAS_TIME)) return 0;
    const uint64_t before = PK_PERF_HAS_IDENTIFIER | PK_PERF_HAS_IP | PK_PERF_HAS_TID;
    const uint64_t after = PK_PERF_HAS_ID | PK_PERF_HAS_STREAM_ID | PK_PERF_HAS_CPU | PK_PERF_HAS_IDENTIFIER;
    return word_at(record, pk_perf_record_type(record) == PK_PERF_SAMPLE
                               ? PK_PERF_RECORD_HEADER_BYTES + bytes_of(event->sample_type, before)
                               : pk_perf_record_size(record) - 8 - bytes_of(event->sample_type, after));
}

static void skip_counter_values(struct pk_cursor *c, uint64_t format) {
    uint64_t n_counters = format & PK_PERF_READ_GROUP ? pk_cursor_u64(c, "the counters") : 1;
    pk_cursor_take(c, bytes_of(format, PK_PERF_READ_TIME_ENABLED | PK_PERF_READ_TIME_RUNNING), 1,
                   "the counters");
    pk_cursor_take(c, n_counters, 8 + bytes_of(format, PK_PERF_READ_ID | PK_PERF_READ_LOST), "the counters");
}

static struct pk_cursor content_of(struct pk_perf_record record, struct pk_error *err) {
    struct pk_cursor c = pk_cursor_over(record.bytes, pk_perf_record_size(record.bytes), err);
    c.origin = record.offset;
    c.pos = PK_PERF_RECORD_HEADER_BYTES;
    c.container = "the record";
    return c;
}

/* Appends to the tracker's frames. Sets `*cookie` if the rest of the stack is deferred. */
static bool read_call_chain(struct pk_perf_tracker *tracker, struct pk_cursor *c, struct pk_setting *cookie) {
    uint64_t n = pk_cursor_u64(c, "the call stack");
    const uint8_t *entry = pk_cursor_take(c, n, 8, "the call stack");
    if (!entry) return false;
    if (!pk_vec_reserve(&tracker->frames, n)) return pk_fail_nomem(c->err);
    for (; n; n--, entry += 8) {
        uint64_t address = pk_load_le64(entry);
        if (address < FIRST_CONTEXT_MARK) {
            tracker->frames.items[tracker->frames.count++] = address;
        } else if (address == DEFERRED_MARK && n > 1) {
            *cookie = (struct pk_setting){true, pk_load_le64(entry + 8)};
            break;
        }
    }
    return true;
}

static bool make_wait(struct pk_perf_records *records, const struct pk_cursor *sample, uint64_t cookie) {
    if (!pk_vec_reserve(&records->waiting, 1)) return pk_fail_nomem(sample->err);
    uint8_t *copy = malloc(sample->size);
    if (!copy) return pk_fail_nomem(sample->err);
    memcpy(copy, sample->bytes, sample->size);
    records->waiting.items[records->waiting.count++] =
        (struct pk_perf_waiting_sample){cookie, {copy, sample->origin}};
    return true;
}

static bool read_branches(struct pk_perf_tracker *tracker, const struct pk_perf_event *event,
                          struct pk_cursor *c) {
    uint64_t n = pk_cursor_u64(c, "the branch stack");
    if (event->branch_type & PK_PERF_BRANCHES_HW_INDEX) pk_cursor_u64(c, "the branch stack");
    const uint8_t *entry = pk_cursor_take(c, n, PK_PERF_BRANCH_BYTES, "the branch stack");
    if (!entry) return false;
    if (!pk_vec_reserve(&tracker->branches, n)) return pk_fail_nomem(c->err);
    size_t n_kept = 0;
    for (; n; n--, entry += PK_PERF_BRANCH_BYTES) {
        struct pk_perf_branch branch = {pk_load_le64(entry), pk_load_le64(entry + 8)};
        bool was_undone = (pk_load_le64(entry + 16) >> SPECULATION_SHIFT & 3) == SPECULATION_WRONG_PATH;
        if (!was_undone) tracker->branches.items[n_kept++] = branch;
    }
    tracker->branches.count = n_kept;
    return true;
}

/* `deferred` is NULL the first time. For a sample that has waited, it is at the rest of its call stack. */
static bool read_sample(struct pk_perf_records *records, struct pk_cursor *c, struct pk_cursor *deferred) {
    struct pk_perf_tracker *tracker = records->tracker;
    const struct pk_perf_event *event = event_of(records, c->bytes);
    if (!event) return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a sample comes before its event");
    const uint64_t fields = event->sample_type;
    if (!(fields & (PK_PERF_HAS_IP | PK_PERF_HAS_BRANCHES))) {
        tracker->tally.n_samples++;
        tracker->tally.n_unreadable++;
        return true;
    }
    const uint64_t unused = PK_PERF_HAS_TIME | PK_PERF_HAS_ADDR | PK_PERF_HAS_ID | PK_PERF_HAS_STREAM_ID |
                            PK_PERF_HAS_CPU | PK_PERF_HAS_PERIOD;
    pk_cursor_take(c, bytes_of(fields, PK_PERF_HAS_IDENTIFIER), 1, "the event's id");
    uint64_t ip = fields & PK_PERF_HAS_IP ? pk_cursor_u64(c, "the address") : 0;
    uint32_t pid = fields & PK_PERF_HAS_TID ? (uint32_t)pk_cursor_u64(c, "the process") : PK_PERF_NO_PID;
    pk_cursor_take(c, bytes_of(fields, unused), 1, "the sample's fields");
    if (fields & PK_PERF_HAS_READ) skip_counter_values(c, event->read_format);
    tracker->frames.count = 0; // a damaged sample may have left some
    struct pk_setting cookie = {0};
    if ((fields & PK_PERF_HAS_CALLCHAIN) && !read_call_chain(tracker, c, &cookie)) return false;
    if (cookie.is_set && !deferred) return make_wait(records, c, cookie.value);
    if (deferred && !read_call_chain(tracker, deferred, &cookie)) return false;
    if (fields & PK_PERF_HAS_RAW) pk_cursor_take(c, pk_cursor_u32(c, "the raw data"), 1, "the raw data");
    if ((fields & PK_PERF_HAS_BRANCHES) && records_every_branch(event) && !read_branches(tracker, event, c))
        return false;
    if (c->failed) return false;
    return pk_perf_track_sample(tracker, pid, ip, 1, c->err);
}

/* Passes on the waiting sample at `index`. `stack` is at the rest of its call stack. */
static bool end_wait(struct pk_perf_records *records, size_t index, struct pk_cursor stack) {
    struct pk_perf_waiting_sample *waiting = &records->waiting.items[index];
    struct pk_perf_record copy = waiting->copy;
    records->waiting.count--;
    memmove(waiting, waiting + 1, (records->waiting.count - index) * sizeof *waiting);
    struct pk_cursor c = content_of(copy, stack.err);
    bool ok = read_sample(records, &c, &stack);
    free((void *)copy.bytes);
    return ok;
}

static bool read_deferred_stack(struct pk_perf_records *records, struct pk_cursor *c) {
    uint64_t cookie = pk_cursor_u64(c, "the cookie");
    if (c->failed) return false;
    for (size_t i = records->waiting.count; i-- > 0;)
        if (records->waiting.items[i].cookie == cookie && !end_wait(records, i, *c)) return false;
    return true;
}

/* Passes on the oldest waiting samples, with the frames that they have, until at most `n_left` wait. */
static bool give_up_waiting(struct pk_perf_records *records, size_t n_left, struct pk_error *err) {
    static const uint8_t no_frames[8];
    while (records->waiting.count > n_left)
        if (!end_wait(records, 0, pk_cursor_over(no_frames, sizeof no_frames, err))) return false;
    return true;
}

bool pk_perf_records_finish(struct pk_perf_records *records, struct pk_error *err) {
    return give_up_waiting(records, 0, err);
}

static bool read_mapping(struct pk_perf_tracker *tracker, struct pk_cursor *c, bool is_extended,
                         uint16_t misc) {
    struct pk_perf_mapping mapping = {.pid = (uint32_t)pk_cursor_u64(c, "the process")};
    mapping.start = pk_cursor_u64(c, "the mapping");
    mapping.size = pk_cursor_u64(c, "the mapping");
    mapping.file_offset = pk_cursor_u64(c, "the mapping");
    bool is_executable = !(misc & PK_PERF_MISC_MMAP_DATA);
    if (is_extended) {
        const uint8_t *file = pk_cursor_take(c, 4 + PK_PERF_BUILD_ID_BYTES, 1, "the file's identity");
        if (file && (misc & PK_PERF_MISC_MMAP_BUILD_ID))
            mapping.build_id =
                (struct pk_str){(const char *)file + 4, PK_MIN(file[0], PK_PERF_BUILD_ID_BYTES)};
        uint32_t protection = (uint32_t)pk_cursor_u64(c, "the protection");
        if (protection) is_executable = protection & PROTECTION_EXECUTE;
    }
    mapping.path = pk_cursor_cstring(c, "the file's name");
    if (c->failed) return false;
    if (!is_executable) return true;
    return pk_perf_track_mapping(tracker, &mapping, c->err);
}

static bool read_fork(struct pk_perf_tracker *tracker, struct pk_cursor *c, uint16_t misc) {
    uint32_t child = pk_cursor_u32(c, "the process");
    uint32_t parent = pk_cursor_u32(c, "the parent");
    if (c->failed) return false;
    // perf makes up such forks for processes that were running already, and lists their mappings itself.
    if (misc & PK_PERF_MISC_FORK_EXEC) return true;
    return pk_perf_track_fork(tracker, parent, child, c->err);
}

static bool read_attributes(struct pk_perf_records *records, struct pk_cursor *c) {
    uint32_t size = (uint32_t)(word_at(c->bytes, c->pos) >> 32);
    struct pk_cursor attributes = pk_cursor_part(c, size ? size : ATTR_MIN_BYTES, "the attributes");
    if (c->failed) return false;
    return pk_perf_add_event(records, attributes, *c);
}

bool pk_perf_apply_build_id(struct pk_perf_records *records, struct pk_perf_record record,
                            struct pk_error *err) {
    struct pk_cursor c = content_of(record, err);
    pk_cursor_u32(&c, "the process");
    const uint8_t *id = pk_cursor_take(&c, PK_PERF_BUILD_ID_BYTES + 4, 1, "the build id");
    struct pk_str path = pk_cursor_cstring(&c, "the file's name");
    if (!id || c.failed) return false;
    size_t size = PK_PERF_BUILD_ID_BYTES;
    if (pk_load_le16(record.bytes + 4) & PK_PERF_MISC_BUILD_ID_SIZE) size = PK_MIN(size, id[size]);
    return pk_perf_track_build_id(records->tracker, path, (struct pk_str){(const char *)id, size}, err);
}

bool pk_perf_apply_record(struct pk_perf_records *records, struct pk_perf_record record,
                          struct pk_error *err) {
    struct pk_perf_tracker *tracker = records->tracker;
    struct pk_cursor c = content_of(record, err);
    uint16_t misc = pk_load_le16(record.bytes + 4);
    switch (pk_perf_record_type(record.bytes)) {
    case PK_PERF_SAMPLE:
        if (!read_sample(records, &c, NULL)) return false;
        return give_up_waiting(records, MAX_WAITING_SAMPLES, err);
    case PK_PERF_DEFERRED_CALLCHAIN: return read_deferred_stack(records, &c);
    case PK_PERF_MMAP: return read_mapping(tracker, &c, false, misc);
    case PK_PERF_MMAP2: return read_mapping(tracker, &c, true, misc);
    case PK_PERF_FORK: return read_fork(tracker, &c, misc);
    case PK_PERF_ATTR: return read_attributes(records, &c);
    case PK_PERF_BUILD_ID: return pk_perf_apply_build_id(records, record, err);
    case PK_PERF_COMM:
        if (misc & PK_PERF_MISC_COMM_EXEC) pk_perf_track_exec(tracker, pk_cursor_u32(&c, "the process"));
        return !c.failed;
    case PK_PERF_LOST:
        pk_cursor_u64(&c, "the event's id");
        tracker->tally.n_lost += pk_cursor_u64(&c, "the number lost");
        return !c.failed;
    default: return true;
    }
}
