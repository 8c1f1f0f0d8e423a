/* An interpreter of .eh_frame, as the Linux Standard Base and section 6.4 of DWARF 5 describe it. The
 * system's unwinder is in libgcc_s, which a C program does not load, and it does not tell where a return
 * address lies.
 *
 * Each function has an FDE, which continues the program of a shared CIE. Running both up to an address gives
 * a rule for the canonical frame address (CFA) there, and one for each register of the caller. */
#include "unwind.h"

#if defined(__x86_64__) && defined(__LP64__)

#include "../process/sandbox.h"

/* DWARF's numbers. */
enum {
    RBX = 3,
    RBP = 6,
    RSP = 7,
    RETURN_ADDRESS = 16,
    N_REGISTERS
};

static uint64_t read_unsigned(const uint8_t **at) {
    uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        if (shift < 64) value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) return value;
    }
}

static int64_t read_signed(const uint8_t **at) {
    const uint8_t *start = *at;
    uint64_t value = read_unsigned(at);
    size_t n_bits = 7 * (size_t)(*at - start);
    if (n_bits < 64 && ((*at)[-1] & 0x40)) value |= UINT64_MAX << n_bits;
    return (int64_t)value;
}

static uint64_t read_fixed(const uint8_t **at, size_t size) {
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

/* Of a pointer with a DW_EH_PE encoding; compilers use only the 4-byte and 8-byte ones. */
static size_t pointer_size(uint8_t encoding) {
    return (encoding & 7) == 3 ? 4 : 8;
}

/* glibc 2.35 and later can find a module without the loader's lock, which a forked child may find held. */
struct found_object {
    uint64_t flags;
    void *start, *end, *link_map;
    const uint8_t *table;
    uint64_t reserved[8];
};
extern int find_object(void *address, struct found_object *found) __asm__("_dl_find_object")
    __attribute__((weak, visibility("default")));

static int search_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct found_object *found = context;
    if (!pk_rt_has_address(module, (uintptr_t)found->start)) return 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        if (header->p_type == PT_GNU_EH_FRAME)
            found->table = (const uint8_t *)(module->dlpi_addr + header->p_vaddr);
    }
    return 1;
}

/* The .eh_frame_hdr of the module that has the address, or NULL. */
static const uint8_t *find_table(uintptr_t address) {
    struct found_object found = {.start = (void *)address};
    if (find_object) return find_object((void *)address, &found) == 0 ? found.table : NULL;
    dl_iterate_phdr(search_module, &found);
    return found.table;
}

struct function {
    const uint8_t *start, *end;
    const uint8_t *common_program, *common_end, *program, *program_end;
    uint64_t code_unit;
    int64_t data_unit;
    uint8_t pointer_encoding;
    bool is_signal_frame; /* its caller was interrupted, and made no call */
};

static bool read_cie(const uint8_t *cie, struct function *function) {
    function->common_end = cie + 4 + pk_rt_load32(cie);
    const char *augmentation = (const char *)cie + 9;
    if (augmentation[0] != 'z') return false;
    const uint8_t *at = cie + 9;
    while (*at++) continue;
    function->code_unit = read_unsigned(&at);
    function->data_unit = read_signed(&at);
    if (read_unsigned(&at) != RETURN_ADDRESS) return false;
    uint64_t augmentation_size = read_unsigned(&at);
    function->common_program = at + augmentation_size;
    for (const char *letter = augmentation + 1; *letter; letter++) {
        switch (*letter) {
        case 'R': function->pointer_encoding = *at++; break;
        case 'P': at += 1 + pointer_size(*at); break;
        case 'L': at++; break;
        case 'S': function->is_signal_frame = true; break;
        default: return false;
        }
    }
    return true;
}

static bool find_function(uintptr_t address, struct function *function) {
    // Version 1; then a 4-byte pointer, a 4-byte count, and sorted pairs of 4-byte offsets from the table.
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const uint8_t *table = find_table(address);
    if (!table || pk_rt_load32(table) != pk_rt_load32(usual_encodings)) return false;
    const struct {
        int32_t start, fde;
    } *entries = (const void *)(table + 12);
    size_t low = 0, high = pk_rt_load32(table + 8);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((uintptr_t)(table + entries[middle].start) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0) return false;

    const uint8_t *fde = table + entries[low - 1].fde;
    *function = (struct function){.start = table + entries[low - 1].start};
    if (!read_cie(fde + 4 - pk_rt_load32(fde + 4), function)) return false;
    size_t size = pointer_size(function->pointer_encoding);
    const uint8_t *at = fde + 8 + size;
    function->end = function->start + read_fixed(&at, size);
    uint64_t augmentation_size = read_unsigned(&at);
    function->program = at + augmentation_size;
    function->program_end = fde + 4 + pk_rt_load32(fde);
    return address < (uintptr_t)function->end;
}

struct rule {
    enum {
        UNCHANGED,
        UNDEFINED,
        STORED_AT_CFA_PLUS,
        STORED_AT_EXPRESSION,
        REGISTER_PLUS,
        EXPRESSION
    } kind;
    unsigned number;  /* of the register */
    intptr_t operand; /* the offset, or the expression's address */
};

struct rules {
    struct rule cfa, registers[N_REGISTERS + 1]; /* the last takes those of all other registers */
};

enum {
    MOST_REMEMBERED = 2 /* compilers use 1, and this may run on a small stack for signals */
};

struct machine {
    const struct function *function;
    uintptr_t address;
    struct rules now, initial, remembered[MOST_REMEMBERED];
    size_t n_remembered;
};

static struct rule *rule_for(struct machine *machine, uint64_t number) {
    return &machine->now.registers[pk_rt_min(number, N_REGISTERS)];
}

static void restore_rule(struct machine *machine, uint64_t number) {
    *rule_for(machine, number) = machine->initial.registers[pk_rt_min(number, N_REGISTERS)];
}

static intptr_t skip_expression(const uint8_t **at) {
    const uint8_t *expression = *at;
    uint64_t size = read_unsigned(at);
    *at += size;
    return (intptr_t)expression;
}

/* The instructions whose first operand is the register that gets a new rule. */
static bool set_rule(struct machine *machine, uint8_t code, const uint8_t **at) {
    struct rule *rule = rule_for(machine, read_unsigned(at));
    int64_t unit = machine->function->data_unit;
    switch (code) {
    case 0x05: *rule = (struct rule){STORED_AT_CFA_PLUS, 0, (int64_t)read_unsigned(at) * unit}; return true;
    case 0x07: *rule = (struct rule){UNDEFINED, 0, 0}; return true;
    case 0x08: *rule = (struct rule){UNCHANGED, 0, 0}; return true;
    case 0x09: *rule = (struct rule){REGISTER_PLUS, (unsigned)read_unsigned(at), 0}; return true;
    case 0x10: *rule = (struct rule){STORED_AT_EXPRESSION, 0, skip_expression(at)}; return true;
    case 0x11: *rule = (struct rule){STORED_AT_CFA_PLUS, 0, read_signed(at) * unit}; return true;
    case 0x16: *rule = (struct rule){EXPRESSION, 0, skip_expression(at)}; return true;
    default: return false;
    }
}

static bool execute(struct machine *machine, const uint8_t **at) {
    uint8_t code = *(*at)++, operand = code & 0x3f;
    uint64_t code_unit = machine->function->code_unit;
    struct rule *cfa = &machine->now.cfa;
    switch (code >= 0x40 ? code & 0xc0 : code) {
    case 0x00: break; // nop
    case 0x40: machine->address += operand * code_unit; break;
    case 0x02: machine->address += read_fixed(at, 1) * code_unit; break;
    case 0x03: machine->address += read_fixed(at, 2) * code_unit; break;
    case 0x04: machine->address += read_fixed(at, 4) * code_unit; break;
    case 0x80: // offset
        *rule_for(machine, operand) =
            (struct rule){STORED_AT_CFA_PLUS, 0, (int64_t)read_unsigned(at) * machine->function->data_unit};
        break;
    case 0xc0: restore_rule(machine, operand); break;
    case 0x06: restore_rule(machine, read_unsigned(at)); break;
    case 0x0a: // remember_state
        if (machine->n_remembered == MOST_REMEMBERED) return false;
        machine->remembered[machine->n_remembered++] = machine->now;
        break;
    case 0x0b: // restore_state
        if (!machine->n_remembered) return false;
        machine->now = machine->remembered[--machine->n_remembered];
        break;
    case 0x0c: // def_cfa
        *cfa = (struct rule){REGISTER_PLUS, (unsigned)read_unsigned(at), 0};
        cfa->operand = (intptr_t)read_unsigned(at);
        break;
    case 0x0d: cfa->number = (unsigned)read_unsigned(at); break;
    case 0x0e: cfa->operand = (intptr_t)read_unsigned(at); break;
    case 0x0f: *cfa = (struct rule){EXPRESSION, 0, skip_expression(at)}; break;
    case 0x2e: read_unsigned(at); break; // GNU_args_size
    default: return set_rule(machine, code, at);
    }
    return true;
}

static bool find_rules(struct machine *machine, const struct function *function, uintptr_t address) {
    machine->function = function;
    machine->address = (uintptr_t)function->start;
    machine->now = (struct rules){0};
    machine->n_remembered = 0;
    for (const uint8_t *at = function->common_program; at < function->common_end;)
        if (!execute(machine, &at)) return false;
    machine->initial = machine->now;
    for (const uint8_t *at = function->program; at < function->program_end && machine->address <= address;)
        if (!execute(machine, &at)) return false;
    return true;
}

struct registers {
    uintptr_t values[N_REGISTERS];
    uint32_t known; /* a bit for each */
};

static bool get_register(const struct registers *registers, unsigned number, uintptr_t *value) {
    if (number >= N_REGISTERS || !(registers->known >> number & 1)) return false;
    *value = registers->values[number];
    return true;
}

PK_RT_HOT static uintptr_t readable_page; /* during a walk */

/* Unwind tables know nothing of a stack that was switched by hand, and may then lead anywhere. */
static bool read_word(uintptr_t address, uintptr_t *value) {
    if (!address || address % sizeof *value) return false;
    uintptr_t page = address & ~(pk_rt_page_size() - 1);
    if (page != readable_page && !pk_rt_sandbox_is_announced() && pk_rt_sys_would_fault((void *)address))
        return false;
    readable_page = page;
    *value = *(const uintptr_t *)address;
    return true;
}

struct operands {
    uintptr_t values[4];
    size_t depth;
};

static bool push(struct operands *stack, uintptr_t value) {
    if (stack->depth == sizeof stack->values / sizeof *stack->values) return false;
    stack->values[stack->depth++] = value;
    return true;
}

/* Has the operations of signal frames, of gcc's realigned stacks, and of the stubs in frames.c. */
static bool operate(struct operands *stack, const uint8_t **at, const struct registers *registers) {
    enum {
        DEREF = 0x06,
        CONST1S = 0x09,
        AND = 0x1a,
        PLUS = 0x22,
        PLUS_UCONST = 0x23,
        BREG0 = 0x70
    };
    uint8_t code = *(*at)++;
    uintptr_t value;
    if (code == CONST1S) return push(stack, (uintptr_t)(int8_t)*(*at)++);
    if (get_register(registers, (unsigned)(code - BREG0), &value))
        return push(stack, value + (uintptr_t)read_signed(at));
    if (!stack->depth) return false;
    value = stack->values[--stack->depth];
    if (code == DEREF) return read_word(value, &value) && push(stack, value);
    if (code == PLUS_UCONST) return push(stack, value + read_unsigned(at));
    if (!stack->depth || (code != AND && code != PLUS)) return false;
    uintptr_t other = stack->values[--stack->depth];
    return push(stack, code == AND ? value & other : value + other);
}

static bool evaluate(const uint8_t *at, const struct registers *registers, uintptr_t *result) {
    uint64_t size = read_unsigned(&at);
    struct operands stack = {0};
    for (const uint8_t *end = at + size; at < end;)
        if (!operate(&stack, &at, registers)) return false;
    if (!stack.depth) return false;
    *result = stack.values[stack.depth - 1];
    return true;
}

/* Sets `*slot` too if the value comes from memory. */
static bool apply(struct rule rule, const struct registers *registers, uintptr_t cfa, uintptr_t *value,
                  uintptr_t **slot) {
    uintptr_t address = cfa + (uintptr_t)rule.operand;
    switch (rule.kind) {
    case REGISTER_PLUS:
        if (!get_register(registers, rule.number, value)) return false;
        *value += (uintptr_t)rule.operand;
        return true;
    case EXPRESSION: return evaluate((const uint8_t *)rule.operand, registers, value);
    case STORED_AT_EXPRESSION:
        if (!evaluate((const uint8_t *)rule.operand, registers, &address)) return false;
        break;
    case STORED_AT_CFA_PLUS: break;
    default: return false;
    }
    *slot = (uintptr_t *)address;
    return read_word(address, value);
}

/* Turns a frame's registers into its caller's. */
static bool step_out(const struct rules *rules, struct registers *registers, uintptr_t **return_slot) {
    uintptr_t cfa, *slot = NULL;
    if (!apply(rules->cfa, registers, 0, &cfa, &slot)) return false;
    struct registers caller = *registers;
    caller.values[RSP] = cfa;
    for (unsigned number = 0; number < N_REGISTERS; number++) {
        slot = NULL;
        if (rules->registers[number].kind == UNCHANGED && number != RETURN_ADDRESS) continue;
        bool is_known = apply(rules->registers[number], registers, cfa, &caller.values[number], &slot);
        caller.known = (caller.known & ~(1U << number)) | (uint32_t)is_known << number;
    }
    *return_slot = slot; // the return address comes last
    *registers = caller;
    return caller.known >> RETURN_ADDRESS & 1;
}

__attribute__((noinline)) bool pk_rt_unwind(void (*visit)(const struct pk_rt_frame *frame)) {
    enum {
        MOST_FRAMES = 1 << 20
    };
    struct machine machine;
    struct registers registers = {.known = 1 << RBX | 1 << RBP | 1 << RSP | 1 << RETURN_ADDRESS};
    __asm__ volatile("mov %%rbx, %0\n mov %%rbp, %1\n mov %%rsp, %2\n lea 0(%%rip), %%rax\n mov %%rax, %3"
                     : "=m"(registers.values[RBX]), "=m"(registers.values[RBP]), "=m"(registers.values[RSP]),
                       "=m"(registers.values[RETURN_ADDRESS])
                     :
                     : "rax");
    readable_page = 0;
    uintptr_t *return_slot = NULL;
    bool made_call = false;
    for (size_t depth = 0; depth < MOST_FRAMES; depth++) {
        uintptr_t address = registers.values[RETURN_ADDRESS];
        uintptr_t inside = made_call ? address - 1 : address; // a call may be a function's last instruction
        struct function function;
        if (!find_function(inside, &function) || !find_rules(&machine, &function, inside)) return false;
        visit(&(struct pk_rt_frame){.address = address,
                                    .return_slot = made_call ? return_slot : NULL,
                                    .function = function.start,
                                    .function_end = function.end,
                                    .is_interrupted = depth > 0 && !made_call});
        if (machine.now.registers[RETURN_ADDRESS].kind == UNDEFINED) return true;
        if (!step_out(&machine.now, &registers, &return_slot)) return false;
        if (!registers.values[RETURN_ADDRESS]) return true;
        made_call = !function.is_signal_frame;
    }
    return false;
}

#else

bool pk_rt_unwind(void (*visit)(const struct pk_rt_frame *frame)) {
    (void)visit;
    return false;
}

#endif
