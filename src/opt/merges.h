// Finds the `merge` of an online softmax whose file has none.
#ifndef TWILL_OPT_MERGES_H
#define TWILL_OPT_MERGES_H

#include "ir/program.h"

// Gives a program of the same meaning, with a merge for each rescaled sum; or the program itself. The merges'
// values come last, out of the order of regions, so only `split_into_runs` can take it.
const Program *derive_merges(Arena *arena, const Program *source);

#endif
