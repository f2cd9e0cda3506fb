#include "ir/build.h"

#include "base/integer.h"

#include <math.h>
#include <string.h>

Value value_of(Opcode opcode, Type type, Place place) {
    return (Value){
        .opcode = opcode, .type = type, .rows = 1, .cols = 1, .args = {-1, -1, -1}, .place = place};
}

void value_set_tile(Value *value, int rows, int cols) {
    value->tile = true;
    value->rows = rows;
    value->cols = cols;
}

bool value_broadcasts_to(const Value *value, int rows, int cols) {
    return (value->rows == rows || value->rows == 1) && (value->cols == cols || value->cols == 1);
}

const char *value_shape_text(Arena *arena, const Value *value) {
    return value->tile ? arena_printf(arena, "[%d, %d]", value->rows, value->cols) : "a scalar";
}

static const char *shape_of(const Builder *builder, ValueId value) {
    return value_shape_text(builder->arena, built(builder, value));
}

Program *program_without_body(Arena *arena, const Program *old) {
    Program *program = NEW(arena, Program, 1);
    *program = (Program){.name = old->name,
                         .place = old->place,
                         .params = old->params,
                         .sizes = old->sizes,
                         .scalars = old->scalars,
                         .types = old->types,
                         .in_chain = old->in_chain,
                         .written = program_meaning(old)};
    return program;
}

ValueId *no_values(Arena *arena, const Program *old) {
    ValueId *values = NEW(arena, ValueId, old->values.count);
    return memset(values, NONE, sizeof(ValueId) * (size_t)old->values.count);
}

static void begin_region(Builder *builder, LoopId parent, LoopId previous) {
    builder->region = VEC_PUSH(builder->arena, &builder->program->regions, (Region){parent, previous, NONE});
}

void build_start(Builder *builder) {
    INVARIANT(builder->arena, !builder->program->regions.count);
    begin_region(builder, NONE, NONE);
}

void build_loop_start(Builder *builder, Loop loop) {
    Program *program = builder->program;
    loop.before = builder->region;
    loop.first = builder->region + 1;
    loop.last = loop.after = NONE;
    LoopId id = VEC_PUSH(builder->arena, &program->loops, loop);
    program->regions.at[loop.before].next = id;
    begin_region(builder, id, NONE);
}

void build_loop_end(Builder *builder) {
    Program *program = builder->program;
    LoopId id = program->regions.at[builder->region].parent;
    INVARIANT(builder->arena, id != NONE);
    Loop *loop = &program->loops.at[id];
    loop->last = builder->region;
    begin_region(builder, program->regions.at[loop->before].parent, id);
    loop->after = builder->region;
}

ValueId build_value(Builder *builder, Value value) {
    if ((int64_t)value.rows * value.cols > MAX_TILE_ELEMENTS) {
        diag_at(builder->diag, value.place, "this tile is [%d, %d], but a tile may have at most %d elements",
                value.rows, value.cols, MAX_TILE_ELEMENTS);
        value_set_tile(&value, (int)min_of(value.rows, MAX_TILE_ELEMENTS),
                       (int)min_of(value.cols, MAX_TILE_ELEMENTS));
    }
    value.region = builder->region;
    value.name = builder->line;
    return VEC_PUSH(builder->arena, &builder->program->values, value);
}

ValueId build_constant(Builder *builder, Place place, Type type, Element constant) {
    Value value = value_of(IR_CONSTANT, type, place);
    value.constant = constant;
    return build_value(builder, value);
}

ValueId build_float(Builder *builder, Place place, float number) {
    return build_constant(builder, place, TYPE_F32, (Element){.f = number});
}

ValueId build_integer(Builder *builder, Place place, int integer) {
    return build_constant(builder, place, TYPE_I32, (Element){.i = integer});
}

ValueId build_carried(Builder *builder, Opcode opcode, CarryId carry, ValueId like) {
    const Value *carried = built(builder, like);
    Value value = value_of(opcode, carried->type, carried->place);
    if (carried->tile)
        value_set_tile(&value, carried->rows, carried->cols);
    value.carry = carry;
    value.distance = opcode == IR_PREV;
    return build_value(builder, value);
}

Access *own_access(Builder *builder, Value *value) {
    Access *access = arena_copy(builder->arena, value->access, sizeof *access);
    value->access = access;
    return access;
}

ValueId build_error(Builder *builder, Place place, const char *format, ...) {
    if (builder->diag->status == STATUS_OK) {
        Text message = {.arena = builder->arena};
        va_list args;
        va_start(args, format);
        text_vprintf(&message, format, args);
        va_end(args);
        diag_at(builder->diag, place, "%s", text_string(&message));
    }
    return build_integer(builder, place, 1);
}

ValueId build_typed_apply(Builder *builder, Place place, Function function, Type type,
                          const ValueId *operands) {
    Value value = value_of(IR_APPLY, type, place);
    value.function = function;
    Element constants[3] = {0};
    bool constant = true;
    int arity = function_arity(function);
    for (int i = 0; i < arity; i++) {
        const Value *operand = built(builder, operands[i]);
        int rows = (int)max_of(value.rows, operand->rows);
        int cols = (int)max_of(value.cols, operand->cols);
        if (!value_broadcasts_to(&value, rows, cols) || !value_broadcasts_to(operand, rows, cols))
            diag_at(builder->diag, place, "the shapes %s and %s do not broadcast in '%s'",
                    value_shape_text(builder->arena, &value), shape_of(builder, operands[i]),
                    function_name(function));
        if (operand->tile)
            value_set_tile(&value, rows, cols);
        value.args[i] = operands[i];
        constants[i] = operand->constant;
        constant &= operand->opcode == IR_CONSTANT;
    }
    if (!constant)
        return build_value(builder, value);
    Type operand_type = built(builder, operands[arity - 1])->type;
    return build_constant(builder, place, type, function_apply(function, type, operand_type, constants));
}

// One side of every conversion is f32.
ValueId build_convert(Builder *builder, Place place, ValueId operand, Type type) {
    Type from = built(builder, operand)->type;
    if (from == type)
        return operand;
    if (from != TYPE_F32 && type != TYPE_F32)
        operand = build_typed_apply(builder, place, FN_CONVERT, TYPE_F32, &operand);
    return build_typed_apply(builder, place, FN_CONVERT, type, &operand);
}

static ValueId condition(Builder *builder, Place place, ValueId operand) {
    if (built(builder, operand)->type == TYPE_I32)
        return operand;
    return build_apply(builder, place, FN_NOT_EQUAL, (int[3]){operand, build_integer(builder, place, 0)});
}

static int count_conditions(Function function) {
    return function_has(function, LOGICAL) ? function_arity(function) : function == FN_WHERE;
}

static void check_divisor(Builder *builder, Place place, Function function, const Value *divisor) {
    if (function_has(function, DIVIDES) && divisor->opcode == IR_CONSTANT && divisor->constant.i == 0)
        diag_at(builder->diag, place, "'%s' divides by the constant 0", function_name(function));
}

ValueId build_apply(Builder *builder, Place place, Function function, const ValueId *operands) {
    int arity = function_arity(function);
    int conditions = count_conditions(function);
    if (function_has(function, MAKES_WHOLE) && built(builder, operands[0])->type == TYPE_I32)
        return operands[0];
    ValueId converted[3] = {0};
    Type type = function_has(function, ON_INTEGERS) ? TYPE_I32 : TYPE_F32;
    for (int i = conditions; i < arity; i++) {
        Type given = built(builder, operands[i])->type;
        if (given != TYPE_I32 && function_has(function, ON_FLOATS))
            type = TYPE_F32;
        else if (given != TYPE_I32)
            diag_at(builder->diag, place, "'%s' takes integers, not %s; i32(x) converts",
                    function_name(function), type_name(given));
    }
    for (int i = 0; i < arity; i++)
        converted[i] = i < conditions ? condition(builder, place, operands[i])
                                      : build_convert(builder, place, operands[i], type);
    check_divisor(builder, place, function, built(builder, converted[arity - 1]));
    return build_typed_apply(builder, place, function, function_has(function, COMPARES) ? TYPE_I32 : type,
                             converted);
}

ValueId build_binary(Builder *builder, Place place, Function function, ValueId a, ValueId b) {
    return build_apply(builder, place, function, (ValueId[MAX_ARGS]){a, b});
}

ValueId build_with_integer(Builder *builder, Place place, Function function, ValueId a, int b) {
    return build_binary(builder, place, function, a, build_integer(builder, place, b));
}

ValueId build_where(Builder *builder, Place place, ValueId condition, ValueId a, ValueId b) {
    return build_apply(builder, place, FN_WHERE, (ValueId[]){condition, a, b});
}

ValueId build_cast(Builder *builder, Place place, ValueId operand, Type type) {
    if (type_is_float(type))
        return build_convert(builder, place, operand, type);
    if (type == TYPE_BOOL)
        return build_binary(builder, place, FN_NOT_EQUAL, operand, build_integer(builder, place, 0));
    ValueId integer = build_convert(builder, place, operand, TYPE_I32);
    if (type_bits(type) >= 32)
        return integer;
    integer = build_binary(builder, place, FN_MAX, integer, build_integer(builder, place, type_least(type)));
    return build_binary(builder, place, FN_MIN, integer, build_integer(builder, place, type_greatest(type)));
}

void need_tile(Builder *builder, Place place, ValueId operand, const char *what) {
    if (!built(builder, operand)->tile)
        diag_at(builder->diag, place, "%s takes tiles, not scalars", what);
}

ValueId build_reduce(Builder *builder, Place place, Opcode opcode, Function function, ValueId operand) {
    need_tile(builder, place, operand, "a reduction");
    Value value = value_of(opcode, built(builder, operand)->type == TYPE_I32 ? TYPE_I32 : TYPE_F32, place);
    value.function = function;
    value.args[0] = build_convert(builder, place, operand, value.type);
    const Value *tile = built(builder, operand);
    value_set_tile(&value, opcode == IR_COL_REDUCE ? 1 : tile->rows,
                   opcode == IR_ROW_REDUCE ? 1 : tile->cols);
    return build_value(builder, value);
}

// A minimum or a maximum ignores a NaN, and gives one for nothing else.
Element reduction_identity(Function function, Type type) {
    if (type != TYPE_I32)
        return (Element){.f = function == FN_ADD ? 0 : NAN};
    if (function == FN_ADD)
        return (Element){.i = 0};
    return (Element){.i = function == FN_MIN ? INT32_MAX : INT32_MIN};
}

static bool is_narrow_float(Type type) {
    return type_is_float(type) && type != TYPE_F32;
}

ValueId build_indices(Builder *builder, Place place, Opcode opcode, int count) {
    Value value = value_of(opcode, TYPE_I32, place);
    value_set_tile(&value, opcode == IR_ROWS ? count : 1, opcode == IR_ROWS ? 1 : count);
    return build_value(builder, value);
}

ValueId build_slice(Builder *builder, Place place, ValueId operand, int top, int left, int rows, int cols) {
    const Value *whole = built(builder, operand);
    if (whole->rows == rows && whole->cols == cols)
        return operand;
    Value slice = value_of(IR_SLICE, whole->type, place);
    value_set_tile(&slice, rows, cols);
    slice.args[0] = operand;
    slice.top = top;
    slice.left = left;
    return build_value(builder, slice);
}

ValueId build_pick(Builder *builder, Place place, ValueId operand, ValueId rows, ValueId cols) {
    Value value = value_of(IR_PICK, built(builder, operand)->type, place);
    const Value *down = built(builder, rows);
    const Value *across = built(builder, cols);
    value_set_tile(&value, (int)max_of(down->rows, across->rows), (int)max_of(down->cols, across->cols));
    value.args[0] = operand;
    value.args[1] = rows;
    value.args[2] = cols;
    return build_value(builder, value);
}

ValueId build_transpose(Builder *builder, Place place, ValueId operand) {
    const Value *tile = built(builder, operand);
    if (!tile->tile)
        return operand;
    Value value = value_of(IR_TRANSPOSE, tile->type, place);
    value_set_tile(&value, tile->cols, tile->rows);
    value.args[0] = operand;
    return build_value(builder, value);
}

// A window such as `x: hcat(prev(x)[:, 32:96], new)` is consistent both as f32 and in the type of `new`.
// Leaning to the narrow type at first finds the second.
static Type joined_type(const Builder *builder, Type a, Type b) {
    if (a == b || (builder->tentative && is_narrow_float(a)))
        return a;
    return builder->tentative && is_narrow_float(b) ? b : TYPE_F32;
}

ValueId build_join(Builder *builder, Place place, Opcode opcode, ValueId first, ValueId second) {
    const char *name = opcode == IR_HCAT ? "hcat" : "vcat";
    need_tile(builder, place, first, name);
    need_tile(builder, place, second, name);
    const Value *a = built(builder, first);
    const Value *b = built(builder, second);
    if (opcode == IR_HCAT ? a->rows != b->rows : a->cols != b->cols)
        diag_at(builder->diag, place, "%s needs equal numbers of %s, not %s and %s", name,
                opcode == IR_HCAT ? "rows" : "columns", shape_of(builder, first), shape_of(builder, second));
    Value value = value_of(opcode, joined_type(builder, a->type, b->type), place);
    value_set_tile(&value, opcode == IR_HCAT ? (int)max_of(a->rows, b->rows) : a->rows + b->rows,
                   opcode == IR_HCAT ? a->cols + b->cols : (int)max_of(a->cols, b->cols));
    value.args[0] = build_convert(builder, place, first, value.type);
    value.args[1] = build_convert(builder, place, second, value.type);
    return build_value(builder, value);
}
