// The operands of wgmma and tcgen05.mma, which lie in shared memory in the same ways.
#ifndef TWILL_EMULATOR_INSTRUCTIONS_MMA_OPERANDS_H
#define TWILL_EMULATOR_INSTRUCTIONS_MMA_OPERANDS_H

#include "emulator/instructions/instructions.h"

// Whatever its type, K spans two 16-byte chunks.
enum { MMA_CHUNK = 16, MMA_K_BYTES = 32, MMA_MAX_N = 256, MMA_MAX_K = 64, CORE_ROWS = 8 };

typedef struct SharedOperand {
    uint64_t descriptor;
    const PtxType *type;
    int rows; // along M or N
    bool transposed;
    bool first_halves; // only 16 bytes of each row are read
} SharedOperand;

// One row as floats, along K.
typedef float OperandRow[MMA_MAX_K];

static inline int mma_depth(const PtxType *type) {
    return MMA_K_BYTES * 8 / type->bits;
}

// Gives the shared offsets of an operand's 2 * rows chunks. K-major: chunk 2r + h is half h of row r.
// MN-major: chunk Kg + k has element k of the gth run of rows.
void locate_chunks(SharedOperand operand, uint32_t *chunks);
// Checks the bounds of an operand of the warp's current instruction, and records that it is read.
void operand_check(Warp *warp, Block *block, Accessor *accessor, SharedOperand operand);
void operand_read(const Block *block, SharedOperand operand, OperandRow *values);
void operand_decode(Launch *launch, const PtxType *type, uint32_t word, float *values); // its elements

#endif
