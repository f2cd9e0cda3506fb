// A bulk copy must start at a multiple of 16 bytes, and most rows of an odd length do not. Their strips then
// start a few columns before the row: its lead. Those columns lie outside the tensor, so nothing touches
// them.
#include "opt/rows.h"

#include "opt/rewrite.h"

enum { ALIGNED_BITS = 128 };

static bool starts_at_first_column(const Program *program, const Value *access) {
    const Tensor *tensor = accessed_tensor(program, access);
    const Value *origin = program_value(program, access->access->index[tensor->col_dim]);
    return origin->opcode == IR_CONSTANT && origin->constant.i == 0;
}

static bool has_odd_length(const Program *program, const Tensor *tensor) {
    const Value *length = program_value(program, tensor->shape[tensor->rank - 1]);
    return tensor->rank > 1 && tensor->col_dim == tensor->rank - 1 && length->opcode == IR_CONSTANT &&
           (int64_t)length->constant.i * type_bits(tensor->type) % ALIGNED_BITS;
}

// If both tensors are dense, one lead serves both loads.
static bool are_misaligned_alike(const Program *program, const Value *a, const Value *b) {
    const Tensor *first = accessed_tensor(program, a);
    const Tensor *second = accessed_tensor(program, b);
    if (first->rank != second->rank || type_bits(first->type) != type_bits(second->type))
        return false;
    for (int d = 0; d < first->rank; d++)
        if (!same_operand(program, first->shape[d], second->shape[d]) ||
            !same_operand(program, a->access->index[d], b->access->index[d]))
            return false;
    return true;
}

// The lead is computed before the loops.
static bool has_plain_indices(const Program *program, const Value *load) {
    const Tensor *tensor = accessed_tensor(program, load);
    for (int d = 0; d < tensor->rank; d++)
        if (program_value(program, load->access->index[d])->tile)
            return false;
    return true;
}

const Value *find_misaligned_load(const Program *program) {
    const Value *first = NULL;
    VEC_EACH (value, &program->values) {
        if (!value->access || !is_long(value))
            continue;
        if (!starts_at_first_column(program, value) || type_bits(accessed_tensor(program, value)->type) < 8)
            return NULL;
        if (value->opcode != IR_LOAD)
            continue;
        if (first && !are_misaligned_alike(program, first, value))
            return NULL;
        first = first ? first : value;
    }
    bool gains = first && has_odd_length(program, accessed_tensor(program, first));
    return gains && has_plain_indices(program, first) ? first : NULL;
}

int most_lead(const Program *program, const Value *load) {
    return ALIGNED_BITS / type_bits(accessed_tensor(program, load)->type) - 1;
}

ValueId build_lead(Builder *builder, const Value *load) {
    Place place = load->place;
    TensorId tensor = load->access->tensor;
    ValueId offset = build_integer(builder, place, 0);
    for (int d = 0; d < builder->program->tensors.at[tensor].rank - 1; d++) {
        Value stride = value_of(IR_STRIDE, TYPE_I32, place);
        stride.position = tensor * MAX_RANK + d;
        stride.constant.i = 1;
        ValueId step =
            build_binary(builder, place, FN_MUL, load->access->index[d], build_value(builder, stride));
        offset = build_binary(builder, place, FN_ADD, offset, step);
    }
    return build_with_integer(builder, place, FN_BIT_AND, offset, most_lead(builder->program, load));
}
