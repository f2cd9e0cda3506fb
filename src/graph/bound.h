// Lower bounds on the initiation interval that hold for any number of stages.
#ifndef TWILL_GRAPH_BOUND_H
#define TWILL_GRAPH_BOUND_H

#include "graph/graph.h"

typedef enum BoundKind {
    BOUND_ONE_CYCLE,
    BOUND_UNIT,
    BOUND_BANDWIDTH,
    BOUND_ISSUE,
    BOUND_RECURRENCE
} BoundKind;

typedef struct Bound {
    int64_t ii;
    const char *cause; // what sets it, in the user's names: "unit tc", "the recurrence a -> b -> a"
    BoundKind kind;
    int resource; // the unit or the channel
    Ints edges;   // of the recurrence, in their order
} Bound;

// The largest of the bounds from units, bandwidths, recurrences and the issue of ops that must wait.
Bound graph_bound(Arena *arena, const Graph *graph);
Bound recurrence_bound(Arena *arena, const Graph *graph); // its cause is NULL if it is 1

int64_t unit_bound(const Graph *graph, int unit); // the cycles a trip for which it is busy

double unit_share(const Graph *graph, int unit, int64_t ii); // the part of its capacity that is used

#endif
