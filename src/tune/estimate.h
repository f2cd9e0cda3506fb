// A whole kernel's predicted time, and its launch.
#ifndef TWILL_TUNE_ESTIMATE_H
#define TWILL_TUNE_ESTIMATE_H

#include "results/findings.h"
#include "runtime/bench.h"

// Fills in every figure that needs no assembler and no GPU. It is STATUS_NO if the clusters cannot form.
bool estimate(Diag *diag, const Plan *plan, const BenchOptions *options, Figures *figures);

#endif
