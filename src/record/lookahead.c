#include "record/lookahead.h"

#include "base/map.h"
#include "base/vec.h"
#include "record/options.h"
#include "record/steps.h"

enum {
    MAX_INSTRUCTIONS_PER_BRANCH = 256, // on average; bounds the time that one sample takes
    MAX_STRING_ELEMENTS = 16 << 10,
    MAX_CACHED_STEPS = 1 << 19,
    CODE_SEGMENT_64_BIT = 0x33,
    CARRY = 1 << 0,
    PARITY = 1 << 2,
    ZERO = 1 << 6,
    SIGN = 1 << 7,
    DIRECTION = 1 << 10,
    OVERFLOW = 1 << 11,
};

/* A call that was made while looking ahead and has not returned. */
struct open_call {
    uint64_t return_address, rsp, callers_rbp;
};

struct pk_lookahead {
    struct pk_decoder *decoder;
    struct pk_stubs stubs;
    struct pk_shadow *memory;
    /* Shared by all processes: each sample checks a step against the bytes that are there now. */
    PK_VEC(struct pk_x86_step) steps;
    struct pk_map step_by_address;
    uint64_t sample_number;
    size_t last_step; /* its index */

    uint64_t rip;
    uint64_t rbp_at_branch, rsp_at_branch;
    size_t n_branches, n_calls;
    struct pk_perf_branch history[PK_RECORD_MAX_DEPTH]; /* a ring */
    struct open_call calls[PK_RECORD_MAX_FRAMES];

    struct pk_perf_branch branches[PK_RECORD_MAX_DEPTH];
    uint64_t frames[PK_RECORD_MAX_FRAMES];
};

struct pk_lookahead *pk_lookahead_open(struct pk_shadow *memory, struct pk_error *err) {
    struct pk_lookahead *l = calloc(1, sizeof *l);
    if (!l) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    l->memory = memory;
    l->decoder = pk_decoder_open(PK_ARCH_X86_64, err);
    if (l->decoder && pk_stubs_open(&l->stubs, err)) return l;
    pk_lookahead_close(l);
    return NULL;
}

void pk_lookahead_close(struct pk_lookahead *lookahead) {
    if (!lookahead) return;
    pk_stubs_close(&lookahead->stubs);
    pk_decoder_close(lookahead->decoder);
    pk_vec_deinit(&lookahead->steps);
    pk_map_deinit(&lookahead->step_by_address);
    free(lookahead);
}

static struct pk_x86_step *decode_step(struct pk_lookahead *l) {
    uint8_t code[PK_MAX_INSTRUCTION_BYTES];
    size_t size = sizeof code;
    if (!pk_shadow_read(l->memory, l->rip, code, size)) { // the next page need not exist
        size = PK_MIN(size, PK_SHADOW_PAGE_BYTES - l->rip % PK_SHADOW_PAGE_BYTES);
        if (!pk_shadow_read(l->memory, l->rip, code, size)) return NULL;
    }
    if (pk_stubs_are_full(&l->stubs) || l->steps.count == MAX_CACHED_STEPS) {
        pk_stubs_clear(&l->stubs);
        pk_map_clear(&l->step_by_address);
        l->steps.count = 0;
    }
    if (!pk_vec_push(&l->steps, pk_x86_step_decode(l->decoder, &l->stubs, code, size, l->rip))) return NULL;
    if (!pk_map_put(&l->step_by_address, l->rip, l->steps.count)) return NULL;
    return &l->steps.items[l->steps.count - 1];
}

static bool is_current(struct pk_lookahead *l, const struct pk_x86_step *step) {
    if (step->checked_in_sample == l->sample_number) return true;
    uint8_t code[PK_MAX_INSTRUCTION_BYTES];
    if (!pk_shadow_read(l->memory, l->rip, code, step->length)) return false;
    return memcmp(code, step->bytes, step->length) == 0;
}

/* NULL if there is no code to read. */
static struct pk_x86_step *look_up_step(struct pk_lookahead *l, bool *code_changed) {
    uint64_t number = pk_map_get(&l->step_by_address, l->rip);
    struct pk_x86_step *step = number ? &l->steps.items[number - 1] : NULL;
    if (step && is_current(l, step)) return step;
    *code_changed |= step != NULL;
    return decode_step(l);
}

/* The program has pushed the table of steps out of the caches, and looking each one up there would take half
 * of a sample's time. So the step before remembers where it led. */
static const struct pk_x86_step *fetch_step(struct pk_lookahead *l, bool *code_changed) {
    size_t last = l->last_step;
    bool has_branched = false;
    struct pk_x86_step *step = NULL;
    if (last < l->steps.count) {
        const struct pk_x86_step *before = &l->steps.items[last];
        has_branched = l->rip != before->address + before->length;
        step = &l->steps.items[before->successors[has_branched]];
    }
    if (!step || step->address != l->rip || !is_current(l, step)) step = look_up_step(l, code_changed);
    if (!step) return NULL;
    step->checked_in_sample = l->sample_number;
    l->last_step = (size_t)(step - l->steps.items);
    // Decoding may have emptied the list, and so the step before may be another by now. That is only a bad
    // guess.
    if (last < l->steps.count) l->steps.items[last].successors[has_branched] = (uint32_t)l->last_step;
    return step;
}

static uint64_t address_of(const struct pk_cpu *cpu, const struct pk_operand *operand) {
    uint64_t address = operand->constant;
    if (operand->base != PK_NO_REGISTER) address += cpu->general[operand->base];
    if (operand->index != PK_NO_REGISTER) address += cpu->general[operand->index] * operand->scale;
    if (operand->is_32_bit) address = (uint32_t)address;
    if (operand->segment == PK_SEGMENT_FLAT) return address;
    return address + (operand->segment == PK_SEGMENT_FS ? cpu->fs_base : cpu->gs_base);
}

static bool value_of(struct pk_lookahead *l, const struct pk_operand *operand, uint64_t *value) {
    *value = address_of(l->stubs.cpu, operand);
    return !operand->size_bytes || pk_shadow_read(l->memory, *value, value, sizeof *value);
}

static bool push(struct pk_lookahead *l, uint64_t value) {
    uint64_t *rsp = &l->stubs.cpu->general[PK_RSP];
    *rsp -= sizeof value;
    return pk_shadow_write(l->memory, *rsp, &value, sizeof value);
}

static bool pop(struct pk_lookahead *l, uint64_t *value) {
    uint64_t *rsp = &l->stubs.cpu->general[PK_RSP];
    *rsp += sizeof *value;
    return pk_shadow_read(l->memory, *rsp - sizeof *value, value, sizeof *value);
}

/* Conditions come in pairs, of which the odd one is the opposite. */
static bool condition_holds(uint64_t flags, unsigned condition) {
    bool is_less = !(flags & SIGN) != !(flags & OVERFLOW);
    const bool holds[] = {flags & OVERFLOW, flags & CARRY,  flags & ZERO, flags & (CARRY | ZERO),
                          flags & SIGN,     flags & PARITY, is_less,      is_less || (flags & ZERO)};
    return holds[condition / 2] != (condition & 1);
}

static bool run_stub(struct pk_lookahead *l, const struct pk_x86_step *step) {
    struct pk_cpu *cpu = l->stubs.cpu;
    size_t size = step->operand.size_bytes;
    uint64_t address = size ? address_of(cpu, &step->operand) : 0;
    if (size && !pk_shadow_read(l->memory, address, cpu->operand, size)) return false;
    step->stub();
    return !size || pk_shadow_write(l->memory, address, cpu->operand, size);
}

static bool run_string_step(struct pk_lookahead *l, const struct pk_x86_step *step) {
    uint64_t *general = l->stubs.cpu->general;
    uint64_t n_elements = step->repeats ? general[PK_RCX] : 1, element = general[PK_RAX];
    if (n_elements > MAX_STRING_ELEMENTS) return false;
    for (; n_elements; n_elements--, general[PK_RDI] += step->width_bytes) {
        if (step->kind == PK_STEP_MOVS) {
            if (!pk_shadow_read(l->memory, general[PK_RSI], &element, step->width_bytes)) return false;
            general[PK_RSI] += step->width_bytes;
        }
        if (!pk_shadow_write(l->memory, general[PK_RDI], &element, step->width_bytes)) return false;
    }
    if (step->repeats) general[PK_RCX] = 0;
    return true;
}

static bool run_gather(struct pk_lookahead *l, const struct pk_x86_step *step) {
    struct pk_cpu *cpu = l->stubs.cpu;
    uint8_t *destination = cpu->vectors[step->destination], *mask = cpu->vectors[step->gather.mask];
    size_t width = step->width_bytes, size = width * step->gather.n_elements;
    for (size_t i = 0; i < step->gather.n_elements; i++) {
        if (!(mask[(i + 1) * width - 1] & 0x80)) continue;
        const uint8_t *index = cpu->vectors[step->gather.index] + i * step->gather.index_bytes;
        struct pk_operand element = step->operand;
        element.constant +=
            element.scale *
            (step->gather.index_bytes == 8 ? pk_load_le64(index) : (uint64_t)(int32_t)pk_load_le32(index));
        if (!pk_shadow_read(l->memory, address_of(cpu, &element), destination + i * width, width))
            return false;
    }
    memset(destination + size, 0, sizeof *cpu->vectors - size);
    memset(mask, 0, sizeof *cpu->vectors);
    return true;
}

static bool take_branch(struct pk_lookahead *l, const struct pk_x86_step *step, uint64_t target) {
    const uint64_t *general = l->stubs.cpu->general;
    // Going by the stack pointer also notices the calls that a longjmp or an exception ends.
    while (l->n_calls && l->calls[l->n_calls - 1].rsp < general[PK_RSP]) l->n_calls--;
    if (step->kind == PK_STEP_CALL) {
        uint64_t return_address = l->rip + step->length;
        if (!push(l, return_address)) return false;
        if (l->n_calls == PK_RECORD_MAX_FRAMES) // the outermost would not be reported
            memmove(l->calls, l->calls + 1, --l->n_calls * sizeof *l->calls);
        l->calls[l->n_calls++] = (struct open_call){return_address, general[PK_RSP], general[PK_RBP]};
    }
    l->rbp_at_branch = general[PK_RBP];
    l->rsp_at_branch = general[PK_RSP];
    l->history[l->n_branches++ % PK_RECORD_MAX_DEPTH] = (struct pk_perf_branch){l->rip, target};
    l->rip = target;
    return true;
}

static bool run_step(struct pk_lookahead *l, const struct pk_x86_step *step) {
    struct pk_cpu *cpu = l->stubs.cpu;
    uint64_t value;
    bool ok = true;
    switch ((enum pk_step_kind)step->kind) {
    case PK_STEP_UNKNOWN:
    case PK_STEP_EXTERNAL: return false;
    case PK_STEP_NOTHING: break;
    case PK_STEP_STUB: ok = run_stub(l, step); break;
    case PK_STEP_LEA:
        value = address_of(cpu, &step->operand);
        cpu->general[step->destination] = step->width_bytes == 4 ? (uint32_t)value : value;
        break;
    case PK_STEP_PUSH: ok = value_of(l, &step->operand, &value) && push(l, value); break;
    case PK_STEP_POP: ok = pop(l, &cpu->general[step->destination]); break;
    case PK_STEP_LEAVE:
        cpu->general[PK_RSP] = cpu->general[PK_RBP];
        ok = pop(l, &cpu->general[PK_RBP]);
        break;
    case PK_STEP_BRANCH:
        if (condition_holds(cpu->flags, step->condition)) return take_branch(l, step, step->operand.constant);
        break;
    case PK_STEP_JUMP:
    case PK_STEP_CALL: return value_of(l, &step->operand, &value) && take_branch(l, step, value);
    case PK_STEP_RETURN:
        if (!pop(l, &value)) return false;
        cpu->general[PK_RSP] += step->operand.constant;
        return take_branch(l, step, value);
    case PK_STEP_MOVS:
    case PK_STEP_STOS: ok = run_string_step(l, step); break;
    case PK_STEP_GATHER: ok = run_gather(l, step); break;
    case PK_STEP_VZEROUPPER:
        for (size_t reg = 0; reg < 16; reg++) memset(cpu->vectors[reg] + 16, 0, sizeof *cpu->vectors - 16);
        break;
    }
    l->rip += step->length;
    return ok;
}

static void run(struct pk_lookahead *l, const struct pk_lookahead_request *request,
                struct pk_lookahead_result *result) {
    size_t n_branches = request->n_skipped + request->depth;
    for (size_t budget = n_branches * MAX_INSTRUCTIONS_PER_BRANCH; budget; budget--) {
        const struct pk_x86_step *step = fetch_step(l, &result->code_changed);
        if (step && step->kind == PK_STEP_UNKNOWN) {
            result->is_blocked = true;
            result->obstacle = pk_disassemble(l->decoder, step->bytes, step->length, l->rip);
        }
        size_t n_before = l->n_branches;
        if (!step || !run_step(l, step)) return;
        // Readers distrust a call stack taken at a function's first instruction, so go past a call.
        bool goes_on = request->call_stack && step->kind == PK_STEP_CALL;
        if (l->n_branches > n_before && l->n_branches >= n_branches && !goes_on) return;
    }
}

static void run_guarded(struct pk_lookahead *l, const struct pk_lookahead_request *request,
                        struct pk_lookahead_result *result) {
    if (sigsetjmp(*l->stubs.on_fault, 0) == 0) run(l, request, result);
}

/* The calls that were seen are certain. Frame pointers give those from before. */
static size_t walk_stack(struct pk_lookahead *l, uint64_t ip) {
    size_t n = 0;
    l->frames[n++] = ip;
    for (size_t i = l->n_calls; i && n < PK_RECORD_MAX_FRAMES; i--)
        l->frames[n++] = l->calls[i - 1].return_address;
    uint64_t rbp = l->n_calls ? l->calls[0].callers_rbp : l->rbp_at_branch;
    return n +
           pk_shadow_walk_frames(l->memory, rbp, l->rsp_at_branch, l->frames + n, PK_RECORD_MAX_FRAMES - n);
}

void pk_look_ahead(struct pk_lookahead *l, const struct pk_lookahead_request *request,
                   struct pk_lookahead_result *result) {
    const struct user_regs_struct *registers = request->registers;
    *result =
        (struct pk_lookahead_result){.sample = {.count = 1, .branches = l->branches, .frames = l->frames}};
    pk_shadow_start(l->memory, request->tid);
    l->sample_number++;
    l->n_branches = l->n_calls = 0;
    l->rip = registers->rip;
    l->rbp_at_branch = registers->rbp;
    l->rsp_at_branch = registers->rsp;

    bool can_follow = registers->cs == CODE_SEGMENT_64_BIT && !(registers->eflags & DIRECTION);
    if (can_follow && pk_stubs_enter(&l->stubs, request->tid, registers)) {
        run_guarded(l, request, result);
        pk_stubs_leave(&l->stubs);
    }
    struct pk_perf_sample *sample = &result->sample;
    sample->n_branches = PK_MIN(l->n_branches, request->depth);
    for (size_t i = 0; i < sample->n_branches; i++)
        l->branches[i] = l->history[(l->n_branches - 1 - i) % PK_RECORD_MAX_DEPTH];
    sample->ip = sample->n_branches ? l->branches[0].to : registers->rip;
    if (request->call_stack) sample->n_frames = walk_stack(l, sample->ip);
}
