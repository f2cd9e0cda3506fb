#include "ir/scaled.h"

// Looks through conversions to wider floats.
static ValueId unwidened(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    return value_applies(value, FN_CONVERT) && value->type == TYPE_F32 ? value->args[0] : v;
}

// How many columns share each of the picked tile's, if its rows stay as they are; else 0.
static int spread_of(const Program *program, const Value *pick) {
    const Value *cols = program_value(program, pick->args[2]);
    if (program_value(program, pick->args[1])->opcode != IR_ROWS || !value_applies(cols, FN_FLOOR_DIV) ||
        program_value(program, cols->args[0])->opcode != IR_COLS)
        return 0;
    const Value *divisor = program_value(program, cols->args[1]);
    return divisor->opcode == IR_CONSTANT ? divisor->constant.i : 0;
}

bool find_scaling(const Program *program, const Value *mma, int operand, Scaling *found) {
    const Value *value = program_value(program, mma->args[operand]);
    bool transposed = operand == ARG_B;
    while (value->opcode == IR_TRANSPOSE || (value_applies(value, FN_CONVERT) && value->type == TYPE_BF16)) {
        transposed ^= value->opcode == IR_TRANSPOSE;
        value = program_value(program, value->args[0]);
    }
    if (transposed || !value_applies(value, FN_MUL))
        return false;
    const Value *pick = program_value(program, unwidened(program, value->args[1]));
    if (pick->opcode != IR_PICK)
        return false;
    *found = (Scaling){unwidened(program, value->args[0]), pick->args[0], spread_of(program, pick)};
    const Value *elements = program_value(program, found->elements);
    const Value *scales = program_value(program, found->scales);
    return elements->rows == value->rows && scales->rows == value->rows && elements->cols == value->cols &&
           scales->cols * found->block == value->cols;
}

bool holds_unsigned_scales(const Program *program, TensorId tensor) {
    VEC_EACH (mma, &program->values) {
        Scaling found;
        for (int operand = ARG_A; mma->opcode == IR_MMA && operand <= ARG_B; operand++) {
            if (!find_scaling(program, mma, operand, &found))
                continue;
            const Value *scales = program_value(program, found.scales);
            if (program_value(program, found.elements)->type == TYPE_E2M1 && scales->type == TYPE_E4M3 &&
                scales->opcode == IR_LOAD && scales->access->tensor == tensor)
                return true;
        }
    }
    return false;
}
