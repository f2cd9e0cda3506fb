// load, store and add_to.
#include "front/typing.h"

#include "base/plural.h"

static Tensor *find_tensor(Typing *typing, const Expr *call) {
    Builder *builder = &typing->builder;
    const Expr *position = call->items.at[0];
    if (position->kind != EXPR_SUBSCRIPT || position->items.at[0]->kind != EXPR_NAME) {
        diag_at(builder->diag, position->place, "%s takes a position in a tensor, such as T[i, j]",
                call->name);
        return NULL;
    }
    const Expr *name = position->items.at[0];
    const Symbol *symbol = scope_find(typing, name);
    if (symbol && symbol->kind != SYMBOL_TENSOR && builder->diag->status == STATUS_OK)
        diag_at(builder->diag, name->place, "'%s' is not a tensor%s", symbol->name,
                outline_suggest(builder->arena, typing->outline, name->name, SYMBOL_TENSOR, SYMBOL_TENSOR));
    return symbol && symbol->kind == SYMBOL_TENSOR ? &builder->program->tensors.at[symbol->ref] : NULL;
}

static const Access *type_position(Typing *typing, const Expr *position, const Tensor *tensor) {
    Builder *builder = &typing->builder;
    Access *access = NEW(builder->arena, Access, 1);
    access->tensor = (int)(tensor - builder->program->tensors.at);
    int count = position->items.count - 1;
    if (count != tensor->rank) {
        diag_at(builder->diag, position->place, "'%s' has %d dimension%s, but is given %d %s", tensor->name,
                tensor->rank, plural(tensor->rank), count, count == 1 ? "index" : "indices");
        return access;
    }
    for (int dim = 0; dim < MAX_RANK; dim++)
        access->index[dim] = access->end[dim] = -1;
    for (int dim = 0; dim < count; dim++) {
        const Expr *item = position->items.at[dim + 1];
        const Expr *start = item->kind == EXPR_RANGE ? item->items.at[0] : item;
        const Expr *end = item->kind == EXPR_RANGE ? item->items.at[1] : NULL;
        access->index[dim] =
            start ? type_index(typing, start, "an index") : build_integer(builder, item->place, 0);
        if (end)
            access->end[dim] = type_index(typing, end, "the end of a range");
    }
    return access;
}

static Value type_access(Typing *typing, const Expr *call, Opcode opcode, Tensor *tensor) {
    *(opcode == IR_LOAD ? &tensor->read : &tensor->written) = true;
    Value value = value_of(opcode, type_is_float(tensor->type) ? tensor->type : TYPE_I32, call->place);
    value.access = type_position(typing, call->items.at[0], tensor);
    if (tensor->col_dim >= 0)
        value_set_tile(&value, tensor->tile_rows, tensor->tile_cols);
    if (tensor->read && tensor->written)
        diag_at(typing->builder.diag, call->place,
                "'%s' is both read and written, and a tensor may be only one", tensor->name);
    return value;
}

ValueId type_load(Typing *typing, const Expr *call) {
    Tensor *tensor = find_tensor(typing, call);
    if (!tensor)
        return build_integer(&typing->builder, call->place, 1);
    return build_value(&typing->builder, type_access(typing, call, IR_LOAD, tensor));
}

static void check_stored(Builder *builder, Place place, const Tensor *tensor, const Value *stored) {
    if (value_broadcasts_to(stored, tensor->tile_rows, tensor->tile_cols))
        return;
    if (tensor->col_dim < 0)
        diag_at(builder->diag, place, "'%s' has no tile, so it takes one element at a time, not [%d, %d]",
                tensor->name, stored->rows, stored->cols);
    else
        diag_at(builder->diag, place, "the tile of '%s' is [%d, %d], and [%d, %d] does not broadcast to it%s",
                tensor->name, tensor->tile_rows, tensor->tile_cols, stored->rows, stored->cols,
                value_broadcasts_to(stored, tensor->tile_cols, tensor->tile_rows) ? "; is a .T missing?"
                                                                                  : "");
}

ValueId type_store(Typing *typing, const Expr *call, Opcode opcode) {
    Builder *builder = &typing->builder;
    Tensor *tensor = find_tensor(typing, call);
    if (!tensor)
        return build_integer(builder, call->place, 1);
    if (tensor->type == TYPE_I8 || tensor->type == TYPE_U4)
        return build_error(builder, call->place, "'%s' is of type %s, which can only be read", tensor->name,
                           type_name(tensor->type));
    if (opcode == IR_ADD_TO && type_bits(tensor->type) == 8)
        diag_at(builder->diag, call->place, "there is no atomic add of %s; make '%s' f16, bf16 or f32",
                type_name(tensor->type), tensor->name);
    Value value = type_access(typing, call, opcode, tensor);
    const Expr *stored = call->items.at[1];
    value.args[0] = build_convert(builder, call->place, type_expression(typing, stored), value.type);
    value.tile |= built(builder, value.args[0])->tile;
    check_stored(builder, stored->place, tensor, built(builder, value.args[0]));
    return build_value(builder, value);
}
