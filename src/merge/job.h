/* What the parts of the pipeline share. pipeline.c has the order of the steps, which is the same for every
 * kind of profile; instr_steps.c and sample_steps.c carry them out for one kind each. */
#ifndef PK_MERGE_JOB_H
#define PK_MERGE_JOB_H

#include "base/job.h"
#include "merge/inputs.h"
#include "merge/watch/watch.h"

struct pk_merge {
    struct pk_merge_opts opts;
    /* The caller's options of each kind, with the shared fields filled in by `prepare`. */
    struct pk_instr_merge_opts instr_read;
    struct pk_instr_write_opts instr_write;
    struct pk_sample_read_opts sample_read;
    struct pk_sample_write_opts sample_write;
    struct pk_supplement_opts supplement;
    struct pk_sample_trim_opts trim;

    struct pk_job job;     /* the caller's */
    struct pk_job reading; /* the same, but it takes note of conflicts and bad inputs */
    const struct pk_kind_steps *steps;
    struct pk_inputs inputs;
    struct pk_watch *watch; /* or NULL */
    uint32_t denominator;   /* of the inputs' weights */
    struct pk_merge_account account;
    uint64_t n_bad_noted;
    bool lacks_total; /* the input that is also the output was left out */
    enum {
        PK_MERGE_OPEN,
        PK_MERGE_FAILED,
        PK_MERGE_DONE
    } state;
    pk_instr_profile *instr;
    pk_sample_profile *samples;
};

struct pk_kind_steps {
    /* Refuses options that do not suit the kind, before any work is done. */
    bool (*prepare)(pk_merge *merge, struct pk_error *err);
    /* The sum of all counts of one input. `content` is NULL, or as in pk_merge_opts. */
    bool (*total_of)(const pk_merge *merge, const char *path, const struct pk_str *content, uint64_t *total,
                     struct pk_error *err);
    /* Adds up and renames the inputs, and fills the account's loss. The rest work on that sum. */
    bool (*add_up)(pk_merge *merge, struct pk_error *err);
    bool (*scale)(pk_merge *merge, struct pk_fraction factor, struct pk_error *err);
    bool (*subtract)(pk_merge *merge, const struct pk_merge_input *baseline, size_t *n_unmatched,
                     struct pk_error *err);
    /* The steps that only this kind has, and the choice of format. */
    bool (*finish)(pk_merge *merge, struct pk_error *err);
    bool (*write)(const pk_merge *merge, struct pk_error *err);
};

extern const struct pk_kind_steps pk_instr_steps, pk_sample_steps;

/* Gives an option struct the threads and callbacks of a job. */
#define PK_SHARE_JOB(opts, job)                                                                              \
    ((opts)->size = sizeof *(opts), (opts)->n_threads = (job)->n_threads, (opts)->warn = (job)->warn,        \
     (opts)->progress = (job)->progress, (opts)->cancel = (job)->cancel,                                     \
     (opts)->warn_context = (job)->warn_context)

#endif
