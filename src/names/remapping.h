/* The rules of a remapping file, and what follows from them.
 *
 * A node's key is a hash of its text and its children's keys. The rules join keys into classes, and each key
 * is replaced by its class's before it goes into the parent's. So equivalent manglings get one key without
 * any table of the manglings seen, and threads share nothing that changes. */
#ifndef PK_NAMES_REMAPPING_H
#define PK_NAMES_REMAPPING_H

#include "base/map.h"
#include "base/vec.h"
#include "names/tree.h"
#include "profkit/mangling.h"

struct pk_rule {
    uint64_t line;
    struct pk_str old_text;
    struct pk_node *old, *new;
};

struct pk_remapping {
    const char *path;
    PK_VEC(struct pk_rule) rules;
    struct pk_map class_of; /* from a key to a nearer one of its class; the class's own is absent */
    uint64_t abbreviated[PK_N_ABBREVIATIONS]; /* for pk_mangling_write */
    struct pk_arena arena;
};

/* The encoding of a symbol without prefix or suffix, with the key of every node set. As in clang, a name that
 * is not mangled counts as the global one of that spelling. */
struct pk_node *pk_remapping_parse(const pk_remapping *remapping, struct pk_str symbol,
                                   struct pk_arena *arena, struct pk_error *err);

/* An encoding's name if it has nothing else, as that of a variable or a C function. Otherwise NULL. */
struct pk_node *pk_encoding_bare_name(const struct pk_node *encoding);
/* The reverse. NULL when memory is out. */
struct pk_node *pk_encoding_of_name(struct pk_node *name, struct pk_arena *arena);

#endif
