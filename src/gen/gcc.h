/* What each release of gcc needs of a profile for -fauto-profile. */
#ifndef PK_GEN_GCC_H
#define PK_GEN_GCC_H

#include "profkit/gen.h"

struct pk_gcc_rules {
    unsigned first_release;
    unsigned gcov_version;       /* the only one that it reads */
    uint32_t discriminator_mask; /* the bits by which it looks a line up */
    /* Higher bits of a discriminator number the copies of the code, and hold their multiplicity. */
    bool numbers_copies;
    bool takes_absent_as_never_run; /* of a function that the profile lacks */
};

/* The release of gcc whose code has the most counts, or 0 if none has any. `*has_most` tells whether that is
 * more than the code of other compilers has. */
bool pk_gcc_release_of_counts(pk_gen *gen, unsigned *release, bool *has_most, struct pk_error *err);
/* Release 0 gets those of gcc 12. */
const struct pk_gcc_rules *pk_gcc_rules_of(unsigned release);

/* How many runs of the source's code one run of an instruction stands for, after unrolling or vectorising. */
static inline uint32_t pk_gcc_multiplicity(const struct pk_gcc_rules *rules, uint32_t discriminator) {
    uint32_t multiplicity = rules->numbers_copies ? discriminator >> 8 & 0x7f : 0;
    return multiplicity ? multiplicity : 1;
}

#endif
