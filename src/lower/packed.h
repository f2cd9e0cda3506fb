// Work on small elements that a task can do several to a register. The cost model and the generator both ask
// here.
#ifndef TWILL_LOWER_PACKED_H
#define TWILL_LOWER_PACKED_H

#include "lower/kernel.h"

// (codes - zero) * scale + offset in a 16-bit type. Only `codes`, a read of pairs, differs within a pair, and
// any of the others may be NONE.
typedef struct Dequantisation {
    NodeId codes, zero, scale, offset;
} Dequantisation;

// Whether 16-bit arithmetic gives what rounding that node to `type` would.
bool find_dequantisation(const Kernel *kernel, const Task *task, NodeId node, Type type,
                         Dequantisation *found);

// A thread's maximum or minimum of 16-bit floats, which it finds two at a time, as it has read them.
typedef struct PackedExtremum {
    NodeId read;
    bool of_magnitudes;
} PackedExtremum;

bool find_packed_extremum(const Kernel *kernel, const Task *task, const Node *reduction,
                          PackedExtremum *found);

// Whether it makes floats of a tile of data that has at most 16 bits, and is no condition.
bool converts_short_integer(const Kernel *kernel, const Node *node);

// Whether a NODE_SHARE only transposes whole blocks of bytes from another buffer.
bool transposes_blocks(const Kernel *kernel, const Node *share);

#endif
