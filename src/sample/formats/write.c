/* Writing a profile: what each format and release can hold, and the limit on size. */
#include "sample/formats/write.h"

#include <errno.h>

#include "base/job.h"
#include "base/output.h"
#include "base/parallel.h"
#include "base/sort.h"

static const struct format {
    const char *name;
    bool (*write)(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err);
    bool is_basic; /* has no place for contexts, checksums or MD5s */
} formats[] = {
    [PK_SAMPLE_EXTBINARY] = {"extbinary", pk_sample_write_extbinary, false},
    [PK_SAMPLE_BINARY] = {"raw binary", pk_sample_write_binary, true},
    [PK_SAMPLE_TEXT] = {"text", pk_sample_write_text, false},
    [PK_SAMPLE_GCC] = {"gcc", pk_sample_write_gcc, true},
};

static bool holds_vtables(const pk_sample_function *function) {
    if (function->vtables.count) return true;
    for (PK_SAMPLE_EACH(call, function->inlinees))
        if (holds_vtables(call->inlinee)) return true;
    return false;
}

static bool writes_vtables(const struct pk_sample_writer *writer) {
    if (writer->opts.format != PK_SAMPLE_TEXT) return writer->opts.vtables;
    for (size_t i = 0; i < writer->profile->functions.count; i++)
        if (holds_vtables(writer->profile->functions.items[i])) return true;
    return false;
}

static bool check_format(const struct pk_sample_writer *writer, struct pk_error *err) {
    const struct format *format = &formats[writer->opts.format];
    unsigned traits = writer->profile->traits;
    const char *lost = NULL;
    if (writer->order.n_md5_names) lost = "functions known only by MD5";
    if (traits & PK_SAMPLE_CONTEXTS) lost = "calling contexts";
    if (traits & PK_SAMPLE_PROBES) lost = "the checksums of pseudo-probes";
    if (!lost || !format->is_basic) return true;
    return pk_fail(err, PK_ERR_UNSUPPORTED, "the %s format has no place for %s; write the extbinary format",
                   format->name, lost);
}

static bool check_release(const struct pk_sample_writer *writer, struct pk_error *err) {
    const struct pk_sample_write_opts *opts = &writer->opts;
    if (opts->llvm_release >= PK_SINCE_VTABLES || opts->format == PK_SAMPLE_GCC) return true;
    unsigned traits = writer->profile->traits;
    bool is_ext = opts->format == PK_SAMPLE_EXTBINARY, has_contexts = traits & PK_SAMPLE_CONTEXTS;
    const struct {
        bool is_used;
        unsigned since;
        const char *what;
    } features[] = {
        {is_ext, PK_SINCE_EXTBINARY, "the extbinary format"},
        {opts->use_md5, PK_SINCE_MD5, "MD5 names"},
        {is_ext && traits & PK_SAMPLE_PARTIAL, PK_SINCE_PARTIAL, "partial profiles"},
        {traits & PK_SAMPLE_PROBES, PK_SINCE_PROBES, "pseudo-probes"},
        {is_ext && opts->split_layout, PK_SINCE_SPLIT_LAYOUT, "the split layout"},
        {has_contexts, PK_SINCE_CONTEXTS, "calling contexts"},
        {traits & PK_SAMPLE_FLOW_SENSITIVE, PK_SINCE_FLOW_SENSITIVE, "flow-sensitive discriminators"},
        {has_contexts && opts->use_md5, PK_SINCE_CONTEXT_TABLE, "calling contexts with MD5 names"},
        {opts->format != PK_SAMPLE_BINARY && !has_contexts && traits & PK_SAMPLE_PREINLINED,
         PK_SINCE_INLINEE_METADATA, "the pre-inliner's attributes on inlinees"},
        {opts->format == PK_SAMPLE_TEXT && opts->split_layout, PK_SINCE_FLAT_MARK,
         "the split layout in text"},
        {writes_vtables(writer), PK_SINCE_VTABLES,
         "vtable counts, which the binary formats leave out by default"},
    };
    for (size_t i = 0; i < PK_COUNT_OF(features); i++)
        if (features[i].is_used && opts->llvm_release < features[i].since)
            return pk_fail(err, PK_ERR_UNSUPPORTED, "LLVM %u cannot read %s; that takes LLVM %u",
                           opts->llvm_release, features[i].what, features[i].since);
    return true;
}

/* Ordering and summarising each have parts that only one thread can do, so they run side by side. */
enum task {
    ORDER,
    SUMMARIZE,
    N_TASKS
};

struct choice {
    struct pk_sample_writer *writer;
    pk_sample_function *const *functions;
    size_t n_functions;
    unsigned n_threads[N_TASKS];
    bool has_failed[N_TASKS]; /* for lack of memory */
};

static bool summarize(struct pk_sample_writer *writer, pk_sample_function *const *functions,
                      size_t n_functions, unsigned n_threads, struct pk_error *err) {
    return pk_sample_summarize_at(writer->profile, functions, n_functions, writer->opts.summarize_by_context,
                                  pk_default_cutoffs, PK_N_DEFAULT_CUTOFFS, n_threads, &writer->summary, err);
}

static void run_task(void *context, size_t task, unsigned worker) {
    (void)worker;
    struct choice *choice = context;
    struct pk_sample_writer *writer = choice->writer;
    const struct pk_sample_write_opts *opts = &writer->opts;
    bool with_vtables = opts->vtables || opts->format == PK_SAMPLE_TEXT;
    struct pk_error ignored;
    if (task == ORDER)
        choice->has_failed[task] =
            !pk_sample_order_init(&writer->order, writer->profile, choice->functions, choice->n_functions,
                                  with_vtables, choice->n_threads[task], &ignored);
    else
        choice->has_failed[task] =
            !summarize(writer, choice->functions, choice->n_functions, choice->n_threads[task], &ignored);
}

static bool choose_functions(struct pk_sample_writer *writer, pk_sample_function *const *functions,
                             size_t n_functions, struct pk_error *err) {
    struct pk_sample_order before = writer->order; // `functions` may be its own
    bool has_summary = writer->opts.format == PK_SAMPLE_EXTBINARY || writer->opts.format == PK_SAMPLE_BINARY;
    unsigned n_threads = pk_thread_count(writer->opts.n_threads, pk_sample_step_count(n_functions));
    unsigned half = PK_MAX(n_threads / 2, 1);
    struct choice choice = {writer, functions, n_functions,
                            .n_threads = {has_summary ? half : n_threads, n_threads - n_threads / 2}};
    pk_parallel_for(n_threads, has_summary ? N_TASKS : 1, run_task, &choice);
    writer->order.n_threads = n_threads;
    pk_sample_order_deinit(&before);
    if (choice.has_failed[ORDER] || choice.has_failed[SUMMARIZE]) return pk_fail_nomem(err);
    if (!writer->summary.depends_on_order) return true;
    // The hottest context must count, and not that of the first input.
    return summarize(writer, writer->order.hottest_first, writer->order.n_functions, n_threads, err);
}

static bool prepare(struct pk_sample_writer *writer, struct pk_error *err) {
    struct pk_sample_write_opts *opts = &writer->opts;
    if ((unsigned)opts->format >= PK_COUNT_OF(formats))
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no sample format %u", (unsigned)opts->format);
    if (!opts->llvm_release) opts->llvm_release = PK_LLVM_NEWEST;
    if (opts->llvm_release < PK_LLVM_OLDEST || opts->llvm_release > PK_LLVM_NEWEST)
        return pk_fail(err, PK_ERR_ARGUMENT, "profkit writes for LLVM %d to %d, not %u", PK_LLVM_OLDEST,
                       PK_LLVM_NEWEST, opts->llvm_release);
    bool is_ext = opts->format == PK_SAMPLE_EXTBINARY;
    opts->vtables = is_ext && (opts->vtables || opts->intermediate);
    if (!choose_functions(writer, writer->profile->functions.items, writer->profile->functions.count, err))
        return false;
    opts->use_md5 = is_ext && (opts->use_md5 || (writer->order.n_md5_names && !opts->intermediate));
    if (!check_format(writer, err)) return false;
    return check_release(writer, err);
}

/* Cold functions are small, so the share that stays is the square of the share that fits. LLVM guesses the
 * same way, and so keeps the same functions. Where a few functions are most of the file, that drops very few
 * at a time. So after many attempts, each drops at least twice as many as the one before. */
static size_t functions_to_keep(size_t n_functions, uint64_t size_bytes, uint64_t max_bytes,
                                unsigned attempt) {
    enum {
        PATIENT_ATTEMPTS = 64
    };
    double share = (double)max_bytes / (double)size_bytes;
    size_t n_kept = (size_t)((double)n_functions * share * share + 0.5);
    size_t min_dropped = attempt < PATIENT_ATTEMPTS ? 1 : (size_t)1 << (attempt - PATIENT_ATTEMPTS);
    min_dropped = PK_MIN(min_dropped, (n_functions + 1) / 2);
    return PK_MIN(n_kept, n_functions - min_dropped);
}

static bool shrink_to_limit(struct pk_sample_writer *writer, struct pk_buffer *bytes, struct pk_error *err) {
    uint64_t max_bytes = writer->opts.max_bytes;
    struct pk_job job = pk_job_of(&writer->opts);
    for (unsigned attempt = 0;; attempt++) {
        bytes->size = 0;
        if (!formats[writer->opts.format].write(writer, bytes, err)) return false;
        if (bytes->failure) return pk_fail_nomem(err);
        if (bytes->size <= max_bytes) return true;
        if (!pk_job_advance(&job, attempt, 0, err)) return false;
        size_t n_kept = functions_to_keep(writer->order.n_functions, bytes->size, max_bytes, attempt);
        if (n_kept == 0)
            return pk_fail(err, PK_ERR_LIMIT,
                           "no function is left within the size limit of %s bytes; raise it",
                           pk_grouped(max_bytes).text);
        if (!choose_functions(writer, writer->order.hottest_first, n_kept, err)) return false;
    }
}

static bool put_content(struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err) {
    if (!writer->opts.max_bytes) return formats[writer->opts.format].write(writer, out, err);
    struct pk_buffer bytes = {0};
    bool ok = shrink_to_limit(writer, &bytes, err);
    if (ok) pk_put(out, bytes.bytes, bytes.size);
    pk_buffer_deinit(&bytes);
    return ok;
}

/* A compiler finds no function by such a name, so it takes those functions as new instead of cold. */
static void warn_of_md5_symbols(const struct pk_sample_writer *writer) {
    const struct pk_interner *symbols = &writer->profile->symbols;
    size_t n_md5s = 0;
    uint64_t md5;
    for (size_t i = 0; i < symbols->strings.count; i++)
        n_md5s += pk_sample_name_is_md5(symbols->strings.items[i], &md5);
    if (n_md5s && !writer->opts.intermediate)
        pk_warn(writer->profile->warner, PK_ERR_LOSS,
                "%s names of the symbol list are known only by MD5, and a compiler cannot use them as they "
                "are written; add the program's symbols again by name",
                pk_grouped(n_md5s).text);
}

static bool write_file(struct pk_sample_writer *writer, const char *path, struct pk_output *out,
                       struct pk_error *err) {
    if (!prepare(writer, err)) return false;
    if (!pk_output_open(out, path, err)) return false;
    if (!put_content(writer, &out->buf, err)) return false;
    struct pk_job job = pk_job_of(&writer->opts);
    if (!pk_job_advance(&job, writer->order.n_functions, writer->order.n_functions, err)) return false;
    if (writer->opts.format == PK_SAMPLE_EXTBINARY) warn_of_md5_symbols(writer);
    return pk_output_commit(out, err);
}

bool pk_sample_write(const pk_sample_profile *profile, const char *path,
                     const struct pk_sample_write_opts *opts, struct pk_error *err) {
    struct pk_sample_writer writer = {.profile = profile};
    if (!pk_opts_copy(&writer.opts, sizeof writer.opts, opts, err)) return false;
    struct pk_output out = {0};
    bool ok = write_file(&writer, path, &out, err);
    pk_output_discard(&out);
    pk_sample_order_deinit(&writer.order);
    return ok;
}

void pk_sample_put_symbols(struct pk_buffer *out, const pk_sample_profile *profile, char terminator) {
    const struct pk_str *symbols = profile->symbols.strings.items;
    size_t n_symbols = profile->symbols.strings.count;
    if (n_symbols == 0) return;
    uint32_t *sorted = malloc(n_symbols * sizeof *sorted);
    if (sorted && pk_sort_strings(symbols, n_symbols, sorted)) {
        for (size_t i = 0; i < n_symbols; i++) {
            pk_put_str(out, symbols[sorted[i]]);
            pk_put_char(out, terminator);
        }
    } else {
        out->failure = ENOMEM;
    }
    free(sorted);
}
