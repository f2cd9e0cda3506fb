// An abstract interpretation. It finds how each value differs from its exact self when the maximum is too low
// by some amount in this trip, and by another in the last. Before the loop both are 0.
//
// The runs of a split loop leave their values in scratch tensors, and later loops join them. In a trip of
// such a loop the runs so far have one lag, the next run has another, and their joined maximum has a third.
#include "opt/lazy.h"
#include "opt/softmax.h"

#include <math.h>
#include <string.h>

// Constants such as log2(e) are written with seven digits or more.
static const double TOLERANCE = 1e-6;
// Enough to find each carry's effect from those of the carries that it reads, and to confirm them: in
// the pipelined loop, and in two that join runs.
enum { MOST_ROUNDS = 3 * 4 };

typedef enum EffectKind {
    UNCHANGED,
    ZERO,    // it is 0, and so counts as scaled by anything
    SHIFTED, // by `factor` * (`now` * this trip's lag + `before` * the last's + `other` * the next run's)
    SCALED,  // by 2 to that power
    UNKNOWN,
} EffectKind;

typedef struct Effect {
    EffectKind kind;
    double now, before, other;
    ValueId factor;  // a scalar from before the loop, or NONE for 1
    bool transposed; // the lag varies from column to column, and not from row to row
} Effect;

typedef struct Analysis {
    const Program *program;
    CarryId carry; // the maximum's
    LazyMaximum lazy;
    Effect *of_value, *of_carry, *of_tensor;
    bool *is_maximum; // of each carry: it is that one, or joins its runs
} Analysis;

static const Effect NO_EFFECT = {UNCHANGED, .factor = NONE};
static const Effect ANY_EFFECT = {UNKNOWN, .factor = NONE};
static const Effect LAGS = {SHIFTED, .now = -1, .factor = NONE};

static const Value *value_at(const Analysis *a, ValueId v) {
    return program_value(a->program, v);
}

static bool is_exact(Effect effect) {
    return effect.kind == UNCHANGED || effect.kind == ZERO;
}

static double cancelling_sum(double x, double y) {
    return fabs(x + y) <= TOLERANCE * fabs(x) ? 0 : x + y;
}

static Effect times(Effect effect, double by) {
    effect.now *= by;
    effect.before *= by;
    effect.other *= by;
    return effect;
}

// Of a sum of shifted values, or of a product of scaled ones.
static Effect compose(EffectKind kind, Effect x, Effect y) {
    if ((!is_exact(x) && x.kind != kind) || (!is_exact(y) && y.kind != kind))
        return ANY_EFFECT;
    if (is_exact(x) || is_exact(y))
        return is_exact(x) && is_exact(y) ? NO_EFFECT : is_exact(x) ? y : x;
    if (x.factor != y.factor || x.transposed != y.transposed)
        return ANY_EFFECT;
    x.now = cancelling_sum(x.now, y.now);
    x.before = cancelling_sum(x.before, y.before);
    x.other = cancelling_sum(x.other, y.other);
    return x.now == 0 && x.before == 0 && x.other == 0 ? NO_EFFECT : x;
}

static bool same_effect(Effect x, Effect y) {
    return x.kind == y.kind && (x.kind == UNKNOWN || is_exact(compose(x.kind, x, times(y, -1))));
}

// Of a value that is one of two, or the sum of two that are scaled alike.
static Effect either(Effect x, Effect y) {
    if (x.kind == ZERO && y.kind != SHIFTED)
        return y;
    if (y.kind == ZERO && x.kind != SHIFTED)
        return x;
    return same_effect(x, y) ? x : ANY_EFFECT;
}

static Effect sum_effect(Effect x, Effect y, double sign) {
    if (x.kind == SCALED || y.kind == SCALED)
        return either(x, y);
    return compose(SHIFTED, x, times(y, sign));
}

// Constant factors go into the coefficients, so that `m * scale` can cancel `log(l)`.
static Effect shift_times(const Analysis *a, Effect shift, ValueId v) {
    const Value *scalar = value_at(a, v);
    if (scalar->opcode == IR_CONSTANT)
        return times(shift, scalar->constant.f);
    if (value_applies(scalar, FN_MUL))
        return shift_times(a, shift_times(a, shift, scalar->args[0]), scalar->args[1]);
    if (scalar->tile || scalar->region >= pipelined_body(a->program) || shift.factor != NONE)
        return ANY_EFFECT;
    shift.factor = v;
    return shift;
}

static Effect product_effect(const Analysis *a, const Value *value) {
    for (int i = 0; i < 2; i++)
        if (a->of_value[value->args[i]].kind == SHIFTED)
            return shift_times(a, a->of_value[value->args[i]], value->args[1 - i]);
    Effect x = a->of_value[value->args[0]];
    Effect y = a->of_value[value->args[1]];
    if (x.kind == ZERO || y.kind == ZERO)
        return x.kind == UNKNOWN || y.kind == UNKNOWN ? ANY_EFFECT : x.kind == ZERO ? x : y;
    return compose(SCALED, x, y);
}

static Effect quotient_effect(Effect x, Effect y, const Value *divisor) {
    if (x.kind == SHIFTED && divisor->opcode == IR_CONSTANT && divisor->constant.f != 0)
        return times(x, 1.0 / divisor->constant.f);
    return compose(SCALED, x, times(y, -1));
}

static Effect change_kind(Effect effect, EffectKind from, EffectKind to, double by) {
    if (effect.kind != from)
        return is_exact(effect) ? NO_EFFECT : ANY_EFFECT;
    effect.kind = to;
    return times(effect, by);
}

// Whether each element is 0 or a weight.
static bool is_at_most_one(const Analysis *a, ValueId v) {
    const Value *value = value_at(a, v);
    if (value_applies(value, FN_WHERE))
        return is_at_most_one(a, value->args[1]) && is_at_most_one(a, value->args[2]);
    return a->of_value[v].kind == ZERO || is_weight(a->program, &a->lazy, v);
}

// Rounding keeps a scale, if the type has the range for it.
static Effect conversion_effect(const Analysis *a, const Value *value, Effect x) {
    bool has_range = value->type == TYPE_F32 || value->type == TYPE_TF32 || value->type == TYPE_BF16 ||
                     (value->type == TYPE_F16 && is_at_most_one(a, value->args[0]));
    return is_exact(x) || (x.kind == SCALED && has_range) ? x : ANY_EFFECT;
}

// Looks through a guard on the maximum, or on one that joins its runs.
static ValueId without_guard(const Analysis *a, ValueId v) {
    LazyMaximum lazy = a->lazy;
    for (CarryId c = 0; c < a->program->carries.count; c++) {
        lazy.maximum = a->program->carries.at[c].value;
        ValueId bare = a->is_maximum[c] ? unguarded(a->program, &lazy, v) : v;
        if (bare != v)
            return bare;
    }
    return v;
}

static Effect function_effect(const Analysis *a, ValueId v) {
    const Value *value = value_at(a, v);
    Effect x = a->of_value[value->args[0]];
    Effect y = value->args[1] == NONE ? NO_EFFECT : a->of_value[value->args[1]];
    ValueId guarded = without_guard(a, v);
    if (guarded != v)
        return a->of_value[guarded];
    if (function_has(value->function, COMPARES))
        return either(x, y).kind == UNKNOWN ? ANY_EFFECT : NO_EFFECT;
    switch (value->function) {
    case FN_ADD:
    case FN_SUB:
        return sum_effect(x, y, value->function == FN_ADD ? 1 : -1);
    case FN_NEGATE:
        return x.kind == SHIFTED ? times(x, -1) : x;
    case FN_MUL:
        return product_effect(a, value);
    case FN_DIV:
        return quotient_effect(x, y, value_at(a, value->args[1]));
    case FN_MIN:
    case FN_MAX:
        return either(x, y);
    case FN_EXP:
    case FN_EXP2:
        return change_kind(x, SHIFTED, SCALED, value->function == FN_EXP ? LOG2_E : 1);
    case FN_LOG:
    case FN_LOG2:
        return change_kind(x, SCALED, SHIFTED, value->function == FN_LOG ? 1 / LOG2_E : 1);
    case FN_CONVERT:
        return conversion_effect(a, value, x);
    case FN_WHERE:
        return is_exact(x) ? either(y, a->of_value[value->args[2]]) : ANY_EFFECT;
    default:
        return ANY_EFFECT;
    }
}

// A scale for each row of A, or for each column of B, is one of the product.
static Effect mma_effect(const Analysis *a, const Value *mma) {
    Effect x = a->of_value[mma->args[ARG_A]];
    Effect y = a->of_value[mma->args[ARG_B]];
    if ((!is_exact(x) && x.transposed) || (!is_exact(y) && !y.transposed))
        return ANY_EFFECT;
    Effect product = compose(SCALED, x, y);
    return mma->args[ARG_ADDEND] == NONE ? product : either(product, a->of_value[mma->args[ARG_ADDEND]]);
}

static Effect carried_effect(const Analysis *a, const Value *value) {
    Effect effect = a->of_carry[value->carry];
    if (is_exact(effect) || effect.kind == UNKNOWN || value->opcode == IR_LAST)
        return effect;
    effect.before = effect.now;
    effect.now = 0;
    return value->distance == 1 ? effect : ANY_EFFECT;
}

static bool has_exact_operands(const Analysis *a, const Value *value) {
    ValueId operands[MAX_OPERANDS];
    int count = value_operands(a->program, value, operands);
    for (int i = 0; i < count; i++)
        if (!is_exact(a->of_value[operands[i]]))
            return false;
    return true;
}

static bool accesses_scratch(const Program *program, const Value *value) {
    return value->access && accessed_tensor(program, value)->scratch;
}

// Nothing is stored for good in a scratch tensor. Its one store comes before its loads.
static Effect scratch_effect(const Analysis *a, const Value *access) {
    Effect *stored = &a->of_tensor[access->access->tensor];
    if (access->opcode != IR_LOAD) {
        *stored = a->of_value[access->args[0]];
        return NO_EFFECT;
    }
    Effect loaded = *stored;
    loaded.other = loaded.now;
    loaded.now = 0;
    return loaded;
}

static Effect value_effect(const Analysis *a, ValueId v) {
    const Value *value = value_at(a, v);
    if (v == a->lazy.maximum)
        return is_exact(a->of_value[a->lazy.newest]) ? LAGS : ANY_EFFECT;
    for (CarryId c = 0; c < a->program->carries.count; c++)
        if (a->is_maximum[c] && a->program->carries.at[c].value == v)
            return LAGS;
    if (accesses_scratch(a->program, value))
        return scratch_effect(a, value);
    if (value->opcode == IR_CONSTANT && value->constant.i == 0)
        return (Effect){ZERO, .factor = NONE};
    if (value_has(value, READS_CARRY))
        return carried_effect(a, value);
    if (has_exact_operands(a, value))
        return NO_EFFECT;
    Effect x = value->args[0] == NONE ? ANY_EFFECT : a->of_value[value->args[0]];
    switch (value->opcode) {
    case IR_APPLY:
        return function_effect(a, v);
    case IR_MMA:
        return mma_effect(a, value);
    case IR_TRANSPOSE:
        x.transposed = !x.transposed;
        return x;
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        return x.kind == SCALED && x.transposed == (value->opcode == IR_COL_REDUCE) ? x : ANY_EFFECT;
    case IR_SLICE:
        return !x.transposed && value->rows == value_at(a, value->args[0])->rows ? x : ANY_EFFECT;
    default:
        return ANY_EFFECT;
    }
}

// The carry whose last value a load takes from a scratch tensor, or NONE.
static CarryId deposited_carry(const Program *program, const Value *load) {
    if (load->opcode != IR_LOAD || !accesses_scratch(program, load))
        return NONE;
    VEC_EACH (store, &program->values)
        if (store->opcode == IR_STORE && store->access->tensor == load->access->tensor &&
            program_value(program, store->args[0])->opcode == IR_LAST)
            return program_value(program, store->args[0])->carry;
    return NONE;
}

// Whether it is the greatest of the runs' maxima so far. That lags by no more than they do.
static bool joins_maxima(const Analysis *a, CarryId c) {
    const Value *joined = value_at(a, a->program->carries.at[c].value);
    for (int i = 0; value_applies(joined, FN_MAX) && i < 2; i++) {
        const Value *left = value_at(a, joined->args[i]);
        CarryId right = deposited_carry(a->program, value_at(a, joined->args[1 - i]));
        if (left->opcode == IR_PREV && left->carry == c && right != NONE && a->is_maximum[right])
            return true;
    }
    return false;
}

static bool has_maximum(const Analysis *a, LoopId loop) {
    for (CarryId c = 0; c < a->program->carries.count; c++)
        if (a->is_maximum[c] && a->program->carries.at[c].loop == loop)
            return true;
    return false;
}

// Whether it goes on from a run's own maximum, and so has a lag before its first trip.
static bool starts_lagging(const Analysis *a, LoopId loop) {
    for (CarryId c = 0; c < a->program->carries.count; c++) {
        const Carry *carry = &a->program->carries.at[c];
        const Value *init = value_at(a, carry->init);
        if (a->is_maximum[c] && carry->loop == loop && init->opcode == IR_LAST && a->is_maximum[init->carry])
            return true;
    }
    return false;
}

// Only a loop with the maximum may carry what depends on the lag, and then only on that of the same trip.
static Effect carry_effect(const Analysis *a, const Carry *carry) {
    Effect effect = a->of_value[carry->value];
    Effect init = a->of_value[carry->init];
    if (starts_lagging(a, carry->loop))
        effect = either(effect, init);
    else if (!is_exact(init))
        return ANY_EFFECT;
    if (is_exact(effect))
        return NO_EFFECT;
    return has_maximum(a, carry->loop) && effect.before == 0 && effect.other == 0 ? effect : ANY_EFFECT;
}

// Each carry is first taken to agree with whatever it meets.
static void assume_effects(const Analysis *a, RegionId after) {
    for (CarryId c = 0; c < a->program->carries.count; c++)
        if (loop_at(a->program, a->program->carries.at[c].loop)->first > after)
            a->of_carry[c] = a->is_maximum[c] ? LAGS : (Effect){ZERO, .factor = NONE};
}

// Gives the last region of the first loop whose carries have changed, or NONE.
static RegionId update_carries(const Analysis *a) {
    RegionId changed = NONE;
    for (CarryId c = 0; c < a->program->carries.count; c++) {
        const Carry *carry = &a->program->carries.at[c];
        RegionId last = loop_at(a->program, carry->loop)->last;
        Effect effect = carry_effect(a, carry);
        if (!same_effect(effect, a->of_carry[c]) && (changed == NONE || last < changed))
            changed = last;
        a->of_carry[c] = effect;
    }
    return changed;
}

// Gives whether the effects came to rest. While those of one loop change, later loops start afresh.
static bool find_effects(Analysis *a) {
    const Program *program = a->program;
    memset(a->is_maximum, 0, sizeof(bool) * (size_t)program->carries.count);
    for (CarryId c = 0; c < program->carries.count; c++)
        a->is_maximum[c] = c == a->carry || joins_maxima(a, c);
    assume_effects(a, NONE);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        for (ValueId v = 0; v < program->values.count; v++)
            a->of_value[v] = value_effect(a, v);
        RegionId changed = update_carries(a);
        if (changed == NONE)
            return true;
        assume_effects(a, changed);
    }
    return false;
}

// Gives whether the lag cancels, has one rate, and spares some rescale.
static bool measure_lag(Analysis *a) {
    bool spares = false;
    for (ValueId v = 0; v < a->program->values.count; v++) {
        Effect effect = a->of_value[v];
        if (value_has(value_at(a, v), WRITES_MEMORY) && !is_exact(effect))
            return false;
        a->lazy.rescales[v] = is_matrix(value_at(a, v)) && rescaled_past(a->program, &a->lazy, v) != NONE;
        spares |= a->lazy.rescales[v];
        if (effect.kind != SCALED)
            continue;
        if (a->lazy.rate > 0 && effect.factor != a->lazy.factor)
            return false;
        a->lazy.factor = effect.factor;
        a->lazy.rate =
            fmax(a->lazy.rate, fmax(fabs(effect.now), fmax(fabs(effect.before), fabs(effect.other))));
    }
    return spares && a->lazy.rate > 0;
}

LazyMaximum find_lazy_maximum(Arena *arena, const Program *program) {
    Analysis a = {.program = program,
                  .of_value = NEW(arena, Effect, program->values.count),
                  .of_carry = NEW(arena, Effect, program->carries.count),
                  .of_tensor = NEW(arena, Effect, program->tensors.count),
                  .is_maximum = NEW(arena, bool, program->carries.count)};
    for (a.carry = 0; a.carry < program->carries.count; a.carry++) {
        a.lazy = running_maximum(program, a.carry);
        if (a.lazy.maximum == NONE || program->carries.at[a.carry].loop != program->pipelined)
            continue;
        const Value *maximum = program_value(program, a.lazy.maximum);
        if (maximum->rows == 1 || maximum->cols > 1)
            continue;
        a.lazy.rescales = NEW(arena, bool, program->values.count);
        if (find_effects(&a) && measure_lag(&a))
            return a.lazy;
    }
    return (LazyMaximum){.maximum = NONE};
}
