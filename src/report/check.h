/* The report of `check`. docs/formats.md has the shape of its JSON. */
#ifndef PK_REPORT_CHECK_H
#define PK_REPORT_CHECK_H

#include "analysis/check/check.h"
#include "report/printer.h"

/* `limit` is for the rows of each list; 0 is all. */
void pk_print_check(struct pk_printer *p, const pk_check *check, unsigned limit);
/* The table for merge --renames. Returns how many pairs it cannot hold, for a space or a # in a name. */
size_t pk_put_check_renames(struct pk_buffer *out, const pk_check *check);

#endif
