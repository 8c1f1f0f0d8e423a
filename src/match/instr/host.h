/* The machine code that has one function's counters: its blocks, and where each counter is counted.
 *
 * A counter is plain if its value is a sum of the counts of blocks, even where the optimiser has kept it in a
 * register through a loop. Otherwise it is loose: it counts a condition without a branch, or its value is
 * computed, or its address is. */
#ifndef PK_MATCH_INSTR_HOST_H
#define PK_MATCH_INSTR_HOST_H

#include "match/align.h"
#include "match/instr/counted.h"
#include "match/operations.h"
#include "program/flow_graph.h"

struct pk_block_list {
    uint32_t *items;
    uint32_t count;
};

enum pk_way {
    PK_OUT,
    PK_IN
};

struct pk_node {
    uint32_t first_operation, n_operations;
    uint32_t n_tokens; /* 0 if it only counts and jumps */
    uint64_t hash;     /* of its tokens, in any order */
    /* By pk_way: the blocks that it leads to and comes from, and the same past those without tokens. */
    struct pk_block_list adjacent[2], neighbours[2];
};

struct pk_mention {
    uint32_t block, counter;
    uint32_t step; /* what one run of the block adds; 0 if it only stores the counter or takes its address */
};

struct pk_value_site {
    uint32_t block, index;
    enum pk_value_kind kind;
};

/* A zeroed struct can be released. */
struct pk_host {
    const struct pk_counted_build *build;
    const struct pk_counted *function;
    struct pk_graph graph;
    uint32_t n_blocks;
    struct pk_node *nodes;   /* by block */
    struct pk_pieces pieces; /* by block: its features, and its partner in the other build */
    PK_VEC(struct pk_operation) operations;
    PK_VEC(struct pk_mention) mentions; /* by block, then by whether they have a step, then by counter */
    bool *is_plain;                     /* by counter */
    PK_VEC(struct pk_value_site) value_sites;
    struct pk_arena arena;
};

/* The function must have a host. `with_columns` needs debug information. */
bool pk_host_read(struct pk_host *host, const struct pk_counted_build *build,
                  const struct pk_counted *function, bool with_columns, struct pk_error *err);
void pk_host_deinit(struct pk_host *host);

/* The first block at or after this one that does more than count and jump. */
uint32_t pk_host_skip_empty(const struct pk_host *host, uint32_t block);

/* What follows returns false when memory is out. */

/* mentions.c: fills `mentions`, `is_plain` and `value_sites`, and takes the tokens off what only counts. */
bool pk_host_find_mentions(struct pk_host *host);

/* blocks.c: sets the partners of both hosts' pieces. */
bool pk_hosts_pair_blocks(struct pk_host *old, struct pk_host *new);

/* flow.c: sets the counts of the graph's blocks and arrows to a flow that fits the wishes and the values as
 * well as any. */
enum pk_firmness {
    PK_NO_WISH,
    PK_GUESSED,
    PK_CARRIED_OVER,
};

struct pk_wish {
    uint64_t count;
    enum pk_firmness firmness;
};

#define PK_UNKNOWN_VALUE UINT64_MAX
/* Sums of counts below this fit the flow's arithmetic. */
#define PK_MAX_FLOW (UINT64_C(1) << 46)

/* `values` are by counter. `wishes` are by block, or NULL for a flow that really happened. `*is_solved` is
 * false for a graph that is too tangled. */
bool pk_host_fit_flow(struct pk_host *host, const uint64_t *values, const struct pk_wish *wishes,
                      bool *is_solved);
/* The value of each plain counter under that flow; 0 for the others. */
void pk_host_read_counters(const struct pk_host *host, uint64_t *values);

#endif
