/* Vectors try many places at once, by three of the part's bytes; memmem decides where those agree. */
#include "base/search.h"

#include <string.h>

enum {
    BLOCK_BYTES = 128
};

// clang-format off
#define DEFINE_SEARCH(name, target, vector_bytes)                                                          \
    target static const char *name(struct pk_str text, struct pk_str part) {                               \
        typedef char bytes __attribute__((vector_size(vector_bytes), aligned(1), may_alias));              \
        typedef uint64_t words __attribute__((vector_size(vector_bytes)));                                 \
        size_t middle = part.len / 2, last = part.len - 1;                                                 \
        bytes firsts = (bytes){0} + part.ptr[0], middles = (bytes){0} + part.ptr[middle],                  \
              lasts = (bytes){0} + part.ptr[last];                                                         \
        for (; text.len >= last + BLOCK_BYTES; text.ptr += BLOCK_BYTES, text.len -= BLOCK_BYTES) {         \
            words hits = {0};                                                                              \
            _Pragma("GCC unroll 8")                                                                        \
            for (size_t i = 0; i < BLOCK_BYTES; i += (vector_bytes))                                       \
                hits |= (words)((*(const bytes *)(text.ptr + i) == firsts) &                               \
                                (*(const bytes *)(text.ptr + i + middle) == middles) &                     \
                                (*(const bytes *)(text.ptr + i + last) == lasts));                         \
            uint64_t any = 0;                                                                              \
            _Pragma("GCC unroll 4")                                                                        \
            for (size_t i = 0; i < (vector_bytes) / 8; i++) any |= hits[i];                                \
            const char *found = any ? memmem(text.ptr, last + BLOCK_BYTES, part.ptr, part.len) : NULL;     \
            if (found) return found;                                                                       \
        }                                                                                                  \
        return memmem(text.ptr, text.len, part.ptr, part.len);                                             \
    }

DEFINE_SEARCH(search_16, /* any processor */, 16)
#ifdef __x86_64__
DEFINE_SEARCH(search_32, PK_TARGET_AVX2, 32)
#endif

const char *pk_search(enum pk_cpu_level level, struct pk_str text, struct pk_str part) {
#ifdef __x86_64__
    if (level >= PK_CPU_AVX2) return search_32(text, part);
#endif
    (void)level;
    return search_16(text, part);
}
// clang-format on
