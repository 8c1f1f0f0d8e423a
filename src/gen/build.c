#include "gen/build.h"

#include "base/num.h"
#include "gen/gcc.h"

bool pk_build_init(struct pk_build *build, pk_gen *gen, pk_sample_profile *profile, struct pk_error *err) {
    *build = (struct pk_build){.gen = gen, .program = gen->program, .profile = profile, .err = err};
    pk_sample_set_warn(profile, gen->opts.warn, gen->opts.warn_context);
    if (gen->program->is_flow_sensitive && !gen->is_for_gcc)
        pk_sample_add_traits(profile, PK_SAMPLE_FLOW_SENSITIVE);
    build->is_sampled = calloc(gen->program->n_functions + 1, sizeof *build->is_sampled);
    return build->is_sampled || pk_fail_nomem(err);
}

void pk_build_deinit(struct pk_build *build) {
    free(build->is_sampled);
    pk_probes_deinit(&build->probes);
    pk_map_deinit(&build->profile_names);
    pk_map_deinit(&build->probe_names);
    pk_map_deinit(&build->callee_names);
    pk_map_deinit(&build->frame_functions);
    pk_map_deinit(&build->copy_counts);
    pk_map_deinit(&build->fit.counts);
    pk_map_deinit(&build->fit.first_tests);
    pk_map_deinit(&build->fit.loop_line_numbers);
    pk_vec_deinit(&build->fit.loop_lines);
    pk_vec_deinit(&build->spans);
}

static uint32_t remember_name(struct pk_build *build, struct pk_map *known, uint64_t key,
                              struct pk_str text) {
    uint32_t name = (uint32_t)pk_map_get(known, key) - 1;
    if (name != PK_NO_ID) return name;
    name = pk_sample_intern(build->profile, text);
    if (name == PK_NO_ID || !pk_map_put(known, key, (uint64_t)name + 1)) return PK_NO_ID;
    return name;
}

uint32_t pk_build_name(struct pk_build *build, uint32_t program_name) {
    return remember_name(build, &build->profile_names, program_name,
                         pk_program_name(build->program, program_name));
}

uint32_t pk_build_probe_name(struct pk_build *build, uint32_t descriptor) {
    return remember_name(build, &build->probe_names, descriptor,
                         build->probes.descriptors.items[descriptor].name);
}

const struct pk_program_part *pk_build_callee(const struct pk_build *build, uint64_t target) {
    const struct pk_program_part *part = pk_program_part_at(build->program, target);
    return part && part->start == target && part->is_entry ? part : NULL;
}

/* A function that was renamed after its DWARF was made goes by the name that its probes have. */
static struct pk_str name_for_calls(const struct pk_build *build, const struct pk_program_part *part) {
    const struct pk_probes *probes = &build->probes;
    size_t first = part->is_renamed ? pk_probes_seek(probes, part->start) : probes->probes.count;
    if (first == probes->probes.count || probes->by_address[first].key >= part->end)
        return pk_program_name(build->program, part->function);
    const struct pk_probe_body *body =
        &probes->bodies.items[probes->probes.items[probes->by_address[first].value].body];
    while (body->parent != PK_NO_ID) body = &probes->bodies.items[body->parent];
    return probes->descriptors.items[body->descriptor].name;
}

uint32_t pk_build_callee_name(struct pk_build *build, const struct pk_program_part *callee) {
    uint32_t name = (uint32_t)pk_map_get(&build->callee_names, callee->start) - 1;
    if (name != PK_NO_ID) return name;
    return remember_name(build, &build->callee_names, callee->start,
                         pk_sample_canonical_name(name_for_calls(build, callee), true));
}

uint64_t pk_build_multiplicity(const struct pk_build *build, struct pk_program_frame frame) {
    if (build->gen->gcc) return pk_gcc_multiplicity(build->gen->gcc, frame.discriminator);
    return pk_program_duplication_factor(build->program, frame.discriminator);
}

/* To the compiler a missing line is unknown, and a line of count 0 is cold. */
static bool add_zero_spans(struct pk_build *build, struct pk_counted_slice ranges) {
    const struct pk_program *program = build->program;
    bool *has_run = calloc(program->n_functions + 1, sizeof *has_run);
    bool ok = has_run != NULL;
    for (size_t i = 0; ok && i < ranges.count; i++) {
        uint32_t function = pk_program_function_at(program, ranges.items[i].from);
        if (function != PK_NO_ID) has_run[function] = true;
    }
    for (size_t i = 0; ok && i < program->n_parts; i++) {
        const struct pk_program_part *part = &program->parts[i];
        if (has_run[part->function] || build->gen->opts.zero_all_functions)
            ok = pk_vec_push(&build->spans, (struct pk_span){part->start, part->end, 0});
    }
    free(has_run);
    return ok;
}

bool pk_build_spans(struct pk_build *build, uint32_t context) {
    const struct pk_counts *counts = &build->gen->counts;
    struct pk_counted_slice ranges = pk_counted_of(&counts->ranges, context);
    if (!pk_gen_may_go_on(build->gen, build->err)) return false;
    build->spans.count = 0;
    if (!pk_spans_add_ranges(&build->spans, ranges)) return pk_fail_nomem(build->err);
    if (!counts->has_contexts && !add_zero_spans(build, ranges)) return pk_fail_nomem(build->err);
    return pk_spans_flatten(&build->spans) || pk_fail_nomem(build->err);
}

/* No range ends in the oldest branch of a sample, so a call can have been seen more often than its line. */
static void raise_lines_to_calls(pk_sample_function *function) {
    struct pk_sample_entries targets = pk_sample_targets(function);
    for (uint32_t i = 0; i < targets.count;) {
        uint64_t site = targets.items[i].site, sum = 0;
        bool overflowed;
        for (; i < targets.count && targets.items[i].site == site; i++)
            sum = pk_add_saturating(sum, targets.items[i].count, &overflowed);
        struct pk_sample_entry *line = pk_sample_look_up(function, PK_SAMPLE_LINES, site, 0);
        line->count = PK_MAX(line->count, sum);
    }
}

static uint64_t total_from_lines(pk_sample_function *function) {
    pk_sample_set_total(function, 0);
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) pk_add_total(function, line->count);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function)))
        pk_add_total(function, total_from_lines(call->inlinee));
    return pk_sample_function_total(function);
}

void pk_build_reconcile(struct pk_build *build) {
    bool sums = build->gen->opts.totals_from_lines, has_contexts = build->gen->counts.has_contexts;
    const pk_sample_functions *functions = pk_sample_functions_of(build->profile);
    for (size_t i = 0; i < functions->count; i++) {
        /* llvm-profgen 22 takes the two steps in this order, and the totals show it. */
        if (sums && has_contexts) total_from_lines(functions->items[i]);
        // The calls of a line may all run each time, so their sum is no fitted count.
        if (!build->fit.is_used) raise_lines_to_calls(functions->items[i]);
        if (sums && !has_contexts) total_from_lines(functions->items[i]);
    }
}
