/* The text of `perf script --show-mmap-events -F ip,brstack`, with or without `pid` and `tid`:
 *
 *     PERF_RECORD_MMAP2 41/41: [0x401000(0x2000) @ 0x1000 08:01 77 0]: r-xp /bin/app
 *     12                                        optional, and not from perf: the next sample's count
 *      401234 0x401250/0x401200/P/-/-/0 ...     the address, then the branches, newest first
 *
 *         401234                                with call stacks, a line for each frame, after a tab,
 *         4015a9
 *      0x401250/0x401200/P/-/-/0 ...            and then the branches alone
 *
 * Without branch stacks a sample is a line with its address, or its frames and then a blank line.
 *
 * Text that was added up from many machines has no mappings. Its addresses are link-time ones, and those of
 * shared libraries start with the library's build id, as in 0a1b2c3d:0x1250. */
#include "gen/perf/script.h"

#include "base/buffer.h"
#include "base/lines.h"
#include "gen/perf/format.h"

enum {
    MAX_LINE_BYTES = 16 << 20,
    PREFIX_SEARCH_BYTES = 4 << 20,
    MAX_FRAMES = 8192, // no record of perf's holds more
};

#define MAX_REPEAT_COUNT ((uint64_t)1 << 48) // leaves room to add them up

struct script_reader {
    struct pk_perf_tracker *tracker;
    struct pk_stream *stream;
    uint64_t line_number;
    uint64_t count;        /* of the next sample */
    uint32_t pid;          /* of the next sample */
    bool frames_are_stack; /* tabs show that the lone addresses so far are not samples of their own */
    uint64_t first_bad_line;
    uint64_t lowest_mapping;              /* 0 without any */
    uint64_t n_stacks, n_stacks_below_it; /* judged by their first frame */
    struct pk_buffer prefix;              /* the binary's build id in hexadecimal, and a colon */
    bool needs_prefix;                    /* addresses without a build id are those of another file */
    bool met_own_prefix;
    struct pk_error *err;
};

/* Gives a NULL `ptr` at the end. */
static bool next_line(struct script_reader *r, struct pk_str *line) {
    struct pk_stream *stream = r->stream;
    const uint8_t *newline = NULL;
    for (size_t searched = 0; !newline; searched = stream->n_ready) {
        if (searched > MAX_LINE_BYTES)
            return pk_fail_line(r->err, PK_ERR_MALFORMED, r->line_number + 1,
                                "damaged: a line of over 16 MiB");
        if (!pk_stream_fill(stream, searched + 1, r->err)) return false;
        if (stream->n_ready == searched) break;
        newline = memchr(stream->next + searched, '\n', stream->n_ready - searched);
    }
    size_t size = newline ? (size_t)(newline - stream->next) + 1 : stream->n_ready;
    *line = (struct pk_str){0};
    pk_lines_next(&(struct pk_lines){.rest = {(const char *)stream->next, size}}, line);
    pk_stream_consume(stream, size);
    r->line_number++;
    return true;
}

static bool skip_char(struct pk_str *rest, char c) {
    if (rest->len == 0 || rest->ptr[0] != c) return false;
    *rest = pk_str_slice(*rest, 1, rest->len);
    return true;
}

static inline int hex_digit(char c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* Takes a hexadecimal number, with or without 0x, off the front. */
static inline bool take_hex(struct pk_str *rest, uint64_t *value) {
    size_t first = rest->len > 2 && rest->ptr[1] == 'x' && rest->ptr[0] == '0' ? 2 : 0, at = first;
    uint64_t number = 0;
    for (int digit; at < rest->len && (digit = hex_digit(rest->ptr[at])) >= 0; at++)
        number = number << 4 | (unsigned)digit;
    *value = number;
    *rest = pk_str_slice(*rest, at, rest->len);
    return at > first && at - first <= 16;
}

static bool is_hex(struct pk_str word, uint64_t *value) {
    return take_hex(&word, value) && word.len == 0;
}

/* Takes BUILD_ID:0xADDRESS off the front. `prefix_len` includes the colon. */
static bool take_prefixed_address(struct script_reader *r, struct pk_str *text, size_t prefix_len,
                                  uint64_t *address) {
    bool is_own = pk_str_equal(pk_str_slice(*text, 0, prefix_len), pk_buffer_str(&r->prefix));
    *text = pk_str_slice(*text, prefix_len, text->len);
    if (!pk_str_starts_with(*text, PK_STR("0x")) || !take_hex(text, address)) return false;
    r->tracker->has_prefixes = true;
    r->met_own_prefix |= is_own;
    if (!is_own) *address = PK_PERF_OUTSIDE;
    return true;
}

/* Takes an address off the front. One that is known to be of another file becomes PK_PERF_OUTSIDE. */
static inline bool take_address(struct script_reader *r, struct pk_str *rest, uint64_t *address) {
    struct pk_str whole = *rest;
    bool is_number = take_hex(rest, address);
    if (rest->len && rest->ptr[0] == ':') {
        size_t prefix_len = whole.len - rest->len + 1;
        *rest = whole;
        return take_prefixed_address(r, rest, prefix_len, address);
    }
    if (r->needs_prefix && !r->lowest_mapping) *address = PK_PERF_OUTSIDE;
    return is_number;
}

static bool is_address(struct script_reader *r, struct pk_str word, uint64_t *address) {
    return take_address(r, &word, address) && word.len == 0;
}

/* PID, PID/TID, or -1 for the kernel. */
static bool is_pid(struct pk_str word, uint32_t *pid) {
    struct pk_str thread;
    uint64_t number = PK_PERF_NO_PID;
    pk_str_cut(word, '/', &word, &thread);
    if (!pk_str_equal(word, PK_STR("-1")) && (!pk_str_to_u64(word, 10, &number) || number > UINT32_MAX))
        return false;
    *pid = (uint32_t)number;
    return true;
}

static bool give_sample(struct script_reader *r, uint64_t ip) {
    if (r->tracker->frames.count) {
        r->n_stacks++;
        r->n_stacks_below_it += r->tracker->frames.items[0] < r->lowest_mapping;
    }
    bool ok = pk_perf_track_sample(r->tracker, r->pid, ip, r->count, r->err);
    r->count = 1;
    r->pid = PK_PERF_NO_PID;
    r->frames_are_stack = false;
    return ok;
}

/* Ends a run of lone addresses that no branches follow. */
static bool give_lone_addresses(struct script_reader *r) {
    const uint64_t *addresses = r->tracker->frames.items;
    size_t n = r->tracker->frames.count;
    if (n && r->frames_are_stack) return give_sample(r, addresses[0]);
    r->tracker->frames.count = 0;
    for (size_t i = 0; i < n; i++)
        if (!give_sample(r, addresses[i])) return false;
    return true;
}

static bool reject_line(struct script_reader *r) {
    struct pk_perf_tracker *tracker = r->tracker;
    if (!r->first_bad_line) r->first_bad_line = r->line_number;
    tracker->tally.n_samples += r->count;
    tracker->tally.n_unreadable += r->count;
    tracker->branches.count = 0;
    if (r->frames_are_stack) tracker->frames.count = 0;
    r->count = 1;
    return give_lone_addresses(r);
}

/* "<0a1b...>", in a recording made with --buildid-mmap. */
static struct pk_str parse_build_id(struct pk_str text, char id[static PK_PERF_BUILD_ID_BYTES]) {
    size_t size = 0;
    if (!skip_char(&text, '<')) return (struct pk_str){id, 0};
    for (; size < PK_PERF_BUILD_ID_BYTES && 2 * size + 2 < text.len; size++) {
        uint64_t byte;
        if (!is_hex(pk_str_slice(text, 2 * size, 2 * size + 2), &byte)) break;
        id[size] = (char)byte;
    }
    return (struct pk_str){id, size};
}

/* Parses "[START(SIZE)". */
static bool parse_range(struct pk_str word, struct pk_perf_mapping *mapping) {
    if (!skip_char(&word, '[') || !take_hex(&word, &mapping->start)) return false;
    return skip_char(&word, '(') && take_hex(&word, &mapping->size);
}

/* `rest` is "PID/TID: [START(SIZE) @ OFFSET IDENTITY]: PROTECTION PATH". */
static bool read_mapping(struct script_reader *r, struct pk_str rest) {
    struct pk_perf_mapping mapping = {0};
    struct pk_str place;
    if (!is_pid(pk_str_next_word(&rest), &mapping.pid)) return reject_line(r);
    if (!pk_str_cut(rest, ']', &place, &rest) || !skip_char(&rest, ':')) return reject_line(r);
    if (!parse_range(pk_str_next_word(&place), &mapping)) return reject_line(r);
    if (!pk_str_equal(pk_str_next_word(&place), PK_STR("@"))) return reject_line(r);
    if (!is_hex(pk_str_next_word(&place), &mapping.file_offset)) return reject_line(r);
    char id[PK_PERF_BUILD_ID_BYTES];
    mapping.build_id = parse_build_id(pk_str_trim(place), id);
    bool is_executable = pk_str_contains(pk_str_next_word(&rest), PK_STR("x"));
    mapping.path = pk_str_trim(rest);
    if (mapping.start && (!r->lowest_mapping || mapping.start < r->lowest_mapping))
        r->lowest_mapping = mapping.start;
    if (!is_executable) return true;
    return pk_perf_track_mapping(r->tracker, &mapping, r->err);
}

static bool is_branch(struct pk_str word) {
    if (!memchr(word.ptr, '/', word.len)) return false;
    return pk_str_starts_with(word, PK_STR("0x")) || pk_str_contains(word, PK_STR(":0x"));
}

/* Each is FROM/TO/FLAGS, or all are FROM/TO. A mixture is a line cut inside a number. */
static bool parse_branches(struct script_reader *r, struct pk_str rest) {
    const struct pk_str undone = PK_STR("SPEC_WRONG_PATH");
    bool have_flags = false;
    while (rest.len) {
        struct pk_perf_branch branch;
        if (!take_address(r, &rest, &branch.from) || !skip_char(&rest, '/')) return false;
        if (!take_address(r, &rest, &branch.to)) return false;
        struct pk_str flags = {0};
        if (rest.len && !pk_is_space(rest.ptr[0])) flags = pk_str_next_word(&rest);
        have_flags |= flags.len > 0;
        if (have_flags && !skip_char(&flags, '/')) return false;
        if (flags.len < undone.len || !pk_str_contains(flags, undone))
            r->tracker->branches.items[r->tracker->branches.count++] = branch;
        while (rest.len && pk_is_space(rest.ptr[0])) rest = pk_str_slice(rest, 1, rest.len);
    }
    return true;
}

/* "[PID] [ADDRESS] BRANCH..." or "PID ADDRESS". */
static bool read_sample(struct script_reader *r, struct pk_str rest) {
    struct pk_perf_tracker *tracker = r->tracker;
    struct pk_str before[2], word = pk_str_next_word(&rest);
    size_t n_before = 0;
    for (; n_before < 2 && word.len && !is_branch(word); word = pk_str_next_word(&rest))
        before[n_before++] = word;

    uint64_t ip = 0;
    if (n_before && !give_lone_addresses(r)) return false;
    if (!pk_vec_reserve(&tracker->branches, rest.len / 4 + 1)) return pk_fail_nomem(r->err);
    bool is_sound = n_before < 2 || is_pid(before[0], &r->pid);
    if (is_sound && n_before) is_sound = is_address(r, before[n_before - 1], &ip);
    struct pk_str branches = {word.ptr, (size_t)(rest.ptr + rest.len - word.ptr)};
    if (is_sound && word.len) is_sound = parse_branches(r, branches);
    if (!is_sound) {
        r->frames_are_stack = true; // so that any frames above are dropped with their branches
        return reject_line(r);
    }
    if (n_before == 0 && tracker->frames.count) ip = tracker->frames.items[0];
    return give_sample(r, ip);
}

/* 0x1234 gives 1234. */
static uint32_t reread_as_decimal(uint64_t digits) {
    uint32_t number = 0;
    for (uint32_t unit = 1; digits; digits >>= 4, unit *= 10) number += (uint32_t)(digits & 15) * unit;
    return number;
}

static bool read_lone_address(struct script_reader *r, uint64_t address, bool is_frame) {
    struct pk_perf_tracker *tracker = r->tracker;
    if (is_frame && !r->frames_are_stack && tracker->frames.count) {
        // The line above the first frame was no address but the process, whose digits are decimal.
        uint64_t digits = tracker->frames.items[--tracker->frames.count];
        if (!give_lone_addresses(r)) return false;
        r->pid = digits == PK_PERF_OUTSIDE ? PK_PERF_NO_PID : reread_as_decimal(digits);
    }
    if (tracker->frames.count == MAX_FRAMES && !give_lone_addresses(r)) return false;
    r->frames_are_stack |= is_frame;
    return pk_vec_push(&tracker->frames, address) || pk_fail_nomem(r->err);
}

/* A record's name may follow a command, a process and a time. */
static bool read_other_record(struct script_reader *r, struct pk_str rest) {
    for (struct pk_str word; (word = pk_str_next_word(&rest)).len;)
        if (pk_str_starts_with(word, PK_STR("PERF_RECORD_MMAP"))) return read_mapping(r, rest);
    return true;
}

static bool read_line(struct script_reader *r, struct pk_str line) {
    struct pk_str rest = line, first = pk_str_next_word(&rest);
    if (first.len == 0 || first.ptr[0] == '#') return give_lone_addresses(r);
    if (pk_str_contains(pk_str_slice(line, 0, PK_MIN(line.len, 96)), PK_STR("PERF_RECORD_"))) {
        if (!give_lone_addresses(r)) return false;
        return read_other_record(r, line);
    }
    if (rest.len || is_branch(first)) return read_sample(r, line);

    uint64_t number;
    if (first.ptr == line.ptr && pk_str_to_u64(first, 10, &number)) {
        if (!give_lone_addresses(r)) return false;
        if (number > MAX_REPEAT_COUNT)
            return pk_fail_line(r->err, PK_ERR_LIMIT, r->line_number, "a repeat count above 2^48");
        r->count = number;
        return true;
    }
    if (is_address(r, first, &number)) return read_lone_address(r, number, line.ptr[0] == '\t');
    if (!give_lone_addresses(r)) return false;
    return is_pid(first, &r->pid) || reject_line(r);
}

static bool report_bad_lines(struct script_reader *r) {
    const char *remedy = "write it with 'perf script --show-mmap-events -F ip,brstack'";
    struct pk_perf_tally *tally = &r->tracker->tally;
    if (tally->n_unreadable == tally->n_samples)
        return pk_fail_line(r->err, PK_ERR_FOREIGN, r->first_bad_line,
                            "neither a perf.data nor perf script's samples; %s", remedy);
    tally->is_damaged = true;
    pk_warn(r->tracker->warner, PK_ERR_MALFORMED,
            "%s: line %" PRIu64 ": cut, or not a sample; it and any others like it (%s in all) are left out",
            r->tracker->path, r->first_bad_line, pk_grouped(tally->n_unreadable).text);
    return true;
}

/* If the text names the binary by its build id, the addresses without one are those of the main program. The
 * first samples need not be in the binary, so this looks ahead. Mappings tell the files apart anyway. */
static bool choose_prefix(struct script_reader *r) {
    const struct pk_perf_request *request = r->tracker->request;
    struct pk_stream *stream = r->stream;
    struct pk_str id = request->binary.build_id;
    if (request->address_prefix)
        pk_put_text(&r->prefix, request->address_prefix);
    else
        for (size_t i = 0; i < id.len; i++) pk_put_hex(&r->prefix, (uint8_t)id.ptr[i], 2);
    bool has_id = r->prefix.size > 0;
    pk_put_char(&r->prefix, ':');
    if (r->prefix.failure) return pk_fail_nomem(r->err);

    struct pk_str ahead = {(const char *)stream->next, stream->n_ready};
    if (!has_id || pk_str_contains(ahead, PK_STR("PERF_RECORD_MMAP"))) return true;
    if (!pk_stream_fill(stream, PREFIX_SEARCH_BYTES, r->err)) return false;
    ahead = (struct pk_str){(const char *)stream->next, stream->n_ready};
    r->needs_prefix = request->address_prefix || pk_str_contains(ahead, pk_buffer_str(&r->prefix));
    return true;
}

static bool read_lines(struct script_reader *r) {
    for (;;) {
        struct pk_str line;
        if (!next_line(r, &line)) return false;
        if (!line.ptr) return give_lone_addresses(r);
        if (!read_line(r, line)) return false;
        if (r->met_own_prefix && !r->needs_prefix && !r->lowest_mapping)
            return pk_fail_line(r->err, PK_ERR_AMBIGUOUS, r->line_number,
                                "the binary's build id first appears here, after addresses without one were "
                                "taken as the binary's; name the build id to filter by");
    }
}

static bool read_text(struct script_reader *r) {
    struct pk_stream *stream = r->stream;
    struct pk_lines text;
    if (!pk_lines_init(&text, (struct pk_str){(const char *)stream->next, stream->n_ready}, r->err))
        return false;
    if (!pk_perf_tracker_start_text(r->tracker, r->err)) return false;
    if (!choose_prefix(r)) return false;
    if (!read_lines(r)) return false;
    if (r->n_stacks_below_it > r->n_stacks / 2)
        pk_warn(
            r->tracker->warner, PK_ERR_LOSS,
            "%s: its call stacks are of no use: this perf printed offsets into unnamed files, not addresses; "
            "give the perf.data itself",
            r->tracker->path);
    if (r->first_bad_line) return report_bad_lines(r);
    return true;
}

bool pk_perf_read_script(struct pk_perf_tracker *tracker, struct pk_stream *stream, struct pk_error *err) {
    struct script_reader r = {
        .tracker = tracker, .stream = stream, .count = 1, .pid = PK_PERF_NO_PID, .err = err};
    bool ok = read_text(&r);
    pk_buffer_deinit(&r.prefix);
    return ok;
}
