// The language's functions as C++ expressions, for the kernel and for the host.
#ifndef TWILL_CODEGEN_OPERATOR_H
#define TWILL_CODEGEN_OPERATOR_H

#include "base/arena.h"
#include "ir/function.h"

// An expression, and how tightly its outermost operator binds.
typedef struct Expression {
    const char *text;
    Precedence precedence;
} Expression;

typedef struct Operation {
    Function function;
    Type type, operand_type; // as for function_apply
    // C++'s own operator gives the right integer: nothing overflows, and a division has no negative operand
    // and no divisor of 0.
    bool plain;
    Expression operands[3];
} Operation;

static inline Expression primary_expression(const char *text) {
    return (Expression){text, PRECEDENCE_PRIMARY};
}

// Its name in numbers.cuh.
static inline const char *cuda_type(Type type) {
    return type == TYPE_BOOL ? "boolean" : type_name(type);
}

// In parentheses unless it binds at least as tightly as `least`.
const char *bracketed(Arena *arena, Expression expression, Precedence least);

const char *constant_text(Arena *arena, Type type, Element constant);
Expression print_call(Arena *arena, const char *function, int count, const Expression *operands);
Expression print_operation(Arena *arena, const Operation *operation);

#endif
