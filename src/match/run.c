/* Reads a profile of either kind, matches it, and writes it in the format that it had. */
#include "instr/instr.h"
#include "match/match.h"
#include "sample/inner.h"

struct run {
    pk_match *match;
    const char *profile_path;
    struct pk_str content;
    struct pk_match_request request;
};

static bool holds_heap_profile(struct pk_str content) {
    return content.len >= PK_INSTR_HEAD_BYTES &&
           pk_instr_judge_head((const uint8_t *)content.ptr) == PK_INSTR_HEAD_WITH_HEAP;
}

static bool match_instr(const struct run *r, struct pk_error *err) {
    if (holds_heap_profile(r->content))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: holds a heap profile, which cannot be matched; merge the counters alone",
                       r->profile_path);
    struct pk_instr_open_opts reading = {
        .size = sizeof reading, PK_JOB_FIELDS(&r->request.job), .content = r->content};
    r->match->instr = pk_instr_open(r->profile_path, &reading, err);
    if (!r->match->instr) return false;
    return pk_match_instr(r->match, r->match->instr, &r->request, err);
}

static bool match_samples(const struct run *r, struct pk_error *err) {
    struct pk_sample_read_opts reading = {
        .size = sizeof reading, PK_JOB_FIELDS(&r->request.job), .content = r->content};
    pk_sample_profile *old = pk_sample_open(r->profile_path, &reading, err);
    if (!old) return false;
    r->match->samples = pk_match_samples(r->match, old, &r->request, err);
    pk_sample_close(old);
    return r->match->samples != NULL;
}

static uint64_t weight_not_kept(const struct pk_matched_function *function) {
    uint64_t sum = 0;
    for (unsigned outcome = PK_MATCH_MOVED; outcome < PK_MATCH_OUTCOMES; outcome++)
        pk_match_add_weight(&sum, function->weights[outcome]);
    return sum;
}

static int by_falling_change(const void *left, const void *right) {
    const struct pk_matched_function *a = left, *b = right;
    int order = PK_ORDER(weight_not_kept(b), weight_not_kept(a));
    return order ? order : pk_str_compare(a->name, b->name);
}

/* The file is read once, so it may be a pipe. */
static bool read_profile(struct run *r, struct pk_input *in, struct pk_error *err) {
    if (!pk_input_open(in, r->profile_path, err)) return false;
    if (!pk_filetype_of(in, &r->match->type, err)) return false;
    return pk_input_all(in, &r->content, err);
}

static bool run(struct run *r, struct pk_input *in, struct pk_error *err) {
    if (!r->match) return pk_fail_nomem(err);
    if (!read_profile(r, in, err)) return pk_fail_in(err, r->profile_path);
    if (!(pk_filetype_is_sample(r->match->type) ? match_samples : match_instr)(r, err)) return false;
    if (r->match->functions.count)
        qsort(r->match->functions.items, r->match->functions.count, sizeof *r->match->functions.items,
              by_falling_change);
    return true;
}

pk_match *pk_match_open(const char *profile_path, const char *binary_path,
                        const struct pk_match_opts *given_opts, struct pk_error *err) {
    struct pk_match_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct run r = {.match = calloc(1, sizeof *r.match),
                    .profile_path = profile_path,
                    .request = {binary_path, opts.old_binary, opts.architecture, pk_job_of(&opts)}};
    if (r.match) r.match->opts = opts;
    struct pk_input in = {0};
    bool ok = run(&r, &in, err);
    pk_input_deinit(&in);
    if (ok) return r.match;
    pk_match_close(r.match);
    return NULL;
}

static enum pk_sample_format sample_format_of(const pk_match *match) {
    if (match->opts.text || match->type == PK_FILE_SAMPLE_TEXT) return PK_SAMPLE_TEXT;
    if (match->type == PK_FILE_SAMPLE_GCC) return PK_SAMPLE_GCC;
    return match->type == PK_FILE_SAMPLE_BINARY ? PK_SAMPLE_BINARY : PK_SAMPLE_EXTBINARY;
}

bool pk_match_write(const pk_match *match, const char *path, struct pk_error *err) {
    if (match->instr) {
        struct pk_instr_write_opts opts = {.size = sizeof opts,
                                           PK_JOB_FIELDS(&match->opts),
                                           .llvm_release = match->opts.llvm_release,
                                           .text = match->opts.text || match->type == PK_FILE_INSTR_TEXT,
                                           .keep_vtable_names = true};
        return pk_instr_write(match->instr, path, &opts, err);
    }
    struct pk_sample_write_opts opts = {.size = sizeof opts,
                                        PK_JOB_FIELDS(&match->opts),
                                        .format = sample_format_of(match),
                                        .llvm_release = match->opts.llvm_release};
    opts.vtables = opts.format == PK_SAMPLE_EXTBINARY && pk_sample_has_vtables(match->samples);
    return pk_sample_write(match->samples, path, &opts, err);
}

void pk_match_close(pk_match *match) {
    if (!match) return;
    pk_instr_close(match->instr);
    pk_sample_close(match->samples);
    pk_vec_deinit(&match->functions);
    pk_arena_deinit(&match->arena);
    free(match);
}

const struct pk_match_totals *pk_match_get_totals(const pk_match *match) {
    return &match->totals;
}

size_t pk_match_function_count(const pk_match *match) {
    return match->functions.count;
}

const struct pk_matched_function *pk_match_function_at(const pk_match *match, size_t index) {
    return index < match->functions.count ? &match->functions.items[index] : NULL;
}
