/* The four kinds of sink. See sink.h. */
#include "sink.h"

#include <errno.h>
#include <unistd.h>

static uint8_t file_buffer[64 * 1024];

bool pk_rt_write_at(int fd, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t n = pwrite(fd, (const uint8_t *)bytes + done, size - done, (off_t)(offset + done));
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) return false;
        done += (size_t)n;
    }
    return true;
}

bool pk_rt_sink_flush(struct pk_rt_sink *sink) {
    uint64_t offset = sink->file_offset + sink->position - sink->n_buffered;
    if (!sink->failed) sink->failed = !pk_rt_write_at(sink->fd, file_buffer, sink->n_buffered, offset);
    sink->n_buffered = 0;
    return !sink->failed;
}

static void put_in_file(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size) {
    while (size) {
        size_t n = pk_rt_min(size, sizeof file_buffer - sink->n_buffered);
        memcpy(file_buffer + sink->n_buffered, bytes, n);
        sink->n_buffered += n;
        sink->position += n;
        bytes += n;
        size -= n;
        if (sink->n_buffered == sizeof file_buffer) pk_rt_sink_flush(sink);
    }
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ (hash >> 32);
}

/* Four independent lanes keep the multiplier busy. The hash names files, so it must never change. */
static uint64_t hash_bytes(uint64_t seed, const uint8_t *bytes, size_t size) {
    uint64_t lanes[4] = {seed, 1, 2, 3};
    size_t at = 0;
    for (; at + sizeof lanes <= size; at += sizeof lanes)
        for (size_t i = 0; i < 4; i++) lanes[i] = mix(lanes[i], pk_rt_load64(bytes + at + 8 * i));
    uint64_t hash = size;
    for (size_t i = 0; i < 4; i++) hash = mix(hash, lanes[i]);
    for (; at < size; at++) hash = mix(hash, bytes[at]);
    return hash;
}

void pk_rt_sink_put(struct pk_rt_sink *sink, const void *bytes, size_t size) {
    if (!size) return;
    switch (sink->kind) {
    case PK_RT_SINK_FILE: put_in_file(sink, bytes, size); return;
    case PK_RT_SINK_MEMORY: memcpy(sink->memory + sink->position, bytes, size); break;
    case PK_RT_SINK_COMPARE: sink->failed |= memcmp(sink->memory + sink->position, bytes, size) != 0; break;
    case PK_RT_SINK_HASH: sink->hash = hash_bytes(sink->hash, bytes, size); break;
    }
    sink->position += size;
}

void pk_rt_sink_put64(struct pk_rt_sink *sink, uint64_t value) {
    pk_rt_sink_put(sink, &value, sizeof value);
}

void pk_rt_sink_fill_to(struct pk_rt_sink *sink, uint64_t position, uint8_t byte) {
    uint8_t run[512];
    memset(run, byte, sizeof run);
    while (sink->position < position)
        pk_rt_sink_put(sink, run, pk_rt_min(sizeof run, position - sink->position));
}
