#include "gen/perf/tracker.h"

#include "base/num.h"
#include "base/str.h"
#include "gen/perf/format.h"

#define KERNEL_NAME PK_STR("[kernel.kallsyms]")

enum {
    MAX_PROGRAMS_NAMED = 5,
    MAX_WINDOWS = 1024, // of one process, which each of its children copies
};

/* The position of the first window that ends after the address. */
static size_t first_window_after(const pk_perf_space *space, uint64_t address) {
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes the window's addresses from whatever had them, and gives them to the window if `keep` is set. */
static bool overwrite(pk_perf_space *space, struct pk_perf_window window, bool keep) {
    if (!pk_vec_reserve(space, 2)) return false;
    size_t first = first_window_after(space, window.start), last = first;
    while (last < space->count && space->items[last].start < window.end) last++;

    struct pk_perf_window *items = space->items, pieces[3];
    size_t n_pieces = 0;
    if (first < last && items[first].start < window.start)
        pieces[n_pieces++] = (struct pk_perf_window){items[first].start, window.start, items[first].bias};
    if (keep) pieces[n_pieces++] = window;
    if (first < last && items[last - 1].end > window.end)
        pieces[n_pieces++] = (struct pk_perf_window){window.end, items[last - 1].end, items[last - 1].bias};

    memmove(items + first + n_pieces, items + last, (space->count - last) * sizeof *items);
    memcpy(items + first, pieces, n_pieces * sizeof *items);
    space->count += n_pieces - (last - first);
    return true;
}

static pk_perf_space *find_space(const struct pk_perf_tracker *tracker, uint32_t pid) {
    uint64_t number = pk_map_get(&tracker->space_by_pid, pid);
    return number && tracker->spaces.items ? &tracker->spaces.items[number - 1] : NULL;
}

/* Moves the other spaces. NULL when memory is out. */
static pk_perf_space *make_space(struct pk_perf_tracker *tracker, uint32_t pid) {
    if (!find_space(tracker, pid) && !(pk_vec_push(&tracker->spaces, (pk_perf_space){0}) &&
                                       pk_map_put(&tracker->space_by_pid, pid, tracker->spaces.count)))
        return NULL;
    return find_space(tracker, pid);
}

/* Adds all the binary's segments, `slide` bytes from where they were linked. */
static bool add_segments(pk_perf_space *space, const struct pk_perf_binary *binary, uint64_t slide) {
    for (size_t i = 0; i < binary->n_segments; i++) {
        uint64_t start = binary->segments[i].address + slide;
        struct pk_perf_window window = {start, start + binary->segments[i].size, -slide};
        if (window.start < window.end && !overwrite(space, window, true)) return false;
    }
    return true;
}

/* A program that patches its code reports each page again. That must not split the windows. */
static bool is_covered(const pk_perf_space *space, struct pk_perf_window window) {
    size_t at = first_window_after(space, window.start);
    return at < space->count && space->items[at].start <= window.start &&
           space->items[at].end >= window.end && space->items[at].bias == window.bias;
}

/* Adds the parts of the binary's segments that the mapping covers. */
static bool add_mapping(pk_perf_space *space, const struct pk_perf_binary *binary,
                        const struct pk_perf_mapping *mapping) {
    for (size_t i = 0; i < binary->n_segments; i++) {
        const struct pk_perf_segment *segment = &binary->segments[i];
        uint64_t from = PK_MAX(segment->file_offset, mapping->file_offset);
        uint64_t to = PK_MIN(segment->file_offset + segment->size, mapping->file_offset + mapping->size);
        if (from >= to) continue;
        uint64_t start = mapping->start + (from - mapping->file_offset);
        uint64_t linked = segment->address + (from - segment->file_offset);
        struct pk_perf_window window = {start, start + (to - from), linked - start};
        if (!is_covered(space, window) && !overwrite(space, window, true)) return false;
    }
    return true;
}

bool pk_perf_tracker_start_text(struct pk_perf_tracker *tracker, struct pk_error *err) {
    tracker->is_text = true;
    return add_segments(&tracker->pool, &tracker->request->binary, 0) || pk_fail_nomem(err);
}

void pk_perf_tracker_deinit(struct pk_perf_tracker *tracker) {
    for (size_t i = 0; i < tracker->spaces.count; i++) pk_vec_deinit(&tracker->spaces.items[i]);
    pk_vec_deinit(&tracker->spaces);
    pk_vec_deinit(&tracker->pool);
    pk_vec_deinit(&tracker->branches);
    pk_vec_deinit(&tracker->frames);
    pk_vec_deinit(&tracker->build_id_by_file);
    pk_map_deinit(&tracker->space_by_pid);
    pk_interner_deinit(&tracker->files);
    pk_interner_deinit(&tracker->programs);
}

bool pk_perf_track_build_id(struct pk_perf_tracker *tracker, struct pk_str path, struct pk_str build_id,
                            struct pk_error *err) {
    uint32_t file = pk_intern(&tracker->files, path);
    struct pk_str copy = pk_arena_copy_str(&tracker->files.arena, build_id);
    if (file == PK_NO_ID || !copy.ptr) return pk_fail_nomem(err);
    if (file == tracker->build_id_by_file.count)
        return pk_vec_push(&tracker->build_id_by_file, copy) || pk_fail_nomem(err);
    tracker->build_id_by_file.items[file] = copy;
    return true;
}

/* perf keeps at most 20 bytes of an id, and before Linux 5.10 padded a shorter one with zeros. */
static struct pk_str significant_part(struct pk_str build_id) {
    build_id.len = PK_MIN(build_id.len, PK_PERF_BUILD_ID_BYTES);
    while (build_id.len && build_id.ptr[build_id.len - 1] == 0) build_id.len--;
    return build_id;
}

static struct pk_str base_name(struct pk_str path) {
    struct pk_str directory, name = path;
    pk_str_cut_last(path, '/', &directory, &name);
    const struct pk_str deleted = PK_STR(" (deleted)");
    if (name.len > deleted.len && pk_str_equal(pk_str_slice(name, name.len - deleted.len, name.len), deleted))
        name.len -= deleted.len;
    return name;
}

static struct pk_str build_id_of(const struct pk_perf_tracker *tracker,
                                 const struct pk_perf_mapping *mapping) {
    if (mapping->build_id.len) return mapping->build_id;
    bool is_kernel = pk_str_starts_with(mapping->path, KERNEL_NAME); // a symbol's name follows
    uint32_t file = pk_interner_find(&tracker->files, is_kernel ? KERNEL_NAME : mapping->path);
    return file == PK_NO_ID ? PK_STR("") : tracker->build_id_by_file.items[file];
}

static bool identify(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping, bool *is_binary,
                     struct pk_error *err) {
    const struct pk_perf_binary *binary = &tracker->request->binary;
    struct pk_str name = base_name(mapping->path), id = build_id_of(tracker, mapping);
    bool is_kernel = pk_str_starts_with(mapping->path, KERNEL_NAME);
    bool has_name = binary->is_kernel ? is_kernel : pk_str_equal(name, base_name(pk_str_of(binary->path)));
    struct pk_str theirs = significant_part(id), ours = significant_part(binary->build_id);
    *is_binary =
        binary->is_kernel == is_kernel && (theirs.len && ours.len ? pk_str_equal(theirs, ours) : has_name);
    if (*is_binary) return true;

    if (has_name && !tracker->other_build_id.len) {
        tracker->other_build_id = pk_arena_copy_str(&tracker->programs.arena, id);
        if (!tracker->other_build_id.ptr) return pk_fail_nomem(err);
    }
    bool is_program = name.len && name.ptr[0] != '[' && !pk_str_starts_with(mapping->path, PK_STR("//")) &&
                      !pk_str_contains(name, PK_STR(".so")) && !pk_str_contains(name, PK_STR(".ko"));
    if (!is_program) return true;
    // A process that runs another program must not borrow from the pool.
    if (tracker->is_text && !binary->is_kernel && !make_space(tracker, mapping->pid))
        return pk_fail_nomem(err);
    return tracker->programs.strings.count == MAX_PROGRAMS_NAMED ||
           pk_intern(&tracker->programs, name) != PK_NO_ID || pk_fail_nomem(err);
}

/* perf names a symbol after the kernel, and gives its run-time address in place of a file offset. */
static uint64_t kernel_slide(const struct pk_perf_binary *binary, const struct pk_perf_mapping *mapping) {
    uint64_t linked = binary->n_segments ? binary->segments[0].address : 0;
    if (binary->text_address && pk_str_contains(mapping->path, PK_STR("_stext")))
        linked = binary->text_address;
    return (mapping->file_offset ? mapping->file_offset : mapping->start) - linked;
}

static bool forget_overlap(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping) {
    pk_perf_space *space = find_space(tracker, mapping->pid);
    if (!space) return true;
    // Programs that move their code to huge pages map anonymous memory over it, and copy it back.
    bool is_anonymous = pk_str_starts_with(mapping->path, PK_STR("//anon")) ||
                        pk_str_starts_with(mapping->path, PK_STR("/anon_hugepage"));
    size_t at = first_window_after(space, mapping->start);
    if (is_anonymous && at < space->count && space->items[at].start <= mapping->start) return true;
    return overwrite(space, (struct pk_perf_window){mapping->start, mapping->start + mapping->size, 0},
                     false);
}

bool pk_perf_track_mapping(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping,
                           struct pk_error *err) {
    const struct pk_perf_request *request = tracker->request;
    const struct pk_perf_binary *binary = &request->binary;
    if (request->note_mapping) request->note_mapping(request->context, mapping->path, mapping->start);
    const pk_perf_space *before = find_space(tracker, mapping->pid);
    if (before && before->count > MAX_WINDOWS)
        return pk_fail(err, PK_ERR_LIMIT,
                       "process %" PRIu32 " has the binary's code in more than %d places at once",
                       mapping->pid, MAX_WINDOWS);
    bool is_binary;
    if (!identify(tracker, mapping, &is_binary, err)) return false;
    bool is_empty = mapping->start + mapping->size <= mapping->start;
    if (!is_binary) return is_empty || forget_overlap(tracker, mapping) || pk_fail_nomem(err);

    if (!tracker->tally.binary_was_mapped || binary->is_kernel) tracker->pool.count = 0;
    tracker->tally.binary_was_mapped = true;
    if (binary->is_kernel)
        return add_segments(&tracker->pool, binary, kernel_slide(binary, mapping)) || pk_fail_nomem(err);
    if (is_empty) return true;

    pk_perf_space *space = make_space(tracker, mapping->pid);
    bool is_pooled = tracker->is_text && (!request->has_pid || request->pid == mapping->pid);
    return (space && add_mapping(space, binary, mapping) &&
            (!is_pooled || add_mapping(&tracker->pool, binary, mapping))) ||
           pk_fail_nomem(err);
}

bool pk_perf_track_fork(struct pk_perf_tracker *tracker, uint32_t parent, uint32_t child,
                        struct pk_error *err) {
    if (parent == child) return true; // a new thread
    pk_perf_track_exec(tracker, child);
    const pk_perf_space *original = find_space(tracker, parent);
    if (!original || !original->count) return true;
    const pk_perf_space inherited = *original;
    pk_perf_space *space = make_space(tracker, child);
    if (!space) return pk_fail_nomem(err);
    // One each for many thousands of processes, so no room is spared.
    space->items = malloc(inherited.count * sizeof *space->items);
    if (!space->items) return pk_fail_nomem(err);
    memcpy(space->items, inherited.items, inherited.count * sizeof *space->items);
    space->count = space->capacity = inherited.count;
    return true;
}

void pk_perf_track_exec(struct pk_perf_tracker *tracker, uint32_t pid) {
    pk_perf_space *space = find_space(tracker, pid);
    if (space) pk_vec_deinit(space);
}

struct translation {
    const pk_perf_space *space;
    struct pk_perf_window recent; /* empty until an address is inside the binary */
};

static inline uint64_t translate(struct translation *t, uint64_t address) {
    if (address - t->recent.start >= t->recent.end - t->recent.start) {
        size_t at = first_window_after(t->space, address);
        if (at == t->space->count || t->space->items[at].start > address) return PK_PERF_OUTSIDE;
        t->recent = t->space->items[at];
    }
    return address + t->recent.bias;
}

bool pk_perf_track_sample(struct pk_perf_tracker *tracker, uint32_t pid, uint64_t ip, uint64_t count,
                          struct pk_error *err) {
    const struct pk_perf_request *request = tracker->request;
    struct pk_perf_branch *branches = tracker->branches.items;
    uint64_t *frames = tracker->frames.items;
    struct pk_perf_sample sample = {
        count, ip, branches, tracker->branches.count, frames, tracker->frames.count};
    tracker->branches.count = tracker->frames.count = 0;
    tracker->tally.n_samples += count;
    if (request->has_pid && pid != request->pid && pid != PK_PERF_NO_PID) {
        tracker->tally.n_other_process += count;
        return true;
    }

    const pk_perf_space *own = tracker->tally.binary_was_mapped ? find_space(tracker, pid) : NULL;
    struct translation t = {.space = own ? own : &tracker->pool};
    sample.ip = translate(&t, ip);
    for (size_t i = 0; i < sample.n_branches; i++)
        branches[i] = (struct pk_perf_branch){translate(&t, branches[i].from), translate(&t, branches[i].to)};
    for (size_t i = 0; i < sample.n_frames; i++) frames[i] = translate(&t, frames[i]);
    if (t.recent.start == t.recent.end) {
        tracker->tally.n_outside += count;
        return true;
    }
    tracker->tally.n_taken += count;
    tracker->caller_failed = !request->take(request->context, &sample, err);
    return !tracker->caller_failed;
}
