// What a task asks of the SM, counted from its nodes. cost.c turns that into cycles.
#ifndef TWILL_LOWER_COUNT_H
#define TWILL_LOWER_COUNT_H

#include "lower/lowering.h"

// Instructions of each thread, and the cycles that they wait for one another.
typedef struct Counts {
    int fma, alu, sfu, shuffle;
    int other;        // that only take their turn to issue
    int paired;       // of `fma`, those that go two to an instruction
    int reads;        // of registers, by the arithmetic
    int shared_bytes; // of the whole group
    int chain;        // cycles of its longest run of arithmetic in which each needs the one before
    int latency;
    int loaded;   // registers that hold what it reads from shared memory all at once
    int unrolled; // registers of long computations, which the assembler does for all elements at once if it
                  // can
    int scratch;  // registers, beside those of its inputs and its result
} Counts;

// Of a task that computes, shares or stores.
Counts task_counts(const Lowering *l, const Task *task);

#endif
