/* What other folders may do with a heap profile. The struct behind it is private to this folder. Errors do
 * not name the file. */
#ifndef PK_MEMPROF_MEMPROF_H
#define PK_MEMPROF_MEMPROF_H

#include "base/buffer.h"
#include "base/filetype.h"
#include "memprof/setup.h"
#include "profkit/memprof.h"

/* The rest of pk_memprof_new, for options that are whole. `binary` may be NULL. The profile takes it over,
 * and closes it even if this fails. */
pk_memprof *pk_heap_new(const struct pk_memprof_opts *opts, const struct pk_heap_binary *binary,
                        struct pk_error *err);
void pk_heap_set_thresholds(pk_memprof *profile, struct pk_heap_thresholds thresholds);

/* ---- Merging, one input at a time ---- */

/* Parses a raw heap profile, which needs no other, so any thread may do it at any time. The run takes the
 * input over, and leaves it zeroed. Closing NULL is harmless. */
struct pk_heap_run *pk_heap_run_open(struct pk_input *in, struct pk_error *err);
void pk_heap_run_close(struct pk_heap_run *run);

/* These check a run, or a YAML heap profile or the section of an indexed profile, but do not add it yet. */
bool pk_heap_read_run(pk_memprof *profile, struct pk_heap_run *run, struct pk_error *err);
bool pk_heap_read(pk_memprof *profile, struct pk_input *in, enum pk_filetype type, uint64_t section_offset,
                  unsigned n_threads, struct pk_error *err);
/* Adds what was read last. After a failure, for lack of memory, the profile is of no use. */
bool pk_heap_commit(pk_memprof *profile, struct pk_error *err);
bool pk_heap_has_inputs(const pk_memprof *profile);

/* ---- Writing ---- */

/* Chooses the MemProf version for an LLVM release, or with 0 for the compiler of the inputs. Fails if that
 * cannot read the profile. */
bool pk_heap_choose_version(const pk_memprof *profile, unsigned llvm_release, unsigned *version,
                            struct pk_error *err);
/* After that, fills an empty buffer with the section of an indexed profile that is to lie at `offset`. A
 * failure is left in the buffer. */
void pk_heap_write(const pk_memprof *profile, unsigned llvm_release, uint64_t offset, struct pk_buffer *out);

/* Reads an input of any of those types into an empty profile, and prints it as llvm-profdata 22 does. A raw
 * profile is listed in full, with names. Any other becomes the YAML that can be read back. */
bool pk_heap_print(pk_memprof *profile, struct pk_input *in, enum pk_filetype type, uint64_t section_offset,
                   struct pk_buffer *out, struct pk_error *err);

#endif
