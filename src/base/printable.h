/* Tells characters from bytes that are not UTF-8 (RFC 3629), and from those that a terminal takes as
 * commands. */
#ifndef PK_BASE_PRINTABLE_H
#define PK_BASE_PRINTABLE_H

#include "profkit/base.h"

/* The length of the UTF-8 sequence at `at`, which is not ASCII, or 0 if it is not well formed. */
size_t pk_utf8_length(const uint8_t *at, size_t n_left);

/* How many bytes come before the first control character or byte that is not UTF-8. With `keeps_layout`,
 * tabs and line ends (LF or CRLF) count as printable. */
size_t pk_printable_prefix(struct pk_str text, bool keeps_layout);

#endif
