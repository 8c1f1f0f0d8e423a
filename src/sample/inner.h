/* What the rest of the library may do with a sample profile, besides what profkit/sample.h offers to all.
 *
 * These functions go by numbers, which is quicker than going by text. A name has a number in its profile,
 * with no useful order and no meaning in another profile. A location is one number too, called a site.
 * Call stacks are paths in a trie of contexts. In a profile without contexts, all functions sit right under
 * the root. A profile may hold names and contexts that no function uses.
 *
 * What can fail does so only when memory is out, and then returns false, NULL or PK_NO_ID. Given PK_NO_ID for
 * a name or NULL for a context, it fails too, so a chain of calls needs only one test. */
#ifndef PK_SAMPLE_INNER_H
#define PK_SAMPLE_INNER_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/str.h"
#include "profkit/sample.h"

/* A node of the trie: a call from its parent, at a site, to a name. */
struct pk_sample_context;

/* ---- Sites ---- */

enum {
    PK_SAMPLE_MAX_LINE = 0xffff /* compilers refuse a profile that counts a later line */
};

/* Sites sort by line, and then by discriminator. */
static inline uint64_t pk_sample_site(uint32_t line, uint32_t discriminator) {
    return (uint64_t)line << 32 | discriminator;
}

static inline struct pk_sample_location pk_sample_location_of(uint64_t site) {
    return (struct pk_sample_location){(uint32_t)(site >> 32), (uint32_t)site};
}

/* Appends "3.1", or "3" for discriminator 0. */
void pk_sample_put_site(struct pk_buffer *out, uint64_t site);

/* ---- Names ---- */

size_t pk_sample_name_count(const pk_sample_profile *profile);
struct pk_str pk_sample_name(const pk_sample_profile *profile, uint32_t name);
/* All names, by number. Adding a name may move the array. */
const struct pk_str *pk_sample_names(const pk_sample_profile *profile);
/* PK_NO_ID if the profile lacks the name. */
uint32_t pk_sample_find_name(const pk_sample_profile *profile, struct pk_str name);
/* These add the name if it is new. */
uint32_t pk_sample_intern(pk_sample_profile *profile, struct pk_str name);
uint32_t pk_sample_intern_md5(pk_sample_profile *profile, uint64_t md5);

/* As pk_sample_intern, for a function of the source `file`, which version 3 of gcc's format stores. The file
 * may be empty if it is unknown. If another file has the name already, this one gets a name of its own, with
 * a ".__uniq.N" suffix that version 3 is written without. */
uint32_t pk_sample_intern_in_file(pk_sample_profile *profile, struct pk_str name, struct pk_str file);
/* Notes when a function was first sampled, which version 3 stores too. The earliest time but 0 is kept. */
bool pk_sample_note_time(pk_sample_profile *profile, uint32_t name, uint64_t time);

/* Whether `name` is the decimal form of an MD5, which then goes to `*md5`. */
static inline bool pk_sample_name_is_md5(struct pk_str name, uint64_t *md5) {
    return name.len && name.ptr[0] >= '1' && name.ptr[0] <= '9' && pk_str_to_u64(name, 10, md5);
}

/* A call target whose name starts like this is a prefetch hint. Its count is a distance in bytes, so it is
 * never added up or scaled. */
#define PK_SAMPLE_HINT_PREFIX "__prefetch_"
bool pk_sample_is_hint(const pk_sample_profile *profile, uint32_t name);

/* The MD5 that the name has or is. */
uint64_t pk_sample_name_md5(struct pk_str name);

/* Appends the symbol list in sorted order, with `terminator` after each name. */
void pk_sample_put_symbols(struct pk_buffer *out, const pk_sample_profile *profile, char terminator);

/* ---- The lists of a function ---- */

/* A line, a call target, a vtable or an inlinee. Whoever may change the profile may change `count`. */
struct pk_sample_entry {
    uint64_t site;
    union {
        uint64_t count;
        pk_sample_function *inlinee;
    };
    uint32_t name;    /* 0 for a line */
    uint32_t scratch; /* for the model's own use */
};

/* Sorted by site and then by name number, with no pair twice. Adding to a list may move its entries. */
struct pk_sample_entries {
    struct pk_sample_entry *items;
    uint32_t count, capacity;
};

struct pk_sample_entries pk_sample_list_of(const pk_sample_function *function, enum pk_sample_list list);

static inline struct pk_sample_entries pk_sample_lines(const pk_sample_function *function) {
    return pk_sample_list_of(function, PK_SAMPLE_LINES);
}

static inline struct pk_sample_entries pk_sample_targets(const pk_sample_function *function) {
    return pk_sample_list_of(function, PK_SAMPLE_TARGETS);
}

static inline struct pk_sample_entries pk_sample_inlinees(const pk_sample_function *function) {
    return pk_sample_list_of(function, PK_SAMPLE_INLINEES);
}

static inline struct pk_sample_entry *pk_sample_bounds(struct pk_sample_entries list,
                                                       struct pk_sample_entry **end) {
    *end = list.items ? list.items + list.count : NULL;
    return list.items;
}

/* for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) total += line->count; */
#define PK_SAMPLE_EACH(entry, list)                                                                          \
    struct pk_sample_entry *entry##_end, *entry = pk_sample_bounds(list, &entry##_end);                      \
    entry != entry##_end;                                                                                    \
    entry++

/* The entry for that site and name, or NULL. For a line, the name is 0. Unlike fetching a whole list, this
 * stays quick when it alternates with adding to the list. No other thread may be using the function. */
struct pk_sample_entry *pk_sample_look_up(const pk_sample_function *function, enum pk_sample_list list,
                                          uint64_t site, uint32_t name);
/* The same in a list, or a part of one, that was fetched. */
struct pk_sample_entry *pk_sample_find_entry(const struct pk_sample_entries *list, uint64_t site,
                                             uint32_t name);
/* The index of the first entry that is not before (site, name). With name 0, the first at that site. */
uint32_t pk_sample_lower_bound(const struct pk_sample_entries *list, uint64_t site, uint32_t name);

/* ---- Functions ---- */

typedef PK_VEC(pk_sample_function *) pk_sample_functions;

/* All functions but inlinees. */
const pk_sample_functions *pk_sample_functions_of(const pk_sample_profile *profile);
/* In a walk over many functions, call this before working on the first of `n_left`. It asks the processor
 * for the memory of the next few. */
void pk_sample_prefetch_ahead(pk_sample_function *const *functions, size_t n_left);
/* Threads share functions out in steps of this many. */
enum {
    PK_SAMPLE_FUNCTIONS_PER_STEP = 256
};

static inline size_t pk_sample_step_count(size_t n_functions) {
    return (n_functions + PK_SAMPLE_FUNCTIONS_PER_STEP - 1) / PK_SAMPLE_FUNCTIONS_PER_STEP;
}

/* The threads that the profile was read with, as base/parallel.h takes them; 1 if it was not read. */
unsigned pk_sample_threads(const pk_sample_profile *profile);
/* Whether vtable counts were met in reading the profile. */
bool pk_sample_has_vtables(const pk_sample_profile *profile);
/* Whether the profile is partial, and so was every input that had functions. */
bool pk_sample_inputs_are_partial(const pk_sample_profile *profile);
/* The function whose context is that one frame, or NULL. */
pk_sample_function *pk_sample_find_base(const pk_sample_profile *profile, uint32_t name);

uint32_t pk_sample_name_of(const pk_sample_function *function);
/* NULL for an inlinee. */
struct pk_sample_context *pk_sample_context_of(const pk_sample_function *function);
/* Whether the function is an inlinee whose samples its base function has too, so that a sum must skip it. */
bool pk_sample_is_copy(const pk_sample_function *function);
/* How often the function was entered: its head count in a context profile, else the count at its first
 * site. */
uint64_t pk_sample_entry_count(const pk_sample_function *function, bool has_contexts);
/* The largest count of a line, in the function or its inlinees. */
uint64_t pk_sample_max_count(const pk_sample_function *function);
/* The totals of the function's inlinees, added up; and what that leaves of its own total. */
uint64_t pk_sample_inlinees_total(const pk_sample_function *function);
uint64_t pk_sample_own_total(const pk_sample_function *function);

/* Appends "main:3.1 @ parse", or the plain name of a function that has one frame or is an inlinee. */
void pk_sample_put_context(struct pk_buffer *out, const pk_sample_profile *profile,
                           const pk_sample_function *function);
/* Takes the first frame off such a text. `*call` is 0 if the frame has no location. False at the end. */
bool pk_sample_next_frame(struct pk_str *rest, struct pk_str *name, uint64_t *call);

/* ---- Contexts ---- */

/* Contexts are numbered so that side tables can be arrays. The root is 0, and parents precede children. */
size_t pk_sample_context_count(const pk_sample_profile *profile);
struct pk_sample_context *pk_sample_context_at(const pk_sample_profile *profile, size_t number);
struct pk_sample_context *pk_sample_root(const pk_sample_profile *profile);
/* NULL if there is no such call. Under the root, the site is 0. */
struct pk_sample_context *pk_sample_find_child(const pk_sample_profile *profile,
                                               const struct pk_sample_context *parent, uint64_t site,
                                               uint32_t name);

uint32_t pk_sample_context_number(const struct pk_sample_context *context);
uint32_t pk_sample_context_name(const struct pk_sample_context *context);
/* Where the parent makes the call. */
uint64_t pk_sample_context_site(const struct pk_sample_context *context);
/* The number of frames. The root has 0. */
uint32_t pk_sample_context_depth(const struct pk_sample_context *context);
/* Each is NULL if there is none. A call stack without samples of its own has no function. */
pk_sample_function *pk_sample_context_function(const struct pk_sample_context *context);
struct pk_sample_context *pk_sample_context_parent(const struct pk_sample_context *context);
struct pk_sample_context *pk_sample_context_first_child(const struct pk_sample_context *context);
struct pk_sample_context *pk_sample_context_next_sibling(const struct pk_sample_context *context);

/* ---- Building. The caller keeps depths within PK_SAMPLE_MAX_DEPTH. ---- */

/* These four make what is absent. */
struct pk_sample_context *pk_sample_child(pk_sample_profile *profile, struct pk_sample_context *parent,
                                          uint64_t site, uint32_t name);
pk_sample_function *pk_sample_function_of(pk_sample_profile *profile, struct pk_sample_context *context);
pk_sample_function *pk_sample_base(pk_sample_profile *profile, uint32_t name);
pk_sample_function *pk_sample_inlinee(pk_sample_profile *profile, pk_sample_function *caller, uint64_t site,
                                      uint32_t name);

/* These add to an entry, which is made if it is absent. Totals stay as they are. */
bool pk_sample_count_line(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                          uint64_t count);
bool pk_sample_count_target(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count);
bool pk_sample_count_vtable(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count);
/* Sorts lines of the caller's own by site, and adds up those that have the same. */
void pk_sample_sort_lines(struct pk_sample_entries *lines);
/* Adds many sorted lines at once. If the function's list must grow, it gets room for `lines.capacity`. */
bool pk_sample_count_lines(pk_sample_profile *profile, pk_sample_function *function,
                           struct pk_sample_entries lines);

void pk_sample_set_total(pk_sample_function *function, uint64_t total);
void pk_sample_set_head(pk_sample_function *function, uint64_t head);
/* These set bits, and leave the others. */
void pk_sample_add_attributes(pk_sample_function *function, unsigned attributes);
void pk_sample_add_traits(pk_sample_profile *profile, unsigned traits);
/* Adds each inlinee to the function of its name as well, and marks it as a copy. Not with contexts. Pointers
 * to the profile's functions become invalid. */
bool pk_sample_copy_to_bases(pk_sample_profile *profile, struct pk_error *err);
/* Removes the functions and inlinees that have such a name. The totals of their callers stay. */
void pk_sample_drop_named(pk_sample_profile *profile, bool (*is_dropped)(struct pk_str name));

#endif
