#include "opt/softmax.h"

#include "opt/rewrite.h"

#include <math.h>

bool scales_by_scalar(const Program *program, const Value *value) {
    return (value_applies(value, FN_MUL) || value_applies(value, FN_DIV)) &&
           !program_value(program, value->args[1])->tile;
}

// A tile, perhaps multiplied or divided by a scalar.
typedef struct Scaled {
    ValueId tile, scalar; // the scalar may be NONE
    Function function;
} Scaled;

static Scaled as_scaled(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (scales_by_scalar(program, value))
        return (Scaled){value->args[0], value->args[1], value->function};
    return (Scaled){v, NONE, FN_MUL};
}

static bool are_scaled_alike(const Program *program, Scaled a, Scaled b) {
    return same_operand(program, a.scalar, b.scalar) && a.function == b.function;
}

bool may_be_one(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (value->tile || value->opcode != IR_APPLY)
        return false;
    if (value->function == FN_CONVERT)
        return may_be_one(program, value->args[0]);
    for (int i = 1; value->function == FN_WHERE && i < 3; i++) {
        const Value *choice = program_value(program, value->args[i]);
        bool is_one = choice->type == TYPE_I32 ? choice->constant.i == 1 : choice->constant.f == 1;
        if (choice->opcode == IR_CONSTANT && is_one)
            return true;
    }
    return false;
}

static bool is_previous(const Program *program, ValueId v, CarryId carry) {
    const Value *value = program_value(program, v);
    return value->opcode == IR_PREV && value->carry == carry && value->distance == 1;
}

// The tile whose rows it reduces with that function, or NONE.
static ValueId reduced_tile(const Program *program, ValueId v, Function function) {
    const Value *value = program_value(program, v);
    return value->opcode == IR_ROW_REDUCE && value->function == function ? value->args[0] : NONE;
}

LazyMaximum running_maximum(const Program *program, CarryId c) {
    const Carry *carry = &program->carries.at[c];
    const Value *value = program_value(program, carry->value);
    if (!value_applies(value, FN_MAX) || value->type != TYPE_F32)
        return (LazyMaximum){.maximum = NONE};
    for (int i = 0; i < 2; i++) {
        if (!is_previous(program, value->args[i], c))
            continue;
        ValueId newest = value->args[1 - i];
        return (LazyMaximum){.maximum = carry->value,
                             .previous = value->args[i],
                             .newest = newest,
                             .scale = as_scaled(program, newest).scalar,
                             .factor = NONE};
    }
    return (LazyMaximum){.maximum = NONE};
}

// prev(m) * c - m * c is (prev(m) - m) * c. Only the second is 0 in a trip that leaves the maximum as it is,
// since a fused multiply-add rounds one of the products and not the other.
static ValueId factor_out_scale(Rewriter *r, ValueId v) {
    Value difference = value_copy(r, v);
    if (!value_applies(&difference, FN_SUB))
        return NONE;
    Scaled left = as_scaled(r->program, difference.args[0]);
    Scaled right = as_scaled(r->program, difference.args[1]);
    Value past = value_copy(r, left.tile);
    if (left.scalar == NONE || !are_scaled_alike(r->program, left, right) || past.opcode != IR_PREV)
        return NONE;
    LazyMaximum lazy = running_maximum(r->program, past.carry);
    if (lazy.maximum == NONE || unguarded(r->program, &lazy, right.tile) != lazy.maximum)
        return NONE;
    ValueId growth = rewrite_apply(r, difference.place, FN_SUB, left.tile, right.tile);
    return rewrite_apply(r, difference.place, left.function, growth, left.scalar);
}

void normalise_rescales(Rewriter *r) {
    rewrite(r, factor_out_scale);
}

// The difference in exp((x - y) * c), where c may be left out; else NULL.
static const Value *exponent_of(const Program *program, ValueId v) {
    const Value *power = program_value(program, v);
    if (!value_applies(power, FN_EXP) && !value_applies(power, FN_EXP2))
        return NULL;
    const Value *difference = program_value(program, as_scaled(program, power->args[0]).tile);
    return value_applies(difference, FN_SUB) ? difference : NULL;
}

bool find_power(const Program *program, const LazyMaximum *lazy, ValueId v, Power *power) {
    const Value *difference = exponent_of(program, v);
    if (!difference)
        return false;
    const Value *exponential = program_value(program, v);
    Scaled outer = as_scaled(program, exponential->args[0]);
    *power = (Power){exponential->function, difference->args[0], difference->args[1],
                     outer.scalar,          outer.function,      false};
    Scaled left = as_scaled(program, power->minuend);
    Scaled right = as_scaled(program, power->subtrahend);
    if (outer.scalar == NONE && right.scalar != NONE && are_scaled_alike(program, left, right))
        *power = (Power){exponential->function, left.tile, right.tile, left.scalar, left.function, true};
    return unguarded(program, lazy, power->subtrahend) == lazy->maximum;
}

ValueId build_finite_maximum(Builder *builder, Place place, ValueId maximum) {
    ValueId lowest = build_float(builder, place, -INFINITY);
    ValueId is_empty = build_binary(builder, place, FN_EQUAL, maximum, lowest);
    return build_where(builder, place, is_empty, build_integer(builder, place, 0), maximum);
}

ValueId build_power(Builder *builder, Place place, Power power) {
    ValueId exponent = build_binary(builder, place, FN_SUB, power.minuend, power.subtrahend);
    if (power.scale != NONE)
        exponent = build_binary(builder, place, power.scaling, exponent, power.scale);
    return build_apply(builder, place, power.function, (ValueId[MAX_ARGS]){exponent});
}

// Whether it is exactly 1 in a trip that leaves the maximum as it is.
static bool is_usually_one(const Program *program, const LazyMaximum *lazy, ValueId v) {
    const Value *difference = exponent_of(program, unguarded(program, lazy, v));
    return difference && difference->args[0] == lazy->previous &&
           unguarded(program, lazy, difference->args[1]) == lazy->maximum;
}

bool is_weight(const Program *program, const LazyMaximum *lazy, ValueId v) {
    const Value *difference = exponent_of(program, v);
    Scaled newest = as_scaled(program, lazy->newest);
    ValueId scores = reduced_tile(program, newest.tile, FN_MAX);
    if (!difference || scores == NONE)
        return false;
    Scaled left = as_scaled(program, difference->args[0]);
    ValueId subtracted = unguarded(program, lazy, difference->args[1]);
    if (subtracted == lazy->maximum && newest.scalar == NONE) // s - m
        return difference->args[0] == scores;
    if (subtracted == lazy->maximum) // s * c - m, where m is of rowmax(s) * c
        return left.tile == scores && are_scaled_alike(program, left, newest);
    Scaled right = as_scaled(program, subtracted); // s * c - m * c
    return newest.scalar == NONE && left.tile == scores && are_scaled_alike(program, left, right) &&
           unguarded(program, lazy, right.tile) == lazy->maximum;
}

ValueId rescaled_past(const Program *program, const LazyMaximum *lazy, ValueId v) {
    const Value *product = program_value(program, v);
    for (int i = 0; value_applies(product, FN_MUL) && i < 2; i++)
        if (program_value(program, product->args[i])->opcode == IR_PREV &&
            is_usually_one(program, lazy, product->args[1 - i]))
            return product->args[i];
    return NONE;
}

// Whether it is the sum of all the weights, after the loop.
static bool is_normaliser(const Program *program, const LazyMaximum *lazy, ValueId v) {
    const Value *last = program_value(program, v);
    if (last->opcode != IR_LAST)
        return false;
    const Carry *carry = &program->carries.at[last->carry];
    const Value *init = program_value(program, carry->init);
    const Value *sum = program_value(program, carry->value);
    if (init->opcode != IR_CONSTANT || !(init->constant.f >= 0) || !value_applies(sum, FN_ADD))
        return false;
    for (int i = 0; i < 2; i++) {
        ValueId weights = reduced_tile(program, sum->args[i], FN_ADD);
        if (weights == NONE || !is_weight(program, lazy, weights))
            continue;
        ValueId past = rescaled_past(program, lazy, sum->args[1 - i]);
        return past != NONE && is_previous(program, past, last->carry);
    }
    return false;
}

// Whether `v` is above the constant `bound` in every row that has a lag, and would be without the lag.
static bool is_above(const Program *program, const LazyMaximum *lazy, ValueId v, ValueId bound) {
    const Value *constant = program_value(program, bound);
    if (constant->opcode != IR_CONSTANT || constant->type != TYPE_F32)
        return false;
    if (v == lazy->maximum)
        return constant->constant.f <= NO_LAG_BELOW;
    // The score that the maximum lags behind has left its weight in the sum.
    return constant->constant.f < 1.0F / (2 << MOST_LAG) && is_normaliser(program, lazy, v);
}

// Of a `where` with this condition, the operand that a row with a lag takes; or 0 if that is not known.
static int branch_under_lag(const Program *program, const LazyMaximum *lazy, const Value *test) {
    if (test->opcode != IR_APPLY || !function_has(test->function, COMPARES))
        return 0;
    for (int i = 0; i < 2; i++) {
        if (!is_above(program, lazy, test->args[i], test->args[1 - i]))
            continue;
        if (test->function == FN_EQUAL || test->function == FN_NOT_EQUAL)
            return test->function == FN_NOT_EQUAL ? 1 : 2;
        bool wants_greater = test->function == FN_GREATER || test->function == FN_GREATER_EQUAL;
        return wants_greater == (i == 0) ? 1 : 2;
    }
    return 0;
}

ValueId unguarded(const Program *program, const LazyMaximum *lazy, ValueId v) {
    const Value *guard = program_value(program, v);
    for (int i = 0; value_applies(guard, FN_MAX) && i < 2; i++)
        if (is_above(program, lazy, guard->args[i], guard->args[1 - i]))
            return guard->args[i];
    if (!value_applies(guard, FN_WHERE))
        return v;
    int taken = branch_under_lag(program, lazy, program_value(program, guard->args[0]));
    return taken && program_value(program, guard->args[3 - taken])->opcode == IR_CONSTANT ? guard->args[taken]
                                                                                          : v;
}
