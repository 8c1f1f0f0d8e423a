#include "base/name_chunks.h"

#include "base/str.h"
#include "base/zip.h"

/* The names of the largest programs, all in one chunk, take a quarter of this. */
#define MAX_CHUNK_BYTES (UINT64_C(2) << 30)

/* Even names that only count up take over a byte each, compressed. More are repeats, which only cost
 * memory. */
#define MAX_NAMES_PER_BYTE 4

bool pk_name_chunk_take(struct pk_cursor *section, struct pk_name_chunk *chunk) {
    size_t start = section->pos;
    chunk->offset = pk_cursor_offset(section);
    chunk->plain_size = pk_cursor_uleb(section, "the size of some names");
    uint64_t packed_size = pk_cursor_uleb(section, "the size of some names");
    chunk->compressed = packed_size != 0;
    if (chunk->compressed && !pk_inflated_size_is_possible(chunk->plain_size, packed_size))
        return pk_cursor_fail(section, PK_ERR_MALFORMED,
                              "damaged: %s compressed bytes cannot hold %s bytes of names",
                              pk_grouped(packed_size).text, pk_grouped(chunk->plain_size).text);
    chunk->data.len = chunk->compressed ? packed_size : chunk->plain_size;
    chunk->data.ptr = (const char *)pk_cursor_take(section, chunk->data.len, 1, "some names");
    if (!chunk->data.ptr) return false;
    if (chunk->plain_size > MAX_CHUNK_BYTES)
        return pk_cursor_fail(section, PK_ERR_LIMIT, "one object's names take %s bytes; the limit is 2 GiB",
                              pk_grouped(chunk->plain_size).text);
    if (!pk_check_inflation(chunk->plain_size, chunk->data.len, section->err)) {
        pk_error_at_offset(section->err, chunk->offset);
        return false;
    }
    chunk->whole = (struct pk_str){(const char *)section->bytes + start, section->pos - start};
    while (pk_cursor_left(section) && section->bytes[section->pos] == 0) section->pos++;
    return true;
}

bool pk_name_chunk_text(const struct pk_name_chunk *chunk, struct pk_buffer *scratch, struct pk_str *text,
                        struct pk_error *err) {
    *text = chunk->data;
    if (!chunk->compressed) return true;
    uint8_t *plain = pk_buffer_room(scratch, chunk->plain_size);
    if (!plain) return pk_fail_nomem(err);
    *text = (struct pk_str){(const char *)plain, chunk->plain_size};
    if (pk_inflate(chunk->data.ptr, chunk->data.len, plain, chunk->plain_size, err)) return true;
    pk_error_prefix(err, "in the names");
    pk_error_at_offset(err, chunk->offset);
    return false;
}

bool pk_name_chunk_split(const struct pk_name_chunk *chunk, struct pk_buffer *scratch, pk_strs *names,
                         struct pk_error *err) {
    struct pk_str rest;
    if (!pk_name_chunk_text(chunk, scratch, &rest, err)) return false;
    names->count = 0;
    for (bool more = true; more;) {
        struct pk_str name = rest;
        more = pk_str_cut(rest, PK_NAME_SEPARATOR, &name, &rest);
        if (name.len && !pk_vec_push(names, name)) return pk_fail_nomem(err);
        if (names->count > MAX_NAMES_PER_BYTE * (chunk->data.len + 256))
            return pk_fail_at(err, PK_ERR_LIMIT, chunk->offset,
                              "damaged: %s bytes cannot hold so many different names",
                              pk_grouped(chunk->data.len).text);
    }
    return true;
}

bool pk_name_section_read(struct pk_cursor section, pk_strs *names, struct pk_arena *arena) {
    struct pk_buffer scratch = {0};
    pk_strs borrowed = {0};
    bool ok = !section.failed;
    while (ok && pk_cursor_left(&section)) {
        struct pk_name_chunk chunk;
        ok = pk_name_chunk_take(&section, &chunk) &&
             pk_name_chunk_split(&chunk, &scratch, &borrowed, section.err);
        for (size_t i = 0; ok && i < borrowed.count; i++) {
            struct pk_str copy = pk_arena_copy_str(arena, borrowed.items[i]);
            ok = (copy.ptr && pk_vec_push(names, copy)) || pk_fail_nomem(section.err);
        }
    }
    pk_vec_deinit(&borrowed);
    pk_buffer_deinit(&scratch);
    return ok;
}

void pk_name_chunk_write(struct pk_buffer *out, const struct pk_str *names, size_t n, bool compress) {
    struct pk_buffer plain = {0}, packed = {0};
    for (size_t i = 0; i < n; i++) {
        if (i > 0) pk_put_char(&plain, PK_NAME_SEPARATOR);
        pk_put_str(&plain, names[i]);
    }
    if (compress) pk_put_deflated(&packed, pk_buffer_str(&plain), 9);
    pk_put_uleb(out, plain.size);
    pk_put_uleb(out, packed.size);
    pk_put_str(out, pk_buffer_str(compress ? &packed : &plain));
    if (!out->failure) out->failure = plain.failure ? plain.failure : packed.failure;
    pk_buffer_deinit(&plain);
    pk_buffer_deinit(&packed);
}
