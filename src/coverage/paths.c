#include "coverage/paths.h"

#include "base/str.h"
#include "os/path.h"

bool pk_cov_path_is_absolute(struct pk_str path) {
    if (pk_str_starts_with(path, PK_STR("/")) || pk_str_starts_with(path, PK_STR("\\\\"))) return true;
    return path.len > 2 && path.ptr[1] == ':' && (path.ptr[2] == '\\' || path.ptr[2] == '/');
}

/* On Windows, a path from another system keeps its slashes. */
static bool is_native_to_windows(struct pk_str path) {
    if (!PK_OS_IS_WINDOWS) return false;
    if (pk_os_has_drive(path.ptr, path.len) || pk_str_starts_with(path, PK_STR("//"))) return true;
    return pk_str_contains(path, PK_STR("\\"));
}

bool pk_cov_path_needs_directory(struct pk_str path, struct pk_str directory) {
    bool lacks_drive = pk_str_starts_with(path, PK_STR("/")) && !pk_str_starts_with(path, PK_STR("//"));
    return !pk_cov_path_is_absolute(path) || (lacks_drive && is_native_to_windows(directory));
}

/* Moves "/" to the buffer, or on Windows also "C:\" or the "\\" before a server's name. */
static void take_root(struct pk_buffer *buffer, struct pk_str *path, char separator) {
    size_t n_taken = pk_os_has_drive(path->ptr, path->len) ? 2 : 0;
    size_t max_taken = n_taken + (!n_taken && separator == '\\' ? 2 : 1);
    pk_put_str(buffer, pk_str_slice(*path, 0, n_taken));
    for (; n_taken < PK_MIN(max_taken, path->len) && pk_os_is_separator(path->ptr[n_taken]); n_taken++)
        pk_put_char(buffer, separator);
    *path = pk_str_slice(*path, n_taken, path->len);
}

struct pk_str pk_cov_take_path_part(struct pk_str *rest) {
    size_t length = 0;
    while (length < rest->len && !pk_os_is_separator(rest->ptr[length])) length++;
    struct pk_str part = pk_str_slice(*rest, 0, length);
    *rest = pk_str_slice(*rest, PK_MIN(length + 1, rest->len), rest->len);
    return part;
}

static void append_parts(struct pk_buffer *buffer, size_t root_size, struct pk_str rest, char separator) {
    while (rest.len) {
        struct pk_str part = pk_cov_take_path_part(&rest);
        if (part.len == 0 || pk_str_equal(part, PK_STR("."))) continue;
        if (pk_str_equal(part, PK_STR(".."))) {
            struct pk_str so_far = pk_buffer_str(buffer), parent = {0}, last = so_far;
            pk_os_cut_path(so_far, &parent, &last);
            bool can_go_up = root_size || (last.len && !pk_str_equal(last, PK_STR("..")));
            if (can_go_up) {
                buffer->size = PK_MAX(parent.len, root_size);
                continue;
            }
        }
        if (buffer->size > root_size) pk_put_char(buffer, separator);
        pk_put_str(buffer, part);
    }
}

struct pk_str pk_cov_join_path(struct pk_buffer *buffer, struct pk_str directory, struct pk_str path) {
    struct pk_str *first = directory.len ? &directory : &path;
    char separator = is_native_to_windows(*first) ? '\\' : '/';
    buffer->size = 0;
    if (first->len) take_root(buffer, first, separator);
    size_t root_size = buffer->size;
    append_parts(buffer, root_size, directory, separator);
    append_parts(buffer, root_size, path, separator);
    pk_put_char(buffer, '\0');
    return buffer->failure ? PK_STR("") : (struct pk_str){(const char *)buffer->bytes, --buffer->size};
}
