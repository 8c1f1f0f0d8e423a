#include "report/llvm/memprof_show.h"

#include "instr/instr.h"
#include "memprof/raw.h"
#include "object/elf.h"
#include "report/frame_texts.h"
#include "report/llvm/yaml.h"

static void show_number(struct pk_buffer *out, const char *label, uint64_t number) {
    pk_put_text(out, label);
    pk_yaml_number(out, number);
}

static bool show_summary(struct pk_buffer *out, const pk_memprof *profile) {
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

static void show_function(struct pk_buffer *out, const pk_memprof *profile,
                          const struct pk_frame_texts *frames, const struct pk_heap_function *function) {
    show_number(out, "  -\n    FunctionGUID: ", function->guid);
    if (function->allocations.count) pk_put_text(out, "    AllocSites:\n");
    for (size_t a = 0; a < function->allocations.count; a++) {
        struct pk_heap_stack stack = pk_heap_stack(profile, function->allocations.items[a].stack);
        pk_put_text(out, "    -\n      Callstack:\n");
        for (size_t i = 0; i < stack.depth; i++) pk_put_frame_text(out, frames, stack.frames[i]);
        show_stats(out, function->allocations.items[a].stats);
    }
    if (function->calls.count) pk_put_text(out, "    CallSites:\n");
    for (size_t c = 0; c < function->calls.count; c++) {
        struct pk_heap_stack stack = pk_heap_stack(profile, function->calls.items[c].stack);
        for (size_t i = 0; i < stack.depth; i++) {
            pk_put_text(out, "    -\n");
            pk_put_frame_text(out, frames, stack.frames[i]);
        }
    }
}

/* False when memory is out. */
static bool show_run(struct pk_buffer *out, const pk_memprof *profile, const struct pk_heap_run *run) {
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
                  segment->build_id.len ? pk_build_id_text(segment->build_id).text : "<None>", segment->start,
                  segment->end, segment->bias);
    }
    pk_put_text(out, "  Records:\n");
    struct pk_frame_texts frames;
    bool ok = pk_frame_texts_init(&frames, profile, put_frame);
    for (size_t i = 0; ok && i < profile->functions.count; i++)
        show_function(out, profile, &frames, &profile->functions.items[i]);
    pk_frame_texts_deinit(&frames);
    return ok;
}

static bool show_raw(struct pk_buffer *out, pk_memprof *profile, struct pk_input *in, struct pk_error *err) {
    struct pk_heap_run run = {.keep_histograms = true};
    bool ok = pk_heap_run_read(&run, in, &profile->arena, err) && pk_heap_stage_run(profile, &run, err) &&
              pk_heap_commit(profile, err) &&
              ((show_summary(out, profile) && show_run(out, profile, &run)) || pk_fail_nomem(err));
    pk_heap_run_deinit(&run);
    return ok;
}

static bool show_input(struct pk_buffer *out, pk_memprof *profile, struct pk_input *in,
                       struct pk_error *err) {
    enum pk_filetype type;
    uint64_t section_offset = 0;
    if (!pk_filetype_of(in, &type, err)) return false;
    if (type == PK_FILE_MEMPROF_RAW) return show_raw(out, profile, in, err);
    if (type == PK_FILE_INSTR_INDEXED && !pk_instr_find_heap_section(in, &section_offset, err)) return false;
    if (type != PK_FILE_INSTR_INDEXED && type != PK_FILE_MEMPROF_YAML)
        return pk_fail_foreign(err, type, "a heap profile");
    return pk_heap_read(profile, in, type, section_offset, err) && pk_heap_commit(profile, err) &&
           ((show_summary(out, profile) && pk_report_heap_yaml(out, profile)) || pk_fail_nomem(err));
}

bool pk_memprof_show(const char *path, pk_memprof *profile, struct pk_buffer *out, struct pk_error *err) {
    struct pk_input in = {0};
    bool ok = pk_input_open(&in, path, err) && show_input(out, profile, &in, err);
    pk_input_deinit(&in);
    return ok || pk_fail_in(err, path);
}
