/* Reads the header, the summary, and the table of names; binary.h has their layout. The names
 * are looked up in the profile once, so that functions need only index an array. */
#include "sample/formats/binary.h"

enum {
    NAMES_AHEAD = 16
};

void pk_sample_bad_index(struct pk_cursor *c, uint64_t index, size_t n, const char *what) {
    pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: %s is entry %s of a table that has %s", what,
                        pk_grouped(index).text, pk_grouped(n).text);
}

void pk_sample_cursor_nomem(struct pk_cursor *c) {
    pk_cursor_set_error(c, PK_ERR_NOMEM, "out of memory");
}

void pk_sample_unknown_layout(struct pk_cursor *c, const char *what) {
    pk_cursor_set_error(c, PK_ERR_UNSUPPORTED,
                        "%s; if a newer LLVM wrote the file, convert it to text with that release", what);
}

size_t pk_sample_read_length(struct pk_cursor *c, const char *what) {
    uint64_t n = pk_cursor_uleb(c, what);
    if (n > pk_cursor_left(c)) pk_cursor_overrun(c, n, 1, what);
    if (n > INT32_MAX / 2) pk_cursor_set_error(c, PK_ERR_LIMIT, "%s are more than 2^30", what);
    return c->failed ? 0 : (size_t)n;
}

void pk_sample_read_header(struct pk_cursor *c) {
    pk_cursor_uleb(c, "the signature");
    uint64_t version = pk_cursor_uleb(c, "the version");
    if (version < PK_SAMPLE_VERSION || version > PK_SAMPLE_NEWEST_VERSION)
        pk_cursor_set_error(c, PK_ERR_UNSUPPORTED,
                            "the format's version is %" PRIu64
                            ", and profkit reads only %d and %d; convert the "
                            "file to text with the tool that wrote it",
                            version, PK_SAMPLE_VERSION, PK_SAMPLE_NEWEST_VERSION);
}

void pk_sample_read_summary(struct pk_cursor *c, struct pk_sample_file *file) {
    const char *what = "the summary";
    struct pk_sample_summary *summary = &file->summary;
    summary->total = pk_cursor_uleb(c, what);
    summary->max_count = pk_cursor_uleb(c, what);
    summary->max_head = pk_cursor_uleb(c, what);
    summary->n_counts = pk_cursor_uleb(c, what);
    summary->n_functions = pk_cursor_uleb(c, what);
    size_t n_cutoffs = pk_sample_read_length(c, what);
    if (n_cutoffs > PK_SAMPLE_MAX_CUTOFFS)
        pk_cursor_set_error(c, PK_ERR_LIMIT, "the summary has %zu cutoffs; the limit is %d", n_cutoffs,
                            PK_SAMPLE_MAX_CUTOFFS);
    for (summary->n_cutoffs = 0; !c->failed && summary->n_cutoffs < n_cutoffs; summary->n_cutoffs++) {
        struct pk_cutoff *entry = &summary->cutoffs[summary->n_cutoffs];
        entry->cutoff = pk_cursor_uleb(c, what);
        entry->min_count = pk_cursor_uleb(c, what);
        entry->n_counts = pk_cursor_uleb(c, what);
    }
    file->has_summary = !c->failed;
}

uint32_t pk_sample_table_number(const struct pk_sample_tables *tables, size_t index) {
    struct pk_sample_stage *stage = tables->input->stage;
    uint32_t *number = &tables->numbers[index];
    if (*number != PK_NO_ID) return *number;
    if (!tables->texts) return *number = pk_sample_learn_md5(stage, tables->prints[index].high);
    struct pk_str text = tables->texts[index];
    struct pk_fingerprint print = tables->prints ? tables->prints[index] : pk_fingerprint_of(text);
    return *number = pk_sample_learn_name(stage, (struct pk_sample_spelled){print, text});
}

bool pk_sample_learn_names(const struct pk_sample_tables *tables, struct pk_error *err) {
    struct pk_sample_stage *stage = tables->input->stage;
    if (pk_sample_is_selecting(stage)) return true;
    if (!pk_fingerprint_reserve(&stage->name_numbers, tables->n_names)) return pk_fail_nomem(err);
    for (size_t i = 0; i < tables->n_names; i++) {
        if (tables->numbers[i] != PK_NO_ID) continue;
        if (i + NAMES_AHEAD < tables->n_names)
            pk_fingerprint_prefetch(&stage->name_numbers, tables->prints[i + NAMES_AHEAD]);
        if (pk_sample_table_number(tables, i) == PK_NO_ID) return pk_fail_nomem(err);
    }
    return true;
}

static size_t read_indexed_length(struct pk_cursor *c, const char *what) {
    size_t n_names = 0;
    for (int span = 0; span < 3; span++) n_names += pk_sample_read_length(c, what);
    if (pk_cursor_left(c) != n_names * sizeof(uint64_t))
        pk_sample_unknown_layout(c, "the three counts of MD5s do not fit the size of the section");
    return c->failed ? 0 : n_names;
}

static void read_name(struct pk_cursor *c, enum pk_name_encoding encoding, struct pk_sample_tables *tables,
                      size_t index) {
    const char *what = "the names";
    if (encoding == PK_NAMES_AS_TEXT) {
        tables->texts[index] = pk_cursor_cstring(c, what);
        if (tables->prints) tables->prints[index] = pk_fingerprint_of(tables->texts[index]);
        return;
    }
    uint64_t md5 = encoding == PK_NAMES_AS_ULEB_MD5 ? pk_cursor_uleb(c, what) : pk_cursor_u64(c, what);
    tables->prints[index] = pk_fingerprint_of_md5(md5);
}

void pk_sample_read_names(struct pk_cursor *c, enum pk_name_encoding encoding,
                          struct pk_sample_tables *tables) {
    const char *what = "the names";
    struct pk_sample_input *input = tables->input;
    size_t n_names =
        encoding == PK_NAMES_AS_INDEXED_MD5 ? read_indexed_length(c, what) : pk_sample_read_length(c, what);
    // Few of the names are needed while functions are selected, so they are added as they are met.
    bool is_lazy = pk_sample_is_selecting(input->stage);
    bool has_texts = encoding == PK_NAMES_AS_TEXT, has_prints = !has_texts || !is_lazy;
    input->parses_in_turn = is_lazy;
    tables->n_names = 0;
    tables->has_base = NULL;
    tables->texts = has_texts ? pk_arena_array(&input->tables, struct pk_str, n_names) : NULL;
    tables->prints = has_prints ? pk_arena_array(&input->tables, struct pk_fingerprint, n_names) : NULL;
    tables->numbers = pk_arena_array(&input->tables, uint32_t, n_names);
    if (!tables->numbers || (has_texts && !tables->texts) || (has_prints && !tables->prints)) {
        pk_sample_cursor_nomem(c);
        return;
    }
    for (size_t i = 0; i < n_names && !c->failed; i++) read_name(c, encoding, tables, i);
    if (c->failed) return;
    tables->n_names = n_names;
    if (is_lazy)
        memset(tables->numbers, 0xff, n_names * sizeof *tables->numbers);
    else
        pk_fingerprint_find_all(&input->stage->name_numbers, tables->prints, n_names, tables->numbers);
}

bool pk_sample_is_wanted_name(const struct pk_sample_tables *tables, size_t index) {
    const struct pk_sample_stage *stage = tables->input->stage;
    return tables->texts ? pk_sample_is_wanted(stage, tables->texts[index])
                         : pk_sample_is_wanted_md5(stage, tables->prints[index].high);
}

bool pk_sample_table_is_wanted(const struct pk_sample_tables *tables, size_t index) {
    return tables->has_contexts ? tables->contexts[index] != 0 : pk_sample_is_wanted_name(tables, index);
}
