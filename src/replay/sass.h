// A kernel's machine code, read from what nvdisasm prints.
#ifndef TWILL_REPLAY_SASS_H
#define TWILL_REPLAY_SASS_H

#include "base/diag.h"
#include "target/target.h"

// All of a warp's registers have one numbering. URZ is RZ, and UPT is PT.
enum {
    RZ = 255,
    FIRST_UNIFORM = 256,
    RPC = 382, // two registers for a return address, which ptxas also uses for saving others
    FIRST_PREDICATE = 384,
    PT = FIRST_PREDICATE + 7,
    FIRST_UNIFORM_PREDICATE = 392,
    REGISTER_NAMES = 400,
};

enum { SASS_OPERANDS = 10, SCOREBOARDS = 6, JUMP_TABLE_BANK = 2 };

typedef enum SassOperandKind {
    SASS_REGISTER,
    SASS_IMMEDIATE,
    SASS_CONSTANT, // c[bank][address]
    SASS_ADDRESS,  // anything else in brackets
    SASS_LABEL,
    SASS_NAME, // such as SR_TID.X, PR or gsb0
} SassOperandKind;

typedef struct SassOperand {
    SassOperandKind kind;
    const char *text;
    int reg, second_reg; // an address adds them to `value`; RZ where there is none
    int bank;
    int64_t value; // of an immediate, which a float gives its bits; an offset; or a label's instruction
    bool negated, inverted, absolute, wide, reused;
} SassOperand;

// The suffixes of an opcode that change what the replay does.
// clang-format off
#define SASS_MODIFIERS(X) \
    X(64) X(128) X(2CTA) X(A0T1) X(A0TR) X(A0TX) X(A1T0) X(ADD) X(AND) X(ANY) X(ART0) X(ARV) X(ARVCNT) \
    X(BFLY) X(DIV) X(DOWN) X(EQ) X(EQU) X(EX) X(EX2) X(EXCH) X(GE) X(GEU) X(GT) X(GTU) \
    X(HI) X(L) X(LE) X(LEU) X(LT) X(LTU) X(MULTICAST) X(NE) X(NEU) X(OR) X(RCP) X(RP) \
    X(S8) X(S16) X(S32) X(S64) X(SH) X(SX32) X(TRYWAIT) X(U8) X(U16) X(U32) X(U64) X(UP) X(W) X(WIDE) \
    X(X) X(XOR)
// clang-format on

typedef enum SassModifier {
#define X(name) MOD_##name,
    SASS_MODIFIERS(X)
#undef X
        MODIFIER_COUNT
} SassModifier;

typedef struct Sass {
    const char *text;   // the whole statement
    const char *opcode; // with its modifiers
    const struct SassOpcode *info;
    uint64_t modifiers;
    bool uniform; // it runs once for the warp, on the uniform datapath
    SassOperand guard;
    SassOperand *operands;
    int operand_count;
    int outputs; // the first so many operands are written
    int width;   // registers in its result, or in what it stores

    // The control bits, which the assembler sets in place of interlocks.
    int stall;                             // cycles until the warp may issue again
    bool yields;                           // the scheduler prefers another warp next
    int write_scoreboard, read_scoreboard; // set until its result is written or its operands read; or NONE
    int awaited;                           // a bit for each scoreboard that must be clear before it issues
} Sass;

typedef struct SassParameter {
    int offset, size;
} SassParameter;

typedef struct SassKernel {
    const char *name;
    int capability; // 90 for sm_90a
    VEC(Sass) code;
    VEC(SassParameter) parameters;
    VEC(unsigned char) jump_tables; // its bank JUMP_TABLE_BANK of constant memory
} SassKernel;

static inline bool sass_has(const Sass *instruction, SassModifier modifier) {
    return instruction->modifiers >> modifier & 1;
}

static inline bool sass_is_predicate(const SassOperand *operand) {
    return operand->kind == SASS_REGISTER && operand->reg >= FIRST_PREDICATE;
}

// disassemble.c: runs nvdisasm. NULL on error; the status is STATUS_MISSING if there is no nvdisasm.
const char *disassemble(Diag *diag, const Source *cubin);

// `entry` may be NULL if the listing has one kernel.
bool sass_read(Diag *diag, const char *listing, const char *entry, SassKernel *kernel);

#endif
