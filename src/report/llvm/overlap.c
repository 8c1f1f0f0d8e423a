#include "report/llvm/overlap.h"

#include "report/llvm/columns.h"

static void put_heading(struct pk_buffer *out, const char *base_path, const char *test_path) {
    pk_printf(out, "Profile overlap information for base_profile: %s and test_profile: %s\nProgram level:\n",
              base_path, test_path);
}

/* ---- Instrumentation profiles ---- */

/* `program` is NULL for one function's counts. */
static void put_kind(struct pk_buffer *out, const char *kind, const struct pk_count_overlap *counts,
                     const struct pk_instr_overlap_program *program) {
    if (counts->base_sum == 0 && counts->test_sum == 0) return;
    pk_printf(out, "  %s profile overlap: %.3f%%\n", kind, counts->overlap * 100);
    if (program && program->n_mismatched)
        pk_printf(out, "  Mismatched count percentage (%s): %.3f%%\n", kind, counts->mismatched * 100);
    if (program && program->n_test_only)
        pk_printf(out, "  Percentage of %s profile only in test_profile: %.3f%%\n", kind,
                  counts->test_only * 100);
    pk_printf(out, "  %s profile base count sum: %.0f\n", kind, counts->base_sum);
    pk_printf(out, "  %s profile test count sum: %.0f\n", kind, counts->test_sum);
}

static void put_kinds(struct pk_buffer *out, const struct pk_instr_overlap_counts *counts,
                      const struct pk_instr_overlap_program *program) {
    put_kind(out, "Edge", &counts->counters, program);
    put_kind(out, "IndirectCall", &counts->values[PK_VALUE_CALL_TARGET], program);
    put_kind(out, "MemOP", &counts->values[PK_VALUE_MEMOP_SIZE], program);
    put_kind(out, "VTable", &counts->values[PK_VALUE_VTABLE], program);
}

void pk_report_instr_overlap(struct pk_buffer *out, const pk_instr_overlap *overlap, const char *base_path,
                             const char *test_path) {
    const struct pk_instr_overlap_program *program = pk_instr_overlap_totals(overlap);
    const struct pk_count_overlap *counters = &program->counts.counters;
    if (counters->base_sum == 0 || counters->test_sum == 0) {
        pk_printf(out, "Sum of edge counts for profile %s is 0.\n",
                  counters->base_sum == 0 ? base_path : test_path);
        return;
    }
    const struct pk_instr_overlap_function *function;
    for (size_t i = 0; (function = pk_instr_overlap_listed(overlap, i)); i++) {
        pk_put_text(out, "Function level:\n  Function: ");
        pk_put_str(out, function->name);
        pk_printf(out, " (Hash=%" PRIu64 ")\n  # of edge counters overlap: %" PRIu64 "\n", function->hash,
                  function->n_counters);
        put_kinds(out, &function->counts, NULL);
    }
    put_heading(out, base_path, test_path);
    pk_printf(out, "  # of functions overlap: %" PRIu64 "\n", program->n_matched);
    if (program->n_mismatched)
        pk_printf(out, "  # of functions mismatch: %" PRIu64 "\n", program->n_mismatched);
    if (program->n_test_only)
        pk_printf(out, "  # of functions only in test_profile: %" PRIu64 "\n", program->n_test_only);
    put_kinds(out, &program->counts, program);
}

/* ---- Sample profiles ---- */

static double percent(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole * 100 : 0;
}

static void put_set(struct pk_buffer *out, const char *title, const char *members,
                    struct pk_set_overlap set) {
    pk_printf(out, "  %s overlap: %.3f%%\n", title,
              percent(set.n_both, set.n_both + set.n_base_only + set.n_test_only));
    pk_printf(out, "    overlap %s: %" PRIu64 "\n", members, set.n_both);
    pk_printf(out, "    %s unique in base profile: %" PRIu64 "\n", members, set.n_base_only);
    pk_printf(out, "    %s unique in test profile: %" PRIu64 "\n", members, set.n_test_only);
}

static const struct column {
    const char *title;
    unsigned end;
} columns[] = {
    {"Base weight", 15}, {"Test weight", 30}, {"Similarity", 43},   {"Overlap", 53},
    {"Base unique", 67}, {"Test unique", 81}, {"Base samples", 96}, {"Test samples", 111},
};

static void put_titles(struct pk_buffer *out) {
    pk_put_text(out, "Function-level details:\n");
    uint64_t row_start = pk_buffer_position(out);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        pk_put_text(out, columns[i].title);
        pk_pad_to_column(out, row_start, columns[i].end);
    }
    pk_put_text(out, "Function name\n");
}

static void put_row(struct pk_buffer *out, const struct pk_sample_overlap_function *function,
                    const struct pk_sample_overlap_counts *all) {
    const struct pk_sample_overlap_counts *own = &function->counts;
    const double percents[] = {
        percent(own->base, all->base),
        percent(own->test, all->test),
        own->similarity * 100,
        percent(own->common, own->either),
        percent(own->base_only, own->base),
        percent(own->test_only, own->test),
    };
    const uint64_t samples[] = {own->base, own->test};
    uint64_t row_start = pk_buffer_position(out);
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        if (i < PK_COUNT_OF(percents))
            pk_printf(out, "%.2f%%", percents[i]);
        else
            pk_put_decimal(out, samples[i - PK_COUNT_OF(percents)]);
        pk_pad_to_column(out, row_start, columns[i].end);
    }
    pk_put_str(out, function->context);
    pk_put_char(out, '\n');
}

void pk_report_sample_overlap(struct pk_buffer *out, const pk_sample_overlap *overlap, const char *base_path,
                              const char *test_path) {
    const struct pk_sample_overlap_program *program = pk_sample_overlap_totals(overlap);
    const struct pk_sample_overlap_counts *all = &program->counts;
    if (all->base == 0) pk_printf(out, "Sum of sample counts for profile %s is 0.\n", base_path);
    if (all->test == 0) pk_printf(out, "Sum of sample counts for profile %s is 0.\n", test_path);
    if (all->base == 0 || all->test == 0) return;

    put_heading(out, base_path, test_path);
    pk_printf(out,
              "  Whole program profile similarity: %.3f%%\n"
              "  Whole program sample overlap: %.3f%%\n"
              "    percentage of samples unique in base profile: %.3f%%\n"
              "    percentage of samples unique in test profile: %.3f%%\n"
              "    total samples in base profile: %" PRIu64 "\n"
              "    total samples in test profile: %" PRIu64 "\n",
              all->similarity * 100, percent(all->common, all->either), percent(all->base_only, all->base),
              percent(all->test_only, all->test), all->base, all->test);
    put_set(out, "Function", "functions", program->functions);
    put_set(out, "Hot-function", "hot functions", program->hot_functions);
    put_set(out, "Hot-block", "hot blocks", program->hot_lines);

    const struct pk_sample_overlap_function *function;
    for (size_t i = 0; (function = pk_sample_overlap_listed(overlap, i)); i++) {
        if (i == 0) put_titles(out);
        put_row(out, function, all);
    }
}
