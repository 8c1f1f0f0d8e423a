/* What a recording is asked to be, and what came of it. */
#ifndef PK_RECORD_OPTIONS_H
#define PK_RECORD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum pk_record_method {
    PK_RECORD_AUTO,     /* hardware where there is some, else software */
    PK_RECORD_HARDWARE, /* the processor's branch records */
    PK_RECORD_SOFTWARE, /* branch stacks made by looking ahead from a stopped thread */
    PK_RECORD_TIMER,    /* addresses alone */
};

enum {
    PK_RECORD_MAX_FREQUENCY = 100000,
    PK_RECORD_MAX_DEPTH = 2048, /* with a call stack, about all that fits in a record */
    PK_RECORD_MAX_FRAMES = 127, /* perf's own limit */
};

struct pk_record_options {
    const char *output;
    char *const *command; /* ends with NULL */
    enum pk_record_method method;
    unsigned frequency; /* samples in a second of a running thread; 0 for the method's default */
    unsigned depth;     /* branches in a software sample; 0 for the default */
    bool call_stacks;
};

struct pk_record_result {
    bool has_run;                 /* the command was started, and has ended */
    int wait_status;              /* how, as waitpid tells */
    int exec_failure;             /* an errno value, if it could not be started */
    enum pk_record_method method; /* never PK_RECORD_AUTO */
    uint64_t n_samples, n_lost, size_bytes;
    /* Software samples cut short by an instruction that cannot be followed, and the last such. */
    uint64_t n_blocked;
    char blocking_instruction[160];
};

#endif
