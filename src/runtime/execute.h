// Launches a compiled kernel as its launch description says.
#ifndef TWILL_RUNTIME_EXECUTE_H
#define TWILL_RUNTIME_EXECUTE_H

#include "runtime/buffer.h"
#include "runtime/grid.h"

// The first of the tensors' buffers that TMA cannot move alone, or NULL.
const DeviceBuffer *first_unaligned(const Launch *launch, const DeviceBuffer *buffers);

static inline EntryPoint entry_for(const Launch *launch, const DeviceBuffer *buffers) {
    return first_unaligned(launch, buffers) ? ENTRY_UNALIGNED : ENTRY_ALIGNED;
}

// Fills in `call`, whose grid[0] is 0 if there is no work tile. It neither allocates on the device nor
// uploads. `buffers` are from with_scratch. `workspace` holds what workspace_make gave, and may be 0 unless
// that is a plan.
bool execute_prepare(Diag *diag, Driver *driver, const Program *program, const Launch *launch,
                     const DeviceBuffer *buffers, DeviceAddress workspace, int sm_count, KernelLaunch *call);

// The same, once the grid is known.
bool execute_on_grid(Diag *diag, Driver *driver, const Program *program, const Launch *launch,
                     const DeviceBuffer *buffers, DeviceAddress workspace, const Grid *grid,
                     KernelLaunch *call);

#endif
