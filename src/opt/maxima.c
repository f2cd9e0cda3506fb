// An online softmax of folded rows need not share its maximum in every trip. Each row of the matrix keeps its
// own maximum and its own sums, and they are merged once, after the loop, as the runs of a split loop are.
//
// Needs: folded rows, with equal values shared.
// Leaves: no running maximum of a column's total that only rescaled sums read.
#include "ir/alias.h"
#include "opt/rewrite.h"
#include "opt/softmax.h"

typedef struct Spreader {
    Rewriter *r;
    CarryId maximum;
    LazyMaximum running;
    ValueId column;      // whose total the maximum takes
    Opcode total;        // the reduction that does so
    const bool *depends; // of each old value: on the maximum
    VEC(RescaledSum) sums;
    CarryId *carries; // of each old carry: its form with a value for each row
    ValueId *values;  // and of each old value, or NONE
} Spreader;

static bool find_sums(Spreader *s) {
    const Program *program = s->r->program;
    LoopId loop = program->carries.at[s->maximum].loop;
    VEC_EACH (value, &program->values)
        if (value_has(value, WRITES_MEMORY) && loop_contains(loop_at(program, loop), value->region) &&
            s->depends[value - program->values.at])
            return false;
    for (CarryId c = 0; c < program->carries.count; c++) {
        const Carry *carry = &program->carries.at[c];
        if (c == s->maximum || carry->loop != loop || !s->depends[carry->value])
            continue;
        RescaledSum sum;
        if (!find_rescaled_sum(s->r->builder.arena, program, c, &sum) || sum.maximum != s->maximum)
            return false;
        VEC_PUSH(s->r->builder.arena, &s->sums, sum);
    }
    return s->sums.count > 0;
}

static ValueId spread(Spreader *s, ValueId v);

static ValueId spread_operation(Spreader *s, ValueId v) {
    Builder *builder = &s->r->builder;
    Value value = value_copy(s->r, v);
    Power power;
    bool is_power = find_power(s->r->program, &s->running, v, &power);
    if (is_power) {
        bool is_guarded = power.subtrahend != s->running.maximum;
        power.minuend = spread(s, power.minuend);
        power.subtrahend = spread(s, power.subtrahend);
        builder->region = value.region;
        if (!is_guarded)
            power.subtrahend = build_finite_maximum(builder, value.place, power.subtrahend);
    }
    for (int i = 0; !is_power && i < MAX_ARGS && value.args[i] != NONE; i++)
        value.args[i] = spread(s, value.args[i]);
    builder->region = value.region;
    builder->line = value.name;
    if (is_power)
        return build_power(builder, value.place, power);
    if (value.opcode == IR_PREV)
        return build_carried(builder, IR_PREV, s->carries[value.carry], s->column);
    if (value.opcode == s->total && value.cols == 1)
        return value.args[0];
    return value.opcode == IR_APPLY ? rewrite_operands(s->r, value, value.args) : build_value(builder, value);
}

static ValueId spread(Spreader *s, ValueId v) {
    if (!s->depends[v])
        return v == s->running.newest ? s->column : v;
    if (s->values[v] == NONE) {
        s->values[v] = spread_operation(s, v);
        s->r->program->values.at[s->values[v]].named |= program_value(s->r->program, v)->named;
    }
    return s->values[v];
}

static void spread_carry(Spreader *s, CarryId old) {
    Program *program = s->r->program;
    Carry carry = program->carries.at[old];
    s->carries[old] = VEC_PUSH(s->r->builder.arena, &program->carries, carry);
    ValueId value = spread(s, carry.value);
    program->carries.at[s->carries[old]].value = value;
}

static ValueId last_of(const Spreader *s, CarryId old) {
    return build_carried(&s->r->builder, IR_LAST, s->carries[old], s->column);
}

static ValueId merged(const Spreader *s, Place place, CarryId old) {
    Builder *builder = &s->r->builder;
    ValueId maximum = build_reduce(builder, place, s->total, FN_MAX, last_of(s, s->maximum));
    VEC_EACH (sum, &s->sums) {
        if (sum->carry != old)
            continue;
        Power factor = sum->factor;
        factor.minuend = last_of(s, s->maximum);
        factor.subtrahend = build_finite_maximum(builder, place, maximum);
        ValueId parts =
            build_binary(builder, place, FN_MUL, last_of(s, old), build_power(builder, place, factor));
        return build_reduce(builder, place, s->total, FN_ADD, parts);
    }
    return maximum;
}

static void replace_last_values(const Spreader *s, int count) {
    for (ValueId v = 0; v < count; v++) {
        Value last = value_copy(s->r, v);
        if (last.opcode != IR_LAST || s->carries[last.carry] == NONE)
            continue;
        s->r->builder.region = last.region;
        s->r->builder.line = last.name;
        Value result = value_copy(s->r, merged(s, last.place, last.carry));
        s->r->program->values.at[v] = result;
    }
}

static bool spread_maximum(Rewriter *r, CarryId maximum) {
    Arena *arena = r->builder.arena;
    const Program *program = r->program;
    Spreader s = {.r = r, .maximum = maximum, .running = running_maximum(program, maximum)};
    if (s.running.maximum == NONE || !totals_column(program_value(program, s.running.newest), FN_MAX))
        return false;
    s.column = program_value(program, s.running.newest)->args[0];
    s.total = program_value(program, s.running.newest)->opcode;
    int count = program->values.count;
    bool *sources = NEW(arena, bool, count);
    sources[s.running.maximum] = true;
    s.depends = find_dependents(program, sources);
    if (!find_sums(&s))
        return false;

    s.values = no_values(arena, program);
    s.carries = NEW(arena, CarryId, program->carries.count);
    for (CarryId c = 0; c < program->carries.count; c++)
        s.carries[c] = NONE;
    spread_carry(&s, maximum);
    VEC_EACH (sum, &s.sums)
        spread_carry(&s, sum->carry);
    replace_last_values(&s, count);
    r->program->merged = true;
    compact(r);
    return true;
}

// Spreading renumbers the carries, so the search then begins again.
void spread_maxima(Rewriter *r) {
    for (CarryId c = 0; c < r->program->carries.count; c++)
        if (spread_maximum(r, c))
            c = NONE;
}
