// The method of Soi et al., "Optimal Software Pipelining and Warp Specialization for Tensor Core GPUs"
// (arXiv 2512.18134), as a baseline. docs/paper.md says where this one departs from it.
#ifndef TWILL_SMT_TIME_INDEX_H
#define TWILL_SMT_TIME_INDEX_H

#include "smt/encode.h"

enum { USUAL_RESOLUTION = 300 }; // the paper's U

typedef struct Normalised {
    const Graph *graph;
    bool exact;   // no cost changed
    double scale; // real cycles to one of the graph's
} Normalised;

// Small costs whose ratios are nearest to those of `costs`, which are distinct, positive and ascending: the
// least F for which all |costs[i] * small[j] - costs[j] * small[i]| <= F, with 1 <= sum of small <= `most`.
int64_t *normalise_costs(Arena *arena, const int64_t *costs, int count, int most);

// Costs that already add up to no more than `resolution` stay as they are.
Normalised normalise_graph(Arena *arena, const Graph *graph, int resolution);

// A Boolean for each op and cycle.
typedef struct Timetable {
    Encoding encoding;
    int64_t cycles; // in which ops may start
    Term *started;  // by op and cycle: it has started by then
} Timetable;

// False if the formula would have more than `room` terms.
bool timetable_encode(Arena *arena, Engine *engine, const Problem *problem, Scope scope, int64_t room,
                      Timetable *table);
Schedule timetable_schedule(Arena *arena, const Timetable *table); // after ANSWER_YES

#endif
