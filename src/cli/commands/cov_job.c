#include "cli/commands/cov_job.h"

#include "base/str.h"
#include "cli/commands/cov_lines.h"
#include "cli/commands/demangler.h"
#include "cli/progress.h"
#include "merge/inputs.h"
#include "os/directory.h"
#include "os/terminal.h"
#include "os/text.h"
#include "report/coverage/formats.h"

/* NULL if the command lacks the group. */
static const void *values_of(const struct cli_args *args, const struct cli_group *group) {
    for (size_t i = 0; i < args->groups.count; i++)
        if (args->groups.items[i].group == group) return args->groups.items[i].values;
    return NULL;
}

static struct pk_cov_strings strings_of(cli_strings strings) {
    return (struct pk_cov_strings){strings.items, strings.count};
}

/* ---- Options ---- */

bool cli_cov_find_format(const char *command, const char *name, enum pk_cov_format *format,
                         struct pk_error *err) {
    const struct pk_cov_format_row *row, *of_other_command = NULL;
    for (*format = 0; (row = pk_cov_format_row(*format)); ++*format) {
        if (strcmp(row->name, name) != 0) continue;
        if (!command || strstr(row->command, command)) return true;
        of_other_command = row;
    }
    if (of_other_command)
        return pk_fail(err, PK_ERR_ARGUMENT, "--format=%s belongs to %s, not to %s", name,
                       of_other_command->command, command);
    return pk_fail(err, PK_ERR_ARGUMENT, "--format takes %s, not '%s'",
                   cli_cov_common_group.flags->value_name, pk_excerpt(pk_str_of(name)).text);
}

static void take_common_flags(struct cli_cov_job *job, const struct cli_cov_common_flags *flags) {
    job->mappings_opts.n_threads = job->opts.n_threads = job->write_opts.n_threads = flags->n_threads;
    job->mappings_opts.compilation_dir = flags->compilation_dir;
    job->opts.ignore_patterns = strings_of(flags->ignore_patterns);
    job->opts.path_equivalences = strings_of(flags->path_equivalences);
    job->opts.warn_of_each_function = flags->dump;

    struct pk_cov_write_opts *write = &job->write_opts;
    write->hide_region_summary = !flags->region_summary;
    write->hide_branch_summary = !flags->branch_summary;
    write->show_instantiation_summary = flags->instantiation_summary;
    write->show_mcdc_summary = flags->mcdc_summary;
    write->summary_only = flags->summary_only;
    const char *refusal = getenv("NO_COLOR");
    write->use_color = !write->directory && !(refusal && *refusal) && pk_os_is_screen(PK_OS_STDOUT);
    if (cli_given(job->args, "use-color")) write->use_color = flags->use_color;
}

static void take_function_flags(struct cli_cov_job *job, const struct cli_cov_function_flags *flags) {
    job->opts.functions = (struct pk_cov_function_filter){
        .name_parts = strings_of(flags->names),
        .name_patterns = strings_of(flags->name_patterns),
        .allowlists = strings_of(flags->allowlists),
        .lines_above = {cli_given(job->args, "line-coverage-gt"), flags->lines_above},
        .lines_below = {cli_given(job->args, "line-coverage-lt"), flags->lines_below},
        .regions_above = {cli_given(job->args, "region-coverage-gt"), flags->regions_above},
        .regions_below = {cli_given(job->args, "region-coverage-lt"), flags->regions_below},
    };
}

static bool parse_watermarks(const char *text, double *high, double *low) {
    char *comma, *end;
    *high = pk_os_strtod(text, &comma);
    if (comma == text || *comma != ',') return false;
    *low = pk_os_strtod(comma + 1, &end);
    return end != comma + 1 && !*end && *low >= 0 && *low < *high && *high <= 100;
}

static bool take_show_flags(struct cli_cov_job *job, const struct cli_cov_show_flags *flags,
                            struct pk_error *err) {
    struct pk_cov_write_opts *write = &job->write_opts;
    if (flags->directory && *flags->directory) write->directory = flags->directory;
    write->index_each_directory = flags->directory_coverage;
    // llvm-cov goes by whether --show-line-counts is given, and not by its value.
    write->hide_line_counts =
        flags->regions && !flags->counts_or_regions && !cli_given(job->args, "show-line-counts");
    write->show_regions = flags->regions || flags->counts_or_regions;
    write->show_expansions = flags->expansions;
    write->hide_instantiations = !flags->instantiations;
    write->show_mcdc = flags->mcdc;
    if (cli_given(job->args, "show-branches"))
        write->branches = flags->branches == 0 ? PK_COV_BRANCH_COUNTS : PK_COV_BRANCH_PERCENTS;
    write->binary_counts = flags->binary_counts;
    write->title = flags->title;
    write->created_time = flags->created_time ? job->created_time : NULL;
    write->tab_size = flags->tab_size;
    if (!flags->watermarks ||
        parse_watermarks(flags->watermarks, &write->high_watermark, &write->low_watermark))
        return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "--coverage-watermark takes two percentages, the higher first, such as 90,50; not '%s'",
                   pk_excerpt(pk_str_of(flags->watermarks)).text);
}

static bool take_export_flags(struct cli_cov_job *job, const struct cli_cov_export_flags *flags,
                              struct pk_error *err) {
    job->write_opts.skip_expansions = flags->skip_expansions;
    job->write_opts.skip_functions = flags->skip_functions;
    job->write_opts.skip_branches = flags->skip_branches;
    job->write_opts.separate_instantiations = !flags->unify_instantiations;
    if (!values_of(job->args, &cli_release_group)) return true;
    return cli_llvm_release(job->args, &job->write_opts.llvm_release, err);
}

bool cli_cov_init(struct cli_cov_job *job, const struct cli_args *args, enum pk_cov_format format,
                  struct pk_error *err) {
    bool is_annotated = pk_cov_format_row(format)->writes_pages;
    *job = (struct cli_cov_job){
        .args = args,
        .mappings_opts = {.size = sizeof job->mappings_opts, .warn = cli_print_warning},
        .opts = {.size = sizeof job->opts,
                 .warn = cli_print_warning,
                 .falls_back_to_all_sources = !is_annotated,
                 .without_names = true,
                 .without_regions = true},
        .write_opts = {.size = sizeof job->write_opts, .warn = cli_print_warning, .format = format},
    };
    const struct cli_cov_common_flags *common = cli_values(args, &cli_cov_common_group);
    const struct cli_cov_function_flags *functions = values_of(args, &cli_cov_function_group);
    const struct cli_cov_report_flags *report = values_of(args, &cli_cov_report_group);
    const struct cli_cov_show_flags *show = values_of(args, &cli_cov_show_group);
    const struct cli_cov_export_flags *export = values_of(args, &cli_cov_export_group);
    if (functions && is_annotated) take_function_flags(job, functions);
    if (report) job->write_opts.show_functions = report->show_functions;
    if (show && !take_show_flags(job, show, err)) return false;
    if (export && !take_export_flags(job, export, err)) return false;
    take_common_flags(job, common);
    for (size_t i = 0; i < common->sources.count; i++)
        if (!cli_cov_add_source(job, common->sources.items[i], err)) return false;
    return true;
}

bool cli_cov_choose_lines(struct cli_cov_job *job, struct pk_cov_line_filter_opts opts,
                          struct pk_error *err) {
    cli_cov_take_line_flags(job->args, &opts);
    if (!opts.patch && !opts.exclusion_comments && opts.lines.count == 0) return true;
    job->line_filter = pk_cov_line_filter_open(&opts, err);
    job->opts.exclude = pk_cov_line_filter_apply;
    job->opts.exclude_context = job->line_filter;
    return job->line_filter != NULL;
}

void cli_cov_deinit(struct cli_cov_job *job) {
    pk_cov_line_filter_close(job->line_filter);
    pk_cov_close(job->cov);
    pk_cov_mappings_close(job->mappings);
    pk_vec_deinit(&job->binaries);
    pk_vec_deinit(&job->profiles);
    pk_unfinished_deinit(&job->unfinished);
    pk_vec_deinit(&job->sources);
    pk_arena_deinit(&job->arena);
}

/* ---- Inputs ---- */

static const char *copy_path(struct cli_cov_job *job, const char *path) {
    return pk_arena_copy_str(&job->arena, pk_str_of(path)).ptr;
}

static bool add_profile_file(struct cli_cov_job *job, const char *path, struct pk_error *err) {
    struct pk_os_status status;
    bool exists = pk_os_status(path, &status);
    if (!exists) pk_error_from_errno(err, path, "open");
    if (!exists && pk_error_is_machines(err)) return false;
    bool is_file = exists && status.kind == PK_OS_REGULAR;
    job->profile_time_ns = PK_MAX(job->profile_time_ns, is_file ? status.modified_ns : pk_os_calendar_ns());
    struct pk_merge_input input = {.path = copy_path(job, path)};
    return (input.path && pk_vec_push(&job->profiles, input)) || pk_fail_nomem(err);
}

/* They are the files that `profkit merge` would take. */
bool cli_cov_add_profile(struct cli_cov_job *job, const char *path, struct pk_error *err) {
    struct pk_merge_opts opts = {.size = sizeof opts, .warn = cli_print_warning, .kind = PK_PROFILE_INSTR};
    struct pk_inputs inputs = {.unfinished = &job->unfinished};
    bool ok = pk_inputs_find(&inputs, &(struct pk_merge_input){.path = path}, 1, &opts, err);
    if (!ok && err->code == PK_ERR_ARGUMENT) pk_error_prefix(err, "%s", path);
    for (size_t i = 0; ok && i < inputs.files.count; i++)
        ok = add_profile_file(job, inputs.files.items[i].path, err);
    pk_inputs_deinit(&inputs);
    return ok;
}

struct source_walk {
    struct cli_cov_job *job;
    PK_VEC(struct pk_os_identity) parents;
};

static bool add_source_file(struct cli_cov_job *job, const char *path, struct pk_error *err) {
    const char *copy = copy_path(job, path);
    return (copy && pk_vec_push(&job->sources, copy)) || pk_fail_nomem(err);
}

/* A tree of sources may hold directories that cannot be read, and links to their own parents. */
static enum pk_os_step visit_source(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    struct source_walk *walk = context;
    if (entry->status.kind == PK_OS_REGULAR && !add_source_file(walk->job, entry->path, err))
        return PK_OS_FAIL;
    if (entry->status.kind != PK_OS_DIRECTORY) return PK_OS_CONTINUE;
    walk->parents.count = entry->depth;
    for (size_t i = 0; i < walk->parents.count; i++)
        if (pk_os_same_file(walk->parents.items[i], entry->status.identity)) return PK_OS_SKIP;
    int fd = pk_os_open(entry->path, PK_OS_HOLD_DIRECTORY);
    if (fd < 0) {
        pk_error_from_errno(err, entry->path, "list");
        if (pk_error_is_machines(err)) return PK_OS_FAIL;
        cli_print_warning(NULL, err);
        return PK_OS_SKIP;
    }
    pk_os_close(fd);
    bool ok = pk_vec_push(&walk->parents, entry->status.identity) || pk_fail_nomem(err);
    return ok ? PK_OS_CONTINUE : PK_OS_FAIL;
}

bool cli_cov_add_source(struct cli_cov_job *job, const char *path, struct pk_error *err) {
    struct pk_os_status status;
    if (!pk_os_status(path, &status)) {
        // With an equivalence, it may be a path on the machine that compiled it.
        if (job->opts.path_equivalences.count) return add_source_file(job, path, err);
        cli_warning("%s: no such source file; it is ignored", path);
        job->gap = "a source that was named does not exist";
        return true;
    }
    if (status.kind != PK_OS_DIRECTORY) return add_source_file(job, path, err);
    struct source_walk walk = {.job = job};
    bool ok = pk_vec_push(&walk.parents, status.identity) || pk_fail_nomem(err);
    // The report lists the files in the order found, and that is to be llvm-cov's.
    if (ok) ok = pk_os_walk_unsorted(path, visit_source, &walk, err);
    pk_vec_deinit(&walk.parents);
    return ok;
}

bool cli_cov_add_binaries(struct cli_cov_job *job, const char *const *paths, size_t n_paths,
                          struct pk_error *err) {
    for (size_t i = 0; i < n_paths; i++)
        if (!pk_vec_push(&job->binaries, (struct pk_cov_binary){.path = paths[i]})) return pk_fail_nomem(err);
    return true;
}

static bool add_binaries(struct cli_cov_job *job, const struct cli_cov_input_flags *flags,
                         struct pk_error *err) {
    const cli_strings *operands = &job->args->operands, *architectures = &flags->architectures;
    bool has_operand = operands->count && *operands->items[0];
    if (has_operand && !cli_cov_add_binaries(job, operands->items, 1, err)) return false;
    if (!cli_cov_add_binaries(job, flags->objects.items, flags->objects.count, err)) return false;
    if (job->binaries.count == 0 && !flags->debuginfod && flags->debug_directories.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "no binary given; name the program that made the profile");
    if (architectures->count > 1 && architectures->count != job->binaries.count)
        return pk_fail(err, PK_ERR_ARGUMENT, "give --arch once, or once for each of the %zu binaries",
                       job->binaries.count);
    for (size_t i = 0; architectures->count && i < job->binaries.count; i++)
        job->binaries.items[i].architecture = architectures->items[architectures->count > 1 ? i : 0];
    return true;
}

bool cli_cov_add_inputs(struct cli_cov_job *job, struct pk_error *err) {
    const struct cli_cov_input_flags *flags = cli_values(job->args, &cli_cov_input_group);
    if (!add_binaries(job, flags, err)) return false;
    if (flags->empty_profile == (flags->profiles.count > 0))
        return pk_fail(err, PK_ERR_ARGUMENT, "give either --instr-profile=FILE or --empty-profile");
    for (size_t i = 0; i < flags->profiles.count; i++)
        if (!cli_cov_add_profile(job, flags->profiles.items[i], err)) return false;
    for (size_t i = 1; i < job->args->operands.count; i++)
        if (!cli_cov_add_source(job, job->args->operands.items[i], err)) return false;
    if (flags->debug_directories.count || flags->debuginfod || flags->check_binary_ids) {
        job->mappings_opts.profiles = job->profiles.items;
        job->mappings_opts.n_profiles = job->profiles.count;
    }
    job->mappings_opts.debug_directories = strings_of(flags->debug_directories);
    job->mappings_opts.use_debuginfod = flags->debuginfod;
    job->mappings_opts.require_build_ids = flags->check_binary_ids;
    return true;
}

/* ---- Loading and writing ---- */

static void warn_of_newer_binaries(const struct cli_cov_job *job) {
    for (size_t i = 0; job->profile_time_ns && i < job->binaries.count; i++) {
        const char *path = job->binaries.items[i].path;
        struct pk_os_status status;
        if (pk_os_status(path, &status) && status.modified_ns > job->profile_time_ns)
            cli_warning("%s: profile data may be out of date - object is newer", path);
    }
}

static bool demangle(pk_cov *cov, const cli_strings *words, struct pk_error *err) {
    size_t n_names = pk_cov_function_count(cov);
    struct pk_arena arena = {0};
    struct pk_str *names = pk_arena_array(&arena, struct pk_str, n_names);
    if (!names) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_names; i++) names[i] = pk_cov_function_at(cov, i)->name;
    bool ok = cli_run_demangler(words, names, n_names, &arena, err);
    if (ok) ok = pk_cov_set_display_names(cov, names, err);
    pk_arena_deinit(&arena);
    return ok;
}

bool cli_cov_load_mappings(struct cli_cov_job *job, struct pk_error *err) {
    if (job->mappings) return true;
    job->mappings_opts.progress = cli_progress_stage("reading binaries", CLI_INPUTS);
    job->mappings = pk_cov_mappings_open(job->binaries.items, job->binaries.count, &job->mappings_opts, err);
    return job->mappings != NULL;
}

bool cli_cov_load(struct cli_cov_job *job, struct pk_error *err) {
    if (!cli_cov_load_mappings(job, err)) return false;
    warn_of_newer_binaries(job);
    cli_progress_stage("counting", CLI_NO_UNIT);
    job->opts.sources = strings_of(job->sources);
    if (job->write_opts.show_functions) job->opts.falls_back_to_all_sources = false;
    pk_cov_ask_for_needs(&job->opts, &job->write_opts);
    job->cov = pk_cov_open(job->mappings, job->profiles.items, job->profiles.count, &job->opts, err);
    if (!job->cov) return false;
    if (job->line_filter && !pk_cov_line_filter_review(job->line_filter, job->cov))
        job->gap = "the sources are not as the diff shows them";
    if (pk_cov_mismatch_count(job->cov)) job->gap = "functions with mismatched data are left out";
    const struct cli_cov_common_flags *flags = cli_values(job->args, &cli_cov_common_group);
    bool shows_names =
        job->write_opts.show_functions || pk_cov_format_row(job->write_opts.format)->writes_pages;
    shows_names |= job->write_opts.format == PK_COV_FORMAT_COBERTURA;
    return !shows_names || flags->demangler.count == 0 || demangle(job->cov, &flags->demangler, err);
}

bool cli_cov_write(struct cli_cov_job *job, const char *path, struct pk_error *err) {
    if (job->profile_time_ns == 0) job->write_opts.created_time = NULL;
    if (job->write_opts.created_time) pk_os_local_time_text(job->profile_time_ns, job->created_time);
    cli_progress_write(job->write_opts.directory ? job->write_opts.directory : path);
    return pk_cov_write(job->cov, path, &job->write_opts, err);
}
