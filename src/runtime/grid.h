// How many blocks a launch has, and in what clusters.
#ifndef TWILL_RUNTIME_GRID_H
#define TWILL_RUNTIME_GRID_H

#include "plan/launch.h"

// With no work tile, `resident` and `blocks` are 0.
typedef struct Grid {
    int work_tiles; // each run of a split loop counts, as do those that only fill up a cluster
    int cluster, resident, blocks;
} Grid;

// The grid at the program's sizes, on `sm_count` SMs. The program is as its file has it.
bool launch_grid(Diag *diag, const Program *program, const Launch *launch, int sm_count, bool has_workspace,
                 Grid *grid);

#endif
