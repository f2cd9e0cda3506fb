// Operators, slices and the expressions that must be integers.
#include "base/integer.h"
#include "front/typing.h"

#include <math.h>

ValueId type_integers(Typing *typing, const Expr *expr, const char *what) {
    Builder *builder = &typing->builder;
    ValueId integers = type_expression(typing, expr);
    Type type = built(builder, integers)->type;
    if (type == TYPE_I32)
        return integers;
    return build_error(builder, expr->place,
                       "%s must be an integer, not %s; '//' divides integers, and i32(x) converts", what,
                       type_name(type));
}

ValueId type_index(Typing *typing, const Expr *expr, const char *what) {
    Builder *builder = &typing->builder;
    ValueId index = type_integers(typing, expr, what);
    const Value *value = built(builder, index);
    if (!value->tile)
        return index;
    return build_error(builder, expr->place, "%s must be a scalar, not a tile of %s", what,
                       value_shape_text(builder->arena, value));
}

int type_constant(Typing *typing, const Expr *expr, const char *what, int least, int most) {
    Expr literal = *expr;
    float number = expr->number.f;
    if (expr->kind == EXPR_NUMBER && expr->type == TYPE_F32 && number == floorf(number) &&
        number <= 0x1p24F) {
        literal.type = TYPE_I32; // as in 4096.0 or 1e3
        literal.number.i = (int32_t)number;
    }
    const Value *value = built(&typing->builder, type_index(typing, &literal, what));
    int integer = value->constant.i;
    if (value->opcode != IR_CONSTANT)
        diag_at(typing->builder.diag, expr->place,
                "%s must be a constant: numbers and params, not sizes or indices", what);
    else if (integer < least || integer > most)
        diag_at(typing->builder.diag, expr->place, "%s must be from %d to %d, not %d", what, least, most,
                integer);
    return (int)max_of(least, min_of(integer, most));
}

static ValueId type_operator(Typing *typing, const Expr *expr) {
    ValueId operands[3] = {0};
    for (int i = 0; i < expr->items.count; i++)
        operands[i] = type_expression(typing, expr->items.at[i]);
    return build_apply(&typing->builder, expr->place, expr->function, operands);
}

// a < b < c means a < b and b < c.
static ValueId type_chain(Typing *typing, const Expr *chain) {
    int left = type_expression(typing, chain->items.at[0]);
    ValueId all = -1;
    for (int i = 1; i < chain->items.count; i++) {
        const Expr *link = chain->items.at[i];
        ValueId right = type_expression(typing, link->items.at[0]);
        ValueId holds = build_apply(&typing->builder, link->place, link->function, (int[3]){left, right});
        all = all < 0 ? holds : build_apply(&typing->builder, link->place, FN_AND, (int[3]){all, holds});
        left = right;
    }
    return all;
}

// A negative bound counts from the end.
static int type_bound(Typing *typing, const Expr *bound, int omitted, int extent) {
    if (!bound)
        return omitted;
    int position = type_constant(typing, bound, "a slice's bound", -MAX_TILE_ELEMENTS, MAX_TILE_ELEMENTS);
    return position < 0 ? position + extent : position;
}

// The rows, or the columns, that a slice takes.
typedef struct Stride {
    int start, count, step;
} Stride;

static Stride type_range(Typing *typing, const Expr *range, const char *unit, int extent) {
    Diag *diag = typing->builder.diag;
    if (range->kind != EXPR_RANGE) {
        diag_at(diag, range->place, "a tile takes ranges, as in x[0:64, :]; write i:i + 1 for one");
        return (Stride){0, extent, 1};
    }
    const Expr *written = range->items.at[2];
    int step =
        written ? type_constant(typing, written, "a slice's step", -MAX_TILE_ELEMENTS, MAX_TILE_ELEMENTS) : 1;
    if (!step) {
        diag_at(diag, written->place, "a slice's step cannot be 0");
        step = 1;
    }
    int start = type_bound(typing, range->items.at[0], step > 0 ? 0 : extent - 1, extent);
    int end = type_bound(typing, range->items.at[1], step > 0 ? extent : -1, extent);
    int count = (int)ceil_div(end - start, step);
    bool is_inside = step > 0 ? start >= 0 && end <= extent : start < extent && end >= -1;
    if (count < 1 || !is_inside)
        diag_at(diag, range->place, "the slice %d:%d %s the tile's %d %s", start, end,
                count < 1 ? "takes none of" : "reaches outside", extent, unit);
    return (Stride){start, (int)max_of(count, 1), count > 1 ? step : 1};
}

static ValueId build_stride(Builder *builder, Place place, Opcode opcode, Stride stride) {
    ValueId indices = build_indices(builder, place, opcode, stride.count);
    indices = build_binary(builder, place, FN_MUL, indices, build_integer(builder, place, stride.step));
    return build_binary(builder, place, FN_ADD, indices, build_integer(builder, place, stride.start));
}

static ValueId type_slice(Typing *typing, const Expr *expr) {
    Builder *builder = &typing->builder;
    ValueId operand = type_expression(typing, expr->items.at[0]);
    int ranges = expr->items.count - 1;
    Value whole = *built(builder, operand);
    if (ranges < 1 || ranges > 2)
        return build_error(builder, expr->place, "a tile takes one or two ranges, not %d", ranges);
    if (!whole.tile)
        diag_at(builder->diag, expr->place, "a scalar cannot be sliced");
    Stride down = type_range(typing, expr->items.at[1], "rows", whole.rows);
    Stride across = {0, whole.cols, 1};
    if (ranges == 2)
        across = type_range(typing, expr->items.at[2], "columns", whole.cols);
    if (down.step == 1 && across.step == 1)
        return build_slice(builder, expr->place, operand, down.start, across.start, down.count, across.count);
    ValueId rows = build_stride(builder, expr->place, IR_ROWS, down);
    return build_pick(builder, expr->place, operand, rows,
                      build_stride(builder, expr->place, IR_COLS, across));
}

ValueId type_expression(Typing *typing, const Expr *expr) {
    Builder *builder = &typing->builder;
    switch (expr->kind) {
    case EXPR_NUMBER:
        return build_constant(builder, expr->place, expr->type, expr->number);
    case EXPR_NAME:
        return scope_value(typing, expr);
    case EXPR_OPERATOR:
        return type_operator(typing, expr);
    case EXPR_CHAIN:
        return type_chain(typing, expr);
    case EXPR_CALL:
        return type_call(typing, expr);
    case EXPR_SUBSCRIPT:
        return type_slice(typing, expr);
    case EXPR_TRANSPOSE:
        return build_transpose(builder, expr->place, type_expression(typing, expr->items.at[0]));
    default:
        return build_error(builder, expr->place, "a range has no meaning here");
    }
}
