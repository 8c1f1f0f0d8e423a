/* Turns a first guess at each block's count into counts that a real run could have had. */
#ifndef PK_GEN_ESTIMATE_BALANCE_H
#define PK_GEN_ESTIMATE_BALANCE_H

#include "program/flow_graph.h"

/* Afterwards each block's count is the sum of its arrows in, and of its arrows out, and no loop runs without
 * being entered. A graph that is too tangled for that keeps its guesses. False when memory is out. */
bool pk_graph_balance(struct pk_graph *graph, bool *is_balanced);

#endif
