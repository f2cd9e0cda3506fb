// A loop that only accumulates the total of a column need not finish that reduction in every trip. It carries
// the column, and reduces it once, afterwards. So the warps that share a folded row do not meet in the loop.
//
// Needs: folded rows.
// Leaves: no carry that is f(prev, the reduction of a column by f), with no other reader in its loop.
#include "opt/rewrite.h"

bool totals_column(const Value *value, Function function) {
    bool goes_down = value->opcode == IR_COL_REDUCE || value->opcode == IR_WARP_REDUCE;
    return goes_down && value->function == function && value->cols == 1;
}

static bool reduces_column(const Rewriter *r, ValueId v, Function function) {
    return totals_column(program_value(r->program, v), function) && has_one_reader(r, v);
}

static bool is_only_prev(const Rewriter *r, ValueId v, CarryId carry) {
    const Value *prev = program_value(r->program, v);
    VEC_EACH (value, &r->program->values)
        if (value->opcode == IR_PREV && value->carry == carry && value != prev)
            return false;
    return prev->opcode == IR_PREV && prev->carry == carry && prev->distance == 1 && has_one_reader(r, v);
}

// The reduction that the carry accumulates, or NONE.
static ValueId accumulated(const Rewriter *r, CarryId carry) {
    ValueId v = r->program->carries.at[carry].value;
    const Value *total = program_value(r->program, v);
    if (total->opcode != IR_APPLY || function_arity(total->function) != 2 || !has_one_reader(r, v))
        return NONE;
    for (int i = 0; i < 2; i++)
        if (is_only_prev(r, total->args[i], carry) && reduces_column(r, total->args[1 - i], total->function))
            return total->args[1 - i];
    return NONE;
}

static ValueId sink_total(Rewriter *r, ValueId v) {
    Builder *builder = &r->builder;
    Value last = value_copy(r, v);
    ValueId found = last.opcode == IR_LAST && last.cols == 1 ? accumulated(r, last.carry) : NONE;
    if (found == NONE)
        return NONE;
    Value reduction = value_copy(r, found);
    Carry whole = r->program->carries.at[last.carry];
    Carry column = whole;
    Place place = reduction.place;
    if (reduction.rows != last.rows)
        return NONE;

    builder->region = loop_at(r->program, whole.loop)->before;
    column.init =
        build_constant(builder, place, last.type, reduction_identity(reduction.function, last.type));
    builder->region = program_value(r->program, whole.value)->region;
    CarryId carry = r->program->carries.count;
    ValueId earlier = build_carried(builder, IR_PREV, carry, reduction.args[0]);
    column.value = build_binary(builder, place, reduction.function, earlier, reduction.args[0]);
    VEC_PUSH(builder->arena, &r->program->carries, column);

    builder->region = last.region;
    ValueId parts = build_carried(builder, IR_LAST, carry, column.value);
    ValueId total = build_reduce(builder, place, reduction.opcode, reduction.function, parts);
    return build_binary(builder, place, reduction.function, total, whole.init);
}

void sink_totals(Rewriter *r) {
    rewrite(r, sink_total);
}
