// Splits a store of a concatenation into a store of each part. Each part then leaves from the group that
// holds it, and the whole is never in one group's registers. Stores inside a loop stay whole, since the order
// of one trip's against the next's is kept for each store by itself.
//
// Needs: simplified values.
// Leaves: outside the loops, no store of a concatenation with an aligned seam.
#include "base/tunables.h"
#include "opt/rewrite.h"
#include "opt/rows.h"

// A part that starts elsewhere could not be stored by TMA.
enum { SEAM_ROWS = 64, SEAM_COLS = 32 };

// The concatenation that the value is, or that it is a function of with nothing but scalars; else NONE.
static ValueId concatenation_under(const Rewriter *r, ValueId v, int depth) {
    const Value *value = program_value(r->program, v);
    if (value_has(value, CONCATENATES))
        return v;
    if (value->opcode != IR_APPLY || !has_one_reader(r, v) || depth == MOST_PATTERN_DEPTH)
        return NONE;
    ValueId tile = NONE;
    for (int i = 0; i < function_arity(value->function); i++) {
        if (!program_value(r->program, value->args[i])->tile)
            continue;
        if (tile != NONE)
            return NONE;
        tile = value->args[i];
    }
    return tile == NONE ? NONE : concatenation_under(r, tile, depth + 1);
}

// The same function of one of the concatenation's two parts.
static ValueId part_of(Rewriter *r, ValueId v, int which) {
    Value value = value_copy(r, v);
    if (!value.tile)
        return v;
    if (value_has(&value, CONCATENATES))
        return value.args[which];
    ValueId args[MAX_ARGS];
    for (int i = 0; i < function_arity(value.function); i++)
        args[i] = part_of(r, value.args[i], which);
    return rewrite_operands(r, value, args);
}

static Value store_of_part(Rewriter *r, Value store, int which) {
    store.args[0] = part_of(r, store.args[0], which);
    const Value *part = program_value(r->program, store.args[0]);
    value_set_tile(&store, part->rows, part->cols);
    return store;
}

static ValueId split_store(Rewriter *r, ValueId v) {
    Value store = value_copy(r, v);
    LoopId loop = region_loop(r->program, store.region);
    bool repeats = loop != NONE && !loop_at(r->program, loop)->once;
    bool is_large = is_matrix(&store) || is_long(&store);
    if (!value_has(&store, WRITES_MEMORY) || !is_large || repeats || store.access->gathers ||
        is_folded(&store))
        return NONE;
    ValueId joined = concatenation_under(r, store.args[0], 0);
    if (joined == NONE)
        return NONE;
    Value whole = value_copy(r, joined);
    Value first = value_copy(r, whole.args[0]);
    bool by_cols = whole.opcode == IR_HCAT;
    int seam = by_cols ? first.cols : first.rows;
    if (whole.rows != store.rows || whole.cols != store.cols || seam % (by_cols ? SEAM_COLS : SEAM_ROWS))
        return NONE;

    const Tensor *tensor = &r->program->tensors.at[store.access->tensor];
    Access *later = arena_copy(r->builder.arena, store.access, sizeof *later);
    ValueId *index = &later->index[by_cols ? tensor->col_dim : tensor->row_dim];
    *index = rewrite_apply(r, store.place, FN_ADD, *index, build_integer(&r->builder, store.place, seam));
    Value first_store = store_of_part(r, store, 0);
    Value second_store = store_of_part(r, store, 1);
    second_store.access = later;
    build_value(&r->builder, second_store);
    r->program->values.at[v] = first_store;
    return v;
}

void split_stores(Rewriter *r) {
    rewrite(r, split_store);
}
