/* Writing a profile: what each format and release can hold, and the limit on size. */
#include "sample/formats/write.h"

#include <errno.h>

#include "base/job.h"
#include "base/output.h"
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
    const char *lost = traits & PK_SAMPLE_PROBES     ? "the checksums of pseudo-probes"
                       : traits & PK_SAMPLE_CONTEXTS ? "calling contexts"
                       : writer->order.n_md5_names   ? "functions known only by MD5"
                                                     : NULL;
    return !lost || !format->is_basic ||
           pk_fail(err, PK_ERR_UNSUPPORTED, "the %s format has no place for %s; write --extbinary",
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

static bool choose_functions(struct pk_sample_writer *writer, pk_sample_function *const *functions,
                             size_t n_functions, struct pk_error *err) {
    struct pk_sample_order before = writer->order; // `functions` may be its own
    bool with_vtables = writer->opts.vtables || writer->opts.format == PK_SAMPLE_TEXT;
    bool ok =
        pk_sample_order_init(&writer->order, writer->profile, functions, n_functions, with_vtables, err);
    pk_sample_order_deinit(&before);
    return ok;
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
    return check_format(writer, err) && check_release(writer, err);
}

/* Cold functions are small, so the share that stays is the square of the share that fits. LLVM guesses the
 * same way, and so keeps the same functions. */
static size_t functions_to_keep(size_t n_functions, uint64_t size_bytes, uint64_t max_bytes) {
    double share = (double)max_bytes / (double)size_bytes;
    size_t n_kept = (size_t)((double)n_functions * share * share + 0.5);
    return n_kept < n_functions ? n_kept : n_functions - 1;
}

static bool write_within_limit(struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err) {
    uint64_t max_bytes = writer->opts.max_bytes;
    struct pk_buffer attempt = {0};
    bool ok;
    for (;;) {
        attempt.size = 0;
        ok = formats[writer->opts.format].write(writer, &attempt, err) &&
             (!attempt.failure || pk_fail_nomem(err));
        if (!ok || attempt.size <= max_bytes) break;
        size_t n_functions = writer->order.n_functions;
        size_t n_kept = n_functions ? functions_to_keep(n_functions, attempt.size, max_bytes) : 0;
        ok = n_kept ? choose_functions(writer, writer->order.hottest_first, n_kept, err)
                    : pk_fail(err, PK_ERR_LIMIT,
                              "no function is left within the size limit of %s bytes; raise it",
                              pk_grouped(max_bytes).text);
        if (!ok) break;
    }
    if (ok) pk_put(out, attempt.bytes, attempt.size);
    pk_buffer_deinit(&attempt);
    return ok;
}

bool pk_sample_write(const pk_sample_profile *profile, const char *path,
                     const struct pk_sample_write_opts *opts, struct pk_error *err) {
    struct pk_sample_writer writer = {.profile = profile};
    struct pk_output out = {0};
    bool ok = pk_opts_copy(&writer.opts, sizeof writer.opts, opts, err) && prepare(&writer, err) &&
              pk_output_open(&out, path, err) &&
              (writer.opts.max_bytes ? write_within_limit(&writer, &out.buf, err)
                                     : formats[writer.opts.format].write(&writer, &out.buf, err)) &&
              pk_output_commit(&out, err);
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
