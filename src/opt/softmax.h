// The parts of an online softmax, in the ways that people write them.
#ifndef TWILL_OPT_SOFTMAX_H
#define TWILL_OPT_SOFTMAX_H

#include "ir/build.h"
#include "opt/lazy.h"

bool scales_by_scalar(const Program *program, const Value *value); // it multiplies or divides by one

// Whether a value is a scalar that a `where` picks, with the constant 1 as one of the choices.
bool may_be_one(const Program *program, ValueId v);

// The maximum that a carry is, or one whose `maximum` is NONE.
LazyMaximum running_maximum(const Program *program, CarryId carry);

// Looks through a guard against an empty row, such as `where(l == 0, 1, l)` or `max(m, -1e30)`. Such a row
// has no lag.
ValueId unguarded(const Program *program, const LazyMaximum *lazy, ValueId v);

// The `prev` that it multiplies by a factor which is 1 whenever the maximum stays as it is; or NONE.
ValueId rescaled_past(const Program *program, const LazyMaximum *lazy, ValueId v);

// Whether it is an exponential of how far the elements of a tile lie below their maximum.
bool is_weight(const Program *program, const LazyMaximum *lazy, ValueId v);

// exp((minuend - subtrahend) * scale), where the subtrahend is a running maximum, with or without a guard.
typedef struct Power {
    Function function; // FN_EXP or FN_EXP2
    ValueId minuend, subtrahend;
    ValueId scale;    // a scalar, or NONE
    Function scaling; // FN_MUL or FN_DIV
    bool distributed; // it is written with the scale on each side of the difference
} Power;

bool find_power(const Program *program, const LazyMaximum *lazy, ValueId v, Power *power);
ValueId build_power(Builder *builder, Place place, Power power); // with the scale outside the difference

// 0 in place of -inf. A part of a row may have no score where the whole has, and -inf - -inf is NaN.
ValueId build_finite_maximum(Builder *builder, Place place, ValueId maximum);

// rescaled.c: a carry of an outermost loop that starts from 0. Each trip multiplies it by `factor`, which is
// a power of prev(m) - m, and adds terms that are weighted by the same power of s - m. Equal values must be
// shared.
typedef struct RescaledSum {
    CarryId carry, maximum;
    Power factor;
} RescaledSum;

bool find_rescaled_sum(Arena *arena, const Program *program, CarryId carry, RescaledSum *sum);

#endif
