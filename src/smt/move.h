// The moves of annealing. Each changes a schedule's starts roughly, with no care for the units or for most
// delays. sequence.c then finds the best schedule in that order.
#ifndef TWILL_SMT_MOVE_H
#define TWILL_SMT_MOVE_H

#include "base/random.h"
#include "smt/problem.h"

typedef struct Mover {
    const Problem *problem;
    Random *random;
    Ints edges;              // by the topological order of their sources
    Ints movable;            // the ops that are not streaming
    const Schedule *current; // before the move
    Schedule rough;          // after it
    int64_t *depths;         // after it: the least slots of each ring
    int64_t ticks;           // work done
} Mover;

Mover mover_new(Arena *arena, const Problem *problem, Random *random);

// False if the move that is drawn does not apply.
bool move_at_random(Mover *m, const Schedule *current, const int64_t *depths);

#endif
