// Single elements, found by their indices: those of a tensor, for the loader and for a group's own loads, and
// those that a `pick` takes from a tile.
#include "lower/lowering.h"

static NodeId both(Lowering *l, NodeId a, NodeId b) {
    return node_binary(l, FN_AND, a, b);
}

// Sets ARG_INSIDE and the indices, for the element at `row` and `col` of the tile. `indices` are the access's
// own there. With `col` NONE it addresses the row's first element, whose column is left to ARG_COLUMN_END.
void address_element(Lowering *l, const Value *value, const NodeId *indices, NodeId row, NodeId col,
                     NodeId when, Node *node) {
    const Access *access = value->access;
    const Tensor *tensor = accessed_tensor(l->program, value);
    node->args[ARG_COLUMN_END(tensor->rank)] = node_int(l, 0);
    for (int d = 0; d < tensor->rank; d++) {
        NodeId index = indices[d];
        NodeId end = l->kernel->shapes.at[access->tensor * MAX_RANK + d];
        if (d == tensor->row_dim && !access->gathers && access->fold.lines != 1)
            index = node_binary(l, FN_ADD, index, row);
        if (d == tensor->col_dim && col != NONE)
            index = node_binary(l, FN_ADD, index, col);
        if (access->end[d] != NONE)
            end = node_binary(l, FN_MIN, end, scalar_node(l, access->end[d]));
        node->args[ARG_INDEX + d] = index;
        if (d == tensor->col_dim && col == NONE) {
            node->args[ARG_COLUMN_END(tensor->rank)] = end;
            continue;
        }
        if (!range_is_natural(node_at(l->kernel, index)->range))
            when = both(l, when, node_binary(l, FN_GREATER_EQUAL, index, node_int(l, 0)));
        when = both(l, when, node_binary(l, FN_LESS, index, end));
    }
    node->args[ARG_INSIDE] = when;
    node->count = ARG_INDEX + tensor->rank;
}

// `data` is VARIES_BY_DATA for a group's load, which is kept once it is made; 0 for the loader's.
static NodeId element_of_tensor(Lowering *l, const Value *load, const NodeId *indices, NodeId row, NodeId col,
                                int data) {
    Node node = {.kind = NODE_ELEMENT, .type = load->type, .tensor = load->access->tensor};
    address_element(l, load, indices, row, col, node_int(l, 1), &node);
    for (int i = 0; i < node.count; i++) {
        node.varies |= node_at(l->kernel, node.args[i])->varies;
        node.width = (int)max_of(node.width, node_at(l->kernel, node.args[i])->width);
    }
    node.varies |= node.varies ? data : 0;
    return node_make(l, node);
}

NodeId direct_node(Lowering *l, ValueId v, Window window) {
    const Value *load = value_at(l, v);
    NodeId indices[MAX_RANK] = {0};
    for (int d = 0; d < accessed_tensor(l->program, load)->rank; d++)
        indices[d] = window_node(l, load->access->index[d], window);
    NodeId down = window_row_of(l, load, window);
    NodeId across = window_col(l, window);
    return element_of_tensor(l, load, indices, window.transposed ? across : down,
                             window.transposed ? down : across, VARIES_BY_DATA);
}

static NodeId joined_element(Lowering *l, const Value *value, NodeId row, NodeId col) {
    const Value *first = value_at(l, value->args[0]);
    bool by_cols = value->opcode == IR_HCAT;
    NodeId in_first =
        node_binary(l, FN_LESS, by_cols ? col : row, node_int(l, by_cols ? first->cols : first->rows));
    NodeId a = index_element(l, value->args[0], row, col);
    NodeId b = index_element(l, value->args[1], by_cols ? row : node_offset(l, row, -first->rows),
                             by_cols ? node_offset(l, col, -first->cols) : col);
    return node_where(l, in_first, a, b);
}

NodeId index_element(Lowering *l, ValueId v, NodeId row, NodeId col) {
    const Value *value = value_at(l, v);
    if (!value->tile)
        return scalar_node(l, v);
    row = value->rows > 1 ? row : node_int(l, 0);
    col = value->cols > 1 ? col : node_int(l, 0);
    NodeId operands[MAX_RANK] = {NONE, NONE, NONE};
    switch (value->opcode) {
    case IR_ROWS:
        return row;
    case IR_COLS:
        return col;
    case IR_TRANSPOSE:
        return index_element(l, value->args[0], col,
                             row); // NOLINT(readability-suspicious-call-argument): swapped
    case IR_SLICE:
        return index_element(l, value->args[0], node_offset(l, row, value->top),
                             node_offset(l, col, value->left));
    case IR_PICK:
        operands[0] = index_element(l, value->args[1], row, col);
        return index_element(l, value->args[0], operands[0], index_element(l, value->args[2], row, col));
    case IR_LOAD:
        for (int d = 0; d < accessed_tensor(l->program, value)->rank; d++)
            operands[d] = index_element(l, value->access->index[d], row, col);
        return element_of_tensor(l, value, operands, row, col, 0);
    case IR_APPLY:
        for (int i = 0; i < function_arity(value->function); i++)
            operands[i] = index_element(l, value->args[i], row, col);
        return node_apply(l, value->function, value->type, operands[0], operands[1], operands[2]);
    default:
        return joined_element(l, value, row, col);
    }
}

// A window's padding may ask for anything.
static NodeId kept_below(Lowering *l, NodeId index, int extent) {
    Range range = signed_range(l, index);
    if (range.low < 0)
        index = node_binary(l, FN_MAX, index, node_int(l, 0));
    return range.high >= extent ? node_binary(l, FN_MIN, index, node_int(l, extent - 1)) : index;
}

// The operand lies in shared memory, where any thread can reach any element.
NodeId pick_node(Lowering *l, ValueId v, Window window) {
    const Value *pick = value_at(l, v);
    ValueId source = pick->args[0];
    bool is_fetched = is_fetched_whole(l, source);
    bool transposed = !is_fetched && l->info[source].layout.transposed;
    BufferId buffer = is_fetched ? fetched_buffer(l, source) : shared_matrix(l, source, transposed);
    NodeId row = kept_below(l, window_node(l, pick->args[1], window), value_at(l, source)->rows);
    NodeId col = kept_below(l, window_node(l, pick->args[2], window), value_at(l, source)->cols);
    const Node *down = node_at(l->kernel, row);
    const Node *across = node_at(l->kernel, col);
    return node_make(l, (Node){.kind = NODE_READ,
                               .type = pick->type,
                               .varies = down->varies | across->varies | VARIES_BY_DATA,
                               .width = down->width + across->width,
                               .buffer = buffer,
                               .count = 2,
                               .args = {transposed ? col : row, transposed ? row : col},
                               .mode = READ_SINGLE});
}
