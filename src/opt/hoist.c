// Moves each value out of the loops in which it is invariant. Loads move too, since one outside its tensor
// gives zeros; but not those of a tensor that is written, which another work tile may own where no trip runs.
//
// Needs: nothing.
// Leaves: a value inside a loop differs from trip to trip, or is a store.
#include "opt/rewrite.h"

// The tiles of a kernel with no loop stay in its single trip, which the solver schedules.
static bool can_leave(const Program *program, LoopId id, const Value *value, RegionId earliest) {
    const Loop *loop = loop_at(program, id);
    return earliest < loop->first && !(loop->once ? value->tile : loads_in_place(program, value));
}

// A value moves only as far as leaves a loop. Any further, it would just hold its registers for longer.
static ValueId leave_loops(Rewriter *r, ValueId v) {
    const Program *program = r->program;
    Value *value = &program->values.at[v];
    RegionId earliest = value_first_region(program, value);
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(program, value, operands); i-- > 0;)
        if (program_value(program, operands[i])->region > earliest)
            earliest = program_value(program, operands[i])->region;

    RegionId own = value->region;
    LoopId loop = region_loop(program, own);
    for (; loop != NONE && can_leave(program, loop, value, earliest); loop = loop_parent(program, loop))
        value->region = loop_at(program, loop)->before;
    return value->region == own ? NONE : v;
}

void hoist(Rewriter *r) {
    rewrite(r, leave_loops);
}
