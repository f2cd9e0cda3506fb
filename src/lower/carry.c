// Loop-carried values. Each sub-tile of one is a phi, which is made when a `prev` or a `last` first reads it.
//
// Needs: layouts.
// Leaves: after fill_phis, each phi has its init and its next value.
#include "lower/lowering.h"

static int phi_varies(const Value *value, Window window) {
    if (!value->tile)
        return 0;
    return VARIES_BY_DATA | (window.one_row ? 0 : VARIES_BY_ROW) | (window.one_col ? 0 : VARIES_BY_COL);
}

static PhiId phi_of(Lowering *l, CarryId carry, int subtile) {
    Ints *phis = &l->carries[carry].phis;
    while (phis->count <= subtile)
        VEC_PUSH(l->arena, phis, NONE);
    if (phis->at[subtile] == NONE)
        phis->at[subtile] =
            VEC_PUSH(l->arena, &l->kernel->phis, (Phi){l->program->carries.at[carry].loop, NONE, NONE});
    return phis->at[subtile];
}

static NodeId earlier_load(Lowering *l, const Value *value, Window window) {
    const Carry *carry = &l->program->carries.at[value->carry];
    NodeId trip = node_make(l, (Node){.kind = NODE_TRIP, .type = TYPE_I32, .loop = carry->loop});
    NodeId exists = node_binary(l, FN_GREATER_EQUAL, trip, node_int(l, value->distance));
    NodeId loaded = fetched_window(l, carry->value, window, value->distance);
    return node_where(l, exists, loaded, window_node(l, carry->init, window));
}

NodeId carried_node(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    if (prev_reads_ring(l, value))
        return earlier_load(l, value, window);
    NodeId kept = l->kernel->chip->lower_carried ? l->kernel->chip->lower_carried(l, v, window) : NONE;
    if (kept != NONE)
        return kept;
    return node_make(l, (Node){.kind = value->opcode == IR_PREV ? NODE_PREV : NODE_LAST,
                               .type = value->type,
                               .varies = phi_varies(value, window),
                               .width = window.width,
                               .phi = phi_of(l, value->carry, window.subtile),
                               .distance = value->opcode == IR_PREV ? value->distance : 0});
}

static void fill_phi(Lowering *l, CarryId c, int subtile) {
    const Carry *carry = &l->program->carries.at[c];
    const Value *value = value_at(l, carry->value);
    Window window = {.one_row = true, .one_col = true, .width = COL_BLOCK, .subtile = subtile};
    if (l->carries[c].layout.strips)
        window = subtile_window(l, value, l->carries[c].layout, subtile);
    int varies = phi_varies(value, window);

    // The phi is written in every trip, even if its value was hoisted out of the loop.
    Context outer = enter(l, carry->value, subtile);
    const Loop *loop = loop_at(l->program, carry->loop);
    if (!loop_contains(loop, l->context.region))
        l->context.region = loop->first;
    NodeId node =
        l->carries[c].partial ? partial_node(l, carry->value, subtile) : window_node(l, carry->value, window);
    NodeId written = node_copy(l, node, varies, window.width, NULL);

    l->context.region = loop->before;
    NodeId first = window_node(l, carry->init, window);
    if (l->carries[c].partial &&
        !node_is_zero(node_at(l->kernel, first))) // each of a row's threads has a share
        first = node_binary(l, FN_MUL, first, node_float(l, 1.0F / (float)l->kernel->row_threads));
    NodeId init = node_copy(l, first, varies, window.width, "init");
    l->context = outer;
    l->kernel->phis.at[l->carries[c].phis.at[subtile]] = (Phi){carry->loop, written, init};
}

// A phi's value may read other phis, which are then filled in their turn.
void fill_phis(Lowering *l) {
    for (bool filled = true; filled;) {
        filled = false;
        for (CarryId c = 0; c < l->program->carries.count; c++) {
            for (int subtile = 0; subtile < l->carries[c].phis.count; subtile++) {
                PhiId phi = l->carries[c].phis.at[subtile];
                if (phi != NONE && l->kernel->phis.at[phi].value == NONE) {
                    fill_phi(l, c, subtile);
                    filled = true;
                }
            }
        }
    }
}
