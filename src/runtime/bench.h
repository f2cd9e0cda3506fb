// Predicts a kernel's speed, validates it, and times it.
#ifndef TWILL_RUNTIME_BENCH_H
#define TWILL_RUNTIME_BENCH_H

#include "plan/plan.h"
#include "report/speed.h"
#include "runtime/run.h"

typedef struct BenchOptions {
    RunOptions run;           // DEVICE_AUTO means the GPU
    int repeats, check_tiles; // 0 for the defaults
} BenchOptions;

bool bench_predict(Diag *diag, const Plan *plan, const BenchOptions *options,
                   Speed *speed); // opens no device

// Adds to a prediction as far as things go. With no GPU it is STATUS_MISSING.
bool bench_measure(Arena *arena, Diag *diag, Binary *binary, const BenchOptions *options, Speed *speed);

#endif
