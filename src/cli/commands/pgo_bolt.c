/* Has BOLT rewrite the linked files, and tries the result. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/pgo.h"
#include "object/object.h"
#include "os/copy.h"
#include "os/file.h"

enum {
    /* Debian and Ubuntu add the release to the name. The oldest is the first that has the flags that it is
     * given. */
    NEWEST_BOLT = 40,
    OLDEST_BOLT = 18,
};

static const char *find_in_path(struct pgo *pgo, const char *name) {
    const char *directories = getenv("PATH");
    struct pk_str rest = pk_str_of(directories ? directories : "");
    for (bool has_more = true; has_more;) {
        struct pk_str directory = rest;
        has_more = pk_str_cut(rest, ':', &directory, &rest);
        const char *path = pgo_text(pgo, "%.*s/%s", PK_STR_ARGS(directory), name);
        if (directory.len && pk_os_exists(path)) return path;
    }
    return NULL;
}

const char *pgo_find_bolt(struct pgo *pgo) {
    const char *path = find_in_path(pgo, "llvm-bolt");
    for (unsigned release = NEWEST_BOLT; !path && release >= OLDEST_BOLT; release--)
        path = find_in_path(pgo, pgo_text(pgo, "llvm-bolt-%u", release));
    return path;
}

static bool has_debug_information(const char *binary) {
    struct pk_error ignored;
    struct pk_object *object = pk_object_open(binary, NULL, &ignored);
    bool has_dwarf = object && pk_object_has_dwarf(object);
    pk_object_close(object);
    return has_dwarf;
}

static bool run_bolt(struct pgo *pgo, const char *binary, const char *counts, const char *output,
                     struct pk_error *err) {
    // Its many lines of progress are of use only if it fails.
    const char *script =
        "said=$(\"$@\" " PGO_BOLT_FLAGS " 2>&1) || { status=$?; echo \"$said\"; exit $status; }";
    const char *words[] = {"/bin/sh",
                           "-c",
                           script,
                           "sh",
                           pgo->bolt,
                           binary,
                           "-data",
                           counts,
                           "-o",
                           output,
                           "-update-debug-sections"};
    struct pk_os_command command = {
        .words = words,
        .n_words = PK_COUNT_OF(words) - !has_debug_information(binary),
        .prints_to_stderr = true,
    };
    if (!pk_os_run(&command, &pgo->exit, err)) return false;
    if (pgo->exit.status == 0) return true;
    return pk_fail(err, PK_ERR_UNSUPPORTED,
                   "%s: llvm-bolt ended with status %d; the build keeps what the profile gained",
                   pgo_short_path(binary), pgo->exit.status);
}

static const char *original_path(struct pgo *pgo, size_t index) {
    return pgo_text(pgo, "%s/original-%zu", pgo->scratch, index);
}

static const char *next_path(struct pgo *pgo, const char *binary) {
    return pgo_text(pgo, "%s.profkit-bolt", binary);
}

/* The file keeps its date, so that the build system does not link again what depends on it. */
static bool put_next_in_place(struct pgo *pgo, const char *binary, struct pk_error *err) {
    const char *next = next_path(pgo, binary);
    struct pk_os_status status;
    if (!pk_os_status(binary, &status)) return pk_fail_errno(err, binary, "examine");
    if (pk_os_set_modified(next, status.modified_ns) && pk_os_rename(next, binary)) return true;
    return pk_fail_errno(err, binary, "replace");
}

static bool rewrite(struct pgo *pgo, const struct pgo_layout_file *file, size_t index, struct pk_error *err) {
    if (!pk_os_copy_file(file->path, original_path(pgo, index)))
        return pk_fail_errno(err, file->path, "copy");
    bool ok = run_bolt(pgo, file->path, file->counts, next_path(pgo, file->path), err);
    if (ok) ok = put_next_in_place(pgo, file->path, err);
    pk_os_remove(next_path(pgo, file->path));
    return ok;
}

static void restore(struct pgo *pgo, const char *binary, size_t index) {
    struct pk_error ignored;
    bool ok = pk_os_copy_file(original_path(pgo, index), next_path(pgo, binary));
    if (ok) ok = put_next_in_place(pgo, binary, &ignored);
    pk_os_remove(next_path(pgo, binary));
    if (!ok) cli_warning("%s: cannot put back the file from before the layout; link it again", binary);
}

/* BOLT can break a program, such as one that does arithmetic on the addresses of its code. */
static bool try_result(struct pgo *pgo, struct pk_error *err) {
    fputs("Training once more, to see that the result runs.\n", stderr);
    if (pgo_train(pgo, PGO_PLAIN, err)) return true;
    pk_error_prefix(err, "the layout is undone, and the build keeps what the profile gained");
    return false;
}

bool pgo_rewrite_with_bolt(struct pgo *pgo, const pgo_layout_files *files, struct pk_error *err) {
    size_t n_rewritten = 0;
    while (n_rewritten < files->count && rewrite(pgo, &files->items[n_rewritten], n_rewritten, err))
        n_rewritten++;
    bool ok = n_rewritten == files->count && try_result(pgo, err);
    for (size_t i = 0; i < n_rewritten; i++) {
        const char *binary = files->items[i].path;
        if (ok)
            fprintf(stderr, "Laid out %s.\n", pk_excerpt(pk_str_of(pgo_short_path(binary))).text);
        else
            restore(pgo, binary, i);
    }
    return ok;
}
