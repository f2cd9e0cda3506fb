// From a tile program, or a graph, to a kernel of tasks.
#ifndef TWILL_LOWER_LOWER_H
#define TWILL_LOWER_LOWER_H

#include "ir/dump.h"
#include "lower/kernel.h"

// The sensible splits, the most promising first. `subtiles` fixes how many sub-tiles the tallest tile has,
// unless it is 0. A split that is TRY_IF_SLOW is for when the best so far leaves the machine's units idle.
bool lower_splits(Arena *arena, Diag *diag, const Program *program, const Target *target, int subtiles,
                  bool clusters, Splits *splits);

// Fails, with the line and the limit, where this split cannot fit the machine.
bool lower_program(Arena *arena, Diag *diag, const Program *program, const Target *target, const Split *split,
                   Dump dump, Kernel *kernel);
const PassName *lowering_pass(int index); // NULL past the last

// Says why a kernel's graph has no schedule, at the value that takes the most room. Returns false.
bool lower_explain_misfit(Diag *diag, const Kernel *kernel);

// The same kernel with more room for its rings, as if its largest computed tile outside the loop took no
// shared memory. Its `outside_misfit` is that tile. NULL if there is none.
const Kernel *lower_without_outside_tile(const Kernel *kernel);

// The token kernel of a graph. `program` is the graph's sequential meaning (tile/tokens.h).
void lower_graph(Arena *arena, const Graph *graph, const Program *program, Kernel *kernel);

#endif
