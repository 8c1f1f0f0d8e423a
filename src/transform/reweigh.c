/* Scaling and normalising counts.
 *
 * A merge takes only whole weights, and adds exactly. So inputs are normalised by large whole weights, and
 * the sum is divided, and rounded, once. */
#include "base/parallel.h"
#include "instr/instr.h"
#include "profkit/repair.h"
#include "sample/inner.h"

/* ---- Scaling ---- */

struct scaler {
    struct pk_fraction factor;
    uint64_t ceiling;
    bool overflowed;
};

/* Rounds to the nearest, but never down to 0. */
static uint64_t scale(struct scaler *scaler, uint64_t count) {
    if (count == 0) return 0;
    uint64_t numerator = scaler->factor.numerator, denominator = scaler->factor.denominator;
    uint64_t whole = pk_mul_saturating(count / denominator, numerator, &scaler->overflowed);
    uint64_t rest = (count % denominator * numerator + denominator / 2) / denominator;
    uint64_t scaled = pk_add_saturating(whole, rest, &scaler->overflowed);
    scaler->overflowed |= scaled > scaler->ceiling && scaled > count;
    return PK_MAX(scaled, 1);
}

static bool check_factor(struct pk_fraction factor, struct pk_error *err) {
    if (factor.numerator && factor.denominator) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "a profile can be scaled only by a fraction above zero");
}

static bool fail_overflow(struct pk_str function, struct pk_error *err) {
    return pk_fail(err, PK_ERR_LIMIT, "%s: a scaled count does not fit in 64 bits; use a smaller factor",
                   pk_excerpt(function).text);
}

static void scale_counts(void *scaler, uint64_t *counts, size_t n) {
    for (size_t i = 0; i < n; i++) counts[i] = scale(scaler, counts[i]);
}

bool pk_instr_scale(pk_instr_profile *profile, struct pk_fraction factor, struct pk_error *err) {
    if (!check_factor(factor, err)) return false;
    struct scaler scaler = {factor, PK_INSTR_MAX_COUNT, false};
    for (size_t i = 0; i < pk_instr_record_count(profile); i++) {
        pk_instr_change_counts(profile, i, scale_counts, &scaler);
        if (scaler.overflowed)
            return fail_overflow(pk_instr_record_name(pk_instr_record_at(profile, i)), err);
    }
    return true;
}

static void scale_function(const pk_sample_profile *profile, struct scaler *scaler,
                           pk_sample_function *function) {
    bool holds_inlinees = pk_sample_function_total(function) >= pk_sample_inlinees_total(function);
    uint64_t total = scale(scaler, pk_sample_function_total(function));
    pk_sample_set_head(function, scale(scaler, pk_sample_function_head(function)));
    for (unsigned list = 0; list < PK_SAMPLE_INLINEES; list++) {
        for (PK_SAMPLE_EACH(entry, pk_sample_list_of(function, list))) {
            if (list == PK_SAMPLE_TARGETS && pk_sample_is_hint(profile, entry->name)) continue;
            entry->count = scale(scaler, entry->count);
        }
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) scale_function(profile, scaler, call->inlinee);
    // Rounding must not leave the inlinees with more than their caller has.
    uint64_t least = holds_inlinees ? pk_sample_inlinees_total(function) : 0;
    pk_sample_set_total(function, PK_MAX(total, least));
}

struct sample_scaling {
    const pk_sample_profile *profile;
    struct pk_fraction factor;
    const pk_sample_function **overflowed; /* for each step, the function at which it stopped, or NULL */
};

static void scale_step(void *context, size_t step, unsigned worker) {
    (void)worker;
    const struct sample_scaling *scaling = context;
    const pk_sample_functions *functions = pk_sample_functions_of(scaling->profile);
    struct scaler scaler = {scaling->factor, UINT64_MAX, false};
    size_t end = PK_MIN((step + 1) * PK_SAMPLE_FUNCTIONS_PER_STEP, functions->count);
    for (size_t i = step * PK_SAMPLE_FUNCTIONS_PER_STEP; i < end && !scaler.overflowed; i++) {
        pk_sample_prefetch_ahead(functions->items + i, end - i);
        scale_function(scaling->profile, &scaler, functions->items[i]);
        if (scaler.overflowed) scaling->overflowed[step] = functions->items[i];
    }
}

bool pk_sample_scale(pk_sample_profile *profile, struct pk_fraction factor, struct pk_error *err) {
    if (!check_factor(factor, err)) return false;
    size_t n_steps = pk_sample_step_count(pk_sample_function_count(profile));
    struct sample_scaling scaling = {profile, factor, calloc(n_steps + 1, sizeof *scaling.overflowed)};
    if (!scaling.overflowed) return pk_fail_nomem(err);
    pk_parallel_for(pk_sample_threads(profile), n_steps, scale_step, &scaling);
    const pk_sample_function *first = NULL;
    for (size_t step = 0; step < n_steps && !first; step++) first = scaling.overflowed[step];
    free(scaling.overflowed);
    return first ? fail_overflow(pk_sample_function_name(profile, first), err) : true;
}

/* ---- Normalising ---- */

uint64_t pk_instr_total(const pk_instr_profile *profile) {
    uint64_t total = 0;
    bool overflowed;
    for (size_t i = 0; i < pk_instr_record_count(profile); i++)
        total = pk_add_saturating(total, pk_instr_record_sum(pk_instr_record_at(profile, i)), &overflowed);
    return total;
}

/* The part of a function's total that other functions have too. */
static uint64_t copied_total(const pk_sample_function *function) {
    uint64_t total = 0;
    bool overflowed;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        uint64_t copied = pk_sample_is_copy(call->inlinee) ? pk_sample_function_total(call->inlinee)
                                                           : copied_total(call->inlinee);
        total = pk_add_saturating(total, copied, &overflowed);
    }
    return PK_MIN(total, pk_sample_function_total(function));
}

uint64_t pk_sample_total(const pk_sample_profile *profile) {
    uint64_t total = 0;
    bool overflowed;
    for (size_t i = 0; i < pk_sample_function_count(profile); i++) {
        const pk_sample_function *function = pk_sample_function_at(profile, i);
        total = pk_add_saturating(total, pk_sample_function_total(function) - copied_total(function),
                                  &overflowed);
    }
    return total;
}

static double weight_of(struct pk_merge_input input) {
    return input.weight ? (double)input.weight : 1;
}

bool pk_normalize_weights(struct pk_merge_input *inputs, const uint64_t *totals, size_t n_inputs,
                          uint32_t *denominator, struct pk_error *err) {
    enum {
        MIN_DENOMINATOR = 1 << 9,
        MAX_DENOMINATOR = 1 << 30
    };
    const double room = 0x1p60; // call counts may be somewhat above the total
    uint64_t largest = 1;
    double weights = 0;
    for (size_t i = 0; i < n_inputs; i++) {
        largest = PK_MAX(largest, totals[i]);
        weights += weight_of(inputs[i]);
    }
    *denominator = MAX_DENOMINATOR;
    while (*denominator && *denominator * weights * (double)largest > room) *denominator /= 2;
    if (*denominator < MIN_DENOMINATOR)
        return pk_fail(err, PK_ERR_LIMIT,
                       "the inputs are too large to normalise: one has a total of %s; scale it down first",
                       pk_grouped(largest).text);
    for (size_t i = 0; i < n_inputs; i++) {
        double factor = totals[i] ? (double)largest / (double)totals[i] : 1;
        uint64_t twice = (uint64_t)(2 * factor * weight_of(inputs[i]) * *denominator);
        inputs[i].weight = (twice + 1) / 2; // llround would make the program load libm
    }
    return true;
}
