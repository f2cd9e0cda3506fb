// A candidate's launch at the program's sizes.
#ifndef TWILL_TUNE_GRID_H
#define TWILL_TUNE_GRID_H

#include "plan/launch.h"
#include "results/findings.h"

// It is STATUS_NO if the kernel was scheduled for clusters that these sizes do not allow.
bool grid_figures(Diag *diag, const Program *program, const Launch *launch, int sms, Figures *figures);

#endif
