// A rescaled sum is prev(l) * exp((prev(m) - m) * c), plus terms that each have one factor exp((s - m) * c),
// where m is the running maximum of s. So it is a sum over the trips times exp(-m * c), and those of two runs
// can be added once both are scaled to the same m.
#include "opt/merges.h"

#include "opt/rewrite.h"
#include "opt/softmax.h"

static bool is_running_maximum(const Program *program, ValueId v) {
    for (CarryId c = 0; c < program->carries.count; c++)
        if (running_maximum(program, c).maximum == v)
            return true;
    return false;
}

// where(m == -inf, 0, m * c) is where(m == -inf, 0, m) * c, which shows the scale.
static ValueId scale_outside_guard(Rewriter *r, ValueId v) {
    Value guard = value_copy(r, v);
    for (int i = 1; value_applies(&guard, FN_WHERE) && i <= 2; i++) {
        Value product = value_copy(r, guard.args[i]);
        if (!is_constant(r, guard.args[3 - i], 0) || !value_applies(&product, FN_MUL) ||
            !is_running_maximum(r->program, product.args[0]) ||
            program_value(r->program, product.args[1])->tile)
            continue;
        guard.args[i] = product.args[0];
        return rewrite_apply(r, guard.place, FN_MUL, rewrite_operands(r, guard, guard.args), product.args[1]);
    }
    return NONE;
}

// It subtracts a finite maximum, and scales afterwards: fused, s * c - m * c is far from 0 where both are a
// mask's -1e30.
static ValueId make_power_safe(Rewriter *r, ValueId v) {
    for (CarryId c = 0; c < r->program->carries.count; c++) {
        LazyMaximum running = running_maximum(r->program, c);
        Power power;
        if (running.maximum == NONE || !find_power(r->program, &running, v, &power))
            continue;
        Place place = program_value(r->program, v)->place;
        bool is_guarded = power.subtrahend != running.maximum;
        if (is_guarded && !power.distributed)
            return NONE;
        if (!is_guarded)
            power.subtrahend = build_finite_maximum(&r->builder, place, running.maximum);
        return build_power(&r->builder, place, power);
    }
    return NONE;
}

static ValueId build_side(Builder *builder, Opcode side, CarryId carry) {
    return build_carried(builder, side, carry, builder->program->carries.at[carry].value);
}

static void add_merge(Builder *builder, const RescaledSum *sum) {
    Program *program = builder->program;
    const Carry *carry = &program->carries.at[sum->carry];
    Place place = built(builder, carry->value)->place;
    builder->region = loop_at(program, carry->loop)->after;
    builder->line = carry->name;

    const Opcode sides[] = {IR_LEFT, IR_RIGHT};
    ValueId maxima[2];
    for (int i = 0; i < 2; i++)
        maxima[i] = build_side(builder, sides[i], sum->maximum);
    Power factor = sum->factor;
    factor.subtrahend =
        build_finite_maximum(builder, place, build_binary(builder, place, FN_MAX, maxima[0], maxima[1]));
    ValueId terms[2];
    for (int i = 0; i < 2; i++) {
        factor.minuend = maxima[i];
        ValueId own = build_side(builder, sides[i], sum->carry);
        terms[i] = build_binary(builder, place, FN_MUL, own, build_power(builder, place, factor));
    }
    Merge merge = {sum->carry, build_binary(builder, place, FN_ADD, terms[0], terms[1])};
    VEC_PUSH(builder->arena, &program->merges, merge);
}

static bool takes_maximum(const Program *program) {
    VEC_EACH (value, &program->values)
        if (value_applies(value, FN_MAX))
            return true;
    return false;
}

const Program *derive_merges(Arena *arena, const Program *source) {
    if (source->merges.count || !takes_maximum(source))
        return source;
    Diag mistyped = {.arena = arena};
    Rewriter r = simplified_copy(arena, &mistyped, source);
    r.program->written = program_meaning(source);
    rewrite(&r, scale_outside_guard);
    rewrite(&r, make_power_safe);
    share_common_values(&r);
    for (CarryId c = 0; c < r.program->carries.count; c++) {
        RescaledSum sum;
        if (find_rescaled_sum(arena, r.program, c, &sum))
            add_merge(&r.builder, &sum);
    }
    INVARIANT(arena, mistyped.status == STATUS_OK);
    return r.program->merges.count ? r.program : source;
}
