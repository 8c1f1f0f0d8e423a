/* Reads GCC's AutoFDO format, which gcc.h describes. */
#include "sample/copies.h"
#include "sample/formats/binary.h"
#include "sample/formats/gcc.h"

struct reader {
    struct pk_cursor c;
    struct pk_sample_input *input;
    struct pk_sample_worker *worker;
    uint32_t version;
    bool has_copies;
    size_t n_names;
    uint32_t *numbers;
    uint64_t *first_times; /* by index; they go to the profile once the file has proved sound */
    bool *has_samples;     /* by index: a function of that name with samples was read */
};

static bool out_of_memory(struct reader *reader) {
    pk_sample_cursor_nomem(&reader->c);
    return false;
}

static void read_tag(struct pk_cursor *c, uint32_t tag, const char *what) {
    if (pk_cursor_u32(c, what) != tag)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: expected the tag of %s", what);
}

static struct pk_str read_string(struct reader *reader) {
    uint32_t length = pk_cursor_u32(&reader->c, "a name");
    size_t unit = pk_gcov_pads_strings(reader->version) ? sizeof(uint32_t) : 1;
    const char *bytes = (const char *)pk_cursor_take(&reader->c, length, unit, "a name");
    return bytes ? (struct pk_str){bytes, strnlen(bytes, length * unit)} : PK_STR("");
}

static void skip_summary(struct pk_cursor *c) {
    const char *what = "the summary";
    read_tag(c, PK_GCOV_TAG_SUMMARY, what);
    pk_cursor_take(c, 5, sizeof(uint64_t), what);
    pk_cursor_take(c, pk_cursor_u64(c, what), sizeof(uint32_t) + 2 * sizeof(uint64_t), what);
}

/* The length of a table whose entries take a word at least. */
static uint32_t read_length(struct pk_cursor *c, const char *what) {
    uint32_t length = pk_cursor_u32(c, what);
    if (length > pk_cursor_left(c) / sizeof(uint32_t)) pk_cursor_overrun(c, length, sizeof(uint32_t), what);
    return c->failed ? 0 : length;
}

static bool read_names(struct reader *reader) {
    struct pk_cursor *c = &reader->c;
    struct pk_arena *arena = &reader->input->tables;
    const char *what = "the names";
    bool has_files = pk_gcov_has_files(reader->version);
    read_tag(c, PK_GCOV_TAG_NAMES, what);
    pk_cursor_u32(c, what);
    uint32_t n_files = has_files ? read_length(c, what) : 0;
    struct pk_str *files = pk_arena_array(arena, struct pk_str, n_files);
    if (!files) return out_of_memory(reader);
    for (uint32_t i = 0; i < n_files; i++) files[i] = read_string(reader);

    reader->n_names = read_length(c, what);
    reader->numbers = pk_arena_array(arena, uint32_t, reader->n_names);
    reader->first_times = pk_arena_array(arena, uint64_t, reader->n_names);
    reader->has_samples = pk_arena_array(arena, bool, reader->n_names);
    if (!reader->numbers || !reader->first_times || !reader->has_samples) return out_of_memory(reader);
    for (size_t i = 0; i < reader->n_names; i++) {
        struct pk_str name = read_string(reader);
        uint32_t file = has_files ? pk_cursor_u32(c, what) : PK_GCOV_NO_FILE;
        if (file != PK_GCOV_NO_FILE && file >= n_files)
            pk_sample_bad_index(c, file, n_files, "a name's file");
        if (c->failed) return false;
        reader->numbers[i] = pk_sample_intern_in_file(reader->input->stage->profile, name,
                                                      file < n_files ? files[file] : PK_STR(""));
        if (reader->numbers[i] == PK_NO_ID) return out_of_memory(reader);
    }
    return !c->failed;
}

static bool check_index(struct reader *reader, uint64_t index, const char *what) {
    if (index >= reader->n_names) pk_sample_bad_index(&reader->c, index, reader->n_names, what);
    return !reader->c.failed;
}

static uint64_t read_site(struct reader *reader) {
    uint32_t word = pk_cursor_u32(&reader->c, "a location");
    return pk_sample_site(word >> 16, word & PK_GCOV_MAX_FIELD & reader->input->discriminator_mask);
}

static void add_to_total(struct reader *reader, pk_sample_function *function, uint64_t count) {
    bool overflowed = false;
    function->total = pk_add_saturating(function->total, count, &overflowed);
    if (overflowed) reader->worker->next.mishaps |= PK_SAMPLE_OVERFLOWED;
}

static bool read_line(struct reader *reader, pk_sample_function *function) {
    struct pk_cursor *c = &reader->c;
    uint64_t site = read_site(reader);
    uint32_t n_targets = pk_cursor_u32(c, "a line");
    uint64_t count = pk_cursor_u64(c, "a line");
    add_to_total(reader, function, count);
    if (!pk_sample_push_count(reader->worker, PK_SAMPLE_LINES, site, 0, count)) return out_of_memory(reader);
    for (; n_targets; n_targets--) {
        if (pk_cursor_u32(c, "a target") != PK_GCOV_CALL_TARGET)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a histogram is not of call targets");
        uint64_t index = pk_cursor_u64(c, "a target");
        count = pk_cursor_u64(c, "a target");
        if (!check_index(reader, index, "a target's name")) return false;
        if (!pk_sample_push_count(reader->worker, PK_SAMPLE_TARGETS, site, reader->numbers[index], count))
            return out_of_memory(reader);
    }
    return !c->failed;
}

static bool read_instance(struct reader *reader, uint32_t level, pk_sample_function **result,
                          uint32_t *index) {
    struct pk_cursor *c = &reader->c;
    if (!pk_sample_check_depth(c, level + 1)) return false;
    *index = pk_cursor_u32(c, "a function");
    uint32_t n_lines = pk_cursor_u32(c, "a function"), n_inlinees = pk_cursor_u32(c, "a function");
    if (!check_index(reader, *index, "a function's name")) return false;
    struct pk_sample_marks marks;
    pk_sample_function *function = *result = pk_sample_open_function(reader->worker, level, &marks);
    if (!function) return out_of_memory(reader);
    function->name = reader->numbers[*index];
    for (; n_lines; n_lines--)
        if (!read_line(reader, function)) return false;
    for (; n_inlinees; n_inlinees--) {
        uint64_t site = read_site(reader);
        pk_sample_function *inlinee;
        uint32_t inlinee_index;
        if (!read_instance(reader, level + 1, &inlinee, &inlinee_index)) return false;
        add_to_total(reader, function, inlinee->total);
        if (!pk_sample_push_inlinee(reader->worker, site, inlinee)) return out_of_memory(reader);
    }
    return pk_sample_close_function(reader->worker, function, &marks) || out_of_memory(reader);
}

static bool read_function(struct reader *reader, struct pk_sample_piece *piece) {
    uint64_t head = pk_cursor_u64(&reader->c, "a head count");
    uint64_t time = pk_gcov_has_files(reader->version) ? pk_cursor_u64(&reader->c, "a time stamp") : 0;
    pk_sample_function *function;
    uint32_t index;
    if (!read_instance(reader, 0, &function, &index)) return false;
    // A function with aliases is written once for each, with the same body.
    if (reader->has_samples[index]) *function = (pk_sample_function){.name = function->name};
    reader->has_samples[index] |= function->total > 0;
    function->head = head;
    if (reader->has_copies) pk_sample_mark_copies(function);
    if (!reader->first_times[index]) reader->first_times[index] = time;
    return pk_sample_emit(piece, reader->worker, function) || out_of_memory(reader);
}

static bool parse_functions(struct pk_sample_piece *piece, struct pk_sample_worker *worker) {
    struct reader *reader = piece->input->state;
    struct pk_cursor *c = &reader->c;
    const char *what = "the functions";
    c->err = &piece->err;
    reader->worker = worker;
    read_tag(c, PK_GCOV_TAG_FUNCTIONS, what);
    pk_cursor_u32(c, what);
    for (uint32_t n = pk_cursor_u32(c, what); n; n--)
        if (!read_function(reader, piece)) return false;
    return !c->failed;
}

static bool survey(struct pk_sample_input *input, struct pk_error *err) {
    struct pk_str bytes;
    if (!pk_input_all(&input->in, &bytes, err)) return false;
    struct reader *reader = input->state = pk_arena_array(&input->tables, struct reader, 1);
    if (!reader) return pk_fail_nomem(err);
    *reader = (struct reader){.c = pk_cursor_over(bytes.ptr, bytes.len, err), .input = input};
    pk_cursor_u32(&reader->c, "the header");
    reader->version = input->file.gcov_version = pk_cursor_u32(&reader->c, "the header");
    reader->has_copies = pk_cursor_u32(&reader->c, "the header") == PK_GCOV_STAMP_COPIES;
    if (pk_gcov_has_files(reader->version)) skip_summary(&reader->c);
    if (reader->c.failed) return false;
    return pk_sample_cut_piece(input, NULL, 0, 0, err);
}

static bool learn(struct pk_sample_input *input, struct pk_error *err) {
    struct reader *reader = input->state;
    reader->c.err = err;
    return read_names(reader);
}

static bool note_times(struct pk_sample_input *input, struct pk_error *err) {
    const struct reader *reader = input->state;
    for (size_t i = 0; i < reader->n_names; i++)
        if (!pk_sample_note_time(input->stage->profile, reader->numbers[i], reader->first_times[i]))
            return pk_fail_nomem(err);
    return true;
}

const struct pk_sample_reader pk_sample_gcc_reader = {
    .survey = survey, .learn = learn, .parse = parse_functions, .settle = note_times};
