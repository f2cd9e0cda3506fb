// Copies a program, region by region, into one whose loop is split.
#include "opt/runs.h"
#include "base/integer.h"
#include "ir/build.h"

#include "ir/alias.h"
#include <math.h>
#include <string.h>

// No tensor reaches this far, so a store there is dropped.
enum { NOWHERE = 0x7FFF0000 };
enum { MAX_RECORD_WORDS = 1 << 28 };
// One block joins at the speed of its own loads. So from this many runs on, bunches of them are joined first.
enum { LEAST_BUNCHED_RUNS = 16 };

typedef struct Copier {
    Builder builder;
    const Program *old;
    Program *program;
    LoopId split; // in the old program
    const Join *joins;
    const bool *merging; // of each old value: it depends on a `left` or a `right`
    ValueId *values;     // the copy of each old value, or NONE
    LoopId *loops;       // and of each old loop
    CarryId *joined; // of each carry of the split loop: the one that has its value, as far as it is joined
    ValueId (*sides)[2]; // and while that is built, its value for the runs so far and for the next
    ValueId run, is_first, is_last;
    Place place;
} Copier;

static ValueId apply(Copier *c, Function function, ValueId a, ValueId b) {
    return build_binary(&c->builder, c->place, function, a, b);
}

static ValueId integer(Copier *c, int number) {
    return build_integer(&c->builder, c->place, number);
}

static ValueId grid_index(Copier *c, int position) {
    Value index = value_of(IR_GRID, TYPE_I32, c->place);
    index.position = position;
    return build_value(&c->builder, index);
}

// Of the runs, only the first makes the stores before the loop, and only the last those after it.
static void limit_store(Copier *c, Value *store, RegionId region) {
    const Loop *loop = loop_at(c->old, c->split);
    if (loop_contains(loop, region))
        return;
    Access *access = arena_copy(c->builder.arena, store->access, sizeof *access);
    ValueId stores = region < loop->first ? c->is_first : c->is_last;
    access->index[0] = build_where(&c->builder, c->place, stores, access->index[0], integer(c, NOWHERE));
    store->access = access;
}

// `map` has the copies so far. Operands that have none are copied first.
static ValueId copy_value(Copier *c, ValueId v, ValueId *map) {
    Value value = *program_value(c->old, v);
    if (map[v] != NONE)
        return map[v];
    if (value.opcode == IR_LEFT || value.opcode == IR_RIGHT)
        return map[v] = c->sides[value.carry][value.opcode == IR_RIGHT];
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(c->old, &value, operands); i-- > 0;)
        copy_value(c, operands[i], map);
    value_map_operands(c->builder.arena, c->old, &value, map);

    c->builder.line = value.name;
    if (value.opcode == IR_INDEX)
        value.loop = c->loops[value.loop];
    if (value.opcode == IR_LAST)
        value.carry = c->joined[value.carry];
    if (value_has(&value, WRITES_MEMORY))
        limit_store(c, &value, value.region);
    return map[v] = build_value(&c->builder, value);
}

// The runs have equal numbers of trips, but for the last few. Nothing here can overflow before it is cut off.
static void take_share(Copier *c, Loop *loop) {
    c->builder.line = loop->index;
    ValueId trips = apply(c, FN_SUB, apply(c, FN_MAX, loop->to, loop->from), loop->from);
    ValueId each = apply(c, FN_CDIV, trips, integer(c, c->program->runs));
    ValueId skipped = apply(c, FN_MIN, apply(c, FN_MUL, each, c->run), trips);
    ValueId own = apply(c, FN_MIN, each, apply(c, FN_SUB, trips, skipped));
    loop->from = apply(c, FN_ADD, loop->from, skipped);
    loop->to = apply(c, FN_ADD, loop->from, own);
}

static void start_loop(Copier *c, LoopId id) {
    Loop loop = *loop_at(c->old, id);
    loop.from = c->values[loop.from];
    loop.to = c->values[loop.to];
    if (id == c->split)
        take_share(c, &loop);
    else if (loop.first > loop_at(c->old, c->split)->last && loop_parent(c->old, id) == NONE)
        loop.to = build_where(&c->builder, c->place, c->is_last, loop.to, loop.from);
    c->loops[id] = c->program->loops.count;

    for (CarryId carry = 0; carry < c->old->carries.count; carry++) {
        Carry *copy = &c->program->carries.at[carry];
        if (c->old->carries.at[carry].loop != id)
            continue;
        copy->loop = c->loops[id];
        copy->init = c->values[copy->init];
        // A sum's own init is added once, when the runs are joined.
        const Join *join = &c->joins[carry];
        if (id == c->split && join->needed && join->merge == NONE && join->function == FN_ADD)
            copy->init =
                build_convert(&c->builder, c->place, integer(c, 0), built(&c->builder, copy->init)->type);
    }
    build_loop_start(&c->builder, loop);
}

static void end_loop(Copier *c, LoopId id) {
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        if (c->old->carries.at[carry].loop == id)
            c->program->carries.at[carry].value = c->values[c->old->carries.at[carry].value];
    build_loop_end(&c->builder);
}

// A value with the shape and the type of the carry.
static Value like_carry(const Copier *c, Opcode opcode, CarryId carry) {
    const Value *carried = program_value(c->old, c->old->carries.at[carry].value);
    Value value = value_of(opcode, carried->type, carried->place);
    if (carried->tile)
        value_set_tile(&value, carried->rows, carried->cols);
    return value;
}

static TensorId add_scratch(Copier *c, CarryId carry, int parts) {
    Program *program = c->program;
    Value shape = like_carry(c, IR_LOAD, carry);
    Tensor tensor = {
        .name = arena_printf(c->builder.arena, "%s.%s", c->old->carries.at[carry].name,
                             parts == program->runs ? "runs" : "bunches"),
        .place = shape.place,
        .type = type_is_float(shape.type) ? TYPE_F32 : TYPE_I32,
        .rank = 4,
        .shape = {integer(c, INT32_MAX), integer(c, parts), integer(c, shape.rows), integer(c, shape.cols)},
        .row_dim = shape.tile ? 2 : NONE,
        .col_dim = shape.tile ? 3 : NONE,
        .tile_rows = shape.rows,
        .tile_cols = shape.cols,
        .scratch = true,
        .offset = program->record_words};
    int64_t words = round_up((int64_t)parts * shape.rows * shape.cols, RECORD_ALIGNMENT);
    if (program->record_words + words > MAX_RECORD_WORDS)
        diag_at(c->builder.diag, shape.place, "the runs of one work tile would take over 1 GiB of workspace");
    else
        program->record_words += (int)words;
    return VEC_PUSH(c->builder.arena, &program->tensors, tensor);
}

static Value scratch_access(Copier *c, Opcode opcode, CarryId carry, TensorId tensor, ValueId work_tile,
                            ValueId run) {
    Access access = {.tensor = tensor,
                     .index = {work_tile, run, integer(c, 0), integer(c, 0)},
                     .end = {NONE, NONE, NONE, NONE}};
    Value value = like_carry(c, opcode, carry);
    value.type = c->program->tensors.at[tensor].type;
    value.access = arena_copy(c->builder.arena, &access, sizeof access);
    return value;
}

static void deposit(Copier *c, CarryId carry, TensorId tensor, ValueId work_tile, ValueId part) {
    c->builder.line = c->program->tensors.at[tensor].name;
    Value last = like_carry(c, IR_LAST, carry);
    last.carry = c->joined[carry];
    Value store = scratch_access(c, IR_STORE, carry, tensor, work_tile, part);
    store.args[0] = build_convert(&c->builder, c->place, build_value(&c->builder, last), store.type);
    build_value(&c->builder, store);
}

// The work tile's number in the grid as it is written.
static ValueId work_tile_number(Copier *c) {
    ValueId number = integer(c, 0);
    for (int i = 0; i < c->old->grid.count; i++)
        number = apply(c, FN_ADD, apply(c, FN_MUL, number, c->program->grid.at[i].extent), grid_index(c, i));
    return number;
}

// Gives the carry that joins this one's parts, with both its sides.
static void start_joining(Copier *c, CarryId carry, ValueId init, Value load) {
    Builder *builder = &c->builder;
    const char *name =
        arena_printf(builder->arena, "%s.joined", c->program->carries.at[c->joined[carry]].name);
    Carry joined = {name, c->program->loops.count - 1, NONE, init};
    builder->line = joined.name;
    Value earlier = like_carry(c, IR_PREV, carry);
    earlier.carry = c->joined[carry] = VEC_PUSH(builder->arena, &c->program->carries, joined);
    earlier.distance = 1;
    c->sides[carry][0] = build_value(builder, earlier);
    c->sides[carry][1] = build_convert(builder, c->place, build_value(builder, load), earlier.type);
}

// Each run stores one part of the result, or none. The last to arrive among some neighbours joins some parts.
typedef struct Round {
    const TensorId *tensors; // of each carry
    ValueId part;            // that this run stores, or NOWHERE
    int neighbours;
    ValueId from, to; // the parts that are joined
} Round;

// The loop that joins makes no trip but in the last to arrive.
static void join_parts(Copier *c, Round round) {
    Builder *builder = &c->builder;
    int carries = c->old->carries.count;
    builder->line = "arrival";
    ValueId work_tile = work_tile_number(c);
    for (CarryId carry = 0; carry < carries; carry++)
        if (c->joins[carry].needed)
            deposit(c, carry, round.tensors[carry], work_tile, round.part);
    builder->line = "arrival";
    Value arrival = value_of(IR_ARRIVE, TYPE_I32, c->place);
    arrival.args[0] = work_tile;
    arrival.args[1] = c->run;
    arrival.position = round.neighbours;
    arrival.named = true;
    c->is_last = build_value(builder, arrival);

    ValueId to = build_where(builder, c->place, c->is_last, round.to, round.from);
    build_loop_start(builder, (Loop){.index = "joined", .from = round.from, .to = to, .place = c->place});
    Value index = value_of(IR_INDEX, TYPE_I32, c->place);
    index.loop = c->program->loops.count - 1;
    ValueId part = build_value(builder, index);
    bool is_final = round.neighbours == c->program->runs;
    for (CarryId carry = 0; carry < carries; carry++) {
        if (!c->joins[carry].needed)
            continue;
        ValueId init =
            is_final ? c->values[c->old->carries.at[carry].init] : c->program->carries.at[carry].init;
        start_joining(c, carry, init,
                      scratch_access(c, IR_LOAD, carry, round.tensors[carry], work_tile, part));
    }

    // What a `merge` computes stays inside this loop.
    ValueId *inside = arena_copy(builder->arena, c->values, sizeof(ValueId) * (size_t)c->old->values.count);
    for (CarryId carry = 0; carry < carries; carry++) {
        const Join *join = &c->joins[carry];
        if (!join->needed)
            continue;
        builder->line = c->program->carries.at[c->joined[carry]].name;
        ValueId value = join->merge != NONE
                            ? copy_value(c, join->merge, inside)
                            : apply(c, join->function, c->sides[carry][0], c->sides[carry][1]);
        c->program->carries.at[c->joined[carry]].value = value;
    }
    build_loop_end(builder);
}

static int bunch_size(int runs) {
    return runs < LEAST_BUNCHED_RUNS ? runs : (int)ceil(sqrt(runs));
}

static const TensorId *add_scratches(Copier *c, int parts) {
    TensorId *tensors = NEW(c->builder.arena, TensorId, c->old->carries.count);
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        tensors[carry] = c->joins[carry].needed ? add_scratch(c, carry, parts) : NONE;
    return tensors;
}

// Every run arrives in the last round, so its last one comes after all the bunches have been stored.
static void join_runs(Copier *c, const TensorId *of_runs, const TensorId *of_bunches) {
    int runs = c->program->runs;
    c->builder.line = "arrival";
    if (!of_bunches) {
        join_parts(c, (Round){of_runs, c->run, runs, integer(c, 0), integer(c, runs)});
        return;
    }
    int size = bunch_size(runs);
    ValueId bunch = apply(c, FN_FLOOR_DIV, c->run, integer(c, size));
    ValueId first = apply(c, FN_MUL, bunch, integer(c, size));
    ValueId end = apply(c, FN_MIN, apply(c, FN_ADD, first, integer(c, size)), integer(c, runs));
    join_parts(c, (Round){of_runs, c->run, size, first, end});

    c->builder.line = "arrival";
    ValueId part = build_where(&c->builder, c->place, c->is_last, bunch, integer(c, NOWHERE));
    join_parts(c, (Round){of_bunches, part, runs, integer(c, 0), integer(c, (int)ceil_div(runs, size))});
}

static const bool *find_merging(Arena *arena, const Program *program) {
    bool *sides = NEW(arena, bool, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++)
        sides[v] =
            program_value(program, v)->opcode == IR_LEFT || program_value(program, v)->opcode == IR_RIGHT;
    return find_dependents(program, sides);
}

static void copy_region(Copier *c, RegionId region) {
    for (ValueId v = 0; v < c->old->values.count; v++)
        if (program_value(c->old, v)->region == region && !c->merging[v])
            copy_value(c, v, c->values);
}

static void start_program(Copier *c) {
    Arena *arena = c->builder.arena;
    Program *program = c->program;
    build_start(&c->builder);
    c->builder.line = "run";
    c->run = grid_index(c, c->old->grid.count);
    c->is_first = c->is_last = apply(c, FN_EQUAL, c->run, integer(c, 0));
    VEC_EACH (old, &c->old->tensors) {
        Tensor tensor = *old;
        for (int d = 0; d < tensor.rank; d++)
            tensor.shape[d] = copy_value(c, tensor.shape[d], c->values);
        VEC_PUSH(arena, &program->tensors, tensor);
    }
    VEC_EACH (index, &c->old->grid) {
        GridIndex copy = {index->name, copy_value(c, index->extent, c->values)};
        VEC_PUSH(arena, &program->grid, copy);
    }
    GridIndex run = {"run", integer(c, program->runs)};
    VEC_PUSH(arena, &program->grid, run);
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        c->joined[carry] = VEC_PUSH(arena, &program->carries, c->old->carries.at[carry]);
}

const Program *split_into_runs(Arena *arena, Diag *diag, const Program *old, int runs) {
    LoopId split = loop_to_split(old);
    const Join *joins = find_joins(arena, diag, old, split);
    if (!joins)
        return NULL;
    int bunches = (int)ceil_div(runs, bunch_size(runs));
    int counter_words = (int)round_up(1 + bunches, RECORD_ALIGNMENT);
    Program *program = NEW(arena, Program, 1);
    *program = (Program){.name = old->name,
                         .place = old->place,
                         .params = old->params,
                         .sizes = old->sizes,
                         .scalars = old->scalars,
                         .types = old->types,
                         .runs = runs,
                         .record_words = counter_words,
                         .unsplit = old};
    Copier c = {.builder = {.arena = arena, .diag = diag, .program = program},
                .old = old,
                .program = program,
                .split = split,
                .joins = joins,
                .merging = find_merging(arena, old),
                .values = NEW(arena, ValueId, old->values.count),
                .loops = NEW(arena, LoopId, old->loops.count),
                .joined = NEW(arena, CarryId, old->carries.count),
                .sides = arena_alloc(arena, (size_t)old->carries.count, sizeof(ValueId[2])),
                .place = loop_at(old, split)->place};
    memset(c.values, NONE, sizeof(ValueId) * (size_t)old->values.count);
    start_program(&c);
    const TensorId *of_runs = add_scratches(&c, runs);
    const TensorId *of_bunches = bunches > 1 ? add_scratches(&c, bunches) : NULL;

    for (RegionId region = 0; region < old->regions.count; region++) {
        const Region *section = &old->regions.at[region];
        if (section->previous == split && program->record_words > counter_words)
            join_runs(&c, of_runs, of_bunches);
        copy_region(&c, region);
        if (section->next != NONE)
            start_loop(&c, section->next);
        else if (section->parent != NONE)
            end_loop(&c, section->parent);
    }
    program->pipelined = c.loops[old->pipelined];
    return diag->status == STATUS_OK ? program : NULL;
}
