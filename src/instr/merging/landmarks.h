/* Short cuts into the list of one name's records, which is sorted by hash. Nearly all such lists are short,
 * but `main` has a record for each program in a merge, and walking to each of them would take quadratic
 * time. */
#ifndef PK_INSTR_MERGING_LANDMARKS_H
#define PK_INSTR_MERGING_LANDMARKS_H

#include "base/vec.h"
#include "instr/model/record.h"

enum {
    PK_STEPS_BETWEEN_LANDMARKS = 32
};

/* Records, each as its index plus one, sorted by name and hash. A zeroed struct is empty. */
typedef PK_VEC(uint32_t) pk_landmarks;

/* The last record with a lower hash in the list that goes on from `at`, or else `at`. It sets landmarks on
 * its way, if there is memory for them. */
uint32_t pk_landmarks_skip(pk_landmarks *landmarks, const struct pk_instr_record *records, uint32_t at,
                           uint64_t hash);

#endif
