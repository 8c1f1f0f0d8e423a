/* The report of `match`. */
#ifndef PK_REPORT_MATCH_H
#define PK_REPORT_MATCH_H

#include "profkit/match.h"
#include "report/printer.h"

/* A limit of 0 lists all the functions that changed. */
void pk_print_match(struct pk_printer *p, const pk_match *match, const char *output_path, unsigned limit);
/* Ends a row: JSON gets the new name, which may be empty, and a table gets the old name or both. */
void pk_print_renaming(struct pk_printer *p, struct pk_str name, struct pk_str new_name, bool shows_both);

#endif
