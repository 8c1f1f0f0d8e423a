/* `profkit show` of a sample profile. */
#include "cli/commands/sample.h"
#include "report/llvm/sample_show.h"

struct sample_flags {
    bool symbols, sections;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct sample_flags, field, __VA_ARGS__)
static const struct cli_flag sample_flags[] = {
    FLAG("show-prof-sym-list", BOOL, symbols, .help = "Show the symbol list"),
    FLAG("show-sec-info-only", BOOL, sections, .help = "Show only the sections of an extbinary file"),
};
const struct cli_group cli_show_sample_group =
    CLI_GROUP("Sample profiles", sample_flags, struct sample_flags, NULL);

bool cli_show_lists_symbols(const struct cli_args *args) {
    return ((const struct sample_flags *)cli_values(args, &cli_show_sample_group))->symbols;
}

struct job {
    const struct cli_show *show;
    const struct sample_flags *flags;
    struct pk_str name; /* of the one function to show, or empty */
    bool lists_hot;
    struct pk_sample_file file;
    pk_sample_profile *profile;
    struct pk_sample_order order; /* of all functions, where they are shown or listed */
};

static bool load(struct job *job, struct pk_error *err) {
    struct pk_sample_read_opts opts = cli_sample_read_opts(job->show->args);
    opts.n_threads = job->show->flags->n_threads;
    bool needs_all = !job->name.len || job->lists_hot || job->show->flags->detailed_summary;
    if (job->flags->sections || !needs_all) {
        opts.names = &job->name;
        opts.n_names = !job->flags->sections;
    }
    job->profile = pk_sample_load(job->show->path, &opts, &job->file, err);
    if (job->profile && cli_sample_takes_no_symbols(job->show->args)) pk_sample_drop_symbols(job->profile);
    return job->profile != NULL;
}

static void show_sections(const struct job *job) {
    if (job->file.type == PK_FILE_SAMPLE_EXTBINARY)
        pk_report_sample_sections(job->show->out, &job->file);
    else
        cli_warning("%s: only an extbinary profile has sections to show", job->show->path);
}

/* As in llvm-profdata, a name finds no context. */
static pk_sample_function *find_named(const struct job *job) {
    pk_sample_profile *profile = job->profile;
    if (pk_sample_traits(profile) & PK_SAMPLE_CONTEXTS) return NULL;
    pk_sample_function *function = pk_sample_find_base(profile, pk_sample_find_name(profile, job->name));
    if (function) return function;
    return pk_sample_find_base(profile, pk_sample_intern_md5(profile, pk_sample_name_md5(job->name)));
}

static bool show_named_function(const struct job *job, struct pk_error *err) {
    pk_sample_function *function = find_named(job);
    if (!function) {
        pk_report_sample_absent(job->show->out);
        return true;
    }
    struct pk_sample_order order;
    bool ok = pk_sample_order_init(&order, job->profile, &function, 1, true, 1, err);
    if (ok) pk_report_sample_dump(job->show->out, &order);
    pk_sample_order_deinit(&order);
    return ok;
}

static bool show_functions(struct job *job, struct pk_error *err) {
    const pk_sample_functions *all = pk_sample_functions_of(job->profile);
    if ((!job->name.len || job->lists_hot) &&
        !pk_sample_order_init(&job->order, job->profile, all->items, all->count, true,
                              pk_sample_threads(job->profile), err))
        return false;
    if (job->name.len) return show_named_function(job, err);
    if (job->show->flags->format == CLI_SHOW_JSON)
        pk_report_sample_json(job->show->out, &job->order);
    else
        pk_report_sample_dump(job->show->out, &job->order);
    return true;
}

/* The stored summary, where there is one, is what a compiler goes by. */
static bool show_summaries(struct job *job, struct pk_error *err) {
    const struct cli_show *show = job->show;
    if (!show->flags->detailed_summary && !job->lists_hot) return true;
    const pk_sample_functions *all = pk_sample_functions_of(job->profile);
    struct pk_sample_summary *summary = &job->file.summary;
    if (!job->file.has_summary &&
        !pk_sample_summarize(job->profile, all->items, all->count,
                             cli_sample_summarizes_by_context(show->args), summary, err))
        return false;
    if (show->flags->detailed_summary) pk_report_sample_summary(show->out, summary);
    if (!job->lists_hot) return true;
    uint64_t hot_count = show->flags->hot_count;
    if (!cli_given(show->args, "profile-summary-hot-count") &&
        !pk_sample_summary_threshold(summary, show->flags->hot_cutoff, &hot_count, err))
        return false;
    pk_report_sample_hot_functions(show->out, &job->order, hot_count, show->flags->top_n);
    return true;
}

static bool show_loaded(struct job *job, struct pk_error *err) {
    if (job->flags->sections) {
        show_sections(job);
        return true;
    }
    if (!show_functions(job, err)) return false;
    if (job->flags->symbols) pk_report_sample_symbols(job->show->out, job->profile);
    return show_summaries(job, err);
}

bool cli_show_samples(const struct cli_show *show, struct pk_error *err) {
    const struct cli_show_flags *flags = show->flags;
    struct job job = {.show = show,
                      .flags = cli_values(show->args, &cli_show_sample_group),
                      .name = pk_str_of(flags->function && !flags->all_functions ? flags->function : ""),
                      .lists_hot = flags->hot_functions || flags->top_n};
    if (flags->format == CLI_SHOW_YAML)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "a sample profile is shown as text or JSON, not YAML");
    if (flags->format == CLI_SHOW_JSON && job.name.len)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "JSON is for all functions; leave out --function");
    bool ok = load(&job, err);
    if (ok) ok = show_loaded(&job, err);
    pk_sample_order_deinit(&job.order);
    pk_sample_close(job.profile);
    pk_sample_file_deinit(&job.file);
    return ok;
}
