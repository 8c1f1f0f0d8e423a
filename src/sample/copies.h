/* Nesting with merged bases counts each inlinee twice: in its caller, and in the function of its own name.
 * The attribute PK_SAMPLE_COPIED_TO_BASE marks the copy in the caller, but LLVM's binary files keep
 * attributes only for pre-inlined profiles. Their summary still gives the copies away, because it leaves them
 * out. */
#ifndef PK_SAMPLE_COPIES_H
#define PK_SAMPLE_COPIES_H

#include "sample/model.h"

/* Sets `*are_there` to whether these functions have inlinees with lines, and for each inlinee a function of
 * its name with at least its total. False when memory is out. */
bool pk_sample_have_bases(pk_sample_function *const *functions, size_t n_functions, bool *are_there);
/* Marks the function's inlinees, and theirs, as copies. */
void pk_sample_mark_copies(pk_sample_function *function);
/* Sets `*must_store` to whether a file of these functions has copies that its summary would not give away.
 * False when memory is out. */
bool pk_sample_must_store_copies(pk_sample_function *const *functions, size_t n_functions, bool *must_store);

#endif
