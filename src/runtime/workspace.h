// What a launch's workspace must hold before its first use: a plan, or a counter at zero.
#ifndef TWILL_RUNTIME_WORKSPACE_H
#define TWILL_RUNTIME_WORKSPACE_H

#include "driver/driver.h"
#include "plan/launch.h"
#include "runtime/array.h"

typedef struct Workspace {
    size_t size;      // in bytes, of each device's; 0 if the kernel needs none
    size_t undefined; // bytes at its start, which may hold anything
    uint32_t *words;  // all devices', end to end
    // Of a plan. Its longest queue, and the least that this could be, are in predicted cycles.
    int work_tiles, dropped, queues;
    uint64_t makespan, bound;
} Workspace;

// How many bytes of zeros the launch takes at the program's sizes; 0 if it takes none, or a plan.
bool workspace_zeros(Diag *diag, const Program *program, const Launch *launch, size_t *size);

// `arrays` has one for each tensor, of which only launch->work.tables are read.
bool workspace_make(Diag *diag, const Program *program, const Launch *launch, const Array *arrays,
                    int sm_count, Workspace *workspace);

// Allocates and fills that device's. Its address is 0 if it is empty.
bool workspace_place(Diag *diag, Driver *driver, const Workspace *workspace, int device,
                     DeviceAddress *address);
void workspace_report(Text *out, const Work *work,
                      const Workspace *workspace); // nothing for static work tiles

#endif
