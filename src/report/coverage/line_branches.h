/* A file's branches by the line on which a reader of lines expects them. */
#ifndef PK_REPORT_COVERAGE_LINE_BRANCHES_H
#define PK_REPORT_COVERAGE_LINE_BRANCHES_H

#include "report/coverage/writer.h"

struct pk_cov_line_branch {
    uint32_t line;      /* of the condition, or of the use of the macro that holds it */
    uint64_t counts[2]; /* false, true */
    bool is_folded[2];
};

typedef PK_VEC(struct pk_cov_line_branch) pk_cov_line_branches;

/* Replaces the list with the branches of a file's view, in the order of the text. A branch in a macro is
 * listed where the macro is defined and where it is used. With `unify`, all that share a place are added up,
 * as in llvm-cov: the instantiations of a template, and the branches in one use of a macro. */
bool pk_cov_list_line_branches(pk_cov_line_branches *list, const struct pk_cov_view *view, bool unify,
                               struct pk_error *err);

#endif
