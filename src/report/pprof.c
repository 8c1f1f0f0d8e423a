/* pprof's profile.proto, in the protocol buffers' wire format, inside gzip.
 *
 * A message is a list of fields in any order: a tag, then a number or a length and bytes. Each frame of the
 * stacks is a location with the same number, whose lines are the frame and those it is inlined in. A frame
 * with weight is a sample. A function's number is its name's, plus one. */

#include "analysis/stacks.h"
#include "base/str.h"
#include "base/utf8.h"
#include "report/explain.h"
#include "report/gzip.h"

// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION, PROFILE_STRING };
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT };
enum { SAMPLE_LOCATION_IDS = 1, SAMPLE_VALUE };
enum { MAPPING_ID = 1, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME };
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
enum { THE_MAPPING = 1, GZIP_LEVEL = 1 };
// clang-format on

struct writer {
    const pk_profile *profile;
    bool demangle;
    pk_stacks stacks;
    bool *has_function;                      /* by name */
    struct pk_buffer whole, message, member; /* each goes inside the one before */
    struct pk_buffer string;
    uint64_t n_strings;
};

static void put_number(struct pk_buffer *out, unsigned field, uint64_t number) {
    pk_put_uleb(out, field << 3 | WIRE_NUMBER);
    pk_put_uleb(out, number);
}

static void put_bytes(struct pk_buffer *out, unsigned field, struct pk_str bytes) {
    pk_put_uleb(out, field << 3 | WIRE_BYTES);
    pk_put_uleb(out, bytes.len);
    pk_put_str(out, bytes);
}

static void move_into(struct pk_buffer *out, unsigned field, struct pk_buffer *inner) {
    put_bytes(out, field, pk_buffer_str(inner));
    inner->size = 0;
}

/* Returns its index in the table of strings. Most parsers refuse a whole file for a string that is not UTF-8.
 */
static uint64_t add_string(struct writer *w, struct pk_str text) {
    pk_put_utf8(&w->string, text);
    move_into(&w->whole, PROFILE_STRING, &w->string);
    return w->n_strings++;
}

static void put_heading(struct writer *w) {
    add_string(w, PK_STR(""));
    put_number(&w->message, VALUE_TYPE_TYPE,
               add_string(w, w->profile->instr ? PK_STR("counts") : PK_STR("samples")));
    put_number(&w->message, VALUE_TYPE_UNIT, add_string(w, PK_STR("count")));
    move_into(&w->whole, PROFILE_SAMPLE_TYPE, &w->message);

    // This tells pprof to look for no program.
    put_number(&w->message, MAPPING_ID, THE_MAPPING);
    put_number(&w->message, MAPPING_HAS_FUNCTIONS, true);
    put_number(&w->message, MAPPING_HAS_INLINE_FRAMES, true);
    move_into(&w->whole, PROFILE_MAPPING, &w->message);
}

static void put_function(struct writer *w, uint32_t name) {
    struct pk_str symbol = pk_profile_name(w->profile, name);
    pk_put_name(&w->member, symbol, w->demangle);
    put_number(&w->message, FUNCTION_ID, (uint64_t)name + 1);
    put_number(&w->message, FUNCTION_NAME, add_string(w, pk_buffer_str(&w->member)));
    // Given the same text twice, pprof would demangle it.
    if (!pk_str_equal(symbol, pk_buffer_str(&w->member)))
        put_number(&w->message, FUNCTION_SYSTEM_NAME, add_string(w, symbol));
    w->member.size = 0;
    move_into(&w->whole, PROFILE_FUNCTION, &w->message);
    w->has_function[name] = true;
}

static void put_location(struct writer *w, uint32_t frame) {
    put_number(&w->message, LOCATION_ID, frame);
    put_number(&w->message, LOCATION_MAPPING_ID, THE_MAPPING);
    for (const struct pk_frame *line = &w->stacks.items[frame];; line = &w->stacks.items[line->parent]) {
        put_number(&w->member, LINE_FUNCTION_ID, (uint64_t)line->name + 1);
        move_into(&w->message, LOCATION_LINE, &w->member);
        if (!line->is_inlined) break;
    }
    move_into(&w->whole, PROFILE_LOCATION, &w->message);
}

static void put_sample(struct writer *w, uint32_t leaf) {
    const struct pk_frame *frames = w->stacks.items;
    for (uint32_t frame = leaf; frame; frame = frames[frame].parent) {
        pk_put_uleb(&w->member, frame);
        while (frames[frame].is_inlined) frame = frames[frame].parent;
    }
    move_into(&w->message, SAMPLE_LOCATION_IDS, &w->member);
    put_number(&w->message, SAMPLE_VALUE, frames[leaf].weight);
    move_into(&w->whole, PROFILE_SAMPLE, &w->message);
}

static bool put_profile(struct writer *w) {
    w->has_function = calloc(pk_profile_name_count(w->profile) + 1, sizeof(bool));
    if (!w->has_function) return false;
    put_heading(w);
    for (uint32_t i = 1; i < w->stacks.count; i++) {
        const struct pk_frame *frame = &w->stacks.items[i];
        if (frame->total == 0) continue;
        if (!w->has_function[frame->name]) put_function(w, frame->name);
        put_location(w, i);
        if (frame->weight) put_sample(w, i);
    }
    return !w->whole.failure && !w->message.failure && !w->member.failure && !w->string.failure;
}

static bool write_packed(struct pk_buffer *out, struct writer *w, struct pk_error *err) {
    if (!pk_stacks_build(&w->stacks, w->profile, PK_STACKS_BY_NAME, err)) return false;
    if (!put_profile(w)) return pk_fail_nomem(err);
    if (!pk_put_gzip(out, pk_buffer_str(&w->whole), GZIP_LEVEL)) return pk_fail_nomem(err);
    return true;
}

bool pk_put_pprof(struct pk_buffer *out, const pk_profile *profile, bool demangle, struct pk_error *err) {
    if (profile->weight > INT64_MAX)
        return pk_fail(err, PK_ERR_LIMIT,
                       "%s: the total weight is past pprof's limit of 2^63; 'profkit top' names the cause",
                       profile->path);
    struct writer w = {.profile = profile, .demangle = demangle};
    bool ok = write_packed(out, &w, err);
    pk_vec_deinit(&w.stacks);
    free(w.has_function);
    pk_buffer_deinit(&w.whole);
    pk_buffer_deinit(&w.message);
    pk_buffer_deinit(&w.member);
    pk_buffer_deinit(&w.string);
    return ok;
}
