#include "names/symbol.h"

/* A suffix starts at the first dot outside an identifier. Identifiers follow their length, and those of
 * Rust's legacy mangling hold dots. C++ has other numbers too, but no dots, so only Rust's form is taken
 * apart. */
static size_t end_of_rust_identifiers(struct pk_str symbol) {
    if (!pk_str_starts_with(symbol, PK_STR("_ZN"))) return 0;
    size_t at = strlen("_ZN");
    while (at < symbol.len && symbol.ptr[at] != 'E') {
        size_t length = 0;
        for (; at < symbol.len && pk_is_digit(symbol.ptr[at]) && length < symbol.len; at++)
            length = 10 * length + (size_t)(symbol.ptr[at] - '0');
        if (length == 0 || length >= symbol.len - at) return 0;
        at += length;
    }
    return at;
}

struct pk_symbol_parts pk_symbol_split(struct pk_str name) {
    size_t start = name.len;
    while (start > 0 && name.ptr[start - 1] != ';' && name.ptr[start - 1] != ':') start--;
    size_t end = start + end_of_rust_identifiers(pk_str_slice(name, start, name.len));
    while (end < name.len && name.ptr[end] != '.') end++;
    return (struct pk_symbol_parts){pk_str_slice(name, 0, start), pk_str_slice(name, start, end),
                                    pk_str_slice(name, end, name.len)};
}
