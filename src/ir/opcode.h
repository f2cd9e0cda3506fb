// The IR's operations. opcodes.def is their table.
#ifndef TWILL_IR_OPCODE_H
#define TWILL_IR_OPCODE_H

#include <stdbool.h>

typedef enum Opcode {
#define OPCODE(id, ...) IR_##id,
#include "ir/opcodes.def"
#undef OPCODE
    IR_COUNT
} Opcode;

typedef enum OpcodeTrait {
    IS_LEAF = 1 << 0,       // a scalar that is given, not computed
    READS_MEMORY = 1 << 1,  // it has an `access`
    WRITES_MEMORY = 1 << 2, // so has this. It gives no value, and is never moved, shared or removed
    READS_CARRY = 1 << 3,
    IS_VIEW = 1 << 4, // it only rearranges its operands' elements
    CONCATENATES = 1 << 5,
    COMPUTES = 1 << 6, // threads compute it, and not the tensor cores
    REDUCES = 1 << 7,
} OpcodeTrait;

typedef struct OpcodeInfo {
    const char *name;
    int least_args, most_args;
    int traits;
} OpcodeInfo;

const OpcodeInfo *opcode_info(Opcode opcode);

// Whether it has any of the traits.
static inline bool opcode_has(Opcode opcode, int traits) {
    return opcode_info(opcode)->traits & traits;
}

#endif
