#include "coverage/patterns.h"

void pk_cov_patterns_add(struct pk_cov_patterns *patterns, struct pk_cov_strings texts) {
    for (size_t i = 0; i < texts.count; i++) {
        if (texts.items[i][0] == '\0') continue;
        struct pk_error err;
        struct pk_os_regex *regex = pk_os_regex_open(texts.items[i], &err);
        if (!regex) {
            patterns->is_out_of_memory |= err.code != PK_ERR_ARGUMENT;
        } else if (!pk_vec_push(&patterns->compiled, regex)) {
            pk_os_regex_close(regex);
            patterns->is_out_of_memory = true;
        }
    }
}

bool pk_cov_patterns_match(struct pk_cov_patterns *patterns, const char *text) {
    for (size_t i = 0; i < patterns->compiled.count; i++)
        if (pk_os_regex_matches(patterns->compiled.items[i], text, &patterns->is_out_of_memory)) return true;
    return false;
}

bool pk_cov_patterns_finish(struct pk_cov_patterns *patterns, struct pk_error *err) {
    for (size_t i = 0; i < patterns->compiled.count; i++) pk_os_regex_close(patterns->compiled.items[i]);
    pk_vec_deinit(&patterns->compiled);
    return !patterns->is_out_of_memory || pk_fail_nomem(err);
}
