// What running a kernel becomes for a chain. Each function takes the chain's arguments as its `program`.
#ifndef TWILL_RUNTIME_STEPS_H
#define TWILL_RUNTIME_STEPS_H

#include "chain/chain.h"
#include "report/queues.h"
#include "runtime/buffer.h"
#include "runtime/run.h"

// The emulator keeps every block of a chain's launch in memory, so by default it has only so many SMs for
// one.
enum { EMULATED_QUEUES = 8 };

// The caller's buffers, and then those of the scratch tensors. A kernel's are given as they are. NULL on
// error.
const DeviceBuffer *with_scratch(Diag *diag, const Program *program, const DeviceBuffer *buffers,
                                 DeviceAddress workspace);

// As execute_prepare; `buffers` are from with_scratch.
bool steps_prepare(Diag *diag, Driver *driver, const Program *program, const DeviceBuffer *buffers,
                   DeviceAddress workspace, int sm_count, KernelLaunch *call);

// As reference_run_part: the steps, one after another.
bool steps_reference(Diag *diag, const Program *program, Array *arrays, int sample, const Watch *watch);

// steps_predict.c
bool forecast_steps(Diag *diag, const Program *program, const RunOptions *options, Forecast *forecast);

#endif
