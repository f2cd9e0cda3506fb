// Brings every spelling of a mask to one of two forms, which the lowering skips in the trips that need none:
//     where(c, x, k)    and    f(x, where(c, j, k))
// Here c is a truth value, j and k are constants, and f is + or *.
//
// Needs: simplified values.
// Leaves: no arithmetic of a truth value with constants, and no `not` in a `where`.
#include "opt/rewrite.h"

static bool is_truth(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    return value->opcode == IR_APPLY && function_has(value->function, COMPARES | LOGICAL);
}

static bool is_number(const Program *program, ValueId v) {
    return program_value(program, v)->opcode == IR_CONSTANT;
}

// A value that is one of two constants in each element.
typedef struct Choice {
    ValueId condition; // NONE if it is no such value
    ValueId if_true, if_false;
} Choice;

static Choice as_choice(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (is_truth(r->program, v)) {
        ValueId one = build_integer(&r->builder, value.place, 1);
        return (Choice){v, one, build_integer(&r->builder, value.place, 0)};
    }
    if (value_applies(&value, FN_WHERE) && is_number(r->program, value.args[1]) &&
        is_number(r->program, value.args[2]))
        return (Choice){value.args[0], value.args[1], value.args[2]};
    return (Choice){.condition = NONE};
}

static ValueId build_choice(Rewriter *r, Place place, Choice choice) {
    return build_apply(&r->builder, place, FN_WHERE,
                       (ValueId[]){choice.condition, choice.if_true, choice.if_false});
}

// A function of one choice and of constants is a choice between two constants.
static ValueId fold_into_choice(Rewriter *r, Value value) {
    int arity = function_arity(value.function);
    int varying = NONE;
    for (int i = 0; i < arity; i++) {
        if (is_number(r->program, value.args[i]))
            continue;
        if (varying != NONE)
            return NONE;
        varying = i;
    }
    if (varying == NONE || value.function == FN_NOT || type_bits(value.type) != 32)
        return NONE;
    Choice choice = as_choice(r, value.args[varying]);
    if (choice.condition == NONE)
        return NONE;
    value.args[varying] = choice.if_true;
    choice.if_true = rewrite_operands(r, value, value.args);
    value.args[varying] = choice.if_false;
    choice.if_false = rewrite_operands(r, value, value.args);
    return build_choice(r, value.place, choice);
}

static bool is_same_number(const Program *program, ValueId a, ValueId b) {
    return is_number(program, a) && is_number(program, b) &&
           program_value(program, a)->constant.i == program_value(program, b)->constant.i;
}

// where(c, where(d, x, k), k) is where(c and d, x, k), whichever branches hold the constants.
static ValueId merge_wheres(Rewriter *r, Value outer) {
    for (int i = 1; i <= 2; i++) {
        Value inner = value_copy(r, outer.args[i]);
        if (!value_applies(&inner, FN_WHERE) || !has_one_reader(r, outer.args[i]))
            continue;
        for (int j = 1; j <= 2; j++) {
            if (!is_same_number(r->program, outer.args[3 - i], inner.args[3 - j]))
                continue;
            ValueId first =
                i == 1 ? outer.args[0] : rewrite_apply(r, outer.place, FN_NOT, outer.args[0], NONE);
            ValueId second =
                j == 1 ? inner.args[0] : rewrite_apply(r, outer.place, FN_NOT, inner.args[0], NONE);
            ValueId both = rewrite_apply(r, outer.place, FN_AND, first, second);
            return build_choice(r, outer.place, (Choice){both, inner.args[j], outer.args[3 - i]});
        }
    }
    return NONE;
}

static ValueId normalise_where(Rewriter *r, Value where) {
    ValueId test = where.args[0];
    Value condition = value_copy(r, test);
    if (value_applies(&condition, FN_NOT))
        return build_choice(r, where.place, (Choice){condition.args[0], where.args[2], where.args[1]});
    if (where.type == TYPE_I32 && is_truth(r->program, test)) {
        if (is_constant(r, where.args[1], 1) && is_constant(r, where.args[2], 0))
            return test;
        if (is_constant(r, where.args[1], 0) && is_constant(r, where.args[2], 1))
            return rewrite_apply(r, where.place, FN_NOT, test, NONE);
    }
    return merge_wheres(r, where);
}

// Of two truth values, a product, `&` or a minimum is `and`, and `|` or a maximum is `or`.
static ValueId as_logic(Rewriter *r, Value value) {
    bool conjoins = value.function == FN_MUL || value.function == FN_BIT_AND || value.function == FN_MIN;
    bool disjoins = value.function == FN_BIT_OR || value.function == FN_MAX;
    if ((!conjoins && !disjoins) || !is_truth(r->program, value.args[0]) ||
        !is_truth(r->program, value.args[1]))
        return NONE;
    return rewrite_apply(r, value.place, conjoins ? FN_AND : FN_OR, value.args[0], value.args[1]);
}

// x - where(c, j, k) is x + where(c, -j, -k).
static ValueId as_sum(Rewriter *r, Value difference) {
    Choice choice = as_choice(r, difference.args[1]);
    if (choice.condition == NONE)
        return NONE;
    choice.if_true = rewrite_apply(r, difference.place, FN_NEGATE, choice.if_true, NONE);
    choice.if_false = rewrite_apply(r, difference.place, FN_NEGATE, choice.if_false, NONE);
    return rewrite_apply(r, difference.place, FN_ADD, difference.args[0],
                         build_choice(r, difference.place, choice));
}

static ValueId normalise(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode != IR_APPLY)
        return NONE;
    if (value.function == FN_WHERE)
        return normalise_where(r, value);
    ValueId folded = fold_into_choice(r, value);
    if (folded != NONE)
        return folded;
    return value.function == FN_SUB && value.type == TYPE_F32 ? as_sum(r, value) : as_logic(r, value);
}

void normalise_masks(Rewriter *r) {
    rewrite(r, normalise);
}
