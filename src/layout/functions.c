/* Call-chain clustering, as in "Optimizing Function Placement for Large-Scale Data-Center Applications"
 * (Ottoni and Maher, CGO 2017). Each function starts as a cluster. From the densest down, a function's
 * cluster is put behind that of its most frequent caller. The clusters then go by density. */
#include "layout/functions.h"

#include "base/intern.h"
#include "base/num.h"
#include "base/str.h"

enum {
    MAX_CLUSTER_BYTES = 1 << 20, // further apart, a caller and its callee share no page, even a huge one
    MAX_DILUTION = 8,            // a cluster takes in nothing that would thin its density by more
    MIN_CALLER_PERCENT = 10,     // a function that no caller dominates belongs with none
};

struct function {
    uint32_t caller; /* the most frequent */
    double n_from_caller, n_calls;
    uint32_t joined; /* a function nearer to the head of its cluster; itself, for the head */
    uint32_t next;   /* in its cluster, or PK_NO_ID */
    uint32_t last;   /* of the cluster that it heads */
};

static uint32_t head_of(struct function *functions, uint32_t number) {
    while (functions[number].joined != number) {
        functions[number].joined = functions[functions[number].joined].joined;
        number = functions[number].joined;
    }
    return number;
}

static void find_callers(const struct pk_layout_graph *calls, struct function *functions) {
    for (uint32_t i = 0; i < calls->nodes.count; i++)
        functions[i] = (struct function){.caller = i, .joined = i, .next = PK_NO_ID, .last = i};
    for (size_t i = 0; i < calls->edges.count; i++) {
        struct pk_layout_edge call = calls->edges.items[i];
        struct function *callee = &functions[call.to];
        callee->n_calls += (double)call.count;
        if ((double)call.count <= callee->n_from_caller) continue;
        callee->caller = call.from;
        callee->n_from_caller = (double)call.count;
    }
}

/* `clusters` has, for each head, the size and heat of its whole cluster. */
static void join_caller(struct function *functions, struct pk_layout_node *clusters, uint32_t callee) {
    if (functions[callee].n_from_caller * 100 < functions[callee].n_calls * MIN_CALLER_PERCENT) return;
    uint32_t head = head_of(functions, functions[callee].caller);
    if (head == callee) return;
    bool overflowed;
    struct pk_layout_node both = {
        pk_add_saturating(clusters[head].size_bytes, clusters[callee].size_bytes, &overflowed),
        clusters[head].heat + clusters[callee].heat};
    if (both.size_bytes > MAX_CLUSTER_BYTES) return;
    if (pk_layout_density(both) * MAX_DILUTION < pk_layout_density(clusters[head])) return;
    clusters[head] = both;
    functions[callee].joined = head;
    functions[functions[head].last].next = callee;
    functions[head].last = functions[callee].last;
}

static bool cluster(const struct pk_layout_graph *calls, struct function *functions,
                    struct pk_layout_node *clusters, uint32_t *densest, uint32_t *order) {
    size_t n = calls->nodes.count;
    for (size_t i = 0; i < n; i++) clusters[i] = calls->nodes.items[i];
    find_callers(calls, functions);
    if (!pk_layout_by_density(clusters, n, densest)) return false;
    for (size_t i = 0; i < n; i++) join_caller(functions, clusters, densest[i]);

    if (!pk_layout_by_density(clusters, n, densest)) return false;
    for (size_t i = 0; i < n; i++) {
        if (functions[densest[i]].joined != densest[i]) continue;
        for (uint32_t member = densest[i]; member != PK_NO_ID; member = functions[member].next)
            *order++ = member;
    }
    return true;
}

bool pk_layout_functions(struct pk_layout_graph *calls, uint32_t *order) {
    pk_layout_add_up_edges(calls);
    size_t n = calls->nodes.count + 1;
    struct function *functions = calloc(n, sizeof *functions);
    struct pk_layout_node *clusters = calloc(n, sizeof *clusters);
    uint32_t *densest = calloc(n, sizeof *densest);
    bool ok = functions && clusters && densest;
    if (ok) ok = cluster(calls, functions, clusters, densest, order);
    free(functions);
    free(clusters);
    free(densest);
    return ok;
}

/* ---- The linker's file ---- */

bool pk_layout_can_name(struct pk_str symbol) {
    for (size_t i = 0; i < symbol.len; i++) {
        char c = symbol.ptr[i];
        // gold takes a line with one of *?[ as a pattern, # starts a comment, and a script quotes names.
        if ((unsigned char)c <= ' ' || strchr("*?[\\#\"", c)) return false;
    }
    return symbol.len > 0;
}

/* With INSERT, GNU ld keeps its usual script, which places all that this one does not. */
void pk_put_order_start(struct pk_buffer *out, enum pk_linker linker) {
    if (linker == PK_LINKER_BFD) pk_put_text(out, "SECTIONS { .text.ordered : {\n");
}

void pk_put_order_end(struct pk_buffer *out, enum pk_linker linker) {
    if (linker == PK_LINKER_BFD) pk_put_text(out, "} } INSERT BEFORE .text;\n");
}

void pk_put_ordered_function(struct pk_buffer *out, enum pk_linker linker, struct pk_str symbol) {
    if (linker == PK_LINKER_LLD) {
        pk_put_str(out, symbol);
        pk_put_char(out, '\n');
        return;
    }
    if (!pk_layout_can_name(symbol)) return;
    /* The others order sections, and a function's section may have another prefix in the next build. Not
     * .text.unlikely, which is where gcc puts the cold part of a hot function. */
    static const char *const prefixes[] = {".text.", ".text.hot.", ".text.startup."};
    for (size_t i = 0; i < PK_COUNT_OF(prefixes); i++)
        pk_printf(out, linker == PK_LINKER_BFD ? "*(\"%s%.*s\")\n" : "%s%.*s\n", prefixes[i],
                  PK_STR_ARGS(symbol));
}
