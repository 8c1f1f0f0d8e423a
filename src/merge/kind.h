/* Tells the kinds of profile apart by their first bytes, so that nobody has to name the kind. */
#ifndef PK_MERGE_KIND_H
#define PK_MERGE_KIND_H

#include "profkit/merge.h"

/* Replaces PK_PROFILE_DETECT by the kind of the first input that tells, else by PK_PROFILE_INSTR. `contents`
 * is NULL, or has each input's bytes as in pk_merge_opts. With `needs_one_readable`, it fails if no input can
 * be opened. Standard input and the shell's <(...) stay readable; a named pipe is not looked at. */
bool pk_detect_kind(const struct pk_merge_input *inputs, const struct pk_str *contents, size_t n_inputs,
                    bool needs_one_readable, enum pk_profile_kind *kind, struct pk_error *err);

/* The same for one file, which must be readable. */
static inline bool pk_detect_kind_of(const char *path, enum pk_profile_kind *kind, struct pk_error *err) {
    return pk_detect_kind(&(struct pk_merge_input){path, 1}, NULL, 1, true, kind, err);
}

/* False for standard input, pipes and devices. */
bool pk_is_rereadable(const char *path);

#endif
