// Names that outlive their trip. Each sub-tile of one is a cell.
#include "lower/lowering.h"

static int cell_varies(const Value *value, Window window) {
    if (!value->tile)
        return 0;
    return VARIES_BY_DATA | (window.one_row ? 0 : VARIES_BY_ROW) | (window.one_col ? 0 : VARIES_BY_COL);
}

static int cell_of(Lowering *l, int carry, int part) {
    Ints *cells = &l->carries[carry].cells;
    while (cells->count <= part)
        VEC_PUSH(l->arena, cells, NONE);
    if (cells->at[part] == NONE)
        cells->at[part] =
            VEC_PUSH(l->arena, &l->kernel->cells, (Cell){l->program->carries.at[carry].loop, NONE, NONE});
    return cells->at[part];
}

static int earlier_load(Lowering *l, const Value *value, Window window) {
    const Carry *carry = &l->program->carries.at[value->ref];
    int trip = node_make(l, (Node){.kind = NODE_TRIP, .type = TYPE_I32, .ref = carry->loop});
    int exists = node_binary(l, FN_GREATER_EQUAL, trip, node_int(l, value->distance));
    int loaded = fetched_window(l, carry->value, window, value->distance);
    return node_where(l, exists, loaded, window_node(l, carry->init, window));
}

int carried_node(Lowering *l, int v, Window window) {
    const Value *value = value_at(l, v);
    if (prev_reads_ring(l, value))
        return earlier_load(l, value, window);
    NodeId kept = l->kernel->chip->lower_carried ? l->kernel->chip->lower_carried(l, v, window) : NONE;
    if (kept != NONE)
        return kept;
    return node_make(l, (Node){.kind = value->opcode == IR_PREV ? NODE_PREV : NODE_LAST,
                               .type = value->type,
                               .varies = cell_varies(value, window),
                               .width = window.width,
                               .ref = cell_of(l, value->ref, window.part),
                               .distance = value->opcode == IR_PREV ? value->distance : 0});
}

static void fill_cell(Lowering *l, int c, int part) {
    const Carry *carry = &l->program->carries.at[c];
    const Value *value = value_at(l, carry->value);
    Window window = value->tile ? part_window(l, value, l->carries[c].home, part) : (Window){0};
    int varies = cell_varies(value, window);

    // The cell is written in every trip, even if its value was hoisted out of the loop.
    Context outer = enter(l, carry->value, part);
    const Loop *loop = loop_at(l->program, carry->loop);
    if (!loop_contains(loop, l->context.region))
        l->context.region = loop->first;
    int node =
        l->carries[c].partial ? partial_node(l, carry->value, part) : window_node(l, carry->value, window);
    int written = node_copy(l, node, varies, window.width, NULL);

    l->context.region = loop->before;
    int init = node_copy(l, window_node(l, carry->init, window), varies, window.width, "init");
    l->context = outer;
    l->kernel->cells.at[l->carries[c].cells.at[part]] = (Cell){carry->loop, written, init};
}

// A cell's value may read other cells, which are then filled in their turn.
void fill_cells(Lowering *l) {
    for (bool filled = true; filled;) {
        filled = false;
        for (int c = 0; c < l->program->carries.count; c++) {
            for (int part = 0; part < l->carries[c].cells.count; part++) {
                int cell = l->carries[c].cells.at[part];
                if (cell != NONE && l->kernel->cells.at[cell].value == NONE) {
                    fill_cell(l, c, part);
                    filled = true;
                }
            }
        }
    }
}
