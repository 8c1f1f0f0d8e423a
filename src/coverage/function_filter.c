#include "coverage/function_filter.h"

#include "base/buffer.h"
#include "base/lines.h"
#include "coverage/patterns.h"

/* Writes a shell's pattern as a regular expression for a whole name, with a NUL. */
static void put_glob_as_regex(struct pk_buffer *out, struct pk_str glob) {
    bool in_set = false;
    unsigned n_open_braces = 0;
    pk_put_text(out, "^(");
    for (size_t i = 0; i < glob.len; i++) {
        char c = glob.ptr[i];
        if (in_set) {
            pk_put_char(out, c == '!' && glob.ptr[i - 1] == '[' ? '^' : c);
            in_set = c != ']';
        } else if (c == '*' || c == '?') {
            pk_put_text(out, c == '*' ? ".*" : ".");
        } else if (c == '[') {
            pk_put_char(out, c);
            in_set = true;
        } else if (c == '{' || (n_open_braces && (c == ',' || c == '}'))) {
            pk_put_text(out, c == '{' ? "(" : c == ',' ? "|" : ")");
            n_open_braces += (unsigned)((c == '{') - (c == '}'));
        } else {
            if (c == '\\' && i + 1 < glob.len) c = glob.ptr[++i];
            if (strchr(".^$+()|{}[]*?\\", c)) pk_put_char(out, '\\');
            pk_put_char(out, c);
        }
    }
    pk_put(out, ")$", 3);
}

/* The file is a sanitizer special case list. Its lines `allowlist_fun:GLOB` count if they come before any
 * section, or in one whose name fits "llvmcov". */
static bool read_allowlist(struct pk_cov_patterns *patterns, const char *path, struct pk_error *err) {
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_buffer regex = {0};
    bool ok = pk_lines_open(&lines, &in, path, err), in_section = true;
    for (struct pk_str line, kind, glob; ok && pk_lines_next_entry(&lines, &line);) {
        bool is_heading = line.ptr[0] == '[' && line.ptr[line.len - 1] == ']';
        if (is_heading) {
            glob = pk_str_slice(line, 1, line.len - 1);
        } else if (!pk_str_cut(line, ':', &kind, &glob)) {
            pk_error_set(err, PK_ERR_MALFORMED, "expected allowlist_fun:PATTERN, not '%s'",
                         pk_excerpt(line).text);
            pk_error_at_line(err, lines.number);
            ok = pk_fail_in(err, path);
            break;
        } else if (!in_section || !pk_str_equal(kind, PK_STR("allowlist_fun"))) {
            continue;
        }
        regex.size = 0;
        put_glob_as_regex(&regex, glob);
        ok = !regex.failure || pk_fail_nomem(err);
        if (!ok) break;
        struct pk_cov_patterns section = {0};
        const char *text = (const char *)regex.bytes;
        pk_cov_patterns_add(is_heading ? &section : patterns, (struct pk_cov_strings){&text, 1});
        if (is_heading) in_section = pk_cov_patterns_match(&section, "llvmcov");
        ok = pk_cov_patterns_finish(&section, err);
    }
    pk_buffer_deinit(&regex);
    pk_input_deinit(&in);
    return ok;
}

bool pk_cov_filter_has_names(const struct pk_cov_function_filter *filter) {
    return filter->name_parts.count || filter->name_patterns.count || filter->allowlists.count;
}

static bool has_limits(const struct pk_cov_function_filter *filter) {
    return filter->lines_above.is_set || filter->lines_below.is_set || filter->regions_above.is_set ||
           filter->regions_below.is_set;
}

static bool has_name(const struct pk_cov_function *function, const struct pk_cov_function_filter *filter,
                     struct pk_cov_patterns *patterns) {
    for (size_t i = 0; i < filter->name_parts.count; i++)
        if (strstr(function->name.ptr, filter->name_parts.items[i])) return true;
    return pk_cov_patterns_match(patterns, function->name.ptr);
}

static bool meets(struct pk_cov_tally tally, struct pk_cov_limit above, struct pk_cov_limit below) {
    double percent = pk_cov_percent(tally);
    return (above.is_set && percent > above.percent) || (below.is_set && percent < below.percent);
}

bool pk_cov_select_functions(pk_cov *cov, const struct pk_cov_function_filter *filter, struct pk_error *err) {
    cov->has_function_filter = pk_cov_filter_has_names(filter) || has_limits(filter);
    if (!cov->has_function_filter) return true;
    struct pk_cov_patterns patterns = {0};
    pk_cov_patterns_add(&patterns, filter->name_patterns);
    bool ok = true;
    for (size_t i = 0; ok && i < filter->allowlists.count; i++)
        ok = read_allowlist(&patterns, filter->allowlists.items[i], err);
    for (size_t i = 0; ok && i < cov->functions.count; i++) {
        struct pk_cov_function *function = cov->functions.items[i];
        const struct pk_cov_tally *of = function->summary.of;
        if (has_limits(filter))
            function->is_selected = meets(of[PK_COV_LINES], filter->lines_above, filter->lines_below) ||
                                    meets(of[PK_COV_REGIONS], filter->regions_above, filter->regions_below);
        if (function->is_selected && pk_cov_filter_has_names(filter))
            function->is_selected = has_name(function, filter, &patterns);
    }
    return pk_cov_patterns_finish(&patterns, err) && ok;
}
