#include "report/gzip.h"

#include <libdeflate.h>

bool pk_put_gzip(struct pk_buffer *out, struct pk_str plain, int level) {
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(level);
    if (!compressor) return false;
    size_t bound = libdeflate_gzip_compress_bound(compressor, plain.len);
    uint8_t *room = pk_buffer_room(out, bound);
    if (room) out->size += libdeflate_gzip_compress(compressor, plain.ptr, plain.len, room, bound);
    libdeflate_free_compressor(compressor);
    return true;
}
