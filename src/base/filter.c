#include "base/filter.h"

#include <errno.h>

#include "os/text.h"

static bool compile(struct pk_os_regex **regex, const char *pattern, struct pk_error *err) {
    if (!pattern || !*pattern) return true;
    *regex = pk_os_regex_open(pattern, err);
    return *regex != NULL;
}

bool pk_filter_init(struct pk_filter *filter, const char *keep, const char *drop, struct pk_error *err) {
    *filter = (struct pk_filter){0};
    if (!compile(&filter->keep, keep, err)) return false;
    if (!compile(&filter->drop, drop, err)) {
        pk_os_regex_close(filter->keep);
        filter->keep = NULL;
        return false;
    }
    filter->has_keep = filter->keep != NULL;
    filter->has_drop = filter->drop != NULL;
    return true;
}

static bool matches(struct pk_filter *filter, const struct pk_os_regex *regex) {
    bool has_failed = false;
    bool is_match = pk_os_regex_matches(regex, (const char *)filter->name.bytes, &has_failed);
    if (has_failed) filter->name.failure = ENOMEM;
    return is_match;
}

bool pk_filter_passes(struct pk_filter *filter, struct pk_str name) {
    if (!filter->keep && !filter->drop) return true;
    filter->name.size = 0;
    pk_put_str(&filter->name, name);
    pk_put_char(&filter->name, '\0');
    if (filter->name.failure) return false;
    if (filter->keep && !matches(filter, filter->keep)) return false;
    return !filter->drop || !matches(filter, filter->drop);
}

bool pk_filter_finish(struct pk_filter *filter, struct pk_error *err) {
    bool has_failed = filter->name.failure != 0;
    pk_os_regex_close(filter->keep);
    pk_os_regex_close(filter->drop);
    pk_buffer_deinit(&filter->name);
    *filter = (struct pk_filter){0};
    if (has_failed) return pk_fail_nomem(err);
    return true;
}
