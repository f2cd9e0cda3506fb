// Which values matter, and how far out of the loops each can move.
#include "lower/lowering.h"

// A value moves only to leave a loop: otherwise it would just hold its registers for longer.
static void hoist(Lowering *l, int v) {
    const Value *value = value_at(l, v);
    Facts *facts = &l->facts[v];
    int operands[MAX_OPERANDS], earliest = value_first_region(l->program, value);
    facts->loaded = value->tile && (value->opcode == IR_LOAD || value_has(value, READS_CARRY));
    for (int i = value_operands(l->program, value, operands); i-- > 0;) {
        earliest = (int)max_of(earliest, l->facts[operands[i]].region);
        facts->loaded |= l->facts[operands[i]].loaded;
    }
    bool leaves = region_level(l->program, earliest) < region_level(l->program, value->region);
    facts->region = leaves ? earliest : (int)max_of(earliest, value->region);
}

// Even as packed 8-bit numbers, a larger tile would not fit in an SM's registers or shared memory.
static bool check_size(Lowering *l, const Value *value) {
    enum { MOST = 256 * 1024 };
    if ((int64_t)value->rows * value->cols <= MOST)
        return true;
    return diag_at(l->diag, value->place, "this tile has %d x %d elements, and an SM holds at most %d",
                   value->rows, value->cols, MOST);
}

// Sub-tiles of one value; no tile that fits an SM has more.
enum { MAX_PARTS = 64 };

static bool check_parts(Lowering *l) {
    for (int v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        int rows = (int)ceil_div(max_of(value->rows, value->cols), FRAGMENT_ROWS);
        if (l->facts[v].live && rows > MAX_PARTS)
            return diag_at(l->diag, value->place, "this tile is %d x %d, and a side can be at most %d",
                           value->rows, value->cols, MAX_PARTS * FRAGMENT_ROWS);
    }
    return true;
}

bool analyse(Lowering *l) {
    l->facts = NEW(l->arena, Facts, l->program->values.count);
    l->carries = NEW(l->arena, CarryFacts, l->program->carries.count);
    const int *uses = count_value_uses(l->arena, l->program);
    for (int v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        Facts *facts = &l->facts[v];
        facts->uses = uses[v];
        facts->live = uses[v] > 0;
        facts->fetched = facts->resident = facts->tails[0] = facts->tails[1] = NONE;
        for (int i = 0; i < 4; i++)
            facts->shared[i / 2][i % 2] = NONE;
        hoist(l, v);
        if (facts->live && !check_size(l, value))
            return false;
    }
    return check_parts(l);
}
