#include "report/coverage/xml.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "report/coverage/line_branches.h"
#include "report/coverage/missed.h"
#include "report/markup.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/* ---- Lines with their branches ---- */

typedef void line_fn(void *context, const struct pk_cov_line *line, struct pk_cov_tally branches);

static bool visit_lines(struct pk_cov_worker *worker, const struct pk_cov_file *file, line_fn *visit,
                        void *context) {
    const struct pk_cov_view *view = pk_cov_worker_view_file(worker, file);
    if (!view) return false;
    pk_cov_line_branches branches = {0};
    bool ok =
        worker->writer->opts->skip_branches || pk_cov_list_line_branches(&branches, view, true, worker->err);
    size_t next = 0;
    for (struct pk_cov_line line = {0}; ok && pk_cov_next_line(view, &line);) {
        struct pk_cov_tally tally = {0};
        for (; next < branches.count && branches.items[next].line <= line.number; next++) {
            const struct pk_cov_line_branch *branch = &branches.items[next];
            for (size_t outcome = 0; outcome < 2; outcome++) {
                tally.count += !branch->is_folded[outcome];
                tally.covered += !branch->is_folded[outcome] && branch->counts[outcome];
            }
        }
        if (line.is_code) visit(context, &line, tally);
    }
    pk_vec_deinit(&branches);
    return ok;
}

static void put_attribute(struct pk_buffer *out, const char *name, struct pk_str value) {
    pk_printf(out, " %s=\"", name);
    pk_put_markup_text(out, value);
    pk_put_char(out, '"');
}

/* ---- SonarQube ---- */

static void put_sonar_line(void *out, const struct pk_cov_line *line, struct pk_cov_tally branches) {
    pk_printf(out, "<lineToCover lineNumber=\"%u\" covered=\"%s\"", line->number,
              line->count ? "true" : "false");
    if (branches.count)
        pk_printf(out, " branchesToCover=\"%u\" coveredBranches=\"%u\"", branches.count, branches.covered);
    pk_put_text(out, "/>\n");
}

static bool write_sonar_file(struct pk_cov_worker *worker, size_t step) {
    const struct pk_cov_file *file = pk_cov_file_at(worker->writer->cov, step);
    pk_put_text(worker->out, "<file");
    put_attribute(worker->out, "path", pk_str_of(file->local_path));
    pk_put_text(worker->out, ">\n");
    if (!visit_lines(worker, file, put_sonar_line, worker->out)) return false;
    pk_put_text(worker->out, "</file>\n");
    return true;
}

bool pk_cov_write_sonar(const struct pk_cov_writer *writer, struct pk_error *err) {
    pk_put_text(writer->out, XML_DECLARATION "<coverage version=\"1\">\n");
    if (!pk_cov_write_steps(writer, pk_cov_file_count(writer->cov), write_sonar_file, NULL, err))
        return false;
    pk_put_text(writer->out, "</coverage>\n");
    return true;
}

/* ---- Cobertura ----
 *
 * A folder is a package, and a file is a class. Readers check or recompute the rates from the lines, so the
 * rates here are those of the lines too. llvm-cov's summaries count function by function, and differ a
 * little. */

struct class {
    const struct pk_cov_file *file;
    struct pk_str path, folder;
    struct pk_cov_summary summary; /* only lines and branches */
};

struct cobertura {
    struct class *classes; /* by folder */
    size_t n_classes;
};

static int by_folder_and_path(const void *left, const void *right) {
    const struct class *a = left, *b = right;
    int order = pk_str_compare(a->folder, b->folder);
    return order ? order : pk_str_compare(a->path, b->path);
}

static void tally_line(void *context, const struct pk_cov_line *line, struct pk_cov_tally branches) {
    struct pk_cov_summary of_line = {
        .of = {[PK_COV_LINES] = {1, line->count > 0}, [PK_COV_BRANCHES] = branches}};
    pk_cov_summary_add(context, &of_line);
}

static bool tally_class(struct pk_cov_worker *worker, size_t step) {
    struct class *class = &((struct cobertura *)worker->context)->classes[step];
    return visit_lines(worker, class->file, tally_line, &class->summary);
}

/* Rounded down, so that only full coverage is 1. Whole numbers keep the locale's decimal comma out. */
static void put_rate(struct pk_buffer *out, const char *name, struct pk_cov_tally tally) {
    unsigned ten_thousandths =
        tally.count ? (unsigned)(UINT64_C(10000) * tally.covered / tally.count) : 10000;
    pk_printf(out, " %s=\"%u.%04u\"", name, ten_thousandths / 10000, ten_thousandths % 10000);
}

static void put_rates(struct pk_buffer *out, const struct pk_cov_summary *summary) {
    put_rate(out, "line-rate", summary->of[PK_COV_LINES]);
    put_rate(out, "branch-rate", summary->of[PK_COV_BRANCHES]);
    pk_put_text(out, " complexity=\"0\"");
}

static void put_cobertura_line(void *out, const struct pk_cov_line *line, struct pk_cov_tally branches) {
    pk_printf(out, "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"%s\"", line->number, line->count,
              branches.count ? "true" : "false");
    if (branches.count)
        pk_printf(out, " condition-coverage=\"%u%% (%u/%u)\"",
                  (unsigned)(UINT64_C(100) * branches.covered / branches.count), branches.covered,
                  branches.count);
    pk_put_text(out, "/>\n");
}

static void put_method(struct pk_buffer *out, const struct pk_cov_function *function) {
    pk_put_text(out, "<method");
    put_attribute(out, "name", function->display_name);
    pk_put_text(out, " signature=\"\"");
    put_rates(out, &function->summary);
    pk_printf(out, "><lines><line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"false\"/></lines></method>\n",
              function->line, function->count);
}

static bool is_in_folder(const struct cobertura *report, size_t index, struct pk_str folder) {
    return index < report->n_classes && pk_str_equal(report->classes[index].folder, folder);
}

static void begin_package(struct pk_buffer *out, const struct cobertura *report, size_t first) {
    struct pk_str folder = report->classes[first].folder;
    struct pk_cov_summary summary = {0};
    for (size_t i = first; is_in_folder(report, i, folder); i++)
        pk_cov_summary_add(&summary, &report->classes[i].summary);
    pk_put_text(out, "<package");
    put_attribute(out, "name", folder);
    put_rates(out, &summary);
    pk_put_text(out, "><classes>\n");
}

static bool write_class(struct pk_cov_worker *worker, size_t step) {
    const struct cobertura *report = worker->context;
    const struct class *class = &report->classes[step];
    struct pk_buffer *out = worker->out;
    if (step == 0 || !is_in_folder(report, step - 1, class->folder)) begin_package(out, report, step);
    pk_put_text(out, "<class");
    put_attribute(out, "name", class->path);
    put_attribute(out, "filename", class->path);
    put_rates(out, &class->summary);
    pk_put_text(out, "><methods>\n");
    for (size_t i = 0; !worker->writer->opts->skip_functions && i < class->file->n_functions; i++)
        put_method(out, class->file->functions[i]);
    pk_put_text(out, "</methods><lines>\n");
    if (!visit_lines(worker, class->file, put_cobertura_line, out)) return false;
    pk_put_text(out, "</lines></class>\n");
    if (!is_in_folder(report, step + 1, class->folder)) pk_put_text(out, "</classes></package>\n");
    return true;
}

static void begin_cobertura(struct pk_buffer *out, const struct cobertura *report, const char *root) {
    struct pk_cov_summary total = {0};
    for (size_t i = 0; i < report->n_classes; i++) pk_cov_summary_add(&total, &report->classes[i].summary);
    struct pk_cov_tally lines = total.of[PK_COV_LINES], branches = total.of[PK_COV_BRANCHES];
    pk_put_text(out, XML_DECLARATION "<coverage");
    put_rates(out, &total);
    pk_printf(out,
              " lines-covered=\"%u\" lines-valid=\"%u\" branches-covered=\"%u\" branches-valid=\"%u\" "
              "version=\"profkit %s\" timestamp=\"%" PRId64 "\">\n<sources><source>",
              lines.covered, lines.count, branches.covered, branches.count, pk_version(),
              pk_os_calendar_ns() / 1000000);
    pk_put_markup_text(out, pk_str_of(root));
    pk_put_text(out, "</source></sources>\n<packages>\n");
}

static bool write_classes(const struct pk_cov_writer *writer, struct cobertura *report,
                          struct pk_error *err) {
    char root[PK_OS_PATH_BYTES];
    if (!pk_os_real_path(".", root)) return pk_fail_errno(err, ".", "find the current directory");
    for (size_t i = 0; i < report->n_classes; i++) {
        struct class *class = &report->classes[i];
        struct pk_str name;
        *class = (struct class){.file = pk_cov_file_at(writer->cov, i), .folder = PK_STR(".")};
        class->path = pk_cov_path_below(class->file, root);
        pk_os_cut_path(class->path, &class->folder, &name);
    }
    qsort(report->classes, report->n_classes, sizeof *report->classes, by_folder_and_path);
    if (!pk_cov_write_steps(writer, report->n_classes, tally_class, report, err)) return false;
    begin_cobertura(writer->out, report, root);
    if (!pk_cov_write_steps(writer, report->n_classes, write_class, report, err)) return false;
    pk_put_text(writer->out, "</packages>\n</coverage>\n");
    return true;
}

bool pk_cov_write_cobertura(const struct pk_cov_writer *writer, struct pk_error *err) {
    size_t n_files = pk_cov_file_count(writer->cov);
    struct cobertura report = {calloc(n_files + 1, sizeof *report.classes), n_files};
    if (!report.classes) return pk_fail_nomem(err);
    bool ok = write_classes(writer, &report, err);
    free(report.classes);
    return ok;
}
