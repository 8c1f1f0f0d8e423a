/* The C library's text functions, kept from the locale. The library's caller may have set one, which would
 * change the decimal point in JSON and CSV, and what a regular expression matches. */
#ifndef PK_OS_TEXT_H
#define PK_OS_TEXT_H

#include <stdarg.h>

#include "base/error.h"

/* vsnprintf and strtod, in the C locale. */
int pk_os_vsnprintf(char *text, size_t size, const char *format, va_list args);
double pk_os_strtod(const char *text, char **end);

/* A POSIX extended regular expression. */
struct pk_os_regex;

/* NULL on failure; a bad pattern is PK_ERR_ARGUMENT. */
struct pk_os_regex *pk_os_regex_open(const char *pattern, struct pk_error *err);
/* Whether it matches anywhere in the text. If memory runs out, it returns false and sets `*has_failed`. */
bool pk_os_regex_matches(const struct pk_os_regex *regex, const char *text, bool *has_failed);
/* Closing NULL is harmless. */
void pk_os_regex_close(struct pk_os_regex *regex);

#endif
