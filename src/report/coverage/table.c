/* Widths, words and colours are those of llvm-cov 22, as scripts cut these tables up. */
#include "report/coverage/table.h"

#include "base/str.h"
#include "coverage/paths.h"
#include "report/coverage/colors.h"

enum {
    MIN_NAME_WIDTH = 25,
    FAIR_PERCENT = 80,
    NO_COLOR = -1,
};

/* The three columns of a metric: how many there are, how many were missed, and the percentage covered. */
struct columns {
    enum pk_cov_metric metric;
    const char *titles[3];
    int widths[3];
    int colored_by[2]; /* the metrics that give the last two their colours, or NO_COLOR */
};

static const struct columns file_columns[] = {
    {PK_COV_REGIONS, {"Regions", "Missed Regions", "Cover"}, {12, 18, 10}, {PK_COV_REGIONS, PK_COV_REGIONS}},
    {PK_COV_FUNCTIONS,
     {"Functions", "Missed Functions", "Executed"},
     {12, 18, 10},
     {NO_COLOR, PK_COV_FUNCTIONS}},
    {PK_COV_INSTANTIATIONS,
     {"Instantiations", "Missed Insts.", "Executed"},
     {16, 16, 10},
     {NO_COLOR, PK_COV_INSTANTIATIONS}},
    {PK_COV_LINES, {"Lines", "Missed Lines", "Cover"}, {12, 18, 10}, {PK_COV_LINES, PK_COV_LINES}},
    {PK_COV_BRANCHES, {"Branches", "Missed Branches", "Cover"}, {12, 18, 10}, {PK_COV_LINES, PK_COV_LINES}},
    {PK_COV_MCDC,
     {"MC/DC Conditions", "Missed Conditions", "Cover"},
     {20, 21, 10},
     {PK_COV_LINES, PK_COV_LINES}},
};

static const struct columns function_columns[] = {
    {PK_COV_REGIONS, {"Regions", "Miss", "Cover"}, {10, 8, 8}, {PK_COV_REGIONS, PK_COV_REGIONS}},
    {PK_COV_LINES, {"Lines", "Miss", "Cover"}, {10, 8, 8}, {PK_COV_LINES, PK_COV_LINES}},
    {PK_COV_BRANCHES, {"Branches", "Miss", "Cover"}, {10, 8, 8}, {PK_COV_LINES, PK_COV_BRANCHES}},
    {PK_COV_MCDC, {"MC/DC Conditions", "Miss", "Cover"}, {20, 8, 8}, {PK_COV_LINES, PK_COV_MCDC}},
};

struct table {
    struct pk_buffer *out;
    const struct pk_cov_writer *writer;
    bool is_of_functions;
    size_t name_width;
    const struct columns *shown[PK_COV_N_METRICS];
    size_t n_shown;
};

static struct table start_table(struct pk_buffer *out, const struct pk_cov_writer *writer,
                                bool is_of_functions) {
    const struct pk_cov_write_opts *opts = writer->opts;
    const bool is_hidden[PK_COV_N_METRICS] = {
        [PK_COV_REGIONS] = opts->hide_region_summary && !is_of_functions,
        [PK_COV_INSTANTIATIONS] = !opts->show_instantiation_summary,
        [PK_COV_BRANCHES] = opts->hide_branch_summary,
        [PK_COV_MCDC] = !opts->show_mcdc_summary,
    };
    struct table table = {out, writer, is_of_functions, .name_width = MIN_NAME_WIDTH};
    const struct columns *all = is_of_functions ? function_columns : file_columns;
    size_t n = is_of_functions ? PK_COUNT_OF(function_columns) : PK_COUNT_OF(file_columns);
    for (size_t i = 0; i < n; i++)
        if (!is_hidden[all[i].metric]) table.shown[table.n_shown++] = &all[i];
    return table;
}

static void put_name(const struct table *table, struct pk_str name) {
    pk_put_str(table->out, name);
    if (name.len < table->name_width) pk_put_repeated(table->out, ' ', table->name_width - name.len);
}

static void put_divider(const struct table *table) {
    size_t width = table->name_width;
    for (size_t i = 0; i < table->n_shown; i++)
        for (int k = 0; k < 3; k++) width += (size_t)table->shown[i]->widths[k];
    pk_put_repeated(table->out, '-', width);
    pk_put_char(table->out, '\n');
}

static void put_heading(const struct table *table, struct pk_str title) {
    put_name(table, title);
    for (size_t i = 0; i < table->n_shown; i++)
        for (int k = 0; k < 3; k++)
            pk_printf(table->out, "%*s", table->shown[i]->widths[k], table->shown[i]->titles[k]);
    pk_put_char(table->out, '\n');
    put_divider(table);
}

static const char *color_of(const struct table *table, const struct pk_cov_summary *summary, int metric) {
    if (!table->writer->opts->use_color || metric == NO_COLOR) return NULL;
    struct pk_cov_tally tally = summary->of[metric];
    if (tally.covered == tally.count) return PK_COV_GREEN;
    return pk_cov_percent(tally) >= FAIR_PERCENT ? PK_COV_YELLOW : PK_COV_RED;
}

static void put_row(const struct table *table, struct pk_str name, const struct pk_cov_summary *summary) {
    struct pk_buffer *out = table->out;
    put_name(table, name);
    for (size_t i = 0; i < table->n_shown; i++) {
        const struct columns *columns = table->shown[i];
        struct pk_cov_tally tally = summary->of[columns->metric];
        pk_printf(out, "%*u", columns->widths[0], tally.count);
        const char *color = color_of(table, summary, columns->colored_by[0]);
        pk_cov_start_color(out, color);
        pk_printf(out, "%*u", columns->widths[1], tally.count - tally.covered);
        pk_cov_end_color(out, color);
        if (tally.count == 0 && !table->is_of_functions) {
            pk_printf(out, "%*s", columns->widths[2], "-");
            continue;
        }
        color = color_of(table, summary, columns->colored_by[1]);
        pk_cov_start_color(out, color);
        pk_printf(out, "%*.2f%%", columns->widths[2] - 1, pk_cov_percent(tally));
        pk_cov_end_color(out, color);
    }
    pk_put_char(out, '\n');
}

/* ---- Files ---- */

/* rustc keeps ".." in absolute paths, and the table shows them without. */
static void put_entry(const struct table *table, const struct pk_cov_entry *entry) {
    struct pk_buffer tidy = {0};
    put_row(table, entry->file ? pk_cov_join_path(&tidy, PK_STR(""), entry->name) : entry->name,
            &entry->summary);
    if (tidy.failure) table->out->failure = tidy.failure;
    pk_buffer_deinit(&tidy);
}

static void put_entries(struct table *table, const struct pk_cov_folder *folder, struct pk_str total_name) {
    const struct pk_cov_entry *entries = folder->entries;
    for (size_t i = 0; i < folder->n_entries; i++)
        table->name_width = PK_MAX(table->name_width, entries[i].name.len);
    put_heading(table, PK_STR("Filename"));
    for (size_t i = 0; i < folder->n_entries; i++)
        if (entries[i].summary.of[PK_COV_FUNCTIONS].count) put_entry(table, &entries[i]);
    bool has_title = false;
    for (size_t i = 0; i < folder->n_entries && !table->writer->traits.has_function_filter; i++) {
        if (entries[i].summary.of[PK_COV_FUNCTIONS].count) continue;
        if (!has_title) pk_put_text(table->out, "\nFiles which contain no functions:\n");
        has_title = true;
        put_entry(table, &entries[i]);
    }
    put_divider(table);
    put_row(table, total_name, &folder->summary);
}

static bool put_all_files(void *table, const struct pk_cov_folder *root, struct pk_error *err) {
    (void)err;
    put_entries(table, root, PK_STR("TOTAL"));
    return true;
}

bool pk_cov_put_file_table(struct pk_buffer *out, const struct pk_cov_writer *writer, struct pk_error *err) {
    struct table table = start_table(out, writer, false);
    return pk_cov_visit_flat(writer->cov, put_all_files, &table, err);
}

void pk_cov_put_folder_table(struct pk_buffer *out, const struct pk_cov_writer *writer,
                             const struct pk_cov_folder *folder, size_t *name_width) {
    struct table table = start_table(out, writer, false);
    table.name_width = PK_MAX(table.name_width, *name_width);
    put_entries(&table, folder, folder->path);
    *name_width = table.name_width;
}

/* ---- Functions ---- */

/* The names' column never narrows again for a later file. */
static void put_functions(struct table *table, const struct pk_cov_file *file) {
    for (size_t i = 0; i < file->n_functions; i++)
        table->name_width = PK_MAX(table->name_width, file->functions[i]->display_name.len);
    pk_printf(table->out, "File '%s':\n", file->path);
    put_heading(table, PK_STR("Name"));
    struct pk_cov_summary total = {0};
    for (size_t i = 0; i < file->n_functions; i++) {
        const struct pk_cov_function *function = file->functions[i];
        if (!function->is_selected) continue;
        put_row(table, function->display_name, &function->summary);
        pk_cov_summary_add(&total, &function->summary);
    }
    if (total.of[PK_COV_FUNCTIONS].count == 0) return;
    put_divider(table);
    put_row(table, PK_STR("TOTAL"), &total);
}

bool pk_cov_write_table(const struct pk_cov_writer *writer, struct pk_error *err) {
    if (!writer->opts->show_functions) return pk_cov_put_file_table(writer->out, writer, err);
    struct table table = start_table(writer->out, writer, true);
    for (size_t i = 0, n = pk_cov_file_count(writer->cov); i < n; i++) {
        if (i > 0) pk_put_char(writer->out, '\n');
        put_functions(&table, pk_cov_file_at(writer->cov, i));
        if (!pk_job_advance(&writer->job, i + 1, n, err)) return false;
    }
    return true;
}
