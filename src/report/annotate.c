/* Counts beside source text, or beside bare locations. */
#include "report/annotate.h"

struct listing {
    struct pk_printer *p;
    const struct pk_listing_opts *opts;
    const struct pk_source_file *file;
    struct pk_lines text; /* empty if the file cannot be read */
    int count_width;
};

/* Lines must be asked for in rising order. False past the end. */
static bool seek_line(struct pk_lines *text, uint64_t number, struct pk_str *line) {
    while (pk_lines_next(text, line))
        if (text->number == number) return true;
    *line = PK_STR("");
    return false;
}

static void put_source_text(struct pk_buffer *out, struct pk_str rest) {
    for (struct pk_str part; pk_str_cut(rest, '\t', &part, &rest); pk_put_char(out, '\t'))
        pk_put_printable(out, part);
    pk_put_printable(out, rest);
}

/* `next` is the first line with a count that is not printed yet. */
static void put_lines(struct listing *l, uint64_t first, uint64_t last, const struct pk_source_line **next) {
    const struct pk_source_line *end = l->file->lines + l->file->n_lines;
    for (uint64_t number = first; number <= last; number++) {
        while (*next < end && (*next)->line < number) ++*next;
        bool has_count = *next < end && (*next)->line == number;
        struct pk_str text;
        if (!seek_line(&l->text, number, &text) && !has_count) continue;
        pk_printf(l->p->out, "%*s %6" PRIu64 " |%s", l->count_width,
                  has_count ? pk_grouped((*next)->count).text : "", number, text.len ? " " : "");
        put_source_text(l->p->out, text);
        pk_put_char(l->p->out, '\n');
    }
}

static void put_listing(struct listing *l) {
    const struct pk_source_line *next = l->file->lines;
    uint64_t context = l->text.rest.len ? l->opts->n_context_lines : 0, last_shown = 0;
    uint64_t max_line = l->text.rest.len + l->file->lines[l->file->n_lines - 1].line;
    l->count_width = 2 + (int)strlen(pk_grouped(l->file->max_count).text);
    pk_print_line(l->p, "%s", l->file->path.ptr);
    for (size_t i = 0; i < l->file->n_lines; i++) {
        struct pk_source_line line = l->file->lines[i];
        if (line.count == 0 && !l->opts->shows_unrun) continue;
        uint64_t first = PK_MAX(line.line - PK_MIN(context, line.line), last_shown + 1);
        if (last_shown && first > last_shown + 1) pk_printf(l->p->out, "%*s\n", l->count_width + 7, "...");
        last_shown = PK_MIN(line.line + context, max_line);
        put_lines(l, first, last_shown, &next);
    }
}

static void put_json(struct listing *l) {
    struct pk_printer *p = l->p;
    pk_json_begin_object(&p->json);
    pk_print_str(p, "path", NULL, l->file->path);
    pk_print_count(p, "max_count", NULL, l->file->max_count);
    pk_table_begin(p, "lines", NULL);
    for (size_t i = 0; i < l->file->n_lines; i++) {
        struct pk_str text;
        pk_table_row(p);
        pk_print_count(p, "line", NULL, l->file->lines[i].line);
        pk_print_count(p, "count", NULL, l->file->lines[i].count);
        if (seek_line(&l->text, l->file->lines[i].line, &text))
            pk_print_str(p, "text", NULL, text);
        else
            pk_print_nothing(p, "text", NULL);
    }
    pk_table_end(p);
    pk_json_end_object(&p->json);
}

static bool print_file(struct pk_printer *p, const struct pk_source_file *file,
                       const struct pk_listing_opts *opts, struct pk_unread_files *unread,
                       struct pk_error *err) {
    struct listing l = {.p = p, .opts = opts, .file = file};
    struct pk_input in = {0};
    bool is_read = pk_source_file_read(file, opts->prefixes, opts->n_prefixes, &in, &l.text, err);
    bool ok = is_read || !pk_error_is_machines(err);
    if (!is_read) l.text = (struct pk_lines){0};
    if (ok && !is_read) pk_unread_files_note(unread, err);
    if (ok) (p->as_json ? put_json : put_listing)(&l);
    pk_input_deinit(&in);
    return ok;
}

bool pk_print_source_lines(struct pk_printer *p, const pk_source_lines *lines,
                           const struct pk_listing_opts *opts, struct pk_error *err) {
    struct pk_unread_files unread = {opts->warner, 0};
    pk_print_begin(p);
    if (opts->caveat) pk_print_line(p, "%s", opts->caveat);
    if (p->as_json) pk_json_begin_array(pk_json_key(&p->json, "files"));
    for (size_t i = 0; i < lines->files.count; i++) {
        const struct pk_source_file *file = &lines->files.items[i];
        if (file->max_count == 0 && !opts->shows_unrun && !p->as_json) {
            if (i == 0) pk_print_line(p, "No line ran.");
            break;
        }
        if (i || opts->caveat) pk_print_line(p, "%s", "");
        if (!print_file(p, file, opts, &unread, err)) return false;
    }
    pk_unread_files_finish(&unread);
    if (p->as_json) pk_json_end_array(&p->json);
    pk_print_end(p);
    return true;
}

/* ---- Without a binary ---- */

struct location {
    size_t function;
    uint64_t function_weight, site, count;
};

struct locations {
    const pk_profile *profile;
    bool *is_chosen; /* by function */
    PK_VEC(struct location) all;
};

static bool gather_locations(struct locations *found, const pk_sample_function *part, bool is_chosen) {
    size_t function = pk_profile_index_of(found->profile, pk_sample_name_of(part));
    uint64_t weight = found->profile->functions.items[function].weight;
    is_chosen |= found->is_chosen[function];
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part)))
        if (is_chosen &&
            !pk_vec_push(&found->all, (struct location){function, weight, line->site, line->count}))
            return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee) && !gather_locations(found, call->inlinee, is_chosen))
            return false;
    return true;
}

static int compare_locations(const void *first, const void *second) {
    const struct location *a = first, *b = second;
    if (a->function_weight != b->function_weight) return PK_ORDER(b->function_weight, a->function_weight);
    return a->function != b->function ? PK_ORDER(a->function, b->function) : PK_ORDER(a->site, b->site);
}

static void print_locations(struct pk_printer *p, const struct locations *found) {
    struct location *all = found->all.items;
    qsort(all, found->all.count, sizeof *all, compare_locations);
    struct pk_buffer site = {0};
    pk_print_begin(p);
    pk_table_begin(p, "locations", NULL);
    for (size_t i = 0; i < found->all.count; i++) {
        if (i + 1 < found->all.count && compare_locations(&all[i], &all[i + 1]) == 0) {
            all[i + 1].count = pk_weight_sum(all[i + 1].count, all[i].count);
            continue;
        }
        site.size = 0;
        pk_sample_put_site(&site, all[i].site);
        pk_table_row(p);
        pk_print_count(p, "count", "Count", all[i].count);
        pk_print_str(p, "location", "Location", pk_buffer_str(&site));
        pk_print_name(p, "function", "Function", found->profile->functions.items[all[i].function].name);
    }
    pk_table_end(p);
    pk_print_end(p);
    pk_buffer_drop_scratch(p->out, &site);
}

static bool find_locations(struct locations *found, const char *pattern, struct pk_error *err) {
    const pk_profile *profile = found->profile;
    struct pk_filter filter;
    found->is_chosen = calloc(profile->functions.count + 1, sizeof *found->is_chosen);
    if (!found->is_chosen) return pk_fail_nomem(err);
    if (!pk_filter_init(&filter, pattern, NULL, err)) return false;
    for (size_t i = 0; i < profile->functions.count; i++)
        found->is_chosen[i] = pk_filter_passes_symbol(&filter, profile->functions.items[i].name);
    if (!pk_filter_finish(&filter, err)) return false;

    const pk_sample_functions *functions = pk_sample_functions_of(profile->samples);
    for (size_t i = 0; i < functions->count; i++)
        if (!gather_locations(found, functions->items[i], false)) return pk_fail_nomem(err);
    if (found->all.count) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "%s: no %sfunction has counts; `profkit top` lists those that do",
                   profile->path, pattern ? "matching " : "");
}

bool pk_print_locations(struct pk_printer *p, const pk_profile *profile, const char *pattern,
                        struct pk_error *err) {
    struct locations found = {.profile = profile};
    bool ok = find_locations(&found, pattern, err);
    if (ok) print_locations(p, &found);
    free(found.is_chosen);
    pk_vec_deinit(&found.all);
    return ok;
}
