/* See sink.h. */
#include "sink.h"

void pk_rt_sink_to_memory(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size) {
    memcpy(sink->memory + sink->position, bytes, size);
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

void pk_rt_sink_to_hash(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size) {
    sink->hash = hash_bytes(sink->hash, bytes, size);
}

void pk_rt_sink_put(struct pk_rt_sink *sink, const void *bytes, size_t size) {
    if (size) sink->put(sink, bytes, size);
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
