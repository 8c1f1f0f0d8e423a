/* The steps that stage.h lists for a whole input: finding its reader, and checking it against those before.
 */
#include "base/loss.h"
#include "sample/copies.h"
#include "sample/merging/stage.h"

void pk_sample_open_input(struct pk_sample_input *input, const struct pk_merge_input *inputs, size_t index) {
    const struct pk_sample_stage *stage = input->stage;
    const struct pk_sample_read_opts *opts = stage->opts;
    pk_sample_input_reset(input);
    input->n_threads = 1;
    input->weight = inputs[index].weight ? inputs[index].weight : 1;
    input->moves = index == 0 && input->weight == 1;
    input->adds_early = opts->failure_mode == PK_FAIL_IF_ANY && !pk_sample_is_selecting(stage);
    input->discriminator_mask = UINT32_MAX;
    if (opts->flow_sensitive) pk_sample_input_flow_sensitive(input);
    struct pk_str content = opts->contents ? opts->contents[index] : (struct pk_str){0};
    input->is_lost = !pk_input_open_content(&input->in, inputs[index].path, content, &input->err);
    input->file.size_bytes = input->in.size;
    if (input->is_lost) pk_fail_in(&input->err, input->in.path);
}

static bool survey_by_type(struct pk_sample_input *input, struct pk_error *err) {
    if (!pk_filetype_of(&input->in, &input->file.type, err)) return false;
    switch (input->file.type) {
    case PK_FILE_EMPTY: return true;
    case PK_FILE_INSTR_TEXT: // perhaps only its first line is wrong, and the reader says how
    case PK_FILE_SAMPLE_TEXT: input->reader = &pk_sample_text_reader; break;
    case PK_FILE_SAMPLE_BINARY:
    case PK_FILE_SAMPLE_COMPACT: input->reader = &pk_sample_binary_reader; break;
    case PK_FILE_SAMPLE_EXTBINARY: input->reader = &pk_sample_extbinary_reader; break;
    case PK_FILE_SAMPLE_GCC: input->reader = &pk_sample_gcc_reader; break;
    default: return pk_fail_foreign(err, input->file.type, "a sample profile");
    }
    return input->reader->survey(input, err);
}

/* For a step before any piece is parsed. */
static void lose_whole(struct pk_sample_input *input) {
    input->is_lost = true;
    input->pieces.count = 0;
    pk_fail_in(&input->err, input->in.path);
}

void pk_sample_survey(struct pk_sample_input *input) {
    if (!input->is_lost && !survey_by_type(input, &input->err)) lose_whole(input);
    if (input->is_lost) input->reader = NULL;
    if (input->has_contexts) input->traits |= PK_SAMPLE_CONTEXTS;
}

void pk_sample_learn(struct pk_sample_input *input) {
    if (!input->reader || !input->reader->learn) return;
    if (!input->reader->learn(input, &input->err)) lose_whole(input);
}

/* ---- Copies of inlinees; see copies.h ---- */

static bool summary_omits_inlinees(const struct pk_sample_input *input) {
    if (!input->may_hide_copies || !input->file.has_summary) return false;
    uint64_t n_lines = 0;
    bool has_inlinees = false;
    for (size_t i = 0; i < input->pieces.count; i++) {
        n_lines += input->pieces.items[i].n_lines;
        has_inlinees |= input->pieces.items[i].has_inlinees;
    }
    return has_inlinees && n_lines == input->file.summary.n_counts;
}

static bool list_staged(const struct pk_sample_input *input, pk_sample_functions *functions) {
    for (size_t i = 0; i < input->pieces.count; i++) {
        const struct pk_sample_piece *piece = &input->pieces.items[i];
        for (size_t j = 0; j < piece->functions.count; j++) {
            if (!pk_vec_push(functions, piece->functions.items[j].function)) return false;
        }
    }
    return true;
}

static bool mark_copies(struct pk_sample_input *input, struct pk_error *err) {
    if (!summary_omits_inlinees(input)) return true;
    pk_sample_functions staged = {0};
    bool are_copies = false;
    bool ok = list_staged(input, &staged) && pk_sample_have_bases(staged.items, staged.count, &are_copies);
    for (size_t i = 0; are_copies && i < staged.count; i++) pk_sample_mark_copies(staged.items[i]);
    pk_vec_deinit(&staged);
    return ok || pk_fail_nomem(err);
}

/* ---- Settling ---- */

static bool check_trait(const struct pk_sample_input *input, unsigned trait, const char *with,
                        const char *without, struct pk_error *err) {
    bool has_trait = input->traits & trait;
    if (has_trait == ((input->stage->profile->traits & trait) != 0)) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE, "%s %s, but %s %s; they cannot be merged", input->in.path,
                   has_trait ? with : without, input->stage->first_path, has_trait ? without : with);
}

/* An input without functions goes with any other. */
static bool check_kind(const struct pk_sample_input *input, struct pk_error *err) {
    if (!input->stage->first_path || !input->has_functions) return true;
    if (!check_trait(input, PK_SAMPLE_PROBES, "counts pseudo-probes", "counts lines", err)) return false;
    return check_trait(input, PK_SAMPLE_CONTEXTS, "has calling contexts", "has no calling contexts", err);
}

static void remember_format(pk_sample_profile *profile, const struct pk_sample_file *file) {
    if (file->type != PK_FILE_SAMPLE_GCC) {
        profile->has_llvm_input = true;
        return;
    }
    // The version "407*" is the oldest, although its number is the largest.
    uint32_t before = profile->gcov_version, now = file->gcov_version;
    if (!before || before == PK_SAMPLE_GCOV_407 || (now != PK_SAMPLE_GCOV_407 && now > before))
        profile->gcov_version = now;
}

static void add_traits(struct pk_sample_input *input) {
    const unsigned kind = PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES;
    struct pk_sample_stage *stage = input->stage;
    pk_sample_profile *profile = stage->profile;
    if (input->has_functions && !stage->first_path) {
        stage->first_path = input->in.path;
        profile->traits &= ~kind;
    }
    if (!input->has_functions && stage->first_path) input->traits &= ~kind;
    // A file in gcc's format counts even without functions, so that a merge of only such files keeps it.
    if (input->has_functions || input->file.type == PK_FILE_SAMPLE_GCC)
        remember_format(profile, &input->file);
    if (input->has_functions && !(input->traits & PK_SAMPLE_PARTIAL)) profile->has_whole_input = true;
    profile->traits |= input->traits;
}

static bool add_symbols(const struct pk_sample_input *input) {
    const struct pk_sample_stage *stage = input->stage;
    struct pk_str rest = pk_buffer_str(&input->symbols), symbol;
    uint64_t n_left = stage->opts->max_symbols ? stage->opts->max_symbols : UINT64_MAX;
    for (; n_left && pk_str_cut(rest, '\0', &symbol, &rest); n_left--)
        if (symbol.len && pk_intern(&stage->profile->symbols, symbol) == PK_NO_ID) return false;
    return true;
}

static bool accept_input(struct pk_sample_input *input, struct pk_error *err) {
    const struct pk_sample_reader *reader = input->reader;
    if (reader && reader->settle && !reader->settle(input, err)) return pk_fail_in(err, input->in.path);
    if (!check_kind(input, err)) return false;
    if (!mark_copies(input, err)) return false;
    add_traits(input);
    return add_symbols(input) || pk_fail_nomem(err);
}

void pk_sample_settle_input(struct pk_sample_input *input) {
    if (!input->is_lost) input->is_lost = !accept_input(input, &input->err);
    pk_sample_claim_pieces(input, input->pieces.count);
}

/* A lost input may have added some of its pieces early. The merge then fails, and what befalls its sum from
 * there on would be a false alarm. */
static bool report_mishaps(const struct pk_sample_input *input, struct pk_error *err) {
    struct pk_sample_stage *stage = input->stage;
    stage->is_spoilt |= input->is_lost && input->adds_early && input->has_functions;
    for (size_t i = 0; !stage->is_spoilt && i < input->pieces.count; i++)
        if (!pk_sample_report_piece(&input->pieces.items[i], err)) return false;
    return true;
}

bool pk_sample_retire(struct pk_sample_input *input, size_t n_inputs, struct pk_error *err) {
    struct pk_sample_stage *stage = input->stage;
    if (!report_mishaps(input, err)) return false;
    pk_input_close(&input->in);
    if (stage->file) {
        *stage->file = input->file;
        input->file = (struct pk_sample_file){0};
    }
    if (input->is_lost && (!stage->loss || !pk_loss_blames_input(&input->err))) {
        *err = input->err;
        return false;
    }
    if (!stage->loss) return true;
    pk_loss_count(stage->loss, input->file.size_bytes, input->is_lost ? &input->err : NULL,
                  stage->profile->warner);
    return pk_job_advance(&stage->job, stage->loss->n_inputs, n_inputs, err);
}
