/* Looks for debug files where gdb does: by build id under each debug directory; then by the name in
 * .gnu_debuglink, beside the binary, in .debug/ there, and under each debug directory; then, if asked to, on
 * debuginfod servers. A file from another build is passed over. */
#include "object/elf_search.h"

#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dynamic.h"

enum {
    CHECKSUM_CHUNK_BYTES = 192 << 10
};

struct finder {
    struct pk_debug_search search;
    struct pk_str build_id;
    bool has_crc;
    uint32_t crc;
    struct pk_elf *found;
    char passed_over[512]; /* a remark on the last file that did not fit, or empty */
    struct pk_error *err;
};

bool pk_elf_open_if_present(struct pk_elf **elf, struct pk_error *err, const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    *elf = NULL;
    struct stat status;
    if ((size_t)length >= sizeof path) return true;
    if (stat(path, &status) != 0)
        return (errno != EIO && errno != ENOMEM) || pk_fail_errno(err, path, "open");
    if (!S_ISREG(status.st_mode)) return true;
    *elf = pk_elf_open(path, err);
    return *elf != NULL;
}

const char *pk_elf_directory(struct pk_elf *elf) {
    char real_path[PATH_MAX];
    struct pk_str directory = PK_STR("."), name;
    if (realpath(elf->path, real_path)) pk_str_cut_last(pk_str_of(real_path), '/', &directory, &name);
    return pk_arena_copy_str(&elf->arena, directory).ptr;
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

static bool checksum(struct pk_elf *elf, uint32_t *crc, struct pk_error *err) {
    *crc = 0;
    for (uint64_t offset = 0; offset < elf->input.size; offset += CHECKSUM_CHUNK_BYTES) {
        size_t size = PK_MIN(elf->input.size - offset, CHECKSUM_CHUNK_BYTES);
        const uint8_t *bytes = pk_input_view(&elf->input, offset, size, "the file", err);
        if (!bytes) return pk_fail_in(err, elf->path);
        *crc = libdeflate_crc32(*crc, bytes, size);
    }
    return true;
}

/* Takes over `candidate`, which may be NULL. Equal build ids spare reading all of it for the checksum. */
static bool consider(struct finder *finder, struct pk_elf *candidate) {
    if (!candidate) return true;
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
    if (fits && (!finder->has_crc || pk_elf_has_dwarf(candidate)))
        finder->found = candidate;
    else
        pk_elf_close(candidate);
    return ok;
}

static bool try_path(struct finder *finder, const char *root, const char *directory, const char *separator,
                     const char *name) {
    struct pk_elf *candidate;
    return finder->found ||
           (pk_elf_open_if_present(&candidate, finder->err, "%s%s%s%s", root, directory, separator, name) &&
            consider(finder, candidate));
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

static bool try_debuglink(struct finder *finder, struct pk_elf *binary) {
    struct pk_str name;
    if (!pk_elf_debuglink(binary, &name, &finder->crc, finder->err)) return false;
    if (name.len == 0) return true;
    const char *directory = pk_elf_directory(binary);
    if (!directory) return pk_fail_nomem(finder->err);
    finder->has_crc = true;
    bool ok = try_path(finder, "", directory, "/", name.ptr) &&
              try_path(finder, "", directory, "/.debug/", name.ptr);
    for (size_t i = 0; ok && i < finder->search.n_directories; i++)
        ok = try_path(finder, finder->search.directories[i], directory, "/", name.ptr) &&
             try_path(finder, finder->search.directories[i], "", "/", name.ptr);
    finder->has_crc = false;
    return ok;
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
    if (fd < 0) {
        snprintf(finder->passed_over, sizeof finder->passed_over, " (debuginfod: %s)",
                 fd == -ENOSYS ? "DEBUGINFOD_URLS names no server" : strerror(-fd));
        return true;
    }
    close(fd);
    bool ok = try_path(finder, "", "", "", path);
    free(path);
    return ok;
}

static bool open_given_file(const struct pk_elf *binary, struct finder *finder) {
    struct pk_elf *file = finder->found = pk_elf_open(finder->search.debug_file, finder->err);
    if (!file) return false;
    if (file->build_id.len && binary->build_id.len && !pk_str_equal(file->build_id, binary->build_id))
        return pk_fail(finder->err, PK_ERR_INCOMPATIBLE,
                       "%s: its build id is %s, but that of %s is %s; give the debug file of the same build",
                       file->path, pk_build_id_text(file->build_id).text, binary->path,
                       pk_build_id_text(binary->build_id).text);
    return true;
}

bool pk_elf_find_debug_file(struct pk_elf *binary, const struct pk_debug_search *search,
                            struct pk_elf **debug_file, struct pk_error *err) {
    *debug_file = NULL;
    struct finder finder = finder_for(binary->build_id, search, err);
    if (!finder.search.debug_file && pk_elf_has_dwarf(binary)) return true;
    bool ok = finder.search.debug_file ? open_given_file(binary, &finder)
                                       : try_build_id_directories(&finder) &&
                                             try_debuglink(&finder, binary) && try_debuginfod(&finder);
    if (ok && finder.found && pk_elf_has_dwarf(finder.found)) {
        *debug_file = finder.found;
        return true;
    }
    const struct pk_elf *last = finder.found ? finder.found : binary;
    if (ok && pk_elf_section(last, ".zdebug_info"))
        pk_error_set(err, PK_ERR_UNSUPPORTED,
                     "%s: the debug information is compressed in the obsolete zlib-gnu form; run objcopy "
                     "--decompress-debug-sections on it",
                     last->path);
    else if (ok)
        pk_error_set(err, PK_ERR_FOREIGN,
                     "%s: no debug information%s; build with -g and do not strip, or supply the separate "
                     "debug file",
                     last->path, finder.passed_over);
    pk_elf_close(finder.found);
    return false;
}

struct pk_elf *pk_elf_open_by_build_id(struct pk_str build_id, const struct pk_debug_search *search,
                                       struct pk_error *err) {
    struct finder finder = finder_for(build_id, search, err);
    if (!try_build_id_directories(&finder) || !try_debuginfod(&finder)) return NULL;
    if (!finder.found)
        pk_error_set(err, PK_ERR_IO, "no file with build id %s is in %s/.build-id%s%s",
                     pk_build_id_text(build_id).text, finder.search.directories[0],
                     finder.search.n_directories > 1 ? " or the other directories" : "", finder.passed_over);
    return finder.found;
}
