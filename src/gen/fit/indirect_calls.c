/* clang gives each call of a line but the first a discriminator when it builds with a profile, even if the
 * recorded build had none. It promotes an indirect call only by the targets under that discriminator. In
 * `pointer->method()` with a smart pointer, the virtual call is the second. So the calls before it are
 * counted in the code that leads to it; those that were inlined have left their instructions there. */
#include "gen/fit/fit.h"

enum {
    MAX_INSTRUCTIONS = 32
};

/* The name of the inlinee that holds `frame` and was called at `site`, or PK_NO_ID. */
static uint32_t inlinee_at(const struct pk_program *program, uint32_t frame, uint32_t site) {
    while (frame != PK_NO_ID) {
        struct pk_program_frame place = pk_program_frame(program, frame);
        if (place.caller == site) return place.name;
        frame = place.caller;
    }
    return PK_NO_ID;
}

bool pk_fit_call_discriminator(struct pk_build *build, uint64_t address, uint32_t site,
                               uint32_t *discriminator) {
    const struct pk_code *code = &build->program->code;
    enum pk_flow flow = pk_code_flow(code, address);
    *discriminator = 0;
    if (flow != PK_FLOW_INDIRECT_CALL && flow != PK_FLOW_INDIRECT_JUMP) return true;
    uint32_t inlinees[MAX_INSTRUCTIONS], n_inlinees = 0, n_calls = 0;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS; i++) {
        address = pk_code_previous(code, address);
        flow = pk_code_flow(code, address);
        if (flow != PK_FLOW_NEXT && !pk_flow_is_call(flow)) break;
        uint32_t frame;
        if (!pk_program_frame_at(build->program, address, &frame, build->err)) return false;
        n_calls += frame == site && pk_flow_is_call(flow);
        uint32_t name = inlinee_at(build->program, frame, site), known = 0;
        while (known < n_inlinees && inlinees[known] != name) known++;
        if (name != PK_NO_ID && known == n_inlinees) inlinees[n_inlinees++] = name;
    }
    *discriminator = n_inlinees + n_calls;
    return true;
}
