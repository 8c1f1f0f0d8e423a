/* Between prefetch hints and the call targets that stand for them. */
#include <stdio.h>

#include "base/lines.h"
#include "profkit/prefetch.h"
#include "sample/inner.h"

enum {
    N_KINDS = PK_PREFETCH_T2 + 1,
    MAX_HINTS_AT_SITE = 256, /* the compiler reads the index into a byte */
};

const char *pk_prefetch_kind_name(enum pk_prefetch_kind kind) {
    static const char *const names[N_KINDS] = {"nta", "t0", "t1", "t2"};
    return (unsigned)kind < N_KINDS ? names[kind] : NULL;
}

static bool parse_kind(struct pk_str text, enum pk_prefetch_kind *kind) {
    for (int i = 0; i < N_KINDS; i++) {
        *kind = (enum pk_prefetch_kind)i;
        if (pk_str_equal(text, pk_str_of(pk_prefetch_kind_name(*kind)))) return true;
    }
    return false;
}

static bool parse_target(struct pk_str name, enum pk_prefetch_kind *kind) {
    struct pk_str prefix = PK_STR(PK_SAMPLE_HINT_PREFIX), kind_text, index;
    if (!pk_str_starts_with(name, prefix)) return false;
    if (!pk_str_cut(pk_str_slice(name, prefix.len, name.len), '_', &kind_text, &index)) return false;
    return parse_kind(kind_text, kind);
}

/* ---- Adding ---- */

static pk_sample_function *add_frames(pk_sample_profile *profile, struct pk_str frames,
                                      struct pk_error *err) {
    pk_sample_function *function = NULL;
    struct pk_str rest = frames, name;
    uint64_t site = 0, next_site;
    while (pk_sample_next_frame(&rest, &name, &next_site)) {
        if (memchr(name.ptr, ' ', name.len) || memchr(name.ptr, '\t', name.len)) break;
        function = function
                       ? pk_sample_add_inlinee(profile, function, pk_sample_location_of(site), name, err)
                       : pk_sample_add_function(profile, &(struct pk_sample_frame){.name = name}, 1, err);
        if (!function || rest.len == 0) return function;
        site = next_site;
    }
    pk_error_set(err, PK_ERR_MALFORMED, "expected a mangled name, or 'CALLER:LINE @ CALLEE', found '%s'",
                 pk_excerpt(frames).text);
    return NULL;
}

struct target_name {
    char text[32];
};

static struct target_name name_target(enum pk_prefetch_kind kind, unsigned index) {
    struct target_name name;
    snprintf(name.text, sizeof name.text, PK_SAMPLE_HINT_PREFIX "%s_%u", pk_prefetch_kind_name(kind), index);
    return name;
}

/* The hints of one site are numbered from 0, whatever their kinds. */
static bool is_index_taken(const pk_sample_profile *profile, const pk_sample_function *function,
                           uint64_t site, unsigned index) {
    for (int kind = 0; kind < N_KINDS; kind++) {
        uint32_t name = pk_sample_find_name(profile, pk_str_of(name_target(kind, index).text));
        if (pk_sample_look_up(function, PK_SAMPLE_TARGETS, site, name)) return true;
    }
    return false;
}

static unsigned next_index(const pk_sample_profile *profile, const pk_sample_function *function,
                           uint64_t site) {
    if (!pk_sample_look_up(function, PK_SAMPLE_LINES, site, 0)) return 0; // a target always has a line
    unsigned index = 0;
    while (index < MAX_HINTS_AT_SITE && is_index_taken(profile, function, site, index)) index++;
    return index;
}

bool pk_prefetch_add(pk_sample_profile *profile, const struct pk_prefetch_hint *hint, struct pk_error *err) {
    if (!pk_prefetch_kind_name(hint->kind)) return pk_fail(err, PK_ERR_ARGUMENT, "no such kind of prefetch");
    if (hint->distance < INT32_MIN || hint->distance > INT32_MAX)
        return pk_fail(err, PK_ERR_LIMIT, "the distance does not fit in an instruction's 32 bits");
    pk_sample_function *function = add_frames(profile, hint->function, err);
    if (!function) return false;
    unsigned index =
        next_index(profile, function, pk_sample_site(hint->location.line, hint->location.discriminator));
    if (index >= MAX_HINTS_AT_SITE)
        return pk_fail(err, PK_ERR_LIMIT, "more than %d hints at one location", MAX_HINTS_AT_SITE);
    struct target_name target = name_target(hint->kind, index);
    return pk_sample_add_count(profile, function, PK_SAMPLE_TARGETS, hint->location, pk_str_of(target.text),
                               (uint64_t)hint->distance, err);
}

static struct pk_str take_last_word(struct pk_str *line) {
    size_t start = line->len;
    while (start && !pk_is_space(line->ptr[start - 1])) start--;
    struct pk_str word = pk_str_slice(*line, start, line->len);
    *line = pk_str_trim(pk_str_slice(*line, 0, start));
    return word;
}

static bool parse_location(struct pk_str text, struct pk_sample_location *location) {
    struct pk_str after = PK_STR("0");
    uint64_t line, discriminator;
    pk_str_cut(text, '.', &text, &after);
    if (!pk_str_to_u64(text, 10, &line) || !pk_str_to_u64(after, 10, &discriminator)) return false;
    *location = (struct pk_sample_location){(uint32_t)line, (uint32_t)discriminator};
    return line <= PK_SAMPLE_MAX_LINE && discriminator <= UINT32_MAX;
}

static bool parse_distance(struct pk_str text, int64_t *distance) {
    bool is_negative = text.ptr[0] == '-';
    uint64_t size;
    if (!pk_str_to_u64(pk_str_slice(text, is_negative || text.ptr[0] == '+', text.len), 10, &size))
        return false;
    *distance = (int64_t)PK_MIN(size, INT64_MAX) * (is_negative ? -1 : 1);
    return true;
}

static bool fail_expected(const char *expected, struct pk_str found, struct pk_error *err) {
    return pk_fail(err, PK_ERR_MALFORMED, "expected %s, found '%s'", expected, pk_excerpt(found).text);
}

static bool add_line(pk_sample_profile *profile, struct pk_str line, struct pk_error *err) {
    struct pk_prefetch_hint hint = {.function = line};
    struct pk_str distance = take_last_word(&hint.function);
    struct pk_str kind = take_last_word(&hint.function);
    struct pk_str location = take_last_word(&hint.function);
    if (hint.function.len == 0) return fail_expected("FUNCTION LOCATION KIND DISTANCE", line, err);
    if (!parse_location(location, &hint.location))
        return fail_expected("a location such as 3 or 3.1, with a line of at most 65535", location, err);
    if (!parse_kind(kind, &hint.kind)) return fail_expected("nta, t0, t1 or t2", kind, err);
    if (!parse_distance(distance, &hint.distance)) return fail_expected("a distance in bytes", distance, err);
    return pk_prefetch_add(profile, &hint, err);
}

bool pk_prefetch_add_list(pk_sample_profile *profile, const char *path, struct pk_error *err) {
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_str line;
    bool ok = pk_lines_open(&lines, &in, path, err);
    while (ok && pk_lines_next_entry(&lines, &line)) {
        if (add_line(profile, line, err)) continue;
        pk_error_at_line(err, lines.number);
        ok = pk_fail_in(err, path);
    }
    pk_input_deinit(&in);
    return ok;
}

/* ---- Listing ---- */

struct lister {
    const pk_sample_profile *profile;
    pk_prefetch_fn *visit;
    void *context;
    struct pk_buffer frames;
};

static void list_function(struct lister *lister, const pk_sample_function *function) {
    pk_sample_put_context(&lister->frames, lister->profile, function);
    if (lister->frames.failure) return;
    for (PK_SAMPLE_EACH(target, pk_sample_targets(function))) {
        struct pk_prefetch_hint hint = {.function = pk_buffer_str(&lister->frames),
                                        .location = pk_sample_location_of(target->site),
                                        .distance = (int64_t)target->count};
        if (parse_target(pk_sample_name(lister->profile, target->name), &hint.kind))
            lister->visit(lister->context, &hint);
    }
    size_t size = lister->frames.size;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        pk_put_char(&lister->frames, ':');
        pk_sample_put_site(&lister->frames, call->site);
        pk_put_text(&lister->frames, " @ ");
        list_function(lister, call->inlinee);
        if (lister->frames.failure) return;
        lister->frames.size = size;
    }
}

bool pk_prefetch_visit(const pk_sample_profile *profile, pk_prefetch_fn *visit, void *context,
                       struct pk_error *err) {
    struct lister lister = {profile, visit, context, {0}};
    for (size_t i = 0; !lister.frames.failure && i < pk_sample_function_count(profile); i++) {
        lister.frames.size = 0;
        list_function(&lister, pk_sample_function_at(profile, i));
    }
    bool ok = !lister.frames.failure || pk_fail_nomem(err);
    pk_buffer_deinit(&lister.frames);
    return ok;
}
