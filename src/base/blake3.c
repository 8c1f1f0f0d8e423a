/* The input is cut into chunks, each hashed block by block; a binary tree then joins the chunks' states. */
#include "base/blake3.h"

#include "base/num.h"

enum {
    BLOCK_BYTES = 64,
    CHUNK_BYTES = 1024,
    ROUNDS = 7,
};

enum {
    CHUNK_START = 1,
    CHUNK_END = 2,
    PARENT = 4,
    ROOT = 8,
};

static const uint32_t initial_state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                          0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};

static inline uint32_t rotate_right(uint32_t word, unsigned bits) {
    return word >> bits | word << (32 - bits);
}

static inline void mix(uint32_t *v, int a, int b, int c, int d, const uint32_t *words) {
    v[a] += v[b] + words[0];
    v[d] = rotate_right(v[d] ^ v[a], 16);
    v[c] += v[d];
    v[b] = rotate_right(v[b] ^ v[c], 12);
    v[a] += v[b] + words[1];
    v[d] = rotate_right(v[d] ^ v[a], 8);
    v[c] += v[d];
    v[b] = rotate_right(v[b] ^ v[c], 7);
}

/* Spoils `words`. */
static void compress(uint32_t state[8], uint32_t words[16], uint64_t chunk, uint32_t size, uint32_t flags) {
    static const uint8_t permutation[16] = {2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8};
    uint32_t v[16] = {[12] = (uint32_t)chunk, (uint32_t)(chunk >> 32), size, flags};
    memcpy(v, state, 8 * sizeof *v);
    memcpy(v + 8, initial_state, 4 * sizeof *v);
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) mix(v, i, 4 + i, 8 + i, 12 + i, words + 2 * i);
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            mix(v, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4, words + 8 + 2 * i);
        uint32_t before[16];
        memcpy(before, words, sizeof before);
#pragma GCC unroll 16
        for (int i = 0; i < 16; i++) words[i] = before[permutation[i]];
    }
    for (int i = 0; i < 8; i++) state[i] = v[i] ^ v[i + 8];
}

static void hash_chunk(uint32_t state[8], const uint8_t *bytes, size_t size, uint64_t chunk, uint32_t root) {
    size_t done = 0;
    do {
        size_t n = PK_MIN(size - done, BLOCK_BYTES);
        uint32_t words[16] = {0};
        if (n) memcpy(words, bytes + done, n);
        for (int i = 0; i < 16; i++) words[i] = pk_load_le32(&words[i]);
        uint32_t flags = (done == 0 ? CHUNK_START : 0) | (done + n == size ? CHUNK_END | root : 0);
        compress(state, words, chunk, (uint32_t)n, flags);
        done += n;
    } while (done < size);
}

/* The left branch takes the largest power of two of the chunks that leaves some for the right. */
static void hash_tree(uint32_t state[8], const uint8_t *bytes, size_t size, uint64_t chunk, uint32_t root) {
    memcpy(state, initial_state, sizeof initial_state);
    if (size <= CHUNK_BYTES) {
        hash_chunk(state, bytes, size, chunk, root);
        return;
    }
    size_t left = CHUNK_BYTES;
    while (left < size - left) left *= 2;
    uint32_t branches[16];
    hash_tree(branches, bytes, left, chunk, 0);
    hash_tree(branches + 8, bytes + left, size - left, chunk + left / CHUNK_BYTES, 0);
    compress(state, branches, 0, BLOCK_BYTES, PARENT | root);
}

uint64_t pk_blake3(const uint8_t *bytes, size_t size) {
    uint32_t state[8];
    hash_tree(state, bytes, size, 0, ROOT);
    return (uint64_t)state[1] << 32 | state[0];
}
