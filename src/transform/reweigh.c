/* Scaling and normalising counts.
 *
 * A merge takes only whole weights, and adds exactly. So inputs are normalised by large whole weights, and
 * the sum is divided, and rounded, once. */
#include "analysis/profile.h"
#include "instr/profile.h"
#include "profkit/repair.h"
#include "sample/model.h"

/* ---- Scaling ---- */

struct scaler {
    struct pk_fraction factor;
    uint64_t ceiling;
    bool overflowed;
};

static void scale(struct scaler *scaler, uint64_t *count) {
    if (*count == 0) return;
    uint64_t numerator = scaler->factor.numerator, denominator = scaler->factor.denominator;
    uint64_t whole = pk_mul_saturating(*count / denominator, numerator, &scaler->overflowed);
    uint64_t rest = (*count % denominator * numerator + denominator / 2) / denominator;
    uint64_t scaled = pk_add_saturating(whole, rest, &scaler->overflowed);
    scaler->overflowed |= scaled > scaler->ceiling && scaled > *count;
    *count = PK_MAX(scaled, 1);
}

static bool check_factor(struct pk_fraction factor, struct pk_error *err) {
    return (factor.numerator && factor.denominator) ||
           pk_fail(err, PK_ERR_ARGUMENT, "a profile can be scaled only by a fraction above zero");
}

static bool fail_overflow(struct pk_str function, struct pk_error *err) {
    return pk_fail(err, PK_ERR_LIMIT, "%s: a scaled count does not fit in 64 bits; use a smaller factor",
                   pk_excerpt(function).text);
}

static void scale_record(struct scaler *scaler, struct pk_instr_record *record) {
    if (pk_record_is_pseudo(record)) return;
    for (uint32_t i = 0; i < record->n_counters; i++) scale(scaler, &record->counters[i]);
    const struct pk_instr_extras *extras = record->extras;
    if (!extras) return;
    for (uint32_t i = 0; extras->uniform && i < record->n_counters; i++) scale(scaler, &extras->uniform[i]);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        for (uint32_t i = 0; i < extras->n_sites[kind]; i++)
            for (uint32_t v = 0; v < extras->sites[kind][i].n_values; v++)
                scale(scaler, &extras->sites[kind][i].values[v].count);
}

bool pk_instr_scale(pk_instr_profile *profile, struct pk_fraction factor, struct pk_error *err) {
    if (!check_factor(factor, err)) return false;
    struct scaler scaler = {factor, PK_INSTR_MAX_COUNT, false};
    for (size_t i = 0; i < profile->records.count; i++) {
        scale_record(&scaler, &profile->records.items[i]);
        if (scaler.overflowed) return fail_overflow(profile->records.items[i].name, err);
    }
    return true;
}

static void scale_function(struct scaler *scaler, pk_sample_function *function) {
    bool holds_inlinees = function->total >= pk_sample_inlined_total(function);
    scale(scaler, &function->total);
    scale(scaler, &function->head);
    for (unsigned list = 0; list < PK_SAMPLE_INLINEES; list++)
        for (PK_SAMPLE_EACH(entry, function->lists[list])) scale(scaler, &entry->count);
    for (PK_SAMPLE_EACH(call, function->inlinees)) scale_function(scaler, call->inlinee);
    if (holds_inlinees) function->total = PK_MAX(function->total, pk_sample_inlined_total(function));
}

bool pk_sample_scale(pk_sample_profile *profile, struct pk_fraction factor, struct pk_error *err) {
    if (!check_factor(factor, err)) return false;
    struct scaler scaler = {factor, UINT64_MAX, false};
    for (size_t i = 0; i < profile->functions.count; i++) {
        scale_function(&scaler, profile->functions.items[i]);
        if (scaler.overflowed)
            return fail_overflow(pk_sample_name(profile, profile->functions.items[i]->name), err);
    }
    return true;
}

/* ---- Normalising ---- */

uint64_t pk_instr_total(const pk_instr_profile *profile) {
    uint64_t total = 0;
    for (size_t i = 0; i < profile->records.count; i++)
        total = pk_weight_sum(total, pk_record_weight(&profile->records.items[i]));
    return total;
}

uint64_t pk_sample_total(const pk_sample_profile *profile) {
    uint64_t total = 0;
    for (size_t i = 0; i < profile->functions.count; i++)
        total = pk_weight_sum(total, profile->functions.items[i]->total);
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
