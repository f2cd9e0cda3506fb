// Decides which sums an MMA does as it accumulates. An accumulator from an earlier trip, or another MMA's
// result, becomes the addend: prev(acc) + mma(a, b) is mma(a, b, prev(acc)). A bias or a mask comes out of
// it, since the MMA could not start until threads had written it.
//
// Needs: hoisted and simplified values.
// Leaves: either spelling of such a sum in that one form.
#include "base/tunables.h"
#include "opt/rewrite.h"

bool may_move_sum(const Rewriter *r, ValueId v) {
    const Value *mma = program_value(r->program, v);
    if (mma->opcode != IR_MMA)
        return false;
    bool of_bytes = type_bits(program_value(r->program, mma->args[ARG_A])->type) == 8;
    return !(r->options.keeps_byte_sums && of_bytes && mma->type == TYPE_F32);
}

// Whether a matrix of that operation is the value, or leads to it by elementwise steps.
static bool comes_from(const Program *program, ValueId v, Opcode opcode, int depth) {
    const Value *value = program_value(program, v);
    if (!is_matrix(value) || value->opcode == opcode)
        return is_matrix(value);
    if (depth == MOST_PATTERN_DEPTH || value->opcode != IR_APPLY)
        return false;
    for (int i = 0; i < function_arity(value->function); i++)
        if (comes_from(program, value->args[i], opcode, depth + 1))
            return true;
    return false;
}

// Whether it is an MMA of this trip that only one other value reads.
static bool is_private_mma(const Rewriter *r, ValueId v) {
    return may_move_sum(r, v) && has_one_reader(r, v) &&
           program_value(r->program, v)->region == r->builder.region;
}

// Whether it is a chain of such MMAs, each the addend of the next, that starts from nothing.
static bool is_open_chain(const Rewriter *r, ValueId v, int depth) {
    if (!is_private_mma(r, v) || depth == MOST_REWRITE_ROUNDS)
        return false;
    ValueId addend = program_value(r->program, v)->args[ARG_ADDEND];
    return addend == NONE || is_open_chain(r, addend, depth + 1);
}

// The chain again, starting from `addend`.
static ValueId start_from(Rewriter *r, ValueId chain, ValueId addend) {
    Value mma = value_copy(r, chain);
    if (mma.args[ARG_ADDEND] != NONE)
        addend = start_from(r, mma.args[ARG_ADDEND], addend);
    return build_mma(&r->builder, mma.place, mma.args[ARG_A], mma.args[ARG_B], addend);
}

static ValueId fold_sum(Rewriter *r, Value sum) {
    for (int i = 1; i >= 0; i--) {
        ValueId other = sum.args[1 - i];
        bool accumulates = comes_from(r->program, other, IR_PREV, 0) || is_private_mma(r, other);
        if (accumulates && is_open_chain(r, sum.args[i], 0))
            return start_from(r, sum.args[i], other);
    }
    return NONE;
}

static ValueId unfold_addend(Rewriter *r, ValueId v) {
    Value mma = value_copy(r, v);
    ValueId addend = mma.args[ARG_ADDEND];
    if (addend == NONE || mma.region != pipelined_body(r->program))
        return NONE;
    if (comes_from(r->program, addend, IR_PREV, 0) || comes_from(r->program, addend, IR_MMA, 0))
        return NONE;
    ValueId product = build_mma(&r->builder, mma.place, mma.args[ARG_A], mma.args[ARG_B], NONE);
    return is_constant(r, addend, 0) ? product : rewrite_apply(r, mma.place, FN_ADD, product, addend);
}

static ValueId place_addend(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value_applies(&value, FN_ADD))
        return fold_sum(r, value);
    return may_move_sum(r, v) ? unfold_addend(r, v) : NONE;
}

void place_addends(Rewriter *r) {
    rewrite(r, place_addend);
}
