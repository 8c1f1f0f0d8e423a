#include "cli/commands/detect_kind.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/filetype.h"
#include "base/str.h"

/* The descriptor that a path such as "-" or the shell's <(...) stands for, or -1. */
static int descriptor_of(const char *path) {
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0) return STDIN_FILENO;
    struct pk_str directory, name;
    uint64_t fd;
    bool is_descriptor =
        pk_str_cut_last(pk_str_of(path), '/', &directory, &name) &&
        (pk_str_equal(directory, PK_STR("/dev/fd")) || pk_str_equal(directory, PK_STR("/proc/self/fd")));
    return is_descriptor && pk_str_to_u64(name, 10, &fd) && fd <= INT_MAX ? (int)fd : -1;
}

/* A pipe can be read only once. So it is read into `in`, and `copy` takes its place, holding the same
 * bytes. */
static bool read_and_replace(struct pk_input *in, const char *path, int fd, FILE *copy,
                             struct pk_error *err) {
    struct pk_str bytes;
    if (!pk_input_open(in, path, err) || !pk_input_all(in, &bytes, err)) return pk_fail_in(err, path);
    bool ok = fwrite(bytes.ptr, 1, bytes.len, copy) == bytes.len && fflush(copy) == 0 &&
              dup2(fileno(copy), fd) == fd && lseek(fd, 0, SEEK_SET) == 0;
    return ok || pk_fail_errno(err, path, "keep a temporary copy (with --instr or --sample none is needed)");
}

struct detector {
    struct pk_input in;
    enum cli_profile_kind kind;
    bool has_sample_text, has_read_any;
    struct pk_error failure; /* the system's last refusal */
};

static bool copy_pipe(struct detector *d, const char *path, int fd, struct pk_error *err) {
    FILE *copy = tmpfile();
    if (!copy) return true;
    bool ok = read_and_replace(&d->in, path, fd, copy, err);
    fclose(copy);
    return ok;
}

/* Leaves the kind alone if the file does not tell. Its reader will report any damage in it. */
static bool detect_one(struct detector *d, const char *path, struct pk_error *err) {
    struct stat status;
    pk_input_close(&d->in);
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
        int fd = descriptor_of(path);
        if (fd >= 0 && !copy_pipe(d, path, fd, err)) return false;
        if (!d->in.is_open) return true;
    }
    enum pk_filetype type;
    if (!(d->in.is_open || pk_input_open(&d->in, path, err)) || !pk_filetype_of(&d->in, &type, err)) {
        pk_error_prefix(err, "%s", path);
        if (err->code == PK_ERR_IO) d->failure = *err;
        return err->code != PK_ERR_NOMEM;
    }
    d->has_read_any = true;
    // A stray log that starts with a time of day looks like sample text, so that yields to any signature.
    d->has_sample_text |= type == PK_FILE_SAMPLE_TEXT;
    if (pk_filetype_is_sample(type) && type != PK_FILE_SAMPLE_TEXT) d->kind = CLI_KIND_SAMPLE;
    if (type == PK_FILE_INSTR_RAW || type == PK_FILE_INSTR_INDEXED) d->kind = CLI_KIND_INSTR;
    if (type == PK_FILE_MEMPROF_RAW || type == PK_FILE_MEMPROF_YAML) d->kind = CLI_KIND_MEMORY;
    return true;
}

bool cli_detect_kind(const struct pk_merge_input *inputs, size_t n_inputs, bool needs_one_readable,
                     enum cli_profile_kind *kind, struct pk_error *err) {
    struct detector d = {.kind = *kind};
    bool ok = true;
    for (size_t i = 0; ok && i < n_inputs && d.kind == CLI_KIND_DETECT; i++)
        ok = detect_one(&d, inputs[i].path, err);
    pk_input_deinit(&d.in);
    *kind = d.kind != CLI_KIND_DETECT ? d.kind : d.has_sample_text ? CLI_KIND_SAMPLE : CLI_KIND_INSTR;
    if (!ok || d.has_read_any || !d.failure.code || !needs_one_readable) return ok;
    // Going on with a guess would blame the flags, or the kind of file.
    *err = d.failure;
    return false;
}
