/* Keeps the functions whose names or contexts match. An MD5 is compared with the hash of the pattern. */
#include "base/filter.h"

#include "sample/model.h"

/* The pattern, taken as a name or a context, with an MD5 for each name. */
static void put_hashed(struct pk_buffer *out, const char *pattern) {
    struct pk_str rest = pk_str_of(pattern ? pattern : ""), name;
    uint64_t call;
    while (pk_sample_next_frame(&rest, &name, &call)) {
        pk_put_decimal(out, pk_sample_name_md5(name));
        if (rest.len == 0) break;
        pk_put_char(out, ':');
        pk_sample_put_site(out, call);
        pk_put_text(out, " @ ");
    }
}

struct selector {
    struct pk_filter filter;
    struct pk_buffer hashed_keep, hashed_drop, context;
};

static bool is_kept(struct selector *selector, const pk_sample_profile *profile,
                    const pk_sample_function *function) {
    selector->context.size = 0;
    pk_sample_put_context(&selector->context, profile, function);
    struct pk_str context = pk_buffer_str(&selector->context);
    uint64_t md5;
    if (!pk_sample_name_is_md5(pk_sample_name(profile, function->name), &md5))
        return pk_filter_passes(&selector->filter, context);
    struct pk_str keep = pk_buffer_str(&selector->hashed_keep), drop = pk_buffer_str(&selector->hashed_drop);
    if (keep.len && !pk_str_contains(context, keep)) return false;
    return !drop.len || !pk_str_contains(context, drop);
}

bool pk_sample_filter(pk_sample_profile *profile, const char *keep, const char *drop, struct pk_error *err) {
    struct selector selector = {0};
    if (!pk_filter_init(&selector.filter, keep, drop, err)) return false;
    put_hashed(&selector.hashed_keep, keep);
    put_hashed(&selector.hashed_drop, drop);
    for (size_t i = profile->functions.count; i-- > 0;)
        if (!is_kept(&selector, profile, profile->functions.items[i]))
            pk_sample_detach(profile, profile->functions.items[i]);
    bool failed = selector.hashed_keep.failure || selector.hashed_drop.failure || selector.context.failure;
    pk_buffer_deinit(&selector.hashed_keep);
    pk_buffer_deinit(&selector.hashed_drop);
    pk_buffer_deinit(&selector.context);
    if (!pk_filter_finish(&selector.filter, err)) return false;
    return !failed || pk_fail_nomem(err);
}

static void drop_named_inlinees(const pk_sample_profile *profile, pk_sample_function *function,
                                bool (*is_dropped)(struct pk_str name)) {
    uint32_t n_kept = 0;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        if (is_dropped(pk_sample_name(profile, call->name))) continue;
        drop_named_inlinees(profile, call->inlinee, is_dropped);
        function->inlinees.items[n_kept++] = *call;
    }
    function->inlinees.count = n_kept;
}

void pk_sample_drop_named(pk_sample_profile *profile, bool (*is_dropped)(struct pk_str name)) {
    for (size_t i = profile->functions.count; i-- > 0;) {
        pk_sample_function *function = profile->functions.items[i];
        if (is_dropped(pk_sample_name(profile, function->name)))
            pk_sample_detach(profile, function);
        else
            drop_named_inlinees(profile, function, is_dropped);
    }
}
