/* The encodings are those of Intel's Software Developer's Manual, volume 2; XSAVE's layout is in volume 1. */
#include "record/stubs.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/num.h"

enum {
    CODE_BYTES = 16 << 20,
    SIGNAL_STACK_BYTES = 128 << 10,
    XSAVE_BYTES = 4096, // past all vector registers
    XSAVE_XMM_OFFSET = 160,
    ARITHMETIC_FLAGS = 0x8d5,
    CALLEE_SAVED = 1 << PK_RBX | 1 << PK_RBP | 0xf000,
};

static const int faults[] = {SIGSEGV, SIGILL, SIGFPE};

/* The handler of faults finds this as the stack that it runs on. */
struct pk_stub_memory {
    uint8_t signal_stack[SIGNAL_STACK_BYTES];
    sigjmp_buf on_fault;
    stack_t old_stack;
    struct sigaction old_actions[PK_COUNT_OF(faults)];
    struct pk_cpu cpu;
    _Alignas(4096) uint8_t code[CODE_BYTES]; // on pages of its own: stores near code are slow
};

static void handle_fault(int number, siginfo_t *info, void *context) {
    stack_t stack;
    sigaltstack(NULL, &stack);
    struct pk_stub_memory *memory = stack.ss_sp;
    uintptr_t place = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (info->si_code > 0 && place - (uintptr_t)memory->code < CODE_BYTES) siglongjmp(memory->on_fault, 1);
    // Not a stub's: let it happen again, as if there were no handler.
    for (size_t i = 0; i < PK_COUNT_OF(faults); i++) sigaction(faults[i], &memory->old_actions[i], NULL);
    if (info->si_code <= 0) raise(number);
}

static uint32_t xsave_offset(unsigned component) {
    unsigned size = 0, offset = 0, ecx, edx;
    __get_cpuid_count(0xd, component, &size, &offset, &ecx, &edx);
    return offset + size <= XSAVE_BYTES ? offset : 0;
}

bool pk_stubs_open(struct pk_stubs *stubs, struct pk_error *err) {
    struct pk_stub_memory *memory =
        mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return pk_fail_nomem(err);
    // NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): stubs are added between the runs of others
    if (mprotect(memory->code, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) {
        munmap(memory, sizeof *memory);
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "the system forbids executable memory (SELinux's execmem, or systemd's "
                       "MemoryDenyWriteExecute); allow it, or use --method=timer");
    }
    *stubs = (struct pk_stubs){
        .cpu = &memory->cpu,
        .on_fault = &memory->on_fault,
        .code = memory->code,
        .next = memory->code,
        .end = memory->code + CODE_BYTES,
        .memory = memory,
        .host_mxcsr = __builtin_ia32_stmxcsr(),
    };
    if (__builtin_cpu_supports("avx")) stubs->ymm_offset = xsave_offset(2);
    if (__builtin_cpu_supports("avx512bw")) {
        stubs->masks_offset = xsave_offset(5);
        stubs->zmm_offset = xsave_offset(6);
        stubs->high_zmm_offset = xsave_offset(7);
    }
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES}, &memory->old_stack);
    const struct sigaction action = {.sa_sigaction = handle_fault,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < PK_COUNT_OF(faults); i++) sigaction(faults[i], &action, &memory->old_actions[i]);
    return true;
}

void pk_stubs_close(struct pk_stubs *stubs) {
    struct pk_stub_memory *memory = stubs->memory;
    if (!memory) return;
    for (size_t i = 0; i < PK_COUNT_OF(faults); i++) sigaction(faults[i], &memory->old_actions[i], NULL);
    sigaltstack(&memory->old_stack, NULL);
    munmap(memory, sizeof *memory);
    stubs->memory = NULL;
}

void pk_stubs_clear(struct pk_stubs *stubs) {
    stubs->next = stubs->code;
}

static void emit_bytes(struct pk_stubs *stubs, const uint8_t *bytes, size_t size) {
    memcpy(stubs->next, bytes, size);
    stubs->next += size;
}

#define EMIT(stubs, ...)                                                                                     \
    emit_bytes(stubs, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Ends an instruction with the operands "register, [rip + distance to place]". */
static void emit_operands(struct pk_stubs *stubs, unsigned reg, const void *place) {
    EMIT(stubs, (reg & 7) << 3 | 5, 0, 0, 0, 0);
    pk_store_le32(stubs->next - 4, (uint32_t)((uintptr_t)place - (uintptr_t)stubs->next));
}

enum direction {
    LOAD,
    STORE
};

static void emit_general_move(struct pk_stubs *stubs, enum direction direction, unsigned reg,
                              uint64_t *place) {
    EMIT(stubs, reg & 8 ? 0x4c : 0x48, direction == LOAD ? 0x8b : 0x89); // mov
    emit_operands(stubs, reg, place);
}

/* VEX and EVEX hold the high bits of a register's number inverted. */
static void emit_vector_move(struct pk_stubs *stubs, enum direction direction, unsigned reg, bool is_vex) {
    uint8_t opcode = direction == LOAD ? 0x10 : 0x11; // movups
    if (!is_vex)
        EMIT(stubs, reg & 8 ? 0x44 : 0x40, 0x0f, opcode);
    else if (!stubs->zmm_offset)
        EMIT(stubs, 0xc5, reg & 8 ? 0x7c : 0xfc, opcode);
    else
        EMIT(stubs, 0x62, 0x61 | (reg & 8 ? 0 : 0x80) | (reg & 16 ? 0 : 0x10), 0x7c, 0x48, opcode);
    emit_operands(stubs, reg, stubs->cpu->vectors[reg]);
}

/* None of these moves changes the flags or uses the stack. */
static void emit_moves(struct pk_stubs *stubs, enum direction direction, const struct pk_stub_plan *plan) {
    struct pk_cpu *cpu = stubs->cpu;
    for (unsigned reg = 0; reg < PK_N_GENERAL; reg++)
        if (plan->general >> reg & 1) emit_general_move(stubs, direction, reg, &cpu->general[reg]);
    for (unsigned reg = 0; reg < PK_COUNT_OF(cpu->vectors); reg++)
        if (plan->vectors >> reg & 1) emit_vector_move(stubs, direction, reg, plan->is_vex);
    for (unsigned reg = 0; reg < PK_COUNT_OF(cpu->masks); reg++) {
        if (!(plan->masks >> reg & 1)) continue;
        EMIT(stubs, 0xc4, 0xe1, 0xf8, direction == LOAD ? 0x90 : 0x91); // kmovq
        emit_operands(stubs, reg, &cpu->masks[reg]);
    }
    if (plan->uses_x87) {
        EMIT(stubs, 0xdd); // frstor, or fnsave, which also leaves the unit empty, as the caller expects it
        emit_operands(stubs, direction == LOAD ? 4 : 6, cpu->x87);
    }
}

static void emit_prologue(struct pk_stubs *stubs, const struct pk_stub_plan *plan) {
    for (unsigned reg = 0; reg < PK_N_GENERAL; reg++)
        if ((plan->general & CALLEE_SAVED) >> reg & 1) EMIT(stubs, 0x40 | reg >> 3, 0x50 | (reg & 7)); // push
    if (plan->uses_flags) {
        EMIT(stubs, 0xff); // push
        emit_operands(stubs, 6, &stubs->cpu->flags);
        EMIT(stubs, 0x9d); // popfq
    }
    if (plan->general >> PK_RSP & 1) emit_general_move(stubs, STORE, PK_RSP, &stubs->cpu->host_rsp);
}

static void emit_epilogue(struct pk_stubs *stubs, const struct pk_stub_plan *plan) {
    if (plan->general >> PK_RSP & 1) emit_general_move(stubs, LOAD, PK_RSP, &stubs->cpu->host_rsp);
    if (plan->uses_flags) {
        EMIT(stubs, 0x9c, 0x8f); // pushfq; pop
        emit_operands(stubs, 0, &stubs->cpu->flags);
    }
    for (unsigned reg = PK_N_GENERAL; reg--;)
        if ((plan->general & CALLEE_SAVED) >> reg & 1) EMIT(stubs, 0x40 | reg >> 3, 0x58 | (reg & 7)); // pop
    if (plan->is_vex && plan->vectors) EMIT(stubs, 0xc5, 0xf8, 0x77); // vzeroupper
    EMIT(stubs, 0xc3);                                                // ret
}

pk_stub_fn *pk_stubs_add(struct pk_stubs *stubs, const struct pk_stub_plan *plan) {
    uint8_t *start = stubs->next;
    emit_prologue(stubs, plan);
    emit_moves(stubs, LOAD, plan);
    uint8_t *instruction = stubs->next;
    emit_bytes(stubs, plan->bytes, plan->size);
    if (plan->displacement_at)
        pk_store_le32(instruction + plan->displacement_at,
                      (uint32_t)((uintptr_t)stubs->cpu->operand - (uintptr_t)stubs->next));
    emit_moves(stubs, STORE, plan);
    emit_epilogue(stubs, plan);
    return (pk_stub_fn *)(uintptr_t)start;
}

static void copy_vectors(struct pk_stubs *stubs, const uint8_t *xsave) {
    struct pk_cpu *cpu = stubs->cpu;
    for (size_t reg = 0; reg < 16; reg++) {
        memcpy(cpu->vectors[reg], xsave + XSAVE_XMM_OFFSET + 16 * reg, 16);
        if (stubs->ymm_offset) memcpy(cpu->vectors[reg] + 16, xsave + stubs->ymm_offset + 16 * reg, 16);
        if (stubs->zmm_offset) memcpy(cpu->vectors[reg] + 32, xsave + stubs->zmm_offset + 32 * reg, 32);
    }
    if (stubs->high_zmm_offset)
        memcpy(cpu->vectors[16], xsave + stubs->high_zmm_offset, sizeof cpu->vectors / 2);
    if (stubs->masks_offset) memcpy(cpu->masks, xsave + stubs->masks_offset, sizeof cpu->masks);
}

bool pk_stubs_enter(struct pk_stubs *stubs, int tid, const struct user_regs_struct *registers) {
    _Alignas(64) uint8_t xsave[XSAVE_BYTES];
    struct iovec state = {xsave, sizeof xsave};
    if (ptrace(PTRACE_GETREGSET, tid, stubs->ymm_offset ? NT_X86_XSTATE : NT_FPREGSET, &state) != 0)
        return false;
    copy_vectors(stubs, xsave);

    struct pk_cpu *cpu = stubs->cpu;
    const struct user_regs_struct *r = registers;
    const uint64_t general[PK_N_GENERAL] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                                            r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    memcpy(cpu->general, general, sizeof general);
    cpu->flags = r->eflags & ARITHMETIC_FLAGS;
    cpu->fs_base = r->fs_base;
    cpu->gs_base = r->gs_base;
    // The processor converts the x87 state from one layout to the other, and keeps MXCSR on the way.
    __asm__ volatile("fxrstor64 %1; fnsave %0"
                     : "=m"(cpu->x87)
                     : "m"(xsave)
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                       "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    return true;
}

void pk_stubs_leave(const struct pk_stubs *stubs) {
    __builtin_ia32_ldmxcsr(stubs->host_mxcsr);
}
