/* Steps that call a reader directly. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/lines.h"
#include "cli/commands/commands.h"
#include "fuzz.h"
#include "instr/running_sum.h"
#include "names/remapping.h"
#include "profkit/gen.h"
#include "program/dwarf.h"
#include "program/probes.h"

static void read_object(struct pk_object *object) {
    struct pk_error err;
    struct pk_str data;
    uint32_t word;
    for (size_t i = 0; i < object->n_sections; i++) {
        pk_object_section_data(object, &object->sections[i], &data, &err);
        if (i < 100) pk_object_read_at(object, object->sections[i].address, &word, sizeof word, &err);
    }
    const struct pk_symbol *symbols;
    size_t n_symbols;
    if (!pk_object_symbols(object, &symbols, &n_symbols, &err)) return;
    for (size_t i = 0; i < n_symbols; i++) {
        fuzz_require(symbols[i].name.ptr[symbols[i].name.len] == '\0', "a NUL ends a symbol's name");
        fuzz_require(symbols[i].section < object->n_sections || symbols[i].section == PK_NO_SECTION,
                     "a symbol's section exists");
    }
}

/* A thin archive names other files, which could be anywhere, so it is only listed. */
bool fuzz_read_object(const struct fuzz_input *input) {
    struct pk_error err;
    struct pk_container *container = pk_container_open(input->path, NULL, &err);
    if (!container && err.code == PK_ERR_AMBIGUOUS)
        container = pk_container_open(input->path, &(struct pk_object_opts){.architecture = "arm64"}, &err);
    if (!container) return false;
    bool ok = true, is_thin = pk_str_contains(input->bytes, PK_STR("!<thin>"));
    for (size_t i = 0; !is_thin && i < pk_container_count(container); i++) {
        struct pk_object *object = pk_container_open_member(container, i, &err);
        if (object) read_object(object);
        if (!object) ok = false;
        pk_object_close(object);
    }
    pk_container_close(container);
    return ok;
}

static bool symbolize_all(struct pk_dwarf *dwarf, struct pk_error *err) {
    struct pk_inline_stack stack;
    for (uint64_t address = 0; address != UINT64_MAX; address = stack.end) {
        if (!pk_dwarf_symbolize(dwarf, address, &stack, err)) return false;
        fuzz_require(stack.end > address, "a stack holds for at least its own address");
        for (size_t i = 0; i < stack.depth; i++)
            fuzz_require(stack.frames[i].file.ptr[stack.frames[i].file.len] == '\0',
                         "a NUL ends a file's name");
    }
    return true;
}

bool fuzz_read_dwarf(const struct fuzz_input *input) {
    struct pk_error err;
    struct pk_object *object = pk_object_open(input->path, NULL, &err);
    struct pk_dwarf *dwarf = object ? pk_dwarf_open(object, NULL, &err) : NULL;
    const struct pk_dwarf_function *functions;
    size_t n_functions;
    bool ok =
        dwarf && symbolize_all(dwarf, &err) && pk_dwarf_functions(dwarf, &functions, &n_functions, &err);
    pk_dwarf_close(dwarf);
    pk_object_close(object);
    return ok;
}

bool fuzz_read_probes(const struct fuzz_input *input) {
    struct pk_error err;
    struct pk_probes probes = {0};
    struct pk_object *object = pk_object_open(input->path, NULL, &err);
    bool ok = object && pk_probes_read(&probes, object, object, NULL, NULL, &err);
    for (size_t i = 0; ok && i < probes.probes.count; i++) {
        const struct pk_probe *probe = &probes.probes.items[i];
        const struct pk_probe_body *body = &probes.bodies.items[probe->body];
        fuzz_require(body->descriptor < probes.descriptors.count, "a probe's function is known");
        fuzz_require(body->parent == PK_NO_ID || body->parent < probe->body, "a parent comes first");
        pk_probes_call_at(&probes, probe->address);
    }
    pk_probes_deinit(&probes);
    pk_object_close(object);
    return ok;
}

/* The sum that a watcher stores, straight after the signature: no mutation would get past its checksum. */
bool fuzz_read_running_sum(const struct fuzz_input *input) {
    struct pk_error err;
    struct pk_cursor c = pk_cursor_over(input->bytes.ptr, input->bytes.len, &err);
    pk_cursor_u64(&c, "the signature");
    pk_instr_profile *sum = pk_running_sum_read(&c);
    if (!sum) return false;
    struct pk_buffer stored = {0};
    pk_running_sum_write(&stored, sum);
    c = pk_cursor_over(stored.bytes, stored.size, &err);
    pk_instr_profile *again = pk_running_sum_read(&c);
    fuzz_require(again != NULL, "a stored sum can be read");
    bool ok = pk_instr_write(sum, "/dev/null", NULL, &err);
    pk_instr_close(again);
    pk_instr_close(sum);
    pk_buffer_deinit(&stored);
    return ok;
}

/* As `perf record --threads` writes it. The last file takes all that is left of the input. */
bool fuzz_read_directory(const struct fuzz_input *input) {
    static const char *const names[] = {"data", "data.0", "data.1", "data.2"};
    char directory[] = "threads-XXXXXX", paths[PK_COUNT_OF(names)][32];
    fuzz_require(mkdtemp(directory) != NULL, "a directory can be made");
    struct pk_str rest = input->bytes, mark = PK_STR(FUZZ_NEXT_FILE);
    for (size_t i = 0; i < PK_COUNT_OF(names); i++) {
        const char *end = i + 1 < PK_COUNT_OF(names) ? memmem(rest.ptr, rest.len, mark.ptr, mark.len) : NULL;
        size_t size = end ? (size_t)(end - rest.ptr) : rest.len;
        (void)snprintf(paths[i], sizeof paths[i], "%s/%s", directory, names[i]);
        FILE *file = fopen(paths[i], "wb");
        if (!file) abort();
        fuzz_require(fwrite(rest.ptr, 1, size, file) == size, "a file can be written");
        fuzz_require(fclose(file) == 0, "a file can be closed");
        rest = pk_str_slice(rest, end ? size + mark.len : size, rest.len);
    }
    struct pk_error err;
    pk_gen *gen = pk_gen_open("lines", NULL, &err);
    fuzz_require(gen != NULL, "the program is sound");
    bool ok = pk_gen_add_recording(gen, directory, &err);
    if (ok) ok = pk_gen_write(gen, "/dev/null", NULL, &err);
    pk_gen_close(gen);
    for (size_t i = 0; i < PK_COUNT_OF(names); i++) unlink(paths[i]);
    rmdir(directory);
    return ok;
}

static void respell(const pk_remapping *remapping, struct pk_str name) {
    struct pk_arena arena = {0};
    struct pk_buffer out = {0};
    struct pk_error err;
    const struct pk_node *encoding = pk_remapping_parse(remapping, name, &arena, &err);
    if (encoding) pk_mangling_write(&out, encoding, remapping->abbreviated);
    pk_buffer_deinit(&out);
    pk_arena_deinit(&arena);
}

/* Each line is a name. */
bool fuzz_read_manglings(const struct fuzz_input *input) {
    static pk_remapping *remapping;
    struct pk_error err;
    if (!remapping) remapping = pk_remapping_open("rules.txt", &err);
    fuzz_require(remapping != NULL, "the rules are sound");
    struct pk_input in = {0};
    struct pk_lines lines;
    bool ok = remapping && pk_lines_open(&lines, &in, input->path, &err);
    for (struct pk_str line; ok && pk_lines_next(&lines, &line);) {
        // In a block of its own, so that a read past its end is seen.
        char *copy = malloc(PK_MAX(line.len, 1));
        if (!copy) abort();
        struct pk_str name = {memcpy(copy, line.ptr, line.len), line.len};
        uint64_t key;
        pk_remapping_key(remapping, name, &key, &err);
        respell(remapping, name);
        free(pk_demangle(name));
        free(copy);
    }
    pk_input_deinit(&in);
    return ok;
}

/* A number for a name is taken for its MD5, and then a binary sample profile stores all names so. */
static bool has_hashed_name(struct pk_str text) {
    for (size_t start = 0, end = 0; start < text.len; start = ++end) {
        while (end < text.len && pk_is_digit(text.ptr[end])) end++;
        bool starts_word = start == 0 || strchr("\n [", text.ptr[start - 1]);
        if (!starts_word || end == start || end + 1 >= text.len) continue;
        if (text.ptr[end] == ']' || (text.ptr[end] == ':' && pk_is_digit(text.ptr[end + 1]))) return true;
    }
    return false;
}

/* Without contexts, attributes are stored only if the whole profile is marked as pre-inlined. */
bool fuzz_suits_extbinary(const struct fuzz_input *input) {
    struct pk_str text = input->parsed;
    return !has_hashed_name(text) &&
           (pk_str_starts_with(text, PK_STR("[")) || !pk_str_contains(text, PK_STR("!Attributes")));
}

/* An indexed file keeps the flag for traces only if it has some. */
bool fuzz_has_no_empty_traces(const struct fuzz_input *input) {
    return !pk_str_contains(input->parsed, PK_STR("Profile Traces:\n0\n"));
}

/* Lists name other files, and those must be the companions. */
bool fuzz_stays_in_directory(const struct fuzz_input *input) {
    struct pk_str text = input->bytes;
    size_t n_dots = 0;
    for (size_t i = 0; i < text.len; i++) {
        // A response file can spell ".." with quotes and backslashes between the dots.
        if (!strchr("\"'\\", text.ptr[i])) n_dots = text.ptr[i] == '.' ? n_dots + 1 : 0;
        if (text.ptr[i] == '/' || n_dots == 2) return false;
    }
    return true;
}

/* The flags are parsed but no command is run, as they could tell it to write anywhere. */
bool fuzz_read_response_file(const struct fuzz_input *input) {
    static const struct cli_command *const commands[] = {&cli_merge_command, &cli_show_command,
                                                         &cli_gen_command};
    char word[64];
    (void)snprintf(word, sizeof word, "@%s", input->path);
    bool any_parsed = false;
    for (size_t i = 0; i < PK_COUNT_OF(commands) && fuzz_stays_in_directory(input); i++) {
        struct cli_args args = {.program = "profkit", .command = commands[i]};
        struct pk_error err;
        any_parsed |= cli_parse(&args, 1, (char *[]){word}, &err);
        cli_args_deinit(&args);
    }
    return any_parsed;
}
