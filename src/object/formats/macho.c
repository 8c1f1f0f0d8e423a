/* Mach-O. A header is followed by load commands: one for each segment, which lists its sections, one that
 * locates the symbols, and one for the UUID. Constants have the names that Apple's <mach-o/loader.h> gives
 * them. */
#include "object/formats/macho.h"

#include <stdio.h>

#include "object/architecture.h"
#include "object/reader.h"

#define MH_MAGIC 0xfeedfaceU
#define MH_MAGIC_64 0xfeedfacfU
#define FAT_MAGIC 0xcafebabeU
#define FAT_MAGIC_64 0xcafebabfU
#define S_ATTR_PURE_INSTRUCTIONS 0x80000000U

// clang-format off
enum { MH_OBJECT = 1, MH_EXECUTE = 2, MH_PIE = 0x200000 };
enum { LC_SEGMENT = 1, LC_SYMTAB = 2, LC_SEGMENT_64 = 0x19, LC_UUID = 0x1b };
enum { VM_PROT_EXECUTE = 4 };
enum { SECTION_TYPE = 0xff, S_ZEROFILL = 1, S_GB_ZEROFILL = 0xc, S_THREAD_LOCAL_ZEROFILL = 0x12 };
enum { S_ATTR_SOME_INSTRUCTIONS = 0x400, S_ATTR_DEBUG = 0x2000000 };
enum { N_STAB = 0xe0, N_TYPE = 0x0e, N_ABS = 2, N_SECT = 0x0e };
enum { CPU_ARCH_ABI64 = 0x1000000, CPU_ARCH_ABI64_32 = 0x2000000, CPU_SUBTYPE_BITS = 0xffffff };
enum { CPU_TYPE_X86 = 7, CPU_TYPE_ARM = 12, CPU_TYPE_POWERPC = 18 };
// clang-format on

enum {
    NAME_BYTES = 16,
    UUID_BYTES = 16,
    ANY_SUBTYPE = -1,
    /* A Java class file has the magic of a universal file. Its version, 45 or more, is where the count is. */
    MAX_SLICES = 44,
};

/* The reader's `format_state`. */
struct symbol_table {
    uint32_t offset, count, names_offset, names_size;
};

static const char *processor_name(uint32_t type, uint32_t subtype) {
    static const struct {
        uint32_t type;
        int subtype;
        const char *name;
    } processors[] = {
        {CPU_TYPE_X86, ANY_SUBTYPE, "i386"},
        {CPU_TYPE_X86 | CPU_ARCH_ABI64, 8, "x86_64h"},
        {CPU_TYPE_X86 | CPU_ARCH_ABI64, ANY_SUBTYPE, "x86_64"},
        {CPU_TYPE_ARM, 6, "armv6"},
        {CPU_TYPE_ARM, 9, "armv7"},
        {CPU_TYPE_ARM, 11, "armv7s"},
        {CPU_TYPE_ARM, 12, "armv7k"},
        {CPU_TYPE_ARM, ANY_SUBTYPE, "arm"},
        {CPU_TYPE_ARM | CPU_ARCH_ABI64, 2, "arm64e"},
        {CPU_TYPE_ARM | CPU_ARCH_ABI64, ANY_SUBTYPE, "arm64"},
        {CPU_TYPE_ARM | CPU_ARCH_ABI64_32, ANY_SUBTYPE, "arm64_32"},
        {CPU_TYPE_POWERPC, ANY_SUBTYPE, "ppc"},
        {CPU_TYPE_POWERPC | CPU_ARCH_ABI64, ANY_SUBTYPE, "ppc64"},
    };
    for (size_t i = 0; i < PK_COUNT_OF(processors); i++) {
        int wanted = processors[i].subtype;
        if (processors[i].type == type &&
            (wanted == ANY_SUBTYPE || wanted == (int)(subtype & CPU_SUBTYPE_BITS)))
            return processors[i].name;
    }
    return "unknown";
}

static uint32_t load_be32(const void *from) {
    return pk_load32(from, !PK_HOST_IS_BIG_ENDIAN);
}

static bool is_magic(uint32_t word) {
    return word == MH_MAGIC || word == MH_MAGIC_64;
}

static bool recognises(struct pk_str first_bytes) {
    if (first_bytes.len < 4) return false;
    return is_magic(pk_load_le32(first_bytes.ptr)) || is_magic(load_be32(first_bytes.ptr));
}

/* ELF's ".debug_str_offsets" is "__debug_str_offs" here. */
static bool respells(const char *name, const char *elf_name) {
    if (elf_name[0] != '.' || strncmp(name, "__", 2) != 0) return false;
    return strncmp(name + 2, elf_name + 1, NAME_BYTES - 2) == 0;
}

static bool read_section(struct pk_object_reader *r, struct pk_cursor *c) {
    const char *what = "a section header";
    struct pk_str name = pk_cursor_padded_name(c, NAME_BYTES, what);
    struct pk_str segment_name = pk_cursor_padded_name(c, NAME_BYTES, what);
    struct pk_section section = {.role = pk_reader_role(r, name)};
    section.address = pk_object_word(&r->object, c, what);
    section.size = pk_object_word(&r->object, c, what);
    section.offset = pk_cursor_u32(c, what);
    pk_cursor_take(c, 3, 4, "the alignment and the relocations");
    uint32_t flags = pk_cursor_u32(c, what), type = flags & SECTION_TYPE;
    pk_cursor_take(c, r->object.is_64_bit ? 3 : 2, 4, what);
    if (c->failed) return false;

    bool is_zero_filled = type == S_ZEROFILL || type == S_GB_ZEROFILL || type == S_THREAD_LOCAL_ZEROFILL;
    section.has_contents =
        !is_zero_filled && section.offset != 0; // a .dSYM file keeps the code's headers only
    section.is_code = flags & (S_ATTR_PURE_INSTRUCTIONS | S_ATTR_SOME_INSTRUCTIONS);
    section.is_loaded = !(flags & S_ATTR_DEBUG) && !pk_str_equal(segment_name, PK_STR("__DWARF"));
    section.name = pk_arena_copy_str(&r->arena, name).ptr;
    if (!section.name || !pk_vec_push(&r->sections, section)) return pk_fail_nomem(c->err);
    return true;
}

static bool read_segment(struct pk_object_reader *r, struct pk_cursor *c) {
    const char *what = "a segment's header";
    struct pk_segment segment = {0};
    pk_cursor_take(c, NAME_BYTES, 1, what);
    segment.address = pk_object_word(&r->object, c, what);
    segment.memory_size = pk_object_word(&r->object, c, what);
    segment.offset = pk_object_word(&r->object, c, what);
    segment.file_size = pk_object_word(&r->object, c, what);
    pk_cursor_u32(c, "the highest protection");
    uint32_t protection = pk_cursor_u32(c, what);
    uint32_t n_sections = pk_cursor_u32(c, what);
    pk_cursor_u32(c, "the flags");
    if (c->failed) return false;

    segment.is_executable = protection & VM_PROT_EXECUTE;
    // __PAGEZERO allows no access: it only keeps the lowest addresses free.
    if (r->object.is_linked && protection && !pk_vec_push(&r->segments, segment))
        return pk_fail_nomem(c->err);
    // With chained fixups, only the low 36 bits of a pointer are its target, and the rest leads the loader to
    // the next pointer. The target is an address, or an offset from the first segment. Plain pointers fit
    // that too.
    if (r->segments.count == 1)
        r->object.pointers = (struct pk_pointer_form){UINT64_MAX << 36, r->segments.items[0].address};
    for (uint32_t i = 0; i < n_sections; i++)
        if (!read_section(r, c)) return false;
    return true;
}

static bool locate_symbols(struct pk_object_reader *r, struct pk_cursor *c) {
    const char *what = "the place of the symbols";
    struct symbol_table *table = pk_arena_array(&r->arena, struct symbol_table, 1);
    if (!table) return pk_fail_nomem(c->err);
    table->offset = pk_cursor_u32(c, what);
    table->count = pk_cursor_u32(c, what);
    table->names_offset = pk_cursor_u32(c, what);
    table->names_size = pk_cursor_u32(c, what);
    r->format_state = table;
    r->object.has_symbol_table = table->count > 0;
    return !c->failed;
}

static bool read_command(struct pk_object_reader *r, struct pk_cursor *commands) {
    const char *what = "a load command";
    uint32_t type = pk_cursor_u32(commands, what);
    uint32_t size = pk_cursor_u32(commands, what);
    if (size < 8)
        return pk_cursor_fail(commands, PK_ERR_MALFORMED, "damaged: a load command of %u bytes", size);
    struct pk_cursor c = pk_cursor_part(commands, size - 8, what);
    if (c.failed) return false;
    if (type == (r->object.is_64_bit ? LC_SEGMENT_64 : LC_SEGMENT)) return read_segment(r, &c);
    if (type == LC_SYMTAB) return locate_symbols(r, &c);
    if (type != LC_UUID) return true;
    const char *uuid = (const char *)pk_cursor_take(&c, UUID_BYTES, 1, "the UUID");
    if (!uuid) return false;
    return pk_reader_set_build_id(r, (struct pk_str){uuid, UUID_BYTES}, c.err);
}

static bool read_headers(struct pk_object_reader *r, struct pk_error *err) {
    const char *what = "the Mach-O header";
    struct pk_object *object = &r->object;
    struct pk_cursor c = pk_extent_cursor(&r->extent, 0, 28, what, err);
    if (c.failed) return false;
    object->is_big_endian = r->extent.is_big_endian = is_magic(load_be32(c.bytes));
    c.swap = pk_object_swaps(object);
    object->is_64_bit = pk_cursor_u32(&c, what) == MH_MAGIC_64;
    uint32_t processor = pk_cursor_u32(&c, what);
    object->architecture_name = processor_name(processor, pk_cursor_u32(&c, what));
    uint32_t type = pk_cursor_u32(&c, what);
    uint32_t n_commands = pk_cursor_u32(&c, what);
    uint32_t commands_size = pk_cursor_u32(&c, what);
    uint32_t flags = pk_cursor_u32(&c, what);
    object->is_linked = type != MH_OBJECT;
    object->has_fixed_address = type == MH_EXECUTE && !(flags & MH_PIE);

    c = pk_extent_cursor(&r->extent, object->is_64_bit ? 32 : 28, commands_size, "the load commands", err);
    for (uint32_t i = 0; i < n_commands; i++)
        if (!read_command(r, &c)) return false;
    return !c.failed;
}

/* ---- Symbols ---- */

/* Symbols have no types, so the section decides. The symbol of the file's header claims the first section,
 * but lies before it. The assembler's own labels, such as ltmp0, lack the underscore. */
static enum pk_symbol_kind symbol_kind(const struct pk_section *section, const struct pk_symbol *symbol) {
    if (symbol->address < section->address) return PK_SYMBOL_OTHER;
    if (pk_str_starts_with(symbol->name, PK_STR("ltmp"))) return PK_SYMBOL_OTHER;
    return section->is_code ? PK_SYMBOL_FUNCTION : PK_SYMBOL_DATA;
}

static bool read_symbol(struct pk_object_reader *r, struct pk_cursor *c, struct pk_str names) {
    const char *what = "a symbol";
    uint32_t name_offset = pk_cursor_u32(c, what);
    uint8_t type = pk_cursor_u8(c, what);
    uint8_t section_number = pk_cursor_u8(c, what);
    pk_cursor_u16(c, "the description");
    struct pk_symbol symbol = {.address = pk_object_word(&r->object, c, what), .section = PK_NO_SECTION};
    if (type & N_STAB) return true; // an entry for debuggers
    if ((type & N_TYPE) != N_SECT && (type & N_TYPE) != N_ABS) return true;

    if (!pk_string_table_at(names, name_offset, &symbol.name))
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a symbol's name is outside its table");
    if ((type & N_TYPE) == N_SECT) {
        if (section_number == 0 || section_number > r->sections.count)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a symbol is in section %u of %zu",
                                  section_number, r->sections.count);
        symbol.section = section_number - 1U;
        symbol.kind = symbol_kind(&r->sections.items[symbol.section], &symbol);
    }
    if (symbol.name.ptr[0] == '_') symbol.name = pk_str_slice(symbol.name, 1, symbol.name.len);
    if (!pk_vec_push(&r->symbols, symbol)) return pk_fail_nomem(c->err);
    return true;
}

static bool read_symbols(struct pk_object_reader *r, struct pk_error *err) {
    const struct symbol_table *table = r->format_state;
    if (!table) return true;
    struct pk_str names;
    if (!pk_reader_keep(r, table->names_offset, table->names_size, "the symbols' names", &names, err))
        return false;
    uint64_t size = (uint64_t)table->count * (r->object.is_64_bit ? 16 : 12);
    struct pk_cursor c = pk_extent_cursor(&r->extent, table->offset, size, "the symbols", err);
    if (c.failed) return false;
    while (pk_cursor_left(&c))
        if (!read_symbol(r, &c, names)) return false;
    return pk_reader_measure_symbols(r, err);
}

const struct pk_object_kind pk_macho_kind = {
    .format = PK_OBJECT_MACHO,
    .name = "Mach-O",
    .role_names =
        {
            PK_LLVM_ROLE_NAMES,
            [PK_SECTION_PROBES] = "__probes",
            [PK_SECTION_PROBE_DESCRIPTORS] = "__probe_descs",
            [PK_SECTION_CALL_STUBS] = "__stubs",
        },
    .recognises = recognises,
    .read_headers = read_headers,
    .read_symbols = read_symbols,
    .respells = respells,
};

/* ---- Universal files: a big-endian table of slices ---- */

struct slice {
    const char *architecture;
    uint64_t offset, size;
};

bool pk_is_universal(struct pk_str first_bytes) {
    if (first_bytes.len < 8) return false;
    uint32_t magic = load_be32(first_bytes.ptr), n_slices = load_be32(first_bytes.ptr + 4);
    return (magic == FAT_MAGIC || magic == FAT_MAGIC_64) && n_slices >= 1 && n_slices <= MAX_SLICES;
}

static struct slice read_slice(struct pk_cursor *c, bool is_64_bit) {
    const char *what = "the table of architectures";
    uint32_t processor = pk_cursor_u32(c, what);
    struct slice slice = {.architecture = processor_name(processor, pk_cursor_u32(c, what))};
    slice.offset = is_64_bit ? pk_cursor_u64(c, what) : pk_cursor_u32(c, what);
    slice.size = is_64_bit ? pk_cursor_u64(c, what) : pk_cursor_u32(c, what);
    pk_cursor_take(c, is_64_bit ? 2 : 1, 4, what);
    return slice;
}

/* The exact name wins, as one file can hold both arm64 and arm64e. */
static const struct slice *find_slice(const struct slice *slices, size_t n_slices, const char *architecture) {
    if (!architecture) return n_slices == 1 ? slices : NULL;
    for (size_t i = 0; i < n_slices; i++)
        if (strcmp(slices[i].architecture, architecture) == 0) return &slices[i];
    for (size_t i = 0; i < n_slices; i++)
        if (pk_architectures_agree(slices[i].architecture, architecture)) return &slices[i];
    return NULL;
}

static bool fail_choice(const struct slice *slices, size_t n_slices, const char *architecture,
                        struct pk_error *err) {
    char list[MAX_SLICES * sizeof ", arm64_32"] = "";
    for (size_t i = 0, length = 0; i < n_slices; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "",
                                   slices[i].architecture);
    if (!architecture)
        return pk_fail(err, PK_ERR_AMBIGUOUS,
                       "the universal file has several architectures (%s); choose one of those architectures",
                       list);
    return pk_fail(err, PK_ERR_INCOMPATIBLE, "the universal file has no architecture %s, only %s",
                   pk_excerpt(pk_str_of(architecture)).text, list);
}

bool pk_universal_choose(struct pk_extent *file, const char *architecture, struct pk_error *err) {
    const char *what = "the universal header";
    file->is_big_endian = true;
    struct pk_cursor c = pk_extent_peek(file, 0, 8 + MAX_SLICES * 32, what, err);
    bool is_64_bit = pk_cursor_u32(&c, what) == FAT_MAGIC_64;
    uint32_t stated_count = pk_cursor_u32(&c, what);
    size_t n_slices = PK_MIN(stated_count, MAX_SLICES);
    struct slice slices[MAX_SLICES];
    for (size_t i = 0; i < n_slices; i++) slices[i] = read_slice(&c, is_64_bit);
    if (c.failed) return false;

    const struct slice *slice = find_slice(slices, n_slices, architecture);
    if (!slice) return fail_choice(slices, n_slices, architecture, err);
    if (!pk_extent_check(file, slice->offset, slice->size, "an architecture's slice", err)) return false;
    struct pk_extent chosen = pk_extent_part(file, slice->offset, slice->size);
    pk_extent_deinit(file);
    *file = chosen;
    return true;
}

/* ---- Bundles ---- */

bool pk_find_file_of_bundle(const char *path, char file[PK_OS_PATH_BYTES]) {
    struct pk_str bundle = pk_str_of(path), directory, suffix;
    while (bundle.len && bundle.ptr[bundle.len - 1] == '/') bundle.len--;
    struct pk_str name = bundle;
    pk_str_cut_last(bundle, '/', &directory, &name);
    if (!pk_str_cut_last(name, '.', &name, &suffix) || !pk_str_equal(suffix, PK_STR("dSYM"))) return false;
    do { // the file of "libz.dylib.dSYM" is "libz.dylib", and that of "Mail.app.dSYM" is "Mail"
        int length = snprintf(file, PK_OS_PATH_BYTES, "%.*s/Contents/Resources/DWARF/%.*s",
                              PK_STR_ARGS(bundle), PK_STR_ARGS(name));
        if (length < PK_OS_PATH_BYTES && pk_os_exists(file)) return true;
    } while (pk_str_cut_last(name, '.', &name, &suffix));
    return false;
}
