// Reductions. Within a window's row they take registers and shuffles. Across warps or sub-tiles, the
// partial results meet in shared memory, one row of a buffer each, and every reader combines them.
#include "lower/lowering.h"

#include <math.h>

static int reduction(Lowering *l, Function function, Reach reach, int operand, int width) {
    int keeps = reach == REACH_WARP ? VARIES_BY_COL : VARIES_BY_ROW;
    return node_make(l, (Node){.kind = NODE_REDUCE,
                               .function = function,
                               .type = node_at(l->kernel, operand)->type,
                               .varies = keeps | VARIES_BY_DATA,
                               .width = width,
                               .ref = reach,
                               .left = reach == REACH_THREAD ? width : 0,
                               .count = 1,
                               .args = {operand}});
}

int row_total(Lowering *l, Function function, int partial) {
    return reduction(l, function, REACH_ROW, partial, 0);
}

static int identity(Lowering *l, const Value *value) {
    if (value->type == TYPE_I32)
        return node_int(l, value->function == FN_ADD ? 0 : value->function == FN_MIN ? INT32_MAX : INT32_MIN);
    // min and max ignore a NaN, and a row of nothing but NaN gives NaN.
    return node_float(l, value->function == FN_ADD ? 0 : NAN);
}

static bool along_rows(const Lowering *l, int v) {
    return l->facts[v].source.transposed == (value_at(l, v)->opcode == IR_COL_REDUCE);
}

// Reduces one sub-tile of the operand as far as registers allow, leaving out its padding.
static int reduce_part(Lowering *l, int v, Window window) {
    const Value *value = value_at(l, v), *operand = value_at(l, value->args[0]);
    bool by_row = along_rows(l, v);
    int node = window_node(l, value->args[0], window);
    int extent = by_row ? frame_cols(operand, window.transposed) : frame_rows(operand, window.transposed);
    if ((by_row ? window.left + window.width : window.top + l->kernel->part_rows) > extent) {
        int place = by_row ? window_col(l, window) : window_row(l, window);
        int inside = node_binary(l, FN_LESS, place, node_int(l, extent));
        node = node_where(l, inside, node, identity(l, value));
    }
    return reduction(l, value->function, by_row ? REACH_THREAD : REACH_WARP, node, window.width);
}

static int is_multiple(Lowering *l, int node, int of) {
    return node_binary(l, FN_EQUAL, node_binary(l, FN_MOD, node, node_int(l, of)), node_int(l, 0));
}

static void share_part(Lowering *l, int v, int buffer, Window window) {
    Context outer = enter(l, v, window.part);
    int node = reduce_part(l, v, window);
    if (along_rows(l, v)) {
        node = row_total(l, value_at(l, v)->function, node);
        int first = node_binary(l, FN_EQUAL, node_col(l, COL_BLOCK), node_int(l, 0));
        int row = node_int(l, window.col_part), col = node_row_from(l, window.top);
        buffer_write(l, buffer, node, row, col, first, COL_BLOCK);
    } else {
        int warp = node_binary(l, FN_FLOOR_DIV, window_row(l, window), node_int(l, warp_rows(l->kernel)));
        int col = node_offset(l, node_col(l, window.width), window.left);
        buffer_write(l, buffer, node, warp, col, is_multiple(l, node_row(l), warp_rows(l->kernel)),
                     window.width);
    }
    l->context = outer;
}

static int partials_buffer(Lowering *l, int v) {
    Facts *facts = &l->facts[v];
    if (facts->fetched != NONE)
        return facts->fetched;
    const Value *operand = value_at(l, value_at(l, v)->args[0]);
    int parts = part_count(l, operand, facts->source);
    Window last = part_window(l, operand, facts->source, parts - 1);
    int rows =
        along_rows(l, v) ? last.col_part + 1 : (last.top + l->kernel->part_rows) / warp_rows(l->kernel);
    int cols = along_rows(l, v) ? last.top + l->kernel->part_rows : last.left + last.width;
    facts->fetched = buffer_add(l, v, value_at(l, v)->name, operand->type, rows, cols, true);
    for (int part = 0; part < parts; part++)
        share_part(l, v, facts->fetched, part_window(l, operand, facts->source, part));
    return facts->fetched;
}

int reduce_node(Lowering *l, int v, Window window) {
    const Value *value = value_at(l, v), *operand = value_at(l, value->args[0]);
    const Facts *facts = &l->facts[v];
    if ((value->opcode == IR_ROW_REDUCE ? operand->cols : operand->rows) == 1)
        return window_node(l, value->args[0], window);
    if (facts->home.col_parts == 1) {
        int node = reduce_part(l, v, part_window(l, operand, facts->source, window.part));
        return facts->partial ? node : row_total(l, value->function, node);
    }
    int buffer = partials_buffer(l, v), node = NONE;
    bool runs_down = (value->opcode == IR_ROW_REDUCE) != window.transposed;
    int place = runs_down ? window_row(l, window) : window_col(l, window);
    for (int row = 0; row < l->extents.at[buffer].rows; row++) {
        int partial = buffer_read(l, buffer, node_int(l, row), place, 0);
        node = row ? node_binary(l, value->function, node, partial) : partial;
    }
    return node;
}
