/* What other folders may do with an instrumentation profile, beyond the public profkit/instr.h. The structs
 * behind profiles and records are private to this folder. */
#ifndef PK_INSTR_INSTR_H
#define PK_INSTR_INSTR_H

#include "base/cutoffs.h"
#include "base/input.h"
#include "base/intern.h"
#include "profkit/instr.h"

/* ---- Finding records ---- */

/* As pk_instr_find, for the MD5 of a name. */
const pk_instr_record *pk_instr_find_by_hash(const pk_instr_profile *profile, uint64_t name_hash);
/* The record with that MD5 of its name and that function hash, or NULL. */
const pk_instr_record *pk_instr_find_version(const pk_instr_profile *profile, uint64_t name_hash,
                                             uint64_t function_hash);
/* Warms the cache for a search that is some steps ahead in a loop. */
void pk_instr_prefetch(const pk_instr_profile *profile, uint64_t name_hash);

/* ---- Reading a record ---- */

/* The index at which pk_instr_record_at gives the record. */
size_t pk_instr_record_index(const pk_instr_profile *profile, const pk_instr_record *record);
uint64_t pk_instr_record_name_hash(const pk_instr_record *record);
/* Whether it is the record that pk_instr_find gives for its name. */
bool pk_instr_record_is_first(const pk_instr_record *record);
/* Whether it holds a hot or warm mark instead of counts. */
bool pk_instr_record_is_pseudo(const pk_instr_record *record);
/* Whether its function hash has PK_INSTR_CS_HASH_BIT, which has that meaning only in an IR profile. */
bool pk_instr_record_is_context_sensitive(const pk_instr_record *record);
/* The sum of its counters, which stops at UINT64_MAX. It is 0 for a record with a mark. */
uint64_t pk_instr_record_sum(const pk_instr_record *record);
/* Adds each of its counters, unless it has a mark. */
void pk_instr_histogram_add(struct pk_histogram *histogram, const pk_instr_record *record);

/* ---- Changing the record at an index ---- */

/* Lets `change` rewrite all the counts of a record, some at a time: the counters, the uniform counts of GPU
 * code, and the counts of profiled values. It must keep counts in their order of size, as scaling does. A
 * record with a mark is left alone. */
void pk_instr_change_counts(pk_instr_profile *profile, size_t index,
                            void (*change)(void *context, uint64_t *counts, size_t n), void *context);
/* Marks the function as hot, or else as warm. The compiler then ignores its counters. */
void pk_instr_mark(pk_instr_profile *profile, size_t index, bool is_hot);
/* Takes the counts of `baseline` off those of the record, stopping at zero. Returns false, and changes
 * nothing, if the numbers of counters differ or either record has a mark. */
bool pk_instr_subtract_record(pk_instr_profile *profile, size_t index, const pk_instr_record *baseline);
/* Fails, naming the difference, if the counters of `other` mean something else than those of `profile`. The
 * message calls the former "it" and the latter "the inputs". */
bool pk_instr_check_same_meaning(const pk_instr_profile *profile, const pk_instr_profile *other,
                                 struct pk_error *err);

/* ---- Files ---- */

enum {
    PK_INSTR_HEAD_BYTES = 16
};

enum pk_instr_head {
    PK_INSTR_HEAD_OTHER,     /* text, or another kind of file */
    PK_INSTR_HEAD_COUNTERS,  /* a raw profile, or an indexed one without a heap profile */
    PK_INSTR_HEAD_WITH_HEAP, /* an indexed profile that holds a heap profile */
};

/* Reads only the header of an indexed file, and fails if it has no heap profile. Errors do not name it. */
bool pk_instr_find_heap_section(struct pk_input *in, uint64_t *offset, struct pk_error *err);

/* Adds the build ids of a raw or indexed profile, and reads little else. Other files have none. */
bool pk_instr_read_binary_ids(const char *path, struct pk_interner *ids, struct pk_error *err);

/* Judges a file by its first bytes. */
enum pk_instr_head pk_instr_judge_head(const uint8_t head[PK_INSTR_HEAD_BYTES]);

#endif
