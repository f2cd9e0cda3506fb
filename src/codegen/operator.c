#include "codegen/operator.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *bracketed(Arena *arena, Expression expression, Precedence least) {
    return expression.precedence >= least ? expression.text : arena_printf(arena, "(%s)", expression.text);
}

const char *constant_text(Arena *arena, Type type, Element constant) {
    if (type == TYPE_I32)
        return constant.i == INT32_MIN ? "(-2147483647 - 1)" : arena_printf(arena, "%d", constant.i);
    float value = constant.f;
    if (isnan(value))
        return "tw::not_a_number()";
    if (isinf(value))
        return value < 0 ? "-tw::infinity()" : "tw::infinity()";
    const char *digits = "";
    for (int precision = 6; precision == 6 || strtof(digits, NULL) != value; precision++)
        digits = arena_printf(arena, "%.*g", precision, value);
    return arena_printf(arena, "%s%sf", digits, strpbrk(digits, ".e") ? "" : ".0");
}

Expression print_call(Arena *arena, const char *function, int count, const Expression *operands) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%s", i ? ", " : "", operands[i].text);
    return primary_expression(arena_printf(arena, "%s(%s)", function, text_string(&text)));
}

static Expression conversion(Arena *arena, const Operation *operation) {
    const Expression *operand = operation->operands;
    Type to = operation->type;
    Type from = operation->operand_type;
    if (to == from || (!type_is_float(to) && !type_is_float(from)) || (to == TYPE_F32 && type_is_float(from)))
        return *operand;
    if (to == TYPE_F32)
        return print_call(arena, "float", 1, operand);
    if (to == TYPE_I32)
        return print_call(arena, "__float2int_rz", 1, operand);
    return print_call(arena, arena_printf(arena, "tw::rounded<tw::%s>", cuda_type(to)), 1, operand);
}

static Expression choice(Arena *arena, const Expression *operands) {
    const char *condition = bracketed(arena, operands[0], PRECEDENCE_LOGIC);
    const char *a = bracketed(arena, operands[1], PRECEDENCE_LOGIC);
    const char *b = bracketed(arena, operands[2], PRECEDENCE_LOGIC);
    return (Expression){arena_printf(arena, "%s ? %s : %s", condition, a, b), PRECEDENCE_CHOICE};
}

static Expression prefix(Arena *arena, const char *symbol, Expression operand) {
    const char *a = bracketed(arena, operand, PRECEDENCE_PRIMARY);
    return primary_expression(arena_printf(arena, a[0] == '-' ? "%s(%s)" : "%s%s", symbol, a));
}

// Only arithmetic goes without parentheses, as compilers warn of the rest.
static Precedence loosest_operand(Precedence precedence) {
    switch (precedence) {
    case PRECEDENCE_LOGIC:
        return PRECEDENCE_COMPARISON;
    case PRECEDENCE_BITS:
        return PRECEDENCE_PRIMARY;
    case PRECEDENCE_COMPARISON:
        return PRECEDENCE_SUM;
    default:
        return precedence;
    }
}

static Expression infix(Arena *arena, const char *symbol, Precedence precedence, const Expression *operands) {
    Precedence least = loosest_operand(precedence);
    const char *a = bracketed(arena, operands[0], least);
    const char *b = bracketed(arena, operands[1], precedence >= PRECEDENCE_SUM ? least + 1 : least);
    return (Expression){arena_printf(arena, "%s %s %s", a, symbol, b), precedence};
}

Expression print_operation(Arena *arena, const Operation *operation) {
    Function function = operation->function;
    if (function == FN_CONVERT)
        return conversion(arena, operation);
    if (function == FN_WHERE)
        return choice(arena, operation->operands);
    const char *symbol = function_info(function)->cuda.symbol;
    const char *wrapper = operation->type == TYPE_I32 ? function_info(function)->cuda.on_integers
                                                      : function_info(function)->cuda.on_floats;
    if (!symbol || (wrapper && !operation->plain))
        return print_call(arena, wrapper, function_arity(function), operation->operands);
    if (function_arity(function) == 1)
        return prefix(arena, symbol, operation->operands[0]);
    return infix(arena, symbol, function_info(function)->cuda.precedence, operation->operands);
}
