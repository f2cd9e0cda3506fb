// Identities that change no result but for the sign of a zero: x * 1, x + 0, a + -b, a slice of a slice, two
// slices that are joined again. It also puts the larger operand of a sum or a product of floats first.
//
// Needs: nothing.
// Leaves: none of these. After the loops and in long rows, no function of which only slices are read.
#include "opt/rewrite.h"
#include "opt/rows.h"

// What the value negates, or NONE.
static ValueId negated(const Rewriter *r, ValueId v) {
    const Value *value = program_value(r->program, v);
    return value_applies(value, FN_NEGATE) ? value->args[0] : NONE;
}

// The same, or for a product of floats with a negated first operand, the product without that sign. Where
// others read the negation, it would stay and its operand would live longer.
static ValueId subtrahend(Rewriter *r, ValueId v) {
    Value product = value_copy(r, v);
    if (!value_applies(&product, FN_MUL) || product.type != TYPE_F32 || !has_one_reader(r, v))
        return negated(r, v);
    ValueId factor = negated(r, product.args[0]);
    if (factor == NONE || !has_one_reader(r, product.args[0]))
        return NONE;
    return rewrite_apply(r, product.place, FN_MUL, factor, product.args[1]);
}

static ValueId simplify_sum(Rewriter *r, Value sum) {
    Function opposite = sum.function == FN_ADD ? FN_SUB : FN_ADD;
    ValueId a = sum.args[0];
    ValueId b = sum.args[1];
    if (is_constant(r, b, 0))
        return a;
    if (is_constant(r, a, 0))
        return sum.function == FN_ADD ? b : rewrite_apply(r, sum.place, FN_NEGATE, b, NONE);
    ValueId taken = subtrahend(r, b);
    if (taken != NONE)
        return rewrite_apply(r, sum.place, opposite, a, taken);
    taken = sum.function == FN_ADD ? subtrahend(r, a) : NONE;
    return taken == NONE ? NONE : rewrite_apply(r, sum.place, FN_SUB, b, taken);
}

static ValueId simplify_product(Rewriter *r, Value product) {
    for (int i = product.function == FN_MUL ? 0 : 1; i < 2; i++) {
        if (is_constant(r, product.args[i], 1))
            return product.args[1 - i];
        if (is_constant(r, product.args[i], -1))
            return rewrite_apply(r, product.place, FN_NEGATE, product.args[1 - i], NONE);
    }
    if (negated(r, product.args[0]) != NONE && negated(r, product.args[1]) != NONE)
        return rewrite_apply(r, product.place, product.function, negated(r, product.args[0]),
                             negated(r, product.args[1]));
    return NONE;
}

static ValueId simplify_negation(Rewriter *r, Value negation) {
    Value operand = value_copy(r, negation.args[0]);
    if (value_applies(&operand, FN_NEGATE))
        return operand.args[0];
    if (!has_one_reader(r, negation.args[0]))
        return NONE;
    // -min(-a, -b) is max(a, b). Not so for integers, of which the least is its own negation.
    bool is_extreme = value_applies(&operand, FN_MIN) || value_applies(&operand, FN_MAX);
    if (!is_extreme || operand.type != TYPE_F32 || negated(r, operand.args[0]) == NONE ||
        negated(r, operand.args[1]) == NONE)
        return NONE;
    Function opposite = operand.function == FN_MIN ? FN_MAX : FN_MIN;
    return rewrite_apply(r, negation.place, opposite, negated(r, operand.args[0]),
                         negated(r, operand.args[1]));
}

// A narrow float comes back from f32 as it was.
static ValueId simplify_conversion(const Rewriter *r, Value conversion) {
    const Value *operand = program_value(r->program, conversion.args[0]);
    bool undoes =
        value_applies(operand, FN_CONVERT) && operand->type == TYPE_F32 && type_bits(conversion.type) == 16;
    return undoes ? operand->args[0] : NONE;
}

// More is known of a product: its range, and its alignment.
static ValueId as_product(Rewriter *r, Value shift) {
    const Value *count = program_value(r->program, shift.args[1]);
    if (count->opcode != IR_CONSTANT || count->constant.i < 0 || count->constant.i > 30)
        return NONE;
    ValueId factor = build_integer(&r->builder, shift.place, 1 << count->constant.i);
    return rewrite_apply(r, shift.place, FN_MUL, shift.args[0], factor);
}

static ValueId simplify_application(Rewriter *r, Value value) {
    switch (value.function) {
    case FN_ADD:
    case FN_SUB:
        return simplify_sum(r, value);
    case FN_MUL:
    case FN_DIV:
        return simplify_product(r, value);
    case FN_SHIFT_LEFT:
        return as_product(r, value);
    case FN_NEGATE:
        return simplify_negation(r, value);
    case FN_CONVERT:
        return simplify_conversion(r, value);
    case FN_MIN:
    case FN_MAX:
        return value.args[0] == value.args[1] ? value.args[0] : NONE;
    default:
        return NONE;
    }
}

// The lowering looks for a scalar factor in second place.
static ValueId order_operands(Rewriter *r, ValueId v) {
    Value *value = &r->program->values.at[v];
    if (value->type != TYPE_F32 || (!value_applies(value, FN_ADD) && !value_applies(value, FN_MUL)))
        return NONE;
    ValueId a = value->args[0];
    ValueId b = value->args[1];
    const Value *first = program_value(r->program, a);
    const Value *second = program_value(r->program, b);
    if (first->rows * first->cols >= second->rows * second->cols)
        return NONE;
    value->args[0] = b;
    value->args[1] = a;
    return v;
}

// The part of `whole` that has the shape of `like` and starts at (`top`, `left`).
static ValueId slice_of(Rewriter *r, ValueId whole, Value like, int top, int left) {
    return build_slice(&r->builder, like.place, whole, top, left, like.rows, like.cols);
}

static bool is_only_sliced(const Rewriter *r, ValueId v) {
    int slices = 0;
    VEC_EACH (value, &r->program->values)
        slices += value->opcode == IR_SLICE && value->args[0] == v;
    return v < r->readers.count && slices >= r->readers.at[v];
}

// A slice of a function is that function of slices. After the loops, that keeps the whole out of registers.
static ValueId slice_operands(Rewriter *r, Value slice, Value source) {
    ValueId args[MAX_ARGS];
    for (int i = 0; i < function_arity(source.function); i++) {
        Value part = value_copy(r, source.args[i]);
        int top = part.rows > 1 ? slice.top : 0;
        int left = part.cols > 1 ? slice.left : 0;
        part.rows = part.rows > 1 ? slice.rows : 1;
        part.cols = part.cols > 1 ? slice.cols : 1;
        args[i] = slice_of(r, source.args[i], part, top, left);
    }
    return rewrite_operands(r, source, args);
}

// Whether it takes some columns of long rows, and a load of these alone would be as well aligned.
static bool narrows_long_rows(const Rewriter *r, Value slice) {
    enum { ALIGNED_COLS = 32 };
    const Value *source = program_value(r->program, slice.args[0]);
    return is_long(&slice) && slice.rows == source->rows && slice.left % ALIGNED_COLS == 0 &&
           !program_has_mma(r->program) && is_only_sliced(r, slice.args[0]);
}

static ValueId narrow_load(Rewriter *r, Value slice, Value load) {
    r->builder.region = load.region;
    shift_columns(&r->builder, &load, build_integer(&r->builder, slice.place, slice.left));
    load.cols = slice.cols;
    return build_value(&r->builder, load);
}

static ValueId simplify_slice(Rewriter *r, Value slice) {
    Value source = value_copy(r, slice.args[0]);
    if (source.opcode == IR_SLICE)
        return slice_of(r, source.args[0], slice, source.top + slice.top, source.left + slice.left);
    bool is_last = source.region == r->program->regions.count - 1 && is_only_sliced(r, slice.args[0]);
    if (source.opcode == IR_APPLY && (is_last || narrows_long_rows(r, slice)))
        return slice_operands(r, slice, source);
    if (source.opcode == IR_LOAD && moves_by_columns(r->program, &source) && narrows_long_rows(r, slice))
        return narrow_load(r, slice, source);
    if (!value_has(&source, CONCATENATES))
        return NONE;
    Value first = value_copy(r, source.args[0]);
    if (slice.top + slice.rows <= first.rows && slice.left + slice.cols <= first.cols)
        return slice_of(r, source.args[0], slice, slice.top, slice.left);
    int top = slice.top - (source.opcode == IR_VCAT ? first.rows : 0);
    int left = slice.left - (source.opcode == IR_HCAT ? first.cols : 0);
    return top >= 0 && left >= 0 ? slice_of(r, source.args[1], slice, top, left) : NONE;
}

static ValueId rejoin_slices(Rewriter *r, Value joined) {
    Value a = value_copy(r, joined.args[0]);
    Value b = value_copy(r, joined.args[1]);
    if (a.opcode != IR_SLICE || b.opcode != IR_SLICE || a.args[0] != b.args[0])
        return NONE;
    int top = a.top + (joined.opcode == IR_VCAT ? a.rows : 0);
    int left = a.left + (joined.opcode == IR_HCAT ? a.cols : 0);
    return b.top == top && b.left == left ? slice_of(r, a.args[0], joined, a.top, a.left) : NONE;
}

static ValueId simplify_value(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode == IR_COL_REDUCE && program_value(r->program, value.args[0])->rows == 1)
        return value.args[0];
    if (value.opcode == IR_SLICE)
        return simplify_slice(r, value);
    if (value_has(&value, CONCATENATES))
        return rejoin_slices(r, value);
    if (value.opcode != IR_APPLY)
        return NONE;
    ValueId simpler = simplify_application(r, value);
    return simpler != NONE ? simpler : order_operands(r, v);
}

// -(a - b) is b - a.
static ValueId reverse_difference(Rewriter *r, ValueId v) {
    ValueId operand = negated(r, v);
    if (operand == NONE || !has_one_reader(r, operand) ||
        !value_applies(program_value(r->program, operand), FN_SUB))
        return NONE;
    Value difference = value_copy(r, operand);
    return rewrite_apply(r, difference.place, FN_SUB, difference.args[1], difference.args[0]);
}

// A negation that its reader can absorb is left to that reader.
void simplify(Rewriter *r) {
    rewrite(r, simplify_value);
    rewrite(r, reverse_difference);
}
