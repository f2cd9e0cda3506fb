// The order in which stores are lowered, and so run. It is the file's, but that outside the loops a computed
// tile is stored before another store computes from it. Its registers are then free sooner.
#include "ir/alias.h"
#include "lower/lowering.h"

// An arrival lowers those of scratch tensors.
static bool is_users_store(const Program *program, const Value *value) {
    return value_has(value, WRITES_MEMORY) && !accessed_tensor(program, value)->scratch;
}

static bool may_move(const Program *program, const Value *store) {
    return region_loop(program, store->region) == NONE && !store->access->gathers &&
           !accessed_tensor(program, store)->read;
}

// The store before which this one goes, or itself.
static ValueId place_of(const Lowering *l, ValueId v) {
    const Value *store = value_at(l, v);
    ValueId tile = store->args[0];
    if (value_applies(value_at(l, tile), FN_CONVERT))
        tile = value_at(l, tile)->args[0];
    if (!may_move(l->program, store) || value_at(l, tile)->opcode != IR_APPLY ||
        !is_matrix(value_at(l, tile)))
        return v;
    bool *dependent = NEW(l->arena, bool, l->program->values.count);
    dependent[tile] = true;
    find_dependents(l->program, dependent);
    for (ValueId earlier = tile; earlier < v; earlier++) {
        const Value *other = value_at(l, earlier);
        if (dependent[earlier] && is_users_store(l->program, other) && other->region == store->region &&
            other->args[0] != store->args[0])
            return earlier;
    }
    return v;
}

void lower_stores(Lowering *l) {
    int count = l->program->values.count;
    Ints *at = NEW(l->arena, Ints, count);
    for (ValueId v = 0; v < count; v++)
        if (is_users_store(l->program, value_at(l, v)))
            VEC_PUSH(l->arena, &at[place_of(l, v)], v);
    for (ValueId v = 0; v < count; v++) {
        VEC_EACH (store, &at[v])
            if (*store != v)
                lower_store(l, *store);
        if (ints_find(&at[v], v) >= 0)
            lower_store(l, v);
    }
}
