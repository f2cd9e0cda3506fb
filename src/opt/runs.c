// Copies a program, region by region, into one whose loop is split.
#include "ir/alias.h"
#include "opt/merges.h"
#include "opt/runs_copier.h"

#include <string.h>

ValueId grid_index(Copier *c, int position) {
    Value index = value_of(IR_GRID, TYPE_I32, c->place);
    index.position = position;
    return build_value(&c->builder, index);
}

static bool is_in_shared_loop(const Copier *c, RegionId region) {
    LoopId outermost = loop_between(c->old, 0, region);
    return outermost != NONE && c->sharing.shared[outermost];
}

static void store_only_if(Copier *c, Value *store, ValueId condition) {
    Access *access = own_access(&c->builder, store);
    access->index[0] = build_where(&c->builder, c->place, condition, access->index[0], integer(c, NOWHERE));
}

static void copy_operands(Copier *c, Value *value, Copies copies) {
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(c->old, value, operands); i-- > 0;)
        copy_value(c, operands[i], copies);
    value_map_operands(c->builder.arena, c->old, value, copies.whole);
}

static bool is_side(const Value *value) {
    return value->opcode == IR_LEFT || value->opcode == IR_RIGHT;
}

ValueId copy_value(Copier *c, ValueId v, Copies copies) {
    Value value = *program_value(c->old, v);
    if (copies.whole[v] != NONE)
        return copies.whole[v];
    if (is_side(&value))
        return copies.whole[v] = c->sides[value.carry][value.opcode == IR_RIGHT];
    copy_operands(c, &value, copies);

    c->builder.line = value.name;
    if (value.opcode == IR_INDEX)
        value.loop = c->loops[value.loop];
    if (value.opcode == IR_LAST)
        value.carry = c->joined[value.carry];
    if (value_has(&value, WRITES_MEMORY) && !is_in_shared_loop(c, value.region))
        store_only_if(c, &value, c->leads);
    return copies.whole[v] = build_value(&c->builder, value);
}

static void move_to_slice(Copier *c, Value *value) {
    ValueId *column = &own_access(&c->builder, value)->index[accessed_tensor(c->old, value)->col_dim];
    *column = apply(c, FN_ADD, *column, c->left);
    if (value_has(value, WRITES_MEMORY))
        store_only_if(c, value, c->has_slice);
}

ValueId copy_slice(Copier *c, ValueId v, Copies copies) {
    const Value *old = program_value(c->old, v);
    if (old->cols == 1 || is_side(old))
        return copy_value(c, v, copies);
    if (copies.slices[v] != NONE)
        return copies.slices[v];
    Value value = *old;
    memset(value.args, NONE, sizeof value.args);
    copy_operands(c, &value, copies); // which leaves the indices of an access
    for (int i = 0; i < MAX_ARGS && old->args[i] != NONE; i++)
        value.args[i] = copy_slice(c, old->args[i], copies);

    c->builder.line = value.name;
    value.cols = c->sharing.slice_cols;
    if (value.opcode == IR_LAST)
        value.carry = c->joined[value.carry];
    if (value.access)
        move_to_slice(c, &value);
    ValueId slice = build_value(&c->builder, value);
    return copies.slices[v] = value.opcode == IR_COLS ? apply(c, FN_ADD, slice, c->left) : slice;
}

// The runs have equal numbers of trips, but for the last few. Nothing here can overflow before it is cut off.
static void take_equal_share(Copier *c, Loop *loop, ValueId trips) {
    ValueId each = apply(c, FN_CDIV, trips, integer(c, c->program->runs));
    ValueId skipped = apply(c, FN_MIN, apply(c, FN_MUL, each, c->run), trips);
    ValueId own = apply(c, FN_MIN, each, apply(c, FN_SUB, trips, skipped));
    loop->from = apply(c, FN_ADD, loop->from, skipped);
    loop->to = apply(c, FN_ADD, loop->from, own);
}

static void take_share(Copier *c, Loop *loop) {
    c->builder.line = loop->index;
    ValueId trips = apply(c, FN_SUB, apply(c, FN_MAX, loop->to, loop->from), loop->from);
    loop->shared = true;
    (runs_stream(c->program) ? take_streamed_share : take_equal_share)(c, loop, trips);
}

// A sum's own init is added once: by the first run of a streamed loop, and else when the runs are joined.
static ValueId init_of_sum(Copier *c, ValueId init) {
    const Value *given = built(&c->builder, init);
    bool is_zero = given->opcode == IR_CONSTANT && given->constant.i == 0;
    ValueId zero = build_convert(&c->builder, c->place, integer(c, 0), given->type);
    return runs_stream(c->program) && !is_zero ? build_where(&c->builder, c->place, c->leads, init, zero)
                                               : zero;
}

static void start_loop(Copier *c, LoopId id) {
    Loop loop = *loop_at(c->old, id);
    loop.from = c->copies.whole[loop.from];
    loop.to = c->copies.whole[loop.to];
    if (c->sharing.shared[id])
        take_share(c, &loop);
    else if (id > c->sharing.last && loop_parent(c->old, id) == NONE)
        loop.to = build_where(&c->builder, c->place, c->leads, loop.to, loop.from);
    c->loops[id] = c->program->loops.count;

    for (CarryId carry = 0; carry < c->old->carries.count; carry++) {
        Carry *copy = &c->program->carries.at[carry];
        if (c->old->carries.at[carry].loop != id)
            continue;
        copy->loop = c->loops[id];
        copy->init = c->copies.whole[copy->init];
        const Join *join = &c->sharing.joins[carry];
        if (join->needed && join->merge == NONE && join->function == FN_ADD)
            copy->init = init_of_sum(c, copy->init);
    }
    build_loop_start(&c->builder, loop);
}

static void end_loop(Copier *c, LoopId id) {
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        if (c->old->carries.at[carry].loop == id)
            c->program->carries.at[carry].value = c->copies.whole[c->old->carries.at[carry].value];
    build_loop_end(&c->builder);
}

// Of each value, whether it belongs to a `merge`.
static const bool *find_merging(Arena *arena, const Program *program) {
    bool *sides = NEW(arena, bool, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++)
        sides[v] = is_side(program_value(program, v));
    return find_dependents(program, sides);
}

void copy_region(Copier *c, RegionId region) {
    for (ValueId v = 0; v < c->old->values.count; v++)
        if (program_value(c->old, v)->region == region && !c->merging[v])
            (c->sharing.sliced[v] ? copy_slice : copy_value)(c, v, c->copies);
}

// A run that has no slice works along with the last.
static void find_slice(Copier *c) {
    ValueId last = integer(c, c->sharing.slices - 1);
    c->has_slice = apply(c, FN_LESS_EQUAL, c->run, last);
    c->left = apply(c, FN_MUL, apply(c, FN_MIN, c->run, last), integer(c, c->sharing.slice_cols));
}

static void start_program(Copier *c) {
    Arena *arena = c->builder.arena;
    Program *program = c->program;
    build_start(&c->builder);
    c->builder.line = "run";
    c->run = runs_stream(program) ? run_fact(c, RUN_NUMBER) : grid_index(c, c->old->grid.count);
    c->leads = apply(c, FN_EQUAL, c->run, integer(c, 0));
    find_slice(c);
    VEC_EACH (old, &c->old->tensors) {
        Tensor tensor = *old;
        for (int d = 0; d < tensor.rank; d++)
            tensor.shape[d] = copy_value(c, tensor.shape[d], c->copies);
        VEC_PUSH(arena, &program->tensors, tensor);
    }
    VEC_EACH (index, &c->old->grid) {
        GridIndex copy = {index->name, copy_value(c, index->extent, c->copies)};
        VEC_PUSH(arena, &program->grid, copy);
    }
    GridIndex run = {"run", integer(c, program->runs)};
    if (grid_has_runs(program))
        VEC_PUSH(arena, &program->grid, run);
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        c->joined[carry] = VEC_PUSH(arena, &program->carries, c->old->carries.at[carry]);
}

const Program *split_into_runs(Arena *arena, Diag *diag, const Program *source, Splitting splitting) {
    const Program *old = derive_merges(arena, source);
    Program *program = program_without_body(arena, old);
    program->merged = old->merges.count > 0;
    program->runs = splitting.runs;
    program->joiner = splitting.joiner;
    program->record_words = RECORD_COUNTER_WORDS;
    Copier c = {.builder = {.arena = arena, .diag = diag, .program = program},
                .old = old,
                .program = program,
                .copies = {no_values(arena, old), no_values(arena, old)},
                .loops = NEW(arena, LoopId, old->loops.count),
                .joined = NEW(arena, CarryId, old->carries.count),
                .sides = arena_alloc(arena, (size_t)old->carries.count, sizeof(ValueId[2])),
                .place = loop_at(old, loop_to_split(old))->place};
    if (!share_out(arena, diag, old, splitting, &c.sharing))
        return NULL;
    start_program(&c);
    add_scratch_tensors(&c);

    c.merging = find_merging(arena, old);
    for (RegionId region = 0; region < old->regions.count; region++) {
        const Region *section = &old->regions.at[region];
        if (section->previous != NONE && c.sharing.joined[section->previous])
            join_runs(&c, section->previous);
        copy_region(&c, region);
        if (section->next != NONE)
            start_loop(&c, section->next);
        else if (section->parent != NONE)
            end_loop(&c, section->parent);
    }
    program->pipelined = c.loops[old->pipelined];
    return diag->status == STATUS_OK ? program : NULL;
}
