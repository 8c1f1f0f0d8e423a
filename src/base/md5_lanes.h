/* MD5's block function over several messages at once. A template: define MD5_LANES, MD5_TARGET and
 * MD5_FUNCTION, then include it. One lane gives the plain algorithm. */
#include "base/num.h"

#ifndef PK_BASE_MD5_LANES_H
#define PK_BASE_MD5_LANES_H

enum {
    MD5_BLOCK_BYTES = 64,
    MD5_MAX_LANES = 32,
};

struct md5_states {
    uint32_t words[4][MD5_MAX_LANES];
};

/* floor(2^32 * |sin(step + 1)|) */
static const uint32_t md5_sines[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391,
};

static const uint8_t md5_rotations[4][4] = {
    {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
/* Step i of a round takes message word (first + stride * i) % 16. */
static const uint8_t md5_first_word[4] = {0, 1, 5, 0};
static const uint8_t md5_word_stride[4] = {1, 5, 3, 7};

/* The lanes of two vectors in turns, from lane `i` on. Compilers make a shuffle of such a list. */
#define MD5_ZIP_4(a, b, i) (a)[i], (b)[i], (a)[(i) + 1], (b)[(i) + 1]
#define MD5_ZIP_8(a, b, i) MD5_ZIP_4(a, b, i), MD5_ZIP_4(a, b, (i) + 2)
#define MD5_ZIP_16(a, b, i) MD5_ZIP_8(a, b, i), MD5_ZIP_8(a, b, (i) + 4)
#define MD5_JOIN_NOW(a, b) a##b
#define MD5_JOIN(a, b) MD5_JOIN_NOW(a, b)

#endif

#define MD5_VECTOR MD5_JOIN(MD5_FUNCTION, _vector)
#define MD5_LOAD MD5_JOIN(MD5_FUNCTION, _load)
#define MD5_PASS MD5_JOIN(MD5_FUNCTION, _pass)
/* A step must wait for the one before, so several vectors go side by side to keep the units busy. */
#define MD5_GROUPS (MD5_LANES == 1 ? 1 : MD5_LANES == 4 ? 4 : 2)

#if MD5_LANES == 1
typedef uint32_t MD5_VECTOR;

static inline void MD5_LOAD(MD5_VECTOR *words, const uint8_t *const *blocks, size_t first_word) {
    words[0] = pk_load_le32(blocks[0] + 4 * first_word);
}
#else
typedef uint32_t MD5_VECTOR __attribute__((vector_size(4 * MD5_LANES)));

/* Loads a vector's worth of each lane's block, and transposes that square, so that each vector has the same
 * word of every block. Interleaving the first half of the rows with the second, log2(lanes) times, does it.
 */
MD5_TARGET static PK_ALWAYS_INLINE void MD5_LOAD(MD5_VECTOR *words, const uint8_t *const *blocks,
                                                 size_t first_word) {
    MD5_VECTOR rows[MD5_LANES];
#pragma GCC unroll 16
    for (size_t lane = 0; lane < MD5_LANES; lane++) {
        MD5_VECTOR row;
        memcpy(&row, blocks[lane] + 4 * first_word, sizeof row);
        for (int i = 0; PK_HOST_IS_BIG_ENDIAN && i < MD5_LANES; i++) row[i] = __builtin_bswap32(row[i]);
        words[lane] = row;
    }
#pragma GCC unroll 4
    for (size_t done = 1; done < MD5_LANES; done *= 2) {
#pragma GCC unroll 16
        for (size_t i = 0; i < MD5_LANES; i++) rows[i] = words[i];
#pragma GCC unroll 8
        for (size_t i = 0; i < MD5_LANES / 2; i++) {
            MD5_VECTOR a = rows[i], b = rows[i + MD5_LANES / 2];
            words[2 * i] = (MD5_VECTOR){MD5_JOIN(MD5_ZIP_, MD5_LANES)(a, b, 0)};
            words[2 * i + 1] = (MD5_VECTOR){MD5_JOIN(MD5_ZIP_, MD5_LANES)(a, b, MD5_LANES / 2)};
        }
    }
}
#endif

/* Advances as many lanes as go side by side, from `first_lane` on. */
MD5_TARGET static void MD5_PASS(struct md5_states *states, const uint8_t *const *blocks, size_t first_lane) {
    MD5_VECTOR message[MD5_GROUPS][16];
    for (size_t group = 0; group < MD5_GROUPS; group++)
        for (size_t word = 0; word < 16; word += MD5_LANES)
            MD5_LOAD(&message[group][word], blocks + first_lane + group * MD5_LANES, word);

    MD5_VECTOR before[4][MD5_GROUPS], now[4][MD5_GROUPS];
    for (int i = 0; i < 4; i++) memcpy(before[i], &states->words[i][first_lane], sizeof before[i]);
    memcpy(now, before, sizeof now);

#pragma GCC unroll 64
    for (unsigned step = 0; step < 64; step++) {
        unsigned round = step / 16, rotation = md5_rotations[round][step % 4];
#pragma GCC unroll 4
        for (size_t group = 0; group < MD5_GROUPS; group++) {
            MD5_VECTOR b = now[(1 - step) % 4][group], c = now[(2 - step) % 4][group],
                       d = now[(3 - step) % 4][group];
            MD5_VECTOR sum = message[group][(md5_first_word[round] + md5_word_stride[round] * step) % 16];
            sum += now[-step % 4][group] + md5_sines[step];
            sum += round == 0   ? d ^ (b & (c ^ d))
                   : round == 1 ? (b & d) + (c & ~d)
                   : round == 2 ? b ^ (c ^ d)
                                : c ^ (b | ~d);
            now[-step % 4][group] = b + (sum << rotation | sum >> (32 - rotation));
        }
    }
    for (int i = 0; i < 4; i++) {
        for (int group = 0; group < MD5_GROUPS; group++) now[i][group] += before[i][group];
        memcpy(&states->words[i][first_lane], now[i], sizeof now[i]);
    }
}

static void MD5_FUNCTION(struct md5_states *states, const uint8_t *const *blocks) {
    size_t n_lanes = MD5_LANES > 1 ? MD5_MAX_LANES : 1;
    for (size_t lane = 0; lane < n_lanes; lane += (size_t)MD5_GROUPS * MD5_LANES)
        MD5_PASS(states, blocks, lane);
}

#undef MD5_VECTOR
#undef MD5_LOAD
#undef MD5_PASS
#undef MD5_GROUPS
#undef MD5_LANES
#undef MD5_TARGET
#undef MD5_FUNCTION
