/* Counts the samples of one recording, and accounts for each. */
#include "base/num.h"
#include "gen/generator.h"
#include "gen/perf/reader.h"
#include "gen/unwind.h"

/* Below this many branches, the share of them that is misplaced says little. */
#define MIN_BRANCHES_TO_JUDGE 64

struct collector {
    pk_gen *gen;
    const char *path;
    struct pk_steps steps;
    struct pk_unwinder unwinder;
    bool has_branches, has_call_stacks; /* as the first sample with branches has */
    bool unwinds;
    struct pk_map hits;
    uint64_t n_hits, n_hits_off_code;
    uint64_t total; /* at least any sum of the counts */
};

static bool count_hit(struct collector *c, const struct pk_perf_sample *sample, struct pk_error *err) {
    if (!pk_code_is_instruction(&c->gen->program->code, sample->ip)) {
        c->n_hits_off_code += sample->count;
        return true;
    }
    uint64_t *hits = pk_map_at(&c->hits, sample->ip);
    if (!hits) return pk_fail_nomem(err);
    *hits += sample->count;
    c->n_hits += sample->count;
    return true;
}

/* Whether the address is one of a function's first two instructions, or its last two before a return. The
 * frame pointer is then the caller's, so the call stack lacks a frame. */
static bool has_unsteady_frame(const struct pk_program *program, uint64_t address) {
    const struct pk_code *code = &program->code;
    if (!pk_code_is_instruction(code, address)) return false;
    if (pk_code_flow(code, address) == PK_FLOW_RETURN ||
        pk_code_flow(code, address + pk_code_length(code, address)) == PK_FLOW_RETURN)
        return true;
    size_t part = pk_program_seek_part(program, pk_code_previous(code, address) + 1);
    if (part < program->n_parts && program->parts[part].start == address) return true;
    return part > 0 && program->parts[part - 1].start == pk_code_previous(code, address);
}

static bool note_first_branches(struct collector *c, const struct pk_perf_sample *sample,
                                struct pk_error *err) {
    const struct pk_gen_opts *opts = &c->gen->opts;
    c->has_branches = true;
    c->has_call_stacks = sample->n_frames && c->gen->takes_contexts;
    c->unwinds = c->has_call_stacks && !opts->ignore_call_stacks;
    return pk_counts_set_kind(&c->gen->counts, c->unwinds, err);
}

static bool account_for(uint64_t *fate, const struct pk_perf_sample *sample) {
    *fate += sample->count;
    return true;
}

static bool take_sample(void *context, const struct pk_perf_sample *sample, struct pk_error *err) {
    struct collector *c = context;
    struct pk_gen_account *account = &c->gen->account;
    bool overflowed = false;
    c->total = pk_add_saturating(
        c->total, pk_mul_saturating(sample->count, sample->n_branches + 1, &overflowed), &overflowed);
    if (c->total >= PK_COUNTS_MAX_TOTAL) return pk_fail_too_many_counts(err);
    if (sample->count == 0) return true;
    if (sample->n_branches == 0) return count_hit(c, sample, err);
    if (!c->has_branches && !note_first_branches(c, sample, err)) return false;

    if (c->has_call_stacks) {
        if (sample->n_frames == 0) return account_for(&account->n_no_call_stack, sample);
        if (has_unsteady_frame(c->gen->program, sample->frames[0]))
            return account_for(&account->n_unsteady_stack, sample);
    }
    if (!pk_steps_count(&c->steps, sample)) return pk_fail_nomem(err);
    if (c->steps.of_sample.count == 0) return account_for(&account->n_off_code, sample);
    account_for(&account->n_used, sample);
    if (!c->unwinds) return true;
    return pk_unwind(&c->unwinder, sample, err);
}

static void pass_on_mapping(void *context, struct pk_str path, uint64_t start) {
    const struct pk_gen_opts *opts = &((const struct collector *)context)->gen->opts;
    opts->on_mapping(opts->warn_context, path, start);
}

static bool read_samples(struct collector *c, struct pk_error *err) {
    pk_gen *gen = c->gen;
    const struct pk_object *elf = gen->program->object;
    struct pk_perf_segment *segments = calloc(elf->n_segments + 1, sizeof *segments);
    if (!segments) return pk_fail_nomem(err);
    struct pk_perf_request request = {
        .binary = {elf->path, elf->build_id, segments, .is_kernel = gen->opts.is_kernel},
        .has_pid = gen->opts.pid.is_set,
        .pid = (uint32_t)gen->opts.pid.value,
        .take = take_sample,
        .note_mapping = gen->opts.on_mapping ? pass_on_mapping : NULL,
        .context = c,
        .job = pk_job_of(&gen->opts),
        .address_prefix = gen->opts.filter_build_id,
    };
    const struct pk_section *text = pk_object_section_named(elf, ".text");
    if (text) request.binary.text_address = text->address;
    for (const struct pk_segment *s = elf->segments; s < elf->segments + elf->n_segments; s++)
        if (s->is_executable)
            segments[request.binary.n_segments++] =
                (struct pk_perf_segment){s->address, s->offset, s->memory_size};

    struct pk_perf_tally tally = {0};
    bool ok = pk_perf_read(c->path, &request, &tally, err);
    free(segments);
    gen->account.n_samples += tally.n_samples;
    gen->account.n_other_process += tally.n_other_process;
    gen->account.n_outside += tally.n_outside;
    gen->account.n_unreadable += tally.n_unreadable;
    gen->account.n_lost += tally.n_lost;
    gen->account.n_damaged += tally.is_damaged;
    return ok;
}

/* Without build ids, another build shows only in that its branches are not where this one has any. */
static bool check_fit(const struct collector *c, struct pk_error *err) {
    if (c->steps.n_inner < MIN_BRANCHES_TO_JUDGE || c->steps.n_misplaced < c->steps.n_inner / 20) return true;
    pk_error_set(
        err, PK_ERR_INCOMPATIBLE,
        "%s: %.0f%% of the recorded branches are not branches of %s, which seems to be another build "
        "than the one that ran; give that binary, or record again",
        c->path, 100.0 * (double)c->steps.n_misplaced / (double)c->steps.n_inner,
        c->gen->program->object->path);
    if (c->steps.n_misplaced > c->steps.n_inner / 2) return false;
    pk_warn(c->gen->warner, err->code, "%s", err->message);
    return true;
}

static void warn_of_range(const struct collector *c, const struct pk_edge *range, const char *problem) {
    if (c->gen->opts.detailed_warnings)
        pk_warn(c->gen->warner, PK_ERR_LOSS, "%s: the range 0x%" PRIx64 "-0x%" PRIx64 " (count %s) %s",
                c->path, range->from, range->to, pk_grouped(range->count).text, problem);
}

static bool keep_edge(struct collector *c, pk_counted_list *list, const struct pk_edge *edge,
                      struct pk_error *err) {
    if (c->unwinds) return true; /* the unwinder adds it, once for each context */
    return pk_counts_add(&c->gen->counts, list, (struct pk_counted){edge->from, edge->to, edge->count, 0},
                         err);
}

static bool keep_edges(struct collector *c, struct pk_error *err) {
    pk_gen *gen = c->gen;
    for (size_t i = 0; i < c->steps.ranges.list.count; i++) {
        const struct pk_edge *range = &c->steps.ranges.list.items[i];
        if (range->count == 0) continue;
        gen->account.n_ranges += range->count;
        if (!pk_code_falls_through(&gen->program->code, range->from, range->to)) {
            gen->account.n_impossible_ranges += range->count;
            warn_of_range(c, range, "runs backwards, or through a jump, call or return");
            continue;
        }
        if (!pk_program_part_at(gen->program, range->from)) {
            gen->account.n_nameless_ranges += range->count;
            warn_of_range(c, range, "is in no function of the debug information");
        }
        if (!keep_edge(c, &gen->counts.ranges, range, err)) return false;
    }
    for (size_t i = 0; i < c->steps.branches.list.count; i++)
        if (!keep_edge(c, &gen->counts.branches, &c->steps.branches.list.items[i], err)) return false;
    if (!c->unwinds) return true;
    return pk_unwinder_finish(&c->unwinder, err);
}

static bool keep_hits(struct collector *c, struct pk_error *err) {
    pk_gen *gen = c->gen;
    if (c->has_branches) {
        gen->account.n_no_branches += c->n_hits + c->n_hits_off_code;
        return true;
    }
    gen->account.n_used += c->n_hits;
    gen->account.n_off_code += c->n_hits_off_code;
    gen->account.is_estimate |= c->n_hits > 0;
    if (!pk_map_reserve(&gen->hits, gen->hits.count + c->hits.count)) return pk_fail_nomem(err);
    for (size_t i = 0; i < c->hits.capacity; i++) {
        struct pk_map_slot slot = c->hits.slots[i];
        if (!slot.value) continue;
        uint64_t *hits = pk_map_at(&gen->hits, slot.key);
        if (!hits) return pk_fail_nomem(err);
        *hits += slot.value;
    }
    return true;
}

bool pk_gen_add_recording(pk_gen *gen, const char *path, struct pk_error *err) {
    struct collector c = {.gen = gen, .path = path, .steps.code = &gen->program->code};
    c.unwinder = (struct pk_unwinder){gen->program, &gen->opts, &gen->counts, .steps = &c.steps};
    bool ok = read_samples(&c, err);
    pk_steps_finish(&c.steps);
    if (ok) ok = keep_hits(&c, err);
    if (ok) ok = check_fit(&c, err);
    if (ok) ok = keep_edges(&c, err);
    pk_unwinder_deinit(&c.unwinder);
    pk_steps_deinit(&c.steps);
    pk_map_deinit(&c.hits);
    return ok;
}
