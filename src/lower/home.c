// Gives each value a home. Homes start at the MMAs and flow forward; any choice is correct, since a reader
// that wants another window gets it through shared memory.
#include "lower/lowering.h"

// A cut between columns falls on a whole K step of an MMA that reads the pieces.
enum { CUT_COLS = 16 };

// An MMA of 128 rows gives a multiple of 16 columns.
static int padded_width(const Lowering *l, int cols) {
    return (int)round_up(cols, l->split->tall && cols > COL_BLOCK ? CUT_COLS : COL_BLOCK);
}

static int part_width(const Lowering *l, int cols, int col_parts) {
    return (int)(col_parts == 1 ? padded_width(l, cols) : round_up(ceil_div(cols, col_parts), CUT_COLS));
}

static int col_part_count(const Lowering *l, const Value *value, Home home) {
    int cols = frame_cols(value, home.transposed);
    return cols == 1 ? home.col_parts : (int)ceil_div(cols, part_width(l, cols, home.col_parts));
}

int part_count(const Lowering *l, const Value *value, Home home) {
    return (int)ceil_div(frame_rows(value, home.transposed), l->kernel->part_rows) *
           col_part_count(l, value, home);
}

Window part_window(const Lowering *l, const Value *value, Home home, int part) {
    int cols = frame_cols(value, home.transposed), across = col_part_count(l, value, home);
    int width = part_width(l, cols, home.col_parts), left = part % across * width;
    return window_clipped(value, (Window){.transposed = home.transposed,
                                          .top = part / across * l->kernel->part_rows,
                                          .left = left,
                                          .width = (int)min_of(width, padded_width(l, cols - left)),
                                          .part = part,
                                          .col_part = part % across});
}

static Home narrow_enough(const Lowering *l, const Value *value, Home home) {
    if (home.col_parts)
        home.col_parts =
            (int)max_of(home.col_parts, ceil_div(frame_cols(value, home.transposed), l->split->max_cols));
    return home;
}

Home default_home(const Lowering *l, const Value *value, bool transposed) {
    int row_parts = (int)ceil_div(frame_rows(value, transposed), l->kernel->part_rows);
    int col_parts = (int)min_of(l->split->col_parts / row_parts, frame_cols(value, transposed) / CUT_COLS);
    return narrow_enough(l, value, (Home){transposed, is_matrix(value) ? (int)max_of(col_parts, 1) : 1});
}

// An earlier trip's load is still in its ring, and needs no registers.
bool prev_reads_ring(const Lowering *l, const Value *value) {
    if (value->opcode != IR_PREV || !value->tile)
        return false;
    const Carry *carry = &l->program->carries.at[value->ref];
    return carry->loop == l->kernel->loop && value_at(l, carry->value)->opcode == IR_LOAD &&
           l->facts[carry->value].region == kernel_body(l->kernel);
}

// The home of the operand with the most elements, which would cost the most to move.
static Home inherited(const Lowering *l, const Value *value) {
    Home home = {0};
    int most = 0;
    for (int i = 0; i < 3; i++) {
        if (value->args[i] == NONE || !l->facts[value->args[i]].home.col_parts)
            continue;
        const Value *operand = value_at(l, value->args[i]);
        if (operand->rows * operand->cols > most) {
            most = operand->rows * operand->cols;
            home = l->facts[value->args[i]].home;
        }
    }
    return home;
}

static void place_reduction(const Lowering *l, const Value *value, Facts *facts) {
    bool by_cols = value->opcode == IR_COL_REDUCE;
    facts->source = inherited(l, value);
    if (!facts->source.col_parts)
        facts->source = default_home(l, value_at(l, value->args[0]), by_cols);
    if (frame_cols(value_at(l, value->args[0]), facts->source.transposed) == 1)
        facts->source.col_parts = 1;
    // A reduction down the rows of a window goes through shared memory, where anyone can finish it.
    facts->home = facts->source.transposed == by_cols ? facts->source : (Home){0};
}

static void place_store(const Lowering *l, const Value *value, Facts *facts) {
    facts->source = narrow_enough(l, value, inherited(l, value));
    if (!facts->source.col_parts)
        facts->source = default_home(l, value, false);
    if (frame_cols(value, facts->source.transposed) == 1)
        facts->source.col_parts = 1;
}

static void place(Lowering *l, int v) {
    const Value *value = value_at(l, v);
    Facts *facts = &l->facts[v];
    switch (value->opcode) {
    case IR_STORE:
    case IR_ADD_TO:
        place_store(l, value, facts);
        break;
    case IR_MMA:
        facts->home = default_home(l, value, false);
        break;
    case IR_PREV:
    case IR_LAST:
        facts->home = prev_reads_ring(l, value) ? (Home){0} : l->carries[value->ref].home;
        break;
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        place_reduction(l, value, facts);
        break;
    default:
        facts->home = inherited(l, value);
        facts->home.transposed ^= value->opcode == IR_TRANSPOSE && facts->home.col_parts;
        facts->home = narrow_enough(l, value, facts->home);
    }
}

// Gives a home to the carries whose values have one, or else the default to the first that has none.
static bool place_carries(Lowering *l) {
    bool placed = false;
    int homeless = NONE;
    for (int c = l->program->carries.count; c-- > 0;) {
        int value = l->program->carries.at[c].value;
        if (l->carries[c].home.col_parts || !value_at(l, value)->tile)
            continue;
        l->carries[c].home = l->facts[value].home;
        if (l->facts[value].home.col_parts)
            placed = true;
        else
            homeless = c;
    }
    if (!placed && homeless != NONE)
        l->carries[homeless].home =
            default_home(l, value_at(l, l->program->carries.at[homeless].value), false);
    return placed || homeless != NONE;
}

static bool same_home(Home a, Home b) {
    return a.transposed == b.transposed && a.col_parts == b.col_parts;
}

static bool is_partial_operand(const Lowering *l, int v, int which) {
    const Value *value = value_at(l, v), *operand = value_at(l, value->args[which]);
    const Facts *facts = &l->facts[value->args[which]];
    return facts->partial && operand->rows == value->rows && operand->cols == value->cols &&
           same_home(facts->home, l->facts[v].home);
}

// A row's sum can stay spread over its four threads through sums of such sums, and through scaling.
static bool is_partial(const Lowering *l, int v) {
    const Value *value = value_at(l, v);
    switch (value->opcode) {
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE:
        return value->function == FN_ADD && l->facts[v].home.col_parts == 1 &&
               frame_cols(value_at(l, value->args[0]), l->facts[v].home.transposed) > 1;
    case IR_PREV:
    case IR_LAST:
        return l->carries[value->ref].partial;
    case IR_APPLY:
        if (value->function == FN_ADD)
            return is_partial_operand(l, v, 0) && is_partial_operand(l, v, 1);
        if (value->function != FN_MUL || l->facts[value->args[0]].partial == l->facts[value->args[1]].partial)
            return false;
        return is_partial_operand(l, v, l->facts[value->args[1]].partial);
    default:
        return false;
    }
}

// Every carried vector that starts at 0 is taken to be partial, until its value shows that it is not.
static void find_partial_sums(Lowering *l) {
    const Program *program = l->program;
    for (int c = 0; c < program->carries.count; c++) {
        const Value *init = value_at(l, program->carries.at[c].init);
        Home home = l->carries[c].home;
        l->carries[c].partial = init->opcode == IR_CONSTANT && init->constant.i == 0 && home.col_parts == 1 &&
                                frame_cols(value_at(l, program->carries.at[c].value), home.transposed) == 1;
    }
    for (bool changed = true; changed;) {
        changed = false;
        for (int v = 0; v < program->values.count; v++)
            l->facts[v].partial = value_at(l, v)->tile && is_partial(l, v);
        for (int c = 0; c < program->carries.count; c++) {
            const Facts *facts = &l->facts[program->carries.at[c].value];
            if (l->carries[c].partial && !(facts->partial && same_home(facts->home, l->carries[c].home))) {
                l->carries[c].partial = false;
                changed = true;
            }
        }
    }
}

void find_homes(Lowering *l) {
    do {
        for (int v = 0; v < l->program->values.count; v++) {
            const Value *value = value_at(l, v);
            if (value->tile || value_has(value, WRITES_MEMORY))
                place(l, v);
        }
    } while (place_carries(l));
    find_partial_sums(l);
}
