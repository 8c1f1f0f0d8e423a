/* Looks for debug files where debuggers do: by build id under each debug directory; then by the name in
 * .gnu_debuglink, beside the binary, in .debug/ there, and under each debug directory; then in a .dSYM bundle
 * beside the binary; then, if asked to, on debuginfod servers. A file from another build is passed over. */
#include "object/search.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdarg.h>
#include <stdio.h>

#include "object/reader.h"
#include "os/file.h"
#include "os/library.h"

enum {
    CHECKSUM_CHUNK_BYTES = 192 << 10
};

struct finder {
    struct pk_debug_search search;
    struct pk_str build_id;
    struct pk_object_opts opts;
    bool has_crc;
    uint32_t crc;
    struct pk_object *found;
    char passed_over[512]; /* a remark on the last file that did not fit, or empty */
    struct pk_error *err;
};

/* A failure of the machine must not pass for a missing file. */
static bool open_if_present(struct pk_object **object, const char *path, const struct pk_object_opts *opts,
                            struct pk_error *err) {
    struct pk_os_status status;
    if (!pk_os_status(path, &status)) {
        struct pk_error cause;
        pk_error_from_errno(&cause, path, "open");
        if (!pk_error_is_machines(&cause)) return true;
        *err = cause;
        return false;
    }
    if (status.kind != PK_OS_REGULAR) return true;
    *object = pk_object_open(path, opts, err);
    return *object != NULL;
}

bool pk_object_open_if_present(struct pk_object **object, struct pk_error *err, const char *format, ...) {
    char path[PK_OS_PATH_BYTES];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    *object = NULL;
    if ((size_t)length >= sizeof path) return true;
    return open_if_present(object, path, NULL, err);
}

const char *pk_object_directory(struct pk_object *object) {
    char real_path[PK_OS_PATH_BYTES];
    struct pk_str directory = PK_STR("."), name;
    if (pk_os_real_path(object->path, real_path))
        pk_str_cut_last(pk_str_of(real_path), '/', &directory, &name);
    return pk_arena_copy_str(&object->reader->arena, directory).ptr;
}

static struct finder finder_for(struct pk_str build_id, const struct pk_debug_search *search,
                                struct pk_error *err) {
    static const char *const usual_directories[] = {"/usr/lib/debug"};
    struct finder finder = {.build_id = build_id, .err = err};
    if (search) finder.search = *search;
    if (finder.search.n_directories == 0) {
        finder.search.directories = usual_directories;
        finder.search.n_directories = PK_COUNT_OF(usual_directories);
    }
    return finder;
}

static bool checksum(struct pk_object *object, uint32_t *crc, struct pk_error *err) {
    struct pk_extent *extent = &object->reader->extent;
    *crc = 0;
    for (uint64_t offset = 0; offset < extent->size; offset += CHECKSUM_CHUNK_BYTES) {
        struct pk_cursor c = pk_extent_peek(extent, offset, CHECKSUM_CHUNK_BYTES, "the file", err);
        if (c.failed) return pk_fail_in(err, object->path);
        *crc = libdeflate_crc32(*crc, c.bytes, c.size);
    }
    return true;
}

/* Takes over `candidate`. Equal build ids spare reading all of it for the checksum. */
static bool consider(struct finder *finder, struct pk_object *candidate) {
    bool ok = true, fits = pk_str_equal(candidate->build_id, finder->build_id);
    if (finder->has_crc && !(candidate->build_id.len && finder->build_id.len)) {
        uint32_t crc;
        ok = checksum(candidate, &crc, finder->err);
        fits = ok && crc == finder->crc;
    }
    if (!fits)
        snprintf(finder->passed_over, sizeof finder->passed_over, " (%s is from another build)",
                 candidate->path);
    // The link may name the stripped binary itself, when the debug file is meant to be in .debug/.
    if (fits && (!finder->has_crc || pk_object_has_dwarf(candidate)))
        finder->found = candidate;
    else
        pk_object_close(candidate);
    return ok;
}

/* Tries the path that the four parts make, unless a file was found already. */
static bool try_path(struct finder *finder, const char *root, const char *directory, const char *separator,
                     const char *name) {
    if (finder->found) return true;
    char path[PK_OS_PATH_BYTES];
    if ((size_t)snprintf(path, sizeof path, "%s%s%s%s", root, directory, separator, name) >= sizeof path)
        return true;
    struct pk_object *candidate = NULL;
    if (!open_if_present(&candidate, path, &finder->opts, finder->err)) return false;
    return candidate ? consider(finder, candidate) : true;
}

static bool try_build_id_directories(struct finder *finder) {
    if (finder->build_id.len == 0) return true;
    struct pk_build_id_text id = pk_build_id_text(finder->build_id);
    char name[sizeof id.text + sizeof "/.debug"];
    snprintf(name, sizeof name, "%.2s/%s.debug", id.text, id.text + 2);
    for (size_t i = 0; i < finder->search.n_directories; i++)
        if (!try_path(finder, "", finder->search.directories[i], "/.build-id/", name)) return false;
    return true;
}

static bool try_places_of_link(struct finder *finder, const char *directory, const char *name) {
    if (!try_path(finder, "", directory, "/", name)) return false;
    if (!try_path(finder, "", directory, "/.debug/", name)) return false;
    for (size_t i = 0; i < finder->search.n_directories; i++) {
        if (!try_path(finder, finder->search.directories[i], directory, "/", name)) return false;
        if (!try_path(finder, finder->search.directories[i], "", "/", name)) return false;
    }
    return true;
}

/* The link is the debug file's name, padding, and its CRC-32. */
static bool try_debuglink(struct finder *finder, struct pk_object *binary) {
    const struct pk_section *link = pk_object_section_named(binary, ".gnu_debuglink");
    struct pk_cursor c = pk_object_section_cursor(binary, link, finder->err);
    if (c.size == 0) return !c.failed;
    struct pk_str name = pk_cursor_cstring(&c, "the debug file's name");
    pk_cursor_take(&c, pk_round_up(c.pos, 4) - c.pos, 1, "padding");
    finder->crc = pk_cursor_u32(&c, "the debug file's checksum");
    if (c.failed) return pk_fail_in(finder->err, binary->path);

    const char *directory = pk_object_directory(binary);
    if (!directory) return pk_fail_nomem(finder->err);
    finder->has_crc = true;
    bool ok = try_places_of_link(finder, directory, name.ptr);
    finder->has_crc = false;
    return ok;
}

static bool try_bundle(struct finder *finder, const struct pk_object *binary) {
    if (binary->format != PK_OBJECT_MACHO) return true;
    const char *slash = strrchr(binary->path, '/');
    return try_path(finder, "", binary->path, ".dSYM/Contents/Resources/DWARF/",
                    slash ? slash + 1 : binary->path);
}

/* From <elfutils/debuginfod.h>, whose package would add curl to the build. */
struct debuginfod {
    void *(*begin)(void);
    int (*find_debuginfo)(void *client, const unsigned char *build_id, int build_id_size, char **path);
    void (*end)(void *client);
};

static const struct pk_dynamic_symbol debuginfod_symbols[] = {
    {"debuginfod_begin", offsetof(struct debuginfod, begin)},
    {"debuginfod_find_debuginfo", offsetof(struct debuginfod, find_debuginfo)},
    {"debuginfod_end", offsetof(struct debuginfod, end)},
};

static const struct pk_dynamic_library debuginfod_library = {
    .soname = "libdebuginfod.so.1",
    .purpose = "asking debuginfod",
    .package = "elfutils' client (libdebuginfod1 on Debian)",
    .symbols = debuginfod_symbols,
    .n_symbols = PK_COUNT_OF(debuginfod_symbols),
};

static bool try_debuginfod(struct finder *finder) {
    if (finder->found || !finder->search.use_debuginfod || finder->build_id.len == 0) return true;
    struct debuginfod debuginfod;
    if (!pk_dynamic_load(&debuginfod_library, &debuginfod, finder->err)) return false;
    void *client = debuginfod.begin();
    if (!client) return pk_fail_nomem(finder->err);
    char *path = NULL;
    int fd = debuginfod.find_debuginfo(client, (const unsigned char *)finder->build_id.ptr,
                                       (int)finder->build_id.len, &path);
    debuginfod.end(client);
    if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM) {
        errno = -fd;
        return pk_fail_errno(finder->err, NULL, "ask debuginfod");
    }
    if (fd < 0) {
        snprintf(finder->passed_over, sizeof finder->passed_over, " (debuginfod: %s)",
                 fd == -ENOSYS ? "DEBUGINFOD_URLS names no server" : strerror(-fd));
        return true;
    }
    pk_os_close(fd);
    bool ok = try_path(finder, "", "", "", path);
    free(path);
    return ok;
}

static bool open_given_file(struct finder *finder, const struct pk_object *binary) {
    struct pk_object *file = finder->found =
        pk_object_open(finder->search.debug_file, &finder->opts, finder->err);
    if (!file) return false;
    if (file->build_id.len && binary->build_id.len && !pk_str_equal(file->build_id, binary->build_id))
        return pk_fail(finder->err, PK_ERR_INCOMPATIBLE,
                       "%s: its build id is %s, but that of %s is %s; give the debug file of the same build",
                       file->path, pk_build_id_text(file->build_id).text, binary->path,
                       pk_build_id_text(binary->build_id).text);
    return true;
}

static bool fail_without_dwarf(const struct finder *finder, const struct pk_object *file) {
    if (pk_object_section_named(file, ".zdebug_info"))
        return pk_fail(finder->err, PK_ERR_UNSUPPORTED,
                       "%s: the debug information is compressed in the obsolete zlib-gnu form; run objcopy "
                       "--decompress-debug-sections on it",
                       file->path);
    const char *remedy = "build with -g and do not strip, or supply the separate debug file";
    if (file->format == PK_OBJECT_MACHO)
        remedy = "build with -g and run dsymutil on it, which makes the .dSYM bundle";
    if (file->format == PK_OBJECT_COFF)
        remedy = "profkit reads DWARF and not .pdb files, so compile with -gdwarf and link with /debug:dwarf";
    return pk_fail(finder->err, PK_ERR_FOREIGN, "%s: no debug information%s; %s", file->path,
                   finder->passed_over, remedy);
}

static bool find_debug_file(struct finder *finder, struct pk_object *binary) {
    if (finder->search.debug_file) {
        if (!open_given_file(finder, binary)) return false;
    } else {
        if (!try_build_id_directories(finder)) return false;
        if (!try_debuglink(finder, binary)) return false;
        if (!try_bundle(finder, binary)) return false;
        if (!try_debuginfod(finder)) return false;
    }
    if (!finder->found) return fail_without_dwarf(finder, binary);
    if (!pk_object_has_dwarf(finder->found)) return fail_without_dwarf(finder, finder->found);
    return true;
}

bool pk_object_find_debug_file(struct pk_object *binary, const struct pk_debug_search *search,
                               struct pk_object **debug_file, struct pk_error *err) {
    *debug_file = NULL;
    struct finder finder = finder_for(binary->build_id, search, err);
    if (!finder.search.debug_file && pk_object_has_dwarf(binary)) return true;
    if (binary->format == PK_OBJECT_MACHO) finder.opts.architecture = binary->architecture_name;
    if (!find_debug_file(&finder, binary)) {
        pk_object_close(finder.found);
        return false;
    }
    *debug_file = finder.found;
    return true;
}

struct pk_object *pk_object_open_by_build_id(struct pk_str build_id, const struct pk_debug_search *search,
                                             struct pk_error *err) {
    struct finder finder = finder_for(build_id, search, err);
    if (!try_build_id_directories(&finder)) return NULL;
    if (!try_debuginfod(&finder)) return NULL;
    if (!finder.found)
        pk_error_set(err, PK_ERR_IO, "no file with build id %s is in %s/.build-id%s%s",
                     pk_build_id_text(build_id).text, finder.search.directories[0],
                     finder.search.n_directories > 1 ? " or the other directories" : "", finder.passed_over);
    return finder.found;
}
