// load, store and add_to.
#include "front/typing.h"

#include "base/integer.h"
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

// cuBLAS keeps scales in blocks of 128 rows by 4 columns. In a block, rows that are 32 apart are neighbours.
enum { BLOCK_ROWS = 128, BLOCK_COLS = 4, ROWS_APART = 32 };

void block_tensor(Typing *typing, Tensor *tensor) {
    Builder *builder = &typing->builder;
    ValueId *extents = &tensor->shape[tensor->rank++ - 2];
    typing->unblocked[builder->program->tensors.count][0] = extents[0];
    typing->unblocked[builder->program->tensors.count][1] = extents[1];
    extents[0] = build_with_integer(builder, tensor->place, FN_CDIV, extents[0], BLOCK_ROWS);
    extents[1] = build_with_integer(builder, tensor->place, FN_CDIV, extents[1], BLOCK_COLS);
    extents[2] = build_integer(builder, tensor->place, BLOCK_ROWS * BLOCK_COLS);
    tensor->row_dim = tensor->col_dim = NONE;
}

// The block of each of these indices; or -1, which lies outside, for one that passes an end.
static ValueId block_of(Builder *builder, Place place, ValueId indices, ValueId extent, ValueId end,
                        int size) {
    if (end != NONE)
        extent = build_binary(builder, place, FN_MIN, extent, end);
    ValueId inside = build_binary(builder, place, FN_LESS, indices, extent);
    ValueId block = build_with_integer(builder, place, FN_FLOOR_DIV, indices, size);
    return build_where(builder, place, inside, block, build_integer(builder, place, -1));
}

// Turns the last two indices, as they are written, into three for each element.
static void block_access(Typing *typing, Place place, const Tensor *tensor, Access *access) {
    Builder *builder = &typing->builder;
    int first = tensor->rank - 3;
    ValueId *index = &access->index[first];
    ValueId rows = index[0];
    if (!access->gathers)
        rows = build_binary(builder, place, FN_ADD, rows,
                            build_indices(builder, place, IR_ROWS, tensor->tile_rows));
    ValueId cols = build_binary(builder, place, FN_ADD, index[1],
                                build_indices(builder, place, IR_COLS, tensor->tile_cols));
    const ValueId *extents = typing->unblocked[access->tensor];
    index[0] = block_of(builder, place, rows, extents[0], access->end[first], BLOCK_ROWS);
    index[1] = block_of(builder, place, cols, extents[1], access->end[first + 1], BLOCK_COLS);

    enum { NEIGHBOURS = BLOCK_ROWS / ROWS_APART };
    ValueId line = build_with_integer(
        builder, place, FN_MUL, build_with_integer(builder, place, FN_MOD, rows, ROWS_APART), NEIGHBOURS);
    ValueId beside =
        build_with_integer(builder, place, FN_MOD,
                           build_with_integer(builder, place, FN_FLOOR_DIV, rows, ROWS_APART), NEIGHBOURS);
    ValueId start = build_with_integer(builder, place, FN_MUL,
                                       build_binary(builder, place, FN_ADD, line, beside), BLOCK_COLS);
    index[2] = build_binary(builder, place, FN_ADD, start,
                            build_with_integer(builder, place, FN_MOD, cols, BLOCK_COLS));
    access->end[first] = access->end[first + 1] = NONE;
    access->in_blocks = !access->gathers;
    access->gathers = true;
}

// An index may be a column, with one for each of the tile's rows. Where the tensor has no tile, it may be any
// tile, and the access gets its shape.
static ValueId type_place(Typing *typing, const Expr *expr, bool has_tile, bool runs_along, Value *access) {
    Builder *builder = &typing->builder;
    ValueId index = type_integers(typing, expr, "an index");
    const Value *given = built(builder, index);
    if (!given->tile)
        return index;
    const char *shape = value_shape_text(builder->arena, given);
    if (runs_along)
        return build_error(builder, expr->place,
                           "the index along a tile's columns must be a scalar, not a tile of %s; "
                           "a tensor with no `tile` takes a tile as any index",
                           shape);
    if (has_tile && (given->rows != access->rows || given->cols != 1))
        return build_error(builder, expr->place, "an index must be a scalar or a column of [%d, 1], not %s%s",
                           access->rows, shape,
                           given->rows == 1 && given->cols == access->rows ? "; is a .T missing?" : "");
    int rows = (int)max_of(access->rows, given->rows);
    int cols = (int)max_of(access->cols, given->cols);
    if (!value_broadcasts_to(given, rows, cols) || !value_broadcasts_to(access, rows, cols))
        return build_error(builder, expr->place, "the indices' shapes %s and %s do not broadcast",
                           value_shape_text(builder->arena, access), shape);
    value_set_tile(access, rows, cols);
    return index;
}

static void type_position(Typing *typing, const Expr *position, const Tensor *tensor, Value *value) {
    Builder *builder = &typing->builder;
    Access *access = NEW(builder->arena, Access, 1);
    value->access = access;
    access->tensor = (int)(tensor - builder->program->tensors.at);
    bool blocked = typing->outline->tensors.at[access->tensor].blocked;
    bool has_tile = blocked || tensor->col_dim != NONE;
    if (has_tile)
        value_set_tile(value, tensor->tile_rows, tensor->tile_cols);
    int rank = tensor->rank - blocked;
    int count = position->items.count - 1;
    if (count != rank) {
        diag_at(builder->diag, position->place, "'%s' has %d dimension%s, but is given %d %s", tensor->name,
                rank, plural(rank), count, count == 1 ? "index" : "indices");
        return;
    }
    for (int dim = 0; dim < MAX_RANK; dim++)
        access->index[dim] = access->end[dim] = -1;
    for (int dim = 0; dim < count; dim++) {
        const Expr *item = position->items.at[dim + 1];
        bool is_range = item->kind == EXPR_RANGE;
        const Expr *start = is_range ? item->items.at[0] : item;
        bool runs_along = dim == (blocked ? rank - 1 : tensor->col_dim);
        access->index[dim] = start ? type_place(typing, start, has_tile, runs_along, value)
                                   : build_integer(builder, item->place, 0);
        access->gathers |= built(builder, access->index[dim])->tile;
        if (is_range && item->items.at[1])
            access->end[dim] = type_index(typing, item->items.at[1], "the end of a range");
        if (is_range && item->items.at[2])
            diag_at(builder->diag, item->items.at[2]->place,
                    "a range of a tensor has no step; slice the tile that is loaded, or gather rows by a "
                    "column of indices");
    }
    if (blocked)
        block_access(typing, position->place, tensor, access);
}

static Value type_access(Typing *typing, const Expr *call, Opcode opcode, Tensor *tensor) {
    tensor->read |= opcode == IR_LOAD;
    Value value = value_of(opcode, type_is_float(tensor->type) ? tensor->type : TYPE_I32, call->place);
    type_position(typing, call->items.at[0], tensor, &value);
    // Scalars are computed ahead of a loop's trips, so an element that those update cannot be one.
    LoopId loop = region_loop(typing->builder.program, typing->builder.region);
    value.tile |=
        opcode == IR_LOAD && tensor->written && loop != NONE && typing->outline->loops.at[loop].node;
    return value;
}

ValueId type_load(Typing *typing, const Expr *call) {
    Tensor *tensor = find_tensor(typing, call);
    if (!tensor)
        return build_integer(&typing->builder, call->place, 1);
    return build_value(&typing->builder, type_access(typing, call, IR_LOAD, tensor));
}

static void check_stored(Builder *builder, Place place, const Tensor *tensor, const Value *store) {
    const Value *stored = built(builder, store->args[0]);
    if (value_broadcasts_to(stored, store->rows, store->cols))
        return;
    if (tensor->col_dim < 0 && !store->access->gathers)
        diag_at(builder->diag, place, "'%s' has no tile, so it takes one element at a time, not [%d, %d]",
                tensor->name, stored->rows, stored->cols);
    else
        diag_at(builder->diag, place, "the tile of '%s' is [%d, %d], and [%d, %d] does not broadcast to it%s",
                tensor->name, store->rows, store->cols, stored->rows, stored->cols,
                value_broadcasts_to(stored, store->cols, store->rows) ? "; is a .T missing?" : "");
}

ValueId type_store(Typing *typing, const Expr *call, Opcode opcode) {
    Builder *builder = &typing->builder;
    Tensor *tensor = find_tensor(typing, call);
    if (!tensor)
        return build_integer(builder, call->place, 1);
    if (tensor->type == TYPE_U4)
        return build_error(builder, call->place, "'%s' is of type %s, which can only be read", tensor->name,
                           type_name(tensor->type));
    if (opcode == IR_ADD_TO && type_bits(tensor->type) <= 8)
        diag_at(builder->diag, call->place, "there is no atomic add of %s; make '%s' %s",
                type_name(tensor->type), tensor->name,
                type_is_float(tensor->type) ? "f16, bf16 or f32" : "i32");
    Value value = type_access(typing, call, opcode, tensor);
    const Expr *stored = call->items.at[1];
    value.args[0] = build_cast(builder, call->place, type_expression(typing, stored), tensor->type);
    value.tile |= built(builder, value.args[0])->tile;
    check_stored(builder, stored->place, tensor, &value);
    return build_value(builder, value);
}
