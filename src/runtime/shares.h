// How the trips of a streamed loop fall to the blocks. It follows tw::Stream, in src/codegen/cuda/stream.cuh.
#ifndef TWILL_RUNTIME_SHARES_H
#define TWILL_RUNTIME_SHARES_H

#include "plan/plan.h"
#include "runtime/census.h"
#include "runtime/grid.h"

// Of the busiest block.
typedef struct TripShare {
    double whole_trips, trips; // of the pipelined loop: in the whole waves, and in its share of the rest
    double work_tiles;         // of which it makes any trips
    int runs;                  // of the work tile that has the most
    bool is_skewed;            // blocks are at different trips of their loops at the same time
    double search_cycles;      // to find where its share starts
} TripShare;

TripShare busiest_share(const Plan *plan, const Census *census, const Grid *grid);

#endif
