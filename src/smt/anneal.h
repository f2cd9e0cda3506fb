// Improves a schedule by simulated annealing: it disturbs the order of the ops a little, and keeps the result
// if that is not much worse. It proves nothing.
#ifndef TWILL_SMT_ANNEAL_H
#define TWILL_SMT_ANNEAL_H

#include "base/random.h"
#include "base/watch.h"
#include "smt/problem.h"

typedef struct Annealing {
    Random *random;
    const Watch *watch;
    int max_stages;
    int64_t lowest; // it stops at this interval
    int64_t ticks;  // the work that is left; below 0 if the budget is overdrawn
} Annealing;

// `schedule` is valid, and becomes the best that is found.
void anneal(Arena *arena, const Problem *problem, Annealing *settings, Schedule *schedule);

#endif
