// Joins the runs of a split loop. In a round, each stores its values in scratch tensors and arrives, and a
// loop then joins those parts in their order.
#include "base/integer.h"
#include "opt/runs_copier.h"

#include <math.h>

enum { MAX_RECORD_WORDS = 1 << 28 };
_Static_assert((RECORD_COUNTER_WORDS - 1) * (RECORD_COUNTER_WORDS - 1) >= MAX_RUNS,
               "each bunch has a counter");

typedef struct Round {
    LoopId loop;             // in the old program
    Ints carries;            // that are joined
    const TensorId *tensors; // of each carry
    ValueId record, part;    // that this run stores; the part may be NOWHERE
    int neighbours;          // that it arrives among
    ValueId from, to;        // the parts that are joined
} Round;

static bool is_sliced(const Copier *c, CarryId carry) {
    const Carry *old = &c->old->carries.at[carry];
    return old->loop == c->sharing.last &&
           program_value(c->old, old->value)->cols == c->sharing.slices * c->sharing.slice_cols;
}

// A value with the shape and the type of the carry.
static Value like_carry(const Copier *c, Opcode opcode, CarryId carry) {
    const Value *carried = program_value(c->old, c->old->carries.at[carry].value);
    Value value = value_of(opcode, carried->type, carried->place);
    if (carried->tile)
        value_set_tile(&value, carried->rows, carried->cols);
    return value;
}

static TensorId add_scratch(Copier *c, CarryId carry, int parts, const char *kind) {
    Program *program = c->program;
    Value shape = like_carry(c, IR_LOAD, carry);
    Tensor tensor = {
        .name = arena_printf(c->builder.arena, "%s.%s", c->old->carries.at[carry].name, kind),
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
    int held = program->joiner == JOINER_CLUSTER ? 1 : parts;
    int64_t words = round_up((int64_t)held * shape.rows * shape.cols, RECORD_ALIGNMENT);
    if (program->record_words + words > MAX_RECORD_WORDS)
        diag_at(c->builder.diag, shape.place, "the runs of one work tile would take over 1 GiB of workspace");
    else
        program->record_words += (int)words;
    return VEC_PUSH(c->builder.arena, &program->tensors, tensor);
}

static const TensorId *add_scratches(Copier *c, int parts, const char *kind) {
    TensorId *tensors = NEW(c->builder.arena, TensorId, c->old->carries.count);
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        tensors[carry] = c->sharing.joins[carry].needed ? add_scratch(c, carry, parts, kind) : NONE;
    return tensors;
}

static int bunch_size(const Program *program) {
    return program->runs < LEAST_BUNCHED_RUNS || program->joiner != JOINER_LAST
               ? program->runs
               : (int)ceil(sqrt(program->runs));
}

void add_scratch_tensors(Copier *c) {
    int bunches = (int)ceil_div(c->program->runs, bunch_size(c->program));
    c->of_runs = add_scratches(c, runs_stream(c->program) ? 1 : c->program->runs, "runs");
    c->of_bunches = bunches > 1 ? add_scratches(c, bunches, "bunches") : NULL;
}

// The work tile's number in the grid as it is written.
static ValueId work_tile_number(Copier *c) {
    ValueId number = integer(c, 0);
    for (int i = 0; i < c->old->grid.count; i++)
        number = apply(c, FN_ADD, apply(c, FN_MUL, number, c->program->grid.at[i].extent), grid_index(c, i));
    return number;
}

static Value scratch_access(Copier *c, Opcode opcode, CarryId carry, Access access) {
    access.index[2] = integer(c, 0);
    for (int d = 0; d < MAX_RANK; d++)
        access.end[d] = NONE;
    Value value = like_carry(c, opcode, carry);
    value.type = c->program->tensors.at[access.tensor].type;
    value.access = arena_copy(c->builder.arena, &access, sizeof access);
    return value;
}

// Gives the value that it stores.
static ValueId deposit(Copier *c, const Round *round, CarryId carry) {
    TensorId tensor = round->tensors[carry];
    c->builder.line = c->program->tensors.at[tensor].name;
    Value last = like_carry(c, IR_LAST, carry);
    last.carry = c->joined[carry];
    Access place = {.tensor = tensor, .index = {round->record, round->part, NONE, integer(c, 0)}};
    Value store = scratch_access(c, IR_STORE, carry, place);
    ValueId own = build_value(&c->builder, last);
    store.args[0] = build_convert(&c->builder, c->place, own, store.type);
    build_value(&c->builder, store);
    return own;
}

// Gives whether this run is to join the parts.
static ValueId arrive(Copier *c, const Round *round) {
    c->builder.line = "arrival";
    Value arrival = value_of(IR_ARRIVE, TYPE_I32, c->place);
    arrival.args[0] = runs_stream(c->program) ? apply(c, FN_SUB, round->record, c->run) : round->record;
    arrival.args[1] = c->run;
    arrival.position = round->neighbours;
    arrival.named = true;
    ValueId arrived = build_value(&c->builder, arrival);
    if (!runs_meet(c->program))
        return c->leads = arrived;
    bool all_go_on = round->loop != c->sharing.last || c->sharing.slices == c->program->runs;
    return all_go_on ? arrived : apply(c, FN_AND, arrived, c->has_slice);
}

// The first run of a streamed loop goes on from its `own` value. Else a sum's own init is added in the last
// round.
static ValueId joining_init(Copier *c, const Round *round, CarryId carry, ValueId own) {
    if (runs_stream(c->program) && is_sliced(c, carry))
        return build_slice(&c->builder, c->place, own, 0, built(&c->builder, c->left)->constant.i,
                           built(&c->builder, own)->rows, c->sharing.slice_cols);
    if (runs_stream(c->program))
        return own;
    if (round->neighbours < c->program->runs)
        return c->program->carries.at[carry].init;
    return (is_sliced(c, carry) ? copy_slice : copy_value)(c, c->old->carries.at[carry].init, c->copies);
}

// Makes the carry that joins this one's parts, with both its sides. `place` has the record and the part.
static void start_joining(Copier *c, CarryId carry, ValueId init, Access place) {
    Builder *builder = &c->builder;
    const char *name =
        arena_printf(builder->arena, "%s.joined", c->program->carries.at[c->joined[carry]].name);
    Carry joined = {name, c->program->loops.count - 1, NONE, init};
    builder->line = joined.name;
    place.index[3] = is_sliced(c, carry) ? c->left : integer(c, 0);
    Value load = scratch_access(c, IR_LOAD, carry, place);
    Value earlier = like_carry(c, IR_PREV, carry);
    if (is_sliced(c, carry))
        earlier.cols = load.cols = c->sharing.slice_cols;
    earlier.carry = c->joined[carry] = VEC_PUSH(builder->arena, &c->program->carries, joined);
    earlier.distance = 1;
    c->sides[carry][0] = build_value(builder, earlier);
    c->sides[carry][1] = build_convert(builder, c->place, build_value(builder, load), earlier.type);
}

// What a `merge` computes stays inside the loop that joins.
static void merge_sides(Copier *c, const Round *round) {
    size_t bytes = sizeof(ValueId) * (size_t)c->old->values.count;
    Copies inside = {arena_copy(c->builder.arena, c->copies.whole, bytes),
                     arena_copy(c->builder.arena, c->copies.slices, bytes)};
    VEC_EACH (carry, &round->carries) {
        const Join *join = &c->sharing.joins[*carry];
        c->builder.line = c->program->carries.at[c->joined[*carry]].name;
        ValueId value;
        if (join->merge == NONE)
            value = apply(c, join->function, c->sides[*carry][0], c->sides[*carry][1]);
        else
            value = (is_sliced(c, *carry) ? copy_slice : copy_value)(c, join->merge, inside);
        c->program->carries.at[c->joined[*carry]].value = value;
    }
}

// `own` has this run's value of each carry.
static void build_joining_loop(Copier *c, const Round *round, const ValueId *own, ValueId to) {
    Builder *builder = &c->builder;
    ValueId *inits = NEW(builder->arena, ValueId, c->old->carries.count);
    VEC_EACH (carry, &round->carries)
        inits[*carry] = joining_init(c, round, *carry, own[*carry]);

    build_loop_start(
        builder, (Loop){.index = "joined", .from = round->from, .to = to, .place = c->place, .joins = true});
    Value index = value_of(IR_INDEX, TYPE_I32, c->place);
    index.loop = c->program->loops.count - 1;
    ValueId part = build_value(builder, index);
    Access place = {.index = {round->record, part}};
    if (runs_stream(c->program))
        place = (Access){.index = {apply(c, FN_ADD, round->record, part), integer(c, 0)}};
    VEC_EACH (carry, &round->carries) {
        place.tensor = round->tensors[*carry];
        start_joining(c, *carry, inits[*carry], place);
    }
    merge_sides(c, round);
    build_loop_end(builder);
}

static void start_pass(Copier *c, int pass) {
    c->left = integer(c, pass * c->sharing.slice_cols);
    c->has_slice = c->leads;
    c->copies.slices = no_values(c->builder.arena, c->old);
}

// The loop makes no trip in a run that is not to join. What follows it is copied here for every pass but the
// last.
static void join_parts(Copier *c, const Round *round) {
    ValueId *own = NEW(c->builder.arena, ValueId, c->old->carries.count);
    VEC_EACH (carry, &round->carries)
        own[*carry] = deposit(c, round, *carry);
    ValueId to = build_where(&c->builder, c->place, arrive(c, round), round->to, round->from);
    int passes = c->sharing.in_passes ? c->sharing.slices : 1;
    for (int pass = 0; pass < passes; pass++) {
        if (pass)
            copy_region(c, loop_at(c->old, round->loop)->after);
        if (c->sharing.in_passes)
            start_pass(c, pass);
        build_joining_loop(c, round, own, to);
    }
}

// Joins each bunch of runs, and leaves `all` to join the bunches. Every run arrives in that round too, so its
// last one comes after all the bunches have been stored.
static void join_bunches(Copier *c, Round *all) {
    int size = bunch_size(c->program);
    ValueId bunch = apply(c, FN_FLOOR_DIV, c->run, integer(c, size));
    Round own = *all;
    own.neighbours = size;
    own.from = apply(c, FN_MUL, bunch, integer(c, size));
    own.to = apply(c, FN_MIN, apply(c, FN_ADD, own.from, integer(c, size)), all->to);
    join_parts(c, &own);

    c->builder.line = "arrival";
    all->tensors = c->of_bunches;
    all->part = build_where(&c->builder, c->place, c->leads, bunch, integer(c, NOWHERE));
    all->to = integer(c, (int)ceil_div(c->program->runs, size));
}

static Round equal_round(Copier *c) {
    Round round = {.part = c->run, .from = integer(c, 0), .to = integer(c, c->program->runs)};
    round.record = work_tile_number(c);
    return round;
}

// The first run keeps its own values, and joins those of the others to them.
static Round streamed_round(Copier *c) {
    Round round = {.record = run_fact(c, RUN_RECORD)};
    round.part = integer(c, 0);
    round.from = integer(c, 1);
    round.to = run_fact(c, RUN_COUNT);
    return round;
}

void join_runs(Copier *c, LoopId loop) {
    c->builder.line = "arrival";
    Round all = runs_stream(c->program) ? streamed_round(c) : equal_round(c);
    all.loop = loop;
    all.neighbours = c->program->runs;
    for (CarryId carry = 0; carry < c->old->carries.count; carry++)
        if (c->old->carries.at[carry].loop == loop && c->sharing.joins[carry].needed)
            VEC_PUSH(c->builder.arena, &all.carries, carry);
    all.tensors = c->of_runs;
    if (c->of_bunches)
        join_bunches(c, &all);
    join_parts(c, &all);
}
