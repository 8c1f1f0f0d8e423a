#include "merge/kind.h"

#include <string.h>

#include "base/filetype.h"
#include "base/loss.h"
#include "os/file.h"
#include "os/pipe.h"

struct detector {
    struct pk_input in;
    enum pk_profile_kind kind;
    bool has_sample_text, has_read_any;
    struct pk_error refusal; /* why the last input that could not be opened was refused */
};

bool pk_is_rereadable(const char *path) {
    struct pk_os_status status;
    if (strcmp(path, "-") == 0) return false;
    return !pk_os_status(path, &status) || status.kind == PK_OS_REGULAR;
}

/* A pipe can be read only once. So it is read into `in`, and a temporary file with the same bytes takes its
 * place. Where that is not possible, `in` stays closed and the pipe untouched. */
static bool read_and_replace_pipe(struct pk_input *in, const char *path, struct pk_error *err) {
    int fd = pk_os_descriptor_named(path);
    int scratch = fd < 0 ? -1 : pk_os_open_scratch();
    if (scratch < 0) return true;
    struct pk_str bytes;
    bool ok = pk_input_open(in, path, err) && pk_input_all(in, &bytes, err);
    if (ok && !pk_os_replace_by_scratch(fd, scratch, bytes))
        ok = pk_fail_errno(err, NULL, "keep a temporary copy, which is needed only to detect its kind");
    pk_os_close(scratch);
    return ok || pk_fail_in(err, path);
}

static void note_type(struct detector *d, enum pk_filetype type) {
    d->has_read_any = true;
    // A stray log that starts with a time of day looks like sample text, so that yields to any signature.
    if (type == PK_FILE_SAMPLE_TEXT)
        d->has_sample_text = true;
    else if (pk_filetype_is_sample(type))
        d->kind = PK_PROFILE_SAMPLE;
    else if (type == PK_FILE_INSTR_RAW || type == PK_FILE_INSTR_INDEXED)
        d->kind = PK_PROFILE_INSTR;
    else if (type == PK_FILE_MEMPROF_RAW || type == PK_FILE_MEMPROF_YAML)
        d->kind = PK_PROFILE_HEAP;
}

/* A damaged input tells nothing, and is no failure here: its reader will report it. */
static bool look_at(struct detector *d, const char *path, struct pk_str content, struct pk_error *err) {
    bool is_open;
    pk_input_close(&d->in);
    if (content.ptr || pk_is_rereadable(path)) {
        is_open = pk_input_open_content(&d->in, path, content, err);
    } else {
        if (!read_and_replace_pipe(&d->in, path, err)) return false;
        is_open = d->in.is_open;
        if (!is_open) return true;
    }
    enum pk_filetype type;
    if (is_open && pk_filetype_of(&d->in, &type, err)) {
        note_type(d, type);
        return true;
    }
    pk_error_prefix(err, "%s", path);
    if (err->code == PK_ERR_IO) d->refusal = *err;
    return pk_loss_blames_input(err);
}

bool pk_detect_kind(const struct pk_merge_input *inputs, const struct pk_str *contents, size_t n_inputs,
                    bool needs_one_readable, enum pk_profile_kind *kind, struct pk_error *err) {
    struct detector d = {.kind = *kind};
    bool ok = true;
    for (size_t i = 0; ok && i < n_inputs && d.kind == PK_PROFILE_DETECT; i++)
        ok = look_at(&d, inputs[i].path, contents ? contents[i] : (struct pk_str){0}, err);
    pk_input_deinit(&d.in);
    if (!ok) return false;
    if (needs_one_readable && !d.has_read_any && d.refusal.code) {
        *err = d.refusal; // going on with a guess would blame the options, or the kind of file
        return false;
    }
    if (d.kind == PK_PROFILE_DETECT) d.kind = d.has_sample_text ? PK_PROFILE_SAMPLE : PK_PROFILE_INSTR;
    *kind = d.kind;
    return true;
}
