#include "instr/formats/correlation.h"

#include "base/num.h"
#include "instr/formats/raw_format.h"

/* NULL if the section is no whole number of records. */
static const struct pk_raw_record_format *record_format(struct pk_str section,
                                                        struct pk_raw_dialect dialect) {
    const struct pk_raw_format *format = pk_raw_format_of(dialect.version);
    if (!format) return NULL;
    const struct pk_raw_record_format *record = dialect.is_64_bit ? &format->record64 : &format->record32;
    return section.len % record->size == 0 ? record : NULL;
}

static struct pk_counted_function decode(const char *record, const struct pk_raw_record_format *at,
                                         struct pk_raw_dialect dialect) {
    bool swap = dialect.is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    const char *counters = record + at->counters, *bitmap = record + at->bitmap;
    struct pk_counted_function function = {
        .name_hash = pk_load64(record, swap),
        .hash = pk_load64(record + 8, swap),
        .counters_offset = dialect.is_64_bit ? pk_load64(counters, swap) : pk_load32(counters, swap),
        .n_counters = pk_load32(record + at->n_counters, swap),
        .bitmap_size = at->n_bitmap_bytes ? pk_load32(record + at->n_bitmap_bytes, swap) : 0,
    };
    if (function.bitmap_size)
        function.bitmap_offset = dialect.is_64_bit ? pk_load64(bitmap, swap) : pk_load32(bitmap, swap);
    return function;
}

static bool is_marker(const struct pk_counted_function *function) {
    return !(function->name_hash | function->hash | function->counters_offset | function->n_counters);
}

bool pk_raw_decode_records(struct pk_str section, struct pk_raw_dialect dialect,
                           pk_counted_functions *functions) {
    const struct pk_raw_record_format *format = record_format(section, dialect);
    for (size_t at = 0; format && at < section.len; at += format->size) {
        struct pk_counted_function function = decode(section.ptr + at, format, dialect);
        if (!is_marker(&function) && !pk_vec_push(functions, function)) return false;
    }
    return true;
}

/* In a wrong layout, a pointer or a hash lies where the number of counters should. */
static bool has_layout(struct pk_str section, struct pk_raw_dialect dialect, uint64_t max_counters) {
    const struct pk_raw_record_format *format = record_format(section, dialect);
    if (!format) return false;
    for (size_t at = 0; at < section.len; at += format->size) {
        struct pk_counted_function function = decode(section.ptr + at, format, dialect);
        if (is_marker(&function)) continue;
        if (function.n_counters == 0 || function.n_counters > max_counters) return false;
    }
    return true;
}

unsigned pk_raw_guess_version(struct pk_str section, struct pk_raw_dialect dialect, uint64_t max_counters) {
    for (dialect.version = PK_RAW_NEWEST; dialect.version >= PK_RAW_OLDEST; dialect.version--)
        if (has_layout(section, dialect, max_counters)) return dialect.version;
    return 0;
}
