/* A build system does not see the flags that `pgo` adds, so it has to be made to compile again.
 *
 * For Make and Ninja, compiled files get a date in 1970. Cargo ignores the dates of a registry's crates, but
 * compiles a crate whose list of sources is missing, so those lists are renamed. No file is deleted, and one
 * that the build does not replace, such as an object that came without source, is put back as it was. */
#include "base/str.h"
#include "cli/commands/pgo.h"
#include "object/object.h"
#include "os/clock.h"
#include "os/copy.h"
#include "os/directory.h"

#define LONG_AGO_NS PK_NS_PER_SECOND /* to Ninja, 0 means a missing file */
#define HIDDEN_SUFFIX ".profkit-hidden"

enum {
    /* A program that is made straight from source has no object to backdate. Looking for one further down
     * would reach other projects' programs, if the Makefile is in a home directory. */
    MAX_PROGRAM_DEPTH = 2,
    MAGIC_BYTES = 64,
};

bool pgo_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static bool is_inside(const char *path, struct pk_str directory) {
    if (!pk_str_starts_with(pk_str_of(path), directory)) return false;
    return path[directory.len] == '/' || path[directory.len] == '\0';
}

const char *pgo_short_path(const char *path) {
    char directory[PK_OS_PATH_BYTES];
    if (!pk_os_real_path(".", directory) || !is_inside(path, pk_str_of(directory))) return path;
    return path[strlen(directory)] ? path + strlen(directory) + 1 : ".";
}

/* ---- Walking the project ---- */

struct walk {
    struct pgo *pgo;
    /* Only files that were last modified in this time are visited. */
    int64_t from_ns, until_ns;
    bool (*visit)(struct pgo *pgo, const struct pk_os_entry *file, struct pk_error *err);
    uint64_t device;
};

static enum pk_os_step visit_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    const struct walk *walk = context;
    const struct pk_os_status *status = &entry->status;
    if (entry->is_behind_link) return PK_OS_SKIP;
    if (status->kind == PK_OS_DIRECTORY) {
        if (status->identity.device != walk->device || strcmp(entry->name, ".git") == 0) return PK_OS_SKIP;
        if (strcmp(entry->path, walk->pgo->scratch) == 0) return PK_OS_SKIP;
        int fd = pk_os_open(entry->path, PK_OS_HOLD_DIRECTORY);
        pk_os_close(fd);
        return fd < 0 ? PK_OS_SKIP : PK_OS_CONTINUE;
    }
    bool is_in_time = status->modified_ns >= walk->from_ns && status->modified_ns < walk->until_ns;
    if (status->kind != PK_OS_REGULAR || !is_in_time) return PK_OS_SKIP;
    return walk->visit(walk->pgo, entry, err) ? PK_OS_SKIP : PK_OS_FAIL;
}

/* What cannot be read is passed over. */
static bool walk_tree(struct walk *walk, const char *tree, struct pk_error *err) {
    struct pk_os_status status;
    if (!pk_os_status(tree, &status)) return true;
    walk->device = status.identity.device;
    return pk_os_walk(tree, visit_entry, walk, err) || !pk_error_is_machines(err);
}

/* Visits every compiler's output, and every tree. */
static bool walk_known(struct walk *walk, struct pk_error *err) {
    const struct pgo *pgo = walk->pgo;
    for (size_t i = 0; i < pgo->outputs.strings.count; i++) {
        char path[PK_OS_PATH_BYTES];
        struct pk_os_entry entry = {.path = path};
        if (!pk_os_real_path(pgo->outputs.strings.items[i].ptr, path)) continue;
        if (!pk_os_status(path, &entry.status) || entry.status.kind != PK_OS_REGULAR) continue;
        entry.name = strrchr(path, '/') + 1;
        if (visit_entry(walk, &entry, err) == PK_OS_FAIL) return false;
    }
    for (size_t i = 0; i < pgo->trees.strings.count; i++)
        if (!walk_tree(walk, pgo->trees.strings.items[i].ptr, err)) return false;
    return true;
}

static bool is_binary(const char *path) {
    char magic[MAGIC_BYTES];
    int fd = pk_os_open(path, PK_OS_PEEK);
    int64_t size = fd < 0 ? -1 : pk_os_read(fd, magic, sizeof magic);
    pk_os_close(fd);
    return size > 0 && pk_object_is_recognised((struct pk_str){magic, (size_t)size});
}

/* ---- Making files out of date ---- */

static bool is_compiled(const struct pk_os_entry *file) {
    static const char *const suffixes[] = {".o", ".obj", ".lo", ".gch", ".pch"};
    if (file->depth == 0) return true; // a compiler's output
    for (size_t i = 0; i < PK_COUNT_OF(suffixes); i++)
        if (pgo_ends_with(file->name, suffixes[i])) return true;
    return file->depth <= MAX_PROGRAM_DEPTH && is_binary(file->path);
}

static bool is_cargos_list_of_sources(const struct pk_os_entry *file) {
    if (!pk_str_starts_with(pk_str_of(file->name), PK_STR("dep-"))) return false;
    return strstr(file->path, "fingerprint/") && !pgo_ends_with(file->name, HIDDEN_SUFFIX);
}

/* A file that cannot be changed is none of this build's. */
static bool outdate_file(struct pgo *pgo, const struct pk_os_entry *file, struct pk_error *err) {
    if (is_cargos_list_of_sources(file)) {
        if (!pk_vec_push(&pgo->hidden, pgo_text(pgo, "%s", file->path))) return pk_fail_nomem(err);
        pk_os_rename(file->path, pgo_text(pgo, "%s" HIDDEN_SUFFIX, file->path));
    } else if (is_compiled(file)) {
        struct pgo_backdated_file backdated = {pgo_text(pgo, "%s", file->path), file->status.modified_ns};
        if (!pk_vec_push(&pgo->backdated, backdated)) return pk_fail_nomem(err);
        pk_os_set_modified(backdated.path, LONG_AGO_NS);
    }
    return true;
}

bool pgo_outdate_known(struct pgo *pgo, struct pk_error *err) {
    return walk_known(&(struct walk){pgo, LONG_AGO_NS + 1, INT64_MAX, outdate_file, 0}, err);
}

bool pgo_outdate_tree(struct pgo *pgo, const char *tree, struct pk_error *err) {
    char real[PK_OS_PATH_BYTES];
    if (!pk_os_real_path(tree, real) || strcmp(real, "/") == 0) return true;
    if (pk_interner_find(&pgo->trees, pk_str_of(real)) != PK_NO_ID) return true;
    if (pk_intern(&pgo->trees, pk_str_of(real)) == PK_NO_ID) return pk_fail_nomem(err);
    return walk_tree(&(struct walk){pgo, LONG_AGO_NS + 1, pgo->last_build_ns, outdate_file, 0}, real, err);
}

void pgo_restore_files(struct pgo *pgo) {
    for (size_t i = 0; i < pgo->backdated.count; i++) {
        const struct pgo_backdated_file *file = &pgo->backdated.items[i];
        struct pk_os_status status;
        if (pk_os_status(file->path, &status) && status.modified_ns == LONG_AGO_NS)
            pk_os_set_modified(file->path, file->modified_ns);
    }
    for (size_t i = 0; i < pgo->hidden.count; i++) {
        const char *path = pgo->hidden.items[i], *hidden = pgo_text(pgo, "%s" HIDDEN_SUFFIX, path);
        if (pk_os_exists(path))
            pk_os_remove(hidden);
        else
            pk_os_rename(hidden, path);
    }
    pgo->backdated.count = pgo->hidden.count = 0;
}

static bool abandon_file(struct pgo *pgo, const struct pk_os_entry *file, struct pk_error *err) {
    (void)pgo, (void)err;
    if (is_cargos_list_of_sources(file))
        pk_os_remove(file->path);
    else if (is_compiled(file))
        pk_os_set_modified(file->path, LONG_AGO_NS);
    return true;
}

void pgo_abandon_outputs(struct pgo *pgo) {
    struct pk_error ignored;
    walk_known(&(struct walk){pgo, pgo->first_build_ns, INT64_MAX, abandon_file, 0}, &ignored);
}

/* ---- Finding what was linked ---- */

static bool is_cargos_build_script(const struct pk_os_entry *file) {
    struct pk_str name = pk_str_of(file->name);
    return pk_str_starts_with(name, PK_STR("build-script-")) ||
           pk_str_starts_with(name, PK_STR("build_script_"));
}

static bool note_if_linked(struct pgo *pgo, const struct pk_os_entry *file, struct pk_error *err) {
    if (pgo_ends_with(file->name, ".o") || !is_binary(file->path)) return true;
    if (strstr(file->path, "/CMakeFiles/")) return true; // its tests of the compiler
    if (is_cargos_build_script(file)) return true;
    for (size_t i = 0; i < pgo->linked.count; i++)
        if (strcmp(pgo->linked.items[i], file->path) == 0) return true;
    struct pk_object *object = pk_object_open(file->path, NULL, err);
    if (!object) return !pk_error_is_machines(err);
    bool is_linked = object->is_linked;
    pk_object_close(object);
    if (is_linked && !pk_vec_push(&pgo->linked, pgo_text(pgo, "%s", file->path))) return pk_fail_nomem(err);
    return true;
}

/* The current directory is searched too, for the copies that a build installs or strips. */
bool pgo_find_linked(struct pgo *pgo, struct pk_error *err) {
    char directory[PK_OS_PATH_BYTES];
    struct walk walk = {pgo, pgo->last_build_ns, INT64_MAX, note_if_linked, 0};
    pgo->linked.count = 0;
    if (!walk_known(&walk, err)) return false;
    return !pk_os_real_path(".", directory) || walk_tree(&walk, directory, err);
}

/* ---- This command's own directories ---- */

struct listing {
    struct pgo *pgo;
    const char *suffix;
    cli_strings *paths;
};

static enum pk_os_step list_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    const struct listing *listing = context;
    if (entry->is_behind_link) return PK_OS_SKIP;
    if (entry->status.kind != PK_OS_REGULAR || !pgo_ends_with(entry->name, listing->suffix))
        return PK_OS_CONTINUE;
    if (pk_vec_push(listing->paths, pgo_text(listing->pgo, "%s", entry->path))) return PK_OS_SKIP;
    (void)pk_fail_nomem(err);
    return PK_OS_FAIL;
}

bool pgo_list_files(struct pgo *pgo, const char *directory, const char *suffix, cli_strings *paths,
                    struct pk_error *err) {
    return pk_os_walk(directory, list_entry, &(struct listing){pgo, suffix, paths}, err);
}

static enum pk_os_step remove_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    (void)context, (void)err;
    if (entry->status.kind == PK_OS_DIRECTORY && !entry->is_behind_link) {
        pgo_empty_directory(entry->path);
        pk_os_remove_directory(entry->path);
    } else {
        pk_os_remove(entry->path);
    }
    return PK_OS_SKIP;
}

void pgo_empty_directory(const char *directory) {
    struct pk_error ignored;
    pk_os_walk(directory, remove_entry, NULL, &ignored);
}
