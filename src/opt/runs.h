// Splits a loop's trips into runs, which different blocks make.
#ifndef TWILL_OPT_RUNS_H
#define TWILL_OPT_RUNS_H

#include "ir/program.h"

enum { MAX_RUNS = 256, MAX_CLUSTER_RUNS = 8 };

// One block joins at the speed of its own loads. So from this many runs on, bunches of them are joined first.
enum { LEAST_BUNCHED_RUNS = 16 };

extern const char *const JOINER_NAMES[]; // up to a NULL

typedef struct Splitting {
    int runs;
    Joiner joiner;
    bool has_tensor_memory; // so that an accumulator may be too large for the registers in which it is joined
} Splitting;

// Gives a program of the same meaning, with one more index at the end of its grid, the run, unless the loop
// is streamed. Each run stores its last values in scratch tensors and arrives. The joiner then joins them, in
// their own order, and goes on with what follows the loop. NULL, with an error at the line that forbids it.
const Program *split_into_runs(Arena *arena, Diag *diag, const Program *source, Splitting splitting);

// runs_join.c: what may be split, and how each carried name is joined.
typedef struct Join {
    bool needed;
    ValueId merge;     // its line of `merge`; or NONE, and then
    Function function; // FN_ADD, FN_MIN or FN_MAX
} Join;

LoopId loop_to_split(const Program *program);
const Join *find_joins(Arena *arena, Diag *diag, const Program *program,
                       LoopId loop); // of each carry; NULL on error

// runs_share.c: what the runs share out among them.
typedef struct Sharing {
    bool shared[MAX_LOOPS]; // of each loop: every run makes a part of its trips
    bool joined[MAX_LOOPS]; // and some of its carries are joined
    LoopId last;            // of the shared loops
    Join *joins;            // of each carry
    // After the last of them, each of the first `slices` runs takes `slice_cols` columns of the widest
    // carries and of what depends on them. With one slice, nothing is cut.
    int slices, slice_cols;
    const bool *sliced; // of each value
    bool in_passes;     // the one run that joins takes all the slices, one after another
} Sharing;

bool share_out(Arena *arena, Diag *diag, const Program *program, Splitting splitting, Sharing *sharing);

// runs_stream.c
bool check_streamed_bounds(Arena *arena, Diag *diag, const Program *program, LoopId split);

#endif
