/* Fuzz targets. An input is a file as a user might bring it, and a target is a table of what to do with it:
 * mostly profkit's own commands, run in this process. So a finding can be repeated on the command line.
 *
 * Commands run in the directory that seeds.py fills with companions, such as the program that a recording is
 * of. In them IN stands for the input, and OUT and AGAIN for outputs; all three are files in memory. */
#ifndef FUZZ_H
#define FUZZ_H

#include "profkit/base.h"

/* An input that stands for a directory has this between its files. */
#define FUZZ_NEXT_FILE "<next file>"

struct fuzz_input {
    struct pk_str bytes;
    const char *path;
    bool is_parsed;
    struct pk_str parsed; /* the OUT of the target's `parse` */
};

struct fuzz_step {
    const char *command;
    bool (*call)(const struct fuzz_input *input); /* in place of a command */
    const char *needs;                            /* the step is only for inputs that hold this text */
    const char *read_back;                        /* a command that must succeed if the first did */
    bool is_lossless; /* and whose AGAIN must equal the OUT of the target's `parse` */
};

struct fuzz_target {
    const char *name;
    struct fuzz_step parse; /* an input that fails this takes only the steps with `needs` */
    const struct fuzz_step *steps;
    size_t n_steps;
};

/* targets.c */
extern const struct fuzz_target fuzz_targets[];
extern const size_t fuzz_n_targets;

/* harness.c */
/* Makes the files in memory, and gives the target that --target=NAME names. Exits if there is none. */
const struct fuzz_target *fuzz_start(int argc, char **argv);
/* Aborts on a fault. Runs every step and prints it if `is_thorough`; otherwise one, which the input picks. */
void fuzz_run(const struct fuzz_target *target, struct pk_str bytes, bool is_thorough);
void fuzz_require(bool condition, const char *claim);

/* readers.c: for what no command reaches, or none safely. */
bool fuzz_read_object(const struct fuzz_input *input);
bool fuzz_read_dwarf(const struct fuzz_input *input);
bool fuzz_read_probes(const struct fuzz_input *input);
bool fuzz_read_running_sum(const struct fuzz_input *input);
bool fuzz_read_directory(const struct fuzz_input *input);
bool fuzz_read_manglings(const struct fuzz_input *input);
bool fuzz_read_response_file(const struct fuzz_input *input);
bool fuzz_suits_extbinary(const struct fuzz_input *input);
bool fuzz_has_no_empty_traces(const struct fuzz_input *input);
bool fuzz_stays_in_directory(const struct fuzz_input *input);

/* coverage.c */
bool fuzz_write_coverage(const struct fuzz_input *input);
bool fuzz_apply_patch(const struct fuzz_input *input);

#endif
