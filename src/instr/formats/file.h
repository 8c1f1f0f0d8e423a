/* One instrumentation profile as its file has it: records in file order, repeats included, values unsorted.
 * `show` reports on this; a merge makes a pk_instr_profile of it. */
#ifndef PK_INSTR_FORMATS_FILE_H
#define PK_INSTR_FORMATS_FILE_H

#include "base/filetype.h"
#include "instr/formats/name_resolver.h"
#include "instr/model/origin.h"

#define PK_EMPTY_PROFILE_MESSAGE "the file is empty, as when a program dies before it writes its profile"

/* What reading does about a count in a raw file that no program can reach. */
enum pk_impossible_counts {
    PK_IMPOSSIBLE_REFUSE, /* fail */
    PK_IMPOSSIBLE_DROP,   /* leave that function out, and list it among the file's `spoiled` */
    PK_IMPOSSIBLE_KEEP,   /* for a user who wants to see the damage */
};

struct pk_spoiled_function {
    struct pk_str name;
    uint64_t count, offset; /* its first impossible count, and where the file has that */
};

/* Words it for an error or a warning, without the file's name. */
void pk_describe_spoiled(struct pk_error *problem, const struct pk_spoiled_function *spoiled);

/* Zero it, and set `visit` if wanted. Names may be borrowed from the input, which must stay open. */
struct pk_instr_file {
    enum pk_filetype type;
    uint32_t version; /* 0 for text */
    uint64_t flags;
    uint64_t memprof_offset; /* of an indexed file's heap profile */
    bool is_intermediate;
    struct pk_origin origin; /* of an intermediate's inputs */
    pk_instr_records records;
    pk_strs binary_ids, vtable_names;
    pk_strs target_names; /* text spells out call targets, which need not have records */
    struct pk_instr_traces traces;
    PK_VEC(struct pk_spoiled_function) spoiled;
    struct pk_arena arena;

    pk_correlator *correlator; /* for raw files with only counters, or NULL */
    enum pk_impossible_counts impossible_counts;
    /* If set, each record goes here instead of to `records`, and is valid only during the call. An indexed
     * file is then never in memory whole. All else but the target names is filled before the first call. */
    void (*visit)(void *context, const struct pk_instr_record *record);
    void *visit_context;
    struct pk_skim *skim; /* if set too, an indexed file offers it each record first */
    /* Without `visit`, if this is set, the records' names belong to its table, and their hashes are checked.
     */
    struct pk_name_resolver *resolver;
};

/* Empties the file for the next read, and keeps its memory. */
void pk_instr_file_reset(struct pk_instr_file *file);
void pk_instr_file_deinit(struct pk_instr_file *file);

/* For the readers of the formats. */
static PK_ALWAYS_INLINE bool pk_instr_file_add(struct pk_instr_file *file, struct pk_instr_record record,
                                               struct pk_error *err) {
    if (file->visit) {
        // With its address taken, `record` could not stay in registers.
        struct pk_instr_record visited = record;
        file->visit(file->visit_context, &visited);
        return true;
    }
    if (!pk_vec_push(&file->records, record)) return pk_fail_nomem(err);
    return !file->resolver || pk_name_resolver_add(file->resolver, &file->records, err);
}

/* Checks the flags of a version word that was read at `offset`. */
bool pk_instr_check_flags(uint64_t flags, uint64_t offset, struct pk_error *err);
/* Fails, naming the difference, if counts with these flags cannot be added. `others` reads as "earlier
 * inputs". */
bool pk_instr_check_addable(uint64_t flags, uint64_t other_flags, const char *others, struct pk_error *err);
/* Appends copies of the ids in a section of raw or indexed binary ids. */
bool pk_read_binary_ids(struct pk_cursor section, bool may_lack_padding, pk_strs *ids,
                        struct pk_arena *arena);

#endif
