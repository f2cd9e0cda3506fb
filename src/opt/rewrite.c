#include "opt/rewrite.h"

#include "base/tunables.h"

#include <string.h>

void map_roots(Program *program, const ValueId *map) {
    VEC_EACH (loop, &program->loops) {
        loop->from = map[loop->from];
        loop->to = map[loop->to];
    }
    VEC_EACH (carry, &program->carries) {
        carry->init = map[carry->init];
        carry->value = map[carry->value];
    }
    VEC_EACH (tensor, &program->tensors)
        for (int d = 0; d < tensor->rank; d++)
            tensor->shape[d] = map[tensor->shape[d]];
    VEC_EACH (index, &program->grid)
        index->extent = map[index->extent];
}

typedef struct Compactor {
    Arena *arena;
    const Program *old;
    Program *program;
    ValueId *values;  // the new id of each old value, or NONE
    CarryId *carries; // and of each old carry
} Compactor;

static void copy_value(Compactor *c, ValueId v) {
    if (c->values[v] != NONE)
        return;
    Value value = *program_value(c->old, v);
    ValueId operands[MAX_OPERANDS];
    int count = value_operands(c->old, &value, operands);
    for (int i = 0; i < count; i++)
        copy_value(c, operands[i]);
    value_map_operands(c->arena, c->old, &value, c->values);
    if (value_has(&value, READS_CARRY))
        value.carry = c->carries[value.carry];
    c->values[v] = VEC_PUSH(c->arena, &c->program->values, value);
}

static void count_readers(Rewriter *r) {
    const Program *program = r->program;
    int *readers = NEW(r->builder.arena, int, program->values.count);
    VEC_EACH (value, &program->values) {
        ValueId operands[MAX_OPERANDS];
        for (int i = value_operands(program, value, operands); i-- > 0;)
            readers[operands[i]]++;
    }
    VEC_EACH (carry, &program->carries) {
        readers[carry->init]++;
        readers[carry->value]++;
    }
    VEC_EACH (loop, &program->loops) {
        readers[loop->from]++;
        readers[loop->to]++;
    }
    r->readers = (Ints){readers, program->values.count, program->values.count};
}

#define OWN_COPY(arena, vec)                                                                                 \
    ((vec)->at = arena_copy(arena, (vec)->at, sizeof *(vec)->at * (size_t)(vec)->count),                     \
     (vec)->capacity = (vec)->count)

void compact(Rewriter *r) {
    Arena *arena = r->builder.arena;
    Program *program = r->program;
    const Program old = *program;
    const int *uses = count_value_uses(arena, &old);
    Compactor c = {arena, &old, program, NEW(arena, ValueId, old.values.count),
                   NEW(arena, CarryId, old.carries.count)};
    OWN_COPY(arena, &program->tensors);
    OWN_COPY(arena, &program->grid);
    OWN_COPY(arena, &program->regions);
    OWN_COPY(arena, &program->loops);
    memset(&program->values, 0, sizeof program->values);
    memset(&program->carries, 0, sizeof program->carries);

    bool *is_read = NEW(arena, bool, old.carries.count);
    for (ValueId v = 0; v < old.values.count; v++) {
        c.values[v] = NONE;
        if (uses[v] && value_has(program_value(&old, v), READS_CARRY))
            is_read[program_value(&old, v)->carry] = true;
    }
    for (CarryId carry = 0; carry < old.carries.count; carry++)
        if (is_read[carry])
            c.carries[carry] = VEC_PUSH(arena, &program->carries, old.carries.at[carry]);

    // The extents depend on sizes alone, so they lie in the first region.
    VEC_EACH (tensor, &old.tensors)
        for (int d = 0; d < tensor->rank; d++)
            copy_value(&c, tensor->shape[d]);
    VEC_EACH (index, &old.grid)
        copy_value(&c, index->extent);
    for (RegionId region = 0; region < old.regions.count; region++)
        for (ValueId v = 0; v < old.values.count; v++)
            if (uses[v] && program_value(&old, v)->region == region)
                copy_value(&c, v);
    map_roots(program, c.values);
    count_readers(r);
}

static bool can_stand_for(const Value *replacement, const Value *value) {
    return replacement->type == value->type && replacement->tile == value->tile &&
           replacement->rows == value->rows && replacement->cols == value->cols;
}

// The line's name stays with its result.
static void replace(Rewriter *r, ValueId old, ValueId replacement) {
    const Value *value = program_value(r->program, old);
    Value *result = &r->program->values.at[replacement];
    if (value->named && !result->named && result->opcode != IR_CONSTANT) {
        result->named = true;
        result->name = value->name;
    }
    // Until the next count, a value may seem to have more readers than it has, which only delays a rule.
    r->readers.at[replacement] += r->readers.at[old];
}

// A new value takes the old one's place in the order, and its name.
static void move_into(Program *program, ValueId old, ValueId fresh) {
    Value *value = &program->values.at[old];
    bool named = value->named;
    *value = program->values.at[fresh];
    value->named = named;
}

static bool sweep(Rewriter *r, Rule *rule) {
    Program *program = r->program;
    int count = program->values.count;
    Ints map = {.at = NEW(r->builder.arena, ValueId, count), .capacity = count};
    bool changed = false;
    for (ValueId v = 0; v < count; v++) {
        VEC_PUSH(r->builder.arena, &map, v);
        value_map_operands(r->builder.arena, program, &program->values.at[v], map.at);
        r->builder.region = program_value(program, v)->region;
        r->builder.line = program_value(program, v)->name;
        ValueId replacement = rule(r, v);
        INVARIANT(r->builder.arena, r->builder.diag->status == STATUS_OK);
        if (replacement == NONE ||
            !can_stand_for(program_value(program, replacement), program_value(program, v)))
            continue;
        if (replacement >= count) {
            move_into(program, v, replacement);
        } else if (replacement != v) {
            replace(r, v, replacement);
            map.at[v] = replacement;
        }
        changed = true;
    }
    for (ValueId v = count; v < program->values.count; v++) // a rule may add a carry
        VEC_PUSH(r->builder.arena, &map, v);
    map_roots(program, map.at);
    if (changed || program->values.count > count)
        compact(r);
    return changed;
}

bool rewrite(Rewriter *r, Rule *rule) {
    int rounds = 0;
    while (rounds < MOST_REWRITE_ROUNDS && sweep(r, rule))
        rounds++;
    return rounds > 0;
}

bool is_constant(const Rewriter *r, ValueId v, float number) {
    const Value *value = program_value(r->program, v);
    if (value->opcode != IR_CONSTANT)
        return false;
    return value->type == TYPE_I32 ? value->constant.i == (double)number : value->constant.f == number;
}

// `b` is NONE for a function of one operand.
ValueId rewrite_apply(Rewriter *r, Place place, Function function, ValueId a, ValueId b) {
    return build_apply(&r->builder, place, function, (ValueId[MAX_ARGS]){a, b});
}

ValueId rewrite_operands(Rewriter *r, Value like, const ValueId *args) {
    INVARIANT(r->builder.arena, like.opcode == IR_APPLY);
    return build_typed_apply(&r->builder, like.place, like.function, like.type, args);
}
