#include "base/yaml_write.h"

#include "base/str.h"

enum {
    KEY_COLUMNS = 16
};

enum quoting {
    PLAIN,
    SINGLE,
    DOUBLE
};

void pk_yaml_key(struct pk_buffer *out, const char *lead, const char *key) {
    size_t length = strlen(key);
    pk_put_text(out, lead);
    pk_put(out, key, length);
    pk_put_char(out, ':');
    pk_put_repeated(out, ' ', length < KEY_COLUMNS ? KEY_COLUMNS - length : 1);
}

void pk_yaml_number(struct pk_buffer *out, uint64_t number) {
    pk_put_decimal(out, number);
    pk_put_char(out, '\n');
}

static bool consists_of(struct pk_str text, const char *alphabet) {
    for (size_t i = 0; i < text.len; i++)
        if (!text.ptr[i] || !strchr(alphabet, text.ptr[i])) return false;
    return true;
}

static bool reads_as_other_type(struct pk_str text) {
    static const char *const words[] = {"null",  "Null", "NULL", "true", "True", "TRUE", "false", "False",
                                        "FALSE", ".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"};
    for (size_t i = 0; i < PK_COUNT_OF(words); i++)
        if (pk_str_equal(text, pk_str_of(words[i]))) return true;
    uint64_t number;
    bool starts_as_number = pk_is_digit(text.ptr[text.ptr[0] == '.' && text.len > 1]);
    return starts_as_number && (consists_of(text, "0123456789.eE-") || pk_str_to_u64(text, 0, &number));
}

static enum quoting quoting_for(struct pk_str text) {
    if (text.len == 0) return SINGLE;
    bool is_plain = !strchr("-, \t", text.ptr[0]) && !pk_is_space(text.ptr[text.len - 1]);
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if ((c < ' ' && c != '\t') || c >= 0x7f) return DOUBLE;
        bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        is_plain &= is_letter || pk_is_digit((char)c) || strchr("_-^., \t", c);
    }
    return is_plain && !reads_as_other_type(text) ? PLAIN : SINGLE;
}

static void put_escaped(struct pk_buffer *out, unsigned char c) {
    static const char special[] = "\"\\\a\b\t\n\v\f\r\033", letters[] = "\"\\abtnvfre";
    const char *found = c ? strchr(special, c) : NULL;
    if (found)
        pk_printf(out, "\\%c", letters[found - special]);
    else if (c < ' ' || c == 0x7f)
        pk_printf(out, "\\x%02X", c);
    else
        pk_put_char(out, (char)c);
}

void pk_yaml_text(struct pk_buffer *out, struct pk_str text) {
    static const char *const quotes[] = {[PLAIN] = "", [SINGLE] = "'", [DOUBLE] = "\""};
    enum quoting quoting = quoting_for(text);
    pk_put_text(out, quotes[quoting]);
    for (size_t i = 0; i < text.len; i++) {
        if (quoting == DOUBLE)
            put_escaped(out, (unsigned char)text.ptr[i]);
        else
            pk_put_repeated(out, text.ptr[i], text.ptr[i] == '\'' ? 2 : 1);
    }
    pk_put_text(out, quotes[quoting]);
    pk_put_char(out, '\n');
}
