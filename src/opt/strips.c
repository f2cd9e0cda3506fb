// A reduction along the rows must end before its readers begin. So each level of reductions gets a loop,
// which carries their totals, and the last loop stores. Every loop loads and computes again what it needs.
#include "opt/strips.h"

#include "base/integer.h"
#include "ir/alias.h"
#include "ir/updates.h"
#include "opt/rewrite.h"
#include "opt/rows.h"

#include <string.h>

typedef struct Survey {
    const Program *program; // simplified
    int *level;             // of each value: the loops that end before it can be computed
    int loops;
    int rows, length;        // the most of any long value
    const Value *obstacle;   // the first value that allows no strips, or NULL
    const Value *misaligned; // the load to whose row the strips are aligned, or NULL
} Survey;

static bool reduces_long_rows(const Program *program, const Value *value) {
    return value->opcode == IR_ROW_REDUCE && is_long(program_value(program, value->args[0]));
}

static bool stores_long_rows(const Value *value) {
    return value_has(value, WRITES_MEMORY) && is_long(value);
}

// Whether a strip of it needs only that strip of its operands.
static bool works_by_columns(const Program *program, const Value *value) {
    if (value->access)
        return moves_by_columns(program, value);
    return value->opcode == IR_APPLY || value->opcode == IR_COLS || value->opcode == IR_COL_REDUCE;
}

static bool reads_long_rows(const Program *program, const Value *value) {
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(program, value, operands); i-- > 0;)
        if (is_long(program_value(program, operands[i])))
            return true;
    return false;
}

// Else one strip could store what a later one loads.
static bool is_stored_where_loaded(const Program *program, const Value *load) {
    VEC_EACH (store, &program->values)
        if (stores_long_rows(store) && store->access->tensor == load->access->tensor &&
            !accesses_coincide(program, load, store) && !accesses_are_apart(program, load, store))
            return false;
    return true;
}

static bool allows_strips(const Program *program, const Value *value) {
    if (!is_long(value))
        return reduces_long_rows(program, value) || !reads_long_rows(program, value);
    return works_by_columns(program, value) &&
           (value->opcode != IR_LOAD || is_stored_where_loaded(program, value));
}

// False if the program cannot be cut.
static bool take_survey(Arena *arena, const Program *source, Survey *survey) {
    *survey = (Survey){0};
    if (program_has_loop(source) || program_has_mma(source))
        return false;
    const Program *program = simplified_copy(arena, &(Diag){.arena = arena}, source).program;
    *survey = (Survey){.program = program, .level = NEW(arena, int, program->values.count)};
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        if (!survey->obstacle && !allows_strips(program, value))
            survey->obstacle = value;
        ValueId operands[MAX_OPERANDS];
        for (int i = value_operands(program, value, operands); i-- > 0;)
            survey->level[v] = (int)max_of(survey->level[v], survey->level[operands[i]]);
        survey->level[v] += reduces_long_rows(program, value);
        if (!is_long(value))
            continue;
        survey->loops = (int)max_of(survey->loops, survey->level[v] + 1);
        survey->rows = (int)max_of(survey->rows, value->rows);
        survey->length = (int)max_of(survey->length, value->cols);
    }
    if (!survey->obstacle && survey->rows == 1 && survey->length >= LEAST_ALIGNED_ROW)
        survey->misaligned = find_misaligned_load(program);
    return !survey->obstacle && survey->loops && survey->loops <= MAX_WRITTEN_LOOPS;
}

// The columns that the strips must cover.
static int covered_length(const Survey *survey) {
    return survey->length + (survey->misaligned ? most_lead(survey->program, survey->misaligned) : 0);
}

typedef struct Cutter {
    Builder builder;
    const Survey *survey;
    const Program *old;
    int width;
    ValueId *copies; // of each old value: a short one's copy, or a long one's strip in the loop that is open
    ValueId left;    // the first column of that strip
    ValueId lead;    // the columns by which the first strip starts before the row, or NONE
} Cutter;

static ValueId strip_columns(Cutter *c, Place place) {
    ValueId columns = build_indices(&c->builder, place, IR_COLS, c->width);
    return build_binary(&c->builder, place, FN_ADD, c->left, columns);
}

static bool is_padded(const Cutter *c, const Value *row) {
    return row->cols < round_up(covered_length(c->survey), c->width);
}

static ValueId copy_of(Cutter *c, ValueId v);

// Begins the line of an old value, and gives that value on the copies of its operands.
static Value on_copied_operands(Cutter *c, Value value) {
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(c->old, &value, operands); i-- > 0;)
        copy_of(c, operands[i]);
    value_map_operands(c->builder.arena, c->old, &value, c->copies);
    c->builder.line = value.name;
    return value;
}

static ValueId copy_of(Cutter *c, ValueId v) {
    if (c->copies[v] != NONE)
        return c->copies[v];
    Value value = on_copied_operands(c, *program_value(c->old, v));
    if (!is_long(&value))
        return c->copies[v] = build_value(&c->builder, value);
    if (value.opcode == IR_COLS)
        return c->copies[v] = strip_columns(c, value.place);
    if (value.access && is_padded(c, &value))
        end_at_last_column(&c->builder, &value);
    if (value.access)
        shift_columns(&c->builder, &value, c->left);
    value.cols = c->width;
    return c->copies[v] = build_value(&c->builder, value);
}

static ValueId find_lead(Cutter *c) {
    Value load = on_copied_operands(c, *c->survey->misaligned);
    return build_lead(&c->builder, &load);
}

static void start_loop(Cutter *c, int level) {
    Builder *builder = &c->builder;
    Place place = c->old->place;
    builder->line = arena_printf(builder->arena, "strip%d", level);
    Loop loop = {.index = builder->line, .place = place, .aligns = c->lead != NONE, .strips = true};
    loop.from = build_integer(builder, place, 0);
    loop.to = build_integer(builder, place, (int)ceil_div(covered_length(c->survey), c->width));
    build_loop_start(builder, loop);

    Value index = value_of(IR_INDEX, TYPE_I32, place);
    index.loop = level;
    c->left = build_with_integer(builder, place, FN_MUL, build_value(builder, index), c->width);
    if (c->lead != NONE)
        c->left = build_binary(builder, place, FN_SUB, c->left, c->lead);
    for (ValueId v = 0; v < c->old->values.count; v++)
        if (is_long(program_value(c->old, v)))
            c->copies[v] = NONE;
}

// A reduction becomes a carry, which starts from its identity.
static void start_total(Cutter *c, const Value *reduction, int level) {
    Builder *builder = &c->builder;
    builder->line = reduction->name;
    Element identity = reduction_identity(reduction->function, reduction->type);
    ValueId init = build_constant(builder, reduction->place, reduction->type, identity);
    VEC_PUSH(builder->arena, &builder->program->carries, (Carry){reduction->name, level, NONE, init});
}

static ValueId is_inside_row(Cutter *c, Place place, const Value *row) {
    Builder *builder = &c->builder;
    ValueId columns = strip_columns(c, place);
    ValueId before_end = build_with_integer(builder, place, FN_LESS, columns, row->cols);
    if (c->lead == NONE)
        return before_end;
    ValueId from_start = build_with_integer(builder, place, FN_GREATER_EQUAL, columns, 0);
    return build_binary(builder, place, FN_AND, from_start, before_end);
}

static void add_to_total(Cutter *c, const Value *reduction, CarryId carry) {
    Builder *builder = &c->builder;
    Place place = reduction->place;
    const Value *row = program_value(c->old, reduction->args[0]);
    ValueId strip = copy_of(c, reduction->args[0]);
    builder->line = reduction->name;
    if (is_padded(c, row))
        strip = mask_padding(builder, reduction, strip, is_inside_row(c, place, row));
    ValueId part = build_reduce(builder, place, IR_ROW_REDUCE, reduction->function, strip);
    ValueId earlier = build_carried(builder, IR_PREV, carry, part);
    ValueId total = build_binary(builder, place, reduction->function, earlier, part);
    builder->program->carries.at[carry].value = total;
}

static Ints reductions_in_loop(const Cutter *c, int level) {
    Ints reductions = {0};
    for (ValueId v = 0; v < c->old->values.count; v++)
        if (reduces_long_rows(c->old, program_value(c->old, v)) && c->survey->level[v] == level + 1)
            VEC_PUSH(c->builder.arena, &reductions, v);
    return reductions;
}

static void add_loop(Cutter *c, int level) {
    Program *program = c->builder.program;
    Ints reductions = reductions_in_loop(c, level);
    CarryId first = program->carries.count;
    VEC_EACH (v, &reductions)
        start_total(c, program_value(c->old, *v), level);

    start_loop(c, level);
    for (int i = 0; i < reductions.count; i++)
        add_to_total(c, program_value(c->old, reductions.at[i]), first + i);
    for (ValueId v = 0; v < c->old->values.count && level + 1 == c->survey->loops; v++)
        if (stores_long_rows(program_value(c->old, v)))
            copy_of(c, v);
    build_loop_end(&c->builder);

    for (int i = 0; i < reductions.count; i++) {
        const Carry *total = &program->carries.at[first + i];
        c->builder.line = total->name;
        c->copies[reductions.at[i]] = build_carried(&c->builder, IR_LAST, first + i, total->value);
    }
}

// Short values stand between the loops, as early as they can. Their stores come after every load.
static void add_short_values(Cutter *c, int level) {
    for (ValueId v = 0; v < c->old->values.count; v++) {
        const Value *value = program_value(c->old, v);
        int own = value_has(value, WRITES_MEMORY) ? c->survey->loops : c->survey->level[v];
        if (!is_long(value) && own == level)
            copy_of(c, v);
    }
}

static void copy_extents(Cutter *c) {
    Program *program = c->builder.program;
    VEC_EACH (old, &c->old->tensors) {
        Tensor tensor = *old;
        for (int d = 0; d < tensor.rank; d++)
            tensor.shape[d] = copy_of(c, tensor.shape[d]);
        VEC_PUSH(c->builder.arena, &program->tensors, tensor);
    }
    VEC_EACH (index, &c->old->grid) {
        GridIndex copy = {index->name, copy_of(c, index->extent)};
        VEC_PUSH(c->builder.arena, &program->grid, copy);
    }
}

static Program *cut(Arena *arena, const Survey *survey, int width) {
    const Program *old = survey->program;
    Program *program = program_without_body(arena, old);
    Diag mistyped = {.arena = arena};
    Cutter c = {.builder = {.arena = arena, .diag = &mistyped, .program = program},
                .survey = survey,
                .old = old,
                .width = width,
                .copies = no_values(arena, old)};
    build_start(&c.builder);
    copy_extents(&c);
    add_short_values(&c, 0);
    c.lead = survey->misaligned ? find_lead(&c) : NONE;
    for (int level = 0; level < survey->loops; level++) {
        add_loop(&c, level);
        add_short_values(&c, level + 1);
    }
    INVARIANT(arena, mistyped.status == STATUS_OK);
    program->pipelined = busiest_innermost_loop(program);
    return program;
}

// Of the long loads. Each has a ring of its own.
static int64_t loaded_bytes(const Program *program) {
    int64_t bits = 0;
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_LOAD && is_long(value))
            bits += (int64_t)value->rows * value->cols * type_bits(accessed_tensor(program, value)->type);
    return bits / 8;
}

// Each of several rows has a warp, and the warps of a group that have none are idle.
static int occupied_rows(const Survey *survey) {
    enum { WARPS_OF_A_GROUP = 4 };
    return survey->rows == 1 ? 1 : (int)round_up(survey->rows, WARPS_OF_A_GROUP);
}

static bool fits_whole(const Survey *survey, int shared_bytes) {
    return (int64_t)occupied_rows(survey) * survey->length <= MOST_WHOLE_ELEMENTS &&
           loaded_bytes(survey->program) * LEAST_WHOLE_SLOTS <= shared_bytes;
}

// Every thread of a group then has whole blocks of columns, however the strip is folded.
static int width_step(const Survey *survey) {
    return survey->rows == 1 ? STRIP_STEP_ELEMENTS : LEAST_LONG_ROW;
}

// Each run gets equally many strips, of the least width that gives no more of them.
static int strip_width(Arena *arena, const Survey *survey, StripOptions options) {
    int step = width_step(survey);
    int64_t step_bytes = max_of(loaded_bytes(cut(arena, survey, step)), 1);
    int64_t steps = min_of(MOST_STRIP_ELEMENTS / step / occupied_rows(survey),
                           options.shared_bytes / STRIP_SLOTS / step_bytes);
    int64_t strips = round_up(ceil_div(covered_length(survey), step * max_of(steps, 1)), options.runs);
    return (int)round_up(ceil_div(covered_length(survey), strips), step);
}

const Program *cut_into_strips(Arena *arena, const Program *program, StripOptions options) {
    Survey survey;
    if (!take_survey(arena, program, &survey) || survey.length <= width_step(&survey))
        return program;
    if (options.runs == 1 && !survey.misaligned && fits_whole(&survey, options.shared_bytes))
        return program;
    Program *strips = cut(arena, &survey, strip_width(arena, &survey, options));
    strips->written = program;
    return check_updates(arena, &(Diag){.arena = arena}, strips) ? strips : program;
}

int most_strips(Arena *arena, const Program *program) {
    Survey survey;
    return take_survey(arena, program, &survey) ? (int)ceil_div(survey.length, width_step(&survey)) : 1;
}

const char *why_rows_stay_whole(Arena *arena, const Program *program) {
    Survey survey;
    bool can_cut = take_survey(arena, program, &survey);
    if (survey.length <= STRIP_STEP_ELEMENTS)
        return NULL;
    if (survey.obstacle && is_long(survey.obstacle) && works_by_columns(survey.program, survey.obstacle))
        return arena_printf(arena,
                            "one strip of a store could overwrite what '%s' on line %d loads for another",
                            survey.obstacle->name, survey.obstacle->place.line);
    if (survey.obstacle)
        return arena_printf(arena, "'%s' on line %d needs other columns than its own", survey.obstacle->name,
                            survey.obstacle->place.line);
    if (!can_cut)
        return arena_printf(arena, "its reductions would take %d loops, and %d is the most", survey.loops,
                            MAX_WRITTEN_LOOPS);
    if (!check_updates(arena, &(Diag){.arena = arena}, cut(arena, &survey, width_step(&survey))))
        return "a store in place would not wait for the reductions that load the same tensor";
    return NULL;
}
