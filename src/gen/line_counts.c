/* A line has several instructions, and some may not run every time, so its count is the largest of theirs. A
 * function's total adds up every instruction: by its bytes without contexts, once each with them, since the
 * compiler's thresholds are tuned to what llvm-profgen does. */
#include "gen/line_counts.h"

#include "base/num.h"
#include "gen/fit/fit.h"
#include "gen/gcc.h"
#include "gen/gcc_inline.h"

/* Where the compiler that reads the profile will look for the frame's count. */
static uint64_t site_of(const struct pk_build *build, struct pk_program_frame frame) {
    const struct pk_gcc_rules *gcc = build->gen->gcc;
    if (gcc) return pk_sample_site(frame.line, frame.discriminator & gcc->discriminator_mask);
    return pk_sample_site(frame.line, pk_program_base_discriminator(build->program, frame.discriminator));
}

/* Some compilers tell apart the copies that they make of a line, such as a vectorised loop and its remainder,
 * so they are different frames. The line's count is the sum of the largest count of each. */
static bool raise_copy(struct pk_build *build, pk_sample_function *function, uint32_t number,
                       uint64_t count) {
    struct pk_program_frame frame = pk_program_frame(build->program, number);
    uint64_t before = pk_map_get(&build->copy_counts, number), rise = count > before ? count - before : 0;
    if (rise && !pk_map_put(&build->copy_counts, number, count)) return false;
    rise *= pk_build_multiplicity(build, frame);
    return pk_sample_count_line(build->profile, function, site_of(build, frame), rise);
}

static bool raise_site(struct pk_build *build, pk_sample_function *function, uint64_t site, uint64_t count) {
    struct pk_sample_entry *line = pk_sample_look_up(function, PK_SAMPLE_LINES, site, 0);
    if (!line) return pk_sample_count_line(build->profile, function, site, count);
    line->count = PK_MAX(line->count, count);
    return true;
}

/* See gen/fit/loop_lines.c. A condition runs once more than the body. */
static bool raise_loop_line(struct pk_build *build, pk_sample_function *function, uint32_t number,
                            const struct pk_loop_line *loops) {
    uint32_t line = pk_program_frame(build->program, number).line;
    if (!raise_site(build, function, pk_sample_site(line, 0), loops->n_starts[0])) return false;
    for (uint32_t i = 0; i < PK_FIT_MAX_LOOPS_ON_LINE; i++) {
        uint64_t n_tests = loops->n_starts[i] + loops->n_turns[i];
        if (loops->is_whole[i] && !raise_site(build, function, pk_sample_site(line, 2 * i + 1), n_tests))
            return false;
    }
    return true;
}

/* False when memory is out. */
static bool raise_line(struct pk_build *build, pk_sample_function *function, uint32_t number,
                       uint64_t count) {
    uint64_t loops = pk_map_get(&build->fit.loop_line_numbers, number);
    if (loops) return raise_loop_line(build, function, number, &build->fit.loop_lines.items[loops - 1]);
    uint64_t fitted = pk_map_get(&build->fit.counts, number);
    if (fitted) count = fitted - 1 + pk_map_get(&build->fit.first_tests, number);
    const struct pk_gcc_rules *gcc = build->gen->gcc;
    if (gcc ? gcc->numbers_copies : build->fit.is_used) return raise_copy(build, function, number, count);
    struct pk_program_frame frame = pk_program_frame(build->program, number);
    return raise_site(build, function, site_of(build, frame), count * pk_build_multiplicity(build, frame));
}

/* The function or inlinee that a frame is in, or NULL when memory is out. Adds `samples` to its total and to
 * those of all that it is inlined in. */
static pk_sample_function *enter_frame(struct pk_build *build, struct pk_program_frame frame,
                                       uint64_t samples) {
    uint64_t key = (uint64_t)frame.caller << 32 | frame.name;
    pk_sample_function *function = (pk_sample_function *)(uintptr_t)pk_map_get(&build->frame_functions, key);
    if (function && samples == 0) return function;

    pk_sample_function *caller = NULL;
    struct pk_program_frame call = {0};
    if (frame.caller != PK_NO_ID) {
        call = pk_program_frame(build->program, frame.caller);
        caller = enter_frame(build, call, samples);
        if (!caller) return NULL;
    }
    if (!function) {
        uint32_t name = pk_build_name(build, frame.name);
        function = caller ? pk_sample_inlinee(build->profile, caller, site_of(build, call), name)
                          : pk_sample_base(build->profile, name);
        if (!function || !pk_map_put(&build->frame_functions, key, (uintptr_t)function)) return NULL;
    }
    pk_add_total(function, samples);
    return function;
}

/* Neighbouring instructions that have one frame and one count. */
struct run {
    uint32_t frame;
    uint64_t count, n_instructions, n_bytes;
};

/* `function` is that of the context, or NULL without contexts. */
static bool add_run(struct pk_build *build, pk_sample_function *function, struct run run) {
    if (run.frame == PK_NO_ID) return true;
    bool overflowed;
    if (function) {
        pk_add_total(function, pk_mul_saturating(run.count, run.n_instructions, &overflowed));
    } else {
        uint64_t samples = pk_mul_saturating(run.count, run.n_bytes, &overflowed);
        function = enter_frame(build, pk_program_frame(build->program, run.frame), samples);
        if (!function) return pk_fail_nomem(build->err);
    }
    return raise_line(build, function, run.frame, run.count) || pk_fail_nomem(build->err);
}

static bool add_span(struct pk_build *build, pk_sample_function *function, struct pk_span span) {
    const struct pk_code *code = &build->program->code;
    struct run run = {.frame = PK_NO_ID};
    PK_FOR_EACH_INSTRUCTION(address, code, span.start, span.end) {
        uint32_t frame;
        if (!pk_program_frame_at(build->program, address, &frame, build->err)) return false;
        if (frame != run.frame) {
            if (!add_run(build, function, run)) return false;
            run = (struct run){.frame = frame, .count = span.count};
        }
        run.n_instructions++;
        run.n_bytes += pk_code_length(code, address);
    }
    return add_run(build, function, run);
}

static bool add_ranges(struct pk_build *build, pk_sample_function *function, uint32_t context) {
    if (!pk_build_spans(build, context)) return false;
    if (build->fit.is_used && !pk_fit_counts(build)) return false;
    for (size_t i = 0; i < build->spans.count; i++) {
        if (!pk_gen_may_go_on(build->gen, build->err)) return false;
        if (!add_span(build, function, build->spans.items[i])) return false;
    }
    return true;
}

/* clang adds discriminators to a build that reads a profile. Rust code is not fitted to that. */
static bool will_get_discriminators(const struct pk_build *build) {
    return build->fit.is_used && !build->gen->gcc && !build->fit.has_discriminators && !build->fit.has_rust;
}

/* `source` is the frame of the branch. */
static bool count_target(struct pk_build *build, pk_sample_function *function, uint32_t source,
                         const struct pk_counted *branch, uint32_t name) {
    struct pk_program_frame frame = pk_program_frame(build->program, source);
    uint64_t site = site_of(build, frame);
    uint32_t discriminator = 0;
    bool is_loop_line = pk_map_get(&build->fit.loop_line_numbers, source);
    if (will_get_discriminators(build) && !is_loop_line &&
        !pk_fit_call_discriminator(build, branch->from, source, &discriminator))
        return false;
    if (discriminator) {
        site = pk_sample_site(frame.line, discriminator);
        if (!pk_sample_count_line(build->profile, function, site, branch->count))
            return pk_fail_nomem(build->err);
    }
    return pk_sample_count_target(build->profile, function, site, name, branch->count) ||
           pk_fail_nomem(build->err);
}

/* `caller` is the root for a call that has no context. */
static bool add_call(struct pk_build *build, struct pk_sample_context *caller,
                     const struct pk_counted *branch) {
    const struct pk_program_part *part = pk_build_callee(build, branch->to);
    if (!part) return true;
    pk_sample_profile *profile = build->profile;
    bool has_contexts = build->gen->counts.has_contexts;
    uint32_t name = pk_build_callee_name(build, part), source = PK_NO_ID;
    pk_sample_function *function = pk_sample_context_function(caller);
    bool has_source = branch->from != PK_OUTSIDE_CODE && (function || !has_contexts);
    if (has_source && !pk_program_frame_at(build->program, branch->from, &source, build->err)) return false;

    uint64_t callee_site = 0;
    if (source != PK_NO_ID) {
        struct pk_program_frame frame = pk_program_frame(build->program, source);
        if (!has_contexts) function = enter_frame(build, frame, 0);
        if (!function) return pk_fail_nomem(build->err);
        if (!count_target(build, function, source, branch, name)) return false;
        /* The whole discriminator, as in llvm-profgen 22, although the callee's lines go by the base. */
        if (has_contexts) callee_site = pk_sample_site(frame.line, frame.discriminator);
    }
    pk_sample_function *callee =
        pk_sample_function_of(profile, pk_sample_child(profile, caller, callee_site, name));
    if (!callee) return pk_fail_nomem(build->err);
    pk_sample_add_totals(callee, 0, branch->count);
    return true;
}

/* NULL when memory is out. */
static struct pk_sample_context *enter_context(struct pk_build *build, uint32_t context) {
    size_t n;
    const uint64_t *frames = pk_counts_context(&build->gen->counts, context, &n);
    struct pk_sample_context *node = pk_sample_root(build->profile);
    uint64_t site = 0;
    for (size_t i = 0; i < n; i++) {
        struct pk_program_frame frame = pk_program_frame(build->program, (uint32_t)frames[i]);
        node = pk_sample_child(build->profile, node, site, pk_build_name(build, frame.name));
        site = pk_sample_site(frame.line, frame.discriminator);
    }
    if (n == 0) return node;
    pk_sample_function *function = pk_sample_function_of(build->profile, node);
    if (function && pk_map_get(&build->gen->counts.inlined_contexts, context))
        pk_sample_add_attributes(function, PK_SAMPLE_WAS_INLINED);
    return function ? node : NULL;
}

static bool add_context(struct pk_build *build, uint32_t context) {
    const struct pk_counts *counts = &build->gen->counts;
    struct pk_sample_context *node = enter_context(build, context);
    if (!node) return pk_fail_nomem(build->err);
    pk_sample_function *function = pk_sample_context_function(node);
    bool has_lines = function || !counts->has_contexts;
    if (has_lines && !add_ranges(build, function, context)) return false;
    struct pk_counted_slice branches = pk_counted_of(&counts->branches, context);
    for (size_t i = 0; i < branches.count; i++)
        if (!add_call(build, node, &branches.items[i])) return false;
    return true;
}

/* No branch leads to an inlined function, so its first line tells how often it was called. Children come
 * after their parents, so going backwards completes a function before its caller needs it. */
static bool infer_calls(struct pk_build *build) {
    pk_sample_profile *profile = build->profile;
    for (size_t i = pk_sample_context_count(profile); i-- > 0;) {
        const struct pk_sample_context *node = pk_sample_context_at(profile, i);
        const pk_sample_function *callee = pk_sample_context_function(node);
        if (!callee || pk_sample_context_depth(node) < 2 || pk_sample_function_head(callee)) continue;
        uint64_t count = pk_sample_entry_count(callee, true), site = pk_sample_context_site(node);
        if (count == 0 && pk_sample_lines(callee).count == 0) count = 1;
        pk_sample_function *caller = pk_sample_function_of(profile, pk_sample_context_parent(node));
        if (!caller) return pk_fail_nomem(build->err);
        if (!pk_sample_count_target(profile, caller, site, pk_sample_context_name(node), count))
            return pk_fail_nomem(build->err);
        if (!pk_sample_count_line(profile, caller, site, count)) return pk_fail_nomem(build->err);
        pk_add_total(caller, count);
    }
    return true;
}

static bool add_vtable_loads(struct pk_build *build) {
    const struct pk_map *loads = &build->gen->vtable_loads;
    for (size_t i = 0; i < loads->capacity; i++) {
        struct pk_map_slot load = loads->slots[i];
        if (!load.value) continue;
        uint64_t address = build->program->code.base + (load.key >> 32);
        uint32_t number;
        if (!pk_program_frame_at(build->program, address, &number, build->err)) return false;
        if (number == PK_NO_ID) continue;
        struct pk_program_frame frame = pk_program_frame(build->program, number);
        pk_sample_function *function = enter_frame(build, frame, 0);
        uint32_t vtable = pk_sample_intern(build->profile, build->program->symbols[(uint32_t)load.key].name);
        if (!function) return pk_fail_nomem(build->err);
        if (!pk_sample_count_vtable(build->profile, function, site_of(build, frame), vtable, load.value))
            return pk_fail_nomem(build->err);
    }
    return true;
}

static bool can_fit(const struct pk_build *build) {
    if (!pk_setting_or(build->gen->opts.fit_counts, 0) || build->gen->counts.has_contexts) return false;
    // Flow-sensitive discriminators tell all copies apart, and the compiler adds them up.
    return build->program->dwarf && !build->program->is_flow_sensitive;
}

/* Where the compiler does not inline a call again, it loses the inlinee's counts unless it adds them to the
 * function itself. LLVM does, if it finds the call: without discriminators, only a line's first. gcc 16 does
 * so only after it has chosen what to inline into that function. rustc has inlined most small functions
 * before the profile is read, and its programs get slower from more counts. */
static bool loses_inlinees(const struct pk_build *build) {
    return build->gen->gcc || will_get_discriminators(build);
}

/* gcc takes a block without counted lines as never run, and a call that was inlined has no line. */
static bool count_inlined_calls(struct pk_build *build, pk_sample_function *function) {
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        if (!count_inlined_calls(build, call->inlinee)) return false;
        if (!raise_site(build, function, call->site, pk_sample_entry_count(call->inlinee, false)))
            return false;
    }
    return true;
}

static bool keep_inlinees(struct pk_build *build) {
    const pk_sample_functions *functions = pk_sample_functions_of(build->profile);
    for (size_t i = 0; build->gen->gcc && i < functions->count; i++)
        if (!count_inlined_calls(build, functions->items[i])) return pk_fail_nomem(build->err);
    return pk_sample_copy_to_bases(build->profile, build->err);
}

bool pk_build_from_lines(struct pk_build *build) {
    const struct pk_counts *counts = &build->gen->counts;
    build->fit.is_used = can_fit(build);
    for (uint32_t context = 0; context < counts->contexts.strings.count; context++)
        if (!add_context(build, context)) return false;
    if (!(counts->has_contexts ? infer_calls(build) : add_vtable_loads(build))) return false;
    pk_build_reconcile(build);
    if (!build->fit.is_used) return true;
    if (loses_inlinees(build) && !keep_inlinees(build)) return false;
    return build->gen->gcc ? pk_gcc_inline_hot_calls(build) : true;
}
