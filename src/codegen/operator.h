// The language's functions as C++ expressions, for the kernel and for the host.
#ifndef TWILL_CODEGEN_OPERATOR_H
#define TWILL_CODEGEN_OPERATOR_H

#include "base/arena.h"
#include "ir/function.h"

// An expression, and how tightly its outermost operator binds.
typedef struct Spelling {
    const char *text;
    Precedence precedence;
} Spelling;

typedef struct Operation {
    Function function;
    Type type, operand_type; // as for function_apply
    // C++'s own operator gives the right integer: nothing overflows, and a division has no negative operand
    // and no divisor of 0.
    bool plain;
    Spelling operands[3];
} Operation;

static inline Spelling spell_primary(const char *text) {
    return (Spelling){text, PRECEDENCE_PRIMARY};
}

// In parentheses unless it binds at least as tightly as `least`.
const char *spelling_text(Arena *arena, Spelling spelling, Precedence least);

const char *constant_text(Arena *arena, Type type, Element constant);
Spelling spell_call(Arena *arena, const char *function, int count, const Spelling *operands);
Spelling spell_operation(Arena *arena, const Operation *operation);

#endif
