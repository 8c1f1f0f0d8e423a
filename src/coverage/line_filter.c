/* Chooses the lines that count in each source file.
 *
 * A patch names files from the top of a repository, which the coverage mapping does not know. So a patch's
 * path stands for any source whose path ends in it, and where that is in doubt the lines that the patch shows
 * decide. */
#include <stdio.h>

#include "base/intern.h"
#include "base/job.h"
#include "base/sort.h"
#include "coverage/exclusion_comments.h"
#include "coverage/model.h"
#include "coverage/patch.h"
#include "os/file.h"
#include "os/path.h"
#include "os/thread.h"
#include "profkit/coverage_lines.h"

struct named_lines {
    struct pk_str path;
    uint32_t first, last;
    bool is_found;
};

/* A source that has the path of a patched file, but not its text. */
struct misfit {
    uint32_t source; /* in `misfit_paths` */
    uint32_t line;
    size_t patched;
    bool may_be_namesake; /* the current folder has the patched file, so this may be a dependency's */
};

struct pk_cov_line_filter {
    struct pk_cov_line_filter_opts opts;
    struct pk_patch patch;
    struct named_lines *named;       /* for each of `opts.lines` */
    char here[PK_OS_PATH_BYTES + 1]; /* the current folder and a slash; empty if it is unknown */

    struct pk_os_mutex mutex; /* for `is_found` and what follows */
    bool *is_patched_found;   /* for each file of the patch */
    PK_VEC(struct misfit) misfits;
    struct pk_interner misfit_paths;
    struct pk_interner warnings;
    bool out_of_memory;
};

/* The work on one source file. */
struct choice {
    pk_cov_line_filter *filter;
    const char *path;
    struct pk_input input;
    enum {
        SOURCE_NOT_READ,
        SOURCE_READ,
        SOURCE_MISSING
    } state;
    struct pk_str source;
    PK_VEC(struct pk_keyed) kept; /* the first and last lines of ranges */
    struct pk_error *err;
};

/* A pk_warn_fn. Files come in any order and perhaps many times, so warnings wait for the review. */
static void keep_warning(void *context, const struct pk_error *warning) {
    pk_cov_line_filter *filter = context;
    pk_os_lock(&filter->mutex);
    filter->out_of_memory |= pk_intern(&filter->warnings, pk_str_of(warning->message)) == PK_NO_ID;
    pk_os_unlock(&filter->mutex);
}

static struct pk_warner warner_of(pk_cov_line_filter *filter) {
    return (struct pk_warner){keep_warning, filter};
}

static bool read_whole(struct pk_input *input, const char *path, struct pk_str *text, struct pk_error *err) {
    return pk_input_open(input, path, err) && pk_input_all(input, text, err);
}

/* A missing source is no failure. */
static bool read_source(struct choice *c) {
    if (c->state != SOURCE_NOT_READ) return true;
    c->state = read_whole(&c->input, c->path, &c->source, c->err) ? SOURCE_READ : SOURCE_MISSING;
    if (c->state == SOURCE_READ || !pk_error_is_machines(c->err)) return true;
    return pk_fail_in(c->err, c->path);
}

/* Whether the longer path ends in all the folders and the file name of the shorter. */
static bool have_same_end(struct pk_str a, struct pk_str b) {
    struct pk_str shorter = a.len < b.len ? a : b;
    struct pk_str longer = a.len < b.len ? b : a;
    for (struct pk_str first, rest; pk_str_cut(shorter, '/', &first, &rest); shorter = rest)
        if (!pk_str_equal(first, PK_STR(".")) && !pk_str_equal(first, PK_STR(".."))) break;
    size_t start = longer.len - shorter.len;
    if (shorter.len == 0 || (start > 0 && !pk_os_is_separator(longer.ptr[start - 1]))) return false;
    return pk_os_same_spelling(shorter.ptr, longer.ptr + start, shorter.len);
}

static bool keep(struct choice *c, uint32_t first, uint32_t last) {
    return pk_vec_push(&c->kept, (struct pk_keyed){first, last}) || pk_fail_nomem(c->err);
}

/* ---- The patch ---- */

static enum pk_patch_side side_to_keep(const pk_cov_line_filter *filter) {
    return filter->opts.before_patch ? PK_PATCH_OLD : PK_PATCH_NEW;
}

static bool agrees(const struct pk_patch_version *version, struct pk_str text) {
    return version->path.len && pk_patch_first_difference(version, text) == 0;
}

/* Whether a folder above `start` has the file that the patch really means. For "util.c", that may be
 * /app/util.c and not /app/vendor/util.c. */
static bool is_meant_above(const char *start, const struct pk_patch_version *version) {
    struct pk_input input = {0};
    bool is_found = false;
    struct pk_str folder = pk_str_of(start);
    for (struct pk_str name; !is_found && pk_os_cut_path(folder, &folder, &name);) {
        char path[PK_OS_PATH_BYTES];
        snprintf(path, sizeof path, "%.*s/%.*s", PK_STR_ARGS(folder), PK_STR_ARGS(version->path));
        struct pk_error ignored;
        struct pk_str text;
        is_found = read_whole(&input, path, &text, &ignored) && agrees(version, text);
    }
    pk_input_deinit(&input);
    return is_found;
}

static bool keep_version(struct choice *c, const struct pk_patch_version *version) {
    for (size_t i = 0; i < version->lines.count; i++) {
        const struct pk_patch_line *line = &version->lines.items[i];
        if (line->is_changed && !keep(c, line->number, line->number)) return false;
    }
    for (size_t i = 0; c->filter->opts.with_neighbours && i < version->gaps.count; i++)
        if (!keep(c, version->gaps.items[i] - 1, version->gaps.items[i])) return false;
    return true;
}

static bool is_meant_elsewhere(const struct choice *c, const char *start, const struct pk_patch_file *file) {
    const struct pk_cov_line_filter_opts *opts = &c->filter->opts;
    if (is_meant_above(start, &file->sides[PK_PATCH_NEW])) return true;
    return (opts->before_patch || opts->with_neighbours) && is_meant_above(start, &file->sides[PK_PATCH_OLD]);
}

static bool keep_found_version(struct choice *c, size_t patched, enum pk_patch_side side) {
    pk_os_lock(&c->filter->mutex);
    c->filter->is_patched_found[patched] = true;
    pk_os_unlock(&c->filter->mutex);
    return keep_version(c, &c->filter->patch.files.items[patched].sides[side]);
}

static bool note_misfit(struct choice *c, struct misfit misfit) {
    pk_cov_line_filter *filter = c->filter;
    pk_os_lock(&filter->mutex);
    misfit.source = pk_intern(&filter->misfit_paths, pk_str_of(c->path));
    bool ok = misfit.source != PK_NO_ID && pk_vec_push(&filter->misfits, misfit);
    pk_os_unlock(&filter->mutex);
    return ok || pk_fail_nomem(c->err);
}

static bool keep_patched_lines(struct choice *c, size_t patched) {
    const pk_cov_line_filter *filter = c->filter;
    const struct pk_patch_file *file = &filter->patch.files.items[patched];
    enum pk_patch_side side = side_to_keep(filter);
    if (!have_same_end(file->sides[side].path, pk_str_of(c->path))) return true;
    if (!read_source(c)) return false;
    if (c->state == SOURCE_MISSING || agrees(&file->sides[PK_PATCH_NEW], c->source))
        return keep_found_version(c, patched, side);
    bool may_be_unpatched = filter->opts.before_patch || filter->opts.with_neighbours;
    if (may_be_unpatched && agrees(&file->sides[PK_PATCH_OLD], c->source))
        return keep_found_version(c, patched, PK_PATCH_OLD);
    if (is_meant_elsewhere(c, c->path, file)) return true;

    struct misfit misfit = {.line = pk_patch_first_difference(&file->sides[side], c->source),
                            .patched = patched,
                            .may_be_namesake = is_meant_elsewhere(c, filter->here, file)};
    if (!note_misfit(c, misfit)) return false;
    return misfit.may_be_namesake || keep_found_version(c, patched, side);
}

/* ---- One source file ---- */

static bool keep_named_lines(struct choice *c, struct named_lines *named) {
    if (!have_same_end(named->path, pk_str_of(c->path))) return true;
    pk_os_lock(&c->filter->mutex);
    named->is_found = true;
    pk_os_unlock(&c->filter->mutex);
    return keep(c, named->first, named->last);
}

static bool exclude_unselected(struct choice *c, pk_cov_exclusions *exclusions) {
    pk_cov_line_filter *filter = c->filter;
    for (size_t i = 0; i < filter->patch.files.count; i++)
        if (!keep_patched_lines(c, i)) return false;
    for (size_t i = 0; i < filter->opts.lines.count; i++)
        if (!keep_named_lines(c, &filter->named[i])) return false;
    if (!pk_sort_keyed(c->kept.items, c->kept.count)) return pk_fail_nomem(c->err);

    uint32_t next = 1; // the first line that is neither kept nor excluded yet
    for (size_t i = 0; i < c->kept.count; i++) {
        uint32_t first = (uint32_t)c->kept.items[i].key;
        if (first > next && !pk_cov_exclude(exclusions, next, first - 1, PK_COV_EXCLUDE_UNSELECTED, c->err))
            return false;
        next = PK_MAX(next, (uint32_t)c->kept.items[i].value + 1);
    }
    return pk_cov_exclude(exclusions, next, UINT32_MAX, PK_COV_EXCLUDE_UNSELECTED, c->err);
}

static bool choose(struct choice *c, pk_cov_exclusions *exclusions) {
    const struct pk_cov_line_filter_opts *opts = &c->filter->opts;
    if ((opts->patch || opts->lines.count) && !exclude_unselected(c, exclusions)) return false;
    if (!opts->exclusion_comments) return true;
    if (!read_source(c)) return false;
    if (c->state == SOURCE_MISSING) return true;
    return pk_exclude_by_comments(c->path, c->source, exclusions, warner_of(c->filter), c->err);
}

bool pk_cov_line_filter_apply(void *filter, const struct pk_cov_file *file, pk_cov_exclusions *exclusions,
                              struct pk_error *err) {
    struct choice c = {.filter = filter, .path = file->local_path, .err = err};
    bool ok = choose(&c, exclusions);
    pk_input_deinit(&c.input);
    pk_vec_deinit(&c.kept);
    return ok;
}

/* ---- The filter ---- */

static bool parse_named_lines(struct pk_str text, struct named_lines *named) {
    struct pk_str first_text;
    if (!pk_str_cut_last(text, ':', &named->path, &first_text)) return false;
    struct pk_str last_text = first_text;
    pk_str_cut(first_text, '-', &first_text, &last_text);
    uint64_t first, last;
    if (!pk_str_to_u64(first_text, 10, &first) || !pk_str_to_u64(last_text, 10, &last)) return false;
    named->first = (uint32_t)first;
    named->last = (uint32_t)last;
    return named->path.len && first >= 1 && first <= last && last <= INT32_MAX;
}

static bool prepare(pk_cov_line_filter *filter, const struct pk_cov_line_filter_opts *opts,
                    struct pk_error *err) {
    if (!filter) return pk_fail_nomem(err);
    if (!pk_opts_copy(&filter->opts, sizeof filter->opts, opts, err)) return false;
    opts = &filter->opts;
    filter->named = calloc(opts->lines.count + 1, sizeof *filter->named);
    if (!filter->named) return pk_fail_nomem(err);
    for (size_t i = 0; i < opts->lines.count; i++) {
        struct pk_str text = pk_str_of(opts->lines.items[i]);
        if (!parse_named_lines(text, &filter->named[i]))
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "'%s' names no lines; write them as parse.c:12 or parse.c:12-20",
                           pk_excerpt(text).text);
    }
    if (!opts->patch) return true;
    char folder[PK_OS_PATH_BYTES];
    if (pk_os_current_directory(folder)) snprintf(filter->here, sizeof filter->here, "%s/", folder);
    if (!pk_patch_read(&filter->patch, opts->patch, opts->patch_content, err)) return false;
    filter->is_patched_found = calloc(filter->patch.files.count + 1, sizeof *filter->is_patched_found);
    return filter->is_patched_found || pk_fail_nomem(err);
}

pk_cov_line_filter *pk_cov_line_filter_open(const struct pk_cov_line_filter_opts *opts,
                                            struct pk_error *err) {
    pk_cov_line_filter *filter = calloc(1, sizeof *filter);
    if (prepare(filter, opts, err)) return filter;
    pk_cov_line_filter_close(filter);
    return NULL;
}

void pk_cov_line_filter_close(pk_cov_line_filter *filter) {
    if (!filter) return;
    pk_patch_deinit(&filter->patch);
    pk_interner_deinit(&filter->warnings);
    pk_interner_deinit(&filter->misfit_paths);
    pk_vec_deinit(&filter->misfits);
    free(filter->is_patched_found);
    free(filter->named);
    free(filter);
}

/* ---- The review ---- */

/* False if there are any that matter. */
static bool review_misfits(pk_cov_line_filter *filter, const pk_cov *cov) {
    if (filter->misfits.count == 0) return true;
    bool *is_reported = calloc(filter->misfit_paths.strings.count, sizeof *is_reported);
    filter->out_of_memory |= !is_reported;
    if (!is_reported) return false;
    for (size_t i = 0; cov && i < cov->mappings->paths.strings.count; i++) {
        if (!cov->sources[i].is_chosen) continue;
        struct pk_str path = pk_str_of(cov->sources[i].file.local_path);
        uint32_t source = pk_interner_find(&filter->misfit_paths, path);
        if (source != PK_NO_ID) is_reported[source] = true;
    }
    bool fits = true;
    for (size_t i = 0; i < filter->misfits.count; i++) {
        const struct misfit *misfit = &filter->misfits.items[i];
        if (cov && !is_reported[misfit->source]) continue;
        if (misfit->may_be_namesake && filter->is_patched_found[misfit->patched]) continue;
        fits = false;
        pk_warn(warner_of(filter), PK_ERR_INCOMPATIBLE,
                "%s: line %" PRIu32 " is not as %s shows it, so other lines than the changed ones may be "
                "counted; make the diff from these sources",
                filter->misfit_paths.strings.items[misfit->source].ptr, misfit->line, filter->patch.path);
    }
    free(is_reported);
    return fits;
}

/* Not headers, which often have no code. */
static bool is_compiled_source(struct pk_str path) {
    static const char *const extensions[] = {"c", "cc", "cpp", "cxx", "m", "mm", "rs"};
    struct pk_str stem, extension;
    if (!pk_str_cut_last(path, '.', &stem, &extension)) return false;
    for (size_t i = 0; i < PK_COUNT_OF(extensions); i++)
        if (pk_str_equal(extension, pk_str_of(extensions[i]))) return true;
    return false;
}

static void review_unfound(const pk_cov_line_filter *filter, struct pk_warner warner) {
    for (size_t i = 0; i < filter->patch.files.count; i++) {
        struct pk_str path = filter->patch.files.items[i].sides[side_to_keep(filter)].path;
        if (!filter->is_patched_found[i] && is_compiled_source(path))
            pk_warn(warner, PK_ERR_LOSS, "the binaries have no code of %s, so its changes are not counted",
                    pk_excerpt(path).text);
    }
    for (size_t i = 0; i < filter->opts.lines.count; i++)
        if (!filter->named[i].is_found)
            pk_warn(warner, PK_ERR_ARGUMENT, "the binaries have no source file whose path ends in %s",
                    pk_excerpt(filter->named[i].path).text);
}

bool pk_cov_line_filter_review(pk_cov_line_filter *filter, const pk_cov *cov) {
    bool fits = review_misfits(filter, cov);
    struct pk_warner warner = {filter->opts.warn, filter->opts.warn_context};
    const struct pk_str *warnings = filter->warnings.strings.items;
    size_t n_warnings = filter->warnings.strings.count;
    uint32_t *order = calloc(n_warnings + 1, sizeof *order);
    bool is_sorted = order && pk_sort_strings(warnings, n_warnings, order);
    for (size_t i = 0; i < n_warnings; i++)
        pk_warn(warner, PK_ERR_AMBIGUOUS, "%s", warnings[is_sorted ? order[i] : i].ptr);
    free(order);
    if (filter->out_of_memory) pk_warn(warner, PK_ERR_NOMEM, "out of memory for more warnings");
    review_unfound(filter, warner);
    return fits;
}
