// The buffers that loads land in. The loads of a concatenation land side by side in one buffer, so that an
// MMA can read across their seams with no copy through registers.
#include "lower/lowering.h"

static const Tensor *first_tensor(const Lowering *l, ValueId v) {
    while (value_at(l, v)->opcode != IR_LOAD)
        v = value_at(l, v)->args[0];
    return &l->program->tensors.at[value_at(l, v)->access->tensor];
}

bool is_fetched_whole(const Lowering *l, ValueId v) {
    return (value_at(l, v)->opcode == IR_LOAD && !l->info[v].direct) || l->info[v].joins_loads;
}

// The second part must start at a whole swizzle pattern: a group of eight rows, or a panel.
static bool joins_loads(const Lowering *l, const Value *joined) {
    for (int i = 0; i < 2; i++) {
        ValueId part = joined->args[i];
        if (!is_fetched_whole(l, part) || !is_matrix(value_at(l, part)) || l->info[part].uses != 1 ||
            loads_in_place(l->program, value_at(l, part)) || value_at(l, part)->region != joined->region)
            return false;
    }
    const Value *first = value_at(l, joined->args[0]);
    Type type = first_tensor(l, joined->args[0])->type;
    if (type != first_tensor(l, joined->args[1])->type)
        return false;
    if (joined->opcode == IR_VCAT)
        return first->rows % SWIZZLE_ROWS == 0;
    return first->cols * type_bits(type) % (8 * MIN_PITCH) == 0;
}

void find_joined_loads(Lowering *l) {
    for (ValueId v = 0; v < l->program->values.count; v++)
        l->info[v].joins_loads = value_has(value_at(l, v), CONCATENATES) && joins_loads(l, value_at(l, v));
}

static void fetch_parts(Lowering *l, ValueId v, Transfer transfer) {
    const Value *value = value_at(l, v);
    if (value->opcode == IR_LOAD) {
        lower_fetch(l, v, transfer);
        return;
    }
    const Value *first = value_at(l, value->args[0]);
    Transfer second = transfer;
    if (value->opcode == IR_VCAT) {
        transfer.part.bottom = second.part.top = transfer.part.top + first->rows;
    } else {
        transfer.part.right = second.part.left = transfer.part.left + first->cols;
        int seam_bytes = second.part.left * type_bits(first_tensor(l, v)->type) / 8;
        while (seam_bytes % l->extents.at[transfer.buffer].pitch_limit)
            l->extents.at[transfer.buffer].pitch_limit /= 2;
    }
    fetch_parts(l, value->args[0], transfer);
    fetch_parts(l, value->args[1], second);
}

BufferId fetched_buffer(Lowering *l, ValueId v) {
    if (l->info[v].fetched != NONE)
        return l->info[v].fetched;
    const Value *value = value_at(l, v);
    const Tensor *tensor = first_tensor(l, v);
    BufferId buffer = buffer_add(l, v, value->name, tensor->type, value->rows, value->cols,
                                 tensor->row_dim == NONE && value->rows == 1);
    if (is_folded(value))
        fold_buffer(l, buffer, value->access->fold);
    l->info[v].fetched = buffer;
    l->kernel->buffers.at[buffer].fetched = true;
    fetch_parts(l, v, (Transfer){.buffer = buffer});
    return buffer;
}

NodeId fetched_window(Lowering *l, ValueId value, Window window, int distance) {
    BufferId buffer = fetched_buffer(l, value);
    NodeId row = window_row(l, window);
    NodeId col = window_col(l, window);
    return buffer_read(l, buffer, window.transposed ? col : row, window.transposed ? row : col, distance);
}

// A scalar is fetched only if its tensor is written. Each role then takes its copy from the buffer.
NodeId load_node(Lowering *l, ValueId v, Window window) {
    const Value *load = value_at(l, v);
    if (load->tile && !l->info[v].direct)
        return fetched_window(l, v, window, 0);
    if (!loads_in_place(l->program, load))
        return direct_node(l, v, window);
    return node_copy(l, fetched_window(l, v, window, 0), 0, 0, "read");
}

// Only an MMA reads the buffer's padding; or the CUDA compiler, which loads three words of a vector as four.
int copied_cols(const Kernel *kernel, const Transfer *fetch) {
    SharedLayout layout = fetched_layout(kernel, fetch);
    if (kernel->buffers.at[fetch->buffer].feeds_mma)
        return layout.cols;
    if (layout.rows == 1 && fetch->copying == COPY_WORDS)
        return (int)round_up(fetch->cols, 4);
    return (int)round_up(fetch->cols, type_packing(layout.type));
}
