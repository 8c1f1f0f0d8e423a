/* An archive is a signature and then its members. Each is a header of text fields and its bytes, padded to an
 * even length. The dialects differ in how they store a name that does not fit the header's 16 bytes:
 *
 *     "/123"   GNU and Windows: the name is at that offset in the member called "//"
 *     "#1/20"  BSD: the name takes that many bytes at the start of the member
 *
 * A thin archive holds only the headers and the tables. Its names are paths, from the archive's directory. */
#include "object/formats/archive.h"

#include <stdio.h>

#include "base/str.h"
#include "os/path.h"

#define SIGNATURE PK_STR("!<arch>\n")
#define THIN_SIGNATURE PK_STR("!<thin>\n")

enum {
    HEADER_BYTES = 60,
    NAME_BYTES = 16,
    SIZE_OFFSET = 48,
    SIZE_BYTES = 10,
    MAX_NAME_BYTES = 4096,
};

struct lister {
    struct pk_extent *archive;
    const char *path;
    bool is_thin;
    struct pk_str long_names;
    pk_archive_members *members;
    struct pk_arena *arena;
    struct pk_error *err;
};

struct entry {
    struct pk_str name; /* valid until the archive is next read */
    uint64_t header_offset, offset, size;
};

bool pk_is_archive(struct pk_str first_bytes) {
    return pk_str_starts_with(first_bytes, SIGNATURE) || pk_str_starts_with(first_bytes, THIN_SIGNATURE);
}

static bool read_header(struct lister *l, uint64_t offset, struct entry *entry) {
    struct pk_cursor c = pk_extent_cursor(l->archive, offset, HEADER_BYTES, "a member's header", l->err);
    if (c.failed) return false;
    struct pk_str header = {(const char *)c.bytes, c.size};
    *entry =
        (struct entry){pk_str_trim(pk_str_slice(header, 0, NAME_BYTES)), offset, offset + HEADER_BYTES, 0};
    struct pk_str size = pk_str_trim(pk_str_slice(header, SIZE_OFFSET, SIZE_OFFSET + SIZE_BYTES));
    struct pk_str end = pk_str_slice(header, SIZE_OFFSET + SIZE_BYTES, HEADER_BYTES);
    if (!pk_str_equal(end, PK_STR("`\n")) || !pk_str_to_u64(size, 10, &entry->size))
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: no member's header is where one should be");
    return true;
}

/* The names of the archive's own tables start with a slash: "/", "//", "/SYM64/" and "/<ECSYMBOLS>/". */
static bool is_table(struct pk_str name) {
    return name.len && name.ptr[0] == '/' && (name.len == 1 || !pk_is_digit(name.ptr[1]));
}

static bool read_long_names(struct lister *l, const struct entry *entry) {
    char *names = pk_arena_alloc(l->arena, entry->size, 1);
    if (!names) return pk_fail_nomem(l->err);
    l->long_names = (struct pk_str){names, entry->size};
    return pk_extent_copy(l->archive, entry->offset, entry->size, names, "the members' names", l->err);
}

static bool fail_name(struct lister *l, const struct entry *entry) {
    return pk_fail_at(l->err, PK_ERR_MALFORMED, entry->header_offset,
                      "damaged: the member's name '%s' refers to nothing", pk_excerpt(entry->name).text);
}

static bool resolve_name(struct lister *l, struct entry *entry) {
    struct pk_str name = entry->name;
    uint64_t number;
    if (pk_str_starts_with(name, PK_STR("#1/")) && name.len > 3) {
        if (!pk_str_to_u64(pk_str_slice(name, 3, name.len), 10, &number) || number > entry->size)
            return fail_name(l, entry);
        struct pk_cursor c = pk_extent_cursor(l->archive, entry->offset, number, "a member's name", l->err);
        if (c.failed) return false;
        name = (struct pk_str){(const char *)c.bytes, c.size};
        entry->offset += number;
        entry->size -= number;
    } else if (pk_str_starts_with(name, PK_STR("/"))) {
        if (l->is_thin && pk_str_contains(name, PK_STR(":")))
            return pk_fail(l->err, PK_ERR_UNSUPPORTED,
                           "the thin archive refers into another archive; give that archive itself");
        if (!pk_str_to_u64(pk_str_slice(name, 1, name.len), 10, &number) || number >= l->long_names.len)
            return fail_name(l, entry);
        name = pk_str_slice(l->long_names, number, l->long_names.len);
    }
    size_t length = 0;
    while (length < PK_MIN(name.len, MAX_NAME_BYTES) && name.ptr[length] && name.ptr[length] != '\n')
        length++;
    if (length && name.ptr[length - 1] == '/') length--;
    entry->name = pk_str_slice(name, 0, length);
    return true;
}

/* NULL when memory is out. */
static const char *join(struct pk_arena *arena, struct pk_str first, const char *between,
                        struct pk_str second, const char *after) {
    size_t size = first.len + strlen(between) + second.len + strlen(after) + 1;
    char *text = pk_arena_alloc(arena, size, 1);
    if (text)
        (void)snprintf(text, size, "%.*s%s%.*s%s", PK_STR_ARGS(first), between, PK_STR_ARGS(second), after);
    return text;
}

static const char *path_of_thin_member(struct lister *l, struct pk_str name) {
    bool is_absolute = pk_str_starts_with(name, PK_STR("/")) || pk_os_has_drive(name.ptr, name.len);
    if (is_absolute) return pk_arena_copy_str(l->arena, name).ptr;
    struct pk_str directory = PK_STR("."), archive_name;
    pk_os_cut_path(pk_str_of(l->path), &directory, &archive_name);
    return join(l->arena, directory, "/", name, "");
}

static bool add_member(struct lister *l, struct entry entry) {
    if (!resolve_name(l, &entry)) return false;
    if (pk_str_starts_with(entry.name, PK_STR("__.SYMDEF"))) return true; // BSD's index of symbols
    struct pk_archive_member member = {.offset = entry.offset, .size = entry.size};
    member.name = join(l->arena, pk_str_of(l->path), "(", pk_str_of(pk_excerpt(entry.name).text), ")");
    if (l->is_thin) member.own_path = path_of_thin_member(l, entry.name);
    if (!member.name || (l->is_thin && !member.own_path)) return pk_fail_nomem(l->err);
    if (!pk_vec_push(l->members, member)) return pk_fail_nomem(l->err);
    return true;
}

bool pk_archive_list(struct pk_extent *archive, const char *path, pk_archive_members *members,
                     struct pk_arena *arena, struct pk_error *err) {
    struct pk_cursor c = pk_extent_cursor(archive, 0, SIGNATURE.len, "the signature", err);
    if (c.failed) return false;
    struct lister l = {.archive = archive, .path = path, .members = members, .arena = arena, .err = err};
    l.is_thin = pk_str_equal((struct pk_str){(const char *)c.bytes, c.size}, THIN_SIGNATURE);

    for (uint64_t offset = SIGNATURE.len; offset < archive->size;) {
        struct entry entry;
        if (!read_header(&l, offset, &entry)) return false;
        uint64_t stored_size = l.is_thin && !is_table(entry.name) ? 0 : entry.size;
        if (!pk_extent_check(archive, entry.offset, stored_size, "a member", err)) return false;
        offset = pk_round_up(entry.offset + stored_size, 2);
        if (pk_str_equal(entry.name, PK_STR("//"))) {
            if (!read_long_names(&l, &entry)) return false;
        } else if (!is_table(entry.name)) {
            if (!add_member(&l, entry)) return false;
        }
    }
    return true;
}
