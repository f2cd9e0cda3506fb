// Moves each value out of the loops in which it is invariant. Loads move too, since no tensor is both read
// and written and a load outside its tensor gives zeros.
//
// Needs: nothing.
// Leaves: a value inside a loop differs from trip to trip, or is a store.
#include "opt/rewrite.h"

// A value moves only to leave a loop. Otherwise it would just hold its registers for longer.
static ValueId leave_loops(Rewriter *r, ValueId v) {
    const Program *program = r->program;
    Value *value = &program->values.at[v];
    RegionId earliest = value_first_region(program, value);
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(program, value, operands); i-- > 0;)
        if (program_value(program, operands[i])->region > earliest)
            earliest = program_value(program, operands[i])->region;
    if (region_level(program, earliest) >= region_level(program, value->region))
        return NONE;
    value->region = earliest;
    return v;
}

void hoist(Rewriter *r) {
    rewrite(r, leave_loops);
}
