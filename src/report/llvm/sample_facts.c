/* What `show` says of a sample profile as a whole: symbols, summary, sections and hot functions. */
#include "report/llvm/columns.h"
#include "report/llvm/cutoff_table.h"
#include "report/llvm/sample_show.h"
#include "sample/formats/sections.h"

void pk_report_sample_symbols(struct pk_buffer *out, const pk_sample_profile *profile) {
    pk_put_text(out, "======== Dump profile symbol list ========\n");
    pk_sample_put_symbols(out, profile, '\n');
}

void pk_report_sample_summary(struct pk_buffer *out, const struct pk_sample_summary *summary) {
    pk_printf(out,
              "Total functions: %" PRIu64 "\nMaximum function count: %" PRIu64
              "\nMaximum internal block count: 0\nTotal number of blocks: %" PRIu64 "\nTotal count: %" PRIu64
              "\n",
              summary->n_functions, summary->max_head, summary->n_counts, summary->total);
    pk_show_cutoffs(out, summary->cutoffs, summary->n_cutoffs, summary->n_counts);
}

static const char *section_title(uint64_t type) {
    switch (type) {
    case 0: return "InvalidSection";
    case PK_SECTION_SUMMARY: return "ProfileSummarySection";
    case PK_SECTION_NAMES: return "NameTableSection";
    case PK_SECTION_SYMBOLS: return "ProfileSymbolListSection";
    case PK_SECTION_OFFSETS: return "FuncOffsetTableSection";
    case PK_SECTION_METADATA: return "FunctionMetadata";
    case PK_SECTION_CONTEXTS: return "CSNameTableSection";
    case PK_SECTION_FUNCTIONS: return "LBRProfileSection";
    default: return "UnknownSection";
    }
}

static const struct flag_word {
    uint64_t type; /* 0 for any */
    uint64_t flag, unless;
    const char *word;
} flag_words[] = {
    {0, PK_SECTION_COMPRESSED, 0, "compressed"},
    {0, PK_SECTION_FLAT, 0, "flat"},
    {PK_SECTION_NAMES, PK_NAMES_FIXED_MD5, 0, "fixlenmd5"},
    {PK_SECTION_NAMES, PK_NAMES_MD5, PK_NAMES_FIXED_MD5, "md5"},
    {PK_SECTION_NAMES, PK_NAMES_UNIQUE_SUFFIX, 0, "uniq"},
    {PK_SECTION_SUMMARY, PK_SUMMARY_PARTIAL, 0, "partial"},
    {PK_SECTION_SUMMARY, PK_SUMMARY_CONTEXTS, 0, "context"},
    {PK_SECTION_SUMMARY, PK_SUMMARY_PREINLINED, 0, "preInlined"},
    {PK_SECTION_SUMMARY, PK_SUMMARY_FLOW_SENSITIVE, 0, "fs-discriminator"},
    {PK_SECTION_OFFSETS, PK_OFFSETS_ORDERED, 0, "ordered"},
    {PK_SECTION_METADATA, PK_METADATA_CHECKSUMS, 0, "probe"},
    {PK_SECTION_METADATA, PK_METADATA_ATTRIBUTES, 0, "attr"},
};

static void put_section(struct pk_buffer *out, const struct pk_sample_section *section) {
    pk_printf(out, "%s - Offset: %" PRIu64 ", Size: %" PRIu64 ", Flags: {", section_title(section->type),
              section->offset, section->size);
    const char *separator = "";
    for (size_t i = 0; i < PK_COUNT_OF(flag_words); i++) {
        const struct flag_word *row = &flag_words[i];
        if (row->type && row->type != section->type) continue;
        if (!(section->flags & row->flag) || section->flags & row->unless) continue;
        pk_printf(out, "%s%s", separator, row->word);
        separator = ",";
    }
    pk_put_text(out, "}\n");
}

void pk_report_sample_sections(struct pk_buffer *out, const struct pk_sample_file *file) {
    uint64_t total_size = 0, end = 0;
    for (size_t i = 0; i < file->sections.count; i++) {
        const struct pk_sample_section *section = &file->sections.items[i];
        put_section(out, section);
        total_size += section->size;
        end = PK_MAX(end, section->offset + section->size);
    }
    pk_printf(out, "Header Size: %" PRIu64 "\nTotal Sections Size: %" PRIu64 "\nFile Size: %" PRIu64 "\n",
              file->sections.count ? file->sections.items[0].offset : file->size_bytes, total_size, end);
}

static double percent(uint64_t part, uint64_t whole) {
    return whole ? (double)part * 100 / (double)whole : 0;
}

static void put_hot_function(struct pk_buffer *out, const pk_sample_profile *profile,
                             const pk_sample_function *function, uint64_t all_samples) {
    enum {
        MAX_COLUMN = 24,
        ENTRY_COLUMN = 42,
        NAME_COLUMN = 58
    };
    uint64_t start = pk_buffer_position(out);
    pk_printf(out, " %" PRIu64 " (%.2f%%)", pk_sample_function_total(function),
              percent(pk_sample_function_total(function), all_samples));
    pk_pad_to_column(out, start, MAX_COLUMN);
    pk_put_decimal(out, pk_sample_max_count(function));
    pk_pad_to_column(out, start, ENTRY_COLUMN);
    pk_put_decimal(out, pk_sample_entry_count(function, pk_sample_traits(profile) & PK_SAMPLE_CONTEXTS));
    pk_pad_to_column(out, start, NAME_COLUMN);
    pk_sample_put_context(out, profile, function);
    pk_put_char(out, '\n');
}

void pk_report_sample_hot_functions(struct pk_buffer *out, const struct pk_sample_order *order,
                                    uint64_t hot_count, size_t n_listed) {
    uint64_t all_samples = 0, hot_samples = 0;
    size_t n_hot = 0;
    bool overflowed;
    for (size_t i = 0; i < order->n_functions; i++) {
        const pk_sample_function *function = order->hottest_first[i];
        all_samples = pk_add_saturating(all_samples, pk_sample_function_total(function), &overflowed);
        if (pk_sample_max_count(function) < hot_count) continue;
        hot_samples = pk_add_saturating(hot_samples, pk_sample_function_total(function), &overflowed);
        n_hot++;
    }
    pk_printf(
        out,
        "%zu out of %zu functions with profile (%.2f%%) are considered hot functions (max sample >= %" PRIu64
        ").\n%" PRIu64 " out of %" PRIu64 " profile counts (%.2f%%) are from hot functions.\n"
        " Total sample (%%)       Max sample        Entry sample    Function name\n",
        n_hot, order->n_functions, percent(n_hot, order->n_functions), hot_count, hot_samples, all_samples,
        percent(hot_samples, all_samples));
    size_t n_left = n_listed ? n_listed : n_hot;
    for (size_t i = 0; n_left && i < order->n_functions; i++) {
        if (pk_sample_max_count(order->hottest_first[i]) < hot_count) continue;
        put_hot_function(out, order->profile, order->hottest_first[i], all_samples);
        n_left--;
    }
}
