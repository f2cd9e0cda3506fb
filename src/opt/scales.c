// Moves the scale of an online softmax's scores into its exponentials. With s = x * c and m the running
// maximum of s, exp(s - m) is exp((x - n) * c), where n is that of x. The maximum then need not wait for a
// product, and the one that is left merges with that of exp.
//
// This holds for a positive c of a moderate size. So one that is not a constant is split into two factors.
// The outer is of that kind, and moves. The inner stays with x, and the lowering skips it when it is 1.
//
// Needs: masks in their usual forms, with equal values shared.
// Leaves: in a loop with an MMA, no running maximum of a scaled MMA's result, or of one that is also masked.
#include "base/integer.h"
#include "base/tunables.h"
#include "opt/rewrite.h"
#include "opt/softmax.h"

#include <math.h>

// A constant up to the second, such as a mask's -1e30, stays finite when it is divided by such a scale.
static const float MOST_SCALE = 0x1p20F;
static const float MOST_CONSTANT = 0x1p101F;

// To unscale a value is to divide it by the outer factor.
typedef struct Unscaler {
    Rewriter *r;
    CarryId maximum, unscaled_maximum;
    ValueId product;      // x * c
    ValueId inner, outer; // `inner` is NONE for 1
    bool *is_scaled;      // of each old value: it has an unscaled form, and is no constant
    ValueId *unscaled;    // that form, once it is built
} Unscaler;

static bool is_moderate_constant(const Value *value) {
    return value->opcode == IR_CONSTANT && value->type == TYPE_F32 &&
           (isinf(value->constant.f) || fabsf(value->constant.f) <= MOST_CONSTANT);
}

static bool is_choice_of_constants(const Program *program, const Value *value) {
    return value_applies(value, FN_WHERE) && is_moderate_constant(program_value(program, value->args[1])) &&
           is_moderate_constant(program_value(program, value->args[2]));
}

static bool is_fixed(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    return is_moderate_constant(value) || is_choice_of_constants(program, value);
}

// The tile under a mask of either form; or NONE.
static ValueId masked_tile(const Program *program, ValueId v) {
    const Value *mask = program_value(program, v);
    bool selects = value_applies(mask, FN_WHERE);
    for (int i = 0; (selects || value_applies(mask, FN_ADD)) && i < 2; i++)
        if (is_fixed(program, mask->args[selects + i]))
            return mask->args[selects + 1 - i];
    return NONE;
}

static ValueId without_masks(const Program *program, ValueId v) {
    for (int depth = 0; depth < MOST_PATTERN_DEPTH && masked_tile(program, v) != NONE; depth++)
        v = masked_tile(program, v);
    return v;
}

static bool is_masked_mma(const Program *program, ValueId v) {
    return program_value(program, without_masks(program, v))->opcode == IR_MMA;
}

// The product of an MMA's result and a scalar, of which the carry is the running maximum; or NONE.
static ValueId scaled_scores(const Program *program, CarryId carry) {
    LazyMaximum running = running_maximum(program, carry);
    if (running.maximum == NONE ||
        !is_moderate_constant(program_value(program, program->carries.at[carry].init)))
        return NONE;
    const Value *newest = program_value(program, running.newest);
    if ((newest->opcode != IR_ROW_REDUCE && newest->opcode != IR_COL_REDUCE) || newest->function != FN_MAX)
        return NONE;
    ValueId scores = without_masks(program, newest->args[0]);
    const Value *product = program_value(program, scores);
    if (!scales_by_scalar(program, product) || may_be_one(program, product->args[1]))
        return NONE;
    bool is_invariant = program_value(program, product->args[1])->region <
                        loop_at(program, program->carries.at[carry].loop)->first;
    return is_invariant && is_masked_mma(program, product->args[0]) ? scores : NONE;
}

// What it multiplies its first operand by.
static ValueId factor_of(Builder *builder, Value product) {
    if (product.function == FN_MUL)
        return product.args[1];
    return build_binary(builder, product.place, FN_DIV, build_float(builder, product.place, 1),
                        product.args[1]);
}

// mma * a * b is mma * (a * b).
static ValueId join_scales(Rewriter *r, ValueId v) {
    Value outer = value_copy(r, v);
    if (!scales_by_scalar(r->program, &outer) || outer.type != TYPE_F32 || !has_one_reader(r, outer.args[0]))
        return NONE;
    Value inner = value_copy(r, outer.args[0]);
    if (!scales_by_scalar(r->program, &inner) || !is_masked_mma(r->program, inner.args[0]) ||
        inner.region != outer.region)
        return NONE;
    ValueId both =
        rewrite_apply(r, outer.place, outer.function, factor_of(&r->builder, inner), outer.args[1]);
    return rewrite_apply(r, outer.place, FN_MUL, inner.args[0], both);
}

// False if the scale is a constant that cannot move.
static bool split_scale(Unscaler *u) {
    Builder *builder = &u->r->builder;
    Value product = value_copy(u->r, u->product);
    Place place = product.place;
    builder->region = built(builder, product.args[1])->region;
    builder->line = product.name;
    ValueId scale = factor_of(builder, product);
    ValueId least = build_float(builder, place, 1 / MOST_SCALE);
    ValueId most = build_float(builder, place, MOST_SCALE);
    u->outer = build_binary(builder, place, FN_MIN, build_binary(builder, place, FN_MAX, scale, least), most);
    ValueId moves = build_binary(builder, place, FN_EQUAL, u->outer, scale);
    u->inner = NONE;
    if (built(builder, moves)->opcode == IR_CONSTANT)
        return built(builder, moves)->constant.i;
    ValueId is_least = build_binary(builder, place, FN_EQUAL, u->outer, least);
    ValueId rest =
        build_binary(builder, place, FN_MUL, scale, build_where(builder, place, is_least, most, least));
    u->inner = build_where(builder, place, moves, build_float(builder, place, 1), rest);
    return true;
}

// The first operand that takes the scale with it, of an operation that commutes with a positive one; or NONE.
static int first_scaled_operand(const Value *value) {
    if (value->opcode == IR_ROW_REDUCE || value->opcode == IR_COL_REDUCE)
        return value->function == FN_MAX ? 0 : NONE;
    if (value_applies(value, FN_WHERE))
        return 1;
    return value_applies(value, FN_MAX) || value_applies(value, FN_ADD) || value_applies(value, FN_SUB)
               ? 0
               : NONE;
}

static bool follows_scale(const Unscaler *u, const Value *value) {
    int first = first_scaled_operand(value);
    bool has_scaled = false;
    for (int i = first; first != NONE && i < MAX_ARGS && value->args[i] != NONE; i++) {
        if (!u->is_scaled[value->args[i]] && !is_fixed(u->r->program, value->args[i]))
            return false;
        has_scaled |= u->is_scaled[value->args[i]];
    }
    return has_scaled;
}

static void find_scaled_values(Unscaler *u) {
    const Program *program = u->r->program;
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        bool reads_maximum = value_has(value, READS_CARRY) && value->carry == u->maximum;
        u->is_scaled[v] = v == u->product || reads_maximum || follows_scale(u, value);
    }
}

// Of a constant or a choice of two, by FN_MUL or FN_DIV.
static ValueId scale_fixed(Unscaler *u, ValueId v, Function function, ValueId factor) {
    Builder *builder = &u->r->builder;
    Value value = value_copy(u->r, v);
    if (value.opcode != IR_CONSTANT) {
        value.args[1] = scale_fixed(u, value.args[1], function, factor);
        value.args[2] = scale_fixed(u, value.args[2], function, factor);
        builder->region = max_of(value.region, built(builder, factor)->region);
        return rewrite_operands(u->r, value, value.args);
    }
    if (factor == u->outer && (value.constant.f == 0 || isinf(value.constant.f)))
        return v;
    builder->region = built(builder, factor)->region;
    return build_binary(builder, value.place, function, build_value(builder, value), factor);
}

// The inner factor goes under a `where`, so that the trips which skip the one skip both.
static ValueId times_inner(Unscaler *u, ValueId v) {
    Value value = value_copy(u->r, v);
    if (u->inner == NONE)
        return v;
    if (is_fixed(u->r->program, v))
        return scale_fixed(u, v, FN_MUL, u->inner);
    bool is_masked = value_applies(&value, FN_WHERE);
    for (int i = 1; is_masked && i <= 2; i++)
        value.args[i] = times_inner(u, value.args[i]);
    u->r->builder.region = program_value(u->r->program, u->product)->region;
    return is_masked ? rewrite_operands(u->r, value, value.args)
                     : rewrite_apply(u->r, value.place, FN_MUL, v, u->inner);
}

static ValueId unscale(Unscaler *u, ValueId v) {
    if (!u->is_scaled[v])
        return scale_fixed(u, v, FN_DIV, u->outer);
    if (u->unscaled[v] != NONE)
        return u->unscaled[v];
    Value value = value_copy(u->r, v);
    u->r->builder.line = value.name;
    if (v == u->product)
        return u->unscaled[v] = times_inner(u, value.args[0]);
    if (value_has(&value, READS_CARRY))
        value.carry = u->unscaled_maximum;
    else
        for (int i = first_scaled_operand(&value); i < MAX_ARGS && value.args[i] != NONE; i++)
            value.args[i] = unscale(u, value.args[i]);
    u->r->builder.region = value.region;
    u->r->builder.line = value.name;
    u->unscaled[v] = build_value(&u->r->builder, value);
    u->r->program->values.at[u->unscaled[v]].named = value.named;
    return u->unscaled[v];
}

// A value that reads a scaled one and is none itself. A comparison with a constant stays exact, and two
// scales become one.
static ValueId with_unscaled_operand(Unscaler *u, ValueId v) {
    Builder *builder = &u->r->builder;
    Value value = value_copy(u->r, v);
    if (scales_by_scalar(u->r->program, &value) && u->is_scaled[value.args[0]]) {
        ValueId tile = unscale(u, value.args[0]);
        builder->region = max_of(built(builder, u->outer)->region, built(builder, value.args[1])->region);
        ValueId scale = build_binary(builder, value.place, value.function, u->outer, value.args[1]);
        builder->region = value.region;
        return build_binary(builder, value.place, FN_MUL, tile, scale);
    }
    bool compares = value.opcode == IR_APPLY && function_has(value.function, COMPARES);
    for (int i = 0; compares && i < 2; i++) {
        if (!u->is_scaled[value.args[i]] || !is_fixed(u->r->program, value.args[1 - i]))
            continue;
        value.args[0] = unscale(u, value.args[0]);
        value.args[1] = unscale(u, value.args[1]);
        builder->region = value.region;
        return build_value(builder, value);
    }
    return NONE;
}

static ValueId rescaled(Unscaler *u, ValueId v) {
    ValueId unscaled = unscale(u, v);
    const Value *value = program_value(u->r->program, v);
    u->r->builder.region = value->region;
    u->r->builder.line = value->name;
    return build_binary(&u->r->builder, value->place, FN_MUL, unscaled, u->outer);
}

static void replace_values(Unscaler *u, int count) {
    Program *program = u->r->program;
    ValueId *replacements = NEW(u->r->builder.arena, ValueId, count);
    for (ValueId v = 0; v < count; v++)
        replacements[v] = u->is_scaled[v] ? rescaled(u, v) : with_unscaled_operand(u, v);
    for (ValueId v = 0; v < count; v++) {
        if (replacements[v] == NONE)
            continue;
        Value *value = &program->values.at[v];
        bool keeps_name = value->named && !u->is_scaled[v];
        const char *name = value->name;
        *value = program->values.at[replacements[v]];
        value->named = keeps_name;
        value->name = name;
    }
}

static bool unscale_maximum(Rewriter *r, CarryId maximum) {
    Arena *arena = r->builder.arena;
    Program *program = r->program;
    int count = program->values.count;
    Unscaler u = {.r = r, .maximum = maximum, .product = scaled_scores(program, maximum)};
    if (u.product == NONE)
        return false;
    u.is_scaled = NEW(arena, bool, count);
    u.unscaled = no_values(arena, program);
    find_scaled_values(&u);
    if (!split_scale(&u))
        return false;

    Carry carry = program->carries.at[maximum];
    u.unscaled_maximum = VEC_PUSH(arena, &program->carries, carry);
    carry.init = unscale(&u, carry.init);
    carry.value = unscale(&u, carry.value);
    program->carries.at[u.unscaled_maximum] = carry;
    replace_values(&u, count);
    return true;
}

static bool lags(const Rewriter *r) {
    return find_lazy_maximum(r->builder.arena, r->program).maximum != NONE;
}

// A lazy maximum gains more than this does, and some guards hide one once they are unscaled. Each change
// renumbers the carries, so the search then begins again.
void move_scales(Rewriter *r) {
    if (rewrite(r, join_scales))
        hoist(r);
    for (CarryId c = 0; c < r->program->carries.count; c++) {
        if (scaled_scores(r->program, c) == NONE)
            continue;
        Rewriter other = on_a_copy(*r);
        compact(&other);
        if (!unscale_maximum(&other, c))
            continue;
        compact(&other);
        hoist(&other);
        share_common_values(&other);
        normalise_rescales(&other);
        if (lags(r) && !lags(&other))
            continue;
        *r->program = *other.program;
        r->readers = other.readers;
        c = NONE;
    }
}
