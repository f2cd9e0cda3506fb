// The rules at one interval as a script for any SMT solver.
#ifndef TWILL_GRAPH_SMT2_H
#define TWILL_GRAPH_SMT2_H

#include "base/text.h"
#include "graph/graph.h"

// Standard SMT-LIB in QF_LIA, satisfiable exactly if there is a schedule with this `ii`, under some options
// of the graph's choices.
void graph_write_smt2(Text *out, const Graph *whole, int64_t ii, int max_stages);

#endif
