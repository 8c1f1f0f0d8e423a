/* One input on its way into a profile.
 *
 * A reader cuts its file into pieces of whole functions, and threads parse these into scratch memory while
 * the profile stays as it is. Only when all of the file has proved sound are the pieces added to the profile,
 * again in parallel. So a damaged input adds nothing, and memory holds the result and one input however many
 * there are. Pieces do not depend on the number of threads, so neither does the result. */
#ifndef PK_SAMPLE_STAGE_H
#define PK_SAMPLE_STAGE_H

#include "base/filetype.h"
#include "sample/load.h"

enum {
    PK_SAMPLE_PIECE_BYTES = 128 << 10 /* with what is made of it, this stays in the cache */
};

/* A function that is no inlinee, and where it goes: from `context` on through `new_frames`. */
struct pk_sample_staged {
    pk_sample_function *function;
    struct pk_sample_context *context;
    struct pk_sample_entry *new_frames; /* a site and a name each */
    uint32_t n_new_frames;
    uint16_t mishaps;
    bool is_repeat; /* an earlier function of this input has the same context */
};

struct pk_sample_piece {
    uint64_t begin, end; /* bytes, as the reader counts them */
    PK_VEC(struct pk_sample_staged) functions;
    /* Names that the profile lacks. For now they are numbered from the stage's `first_new_name`. */
    struct pk_interner new_names;
    uint32_t *final_numbers;
    unsigned traits;
    bool failed;
    struct pk_error err;
};

/* What one thread keeps from piece to piece. */
struct pk_sample_worker {
    struct pk_arena scratch; /* staged functions */
    struct pk_arena kept;    /* what is added to the profile */
    struct pk_buffer bytes;
    /* The entries of the functions being read, the innermost last. */
    PK_VEC(struct pk_sample_entry) open[PK_SAMPLE_N_LISTS], path;
    struct pk_sample_staged next;
    char own_cache_line[64];
};

struct pk_sample_stage {
    pk_sample_profile *profile; /* readers may add names and empty contexts, but not while threads run */
    const struct pk_sample_read_opts *opts;
    struct pk_input in;
    struct pk_sample_worker *workers;
    unsigned n_workers;
    struct pk_interner wanted_names; /* from opts->names */
    struct pk_map wanted_md5s;
    struct pk_map md5_numbers; /* saves printing and hashing an MD5's digits for every input */
    PK_VEC(bool) is_claimed;   /* by index in the profile's functions */

    /* Of the current input. */
    PK_VEC(struct pk_sample_piece) pieces;
    struct pk_arena tables;
    struct pk_sample_file *file;
    struct pk_buffer symbols; /* each ends in a NUL */
    uint32_t first_new_name;
    uint32_t discriminator_mask;
    unsigned traits;
};

/* ---- stage.c ---- */

bool pk_sample_stage_init(struct pk_sample_stage *stage, pk_sample_profile *profile,
                          const struct pk_sample_read_opts *opts, struct pk_error *err);
/* Forgets the input before. */
void pk_sample_stage_begin(struct pk_sample_stage *stage);
/* Hands the memory of what was added over to the profile. */
void pk_sample_stage_deinit(struct pk_sample_stage *stage);

static inline bool pk_sample_is_selecting(const struct pk_sample_stage *stage) {
    return stage->opts->names != NULL;
}
/* Whether the options' names select this name or MD5. */
bool pk_sample_is_wanted(const struct pk_sample_stage *stage, struct pk_str name);
bool pk_sample_is_wanted_md5(const struct pk_sample_stage *stage, uint64_t md5);
void pk_sample_stage_flow_sensitive(struct pk_sample_stage *stage);

bool pk_sample_add_piece(struct pk_sample_stage *stage, uint64_t begin, uint64_t end, struct pk_error *err);
void pk_sample_drop_pieces(struct pk_sample_stage *stage, size_t first);
typedef bool pk_sample_parse_fn(void *context, struct pk_sample_piece *piece,
                                struct pk_sample_worker *worker);
/* Parses the pieces from `first` on. The error is that of the first to fail. */
bool pk_sample_parse_pieces(struct pk_sample_stage *stage, size_t first, unsigned n_threads,
                            pk_sample_parse_fn *parse, void *context, struct pk_error *err);

/* For parsers, which fail only when memory is out. Open a function, push its entries in any order with its
 * inlinees opened and closed in between, and close it. Give the frames of one that is no inlinee, and emit
 * it. */

/* Where the entries of an open function begin. */
struct pk_sample_marks {
    size_t at[PK_SAMPLE_N_LISTS];
};

static inline pk_sample_function *pk_sample_open_function(struct pk_sample_worker *worker, uint32_t level,
                                                          struct pk_sample_marks *marks) {
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++) marks->at[list] = worker->open[list].count;
    pk_sample_function *function = pk_arena_array(&worker->scratch, pk_sample_function, 1);
    if (function) function->level = level;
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

bool pk_sample_close_function(struct pk_sample_worker *worker, pk_sample_function *function,
                              const struct pk_sample_marks *marks);
/* The number for a name, or PK_NO_ID. */
uint32_t pk_sample_stage_name(const struct pk_sample_stage *stage, struct pk_sample_piece *piece,
                              struct pk_str name);
bool pk_sample_push_frame(const struct pk_sample_stage *stage, struct pk_sample_worker *worker, uint64_t site,
                          uint32_t name);
bool pk_sample_emit(struct pk_sample_piece *piece, struct pk_sample_worker *worker,
                    pk_sample_function *function);

/* ---- commit.c ---- */

/* Adds the pieces and the symbols to the profile. */
bool pk_sample_commit(struct pk_sample_stage *stage, uint64_t weight, struct pk_error *err);

/* ---- The readers. Errors do not name the file. ---- */

bool pk_sample_read_text(struct pk_sample_stage *stage, struct pk_error *err);
bool pk_sample_read_binary(struct pk_sample_stage *stage, struct pk_error *err); /* raw and compact */
bool pk_sample_read_extbinary(struct pk_sample_stage *stage, struct pk_error *err);
bool pk_sample_read_gcc(struct pk_sample_stage *stage, struct pk_error *err);

#endif
