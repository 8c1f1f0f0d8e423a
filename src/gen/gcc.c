/* The facts are from gcc's auto-profile.cc and input.h, and tests/gen/test_gcc.py checks them with each
 * release.
 *
 * - Up to 12, gcc drops the discriminator of each record, and the last record of a line wins.
 * - From 13, it looks a statement up by its line and discriminator, and finds nothing without the right one.
 * - From 16, a discriminator in the binary has three fields: the base in bits 0-7, the multiplicity in bits
 * 8-14 and the number of the copy in bits 15-25. gcc reads the profile before it copies code, so by the base.
 */
#include "gen/gcc.h"

#include "base/num.h"
#include "gen/generator.h"

enum {
    DEFAULT_RELEASE = 12,
    MAX_RELEASE = 63,
};

static const struct pk_gcc_rules releases[] = {
    {16, .gcov_version = 3, .discriminator_mask = 0xff, .numbers_copies = true,
     .takes_absent_as_never_run = true},
    {13, .gcov_version = 2, .discriminator_mask = 0xffff},
    {12, .gcov_version = 2},
    {1, .gcov_version = 1},
};

const struct pk_gcc_rules *pk_gcc_rules_of(unsigned release) {
    const struct pk_gcc_rules *rules = releases;
    while (rules->first_release > (release ? release : DEFAULT_RELEASE)) rules++;
    return rules;
}

/* The start-up files and static libraries of a program may come from other releases than its own code. */
bool pk_gcc_release_of_counts(pk_gen *gen, unsigned *release, bool *has_most, struct pk_error *err) {
    uint64_t weights[MAX_RELEASE + 1] = {0};
    const struct pk_program_part *part = NULL;
    unsigned part_release = 0;
    for (size_t i = 0; i < gen->counts.ranges.count; i++) {
        const struct pk_counted *range = &gen->counts.ranges.items[i];
        if (!part || range->from < part->start || range->from >= part->end) {
            part = pk_program_part_at(gen->program, range->from);
            if (!part) continue;
            if (!pk_program_gcc_release_at(gen->program, part->start, &part_release, err)) return false;
        }
        weights[PK_MIN(part_release, (unsigned)MAX_RELEASE)] += range->count;
    }
    uint64_t other_compilers = weights[0];
    weights[0] = 0;
    *release = 0;
    for (unsigned candidate = 1; candidate <= MAX_RELEASE; candidate++)
        if (weights[candidate] > weights[*release]) *release = candidate;
    *has_most = weights[*release] > other_compilers;
    return true;
}
