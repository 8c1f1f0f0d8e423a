/* Reads the functions of every binary format, and the raw and compact files; binary.h has their layout. */
#include "sample/formats/binary.h"

struct parser {
    struct pk_cursor c;
    const struct pk_sample_tables *tables;
    struct pk_sample_worker *worker;
    uint32_t discriminator_mask;
    uint64_t
        next_site; /* the lines of the function are in order so far if the next has this site or a later */
    bool has_sorted_lines;
    uint64_t metadata_bytes;
    const bool *has_base; /* that of the tables, until an inlinee without a base is met */
};

static PK_COLD bool out_of_memory(struct parser *parser) {
    pk_sample_cursor_nomem(&parser->c);
    return false;
}

/* A name is held as its index in the file's table until its function ends. Its number is in the cache by
 * then. */
static inline bool read_name(struct parser *parser, const char *what, uint32_t *name) {
    *name = (uint32_t)pk_sample_read_index(&parser->c, parser->tables->n_names, what);
    if (parser->c.failed) return false;
    __builtin_prefetch(&parser->tables->numbers[*name]);
    return true;
}

static inline bool number_name(struct parser *parser, uint32_t *name) {
    uint32_t index = *name;
    *name = parser->tables->numbers[index];
    if (*name == PK_NO_ID) *name = pk_sample_table_number(parser->tables, index);
    return *name != PK_NO_ID || out_of_memory(parser);
}

static inline bool number_names(struct parser *parser, enum pk_sample_list list, size_t first) {
    for (size_t i = first; i < parser->worker->open[list].count; i++)
        if (!number_name(parser, &parser->worker->open[list].items[i].name)) return false;
    return true;
}

static inline bool read_named_counts(struct parser *parser, enum pk_sample_list list, uint64_t site,
                                     uint64_t n) {
    for (; n; n--) {
        uint32_t name;
        if (!read_name(parser, "a target's name", &name)) return false;
        uint64_t count = pk_sample_read_count(&parser->c, "a target's count");
        if (!pk_sample_push_count(parser->worker, list, site, name, count)) return out_of_memory(parser);
    }
    return !parser->c.failed;
}

/* Nearly every line has a site of two bytes, a count of at most four, one byte for its number of targets,
 * and comes after the line before. Reads such lines from `line` on, and stops at `end`, before any other kind
 * of line, or after one that has `*n_targets`. Returns where it stopped. Not inlined, so that it has all the
 * registers.
 */
static __attribute__((noinline)) struct pk_sample_entry *take_short_lines(struct parser *parser,
                                                                          struct pk_sample_entry *line,
                                                                          const struct pk_sample_entry *end,
                                                                          uint64_t *n_targets) {
    const uint8_t *at = parser->c.bytes + parser->c.pos;
    end = line + PK_MIN((size_t)(end - line), pk_cursor_left(&parser->c) / 8);
    uint32_t discriminator_mask = parser->discriminator_mask & 0x7f, n_calls = 0;
    uint64_t next_site = parser->next_site;
    while (line != end && n_calls == 0) {
        uint32_t place = pk_load_le16(at), count = pk_load_le32(at + 2), ends = ~count & 0x80808080;
        if (place & 0x8080 || !ends) break;
        const uint8_t *last = at + 3 + (unsigned)__builtin_ctz(ends) / 8;
        uint64_t site = pk_sample_site(place & 0x7f, place >> 8 & discriminator_mask);
        if (*last & 0x80 || site < next_site) break;
        next_site = site + 1;
        n_calls = *last;
        at = last + 1;
        count &= (ends ^ (ends - 1)) & 0x7f7f7f7f;
        count -= (count & 0x7f007f00) >> 1;
        *line++ = (struct pk_sample_entry){.site = site, .count = (count & 0x3fff) | count >> 16 << 14};
    }
    parser->c.pos = (size_t)(at - parser->c.bytes);
    parser->next_site = next_site;
    *n_targets = n_calls;
    return line;
}

static bool read_line(struct parser *parser, struct pk_sample_entry *line) {
    struct pk_cursor *c = &parser->c;
    *line = (struct pk_sample_entry){.site = pk_sample_read_site(c, parser->discriminator_mask)};
    if (pk_sample_location_of(line->site).line > PK_SAMPLE_MAX_LINE)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a line does not fit in 16 bits");
    if (line->site < parser->next_site) parser->has_sorted_lines = false;
    parser->next_site = line->site + 1;
    line->count = pk_sample_read_count(c, "a count");
    return read_named_counts(parser, PK_SAMPLE_TARGETS, line->site, pk_cursor_uleb(c, "a number of targets"));
}

/* The file states the number of lines first, so they are read straight into their array. */
static bool read_lines(struct parser *parser, pk_sample_function *function) {
    enum {
        MIN_LINE_BYTES = 4
    };
    struct pk_cursor *c = &parser->c;
    uint64_t n_lines = pk_cursor_uleb(c, "a number of lines");
    if (n_lines > pk_cursor_left(c) / MIN_LINE_BYTES || n_lines > UINT32_MAX)
        pk_cursor_overrun(c, n_lines, MIN_LINE_BYTES, "the lines");
    if (c->failed || n_lines == 0) return !c->failed;
    struct pk_sample_entry *lines = pk_sample_scratch(parser->worker, n_lines * sizeof *lines);
    if (!lines) return out_of_memory(parser);
    function->lines = (struct pk_sample_entries){lines, (uint32_t)n_lines, (uint32_t)n_lines};
    parser->next_site = 0;
    parser->has_sorted_lines = true;
    for (struct pk_sample_entry *line = lines, *end = lines + n_lines; line != end;) {
        uint64_t n_targets;
        line = take_short_lines(parser, line, end, &n_targets);
        if (n_targets) {
            if (!read_named_counts(parser, PK_SAMPLE_TARGETS, line[-1].site, n_targets)) return false;
        } else if (line != end && !read_line(parser, line++)) {
            return false;
        }
    }
    if (!parser->has_sorted_lines)
        parser->worker->next.mishaps |= pk_sample_normalize(parser->worker->spill, function, PK_SAMPLE_LINES);
    return true;
}

static bool read_vtables(struct parser *parser) {
    size_t first = parser->worker->open[PK_SAMPLE_VTABLES].count;
    for (uint64_t n = pk_cursor_uleb(&parser->c, "a number of virtual calls"); n; n--) {
        uint64_t site = pk_sample_read_site(&parser->c, parser->discriminator_mask);
        uint64_t n_vtables = pk_cursor_uleb(&parser->c, "a number of targets");
        if (!read_named_counts(parser, PK_SAMPLE_VTABLES, site, n_vtables)) return false;
    }
    return number_names(parser, PK_SAMPLE_VTABLES, first);
}

/* What follows the name. */
static bool read_body(struct parser *parser, uint32_t name, uint32_t level, pk_sample_function **result) {
    struct pk_cursor *c = &parser->c;
    if (!pk_sample_check_depth(c, level + 1)) return false;
    struct pk_sample_marks marks;
    pk_sample_function *function = *result = pk_sample_open_function(parser->worker, level, &marks);
    if (!function) return out_of_memory(parser);
    function->name = name;
    function->total = pk_sample_read_count(c, "a total");
    if (!read_lines(parser, function)) return false;
    for (uint64_t n = pk_cursor_uleb(c, "a number of inlinees"); n; n--) {
        uint64_t site = pk_sample_read_site(c, parser->discriminator_mask);
        pk_sample_function *inlinee;
        if (!read_name(parser, "an inlinee's name", &name)) return false;
        if (level == 0 && parser->has_base && !parser->has_base[name]) parser->has_base = NULL;
        if (!read_body(parser, name, level + 1, &inlinee)) return false;
        if (!number_name(parser, &inlinee->name)) return false;
        if (!pk_sample_push_inlinee(parser->worker, site, inlinee)) return out_of_memory(parser);
    }
    if (parser->tables->has_vtables && !read_vtables(parser)) return false;
    if (c->failed) return false;
    if (!number_names(parser, PK_SAMPLE_TARGETS, marks.at[PK_SAMPLE_TARGETS])) return false;
    return pk_sample_close_function(parser->worker, function, &marks) || out_of_memory(parser);
}

/* The index of a function's name or context. */
static bool read_title(struct parser *parser, uint32_t *index) {
    const struct pk_sample_tables *tables = parser->tables;
    *index = (uint32_t)pk_sample_read_index(&parser->c, pk_sample_title_count(tables), "a function");
    if (parser->c.failed) return false;
    __builtin_prefetch(tables->has_contexts ? &tables->contexts[*index] : &tables->numbers[*index]);
    if (tables->metadata) __builtin_prefetch(&tables->metadata[*index]);
    return true;
}

/* Gives the function its name or context, and its metadata. */
static bool place_function(struct parser *parser, pk_sample_function *function, uint32_t index) {
    enum {
        MAX_METADATA_RATIO = 8 /* an inlinee's metadata has at most so many times the bytes of its body */
    };
    const struct pk_sample_tables *tables = parser->tables;
    if (tables->has_contexts)
        parser->worker->next.context = tables->contexts[index];
    else if (!number_name(parser, &function->name))
        return false;
    if (!tables->metadata) return true;
    // A long entry that is read for many short functions of one name would take quadratic time.
    parser->metadata_bytes += pk_sample_apply_metadata(tables, index, function);
    if (parser->metadata_bytes <= tables->metadata_bytes + MAX_METADATA_RATIO * (uint64_t)parser->c.pos)
        return true;
    return pk_cursor_fail(&parser->c, PK_ERR_MALFORMED,
                          "damaged: a function is repeated, and its metadata does not fit it");
}

bool pk_sample_read_functions(struct pk_cursor *c, const struct pk_sample_tables *tables,
                              struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    struct parser parser = {*c, tables, worker, .discriminator_mask = tables->discriminator_mask};
    parser.c.err = &piece->err;
    parser.has_base = tables->has_base;
    while (pk_cursor_left(&parser.c)) {
        uint64_t head = pk_sample_read_count(&parser.c, "a head count");
        pk_sample_function *function;
        uint32_t index;
        if (!read_title(&parser, &index)) return false;
        if (!read_body(&parser, index, 0, &function)) return false;
        if (!place_function(&parser, function, index)) return false;
        function->head = head;
        if (!pk_sample_emit(piece, worker, function)) return out_of_memory(&parser);
    }
    piece->has_baseless_inlinee = parser.has_base != tables->has_base;
    return true;
}

struct raw_file {
    struct pk_sample_tables tables;
    struct pk_cursor functions;
};

static bool parse_raw_functions(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    struct raw_file *file = piece->input->state;
    return pk_sample_read_functions(&file->functions, &file->tables, piece, worker);
}

/* The functions of a compact file end where their table of offsets begins. The table is not needed, but it is
 * walked, so that a file that is cut short in it is noticed. */
static struct pk_cursor take_compact_functions(struct pk_cursor *c) {
    uint64_t table_offset = pk_cursor_u64(c, "the header");
    struct pk_cursor functions = pk_cursor_part(c, table_offset - pk_cursor_offset(c), "the functions");
    for (uint64_t n = pk_cursor_uleb(c, "the offsets"); n && !c->failed; n--) {
        pk_cursor_uleb(c, "the offsets");
        pk_cursor_uleb(c, "the offsets");
    }
    return functions;
}

/* Nothing else marks the end of a raw file, so one that is cut between two functions would pass for whole. */
static bool check_function_count(struct pk_sample_input *input, struct pk_error *err) {
    uint64_t n_read = input->pieces.items[0].functions.count, n_stated = input->file.summary.n_functions;
    if (n_read >= n_stated) return true;
    return pk_fail_at(err, PK_ERR_TRUNCATED, input->in.size,
                      "truncated: the file ends after %s of %s functions; write or copy it again",
                      pk_grouped(n_read).text, pk_grouped(n_stated).text);
}

static bool survey(struct pk_sample_input *input, struct pk_error *err) {
    struct pk_str bytes;
    if (!pk_input_all(&input->in, &bytes, err)) return false;
    struct raw_file *file = input->state = pk_arena_array(&input->tables, struct raw_file, 1);
    if (!file) return pk_fail_nomem(err);
    file->tables = (struct pk_sample_tables){.input = input, .discriminator_mask = input->discriminator_mask};
    bool is_compact = input->file.type == PK_FILE_SAMPLE_COMPACT;
    struct pk_cursor c = pk_cursor_over(bytes.ptr, bytes.len, err);
    input->may_hide_copies = true;
    pk_sample_read_header(&c);
    pk_sample_read_summary(&c, &input->file);
    pk_sample_read_names(&c, is_compact ? PK_NAMES_AS_ULEB_MD5 : PK_NAMES_AS_TEXT, &file->tables);
    file->functions = is_compact ? take_compact_functions(&c) : c;
    if (c.failed) return false;
    return pk_sample_cut_piece(input, NULL, 0, 0, err);
}

static bool learn(struct pk_sample_input *input, struct pk_error *err) {
    const struct raw_file *file = input->state;
    return pk_sample_learn_names(&file->tables, err);
}

const struct pk_sample_reader pk_sample_binary_reader = {
    .survey = survey, .learn = learn, .parse = parse_raw_functions, .settle = check_function_count};
