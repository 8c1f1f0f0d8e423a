/* Giving the counters pages of their own, and checking that the linker did. See layout.h. */
#include "layout.h"

#include "compiler.h"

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

static void warn_of_mixed_layouts(void) {
    pk_rt_warn("no profile will be written: the instrumented objects do not share one layout of clang 13 to "
               "23; rebuild them all with the same compiler");
}

bool pk_rt_layout_start(void) {
    // Referring to the pieces above keeps them through --gc-sections.
    __asm__ volatile("" : : "r"(pk_rt_counters_pad), "r"(pk_rt_filler), "r"(pk_rt_bitmap_pad));
    if (pk_rt_module_start(pk_rt_compiler_is_llvm_18)) return true;
    warn_of_mixed_layouts();
    return false;
}

bool pk_rt_layout_is_consistent(void) {
    PK_RT_HOT static bool has_warned;
    if (pk_rt_module_totals()->is_sound) return true;
    if (!has_warned) warn_of_mixed_layouts();
    has_warned = true;
    return false;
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

bool pk_rt_layout_can_remap(struct pk_rt_span section) {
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

static bool has_counter(const uint8_t *record, size_t at) {
    return at - pk_rt_record_counters_at(record) < pk_rt_counter_size() * pk_rt_record_counters(record);
}

static size_t last_record_up_to(size_t at) {
    size_t low = 0, high = pk_rt_module.n_records;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (pk_rt_record_counters_at(pk_rt_record(middle)) <= at)
            low = middle;
        else
            high = middle;
    }
    return low;
}

const uint8_t *pk_rt_layout_guess_record(size_t at) {
    const uint8_t *record = pk_rt_record(last_record_up_to(at));
    return pk_rt_module.n_records && has_counter(record, at) ? record : NULL;
}

const uint8_t *pk_rt_layout_find_record(size_t at) {
    size_t likely = last_record_up_to(at);
    for (size_t n_tried = 0; n_tried < pk_rt_module.n_records; n_tried++) {
        const uint8_t *record = pk_rt_record((likely + n_tried) % pk_rt_module.n_records);
        if (has_counter(record, at)) return record;
    }
    return NULL;
}
