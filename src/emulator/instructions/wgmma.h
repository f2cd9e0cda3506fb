// What the issue of a wgmma shares with its arithmetic. In its PtxInstruction, `width` is N, and `type`,
// `source` and `other` are the types of D, A and B.
#ifndef TWILL_EMULATOR_INSTRUCTIONS_WGMMA_H
#define TWILL_EMULATOR_INSTRUCTIONS_WGMMA_H

#include "emulator/instructions/mma_operands.h"

enum { WGMMA_M = 64, WGMMA_A_REGISTERS = 4 };

// The bits of `mode`.
enum { WGMMA_A_IN_REGISTERS = 1, WGMMA_TRANSPOSE_A = 2, WGMMA_TRANSPOSE_B = 4, WGMMA_NEGATE = 8 };

static inline SharedOperand wgmma_a(const PendingMma *mma) {
    return (SharedOperand){mma->a, mma->in->source, WGMMA_M, mma->in->mode & WGMMA_TRANSPOSE_A, false};
}

static inline SharedOperand wgmma_b(const PendingMma *mma) {
    return (SharedOperand){mma->b, mma->in->other, mma->in->width, mma->in->mode & WGMMA_TRANSPOSE_B, false};
}

void wgmma_multiply(Warpgroup *group, const PendingMma *mma);

#endif
