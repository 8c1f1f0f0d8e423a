#include "base/zip.h"

#include <errno.h>
#include <libdeflate.h>

enum {
    MAX_RATIO = 256,
    MAX_BYTES_AT_ANY_RATIO = 256 << 20,
};

bool pk_check_inflation(uint64_t plain_size, uint64_t packed_size, struct pk_error *err) {
    if (plain_size <= MAX_BYTES_AT_ANY_RATIO || plain_size / MAX_RATIO <= packed_size) return true;
    return pk_fail(err, PK_ERR_LIMIT,
                   "%s compressed bytes inflate to %s; the limit is %d times as many, or 256 MiB; if the "
                   "file is sound, write it without compression",
                   pk_grouped(packed_size).text, pk_grouped(plain_size).text, MAX_RATIO);
}

bool pk_inflate(const void *packed, size_t packed_size, void *plain, size_t plain_size,
                struct pk_error *err) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater) return pk_fail_nomem(err);
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, packed, packed_size, plain, plain_size, NULL);
    libdeflate_free_decompressor(inflater);
    if (result == LIBDEFLATE_SUCCESS) return true;
    if (result == LIBDEFLATE_BAD_DATA)
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: compressed data does not inflate");
    return pk_fail(err, PK_ERR_MALFORMED, "damaged: compressed data does not inflate to its stated %s bytes",
                   pk_grouped(plain_size).text);
}

void pk_put_deflated(struct pk_buffer *out, struct pk_str plain, int level) {
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(level);
    if (!deflater) {
        out->failure = ENOMEM;
        return;
    }
    size_t bound = libdeflate_zlib_compress_bound(deflater, plain.len);
    uint8_t *room = pk_buffer_room(out, bound);
    if (room) out->size += libdeflate_zlib_compress(deflater, plain.ptr, plain.len, room, bound);
    libdeflate_free_compressor(deflater);
}
