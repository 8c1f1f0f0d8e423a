#include "report/html_scopes.h"

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

/* The length of the file in front of a static function's symbol, with the ';' or ':' that ends it; or 0.
 * Other colons are those of "C:\src", "geo::area", "[abi:cxx11]" and Objective-C's "-[Box setWidth:]". */
static size_t file_prefix_length(struct pk_str symbol) {
    size_t nesting = 0;
    for (size_t at = 1; at + 1 < symbol.len; at++) {
        char c = symbol.ptr[at];
        if (c == '[') nesting++;
        if (c == ']' && nesting) nesting--;
        if (nesting) continue;
        if (c == ';') return at + 1;
        if (c == ':' && symbol.ptr[at - 1] != ':' && !is_one_of(symbol.ptr[at + 1], ":\\/")) return at + 1;
    }
    return 0;
}

/* Rust writes a function's type arguments as "::<T>", but a scope as "::<impl T>". */
static bool starts_with_separator(struct pk_str rest) {
    if (pk_str_starts_with(rest, PK_STR("::<"))) return pk_str_starts_with(rest, PK_STR("::<impl "));
    return pk_str_starts_with(rest, PK_STR("::"));
}

/* Microsoft's names have quotes too, as in `anonymous namespace'. Rust's have arrows and lifetimes. */
static size_t nesting_after(struct pk_str name, size_t at, size_t nesting, bool *is_quoted) {
    char c = name.ptr[at];
    bool ends_quote = c == '\'' && *is_quoted;
    bool ends_arrow = c == '>' && at > 0 && name.ptr[at - 1] == '-';
    if (c == '`' || ends_quote) *is_quoted = !ends_quote;
    if (is_one_of(c, "<({[`")) return nesting + 1;
    if (nesting && !ends_arrow && (ends_quote || is_one_of(c, ">)}]"))) return nesting - 1;
    return nesting;
}

static void find_scopes(struct pk_scopes *scopes, struct pk_str name, size_t start) {
    size_t nesting = 0;
    bool is_quoted = false;
    for (size_t at = start; at < name.len && scopes->count < PK_MAX_SCOPES; at++) {
        struct pk_str rest = pk_str_slice(name, at, name.len);
        if (at == start && pk_str_starts_with(rest, PK_STR("operator"))) break;
        if (nesting == 0 && at > start && name.ptr[at] == '(') break; // the parameters
        nesting = nesting_after(name, at, nesting, &is_quoted);
        if (nesting || at < start) continue;
        if (name.ptr[at] == ' ') { // what came before was the result's type
            scopes->count = 0;
            start = at + 1;
        } else if (at > start && starts_with_separator(rest)) {
            scopes->items[scopes->count++] = pk_str_slice(name, start, at);
            start = at + strlen("::");
        }
    }
    scopes->own_name_offset = start;
}

struct pk_scopes pk_scopes_of(struct pk_str symbol, struct pk_str readable) {
    size_t n_prefix_bytes = file_prefix_length(symbol);
    if (!pk_str_starts_with(readable, pk_str_slice(symbol, 0, n_prefix_bytes))) n_prefix_bytes = 0;
    struct pk_scopes scopes = {0};
    find_scopes(&scopes, readable, n_prefix_bytes);
    if (scopes.count) return scopes;
    if (n_prefix_bytes) scopes.items[scopes.count++] = pk_str_slice(readable, 0, n_prefix_bytes - 1);
    scopes.own_name_offset = n_prefix_bytes;
    return scopes;
}
