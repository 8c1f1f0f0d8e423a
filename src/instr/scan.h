/* Goes through one instrumentation profile as its file stores it: records in file order, repeats included.
 * An indexed file streams through a small window, so this is much faster than pk_instr_open, which merges the
 * records. `show`, `overlap` and `order` read profiles this way. Errors name the file. */
#ifndef PK_INSTR_SCAN_H
#define PK_INSTR_SCAN_H

#include "base/buffer.h"
#include "base/cutoffs.h"
#include "base/filetype.h"
#include "profkit/instr.h"

typedef struct pk_instr_scan pk_instr_scan;

/* What a visitor is told of a record. All of it is valid only during the visit. */
struct pk_instr_entry {
    const pk_instr_record *record; /* for its values, which are in the file's order */
    struct pk_str name;
    uint64_t name_hash, hash;
    const uint64_t *counters;
    uint32_t n_counters;
    uint64_t sum, max; /* of the counters; the sum wraps, as llvm-profdata's does */
    bool is_pseudo;    /* the first counter is a hot or warm mark */
    bool may_have_values;
    bool name_matches; /* the name contains `name_part` */
};

struct pk_instr_visitor {
    void (*visit)(void *context, const struct pk_instr_entry *entry);
    void *context;
    /* Of an IR profile, only the records of one pass are visited and counted: with this, the second's. */
    bool context_sensitive;
    struct pk_str name_part; /* if it is empty, no name matches */
    bool only_matching;      /* records whose names do not match need only be counted, and may go unvisited */
    bool skips_totals;       /* leaves out the entries' sums and the totals of the facts */
    bool wants_cutoffs;      /* fill the whole histogram of the counts, and not only its totals */
};

/* The order in which one run first called its functions. */
struct pk_instr_calls {
    uint64_t weight;
    const uint64_t *name_hashes;
    size_t length;
};

/* Only `type` is known on opening. The rest is known by the first visit, but for the totals, which follow
 * the last. */
struct pk_instr_facts {
    enum pk_filetype type;
    uint32_t version; /* 0 for text */
    uint64_t flags;
    const struct pk_str *binary_ids;
    size_t n_binary_ids;
    size_t n_traces;
    uint64_t n_traces_seen; /* the traces are a sample of this many */
    /* The totals leave out the records with marks. */
    uint64_t n_functions, max_first_count, max_other_count;
    const struct pk_histogram *counts;
};

/* With `shows_damage`, counts that no program can reach are handed on. Otherwise they fail the scan. */
pk_instr_scan *pk_instr_scan_open(const char *path, bool shows_damage, struct pk_error *err);
void pk_instr_scan_close(pk_instr_scan *scan);
struct pk_instr_facts pk_instr_scan_facts(const pk_instr_scan *scan);

/* Visits the records. Unless the file has been loaded, this reads it, and may be done only once. */
bool pk_instr_scan_visit(pk_instr_scan *scan, const struct pk_instr_visitor *visitor, struct pk_error *err);

/* Reads the whole file into memory. All the functions below need that. */
bool pk_instr_scan_load(pk_instr_scan *scan, struct pk_error *err);
/* Adds up the records that repeat, so that later visits see each function once. */
bool pk_instr_scan_merge(pk_instr_scan *scan, struct pk_error *err);
struct pk_instr_calls pk_instr_scan_trace(const pk_instr_scan *scan, size_t index);

/* Prepares for the last two. */
bool pk_instr_scan_index_names(pk_instr_scan *scan, struct pk_error *err);
/* The function or vtable with that MD5, or an empty string. */
struct pk_str pk_instr_scan_name_of(const pk_instr_scan *scan, uint64_t name_hash);
/* Writes a record in the text format. */
void pk_instr_scan_put_text(const pk_instr_scan *scan, const pk_instr_record *record, struct pk_buffer *out);

#endif
