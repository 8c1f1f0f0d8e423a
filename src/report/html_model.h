/* What the page shows of one profile or two: items that have a name, and the frames and calls that refer to
 * them by index. */
#ifndef PK_REPORT_HTML_MODEL_H
#define PK_REPORT_HTML_MODEL_H

#include "analysis/diff.h"
#include "analysis/overview.h"
#include "base/buffer.h"
#include "report/html_request.h"

/* page/profile.js has these numbers too. */
enum pk_html_role {
    PK_HTML_FUNCTION,
    PK_HTML_ONLY_CALLED, /* a function without counts of its own */
    PK_HTML_SCOPE,       /* a namespace, class or file of the flame graph */
};

struct pk_html_item {
    struct pk_str symbol;
    struct pk_str demangled; /* by the request's demangler; empty if that did not know the symbol */
    struct pk_change change; /* without a comparison, it has only `after` */
    enum pk_html_role role;
    double importance; /* its largest share, alone or as a frame, in either profile */
};

/* Frame 0 is the root, which has no item. Parents come before children. */
struct pk_html_frame {
    uint64_t total, old_total;
    uint32_t parent, item;
    uint32_t label_offset; /* the bytes of the item's brief name that the frames above it show */
    bool is_inlined;
};

/* All the calls from one function to another. */
struct pk_html_call {
    uint64_t count;
    uint32_t caller, callee;
};

struct pk_html_model {
    const struct pk_html_request *request;
    struct pk_overview overview;
    pk_diff *diff;                     /* NULL without a comparison */
    PK_VEC(struct pk_html_item) items; /* the most important come first */
    PK_VEC(struct pk_html_frame) frames;
    PK_VEC(struct pk_html_call) calls;
    size_t n_functions, n_left_out; /* in all, and for the sake of the request's limit */
    struct pk_arena arena;
};

/* Release the model whatever the result. */
bool pk_html_model_build(struct pk_html_model *model, const struct pk_html_request *request,
                         struct pk_error *err);
void pk_html_model_deinit(struct pk_html_model *model);

/* Replaces the contents of the buffers with the item's readable name, and that name as tables show it. */
void pk_html_item_names(const struct pk_html_model *model, const struct pk_html_item *item,
                        struct pk_buffer *full, struct pk_buffer *brief);

#endif
