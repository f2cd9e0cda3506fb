// Replays a compiled kernel as it would be launched at its program's sizes, on aligned dense tensors.
#ifndef TWILL_RUNTIME_SIMULATE_H
#define TWILL_RUNTIME_SIMULATE_H

#include "replay/replay.h"
#include "runtime/run.h"

// Of the options it takes `inputs`, `seed`, `sm_count` and `watch`.
bool simulate_kernel(Diag *diag, const Target *target, const Program *program, Binary *binary,
                     const RunOptions *options, int64_t most_cycles, Replayed *replayed);

#endif
