// Solves a graph that has choices.
#ifndef TWILL_SMT_SELECT_H
#define TWILL_SMT_SELECT_H

#include "graph/choices.h"
#include "smt/solve.h"

// As `solve`, over all the options of the choices that `fixed` leaves open. `selected` becomes the graph of
// the schedule; or, if there is none, that of the first options.
Outcome solve_choices(Arena *arena, Diag *diag, const Graph *graph, const Picks *fixed,
                      const SolveOptions *options, Graph *selected, Schedule *schedule);

#endif
