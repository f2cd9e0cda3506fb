// The runs of a streamed loop. Each block is told its run when it takes a work tile, so nothing here says
// where a loop is cut.
#include "ir/alias.h"
#include "opt/runs_copier.h"

// A count of trips takes each work tile to have one run.
static const int IN_WHOLE_LOOP[RUN_FACTS] = {[RUN_COUNT] = 1, [RUN_END] = INT32_MAX};

static Value fact_of(const Copier *c, RunFact fact) {
    Value value = value_of(IR_RUN, TYPE_I32, c->place);
    value.position = (int)fact;
    value.constant.i = IN_WHOLE_LOOP[fact];
    return value;
}

ValueId run_fact(Copier *c, RunFact fact) {
    return build_value(&c->builder, fact_of(c, fact));
}

void take_streamed_share(Copier *c, Loop *loop, ValueId trips) {
    Value begin = fact_of(c, RUN_BEGIN);
    begin.args[0] = trips;
    ValueId skipped = apply(c, FN_MIN, build_value(&c->builder, begin), trips);
    ValueId reached = apply(c, FN_MIN, run_fact(c, RUN_END), trips);
    loop->to = apply(c, FN_ADD, loop->from, reached);
    loop->from = apply(c, FN_ADD, loop->from, skipped);
}

// Every block counts the trips of all work tiles before it runs any, and all must find the same.
bool check_streamed_bounds(Arena *arena, Diag *diag, const Program *program, LoopId split) {
    bool *comes_later = NEW(arena, bool, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        comes_later[v] = value_has(value, READS_CARRY) || loads_in_place(program, value);
    }
    find_dependents(program, comes_later);
    const Loop *loop = loop_at(program, split);
    if (!comes_later[loop->from] && !comes_later[loop->to])
        return true;
    return diag_at(diag, loop->place,
                   "with --join=stream the loop's bounds may not depend on an earlier loop, or on a tensor "
                   "that the kernel writes; --join=last can split it");
}
