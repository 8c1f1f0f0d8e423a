/* A sample profile in memory. Every format is read into this and written from it. This header is private to
 * src/sample; other folders use inner.h, which also explains names, sites and contexts.
 *
 * A function has four sorted arrays of one entry type, so one routine searches, sorts or adds up any of them.
 * Everything lives in the profile's arena and never moves, except that adding an entry may move the others of
 * its array. */
#ifndef PK_SAMPLE_MODEL_H
#define PK_SAMPLE_MODEL_H

#include "sample/inner.h"

enum {
    PK_SAMPLE_N_LISTS = PK_SAMPLE_INLINEES + 1
};

/* Call pk_sample_sort_lists before reading the items of a list. */
struct pk_sample_function {
    uint64_t total, head, checksum;
    uint32_t name;
    uint32_t attributes;
    union {
        struct {
            struct pk_sample_entries lines, targets, vtables, inlinees;
        };
        struct pk_sample_entries lists[PK_SAMPLE_N_LISTS]; /* by enum pk_sample_list */
    };
    struct pk_sample_context *context; /* NULL for an inlinee */
    uint32_t index;                    /* in the profile's `functions`, unless it is an inlinee */
    uint16_t level;                    /* how many functions it is inlined in */
    uint8_t lists_in_runs;             /* a bit for each list that is sorted only in parts; see entries.c */
};

/* A node of the trie: the call from `parent`, at `site`, to `name`. Under the root, the site is 0. */
struct pk_sample_context {
    struct pk_sample_context *parent, *first_child, *next_sibling;
    pk_sample_function *function; /* NULL if this stack has no samples of its own */
    uint64_t site;
    uint32_t name;
    uint32_t depth;     /* frames; the root has 0 */
    uint32_t number;    /* in the profile's `contexts`, so that side tables can be arrays */
    uint32_t path_hash; /* of the sites and names that led here when it was made; the root has 0 */
};

typedef PK_VEC(struct pk_sample_context *) pk_sample_contexts;

/* LLVM visits the children of a node by this rising key. */
static inline uint64_t pk_sample_visiting_key(uint64_t site, uint64_t name_md5) {
    uint64_t discriminator_first = site << 32 | site >> 32;
    return name_md5 + 33 * discriminator_first;
}

/* What version 3 of gcc's format says of a name. */
struct pk_sample_source {
    uint64_t first_time; /* of the function's first sample; 0 if unknown */
    uint32_t file;       /* its number in the profile's `files` plus one; 0 if unknown */
    uint32_t n_added;    /* bytes at the end of the name that only set it apart from one of another file */
};

struct pk_sample_profile {
    unsigned traits;
    pk_sample_functions functions; /* all but inlinees */
    struct pk_sample_context *root;
    pk_sample_contexts contexts; /* the root first, and parents before children */
    struct pk_map children;      /* finds a context by parent, site and name */
    struct pk_interner names;
    bool has_hints;                          /* some name is that of a prefetch hint */
    struct pk_interner symbols;              /* the symbol list */
    PK_VEC(struct pk_sample_source) sources; /* by name; it may be shorter than `names` */
    struct pk_interner files;
    struct pk_warner warner; /* for transforms */
    unsigned n_threads;      /* for transforms and summaries: as many as it was read with */
    /* Of the inputs: the newest version of gcc's format among them, or 0; and whether one had another format.
     */
    uint32_t gcov_version;
    bool has_llvm_input;
    bool met_vtables, has_whole_input; /* that is, one with functions that is not partial */
    struct pk_arena arena;
};

/* ---- model.c. What can fail does so only when memory is out: with false, NULL or PK_NO_ID. ---- */

static inline bool pk_sample_has_unique_suffix(struct pk_str name) {
    return memchr(name.ptr, '.', name.len) && pk_str_contains(name, PK_STR(".__uniq."));
}

/* pk_sample_intern. With `is_new`, it is pk_interner_append: the caller indexes the names in the end. */
uint32_t pk_sample_add_name(pk_sample_profile *profile, struct pk_str name, bool is_new);

/* The node for the innermost `n_frames` frames of `context`, which may be from before pk_sample_take_all. */
struct pk_sample_context *pk_sample_context_suffix(pk_sample_profile *profile,
                                                   const struct pk_sample_context *context,
                                                   uint32_t n_frames);

/* Makes `child` one of the parent's, which has none of its site and name. Its depth and number stay. */
bool pk_sample_link(pk_sample_profile *profile, struct pk_sample_context *parent,
                    struct pk_sample_context *child);
/* Returns the first of the children, which can no longer be found from the node. */
struct pk_sample_context *pk_sample_unlink_children(struct pk_sample_context *node);

/* A frame of a call stack that is to be found in the trie. */
struct pk_sample_step {
    uint64_t site;
    uint32_t name;
    uint32_t caller; /* the index of an earlier step, or PK_NO_ID under the root */
    uint64_t key;    /* for the model's own use */
    struct pk_sample_context *context;
};

/* Sets the context of each step, as pk_sample_child would, but with the cache misses of many overlapping. */
bool pk_sample_follow_steps(pk_sample_profile *profile, struct pk_sample_step *steps, size_t n_steps);

/* Gives a node without a function one that has no node. */
bool pk_sample_attach(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function);
/* Takes a function out of the profile; it stays readable. The last of `functions` takes its place. */
void pk_sample_detach(pk_sample_profile *profile, pk_sample_function *function);
/* Moves all functions to `*taken`, which the caller releases, and starts a new trie. They and their old nodes
 * stay readable. */
bool pk_sample_take_all(pk_sample_profile *profile, pk_sample_functions *taken);

/* ---- sources.c ---- */

static inline struct pk_sample_source pk_sample_source_of(const pk_sample_profile *profile, uint32_t name) {
    return name < profile->sources.count ? profile->sources.items[name] : (struct pk_sample_source){0};
}

/* Lets the sources follow their names, where name N becomes `numbers[N]`, or is unused if that is PK_NO_ID.
 */
bool pk_sample_renumber_sources(pk_sample_profile *profile, const uint32_t *numbers);

/* ---- entries.c ---- */

PK_COLD void pk_sample_join_runs(const pk_sample_function *function);

/* Completes the order of the function's own lists. Any number of threads may call it at once. */
static inline void pk_sample_sort_lists(const pk_sample_function *function) {
    if (__atomic_load_n(&function->lists_in_runs, __ATOMIC_ACQUIRE)) pk_sample_join_runs(function);
}

/* Adds an entry whose site and name the list does not have yet. */
bool pk_sample_insert(struct pk_arena *arena, pk_sample_function *function, enum pk_sample_list list,
                      struct pk_sample_entry entry);

/* ---- combine.c: adding functions up ---- */

/* What went wrong, as bits. */
enum pk_sample_mishap {
    PK_SAMPLE_OVERFLOWED = 1,
    PK_SAMPLE_CHECKSUM_DIFFERED = 2, /* that function or inlinee was left out */
    PK_SAMPLE_OUT_OF_MEMORY = 4,
    PK_SAMPLE_HINT_DIFFERED = 8, /* the first distance was kept */
    PK_SAMPLE_COPY_MIXED = 16,   /* a copy was added to an ordinary inlinee; see copies.h */
};

/* Adds `weight` times `from` to `to`, inlinees included, and returns the mishaps. Both use the same name
 * numbers. `to` keeps its attributes. New inlinees take the attributes of `from`. Checksum 0 agrees with any.
 */
unsigned pk_sample_combine(struct pk_arena *arena, pk_sample_function *to, const pk_sample_function *from,
                           uint64_t weight);
/* The same for one list that is not of inlinees, with weight 1. */
unsigned pk_sample_combine_counts(struct pk_arena *arena, pk_sample_function *to, enum pk_sample_list list,
                                  struct pk_sample_entries from);
/* Restores the order of a list, and adds up entries that have the same site and name. */
unsigned pk_sample_normalize(struct pk_arena *arena, pk_sample_function *function, enum pk_sample_list list);
/* Gives each name from `first` on the number `numbers[name - first]`, in the function's
 * lists and inlinees. */
unsigned pk_sample_renumber(struct pk_arena *arena, pk_sample_function *function, uint32_t first,
                            const uint32_t *numbers);
/* Warns of the mishaps of `function` through the profile's warner; `path` may be NULL. Fails if memory ran
 * out, or if a copy was mixed. */
bool pk_sample_report(const pk_sample_profile *profile, const char *path, const pk_sample_function *function,
                      unsigned mishaps, struct pk_error *err);

/* ---- move.c ---- */

/* Puts a function that has no node at `context`, or adds it to the one that is there and warns of mishaps. A
 * NULL context fails as out of memory. */
bool pk_sample_settle(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function, struct pk_error *err);
/* Moves the functions at and under `from` to the same places under `to`, which must not be under `from`. This
 * is how a call that is not inlined gives its samples to the base profile. Nodes may get other numbers. Those
 * that get another parent are appended to `grafted`, unless that is NULL. */
bool pk_sample_move_subtree(pk_sample_profile *profile, struct pk_sample_context *from,
                            struct pk_sample_context *to, pk_sample_contexts *grafted, struct pk_error *err);

#endif
