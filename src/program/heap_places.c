/* Opens the program of raw heap profiles, and turns their addresses into places in the source. */
#include "base/job.h"
#include "base/vec.h"
#include "memprof/memprof.h"
#include "program/program.h"

struct symbolizer {
    struct pk_program *program;
    PK_VEC(struct pk_heap_place) places;
};

static bool is_in_runtime(struct pk_str file) {
    static const char *const runtime_files[] = {"memprof_malloc_linux.cpp", "memprof_interceptors.cpp",
                                                "memprof_new_delete.cpp"};
    struct pk_str directory;
    pk_str_cut_last(file, '/', &directory, &file);
    for (size_t i = 0; i < PK_COUNT_OF(runtime_files); i++)
        if (pk_str_equal(file, pk_str_of(runtime_files[i]))) return true;
    return false;
}

/* Code without debug information, and that of the MemProf runtime, has no places. */
static bool look_up(void *context, uint64_t address, const struct pk_heap_place **places, size_t *n_places,
                    struct pk_error *err) {
    struct symbolizer *s = context;
    *n_places = 0;
    if (!pk_program_require_dwarf(s->program, err)) return false;
    struct pk_inline_stack stack;
    if (!pk_dwarf_symbolize(s->program->dwarf, address, &stack, err)) return false;
    if (stack.depth == 0 || stack.frames[0].function.linkage_name.len == 0) return true;
    if (is_in_runtime(stack.frames[0].file)) return true;

    if (!pk_vec_reserve(&s->places, stack.depth)) return pk_fail_nomem(err);
    for (size_t i = 0; i < stack.depth; i++) {
        const struct pk_dwarf_frame *frame = &stack.frames[i];
        s->places.items[i] = (struct pk_heap_place){frame->function.linkage_name,
                                                    frame->line - frame->function.first_line, frame->column};
    }
    *places = s->places.items;
    *n_places = stack.depth;
    return true;
}

static void close_symbolizer(void *context) {
    struct symbolizer *s = context;
    pk_program_close(s->program);
    pk_vec_deinit(&s->places);
    free(s);
}

static bool open_binary(struct pk_heap_binary *binary, const char *path, struct pk_error *err) {
    struct symbolizer *s = calloc(1, sizeof *s);
    if (!s) return pk_fail_nomem(err);
    s->program = pk_program_open(path, NULL, err);
    if (!s->program) {
        free(s);
        return false;
    }
    const struct pk_object *object = s->program->object;
    *binary = (struct pk_heap_binary){.path = object->path,
                                      .build_id = object->build_id,
                                      .has_fixed_address = object->has_fixed_address,
                                      .look_up = look_up,
                                      .close = close_symbolizer,
                                      .context = s};
    return true;
}

pk_memprof *pk_memprof_new(const struct pk_memprof_opts *given_opts, struct pk_error *err) {
    struct pk_memprof_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    if (!opts.profiled_binary) return pk_heap_new(&opts, NULL, err);
    struct pk_heap_binary binary;
    if (!open_binary(&binary, opts.profiled_binary, err)) return NULL;
    return pk_heap_new(&opts, &binary, err);
}
