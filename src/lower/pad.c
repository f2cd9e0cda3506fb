// An MMA sums over K in whole steps, so in a last step that passes K both operands must hold zeros there.
// Other padding would not do, even in one operand: 0 times NaN is NaN.
#include "lower/lowering.h"

// Whether the tensor ends no later than the tile, along the columns of its frame. A wider fetch then gets
// zeros.
bool load_ends_in_zeros(Lowering *l, ValueId load, bool transposed) {
    const Value *value = value_at(l, load);
    if (value->opcode != IR_LOAD || value->access->gathers)
        return false;
    const Tensor *tensor = &l->program->tensors.at[value->access->tensor];
    int dim = transposed ? tensor->row_dim : tensor->col_dim;
    NodeId origin = scalar_node(l, value->access->index[dim]);
    NodeId extent = l->kernel->shapes.at[value->access->tensor * MAX_RANK + dim];
    int64_t least_end = signed_range(l, origin).low + frame_cols(value, transposed);
    return least_end >= signed_range(l, extent).high;
}

// A buffer with `step` columns of the value's frame from `left`, and zeros where it has none.
BufferId padded_tail(Lowering *l, ValueId v, bool transposed, int left, int step) {
    if (l->info[v].tails[transposed] != NONE)
        return l->info[v].tails[transposed];
    const Value *value = value_at(l, v);
    int subtile_rows = l->kernel->subtile_rows;
    int rows = (int)round_up(frame_rows(value, transposed), subtile_rows);
    BufferId buffer =
        buffer_add(l, v, arena_printf(l->arena, "%s.tail", value->name), value->type, rows, step, false);
    l->info[v].tails[transposed] = buffer;
    for (int subtile = 0; subtile * subtile_rows < rows; subtile++) {
        Window window = {.transposed = transposed,
                         .top = subtile * subtile_rows,
                         .left = left,
                         .width = step,
                         .subtile = subtile};
        Context outer = enter(l, v, subtile);
        NodeId element = window_node(l, v, window);
        NodeId col = node_col(l, step);
        NodeId inside = node_binary(l, FN_LESS, col, node_int(l, frame_cols(value, transposed) - left));
        NodeId padded =
            node_where(l, inside, element, type_is_float(value->type) ? node_float(l, 0) : node_int(l, 0));
        buffer_write(l, buffer, padded, node_row_from(l, window.top), col, node_int(l, 1), step);
        Node *share = &l->kernel->nodes.at[l->kernel->nodes.count - 1];
        share->as_it_lies = true;
        share->top = window.top;
        l->context = outer;
    }
    return buffer;
}
