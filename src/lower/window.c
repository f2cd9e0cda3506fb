// Makes the node for any window of any value. It takes it from the registers of the sub-tile that asks,
// computes it again, or passes it through shared memory. Transposes, slices and concatenations only move the
// window. The lowering is driven by these requests, from the stores backwards.
//
// Needs: layouts.
// Leaves: the nodes that were asked for, each made once.
#include "lower/lowering.h"

// Returns the context to restore.
Context enter(Lowering *l, ValueId value, int subtile) {
    Context outer = l->context;
    l->context = (Context){value, value_at(l, value)->region, subtile};
    return outer;
}

Window window_clipped(const Value *value, Window window) {
    if (frame_rows(value, window.transposed) == 1) {
        window.one_row = true;
        window.top = 0;
    }
    if (frame_cols(value, window.transposed) == 1) {
        window.one_col = true;
        window.left = 0;
    }
    if (window.one_col)
        window.width = COL_BLOCK;
    return window;
}

NodeId window_row(Lowering *l, Window window) {
    return window.one_row ? node_int(l, window.top) : node_row_from(l, window.top);
}

// The same, where the range of the rows matters.
NodeId window_row_of(Lowering *l, const Value *value, Window window) {
    if (window.one_row)
        return node_int(l, window.top);
    return node_row_within(l, window.top, frame_rows(value, window.transposed));
}

NodeId window_col(Lowering *l, Window window) {
    return window.one_col ? node_int(l, window.left) : node_offset(l, node_col(l, window.width), window.left);
}

static NodeId leaf(Lowering *l, NodeKind kind, const Value *value) {
    Node node = {.kind = kind, .type = value->type};
    if (kind == NODE_CONSTANT)
        node.constant = value->constant;
    else if (kind == NODE_TRIP)
        node.loop = value->loop;
    else
        node.position = value->position;
    return node_make(l, node);
}

// The node, or a copy of it if it has no registers of its own.
static NodeId node_in_registers(Lowering *l, NodeId index) {
    const Node *node = node_at(l->kernel, index);
    if (!node_is_recomputed(l->kernel, node) || node_has(node, READS_PHI))
        return index;
    return node_copy(l, index, node->varies | VARIES_BY_DATA, node->width, NULL);
}

// `view` says which of the operand's columns it has.
static NodeId view_of(Lowering *l, NodeId operand, Node view) {
    view.kind = NODE_VIEW;
    view.type = node_at(l->kernel, operand)->type;
    view.varies = node_at(l->kernel, operand)->varies | VARIES_BY_DATA;
    view.count = 1;
    view.args[0] = operand;
    return node_make(l, view);
}

// A pick that repeats one column of each pair, from the thread's own registers.
static NodeId pair_node(Lowering *l, ValueId v, Window window) {
    const Value *pick = value_at(l, v);
    NodeId node = window_node(l, pick->args[0], window);
    if (!(node_at(l->kernel, node)->varies & VARIES_BY_COL))
        return node;
    Node view = {.width = window.width, .pair = repeated_column(l->program, pick)};
    return view_of(l, node_in_registers(l, node), view);
}

static NodeId indices_node(Lowering *l, const Value *value, Window window) {
    if (!value->distance)
        return (value->opcode == IR_ROWS) != window.transposed ? window_row_of(l, value, window)
                                                               : window_col(l, window);
    INVARIANT(l->arena, !window.transposed && !window.one_col && window.left % COL_BLOCK == 0);
    Node spaced = *node_at(l->kernel, node_col(l, window.width));
    spaced.distance = value->distance;
    return node_offset(l, node_make(l, spaced), spaced_column(&spaced, window.left));
}

static NodeId compute(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    switch (value->opcode) {
    case IR_CONSTANT:
        return leaf(l, NODE_CONSTANT, value);
    case IR_SIZE:
        return leaf(l, NODE_SIZE, value);
    case IR_SCALAR:
        return leaf(l, NODE_SCALAR, value);
    case IR_GRID:
        return leaf(l, NODE_GRID, value);
    case IR_STRIDE:
        return leaf(l, NODE_STRIDE, value);
    case IR_RUN:
        if (value->position == RUN_BEGIN)
            l->kernel->whole_trips = scalar_node(l, value->args[0]);
        return leaf(l, NODE_RUN, value);
    case IR_INDEX: {
        int from = scalar_node(l, l->program->loops.at[value->loop].from);
        return node_binary(l, FN_ADD, from, leaf(l, NODE_TRIP, value));
    }
    case IR_LOAD:
        return load_node(l, v, window);
    case IR_PICK:
        return l->info[v].layout.strips ? pair_node(l, v, window) : pick_node(l, v, window);
    case IR_ROW_SCAN:
        return scan_node(l, v, window);
    case IR_WARP_REDUCE:
        return warp_total_node(l, v, window);
    case IR_ARRIVE:
        return arrival_node(l, v);
    case IR_PREV:
    case IR_LAST:
        return carried_node(l, v, window);
    case IR_MMA:
        return l->kernel->chip->lower_mma(l, v, window);
    case IR_ROWS:
    case IR_COLS:
        return indices_node(l, value, window);
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        return reduce_node(l, v, window);
    default:
        return value_has(value, IS_VIEW) ? scalar_node(l, value->args[0]) : elementwise_node(l, v, window);
    }
}

static bool same_window(Window a, Window b) {
    return a.transposed == b.transposed && a.one_row == b.one_row && a.one_col == b.one_col &&
           a.top == b.top && a.left == b.left && a.width == b.width && a.subtile == b.subtile &&
           a.strip == b.strip;
}

static NodeId computed(Lowering *l, ValueId v, Window window) {
    VEC_EACH (memo, &l->info[v].computed)
        if (same_window(memo->window, window))
            return memo->node;
    Context outer = enter(l, v, window.subtile);
    NodeId node = compute(l, v, window);
    // A scalar line outside the innermost loop keeps its name in the generated file.
    const Value *value = value_at(l, v);
    if (!value->tile && value->named && l->context.region != kernel_body(l->kernel) &&
        node_at(l->kernel, node)->kind == NODE_APPLY &&
        node_is_recomputed(l->kernel, node_at(l->kernel, node)))
        node = node_copy(l, node, 0, 0, NULL);
    l->context = outer;
    VEC_PUSH(l->arena, &l->info[v].computed, (Memo){window, node});
    return node;
}

NodeId scalar_node(Lowering *l, ValueId value) {
    return computed(l, value, (Window){.one_row = true, .one_col = true});
}

// One sub-tile of a value that has a layout, as it is held: a partial sum stays partial.
NodeId partial_node(Lowering *l, ValueId value, int subtile) {
    return computed(l, value, subtile_window(l, value_at(l, value), l->info[value].layout, subtile));
}

NodeId subtile_node(Lowering *l, ValueId value, int subtile) {
    NodeId node = partial_node(l, value, subtile);
    if (!l->info[value].partial)
        return node;
    Context outer = enter(l, value, subtile);
    node = row_total(l, FN_ADD, node);
    l->context = outer;
    return node;
}

static bool stays_shared(const Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    RegionId body = kernel_body(l->kernel);
    bool widens = value->opcode == IR_APPLY && value->function == FN_CONVERT && value->type == TYPE_F32;
    return l->split->share_invariants && l->context.region == body && value_at(l, v)->region < body &&
           l->info[v].loaded && is_matrix(value) && !is_fetched_whole(l, v) && !widens;
}

// The sub-tile whose threads hold all that the window has of the value, at the same places; or NONE.
// Sub-tiles in different columns never share registers, or they could not run on different groups.
static int holding_subtile(const Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    RegisterLayout layout = l->info[v].layout;
    int rows = frame_rows(value, layout.transposed);
    int cols = frame_cols(value, layout.transposed);
    if (window.transposed != layout.transposed || (rows == 1 && value->opcode == IR_MMA))
        return NONE;
    if (rows == 1 ? window.subtile != window.strip : window.one_row)
        return NONE;
    for (int subtile = 0; subtile < subtile_count(l, value, layout); subtile++) {
        Window held = subtile_window(l, value, layout, subtile);
        if (held.top != window.top || held.strip != window.strip)
            continue;
        bool inside = max_of(window.left, 0) >= held.left &&
                      min_of(window.left + window.width, cols) <= held.left + held.width;
        return cols == 1 || (!window.one_col && window.left % COL_BLOCK == 0 && inside) ? subtile : NONE;
    }
    return NONE;
}

bool in_own_registers(const Lowering *l, ValueId value, Window window) {
    return !stays_shared(l, value) && value_residence(l, value) != PARKED &&
           (!l->info[value].layout.strips || holding_subtile(l, value, window) != NONE);
}

static NodeId register_view(Lowering *l, ValueId v, Window window) {
    int subtile = holding_subtile(l, v, window);
    NodeId node = subtile_node(l, v, subtile);
    Node held = *node_at(l->kernel, node);
    int left = window.left - subtile_window(l, value_at(l, v), l->info[v].layout, subtile).left;
    if (!(held.varies & VARIES_BY_COL) || (left == 0 && held.width == window.width))
        return node;
    if (is_tensor_read(&held) && left >= 0 && left + window.width <= held.width) {
        held.left = left;
        held.width = window.width;
        return node_make(l, held);
    }
    Context outer = enter(l, v, subtile);
    node = node_in_registers(l, node);
    l->context = outer;
    return view_of(l, node, (Node){.width = window.width, .left = left});
}

static bool joins_cols(const Value *value, Window window) {
    return (value->opcode == IR_HCAT) != window.transposed;
}

static int first_extent(const Lowering *l, const Value *value) {
    const Value *first = value_at(l, value->args[0]);
    return value->opcode == IR_HCAT ? first->cols : first->rows;
}

// Moves a window of `rows` by `cols` from a view to its operand, and gives that operand; or NONE where the
// window lies across a concatenation's seam.
ValueId view_step(const Lowering *l, ValueId v, Window *window, int rows, int cols) {
    const Value *value = value_at(l, v);
    if (value->opcode == IR_TRANSPOSE) {
        window->transposed = !window->transposed;
    } else if (value->opcode == IR_SLICE) {
        window->top += window->transposed ? value->left : value->top;
        window->left += window->transposed ? value->top : value->left;
    } else {
        int seam = first_extent(l, value);
        int *start = joins_cols(value, *window) ? &window->left : &window->top;
        if (*start >= seam) {
            *start -= seam;
            return value->args[1];
        }
        if (*start + (joins_cols(value, *window) ? cols : rows) > seam)
            return NONE;
    }
    return value->args[0];
}

static NodeId across_seam(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    Context outer = enter(l, v, window.subtile);
    Window second = window;
    *(joins_cols(value, window) ? &second.left : &second.top) -= first_extent(l, value);
    NodeId a = window_node(l, value->args[0], window);
    NodeId b = window_node(l, value->args[1], second);
    NodeId place = joins_cols(value, window) ? window_col(l, window) : window_row(l, window);
    int node = node_where(l, node_binary(l, FN_LESS, place, node_int(l, first_extent(l, value))), a, b);
    l->context = outer;
    return node;
}

static NodeId view_node(Lowering *l, ValueId v, Window window) {
    VEC_EACH (memo, &l->info[v].computed)
        if (same_window(memo->window, window))
            return memo->node;
    Window moved = window;
    ValueId operand = view_step(l, v, &moved, window.one_row ? 1 : l->kernel->subtile_rows,
                                window.one_col ? 1 : window.width);
    if (operand != NONE)
        return window_node(l, operand, moved);
    NodeId node = across_seam(l, v, window);
    VEC_PUSH(l->arena, &l->info[v].computed, (Memo){window, node});
    return node;
}

NodeId window_node(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    if (!value->tile)
        return scalar_node(l, v);
    window = window_clipped(value, window);
    if (l->info[v].joins_loads)
        return fetched_window(l, v, window, 0);
    if (value_has(value, IS_VIEW))
        return view_node(l, v, window);
    if (!in_own_registers(l, v, window))
        return shared_window(l, v, window);
    return l->info[v].layout.strips ? register_view(l, v, window) : computed(l, v, window);
}
