#include "ir/program.h"

#include <math.h>
#include <string.h>

const char *const RUN_FACT_NAMES[RUN_FACTS] = {"number", "count", "begin", "end", "record"};

int value_operands(const Program *program, const Value *value, ValueId *operands) {
    int count = 0;
    for (int i = 0; i < MAX_ARGS; i++)
        if (value->args[i] != NONE)
            operands[count++] = value->args[i];
    for (int d = 0; value->access && d < program->tensors.at[value->access->tensor].rank; d++) {
        operands[count++] = value->access->index[d];
        if (value->access->end[d] != NONE)
            operands[count++] = value->access->end[d];
    }
    return count;
}

void value_map_operands(Arena *arena, const Program *program, Value *value, const ValueId *map) {
    for (int i = 0; i < MAX_ARGS && value->args[i] != NONE; i++)
        value->args[i] = map[value->args[i]];
    if (!value->access)
        return;
    Access access = *value->access;
    for (int d = 0; d < program->tensors.at[access.tensor].rank; d++) {
        access.index[d] = map[access.index[d]];
        if (access.end[d] != NONE)
            access.end[d] = map[access.end[d]];
    }
    if (memcmp(access.index, value->access->index, sizeof access.index) != 0 ||
        memcmp(access.end, value->access->end, sizeof access.end) != 0)
        value->access = arena_copy(arena, &access, sizeof access);
}

int access_extent(const Program *program, const Value *value, int dim) {
    const Tensor *tensor = &program->tensors.at[value->access->tensor];
    Fold fold = value->access->fold;
    if (fold.lines && dim == tensor->col_dim)
        return fold.rows * value->cols;
    if (fold.lines)
        return dim == tensor->row_dim && !value->access->gathers ? fold.lines : 1;
    if (dim == tensor->row_dim && !value->access->gathers)
        return value->rows;
    return dim == tensor->col_dim ? value->cols : 1;
}

bool program_has_mma(const Program *program) {
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_MMA)
            return true;
    return false;
}

static void use(Arena *arena, int *uses, Ints *pending, ValueId value) {
    if (!uses[value]++)
        VEC_PUSH(arena, pending, value);
}

int *count_value_uses(Arena *arena, const Program *program) {
    int *uses = NEW(arena, int, program->values.count);
    Ints pending = {0};
    for (ValueId v = 0; v < program->values.count; v++)
        if (value_has(program_value(program, v), WRITES_MEMORY))
            use(arena, uses, &pending, v);
    VEC_EACH (loop, &program->loops) {
        use(arena, uses, &pending, loop->from);
        use(arena, uses, &pending, loop->to);
    }
    while (pending.count) {
        const Value *value = program_value(program, pending.at[--pending.count]);
        ValueId operands[MAX_OPERANDS];
        for (int i = value_operands(program, value, operands); i-- > 0;)
            use(arena, uses, &pending, operands[i]);
        if (value_has(value, READS_CARRY)) {
            use(arena, uses, &pending, program->carries.at[value->carry].value);
            use(arena, uses, &pending, program->carries.at[value->carry].init);
        }
    }
    return uses;
}

RegionId value_first_region(const Program *program, const Value *value) {
    switch (value->opcode) {
    case IR_INDEX:
        return loop_at(program, value->loop)->first;
    case IR_PREV:
        return loop_at(program, program->carries.at[value->carry].loop)->first;
    case IR_LEFT:
    case IR_RIGHT:
    case IR_LAST:
        return loop_at(program, program->carries.at[value->carry].loop)->after;
    default:
        return value_has(value, WRITES_MEMORY) || value->opcode == IR_ARRIVE ? value->region : 0;
    }
}

int region_level(const Program *program, RegionId region) {
    LoopId parent = program->regions.at[region].parent;
    return parent == NONE ? 0 : 1 + region_level(program, loop_at(program, parent)->before);
}

bool region_reaches(const Program *program, RegionId from, RegionId to) {
    LoopId parent = program->regions.at[from].parent;
    return from <= to && (parent == NONE || loop_contains(loop_at(program, parent), to));
}

LoopId loop_between(const Program *program, RegionId outer, RegionId inner) {
    LoopId found = NONE;
    LoopId loop = region_loop(program, inner);
    for (; loop != NONE && !loop_contains(loop_at(program, loop), outer); loop = loop_parent(program, loop))
        found = loop;
    return found;
}

// It goes by no size's default, since those change no code.
double loop_work(const Program *program, const Loop *loop) {
    enum { ASSUMED_TRIPS = 64, PRODUCTS_IN_AN_ELEMENT = 16 };
    const Value *from = program_value(program, loop->from);
    const Value *to = program_value(program, loop->to);
    bool is_known = from->opcode == IR_CONSTANT && to->opcode == IR_CONSTANT;
    double work = 1;
    VEC_EACH (value, &program->values) {
        double depth = value->opcode == IR_MMA ? program_value(program, value->args[ARG_A])->cols : 0;
        if (value->region == loop->first)
            work += (double)value->rows * value->cols * (1 + depth / PRODUCTS_IN_AN_ELEMENT);
    }
    return work * (is_known ? fmax((double)to->constant.i - from->constant.i, 0) : ASSUMED_TRIPS);
}

LoopId busiest_innermost_loop(const Program *program) {
    LoopId best = NONE;
    for (LoopId loop = 0; loop < program->loops.count; loop++) {
        const Loop *candidate = loop_at(program, loop);
        if (candidate->first == candidate->last &&
            (best == NONE || loop_work(program, candidate) > loop_work(program, loop_at(program, best))))
            best = loop;
    }
    return best;
}

LoopId spine_loop(const Program *program, int level) {
    LoopId loop = program->pipelined;
    for (int depth = spine_depth(program); depth > level + 1; depth--)
        loop = loop_parent(program, loop);
    return loop;
}

int spine_level(const Program *program, RegionId region) {
    LoopId aside = loop_between(program, pipelined_body(program), region);
    return region_level(program, aside == NONE ? region : loop_at(program, aside)->before);
}
