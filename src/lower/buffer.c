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

int buffer_add(Lowering *l, int v, const char *name, Type type, int rows, int cols, bool plain) {
    const Value *value = value_at(l, v);
    VEC_PUSH(l->arena, &l->extents, (Extent){rows, cols, rows, cols, MAX_PITCH, plain});
    return VEC_PUSH(l->arena, &l->kernel->buffers,
                    (Buffer){.name = unique_name(l, name),
                             .place = value->place,
                             .region = l->facts[v].region,
                             .layout.type = type,
                             .ring = NONE,
                             .site = NONE});
}

// A window's indices are constants, or a row or a column plus one. This is the least that one can be.
static int first_index(const Lowering *l, int index) {
    const Node *node = node_at(l->kernel, index);
    if (node->kind != NODE_APPLY)
        return node->constant.i;
    return node_at(l->kernel, node->args[1])->constant.i * (node->function == FN_SUB ? -1 : 1);
}

// Keeps a window's padding inside the buffer.
static int clamped(Lowering *l, int index, int extent) {
    const Node *node = node_at(l->kernel, index);
    int low = first_index(l, index);
    int high = low +
               (node->varies & VARIES_BY_ROW ? l->kernel->part_rows
                : node->varies               ? node->width
                                             : 1) -
               1;
    if (low < 0)
        index = node_binary(l, FN_MAX, index, node_int(l, 0));
    return high >= extent ? node_binary(l, FN_MIN, index, node_int(l, extent - 1)) : index;
}

// ldmatrix reads rows of eight 16-bit elements, for sixteen columns of the window at a time.
static Reading widest_reading(const Lowering *l, const Node *read, bool whole_rows, bool whole_cols) {
    bool by_col = node_at(l->kernel, read->args[1])->varies == VARIES_BY_COL;
    if (whole_rows && whole_cols && type_bits(read->type) == 16 &&
        (read->varies & VARIES_BOTH) == VARIES_BOTH && !read->distance &&
        read->width % (2 * COL_BLOCK) == 0 && read->left % (by_col ? 2 * COL_BLOCK : COL_BLOCK) == 0)
        return by_col ? READING_MATRIX : READING_TRANSPOSED;
    if (whole_rows && node_at(l->kernel, read->args[0])->varies == VARIES_BY_COL &&
        read->top % COL_BLOCK == 0 && type_bits(l->kernel->buffers.at[read->ref].layout.type) >= 8)
        return READING_DOWN;
    return whole_cols && by_col && read->left % COL_BLOCK == 0 ? READING_PAIRS : READING_SINGLE;
}

int buffer_read(Lowering *l, int buffer, int row, int col, int distance) {
    int kept_row = clamped(l, row, l->extents.at[buffer].rows),
        kept_col = clamped(l, col, l->extents.at[buffer].cols);
    const Node *a = node_at(l->kernel, row), *b = node_at(l->kernel, col);
    Type type = l->kernel->buffers.at[buffer].layout.type;
    Node read = {.kind = NODE_READ,
                 .type = type_is_float(type) ? type : TYPE_I32,
                 .varies = a->varies | b->varies | VARIES_BY_DATA,
                 .width = a->width + b->width,
                 .ref = buffer,
                 .distance = distance,
                 .top = first_index(l, row),
                 .left = first_index(l, col),
                 .count = 2,
                 .args = {kept_row, kept_col}};
    read.reading = widest_reading(l, &read, kept_row == row, kept_col == col);
    return node_make(l, read);
}

void buffer_write(Lowering *l, int buffer, int node, int row, int col, int when, int width) {
    int share = node_make(l, (Node){.kind = NODE_SHARE,
                                    .varies = VARIES_BOTH | VARIES_BY_DATA,
                                    .width = width,
                                    .ref = buffer,
                                    .count = 4,
                                    .args = {node, row, col, when},
                                    .suffix = "share"});
    VEC_PUSH(l->arena, &l->effects, share);
}

static int written_part(Lowering *l, int v, Home home, int part) {
    Home own = l->facts[v].home;
    if (!value_has(value_at(l, v), IS_VIEW) && own.col_parts == home.col_parts &&
        own.transposed == home.transposed)
        return part_node(l, v, part);
    return window_node(l, v, part_window(l, value_at(l, v), home, part));
}

// The value, or its transpose, with its rows padded to whole sub-tiles.
int shared_matrix(Lowering *l, int v, bool transposed) {
    if (l->facts[v].shared[true][transposed] != NONE)
        return l->facts[v].shared[true][transposed];
    const Value *value = value_at(l, v);
    Home home = l->facts[v].home;
    if (!home.col_parts || !is_matrix(value) ||
        (home.transposed != transposed && frame_rows(value, transposed) % l->kernel->part_rows))
        home = default_home(l, value, transposed);
    bool flips = home.transposed != transposed;
    int parts = part_count(l, value, home);
    Window last = part_window(l, value, home, parts - 1);
    int down = last.top + l->kernel->part_rows, across = last.left + last.width;
    int buffer =
        buffer_add(l, v, value->name, value->type, flips ? across : down, flips ? down : across, false);
    l->facts[v].shared[true][transposed] = buffer;
    for (int part = 0; part < parts; part++) {
        Window window = part_window(l, value, home, part);
        Context outer = enter(l, v, part);
        int node = written_part(l, v, home, part);
        int row = node_row_from(l, window.top);
        int col = node_offset(l, node_col(l, window.width), window.left);
        buffer_write(l, buffer, node, flips ? col : row, flips ? row : col, node_int(l, 1), window.width);
        Node *share = &l->kernel->nodes.at[l->kernel->nodes.count - 1];
        share->whole_rows = !flips;
        share->top = window.top;
        share->left = window.left;
        l->context = outer;
    }
    return buffer;
}

// A row or a column, as one line. Of the threads that hold an element, the first writes it.
static int shared_vector(Lowering *l, int v) {
    if (l->facts[v].shared[false][false] != NONE)
        return l->facts[v].shared[false][false];
    const Value *value = value_at(l, v);
    Home home = l->facts[v].home;
    int parts = part_count(l, value, home);
    Window last = part_window(l, value, home, parts - 1);
    int length = last.one_col ? last.top + l->kernel->part_rows : last.left + last.width;
    int buffer = buffer_add(l, v, value->name, value->type, 1, length, true);
    l->facts[v].shared[false][false] = buffer;
    for (int part = 0; part < parts; part++) {
        Window window = part_window(l, value, home, part);
        if (window.one_col && window.col_part)
            continue;
        Context outer = enter(l, v, part);
        int node = part_node(l, v, part), row = node_row(l), col = node_col(l, window.width);
        int place = window.one_col ? node_row_from(l, window.top) : node_offset(l, col, window.left);
        int first = node_binary(l, FN_EQUAL, window.one_col ? col : row, node_int(l, 0));
        buffer_write(l, buffer, node, node_int(l, 0), place, first, window.width);
        l->context = outer;
    }
    return buffer;
}

int shared_window(Lowering *l, int v, Window window) {
    const Value *value = value_at(l, v);
    int row = window_row(l, window), col = window_col(l, window);
    if (!is_matrix(value)) {
        int buffer = shared_vector(l, v);
        return buffer_read(l, buffer, node_int(l, 0), frame_cols(value, window.transposed) == 1 ? row : col,
                           0);
    }
    bool transposed = l->facts[v].home.transposed, flips = transposed != window.transposed;
    int buffer = shared_matrix(l, v, transposed);
    return buffer_read(l, buffer, flips ? col : row, flips ? row : col, 0);
}

void settle_layouts(Lowering *l) {
    for (int b = 0; b < l->extents.count; b++) {
        const Extent *extent = &l->extents.at[b];
        SharedLayout *layout = &l->kernel->buffers.at[b].layout;
        *layout = extent->plain ? layout_plain(layout->type, extent->rows, extent->cols)
                                : layout_swizzled(layout->type, extent->needed_rows, extent->needed_cols,
                                                  extent->pitch_limit);
    }
}
