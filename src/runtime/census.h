// How much work a kernel does at its sizes: its real trip counts, over every work tile.
#ifndef TWILL_RUNTIME_CENSUS_H
#define TWILL_RUNTIME_CENSUS_H

#include "runtime/array.h"

// Of the pipelined loop: how often it is entered and makes a trip, and its trips.
typedef struct Trips {
    double entries, trips;
} Trips;

typedef struct Census {
    int work_tiles;
    Trips total;
    double longest; // the most trips of one entry into that loop
    Trips *of_block;
    double *runs;    // of each value; 0 if nothing that is stored depends on it
    double flops;    // two for each product of each MMA, those of masked and padded elements too
    double elements; // that its values compute
} Census;

static inline bool census_is_ragged(const Census *census) {
    return census->longest * census->total.entries > census->total.trips;
}

enum { EACH_WORK_TILE = 0 }; // as `blocks`: one for each

// Work tile t goes to block t % `blocks`. Bounds may read tensors, which come as data_load gives them.
// The values are those of the program's source. The trips include those whose results are dropped.
bool census_take(Diag *diag, const Program *program, const char *const *paths, uint64_t seed, int blocks,
                 Census *census);

// Only a scalar can reach a bound. Tensors of which none is loaded shrink to one element, and cost nothing.
Array *census_load_scalars(Diag *diag, const Program *program, const char *const *paths, uint64_t seed);

#endif
