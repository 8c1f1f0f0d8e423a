/* One input on its way into a profile.
 *
 * A reader cuts its file into pieces of whole functions, and threads parse these into scratch memory. Only
 * when all of the file has proved sound are the pieces added to the profile, again in parallel. So a damaged
 * input adds no samples, and memory holds the result and one input however many there are. Where damage would
 * fail the whole merge, there is no need to wait: pieces are added early, while they are in the cache.
 *
 * While threads parse, the profile's names and trie are only read. Pieces are parsed in waves, and after each
 * wave one thread adds the names and contexts that were new, in the order of the file. So nothing depends on
 * the threads. */
#ifndef PK_SAMPLE_MERGING_STAGE_H
#define PK_SAMPLE_MERGING_STAGE_H

#include "base/job.h"
#include "sample/additions.h"
#include "sample/formats/file.h"
#include "sample/merging/fingerprint.h"
#include "sample/model.h"

enum {
    PK_SAMPLE_PIECE_BYTES = 128 << 10 /* with what is made of it, this stays in the cache */
};

/* The names in a piece of text are numbered from here as they are met, until the commit. */
#define PK_SAMPLE_FIRST_NEW_NAME ((uint32_t)1 << 31)

/* A function that is no inlinee. */
struct pk_sample_staged {
    pk_sample_function *function;
    struct pk_sample_context *context;
    pk_sample_function *sum; /* the profile's function, from the commit on */
    uint32_t table_index;    /* by which a binary file refers to it */
    uint8_t mishaps;
    bool is_repeat; /* an earlier function of this input has the same context */
};

struct pk_sample_spelled {
    struct pk_fingerprint print;
    struct pk_str text;
};

struct pk_sample_new_name {
    struct pk_sample_spelled name;
    uint32_t *final_number;
};

/* A staged function whose context must be looked for in the trie, or added to it. */
struct pk_sample_new_context {
    size_t function, last_step;  /* indexes in the piece */
    struct pk_fingerprint title; /* of its text, or zero */
};

struct pk_sample_piece {
    uint64_t begin, end; /* bytes, as the reader counts them */
    PK_VEC(struct pk_sample_staged) functions;
    PK_VEC(struct pk_sample_new_name) new_names; /* these three until the end of the wave */
    PK_VEC(struct pk_sample_new_context) new_contexts;
    PK_VEC(struct pk_sample_step) steps; /* the frames of the new contexts */
    uint32_t *final_numbers;             /* of the names in a piece of text; else NULL */
    uint64_t n_lines;                    /* of its functions, without those of inlinees */
    unsigned traits;
    bool has_inlinees, failed;
    bool has_baseless_inlinee; /* the file has no function of its name */
    struct pk_error err;
};

/* What one thread keeps from piece to piece. */
struct pk_sample_worker {
    /* Staged functions go into blocks that serve every input, without being cleared or given back. */
    PK_VEC(char *) blocks;
    size_t n_blocks_used, block_left;
    char *block_next;
    struct pk_arena block_memory;
    struct pk_arena for_input, for_wave; /* reset after each */
    struct pk_arena kept;                /* what is added to the profile */
    struct pk_buffer bytes;
    pk_sample_additions additions;
    /* The entries of the functions being read, the innermost last. */
    PK_VEC(struct pk_sample_entry) open[PK_SAMPLE_N_LISTS];
    PK_VEC(struct pk_sample_spelled) names; /* of the piece of text being read */
    struct pk_sample_staged next;
    bool met_vtables;
    char own_cache_line[64];
};

struct pk_sample_stage {
    pk_sample_profile *profile; /* readers may add names and empty contexts, but not while threads run */
    const struct pk_sample_read_opts *opts;
    struct pk_job job; /* hears of each wave of pieces */
    struct pk_input in;
    struct pk_sample_worker *workers;
    unsigned n_workers;
    struct pk_interner wanted_names; /* from opts->names */
    struct pk_map wanted_md5s;
    uint64_t wanted_lengths; /* a bit for each, modulo 64: this spares hashing most names */
    /* Short cuts to what earlier functions and inputs had: names by their text and by their MD5, contexts by
     * their text, and contexts with one frame by its name. */
    struct pk_fingerprint_table name_numbers, context_numbers;
    struct pk_map md5_numbers;
    PK_VEC(struct pk_sample_context *) bases;
    uint32_t n_commits;

    /* Of the current input. */
    PK_VEC(struct pk_sample_piece) pieces;
    size_t n_added; /* the functions of that many pieces are in the profile, and no longer staged */
    uint64_t weight;
    bool adds_early;      /* after each wave. A reader that goes back to its functions clears this */
    bool may_hide_copies; /* see copies.h. They are marked before they are added, so nothing is added early */
    struct pk_arena tables;
    uint8_t *room;
    size_t room_size;
    struct pk_sample_file *file;
    struct pk_buffer symbols; /* each ends in a NUL */
    uint32_t discriminator_mask;
    unsigned traits;
};

/* ---- stage.c ---- */

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err);
/* Forgets the pieces from `first` on. */
void pk_sample_drop_pieces(struct pk_sample_stage *stage, size_t first);
/* Forgets the input before. */
void pk_sample_stage_begin(struct pk_sample_stage *stage);
/* Lets the next pieces use the memory of all functions staged so far. */
void pk_sample_stage_reuse_scratch(struct pk_sample_stage *stage);
/* Hands the memory of what was added over to the profile. */
void pk_sample_stage_deinit(struct pk_sample_stage *stage);

/* Memory, not cleared, until the next call. NULL when there is none. */
uint8_t *pk_sample_stage_room(struct pk_sample_stage *stage, uint64_t size);

static inline bool pk_sample_is_selecting(const struct pk_sample_stage *stage) {
    return stage->opts->names != NULL;
}
/* Whether the options' names select this name or MD5. */
bool pk_sample_is_wanted(const struct pk_sample_stage *stage, struct pk_str name);
bool pk_sample_is_wanted_md5(const struct pk_sample_stage *stage, uint64_t md5);
void pk_sample_stage_flow_sensitive(struct pk_sample_stage *stage);

/* ---- pieces.c ---- */

/* These intern a name, and remember its fingerprint or MD5 for the next time. PK_NO_ID when memory is out. */
uint32_t pk_sample_learn_name(struct pk_sample_stage *stage, struct pk_str name, struct pk_fingerprint print);
uint32_t pk_sample_learn_md5(struct pk_sample_stage *stage, uint64_t md5);
bool pk_sample_add_piece(struct pk_sample_stage *stage, uint64_t begin, uint64_t end, struct pk_error *err);
typedef bool pk_sample_parse_fn(void *context, struct pk_sample_piece *piece,
                                struct pk_sample_worker *worker);
/* Starting a thread takes about a tenth as long as a piece, and gives it memory of its own. So beyond two,
 * each thread must have several pieces. */
static inline unsigned pk_sample_threads_for_pieces(unsigned n_threads, size_t n_pieces) {
    return (unsigned)PK_MIN(n_threads, PK_MAX(n_pieces / 4, 2));
}

/* Parses the pieces from `first` on. The error is that of the first to fail. */
bool pk_sample_parse_pieces(struct pk_sample_stage *stage, size_t first, unsigned n_threads,
                            pk_sample_parse_fn *parse, void *context, struct pk_error *err);

/* For parsers, which fail only when memory is out. Open a function, push its entries in any order with its
 * inlinees opened and closed in between, and close it. Emit one that is no inlinee. In a profile
 * without contexts its name places it; otherwise the parser gives its context, or adds a new one. */

void *pk_sample_scratch_from_next_block(struct pk_sample_worker *worker, size_t size);

/* Not cleared. `size` is a multiple of 8. */
static inline void *pk_sample_scratch(struct pk_sample_worker *worker, size_t size) {
    if (size > worker->block_left) return pk_sample_scratch_from_next_block(worker, size);
    // The blocks have left the cache since the input before.
    for (size_t ahead = 0; ahead < 3; ahead++)
        __builtin_prefetch((const void *)((uintptr_t)worker->block_next + 1024 + 64 * ahead), 1);
    worker->block_left -= size;
    worker->block_next += size;
    return worker->block_next - size;
}

/* Where the entries of an open function begin. */
struct pk_sample_marks {
    size_t at[PK_SAMPLE_N_LISTS];
};

static inline pk_sample_function *pk_sample_open_function(struct pk_sample_worker *worker, uint32_t level,
                                                          struct pk_sample_marks *marks) {
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) marks->at[list] = worker->open[list].count;
    static const pk_sample_function empty;
    pk_sample_function *function = pk_sample_scratch(worker, sizeof *function);
    if (!function) return NULL;
    *function = empty;
    function->level = (uint16_t)level;
    return function;
}

static inline bool pk_sample_push_count(struct pk_sample_worker *worker, enum pk_sample_list list,
                                        uint64_t site, uint32_t name, uint64_t count) {
    return pk_vec_push(&worker->open[list],
                       (struct pk_sample_entry){.site = site, .name = name, .count = count});
}

/* After the inlinee is closed. */
static inline bool pk_sample_push_inlinee(struct pk_sample_worker *worker, uint64_t site,
                                          pk_sample_function *inlinee) {
    return pk_vec_push(&worker->open[PK_SAMPLE_INLINEES],
                       (struct pk_sample_entry){.site = site, .name = inlinee->name, .inlinee = inlinee});
}

bool pk_sample_move_entries(struct pk_sample_worker *worker, pk_sample_function *function,
                            enum pk_sample_list list, size_t first);

static inline bool pk_sample_close_function(struct pk_sample_worker *worker, pk_sample_function *function,
                                            const struct pk_sample_marks *marks) {
#pragma GCC unroll 4
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) {
        if (worker->open[list].count == marks->at[list]) continue;
        if (!pk_sample_move_entries(worker, function, list, marks->at[list])) return false;
    }
    return true;
}

bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function);

/* A number for a name in a piece of text, or PK_NO_ID. A name gets another each time, and the commit makes
 * them one. It is looked up when the piece ends, as its slot of the table is in the cache by then. */
static inline uint32_t pk_sample_stage_name(const struct pk_sample_stage *stage,
                                            struct pk_sample_worker *worker, struct pk_str text) {
    size_t index = worker->names.count;
    if (index >= PK_NO_ID - PK_SAMPLE_FIRST_NEW_NAME || !pk_vec_reserve(&worker->names, 1)) return PK_NO_ID;
    struct pk_sample_spelled *name = &worker->names.items[worker->names.count++];
    name->text = text;
    name->print = pk_fingerprint_of(text);
    pk_fingerprint_prefetch(&stage->name_numbers, name->print);
    return PK_SAMPLE_FIRST_NEW_NAME + (uint32_t)index;
}

/* ---- commit.c ---- */

/* Adds the pieces before `end` to the profile, as far as they are not yet. */
bool pk_sample_commit_pieces(struct pk_sample_stage *stage, size_t end, struct pk_error *err);
/* Adds the remaining pieces, the traits and the symbols. */
bool pk_sample_commit(struct pk_sample_stage *stage, struct pk_error *err);

/* ---- The readers, in formats/. Errors do not name the file. ---- */

bool pk_sample_read_text(struct pk_sample_stage *stage, struct pk_error *err);
bool pk_sample_read_binary(struct pk_sample_stage *stage, struct pk_error *err); /* raw and compact */
bool pk_sample_read_extbinary(struct pk_sample_stage *stage, struct pk_error *err);
bool pk_sample_read_gcc(struct pk_sample_stage *stage, struct pk_error *err);

#endif
