/* A filter is a program in classic BPF, as the kernel's Documentation/networking/filter.rst and seccomp(2)
 * describe it. The runtime keeps a copy of each, and runs it as the kernel would. The copy is taken before
 * the kernel has checked it. */
#include "filter.h"

#ifdef PK_RT_SEES_CALLS

#include <linux/audit.h>
#include <linux/seccomp.h>

#ifdef __x86_64__
#define THIS_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define THIS_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

struct machine {
    const struct seccomp_data *call;
    uint32_t accumulator, index, memory[BPF_MEMWORDS];
};

static bool load(const struct machine *machine, struct sock_filter step, uint32_t *value) {
    switch (BPF_MODE(step.code)) {
    case BPF_IMM: *value = step.k; return true;
    case BPF_LEN: *value = sizeof *machine->call; return true;
    case BPF_MEM: *value = machine->memory[step.k % BPF_MEMWORDS]; return true;
    case BPF_ABS:
        if (step.k > sizeof *machine->call - sizeof *value) return false;
        *value = pk_rt_load32((const uint8_t *)machine->call + step.k);
        return true;
    default: return false;
    }
}

static uint32_t operand_of(const struct machine *machine, struct sock_filter step) {
    return BPF_SRC(step.code) == BPF_X ? machine->index : step.k;
}

static bool compute(struct machine *machine, struct sock_filter step) {
    uint32_t operand = operand_of(machine, step), *result = &machine->accumulator;
    switch (BPF_OP(step.code)) {
    case BPF_ADD: *result += operand; return true;
    case BPF_SUB: *result -= operand; return true;
    case BPF_MUL: *result *= operand; return true;
    case BPF_AND: *result &= operand; return true;
    case BPF_OR: *result |= operand; return true;
    case BPF_XOR: *result ^= operand; return true;
    case BPF_LSH: *result <<= operand % 32; return true;
    case BPF_RSH: *result >>= operand % 32; return true;
    case BPF_NEG: *result = -*result; return true;
    case BPF_DIV:
        if (operand) *result /= operand;
        return operand != 0;
    default: return false;
    }
}

/* Any step but a jump or a return. */
static bool execute(struct machine *machine, struct sock_filter step) {
    switch (BPF_CLASS(step.code)) {
    case BPF_LD: return load(machine, step, &machine->accumulator);
    case BPF_LDX: return load(machine, step, &machine->index);
    case BPF_ST: machine->memory[step.k % BPF_MEMWORDS] = machine->accumulator; return true;
    case BPF_STX: machine->memory[step.k % BPF_MEMWORDS] = machine->index; return true;
    case BPF_ALU: return compute(machine, step);
    default:
        if (BPF_MISCOP(step.code) == BPF_TAX)
            machine->index = machine->accumulator;
        else
            machine->accumulator = machine->index;
        return true;
    }
}

static uint32_t steps_to_skip(const struct machine *machine, struct sock_filter jump) {
    uint32_t value = machine->accumulator, operand = operand_of(machine, jump);
    switch (BPF_OP(jump.code)) {
    case BPF_JA: return jump.k;
    case BPF_JEQ: return value == operand ? jump.jt : jump.jf;
    case BPF_JGT: return value > operand ? jump.jt : jump.jf;
    case BPF_JGE: return value >= operand ? jump.jt : jump.jf;
    default: return value & operand ? jump.jt : jump.jf;
    }
}

bool pk_rt_filter_allows(const struct sock_fprog *filter, const struct pk_rt_call *call) {
    struct seccomp_data data = {.nr = (int)call->number,
                                .arch = THIS_ARCHITECTURE,
                                .instruction_pointer = (uintptr_t)pk_rt_sys_call_kernel};
    memcpy(data.args, call->words, sizeof data.args);
    struct machine machine = {.call = &data};
    for (size_t at = 0; at < filter->len; at++) {
        struct sock_filter step = filter->filter[at];
        if (BPF_CLASS(step.code) == BPF_RET) {
            uint32_t verdict = BPF_RVAL(step.code) == BPF_A ? machine.accumulator : step.k;
            uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
            return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
        }
        if (BPF_CLASS(step.code) == BPF_JMP)
            at += steps_to_skip(&machine, step);
        else if (!execute(&machine, step))
            return false;
    }
    return false;
}

enum {
    MOST_FILTERS = 256,
    MOST_STEPS = 32768 // as many as the kernel allows a thread
};

struct pk_rt_filters {
    size_t n_filters, n_steps;
    struct sock_fprog filters[MOST_FILTERS];
    struct sock_filter steps[MOST_STEPS];
};

bool pk_rt_filters_add(struct pk_rt_process *process, const struct sock_fprog *filter) {
    struct pk_rt_filters *all = process->filters ? process->filters : pk_rt_pages_new(sizeof *all);
    if (!all) return false;
    __atomic_store_n(&process->filters, all, __ATOMIC_RELEASE);
    if (all->n_filters == MOST_FILTERS || all->n_steps + filter->len > MOST_STEPS) return false;
    struct sock_filter *copy = &all->steps[all->n_steps];
    memcpy(copy, filter->filter, filter->len * sizeof *copy);
    all->n_steps += filter->len;
    all->filters[all->n_filters] = (struct sock_fprog){filter->len, copy};
    __atomic_store_n(&all->n_filters, all->n_filters + 1, __ATOMIC_RELEASE);
    return true;
}

bool pk_rt_filters_allow(const struct pk_rt_call *call) {
    const struct pk_rt_process *process = pk_rt_process_find();
    const struct pk_rt_filters *all = process ? __atomic_load_n(&process->filters, __ATOMIC_ACQUIRE) : NULL;
    size_t n_filters = all ? __atomic_load_n(&all->n_filters, __ATOMIC_ACQUIRE) : 0;
    for (size_t i = 0; i < n_filters; i++)
        if (!pk_rt_filter_allows(&all->filters[i], call)) return false;
    return true;
}

#endif
