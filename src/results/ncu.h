// Hardware counters from Nsight Compute's command, `ncu`.
#ifndef TWILL_RESULTS_NCU_H
#define TWILL_RESULTS_NCU_H

#include "base/text.h"

enum { NCU_COUNTERS = 22 };

const char *ncu_counter_name(int counter); // ours, which ends in its unit if it has one

// Becomes `ncu`, on the first launch of `kernel` by `command`, which ends with NULL. All that either prints
// goes to the descriptor `output`. It returns only if there is no `ncu`. The GPU's clocks are left alone.
void ncu_exec(Arena *arena, const char *kernel, const char *const *command, int output);

// Fills in the counters from that output; one that is missing or cannot be understood is a NaN. Gives NULL,
// or why there is none at all.
const char *ncu_parse(Arena *arena, const char *output, double counters[NCU_COUNTERS]);

#endif
