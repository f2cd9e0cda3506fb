// Operators, slices and the expressions that must be integers.
#include "base/integer.h"
#include "front/typing.h"

#include <math.h>

ValueId type_index(Typing *typing, const Expr *expr, const char *what) {
    Builder *builder = &typing->builder;
    ValueId index = type_expression(typing, expr);
    const Value *value = built(builder, index);
    if (value->tile)
        return build_error(builder, expr->place, "%s must be a scalar, not a tile of %s", what,
                           value_shape_text(builder->arena, value));
    if (value->type != TYPE_I32)
        return build_error(builder, expr->place,
                           "%s must be an integer, not %s; '//' divides integers, and i32(x) converts", what,
                           type_name(value->type));
    return index;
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
    int position = type_constant(typing, bound, "a slice's bound", -MAX_TILE_EXTENT, MAX_TILE_EXTENT);
    return position < 0 ? position + extent : position;
}

// Narrows `extent` to the range's, and gives where it starts.
static int type_range(Typing *typing, const Expr *range, const char *unit, int *extent) {
    if (range->kind != EXPR_RANGE) {
        diag_at(typing->builder.diag, range->place,
                "a tile takes ranges, as in x[0:64, :]; write i:i + 1 for one");
        return 0;
    }
    int start = type_bound(typing, range->items.at[0], 0, *extent);
    int end = type_bound(typing, range->items.at[1], *extent, *extent);
    if (start < 0 || end > *extent || start >= end)
        diag_at(typing->builder.diag, range->place, "the slice %d:%d %s the tile's %d %s", start, end,
                start >= end ? "takes none of" : "reaches outside", *extent, unit);
    *extent = (int)max_of(1, end - start);
    return start;
}

static ValueId type_slice(Typing *typing, const Expr *expr) {
    Builder *builder = &typing->builder;
    ValueId operand = type_expression(typing, expr->items.at[0]);
    int ranges = expr->items.count - 1;
    Value whole = *built(builder, operand);
    Value value = value_of(IR_SLICE, whole.type, expr->place);
    if (ranges < 1 || ranges > 2)
        return build_error(builder, expr->place, "a tile takes one or two ranges, not %d", ranges);
    if (!whole.tile)
        diag_at(builder->diag, expr->place, "a scalar cannot be sliced");
    value_set_tile(&value, whole.rows, whole.cols);
    value.args[0] = operand;
    value.top = type_range(typing, expr->items.at[1], "rows", &value.rows);
    value.left = ranges == 2 ? type_range(typing, expr->items.at[2], "columns", &value.cols) : 0;
    return value.rows == whole.rows && value.cols == whole.cols ? operand : build_value(builder, value);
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
