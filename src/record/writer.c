#include "record/writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gen/perf/format.h"
#include "os/file.h"

/* The fields up to those of Linux 4.1: older releases of perf refuse attributes longer than they know. */
enum {
    ATTR_BYTES = PERF_ATTR_SIZE_VER5
};

bool pk_perf_writer_open(struct pk_perf_writer *writer, const char *path, struct pk_error *err) {
    *writer = (struct pk_perf_writer){.path = path, .fd = -1};
    if (!pk_os_replacement_open(&writer->replacement, path)) return pk_fail_errno(err, path, "write");
    // The commit closes the replacement's own descriptor.
    writer->fd = fcntl(writer->replacement.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (writer->fd < 0) return pk_fail_errno(err, path, "write");
    writer->can_seek = pk_os_is_at_start(writer->fd);
    return true;
}

bool pk_perf_writer_close(struct pk_perf_writer *writer) {
    pk_os_replacement_close(&writer->replacement);
    pk_buffer_deinit(&writer->records);
    return pk_os_close(writer->fd);
}

static void put_record_header(struct pk_buffer *out, uint32_t type, uint16_t misc, size_t content_size) {
    const struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + content_size)};
    pk_put(out, &header, sizeof header);
}

struct perf_event_attr pk_perf_clock_event(unsigned frequency, bool call_stacks, bool branch_stacks) {
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = frequency,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
    };
    if (call_stacks) event.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (branch_stacks) {
        event.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        event.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    }
    return event;
}

void pk_perf_put_header(struct pk_perf_writer *writer, const struct perf_event_attr *event) {
    struct pk_buffer *out = &writer->records;
    struct perf_event_attr attr = *event;
    attr.size = ATTR_BYTES;
    writer->sample_type = attr.sample_type;
    pk_put_text(out, PK_PERF_MAGIC);
    if (!writer->can_seek) {
        pk_put_le64(out, PK_PERF_PIPE_HEADER_BYTES);
        put_record_header(out, PK_PERF_ATTR, 0, ATTR_BYTES);
        pk_put(out, &attr, ATTR_BYTES);
        return;
    }
    const uint64_t event_bytes = ATTR_BYTES + PK_PERF_SECTION_BYTES;
    writer->header_bytes = PK_PERF_FILE_HEADER_BYTES + event_bytes;
    const uint64_t header[12] = {PK_PERF_FILE_HEADER_BYTES, event_bytes, PK_PERF_FILE_HEADER_BYTES,
                                 event_bytes, writer->header_bytes};
    pk_put(out, header, sizeof header);
    pk_put(out, &attr, ATTR_BYTES);
    pk_put_repeated(out, 0, PK_PERF_SECTION_BYTES); // a lone event needs no ids
    pk_perf_put_end_of_round(writer);               // no records at all would mean an unfinished file
}

static bool write_records(struct pk_perf_writer *writer) {
    const struct pk_buffer *records = &writer->records;
    if (!pk_os_write_all(writer->fd, records->bytes, records->size)) return false;
    writer->size_bytes += records->size;
    uint64_t data_size = writer->size_bytes - writer->header_bytes;
    if (!writer->can_seek) return true;
    return pwrite(writer->fd, &data_size, sizeof data_size, PK_PERF_DATA_SIZE_OFFSET) > 0;
}

static bool publish(struct pk_perf_writer *writer) {
    if (!pk_os_replacement_commit(&writer->replacement)) return false;
    writer->is_published = true;
    if (!writer->replacement.must_copy) return true;
    // The draft was copied over the older file, so the recording goes on in that one.
    pk_os_close(writer->fd);
    writer->fd = pk_os_open(writer->path, PK_OS_OVERWRITE);
    return writer->fd >= 0 && pk_os_seek_to_end(writer->fd);
}

bool pk_perf_writer_flush(struct pk_perf_writer *writer, struct pk_error *err) {
    if (writer->records.failure) return pk_fail_nomem(err);
    if (writer->records.size && !write_records(writer)) return pk_fail_errno(err, writer->path, "write");
    writer->records.size = 0;
    if (!writer->is_published && !publish(writer)) return pk_fail_errno(err, writer->path, "write");
    return true;
}

void pk_perf_put_sample(struct pk_perf_writer *writer, uint32_t pid, uint32_t tid, uint64_t time_ns,
                        const struct pk_perf_sample *sample) {
    struct pk_buffer *out = &writer->records;
    bool has_frames = writer->sample_type & PERF_SAMPLE_CALLCHAIN;
    bool has_branches = writer->sample_type & PERF_SAMPLE_BRANCH_STACK;
    size_t n_words =
        3 + (has_frames ? 2 + sample->n_frames : 0) + (has_branches ? 1 + 3 * sample->n_branches : 0);
    put_record_header(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 8 * n_words);
    pk_put_le64(out, sample->ip);
    pk_put_le32(out, pid);
    pk_put_le32(out, tid);
    pk_put_le64(out, time_ns);
    if (has_frames) {
        pk_put_le64(out, 1 + sample->n_frames);
        pk_put_le64(out, PERF_CONTEXT_USER);
        pk_put(out, sample->frames, sample->n_frames * sizeof *sample->frames);
    }
    if (has_branches) pk_put_le64(out, sample->n_branches);
    for (size_t i = 0; has_branches && i < sample->n_branches; i++) {
        const struct perf_branch_entry entry = {.from = sample->branches[i].from,
                                                .to = sample->branches[i].to};
        pk_put(out, &entry, sizeof entry);
    }
    writer->n_samples++;
}

static size_t padded_size(struct pk_str text) {
    return pk_round_up(text.len + 1, 8);
}

static void put_padded(struct pk_buffer *out, struct pk_str text) {
    pk_put_str(out, text);
    pk_put_repeated(out, 0, padded_size(text) - text.len);
}

void pk_perf_put_mapping(struct pk_perf_writer *writer, const struct pk_perf_mapping *mapping) {
    struct {
        uint32_t pid, tid;
        uint64_t start, size, file_offset;
        uint8_t build_id_size, reserved[3], build_id[PK_PERF_BUILD_ID_BYTES];
        uint32_t protection, flags;
    } fields = {
        .pid = mapping->pid,
        .tid = mapping->pid,
        .start = mapping->start,
        .size = mapping->size,
        .file_offset = mapping->file_offset,
        .build_id_size = (uint8_t)PK_MIN(mapping->build_id.len, PK_PERF_BUILD_ID_BYTES),
        .protection = PROT_READ | PROT_EXEC,
        .flags = MAP_PRIVATE,
    };
    if (fields.build_id_size) memcpy(fields.build_id, mapping->build_id.ptr, fields.build_id_size);
    uint16_t misc = PERF_RECORD_MISC_USER | (fields.build_id_size ? PK_PERF_MISC_MMAP_BUILD_ID : 0);
    put_record_header(&writer->records, PERF_RECORD_MMAP2, misc, sizeof fields + padded_size(mapping->path));
    pk_put(&writer->records, &fields, sizeof fields);
    put_padded(&writer->records, mapping->path);
}

void pk_perf_put_exec(struct pk_perf_writer *writer, uint32_t pid, struct pk_str name) {
    put_record_header(&writer->records, PERF_RECORD_COMM, PK_PERF_MISC_COMM_EXEC, 8 + padded_size(name));
    pk_put_le32(&writer->records, pid);
    pk_put_le32(&writer->records, pid);
    put_padded(&writer->records, name);
}

void pk_perf_put_end_of_round(struct pk_perf_writer *writer) {
    put_record_header(&writer->records, PK_PERF_FINISHED_ROUND, 0, 0);
}
