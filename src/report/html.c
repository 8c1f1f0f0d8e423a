/* The page's data is JSON, from which the scripts of page/ build all that is shown. Functions, frames and
 * calls refer to one list of names. Each list is cut to its heaviest items, so that the page opens at once
 * whatever the profile's size, and `omissions` tells the reader what that left out. */
#include "report/html.h"

#include <stdio.h>

#include "analysis/calls.h"
#include "analysis/diff.h"
#include "analysis/stacks.h"
#include "base/intern.h"
#include "base/job.h"
#include "base/output.h"
#include "base/str.h"
#include "report/page.h"

struct page {
    const struct pk_html_request *request;
    const pk_profile *profile;
    struct pk_buffer data, omissions; /* the second has a sentence on each line */
    struct pk_json json;
    struct pk_interner symbols;
    struct pk_overview overview;
    pk_diff *diff;
    PK_VEC(struct pk_change) lighter; /* the functions that are not in `data` */
    bool out_of_memory;
};

void pk_html_count(struct pk_json *json, const char *key, uint64_t count) {
    pk_json_key(json, key);
    if (count < UINT64_C(1) << 53) {
        pk_json_u64(json, count);
        return;
    }
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, count);
    pk_json_text(json, digits);
}

static void put_name_number(struct page *page, const char *key, struct pk_str symbol) {
    uint32_t number = pk_intern(&page->symbols, symbol);
    page->out_of_memory |= number == PK_NO_ID;
    pk_json_u64(pk_json_key(&page->json, key), number);
}

static void note_omission(struct page *page, const struct pk_ranking *ranking, const char *things) {
    if (ranking->best.count < ranking->n_offered)
        pk_printf(&page->omissions,
                  "This page has the heaviest %s of %s %s; a report can be made with more.\n",
                  pk_grouped(ranking->best.count).text, pk_grouped(ranking->n_offered).text, things);
}

static void put_summary(struct page *page) {
    struct pk_json *json = &page->json;
    const pk_profile *old = page->request->old;
    pk_json_text(pk_json_key(json, "profile"), page->profile->path);
    pk_json_text(pk_json_key(json, "kind"), page->profile->instr ? "instr" : "sample");
    pk_json_text(pk_json_key(json, "description"), pk_profile_description(page->profile));
    pk_json_bool(pk_json_key(json, "has_entry_counts"), pk_profile_has_entry_counts(page->profile));
    pk_html_count(json, "weight", page->profile->weight);
    pk_html_count(json, "n_ran", page->overview.n_ran);
    pk_html_count(json, "n_never_ran", page->overview.never_ran.count);
    pk_html_count(json, "n_hot", page->overview.n_hot);
    pk_html_count(json, "hot_count", page->overview.thresholds.hot);
    if (!old) return;
    pk_json_double(pk_json_key(json, "distance"), page->diff->distance, 9);
    pk_json_begin_object(pk_json_key(json, "old"));
    pk_json_text(pk_json_key(json, "profile"), old->path);
    pk_html_count(json, "weight", old->weight);
    pk_json_end_object(json);
}

static void put_warnings(struct page *page) {
    pk_json_begin_array(pk_json_key(&page->json, "warnings"));
    for (enum pk_finding_kind kind = 0; kind < PK_N_FINDING_KINDS; kind++) {
        if (!page->overview.findings[kind].applies) continue;
        struct pk_buffer message = {0};
        pk_put_finding(&message, &page->overview, kind, page->request->demangle);
        pk_json_str(&page->json, pk_buffer_str(&message));
        pk_buffer_drop_scratch(&page->data, &message);
    }
    pk_json_end_array(&page->json);
}

/* ---- Functions ---- */

/* Without a comparison, each function is taken as unchanged. */
static struct pk_change change_at(const struct page *page, size_t index) {
    if (page->diff) return page->diff->changes.items[index];
    return (struct pk_change){.after = &page->profile->functions.items[index]};
}

const char *pk_html_change_word(enum pk_change_kind kind) {
    static const char *const words[] = {[PK_CHANGE_NONE] = "",
                                        [PK_CHANGE_GREW] = "grew",
                                        [PK_CHANGE_SHRANK] = "shrank",
                                        [PK_CHANGE_APPEARED] = "appeared",
                                        [PK_CHANGE_VANISHED] = "vanished"};
    return words[kind];
}

static void put_function(struct page *page, struct pk_change change) {
    struct pk_json *json = &page->json;
    struct pk_function function = change.after ? *change.after : (struct pk_function){0};
    pk_json_begin_object(json);
    put_name_number(page, "name", pk_change_name(&change));
    pk_html_count(json, "weight", function.weight);
    if (page->profile->samples) pk_html_count(json, "inclusive_weight", function.inclusive_weight);
    pk_html_count(json, "max_count", function.max_count);
    pk_html_count(json, "entry_count", function.entry_count);
    if (function.hash) {
        char hash[24];
        snprintf(hash, sizeof hash, "0x%016" PRIx64, function.hash);
        pk_json_text(pk_json_key(json, "hash"), hash);
    }
    if (page->diff) {
        pk_html_count(json, "old_weight", change.before ? change.before->weight : 0);
        pk_json_text(pk_json_key(json, "change"), pk_html_change_word(change.kind));
        pk_json_bool(pk_json_key(json, "hash_changed"), change.hash_changed);
    }
    pk_json_end_object(json);
}

static bool list_lighter(struct page *page, const struct pk_ranking *ranking) {
    bool *is_listed = calloc(ranking->n_offered + 1, sizeof *is_listed);
    bool ok = is_listed != NULL;
    for (size_t place = 0; ok && place < ranking->best.count; place++)
        is_listed[pk_ranked(ranking, place)] = true;
    for (size_t i = 0; ok && i < ranking->n_offered; i++)
        ok = is_listed[i] || pk_vec_push(&page->lighter, change_at(page, i));
    free(is_listed);
    return ok;
}

static bool put_functions(struct page *page, struct pk_error *err) {
    struct pk_ranking ranking = {.limit = page->request->max_functions};
    size_t n = page->diff ? page->diff->changes.count : page->profile->functions.count;
    for (size_t i = 0; i < n; i++) {
        struct pk_change change = change_at(page, i);
        double share = pk_function_share(change.after, page->profile);
        pk_ranking_offer_share(&ranking, PK_MAX(share, share - change.share_change), i);
    }
    bool ok = pk_ranking_finish(&ranking, err) && (list_lighter(page, &ranking) || pk_fail_nomem(err));
    pk_json_begin_array(pk_json_key(&page->json, "functions"));
    for (size_t place = 0; ok && place < ranking.best.count; place++)
        put_function(page, change_at(page, pk_ranked(&ranking, place)));
    pk_json_end_array(&page->json);
    pk_html_count(&page->json, "n_lighter", page->lighter.count);
    note_omission(page, &ranking, "functions in full, and the rest without their symbols, hashes and calls");
    pk_ranking_deinit(&ranking);
    return ok;
}

/* ---- Stacks and calls ---- */

/* No frame is heavier than its parent or comes before it, so a ranking keeps every frame's parent, ahead of
 * it. */
static bool put_ranked_frames(struct page *page, const pk_stacks *stacks, const struct pk_ranking *ranking) {
    uint32_t *numbers = calloc(stacks->count, sizeof *numbers);
    if (!numbers) return false;
    for (uint32_t place = 0; place < ranking->best.count; place++) {
        const struct pk_frame *frame = &stacks->items[pk_ranked(ranking, place)];
        numbers[pk_ranked(ranking, place)] = place + 1;
        pk_json_begin_object(&page->json);
        pk_html_count(&page->json, "parent", numbers[frame->parent]);
        put_name_number(page, "name", pk_profile_name(page->profile, frame->name));
        pk_html_count(&page->json, "total", frame->total);
        if (frame->is_inlined) pk_json_bool(pk_json_key(&page->json, "inlined"), true);
        pk_json_end_object(&page->json);
    }
    free(numbers);
    return true;
}

static bool put_frames(struct page *page, struct pk_error *err) {
    pk_stacks stacks;
    struct pk_ranking ranking = {.limit = page->request->max_functions};
    bool ok = pk_stacks_build(&stacks, page->profile, PK_STACKS_BY_NAME, err);
    for (size_t i = 1; ok && i < stacks.count; i++)
        if (stacks.items[i].total) pk_ranking_offer(&ranking, stacks.items[i].total, i);
    pk_json_begin_array(pk_json_key(&page->json, "frames"));
    ok = ok && pk_ranking_finish(&ranking, err) &&
         (put_ranked_frames(page, &stacks, &ranking) || pk_fail_nomem(err));
    pk_json_end_array(&page->json);
    note_omission(page, &ranking, "frames of the flame graph");
    pk_ranking_deinit(&ranking);
    pk_vec_deinit(&stacks);
    return ok;
}

static bool put_calls(struct page *page, struct pk_error *err) {
    struct pk_call_rows calls;
    struct pk_ranking ranking = {.limit = page->request->max_functions};
    bool ok = pk_call_rows_collect(&calls, page->profile, page->overview.thresholds, err);
    for (size_t i = 0; ok && i < calls.rows.count; i++)
        if (calls.rows.items[i].callee != PK_NO_ID) pk_ranking_offer(&ranking, calls.rows.items[i].count, i);
    ok = ok && pk_ranking_finish(&ranking, err);
    pk_json_begin_array(pk_json_key(&page->json, "calls"));
    for (size_t place = 0; ok && place < ranking.best.count; place++) {
        struct pk_profiled_call call =
            pk_call_row_named(&calls.rows.items[pk_ranked(&ranking, place)], page->profile);
        pk_json_begin_object(&page->json);
        put_name_number(page, "caller", call.caller);
        put_name_number(page, "callee", call.callee);
        pk_html_count(&page->json, "count", call.count);
        pk_json_end_object(&page->json);
    }
    pk_json_end_array(&page->json);
    note_omission(page, &ranking, "call sites");
    pk_ranking_deinit(&ranking);
    pk_vec_deinit(&calls.rows);
    return ok;
}

/* ---- The whole ---- */

/* Returns whether a form of the name was cut. */
static bool put_name(struct page *page, struct pk_str symbol) {
    struct pk_buffer full = {0}, brief = {0};
    pk_put_name(&full, symbol, page->request->demangle);
    pk_put_brief(&brief, pk_buffer_str(&full));
    const char *keys[] = {"full", "brief", "symbol"};
    struct pk_str forms[] = {pk_buffer_str(&full), pk_buffer_str(&brief), symbol};
    pk_json_begin_object(&page->json);
    for (size_t i = 0; i < PK_COUNT_OF(forms); i++)
        if (i == 0 || !pk_str_equal(forms[i], forms[0]))
            pk_json_str(pk_json_key(&page->json, keys[i]),
                        pk_str_slice(forms[i], 0, PK_MIN(forms[i].len, PK_HTML_MAX_NAME_BYTES)));
    pk_json_end_object(&page->json);
    bool is_cut = PK_MAX(full.size, symbol.len) > PK_HTML_MAX_NAME_BYTES;
    pk_buffer_drop_scratch(&page->data, &full);
    pk_buffer_drop_scratch(&page->data, &brief);
    return is_cut;
}

static void put_names(struct page *page) {
    size_t n_cut = 0;
    pk_json_begin_array(pk_json_key(&page->json, "names"));
    for (size_t i = 0; i < page->symbols.strings.count; i++)
        n_cut += put_name(page, page->symbols.strings.items[i]);
    pk_json_end_array(&page->json);
    if (n_cut)
        pk_printf(&page->omissions, "Names cut at %s bytes: %s.\n", pk_grouped(PK_HTML_MAX_NAME_BYTES).text,
                  pk_grouped(n_cut).text);
}

static void put_omissions(struct page *page) {
    pk_json_begin_array(pk_json_key(&page->json, "omissions"));
    for (struct pk_str rest = pk_buffer_str(&page->omissions), line; pk_str_cut(rest, '\n', &line, &rest);)
        pk_json_str(&page->json, line);
    pk_json_end_array(&page->json);
}

static bool make_data(struct page *page, struct pk_error *err) {
    const pk_profile *old = page->request->old;
    if (old && !(page->diff = pk_diff_open(old, page->profile, NULL, err))) return false;
    if (!pk_overview_build(&page->overview, page->profile, err)) return false;
    page->json = (struct pk_json){.out = &page->data, .compact = true};
    pk_json_begin_object(&page->json);
    put_summary(page);
    put_warnings(page);
    if (!put_functions(page, err) || (page->profile->samples && !put_frames(page, err)) ||
        !put_calls(page, err))
        return false;
    if (!pk_html_sources(&page->json, &page->omissions, page->request, err)) return false;
    put_names(page);
    put_omissions(page);
    pk_json_end_object(&page->json);
    return !(page->out_of_memory || page->data.failure || page->omissions.failure) || pk_fail_nomem(err);
}

/* Only a '<' can end a script element early or keep it open, and JSON has none outside its strings. */
static void put_script_data(struct pk_buffer *out, struct pk_str json) {
    for (struct pk_str before; pk_str_cut(json, '<', &before, &json);) {
        pk_put_str(out, before);
        pk_put_text(out, "\\u003c");
    }
    pk_put_str(out, json);
}

static void put_document(struct pk_buffer *out, struct pk_str data) {
    pk_printf(out,
              "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
              "<meta http-equiv=\"Content-Security-Policy\" "
              "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
              "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
              "<title>profkit report</title>\n<style>\n%s</style>\n%s"
              "<script id=\"data\" type=\"application/json\">",
              pk_page_style, pk_page_body);
    put_script_data(out, data);
    pk_printf(out, "</script>\n<script>\n%s</script>\n", pk_page_script);
}

bool pk_put_html(struct pk_buffer *out, const struct pk_html_request *request, struct pk_error *err) {
    struct page page = {.request = request, .profile = request->profile};
    bool ok = make_data(&page, err);
    if (ok) put_document(out, pk_buffer_str(&page.data));
    ok = ok && (pk_html_lighter(out, page.lighter.items, page.lighter.count, request->demangle) ||
                pk_fail_nomem(err));
    if (ok) pk_put_text(out, "</html>\n");
    pk_vec_deinit(&page.lighter);
    pk_buffer_deinit(&page.data);
    pk_buffer_deinit(&page.omissions);
    pk_interner_deinit(&page.symbols);
    pk_overview_deinit(&page.overview);
    pk_diff_close(page.diff);
    return ok;
}

bool pk_profile_report(const pk_profile *profile, const char *path, const struct pk_report_opts *opts,
                       struct pk_error *err) {
    struct pk_report_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return false;
    struct pk_html_request request = {
        .profile = profile,
        .old = known.old,
        .max_functions = known.max_functions ? known.max_functions : PK_HTML_DEFAULT_MAX_FUNCTIONS,
        .demangle = !known.keep_mangled,
        .binary_path = known.binary_path,
        .source_prefixes = known.source_prefixes,
        .n_source_prefixes = known.n_source_prefixes,
        .warner = {known.warn, known.warn_context},
    };
    struct pk_output out;
    bool ok = pk_output_open(&out, path, err) && pk_put_html(&out.buf, &request, err) &&
              pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}
