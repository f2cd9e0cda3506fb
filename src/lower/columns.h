// How a node changes along a row, where that makes it cheaper. The cost model and the generator both ask
// here.
#ifndef TWILL_LOWER_COLUMNS_H
#define TWILL_LOWER_COLUMNS_H

#include "lower/kernel.h"

// The width of the runs of columns that have one value, as the block of a scale does. It is a power of two,
// and each run starts at a multiple of it.
int run_of_equal_columns(const Kernel *kernel, NodeId index);

// A column is the thread's first one plus a constant. So a comparison of `base + column / divisor` with a
// value that is the same along the row needs one instruction, once the rest has moved to that value's side.
typedef struct ColumnTest {
    int side;    // the operand that has the column
    NodeId base; // or NONE
    const Node *column;
    int divisor; // a power of two
    bool clamps; // that value must first be raised to -1, or else the move could overflow
} ColumnTest;

bool find_column_test(const Kernel *kernel, const Node *comparison, ColumnTest *found);

// Of a window's blocks of columns, how many a comparison may differ within. In the others the compiler knows
// the answer from the ranges of its operands.
int undecided_blocks(const Kernel *kernel, const Node *comparison);

#endif
