// Easier problems: where one of these has no schedule, the real one has none.
#ifndef TWILL_SMT_RELAX_H
#define TWILL_SMT_RELAX_H

#include "smt/problem.h"

// Every rule only gets easier when ops and their edges go.
Graph *relax_to_ops(Arena *arena, const Graph *graph, const bool *kept);

// Parts of the graph, easiest first: its busiest class; all that is linked to that; its recurrences; all but
// the streaming ops. What limits a loop often lies within one of these, whose formula is far smaller.
Graphs relax_to_parts(Arena *arena, const Problem *whole);

// A graph that has a schedule at `ii` if the real one has any from `lowest` to `ii`.
const Graph *relax_over_range(Arena *arena, const Graph *graph, int64_t lowest, int64_t ii);

#endif
