/* Writes JSON as it goes, laid out as LLVM's tools do: one value a line, two spaces a level.
 *
 *     struct pk_json json = {.out = &buffer};
 *     pk_json_begin_object(&json);
 *     pk_json_u64(pk_json_key(&json, "total"), 7);
 *     pk_json_end_object(&json);
 *
 * No newline follows the outermost value. Failures are those of the buffer. */
#ifndef PK_BASE_JSON_H
#define PK_BASE_JSON_H

#include "base/buffer.h"

struct pk_json {
    struct pk_buffer *out;
    bool compact; /* all on one line */
    unsigned depth;
    bool has_items; /* the innermost open array or object has */
    bool after_key;
};

void pk_json_begin_object(struct pk_json *json);
void pk_json_end_object(struct pk_json *json);
void pk_json_begin_array(struct pk_json *json);
void pk_json_end_array(struct pk_json *json);
/* These return `json`, for the value. */
struct pk_json *pk_json_key(struct pk_json *json, const char *key);
struct pk_json *pk_json_key_str(struct pk_json *json, struct pk_str key);

/* Bytes that are not UTF-8 become U+FFFD. */
void pk_json_str(struct pk_json *json, struct pk_str text);
void pk_json_text(struct pk_json *json, const char *text);
void pk_json_u64(struct pk_json *json, uint64_t value);
void pk_json_i64(struct pk_json *json, int64_t value);
/* With at most `n_digits` significant digits; 17 keep every bit. JSON has no infinity or NaN, so those are
 * null. */
void pk_json_double(struct pk_json *json, double value, int n_digits);
void pk_json_bool(struct pk_json *json, bool value);
void pk_json_null(struct pk_json *json);

/* One quoted string, for a layout of the caller's own. */
void pk_put_json_string(struct pk_buffer *out, struct pk_str text);

#endif
