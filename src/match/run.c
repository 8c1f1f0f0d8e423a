/* Reads a profile of either kind, matches it, and writes it in the format that it had. */
#include "base/filetype.h"
#include "base/sort.h"
#include "instr/instr.h"
#include "match/match.h"
#include "profkit/memprof.h"
#include "sample/inner.h"

struct run {
    pk_match *match;
    const char *profile_path, *output_path;
    struct pk_str content;
    enum pk_filetype type;
    struct pk_match_opts opts;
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
        .size = sizeof reading, PK_JOB_FIELDS(&r->opts), .content = r->content};
    struct pk_instr_write_opts writing = {.size = sizeof writing,
                                          PK_JOB_FIELDS(&r->opts),
                                          .llvm_release = r->opts.llvm_release,
                                          .text = r->opts.text || r->type == PK_FILE_INSTR_TEXT,
                                          .keep_vtable_names = true};
    pk_instr_profile *profile = pk_instr_open(r->profile_path, &reading, err);
    if (!profile) return false;
    bool ok = pk_match_instr(r->match, profile, &r->request, err);
    if (ok) ok = pk_instr_write(profile, r->output_path, &writing, err);
    pk_instr_close(profile);
    return ok;
}

static enum pk_sample_format format_of(const struct run *r) {
    if (r->opts.text || r->type == PK_FILE_SAMPLE_TEXT) return PK_SAMPLE_TEXT;
    if (r->type == PK_FILE_SAMPLE_GCC) return PK_SAMPLE_GCC;
    return r->type == PK_FILE_SAMPLE_BINARY ? PK_SAMPLE_BINARY : PK_SAMPLE_EXTBINARY;
}

static bool match_samples(const struct run *r, struct pk_error *err) {
    struct pk_sample_read_opts reading = {
        .size = sizeof reading, PK_JOB_FIELDS(&r->opts), .content = r->content};
    pk_sample_profile *old = pk_sample_open(r->profile_path, &reading, err);
    if (!old) return false;
    struct pk_sample_write_opts writing = {.size = sizeof writing,
                                           PK_JOB_FIELDS(&r->opts),
                                           .format = format_of(r),
                                           .llvm_release = r->opts.llvm_release,
                                           .vtables = format_of(r) == PK_SAMPLE_EXTBINARY &&
                                                      pk_sample_has_vtables(old)};
    pk_sample_profile *matched = pk_match_samples(r->match, old, &r->request, err);
    pk_sample_close(old);
    if (!matched) return false;
    bool ok = pk_sample_write(matched, r->output_path, &writing, err);
    pk_sample_close(matched);
    return ok;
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
    if (!pk_filetype_of(in, &r->type, err)) return false;
    return pk_input_all(in, &r->content, err);
}

static bool run(struct run *r, struct pk_input *in, struct pk_error *err) {
    if (!r->match) return pk_fail_nomem(err);
    if (!read_profile(r, in, err)) return pk_fail_in(err, r->profile_path);
    if (!(pk_filetype_is_sample(r->type) ? match_samples : match_instr)(r, err)) return false;
    if (r->match->functions.count)
        qsort(r->match->functions.items, r->match->functions.count, sizeof *r->match->functions.items,
              by_falling_change);
    return true;
}

pk_match *pk_match_run(const char *profile_path, const char *binary_path, const char *output_path,
                       const struct pk_match_opts *opts, struct pk_error *err) {
    struct run r = {.profile_path = profile_path, .output_path = output_path};
    if (!pk_opts_copy(&r.opts, sizeof r.opts, opts, err)) return NULL;
    r.request =
        (struct pk_match_request){binary_path, r.opts.old_binary, r.opts.architecture, pk_job_of(&r.opts)};
    r.match = calloc(1, sizeof *r.match);
    struct pk_input in = {0};
    bool ok = run(&r, &in, err);
    pk_input_deinit(&in);
    if (ok) return r.match;
    pk_match_close(r.match);
    return NULL;
}

void pk_match_close(pk_match *match) {
    if (!match) return;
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
