/* A sample profile as an inliner walks it: callers before callees, deciding for each context whether it stays
 * apart or joins its function's base profile. */
#ifndef PROFKIT_CONTEXTS_H
#define PROFKIT_CONTEXTS_H

#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The profiled call graph ---- */

/** Functions are numbered top-down, from 0: a caller comes before its callees, and within a cycle the
 *  heaviest calls point forward. A number or index must be below its count. Any number of threads may use a
 *  graph at once. */
typedef struct pk_call_graph pk_call_graph;

struct pk_call {
    size_t callee;
    uint64_t weight; /**< of all calls from the one function to the other */
};

/** Has a call for each context or, without contexts, for each call target and inlinee. Calls that weigh less
 *  than `min_weight` are left out. The graph stays valid, and unchanged, until the profile is closed or
 *  renamed. The caller closes it. */
PK_API pk_call_graph *pk_call_graph_open(const pk_sample_profile *profile, uint64_t min_weight,
                                         struct pk_error *err);
PK_API void pk_call_graph_close(pk_call_graph *graph);

PK_API size_t pk_call_graph_function_count(const pk_call_graph *graph);
PK_API struct pk_str pk_call_graph_name(const pk_call_graph *graph, size_t function);
/** The first of the functions that can reach this one and be reached from it. Their numbers are adjacent. */
PK_API size_t pk_call_graph_cycle(const pk_call_graph *graph, size_t function);
/** A function's calls are in the order of their callees' names. */
PK_API size_t pk_call_graph_call_count(const pk_call_graph *graph, size_t function);
PK_API struct pk_call pk_call_graph_call_at(const pk_call_graph *graph, size_t function, size_t index);

/* ---- The context tracker ---- */

/** Moves the functions of a context profile. Find one by its frames with pk_sample_find. A function that was
 *  added to another must not be used again. One thread at a time. */
typedef struct pk_context_tracker pk_context_tracker;

/** Until the tracker is closed, nothing else may change the profile. */
PK_API pk_context_tracker *pk_context_tracker_open(pk_sample_profile *profile, struct pk_error *err);
PK_API void pk_context_tracker_close(pk_context_tracker *tracker);

/** The context of the call at `location` to `name` or, if `name` is empty, to the callee with the most
 *  samples. NULL if there is none. */
PK_API const pk_sample_function *pk_context_callee(const pk_context_tracker *tracker,
                                                   const pk_sample_function *caller,
                                                   struct pk_sample_location location, struct pk_str name);
/** How often the context's caller called it: the larger of the call's count and the context's entry count. */
PK_API uint64_t pk_context_call_count(const pk_sample_function *function);

/** Keeps the context out of its base profile, and gives it PK_SAMPLE_SHOULD_INLINE. */
PK_API bool pk_context_mark_inlined(pk_context_tracker *tracker, const pk_sample_function *function,
                                    struct pk_error *err);
PK_API bool pk_context_is_inlined(const pk_context_tracker *tracker, const pk_sample_function *function);

/** For a call that is not inlined: takes the callers off the context and off all under it, adding up what
 *  then has the same frames. Returns the base profile. After a failure the profile is fit only to be
 *  closed. */
PK_API const pk_sample_function *pk_context_promote(pk_context_tracker *tracker,
                                                    const pk_sample_function *function, struct pk_error *err);
/** Promotes every context of `name` that is not inlined. `*base` is NULL if that leaves no base profile. */
PK_API bool pk_context_promote_all(pk_context_tracker *tracker, struct pk_str name,
                                   const pk_sample_function **base, struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
