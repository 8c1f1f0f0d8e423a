/* Tells sample profiles from instrumentation profiles, so that --sample is optional. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/filetype.h"
#include "base/str.h"
#include "cli/merge.h"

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

/* Leaves `*kind` alone if the file does not tell. Its reader will report any error in it. */
static bool detect_one(struct pk_input *in, const char *path, enum cli_profile_kind *kind,
                       bool *has_sample_text, struct pk_error *err) {
    struct stat status;
    struct pk_error ignored;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        if (!pk_input_open(in, path, &ignored)) return true;
    } else {
        int fd = descriptor_of(path);
        FILE *copy = fd < 0 ? NULL : tmpfile();
        if (!copy) return true;
        bool ok = read_and_replace(in, path, fd, copy, err);
        fclose(copy);
        if (!ok) return false;
    }
    enum pk_filetype type;
    if (!pk_filetype_of(in, &type, &ignored)) return true;
    // A stray log that starts with a time of day looks like sample text, so that yields to any signature.
    *has_sample_text |= type == PK_FILE_SAMPLE_TEXT;
    if (pk_filetype_is_sample(type) && type != PK_FILE_SAMPLE_TEXT) *kind = CLI_KIND_SAMPLE;
    if (type == PK_FILE_INSTR_RAW || type == PK_FILE_INSTR_INDEXED) *kind = CLI_KIND_INSTR;
    if (type == PK_FILE_MEMPROF_RAW || type == PK_FILE_MEMPROF_YAML) *kind = CLI_KIND_MEMORY;
    return true;
}

bool cli_detect_kind(const struct pk_merge_input *inputs, size_t n_inputs, enum cli_profile_kind *kind,
                     struct pk_error *err) {
    struct pk_input in = {0};
    bool ok = true, has_sample_text = false;
    for (size_t i = 0; ok && i < n_inputs && *kind == CLI_KIND_DETECT; i++)
        ok = detect_one(&in, inputs[i].path, kind, &has_sample_text, err);
    pk_input_deinit(&in);
    if (*kind == CLI_KIND_DETECT) *kind = has_sample_text ? CLI_KIND_SAMPLE : CLI_KIND_INSTR;
    return ok;
}
