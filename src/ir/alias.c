#include "ir/alias.h"

#include <stdlib.h>

// Nothing is concluded of an index that is deeper than this.
enum { MOST_DEPTH = 12 };
// Two accesses that lie 2^16 trips apart, where an index wraps around, are taken to come in order.
enum { MOST_STEP_ZERO_BITS = 32 - 16 };

static bool are_equal(const Program *program, ValueId a, ValueId b, int depth) {
    if (a == b || a == NONE || b == NONE)
        return a == b;
    const Value *first = program_value(program, a);
    const Value *second = program_value(program, b);
    if (depth == MOST_DEPTH || first->opcode != second->opcode || first->type != second->type ||
        first->constant.i != second->constant.i || first->function != second->function ||
        (first->opcode != IR_CONSTANT && first->opcode != IR_APPLY))
        return false;
    for (int i = 0; i < MAX_ARGS; i++)
        if (!are_equal(program, first->args[i], second->args[i], depth + 1))
            return false;
    return true;
}

// Whether the value is computed from nothing that changes inside a loop; with NONE, inside any.
static bool is_invariant(const Program *program, ValueId v, LoopId loop, int depth) {
    const Value *value = program_value(program, v);
    if (value->opcode == IR_CONSTANT || region_loop(program, value->region) == NONE)
        return true;
    if (loop != NONE && value->region < loop_at(program, loop)->first)
        return true;
    if (depth == MOST_DEPTH || value->opcode == IR_INDEX || value_has(value, READS_CARRY) ||
        loads_in_place(program, value))
        return false;
    ValueId operands[MAX_OPERANDS];
    for (int i = value_operands(program, value, operands); i-- > 0;)
        if (!is_invariant(program, operands[i], loop, depth + 1))
            return false;
    return true;
}

// An index as a value plus a constant. The base is NONE for a constant alone.
typedef struct Shifted {
    ValueId base;
    int64_t shift;
} Shifted;

static Shifted as_shifted(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (value->opcode == IR_CONSTANT)
        return (Shifted){NONE, value->constant.i};
    bool adds = value_applies(value, FN_ADD);
    if ((!adds && !value_applies(value, FN_SUB)) ||
        program_value(program, value->args[1])->opcode != IR_CONSTANT)
        return (Shifted){v, 0};
    Shifted inner = as_shifted(program, value->args[0]);
    int64_t constant = program_value(program, value->args[1])->constant.i;
    return (Shifted){inner.base, inner.shift + (adds ? constant : -constant)};
}

bool accesses_are_apart(const Program *program, const Value *a, const Value *b) {
    for (int d = 0; d < accessed_tensor(program, a)->rank; d++) {
        Shifted first = as_shifted(program, a->access->index[d]);
        Shifted second = as_shifted(program, b->access->index[d]);
        if (!are_equal(program, first.base, second.base, 0))
            continue;
        if (first.base != NONE &&
            (program_value(program, first.base)->tile || !is_invariant(program, first.base, NONE, 0)))
            continue;
        int64_t distance = second.shift - first.shift;
        if (llabs(distance) < INT32_MAX &&
            (distance >= access_extent(program, a, d) || -distance >= access_extent(program, b, d)))
            return true;
    }
    return false;
}

bool accesses_coincide(const Program *program, const Value *a, const Value *b) {
    bool same = a->region == b->region && a->rows == b->rows && a->cols == b->cols;
    for (int d = 0; same && d < accessed_tensor(program, a)->rank; d++)
        same = are_equal(program, a->access->index[d], b->access->index[d], 0) &&
               are_equal(program, a->access->end[d], b->access->end[d], 0);
    return same;
}

// A multiple of the index by 2^zero_bits is wanted, which wraps around to itself after 2^(32 - zero_bits)
// trips.
static bool steps_with(const Program *program, ValueId v, LoopId loop, int zero_bits) {
    const Value *value = program_value(program, v);
    if (value->opcode == IR_INDEX)
        return value->loop == loop && zero_bits <= MOST_STEP_ZERO_BITS;
    bool multiplies = value_applies(value, FN_MUL);
    if (!multiplies && !value_applies(value, FN_ADD) && !value_applies(value, FN_SUB))
        return false;
    for (int i = 0; i < 2; i++) {
        const Value *other = program_value(program, value->args[1 - i]);
        if (multiplies && other->opcode == IR_CONSTANT && other->constant.i)
            return steps_with(program, value->args[i], loop,
                              zero_bits + __builtin_ctz((unsigned)other->constant.i));
        if (!multiplies && is_invariant(program, value->args[1 - i], loop, 0))
            return steps_with(program, value->args[i], loop, zero_bits);
    }
    return false;
}

bool access_steps_with(const Program *program, const Value *access, LoopId loop) {
    bool steps = loop_at(program, loop)->once;
    for (int d = 0; d < accessed_tensor(program, access)->rank; d++)
        steps |= steps_with(program, access->access->index[d], loop, 0);
    return steps;
}

bool *find_dependents(const Program *program, bool *sources) {
    for (bool changed = true; changed;) {
        changed = false;
        for (ValueId v = 0; v < program->values.count; v++) {
            const Value *value = program_value(program, v);
            ValueId operands[MAX_OPERANDS];
            bool depends = false;
            for (int i = value_operands(program, value, operands); i-- > 0;)
                depends |= sources[operands[i]];
            const Carry *carry = value_has(value, READS_CARRY) ? &program->carries.at[value->carry] : NULL;
            if (carry)
                depends |= sources[carry->value] || sources[carry->init];
            changed |= depends && !sources[v];
            sources[v] |= depends;
        }
    }
    return sources;
}

const bool *find_recurring(Arena *arena, const Program *program, LoopId loop) {
    bool *earlier = NEW(arena, bool, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        earlier[v] = value->opcode == IR_PREV && program->carries.at[value->carry].loop == loop;
    }
    return find_dependents(program, earlier);
}

static bool is_number(const Program *program, ValueId v, int number) {
    return program_value(program, v)->opcode == IR_CONSTANT &&
           program_value(program, v)->constant.i == number;
}

// The index of the grid or of a loop that `index` is `extent` times; or NULL.
static const Value *stepping_index(const Program *program, ValueId index, int extent) {
    const Value *value = program_value(program, index);
    if (value_applies(value, FN_MUL) &&
        (is_number(program, value->args[0], extent) || is_number(program, value->args[1], extent)))
        value = program_value(program, value->args[is_number(program, value->args[0], extent)]);
    else if (extent != 1)
        return NULL;
    bool counts = value->opcode == IR_GRID ||
                  (value->opcode == IR_INDEX && is_number(program, loop_at(program, value->loop)->from, 0));
    return counts ? value : NULL;
}

// Whether so many tiles of `extent` reach `size`.
static bool reaches(const Program *program, ValueId count, int extent, ValueId size) {
    const Value *value = program_value(program, count);
    const Value *whole = program_value(program, size);
    if (value->opcode == IR_CONSTANT && whole->opcode == IR_CONSTANT)
        return (int64_t)value->constant.i * extent >= whole->constant.i;
    if (value_applies(value, FN_CDIV) && is_number(program, value->args[1], extent))
        return are_equal(program, value->args[0], size, 0);
    return are_equal(program, count, size, 0);
}

// Every index of the grid and of the loops around it must step along a dimension of its own. Any other could
// have no values, and then nothing is stored.
bool store_covers_tensor(const Program *program, const Value *store) {
    const Tensor *tensor = accessed_tensor(program, store);
    const Value *indices[MAX_RANK];
    int count = 0;
    for (int d = 0; d < tensor->rank; d++) {
        int extent = access_extent(program, store, d);
        const Value *size = program_value(program, tensor->shape[d]);
        if (store->access->gathers || store->access->end[d] != NONE)
            return false;
        if (is_number(program, store->access->index[d], 0) && size->opcode == IR_CONSTANT &&
            size->constant.i <= extent)
            continue;
        const Value *index = stepping_index(program, store->access->index[d], extent);
        if (!index || !reaches(program,
                               index->opcode == IR_GRID ? program->grid.at[index->position].extent
                                                        : loop_at(program, index->loop)->to,
                               extent, tensor->shape[d]))
            return false;
        for (int earlier = 0; earlier < count; earlier++)
            if (indices[earlier] == index)
                return false;
        indices[count++] = index;
    }
    int loops = program->loops.at->once ? 0 : region_level(program, store->region);
    return count == program->grid.count + loops;
}
