/* Reads the extensible binary format; binary.h has its layout. Sections are taken in the order of their
 * table.
 *
 * The table of offsets cuts the functions into pieces for the threads, or picks the selected ones out. It is
 * only a guide: if the pieces do not parse, the section is read again from its start, as it would be without
 * the table. */
#include <stdio.h>

#include "base/loss.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/zip.h"
#include "sample/formats/binary.h"

enum {
    MAX_ULEB_BYTES = 10,
    HEADER_BYTES = 2 * MAX_ULEB_BYTES + 8,
    ROW_BYTES = 32,
    MAX_SECTIONS = 1024,
    BINARY_PIECE_BYTES = PK_SAMPLE_PIECE_BYTES / 4, /* as many lines as a piece of text has */
};

/* A section's content, inflated. */
struct content {
    struct pk_sample_section section;
    const uint8_t *packed;
    size_t packed_size;
    uint8_t *bytes; /* NULL for functions that are still in the file: threads fetch their own pieces */
    uint64_t size;
    struct pk_sample_tables tables; /* as they are after this section */
    size_t end_piece;               /* of those cut so far */
    bool is_cut;                    /* by a table of offsets */
    bool failed;
    struct pk_error err;
};

struct reader {
    struct pk_sample_input *input;
    struct pk_sample_tables tables;
    struct content *contents;
    uint64_t metadata_bytes;         /* of the sections so far */
    PK_VEC(struct pk_keyed) offsets; /* of the next functions, with whether each is wanted */
};

static const struct section_kind {
    const char *name;
    uint64_t known_flags; /* besides those that any section may have */
} section_kinds[] = {
    [PK_SECTION_SUMMARY] = {"the summary section", PK_SUMMARY_PARTIAL | PK_SUMMARY_CONTEXTS |
                                                       PK_SUMMARY_FLOW_SENSITIVE | PK_SUMMARY_PREINLINED |
                                                       PK_SUMMARY_VTABLES},
    [PK_SECTION_NAMES] = {"the name table section",
                          PK_NAMES_MD5 | PK_NAMES_FIXED_MD5 | PK_NAMES_UNIQUE_SUFFIX | PK_NAMES_INDEXED},
    [PK_SECTION_SYMBOLS] = {"the symbol list section", PK_SYMBOLS_MD5},
    [PK_SECTION_OFFSETS] = {"the function offset section", PK_OFFSETS_ORDERED | PK_OFFSETS_INDEXED},
    [PK_SECTION_METADATA] = {"the function metadata section", PK_METADATA_CHECKSUMS | PK_METADATA_ATTRIBUTES},
    [PK_SECTION_CONTEXTS] = {"the context table section", 0},
    [PK_SECTION_FUNCTIONS] = {"the profile section", 0},
};

/* NULL for an unknown type. Such a section is skipped, as the format intends. */
static const char *section_name(uint64_t type) {
    return type < PK_COUNT_OF(section_kinds) ? section_kinds[type].name : NULL;
}

/* A flag may change the layout of its section, so one that is unknown cannot be ignored. */
static bool check_flags(struct pk_cursor *c, const struct pk_sample_section *section) {
    if (!section_name(section->type) || section->size == 0) return true;
    const struct section_kind *kind = &section_kinds[section->type];
    uint64_t unknown = section->flags & ~(kind->known_flags | PK_SECTION_COMPRESSED | PK_SECTION_FLAT);
    if (!unknown) return true;
    char what[96];
    snprintf(what, sizeof what, "%s has the unknown flag bit %d", kind->name, __builtin_ctzll(unknown));
    pk_sample_unknown_layout(c, what);
    return false;
}

static bool fail_in_section(struct pk_error *err, const struct content *content) {
    pk_error_prefix(err, "%s%s", section_name(content->section.type), content->packed ? ", inflated" : "");
    return false;
}

static bool read_section_table(struct pk_sample_input *input, struct pk_error *err) {
    uint8_t bytes[MAX_SECTIONS * ROW_BYTES + HEADER_BYTES];
    struct pk_cursor c = pk_cursor_over(bytes, PK_MIN(sizeof bytes, input->in.size), err);
    if (!pk_input_copy(&input->in, 0, c.size, bytes, "the header", err)) return false;
    const char *what = "the table of sections";
    pk_sample_read_header(&c);
    uint64_t n_sections = pk_cursor_u64(&c, what);
    if (n_sections > MAX_SECTIONS)
        return pk_cursor_fail(&c, PK_ERR_LIMIT, "the file has %s sections; the limit is %d",
                              pk_grouped(n_sections).text, MAX_SECTIONS);
    uint64_t n_bytes = 0;
    for (; n_sections && !c.failed; n_sections--) {
        struct pk_sample_section section;
        section.type = pk_cursor_u64(&c, what);
        section.flags = pk_cursor_u64(&c, what);
        section.offset = pk_cursor_u64(&c, what);
        section.size = pk_cursor_u64(&c, what);
        if (c.failed || !check_flags(&c, &section)) return false;
        if (section.size &&
            (section.offset > input->in.size || section.size > input->in.size - section.offset)) {
            bool overflowed;
            pk_error_truncated(err, section.offset, input->in.size,
                               pk_add_saturating(section.offset, section.size, &overflowed),
                               section_name(section.type) ? section_name(section.type)
                                                          : "an unknown section");
            return false;
        }
        if ((n_bytes += section.size) > input->in.size)
            return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: the sections overlap");
        if (!pk_vec_push(&input->file.sections, section)) return pk_fail_nomem(err);
    }
    return !c.failed;
}

static struct pk_cursor cursor_over(const struct content *content, const uint8_t *bytes, uint64_t begin,
                                    uint64_t end, struct pk_error *err) {
    struct pk_cursor c = pk_cursor_over(bytes, end - begin, err);
    c.origin = begin + (content->packed ? 0 : content->section.offset);
    c.container = "the section";
    return c;
}

static bool is_packed(const struct content *content) {
    return content->section.flags & PK_SECTION_COMPRESSED;
}

static bool is_left_in_file(const struct content *content) {
    const struct pk_sample_section *section = &content->section;
    return !section->size || !section_name(section->type) ||
           (section->type == PK_SECTION_FUNCTIONS && !is_packed(content));
}

/* Sets the sizes of the content, and of the stream that ends a compressed section. */
static bool measure(struct pk_input *in, struct content *content, struct pk_error *err) {
    content->size = content->section.size;
    if (is_left_in_file(content) || !is_packed(content)) return true;
    uint8_t bytes[2 * MAX_ULEB_BYTES];
    struct pk_cursor c = cursor_over(content, bytes, 0, PK_MIN(sizeof bytes, content->size), err);
    if (!pk_input_copy(in, content->section.offset, c.size, bytes, "a section", err)) return false;
    uint64_t plain_size = pk_cursor_uleb(&c, "a size"), packed_size = pk_cursor_uleb(&c, "a size");
    if (packed_size == 0 || packed_size != content->size - c.pos ||
        !pk_inflated_size_is_possible(plain_size, packed_size))
        pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: its %s bytes cannot be %s that inflate to %s",
                            pk_grouped(content->size).text, pk_grouped(packed_size).text,
                            pk_grouped(plain_size).text);
    content->packed_size = packed_size;
    content->size = plain_size;
    return !c.failed || fail_in_section(err, content);
}

/* Takes the room that it needs off `*room`. */
static bool fetch(struct pk_input *in, struct content *content, uint8_t **room, struct pk_error *err) {
    if (is_left_in_file(content)) return true;
    content->bytes = *room;
    *room += content->size + content->packed_size;
    const struct pk_sample_section *section = &content->section;
    if (!is_packed(content))
        return pk_input_copy(in, section->offset, section->size, content->bytes, "a section", err);
    content->packed = content->bytes + content->size;
    return pk_input_copy(in, section->offset + section->size - content->packed_size, content->packed_size,
                         content->bytes + content->size, "a section", err);
}

static void inflate_step(void *context, size_t step, unsigned worker) {
    (void)worker;
    struct content *content = (struct content *)context + step;
    content->failed = content->packed && !pk_inflate(content->packed, content->packed_size, content->bytes,
                                                     content->size, &content->err);
}

static bool fetch_all(struct reader *reader, struct pk_error *err) {
    struct pk_sample_input *input = reader->input;
    size_t n_sections = input->file.sections.count;
    reader->contents = pk_arena_array(&input->tables, struct content, n_sections);
    if (!reader->contents) return pk_fail_nomem(err);
    uint64_t n_bytes = 0;
    for (size_t i = 0; i < n_sections; i++) {
        struct content *content = &reader->contents[i];
        content->section = input->file.sections.items[i];
        if (!measure(&input->in, content, err)) return false;
        if (!is_left_in_file(content)) n_bytes += content->size + content->packed_size;
    }
    if (!pk_check_inflation(n_bytes, input->in.size, err)) return false;
    uint8_t *room = pk_sample_input_room(input, n_bytes);
    if (!room) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_sections; i++)
        if (!fetch(&input->in, &reader->contents[i], &room, err)) return false;
    return true;
}

static bool inflate_all(struct reader *reader, struct pk_error *err) {
    struct pk_sample_input *input = reader->input;
    size_t n_sections = input->file.sections.count, n_large = 0;
    for (size_t i = 0; i < n_sections; i++) n_large += reader->contents[i].packed_size > BINARY_PIECE_BYTES;
    pk_parallel_for(pk_thread_count(input->n_threads, n_large), n_sections, inflate_step, reader->contents);
    for (size_t i = 0; i < n_sections; i++) {
        const struct content *content = &reader->contents[i];
        if (!content->failed) continue;
        *err = content->err;
        pk_error_at_offset(err, content->section.offset);
        pk_error_prefix(err, "%s", section_name(content->section.type));
        return false;
    }
    return true;
}

static void read_summary(struct pk_cursor *c, uint64_t flags, struct reader *reader) {
    struct pk_sample_input *input = reader->input;
    pk_sample_read_summary(c, &input->file);
    bool is_kind_known = input->pieces.count || reader->tables.has_contexts;
    if (is_kind_known && reader->tables.has_contexts != ((flags & PK_SUMMARY_CONTEXTS) != 0))
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: only some of the functions have contexts");
    reader->tables.has_contexts = flags & PK_SUMMARY_CONTEXTS;
    reader->tables.has_vtables = flags & PK_SUMMARY_VTABLES;
    input->has_contexts = reader->tables.has_contexts;
    if (flags & PK_SUMMARY_PARTIAL) input->traits |= PK_SAMPLE_PARTIAL;
    if (flags & PK_SUMMARY_PREINLINED) input->traits |= PK_SAMPLE_PREINLINED;
    if (flags & (PK_SUMMARY_CONTEXTS | PK_SUMMARY_PREINLINED)) input->may_hide_copies = false;
    if (flags & PK_SUMMARY_FLOW_SENSITIVE) pk_sample_input_flow_sensitive(input);
    reader->tables.discriminator_mask = input->discriminator_mask;
}

static bool has_context_table(const struct pk_sample_file *file) {
    for (size_t i = 0; i < file->sections.count; i++)
        if (file->sections.items[i].type == PK_SECTION_CONTEXTS) return true;
    return false;
}

static bool spells_contexts(const struct pk_sample_tables *tables) {
    return tables->has_contexts && !has_context_table(&tables->input->file);
}

/* An intermediate spells MD5s as numbers, ahead of the names. */
static bool has_md5s(const struct pk_sample_tables *tables) {
    uint64_t md5;
    return !tables->texts || (tables->n_names && pk_sample_name_is_md5(tables->texts[0], &md5));
}

static void read_names(struct pk_cursor *c, uint64_t flags, struct reader *reader) {
    enum pk_name_encoding encoding = PK_NAMES_AS_TEXT;
    if (flags & PK_NAMES_MD5) encoding = PK_NAMES_AS_ULEB_MD5;
    if (flags & PK_NAMES_FIXED_MD5) encoding = PK_NAMES_AS_U64_MD5;
    if (flags & PK_NAMES_INDEXED) encoding = PK_NAMES_AS_INDEXED_MD5;
    pk_sample_read_names(c, encoding, &reader->tables);
    if (flags & PK_NAMES_UNIQUE_SUFFIX && has_md5s(&reader->tables))
        reader->input->traits |= PK_SAMPLE_UNIQUE_MD5S;
    if (!c->failed && spells_contexts(&reader->tables)) pk_sample_expect_spelled_contexts(c, &reader->tables);
}

static void read_offsets(struct pk_cursor *c, uint64_t flags, struct reader *reader) {
    struct pk_sample_tables *tables = &reader->tables;
    struct pk_sample_input *input = reader->input;
    // The flag is newer than spelled contexts, so the functions' indexes are for a table that was left out.
    if (flags & PK_OFFSETS_ORDERED && spells_contexts(tables))
        pk_cursor_set_error(
            c, PK_ERR_MALFORMED,
            "damaged: the file has contexts, but no table of them; llvm-profdata leaves it out of the split "
            "layout, so write the file again with profkit or without that layout");
    reader->offsets.count = 0;
    uint64_t n = pk_cursor_uleb(c, "the offsets");
    // A table of all functions lets the first inlinee without a base show that the file hides no copies.
    tables->has_base = NULL;
    if (input->adds_early && input->may_hide_copies && n == input->file.summary.n_functions) {
        tables->has_base = pk_arena_array(&input->tables, bool, pk_sample_title_count(tables));
        if (!tables->has_base) pk_sample_cursor_nomem(c);
    }
    for (; n; n--) {
        size_t index = pk_sample_read_index(c, pk_sample_title_count(tables), "a function");
        uint64_t offset = pk_sample_read_count(c, "an offset");
        if (c->failed) return;
        if (tables->has_base) tables->has_base[index] = true;
        bool is_wanted = !pk_sample_is_selecting(input->stage) || pk_sample_table_is_wanted(tables, index);
        if (!pk_vec_push(&reader->offsets, (struct pk_keyed){offset, is_wanted})) pk_sample_cursor_nomem(c);
    }
}

/* These only cut the functions into pieces. All are read, and the commit drops those that are not wanted. */
static void read_indexed_offsets(struct pk_cursor *c, struct reader *reader) {
    reader->offsets.count = 0;
    while (pk_cursor_left(c) && !c->failed) {
        uint32_t offset = pk_cursor_u32(c, "an offset");
        if (!pk_vec_push(&reader->offsets, (struct pk_keyed){offset, true})) pk_sample_cursor_nomem(c);
    }
}

static bool parse_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    const struct content *content = piece->part;
    uint64_t size = piece->end - piece->begin;
    uint8_t *bytes = content->bytes ? content->bytes + piece->begin : pk_buffer_room(&worker->bytes, size);
    if (!bytes) return pk_fail_nomem(&piece->err);
    if (!content->bytes && !pk_input_copy(&piece->input->in, content->section.offset + piece->begin, size,
                                          bytes, "the functions", &piece->err))
        return false;
    struct pk_cursor c = cursor_over(content, bytes, piece->begin, piece->end, &piece->err);
    return pk_sample_read_functions(&c, &content->tables, piece, worker);
}

/* Where all functions are wanted, the first in each stretch of the section is enough to cut it. That spares
 * sorting them. An offset past the end stays, to show that the table is wrong. */
static bool thin_offsets(struct reader *reader, const struct content *content) {
    size_t n_stretches = (size_t)(content->size / BINARY_PIECE_BYTES) + 2;
    uint64_t *firsts = pk_arena_array(&reader->input->tables, uint64_t, n_stretches);
    if (!firsts) return false;
    memset(firsts, 0xff, n_stretches * sizeof *firsts);
    struct pk_keyed *offsets = reader->offsets.items;
    for (size_t i = 0; i < reader->offsets.count; i++) {
        uint64_t offset = PK_MIN(offsets[i].key, content->size);
        size_t stretch = offset < content->size ? (size_t)(offset / BINARY_PIECE_BYTES) : n_stretches - 1;
        firsts[stretch] = PK_MIN(firsts[stretch], offset);
    }
    reader->offsets.count = 0;
    for (size_t i = 0; i < n_stretches; i++)
        if (firsts[i] != UINT64_MAX) offsets[reader->offsets.count++] = (struct pk_keyed){firsts[i], true};
    return true;
}

static bool sort_offsets(struct reader *reader, const struct content *content) {
    if (!pk_sample_is_selecting(reader->input->stage)) return thin_offsets(reader, content);
    const struct pk_keyed *offsets = reader->offsets.items;
    for (size_t i = 1; i < reader->offsets.count; i++)
        if (offsets[i - 1].key > offsets[i].key)
            return pk_sort_keyed(reader->offsets.items, reader->offsets.count);
    return true;
}

/* Makes a piece of each run of wanted functions, of a bounded size. */
static bool cut_by_offsets(struct reader *reader, const struct content *content, struct pk_error *err) {
    size_t n_offsets = reader->offsets.count;
    const struct pk_keyed *offsets = reader->offsets.items;
    for (size_t i = 0; i < n_offsets;) {
        if (!offsets[i].value) {
            i++;
            continue;
        }
        uint64_t begin = offsets[i].key;
        while (i < n_offsets && offsets[i].value &&
               offsets[i].key / BINARY_PIECE_BYTES == begin / BINARY_PIECE_BYTES)
            i++;
        uint64_t end = i < n_offsets ? offsets[i].key : content->size;
        if (!pk_sample_cut_piece(reader->input, content, begin, end, err)) return false;
    }
    return true;
}

static bool cut_functions(struct reader *reader, struct content *content, struct pk_error *err) {
    if (!sort_offsets(reader, content)) return pk_fail_nomem(err);
    size_t n_offsets = reader->offsets.count;
    const struct pk_keyed *offsets = reader->offsets.items;
    content->is_cut = n_offsets && offsets[0].key == 0 && offsets[n_offsets - 1].key < content->size;
    bool ok = content->is_cut ? cut_by_offsets(reader, content, err)
                              : pk_sample_cut_piece(reader->input, content, 0, content->size, err);
    reader->offsets.count = 0;
    return ok;
}

/* Lets a piece that did not parse take the place of all its section's pieces that have not claimed. Those
 * that have claimed did parse, so a function starts where they end. */
static bool parse_without_offsets(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    const struct content *content = piece->part;
    struct pk_sample_input *input = piece->input;
    if (!content->is_cut || !pk_loss_blames_input(&piece->err)) return fail_in_section(&piece->err, content);
    piece->begin = 0;
    piece->end = content->size;
    for (struct pk_sample_piece *earlier = input->pieces.items; earlier < piece; earlier++) {
        if (earlier->part != content) continue;
        if (earlier < input->pieces.items + input->n_claimed)
            piece->begin = earlier->end;
        else
            pk_sample_void_piece(earlier);
    }
    input->n_void = content->end_piece;
    return pk_sample_parse_piece(piece, worker) || fail_in_section(&piece->err, content);
}

static void read_symbols(struct pk_cursor *c, struct pk_buffer *symbols) {
    if (c->size && c->bytes[c->size - 1] != '\0')
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: the last symbol has no end");
    pk_put(symbols, c->bytes, c->size);
    if (symbols->failure) pk_sample_cursor_nomem(c);
    c->pos = c->size;
}

/* Each becomes a name that is a decimal number, as the MD5 of a function does. */
static void read_md5_symbols(struct pk_cursor *c, struct pk_buffer *symbols) {
    if (c->size % sizeof(uint64_t))
        pk_sample_unknown_layout(c, "it is flagged as MD5s, but its size is no multiple of 8");
    while (pk_cursor_left(c) && !c->failed) {
        pk_put_decimal(symbols, pk_cursor_u64(c, "a symbol"));
        pk_put_char(symbols, '\0');
    }
    if (symbols->failure) pk_sample_cursor_nomem(c);
}

static bool has_functions_of(const struct content *content, const struct pk_sample_tables *tables) {
    const struct pk_sample_tables *own = &content->tables;
    if (content->section.type != PK_SECTION_FUNCTIONS || !content->size) return false;
    return own->numbers == tables->numbers && own->contexts == tables->contexts &&
           own->has_contexts == tables->has_contexts;
}

/* It is for the functions before it that have the same tables, and adds to what they have from earlier ones.
 */
static void read_metadata(struct pk_cursor *c, const struct content *own, struct reader *reader) {
    const struct pk_sample_tables *tables = &reader->tables;
    struct pk_sample_metadata *metadata = NULL;
    for (const struct content *content = reader->contents; !metadata && content < own; content++)
        if (has_functions_of(content, tables)) metadata = content->tables.metadata;
    if (!metadata)
        metadata =
            pk_arena_array(&reader->input->tables, struct pk_sample_metadata, pk_sample_title_count(tables));
    if (!metadata) {
        pk_sample_cursor_nomem(c);
        return;
    }
    pk_sample_index_metadata(c, own->section.flags, tables, metadata);
    reader->metadata_bytes += own->size;
    for (struct content *content = reader->contents; content < own; content++) {
        if (!has_functions_of(content, tables)) continue;
        content->tables.metadata = metadata;
        content->tables.metadata_bytes = reader->metadata_bytes;
    }
}

static bool read_section(struct reader *reader, struct content *content, struct pk_error *err) {
    uint64_t flags = content->section.flags;
    if (content->section.type == PK_SECTION_FUNCTIONS) return cut_functions(reader, content, err);
    struct pk_cursor c = cursor_over(content, content->bytes, 0, content->size, err);
    switch (content->section.type) {
    case PK_SECTION_SUMMARY: read_summary(&c, flags, reader); break;
    case PK_SECTION_NAMES: read_names(&c, flags, reader); break;
    case PK_SECTION_CONTEXTS: pk_sample_read_contexts(&c, &reader->tables); break;
    case PK_SECTION_OFFSETS:
        if (flags & PK_OFFSETS_INDEXED)
            read_indexed_offsets(&c, reader);
        else
            read_offsets(&c, flags, reader);
        break;
    case PK_SECTION_METADATA: read_metadata(&c, content, reader); break;
    default: (flags & PK_SYMBOLS_MD5 ? read_md5_symbols : read_symbols)(&c, &reader->input->symbols); break;
    }
    if (pk_cursor_left(&c))
        pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: %s bytes are left over",
                            pk_grouped(pk_cursor_left(&c)).text);
    return !c.failed;
}

static bool read_sections(struct reader *reader, struct pk_error *err) {
    struct pk_sample_input *input = reader->input;
    if (!read_section_table(input, err)) return false;
    if (!fetch_all(reader, err)) return false;
    if (!inflate_all(reader, err)) return false;
    for (size_t i = 0; i < input->file.sections.count; i++) {
        struct content *content = &reader->contents[i];
        if (content->section.type == PK_SECTION_METADATA && content->section.flags & PK_METADATA_CHECKSUMS)
            input->traits |= PK_SAMPLE_PROBES;
        if (!content->size || !section_name(content->section.type)) continue;
        if (!read_section(reader, content, err)) return fail_in_section(err, content);
        content->tables = reader->tables;
        content->end_piece = input->pieces.count;
    }
    return true;
}

static bool survey(struct pk_sample_input *input, struct pk_error *err) {
    struct reader *reader = input->state = pk_arena_array(&input->tables, struct reader, 1);
    if (!reader) return pk_fail_nomem(err);
    reader->input = input;
    reader->tables =
        (struct pk_sample_tables){.input = input, .discriminator_mask = input->discriminator_mask};
    input->may_hide_copies = true;
    bool ok = read_sections(reader, err);
    pk_vec_deinit(&reader->offsets);
    return ok;
}

static bool learn_section(const struct content *content, struct pk_error *err) {
    struct pk_cursor c = cursor_over(content, content->bytes, 0, content->size, err);
    if (content->section.type == PK_SECTION_CONTEXTS) pk_sample_learn_contexts(&c, &content->tables);
    if (content->section.type != PK_SECTION_NAMES) return !c.failed;
    if (!pk_sample_learn_names(&content->tables, err)) return false;
    if (spells_contexts(&content->tables)) pk_sample_learn_spelled_contexts(&c, &content->tables);
    return !c.failed;
}

static bool learn(struct pk_sample_input *input, struct pk_error *err) {
    const struct reader *reader = input->state;
    for (size_t i = 0; i < input->file.sections.count; i++) {
        const struct content *content = &reader->contents[i];
        if (content->size && !learn_section(content, err)) return fail_in_section(err, content);
    }
    return true;
}

const struct pk_sample_reader pk_sample_extbinary_reader = {
    .survey = survey, .learn = learn, .parse = parse_piece, .recover = parse_without_offsets};
