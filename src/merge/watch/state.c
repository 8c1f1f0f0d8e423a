/* Reads and replaces the stored sum, and moves files between the state's folders.
 *
 * A watcher needs room for a new sum before it can free any, just when the disk is full. So the sum is
 * written over a spare file whose blocks were reserved earlier, and the two then trade names. */
#include "merge/watch/state.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdio.h>

#include "base/input.h"
#include "base/str.h"
#include "instr/running_sum.h"

#define MAGIC "PKWATCH\n"

enum {
    VERSION = 1,
    VERSION_AT = 8,
    CHECKSUM_AT = 12,
    BODY_SIZE_AT = 16,
    HEADER_BYTES = 24,
    MAX_KEPT_NAME = 200, // with a number in front, it fits the 255 bytes that file systems allow
    SPARE_SLACK_BYTES = 128 << 10,
};

static const char *joined(struct pk_arena *arena, const char *directory, const char *name) {
    size_t size = strlen(directory) + sizeof "/" PK_WATCH_STATE_NAME + strlen(name);
    char *path = pk_arena_alloc(arena, size, 1);
    if (path) snprintf(path, size, "%s/" PK_WATCH_STATE_NAME "%s", directory, name);
    return path;
}

bool pk_state_init(struct pk_state *state, const char *directory, const struct pk_instr_merge_opts *opts,
                   struct pk_arena *arena) {
    struct pk_state_paths paths = {.folder = joined(arena, directory, ""),
                                   .taken = joined(arena, directory, "/taken"),
                                   .bad = joined(arena, directory, "/bad"),
                                   .sum = joined(arena, directory, "/sum"),
                                   .spare = joined(arena, directory, "/spare")};
    *state = (struct pk_state){.paths = paths,
                               .max_traces = opts->max_traces,
                               .max_trace_length = opts->max_trace_length,
                               .folder_fd = -1};
    return paths.folder && paths.taken && paths.bad && paths.sum && paths.spare;
}

void pk_state_unload(struct pk_state *state) {
    pk_os_close(state->folder_fd);
    pk_instr_close(state->sum);
    pk_interner_deinit(&state->summed);
    *state = (struct pk_state){.paths = state->paths,
                               .max_traces = state->max_traces,
                               .max_trace_length = state->max_trace_length,
                               .folder_fd = -1};
}

static bool read_body(struct pk_state *state, struct pk_cursor *c) {
    const char *what = "the account of the inputs";
    state->next_number = pk_cursor_uleb(c, what);
    state->n_inputs = pk_cursor_uleb(c, what);
    state->input_bytes = pk_cursor_uleb(c, what);
    uint64_t max_traces = pk_cursor_uleb(c, what);
    uint64_t max_trace_length = pk_cursor_uleb(c, what);
    for (uint64_t n = pk_cursor_uleb(c, what); n > 0 && !c->failed; n--)
        if (pk_intern(&state->summed, pk_cursor_sized_str(c, what)) == PK_NO_ID) return pk_fail_nomem(c->err);
    state->sum = pk_running_sum_read(c);
    if (!state->sum) return false;
    bool has_same_limits = max_traces == state->max_traces && max_trace_length == state->max_trace_length;
    if (has_same_limits || !(pk_instr_flags(state->sum) & PK_INSTR_TEMPORAL)) return true;
    return pk_fail(c->err, PK_ERR_ARGUMENT,
                   "its temporal traces were cut to other limits; give the same limits as before");
}

static bool read_sum(struct pk_state *state, struct pk_str bytes, struct pk_error *err) {
    static const char *const remedy = "to go on without its counts, delete it";
    if (bytes.len < HEADER_BYTES || !pk_str_starts_with(bytes, PK_STR(MAGIC)))
        return pk_fail(err, PK_ERR_FOREIGN, "damaged, or not a watcher's sum; %s", remedy);
    uint32_t version = pk_load_le32(bytes.ptr + VERSION_AT);
    if (version != VERSION)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "it has version %u, not %d; use the profkit that wrote it",
                       version, VERSION);
    uint64_t size = pk_load_le64(bytes.ptr + BODY_SIZE_AT);
    if (size > bytes.len - HEADER_BYTES ||
        libdeflate_crc32(0, bytes.ptr + HEADER_BYTES, size) != pk_load_le32(bytes.ptr + CHECKSUM_AT))
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: the checksum is wrong; %s", remedy);
    state->stored_bytes = HEADER_BYTES + size;
    struct pk_cursor body = pk_cursor_over(bytes.ptr, state->stored_bytes, err);
    body.pos = HEADER_BYTES;
    return read_body(state, &body);
}

static bool load_sum(struct pk_state *state, struct pk_error *err) {
    const char *path = state->paths.sum;
    if (!pk_os_exists(path)) return errno == ENOENT || pk_fail_errno(err, path, "open");
    struct pk_input in = {0};
    struct pk_str bytes;
    bool ok = pk_input_open(&in, path, err) && pk_input_all(&in, &bytes, err);
    if (ok) ok = read_sum(state, bytes, err);
    pk_input_deinit(&in);
    return ok || pk_fail_in(err, path);
}

/* Files may have been taken since the sum was stored. */
static bool skip_used_numbers(struct pk_state *state, struct pk_error *err) {
    struct pk_files files = {0};
    bool ok = pk_files_list(&files, state->paths.taken, err) && pk_files_list(&files, state->paths.bad, err);
    for (size_t i = 0; i < files.count; i++) {
        uint64_t after = strtoull(pk_base_name(&files.items[i]), NULL, 10) + 1;
        state->next_number = PK_MAX(state->next_number, after);
    }
    pk_files_deinit(&files);
    return ok;
}

static bool open_folder(struct pk_state *state) {
    if (state->folder_fd < 0) state->folder_fd = pk_os_open(state->paths.folder, PK_OS_HOLD_DIRECTORY);
    return state->folder_fd >= 0;
}

bool pk_state_load(struct pk_state *state, struct pk_error *err) {
    if (open_folder(state))
        state->is_loaded = load_sum(state, err) && skip_used_numbers(state, err);
    else
        state->is_loaded = errno == ENOENT || pk_fail_errno(err, state->paths.folder, "open");
    if (!state->is_loaded) pk_state_unload(state);
    return state->is_loaded;
}

/* It is only a precaution, so a failure does not matter. */
static void reserve_spare(const struct pk_state *state) {
    int fd = pk_os_open(state->paths.spare, PK_OS_OVERWRITE);
    if (fd < 0) return;
    pk_os_reserve(fd, state->stored_bytes + state->stored_bytes / 4 + SPARE_SLACK_BYTES);
    pk_os_close(fd);
}

void pk_state_release_spare(const struct pk_state *state) {
    pk_os_remove(state->paths.spare);
}

bool pk_state_create(struct pk_state *state, struct pk_error *err) {
    const char *const folders[] = {state->paths.folder, state->paths.taken, state->paths.bad};
    for (size_t i = 0; i < PK_COUNT_OF(folders); i++)
        if (!pk_os_make_directories(folders[i])) return pk_fail_errno(err, folders[i], "create");
    if (!open_folder(state)) return pk_fail_errno(err, state->paths.folder, "open");
    reserve_spare(state);
    return true;
}

static bool place_in(char path[PK_OS_PATH_BYTES], const char *folder, const char *name) {
    if (snprintf(path, PK_OS_PATH_BYTES, "%s/%s", folder, name) < PK_OS_PATH_BYTES) return true;
    errno = ENAMETOOLONG;
    return false;
}

bool pk_state_take(struct pk_state *state, const struct pk_watched_file *file) {
    char name[MAX_KEPT_NAME + 32], path[PK_OS_PATH_BYTES];
    // The zeros make the order of the names that of arrival.
    snprintf(name, sizeof name, "%010" PRIu64 "-%.*s", state->next_number++, MAX_KEPT_NAME,
             pk_base_name(file));
    return place_in(path, state->paths.taken, name) && pk_os_rename(file->path, path);
}

bool pk_state_set_aside(const struct pk_state *state, const struct pk_watched_file *file) {
    char path[PK_OS_PATH_BYTES];
    return place_in(path, state->paths.bad, pk_base_name(file)) && pk_os_rename(file->path, path);
}

bool pk_state_list_waiting(const struct pk_state *state, struct pk_files *files, struct pk_error *err) {
    size_t first = files->count, n_kept = first;
    bool ok = pk_files_list(files, state->paths.taken, err);
    for (size_t i = first; i < files->count; i++)
        if (pk_interner_find(&state->summed, pk_str_of(pk_base_name(&files->items[i]))) == PK_NO_ID)
            files->items[n_kept++] = files->items[i];
    files->count = n_kept;
    return ok;
}

static void write_sum(const struct pk_state *state, struct pk_buffer *out) {
    pk_put_text(out, MAGIC);
    pk_put_le32(out, VERSION);
    pk_put_repeated(out, 0, HEADER_BYTES - CHECKSUM_AT);
    const uint64_t numbers[] = {state->next_number, state->n_inputs,         state->input_bytes,
                                state->max_traces,  state->max_trace_length, state->summed.strings.count};
    for (size_t i = 0; i < PK_COUNT_OF(numbers); i++) pk_put_uleb(out, numbers[i]);
    for (size_t i = 0; i < state->summed.strings.count; i++)
        pk_put_sized_str(out, state->summed.strings.items[i]);
    pk_running_sum_write(out, state->sum);
    if (out->failure) return;
    size_t size = out->size - HEADER_BYTES;
    pk_store_le32(out->bytes + CHECKSUM_AT, libdeflate_crc32(0, out->bytes + HEADER_BYTES, size));
    pk_store_le64(out->bytes + BODY_SIZE_AT, size);
}

static bool fill_spare(const struct pk_state *state, const struct pk_buffer *sum, struct pk_error *err) {
    int fd = pk_os_open(state->paths.spare, PK_OS_OVERWRITE);
    if (fd < 0) return pk_fail_errno(err, state->paths.spare, "write");
    bool is_written = pk_os_write_all(fd, sum->bytes, sum->size) && pk_os_sync(fd);
    pk_os_close(fd);
    return is_written || pk_fail_errno(err, state->paths.spare, "write");
}

static bool store(const struct pk_state *state, const struct pk_buffer *sum, struct pk_error *err) {
    const struct pk_state_paths *paths = &state->paths;
    // A power cut must not undo the renames of the files that this sum lists, or bring back the files that
    // the last one listed.
    if (!pk_os_sync_directory(paths->taken)) return pk_fail_errno(err, paths->taken, "write");
    if (!fill_spare(state, sum, err)) return false;
    if (pk_os_exchange(paths->spare, paths->sum)) return true;
    // There is nothing to trade names with at the first commit, and some file systems cannot.
    return pk_os_rename(paths->spare, paths->sum) || pk_fail_errno(err, paths->sum, "write");
}

bool pk_state_commit(struct pk_state *state, struct pk_error *err) {
    struct pk_buffer sum = {0};
    write_sum(state, &sum);
    state->stored_bytes = sum.size;
    bool ok = sum.failure ? pk_fail_nomem(err) : store(state, &sum, err);
    pk_buffer_deinit(&sum);
    return ok;
}

bool pk_state_sweep(struct pk_state *state, struct pk_error *err) {
    if (state->summed.strings.count == 0) return true;
    // Until now the new sum may have its name only in memory, even if an earlier watcher wrote it.
    if (!pk_os_sync(state->folder_fd)) return pk_fail_errno(err, state->paths.folder, "write");
    for (size_t i = 0; i < state->summed.strings.count; i++) {
        char path[PK_OS_PATH_BYTES];
        const char *name = state->summed.strings.items[i].ptr;
        if (strchr(name, '/'))
            return pk_fail(err, PK_ERR_MALFORMED, "%s: damaged: it lists a path", state->paths.sum);
        if (!place_in(path, state->paths.taken, name)) return pk_fail_errno(err, path, "remove");
        if (!pk_os_remove(path) && errno != ENOENT) return pk_fail_errno(err, path, "remove");
    }
    pk_interner_deinit(&state->summed);
    state->summed = (struct pk_interner){0};
    reserve_spare(state);
    return true;
}
