// Finds the best schedule of a graph.
#ifndef TWILL_SMT_SOLVE_H
#define TWILL_SMT_SOLVE_H

#include "base/watch.h"
#include "graph/graph.h"

typedef struct SolveReport {
    int64_t spent;        // Z3 resource units
    int checks;           // calls to Z3
    const char *obstacle; // with OUTCOME_INFEASIBLE, the reason, where one rule alone gives it; else NULL
    const Graph *graph;   // the last that was searched: the caller's, or what the strategy made of it
    int max_stages;       // in that search
    bool settled;         // it found a schedule, and refuted every smaller `ii`
    bool refuted;         // it showed that there is no schedule
    bool rounded;         // it worked on rounded costs, and so shows nothing of the real ones
} SolveReport;

typedef enum Method { METHOD_DIFFERENCE, METHOD_TIME_INDEXED } Method;

typedef struct SolveOptions {
    int max_stages;
    int64_t budget; // Z3 resource units for the whole search; 0 for no limit
    int64_t below;  // look only for an `ii` less than this; 0 for any
    int64_t ii;     // look only at this `ii`; 0 for any
    Strategy strategy;
    bool lowered; // the graph is a kernel's: its holds cover the loads' latency, and all groups read its
                  // buffers
    Method method;
    bool z3_alone;       // with METHOD_DIFFERENCE: no window, no repair and no other step of our own
    int resolution;      // the most that METHOD_TIME_INDEXED lets the costs add up to; 0 for the usual
    int alternatives;    // look for this many different schedules in all
    bool interval_only;  // any schedule with the least `ii` will do
    const Watch *watch;  // or NULL. Cancelling ends the search as if its budget had run out
    SolveReport *report; // filled in, unless NULL
} SolveOptions;

typedef enum Outcome {
    OUTCOME_SCHEDULE,   // `schedule` is verified; its `proof` says whether it is optimal
    OUTCOME_INFEASIBLE, // none exists within the limits
    OUTCOME_BUDGET,     // the budget ran out before any was found
    OUTCOME_ERROR,      // see the diagnostic; the other outcomes record none
} Outcome;

Outcome solve(Arena *arena, Diag *diag, const Graph *graph, const SolveOptions *options, Schedule *schedule);

// The graph in which no value may cross between compute groups.
Graph *graph_without_transfers(Arena *arena, const Graph *graph, bool lowered);

#endif
