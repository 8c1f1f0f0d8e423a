/* Picks the reader for a recording, and explains what went wrong with it. */
#include "gen/perf/reader.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/filetype.h"
#include "base/str.h"
#include "gen/perf/data.h"
#include "gen/perf/script.h"
#include "object/object.h"
#include "os/file.h"

enum {
    HEAD_BYTES = 4096
};

static bool read_either_form(struct pk_perf_tracker *tracker, struct pk_stream *stream, const char *directory,
                             struct pk_error *err) {
    if (!pk_stream_fill(stream, HEAD_BYTES, err)) return false;
    struct pk_str head = {(const char *)stream->next, PK_MIN(stream->n_ready, HEAD_BYTES)};
    if (pk_str_starts_with(head, PK_STR("2ELIFREP")))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "recorded on a big-endian machine; give the text of 'perf script' instead");
    struct pk_input in = {.size = head.len, .window = stream->buffer, .window_size = head.len};
    enum pk_filetype type;
    if (!pk_filetype_of(&in, &type, err)) return false;
    switch (type) {
    case PK_FILE_PERF_DATA: return pk_perf_read_data(tracker, stream, directory, err);
    case PK_FILE_INSTR_TEXT:
    case PK_FILE_SAMPLE_TEXT: return pk_perf_read_script(tracker, stream, err);
    default: return pk_fail_foreign(err, type, "a perf recording");
    }
}

/* Turns damage into a warning if there are samples to go on with. */
static bool survive_damage(struct pk_perf_tracker *tracker, const struct pk_error *err) {
    bool is_damage = err->code == PK_ERR_TRUNCATED || err->code == PK_ERR_MALFORMED;
    if (!is_damage || tracker->tally.n_samples == 0) return false;
    tracker->tally.is_damaged = true;
    pk_warn(tracker->warner, err->code, "%s: %s; using the %s samples before that", tracker->path,
            err->message, pk_grouped(tracker->tally.n_samples).text);
    return true;
}

static void explain_absence(const struct pk_perf_tracker *tracker, struct pk_buffer *out) {
    const struct pk_perf_binary *binary = &tracker->request->binary;
    if (tracker->other_build_id.len) {
        pk_printf(out,
                  "wrong binary: the one recorded has build id %s, but %s has %s; give the very build that "
                  "ran, or record this one",
                  pk_build_id_text(tracker->other_build_id).text, binary->path,
                  pk_build_id_text(binary->build_id).text);
        return;
    }
    pk_printf(out, "wrong binary: no recorded process loaded %s",
              binary->is_kernel ? "a kernel" : binary->path);
    for (size_t i = 0; i < tracker->programs.strings.count; i++)
        pk_printf(out, "%s%s", i ? ", " : "; among the programs recorded: ",
                  pk_excerpt(tracker->programs.strings.items[i]).text);
    if (!binary->build_id.len) pk_put_text(out, "; without a build id, a binary must keep its name");
}

static bool check_binary_was_mapped(const struct pk_perf_tracker *tracker, struct pk_error *err) {
    if (tracker->tally.binary_was_mapped || tracker->tally.n_samples == 0) return true;
    if (tracker->has_prefixes && tracker->tally.n_taken) return true;
    if (tracker->is_text && !tracker->other_build_id.len && tracker->tally.n_taken) {
        pk_warn(tracker->warner, PK_ERR_AMBIGUOUS,
                "%s: no mmap event names %s, so addresses are taken as the binary's own; give perf script "
                "--show-mmap-events",
                tracker->path, tracker->request->binary.path);
        return true;
    }
    struct pk_buffer cause = {0};
    if (tracker->has_prefixes)
        pk_printf(&cause, "wrong binary: no address has the build id of %s, and none without one is in it",
                  tracker->request->binary.path);
    else if (tracker->is_text && !tracker->programs.strings.count)
        pk_printf(&cause,
                  "no address is in %s, and no mmap event says where it was; give perf script "
                  "--show-mmap-events",
                  tracker->request->binary.path);
    else
        explain_absence(tracker, &cause);
    pk_error_set(err, PK_ERR_INCOMPATIBLE, "%.*s", PK_STR_ARGS(pk_buffer_str(&cause)));
    pk_buffer_deinit(&cause);
    return false;
}

static bool read_path(struct pk_perf_tracker *tracker, struct pk_error *err) {
    const char *path = tracker->path;
    char inner[PK_OS_PATH_BYTES + sizeof "/data"];
    snprintf(inner, sizeof inner, "%s/data", path);
    bool is_directory = path[0] && strcmp(path, "-") != 0 && pk_os_exists(inner);

    struct pk_stream_meter meter = {.job = &tracker->request->job};
    struct pk_stream stream;
    bool ok = pk_stream_open(&stream, is_directory ? inner : path, &meter, err);
    if (ok) ok = read_either_form(tracker, &stream, is_directory ? path : NULL, err);
    pk_stream_close(&stream);
    return ok;
}

bool pk_perf_read(const char *path, const struct pk_perf_request *request, struct pk_perf_tally *tally,
                  struct pk_error *err) {
    struct pk_perf_tracker tracker = {
        .path = path, .request = request, .warner = pk_job_warner(&request->job)};
    bool ok = read_path(&tracker, err);
    if (!tracker.caller_failed) {
        if (!ok) ok = survive_damage(&tracker, err);
        if (ok) ok = check_binary_was_mapped(&tracker, err);
        if (!ok) pk_error_prefix(err, "%s", path);
    }
    *tally = tracker.tally;
    pk_perf_tracker_deinit(&tracker);
    return ok;
}
