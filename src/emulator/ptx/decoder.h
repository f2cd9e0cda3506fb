// Turns an opcode's modifiers and operands into a PtxInstruction. Each family of instructions has a table of
// opcodes. A modifier that no decoder takes is an error, so nothing unknown is ever ignored.
#ifndef TWILL_EMULATOR_PTX_DECODER_H
#define TWILL_EMULATOR_PTX_DECODER_H

#include "emulator/ptx/parser.h"

enum { MAX_MODIFIERS = 16, MAX_ARGUMENTS = 10, MAX_OPERANDS = 160 };

#define BLACKWELL_TARGETS "sm_100a sm_100f"

typedef struct Decoder {
    PtxParser *parser;
    PtxInstruction *in;
    PtxToken opcode;
    PtxToken modifiers[MAX_MODIFIERS]; // those taken have no length
    int modifier_count;
    PtxArgument arguments[MAX_ARGUMENTS];
    int argument_count;
    PtxOperand operands[MAX_OPERANDS];
} Decoder;

typedef struct Opcode {
    const char *name; // with the modifiers that always follow it
    // A letter for each argument: `d` result, `D` vector or pair of results, `s` value, `v` vector or value,
    // `n` number, `a` address, `t` address that may have coordinates, `x` address, vector or value, `l`
    // label. Those after `?` are optional.
    const char *shape;
    void (*decode)(Decoder *decoder);
    Execute *execute;
    unsigned classes;   // of the last type among its modifiers; 0 for any
    unsigned modifiers; // the shared ones that it may have
    LaneFunction *lane;
    RealFunction *real;
    int mode;
} Opcode;

_Noreturn void decoder_fail(Decoder *decoder, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Takes the first modifier that is among the blank-separated `choices`, and gives its index there, or -1.
int decoder_choose(Decoder *decoder, const char *choices);
int decoder_require(Decoder *decoder, const char *choices);
bool decoder_take(Decoder *decoder, const char *choices);
const PtxType *decoder_type(Decoder *decoder);
void decoder_rounding(Decoder *decoder);
StateSpace decoder_space(Decoder *decoder);
// Takes the memory order and scope; `usual` holds the MOD_ bits that apply when no order is written.
void decoder_order(Decoder *decoder, unsigned usual);
// Refuses the instruction unless the module's target is among the blank-separated `targets`.
void decoder_need_target(Decoder *decoder, const char *targets);
void decoder_cache_hints(Decoder *decoder);
void decoder_expect_count(Decoder *decoder, int argument, int count);
void decoder_insert(Decoder *decoder, int index, PtxOperand operand);

#endif
