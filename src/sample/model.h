/* A sample profile in memory. Every format is read into this and written from it.
 *
 * Names are interned, and all else refers to them by number. A function has four sorted arrays of one entry
 * type, so one routine searches, sorts or adds up any of them. Call stacks are paths in a trie, whose nodes
 * may hold a function; in a profile without contexts all functions sit right under the root. Everything lives
 * in the profile's arena and never moves, except that adding an entry may move the others of its array.
 *
 * Name numbers have no meaning outside their profile and no useful order: see formats/order.h. The interner
 * and the trie may hold names and nodes that no function uses. */
#ifndef PK_SAMPLE_MODEL_H
#define PK_SAMPLE_MODEL_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/str.h"
#include "profkit/sample.h"

enum {
    PK_SAMPLE_N_LISTS = PK_SAMPLE_INLINEES + 1,
    PK_SAMPLE_MAX_LINE = 0xffff, /* compilers refuse a profile that counts a later line */
};

/* A location as one number, which sorts by line and then by discriminator. */
static inline uint64_t pk_sample_site(uint32_t line, uint32_t discriminator) {
    return (uint64_t)line << 32 | discriminator;
}

static inline struct pk_sample_location pk_sample_location_of(uint64_t site) {
    return (struct pk_sample_location){(uint32_t)(site >> 32), (uint32_t)site};
}

struct pk_sample_entry {
    uint64_t site;
    union {
        uint64_t count;
        pk_sample_function *inlinee;
    };
    uint32_t name;    /* 0 and meaningless for a line */
    uint32_t arrival; /* scratch for sorting */
};

/* Sorted by site, then name number, with no pair twice. */
struct pk_sample_entries {
    struct pk_sample_entry *items;
    uint32_t count, capacity;
};

/* for (PK_SAMPLE_EACH(line, function->lines)) total += line->count; */
#define PK_SAMPLE_EACH(entry, list)                                                                          \
    struct pk_sample_entry *entry = (list).items, *entry##_end = entry ? entry + (list).count : NULL;        \
    entry != entry##_end;                                                                                    \
    entry++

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
    uint32_t level;                    /* how many functions it is inlined in */
};

/* A node of the trie: the call from `parent`, at `site`, to `name`. Under the root, the site is 0. */
struct pk_sample_context {
    struct pk_sample_context *parent, *first_child, *next_sibling;
    pk_sample_function *function; /* NULL if this stack has no samples of its own */
    uint64_t site;
    uint32_t name;
    uint32_t depth;       /* frames; the root has 0 */
    uint32_t number;      /* in the profile's `contexts`, so that side tables can be arrays */
    uint32_t last_commit; /* while files are read: the last that had this context */
};

/* LLVM visits the children of a node by this rising key. */
static inline uint64_t pk_sample_visiting_key(uint64_t site, uint64_t name_md5) {
    uint64_t discriminator_first = site << 32 | site >> 32;
    return name_md5 + 33 * discriminator_first;
}

typedef PK_VEC(pk_sample_function *) pk_sample_functions;

struct pk_sample_profile {
    unsigned traits;
    pk_sample_functions functions; /* all but inlinees */
    struct pk_sample_context *root;
    PK_VEC(struct pk_sample_context *) contexts; /* the root first, and parents before children */
    struct pk_map children;                      /* finds a context by parent, site and name */
    struct pk_interner names;
    struct pk_interner symbols; /* the symbol list */
    struct pk_warner warner;    /* for transforms */
    struct pk_arena arena;
};

/* ---- model.c. What can fail does so only when memory is out: with false, NULL or PK_NO_ID. ---- */

static inline uint32_t pk_sample_intern(pk_sample_profile *profile, struct pk_str name) {
    return pk_intern(&profile->names, name);
}

static inline struct pk_str pk_sample_name(const pk_sample_profile *profile, uint32_t name) {
    return profile->names.strings.items[name];
}

/* Whether `name` is the decimal form of an MD5, which then goes to `*md5`. */
static inline bool pk_sample_name_is_md5(struct pk_str name, uint64_t *md5) {
    return name.len && name.ptr[0] >= '1' && name.ptr[0] <= '9' && pk_str_to_u64(name, 10, md5);
}

static inline bool pk_sample_has_unique_suffix(struct pk_str name) {
    return memchr(name.ptr, '.', name.len) && pk_str_contains(name, PK_STR(".__uniq."));
}

/* The MD5 that the name has or is. */
uint64_t pk_sample_name_md5(struct pk_str name);
uint32_t pk_sample_intern_md5(pk_sample_profile *profile, uint64_t md5);

/* NULL if absent. */
struct pk_sample_context *pk_sample_find_child(const pk_sample_profile *profile,
                                               const struct pk_sample_context *parent, uint64_t site,
                                               uint32_t name);
/* Makes it if absent. The caller keeps depths within PK_SAMPLE_MAX_DEPTH, here and in pk_sample_inlinee. */
struct pk_sample_context *pk_sample_child(pk_sample_profile *profile, struct pk_sample_context *parent,
                                          uint64_t site, uint32_t name);
/* The node for the innermost `n_frames` frames of `context`, which may be from before pk_sample_take_all. */
struct pk_sample_context *pk_sample_context_suffix(pk_sample_profile *profile,
                                                   const struct pk_sample_context *context,
                                                   uint32_t n_frames);

/* The node's function, made if absent. NULL for a NULL context, so that calls can be chained. */
pk_sample_function *pk_sample_function_of(pk_sample_profile *profile, struct pk_sample_context *context);
/* The function with that one frame: NULL if absent, and made if absent. */
pk_sample_function *pk_sample_find_base(const pk_sample_profile *profile, uint32_t name);
pk_sample_function *pk_sample_base(pk_sample_profile *profile, uint32_t name);
/* Gives a node without a function one that has no node. */
bool pk_sample_attach(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function);
/* Takes a function out of the profile; it stays readable. The last of `functions` takes its place. */
void pk_sample_detach(pk_sample_profile *profile, pk_sample_function *function);
/* Moves all functions to `*taken`, which the caller releases, and starts a new trie. They and their old nodes
 * stay readable. */
bool pk_sample_take_all(pk_sample_profile *profile, pk_sample_functions *taken);

/* ---- context_text.c ---- */

/* "main:3.1 @ parse", or the plain name of a function that has one frame or is an inlinee. */
void pk_sample_put_context(struct pk_buffer *out, const pk_sample_profile *profile,
                           const pk_sample_function *function);
/* "3.1", or "3" for discriminator 0. */
void pk_sample_put_site(struct pk_buffer *out, uint64_t site);
/* Takes the first frame off such a text. `*call` is 0 if the frame has no location. False at the end. */
bool pk_sample_next_frame(struct pk_str *rest, struct pk_str *name, uint64_t *call);

/* ---- entries.c ---- */

/* The index of the first entry that is not before (site, name). With name 0, the first at that site. */
uint32_t pk_sample_lower_bound(const struct pk_sample_entries *list, uint64_t site, uint32_t name);
/* NULL if absent. For a line, the name is 0. */
struct pk_sample_entry *pk_sample_find_entry(const struct pk_sample_entries *list, uint64_t site,
                                             uint32_t name);
/* Add to an entry, making it if absent; rising sites are the fastest. Totals stay as they are. */
bool pk_sample_count_line(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                          uint64_t count);
bool pk_sample_count_target(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count);
bool pk_sample_count_vtable(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count);
/* Makes it if absent. */
pk_sample_function *pk_sample_inlinee(pk_sample_profile *profile, pk_sample_function *caller, uint64_t site,
                                      uint32_t name);

/* How often the function was entered: its head count in a context profile, else the count at its first
 * site. */
uint64_t pk_sample_entry_count(const pk_sample_function *function, bool has_contexts);
/* The largest count of a line, in the function or its inlinees. */
uint64_t pk_sample_max_count(const pk_sample_function *function);

/* ---- combine.c: adding functions up ---- */

/* What went wrong, as bits. */
enum pk_sample_mishap {
    PK_SAMPLE_OVERFLOWED = 1,
    PK_SAMPLE_CHECKSUM_DIFFERED = 2, /* that function or inlinee was left out */
    PK_SAMPLE_OUT_OF_MEMORY = 4,
};

/* Adds `weight` times `from` to `to`, inlinees included, and returns the mishaps. Both use the same name
 * numbers. `to` keeps its attributes; new inlinees take those of `from`. Checksum 0 agrees with any. */
unsigned pk_sample_combine(struct pk_arena *arena, pk_sample_function *to, const pk_sample_function *from,
                           uint64_t weight);
/* The same for one list that is not of inlinees, with weight 1. */
unsigned pk_sample_combine_counts(struct pk_arena *arena, struct pk_sample_entries *to,
                                  const struct pk_sample_entries *from);
/* Restores the order of a list, and adds up entries that have the same site and name. */
unsigned pk_sample_normalize(struct pk_arena *arena, pk_sample_function *function, enum pk_sample_list list);
/* Gives each name from `first` on the number `numbers[name - first]`, in the function's lists and
 * inlinees. */
unsigned pk_sample_renumber(struct pk_arena *arena, pk_sample_function *function, uint32_t first,
                            const uint32_t *numbers);
/* Warns of the mishaps of `function` through the profile's warner; `path` may be NULL. False if memory ran
 * out. */
bool pk_sample_report(const pk_sample_profile *profile, const char *path, const pk_sample_function *function,
                      unsigned mishaps, struct pk_error *err);

/* ---- move.c ---- */

/* Moves the functions at and under `from` to the same places under `to`, which must not be under `from`. This
 * is how a call that is not inlined gives its samples to the base profile. */
bool pk_sample_move_subtree(pk_sample_profile *profile, struct pk_sample_context *from,
                            struct pk_sample_context *to, struct pk_error *err);

#endif
