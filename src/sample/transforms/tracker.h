/* What the pre-inliner needs of the context tracker, besides profkit/contexts.h. */
#ifndef PK_SAMPLE_TRANSFORMS_TRACKER_H
#define PK_SAMPLE_TRANSFORMS_TRACKER_H

#include "base/sort.h"
#include "profkit/contexts.h"
#include "sample/inner.h"

typedef PK_VEC(struct pk_keyed) pk_context_list; /* the values point to contexts */

static inline struct pk_sample_context *pk_context_at(const pk_context_list *list, size_t index) {
    return (struct pk_sample_context *)(uintptr_t)list->items[index].value;
}

/* Appends a node's children in the order in which LLVM visits them, which is that of a hash of site and name.
 * It decides ties, and whose attributes last when contexts are added up. The node may be of another trie, if
 * that has the same name numbers. False when memory is out. */
bool pk_context_add_children(const pk_context_tracker *tracker, const struct pk_sample_context *node,
                             pk_context_list *list);

/* pk_sample_name_md5 of a name, which the tracker has at hand. */
uint64_t pk_context_name_md5(const pk_context_tracker *tracker, uint32_t name);

#endif
