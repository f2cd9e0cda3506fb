// What predict.c takes from the other files of the model.
#ifndef TWILL_RUNTIME_PREDICT_PARTS_H
#define TWILL_RUNTIME_PREDICT_PARTS_H

#include "runtime/predict.h"
#include "runtime/shares.h"

#include <math.h>

// The first follows the replay, and the second our kernels' times on an H100.
enum { L2_SHARPNESS = 8, DRAM_SHARPNESS = 3 };

// The longer of two times, and more if they are close: each side then sometimes waits for the other.
static inline double overlapped(double a, double b, int sharpness) {
    return pow(pow(a, sharpness) + pow(b, sharpness), 1.0 / sharpness);
}

static inline double bytes_moved(const Program *program, const Value *access) {
    return (double)access->rows * access->cols * type_bits(program->tensors.at[access->access->tensor].type) /
           8;
}

static inline double runs_of(const Program *program, const Census *census, const Value *value) {
    return census->runs[value - program->values.at];
}

// predict_outside.c
// A trip of so many cycles, of the loop with that index, at sizes that may leave tensors unaligned.
double with_unaligned(const Kernel *kernel, const char *index, double cycles);
// Adds the cycles outside the loop to a prediction that has those in it. `share` is NULL unless it is
// streamed.
void predict_outside(const Plan *plan, const Census *census, const TripShare *share, Prediction *prediction);

// predict_traffic.c
double dram_ms(Arena *arena, const Plan *plan, const Census *census, int resident);
double l2_traffic(const Kernel *kernel, const Grid *grid); // bytes in a trip
double skewed_trip_cycles(Arena *arena, const Plan *plan, const Census *census, const Grid *grid); // or 0

#endif
