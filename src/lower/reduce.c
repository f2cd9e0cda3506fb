// Reductions. Within a window's row they take registers and shuffles. Across warps or sub-tiles, the
// partial results meet in shared memory, one row of a buffer each, and every reader combines them.
#include "ir/build.h"
#include "lower/lowering.h"

static NodeId reduction(Lowering *l, Function function, ReductionScope scope, NodeId operand, int width) {
    int keeps = scope == SCOPE_WARP ? VARIES_BY_COL : VARIES_BY_ROW;
    return node_make(l, (Node){.kind = NODE_REDUCE,
                               .function = function,
                               .type = node_at(l->kernel, operand)->type,
                               .varies = (node_at(l->kernel, operand)->varies & keeps) | VARIES_BY_DATA,
                               .width = width,
                               .scope = scope,
                               .left = scope == SCOPE_THREAD ? width : 0,
                               .count = 1,
                               .args = {operand}});
}

NodeId row_total(Lowering *l, Function function, NodeId partial) {
    return holds_whole_rows(l->kernel) ? partial : reduction(l, function, SCOPE_ROW, partial, 0);
}

// A column takes nothing from those after it, so the window's padding does no harm.
NodeId scan_node(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    NodeId operand = window_node(l, value->args[0], window);
    return node_make(l, (Node){.kind = NODE_REDUCE,
                               .function = FN_ADD,
                               .type = value->type,
                               .varies = window.one_row ? VARIES_BY_COL | VARIES_BY_DATA : DATA_TILE,
                               .width = window.width,
                               .scope = SCOPE_PREFIX,
                               .count = 1,
                               .args = {operand}});
}

// The result is the same in all of a warp's threads, but not in another warp's.
NodeId warp_total_node(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    INVARIANT(l->arena, warp_rows(l->kernel) == WARP_ROWS && !window.transposed);
    return reduction(l, value->function, SCOPE_WARP, window_node(l, value->args[0], window), 0);
}

static NodeId identity(Lowering *l, const Value *value) {
    Element constant = reduction_identity(value->function, value->type);
    return node_make(l, (Node){.kind = NODE_CONSTANT, .type = value->type, .constant = constant});
}

static bool along_rows(const Lowering *l, ValueId v) {
    return l->info[v].source.transposed == (value_at(l, v)->opcode == IR_COL_REDUCE);
}

// Reduces one sub-tile of the operand as far as registers allow, leaving out its padding.
static NodeId reduce_subtile(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    const Value *operand = value_at(l, value->args[0]);
    bool by_row = along_rows(l, v);
    NodeId node = window_node(l, value->args[0], window);
    int extent = by_row ? frame_cols(operand, window.transposed) : frame_rows(operand, window.transposed);
    int height = l->kernel->subtile_rows;
    // The test costs a column little, so all its sub-tiles make it, and can share their code.
    int bottom = window.one_col ? (int)round_up(extent, height) : window.top + height;
    if ((by_row ? window.left + window.width : bottom) > extent) {
        NodeId place = by_row ? window_col(l, window) : window_row(l, window);
        NodeId inside = node_binary(l, FN_LESS, place, node_int(l, extent));
        node = node_where(l, inside, node, identity(l, value));
    }
    return reduction(l, value->function, by_row ? SCOPE_THREAD : SCOPE_WARP, node, window.width);
}

static NodeId is_multiple(Lowering *l, NodeId node, int of) {
    return node_binary(l, FN_EQUAL, node_binary(l, FN_MOD, node, node_int(l, of)), node_int(l, 0));
}

static void share_subtile(Lowering *l, ValueId v, BufferId buffer, Window window) {
    Context outer = enter(l, v, window.subtile);
    NodeId node = reduce_subtile(l, v, window);
    if (along_rows(l, v)) {
        node = row_total(l, value_at(l, v)->function, node);
        NodeId first = node_binary(l, FN_EQUAL, node_col(l, COL_BLOCK), node_int(l, 0));
        NodeId row = node_int(l, window.strip);
        NodeId col = node_row_from(l, window.top);
        buffer_write(l, buffer, node, row, col, first, COL_BLOCK);
    } else {
        NodeId warp = node_binary(l, FN_FLOOR_DIV, window_row(l, window), node_int(l, warp_rows(l->kernel)));
        NodeId col = node_offset(l, node_col(l, window.width), window.left);
        buffer_write(l, buffer, node, warp, col, is_multiple(l, node_row(l), warp_rows(l->kernel)),
                     window.width);
    }
    l->context = outer;
}

static BufferId partials_buffer(Lowering *l, ValueId v) {
    ValueInfo *info = &l->info[v];
    if (info->fetched != NONE)
        return info->fetched;
    const Value *operand = value_at(l, value_at(l, v)->args[0]);
    int subtiles = subtile_count(l, operand, info->source);
    Window last = subtile_window(l, operand, info->source, subtiles - 1);
    int rows =
        along_rows(l, v) ? last.strip + 1 : (last.top + l->kernel->subtile_rows) / warp_rows(l->kernel);
    int cols = along_rows(l, v) ? last.top + l->kernel->subtile_rows : last.left + last.width;
    info->fetched = buffer_add(l, v, value_at(l, v)->name, operand->type, rows, cols, true);
    for (int subtile = 0; subtile < subtiles; subtile++)
        share_subtile(l, v, info->fetched, subtile_window(l, operand, info->source, subtile));
    return info->fetched;
}

NodeId reduce_node(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    const Value *operand = value_at(l, value->args[0]);
    const ValueInfo *info = &l->info[v];
    if ((value->opcode == IR_ROW_REDUCE ? operand->cols : operand->rows) == 1)
        return window_node(l, value->args[0], window);
    if (info->replicated) {
        Window whole = subtile_window(l, operand, info->source, 0);
        whole.subtile = window.subtile;
        return row_total(l, value->function, reduce_subtile(l, v, whole));
    }
    if (info->layout.strips == 1) {
        NodeId node = reduce_subtile(l, v, subtile_window(l, operand, info->source, window.subtile));
        return info->partial ? node : row_total(l, value->function, node);
    }
    BufferId buffer = partials_buffer(l, v);
    NodeId node = NONE;
    bool runs_down = (value->opcode == IR_ROW_REDUCE) != window.transposed;
    NodeId place = runs_down ? window_row(l, window) : window_col(l, window);
    for (int row = 0; row < l->extents.at[buffer].rows; row++) {
        NodeId partial = buffer_read(l, buffer, node_int(l, row), place, 0);
        node = row ? node_binary(l, value->function, node, partial) : partial;
    }
    return node;
}
