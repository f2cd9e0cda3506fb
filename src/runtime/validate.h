// Judges a kernel's outputs against the reference, within a tolerance derived for each element.
#ifndef TWILL_RUNTIME_VALIDATE_H
#define TWILL_RUNTIME_VALIDATE_H

#include "base/watch.h"
#include "runtime/array.h"

// Arrays come one for each tensor.
typedef struct Expectation {
    const Program *program;
    const Array *initial;   // as the kernel finds them
    Array *reference;       // after the sequential loop
    const Ints *work_tiles; // NULL for all
    Indices *judged;        // NULL for all elements; else those that these work tiles store
    const Watch *watch;     // or NULL
    // The data may lie outside what the file was written for, so an element that overflows is not judged.
    bool lenient;
    // The kernel converts other values than the reference does: its maximum lags, or each run has its own.
    bool rounds_others;
} Expectation;

// Of some work tiles only, in rising order, or of all if that is NULL. What is added to is then not judged.
bool expectation_make(Arena *arena, Diag *diag, const Program *program, const Array *initial,
                      const Ints *work_tiles, const Watch *watch, Expectation *expectation);

// Adds a line for each output to `report`. A wrong output is STATUS_NO.
bool validate(Arena *arena, Diag *diag, const Expectation *expectation, const Array *results, Text *report);

// The same against the user's own results, for each of `expected` that has values. They may come from a
// formula that never rounds, so the tolerance covers the file's conversions too.
bool validate_expected(Arena *arena, Diag *diag, const Expectation *expectation, const Array *results,
                       const Array *expected, Text *report);

#endif
