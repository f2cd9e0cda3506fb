// The parts of an online softmax, in the ways that people write them. lazy.c asks about them.
#ifndef TWILL_OPT_SOFTMAX_H
#define TWILL_OPT_SOFTMAX_H

#include "opt/lazy.h"

// The maximum that a carry is, or one whose `maximum` is NONE.
LazyMaximum running_maximum(const Program *program, CarryId carry);

// Looks through a guard against an empty row, such as `where(l == 0, 1, l)` or `max(m, -1e30)`. Such a row
// has no lag.
ValueId unguarded(const Program *program, const LazyMaximum *lazy, ValueId v);

// Whether it is exactly 1 in a trip that leaves the maximum as it is.
bool is_usually_one(const Program *program, const LazyMaximum *lazy, ValueId v);

// Whether it is an exponential of how far the elements of a tile lie below their maximum.
bool is_weight(const Program *program, const LazyMaximum *lazy, ValueId v);

#endif
