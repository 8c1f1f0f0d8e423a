/* Reads the text format. */
#include "base/lines.h"
#include "instr/formats/read.h"
#include "instr/formats/text_format.h"

static const struct directive {
    const char *word;
    uint64_t sets, clears;
} directives[] = {
    {":fe", 0, 0},
    {":ir", PK_INSTR_IR, 0},
    {":csir", PK_INSTR_IR | PK_INSTR_CONTEXT_SENSITIVE, 0},
    {":entry_first", PK_INSTR_ENTRY_FIRST, 0},
    {":not_entry_first", 0, PK_INSTR_ENTRY_FIRST},
    {":instrument_loop_entries", PK_INSTR_LOOP_ENTRIES, 0},
    {":single_byte_coverage", PK_INSTR_BYTE_COVERAGE, 0},
    {":temporal_prof_traces", PK_INSTR_TEMPORAL, 0},
};

enum {
    ANY_RADIX = 0,
    DECIMAL = 10,
};

struct reader {
    struct pk_instr_file *file;
    struct pk_lines lines;
    struct pk_str line; /* the next to parse; empty at the end */
    struct pk_error *err;
};

static void advance(struct reader *r) {
    if (!pk_lines_next_entry(&r->lines, &r->line)) r->line = PK_STR("");
}

static bool expected(const struct reader *r, const char *what) {
    if (r->line.len == 0)
        return pk_fail_line(r->err, PK_ERR_TRUNCATED, r->lines.number,
                            "truncated: the file ends where %s should be", what);
    bool at_start = r->file->records.count == 0 && r->file->flags == 0;
    bool is_unended = r->lines.rest.len == 0 && r->lines.rest.ptr[-1] != '\n';
    return pk_fail_line(r->err, PK_ERR_MALFORMED, r->lines.number, "expected %s, found '%s'%s", what,
                        pk_excerpt(r->line).text,
                        is_unended ? PK_UNENDED_LINE_HINT
                        : at_start ? "; is this file a profile?"
                                   : "");
}

static bool take_number(struct reader *r, unsigned radix, uint64_t max, const char *what, uint64_t *number) {
    if (!pk_str_to_u64(r->line, radix, number) || *number > max) return expected(r, what);
    advance(r);
    return true;
}

/* The number of some things that take at least a line each, so that it is safe to allocate them. */
static bool take_length(struct reader *r, unsigned radix, const char *what, uint32_t *length) {
    uint64_t number, line_number = r->lines.number, bytes_left = r->lines.rest.len;
    if (!take_number(r, radix, UINT32_MAX, what, &number)) return false;
    *length = (uint32_t)number;
    if (number <= bytes_left) return true;
    return pk_fail_line(r->err, PK_ERR_TRUNCATED, line_number,
                        "truncated: %s is %u, but the file ends before so many", what, *length);
}

static bool read_trace(struct reader *r) {
    struct pk_instr_trace trace = {0};
    if (!take_number(r, ANY_RADIX, UINT64_MAX, "a trace's weight", &trace.weight)) return false;
    if (r->line.len == 0) return expected(r, "a trace's names");
    size_t n_commas = 0;
    for (size_t i = 0; i < r->line.len; i++) n_commas += r->line.ptr[i] == ',';
    trace.name_hashes = pk_arena_array(&r->file->arena, uint64_t, n_commas + 1);
    if (!trace.name_hashes) return pk_fail_nomem(r->err);
    for (bool more = true; more;) {
        struct pk_str name = r->line;
        more = pk_str_cut(r->line, ',', &name, &r->line);
        if (name.len) trace.name_hashes[trace.length++] = pk_name_hash(pk_str_trim(name));
    }
    advance(r);
    return pk_vec_push(&r->file->traces.kept, trace) || pk_fail_nomem(r->err);
}

static bool read_traces(struct reader *r) {
    uint32_t n_traces;
    if (!take_length(r, ANY_RADIX, "the number of traces", &n_traces)) return false;
    if (!take_number(r, ANY_RADIX, UINT64_MAX, "the number of traces seen", &r->file->traces.n_seen))
        return false;
    for (; n_traces > 0; n_traces--)
        if (!read_trace(r)) return false;
    return true;
}

static const struct directive *find_directive(struct pk_str line) {
    for (const struct directive *d = directives; d < directives + PK_COUNT_OF(directives); d++)
        if (pk_str_equal_ignoring_case(line, pk_str_of(d->word))) return d;
    return NULL;
}

static bool read_directive(struct reader *r) {
    const struct directive *d = find_directive(r->line);
    if (!d) return expected(r, "a header line such as :ir, :csir or :fe");
    r->file->flags = (r->file->flags | d->sets) & ~d->clears;
    advance(r);
    return d->sets != PK_INSTR_TEMPORAL || read_traces(r);
}

static bool read_bitmap(struct reader *r, struct pk_instr_record *record) {
    if (!pk_str_starts_with(r->line, PK_STR("$"))) return true;
    struct pk_str number = pk_str_trim(pk_str_slice(r->line, 1, r->line.len));
    if (number.len && !pk_is_digit(number.ptr[0])) return true; // Swift's names start so too
    if (number.len) r->line = number;
    uint32_t size;
    if (!take_length(r, ANY_RADIX, "the number of bitmap bytes", &size)) return false;
    if (!pk_record_add_bitmap(record, size, &r->file->arena)) return pk_fail_nomem(r->err);
    for (uint32_t i = 0; i < size; i++) {
        uint64_t byte;
        if (!take_number(r, ANY_RADIX, UINT8_MAX, "a bitmap byte", &byte)) return false;
        record->extras->bitmap[i] = (uint8_t)byte;
    }
    return true;
}

static bool read_value(struct reader *r, unsigned kind, struct pk_instr_value *value) {
    struct pk_str text, count;
    if (!pk_str_cut_last(r->line, ':', &text, &count) || !pk_str_to_u64(count, DECIMAL, &value->count) ||
        text.len == 0)
        return expected(r, "VALUE:COUNT");
    if (kind == PK_VALUE_MEMOP_SIZE) {
        if (!pk_str_to_u64(text, DECIMAL, &value->value)) return expected(r, "SIZE:COUNT");
    } else if (!pk_str_equal(text, PK_STR(PK_TEXT_UNKNOWN_TARGET))) {
        value->value = pk_name_hash(text);
        pk_strs *names = kind == PK_VALUE_VTABLE ? &r->file->vtable_names : &r->file->target_names;
        if (!pk_vec_push(names, text)) return pk_fail_nomem(r->err);
    }
    advance(r);
    return true;
}

static bool read_sites(struct reader *r, struct pk_instr_record *record) {
    uint64_t kind, line_number = r->lines.number;
    uint32_t n_sites;
    if (!pk_str_to_u64(r->line, DECIMAL, &kind) || kind >= PK_VALUE_KINDS)
        return expected(r, "a value kind: 0, 1 or 2");
    advance(r);
    if (!take_length(r, DECIMAL, "the number of value sites", &n_sites)) return false;
    if (pk_record_site_count(record, (unsigned)kind))
        return pk_fail_line(r->err, PK_ERR_MALFORMED, line_number,
                            "the function has value kind %" PRIu64 " twice", kind);
    struct pk_instr_site *sites = pk_record_add_sites(record, (unsigned)kind, n_sites, &r->file->arena);
    if (!sites) return pk_fail_nomem(r->err);
    for (struct pk_instr_site *site = sites; site < sites + n_sites; site++) {
        if (!take_length(r, DECIMAL, "the number of a site's values", &site->n_values)) return false;
        site->values = pk_arena_array(&r->file->arena, struct pk_instr_value, site->n_values);
        if (!site->values) return pk_fail_nomem(r->err);
        for (uint32_t i = 0; i < site->n_values; i++)
            if (!read_value(r, (unsigned)kind, &site->values[i])) return false;
    }
    return true;
}

static bool read_value_kinds(struct reader *r, struct pk_instr_record *record) {
    uint64_t n_kinds;
    if (!pk_str_to_u64(r->line, DECIMAL, &n_kinds)) return true; // it is the next function's name
    if (n_kinds == 0 || n_kinds > PK_VALUE_KINDS)
        return expected(r, "the next function's name, or 1, 2 or 3 for the number of value kinds");
    advance(r);
    for (; n_kinds > 0; n_kinds--)
        if (!read_sites(r, record)) return false;
    return true;
}

static bool read_name_and_hash(struct reader *r, struct pk_instr_record *record) {
    uint64_t line_number = r->lines.number;
    *record = (struct pk_instr_record){.name = r->line, .name_hash = pk_name_hash(r->line)};
    advance(r);
    if (take_number(r, ANY_RADIX, UINT64_MAX, "a function hash", &record->hash)) return true;
    if (!find_directive(record->name)) return false;
    return pk_fail_line(r->err, PK_ERR_MALFORMED, line_number,
                        "the header line '%s' comes after a function; if profiles were joined into this "
                        "file, merge them as separate files",
                        pk_excerpt(record->name).text);
}

static bool read_record(struct reader *r) {
    struct pk_instr_record record;
    if (!read_name_and_hash(r, &record)) return false;
    uint64_t line_number = r->lines.number;
    if (!take_length(r, DECIMAL, "the number of counters", &record.n_counters)) return false;
    if (record.n_counters == 0)
        return pk_fail_line(r->err, PK_ERR_MALFORMED, line_number, "a function needs at least one counter");
    record.counters = pk_arena_array(&r->file->arena, uint64_t, record.n_counters);
    if (!record.counters) return pk_fail_nomem(r->err);
    for (uint32_t i = 0; i < record.n_counters; i++)
        if (!take_number(r, DECIMAL, UINT64_MAX, "a count", &record.counters[i])) return false;
    if (!read_bitmap(r, &record)) return false;
    if (!read_value_kinds(r, &record)) return false;
    return pk_instr_file_add(r->file, record, r->err);
}

bool pk_instr_text_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err) {
    struct reader r = {.file = file, .err = err};
    struct pk_str text;
    if (!pk_input_all(in, &text, err) || !pk_lines_init(&r.lines, text, err)) return false;
    advance(&r);
    while (pk_str_starts_with(r.line, PK_STR(":")))
        if (!read_directive(&r)) return false;
    while (r.line.len)
        if (!read_record(&r)) return false;
    return true;
}
