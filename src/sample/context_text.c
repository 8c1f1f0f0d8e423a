/* Contexts as text, such as "main:3.1 @ parse": writing one, and taking one apart. */
#include "sample/model.h"

void pk_sample_put_site(struct pk_buffer *out, uint64_t site) {
    struct pk_sample_location location = pk_sample_location_of(site);
    pk_put_decimal(out, location.line);
    if (!location.discriminator) return;
    pk_put_char(out, '.');
    pk_put_decimal(out, location.discriminator);
}

static void put_callers(struct pk_buffer *out, const pk_sample_profile *profile,
                        const struct pk_sample_context *context) {
    if (context->depth == 1) return;
    put_callers(out, profile, context->parent);
    pk_put_str(out, pk_sample_name(profile, context->parent->name));
    pk_put_char(out, ':');
    pk_sample_put_site(out, context->site);
    pk_put_text(out, " @ ");
}

void pk_sample_put_context(struct pk_buffer *out, const pk_sample_profile *profile,
                           const pk_sample_function *function) {
    if (function->context) put_callers(out, profile, function->context);
    pk_put_str(out, pk_sample_name(profile, function->name));
}

/* Some tools write a call from above the function's first line with a minus sign. */
static bool parse_call(struct pk_str text, uint64_t *call) {
    struct pk_str line_text = text, discriminator_text = PK_STR("0");
    pk_str_cut(text, '.', &line_text, &discriminator_text);
    bool negative = pk_str_starts_with(line_text, PK_STR("-"));
    uint64_t line, discriminator;
    if (!pk_str_to_u64(pk_str_slice(line_text, negative, line_text.len), 10, &line)) return false;
    if (!pk_str_to_u64(discriminator_text, 10, &discriminator)) return false;
    if (line > UINT32_MAX || discriminator > UINT32_MAX) return false;
    *call = pk_sample_site((uint32_t)(negative ? 0 - line : line), (uint32_t)discriminator);
    return true;
}

static struct pk_str take_frame(struct pk_str *rest) {
    struct pk_str all = *rest;
    const char *end = all.ptr + all.len;
    for (const char *at = all.ptr; (at = memchr(at, '@', (size_t)(end - at))); at++) {
        if (at == all.ptr || at + 1 == end || at[-1] != ' ' || at[1] != ' ') continue;
        *rest = (struct pk_str){at + 2, (size_t)(end - at - 2)};
        return pk_str_slice(all, 0, (size_t)(at - 1 - all.ptr));
    }
    *rest = pk_str_slice(all, all.len, all.len);
    return all;
}

bool pk_sample_next_frame(struct pk_str *rest, struct pk_str *name, uint64_t *call) {
    if (rest->len == 0) return false;
    struct pk_str frame = take_frame(rest), location;
    if (!pk_str_cut_last(frame, ':', name, &location) || !parse_call(location, call)) {
        *name = frame;
        *call = 0;
    }
    return true;
}
