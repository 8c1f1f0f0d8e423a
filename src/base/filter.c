#include "base/filter.h"

#include <errno.h>

#include "base/c_locale.h"

static bool compile(regex_t *regex, bool *compiled, const char *pattern, struct pk_error *err) {
    if (!pattern || !*pattern) return true;
    locale_t locale = pk_enter_c_locale();
    int problem = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    pk_leave_c_locale(locale);
    *compiled = problem == 0;
    if (*compiled) return true;
    char reason[128];
    regerror(problem, regex, reason, sizeof reason);
    return pk_fail(err, PK_ERR_ARGUMENT, "'%s' is not a regular expression: %s", pattern, reason);
}

bool pk_filter_init(struct pk_filter *filter, const char *keep, const char *drop, struct pk_error *err) {
    *filter = (struct pk_filter){0};
    if (compile(&filter->keep, &filter->has_keep, keep, err) &&
        compile(&filter->drop, &filter->has_drop, drop, err))
        return true;
    if (filter->has_keep) regfree(&filter->keep);
    return false;
}

static bool matches(struct pk_filter *filter, const regex_t *regex) {
    locale_t locale = pk_enter_c_locale();
    int result = regexec(regex, (const char *)filter->name.bytes, 0, NULL, 0);
    pk_leave_c_locale(locale);
    if (result != 0 && result != REG_NOMATCH) filter->name.failure = ENOMEM;
    return result == 0;
}

bool pk_filter_passes(struct pk_filter *filter, struct pk_str name) {
    if (!filter->has_keep && !filter->has_drop) return true;
    filter->name.size = 0;
    pk_put_str(&filter->name, name);
    pk_put_char(&filter->name, '\0');
    return !filter->name.failure && (!filter->has_keep || matches(filter, &filter->keep)) &&
           !(filter->has_drop && matches(filter, &filter->drop));
}

bool pk_filter_finish(struct pk_filter *filter, struct pk_error *err) {
    bool ok = !filter->name.failure || pk_fail_nomem(err);
    if (filter->has_keep) regfree(&filter->keep);
    if (filter->has_drop) regfree(&filter->drop);
    pk_buffer_deinit(&filter->name);
    return ok;
}
