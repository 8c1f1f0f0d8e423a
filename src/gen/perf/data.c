/* perf.data as a container: the headers of its file and pipe forms, which format.h describes. */
#include "gen/perf/data.h"

#include "gen/perf/directory.h"
#include "gen/perf/format.h"
#include "gen/perf/source.h"

struct data_reader {
    struct pk_stream *stream;
    const char *directory;
    struct pk_perf_records records;
    struct pk_perf_order order;
    uint64_t end;    /* of the records */
    bool ends_early; /* the header says that the recorder did not finish, or the features are cut */
    struct pk_error early_end;
    struct pk_error *err;
};

struct section {
    uint64_t offset, size;
};

static struct section section_at(const uint8_t *bytes) {
    return (struct section){pk_load_le64(bytes), pk_load_le64(bytes + 8)};
}

/* The caller frees its bytes. */
static struct pk_cursor copy_section(struct data_reader *r, struct section section, const char *what,
                                     struct pk_error *err) {
    const uint8_t *bytes = pk_stream_copy(r->stream, section.offset, section.size, what, err);
    struct pk_cursor c = pk_cursor_over(bytes, bytes ? section.size : 0, err);
    c.origin = section.offset;
    c.container = what;
    c.failed = !bytes;
    return c;
}

static bool read_event(struct data_reader *r, struct pk_cursor *table, uint64_t entry_size) {
    struct pk_cursor attributes = pk_cursor_part(table, entry_size - PK_PERF_SECTION_BYTES, "an event");
    const uint8_t *place = pk_cursor_take(table, 1, PK_PERF_SECTION_BYTES, "an event");
    if (!place) return false;
    struct pk_cursor ids = copy_section(r, section_at(place), "an event's ids", r->err);
    bool ok = !ids.failed && pk_perf_add_event(&r->records, attributes, ids);
    free((void *)ids.bytes);
    return ok;
}

static bool read_events(struct data_reader *r, struct section section, uint64_t entry_size) {
    struct pk_cursor table = copy_section(r, section, "the table of events", r->err);
    bool ok = !table.failed;
    while (ok && pk_cursor_left(&table)) ok = read_event(r, &table, entry_size);
    free((void *)table.bytes);
    return ok;
}

/* Each feature that the header has a bit for has a row in a table after the records. */
static bool read_build_ids(struct data_reader *r, uint64_t features, struct pk_error *err) {
    uint64_t row_offset = r->end + (features & PK_PERF_FEATURE_TRACING_DATA ? PK_PERF_SECTION_BYTES : 0);
    uint8_t *row = pk_stream_copy(r->stream, row_offset, PK_PERF_SECTION_BYTES, "its build ids", err);
    if (!row) return false;
    struct pk_cursor c = copy_section(r, section_at(row), "its build ids", err);
    free(row);
    while (!c.failed && pk_cursor_left(&c) >= PK_PERF_RECORD_HEADER_BYTES) {
        struct pk_perf_record record = {c.bytes + c.pos, pk_cursor_offset(&c)};
        size_t size = pk_perf_record_size(record.bytes);
        if (size < PK_PERF_RECORD_HEADER_BYTES)
            pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: a build id's record is too short");
        if (!pk_cursor_take(&c, size, 1, "a build id")) break;
        c.failed = !pk_perf_apply_build_id(&r->records, record, err);
    }
    free((void *)c.bytes);
    return !c.failed;
}

static bool read_file_header(struct data_reader *r) {
    if (!pk_stream_need(r->stream, PK_PERF_FILE_HEADER_BYTES, "its header", r->err)) return false;
    const uint8_t *header = r->stream->next;
    uint64_t event_size = pk_load_le64(header + 16), features = pk_load_le64(header + 72);
    struct section events = section_at(header + 24), data = section_at(header + 40);
    if ((features & PK_PERF_FEATURE_DIRECTORY) && !r->directory)
        return pk_fail(
            r->err, PK_ERR_UNSUPPORTED,
            "only one file of a recording by 'perf record --threads'; give the directory that holds it");
    if (__builtin_add_overflow(data.offset, data.size, &r->end) || data.offset < PK_PERF_FILE_HEADER_BYTES)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, 40, "damaged: the place of the records is impossible");
    if (!read_events(r, events, event_size)) return false;

    if (data.size == 0) { // perf fills it in last
        r->end = PK_PERF_UNKNOWN_END;
        r->ends_early = true;
        pk_error_set(&r->early_end, PK_ERR_TRUNCATED, "truncated: the recorder did not finish it");
    } else if (r->stream->is_file && (features & PK_PERF_FEATURE_BUILD_ID)) {
        r->ends_early = !read_build_ids(r, features, &r->early_end);
    }
    return pk_stream_skip(r->stream, data.offset, "its header", r->err);
}

static bool read_header(struct data_reader *r) {
    if (!pk_stream_need(r->stream, PK_PERF_PIPE_HEADER_BYTES, "its header", r->err)) return false;
    if (pk_load_le64(r->stream->next + 8) != PK_PERF_PIPE_HEADER_BYTES) return read_file_header(r);
    pk_stream_consume(r->stream, PK_PERF_PIPE_HEADER_BYTES);
    r->end = PK_PERF_UNKNOWN_END;
    return true;
}

static bool read_records(struct data_reader *r, struct pk_perf_source *source) {
    for (;;) {
        struct pk_perf_record record;
        if (!pk_perf_source_next(source, &record, r->err)) return false;
        if (!record.bytes) return true;
        if (!pk_perf_order_add(&r->order, record, r->err)) return false;
    }
}

static bool read_recording(struct data_reader *r) {
    if (!read_header(r)) return false;
    struct pk_perf_source source = {.stream = r->stream, .end = r->end};
    bool ok = read_records(r, &source);
    pk_perf_source_deinit(&source);
    if (!ok) return false;
    if (r->directory && !pk_perf_read_directory(r->directory, &r->order, r->stream->meter, r->err))
        return false;
    if (r->ends_early) *r->err = r->early_end;
    return !r->ends_early;
}

bool pk_perf_read_data(struct pk_perf_tracker *tracker, struct pk_stream *stream, const char *directory,
                       struct pk_error *err) {
    struct data_reader r = {
        .stream = stream, .directory = directory, .records = {.tracker = tracker}, .err = err};
    r.order.records = &r.records;
    bool ok = read_recording(&r);

    // Records that are still waiting came before any damage, so their own failure would be the earlier one.
    struct pk_error earlier;
    if (!pk_perf_order_finish(&r.order, &earlier)) {
        *err = earlier;
        ok = false;
    }
    pk_perf_order_deinit(&r.order);
    pk_perf_records_deinit(&r.records);
    return ok;
}
