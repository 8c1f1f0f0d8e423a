#include <md5.h>

#include "base/md5.h"
#include "unit.h"

/* The AVX-512 kernel's source, compiled for any processor, beside the one-lane kernel. */
#define MD5_LANES 16
#define MD5_TARGET
#define MD5_FUNCTION advance_wide
#include "base/md5_lanes.h"
#define MD5_LANES 1
#define MD5_TARGET
#define MD5_FUNCTION advance_one
#include "base/md5_lanes.h"

enum {
    N_NAMES = 400
};

static uint64_t reference_hash(struct pk_str name) {
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, (const uint8_t *)name.ptr, name.len);
    MD5Final(digest, &context);
    return pk_load_le64(digest);
}

static void every_kernel_agrees_with_libmd_at_every_length(void **state) {
    (void)state;
    uint64_t seed = 1, hashes[N_NAMES];
    char text[2 * N_NAMES];
    struct pk_str names[N_NAMES];
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)next_random(&seed);
    for (size_t i = 0; i < N_NAMES; i++) names[i] = (struct pk_str){text + i, i * 7 % N_NAMES};

    for (enum pk_cpu_level level = PK_CPU_PORTABLE; level <= pk_cpu_level(); level++) {
        for (size_t n = 0; n <= N_NAMES; n += n < 40 ? 1 : 90) {
            memset(hashes, 0, sizeof hashes);
            pk_md5_many(level, names, n, hashes);
            for (size_t i = 0; i < N_NAMES; i++)
                assert_int_equal(hashes[i], i < n ? reference_hash(names[i]) : 0);
        }
    }
}

static void sixteen_lanes_agree_with_one(void **state) {
    (void)state;
    uint64_t seed = 2;
    uint8_t text[MD5_BLOCK_BYTES + MD5_MAX_LANES];
    const uint8_t *blocks[MD5_MAX_LANES];
    struct md5_states before;
    for (size_t i = 0; i < sizeof text; i++) text[i] = (uint8_t)next_random(&seed);
    for (size_t lane = 0; lane < MD5_MAX_LANES; lane++) {
        blocks[lane] = text + lane;
        for (int i = 0; i < 4; i++) before.words[i][lane] = (uint32_t)next_random(&seed);
    }
    struct md5_states wide = before;
    advance_wide(&wide, blocks);
    for (size_t lane = 0; lane < MD5_MAX_LANES; lane++) {
        struct md5_states one;
        for (int i = 0; i < 4; i++) one.words[i][0] = before.words[i][lane];
        advance_one(&one, &blocks[lane]);
        for (int i = 0; i < 4; i++) assert_int_equal(one.words[i][0], wide.words[i][lane]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_agrees_with_libmd_at_every_length),
        cmocka_unit_test(sixteen_lanes_agree_with_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
