/* Inputs on their way into a profile.
 *
 * An input goes through these steps. Those "in turn" run one at a time and in the order of the inputs and
 * their pieces. Only they use the profile's names and trie, so the result does not depend on the threads. The
 * others run on any thread, beside steps of the same and other inputs. schedule.c decides what runs when.
 *
 *     survey             read the file's tables, and cut it into pieces of whole functions
 *     learn    in turn   add the names and contexts of those tables that are new
 *     for each piece:
 *       parse            make its functions, in scratch memory
 *       place  in turn   add its new names and contexts, and claim the functions that it will be added to
 *       add              add it to them, once earlier pieces that claimed one of them have been added
 *     settle   in turn   after the last piece is placed: see whether the input is usable
 *     retire   in turn   after the last piece is added: warn of what went wrong, and count the input
 *
 * A damaged input must add no samples, so its pieces claim nothing until it is settled. Where damage would
 * fail the whole merge, there is no need to wait: pieces are added early, while they are in the cache. */
#ifndef PK_SAMPLE_MERGING_STAGE_H
#define PK_SAMPLE_MERGING_STAGE_H

#include "base/job.h"
#include "os/thread.h"
#include "sample/additions.h"
#include "sample/formats/file.h"
#include "sample/merging/fingerprint.h"
#include "sample/model.h"

enum {
    PK_SAMPLE_PIECE_BYTES = 128 << 10 /* with what is made of it, this stays in the cache */
};

/* Names in a piece of text that the profile may lack are numbered from here, until the piece is added. */
#define PK_SAMPLE_FIRST_NEW_NAME ((uint32_t)1 << 31)

/* A function that is no inlinee. */
struct pk_sample_staged {
    pk_sample_function *function;
    pk_sample_function *sum; /* the profile's function, once it is claimed */
    /* Its number; the root's if it is not selected. Without contexts, its name until it is claimed. */
    uint32_t context;
    uint8_t mishaps;
    bool has_new_names;
    bool is_repeat; /* an earlier function of this piece has the same context */
};

struct pk_sample_spelled {
    struct pk_fingerprint print;
    struct pk_str text;
};

/* A staged function whose context must be looked for in the trie, or added to it. */
struct pk_sample_new_context {
    size_t function, last_step;  /* indexes in the piece */
    struct pk_fingerprint title; /* of its text */
};

struct pk_sample_piece {
    struct pk_sample_input *input;
    const void *part;    /* of the file, if its reader needs to know */
    uint64_t begin, end; /* bytes, as the reader counts them */

    /* What parsing makes. */
    PK_VEC(struct pk_sample_staged) functions;
    PK_VEC(struct pk_sample_spelled) new_names;
    PK_VEC(struct pk_sample_new_context) new_contexts;
    PK_VEC(struct pk_sample_step) steps;
    struct pk_sample_block *blocks;
    struct pk_arena spill; /* for what does not go into a block */
    uint64_t n_lines;      /* of the functions, without those of inlinees */
    unsigned traits;
    bool has_inlinees, failed;
    bool has_baseless_inlinee; /* the file has no function of its name */

    /* What placing finds. */
    uint32_t *final_numbers; /* of the new names */
    size_t n_awaited;        /* it can be added once that many first pieces of all inputs have been */
    bool may_have_hints;

    /* For the schedule. */
    bool is_parsed, is_placed, is_claimed, is_added;
    struct pk_sample_piece *next_of_worker;

    struct pk_error err;
};

/* What one thread keeps from piece to piece. */
struct pk_sample_worker {
    struct pk_sample_piece *piece; /* being parsed */
    struct pk_arena *spill;        /* that piece's, or `kept` */
    /* Staged functions go into blocks that serve piece after piece, without being cleared. */
    char *block_next;
    size_t block_left;
    struct pk_sample_block *free_blocks; /* a few, which are in its cache */
    size_t n_free_blocks;
    struct pk_arena kept; /* what is added to the profile */
    struct pk_buffer bytes;
    pk_sample_additions additions;
    /* The entries of the functions being read, the innermost last. */
    PK_VEC(struct pk_sample_entry) open[PK_SAMPLE_N_LISTS];
    PK_VEC(struct pk_sample_spelled) names; /* of the function of text being read */
    struct pk_sample_staged next;
    bool met_vtables;
    char own_cache_line[64];
};

/* A function of the profile, and the last piece that claimed it, counting from 1. */
struct pk_sample_claim {
    pk_sample_function *sum;
    size_t piece;
};

/* What all inputs share. */
struct pk_sample_stage {
    const struct pk_sample_read_opts *opts;
    struct pk_sample_worker *workers;
    unsigned n_workers;
    struct pk_interner wanted_names; /* from opts->names */
    struct pk_map wanted_md5s;
    uint64_t wanted_lengths; /* a bit for each, modulo 64: this spares hashing most names */
    /* The numbers of the profile's names and contexts, for any step to look up. */
    struct pk_fingerprint_table name_numbers, context_numbers;

    /* Blocks that any worker may take. */
    struct pk_os_mutex blocks_lock;
    struct pk_sample_block *free_blocks;
    struct pk_arena block_memory;

    /* The rest is for steps in turn, which hold the lock. */
    struct pk_os_mutex turn;
    pk_sample_profile *profile;
    size_t n_md5_names;                    /* among `name_numbers` */
    PK_VEC(uint32_t) bases;                /* by name: the number of the context with that one frame, or 0 */
    PK_VEC(struct pk_sample_claim) claims; /* by context */
    size_t n_claimed;                      /* pieces */
    const char *first_path;                /* of the first usable input that had functions */
    bool is_spoilt;                        /* the profile may hold part of a lost input */
    struct pk_job job;
    struct pk_merge_loss *loss;  /* of a merge; */
    struct pk_sample_file *file; /* else this gets what the one file says of itself */
};

/* One input, or room for the next. */
struct pk_sample_input {
    struct pk_sample_stage *stage;
    const struct pk_sample_reader *reader;
    void *state; /* the reader's own */
    struct pk_input in;
    struct pk_sample_file file;
    uint64_t weight;
    unsigned n_threads; /* that the survey may use */
    PK_VEC(struct pk_sample_piece) pieces;
    struct pk_arena tables;
    uint8_t *room;
    size_t room_size;
    struct pk_buffer symbols; /* each ends in a NUL */
    uint32_t discriminator_mask;
    bool has_contexts;
    bool moves;          /* its functions become the profile's own, without being copied */
    bool parses_in_turn; /* as part of placing, so that its parser may add names */

    /* After the survey, these are for steps in turn. */
    unsigned traits;
    bool adds_early;
    bool may_hide_copies; /* see copies.h. They are marked before they are added, so nothing is added early */
    size_t n_claimed;     /* pieces */
    size_t n_void;        /* pieces before this that are yet to be placed count for nothing */
    bool has_functions;
    bool is_lost;
    struct pk_error err; /* why */
};

/* What a format does in each step. Errors do not name the file. All but `survey` and `parse` may be NULL. */
struct pk_sample_reader {
    bool (*survey)(struct pk_sample_input *input, struct pk_error *err);
    /* A reader that has this brings no new names or contexts with its pieces, unless it parses in turn. */
    bool (*learn)(struct pk_sample_input *input, struct pk_error *err);
    bool (*parse)(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
    /* In turn, for a piece that failed: parses it in another way, or completes its error and fails. */
    bool (*recover)(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
    bool (*settle)(struct pk_sample_input *input, struct pk_error *err);
};

/* In formats/. The binary reader is for raw and compact files. */
extern const struct pk_sample_reader pk_sample_text_reader, pk_sample_binary_reader,
    pk_sample_extbinary_reader, pk_sample_gcc_reader;

/* ---- stage.c ---- */

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err);
/* Hands the memory of what was added over to the profile. */
void pk_sample_stage_deinit(struct pk_sample_stage *stage);
/* Forgets the input that was there before, but keeps its memory. */
void pk_sample_input_reset(struct pk_sample_input *input);
void pk_sample_input_deinit(struct pk_sample_input *input);
/* Memory, not cleared, until the next call. NULL when there is none. */
uint8_t *pk_sample_input_room(struct pk_sample_input *input, uint64_t size);
void pk_sample_input_flow_sensitive(struct pk_sample_input *input);

static inline bool pk_sample_is_selecting(const struct pk_sample_stage *stage) {
    return stage->opts->names != NULL;
}
/* Whether the options' names select this name or MD5. */
bool pk_sample_is_wanted(const struct pk_sample_stage *stage, struct pk_str name);
bool pk_sample_is_wanted_md5(const struct pk_sample_stage *stage, uint64_t md5);

/* ---- inputs.c: the steps of a whole input. One that proves unusable is marked as lost. ---- */

/* The first part of the survey. */
void pk_sample_open_input(struct pk_sample_input *input, const struct pk_merge_input *inputs, size_t index);
void pk_sample_survey(struct pk_sample_input *input);
void pk_sample_learn(struct pk_sample_input *input);
void pk_sample_settle_input(struct pk_sample_input *input);
/* Fails if the reading cannot go on. */
bool pk_sample_retire(struct pk_sample_input *input, size_t n_inputs, struct pk_error *err);

/* ---- commit.c: the steps of a parsed piece ---- */

/* These intern a name, and remember its fingerprint for the next time. PK_NO_ID when memory is out. */
uint32_t pk_sample_learn_name(struct pk_sample_stage *stage, struct pk_sample_spelled name);
uint32_t pk_sample_learn_md5(struct pk_sample_stage *stage, uint64_t md5);

void pk_sample_place_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
/* Claims for the pieces before `end`, as far as they have not yet. */
void pk_sample_claim_pieces(struct pk_sample_input *input, size_t end);
void pk_sample_add_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
/* Warns of the mishaps of an added piece. Fails if the reading cannot go on. */
bool pk_sample_report_piece(const struct pk_sample_piece *piece, struct pk_error *err);

/* ---- schedule.c ---- */

/* Takes all the inputs through all steps. */
bool pk_sample_read_inputs(struct pk_sample_stage *stage, const struct pk_merge_input *inputs,
                           size_t n_inputs, struct pk_error *err);

/* ---- pieces.c ---- */

bool pk_sample_cut_piece(struct pk_sample_input *input, const void *part, uint64_t begin, uint64_t end,
                         struct pk_error *err);
/* Drops what an earlier attempt made. Returns whether the piece is sound. */
bool pk_sample_parse_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
/* Drops the piece's functions, and what was noted of them. */
void pk_sample_void_piece(struct pk_sample_piece *piece);
/* Lets later pieces use the memory of this one's functions. */
void pk_sample_recycle_piece(struct pk_sample_piece *piece, struct pk_sample_worker *worker);
void pk_sample_piece_deinit(struct pk_sample_piece *piece);

/* For parsers, which fail only when memory is out. Open a function, push its entries in any order with its
 * inlinees opened and closed in between, and close it. Emit one that is no inlinee. In a profile
 * without contexts its name places it; otherwise the parser gives its context, or adds a new one. */

void *pk_sample_scratch_from_next_block(struct pk_sample_worker *worker, size_t size);

/* Not cleared. `size` is a multiple of 8. */
static inline void *pk_sample_scratch(struct pk_sample_worker *worker, size_t size) {
    if (size > worker->block_left) return pk_sample_scratch_from_next_block(worker, size);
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

#endif
