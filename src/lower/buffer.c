// Tiles in shared memory. A value that is wanted in another window than its own is written there once, by
// all its sub-tiles, and read from there by anyone.
#include "lower/lowering.h"

#include <string.h>

static const char *unique_name(const Lowering *l, const char *stem) {
    const char *name = stem;
    for (int b = 0, n = 1; b < l->kernel->buffers.count; b++) {
        if (!strcmp(l->kernel->buffers.at[b].name, name)) {
            name = arena_printf(l->arena, "%s.v%d", stem, ++n);
            b = -1;
        }
    }
    return name;
}

BufferId buffer_add(Lowering *l, ValueId v, const char *name, Type type, int rows, int cols, bool plain) {
    VEC_PUSH(l->arena, &l->extents, (BufferExtent){rows, cols, rows, cols, MAX_PITCH, plain, {0}});
    return VEC_PUSH(l->arena, &l->kernel->buffers,
                    (Buffer){.name = unique_name(l, name),
                             .value = v,
                             .region = value_at(l, v)->region,
                             .layout.type = type,
                             .graph_ring = NONE,
                             .allocation = NONE});
}

// Its rows repeat, so a window's padding lies inside it. ldmatrix does not follow that within a warp of 32
// rows.
void fold_buffer(Lowering *l, BufferId buffer, Fold fold) {
    BufferExtent *extent = &l->extents.at[buffer];
    extent->fold = fold;
    if (warp_rows(l->kernel) == WARP_ROWS)
        extent->rows = (int)round_up(extent->rows, l->kernel->subtile_rows);
}

// An index is a constant, or a row or a column plus a constant. This gives that constant.
static int first_index(const Lowering *l, NodeId index) {
    const Node *node = node_at(l->kernel, index);
    if (node->kind != NODE_APPLY)
        return node->constant.i;
    return node_at(l->kernel, node->args[1])->constant.i * (node->function == FN_SUB ? -1 : 1);
}

// Keeps a window's padding inside the buffer.
static NodeId clamped(Lowering *l, NodeId index, int extent) {
    const Node *node = node_at(l->kernel, index);
    int low = first_index(l, index);
    int count = node->varies ? node->width : 1;
    if (node->varies & VARIES_BY_ROW)
        count = l->kernel->subtile_rows;
    int high = low + count - 1;
    if (low < 0)
        index = node_binary(l, FN_MAX, index, node_int(l, 0));
    return high >= extent ? node_binary(l, FN_MIN, index, node_int(l, extent - 1)) : index;
}

// ldmatrix reads rows of eight 16-bit elements, for sixteen columns of the window at a time.
static ReadMode widest_mode(const Lowering *l, const Node *read, bool whole_rows, bool whole_cols) {
    bool by_col = node_at(l->kernel, read->args[1])->varies == VARIES_BY_COL;
    if (whole_rows && whole_cols && type_bits(read->type) == 16 &&
        (read->varies & VARIES_BOTH) == VARIES_BOTH && !read->distance &&
        read->width % (2 * COL_BLOCK) == 0 && read->left % (by_col ? 2 * COL_BLOCK : COL_BLOCK) == 0)
        return by_col ? READ_MATRIX : READ_TRANSPOSED;
    if (whole_rows && node_at(l->kernel, read->args[0])->varies == VARIES_BY_COL &&
        read->top % COL_BLOCK == 0 && type_bits(l->kernel->buffers.at[read->buffer].layout.type) >= 8)
        return READ_DOWN;
    return whole_cols && by_col && read->left % COL_BLOCK == 0 ? READ_PAIRS : READ_SINGLE;
}

NodeId buffer_read(Lowering *l, BufferId buffer, NodeId row, NodeId col, int distance) {
    NodeId kept_row = clamped(l, row, l->extents.at[buffer].rows);
    NodeId kept_col = clamped(l, col, l->extents.at[buffer].cols);
    const Node *a = node_at(l->kernel, row);
    const Node *b = node_at(l->kernel, col);
    Type type = l->kernel->buffers.at[buffer].layout.type;
    Node read = {.kind = NODE_READ,
                 .type = type_is_float(type) ? type : TYPE_I32,
                 .varies = a->varies | b->varies | VARIES_BY_DATA,
                 .width = a->width + b->width,
                 .buffer = buffer,
                 .distance = distance,
                 .top = first_index(l, row),
                 .left = first_index(l, col),
                 .count = 2,
                 .args = {kept_row, kept_col}};
    read.mode = widest_mode(l, &read, kept_row == row, kept_col == col);
    return node_make(l, read);
}

void buffer_write(Lowering *l, BufferId buffer, NodeId node, NodeId row, NodeId col, NodeId when, int width) {
    NodeId share = node_make(l, (Node){.kind = NODE_SHARE,
                                       .varies = DATA_TILE,
                                       .width = width,
                                       .buffer = buffer,
                                       .count = 4,
                                       .args = {node, row, col, when},
                                       .suffix = "share"});
    VEC_PUSH(l->arena, &l->effects, share);
}

static NodeId written_subtile(Lowering *l, ValueId v, RegisterLayout layout, int subtile) {
    RegisterLayout own = l->info[v].layout;
    if (!value_has(value_at(l, v), IS_VIEW) && own.strips == layout.strips &&
        own.transposed == layout.transposed)
        return subtile_node(l, v, subtile);
    return window_node(l, v, subtile_window(l, value_at(l, v), layout, subtile));
}

// Threads cannot write half a byte. A bf16 holds any 4-bit float.
static Type written_type(const Value *value) {
    return type_bits(value->type) < 8 ? TYPE_BF16 : value->type;
}

// The value, or its transpose, with its rows padded to whole sub-tiles.
static BufferId write_matrix(Lowering *l, ValueId v, bool transposed) {
    const Value *value = value_at(l, v);
    RegisterLayout layout = l->info[v].layout;
    if (!layout.strips || !is_matrix(value) ||
        (layout.transposed != transposed && frame_rows(value, transposed) % l->kernel->subtile_rows))
        layout = default_layout(l, value, transposed);
    bool flips = layout.transposed != transposed;
    int subtiles = subtile_count(l, value, layout);
    Window last = subtile_window(l, value, layout, subtiles - 1);
    int down = last.top + l->kernel->subtile_rows;
    int across = last.left + last.width;
    BufferId buffer = buffer_add(l, v, value->name, written_type(value), flips ? across : down,
                                 flips ? down : across, false);
    for (int subtile = 0; subtile < subtiles; subtile++) {
        Window window = subtile_window(l, value, layout, subtile);
        Context outer = enter(l, v, subtile);
        NodeId node = written_subtile(l, v, layout, subtile);
        NodeId row = node_row_from(l, window.top);
        NodeId col = node_offset(l, node_col(l, window.width), window.left);
        buffer_write(l, buffer, node, flips ? col : row, flips ? row : col, node_int(l, 1), window.width);
        Node *share = &l->kernel->nodes.at[l->kernel->nodes.count - 1];
        share->as_it_lies = !flips;
        share->top = window.top;
        share->left = window.left;
        l->context = outer;
    }
    return buffer;
}

BufferId shared_matrix(Lowering *l, ValueId v, bool transposed) {
    if (l->info[v].shared[true][transposed] == NONE)
        l->info[v].shared[true][transposed] = write_matrix(l, v, transposed);
    return l->info[v].shared[true][transposed];
}

BufferId permuted_transpose(Lowering *l, ValueId load) {
    if (l->info[load].permuted == NONE) {
        l->info[load].permuted = write_matrix(l, load, true);
        l->kernel->buffers.at[l->info[load].permuted].permuted = true;
    }
    return l->info[load].permuted;
}

// A row or a column, as one line. Of the threads that hold an element, the first writes it.
static BufferId shared_vector(Lowering *l, ValueId v) {
    if (l->info[v].shared[false][false] != NONE)
        return l->info[v].shared[false][false];
    const Value *value = value_at(l, v);
    RegisterLayout layout = l->info[v].layout;
    int subtiles = subtile_count(l, value, layout);
    Window last = subtile_window(l, value, layout, subtiles - 1);
    int length = last.one_col ? last.top + l->kernel->subtile_rows : last.left + last.width;
    BufferId buffer = buffer_add(l, v, value->name, written_type(value), 1, length, true);
    l->info[v].shared[false][false] = buffer;
    for (int subtile = 0; subtile < subtiles; subtile++) {
        Window window = subtile_window(l, value, layout, subtile);
        if (window.one_col && window.strip)
            continue;
        Context outer = enter(l, v, subtile);
        NodeId node = subtile_node(l, v, subtile);
        NodeId row = node_row(l);
        NodeId col = node_col(l, window.width);
        NodeId place = window.one_col ? node_row_from(l, window.top) : node_offset(l, col, window.left);
        NodeId first = node_binary(l, FN_EQUAL, window.one_col ? col : row, node_int(l, 0));
        buffer_write(l, buffer, node, node_int(l, 0), place, first, window.width);
        l->context = outer;
    }
    return buffer;
}

NodeId shared_window(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    NodeId row = window_row(l, window);
    NodeId col = window_col(l, window);
    if (!is_matrix(value)) {
        BufferId buffer = shared_vector(l, v);
        return buffer_read(l, buffer, node_int(l, 0), frame_cols(value, window.transposed) == 1 ? row : col,
                           0);
    }
    bool transposed = l->info[v].layout.transposed;
    bool flips = transposed != window.transposed;
    BufferId buffer = shared_matrix(l, v, transposed);
    return buffer_read(l, buffer, flips ? col : row, flips ? row : col, 0);
}

void settle_layouts(Lowering *l) {
    for (BufferId b = 0; b < l->extents.count; b++) {
        const BufferExtent *extent = &l->extents.at[b];
        SharedLayout *layout = &l->kernel->buffers.at[b].layout;
        if (extent->fold.lines)
            *layout =
                layout_folded(layout->type, extent->fold.lines, extent->fold.rows, extent->cols, FOLD_COLS);
        else if (extent->plain)
            *layout = layout_plain(layout->type, extent->rows, extent->cols);
        else
            *layout =
                layout_swizzled(layout->type, extent->needed_rows, extent->needed_cols, extent->pitch_limit);
    }
}
