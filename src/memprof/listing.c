#include "memprof/listing.h"

#include "base/yaml_write.h"
#include "memprof/printing.h"

static void show_number(struct pk_buffer *out, const char *label, uint64_t number) {
    pk_put_text(out, label);
    pk_yaml_number(out, number);
}

bool pk_heap_list_summary(struct pk_buffer *out, const pk_memprof *profile) {
    static const char *const labels[PK_HEAP_SUMMARY_WORDS] = {
        "#   Total contexts: ",
        "#   Total cold contexts: ",
        "#   Total hot contexts: ",
        "#   Maximum cold context total size: ",
        "#   Maximum warm context total size: ",
        "#   Maximum hot context total size: ",
    };
    struct pk_heap_summary summary = profile->stage.summary;
    if (!profile->stage.has_summary && !pk_heap_summarize(profile, &summary)) return false;
    pk_put_text(out, "---\n# MemProfSummary:\n");
    for (size_t i = 0; i < PK_HEAP_SUMMARY_WORDS; i++) show_number(out, labels[i], summary.words[i]);
    if (pk_data_access_is_empty(&profile->data)) return true;
    show_number(out, "#   Num hot symbols and string literals: ", profile->data.records.count);
    show_number(out, "#   Num known cold symbols: ", profile->data.cold_symbols.count);
    show_number(out, "#   Num known cold string literals: ", profile->data.cold_literals.count);
    return true;
}

static void put_frame(struct pk_buffer *out, const pk_memprof *profile, struct pk_heap_frame frame) {
    show_number(out, "      -\n        Function: ", frame.guid);
    pk_put_text(out, "        SymbolName: ");
    pk_put_str(out, pk_heap_symbolizer_name(profile->symbolizer, frame.guid));
    show_number(out, "\n        LineOffset: ", frame.line_offset);
    show_number(out, "        Column: ", frame.column);
    show_number(out, "        Inline: ", frame.is_inlined);
}

static void show_stats(struct pk_buffer *out, const struct pk_heap_stats *stats) {
    pk_put_text(out, "      MemInfoBlock:\n");
    for (unsigned field = 0; field < PK_HEAP_FIELDS; field++) {
        pk_put_text(out, "        ");
        pk_put_text(out, pk_heap_fields[field].name);
        show_number(out, ": ", pk_heap_get(stats, field));
    }
    if (!stats->histogram) return;
    pk_put_text(out, "        AccessHistogramValues:");
    for (size_t i = 0, n = pk_heap_get(stats, PK_HEAP_HISTOGRAM_SIZE); i < n; i++) {
        pk_put_char(out, ' ');
        pk_put_decimal(out, stats->histogram[i]);
    }
    pk_put_char(out, '\n');
}

static void show_head(const struct pk_heap_printer *p, const struct pk_heap_function *function) {
    show_number(p->out, "  -\n    FunctionGUID: ", function->guid);
    if (function->allocations.count) pk_put_text(p->out, "    AllocSites:\n");
}

static void show_allocation(const struct pk_heap_printer *p, const struct pk_heap_allocation *allocation) {
    struct pk_heap_stack stack = pk_heap_stack(p->profile, allocation->stack);
    pk_put_text(p->out, "    -\n      Callstack:\n");
    for (size_t i = 0; i < stack.depth; i++) pk_heap_print_frame(p, stack.frames[i]);
    show_stats(p->out, allocation->stats);
}

static void show_calls(const struct pk_heap_printer *p, const struct pk_heap_function *function) {
    if (function->calls.count) pk_put_text(p->out, "    CallSites:\n");
    for (size_t c = 0; c < function->calls.count; c++) {
        struct pk_heap_stack stack = pk_heap_stack(p->profile, function->calls.items[c].stack);
        for (size_t i = 0; i < stack.depth; i++) {
            pk_put_text(p->out, "    -\n");
            pk_heap_print_frame(p, stack.frames[i]);
        }
    }
}

bool pk_heap_list_run(struct pk_buffer *out, const pk_memprof *profile, const struct pk_heap_run *run) {
    size_t n_allocations = 0, n_allocating = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        n_allocations += profile->functions.items[i].allocations.count;
        n_allocating += profile->functions.items[i].allocations.count > 0;
    }
    show_number(out, "MemprofProfile:\n  Summary:\n    Version: ", run->version);
    show_number(out, "    NumSegments: ", run->segments.count);
    show_number(out, "    NumMibInfo: ", n_allocations);
    show_number(out, "    NumAllocFunctions: ", n_allocating);
    show_number(out, "    NumStackOffsets: ", run->n_stacks_in_binary);
    pk_put_text(out, "  Segments:\n");
    for (size_t i = 0; i < run->segments.count; i++) {
        const struct pk_heap_segment *segment = &run->segments.items[i];
        pk_printf(out,
                  "  -\n    BuildId: %s\n    Start: 0x%" PRIX64 "\n    End: 0x%" PRIX64
                  "\n    Offset: 0x%" PRIX64 "\n",
                  segment->build_id.len ? pk_heap_id_text(segment->build_id).text : "<None>", segment->start,
                  segment->end, segment->bias);
    }
    pk_put_text(out, "  Records:\n");
    static const struct pk_heap_style style = {put_frame, show_head, show_allocation, show_calls};
    return pk_heap_print_functions(out, profile, &style);
}
