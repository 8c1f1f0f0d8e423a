/* The last stage of `pgo --layout`: BOLT rewrites the linked files, from a recording of the optimised build.
 */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/pgo.h"
#include "object/object.h"
#include "os/copy.h"
#include "os/file.h"
#include "profkit/gen.h"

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

bool pgo_find_bolt(struct pgo *pgo, struct pk_error *err) {
    pgo->bolt = find_in_path(pgo, "llvm-bolt");
    for (unsigned release = NEWEST_BOLT; !pgo->bolt && release >= OLDEST_BOLT; release--)
        pgo->bolt = find_in_path(pgo, pgo_text(pgo, "llvm-bolt-%u", release));
    if (pgo->bolt) return true;
    return pk_fail(err, PK_ERR_UNSUPPORTED,
                   "--layout needs llvm-bolt %d or later in PATH; on Debian, install the package bolt-22",
                   OLDEST_BOLT);
}

/* `*has_run` is false for a file that has no samples, or no symbols by which to name them. */
static bool write_counts(struct pgo *pgo, const char *binary, const char *counts, bool *has_run,
                         struct pk_error *err) {
    pk_gen *gen =
        pk_gen_open(binary, &(struct pk_gen_opts){.size = sizeof(struct pk_gen_opts), .format = "bolt"}, err);
    *has_run = gen && pk_gen_add_recording(gen, pgo_recording_path(pgo), err);
    if (*has_run) *has_run = pk_gen_write(gen, counts, NULL, err);
    pk_gen_close(gen);
    return *has_run || !pk_error_is_machines(err);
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
                   "%s: llvm-bolt ended with status %d; the file keeps what the profile gained",
                   pgo_short_path(binary), pgo->exit.status);
}

/* The file keeps its date, so that the build system does not link again what depends on it. */
static bool rewrite(struct pgo *pgo, const char *binary, const char *counts, struct pk_error *err) {
    const char *output = pgo_text(pgo, "%s.profkit-bolt", binary);
    struct pk_os_status status;
    if (!pk_os_status(binary, &status)) return pk_fail_errno(err, binary, "examine");
    bool ok = run_bolt(pgo, binary, counts, output, err);
    if (ok && !(pk_os_set_modified(output, status.modified_ns) && pk_os_rename(output, binary)))
        ok = pk_fail_errno(err, binary, "replace");
    if (!ok) pk_os_remove(output);
    return ok;
}

bool pgo_lay_out(struct pgo *pgo, struct pk_error *err) {
    const char *counts = pgo_text(pgo, "%s/layout.fdata", pgo->paths.counts);
    size_t n_rewritten = 0;
    for (size_t i = 0; i < pgo->linked.count; i++) {
        const char *binary = pgo->linked.items[i];
        bool has_run;
        if (!write_counts(pgo, binary, counts, &has_run, err)) return false;
        if (!has_run) continue;
        if (!rewrite(pgo, binary, counts, err)) return false;
        fprintf(stderr, "Laid out %s.\n", pk_excerpt(pk_str_of(pgo_short_path(binary))).text);
        n_rewritten++;
    }
    if (n_rewritten) return true;
    return pk_fail(
        err, PK_ERR_LOSS,
        "'%s' left no samples in a program that has symbols: it must run for some seconds, and the "
        "build must not strip it",
        pgo->flags->train);
}
