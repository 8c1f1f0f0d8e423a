#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/num.h"
#include "base/printable.h"

static void set_message(struct pk_error *err, enum pk_status code, const char *format, va_list args) {
    err->code = code;
    err->offset = PK_NO_OFFSET;
    err->line = 0;
    vsnprintf(err->message, sizeof err->message, format, args);
}

void pk_error_set(struct pk_error *err, enum pk_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    set_message(err, code, format, args);
    va_end(args);
}

void pk_error_prefix(struct pk_error *err, const char *format, ...) {
    char prefix[sizeof err->message / 2]; // a very long path must not push the cause out
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);

    size_t shift = strlen(prefix) + 2;
    memmove(err->message + shift, err->message, sizeof err->message - shift);
    memcpy(err->message, prefix, shift - 2);
    err->message[shift - 2] = ':';
    err->message[shift - 1] = ' ';
    err->message[sizeof err->message - 1] = '\0';
}

void pk_error_at_offset(struct pk_error *err, uint64_t offset) {
    err->offset = offset;
    pk_error_prefix(err, "offset 0x%" PRIx64, offset);
}

void pk_error_at_line(struct pk_error *err, uint64_t line) {
    err->line = line;
    pk_error_prefix(err, "line %" PRIu64, line);
}

/* A cause that is not listed counts as the machine's, so that it never makes a good input pass for bad. */
static enum pk_status status_of_errno(int number) {
    static const int faults_of_the_path[] = {ENOENT,  ENOTDIR, EISDIR, EACCES, EPERM,  ELOOP,   ENAMETOOLONG,
                                             ENXIO,   ENODEV,  EBADF,  EINVAL, EEXIST, ENOEXEC, EROFS,
                                             ETXTBSY, EXDEV,   ENOSPC, EFBIG,  EPIPE};
    if (number == ENOMEM) return PK_ERR_NOMEM;
    for (size_t i = 0; i < PK_COUNT_OF(faults_of_the_path); i++)
        if (number == faults_of_the_path[i]) return PK_ERR_IO;
    return PK_ERR_SYSTEM;
}

void pk_error_from_errno(struct pk_error *err, const char *path, const char *action) {
    int number = errno;
    pk_error_set(err, status_of_errno(number), "cannot %s: %s", action, strerror(number));
    if (path) pk_error_prefix(err, "%s", path);
}

void pk_warn(struct pk_warner to, enum pk_status code, const char *format, ...) {
    if (!to.warn) return;
    struct pk_error warning;
    va_list args;
    va_start(args, format);
    set_message(&warning, code, format, args);
    va_end(args);
    to.warn(to.context, &warning);
}

struct pk_grouped pk_grouped(uint64_t number) {
    char digits[21];
    int n_digits = snprintf(digits, sizeof digits, "%" PRIu64, number);
    struct pk_grouped out = {{0}};
    char *next = out.text;
    for (int i = 0; i < n_digits; i++) {
        if (i > 0 && (n_digits - i) % 3 == 0) *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

struct pk_excerpt pk_excerpt(struct pk_str bytes) {
    struct pk_excerpt out = {{0}};
    for (size_t used = 0; bytes.len;) {
        size_t room = sizeof out.text - sizeof "..." - used;
        if (room < strlen("\\xff")) {
            memcpy(out.text + used, "...", sizeof "...");
            break;
        }
        size_t n_taken = pk_printable_prefix((struct pk_str){bytes.ptr, PK_MIN(bytes.len, room)}, false);
        memcpy(out.text + used, bytes.ptr, n_taken);
        used += n_taken;
        if (n_taken == 0) {
            used += (size_t)snprintf(out.text + used, sizeof "\\xff", "\\x%02x", (uint8_t)bytes.ptr[0]);
            n_taken = 1;
        }
        bytes = (struct pk_str){bytes.ptr + n_taken, bytes.len - n_taken};
    }
    return out;
}
