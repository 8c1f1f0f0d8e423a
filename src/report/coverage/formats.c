#include "report/coverage/formats.h"

#include "base/output.h"
#include "report/coverage/html.h"
#include "report/coverage/json.h"
#include "report/coverage/lcov.h"
#include "report/coverage/missed.h"
#include "report/coverage/table.h"
#include "report/coverage/text.h"
#include "report/coverage/xml.h"

static const struct pk_cov_format_row rows[] = {
    [PK_COV_FORMAT_TABLE] = {"report", "text", pk_cov_write_table, .writes_pages = false},
    [PK_COV_FORMAT_TEXT] = {"show", "text", pk_cov_write_text, .writes_pages = true, .needs_names = true,
                            .needs_regions = true},
    [PK_COV_FORMAT_JSON] = {"export", "text", pk_cov_write_json, .needs_names = true, .needs_regions = true},
    [PK_COV_FORMAT_LCOV] = {"export", "lcov", pk_cov_write_lcov, .needs_names = true, .needs_regions = true},
    [PK_COV_FORMAT_HTML] = {"show", "html", pk_cov_write_html, .writes_pages = true, .needs_names = true,
                            .needs_regions = true},
    [PK_COV_FORMAT_COBERTURA] = {"export", "cobertura", pk_cov_write_cobertura, .needs_names = true,
                                 .needs_regions = true},
    [PK_COV_FORMAT_SONAR] = {"export", "sonar", pk_cov_write_sonar, .needs_regions = true},
    [PK_COV_FORMAT_MARKDOWN] = {"report or export", "markdown", pk_cov_write_markdown, .needs_regions = true},
    [PK_COV_FORMAT_MISSED] = {"report", "missed", pk_cov_write_missed, .needs_regions = true},
};

const struct pk_cov_format_row *pk_cov_format_row(enum pk_cov_format format) {
    return (size_t)format < PK_COUNT_OF(rows) ? &rows[format] : NULL;
}

void pk_cov_ask_for_needs(struct pk_cov_opts *opts, const struct pk_cov_write_opts *write_opts) {
    const struct pk_cov_format_row *row = pk_cov_format_row(write_opts->format);
    bool is_llvm_export =
        write_opts->format == PK_COV_FORMAT_JSON || write_opts->format == PK_COV_FORMAT_LCOV;
    if (!row || (is_llvm_export && write_opts->summary_only)) return;
    if (row->needs_regions) opts->without_regions = false;
    if (row->needs_names && !(is_llvm_export && write_opts->skip_functions)) opts->without_names = false;
    if (write_opts->show_functions) opts->without_names = false;
}

static bool check_opts(const struct pk_cov_writer *writer, struct pk_error *err) {
    const struct pk_cov_write_opts *opts = writer->opts;
    const struct pk_cov_format_row *row = pk_cov_format_row(opts->format);
    if (!row) return pk_fail(err, PK_ERR_ARGUMENT, "unknown format of coverage report");
    if ((unsigned)opts->branches > PK_COV_BRANCH_PERCENTS)
        return pk_fail(err, PK_ERR_ARGUMENT, "unknown style of showing branches");
    if (opts->directory && !row->writes_pages)
        return pk_fail(err, PK_ERR_ARGUMENT, "this format is one file, and cannot be written to a directory");
    if (opts->summary_only &&
        (opts->format == PK_COV_FORMAT_COBERTURA || opts->format == PK_COV_FORMAT_SONAR))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "this format is a list of lines, and has no form with only summaries");
    struct pk_cov_opts needs = {.without_names = true, .without_regions = true};
    pk_cov_ask_for_needs(&needs, opts);
    if (!needs.without_names && !writer->traits.has_names)
        return pk_fail(err, PK_ERR_ARGUMENT, "this format needs names, and the coverage was opened without");
    if (!needs.without_regions && !writer->traits.has_regions)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "this format needs regions, and the coverage was opened without");
    return true;
}

bool pk_cov_write(const pk_cov *cov, const char *path, const struct pk_cov_write_opts *given,
                  struct pk_error *err) {
    struct pk_cov_write_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given, err)) return false;
    struct pk_cov_writer writer = {cov, &opts, pk_cov_traits(cov), pk_job_of(&opts), NULL};
    opts.binary_counts |= writer.traits.has_one_byte_counters;
    if (!check_opts(&writer, err)) return false;
    if (opts.directory) return rows[opts.format].write(&writer, err);
    struct pk_output out;
    if (!pk_output_open(&out, path, err)) return false;
    writer.out = &out.buf;
    bool ok = rows[opts.format].write(&writer, err) && pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}
