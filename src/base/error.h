/* Errors are values. The code that meets a problem states the place and the cause; callers that know more,
 * such as the file's name, put it in front. Every pk_fail* returns false, to be returned in turn. */
#ifndef PK_BASE_ERROR_H
#define PK_BASE_ERROR_H

#include <inttypes.h>

#include "profkit/base.h"

#define PK_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define PK_COLD __attribute__((cold))

PK_COLD PK_PRINTF(3) void pk_error_set(struct pk_error *err, enum pk_status code, const char *format, ...);
/* Puts "TEXT: " before the message. */
PK_COLD PK_PRINTF(2) void pk_error_prefix(struct pk_error *err, const char *format, ...);
PK_COLD void pk_error_at_offset(struct pk_error *err, uint64_t offset);
PK_COLD void pk_error_at_line(struct pk_error *err, uint64_t line);
PK_COLD void pk_error_from_errno(struct pk_error *err, const char *path, const char *action);

/* Whether the machine is at fault and not the file: memory or descriptors ran out, or a disk failed. Such a
 * file must not be skipped as bad, as it may well be good. */
static inline bool pk_error_is_machines(const struct pk_error *err) {
    return err->code == PK_ERR_NOMEM || err->code == PK_ERR_SYSTEM;
}

/* Inline, so that compilers and analysers see that the result is false. */
static inline bool pk_false(void) {
    return false;
}

#define pk_fail(err, code, ...) (pk_error_set(err, code, __VA_ARGS__), pk_false())
/* "offset 0x1c0: TEXT" */
#define pk_fail_at(err, code, offset, ...)                                                                   \
    (pk_error_set(err, code, __VA_ARGS__), pk_error_at_offset(err, offset), pk_false())
/* "line 12: TEXT" */
#define pk_fail_line(err, code, line, ...)                                                                   \
    (pk_error_set(err, code, __VA_ARGS__), pk_error_at_line(err, line), pk_false())
/* "PATH: cannot ACTION: REASON". The code is PK_ERR_IO for a path that is missing, forbidden or full, and
 * else one for which pk_error_is_machines holds. */
#define pk_fail_errno(err, path, action) (pk_error_from_errno(err, path, action), pk_false())
#define pk_fail_nomem(err) pk_fail(err, PK_ERR_NOMEM, "out of memory")
/* Names the file of an error that is already set. */
#define pk_fail_in(err, path) (pk_error_prefix(err, "%s", path), pk_false())

/* Where warnings go. A NULL function drops them. */
struct pk_warner {
    pk_warn_fn *warn;
    void *context;
};

PK_COLD PK_PRINTF(3) void pk_warn(struct pk_warner to, enum pk_status code, const char *format, ...);

/* A number for a message, as 1,024: `"%s", pk_grouped(n).text`. */
struct pk_grouped {
    char text[28];
};
struct pk_grouped pk_grouped(uint64_t number);

/* Users' bytes for a message: cut short if long, with control characters escaped. */
struct pk_excerpt {
    char text[512];
};
struct pk_excerpt pk_excerpt(struct pk_str bytes);

#endif
