// The sequential meaning of a program: an interpreter of its values.
#ifndef TWILL_RUNTIME_REFERENCE_H
#define TWILL_RUNTIME_REFERENCE_H

#include "base/watch.h"
#include "runtime/array.h"

// Runs every work tile on `arrays`, one for each tensor, and changes those that are written.
// Sample 0 is the reference itself, and reports an element that is stored twice as STATUS_NO. Every other
// sample makes its own errors of the sizes that a correct kernel may make. Too much work is STATUS_BAD_INPUT.
bool reference_run(Diag *diag, const Program *program, Array *arrays, int sample);

// Added to a sample's number, this also undoes each rounding to a narrow float, by a random amount.
enum { SAMPLE_UNROUNDED = 1 << 16 };

// Refuses too much work, as reference_run_part would, from the first trip of each loop alone. It writes
// nothing.
bool reference_check_work(Diag *diag, const Program *program, Array *arrays, const Ints *work_tiles);

// The same for some work tiles, in rising order, or for all if `work_tiles` is NULL. Unless it is NULL,
// `stored` gets for each tensor the elements that a `store` wrote; it needs sample 0. `watch`,
// which may be NULL, hears how far it is, and may end it with STATUS_NO.
bool reference_run_part(Diag *diag, const Program *program, Array *arrays, int sample, const Ints *work_tiles,
                        Indices *stored, const Watch *watch);

// Computes only the bounds of loops, and tells `count` of each loop that each work tile enters.
typedef void TripCounter(void *context, int work_tile, LoopId loop, int64_t trips);
bool reference_count_trips(Diag *diag, const Program *program, Array *arrays, const Ints *work_tiles,
                           TripCounter *count, void *context);

#endif
