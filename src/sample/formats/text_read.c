/* Reads the text format:
 *
 *     main:184:3                        name, total and head count; or [main:3 @ parse]:184:3
 *      4.2: 50 parse:30 scan:20         line.discriminator, count and call targets
 *      4.2: vtables _ZTV1A:50
 *      7: lex:134                       an inlinee and its total; one more space for what is in it
 *       1: 134
 *      !CFGChecksum: 99                 also !Attributes: N and !Flat
 *
 * Only a function's first line starts in column 0, so a piece can be cut anywhere: it takes the functions
 * that begin in its range. Line numbers are counted only when there is an error to place. */
#include "base/lines.h"
#include "base/utf8.h"
#include "sample/formats/digits.h"
#include "sample/merging/stage.h"

enum {
    FIRST_OVERRUN_BYTES = 8 << 10, /* most functions end this soon after their piece does */
    SLACK_BYTES = 16, /* after a piece: for a last newline, and words that are loaded at its end */
};

/* For the rarer kinds of line. Inlined in the loop over lines, they would take its registers. */
#define OUT_OF_LINE __attribute__((noinline))

struct open_function {
    pk_sample_function *function;
    uint64_t site;
    struct pk_sample_marks marks;
};

struct parser {
    const struct pk_sample_stage *stage;
    uint32_t discriminator_mask;
    struct pk_sample_piece *piece;
    struct pk_sample_worker *worker;
    PK_VEC(struct open_function) stack;
    PK_VEC(struct pk_sample_spelled) titles; /* of the functions, if they have contexts */
    struct pk_str line;                      /* for messages */
};

static bool fits_in_64_bits(struct pk_str digits) {
    uint64_t ignored;
    return pk_str_to_u64(digits, 10, &ignored);
}

/* Goes on after the `first` digits at `*at`; there is always a newline to stop at. */
static PK_ALWAYS_INLINE bool take_more_digits(const char **at, struct pk_digits first, uint64_t *value) {
    const char *start = *at, *next = start + first.count;
    uint64_t number = first.value;
    for (; pk_is_digit(*next); next++) number = number * 10 + (uint64_t)(*next - '0');
    *at = next;
    *value = number;
    size_t n_digits = (size_t)(next - start);
    return n_digits < 20 ? n_digits > 0 : fits_in_64_bits((struct pk_str){start, n_digits});
}

/* Takes digits off `*at`. False if there are none, or too many. */
static PK_ALWAYS_INLINE bool take_number(const char **at, uint64_t *value) {
    return take_more_digits(at, pk_peek_digits(*at), value);
}

/* The same for lines and discriminators, which mostly have one digit. */
static PK_ALWAYS_INLINE bool take_small_number(const char **at, uint64_t *value) {
    return pk_is_digit(**at) && take_more_digits(at, (struct pk_digits){1, (uint64_t)(**at - '0')}, value);
}

/* `text` ends its line, but for white space. */
static bool is_number(struct pk_str text, uint64_t *value) {
    const char *at = text.ptr;
    return take_number(&at, value) && at == text.ptr + text.len;
}

static OUT_OF_LINE bool cut_any_number(struct pk_str *text, uint64_t *value) {
    size_t start = text->len;
    while (start && pk_is_digit(text->ptr[start - 1])) start--;
    const char *digits = text->ptr + start;
    if (start == 0 || digits[-1] != ':' || !take_number(&digits, value)) return false;
    text->len = start - 1;
    return true;
}

/* Takes ":N" off the end. */
static PK_ALWAYS_INLINE bool cut_number(struct pk_str *text, uint64_t *value) {
    if (text->len < sizeof(uint64_t)) return cut_any_number(text, value);
    struct pk_digits last = pk_peek_digits_before(text->ptr + text->len);
    if (last.count == 0 || text->ptr[text->len - last.count - 1] != ':') return cut_any_number(text, value);
    text->len -= last.count + 1;
    *value = last.value;
    return true;
}

/* From `at` to the end of its line, without trailing white space. `*next_line` gets what follows. */
static PK_ALWAYS_INLINE struct pk_str rest_of_line(const char *at, const char *end, const char **next_line) {
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    *next_line = newline + 1;
    while (newline > at && pk_is_space(newline[-1])) newline--;
    return (struct pk_str){at, (size_t)(newline - at)};
}

static PK_COLD bool expected(struct parser *parser, const char *what) {
    const char *ignored;
    struct pk_str line = rest_of_line(parser->line.ptr, parser->line.ptr + parser->line.len, &ignored);
    return pk_fail(&parser->piece->err, PK_ERR_MALFORMED, "expected %s, found '%s'", what,
                   pk_excerpt(line).text);
}

static PK_COLD bool out_of_memory(struct parser *parser) {
    return pk_fail_nomem(&parser->piece->err);
}

static PK_COLD bool too_deep(struct parser *parser) {
    return pk_fail(&parser->piece->err, PK_ERR_LIMIT, "calls are nested more than %d deep",
                   PK_SAMPLE_MAX_DEPTH);
}

/* `*name` gets an index in the worker's names. They are looked up when their function ends, as their slots of
 * the table are in the cache by then. */
static PK_ALWAYS_INLINE bool take_name(struct parser *parser, struct pk_str text, uint32_t *name) {
    struct pk_sample_worker *worker = parser->worker;
    if (text.len == 0) return expected(parser, "a name that is not empty");
    if (worker->names.count == PK_NO_ID || !pk_vec_reserve(&worker->names, 1)) return out_of_memory(parser);
    *name = (uint32_t)worker->names.count++;
    struct pk_sample_spelled *spelled = &worker->names.items[*name];
    spelled->text = text;
    spelled->print = pk_fingerprint_of(text);
    pk_fingerprint_prefetch(&parser->stage->name_numbers, spelled->print);
    return true;
}

/* A new name gets another number each time, and adding the piece makes them one. */
static OUT_OF_LINE bool number_new_name(struct parser *parser, struct pk_sample_spelled spelled,
                                        uint32_t *name) {
    struct pk_sample_piece *piece = parser->piece;
    if (piece->new_names.count >= PK_NO_ID - PK_SAMPLE_FIRST_NEW_NAME) return out_of_memory(parser);
    *name = PK_SAMPLE_FIRST_NEW_NAME + (uint32_t)piece->new_names.count;
    parser->worker->next.has_new_names = true;
    spelled.text = pk_arena_copy_str(&piece->spill, spelled.text);
    return (spelled.text.ptr && pk_vec_push(&piece->new_names, spelled)) || out_of_memory(parser);
}

/* Turns what take_name gave into a number. */
static PK_ALWAYS_INLINE bool number_name(struct parser *parser, uint32_t *name) {
    const struct pk_sample_spelled *spelled = &parser->worker->names.items[*name];
    *name = pk_fingerprint_find(&parser->stage->name_numbers, spelled->print);
    return *name != PK_NO_ID || number_new_name(parser, *spelled, name);
}

static PK_ALWAYS_INLINE bool number_names(struct parser *parser, const struct open_function *open,
                                          enum pk_sample_list list) {
    for (size_t i = open->marks.at[list]; i < parser->worker->open[list].count; i++)
        if (!number_name(parser, &parser->worker->open[list].items[i].name)) return false;
    return true;
}

static pk_sample_function *innermost(const struct parser *parser) {
    return parser->stack.items[parser->stack.count - 1].function;
}

static bool close_innermost(struct parser *parser) {
    struct pk_sample_worker *worker = parser->worker;
    const struct open_function *open = &parser->stack.items[--parser->stack.count];
    bool is_inlinee = parser->stack.count > 0, has_name = is_inlinee || !parser->piece->input->has_contexts;
    if (has_name && !number_name(parser, &open->function->name)) return false;
    if (!number_names(parser, open, PK_SAMPLE_TARGETS)) return false;
    if (!number_names(parser, open, PK_SAMPLE_VTABLES)) return false;
    if (!pk_sample_close_function(worker, open->function, &open->marks)) return out_of_memory(parser);
    if (is_inlinee)
        return pk_sample_push_inlinee(worker, open->site, open->function) || out_of_memory(parser);
    worker->names.count = 0;
    return pk_sample_emit(parser->piece, worker, open->function) || out_of_memory(parser);
}

static bool close_down_to(struct parser *parser, size_t depth) {
    while (parser->stack.count > depth)
        if (!close_innermost(parser)) return false;
    return true;
}

static bool open_function(struct parser *parser, uint64_t site, uint64_t total, uint64_t head) {
    if (parser->stack.count == PK_SAMPLE_MAX_DEPTH) return too_deep(parser);
    if (!pk_vec_reserve(&parser->stack, 1)) return out_of_memory(parser);
    struct open_function *open = &parser->stack.items[parser->stack.count];
    open->site = site;
    open->function = pk_sample_open_function(parser->worker, (uint32_t)parser->stack.count, &open->marks);
    if (!open->function) return out_of_memory(parser);
    open->function->total = total;
    open->function->head = head;
    parser->stack.count++;
    return true;
}

/* The context is looked up when the piece ends; see find_contexts. */
static bool take_title(struct parser *parser, struct pk_str text) {
    if (text.len < 3 || text.ptr[text.len - 1] != ']') return expected(parser, "'[CONTEXT]:TOTAL:HEAD'");
    struct pk_sample_spelled title = {pk_fingerprint_of(text), text};
    pk_fingerprint_prefetch(&parser->stage->context_numbers, title.print);
    return pk_vec_push(&parser->titles, title) || out_of_memory(parser);
}

static bool add_new_context(struct parser *parser, size_t function, struct pk_sample_spelled title) {
    struct pk_sample_piece *piece = parser->piece;
    struct pk_str rest = pk_str_slice(title.text, 1, title.text.len - 1), name;
    struct pk_sample_step frame = {.caller = PK_NO_ID};
    uint64_t call;
    for (unsigned depth = 0; pk_sample_next_frame(&rest, &name, &call); depth++) {
        if (depth == PK_SAMPLE_MAX_DEPTH) return too_deep(parser);
        if (!take_name(parser, name, &frame.name) || !number_name(parser, &frame.name)) return false;
        if (!pk_vec_push(&piece->steps, frame)) return out_of_memory(parser);
        frame = (struct pk_sample_step){.site = call, .caller = (uint32_t)piece->steps.count - 1};
    }
    struct pk_sample_new_context added = {function, frame.caller, title.print};
    return pk_vec_push(&piece->new_contexts, added) || out_of_memory(parser);
}

/* Only a context whose text no function had before is taken apart. `end` is that of the piece. */
static bool find_contexts(struct parser *parser, const char *end) {
    const struct pk_sample_stage *stage = parser->stage;
    for (size_t i = 0; i < parser->titles.count; i++) {
        struct pk_sample_spelled title = parser->titles.items[i];
        uint32_t number = pk_fingerprint_find(&stage->context_numbers, title.print);
        if (number != PK_NO_ID) {
            parser->piece->functions.items[i].context = number;
            continue;
        }
        parser->line = (struct pk_str){title.text.ptr, (size_t)(end - title.text.ptr)};
        if (!add_new_context(parser, i, title)) return false;
    }
    return true;
}

static OUT_OF_LINE bool parse_header(struct parser *parser, struct pk_str title, bool has_contexts) {
    uint64_t total, head;
    bool has_counts = cut_number(&title, &head) && cut_number(&title, &total);
    if (!has_counts || title.len == 0 || pk_is_space(title.ptr[0]))
        return expected(parser, "'NAME:TOTAL:HEAD' to start a function, or spaces to continue one");
    if ((title.ptr[0] == '[') != has_contexts)
        return expected(parser, has_contexts ? "a [CONTEXT], as the first function has"
                                             : "a plain name, as the first function has");
    if (!close_down_to(parser, 0)) return false;
    if (!open_function(parser, 0, total, head)) return false;
    return has_contexts ? take_title(parser, title) : take_name(parser, title, &innermost(parser)->name);
}

/* "NAME:COUNT ...". A name may hold spaces and colons: it ends at a colon before a word that is a number. */
static bool parse_named_counts(struct parser *parser, struct pk_str text, enum pk_sample_list list,
                               uint64_t site) {
    const char *start = text.ptr, *end = text.ptr + text.len;
    while (start < end) {
        while (*start == ' ') start++;
        const char *colon, *after = start;
        uint64_t count;
        do {
            colon = memchr(after, ':', (size_t)(end - after));
            if (!colon) return expected(parser, "'NAME:COUNT' for each target, with a count below 2^64");
            after = colon + 1;
        } while (!take_number(&after, &count) || (after != end && *after != ' '));
        uint32_t name = 0;
        if (!take_name(parser, (struct pk_str){start, (size_t)(colon - start)}, &name)) return false;
        if (!pk_sample_push_count(parser->worker, list, site, name, count)) return out_of_memory(parser);
        start = after;
    }
    return true;
}

static PK_ALWAYS_INLINE bool take_keyword(struct pk_str *text, struct pk_str keyword) {
    if (!pk_str_starts_with(*text, keyword)) return false;
    *text = pk_str_trim(pk_str_slice(*text, keyword.len, text->len));
    return true;
}

static OUT_OF_LINE bool parse_metadata(struct parser *parser, struct pk_str text) {
    pk_sample_function *function = innermost(parser);
    uint64_t value;
    if (take_keyword(&text, PK_STR("!CFGChecksum:"))) {
        if (!is_number(text, &function->checksum)) return expected(parser, "a checksum below 2^64");
        if (parser->stack.count == 1) parser->piece->traits |= PK_SAMPLE_PROBES;
    } else if (take_keyword(&text, PK_STR("!Attributes:"))) {
        if (!is_number(text, &value) || value > UINT32_MAX) return expected(parser, "attributes below 2^32");
        function->attributes = (uint32_t)value;
        if (value & PK_SAMPLE_SHOULD_INLINE) parser->piece->traits |= PK_SAMPLE_PREINLINED;
    } else if (!pk_str_equal(text, PK_STR("!Flat"))) { // that one follows from the function itself
        return expected(parser, "'!CFGChecksum: N', '!Attributes: N' or '!Flat'");
    }
    return true;
}

static OUT_OF_LINE bool parse_inlinee_or_vtables(struct parser *parser, struct pk_str text, uint64_t site) {
    if (take_keyword(&text, PK_STR("vtables ")))
        return parse_named_counts(parser, text, PK_SAMPLE_VTABLES, site);
    uint64_t total;
    if (!cut_number(&text, &total))
        return expected(parser, "a count below 2^64, or an inlinee's 'NAME:TOTAL', after the location");
    if (!open_function(parser, site, total, 0)) return false;
    return take_name(parser, text, &innermost(parser)->name);
}

static inline bool take_site(struct parser *parser, const char **at, uint64_t *site) {
    uint64_t line = 0, discriminator = 0;
    bool ok = take_small_number(at, &line);
    if (ok && **at == '.') {
        ++*at;
        ok = take_small_number(at, &discriminator);
    }
    if (!ok || **at != ':' || (line | discriminator) > UINT32_MAX)
        return expected(parser, "'LINE:' or 'LINE.DISCRIMINATOR:', with numbers below 2^32");
    for (++*at; **at == ' ';) ++*at;
    *site = pk_sample_site((uint32_t)line, (uint32_t)discriminator & parser->discriminator_mask);
    return true;
}

/* Moves `*at` from the location to the next line. */
static inline bool parse_located_line(struct parser *parser, const char **at, const char *end) {
    const char *next = *at;
    uint64_t site = 0, count;
    if (!take_site(parser, &next, &site)) return false;
    const char *value = next;
    if (!take_number(&next, &count) || !pk_is_space(*next))
        return parse_inlinee_or_vtables(parser, rest_of_line(value, end, at), site);
    if (pk_sample_location_of(site).line > PK_SAMPLE_MAX_LINE) return expected(parser, "a line below 65536");
    if (!pk_sample_push_count(parser->worker, PK_SAMPLE_LINES, site, 0, count)) return out_of_memory(parser);
    if (*next != '\n')
        return parse_named_counts(parser, rest_of_line(next, end, at), PK_SAMPLE_TARGETS, site);
    *at = next + 1;
    return true;
}

/* Takes a number of up to three digits. */
static PK_ALWAYS_INLINE bool take_short_number(const char **at, uint32_t *value) {
    if (!pk_is_digit(**at)) return false;
    *value = (uint32_t)(*(*at)++ - '0');
    if (!pk_is_digit(**at)) return true;
    *value = *value * 10 + (uint32_t)(*(*at)++ - '0');
    if (pk_is_digit(**at)) *value = *value * 10 + (uint32_t)(*(*at)++ - '0');
    return true;
}

/* Most lines are " 4.2: 50", with short numbers, and belong to the innermost function. This is a short cut
 * for a run of them, as far as their list has room. Returns the first line that it leaves to the general way.
 */
static OUT_OF_LINE const char *take_plain_lines(struct parser *parser, const char *at, const char *end) {
    size_t depth = parser->stack.count;
    if (depth == 0 || depth > sizeof(uint64_t)) return at;
    uint64_t indent_mask = UINT64_MAX >> (64 - 8 * depth);
    struct pk_sample_entry *lines = parser->worker->open[PK_SAMPLE_LINES].items;
    size_t n_lines = parser->worker->open[PK_SAMPLE_LINES].count;
    for (; n_lines < parser->worker->open[PK_SAMPLE_LINES].capacity && at < end; n_lines++) {
        if ((pk_load_le64(at) ^ PK_EACH_BYTE(' ')) & indent_mask) break;
        const char *next = at + depth;
        uint32_t line, discriminator = 0;
        if (!take_short_number(&next, &line)) break;
        if (*next == '.') {
            next++;
            if (!take_short_number(&next, &discriminator)) break;
            discriminator &= parser->discriminator_mask;
        }
        if (memcmp(next, ": ", 2) != 0 || !pk_is_digit(next[2])) break;
        struct pk_digits count = pk_peek_digits(next + 2);
        next += 2 + count.count;
        if (*next != '\n') break;
        lines[n_lines] =
            (struct pk_sample_entry){.site = pk_sample_site(line, discriminator), .count = count.value};
        at = next + 1;
    }
    parser->worker->open[PK_SAMPLE_LINES].count = n_lines;
    return at;
}

/* A line with too many spaces belongs to the innermost function. */
static inline bool enter_depth(struct parser *parser, size_t depth) {
    if (depth < parser->stack.count) return close_down_to(parser, depth);
    return parser->stack.count || expected(parser, "'NAME:TOTAL:HEAD' in column 0 to start a function");
}

/* Refuses a NUL and a lone CR, which would otherwise pass as part of a name or a comment. */
static bool check_characters(struct parser *parser, struct pk_str text) {
    if (text.len == 0) return true;
    const char *end = text.ptr + text.len, *nul = memchr(text.ptr, '\0', text.len), *ignored;
    struct pk_str first_line = rest_of_line(text.ptr, end, &ignored);
    if (memchr(first_line.ptr, '\r', first_line.len))
        return expected(parser, "lines that end in LF or CRLF, not CR alone");
    if (nul) parser->line = (struct pk_str){nul, (size_t)(end - nul)};
    return !nul || expected(parser, "text, which has no NUL bytes");
}

static OUT_OF_LINE bool parse_lines(struct parser *parser, struct pk_str text, bool has_contexts) {
    const char *at = text.ptr, *end = text.ptr + text.len;
    while ((at = take_plain_lines(parser, at, end)) < end) {
        parser->line = (struct pk_str){at, (size_t)(end - at)};
        for (at += pk_peek_spaces(at); *at == ' ';) at++;
        size_t depth = (size_t)(at - parser->line.ptr);
        if (depth && pk_is_digit(*at)) {
            if (!enter_depth(parser, depth)) return false;
            if (!parse_located_line(parser, &at, end)) return false;
            continue;
        }
        if (pk_has_bom(parser->line)) {
            pk_lines_next_whole(&(struct pk_lines){.rest = parser->line}, &parser->line);
            at = parser->line.ptr;
            continue;
        }
        struct pk_str rest = rest_of_line(at, end, &at), content = pk_str_trim(rest);
        if (content.len == 0 || content.ptr[0] == '#') continue;
        if (depth == 0) {
            if (!parse_header(parser, rest, has_contexts)) return false;
            continue;
        }
        if (rest.ptr[0] != '!') return expected(parser, "'LINE: COUNT', 'LINE: NAME:TOTAL' or '!...'");
        if (!enter_depth(parser, depth)) return false;
        if (!parse_metadata(parser, rest)) return false;
    }
    return close_down_to(parser, 0);
}

/* The index of the first function that starts after a newline at `from` or later, or the size. What may be a
 * byte order mark says nothing of its line, so that line stays with those before it. */
static size_t find_function(struct pk_str text, size_t from) {
    for (const char *newline;
         from < text.len && (newline = memchr(text.ptr + from, '\n', text.len - from));) {
        from = (size_t)(newline - text.ptr) + 1;
        if (from == text.len) break;
        char first = text.ptr[from];
        if (!pk_is_space(first) && first != '#' && first != PK_BOM[0]) return from;
    }
    return text.len;
}

static bool append_bytes(const struct pk_input *in, uint64_t offset, uint64_t size, struct pk_buffer *bytes,
                         struct pk_error *err) {
    size = PK_MIN(size, in->size - offset);
    uint8_t *room = pk_buffer_room(bytes, size + SLACK_BYTES);
    if (!room) return pk_fail_nomem(err);
    bytes->size += size;
    return pk_input_copy(in, offset, size, room, "the text", err);
}

/* The lines of the functions that begin in the piece, with a newline at the end. `*origin` is their
 * offset. */
static bool fetch_piece(const struct pk_input *in, struct pk_sample_piece *piece, bool is_first,
                        struct pk_buffer *bytes, struct pk_str *text, uint64_t *origin) {
    uint64_t from = piece->begin - !is_first; // to see whether a line starts right there
    size_t own_size = piece->end - from;
    bytes->size = 0;
    if (!append_bytes(in, from, own_size + FIRST_OVERRUN_BYTES, bytes, &piece->err)) return false;
    size_t start = is_first ? 0 : find_function(pk_buffer_str(bytes), 0), stop = start;
    for (size_t searched = own_size - 1; start < own_size; searched = stop - 1) {
        stop = find_function(pk_buffer_str(bytes), searched);
        if (stop < bytes->size || from + bytes->size == in->size) break;
        if (!append_bytes(in, from + bytes->size, bytes->size - own_size, bytes, &piece->err)) return false;
    }
    if (stop > start && bytes->bytes[stop - 1] != '\n') bytes->bytes[stop++] = '\n';
    *text = (struct pk_str){(const char *)bytes->bytes + start, stop - start};
    *origin = from + start;
    return true;
}

static bool parse_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    const struct pk_sample_input *input = piece->input;
    struct pk_str text;
    uint64_t origin;
    bool is_first = piece->begin == 0;
    if (!fetch_piece(&input->in, piece, is_first, &worker->bytes, &text, &origin)) return false;
    struct parser parser = {input->stage, input->discriminator_mask, piece, worker, .line = text};
    bool ok = check_characters(&parser, text) && parse_lines(&parser, text, input->has_contexts);
    if (ok) ok = find_contexts(&parser, text.ptr + text.len);
    if (!ok) piece->err.offset = origin + (uint64_t)(parser.line.ptr - text.ptr);
    pk_vec_deinit(&parser.stack);
    pk_vec_deinit(&parser.titles);
    return ok;
}

/* Turns the offset of a parser's error into a line number. */
static bool fail_at_line(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    const struct pk_input *in = &piece->input->in;
    struct pk_error *err = &piece->err;
    if (err->code != PK_ERR_MALFORMED && err->code != PK_ERR_LIMIT) return false;
    uint64_t line = 1;
    bool is_unended = true;
    for (uint64_t at = 0; at < in->size && is_unended; at += PK_SAMPLE_PIECE_BYTES) {
        worker->bytes.size = 0;
        if (!append_bytes(in, at, PK_SAMPLE_PIECE_BYTES, &worker->bytes, err)) return false;
        const uint8_t *bytes = worker->bytes.bytes;
        for (size_t i = 0; i < worker->bytes.size && is_unended; i++) {
            is_unended = bytes[i] != '\n' || at + i < err->offset;
            line += bytes[i] == '\n' && is_unended;
        }
    }
    const struct pk_error cause = *err;
    return pk_fail_line(err, cause.code, line, "%s%s", cause.message, is_unended ? PK_UNENDED_LINE_HINT : "");
}

/* Looks at the first line that is neither blank nor a comment. */
static bool find_kind(struct pk_sample_input *input, struct pk_error *err) {
    struct pk_input *in = &input->in;
    for (uint64_t size = FIRST_OVERRUN_BYTES;; size *= 2) {
        struct pk_str head = {.len = PK_MIN(in->size, size)}, line = {0};
        head.ptr = (const char *)pk_input_view(in, 0, head.len, "the text", err);
        if (!head.ptr) return false;
        struct pk_lines lines;
        if (!pk_lines_init(&lines, head, err)) return false;
        bool is_found = pk_lines_next_entry(&lines, &line);
        input->has_contexts = is_found && line.ptr[0] == '[';
        if (lines.rest.len || head.len == in->size) return true; // else the line may go on after the head
    }
}

static bool survey(struct pk_sample_input *input, struct pk_error *err) {
    uint64_t size = input->in.size;
    if (!find_kind(input, err)) return false;
    for (uint64_t at = 0; at < size; at += PK_SAMPLE_PIECE_BYTES)
        if (!pk_sample_cut_piece(input, NULL, at, PK_MIN(at + PK_SAMPLE_PIECE_BYTES, size), err))
            return false;
    return true;
}

const struct pk_sample_reader pk_sample_text_reader = {
    .survey = survey, .parse = parse_piece, .recover = fail_at_line};
