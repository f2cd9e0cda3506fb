// A graph with choices as one without, each of whose ops and edges may be absent.
#ifndef TWILL_GRAPH_FLATTEN_H
#define TWILL_GRAPH_FLATTEN_H

#include "graph/choices.h"

// Each mode is an op of its own, with its own copy of the edges.
typedef struct Flat {
    Graph graph;
    VEC(Guards) ops, edges; // under which each exists
    Ints origin;            // of each op: the one that it is a mode of, which is what a `with` names
} Flat;

Flat graph_flatten(Arena *arena, const Graph *graph);

#endif
