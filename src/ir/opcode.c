#include "ir/opcode.h"

static const OpcodeInfo OPCODES[IR_COUNT] = {
#define OPCODE(id, ...) [IR_##id] = {__VA_ARGS__},
#include "ir/opcodes.def"
#undef OPCODE
};

const OpcodeInfo *opcode_info(Opcode opcode) {
    return &OPCODES[opcode];
}
