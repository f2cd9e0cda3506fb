// Rewrites a step's kernel over the chain's arguments. Its sizes and scalars become the expressions that
// `with` gives or the shapes imply, and its tensors gain the dimensions that `with` indexes.
#include "base/plural.h"
#include "chain/chain.h"
#include "ir/build.h"

#include <string.h>

typedef struct Binder {
    Builder builder;
    const Chain *chain;
    const ChainStep *step;
    const Program *kernel;    // as its file has it
    ValueId *sizes, *scalars; // what each of the kernel's stands for, or NONE
} Binder;

static ValueId given_value(const ChainStep *step, const char *name) {
    VEC_EACH (binding, &step->bindings)
        if (binding->tensor == NONE && !strcmp(binding->name, name))
            return binding->values.at[0];
    return NONE;
}

static bool check_tensor(const Binder *b, const Tensor *own, const Binding *binding) {
    const Tensor *given = &b->chain->inner.tensors.at[binding->tensor];
    int rank = given->rank - binding->values.count;
    if (given->type != own->type)
        return diag_at(b->builder.diag, binding->place, "'%s' is %s, but %s takes %s as '%s'", given->name,
                       type_name(given->type), b->step->name, type_name(own->type), own->name);
    return rank == own->rank ||
           diag_at(b->builder.diag, binding->place,
                   "'%s' has %d dimension%s and is given %d %s, but %s takes %d dimension%s as '%s'",
                   given->name, given->rank, plural(given->rank), binding->values.count,
                   binding->values.count == 1 ? "index" : "indices", b->step->name, own->rank,
                   plural(own->rank), own->name);
}

// An extent of the kernel's in the chain's terms; NONE while a size in it is unknown.
static ValueId restate(Binder *b, ValueId extent) {
    Value value = *program_value(b->kernel, extent);
    if (value.opcode == IR_SIZE)
        return b->sizes[value.position];
    for (int i = 0; i < MAX_ARGS && value.args[i] != NONE; i++)
        if ((value.args[i] = restate(b, value.args[i])) == NONE)
            return NONE;
    return build_value(&b->builder, value);
}

// Finds the one unknown size in `extent` from its value, by undoing sums and products. True if it did.
static bool solve_extent(Binder *b, ValueId extent, ValueId given, bool only_plain) {
    const Value *value = program_value(b->kernel, extent);
    if (value->opcode == IR_SIZE && b->sizes[value->position] == NONE) {
        b->sizes[value->position] = given;
        return true;
    }
    if (only_plain ||
        !(value_applies(value, FN_ADD) || value_applies(value, FN_SUB) || value_applies(value, FN_MUL)))
        return false;
    ValueId known[2] = {restate(b, value->args[0]), restate(b, value->args[1])};
    if ((known[0] == NONE) == (known[1] == NONE))
        return false;
    int unknown = known[1] == NONE;
    ValueId other = known[!unknown];
    if (value->function == FN_SUB)
        given = unknown ? build_binary(&b->builder, value->place, FN_SUB, other, given)
                        : build_binary(&b->builder, value->place, FN_ADD, given, other);
    else
        given = build_binary(&b->builder, value->place, value->function == FN_ADD ? FN_SUB : FN_FLOOR_DIV,
                             given, other);
    return solve_extent(b, value->args[unknown], given, false);
}

static bool solve_some_size(Binder *b, bool only_plain) {
    for (TensorId t = 0; t < b->kernel->tensors.count; t++) {
        const Binding *binding = &b->step->bindings.at[t];
        const ValueId *given = b->chain->inner.tensors.at[binding->tensor].shape + binding->values.count;
        for (int d = 0; d < b->kernel->tensors.at[t].rank; d++)
            if (solve_extent(b, b->kernel->tensors.at[t].shape[d], given[d], only_plain))
                return true;
    }
    return false;
}

static bool find_arguments(Binder *b) {
    const Program *kernel = b->kernel;
    for (int s = 0; s < kernel->sizes.count; s++)
        b->sizes[s] = given_value(b->step, kernel->sizes.at[s].name);
    while (solve_some_size(b, true) || solve_some_size(b, false))
        continue;
    for (int s = 0; s < kernel->sizes.count; s++)
        if (b->sizes[s] == NONE)
            return diag_at(b->builder.diag, b->step->place,
                           "the size '%s' of %s does not follow from the shapes, so 'with' must give it",
                           kernel->sizes.at[s].name, b->step->name);
    for (int s = 0; s < kernel->scalars.count; s++) {
        const Argument *scalar = &kernel->scalars.at[s];
        ValueId given = given_value(b->step, scalar->name);
        b->scalars[s] = given == NONE ? build_constant(&b->builder, scalar->place, TYPE_F32, scalar->value)
                                      : build_convert(&b->builder, scalar->place, given, TYPE_F32);
    }
    return true;
}

static const Access *lead_access(const Binder *b, const Access *own) {
    const Ints *leading = &b->step->bindings.at[own->tensor].values;
    Access *access = arena_copy(b->builder.arena, own, sizeof *own);
    for (int d = 0; d < MAX_RANK; d++) {
        access->index[d] = d < leading->count ? leading->at[d] : own->index[d - leading->count];
        access->end[d] = d < leading->count ? NONE : own->end[d - leading->count];
    }
    return access;
}

static ValueId *copy_values(Binder *b) {
    Arena *arena = b->builder.arena;
    ValueId *map = NEW(arena, ValueId, b->kernel->values.count);
    for (ValueId v = 0; v < b->kernel->values.count; v++) {
        Value value = *program_value(b->kernel, v);
        if (value.opcode == IR_SIZE || value.opcode == IR_SCALAR) {
            map[v] = (value.opcode == IR_SIZE ? b->sizes : b->scalars)[value.position];
            continue;
        }
        value_map_operands(arena, b->kernel, &value, map);
        if (value.access)
            value.access = lead_access(b, value.access);
        map[v] = VEC_PUSH(arena, &b->builder.program->values, value);
    }
    return map;
}

static Tensor lead_tensor(const Binder *b, const Tensor *own, const Binding *binding, const ValueId *map) {
    const Tensor *given = &b->chain->inner.tensors.at[binding->tensor];
    Tensor tensor = *own;
    tensor.rank = given->rank;
    tensor.leading = binding->values.count;
    tensor.example.at = given->example.at;
    tensor.example.count = given->example.count;
    tensor.row_dim += own->row_dim == NONE ? 0 : tensor.leading;
    tensor.col_dim += own->col_dim == NONE ? 0 : tensor.leading;
    for (int d = 0; d < tensor.rank; d++)
        tensor.shape[d] = d < tensor.leading ? given->shape[d] : map[own->shape[d - tensor.leading]];
    return tensor;
}

// The kernel's lists are its own, since it was read for this step.
static void map_lists(const Binder *b, Program *program, const ValueId *map) {
    for (TensorId t = 0; t < program->tensors.count; t++)
        program->tensors.at[t] = lead_tensor(b, &program->tensors.at[t], &b->step->bindings.at[t], map);
    VEC_EACH (index, &program->grid)
        index->extent = map[index->extent];
    VEC_EACH (loop, &program->loops) {
        loop->from = map[loop->from];
        loop->to = map[loop->to];
    }
    VEC_EACH (carry, &program->carries) {
        carry->value = map[carry->value];
        carry->init = map[carry->init];
    }
    VEC_EACH (merge, &program->merges)
        merge->value = map[merge->value];
}

bool chain_bind(Arena *arena, Diag *diag, const Chain *chain, const ChainStep *step, Program *program) {
    const Program kernel = *program;
    Binder b = {{arena, diag, program, .line = "size"},
                chain,
                step,
                &kernel,
                NEW(arena, ValueId, kernel.sizes.count),
                NEW(arena, ValueId, kernel.scalars.count)};
    for (TensorId t = 0; t < kernel.tensors.count; t++)
        if (!check_tensor(&b, &kernel.tensors.at[t], &step->bindings.at[t]))
            return false;
    program->in_chain = true;
    program->sizes = chain->inner.sizes;
    program->scalars = chain->inner.scalars;
    program->values.count = program->values.capacity = chain->inner.values.count;
    program->values.at =
        arena_copy(arena, chain->inner.values.at, sizeof(Value) * (size_t)program->values.count);
    if (!find_arguments(&b) || diag->status != STATUS_OK)
        return false;
    map_lists(&b, program, copy_values(&b));
    return true;
}
