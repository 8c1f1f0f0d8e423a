/* Writes the text format, with llvm-profdata's comments and blank lines. */
#include "base/filetype.h"
#include "base/sort.h"
#include "base/str.h"
#include "base/utf8.h"
#include "instr/formats/text_format.h"
#include "instr/formats/writer.h"

static void put_line(struct pk_buffer *out, const char *before, uint64_t number) {
    pk_put_text(out, before);
    pk_put_decimal(out, number);
    pk_put_char(out, '\n');
}

static void write_site(struct pk_buffer *out, const struct pk_instr_site *site, unsigned kind,
                       struct pk_namer namer) {
    put_line(out, "", site->n_values);
    for (uint32_t i = 0; i < site->n_values; i++) {
        if (kind == PK_VALUE_MEMOP_SIZE) {
            pk_put_decimal(out, site->values[i].value);
        } else {
            struct pk_str name = namer.name_of(namer.context, site->values[i].value);
            pk_put_str(out, name.len ? name : PK_STR(PK_TEXT_UNKNOWN_TARGET));
        }
        put_line(out, ":", site->values[i].count);
    }
}

static void write_extras(struct pk_buffer *out, const struct pk_instr_extras *extras, struct pk_namer namer) {
    static const char *const kind_comments[PK_VALUE_KINDS] = {
        "# ValueKind = IPVK_IndirectCallTarget:\n",
        "# ValueKind = IPVK_MemOPSize:\n",
        "# ValueKind = IPVK_VTableTarget:\n",
    };
    if (extras->bitmap_size) {
        put_line(out, "# Num Bitmap Bytes:\n$", extras->bitmap_size);
        pk_put_text(out, "# Bitmap Byte Values:\n");
        for (uint32_t i = 0; i < extras->bitmap_size; i++) pk_printf(out, "0x%x\n", extras->bitmap[i]);
        pk_put_char(out, '\n');
    }
    unsigned n_kinds = 0;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) n_kinds += extras->n_sites[kind] > 0;
    if (n_kinds) put_line(out, "# Num Value Kinds:\n", n_kinds);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        if (extras->n_sites[kind] == 0) continue;
        put_line(out, kind_comments[kind], kind);
        put_line(out, "# NumValueSites:\n", extras->n_sites[kind]);
        for (uint32_t i = 0; i < extras->n_sites[kind]; i++)
            write_site(out, &extras->sites[kind][i], kind, namer);
    }
}

void pk_instr_text_write_record(struct pk_buffer *out, const struct pk_instr_record *record,
                                struct pk_namer namer) {
    pk_put_str(out, record->name);
    put_line(out, "\n# Func Hash:\n", record->hash);
    put_line(out, "# Num Counters:\n", record->n_counters);
    pk_put_text(out, "# Counter Values:\n");
    for (uint32_t i = 0; i < record->n_counters; i++) put_line(out, "", record->counters[i]);
    if (record->extras) write_extras(out, record->extras, namer);
    pk_put_char(out, '\n');
}

/* Text names a target only if an indexed file with the same options would. */
struct written_names {
    const struct pk_instr_writer *writer;
    struct pk_map functions;
};

static struct pk_str written_name(const void *context, uint64_t hash) {
    const struct written_names *names = context;
    const struct pk_instr_writer *w = names->writer;
    bool is_written = pk_map_get(&names->functions, hash) ||
                      (w->opts->keep_vtable_names && pk_map_get(&w->profile->vtables_by_hash, hash));
    return is_written ? pk_instr_name_of(w->profile, hash) : PK_STR("");
}

static void write_traces(struct pk_buffer *out, const struct pk_instr_traces *traces, struct pk_namer namer) {
    put_line(out, ":temporal_prof_traces\n# Num Temporal Profile Traces:\n", traces->kept.count);
    put_line(out, "# Temporal Profile Trace Stream Size:\n", traces->n_seen);
    for (size_t t = 0; t < traces->kept.count; t++) {
        const struct pk_instr_trace *trace = &traces->kept.items[t];
        put_line(out, "# Weight:\n", trace->weight);
        for (size_t i = 0; i < trace->length; i++) {
            pk_put_str(out, namer.name_of(namer.context, trace->name_hashes[i]));
            pk_put_char(out, ',');
        }
        pk_put_char(out, '\n');
    }
    pk_put_char(out, '\n');
}

static void write_header(const struct pk_instr_writer *w, struct pk_namer namer) {
    uint64_t flags = w->profile->flags;
    unsigned release = w->opts->llvm_release ? w->opts->llvm_release : PK_LLVM_NEWEST;
    if (flags & PK_INSTR_CONTEXT_SENSITIVE)
        pk_put_text(w->out, "# CSIR level Instrumentation Flag\n:csir\n");
    else if (flags & PK_INSTR_IR)
        pk_put_text(w->out, "# IR level Instrumentation Flag\n:ir\n");
    if (flags & PK_INSTR_ENTRY_FIRST)
        pk_put_text(w->out, "# Always instrument the function entry block\n:entry_first\n");
    if (flags & PK_INSTR_LOOP_ENTRIES)
        pk_put_text(w->out, "# Always instrument the loop entry blocks\n:instrument_loop_entries\n");
    if (flags & PK_INSTR_BYTE_COVERAGE && release >= 18)
        pk_put_text(w->out, "# Instrument block coverage\n:single_byte_coverage\n");
    if (flags & PK_INSTR_TEMPORAL && release >= 17) write_traces(w->out, &w->profile->traces, namer);
}

static bool rank_by_name(const struct pk_instr_writer *w, uint32_t *order) {
    struct pk_str *names = calloc(w->heads.count + 1, sizeof *names);
    for (size_t i = 0; names && i < w->heads.count; i++) names[i] = w->heads.items[i]->name;
    bool ok = names && pk_sort_strings(names, w->heads.count, order);
    free(names);
    return ok;
}

static bool refuse_name(struct pk_str name, struct pk_error *err) {
    return pk_fail(err, PK_ERR_UNSUPPORTED, "text cannot hold the name '%s'; write an indexed profile",
                   pk_excerpt(name).text);
}

static bool can_start_line(struct pk_str name) {
    return name.len && name.ptr[0] != '#' && name.ptr[0] != ' ' && !pk_has_bom(name) &&
           pk_filetype_is_printable(name);
}

/* Text has no quoting, so a name could be read as part of the header or of the record before it. */
static bool can_start_record(struct pk_str name, bool is_first) {
    if (!can_start_line(name) || name.ptr[name.len - 1] == ' ') return false;
    if (is_first) return name.ptr[0] != ':' && !pk_filetype_misleads(name);
    uint64_t number;
    if (name.ptr[0] != '$') return !pk_str_to_u64(name, 10, &number);
    struct pk_str bitmap_size = pk_str_trim(pk_str_slice(name, 1, name.len));
    return bitmap_size.len && !pk_is_digit(bitmap_size.ptr[0]);
}

static bool check_names(const struct pk_instr_writer *w, const uint32_t *order, struct pk_namer namer,
                        struct pk_error *err) {
    for (size_t i = 0; i < w->heads.count; i++) {
        struct pk_str name = w->heads.items[order[i]]->name;
        if (!can_start_record(name, i == 0)) return refuse_name(name, err);
    }
    const struct pk_interner *vtables = &w->profile->vtable_names;
    for (size_t i = 0; w->opts->keep_vtable_names && i < vtables->strings.count; i++)
        if (!can_start_line(vtables->strings.items[i])) return refuse_name(vtables->strings.items[i], err);
    for (size_t t = 0; t < w->profile->traces.kept.count; t++) {
        const struct pk_instr_trace *trace = &w->profile->traces.kept.items[t];
        for (size_t i = 0; i < trace->length; i++) {
            struct pk_str name = namer.name_of(namer.context, trace->name_hashes[i]);
            if (pk_str_contains(name, PK_STR(","))) return refuse_name(name, err);
        }
    }
    return true;
}

/* `order` has room for an index for each name. */
static bool write_profile(struct written_names *names, uint32_t *order, struct pk_error *err) {
    const struct pk_instr_writer *w = names->writer;
    struct pk_namer namer = {written_name, names};
    if (!rank_by_name(w, order)) return pk_fail_nomem(err);
    if (!pk_map_reserve(&names->functions, w->heads.count)) return pk_fail_nomem(err);
    for (size_t i = 0; i < w->heads.count; i++)
        pk_map_put(&names->functions, w->heads.items[i]->name_hash, 1);
    if (!check_names(w, order, namer, err)) return false;

    write_header(w, namer);
    for (size_t i = 0; i < w->heads.count; i++)
        for (const struct pk_instr_record *record = w->heads.items[order[i]]; record;
             record = pk_record_next(w->profile, record))
            pk_instr_text_write_record(w->out, record, namer);
    return true;
}

bool pk_instr_text_write(const struct pk_instr_writer *w, struct pk_error *err) {
    uint32_t *order = calloc(w->heads.count + 1, sizeof *order);
    if (!order) return pk_fail_nomem(err);
    struct written_names names = {.writer = w};
    bool ok = write_profile(&names, order, err);
    pk_map_deinit(&names.functions);
    free(order);
    return ok;
}
