/* Shortens a readable name for a table. Template arguments make most of a long one, so long lists of them
 * become "<...>", from the inside out. Short lists stay, as they often tell two functions apart. */
#include "base/str.h"
#include "report/printer.h"

enum {
    BRIEF_NAME_BYTES = 100, /* no longer than this, a name stays whole */
    BRIEF_LIST_BYTES = 24,
    MAX_NESTING = 256,
};

static bool ends_with(struct pk_str text, struct pk_str end) {
    return text.len >= end.len && pk_str_equal(pk_str_slice(text, text.len - end.len, text.len), end);
}

/* The bracket of "operator<", "operator<<", "operator<=>" or "->" opens or closes nothing. */
static bool is_in_operator(struct pk_str before) {
    if (ends_with(before, PK_STR("-"))) return true;
    while (before.len && strchr("<=>", before.ptr[before.len - 1])) before.len--;
    return ends_with(before, PK_STR("operator"));
}

/* Rust's "<Type as Trait>::method" holds the main part of the name. */
static bool starts_path(struct pk_str before) {
    return before.len == 0 || strchr(";:", before.ptr[before.len - 1]);
}

/* Works in place, and returns the new length. */
static size_t shorten(char *name, size_t length) {
    size_t opened[MAX_NESTING], n_open = 0, kept = 0;
    for (size_t i = 0; i < length; i++) {
        char c = name[i];
        bool is_bracket = (c == '<' || c == '>') && !is_in_operator((struct pk_str){name, kept});
        if (is_bracket && c == '<') {
            if (n_open < MAX_NESTING) opened[n_open] = kept;
            n_open++;
        } else if (is_bracket && n_open && --n_open < MAX_NESTING) {
            size_t start = opened[n_open];
            if (kept - start - 1 > BRIEF_LIST_BYTES && !starts_path((struct pk_str){name, start}))
                for (kept = start + 1; kept <= start + strlen("...");) name[kept++] = '.';
        }
        name[kept++] = c;
    }
    return kept;
}

void pk_put_brief(struct pk_buffer *out, struct pk_str name) {
    char *room = (char *)pk_buffer_room(out, name.len);
    if (!room || name.len == 0) return;
    memcpy(room, name.ptr, name.len);
    out->size += name.len > BRIEF_NAME_BYTES ? shorten(room, name.len) : name.len;
}
