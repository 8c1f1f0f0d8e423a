/* `export`: folded stacks and CSV, and the choice of format. */
#include "analysis/stacks.h"
#include "base/job.h"
#include "base/output.h"
#include "base/str.h"
#include "report/explain.h"

/* ---- Folded stacks: frames joined by ';', a space, and the weight ---- */

struct folder {
    struct pk_buffer *out;
    const pk_profile *profile;
    bool demangle;
    pk_stacks stacks;
    struct pk_buffer line; /* the frames so far */
};

/* The format has no escapes, so the ';' in a static function's name becomes ':'. */
static void push_frame(struct folder *f, struct pk_str symbol) {
    struct pk_buffer name = {0};
    pk_put_name(&name, symbol, f->demangle);
    for (size_t i = 0; i < name.size; i++)
        if (name.bytes[i] == ';') name.bytes[i] = ':';
    pk_put_printable(&f->line, pk_buffer_str(&name));
    pk_buffer_drop_scratch(&f->line, &name);
}

static void fold_children(struct folder *f, uint32_t parent) {
    const struct pk_frame *frames = f->stacks.items;
    size_t start = f->line.size;
    for (uint32_t i = frames[parent].first_child; i; i = frames[i].next_sibling) {
        f->line.size = start;
        if (parent) pk_put_char(&f->line, ';');
        push_frame(f, pk_profile_name(f->profile, frames[i].name));
        if (frames[i].weight) {
            pk_put_str(f->out, pk_buffer_str(&f->line));
            pk_printf(f->out, " %" PRIu64 "\n", frames[i].weight);
        }
        fold_children(f, i);
    }
}

static bool put_folded(struct pk_buffer *out, const pk_profile *profile, bool demangle,
                       struct pk_error *err) {
    struct folder f = {.out = out, .profile = profile, .demangle = demangle};
    bool ok = pk_stacks_build(&f.stacks, profile, PK_STACKS_BY_NAME, err);
    if (ok) ok = pk_stacks_link(&f.stacks, err);
    if (ok) fold_children(&f, 0);
    pk_buffer_drop_scratch(out, &f.line);
    pk_vec_deinit(&f.stacks);
    return ok;
}

/* ---- CSV, as in RFC 4180 ---- */

/* A spreadsheet runs what starts like a formula, quoted or not, unless an apostrophe comes first. */
static void put_field(struct pk_buffer *out, struct pk_str text) {
    pk_put_char(out, '"');
    if (text.len && text.ptr[0] && strchr("=+-@\t\r", text.ptr[0])) pk_put_char(out, '\'');
    for (struct pk_str before; pk_str_cut(text, '"', &before, &text);) {
        pk_put_printable_lines(out, before);
        pk_put_text(out, "\"\"");
    }
    pk_put_printable_lines(out, text);
    pk_put_char(out, '"');
}

static void put_row(struct pk_buffer *out, const pk_profile *profile, const struct pk_function *function,
                    bool demangle) {
    struct pk_buffer name = {0};
    pk_put_name(&name, function->name, demangle);
    put_field(out, pk_buffer_str(&name));
    pk_buffer_drop_scratch(out, &name);
    pk_put_char(out, ',');
    put_field(out, function->name);
    pk_printf(out, ",%" PRIu64 ",%.9g,%" PRIu64 ",%" PRIu64 ",", function->weight,
              pk_share(function->weight, profile->weight), function->inclusive_weight, function->max_count);
    if (pk_profile_has_entry_counts(profile)) pk_put_decimal(out, function->entry_count);
    pk_printf(out, ",0x%016" PRIx64 "\r\n", function->hash);
}

static bool put_csv(struct pk_buffer *out, const pk_profile *profile, bool demangle, struct pk_error *err) {
    struct pk_ranking ranking = {0};
    for (size_t i = 0; i < profile->functions.count; i++)
        pk_ranking_offer(&ranking, profile->functions.items[i].weight, i);
    bool ok = pk_ranking_finish(&ranking, err);
    pk_put_text(out, "function,function_symbol,weight,share,inclusive_weight,max_count,entry_count,hash\r\n");
    for (size_t place = 0; ok && place < ranking.best.count; place++)
        put_row(out, profile, &profile->functions.items[pk_ranked(&ranking, place)], demangle);
    pk_ranking_deinit(&ranking);
    return ok;
}

bool pk_put_export(struct pk_buffer *out, const pk_profile *profile, enum pk_export_format format,
                   bool demangle, struct pk_error *err) {
    switch (format) {
    case PK_EXPORT_PPROF: return pk_put_pprof(out, profile, demangle, err);
    case PK_EXPORT_FOLDED: return put_folded(out, profile, demangle, err);
    case PK_EXPORT_CSV: return put_csv(out, profile, demangle, err);
    default: return pk_fail(err, PK_ERR_ARGUMENT, "there is no export format %d", (int)format);
    }
}

bool pk_profile_export(const pk_profile *profile, const char *path, const struct pk_export_opts *opts,
                       struct pk_error *err) {
    struct pk_export_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return false;
    struct pk_output out;
    if (!pk_output_open(&out, path, err)) return false;
    bool ok = pk_put_export(&out.buf, profile, known.format, !known.keep_mangled, err);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}
