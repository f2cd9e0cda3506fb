// The counts of runs that --auto tries for a split. `trips` are those of a mean work tile, and `sms` counts
// the places for blocks.
#ifndef TWILL_COMMANDS_RUN_COUNTS_H
#define TWILL_COMMANDS_RUN_COUNTS_H

#include "runtime/predict.h"

// `whole` is the prediction with no split.
Ints equal_run_counts(Arena *arena, const Census *census, const Prediction *whole, double trips, int sms);
Ints streamed_run_counts(Arena *arena, const Census *census, double trips, int sms);

#endif
