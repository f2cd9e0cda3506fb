// Why no schedule beats one that meets a lower bound, in a form that arithmetic can check.
#ifndef TWILL_GRAPH_CERTIFICATE_H
#define TWILL_GRAPH_CERTIFICATE_H

#include "base/json.h"
#include "graph/graph.h"

// The argument for the graph's bound. docs/scheduling.md gives its forms.
json_t *certificate_make(Arena *arena, const Graph *graph);

// Gives the bound that it shows, and in `argument` the arithmetic. If it is no argument about this graph,
// gives 0 and says why. It shares no arithmetic with graph_bound.
int64_t certificate_check(Arena *arena, const Graph *graph, const json_t *certificate, Text *argument);

#endif
