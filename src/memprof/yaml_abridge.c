#include "memprof/yaml_abridge.h"

#include "base/lines.h"

#define ITEM_LEAD "          - "

/* Takes `label`, a number and a comma off the front of the line. */
static bool take_number(struct pk_str *line, struct pk_str label, unsigned radix, uint64_t *number) {
    struct pk_str digits;
    if (!pk_str_starts_with(*line, label)) return false;
    if (!pk_str_cut(pk_str_slice(*line, label.len, line->len), ',', &digits, line)) return false;
    return pk_str_to_u64(digits, radix, number);
}

/* Takes a frame only in the form in which it is printed. */
static bool read_frame_line(struct pk_str line, struct pk_heap_frame *frame) {
    uint64_t line_offset, column;
    if (!take_number(&line, PK_STR(ITEM_LEAD "{ Function: 0x"), 16, &frame->guid)) return false;
    if (!take_number(&line, PK_STR(" LineOffset: "), 0, &line_offset)) return false;
    if (!take_number(&line, PK_STR(" Column: "), 0, &column)) return false;
    if (line_offset > UINT32_MAX || column > UINT32_MAX) return false;
    frame->line_offset = (uint32_t)line_offset;
    frame->column = (uint32_t)column;
    frame->is_inlined = pk_str_equal(line, PK_STR(" IsInlineFrame: true }"));
    return frame->is_inlined || pk_str_equal(line, PK_STR(" IsInlineFrame: false }"));
}

bool pk_yaml_abridge(struct pk_abridged_yaml *abridged, struct pk_str text) {
    struct pk_lines lines = {.rest = text};
    size_t n_lines_kept = 0;
    bool is_in_run = false;
    for (struct pk_str line; pk_lines_next(&lines, &line);) {
        struct pk_heap_frame frame;
        bool is_frame = read_frame_line(line, &frame);
        if (!is_frame) {
            pk_put(&abridged->text, line.ptr, (size_t)(lines.rest.ptr - line.ptr));
            n_lines_kept++;
        } else if (!is_in_run) {
            pk_put_text(&abridged->text, ITEM_LEAD PK_FRAMES_STAND_IN "\n");
            struct pk_frame_run run = {.line = n_lines_kept++, .first = abridged->frames.count};
            if (!pk_vec_push(&abridged->runs, run)) return false;
        }
        is_in_run = is_frame;
        if (!is_frame) continue;
        if (!pk_vec_push(&abridged->frames, frame)) return false;
        abridged->runs.items[abridged->runs.count - 1].count++;
    }
    return !abridged->text.failure;
}

void pk_abridged_yaml_deinit(struct pk_abridged_yaml *abridged) {
    pk_buffer_deinit(&abridged->text);
    pk_vec_deinit(&abridged->runs);
    pk_vec_deinit(&abridged->frames);
}
