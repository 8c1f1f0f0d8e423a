#include "base/md5.h"

#define MD5_LANES 1
#define MD5_TARGET
#define MD5_FUNCTION advance_one
#include "base/md5_lanes.h"

#ifdef __x86_64__
#define MD5_LANES 8
#define MD5_TARGET PK_TARGET_AVX2
#define MD5_FUNCTION advance_avx2
#include "base/md5_lanes.h"

#define MD5_LANES 16
#define MD5_TARGET PK_TARGET_AVX512
#define MD5_FUNCTION advance_avx512
#include "base/md5_lanes.h"
#elif defined(__aarch64__)
#define MD5_LANES 4
#define MD5_TARGET
#define MD5_FUNCTION advance_neon
#include "base/md5_lanes.h"
#endif

typedef void advance_fn(struct md5_states *states, const uint8_t *const *blocks);

static advance_fn *const vector_kernels[PK_CPU_LEVELS] = {
    [PK_CPU_PORTABLE] = NULL,
#ifdef __x86_64__
    [PK_CPU_AVX2] = advance_avx2,
    [PK_CPU_AVX512] = advance_avx512,
#elif defined(__aarch64__)
    [PK_CPU_NEON] = advance_neon,
#endif
};

/* A message on its way through one lane. Whole blocks are read in place; the rest is padded in `tail`. */
struct message {
    const uint8_t *next;
    size_t n_whole_blocks, n_tail_blocks, tail_pos;
    uint8_t tail[2 * MD5_BLOCK_BYTES];
};

static void start(struct message *message, struct pk_str name, struct md5_states *states, size_t lane) {
    static const uint32_t initial[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    for (int i = 0; i < 4; i++) states->words[i][lane] = initial[i];

    size_t rest = name.len % MD5_BLOCK_BYTES;
    message->next = (const uint8_t *)name.ptr;
    message->n_whole_blocks = name.len / MD5_BLOCK_BYTES;
    message->n_tail_blocks = rest + 1 + sizeof(uint64_t) > MD5_BLOCK_BYTES ? 2 : 1;
    message->tail_pos = 0;
    memset(message->tail, 0, MD5_BLOCK_BYTES);
    memset(message->tail + MD5_BLOCK_BYTES, 0, MD5_BLOCK_BYTES);
    if (rest) memcpy(message->tail, name.ptr + name.len - rest, rest);
    message->tail[rest] = 0x80;
    pk_store_le64(message->tail + message->n_tail_blocks * MD5_BLOCK_BYTES - sizeof(uint64_t),
                  (uint64_t)name.len * 8);
}

static const uint8_t *take_block(struct message *message) {
    if (message->n_whole_blocks) {
        message->n_whole_blocks--;
        message->next += MD5_BLOCK_BYTES;
        return message->next - MD5_BLOCK_BYTES;
    }
    message->n_tail_blocks--;
    message->tail_pos += MD5_BLOCK_BYTES;
    return message->tail + message->tail_pos - MD5_BLOCK_BYTES;
}

static uint64_t digest(const struct md5_states *states, size_t lane) {
    return states->words[0][lane] | (uint64_t)states->words[1][lane] << 32;
}

static void hash_one(struct pk_str text, struct md5_states *states) {
    struct message message;
    start(&message, text, states, 0);
    while (message.n_tail_blocks) {
        const uint8_t *block = take_block(&message);
        advance_one(states, &block);
    }
}

uint64_t pk_name_hash(struct pk_str name) {
    struct md5_states states;
    hash_one(name, &states);
    return digest(&states, 0);
}

void pk_md5(struct pk_str text, uint8_t bytes[PK_MD5_BYTES]) {
    struct md5_states states;
    hash_one(text, &states);
    for (size_t i = 0; i < 4; i++) pk_store_le32(bytes + 4 * i, states.words[i][0]);
}

/* A lane takes the next name as soon as it is done, so that long names do not hold up short ones. */
static void hash_in_lanes(advance_fn *advance, const struct pk_str *names, size_t n, uint64_t *hashes) {
    struct md5_states states;
    struct message messages[MD5_MAX_LANES];
    const uint8_t *blocks[MD5_MAX_LANES];
    size_t name_in_lane[MD5_MAX_LANES], n_started = 0, n_done = 0;
    for (size_t lane = 0; lane < MD5_MAX_LANES; lane++) {
        name_in_lane[lane] = n_started;
        start(&messages[lane], n_started < n ? names[n_started++] : names[0], &states, lane);
        blocks[lane] = take_block(&messages[lane]);
    }
    while (n_done < n) {
        advance(&states, blocks);
        for (size_t lane = 0; lane < MD5_MAX_LANES; lane++) {
            if (name_in_lane[lane] == n) continue; // idle: it hashes its last block again, unheeded
            if (messages[lane].n_tail_blocks == 0) {
                hashes[name_in_lane[lane]] = digest(&states, lane);
                n_done++;
                name_in_lane[lane] = n_started;
                if (n_started == n) continue;
                start(&messages[lane], names[n_started++], &states, lane);
            }
            blocks[lane] = take_block(&messages[lane]);
        }
    }
}

void pk_md5_many(enum pk_cpu_level level, const struct pk_str *names, size_t n, uint64_t *hashes) {
    if (vector_kernels[level] && n >= MD5_MAX_LANES / 2)
        hash_in_lanes(vector_kernels[level], names, n, hashes);
    else
        for (size_t i = 0; i < n; i++) hashes[i] = pk_name_hash(names[i]);
}
