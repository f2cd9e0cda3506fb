// Moves transposes until they cancel. The lowering transposes for nothing, but an MMA's result keeps the
// layout that it was computed in, and a reader that wants the other pays with a trip through shared memory.
//
// cancel_transposes needs nothing, and leaves no x.T.T. absorb_transposes needs that, and common values
// shared. It leaves no transpose that an MMA could take over by swapping its operands.
#include "base/tunables.h"
#include "opt/rewrite.h"

bool is_computed(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (!value_has(value, IS_VIEW) && !only_relabels(program, value))
        return value->opcode != IR_LOAD;
    return is_computed(program, value->args[0]) ||
           (value->args[1] != NONE && is_computed(program, value->args[1]));
}

// (a @ b).T is b.T @ a.T. That is worth it unless it leaves rows of the tensor cores idle, or moves a
// computed operand from A, which registers can serve, to B.
static bool is_worth_swapping(const Rewriter *r, const Value *mma) {
    bool pads_more = mma->cols % r->options.mma_rows && mma->rows % r->options.mma_rows == 0;
    return !pads_more && !is_computed(r->program, mma->args[ARG_A]);
}

// Whether the value's transpose can be had without transposing a matrix.
static bool absorbs_transpose(const Rewriter *r, ValueId v, int depth) {
    const Value *value = program_value(r->program, v);
    if (!is_matrix(value) || value->opcode == IR_TRANSPOSE)
        return true;
    if (depth == MOST_PATTERN_DEPTH || !has_one_reader(r, v) || value->region != r->builder.region)
        return false;
    if (value->opcode == IR_MMA) {
        ValueId addend = value->args[ARG_ADDEND];
        return is_worth_swapping(r, value) && (addend == NONE || absorbs_transpose(r, addend, depth + 1));
    }
    for (int i = 0; value->opcode == IR_APPLY && i < function_arity(value->function); i++)
        if (!absorbs_transpose(r, value->args[i], depth + 1))
            return false;
    return value->opcode == IR_APPLY;
}

// Transposes a value where it stands, unless it is a transpose or a tile of indices.
static ValueId flipped(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode == IR_TRANSPOSE)
        return value.args[0];
    if (value.opcode != IR_ROWS && value.opcode != IR_COLS)
        return build_transpose(&r->builder, value.place, v);
    Value other = value_of(value.opcode == IR_ROWS ? IR_COLS : IR_ROWS, TYPE_I32, value.place);
    value_set_tile(&other, value.cols, value.rows);
    return build_value(&r->builder, other);
}

// The transpose of a value that absorbs it.
static ValueId absorbed(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (!is_matrix(&value) || value.opcode == IR_TRANSPOSE)
        return flipped(r, v);
    if (value.opcode == IR_MMA) {
        ValueId a = flipped(r, value.args[ARG_B]);
        ValueId b = flipped(r, value.args[ARG_A]);
        ValueId addend = value.args[ARG_ADDEND] == NONE ? NONE : absorbed(r, value.args[ARG_ADDEND]);
        return build_mma(&r->builder, value.place, a, b, addend);
    }
    ValueId args[MAX_ARGS];
    for (int i = 0; i < function_arity(value.function); i++)
        args[i] = absorbed(r, value.args[i]);
    return rewrite_operands(r, value, args);
}

// f(x.T, y.T) is f(x, y).T, where it may meet another transpose.
static ValueId sink(Rewriter *r, Value value) {
    int arity = function_arity(value.function);
    int transposes = 0;
    for (int i = 0; i < arity; i++) {
        const Value *operand = program_value(r->program, value.args[i]);
        if (is_matrix(operand) && operand->opcode != IR_TRANSPOSE)
            return NONE;
        transposes += is_matrix(operand) && is_computed(r->program, value.args[i]);
    }
    if (!transposes)
        return NONE;
    ValueId args[MAX_ARGS];
    for (int i = 0; i < arity; i++)
        args[i] = flipped(r, value.args[i]);
    return build_transpose(&r->builder, value.place, rewrite_operands(r, value, args));
}

// rowsum(x.T) is colsum(x).T.
static ValueId turn_reduction(Rewriter *r, Value reduction) {
    Value operand = value_copy(r, reduction.args[0]);
    Value turn = value_applies(&operand, FN_CONVERT) ? value_copy(r, operand.args[0]) : operand;
    if (turn.opcode != IR_TRANSPOSE)
        return NONE;
    ValueId tile = build_convert(&r->builder, operand.place, turn.args[0], operand.type);
    Opcode other = reduction.opcode == IR_ROW_REDUCE ? IR_COL_REDUCE : IR_ROW_REDUCE;
    ValueId turned = build_reduce(&r->builder, reduction.place, other, reduction.function, tile);
    return build_transpose(&r->builder, reduction.place, turned);
}

static ValueId sink_rule(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode == IR_ROW_REDUCE || value.opcode == IR_COL_REDUCE)
        return turn_reduction(r, value);
    return value.opcode == IR_APPLY ? sink(r, value) : NONE;
}

static ValueId cancel_rule(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode != IR_TRANSPOSE)
        return NONE;
    Opcode source = program_value(r->program, value.args[0])->opcode;
    return source == IR_TRANSPOSE || source == IR_ROWS || source == IR_COLS ? flipped(r, value.args[0])
                                                                            : NONE;
}

void cancel_transposes(Rewriter *r) {
    rewrite(r, cancel_rule);
}

static ValueId absorb_rule(Rewriter *r, ValueId v) {
    Value value = value_copy(r, v);
    if (value.opcode != IR_TRANSPOSE || !is_matrix(&value) || !absorbs_transpose(r, value.args[0], 0))
        return NONE;
    return absorbed(r, value.args[0]);
}

// A transpose that no MMA takes over sinks past its readers, where it may meet another.
void absorb_transposes(Rewriter *r) {
    rewrite(r, absorb_rule);
    rewrite(r, sink_rule);
    cancel_transposes(r);
    share_common_values(r);
    rewrite(r, absorb_rule);
}
