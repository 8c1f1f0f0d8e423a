/* perf.data as a container: the headers of its two forms, and the records in them.
 *
 * The compressed records of a recording are pieces of one zstd stream, which holds more records. A record in
 * there may begin in one piece and end in the next. */
#include <zstd.h>
#include <zstd_errors.h>

#include "gen/perf/format.h"
#include "gen/perf/order.h"

enum {
    INFLATED_BYTES = 256 << 10, // several times the largest record
    /* With --call-graph dwarf, each sample has up to 64 KiB of a stack that hardly changes. Such a recording
     * shrinks over 1,000 times. */
    MAX_RATIO = 8192,
    MAX_BYTES_AT_ANY_RATIO = 256 << 20,
};

#define UNKNOWN_END UINT64_MAX

struct data_reader {
    struct pk_stream *stream;
    struct pk_perf_records records;
    struct pk_perf_order order;
    uint64_t end;    /* of the records */
    bool ends_early; /* the header says that the recorder did not finish, or the features are cut */
    struct pk_error early_end;
    ZSTD_DStream *zstd;
    ZSTD_outBuffer inflated;
    uint64_t inflated_bytes; /* in all */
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
        c.failed =
            !pk_cursor_take(&c, size, 1, "a build id") || !pk_perf_apply_build_id(&r->records, record, err);
    }
    free((void *)c.bytes);
    return !c.failed;
}

static bool read_file_header(struct data_reader *r) {
    if (!pk_stream_need(r->stream, PK_PERF_FILE_HEADER_BYTES, "its header", r->err)) return false;
    const uint8_t *header = r->stream->next;
    uint64_t event_size = pk_load_le64(header + 16), features = pk_load_le64(header + 72);
    struct section events = section_at(header + 24), data = section_at(header + 40);
    if (features & PK_PERF_FEATURE_DIRECTORY)
        return pk_fail(
            r->err, PK_ERR_UNSUPPORTED,
            "part of a recording made with --threads; join it with 'perf inject -i DIRECTORY -o FILE'");
    if (__builtin_add_overflow(data.offset, data.size, &r->end) || data.offset < PK_PERF_FILE_HEADER_BYTES)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, 40, "damaged: the place of the records is impossible");
    if (!read_events(r, events, event_size)) return false;

    if (data.size == 0) { // perf fills it in last
        r->end = UNKNOWN_END;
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
    r->end = UNKNOWN_END;
    return true;
}

static bool check_record_header(struct data_reader *r, struct pk_perf_record record) {
    uint32_t type = pk_perf_record_type(record.bytes);
    size_t size = pk_perf_record_size(record.bytes);
    return (type != 0 && type < PK_PERF_TYPE_LIMIT && size >= PK_PERF_RECORD_HEADER_BYTES) ||
           pk_fail_at(r->err, PK_ERR_MALFORMED, record.offset,
                      "damaged: no record has type %" PRIu32 " and size %zu", type, size);
}

static bool take_plain_record(struct data_reader *r, struct pk_perf_record record) {
    switch (pk_perf_record_type(record.bytes)) {
    case PK_PERF_SAMPLE:
    case PK_PERF_MMAP:
    case PK_PERF_MMAP2:
    case PK_PERF_COMM:
    case PK_PERF_FORK: return pk_perf_order_add(&r->order, record, r->err);
    case PK_PERF_FINISHED_ROUND: return pk_perf_order_end_round(&r->order, r->err);
    default: return pk_perf_apply_record(&r->records, record, r->err);
    }
}

/* Takes the whole records out of what has been inflated. */
static bool take_inflated_records(struct data_reader *r, uint64_t offset) {
    struct pk_perf_record record = {r->inflated.dst, offset};
    size_t left = r->inflated.pos;
    while (left >= PK_PERF_RECORD_HEADER_BYTES) {
        if (!check_record_header(r, record)) return false;
        size_t size = pk_perf_record_size(record.bytes);
        if (size > left) break;
        if (!take_plain_record(r, record)) return false;
        record.bytes += size;
        left -= size;
    }
    memmove(r->inflated.dst, record.bytes, left);
    r->inflated.pos = left;
    return true;
}

static bool check_inflation(const struct data_reader *r, uint64_t packed_size) {
    return r->inflated_bytes <= MAX_BYTES_AT_ANY_RATIO || r->inflated_bytes / MAX_RATIO <= packed_size ||
           pk_fail(r->err, PK_ERR_LIMIT,
                   "%s compressed bytes inflate to %s; the limit is %d times as many, or 256 MiB; if the "
                   "file is sound, record without -z",
                   pk_grouped(packed_size).text, pk_grouped(r->inflated_bytes).text, MAX_RATIO);
}

static bool take_compressed_record(struct data_reader *r, struct pk_perf_record record) {
    ZSTD_inBuffer packed = {record.bytes, pk_perf_record_size(record.bytes), PK_PERF_RECORD_HEADER_BYTES};
    if (pk_perf_record_type(record.bytes) == PK_PERF_COMPRESSED2) { // padded, so the true size comes first
        packed.pos += 8;
        if (packed.size < packed.pos || pk_load_le64(record.bytes + 8) > packed.size - packed.pos)
            return pk_fail_at(r->err, PK_ERR_MALFORMED, record.offset,
                              "damaged: compressed data is larger than its record");
        packed.size = packed.pos + pk_load_le64(record.bytes + 8);
    }
    if (!r->zstd) {
        r->zstd = ZSTD_createDStream();
        r->inflated = (ZSTD_outBuffer){malloc(INFLATED_BYTES), INFLATED_BYTES, 0};
    }
    if (!r->zstd || !r->inflated.dst) return pk_fail_nomem(r->err);
    for (bool has_more = true; has_more;) {
        size_t n_left_over = r->inflated.pos, result = ZSTD_decompressStream(r->zstd, &r->inflated, &packed);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return pk_fail_nomem(r->err);
        if (ZSTD_isError(result))
            return pk_fail_at(r->err, PK_ERR_MALFORMED, record.offset, "damaged: compressed records: %s",
                              ZSTD_getErrorName(result));
        r->inflated_bytes += r->inflated.pos - n_left_over;
        if (!check_inflation(r, record.offset + packed.size)) return false;
        has_more = packed.pos < packed.size || r->inflated.pos == r->inflated.size;
        if (!take_inflated_records(r, record.offset)) return false;
    }
    return true;
}

/* Two types of record are followed by data that their size does not include. */
static uint64_t attachment_size(const uint8_t *record) {
    uint32_t type = pk_perf_record_type(record);
    size_t size = pk_perf_record_size(record);
    if (type == PK_PERF_TRACING_DATA && size >= 12) return pk_round_up(pk_load_le32(record + 8), 8);
    return type == PK_PERF_AUXTRACE && size >= 16 ? pk_load_le64(record + 8) : 0;
}

static bool read_record(struct data_reader *r) {
    struct pk_stream *stream = r->stream;
    if (!pk_stream_need(stream, PK_PERF_RECORD_HEADER_BYTES, "its records", r->err) ||
        !check_record_header(r, (struct pk_perf_record){stream->next, stream->offset}))
        return false;
    size_t size = pk_perf_record_size(stream->next);
    if (size > r->end - stream->offset)
        return pk_fail_at(r->err, PK_ERR_MALFORMED, stream->offset,
                          "damaged: a record runs past the last one");
    if (!pk_stream_need(stream, size, "a record", r->err)) return false;

    struct pk_perf_record record = {stream->next, stream->offset};
    uint32_t type = pk_perf_record_type(record.bytes);
    bool is_compressed = type == PK_PERF_COMPRESSED || type == PK_PERF_COMPRESSED2;
    if (!(is_compressed ? take_compressed_record(r, record) : take_plain_record(r, record))) return false;
    pk_stream_consume(stream, size);
    return pk_stream_skip(stream, attachment_size(record.bytes), "trace data", r->err);
}

static bool read_records(struct data_reader *r) {
    while (r->stream->offset < r->end) {
        if (!pk_stream_fill(r->stream, 1, r->err)) return false;
        if (r->stream->n_ready == 0 && r->end == UNKNOWN_END) break;
        if (!read_record(r)) return false;
    }
    if (r->inflated.pos)
        return pk_fail_at(r->err, PK_ERR_TRUNCATED, r->stream->offset,
                          "truncated: the recording ends inside a compressed record");
    if (r->ends_early) *r->err = r->early_end;
    return !r->ends_early;
}

bool pk_perf_read_data(struct pk_perf_tracker *tracker, struct pk_stream *stream, struct pk_error *err) {
    struct data_reader r = {.stream = stream, .records = {.tracker = tracker}, .err = err};
    r.order.records = &r.records;
    bool ok = read_header(&r) && read_records(&r);

    // Records that are still waiting came before any damage, so their own failure would be the earlier one.
    struct pk_error earlier;
    if (!pk_perf_order_finish(&r.order, &earlier)) {
        *err = earlier;
        ok = false;
    }
    ZSTD_freeDStream(r.zstd);
    free(r.inflated.dst);
    pk_perf_order_deinit(&r.order);
    pk_perf_records_deinit(&r.records);
    return ok;
}
