#include "program/code.h"

/* Keeps the distances from the base clear of PK_OUTSIDE_CODE. */
#define BASE_MARGIN 16

static int compare_by_falling_size(const void *a, const void *b) {
    const struct pk_code_section *x = a, *y = b;
    return x->size != y->size ? PK_ORDER(y->size, x->size) : PK_ORDER(x->start, y->start);
}

static bool add_section(struct pk_code *code, struct pk_object *object, const struct pk_section *header,
                        struct pk_error *err) {
    struct pk_str bytes;
    if (!pk_object_section_data(object, header, &bytes, err)) return false;
    if (bytes.len == 0) return true;
    if (header->address <= PK_OUTSIDE_CODE || bytes.len > UINT64_MAX - header->address)
        return pk_fail(err, PK_ERR_FOREIGN, "%s: the code of %s has no place in memory; is the file linked?",
                       object->path, pk_excerpt(pk_str_of(header->name)).text);
    if (!pk_vec_reserve(&code->sections, 1)) return pk_fail_nomem(err);
    /* Only the pages of sampled code are ever touched. */
    uint8_t *marks = calloc(bytes.len, 1);
    if (!marks) return pk_fail_nomem(err);
    code->sections.items[code->sections.count++] =
        (struct pk_code_section){header->name, header->address, bytes.len, (const uint8_t *)bytes.ptr, marks};
    return true;
}

static bool set_base(struct pk_code *code, const char *path, struct pk_error *err) {
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < code->sections.count; i++) {
        const struct pk_code_section *section = &code->sections.items[i];
        low = PK_MIN(low, section->start);
        high = PK_MAX(high, section->start + section->size);
    }
    code->base = low - BASE_MARGIN;
    if (high - code->base > UINT32_MAX)
        return pk_fail(err, PK_ERR_LIMIT, "%s: the code is spread over more than 4 GiB of addresses", path);
    return true;
}

bool pk_code_open(struct pk_code *code, struct pk_object *object, struct pk_error *err) {
    code->decoder = pk_decoder_open(object->architecture, err);
    if (!code->decoder) return pk_fail_in(err, object->path);
    code->is_x86 = object->architecture != PK_ARCH_AARCH64;
    for (size_t i = 0; i < object->n_sections; i++) {
        const struct pk_section *header = &object->sections[i];
        if (!header->is_code || !header->is_loaded || header->role == PK_SECTION_CALL_STUBS) continue;
        if (!add_section(code, object, header, err)) return false;
    }
    if (code->sections.count == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: holds no code; if it is a debug file, name it as such beside the program",
                       object->path);
    qsort(code->sections.items, code->sections.count, sizeof *code->sections.items, compare_by_falling_size);
    if (!pk_sort_keyed(code->starts.items, code->starts.count)) return pk_fail_nomem(err);
    return set_base(code, object->path, err);
}

void pk_code_deinit(struct pk_code *code) {
    for (size_t i = 0; i < code->sections.count; i++) free(code->sections.items[i].marks);
    pk_vec_deinit(&code->sections);
    pk_vec_deinit(&code->starts);
    pk_decoder_close(code->decoder);
}

static void mark_instructions(const struct pk_code *code, const struct pk_code_section *section, size_t at,
                              size_t end) {
    while (at < end) {
        struct pk_instruction instruction = {.length = 1};
        if (!pk_code_is_lone_prefix(code, section->bytes + at))
            instruction =
                pk_decode(code->decoder, section->bytes + at, section->size - at, section->start + at);
        bool is_valid = instruction.flow != PK_FLOW_INVALID;
        memset(section->marks + at, is_valid ? PK_MARK_INTERIOR : PK_MARK_NO_CODE,
               PK_MIN(instruction.length, end - at));
        if (is_valid) section->marks[at] = (uint8_t)((instruction.flow + 1) << 4 | instruction.length);
        at += instruction.length;
    }
}

void pk_code_decode_around(const struct pk_code *code, const struct pk_code_section *section,
                           uint64_t address) {
    const struct pk_keyed *starts = code->starts.items;
    size_t next = pk_keyed_seek(starts, code->starts.count, address + 1), end = section->size;
    if (next < code->starts.count) end = PK_MIN(end, starts[next].key - section->start);
    if (next > 0 && starts[next - 1].key >= section->start)
        mark_instructions(code, section, starts[next - 1].key - section->start, end);
    else
        memset(section->marks, PK_MARK_NO_CODE, end);
}

static uint64_t next_section_start(const struct pk_code *code, uint64_t address) {
    uint64_t next = UINT64_MAX;
    for (size_t i = 0; i < code->sections.count; i++)
        if (code->sections.items[i].start > address) next = PK_MIN(next, code->sections.items[i].start);
    return next;
}

uint64_t pk_code_seek(const struct pk_code *code, uint64_t from, uint64_t end) {
    while (from < end) {
        uint8_t mark = pk_code_mark(code, from);
        if (mark >= PK_MARK_FIRST_INSTRUCTION) return from;
        bool is_in_gap = mark == PK_MARK_NO_CODE && !pk_code_section_at(code, from);
        from = is_in_gap ? next_section_start(code, from) : from + 1;
    }
    return end;
}

uint64_t pk_code_previous(const struct pk_code *code, uint64_t address) {
    uint8_t mark;
    while ((mark = pk_code_mark(code, --address)) == PK_MARK_INTERIOR) continue;
    return mark == PK_MARK_NO_CODE ? PK_OUTSIDE_CODE : address;
}

uint64_t pk_code_call_before(const struct pk_code *code, uint64_t address) {
    uint64_t previous = pk_code_previous(code, address);
    return pk_flow_is_call(pk_code_flow(code, previous)) ? previous : PK_OUTSIDE_CODE;
}

bool pk_code_falls_through(const struct pk_code *code, uint64_t from, uint64_t to) {
    PK_FOR_EACH_INSTRUCTION(address, code, from, to) {
        /* Indirect jumps and traps do not end a range for llvm-profgen 22, so neither do they here. */
        enum pk_flow flow = pk_code_flow(code, address);
        if (flow == PK_FLOW_JUMP || flow == PK_FLOW_RETURN || pk_flow_is_call(flow)) return false;
    }
    return from <= to;
}
