// An MMA's operand that `scaled` has made.
#ifndef TWILL_IR_SCALED_H
#define TWILL_IR_SCALED_H

#include "ir/program.h"

// Each `block` columns of `elements` have one of `scales`. Both have K along their rows.
typedef struct Scaling {
    ValueId elements, scales;
    int block;
} Scaling;

// `operand` is ARG_A or ARG_B.
bool find_scaling(const Program *program, const Value *mma, int operand, Scaling *found);

// Whether the tensor holds the scales of NVFP4, which have no sign.
bool holds_unsigned_scales(const Program *program, TensorId tensor);

#endif
