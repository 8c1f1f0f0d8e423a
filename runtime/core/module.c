/* Finding this module's profile sections, and working out which compiler laid them out.
 *
 * IR instrumentation records its format version in a variable. Front-end instrumentation does not, so
 * each layout is tried until one makes every record's counters lie inside the counter section. */
#include "module.h"

#include "interface.h"

#if __STDC_HOSTED__
#include <link.h>
#endif

PK_RT_HOT struct pk_rt_module pk_rt_module;

#define DECLARE_SECTION(name) extern uint8_t __start_##name[] PK_RT_OPTIONAL, __stop_##name[] PK_RT_OPTIONAL
#define SECTION(name)                                                                                        \
    (struct pk_rt_span) {                                                                                    \
        __start_##name, (uintptr_t)__stop_##name - (uintptr_t)__start_##name                                 \
    }

DECLARE_SECTION(__llvm_prf_data);
DECLARE_SECTION(__llvm_prf_cnts);
DECLARE_SECTION(__llvm_prf_bits);
DECLARE_SECTION(__llvm_prf_names);
DECLARE_SECTION(__llvm_prf_vtab);
DECLARE_SECTION(__llvm_prf_vns);
DECLARE_SECTION(__llvm_prf_vnds);
DECLARE_SECTION(__llvm_prf_vals);

extern const uint8_t __ehdr_start[] PK_RT_OPTIONAL;
/* In llvm18.c, which is linked only on request. */
extern const char profkit_rt_llvm_18 PK_RT_OPTIONAL;

/* In position-independent output, gold resolves a missing symbol to the module's address, not to null. */
bool pk_rt_is_linked(const void *symbol) {
    return symbol && symbol != __ehdr_start;
}

static void find_sections(struct pk_rt_module *module) {
    module->records = SECTION(__llvm_prf_data);
    module->counters = SECTION(__llvm_prf_cnts);
    module->bitmap = SECTION(__llvm_prf_bits);
    module->names = SECTION(__llvm_prf_names);
    module->vtables = SECTION(__llvm_prf_vtab);
    module->vtable_names = SECTION(__llvm_prf_vns);
    module->value_nodes = SECTION(__llvm_prf_vnds);
    module->value_lists = SECTION(__llvm_prf_vals);
}

#if __STDC_HOSTED__
static bool has_name(const ElfW(Nhdr) * note, const char *name) {
    const char *found = (const char *)(note + 1);
    for (size_t i = 0; i < note->n_namesz && found[i] == name[i]; i++)
        if (!name[i]) return true;
    return false;
}

struct pk_rt_span pk_rt_find_note(struct pk_rt_span notes, uint64_t alignment, const char *name,
                                  uint32_t type) {
    if (alignment != 8) alignment = 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.size;) {
        const ElfW(Nhdr) *note = (const void *)(notes.start + at);
        size_t description = pk_rt_round_up(at + sizeof *note + note->n_namesz, alignment);
        if (description + note->n_descsz > notes.size) break;
        if (note->n_type == type && has_name(note, name))
            return (struct pk_rt_span){notes.start + description, note->n_descsz};
        at = pk_rt_round_up(description + note->n_descsz, alignment);
    }
    return (struct pk_rt_span){0};
}

static void read_program_headers(struct pk_rt_module *module) {
    if (!__ehdr_start) return;
    const ElfW(Ehdr) *file = (const void *)__ehdr_start;
    uintptr_t start = (uintptr_t)file, bias = start;
    const ElfW(Phdr) *first = (const void *)(start + file->e_phoff), *end = first + file->e_phnum;
    module->image.start = (uint8_t *)start;
    for (const ElfW(Phdr) *header = first; header < end; header++)
        if (header->p_type == PT_LOAD && header->p_offset == 0) bias = start - header->p_vaddr;
    for (const ElfW(Phdr) *header = first; header < end; header++) {
        struct pk_rt_span span = {(uint8_t *)(bias + header->p_vaddr), header->p_memsz};
        if (header->p_type == PT_NOTE && !module->build_id.size)
            module->build_id = pk_rt_find_note(span, header->p_align, "GNU", NT_GNU_BUILD_ID);
        if (header->p_type != PT_LOAD) continue;
        module->image.size = pk_rt_max(module->image.size, (uintptr_t)span.start + span.size - start);
        if ((header->p_flags & PF_X) && (header->p_flags & PF_R)) module->code = span;
    }
}
#endif

static size_t offset_in(struct pk_rt_span section, const uint8_t *record, uint8_t field) {
    uintptr_t origin = pk_rt_module.format->relative_pointers ? (uintptr_t)record : 0;
    return origin + pk_rt_load_pointer(record + field) - (uintptr_t)section.start;
}

size_t pk_rt_record_counters_at(const uint8_t *record) {
    return offset_in(pk_rt_module.counters, record, pk_rt_module.record->counters);
}

size_t pk_rt_record_bitmap_at(const uint8_t *record) {
    return offset_in(pk_rt_module.bitmap, record, pk_rt_module.record->bitmap);
}

uint32_t pk_rt_record_all_sites(const uint8_t *record) {
    uint32_t n_sites = 0;
    for (unsigned kind = 0; kind < pk_rt_module.format->n_value_kinds; kind++)
        n_sites += pk_rt_record_sites(record, kind);
    return n_sites;
}

static bool lies_within(struct pk_rt_span section, size_t offset, uint64_t size) {
    return offset <= section.size && size <= section.size - offset;
}

/* One pass serves every question, since the records of a large program do not fit in a cache. */
static struct pk_rt_totals survey(const uint8_t *first, size_t n_records) {
    struct pk_rt_totals totals = {0};
    for (const uint8_t *record = first; n_records--; record += pk_rt_module.record->size) {
        size_t at = pk_rt_record_counters_at(record);
        uint64_t size = (uint64_t)pk_rt_record_counters(record) * pk_rt_counter_size();
        if (!size || !lies_within(pk_rt_module.counters, at, size)) return totals;
        totals.counters_size = pk_rt_max(totals.counters_size, at + size);
        totals.n_sites += pk_rt_record_all_sites(record);
        totals.has_functions |= pk_rt_record_function(record) != 0;
        size = pk_rt_record_bitmap_bytes(record);
        if (!size) continue;
        at = pk_rt_record_bitmap_at(record);
        if (!lies_within(pk_rt_module.bitmap, at, size)) return totals;
        totals.bitmap_size = pk_rt_max(totals.bitmap_size, at + size);
    }
    totals.is_sound = true;
    return totals;
}

const struct pk_rt_totals *pk_rt_module_totals(void) {
    PK_RT_HOT static struct pk_rt_totals totals;
    PK_RT_HOT static bool is_known;
    if (is_known) return &totals;
    totals = survey(pk_rt_record(0), pk_rt_module.n_records);
    if (!pk_rt_module.n_records) { // a correlated build has none to tell by
        totals.counters_size = pk_rt_module.counters.size;
        totals.bitmap_size = pk_rt_module.bitmap.size;
    }
    is_known = true;
    return &totals;
}

bool pk_rt_record_is_sound(const uint8_t *record) {
    return survey(record, 1).is_sound;
}

/* Versions 9 and 10 differ only in where the size of a bitmap is, so the right one finds a bitmap. */
static bool explains_bitmap(void) {
    if (!pk_rt_module.bitmap.size || !pk_rt_module.n_records) return true;
    for (size_t i = 0; i < pk_rt_module.n_records; i++)
        if (pk_rt_record_bitmap_bytes(pk_rt_record(i))) return true;
    return false;
}

/* Adopts the layout of `version`, and says whether both ends of the record section agree with it. */
static bool try_version(uint32_t version) {
    enum {
        OLDEST = 7,
        SAMPLE = 16
    };
    struct pk_rt_module *module = &pk_rt_module;
    if (version < OLDEST || !pk_raw_format_of(version)) return false;
    module->format = pk_raw_format_of(version);
    module->record = pk_rt_record_format(module->format);
    module->version_word = (__llvm_profile_raw_version & ~(uint64_t)UINT32_MAX) | version;
    size_t n = module->n_records = module->records.size / module->record->size;
    size_t sample = pk_rt_min(n, SAMPLE);
    if (module->records.size % module->record->size) return false;
    return survey(pk_rt_record(0), sample).is_sound && survey(pk_rt_record(n - sample), sample).is_sound;
}

static bool guess_version(void) {
    static const uint8_t likeliest_first[] = {10, 9, 8, 7, 11};
    for (size_t i = 0; i < sizeof likeliest_first; i++)
        if (try_version(likeliest_first[i]) && explains_bitmap()) return true;
    return false;
}

bool pk_rt_module_start(bool (*is_llvm_18)(void)) {
    find_sections(&pk_rt_module);
#if __STDC_HOSTED__
    read_program_headers(&pk_rt_module);
#endif
    uint32_t declared = (uint32_t)__llvm_profile_raw_version;
    if (declared ? !try_version(declared) : !guess_version()) {
        try_version(10);
        return false;
    }
    bool is_ambiguous = !declared && pk_rt_module.format->version == 10 && !pk_rt_module.bitmap.size;
    if (!is_ambiguous) return true;
    if (pk_rt_is_linked(&profkit_rt_llvm_18) || is_llvm_18()) try_version(9);
    return true;
}
