// The order of a kernel's work tiles, as codegen/walk.c prints it.
#ifndef TWILL_RUNTIME_WALK_H
#define TWILL_RUNTIME_WALK_H

#include "plan/launch.h"
#include "plan/walk.h"

typedef struct WorkOrder {
    const Work *work;
    int count;
    Divisor *extents; // of each index; the run of a split loop is the last
    Bands bands;
} WorkOrder;

// The program is as its file has it. The extent along which clusters lie is rounded up to a multiple of
// `cluster`.
WorkOrder walk_make(Arena *arena, const Program *program, const Launch *launch, int cluster);
void walk_point(const WorkOrder *walk, unsigned tile, int *point);

double tensor_bytes(Arena *arena, const Program *program, TensorId index); // at the program's sizes

#endif
