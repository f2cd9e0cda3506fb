// Transposes every tile of a program, so that each MMA's operands change places. An MMA's rows come in 64s
// and its columns in 8s, and only A can lie in registers. So the swapped program is the better one if the
// rows are few, or if B is computed; or if a product is reduced down its columns, which lie across the warps.
// Loads and stores keep their shapes, and get a transpose beside them.
//
// Needs: the canonical form.
// Leaves: transposes that may cancel.
#include "ir/alias.h"
#include "opt/rewrite.h"

#include <string.h>

static bool reduces_products_down_columns(Arena *arena, const Program *program) {
    bool *products = NEW(arena, bool, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        products[v] = value->opcode == IR_MMA && value->region == pipelined_body(program);
    }
    find_dependents(program, products);
    VEC_EACH (value, &program->values)
        if (value->opcode == IR_COL_REDUCE && value->region == pipelined_body(program) && value->cols > 1 &&
            products[value->args[0]])
            return true;
    return false;
}

bool may_gain_by_swapping(Arena *arena, const Program *program, int mma_rows) {
    bool gains = reduces_products_down_columns(arena, program);
    VEC_EACH (value, &program->values) {
        if (value->opcode == IR_COLS && value->distance) // folded columns have no mirror image
            return false;
        if (value->opcode != IR_MMA || value->region != pipelined_body(program))
            continue;
        if (value->cols % mma_rows)
            return false;
        gains |= value->rows < mma_rows ||
                 (is_computed(program, value->args[ARG_B]) && !is_computed(program, value->args[ARG_A]));
    }
    return gains;
}

static Opcode mirrored(Opcode opcode) {
    static const Opcode PAIRS[][2] = {{IR_ROWS, IR_COLS}, {IR_ROW_REDUCE, IR_COL_REDUCE}, {IR_HCAT, IR_VCAT}};
    for (int i = 0; i < 2 * COUNT_OF(PAIRS); i++)
        if (PAIRS[i / 2][i % 2] == opcode)
            return PAIRS[i / 2][1 - i % 2];
    return opcode;
}

// Its operands are transposed already.
static Value transposed(Value value) {
    Value result = value;
    result.opcode = mirrored(value.opcode);
    result.rows = value.cols;
    result.cols = value.rows;
    result.top = value.left;
    result.left = value.top;
    if (value.opcode == IR_MMA || value.opcode == IR_PICK) {
        int first = value.opcode == IR_PICK;
        result.args[first] = value.args[first + 1];
        result.args[first + 1] = value.args[first];
    }
    return result;
}

static ValueId turn(Builder *builder, ValueId v) {
    const Value *value = built(builder, v);
    return value->tile ? build_transpose(builder, value->place, v) : v;
}

// For an operation that has no mirror image.
static ValueId between_transposes(Builder *builder, const Program *old, Value value, const ValueId *map,
                                  ValueId *upright) {
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(old, &value, operands); i-- > 0;)
        upright[operands[i]] = turn(builder, map[operands[i]]);
    value_map_operands(builder->arena, old, &value, upright);
    ValueId result = build_value(builder, value);
    return value_has(&value, WRITES_MEMORY) ? result : turn(builder, result);
}

void swap_all_operands(Rewriter *r) {
    Builder *builder = &r->builder;
    compact(r);
    const Program old = *r->program;
    memset(&r->program->values, 0, sizeof old.values);
    ValueId *map = NEW(builder->arena, ValueId, old.values.count);
    ValueId *upright = NEW(builder->arena, ValueId, old.values.count);
    for (ValueId v = 0; v < old.values.count; v++) {
        Value value = *program_value(&old, v);
        builder->region = value.region;
        builder->line = value.name;
        if (value.access || value.opcode == IR_ROW_SCAN) {
            map[v] = between_transposes(builder, &old, value, map, upright);
        } else {
            value_map_operands(builder->arena, &old, &value, map);
            map[v] = build_value(builder, transposed(value));
        }
    }
    map_roots(r->program, map);
    compact(r);
}
