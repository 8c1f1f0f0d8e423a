/* Reads a remapping's rules as renamings, from their first side to their second, and applies them to trees.
 * One thread at a time. */
#ifndef PK_NAMES_REWRITE_H
#define PK_NAMES_REWRITE_H

#include "names/remapping.h"

/* What a class of equivalent nodes is to become. */
struct pk_target {
    const struct pk_rule *rule; /* the one whose new side is not renamed further */
    struct pk_node *node;       /* that side, with its own parts rewritten */
    bool is_in_progress;
    bool in_any_scope; /* a rule has a bare identifier, which need not be global */
    bool was_used;
};

struct pk_rewriter {
    pk_remapping *remapping; /* borrowed */
    struct pk_target *targets;
    struct pk_map target_by_key; /* the index plus one */
};

/* Fails if the rules give something two new names, or go in a circle. Errors name the file. */
bool pk_rewriter_init(struct pk_rewriter *rewriter, pk_remapping *remapping, struct pk_error *err);
void pk_rewriter_deinit(struct pk_rewriter *rewriter);

/* Appends the new symbol for a tree from pk_remapping_parse, or nothing if no rule changes it. */
bool pk_rewrite(struct pk_rewriter *rewriter, struct pk_node *encoding, struct pk_arena *arena,
                struct pk_buffer *out, struct pk_error *err);

bool pk_rewriter_used(const struct pk_rewriter *rewriter, const struct pk_rule *rule);

#endif
