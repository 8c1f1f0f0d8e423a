#include "analysis/annotate/source_text.h"

#include <errno.h>

#include "base/str.h"
#include "os/file.h"
#include "transform/path_prefix.h"

/* The path comes from the binary, and could name a pipe or a terminal, on which reading would wait. */
static bool read_regular_file(const char *path, struct pk_input *in, struct pk_lines *text,
                              struct pk_error *err) {
    struct pk_os_status status;
    bool exists = pk_os_status(path, &status);
    if (!exists && errno != ENOENT && errno != ENOTDIR)
        return pk_fail_errno(err, pk_excerpt(pk_str_of(path)).text, "open");
    if (!exists || strcmp(path, "-") == 0 || status.kind != PK_OS_REGULAR)
        return pk_fail(
            err, PK_ERR_IO,
            "%s: no such source file; if the sources are elsewhere, replace the start of their paths",
            pk_excerpt(pk_str_of(path)).text);
    return pk_lines_open(text, in, path, err);
}

bool pk_source_file_read(const struct pk_source_file *file, const struct pk_path_prefix *prefixes,
                         size_t n_prefixes, struct pk_input *in, struct pk_lines *text,
                         struct pk_error *err) {
    struct pk_buffer path = {0};
    if (pk_put_moved_path(&path, file->path, prefixes, n_prefixes) == n_prefixes)
        pk_put_str(&path, file->path);
    pk_put_char(&path, '\0');
    bool ok = path.failure ? pk_fail_nomem(err) : read_regular_file((const char *)path.bytes, in, text, err);
    in->path = NULL;
    pk_buffer_deinit(&path);
    return ok;
}

enum {
    MAX_NAMED_FILES = 3
};

void pk_unread_files_note(struct pk_unread_files *unread, const struct pk_error *err) {
    if (++unread->count <= MAX_NAMED_FILES) pk_warn(unread->warner, err->code, "%s", err->message);
}

void pk_unread_files_finish(const struct pk_unread_files *unread) {
    if (unread->count > MAX_NAMED_FILES)
        pk_warn(unread->warner, PK_ERR_IO, "%s more source files cannot be read",
                pk_grouped(unread->count - MAX_NAMED_FILES).text);
}
