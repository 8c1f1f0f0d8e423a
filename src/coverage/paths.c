#include "coverage/paths.h"

#include "base/str.h"

bool pk_cov_path_is_absolute(struct pk_str path) {
    if (pk_str_starts_with(path, PK_STR("/")) || pk_str_starts_with(path, PK_STR("\\\\"))) return true;
    return path.len > 2 && path.ptr[1] == ':' && (path.ptr[2] == '\\' || path.ptr[2] == '/');
}

/* `root_size` is 1 if the path in the buffer starts with a slash, else 0. */
static void append_parts(struct pk_buffer *buffer, size_t root_size, struct pk_str rest) {
    for (bool more = rest.len > 0; more;) {
        struct pk_str part = rest;
        more = pk_str_cut(rest, '/', &part, &rest);
        if (part.len == 0 || pk_str_equal(part, PK_STR("."))) continue;
        if (pk_str_equal(part, PK_STR(".."))) {
            struct pk_str so_far = pk_buffer_str(buffer), parent = {0}, last = so_far;
            pk_str_cut_last(so_far, '/', &parent, &last);
            bool can_go_up = root_size || (last.len && !pk_str_equal(last, PK_STR("..")));
            if (can_go_up) {
                buffer->size = PK_MAX(parent.len, root_size);
                continue;
            }
        }
        if (buffer->size > root_size) pk_put_char(buffer, '/');
        pk_put_str(buffer, part);
    }
}

struct pk_str pk_cov_join_path(struct pk_buffer *buffer, struct pk_str directory, struct pk_str path) {
    buffer->size = 0;
    if (pk_str_starts_with(directory.len ? directory : path, PK_STR("/"))) pk_put_char(buffer, '/');
    size_t root_size = buffer->size;
    append_parts(buffer, root_size, directory);
    append_parts(buffer, root_size, path);
    pk_put_char(buffer, '\0');
    return buffer->failure ? PK_STR("") : (struct pk_str){(const char *)buffer->bytes, --buffer->size};
}
