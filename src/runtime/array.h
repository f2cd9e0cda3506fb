// A tensor's values on the host, and the extents that a program's sizes give.
#ifndef TWILL_RUNTIME_ARRAY_H
#define TWILL_RUNTIME_ARRAY_H

#include "ir/program.h"

// In all of a kernel's tensors: where each element is checked, and where some work tiles are.
enum { MAX_RUN_ELEMENTS = 1 << 29 };
#define MAX_SAMPLED_ELEMENTS (INT64_C(1) << 34)

// Dense and row-major, one Element for each value whatever the type.
typedef struct Array {
    const char *name;
    Type type;
    int rank;
    int shape[MAX_RANK];
    int64_t count;
    Element *at;
    int64_t period; // if not 0, `at` has only this many values, which repeat; such an array is only read
    bool rounded;   // its file had values that the type does not hold
} Array;

typedef VEC(int64_t) Indices;

// One for each of the program's tensors, with no values. NULL if they have more than `limit` elements, or a
// row of 4-bit elements is odd.
Array *arrays_of(Arena *arena, Diag *diag, const Program *program, int64_t limit);
Array array_copy(Arena *arena, const Array *array); // which has no period

// How many values `at` has.
static inline int64_t array_stored(const Array *array) {
    return array->period ? array->period : array->count;
}

static inline Element array_at(const Array *array, int64_t index) {
    return array->at[array->period ? index % array->period : index];
}

double array_get(const Array *array, int64_t index);
void array_set(Array *array, int64_t index, double number); // which the type holds; a float is rounded
const char *array_element_name(Arena *arena, const Array *array, int64_t index); // "O[0, 3]"
const char *shape_text(Arena *arena, const int *shape, int rank);                // "[4, 8]"

// An extent of a tensor or of the grid, under these values of the program's sizes.
int extent_of(Arena *arena, const Program *program, const Argument *sizes, int value);

// -1, with an error, if there are 2^31 or more.
int count_work_tiles(Diag *diag, const Program *program);

#endif
