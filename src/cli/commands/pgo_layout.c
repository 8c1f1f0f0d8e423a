/* The last stage of `pgo --layout`, from a recording of the optimised build. BOLT rewrites the linked files
 * if it is installed. Otherwise the project is built once more, and its linker gets an order of functions. */
#include <stdio.h>

#include "base/lines.h"
#include "base/output.h"
#include "base/str.h"
#include "cli/commands/pgo.h"
#include "layout/functions.h"
#include "object/object.h"
#include "profkit/gen.h"

enum {
    /* A layout moves away whatever has no samples, so with fewer it would move hot code. */
    MIN_SAMPLES = 50
};

/* What `gen` wrote for a linked file. */
static const char *counts_path(struct pgo *pgo, size_t index) {
    return pgo_text(pgo, "%s/layout-%zu", pgo->paths.counts, index);
}

/* `*n_samples` is 0 too for a file without symbols by which to name them. */
static bool write_counts(struct pgo *pgo, const char *binary, const char *counts, uint64_t *n_samples,
                         struct pk_error *err) {
    struct pk_gen_opts opts = {
        .size = sizeof opts, .cancel = pgo_is_asked_to_stop, .format = pgo->bolt ? "bolt" : "order"};
    pk_gen *gen = pk_gen_open(binary, &opts, err);
    bool ok = gen && pk_gen_add_recording(gen, pgo_recording_path(pgo), err);
    if (ok) ok = pk_gen_write(gen, counts, NULL, err);
    *n_samples = ok ? pk_gen_get_account(gen)->n_used : 0;
    pk_gen_close(gen);
    return ok || !pk_error_is_machines(err);
}

/* Appends the linked files that have enough samples. */
static bool choose_files(struct pgo *pgo, pgo_layout_files *files, struct pk_error *err) {
    uint64_t most_samples = 0;
    for (size_t i = 0; i < pgo->linked.count; i++) {
        struct pgo_layout_file file = {pgo->linked.items[i], counts_path(pgo, i)};
        uint64_t n_samples;
        if (!write_counts(pgo, file.path, file.counts, &n_samples, err)) return false;
        most_samples = PK_MAX(most_samples, n_samples);
        if (n_samples >= MIN_SAMPLES && !pk_vec_push(files, file)) return pk_fail_nomem(err);
        if (n_samples == 0 || n_samples >= MIN_SAMPLES) continue;
        fprintf(stderr, "Leaving %s as it is: a layout needs %d samples, and it has %" PRIu64 ".\n",
                pk_excerpt(pk_str_of(pgo_short_path(file.path))).text, MIN_SAMPLES, n_samples);
    }
    if (files->count) return true;
    if (most_samples)
        return pk_fail(err, PK_ERR_LOSS,
                       "'%s' left too few samples; train for some seconds. The build keeps what the profile "
                       "gained",
                       pgo->flags->train);
    return pk_fail(err, PK_ERR_LOSS,
                   "'%s' left no samples in a program that has symbols: it must run for some seconds, and "
                   "the build must not strip it",
                   pgo->flags->train);
}

/* ---- Ordering functions ---- */

static const struct linker {
    const char *name, *section, *text; /* it leaves that section, with that text in it */
    enum pk_linker format;
    const char *flags; /* the order's path follows; NULL if it takes none */
} linkers[] = {
    {"lld", ".comment", "Linker: ", PK_LINKER_LLD, "--no-warn-symbol-ordering,--symbol-ordering-file="},
    {"gold", ".note.gnu.gold-version", "gold", PK_LINKER_GOLD, "--section-ordering-file="},
    {"mold", ".comment", "mold ", PK_LINKER_LLD, NULL},
    {"bfd", NULL, NULL, PK_LINKER_BFD, "-T,"},
};

static bool has_mark(struct pk_object *object, const struct linker *linker) {
    struct pk_error ignored;
    struct pk_str data;
    const struct pk_section *section = pk_object_section_named(object, linker->section);
    if (!pk_object_section_data(object, section, &data, &ignored)) return false;
    return pk_str_contains(data, pk_str_of(linker->text));
}

/* The file tells, as a build can choose its linker in many ways. NULL on failure. */
static const struct linker *find_linker(const char *binary, struct pk_error *err) {
    struct pk_object *object = pk_object_open(binary, NULL, err);
    if (!object) return NULL;
    const struct linker *linker = linkers;
    while (linker->section && !has_mark(object, linker)) linker++;
    pk_object_close(object);
    return linker;
}

/* Every link gets the same flag, and would fail on another linker's. NULL on failure. */
static const struct linker *find_common_linker(const struct pgo *pgo, struct pk_error *err) {
    const struct linker *common = NULL;
    for (size_t i = 0; i < pgo->linked.count; i++) {
        const struct linker *linker = find_linker(pgo->linked.items[i], err);
        if (!linker) return NULL;
        if (!linker->flags || (common && linker != common)) {
            pk_error_set(
                err, PK_ERR_UNSUPPORTED,
                "%s: %s, so install llvm-bolt (on Debian, the package bolt-22). The build keeps what "
                "the profile gained",
                pgo_short_path(pgo->linked.items[i]),
                linker->flags ? "the build uses several linkers" : "mold takes no order of functions");
            return NULL;
        }
        common = linker;
    }
    return common;
}

static bool put_functions(struct pk_buffer *out, enum pk_linker format, const char *symbols,
                          struct pk_error *err) {
    struct pk_input input = {0};
    struct pk_lines lines;
    bool ok = pk_lines_open(&lines, &input, symbols, err);
    for (struct pk_str symbol; ok && pk_lines_next_entry(&lines, &symbol);)
        pk_put_ordered_function(out, format, symbol);
    pk_input_deinit(&input);
    return ok;
}

/* One order serves all the files, as a linker passes over the functions that it lacks. */
static bool write_order(const char *path, enum pk_linker format, const pgo_layout_files *files,
                        struct pk_error *err) {
    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    pk_put_order_start(&output.buf, format);
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++)
        ok = put_functions(&output.buf, format, files->items[i].counts, err);
    pk_put_order_end(&output.buf, format);
    if (ok) ok = pk_output_commit(&output, err);
    pk_output_discard(&output);
    return ok;
}

static bool order_functions(struct pgo *pgo, const pgo_layout_files *files, struct pk_error *err) {
    const struct linker *linker = find_common_linker(pgo, err);
    if (!linker) return false;
    struct pk_str profile = pk_str_of(pgo->paths.profile);
    while (profile.ptr[profile.len - 1] == '/' && profile.len > 1) profile.len--;
    const char *path = pgo_text(pgo, "%.*s.order", PK_STR_ARGS(profile));
    if (strchr(path, ','))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: the linker's flag cannot hold a comma; give another --output", path);
    if (!write_order(path, linker->format, files, err)) return false;
    fprintf(stderr, "There is no llvm-bolt in PATH, so the linker will order the functions.\n");
    const char *prefix = pgo->recipe->compiler == PGO_RUSTC ? "-Clink-arg=" : "";
    pgo->order =
        (struct pgo_order){path, linker->name, pgo_text(pgo, "%s-Wl,%s%s", prefix, linker->flags, path)};
    return pgo_build(pgo, PGO_USE, err);
}

bool pgo_lay_out(struct pgo *pgo, struct pk_error *err) {
    pgo_layout_files files = {0};
    bool ok = choose_files(pgo, &files, err);
    if (ok) ok = pgo->bolt ? pgo_rewrite_with_bolt(pgo, &files, err) : order_functions(pgo, &files, err);
    pk_vec_deinit(&files);
    return ok;
}
