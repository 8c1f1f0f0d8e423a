/* Makes profkit's calls to the allocator or to the system go wrong. */
#ifndef PK_TESTS_FAULTS_H
#define PK_TESTS_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum resource {
    NO_RESOURCE,
    MEMORY, /* and threads */
    FILES,
};

struct fault_plan {
    enum resource resource;
    bool surveys;       /* nothing fails; the calls are noted for faults_worth_trying */
    size_t first, last; /* the calls for that resource that fail, counted from 1 */
    bool stutters;      /* reads and writes are interrupted, and move only a few bytes */
    bool lacks_tmpfile; /* as on NFS */
};

void faults_begin(struct fault_plan plan);
/* The name of the first function that failed, or "-". */
const char *faults_end(void);

/* After a survey: the first and the last call from each place, which is a distinct stack of callers. */
struct call_place {
    size_t first, last;
};
const struct call_place *faults_worth_trying(size_t *n_places);

#endif
