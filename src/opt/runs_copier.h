// What runs.c, which copies a program into its split form, shares with runs_rounds.c, which joins the runs.
#ifndef TWILL_OPT_RUNS_COPIER_H
#define TWILL_OPT_RUNS_COPIER_H

#include "ir/build.h"
#include "opt/runs.h"

// No tensor reaches this far, so a store there is dropped.
enum { NOWHERE = 0x7FFF0000 };

// Of each old value, or NONE.
typedef struct Copies {
    ValueId *whole;
    ValueId *slices; // of only this run's columns
} Copies;

typedef struct Copier {
    Builder builder;
    const Program *old;
    Program *program;
    Sharing sharing;
    Copies copies;
    const bool *merging; // of each old value: it belongs to a `merge`
    LoopId *loops;       // the copy of each old loop
    CarryId *joined;     // of each carry of a shared loop: the one that has its value, as far as it is joined
    ValueId (*sides)[2]; // and while that is built, its value for the runs so far and for the next
    const TensorId *of_runs, *of_bunches; // the scratch tensor of each such carry; the second may be NULL
    ValueId run;
    ValueId leads;           // whether this run does, at this point, what is not shared out
    ValueId has_slice, left; // whether it has a slice, and the first column of that
    Place place;
} Copier;

static inline ValueId apply(Copier *c, Function function, ValueId a, ValueId b) {
    return build_binary(&c->builder, c->place, function, a, b);
}

static inline ValueId integer(Copier *c, int number) {
    return build_integer(&c->builder, c->place, number);
}

// runs.c. Operands that have no copy yet are copied first.
ValueId grid_index(Copier *c, int position);
ValueId copy_value(Copier *c, ValueId v, Copies copies);
ValueId copy_slice(Copier *c, ValueId v, Copies copies);
void copy_region(Copier *c, RegionId region); // its values that have no copy yet

// runs_rounds.c
void add_scratch_tensors(Copier *c);    // in the first region
void join_runs(Copier *c, LoopId loop); // straight after the copy of a loop whose carries are joined

// runs_stream.c
ValueId run_fact(Copier *c, RunFact fact);
void take_streamed_share(Copier *c, Loop *loop, ValueId trips);

#endif
