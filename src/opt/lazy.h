// Finds a running maximum that may lag behind the true one, as that of an online softmax may: whatever is
// computed from it is shifted or scaled by the lag, and all of that cancels before anything is stored. Such a
// maximum need be raised only when it has fallen far behind, so most trips have nothing to rescale.
#ifndef TWILL_OPT_LAZY_H
#define TWILL_OPT_LAZY_H

#include "ir/program.h"

// Nothing is scaled by more than 2 to this power. So an exponential that was at most 1 still fits an f16.
enum { MOST_LAG = 8 };

// However small the scale, a maximum lags by no more than the first. So below the second, where floats are
// further apart than that, it does not lag at all.
static const float MOST_SLACK = 1e20F;
static const float NO_LAG_BELOW = -1e29F;

typedef struct LazyMaximum {
    ValueId maximum; // max(`previous`, `newest`), with one element for each row; or NONE
    ValueId previous, newest;
    ValueId scale; // where `newest` is a tile times or over this scalar, nothing lags unless it is positive
    // A lag of 1 scales nothing by more than 2 to the power of `rate` times the size of the scalar `factor`.
    double rate;
    ValueId factor; // NONE for 1
    bool *rescales; // of each value: it multiplies a tile by 1 in the trips that leave the maximum as it is
} LazyMaximum;

// Of the pipelined loop's maxima, the first that may lag, and that then spares a rescale.
LazyMaximum find_lazy_maximum(Arena *arena, const Program *program);

#endif
