#include "gen/perf/tracker.h"

#include "base/num.h"
#include "base/str.h"
#include "gen/perf/format.h"

#define KERNEL_NAME PK_STR("[kernel.kallsyms]")

enum {
    MAX_PROGRAMS_NAMED = 5,
    MAX_WINDOWS = 1024, // of one process, which each of its children copies
};

static void empty_pool(struct pk_perf_tracker *tracker) {
    const struct pk_perf_binary *binary = &tracker->request->binary;
    uint64_t largest = 0;
    for (size_t i = 0; i < binary->n_segments; i++) largest = PK_MAX(largest, binary->segments[i].size);
    pk_perf_pool_reset(&tracker->pool, largest);
}

/* Makes the pool hold only the binary's segments, `slide` bytes from where they were linked. */
static bool pool_whole_binary(struct pk_perf_tracker *tracker, uint64_t slide, struct pk_error *err) {
    const struct pk_perf_binary *binary = &tracker->request->binary;
    empty_pool(tracker);
    for (size_t i = 0; i < binary->n_segments; i++) {
        uint64_t start = binary->segments[i].address + slide;
        struct pk_perf_window window = {start, start + binary->segments[i].size, -slide};
        if (!pk_perf_pool_add(&tracker->pool, window)) return pk_fail_nomem(err);
    }
    return true;
}

/* Adds the parts of the binary's segments that the mapping covers. False when memory is out. */
static bool add_mapping(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping) {
    const struct pk_perf_request *request = tracker->request;
    bool is_pooled = tracker->is_text && (!request->has_pid || request->pid == mapping->pid);
    pk_perf_space *space = pk_perf_spaces_make(&tracker->spaces, mapping->pid);
    if (!space) return false;
    for (size_t i = 0; i < request->binary.n_segments; i++) {
        const struct pk_perf_segment *segment = &request->binary.segments[i];
        uint64_t from = PK_MAX(segment->file_offset, mapping->file_offset);
        uint64_t to = PK_MIN(segment->file_offset + segment->size, mapping->file_offset + mapping->size);
        if (from >= to) continue;
        uint64_t start = mapping->start + (from - mapping->file_offset);
        uint64_t linked = segment->address + (from - segment->file_offset);
        struct pk_perf_window window = {start, start + (to - from), linked - start};
        if (!pk_perf_space_add(space, window)) return false;
        if (is_pooled && !pk_perf_pool_add(&tracker->pool, window)) return false;
    }
    return true;
}

bool pk_perf_tracker_start_text(struct pk_perf_tracker *tracker, struct pk_error *err) {
    tracker->is_text = true;
    return pool_whole_binary(tracker, 0, err);
}

void pk_perf_tracker_deinit(struct pk_perf_tracker *tracker) {
    pk_perf_spaces_deinit(&tracker->spaces);
    pk_perf_spaces_deinit(&tracker->pool.regions);
    pk_vec_deinit(&tracker->branches);
    pk_vec_deinit(&tracker->frames);
    pk_vec_deinit(&tracker->build_id_by_file);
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
    if (tracker->is_text && !binary->is_kernel && !pk_perf_spaces_make(&tracker->spaces, mapping->pid))
        return pk_fail_nomem(err);
    if (tracker->programs.strings.count == MAX_PROGRAMS_NAMED) return true;
    return pk_intern(&tracker->programs, name) != PK_NO_ID || pk_fail_nomem(err);
}

/* perf names a symbol after the kernel, and gives its run-time address in place of a file offset. */
static uint64_t kernel_slide(const struct pk_perf_binary *binary, const struct pk_perf_mapping *mapping) {
    uint64_t linked = binary->n_segments ? binary->segments[0].address : 0;
    if (binary->text_address && pk_str_contains(mapping->path, PK_STR("_stext")))
        linked = binary->text_address;
    return (mapping->file_offset ? mapping->file_offset : mapping->start) - linked;
}

static bool forget_overlap(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping) {
    pk_perf_space *space = pk_perf_spaces_find(&tracker->spaces, mapping->pid);
    if (!space) return true;
    // Programs that move their code to huge pages map anonymous memory over it, and copy it back.
    bool is_anonymous = pk_str_starts_with(mapping->path, PK_STR("//anon")) ||
                        pk_str_starts_with(mapping->path, PK_STR("/anon_hugepage"));
    if (is_anonymous && pk_perf_space_find(space, mapping->start)) return true;
    return pk_perf_space_remove(space, mapping->start, mapping->start + mapping->size);
}

bool pk_perf_track_mapping(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping,
                           struct pk_error *err) {
    const struct pk_perf_request *request = tracker->request;
    const struct pk_perf_binary *binary = &request->binary;
    if (request->note_mapping) request->note_mapping(request->context, mapping->path, mapping->start);
    const pk_perf_space *before = pk_perf_spaces_find(&tracker->spaces, mapping->pid);
    if (before && before->count > MAX_WINDOWS)
        return pk_fail(err, PK_ERR_LIMIT,
                       "process %" PRIu32 " has the binary's code in more than %d places at once",
                       mapping->pid, MAX_WINDOWS);
    bool is_binary;
    if (!identify(tracker, mapping, &is_binary, err)) return false;
    bool is_empty = mapping->start + mapping->size <= mapping->start;
    if (!is_binary) {
        if (is_empty) return true;
        return forget_overlap(tracker, mapping) || pk_fail_nomem(err);
    }

    if (!tracker->tally.binary_was_mapped) empty_pool(tracker);
    tracker->tally.binary_was_mapped = true;
    if (binary->is_kernel) return pool_whole_binary(tracker, kernel_slide(binary, mapping), err);
    if (is_empty) return true;
    return add_mapping(tracker, mapping) || pk_fail_nomem(err);
}

bool pk_perf_track_fork(struct pk_perf_tracker *tracker, uint32_t parent, uint32_t child,
                        struct pk_error *err) {
    if (parent == child) return true; // a new thread
    pk_perf_track_exec(tracker, child);
    const pk_perf_space *original = pk_perf_spaces_find(&tracker->spaces, parent);
    if (!original || !original->count) return true;
    const pk_perf_space inherited = *original;
    pk_perf_space *space = pk_perf_spaces_make(&tracker->spaces, child);
    if (!space) return pk_fail_nomem(err);
    // There may be many thousands of processes, so the copy gets no room to grow.
    space->items = malloc(inherited.count * sizeof *space->items);
    if (!space->items) return pk_fail_nomem(err);
    memcpy(space->items, inherited.items, inherited.count * sizeof *space->items);
    space->count = space->capacity = inherited.count;
    return true;
}

void pk_perf_track_exec(struct pk_perf_tracker *tracker, uint32_t pid) {
    pk_perf_space *space = pk_perf_spaces_find(&tracker->spaces, pid);
    if (space) pk_vec_deinit(space);
}

struct translation {
    const pk_perf_space *space; /* of the sample's process; NULL to use the pool */
    const struct pk_perf_pool *pool;
    struct pk_perf_window recent; /* empty until an address is inside the binary */
};

static bool has_been_inside(const struct translation *t) {
    return t->recent.start != t->recent.end;
}

static inline uint64_t translate(struct translation *t, uint64_t address) {
    if (address - t->recent.start >= t->recent.end - t->recent.start) {
        const struct pk_perf_window *window =
            t->space ? pk_perf_space_find(t->space, address) : pk_perf_pool_find(t->pool, address);
        if (!window) return PK_PERF_OUTSIDE;
        t->recent = *window;
    }
    return address + t->recent.bias;
}

typedef uint64_t address_pair __attribute__((vector_size(16)));

/* Both addresses at once, and without a test, which would be mispredicted whenever the program enters or
 * leaves a library. An address is outside if its distance from either end of the window is negative. */
static inline void translate_by(struct pk_perf_window window, struct pk_perf_branch *branch) {
    address_pair pair = {branch->from, branch->to};
    address_pair is_outside = ((pair - window.start) | (window.end - 1 - pair)) >> 63;
    pair = (pair + window.bias) | -is_outside; // all ones is PK_PERF_OUTSIDE
    *branch = (struct pk_perf_branch){pair[0], pair[1]};
}

static void translate_branches(struct translation *t, struct pk_perf_branch *branches, size_t n) {
    size_t i = 0;
    // A process mostly has one window. Once an address has been found in it, nothing is left to search for.
    bool has_one_window = t->space && t->space->count == 1;
    for (; i < n && !(has_one_window && has_been_inside(t)); i++)
        branches[i] = (struct pk_perf_branch){translate(t, branches[i].from), translate(t, branches[i].to)};
    for (struct pk_perf_window window = t->recent; i < n; i++) translate_by(window, &branches[i]);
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

    const pk_perf_space *own =
        tracker->tally.binary_was_mapped ? pk_perf_spaces_find(&tracker->spaces, pid) : NULL;
    struct translation t = {.space = own, .pool = &tracker->pool};
    sample.ip = translate(&t, ip);
    translate_branches(&t, branches, sample.n_branches);
    for (size_t i = 0; i < sample.n_frames; i++) frames[i] = translate(&t, frames[i]);
    if (!has_been_inside(&t)) {
        tracker->tally.n_outside += count;
        return true;
    }
    tracker->tally.n_taken += count;
    tracker->caller_failed = !request->take(request->context, &sample, err);
    return !tracker->caller_failed;
}
