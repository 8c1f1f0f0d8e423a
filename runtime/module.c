/* Finding this module's profile sections, and working out which compiler laid them out.
 *
 * IR instrumentation records its format version in a variable. Front-end instrumentation does not, so
 * each layout is tried until one makes every record's counters lie inside the counter section. */
#include "module.h"

#include "interface.h"

#include <elf.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

struct pk_rt_module pk_rt_module;

#if defined(__x86_64__) || defined(__i386__)
#define LARGEST_PAGE "4096"
#else
#define LARGEST_PAGE "65536"
#endif

/* An empty, page-aligned piece aligns the start of its whole section, and the end too if it is linked
 * last. If it is not, the last page runs on into whatever follows; the filler, in a section that this
 * runtime never uses, sees to it that that is harmless. */
__asm__(".pushsection __llvm_prf_cnts,\"aw\",%progbits\n"
        ".balign " LARGEST_PAGE "\n"
        ".hidden pk_rt_counters_pad\n.globl pk_rt_counters_pad\npk_rt_counters_pad:\n"
        ".section __llvm_prf_bits,\"aw\",%progbits\n"
        ".balign " LARGEST_PAGE "\n"
        ".hidden pk_rt_bitmap_pad\n.globl pk_rt_bitmap_pad\npk_rt_bitmap_pad:\n"
        ".section __llvm_prf_vnds,\"aw\",%progbits\n"
        ".balign 8\n"
        ".hidden pk_rt_filler\n.globl pk_rt_filler\npk_rt_filler: .zero " LARGEST_PAGE "\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern char pk_rt_counters_pad[], pk_rt_bitmap_pad[], pk_rt_filler[];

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

extern const ElfW(Ehdr) __ehdr_start PK_RT_OPTIONAL;
/* In llvm18.c, which is linked only on request. */
extern const char profkit_rt_llvm_18 PK_RT_OPTIONAL;

/* In position-independent output, gold resolves a missing symbol to the module's address, not to null. */
bool pk_rt_is_linked(const void *symbol) {
    return symbol && symbol != &__ehdr_start;
}

static void find_sections(struct pk_rt_module *module) {
    // Referring to the pieces above keeps them through --gc-sections.
    __asm__ volatile("" : : "r"(pk_rt_counters_pad), "r"(pk_rt_filler), "r"(pk_rt_bitmap_pad));
    module->records = SECTION(__llvm_prf_data);
    module->counters = SECTION(__llvm_prf_cnts);
    module->bitmap = SECTION(__llvm_prf_bits);
    module->names = SECTION(__llvm_prf_names);
    module->vtables = SECTION(__llvm_prf_vtab);
    module->vtable_names = SECTION(__llvm_prf_vns);
    module->value_nodes = SECTION(__llvm_prf_vnds);
    module->value_lists = SECTION(__llvm_prf_vals);
}

static void find_build_id(struct pk_rt_span notes, size_t alignment) {
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.size;) {
        const ElfW(Nhdr) *note = (const void *)(notes.start + at);
        size_t description = pk_rt_round_up(at + sizeof *note + note->n_namesz, alignment);
        if (description + note->n_descsz > notes.size) return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && memcmp(note + 1, "GNU", 4) == 0)
            pk_rt_module.build_id = (struct pk_rt_span){notes.start + description, note->n_descsz};
        at = pk_rt_round_up(description + note->n_descsz, alignment);
    }
}

static void read_program_headers(struct pk_rt_module *module) {
    if (!&__ehdr_start) return;
    uintptr_t start = (uintptr_t)&__ehdr_start, bias = start;
    const ElfW(Phdr) *first = (const void *)(start + __ehdr_start.e_phoff);
    const ElfW(Phdr) *end = first + __ehdr_start.e_phnum;
    module->is_library = getauxval(AT_PHDR) != (uintptr_t)first;
    module->image.start = (uint8_t *)start;
    for (const ElfW(Phdr) *header = first; header < end; header++)
        if (header->p_type == PT_LOAD && header->p_offset == 0) bias = start - header->p_vaddr;
    for (const ElfW(Phdr) *header = first; header < end; header++) {
        struct pk_rt_span span = {(uint8_t *)(bias + header->p_vaddr), header->p_memsz};
        if (header->p_type == PT_NOTE) find_build_id(span, header->p_align == 8 ? 8 : 4);
        if (header->p_type != PT_LOAD) continue;
        module->image.size = pk_rt_max(module->image.size, (uintptr_t)span.start + span.size - start);
        if ((header->p_flags & PF_X) && (header->p_flags & PF_R)) module->code = span;
    }
}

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

bool pk_rt_record_is_sound(const uint8_t *record) {
    uint64_t counters_size = (uint64_t)pk_rt_record_counters(record) * pk_rt_counter_size();
    uint32_t bitmap_size = pk_rt_record_bitmap_bytes(record);
    return counters_size &&
           lies_within(pk_rt_module.counters, pk_rt_record_counters_at(record), counters_size) &&
           (!bitmap_size || lies_within(pk_rt_module.bitmap, pk_rt_record_bitmap_at(record), bitmap_size));
}

static bool records_are_sound(size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        if (!pk_rt_record_is_sound(pk_rt_record(i))) return false;
    return true;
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
    return module->records.size % module->record->size == 0 && records_are_sound(0, sample) &&
           records_are_sound(n - sample, n);
}

/* The raw version of the LLVM release that the user has named, or 0. */
static uint32_t requested_version(void) {
    const char *setting = getenv("PROFKIT_LLVM_VERSION");
    long release = pk_rt_is_linked(&profkit_rt_llvm_18) ? 18 : setting ? strtol(setting, NULL, 10) : 0;
    static const struct {
        long first_release;
        uint32_t version;
    } versions[] = {{23, 11}, {19, 10}, {18, 9}, {14, 8}, {13, 7}};
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
        if (release >= versions[i].first_release) return versions[i].version;
    return 0;
}

static void warn_of_mixed_layouts(void) {
    pk_rt_warn("no profile will be written: the instrumented objects do not share one layout of clang 13 to "
               "23; rebuild them all with the same compiler");
}

bool pk_rt_module_start(void) {
    find_sections(&pk_rt_module);
    read_program_headers(&pk_rt_module);
    uint32_t declared = (uint32_t)__llvm_profile_raw_version;
    if (declared && try_version(declared)) return true;
    const uint32_t guesses[] = {requested_version(), 10, 9, 8, 7, 11};
    for (size_t i = 0; !declared && i < sizeof guesses / sizeof *guesses; i++)
        if (try_version(guesses[i]) && explains_bitmap()) return true;
    try_version(10);
    warn_of_mixed_layouts();
    return false;
}

bool pk_rt_module_is_consistent(void) {
    static bool is_checked, is_consistent;
    if (!is_checked) {
        is_checked = true;
        is_consistent = records_are_sound(0, pk_rt_module.n_records);
        if (!is_consistent) warn_of_mixed_layouts();
    }
    return is_consistent;
}

/* The first profile section at or after `address`, or an empty span. */
static struct pk_rt_span next_section(const uint8_t *address) {
    const struct pk_rt_module *m = &pk_rt_module;
    const struct pk_rt_span known[] = {m->records,     m->counters,    m->bitmap,
                                       m->value_nodes, m->value_lists, m->vtables};
    struct pk_rt_span next = {0};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].size && known[i].start >= address && (!next.size || known[i].start < next.start))
            next = known[i];
    return next;
}

bool pk_rt_module_can_remap(struct pk_rt_span section) {
    enum {
        ORDINARY_ALIGNMENT = 16
    };
    if ((uintptr_t)section.start % pk_rt_page_size()) return false;
    const uint8_t *end = section.start + pk_rt_round_up(section.size, pk_rt_page_size());
    for (const uint8_t *at = section.start + section.size; at < end;) {
        struct pk_rt_span next = next_section(at);
        // Any gap must be the linker's own padding.
        if (!next.size || (next.start - at >= ORDINARY_ALIGNMENT && next.start != end)) return false;
        for (; at < next.start; at++)
            if (*at) return false;
        at += next.size;
    }
    return true;
}
