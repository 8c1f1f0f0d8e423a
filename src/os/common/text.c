#include "os/text.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/common/native.h"

int pk_os_vsnprintf(char *text, size_t size, const char *format, va_list args) {
    void *before = pk_native_enter_c_locale();
    int length = vsnprintf(text, size, format, args);
    pk_native_leave_c_locale(before);
    return length;
}

double pk_os_strtod(const char *text, char **end) {
    void *before = pk_native_enter_c_locale();
    double number = strtod(text, end);
    pk_native_leave_c_locale(before);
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
    void *before = pk_native_enter_c_locale();
    int problem = regcomp(&regex->compiled, pattern, REG_EXTENDED | REG_NOSUB);
    pk_native_leave_c_locale(before);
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
    void *before = pk_native_enter_c_locale();
    int result = regexec(&regex->compiled, text, 0, NULL, 0);
    pk_native_leave_c_locale(before);
    if (result != 0 && result != REG_NOMATCH) *has_failed = true;
    return result == 0;
}

void pk_os_regex_close(struct pk_os_regex *regex) {
    if (!regex) return;
    regfree(&regex->compiled);
    free(regex);
}
