/* llvm-profgen's unsymbolized profile: text, in one block or in one for each context.
 *
 *     [main:3.1 @ parse]      with probes, the addresses of calls: [0x7c4 @ 0x6e0]
 *       2                     how many ranges follow
 *       6b0-6c2:17            first and last instruction in hexadecimal, and the count
 *       6d0-6d8:3
 *       1                     how many branches follow
 *       6c2->6d0:3
 */
#include "gen/unsymbolized.h"

#include "base/lines.h"
#include "base/output.h"
#include "sample/inner.h"

#define FRAME_SEPARATOR " @ "

/* The address from which those in the file count. */
static uint64_t origin_of(const pk_gen *gen) {
    if (gen->opts.absolute_addresses) return 0;
    return gen->opts.offsets_from_first_segment ? gen->program->first_page : gen->program->first_code_page;
}

struct reader {
    struct pk_counts *counts;
    struct pk_program *program;
    uint64_t origin;
    bool file_has_contexts;
    struct pk_lines lines;
    pk_stack context;
    struct pk_error *err;
};

static bool unexpected(struct reader *r, struct pk_str found, const char *wanted) {
    return pk_fail_line(r->err, PK_ERR_MALFORMED, r->lines.number, "expected %s, not '%s'", wanted,
                        pk_excerpt(found).text);
}

static bool next_line(struct reader *r, struct pk_str *line, const char *wanted) {
    if (pk_lines_next_entry(&r->lines, line)) return true;
    return pk_fail_line(r->err, PK_ERR_TRUNCATED, r->lines.number, "truncated: the file ends before %s",
                        wanted);
}

static bool parse_location(struct pk_str text, struct pk_program_frame *frame) {
    struct pk_str discriminator_text = PK_STR("0");
    pk_str_cut(text, '.', &text, &discriminator_text);
    uint64_t line, discriminator;
    if (!pk_str_to_u64(text, 10, &line) || !pk_str_to_u64(discriminator_text, 10, &discriminator))
        return false;
    frame->line = (uint32_t)line;
    frame->discriminator = (uint32_t)discriminator;
    return line <= UINT32_MAX && discriminator <= UINT32_MAX;
}

static bool read_frame(struct reader *r, struct pk_str text, bool is_last) {
    uint64_t item;
    if (r->program->uses_probes) {
        if (!pk_str_starts_with(text, PK_STR("0x")) || !pk_str_to_u64(text, 0, &item))
            return unexpected(r, text, "the address of a call, as the binary has pseudo-probes");
        return pk_vec_push(&r->context, item + r->origin) || pk_fail_nomem(r->err);
    }
    struct pk_program_frame frame = {.caller = PK_NO_ID};
    struct pk_str name = text, location;
    bool is_sound =
        is_last || (pk_str_cut_last(text, ':', &name, &location) && parse_location(location, &frame));
    if (!is_sound || name.len == 0 || pk_str_starts_with(name, PK_STR("0x")))
        return unexpected(r, text, "a frame such as main:3.1, as the binary has no pseudo-probes");
    frame.name = pk_program_intern_name(r->program, name);
    if (frame.name == PK_NO_ID) return pk_fail_nomem(r->err);
    item = pk_program_intern_frame(r->program, frame);
    if (item == PK_NO_ID) return pk_fail_nomem(r->err);
    return pk_vec_push(&r->context, item) || pk_fail_nomem(r->err);
}

static bool read_context(struct reader *r, struct pk_str line, uint32_t *context) {
    if (line.ptr[line.len - 1] != ']') return unexpected(r, line, "a context that ends in ]");
    r->context.count = 0;
    for (struct pk_str rest = pk_str_slice(line, 1, line.len - 1); rest.len;) {
        if (r->context.count == PK_SAMPLE_MAX_DEPTH - 1)
            return pk_fail_line(r->err, PK_ERR_LIMIT, r->lines.number, "the context has more than %d frames",
                                PK_SAMPLE_MAX_DEPTH - 1);
        const char *separator = memmem(rest.ptr, rest.len, FRAME_SEPARATOR, strlen(FRAME_SEPARATOR));
        size_t len = separator ? (size_t)(separator - rest.ptr) : rest.len;
        rest = (struct pk_str){rest.ptr + len, rest.len - len};
        if (!read_frame(r, (struct pk_str){rest.ptr - len, len}, !separator)) return false;
        if (separator) rest = pk_str_slice(rest, strlen(FRAME_SEPARATOR), rest.len);
    }
    *context = pk_counts_intern_context(r->counts, r->context.items, r->context.count);
    return *context != PK_NO_ID || pk_fail_nomem(r->err);
}

static bool parse_counted(struct pk_str line, bool is_branch, struct pk_counted *item) {
    struct pk_str from, to, count;
    if (!pk_str_cut(line, ':', &line, &count)) return false;
    if (!pk_str_cut(line, '-', &from, &to)) return false;
    if (pk_str_starts_with(to, PK_STR(">")) != is_branch) return false;
    if (!pk_str_to_u64(from, 16, &item->from)) return false;
    if (!pk_str_to_u64(pk_str_slice(to, is_branch, to.len), 16, &item->to)) return false;
    return pk_str_to_u64(count, 10, &item->count);
}

/* `line` is the first of the list, which says how long it is. */
static bool read_list(struct reader *r, struct pk_str line, uint32_t context, bool of_branches) {
    const char *wanted = of_branches ? "a branch such as 6c2->6d0:3" : "a range such as 6b0-6c2:17";
    uint64_t n;
    if (!pk_str_to_u64(line, 10, &n))
        return unexpected(r, line, of_branches ? "the number of branches" : "the number of ranges");
    for (; n > 0; n--) {
        struct pk_counted item = {.context = context};
        if (!next_line(r, &line, wanted)) return false;
        if (!parse_counted(line, of_branches, &item)) return unexpected(r, line, wanted);
        item.from += r->origin;
        item.to += r->origin;
        if (!of_branches && (item.from > item.to || item.to == UINT64_MAX))
            return unexpected(r, line, "a range that does not run backwards");
        if (!pk_counts_add(r->counts, of_branches ? &r->counts->branches : &r->counts->ranges, item,
                           r->err)) {
            pk_error_at_line(r->err, r->lines.number);
            return false;
        }
    }
    return true;
}

static bool read_block(struct reader *r, struct pk_str line) {
    uint32_t context = 0;
    if (r->file_has_contexts) {
        if (line.ptr[0] != '[') return unexpected(r, line, "a context in brackets");
        if (r->counts->has_contexts && !read_context(r, line, &context)) return false;
        if (!next_line(r, &line, "the number of ranges")) return false;
    }
    if (!read_list(r, line, context, false)) return false;
    if (!next_line(r, &line, "the number of branches")) return false;
    return read_list(r, line, context, true);
}

static bool read_blocks(struct reader *r, const pk_gen *gen) {
    struct pk_str line;
    if (!pk_lines_next_entry(&r->lines, &line)) return true;
    r->file_has_contexts = line.ptr[0] == '[';
    /* gcc takes no contexts, so for it their counts are added up. */
    if (!pk_counts_set_kind(r->counts, r->file_has_contexts && !gen->is_for_gcc, r->err)) return false;
    do {
        if (!pk_gen_may_go_on(gen, r->err)) return false;
        if (!read_block(r, line)) return false;
    } while (pk_lines_next_entry(&r->lines, &line));
    return true;
}

bool pk_gen_add_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err) {
    struct reader r = {.counts = &gen->counts, .program = gen->program, .origin = origin_of(gen), .err = err};
    struct pk_input in = {0};
    bool ok = pk_lines_open(&r.lines, &in, path, err);
    if (ok) ok = read_blocks(&r, gen) || pk_fail_in(err, path);
    pk_vec_deinit(&r.context);
    pk_input_deinit(&in);
    return ok;
}

struct writer {
    const struct pk_counts *counts;
    const struct pk_program *program;
    uint64_t origin;
    struct pk_buffer *out;
};

static void put_context(const struct writer *w, uint32_t context, struct pk_buffer *text) {
    size_t n;
    const uint64_t *items = pk_counts_context(w->counts, context, &n);
    for (size_t i = 0; i < n; i++) {
        if (i) pk_put_text(text, FRAME_SEPARATOR);
        if (w->program->uses_probes) {
            pk_put_text(text, "0x");
            pk_put_hex(text, items[i] - w->origin, 1);
            continue;
        }
        struct pk_program_frame frame = pk_program_frame(w->program, (uint32_t)items[i]);
        pk_put_str(text, pk_program_name(w->program, frame.name));
        if (i + 1 == n) break;
        pk_put_char(text, ':');
        pk_sample_put_site(text, pk_sample_site(frame.line, frame.discriminator));
    }
}

static void put_list(const struct writer *w, struct pk_counted_slice list, const char *arrow) {
    const char *indent = w->counts->has_contexts ? "  " : "";
    pk_printf(w->out, "%s%zu\n", indent, list.count);
    for (size_t i = 0; i < list.count; i++) {
        pk_put_text(w->out, indent);
        pk_put_hex(w->out, list.items[i].from - w->origin, 1);
        pk_put_text(w->out, arrow);
        pk_put_hex(w->out, list.items[i].to - w->origin, 1);
        pk_put_char(w->out, ':');
        pk_put_decimal(w->out, list.items[i].count);
        pk_put_char(w->out, '\n');
    }
}

static void put_block(const struct writer *w, uint32_t context, struct pk_str context_text) {
    struct pk_counted_slice ranges = pk_counted_of(&w->counts->ranges, context);
    struct pk_counted_slice branches = pk_counted_of(&w->counts->branches, context);
    if (ranges.count + branches.count == 0) return;
    if (w->counts->has_contexts) pk_printf(w->out, "[%.*s]\n", PK_STR_ARGS(context_text));
    put_list(w, ranges, "-");
    put_list(w, branches, "->");
}

/* In the order of the contexts' text. */
static bool put_blocks(const struct writer *w) {
    size_t n = w->counts->contexts.strings.count;
    struct pk_arena arena = {0};
    struct pk_buffer text = {0};
    struct pk_str *texts = pk_arena_array(&arena, struct pk_str, n);
    uint32_t *order = pk_arena_array(&arena, uint32_t, n);
    bool ok = texts && order;
    for (uint32_t context = 0; ok && context < n; context++) {
        text.size = 0;
        put_context(w, context, &text);
        texts[context] = pk_arena_copy_str(&arena, pk_buffer_str(&text));
        ok = texts[context].ptr && !text.failure;
    }
    if (ok) ok = pk_sort_strings(texts, n, order);
    for (size_t i = 0; ok && i < n; i++) put_block(w, order[i], texts[order[i]]);
    pk_buffer_deinit(&text);
    pk_arena_deinit(&arena);
    return ok;
}

bool pk_unsymbolized_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                           struct pk_error *err) {
    (void)opts;
    struct pk_output out;
    struct writer w = {&gen->counts, gen->program, origin_of(gen), &out.buf};
    bool ok = pk_output_open(&out, path, err);
    if (ok) ok = put_blocks(&w) || pk_fail_nomem(err);
    if (ok) ok = pk_gen_may_go_on(gen, err);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}
