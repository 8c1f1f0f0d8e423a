/* Opening takes three steps: choose a slice if the file is universal, list the members if that is an archive,
 * and give each member to the format that recognises its first bytes. */
#include "object/architecture.h"
#include "object/formats/archive.h"
#include "object/formats/macho.h"
#include "object/reader.h"

static const struct pk_object_kind *const kinds[] = {&pk_elf_kind, &pk_macho_kind, &pk_coff_kind,
                                                     &pk_wasm_kind};

enum {
    SIGNATURE_BYTES = 64
};

struct pk_container {
    const char *path;
    const char *architecture; /* or NULL */
    struct pk_input file;
    struct pk_extent extent;
    bool is_archive;
    pk_archive_members members;
    struct pk_arena arena;
};

static const struct pk_object_kind *kind_of(struct pk_str first_bytes) {
    for (size_t i = 0; i < PK_COUNT_OF(kinds); i++)
        if (kinds[i]->recognises(first_bytes)) return kinds[i];
    return NULL;
}

bool pk_object_is_recognised(struct pk_str first_bytes) {
    return kind_of(first_bytes) || pk_is_archive(first_bytes) || pk_is_universal(first_bytes);
}

static bool read_signature(struct pk_extent *extent, struct pk_str *first_bytes, struct pk_error *err) {
    struct pk_cursor c = pk_extent_peek(extent, 0, SIGNATURE_BYTES, "the header", err);
    *first_bytes = (struct pk_str){(const char *)c.bytes, c.size};
    return !c.failed;
}

static bool fail_foreign(struct pk_str first_bytes, struct pk_error *err) {
    if (pk_str_starts_with(first_bytes, PK_STR("BC\xc0\xde")) ||
        pk_str_starts_with(first_bytes, PK_STR("\xde\xc0\x17\x0b")))
        return pk_fail(err, PK_ERR_FOREIGN,
                       "the file is LLVM bitcode, as -flto writes; give the linked program");
    return pk_fail(err, PK_ERR_FOREIGN, "%s; give the program or shared library itself",
                   first_bytes.len ? "not an ELF file, nor Mach-O, COFF or wasm" : "the file is empty");
}

/* ---- Containers ---- */

static bool read_container(struct pk_container *container, const char *path,
                           const struct pk_object_opts *opts, struct pk_error *err) {
    char bundled[PK_OS_PATH_BYTES];
    if (!opts->content.ptr && pk_find_file_of_bundle(path, bundled)) path = bundled;
    container->path = pk_arena_copy_str(&container->arena, pk_str_of(path)).ptr;
    if (!container->path) return pk_fail_nomem(err);
    if (opts->architecture) {
        container->architecture = pk_arena_copy_str(&container->arena, pk_str_of(opts->architecture)).ptr;
        if (!container->architecture) return pk_fail_nomem(err);
    }
    if (!pk_input_open_content(&container->file, container->path, opts->content, err)) return false;
    container->extent = pk_extent_of_file(&container->file);

    struct pk_str first_bytes;
    if (!read_signature(&container->extent, &first_bytes, err)) return false;
    if (pk_is_universal(first_bytes)) {
        if (!pk_universal_choose(&container->extent, container->architecture, err)) return false;
        if (!read_signature(&container->extent, &first_bytes, err)) return false;
    }
    container->is_archive = pk_is_archive(first_bytes);
    if (container->is_archive)
        return pk_archive_list(&container->extent, path, &container->members, &container->arena, err);
    if (!kind_of(first_bytes)) return fail_foreign(first_bytes, err);
    struct pk_archive_member whole = {.name = container->path, .size = container->extent.size};
    if (!pk_vec_push(&container->members, whole)) return pk_fail_nomem(err);
    return true;
}

struct pk_container *pk_container_open(const char *path, const struct pk_object_opts *opts,
                                       struct pk_error *err) {
    static const struct pk_object_opts defaults;
    struct pk_container *container = calloc(1, sizeof *container);
    if (!container) (void)pk_fail_nomem(err);
    if (container && read_container(container, path, opts ? opts : &defaults, err)) return container;
    pk_error_prefix(err, "%s", path);
    pk_container_close(container);
    return NULL;
}

void pk_container_close(struct pk_container *container) {
    if (!container) return;
    pk_vec_deinit(&container->members);
    pk_extent_deinit(&container->extent);
    pk_input_deinit(&container->file);
    pk_arena_deinit(&container->arena);
    free(container);
}

bool pk_container_is_archive(const struct pk_container *container) {
    return container->is_archive;
}

size_t pk_container_count(const struct pk_container *container) {
    return container->members.count;
}

/* ---- Objects ---- */

static bool find_member(struct pk_object_reader *reader, const struct pk_container *container,
                        const struct pk_archive_member *member, struct pk_error *err) {
    if (!member->own_path) {
        reader->extent = pk_extent_part(&container->extent, member->offset, member->size);
        return true;
    }
    // The path comes from the archive, and could name a pipe or a terminal, on which reading would wait.
    struct pk_os_status status;
    if (pk_os_status(member->own_path, &status) && status.kind != PK_OS_REGULAR)
        return pk_fail(err, PK_ERR_IO,
                       "the thin archive's member is not a regular file; make the archive again");
    if (!pk_input_open(&reader->own_file, member->own_path, err)) return false;
    reader->extent = pk_extent_of_file(&reader->own_file);
    return true;
}

static bool read_member(struct pk_object_reader *reader, const struct pk_container *container,
                        const struct pk_archive_member *member, struct pk_error *err) {
    struct pk_str first_bytes;
    if (!find_member(reader, container, member, err)) return false;
    if (!read_signature(&reader->extent, &first_bytes, err)) return false;
    reader->kind = kind_of(first_bytes);
    if (!reader->kind) return fail_foreign(first_bytes, err);

    struct pk_object *object = &reader->object;
    *object = (struct pk_object){.path = member->name,
                                 .format = reader->kind->format,
                                 .format_name = reader->kind->name,
                                 .build_id = PK_STR(""),
                                 .reader = reader};
    if (!reader->kind->read_headers(reader, err)) return false;
    object->architecture = pk_architecture_named(object->architecture_name);
    object->sections = reader->sections.items;
    object->n_sections = reader->sections.count;
    object->segments = reader->segments.items;
    object->n_segments = reader->segments.count;

    const char *wanted = container->architecture;
    if (wanted && !pk_architectures_agree(wanted, object->architecture_name))
        return pk_fail(err, PK_ERR_INCOMPATIBLE, "its architecture is %s, not %s", object->architecture_name,
                       pk_excerpt(pk_str_of(wanted)).text);
    return true;
}

struct pk_object *pk_container_open_member(const struct pk_container *container, size_t index,
                                           struct pk_error *err) {
    const struct pk_archive_member *member = &container->members.items[index];
    struct pk_object_reader *reader = calloc(1, sizeof *reader);
    if (!reader) (void)pk_fail_nomem(err);
    if (reader && read_member(reader, container, member, err)) return &reader->object;
    pk_error_prefix(err, "%s", member->name);
    if (reader) pk_reader_deinit(reader);
    free(reader);
    return NULL;
}

struct pk_object *pk_object_open(const char *path, const struct pk_object_opts *opts, struct pk_error *err) {
    struct pk_container *container = pk_container_open(path, opts, err);
    if (!container) return NULL;
    struct pk_object *object = NULL;
    if (container->is_archive)
        pk_error_set(err, PK_ERR_FOREIGN,
                     "%s: the file is an archive; give the linked program or shared library", path);
    else
        object = pk_container_open_member(container, 0, err);
    if (object)
        object->reader->own_container = container;
    else
        pk_container_close(container);
    return object;
}

void pk_object_close_file(struct pk_object *object) {
    struct pk_object_reader *reader = object->reader;
    pk_extent_deinit(&reader->extent);
    pk_input_deinit(&reader->own_file);
    if (!reader->own_container) return;
    pk_extent_deinit(&reader->own_container->extent);
    pk_input_deinit(&reader->own_container->file);
}

int pk_object_descriptor(const struct pk_object *object) {
    const struct pk_input *file = object->reader->extent.file;
    return file && file->is_open ? file->fd : -1;
}

void pk_object_close(struct pk_object *object) {
    if (!object) return;
    struct pk_object_reader *reader = object->reader;
    pk_reader_deinit(reader);
    pk_container_close(reader->own_container);
    free(reader);
}
