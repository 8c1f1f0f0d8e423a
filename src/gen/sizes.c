#include "gen/sizes.h"

static bool add_size(pk_sample_profile *sizes, struct pk_sample_context *node, uint64_t size_bytes) {
    pk_sample_function *function = pk_sample_function_of(sizes, node);
    if (function) pk_add_total(function, size_bytes);
    return function != NULL;
}

static bool add_frame(struct pk_build *build, pk_sample_profile *sizes, uint32_t number,
                      uint64_t size_bytes) {
    if (number == PK_NO_ID) return true;
    struct pk_program_frame frame = pk_program_frame(build->program, number);
    struct pk_sample_context *node =
        pk_sample_child(sizes, pk_sample_root(sizes), 0, pk_build_name(build, frame.name));
    while (frame.caller != PK_NO_ID) {
        frame = pk_program_frame(build->program, frame.caller);
        uint64_t site = build->program->uses_probes
                            ? pk_sample_site(pk_probe_discriminator_index(frame.discriminator), 0)
                            : pk_sample_site(frame.line, frame.discriminator);
        node = pk_sample_child(sizes, node, site, pk_build_name(build, frame.name));
    }
    return add_size(sizes, node, size_bytes) || pk_fail_nomem(build->err);
}

static bool add_part(struct pk_build *build, pk_sample_profile *sizes, const struct pk_program_part *part) {
    const struct pk_code *code = &build->program->code;
    uint32_t frame, run_frame = PK_NO_ID;
    uint64_t run_bytes = 0;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        if (!pk_program_frame_at(build->program, address, &frame, build->err)) return false;
        if (frame != run_frame) {
            if (!add_frame(build, sizes, run_frame, run_bytes)) return false;
            run_frame = frame;
            run_bytes = 0;
        }
        run_bytes += pk_code_length(code, address);
    }
    return add_frame(build, sizes, run_frame, run_bytes);
}

/* A body with probes but no instructions was inlined and optimised away: its size is known, and is 0. */
static bool add_probe_body(struct pk_build *build, pk_sample_profile *sizes,
                           const struct pk_probe_body *body) {
    if (body->n_probes == 0) return true;
    struct pk_sample_context *node =
        pk_sample_child(sizes, pk_sample_root(sizes), 0, pk_build_probe_name(build, body->descriptor));
    while (body->parent != PK_NO_ID) {
        uint64_t site = pk_sample_site(body->call_index, 0);
        body = &build->probes.bodies.items[body->parent];
        node = pk_sample_child(sizes, node, site, pk_build_probe_name(build, body->descriptor));
    }
    return add_size(sizes, node, 0) || pk_fail_nomem(build->err);
}

/* Where a function has several outermost bodies, llvm-profgen 22 looks only under the last. */
static bool add_probe_bodies(struct pk_build *build, pk_sample_profile *sizes) {
    const struct pk_probe_body *bodies = build->probes.bodies.items;
    bool *is_done = calloc(build->probes.descriptors.count + 1, sizeof *is_done);
    bool ok = is_done || pk_fail_nomem(build->err);
    for (size_t first = build->probes.bodies.count, end = first; ok && first-- > 0;) {
        if (bodies[first].parent != PK_NO_ID) continue;
        if (!is_done[bodies[first].descriptor])
            for (size_t i = first; ok && i < end; i++) ok = add_probe_body(build, sizes, &bodies[i]);
        is_done[bodies[first].descriptor] = true;
        end = first;
    }
    free(is_done);
    return ok;
}

pk_sample_profile *pk_sizes_measure(struct pk_build *build) {
    const struct pk_program *program = build->program;
    pk_sample_profile *sizes = pk_sample_create(PK_SAMPLE_CONTEXTS, build->err);
    if (!sizes) return NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < program->n_parts; i++)
        if (build->is_sampled[program->parts[i].function]) ok = add_part(build, sizes, &program->parts[i]);
    if (ok) ok = add_probe_bodies(build, sizes);
    if (ok) return sizes;
    pk_sample_close(sizes);
    return NULL;
}

bool pk_sizes_look_up(const pk_sample_profile *sizes, const pk_context_tracker *tracker,
                      const struct pk_sample_context *context, uint64_t *size_bytes) {
    const struct pk_sample_context *node = pk_sample_root(sizes);
    const pk_sample_function *best = NULL;
    for (uint64_t site = 0; pk_sample_context_parent(context); context = pk_sample_context_parent(context)) {
        const struct pk_sample_context *next =
            pk_sample_find_child(sizes, node, site, pk_sample_context_name(context));
        if (!next) break;
        node = next;
        if (pk_sample_context_function(node)) best = pk_sample_context_function(node);
        site = pk_sample_context_site(context);
    }
    /* If the function is inlined only under other callers, take its size under the first of them. */
    pk_context_list callers = {0};
    bool ok = true;
    while (!best && pk_sample_context_first_child(node)) {
        callers.count = 0;
        ok = pk_context_add_children(tracker, node, &callers);
        if (!ok) break;
        node = pk_context_at(&callers, 0);
        best = pk_sample_context_function(node);
    }
    pk_vec_deinit(&callers);
    *size_bytes = best ? pk_sample_function_total(best) : 0;
    return ok;
}
