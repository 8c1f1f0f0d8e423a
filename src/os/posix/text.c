#include "os/text.h"

#include <locale.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

/* Affects only the calling thread. glibc and musl have this locale ready, and allocate nothing. */
static locale_t enter_c_locale(void) {
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : c;
}

static void leave_c_locale(locale_t before) {
    if (before) freelocale(uselocale(before));
}

int pk_os_vsnprintf(char *text, size_t size, const char *format, va_list args) {
    locale_t before = enter_c_locale();
    int length = vsnprintf(text, size, format, args);
    leave_c_locale(before);
    return length;
}

double pk_os_strtod(const char *text, char **end) {
    locale_t before = enter_c_locale();
    double number = strtod(text, end);
    leave_c_locale(before);
    return number;
}

struct pk_os_regex {
    regex_t compiled;
};

struct pk_os_regex *pk_os_regex_open(const char *pattern, struct pk_error *err) {
    struct pk_os_regex *regex = malloc(sizeof *regex);
    if (!regex) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    locale_t before = enter_c_locale();
    int problem = regcomp(&regex->compiled, pattern, REG_EXTENDED | REG_NOSUB);
    leave_c_locale(before);
    if (problem == 0) return regex;
    char reason[128];
    regerror(problem, &regex->compiled, reason, sizeof reason);
    if (problem == REG_ESPACE)
        (void)pk_fail_nomem(err);
    else
        pk_error_set(err, PK_ERR_ARGUMENT, "'%s' is not a regular expression: %s", pattern, reason);
    free(regex);
    return NULL;
}

bool pk_os_regex_matches(const struct pk_os_regex *regex, const char *text, bool *has_failed) {
    locale_t before = enter_c_locale();
    int result = regexec(&regex->compiled, text, 0, NULL, 0);
    leave_c_locale(before);
    if (result != 0 && result != REG_NOMATCH) *has_failed = true;
    return result == 0;
}

void pk_os_regex_close(struct pk_os_regex *regex) {
    if (!regex) return;
    regfree(&regex->compiled);
    free(regex);
}
