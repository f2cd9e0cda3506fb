// A whole kernel's predicted time, for `bench`, `tune`, `compare` and `explain`.
#ifndef TWILL_RUNTIME_PREDICT_H
#define TWILL_RUNTIME_PREDICT_H

#include "plan/plan.h"
#include "report/speed.h"
#include "runtime/census.h"

// The census has at least one work tile. It is by block if work tiles are dealt statically, and else by work
// tile.
bool predict_kernel(Diag *diag, const Plan *plan, const Census *census, int sms, Prediction *prediction);

// The same before there is a schedule, as if one met the graph's bound. The census is by block.
bool predict_at_best(Diag *diag, const Kernel *kernel, const Census *census, int sms, Prediction *prediction);

// The time of work that takes so long on the SMs and in DRAM, each by itself.
double with_dram(double on_sms, double in_dram);

#endif
