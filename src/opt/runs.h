// Splits a loop's trips into runs, which different blocks make.
#ifndef TWILL_OPT_RUNS_H
#define TWILL_OPT_RUNS_H

#include "ir/program.h"

enum { MAX_RUNS = 256 };

// Gives a program of the same meaning, with one more index at the end of its grid: the run. Each run stores
// its last values in scratch tensors and arrives. The last to arrive joins them all, in their own order, and
// goes on with what follows the loop. NULL, with an error at the line that forbids it.
const Program *split_into_runs(Arena *arena, Diag *diag, const Program *old, int runs);

// runs_join.c: what may be split, and how each carried name is joined.
typedef struct Join {
    bool needed;
    ValueId merge;     // its line of `merge`; or NONE, and then
    Function function; // FN_ADD, FN_MIN or FN_MAX
} Join;

LoopId loop_to_split(const Program *program);
const Join *find_joins(Arena *arena, Diag *diag, const Program *program,
                       LoopId loop); // of each carry; NULL on error

#endif
