#include "codegen/operator.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *spelling_text(Arena *arena, Spelling spelling, Precedence least) {
    return spelling.precedence >= least ? spelling.text : arena_printf(arena, "(%s)", spelling.text);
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

Spelling spell_call(Arena *arena, const char *function, int count, const Spelling *operands) {
    Text text = {.arena = arena};
    for (int i = 0; i < count; i++)
        text_printf(&text, "%s%s", i ? ", " : "", operands[i].text);
    return spell_primary(arena_printf(arena, "%s(%s)", function, text_string(&text)));
}

static Spelling conversion(Arena *arena, const Operation *operation) {
    const Spelling *operand = operation->operands;
    Type to = operation->type;
    Type from = operation->operand_type;
    if (to == from || (to == TYPE_F32 && type_is_float(from)))
        return *operand;
    if (to == TYPE_F32)
        return spell_call(arena, "float", 1, operand);
    if (to == TYPE_I32)
        return spell_call(arena, "__float2int_rz", 1, operand);
    return spell_call(arena, arena_printf(arena, "tw::rounded<tw::%s>", type_name(to)), 1, operand);
}

static Spelling choice(Arena *arena, const Spelling *operands) {
    const char *condition = spelling_text(arena, operands[0], PRECEDENCE_LOGIC);
    const char *a = spelling_text(arena, operands[1], PRECEDENCE_LOGIC);
    const char *b = spelling_text(arena, operands[2], PRECEDENCE_LOGIC);
    return (Spelling){arena_printf(arena, "%s ? %s : %s", condition, a, b), PRECEDENCE_CHOICE};
}

static Spelling prefix(Arena *arena, const char *symbol, Spelling operand) {
    const char *a = spelling_text(arena, operand, PRECEDENCE_PRIMARY);
    return spell_primary(arena_printf(arena, a[0] == '-' ? "%s(%s)" : "%s%s", symbol, a));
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

static Spelling infix(Arena *arena, const char *symbol, Precedence precedence, const Spelling *operands) {
    Precedence least = loosest_operand(precedence);
    const char *a = spelling_text(arena, operands[0], least);
    const char *b = spelling_text(arena, operands[1], precedence >= PRECEDENCE_SUM ? least + 1 : least);
    return (Spelling){arena_printf(arena, "%s %s %s", a, symbol, b), precedence};
}

Spelling spell_operation(Arena *arena, const Operation *operation) {
    Function function = operation->function;
    if (function == FN_CONVERT)
        return conversion(arena, operation);
    if (function == FN_WHERE)
        return choice(arena, operation->operands);
    const char *symbol = function_info(function)->cuda.symbol;
    const char *wrapper = operation->type == TYPE_I32 ? function_info(function)->cuda.on_integers
                                                      : function_info(function)->cuda.on_floats;
    if (!symbol || (wrapper && !operation->plain))
        return spell_call(arena, wrapper, function_arity(function), operation->operands);
    if (function_arity(function) == 1)
        return prefix(arena, symbol, operation->operands[0]);
    return infix(arena, symbol, function_info(function)->cuda.precedence, operation->operands);
}
