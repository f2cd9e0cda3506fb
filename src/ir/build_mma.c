// Types a product: which operands the tensor cores take, and how others become such.
#include "ir/build.h"

static bool is_byte_float(Type type) {
    return type == TYPE_E4M3 || type == TYPE_E5M2;
}

static bool is_byte_integer(Type type) {
    return type == TYPE_I8 || type == TYPE_U8;
}

bool types_multiply(Type a, Type b) {
    if (type_bits(a) == 16 || a == TYPE_TF32)
        return a == b;
    return (is_byte_float(a) && is_byte_float(b)) || (is_byte_integer(a) && is_byte_integer(b));
}

Type product_type(Type operand) {
    return type_is_float(operand) ? TYPE_F32 : TYPE_I32;
}

static bool is_factor(Type type) {
    return types_multiply(type, type);
}

// The type that a tile was saturated to by build_cast, or else i32.
static Type saturated_type(const Builder *builder, const Value *value) {
    const Value *inner = value_applies(value, FN_MIN) ? built(builder, value->args[0]) : NULL;
    if (!inner || !value_applies(inner, FN_MAX))
        return TYPE_I32;
    const Value *least = built(builder, inner->args[1]);
    const Value *greatest = built(builder, value->args[1]);
    for (Type type = TYPE_I8; type <= TYPE_U8; type++)
        if (least->opcode == IR_CONSTANT && least->constant.i == type_least(type) &&
            greatest->opcode == IR_CONSTANT && greatest->constant.i == type_greatest(type))
            return type;
    return TYPE_I32;
}

// Of a tile of i32: the narrower type that its elements were loaded or converted from, or else i32.
static Type integer_origin(const Builder *builder, const Value *value) {
    if (value->opcode == IR_LOAD)
        return accessed_tensor(builder->program, value)->type;
    if (!value_has(value, IS_VIEW) && value->opcode != IR_PICK)
        return saturated_type(builder, value);
    Type first = integer_origin(builder, built(builder, value->args[0]));
    bool is_mixed =
        value_has(value, CONCATENATES) && first != integer_origin(builder, built(builder, value->args[1]));
    return is_mixed ? TYPE_I32 : first;
}

// Whether `scaled` made it.
static bool is_scaled(const Builder *builder, const Value *value) {
    while (value_has(value, IS_VIEW))
        value = built(builder, value->args[0]);
    if (!value_applies(value, FN_MUL) || value->type != TYPE_F32)
        return false;
    const Value *scales = built(builder, value->args[1]);
    if (value_applies(scales, FN_CONVERT))
        scales = built(builder, scales->args[0]);
    return scales->opcode == IR_PICK;
}

// A scaled operand is rounded to bf16, or to f16 beside one of that type. That is exact for the microscaling
// formats.
static void convert_factors(Builder *builder, Place place, ValueId *factors) {
    bool has_scales =
        is_scaled(builder, built(builder, factors[0])) || is_scaled(builder, built(builder, factors[1]));
    bool has_f16 =
        built(builder, factors[0])->type == TYPE_F16 || built(builder, factors[1])->type == TYPE_F16;
    for (int i = 0; i < 2; i++) {
        const Value *factor = built(builder, factors[i]);
        Type origin = factor->type == TYPE_I32 ? integer_origin(builder, factor) : factor->type;
        if (has_scales && (is_scaled(builder, factor) || type_bits(origin) <= 8))
            factors[i] = build_convert(builder, place, factors[i], has_f16 ? TYPE_F16 : TYPE_BF16);
        else if (is_byte_integer(origin) && factor->type == TYPE_I32 &&
                 !type_is_float(built(builder, factors[1 - i])->type))
            factors[i] = build_typed_apply(builder, place, FN_CONVERT, origin, &factors[i]);
    }
}

static void check_factors(Builder *builder, Place place, const Value *a, const Value *b) {
    Type wanted = is_factor(a->type) ? a->type : TYPE_F16;
    if (is_factor(b->type))
        wanted = b->type;
    if (!is_factor(a->type) || !is_factor(b->type))
        diag_at(builder->diag, place,
                "mma takes 16-bit or 8-bit floats, tf32 or 8-bit integers, but its %s operand is %s; convert "
                "it, as in %s(x)",
                is_factor(a->type) ? "second" : "first", type_name(is_factor(a->type) ? b->type : a->type),
                type_name(wanted));
    else if (!types_multiply(a->type, b->type))
        diag_at(builder->diag, place,
                "mma takes operands of one type, not %s and %s; convert one, as in %s(x)", type_name(a->type),
                type_name(b->type), type_name(wanted));
    else if (a->cols != b->rows)
        diag_at(
            builder->diag, place,
            "mma cannot multiply [%d, %d] by [%d, %d]: the first's columns must match the second's rows%s",
            a->rows, a->cols, b->rows, b->cols,
            a->cols == b->cols || a->rows == b->rows ? "; is a .T missing?" : "");
}

// An addend that is larger than the product, or a float beside integers, is added afterwards.
ValueId build_mma(Builder *builder, Place place, ValueId a, ValueId b, ValueId c) {
    need_tile(builder, place, a, "mma");
    need_tile(builder, place, b, "mma");
    ValueId factors[] = {a, b};
    convert_factors(builder, place, factors);
    const Value *first = built(builder, factors[0]);
    const Value *second = built(builder, factors[1]);
    check_factors(builder, place, first, second);

    Value value = value_of(IR_MMA, is_byte_integer(first->type) ? TYPE_I32 : TYPE_F32, place);
    value_set_tile(&value, first->rows, second->cols);
    value.args[ARG_A] = factors[0];
    value.args[ARG_B] = factors[1];
    if (c == NONE)
        return build_value(builder, value);
    bool is_wider = value.type == TYPE_I32 && built(builder, c)->type != TYPE_I32;
    if (is_wider || !value_broadcasts_to(built(builder, c), value.rows, value.cols))
        return build_binary(builder, place, FN_ADD, build_value(builder, value), c);
    value.args[ARG_ADDEND] = build_convert(builder, place, c, value.type);
    return build_value(builder, value);
}
