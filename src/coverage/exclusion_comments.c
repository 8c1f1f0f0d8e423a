/* As in lcov, a marker counts anywhere on a line, and a section holds its START line but not its STOP line.
 */
#include "coverage/exclusion_comments.h"

#include "base/lines.h"

static const struct marker_kind {
    const char *line, *start, *stop;
    enum pk_cov_exclusion what;
} marker_kinds[] = {
    {"LCOV_EXCL_LINE", "LCOV_EXCL_START", "LCOV_EXCL_STOP", PK_COV_EXCLUDE_ALL},
    {"LCOV_EXCL_BR_LINE", "LCOV_EXCL_BR_START", "LCOV_EXCL_BR_STOP", PK_COV_EXCLUDE_BRANCHES},
};

static bool exclude_kind(const struct marker_kind *kind, const char *path, struct pk_str source,
                         pk_cov_exclusions *exclusions, struct pk_warner warner, struct pk_error *err) {
    struct pk_lines lines = {.rest = source};
    uint32_t start = 0; // of the open section
    for (struct pk_str line; pk_lines_next(&lines, &line);) {
        uint32_t number = (uint32_t)lines.number;
        bool is_marked = pk_str_contains(line, pk_str_of(kind->line));
        if (is_marked && !pk_cov_exclude(exclusions, number, number, kind->what, err)) return false;
        if (!start && pk_str_contains(line, pk_str_of(kind->start))) start = number;
        if (!pk_str_contains(line, pk_str_of(kind->stop))) continue;
        if (!start)
            pk_warn(warner, PK_ERR_MALFORMED, "%s: line %" PRIu32 ": %s has no %s before it", path, number,
                    kind->stop, kind->start);
        else if (!pk_cov_exclude(exclusions, start, PK_MAX(start, number - 1), kind->what, err))
            return false;
        start = 0;
    }
    if (start)
        pk_warn(warner, PK_ERR_MALFORMED,
                "%s: line %" PRIu32 ": %s has no %s after it, so it excludes nothing", path, start,
                kind->start, kind->stop);
    return true;
}

bool pk_exclude_by_comments(const char *path, struct pk_str source, pk_cov_exclusions *exclusions,
                            struct pk_warner warner, struct pk_error *err) {
    if (!pk_str_contains(source, PK_STR("LCOV_EXCL_"))) return true;
    struct pk_lines lines;
    struct pk_error problem;
    if (!pk_lines_init(&lines, source, &problem)) {
        pk_warn(warner, problem.code, "%s: %s. Its exclusion comments are ignored", path, problem.message);
        return true;
    }
    for (size_t i = 0; i < PK_COUNT_OF(marker_kinds); i++)
        if (!exclude_kind(&marker_kinds[i], path, source, exclusions, warner, err)) return false;
    return true;
}
