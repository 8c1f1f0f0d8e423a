/* The parts of a function's name in a profile. A static function has its file in front, before ';' or, from
 * older compilers, ':'. Optimisers add suffixes such as ".llvm.123", ".part.0" and ".__uniq.456". */
#ifndef PK_NAMES_SYMBOL_H
#define PK_NAMES_SYMBOL_H

#include "base/str.h"

struct pk_symbol_parts {
    struct pk_str prefix, symbol, suffix;
};

struct pk_symbol_parts pk_symbol_split(struct pk_str name);

#endif
