// What follows from a graph alone, whatever its schedule.
#ifndef TWILL_GRAPH_STRUCTURE_H
#define TWILL_GRAPH_STRUCTURE_H

#include "graph/graph.h"

// A variable-latency op with no edge into it runs ahead of the loop.
bool op_is_streaming(const Graph *graph, int op);
bool *graph_streaming(Arena *arena, const Graph *graph); // of each op

bool op_may_run_on(const Graph *graph, const Op *op, int group); // by its pin and its kind

int64_t graph_traffic(const Graph *graph, int channel); // a trip's traffic on one of the bandwidths

// The narrow groups, and the pins to them, move so that they stay last.
void graph_set_wide_groups(Graph *graph, int wide);

// The ops in an order that the edges at distance 0 follow; of those that are ready, the first in the file
// comes first. Ops on or after a cycle are left out.
Ints graph_topological_order(Arena *arena, const Graph *graph);

bool graph_check_acyclic(Arena *arena, Diag *diag, const Graph *graph); // names a cycle at distance 0

// Sets of ops that must share a group, numbered by their first op. The loader's ops are one class.
typedef struct Classes {
    int count;
    int wide;     // the groups that are not narrow
    int *of;      // each op's class
    int *pin;     // each class's group: LOADER, 0 and up, or NONE
    int clash[2]; // two ops of one class that are bound to different groups; or NONE
} Classes;

Classes graph_classes(Arena *arena, const Graph *graph);

// Whether two ops are on different groups in every schedule.
bool classes_apart(const Classes *classes, int a, int b);

// Of each op, whether rule 4 binds it wherever it is placed.
bool *graph_always_waits(Arena *arena, const Graph *graph, const Classes *classes);

// A copy of the graph whose ops, edges, lags and machine may be changed.
Graph *graph_variant(Arena *arena, const Graph *graph);

#endif
