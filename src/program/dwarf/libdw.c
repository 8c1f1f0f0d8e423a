#include "program/dwarf/libdw.h"

#include "os/file.h"
#include "os/library.h"
#include "program/dwarf/offset_form.h"

#define SYMBOL(name) {#name, offsetof(struct pk_libdw, name)},
static const struct pk_dynamic_symbol symbols[] = {PK_LIBDW_FUNCTIONS(SYMBOL)};

/* libelf's functions come with it, as libdw depends on libelf. */
static const struct pk_dynamic_library library = {
    .soname = "libdw.so.1",
    .purpose = "reading debug information",
    .package = "elfutils (libdw1 on Debian)",
    .symbols = symbols,
    .n_symbols = PK_COUNT_OF(symbols),
};

/* A row of fixed width each, so that the table is also the image's section of names. */
enum {
    NAME_BYTES = 24
};
static const char section_names[2][PK_N_DEBUG_SECTIONS][NAME_BYTES] = {
    {".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_line_str", ".debug_addr",
     ".debug_ranges", ".debug_rnglists", ".debug_line", ".gnu_debugaltlink"},
    {".debug_info.dwo", ".debug_abbrev.dwo", ".debug_str.dwo", ".debug_str_offsets.dwo",
     ".debug_line_str.dwo", ".debug_addr.dwo", ".debug_ranges.dwo", ".debug_rnglists.dwo", ".debug_line.dwo",
     ".gnu_debugaltlink.dwo"},
};

bool pk_libdw_load(struct pk_libdw *libdw, struct pk_error *err) {
    if (!pk_dynamic_load(&library, libdw, err)) return false;
    libdw->elf_version(EV_CURRENT);
    return true;
}

bool pk_dwarf_image_read(struct pk_dwarf_image *image, struct pk_object *file, struct pk_error *err) {
    image->path = file->path;
    image->swap = pk_object_swaps(file);
    // libdw would not look for the other file, and the names in it would come out empty.
    if (pk_object_section_named(file, ".debug_sup"))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: part of its debug information is in a supplementary file, which profkit cannot "
                       "read; run dwz without --dwarf-5",
                       file->path);
    for (size_t i = 0; i < PK_N_DEBUG_SECTIONS; i++) {
        const struct pk_section *section = pk_object_section_named(file, section_names[image->is_split][i]);
        if (!pk_object_section_data(file, section, &image->sections[i], err)) return false;
    }
    return true;
}

static bool add_section(Elf *elf, const struct pk_libdw *libdw, uint32_t type, size_t name_offset,
                        struct pk_str bytes) {
    Elf_Scn *section = libdw->elf_newscn(elf);
    Elf_Data *data = libdw->elf_newdata(section);
    if (!data) return false;
    data->d_buf = (void *)bytes.ptr;
    data->d_size = bytes.len;
    GElf_Shdr header = {.sh_name = (uint32_t)name_offset, .sh_type = type, .sh_size = bytes.len};
    return libdw->gelf_update_shdr(section, &header);
}

static bool build_elf(struct pk_dwarf_image *image, const struct pk_object *main_file) {
    const struct pk_libdw *libdw = image->libdw;
    // Only elf_update, which is never called, would write to the descriptor.
    int fd = pk_object_descriptor(main_file);
    // libelf insists on an open one at the start, even for an object that is in memory.
    int stand_in = fd < 0 ? pk_os_open("/dev/null", PK_OS_READ) : -1;
    image->elf = libdw->elf_begin(fd < 0 ? stand_in : fd, ELF_C_WRITE, NULL);
    pk_os_close(stand_in);
    if (!image->elf) return false;
    GElf_Ehdr header = {.e_type = ET_DYN, .e_shstrndx = 1};
    header.e_ident[EI_CLASS] = main_file->is_64_bit ? ELFCLASS64 : ELFCLASS32;
    header.e_ident[EI_DATA] = main_file->is_big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    if (!libdw->gelf_newehdr(image->elf, header.e_ident[EI_CLASS])) return false;
    if (!libdw->gelf_update_ehdr(image->elf, &header)) return false;

    struct pk_str names = {(const char *)section_names[image->is_split], sizeof section_names[0]};
    if (!add_section(image->elf, libdw, SHT_STRTAB, NAME_BYTES - 1, names)) return false;
    for (size_t i = 0; i < PK_N_DEBUG_SECTIONS; i++) {
        if (image->sections[i].len == 0) continue;
        if (!add_section(image->elf, libdw, SHT_PROGBITS, i * NAME_BYTES, image->sections[i])) return false;
    }
    return true;
}

/* libdw up to 0.188 follows a string without a bound. */
static bool check_strings_end(const struct pk_dwarf_image *image, enum pk_dwarf_section which,
                              struct pk_error *err) {
    struct pk_str strings = image->sections[which];
    if (strings.len == 0 || strings.ptr[strings.len - 1] == '\0') return true;
    return pk_fail(err, PK_ERR_MALFORMED, "%s: damaged: %s ends inside a string", image->path,
                   section_names[image->is_split][which]);
}

/* The link is a path, a NUL and a build id. libdw takes whatever file is at the path, and the offsets into
 * one from another build would give wrong names. */
static bool check_shared_file(const struct pk_dwarf_image *image, struct pk_error *err) {
    const struct pk_libdw *libdw = image->libdw;
    struct pk_str path = image->sections[PK_DEBUG_ALTLINK], wanted = {0};
    if (path.len == 0) return true;
    pk_str_cut(path, '\0', &path, &wanted);
    Dwarf *shared = libdw->dwarf_getalt(image->dwarf);
    if (!shared)
        return pk_fail(err, PK_ERR_IO, "%s: dwz moved part of its debug information to %s, which is missing",
                       image->path, pk_excerpt(path).text);
    const void *id;
    ssize_t id_size = libdw->dwelf_elf_gnu_build_id(libdw->dwarf_getelf(shared), &id);
    if (id_size > 0 && pk_str_equal((struct pk_str){id, (size_t)id_size}, wanted)) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s: dwz moved part of its debug information to %s, but that file is from another build; "
                   "supply the one with build id %s",
                   image->path, pk_excerpt(path).text, pk_build_id_text(wanted).text);
}

/* Once a package's strings pass 4 GB, llvm-dwp gives a 32-bit unit a table of 64-bit string offsets. Only the
 * table's header tells, by starting as 64-bit DWARF does. libdw goes by the unit, so such a table is read
 * here. */
static struct pk_str find_wide_string_offsets(const struct pk_dwarf_image *image) {
    enum {
        HEADER_BYTES = 16
    };
    struct pk_str table = image->sections[PK_DEBUG_STR_OFFSETS];
    bool is_wide = image->is_split && table.len >= HEADER_BYTES && pk_load_le32(table.ptr) == UINT32_MAX;
    return is_wide ? pk_str_slice(table, HEADER_BYTES, table.len) : PK_STR("");
}

bool pk_dwarf_image_open(struct pk_dwarf_image *image, const struct pk_object *main_file,
                         struct pk_error *err) {
    if (!check_strings_end(image, PK_DEBUG_STR, err)) return false;
    if (!check_strings_end(image, PK_DEBUG_LINE_STR, err)) return false;
    image->wide_string_offsets = find_wide_string_offsets(image);
    if (!pk_respell_offset_form(&image->sections[PK_DEBUG_ABBREV], &image->sections[PK_DEBUG_INFO],
                                image->swap, &image->arena, &image->has_offset_form))
        return pk_fail_nomem(err);
    if (!build_elf(image, main_file)) return pk_fail_nomem(err);
    image->dwarf = image->libdw->dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (!image->dwarf) return pk_fail_libdw(image, NULL, err);
    return check_shared_file(image, err);
}

void pk_dwarf_image_close(struct pk_dwarf_image *image) {
    if (image->dwarf) image->libdw->dwarf_end(image->dwarf);
    if (image->elf) image->libdw->elf_end(image->elf);
    pk_arena_deinit(&image->arena);
    *image = (struct pk_dwarf_image){.libdw = image->libdw, .is_split = image->is_split};
}

void pk_libdw_error(const struct pk_dwarf_image *image, Dwarf_Die *entry, struct pk_error *err) {
    pk_error_set(err, PK_ERR_MALFORMED, "damaged or unknown debug information (%s); build or copy it again",
                 image->libdw->dwarf_errmsg(-1));
    if (entry) pk_error_prefix(err, "entry 0x%" PRIx64, (uint64_t)image->libdw->dwarf_dieoffset(entry));
    pk_error_prefix(err, "%s: %s", image->path, section_names[image->is_split][PK_DEBUG_INFO]);
}

uint64_t pk_attribute_number(const struct pk_dwarf_image *image, Dwarf_Attribute *attribute) {
    Dwarf_Word value;
    return attribute && image->libdw->dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

static bool is_string_index(const Dwarf_Attribute *attribute) {
    return attribute->form == DW_FORM_strx ||
           (attribute->form >= DW_FORM_strx1 && attribute->form <= DW_FORM_strx4);
}

static struct pk_str read_through_wide_table(const struct pk_dwarf_image *image,
                                             const Dwarf_Attribute *attribute) {
    const char *what = "a string's index";
    struct pk_str info = image->sections[PK_DEBUG_INFO], table = image->wide_string_offsets,
                  string = PK_STR("");
    struct pk_error unused;
    struct pk_cursor c = pk_cursor_over(info.ptr, info.len, &unused);
    pk_cursor_take(&c, (uintptr_t)attribute->valp - (uintptr_t)info.ptr, 1, "the earlier entries");

    uint64_t index = attribute->form == DW_FORM_strx ? pk_cursor_uleb(&c, what) : 0;
    unsigned n_bytes = attribute->form == DW_FORM_strx ? 0 : attribute->form - DW_FORM_strx1 + 1;
    bool is_big_endian = image->swap != PK_HOST_IS_BIG_ENDIAN;
    for (unsigned i = 0; i < n_bytes; i++)
        index |= (uint64_t)pk_cursor_u8(&c, what) << 8 * (is_big_endian ? n_bytes - 1 - i : i);
    if (!c.failed && index < table.len / 8)
        pk_string_table_at(image->sections[PK_DEBUG_STR], pk_load64(table.ptr + 8 * index, image->swap),
                           &string);
    return string;
}

struct pk_str pk_attribute_string(const struct pk_dwarf_image *image, Dwarf_Attribute *attribute) {
    if (!attribute) return PK_STR("");
    if (image->wide_string_offsets.len && is_string_index(attribute))
        return read_through_wide_table(image, attribute);
    const char *text = image->libdw->dwarf_formstring(attribute);
    return pk_str_of(text ? text : "");
}
