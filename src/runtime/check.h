// Checks a kernel against its program's sequential meaning, on one draw of data after another.
#ifndef TWILL_RUNTIME_CHECK_H
#define TWILL_RUNTIME_CHECK_H

#include "runtime/draw.h"
#include "runtime/validate.h"

// The kernel under test. Each function records its failure in the check's `diag`.
typedef struct Subject {
    void *context;
    // Called once, when the data is known to be good, and before anything slow. It may be NULL.
    bool (*prepare)(void *context, const Array *initial);
    // Gives every tensor after the kernel, in `arena`; NULL on error. Only judged elements need be right.
    Array *(*execute)(void *context, Arena *arena, const Expectation *expectation);
} Subject;

typedef struct Check {
    const Program *program;
    const char *const *inputs, *const *outputs, *const *expected; // the file of each tensor; or NULL
    uint64_t seed;
    // A bit for each Draw. `outputs` and `expected` are those of the first. Where files and examples leave
    // nothing to draw, the others are left out.
    unsigned draws;
    const Ints *work_tiles; // to check, in rising order; NULL for all
    const Watch *watch;     // or NULL
    bool rescales;          // as in the kernel's Launch
} Check;

// `report` gets each output's error, in the first draw or in the one that is wrong (STATUS_NO), and the
// draws.
bool check_kernel(Arena *arena, Diag *diag, const Check *check, const Subject *subject, Text *report);

#endif
