// Groups that run the same ops of different sub-tiles can share their code, if they run them in one order.
#ifndef TWILL_SMT_ONE_ORDER_H
#define TWILL_SMT_ONE_ORDER_H

#include "smt/problem.h"

// Whether all groups with the same `mirror` labels have them in the same order and stages.
bool is_in_one_order(Arena *arena, const Problem *problem, const Schedule *schedule);

// Variants of the graph in which each op keeps its group, and like groups follow the order that one of them
// has in the schedule. None if they all have one order already.
Graphs graphs_in_one_order(Arena *arena, const Graph *graph, const Schedule *schedule);

// The variant in which each group runs the ops that are pinned to it in the graph's own order, a trip at a
// time.
Graph *graph_in_lockstep(Arena *arena, const Graph *graph);

#endif
