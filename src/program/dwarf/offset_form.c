#include "program/dwarf/offset_form.h"

#include <dwarf.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

enum {
    FORM_LLVM_ADDRX_OFFSET = 0x2001,
    AT_UNUSED_OFFSET = PK_AT_LOW_PC_OFFSET - 1, /* for other addresses, which profkit does not read */
};

struct rewriter {
    struct pk_str original;
    struct pk_cursor in; /* over it */
    struct pk_buffer out;
    struct pk_map table_starts; /* from each table's old offset to its new one, plus one */
    bool is_changed;
};

static void copy_since(struct rewriter *r, size_t start) {
    pk_put_str(&r->out, pk_str_slice(r->original, start, r->in.pos));
}

/* An abbreviation is a code, a tag, a flag for children, and pairs of attribute and form up to a pair of
 * zeros. */
static void rewrite_attributes(struct rewriter *r) {
    const char *what = "an abbreviation";
    for (bool is_last = false; !is_last && !r->in.failed;) {
        size_t start = r->in.pos;
        uint64_t name = pk_cursor_uleb(&r->in, what), form = pk_cursor_uleb(&r->in, what);
        if (form == DW_FORM_implicit_const)
            while (pk_cursor_u8(&r->in, what) & 0x80) continue;
        is_last = name == 0 && form == 0;
        if (form != FORM_LLVM_ADDRX_OFFSET) {
            copy_since(r, start);
            continue;
        }
        pk_put_uleb(&r->out, name);
        pk_put_uleb(&r->out, DW_FORM_addrx);
        pk_put_uleb(&r->out, name == DW_AT_low_pc ? PK_AT_LOW_PC_OFFSET : AT_UNUSED_OFFSET);
        pk_put_uleb(&r->out, DW_FORM_data4);
        r->is_changed = true;
    }
}

/* The section is a row of tables, each ended by the code 0. */
static bool rewrite_tables(struct rewriter *r) {
    const char *what = "an abbreviation";
    for (bool starts_table = true; pk_cursor_left(&r->in);) {
        size_t start = r->in.pos;
        if (starts_table && !pk_map_put(&r->table_starts, start, r->out.size + 1)) return false;
        starts_table = pk_cursor_uleb(&r->in, what) == 0;
        if (!starts_table) {
            pk_cursor_uleb(&r->in, what);
            pk_cursor_u8(&r->in, what);
        }
        copy_since(r, start);
        if (!starts_table) rewrite_attributes(r);
    }
    return !r->out.failure;
}

static void store_offset(uint8_t *to, uint64_t offset, size_t size, bool is_big_endian) {
    for (size_t i = 0; i < size; i++) to[is_big_endian ? size - 1 - i : i] = (uint8_t)(offset >> 8 * i);
}

/* The tables have moved, and each unit's header says where its own is. */
static void redirect_units(const struct rewriter *r, uint8_t *info, size_t size, bool swap) {
    const char *what = "a unit's header";
    struct pk_cursor units = pk_cursor_over(info, size, r->in.err);
    units.swap = swap;
    while (pk_cursor_left(&units)) {
        uint64_t length = pk_cursor_u32(&units, what);
        size_t offset_size = length == UINT32_MAX ? 8 : 4;
        if (offset_size == 8) length = pk_cursor_u64(&units, what);
        struct pk_cursor c = pk_cursor_part(&units, length, what);
        if (pk_cursor_u16(&c, "the version") >= 5) pk_cursor_take(&c, 2, 1, "the type and the address size");
        uint64_t field = pk_cursor_offset(&c);
        uint64_t old_start = offset_size == 8 ? pk_cursor_u64(&c, what) : pk_cursor_u32(&c, what);
        uint64_t new_start = pk_map_get(&r->table_starts, old_start);
        if (!c.failed && new_start)
            store_offset(info + field, new_start - 1, offset_size, swap != PK_HOST_IS_BIG_ENDIAN);
    }
}

static bool replace_sections(const struct rewriter *r, struct pk_str *abbreviations, struct pk_str *info,
                             bool swap, struct pk_arena *arena) {
    struct pk_str rewritten = pk_arena_copy_str(arena, pk_buffer_str(&r->out));
    uint8_t *redirected = pk_arena_copy(arena, info->ptr, info->len, 1);
    if (!rewritten.ptr || !redirected) return false;
    redirect_units(r, redirected, info->len, swap);
    *abbreviations = rewritten;
    info->ptr = (const char *)redirected;
    return true;
}

/* Looks for the form's two bytes. The first is rare, which makes memchr many times quicker than memmem. */
static bool may_have_form(struct pk_str abbreviations) {
    const char *end = abbreviations.ptr + abbreviations.len;
    for (const char *at = abbreviations.ptr; end - at > 1; at++) {
        at = memchr(at, 0x81, (size_t)(end - at - 1));
        if (!at) return false;
        if (at[1] == 0x40) return true;
    }
    return false;
}

bool pk_respell_offset_form(struct pk_str *abbreviations, struct pk_str *info, bool swap,
                            struct pk_arena *arena, bool *is_changed) {
    *is_changed = false;
    if (!abbreviations->ptr || !info->ptr || !may_have_form(*abbreviations)) return true;
    struct pk_error damage;
    struct rewriter r = {.original = *abbreviations,
                         .in = pk_cursor_over(abbreviations->ptr, abbreviations->len, &damage)};
    bool ok = rewrite_tables(&r);
    *is_changed = r.is_changed;
    if (ok && r.is_changed) ok = replace_sections(&r, abbreviations, info, swap, arena);
    pk_buffer_deinit(&r.out);
    pk_map_deinit(&r.table_starts);
    return ok;
}
