/* The compressed records of a file are pieces of one zstd stream, which holds more records. A record in there
 * may begin in one piece and end in the next. */
#include "gen/perf/source.h"

#include <zstd_errors.h>

#include "gen/perf/format.h"
#include "os/library.h"

enum {
    INFLATED_BYTES = 256 << 10, // several times the largest record
    /* With --call-graph dwarf, each sample has up to 64 KiB of a stack that hardly changes. Such a recording
     * shrinks over 1,000 times. */
    MAX_RATIO = 8192,
    MAX_BYTES_AT_ANY_RATIO = 256 << 20,
};

static bool check_header(struct pk_perf_record record, struct pk_error *err) {
    uint32_t type = pk_perf_record_type(record.bytes);
    size_t size = pk_perf_record_size(record.bytes);
    if (type != 0 && type < PK_PERF_TYPE_LIMIT && size >= PK_PERF_RECORD_HEADER_BYTES) return true;
    return pk_fail_at(err, PK_ERR_MALFORMED, record.offset,
                      "damaged: no record has type %" PRIu32 " and size %zu", type, size);
}

static bool start_piece(struct pk_perf_source *source, struct pk_perf_record record, struct pk_error *err) {
    ZSTD_inBuffer packed = {record.bytes, pk_perf_record_size(record.bytes), PK_PERF_RECORD_HEADER_BYTES};
    if (pk_perf_record_type(record.bytes) == PK_PERF_COMPRESSED2) { // padded, so the true size comes first
        packed.pos += 8;
        if (packed.size < packed.pos || pk_load_le64(record.bytes + 8) > packed.size - packed.pos)
            return pk_fail_at(err, PK_ERR_MALFORMED, record.offset,
                              "damaged: compressed data is larger than its record");
        packed.size = packed.pos + pk_load_le64(record.bytes + 8);
    }
    source->packed = packed;
    source->packed_offset = record.offset;
    source->has_more_packed = true;
    if (!source->zstd) {
        source->zstd = ZSTD_createDStream();
        source->inflated = (ZSTD_outBuffer){malloc(INFLATED_BYTES), INFLATED_BYTES, 0};
    }
    if (!source->zstd || !source->inflated.dst) return pk_fail_nomem(err);
    return true;
}

static bool check_inflation(const struct pk_perf_source *source, struct pk_error *err) {
    uint64_t packed_bytes = source->packed_offset + source->packed.size,
             inflated_bytes = source->inflated_total_bytes;
    if (inflated_bytes <= MAX_BYTES_AT_ANY_RATIO || inflated_bytes / MAX_RATIO <= packed_bytes) return true;
    return pk_fail(err, PK_ERR_LIMIT,
                   "%s compressed bytes inflate to %s; the limit is %d times as many, or 256 MiB; if the "
                   "file is sound, record without -z",
                   pk_grouped(packed_bytes).text, pk_grouped(inflated_bytes).text, MAX_RATIO);
}

static bool inflate_more(struct pk_perf_source *source, struct pk_error *err) {
    ZSTD_outBuffer *out = &source->inflated;
    size_t n_left_over = out->pos - source->inflated_taken_bytes;
    memmove(out->dst, (uint8_t *)out->dst + source->inflated_taken_bytes, n_left_over);
    out->pos = n_left_over;
    source->inflated_taken_bytes = 0;

    size_t result = ZSTD_decompressStream(source->zstd, out, &source->packed);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return pk_fail_nomem(err);
    if (ZSTD_isError(result))
        return pk_fail_at(err, PK_ERR_MALFORMED, source->packed_offset, "damaged: compressed records: %s",
                          ZSTD_getErrorName(result));
    source->inflated_total_bytes += out->pos - n_left_over;
    source->has_more_packed = source->packed.pos < source->packed.size || out->pos == out->size;
    return check_inflation(source, err);
}

/* Leaves `*record` as it is if the current piece holds no more whole records. */
static bool next_inflated(struct pk_perf_source *source, struct pk_perf_record *record,
                          struct pk_error *err) {
    for (;;) {
        struct pk_perf_record next = {(uint8_t *)source->inflated.dst + source->inflated_taken_bytes,
                                      source->packed_offset};
        size_t n_left = source->inflated.pos - source->inflated_taken_bytes;
        if (n_left >= PK_PERF_RECORD_HEADER_BYTES) {
            if (!check_header(next, err)) return false;
            if (pk_perf_record_size(next.bytes) <= n_left) {
                source->inflated_taken_bytes += pk_perf_record_size(next.bytes);
                *record = next;
                return true;
            }
        }
        if (!source->has_more_packed) return true;
        if (!inflate_more(source, err)) return false;
    }
}

/* Two types of record are followed by data that their size does not include. */
static uint64_t attachment_size(const uint8_t *record) {
    uint32_t type = pk_perf_record_type(record);
    size_t size = pk_perf_record_size(record);
    if (type == PK_PERF_TRACING_DATA && size >= 12) return pk_round_up(pk_load_le32(record + 8), 8);
    return type == PK_PERF_AUXTRACE && size >= 16 ? pk_load_le64(record + 8) : 0;
}

/* The next record of the file itself. Leaves `*record` as it is at the end. */
static bool next_stored(struct pk_perf_source *source, struct pk_perf_record *record, struct pk_error *err) {
    struct pk_stream *stream = source->stream;
    if (source->attached_bytes && !pk_stream_skip(stream, source->attached_bytes, "trace data", err))
        return false;
    if (stream->offset >= source->end) return true;
    if (!pk_stream_fill(stream, 1, err)) return false;
    if (stream->n_ready == 0 && source->end == PK_PERF_UNKNOWN_END) return true;

    if (!pk_stream_need(stream, PK_PERF_RECORD_HEADER_BYTES, "its records", err)) return false;
    if (!check_header((struct pk_perf_record){stream->next, stream->offset}, err)) return false;
    size_t size = pk_perf_record_size(stream->next);
    if (size > source->end - stream->offset)
        return pk_fail_at(err, PK_ERR_MALFORMED, stream->offset, "damaged: a record runs past the last one");
    if (!pk_stream_need(stream, size, "a record", err)) return false;
    *record = (struct pk_perf_record){stream->next, stream->offset};
    source->attached_bytes = attachment_size(record->bytes);
    pk_stream_consume(stream, size);
    return true;
}

bool pk_perf_source_next(struct pk_perf_source *source, struct pk_perf_record *record, struct pk_error *err) {
    for (;;) {
        record->bytes = NULL;
        if (!PK_IS_STANDALONE && source->zstd && !next_inflated(source, record, err)) return false;
        if (record->bytes) return true;
        if (!next_stored(source, record, err)) return false;
        if (!record->bytes) break;
        uint32_t type = pk_perf_record_type(record->bytes);
        if (type != PK_PERF_COMPRESSED && type != PK_PERF_COMPRESSED2) return true;
        if (PK_IS_STANDALONE) return pk_fail_lacking(err, "reading a compressed recording", "zstd");
        if (!start_piece(source, *record, err)) return false;
    }
    if (source->inflated_taken_bytes == source->inflated.pos) return true;
    return pk_fail_at(err, PK_ERR_TRUNCATED, source->stream->offset,
                      "truncated: the recording ends inside a compressed record");
}

void pk_perf_source_deinit(struct pk_perf_source *source) {
    if (!PK_IS_STANDALONE) ZSTD_freeDStream(source->zstd);
    free(source->inflated.dst);
}
