// The errors that a correct kernel may make, as random perturbations of the reference's results.
// docs/running.md lists their sizes.
#ifndef TWILL_RUNTIME_NOISE_H
#define TWILL_RUNTIME_NOISE_H

#include "base/random.h"
#include "ir/function.h"

// Approximations and truncation are biased, so an error has a part that all the elements and trips of one
// operation share, and a part of its own.
typedef struct Noise {
    Random *random;
    float bias;       // from -1 to 1
    bool accumulates; // it adds to a carried value, whose terms a kernel may take in another order
} Noise;

bool function_is_inexact(Function function, Type type);

// Each gives a result with an error added.
float noise_in_function(Noise noise, Function function, const Element *operands, float result);
float noise_in_sum(Noise noise, int terms, float magnitudes, float sum); // `magnitudes` is the sum of |terms|
float noise_in_rounding(Noise noise, Type type, float rounded);          // what it may have been before
float noise_in_atomic_sum(Noise noise, Type type, float old, float addend);

// How a tensor core sums `depth` products of one type.
typedef struct Accumulation {
    float terms, steps, unit; // products in a step, and the cut as a share of the greatest term
    float walk, peak;         // growth with the depth: of random cuts, and of partial sums for each length
} Accumulation;

Accumulation accumulation_of(Type type, int depth);

// One element of a product, whose row and column have lengths that multiply to `lengths`, and which takes an
// accumulator from `start` to `result`.
float noise_in_mma(Noise noise, const Accumulation *sum, float lengths, float start, float result);

#endif
