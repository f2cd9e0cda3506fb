// Assigns register layouts: how each tile is cut into sub-tiles. An MMA's result gets the split's layout, and
// other values inherit theirs from their operands. Any assignment is correct, since a reader that wants
// another layout gets the value through shared memory.
//
// Needs: each value's ValueInfo.
// Leaves: the layout of each value and carry, and which row sums stay as each thread's partial sum.
#include "base/tunables.h"
#include "lower/lowering.h"

// A cut between columns falls on a whole K step of an MMA that reads the pieces.
enum { CUT_COLS = 16 };

// An MMA of 128 rows, or of integers, gives a multiple of 16 columns.
static int padded_width(const Lowering *l, int cols) {
    if (cols <= COL_BLOCK || cols % CUT_COLS == 0)
        return (int)round_up(cols, COL_BLOCK);
    bool is_coarse = l->split->tall;
    VEC_EACH (value, &l->program->values)
        is_coarse |= value->opcode == IR_MMA && value->type == TYPE_I32;
    return (int)round_up(cols, is_coarse ? CUT_COLS : COL_BLOCK);
}

static int subtile_width(const Lowering *l, int cols, int across) {
    return (int)(across == 1 ? padded_width(l, cols) : round_up(ceil_div(cols, across), CUT_COLS));
}

static int strip_count(const Lowering *l, const Value *value, RegisterLayout layout) {
    int cols = frame_cols(value, layout.transposed);
    return cols == 1 ? layout.strips : (int)ceil_div(cols, subtile_width(l, cols, layout.strips));
}

int subtile_count(const Lowering *l, const Value *value, RegisterLayout layout) {
    return (int)ceil_div(frame_rows(value, layout.transposed), l->kernel->subtile_rows) *
           strip_count(l, value, layout);
}

Window subtile_window(const Lowering *l, const Value *value, RegisterLayout layout, int subtile) {
    int cols = frame_cols(value, layout.transposed);
    int across = strip_count(l, value, layout);
    int width = subtile_width(l, cols, layout.strips);
    int left = subtile % across * width;
    return window_clipped(value, (Window){.transposed = layout.transposed,
                                          .top = subtile / across * l->kernel->subtile_rows,
                                          .left = left,
                                          .width = (int)min_of(width, padded_width(l, cols - left)),
                                          .subtile = subtile,
                                          .strip = subtile % across});
}

static RegisterLayout narrow_enough(const Lowering *l, const Value *value, RegisterLayout layout) {
    if (layout.strips)
        layout.strips =
            (int)max_of(layout.strips, ceil_div(frame_cols(value, layout.transposed), l->split->max_cols));
    return layout;
}

RegisterLayout default_layout(const Lowering *l, const Value *value, bool transposed) {
    int row_subtiles = (int)ceil_div(frame_rows(value, transposed), l->kernel->subtile_rows);
    int across = (int)min_of(l->split->strips / row_subtiles, frame_cols(value, transposed) / CUT_COLS);
    return narrow_enough(l, value,
                         (RegisterLayout){transposed, is_matrix(value) ? (int)max_of(across, 1) : 1});
}

// An earlier trip's load is still in its ring, and needs no registers.
bool prev_reads_ring(const Lowering *l, const Value *value) {
    if (value->opcode != IR_PREV || !value->tile)
        return false;
    const Carry *carry = &l->program->carries.at[value->carry];
    return carry->loop == l->kernel->loop && value_at(l, carry->value)->opcode == IR_LOAD &&
           !l->info[carry->value].direct && !loads_in_place(l->program, value_at(l, carry->value)) &&
           value_at(l, carry->value)->region == kernel_body(l->kernel);
}

// Whether it is a vector along its layout's columns. All of a sub-tile's rows hold a copy, so each thread has
// a quarter of it. Arithmetic costs less wherever it is wanted, and there needs only this vector from shared
// memory.
static bool is_single_row(const Lowering *l, ValueId v) {
    bool transposed = l->info[v].layout.transposed;
    return frame_rows(value_at(l, v), transposed) == 1 && frame_cols(value_at(l, v), transposed) > 1;
}

// The layout of the operand with the most elements, which would cost the most to move.
static RegisterLayout inherited(const Lowering *l, const Value *value) {
    RegisterLayout layout = {0};
    int most = 0;
    ValueId operands[MAX_OPERANDS];
    int count = value_operands(l->program, value, operands);
    for (int i = 0; i < count; i++) {
        const Value *operand = value_at(l, operands[i]);
        if (value->opcode == IR_APPLY && is_single_row(l, operands[i]))
            continue;
        if (l->info[operands[i]].layout.strips && operand->rows * operand->cols > most) {
            most = operand->rows * operand->cols;
            layout = l->info[operands[i]].layout;
        }
    }
    return layout;
}

static void place_reduction(const Lowering *l, const Value *value, ValueInfo *info) {
    bool by_cols = value->opcode == IR_COL_REDUCE;
    info->source = inherited(l, value);
    info->replicated = !info->source.strips && value->rows * value->cols == 1 &&
                       frame_cols(value_at(l, value->args[0]), by_cols) <= MOST_REPLICATED_COLS;
    if (!info->source.strips)
        info->source = default_layout(l, value_at(l, value->args[0]), by_cols);
    if (frame_cols(value_at(l, value->args[0]), info->source.transposed) == 1)
        info->source.strips = 1;
    // A reduction down the rows of a window goes through shared memory, where anyone can finish it.
    info->layout =
        info->source.transposed == by_cols && !info->replicated ? info->source : (RegisterLayout){0};
}

static void place_store(const Lowering *l, const Value *value, ValueInfo *info) {
    info->source = narrow_enough(l, value, inherited(l, value));
    if (!info->source.strips)
        info->source = default_layout(l, value, false);
    if (frame_cols(value, info->source.transposed) == 1)
        info->source.strips = 1;
}

static void place(Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    ValueInfo *info = &l->info[v];
    switch (value->opcode) {
    case IR_STORE:
    case IR_ADD_TO:
        place_store(l, value, info);
        break;
    case IR_MMA:
        info->layout = default_layout(l, value, false);
        break;
    case IR_LOAD:
        info->layout = info->direct ? narrow_enough(l, value, inherited(l, value)) : (RegisterLayout){0};
        break;
    case IR_PICK: // with no layout it is read from shared memory, wherever it is wanted
        if (repeated_column(l->program, value) != EACH_COLUMN && !l->info[value->args[0]].layout.transposed)
            info->layout = narrow_enough(l, value, l->info[value->args[0]].layout);
        break;
    case IR_ROW_SCAN:
        info->layout = (RegisterLayout){false, 1};
        break;
    case IR_PREV:
    case IR_LAST:
        info->layout = prev_reads_ring(l, value) ? (RegisterLayout){0} : l->carries[value->carry].layout;
        break;
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        place_reduction(l, value, info);
        break;
    default:
        info->layout = inherited(l, value);
        info->layout.transposed ^= value->opcode == IR_TRANSPOSE && info->layout.strips;
        info->layout = narrow_enough(l, value, info->layout);
    }
}

// Gives each carry the layout of its next value. If none has one yet, the first gets the default layout. A
// single element needs none, since each sub-tile that wants it can carry a copy.
static bool place_carries(Lowering *l) {
    bool placed = false;
    CarryId unassigned = NONE;
    for (CarryId c = l->program->carries.count; c-- > 0;) {
        ValueId value = l->program->carries.at[c].value;
        if (l->carries[c].layout.strips || !value_at(l, value)->tile)
            continue;
        l->carries[c].layout = l->info[value].layout;
        if (l->info[value].layout.strips)
            placed = true;
        else if (value_at(l, value)->rows * value_at(l, value)->cols > 1)
            unassigned = c;
    }
    if (!placed && unassigned != NONE)
        l->carries[unassigned].layout =
            default_layout(l, value_at(l, l->program->carries.at[unassigned].value), false);
    return placed || unassigned != NONE;
}

static bool same_layout(RegisterLayout a, RegisterLayout b) {
    return a.transposed == b.transposed && a.strips == b.strips;
}

static bool is_partial_operand(const Lowering *l, ValueId v, int which) {
    const Value *value = value_at(l, v);
    const Value *operand = value_at(l, value->args[which]);
    const ValueInfo *info = &l->info[value->args[which]];
    return info->partial && operand->rows == value->rows && operand->cols == value->cols &&
           same_layout(info->layout, l->info[v].layout);
}

// A row's sum can stay spread over its four threads through sums of such sums, and through scaling.
static bool is_partial(const Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    switch (value->opcode) {
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        return value->function == FN_ADD && l->info[v].layout.strips == 1 &&
               frame_cols(value_at(l, value->args[0]), l->info[v].layout.transposed) > 1;
    case IR_PREV:
    case IR_LAST:
        return l->carries[value->carry].partial;
    case IR_APPLY:
        if (value->function == FN_ADD)
            return is_partial_operand(l, v, 0) && is_partial_operand(l, v, 1);
        if (value->function != FN_MUL || l->info[value->args[0]].partial == l->info[value->args[1]].partial)
            return false;
        return is_partial_operand(l, v, l->info[value->args[1]].partial);
    default:
        return false;
    }
}

// Every carried vector of f32, and every other that starts at 0, is taken to be partial, until its value
// shows that it is not.
static void find_partial_sums(Lowering *l) {
    const Program *program = l->program;
    for (CarryId c = 0; c < program->carries.count; c++) {
        const Value *init = value_at(l, program->carries.at[c].init);
        RegisterLayout layout = l->carries[c].layout;
        bool divides = init->type == TYPE_F32 || (init->opcode == IR_CONSTANT && init->constant.i == 0);
        l->carries[c].partial = divides && layout.strips == 1 &&
                                frame_cols(value_at(l, program->carries.at[c].value), layout.transposed) == 1;
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (ValueId v = 0; v < program->values.count; v++)
            l->info[v].partial = value_at(l, v)->tile && is_partial(l, v);
        for (CarryId c = 0; c < program->carries.count; c++) {
            const ValueInfo *info = &l->info[program->carries.at[c].value];
            if (l->carries[c].partial &&
                !(info->partial && same_layout(info->layout, l->carries[c].layout))) {
                l->carries[c].partial = false;
                changed = true;
            }
        }
    }
}

void assign_layouts(Lowering *l) {
    do {
        for (ValueId v = 0; v < l->program->values.count; v++) {
            const Value *value = value_at(l, v);
            if (value->tile || value_has(value, WRITES_MEMORY))
                place(l, v);
        }
    } while (place_carries(l));
    find_partial_sums(l);
}
