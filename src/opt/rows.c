#include "opt/rows.h"

bool moves_by_columns(const Program *program, const Value *access) {
    const Tensor *tensor = accessed_tensor(program, access);
    if (tensor->col_dim == NONE || tensor->scratch || is_folded(access))
        return false;
    for (int d = 0; d < tensor->rank; d++)
        if (program_value(program, access->access->index[d])->cols > 1)
            return false;
    return !program_value(program, access->access->index[tensor->col_dim])->tile;
}

void shift_columns(Builder *builder, Value *access, ValueId by) {
    int dim = accessed_tensor(builder->program, access)->col_dim;
    ValueId shifted = build_binary(builder, access->place, FN_ADD, access->access->index[dim], by);
    own_access(builder, access)->index[dim] = shifted;
}

static bool reaches_tensor_end(const Builder *builder, const Value *access) {
    const Tensor *tensor = accessed_tensor(builder->program, access);
    const Value *origin = built(builder, access->access->index[tensor->col_dim]);
    const Value *extent = built(builder, tensor->shape[tensor->col_dim]);
    return origin->opcode == IR_CONSTANT && extent->opcode == IR_CONSTANT &&
           (int64_t)origin->constant.i + access->cols >= extent->constant.i;
}

void end_at_last_column(Builder *builder, Value *access) {
    if (reaches_tensor_end(builder, access))
        return;
    int dim = accessed_tensor(builder->program, access)->col_dim;
    Place place = access->place;
    // No tensor reaches past INT32_MAX, where the sum would wrap around.
    ValueId origin =
        build_with_integer(builder, place, FN_MIN, access->access->index[dim], INT32_MAX - access->cols);
    ValueId end = build_with_integer(builder, place, FN_ADD, origin, access->cols);
    if (access->access->end[dim] != NONE)
        end = build_binary(builder, place, FN_MIN, end, access->access->end[dim]);
    own_access(builder, access)->end[dim] = end;
}

ValueId mask_padding(Builder *builder, const Value *reduction, ValueId operand, ValueId inside) {
    Place place = reduction->place;
    Element identity = reduction_identity(reduction->function, reduction->type);
    return build_where(builder, place, inside, operand,
                       build_constant(builder, place, reduction->type, identity));
}
