#include "report/coverage/pages.h"

#include "base/str.h"
#include "coverage/paths.h"
#include "os/directory.h"
#include "os/path.h"

/* Windows forbids some characters, among them the colon of a drive. */
static void put_file_name(struct pk_buffer *out, struct pk_str name) {
    for (size_t i = 0; i < name.len; i++)
        pk_put_char(out, PK_OS_IS_WINDOWS && strchr("<>:\"|?*", name.ptr[i]) ? '_' : name.ptr[i]);
}

void pk_cov_put_page_name(struct pk_buffer *out, struct pk_str path, const char *extension) {
    bool is_folder = path.len == 0 || pk_os_is_separator(path.ptr[path.len - 1]);
    struct pk_buffer tidy = {0};
    struct pk_str rest = pk_cov_join_path(&tidy, PK_STR(""), path);
    if (tidy.failure) out->failure = tidy.failure;
    pk_put_text(out, "coverage");
    while (rest.len) {
        struct pk_str part = pk_cov_take_path_part(&rest);
        if (part.len == 0) continue;
        pk_put_char(out, '/');
        put_file_name(out, pk_str_equal(part, PK_STR("..")) ? PK_STR("__") : part);
    }
    pk_printf(out, "%s.%s", is_folder ? "/index" : "", extension);
    pk_buffer_deinit(&tidy);
}

static bool open_named(struct pk_output *out, struct pk_buffer *name, struct pk_error *err) {
    *out = (struct pk_output){0};
    pk_put_char(name, '\0');
    if (name->failure) return pk_fail_nomem(err);
    char *path = (char *)name->bytes, *slash = strrchr(path, '/');
    *slash = '\0';
    if (slash != path && !pk_os_exists(path) && !pk_os_make_directories(path))
        return pk_fail_errno(err, path, "make the directory");
    *slash = '/';
    return pk_output_open(out, path, err);
}

bool pk_cov_open_page(struct pk_output *out, struct pk_buffer *name, const struct pk_cov_writer *writer,
                      struct pk_str path, const char *extension, struct pk_error *err) {
    name->size = 0;
    pk_printf(name, "%s/", writer->opts->directory);
    pk_cov_put_page_name(name, path, extension);
    return open_named(out, name, err);
}

bool pk_cov_open_top_file(struct pk_output *out, struct pk_buffer *name, const struct pk_cov_writer *writer,
                          const char *file_name, struct pk_error *err) {
    name->size = 0;
    pk_printf(name, "%s/%s", writer->opts->directory, file_name);
    return open_named(out, name, err);
}
