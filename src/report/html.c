/* Writes the page: its style and body, the model as columns (see html_columns.h), a small summary in JSON,
 * and the script, which builds all that is shown. page/profile.js is the reader of this data. */
#include "report/html.h"

#include "base/output.h"
#include "base/str.h"
#include "report/explain.h"
#include "report/html_columns.h"
#include "report/html_model.h"
#include "report/html_source.h"
#include "report/page.h"

struct page {
    const struct pk_html_request *request;
    struct pk_html_model model;
    struct pk_html_source source;
    struct pk_buffer summary;
};

/* ---- Columns ---- */

enum table {
    ITEMS,
    FRAMES,
    CALLS,
};

enum field {
    NAMES,
    ROLE,
    WEIGHT,
    INCLUSIVE_WEIGHT,
    MAX_COUNT,
    ENTRY_COUNT,
    HASH,
    OLD_WEIGHT,
    CHANGE,
    HASH_CHANGED,
    FILE_NUMBER,
    LINE,
    FRAME_PARENT,
    FRAME_ITEM,
    FRAME_TOTAL,
    FRAME_OLD_TOTAL,
    FRAME_LABEL_OFFSET,
    FRAME_IS_INLINED,
    CALLER,
    CALLEE,
    CALL_COUNT,
};

/* A view needs a few rows of names or hashes, but whole columns of the numbers that it sorts and searches by.
 */
enum {
    SMALL_BLOCK_ROWS = 1 << 10,
    LARGE_BLOCK_ROWS = 1 << 16,
};

static const struct column {
    const char *name;
    enum table table;
    enum field field;
} columns[] = {
    {"names", ITEMS, NAMES},
    {"role", ITEMS, ROLE},
    {"weight", ITEMS, WEIGHT},
    {"inclusive_weight", ITEMS, INCLUSIVE_WEIGHT},
    {"max_count", ITEMS, MAX_COUNT},
    {"entry_count", ITEMS, ENTRY_COUNT},
    {"hash", ITEMS, HASH},
    {"old_weight", ITEMS, OLD_WEIGHT},
    {"change", ITEMS, CHANGE},
    {"hash_changed", ITEMS, HASH_CHANGED},
    {"file", ITEMS, FILE_NUMBER},
    {"line", ITEMS, LINE},
    {"frame_parent", FRAMES, FRAME_PARENT},
    {"frame_item", FRAMES, FRAME_ITEM},
    {"frame_total", FRAMES, FRAME_TOTAL},
    {"frame_old_total", FRAMES, FRAME_OLD_TOTAL},
    {"frame_label_offset", FRAMES, FRAME_LABEL_OFFSET},
    {"frame_is_inlined", FRAMES, FRAME_IS_INLINED},
    {"caller", CALLS, CALLER},
    {"callee", CALLS, CALLEE},
    {"call_count", CALLS, CALL_COUNT},
};

static uint64_t item_number(const struct page *page, const struct pk_html_item *item, enum field field) {
    static const struct pk_function absent = {0};
    const struct pk_function *function = item->change.after ? item->change.after : &absent;
    switch (field) {
    case ROLE: return item->role;
    case WEIGHT: return function->weight;
    case INCLUSIVE_WEIGHT: return function->inclusive_weight;
    case MAX_COUNT: return function->max_count;
    case ENTRY_COUNT: return function->entry_count;
    case HASH: return function->hash;
    case OLD_WEIGHT: return item->change.before ? item->change.before->weight : 0;
    case CHANGE: return item->change.kind;
    case HASH_CHANGED: return item->change.hash_changed;
    case FILE_NUMBER: return pk_html_source_place(&page->source, function).file;
    default: return pk_html_source_place(&page->source, function).line;
    }
}

static uint64_t number_at(const struct page *page, enum field field, size_t row) {
    const struct pk_html_model *model = &page->model;
    switch (field) {
    case FRAME_PARENT: return model->frames.items[row].parent;
    case FRAME_ITEM: return model->frames.items[row].item;
    case FRAME_TOTAL: return model->frames.items[row].total;
    case FRAME_OLD_TOTAL: return model->frames.items[row].old_total;
    case FRAME_LABEL_OFFSET: return model->frames.items[row].label_offset;
    case FRAME_IS_INLINED: return model->frames.items[row].is_inlined;
    case CALLER: return model->calls.items[row].caller;
    case CALLEE: return model->calls.items[row].callee;
    case CALL_COUNT: return model->calls.items[row].count;
    default: return item_number(page, &model->items.items[row], field);
    }
}

/* Tabs and newlines end fields and rows, so in a name they become spaces. */
static void put_name_field(struct pk_buffer *out, struct pk_str name) {
    size_t start = out->size;
    pk_put_str(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->bytes[i] == '\t' || out->bytes[i] == '\n') out->bytes[i] = ' ';
}

/* The brief name, the full one and the symbol, with tabs between. A form is empty if it repeats the one
 * before. */
static void put_names(struct pk_buffer *out, const struct pk_html_model *model,
                      const struct pk_html_item *item) {
    struct pk_buffer full = {0}, brief = {0};
    pk_html_item_names(model, item, &full, &brief);
    struct pk_str forms[] = {pk_buffer_str(&brief), pk_buffer_str(&full), item->symbol};
    put_name_field(out, forms[0]);
    for (size_t i = 1; i < PK_COUNT_OF(forms); i++) {
        pk_put_char(out, '\t');
        if (!pk_str_equal(forms[i], forms[i - 1])) put_name_field(out, forms[i]);
    }
    pk_buffer_drop_scratch(out, &full);
    pk_buffer_drop_scratch(out, &brief);
}

struct row_maker {
    const struct page *page;
    enum field field;
};

static void put_row(struct pk_buffer *out, const void *context, size_t row) {
    const struct row_maker *maker = context;
    const struct pk_html_model *model = &maker->page->model;
    if (maker->field == NAMES)
        put_names(out, model, &model->items.items[row]);
    else
        pk_put_decimal(out, number_at(maker->page, maker->field, row));
}

static bool put_columns(struct pk_buffer *out, const struct page *page, struct pk_error *err) {
    const struct pk_html_model *model = &page->model;
    size_t n_rows[] = {
        [ITEMS] = model->items.count, [FRAMES] = model->frames.count, [CALLS] = model->calls.count};
    struct pk_job job = pk_job_of(&page->request->opts);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        struct row_maker maker = {page, columns[i].field};
        bool has_small_blocks = maker.field == NAMES || maker.field == HASH;
        struct pk_html_column column = {.name = columns[i].name,
                                        .n_rows = n_rows[columns[i].table],
                                        .rows_per_block =
                                            has_small_blocks ? SMALL_BLOCK_ROWS : LARGE_BLOCK_ROWS,
                                        .put_row = put_row,
                                        .context = &maker};
        if (!pk_html_put_column(out, &column, &job, err)) return false;
    }
    return true;
}

/* ---- The summary ---- */

/* As a string, since JavaScript would round a large number. */
static void put_count(struct pk_json *json, const char *key, uint64_t count) {
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    size_t n_digits = (size_t)(pk_format_decimal(digits, count) - digits);
    pk_json_str(pk_json_key(json, key), (struct pk_str){(const char *)digits, n_digits});
}

static void put_figures(struct pk_json *json, const struct page *page) {
    const pk_profile *profile = page->request->profile, *old = page->request->opts.old;
    const struct pk_html_model *model = &page->model;
    pk_json_text(pk_json_key(json, "profile"), profile->path);
    pk_json_bool(pk_json_key(json, "has_samples"), profile->samples != NULL);
    pk_json_text(pk_json_key(json, "description"), pk_profile_description(profile));
    pk_json_bool(pk_json_key(json, "has_entry_counts"), pk_profile_has_entry_counts(profile));
    put_count(json, "weight", profile->weight);
    put_count(json, "hot_count", model->overview.thresholds.hot);
    pk_json_u64(pk_json_key(json, "n_ran"), model->overview.n_ran);
    pk_json_u64(pk_json_key(json, "n_never_ran"), model->overview.never_ran.count);
    pk_json_u64(pk_json_key(json, "n_hot"), model->overview.n_hot);
    pk_json_u64(pk_json_key(json, "n_functions"), model->n_functions);
    pk_json_u64(pk_json_key(json, "n_left_out"), model->n_left_out);
    if (!old) return;
    pk_json_begin_object(pk_json_key(json, "old"));
    pk_json_text(pk_json_key(json, "profile"), old->path);
    put_count(json, "weight", old->weight);
    pk_json_double(pk_json_key(json, "distance"), model->diff->distance, 9);
    pk_json_end_object(json);
}

static void put_findings(struct pk_json *json, const struct page *page) {
    pk_json_begin_array(pk_json_key(json, "warnings"));
    for (enum pk_finding_kind kind = 0; kind < PK_N_FINDING_KINDS; kind++) {
        if (!page->model.overview.findings[kind].applies) continue;
        struct pk_buffer message = {0};
        pk_put_finding(&message, &page->model.overview, kind, !page->request->opts.keep_mangled);
        pk_json_str(json, pk_buffer_str(&message));
        pk_buffer_drop_scratch(json->out, &message);
    }
    pk_json_end_array(json);
}

/* Only a '<' can end a script element early or keep it open, and JSON has none outside its strings. */
static void put_summary_element(struct pk_buffer *out, struct pk_str json) {
    pk_put_text(out, "<script id=\"data\" type=\"application/json\">");
    for (struct pk_str before; pk_str_cut(json, '<', &before, &json);) {
        pk_put_str(out, before);
        pk_put_text(out, "\\u003c");
    }
    pk_put_str(out, json);
    pk_put_text(out, "</script>\n");
}

/* ---- The whole ---- */

static bool put_page(struct pk_buffer *out, struct page *page, struct pk_error *err) {
    if (!pk_html_source_open(&page->source, page->request, err)) return false;
    if (!pk_html_model_build(&page->model, page->request, err)) return false;
    pk_printf(out,
              "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
              "<meta http-equiv=\"Content-Security-Policy\" "
              "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<title>profkit report</title>\n<style>\n%s</style>\n%s",
              pk_page_style, pk_page_body);
    if (!put_columns(out, page, err)) return false;

    struct pk_json summary = {.out = &page->summary, .compact = true};
    pk_json_begin_object(&summary);
    put_figures(&summary, page);
    put_findings(&summary, page);
    if (!pk_html_source_put(out, &summary, &page->source, err)) return false;
    pk_json_end_object(&summary);
    if (page->summary.failure) return pk_fail_nomem(err);
    put_summary_element(out, pk_buffer_str(&page->summary));
    pk_printf(out, "<script>\n%s</script>\n</html>\n", pk_page_script);
    return true;
}

bool pk_put_html(struct pk_buffer *out, const struct pk_html_request *request, struct pk_error *err) {
    struct page page = {.request = request};
    bool ok = put_page(out, &page, err);
    pk_buffer_deinit(&page.summary);
    pk_html_model_deinit(&page.model);
    pk_html_source_deinit(&page.source);
    return ok;
}

bool pk_profile_report(const pk_profile *profile, const char *path, const struct pk_report_opts *opts,
                       struct pk_error *err) {
    struct pk_html_request request = {.profile = profile};
    if (!pk_opts_copy(&request.opts, sizeof request.opts, opts, err)) return false;
    struct pk_output out;
    bool ok = pk_output_open(&out, path, err);
    if (ok) ok = pk_put_html(&out.buf, &request, err);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}
