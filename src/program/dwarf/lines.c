/* A unit's line table (DWARF 5, section 6.2): a header that lists directories and files, then a program for a
 * small machine that emits rows. Rows form sequences, each a run of adjacent code.
 *
 * libdw is not used here, because it sorts all sequences into one list. The rows of a function that the
 * linker discarded, which start at address 0, would then fall among those of real code and take its
 * samples. */
#include "base/buffer.h"

#include "program/dwarf/unit.h"

struct line_reader {
    struct pk_dwarf *dwarf;
    struct pk_line_table *table;
    struct pk_cursor listing, program; /* the directories and files, and what follows the header */
    uint16_t version;
    uint8_t offset_size, instruction_size, line_range, first_special;
    int line_base;
    bool rows_start_statements;
    const uint8_t *operand_counts; /* of the standard opcodes, from 1 */

    struct pk_str build_directory;
    PK_VEC(struct pk_str) directories;
    struct pk_buffer path;

    struct pk_line_row row;
    size_t sequence_start;
    pk_owned_span_vec claims;
};

static bool read_header(struct line_reader *reader, uint64_t offset, struct pk_error *err) {
    const char *what = "a line table's header";
    struct pk_cursor section =
        pk_dwarf_cursor(reader->dwarf, reader->dwarf->image.sections[PK_DEBUG_LINE], "the section", err);
    pk_cursor_take(&section, offset, 1, "the earlier line tables");
    uint64_t size = pk_cursor_u32(&section, what);
    reader->offset_size = size == UINT32_MAX ? 8 : 4;
    if (size == UINT32_MAX) size = pk_cursor_u64(&section, what);

    struct pk_cursor *program = &reader->program, *c = &reader->listing;
    *program = pk_cursor_part(&section, size, "a line table");
    reader->version = pk_cursor_u16(program, what);
    if (reader->version < 2 || reader->version > 5)
        return pk_cursor_fail(program, PK_ERR_UNSUPPORTED, "unknown line table version %u", reader->version);
    if (reader->version >= 5) pk_cursor_take(program, 2, 1, "the sizes of addresses");
    *c = pk_cursor_part(program, pk_dwarf_word(program, reader->offset_size, what), what);
    reader->instruction_size = pk_cursor_u8(c, what);
    if (reader->version >= 4) pk_cursor_u8(c, "the operations in an instruction");
    reader->rows_start_statements = pk_cursor_u8(c, "whether rows start statements");
    uint8_t line_base = pk_cursor_u8(c, what);
    reader->line_base = line_base < 0x80 ? line_base : line_base - 0x100;
    reader->line_range = pk_cursor_u8(c, what);
    reader->first_special = pk_cursor_u8(c, what);
    if (reader->line_range == 0 || reader->first_special == 0)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a line table has no special opcodes");
    reader->operand_counts = pk_cursor_take(c, reader->first_special - 1, 1, what);
    return !c->failed;
}

/* A program for Windows has paths such as "C:/src", with either kind of slash. */
static bool is_absolute(struct pk_str path) {
    size_t root = path.len > 2 && path.ptr[1] == ':' ? 2 : 0;
    return path.ptr[root] == '/' || path.ptr[root] == '\\';
}

static void append_to_path(struct pk_buffer *path, struct pk_str part) {
    if (part.len == 0) return;
    if (is_absolute(part)) path->size = 0;
    if (path->size && path->bytes[path->size - 1] != '/') pk_put_char(path, '/');
    pk_put_str(path, part);
}

/* Directory 0 is that of the compilation; the others may be relative to it. */
static void add_file(struct line_reader *reader, struct pk_str name, uint64_t directory) {
    reader->path.size = 0;
    if (directory != 0) append_to_path(&reader->path, reader->build_directory);
    if (directory < reader->directories.count)
        append_to_path(&reader->path, reader->directories.items[directory]);
    append_to_path(&reader->path, name);
    struct pk_str path = pk_arena_copy_str(&reader->dwarf->arena, pk_buffer_str(&reader->path));
    if (reader->path.failure || !path.ptr || !pk_vec_push(&reader->table->files, path))
        pk_cursor_set_error(&reader->listing, PK_ERR_NOMEM, "out of memory");
}

static void add_directory(struct line_reader *reader, struct pk_str name, uint64_t parent) {
    (void)parent;
    if (!pk_vec_push(&reader->directories, name))
        pk_cursor_set_error(&reader->listing, PK_ERR_NOMEM, "out of memory");
}

/* Before version 5, both lists end with an empty name and count from 1. */
static void read_old_listing(struct line_reader *reader) {
    struct pk_cursor *c = &reader->listing;
    struct pk_str name;
    add_file(reader, PK_STR(""), 0);
    add_directory(reader, reader->build_directory, 0);
    while ((name = pk_cursor_cstring(c, "a directory")).len) add_directory(reader, name, 0);
    while ((name = pk_cursor_cstring(c, "a file")).len) {
        add_file(reader, name, pk_cursor_uleb(c, "a file's directory"));
        pk_cursor_uleb(c, "a file's time");
        pk_cursor_uleb(c, "a file's size");
    }
}

struct field {
    uint64_t number;
    struct pk_str text;
};

static struct field read_field(struct line_reader *reader, uint64_t form) {
    struct pk_cursor *c = &reader->listing;
    const char *what = "a file or directory";
    struct field field = {.text = PK_STR("")};
    switch (form) {
    case DW_FORM_string: field.text = pk_cursor_cstring(c, what); break;
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
        struct pk_str strings =
            reader->dwarf->image.sections[form == DW_FORM_strp ? PK_DEBUG_STR : PK_DEBUG_LINE_STR];
        if (!pk_string_table_at(strings, pk_dwarf_word(c, reader->offset_size, what), &field.text))
            pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a file's name is outside its table");
        break;
    }
    case DW_FORM_udata: field.number = pk_cursor_uleb(c, what); break;
    case DW_FORM_data1: field.number = pk_cursor_u8(c, what); break;
    case DW_FORM_data2: field.number = pk_cursor_u16(c, what); break;
    case DW_FORM_data4: field.number = pk_cursor_u32(c, what); break;
    case DW_FORM_data8: field.number = pk_cursor_u64(c, what); break;
    case DW_FORM_data16: pk_cursor_take(c, 16, 1, what); break;
    case DW_FORM_block: pk_cursor_take(c, pk_cursor_uleb(c, what), 1, what); break;
    default: pk_cursor_set_error(c, PK_ERR_UNSUPPORTED, "unknown form 0x%" PRIx64 " in a line table", form);
    }
    return field;
}

/* From version 5, each list starts with the meaning and form of its columns. */
static void read_list(struct line_reader *reader,
                      void (*add)(struct line_reader *, struct pk_str, uint64_t)) {
    struct pk_cursor *c = &reader->listing;
    struct {
        uint64_t meaning, form;
    } columns[UINT8_MAX];
    uint8_t n_columns = pk_cursor_u8(c, "the columns of a list");
    for (size_t i = 0; i < n_columns; i++) {
        columns[i].meaning = pk_cursor_uleb(c, "a column");
        columns[i].form = pk_cursor_uleb(c, "a column");
    }
    for (uint64_t left = pk_cursor_uleb(c, "a list's length"); left && n_columns && !c->failed; left--) {
        struct field entry = {.text = PK_STR("")};
        for (size_t i = 0; i < n_columns; i++) {
            struct field field = read_field(reader, columns[i].form);
            if (columns[i].meaning == DW_LNCT_path) entry.text = field.text;
            if (columns[i].meaning == DW_LNCT_directory_index) entry.number = field.number;
        }
        add(reader, entry.text, entry.number);
    }
}

static bool read_listing(struct line_reader *reader) {
    reader->table->files.count = 0;
    if (reader->version < 5) {
        read_old_listing(reader);
    } else {
        read_list(reader, add_directory);
        read_list(reader, add_file);
    }
    return !reader->listing.failed;
}

static void emit_row(struct line_reader *reader) {
    if (!pk_vec_push(&reader->table->rows, reader->row))
        pk_cursor_set_error(&reader->program, PK_ERR_NOMEM, "out of memory");
    reader->row.discriminator = 0;
    reader->row.ends_prologue = false;
}

static void start_sequence(struct line_reader *reader) {
    reader->sequence_start = reader->table->rows.count;
    reader->row =
        (struct pk_line_row){.file = 1, .line = 1, .starts_statement = reader->rows_start_statements};
}

static void end_sequence(struct line_reader *reader) {
    struct pk_line_table *table = reader->table;
    emit_row(reader);
    if (reader->program.failed) return;
    struct pk_owned_span claim = {table->rows.items[reader->sequence_start].address, reader->row.address,
                                  (uint32_t)table->sequence_ends.count};
    if (!pk_dwarf_is_code(reader->dwarf, claim.start, claim.end))
        table->rows.count = reader->sequence_start;
    else if (!pk_vec_push(&reader->claims, claim) ||
             !pk_vec_push(&table->sequence_ends, table->rows.count - 1))
        pk_cursor_set_error(&reader->program, PK_ERR_NOMEM, "out of memory");
    start_sequence(reader);
}

static void run_extended(struct line_reader *reader) {
    const char *what = "an extended opcode";
    struct pk_cursor c = pk_cursor_part(&reader->program, pk_cursor_uleb(&reader->program, what), what);
    if (c.size == 0) return;
    switch (pk_cursor_u8(&c, what)) {
    case DW_LNE_end_sequence: end_sequence(reader); break;
    case DW_LNE_set_address: reader->row.address = pk_dwarf_word(&c, pk_cursor_left(&c), "an address"); break;
    case DW_LNE_set_discriminator: reader->row.discriminator = (uint32_t)pk_cursor_uleb(&c, what); break;
    default: break;
    }
    if (c.failed) reader->program.failed = true;
}

/* Only the low 32 bits, which is all that a line number has. */
static uint32_t read_signed_leb(struct pk_cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift = PK_MIN(shift + 7, 35)) {
        uint8_t byte = pk_cursor_u8(c, "a line number");
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return (uint32_t)(byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value);
    }
}

static void advance(struct line_reader *reader, uint64_t n_instructions) {
    reader->row.address += n_instructions * reader->instruction_size;
}

static void run_standard(struct line_reader *reader, uint8_t opcode) {
    struct pk_cursor *c = &reader->program;
    const char *what = "an operand";
    switch (opcode) {
    case 0: run_extended(reader); break;
    case DW_LNS_copy: emit_row(reader); break;
    case DW_LNS_advance_pc: advance(reader, pk_cursor_uleb(c, what)); break;
    case DW_LNS_advance_line: reader->row.line += read_signed_leb(c); break;
    case DW_LNS_set_file: reader->row.file = (uint32_t)pk_cursor_uleb(c, what); break;
    case DW_LNS_set_column: reader->row.column = (uint32_t)pk_cursor_uleb(c, what); break;
    case DW_LNS_negate_stmt: reader->row.starts_statement = !reader->row.starts_statement; break;
    case DW_LNS_set_prologue_end: reader->row.ends_prologue = true; break;
    case DW_LNS_const_add_pc:
        advance(reader, (UINT8_MAX - reader->first_special) / reader->line_range);
        break;
    case DW_LNS_fixed_advance_pc: reader->row.address += pk_cursor_u16(c, what); break;
    default:
        for (uint8_t left = reader->operand_counts[opcode - 1]; left; left--) pk_cursor_uleb(c, what);
    }
}

static bool run_program(struct line_reader *reader, struct pk_error *err) {
    struct pk_cursor *c = &reader->program;
    reader->table->rows.count = reader->table->sequence_ends.count = 0;
    start_sequence(reader);
    while (!c->failed && pk_cursor_left(c)) {
        uint8_t opcode = pk_cursor_u8(c, "an opcode");
        if (opcode < reader->first_special) {
            run_standard(reader, opcode);
            continue;
        }
        int step = opcode - reader->first_special;
        advance(reader, (uint64_t)(step / reader->line_range));
        reader->row.line += (uint32_t)(reader->line_base + step % reader->line_range);
        emit_row(reader);
    }
    if (c->failed) return false;
    if (!pk_span_map_build(&reader->table->sequences, &reader->claims, &reader->dwarf->arena))
        return pk_fail_nomem(err);
    return true;
}

static bool read_parts(struct line_reader *reader, uint64_t offset, bool with_rows, struct pk_error *err) {
    if (!read_header(reader, offset, err)) return false;
    if (!reader->table->has_files && !read_listing(reader)) return false;
    return with_rows ? run_program(reader, err) : true;
}

static bool read_table(struct pk_dwarf *dwarf, struct pk_unit *unit, bool with_rows, struct pk_error *err) {
    Dwarf_Attribute start;
    Dwarf_Word offset;
    if (dwarf->libdw.dwarf_attr(&unit->root, DW_AT_stmt_list, &start)) {
        if (dwarf->libdw.dwarf_formudata(&start, &offset) != 0)
            return pk_fail_libdw(&dwarf->image, &unit->root, err);
        struct line_reader reader = {
            .dwarf = dwarf,
            .table = &unit->lines,
            .build_directory = pk_entry_string(&dwarf->image, &unit->root, DW_AT_comp_dir),
        };
        bool ok = read_parts(&reader, offset, with_rows, err);
        pk_vec_deinit(&reader.directories);
        pk_vec_deinit(&reader.claims);
        pk_buffer_deinit(&reader.path);
        if (!ok) {
            pk_error_prefix(err, "%s: .debug_line", dwarf->file->path);
            return false;
        }
    }
    unit->lines.has_files = true;
    unit->lines.has_rows = with_rows;
    return true;
}

bool pk_unit_read_files(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (unit->lines.has_files) return true;
    return read_table(dwarf, unit, false, err);
}

bool pk_unit_read_lines(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (unit->lines.has_rows) return true;
    return read_table(dwarf, unit, true, err);
}

/* Of several rows for one address, the last counts. */
const struct pk_line_row *pk_line_table_seek(const struct pk_line_table *table, uint64_t address,
                                             uint64_t *end) {
    uint32_t sequence = pk_span_map_find(&table->sequences, address, end);
    if (sequence == PK_NO_OWNER) return NULL;
    size_t at_or_below = sequence ? table->sequence_ends.items[sequence - 1] + 1 : 0;
    size_t above = table->sequence_ends.items[sequence];
    while (above - at_or_below > 1) {
        size_t middle = at_or_below + (above - at_or_below) / 2;
        if (table->rows.items[middle].address <= address)
            at_or_below = middle;
        else
            above = middle;
    }
    return &table->rows.items[at_or_below];
}

const struct pk_line_row *pk_line_table_find(const struct pk_line_table *table, uint64_t address,
                                             uint64_t *end) {
    const struct pk_line_row *row = pk_line_table_seek(table, address, end);
    if (row) *end = PK_MIN(*end, row[1].address);
    return row;
}

void pk_line_table_deinit(struct pk_line_table *table) {
    pk_vec_deinit(&table->files);
    pk_vec_deinit(&table->rows);
    pk_vec_deinit(&table->sequence_ends);
}
