// Finds what the later passes need to know of each value, and refuses tiles that no SM could hold.
//
// Needs: a canonical program.
// Leaves: a ValueInfo for each value, with its count of uses.
#include "ir/terms.h"
#include "lower/lowering.h"

static bool depends_on_data(const Lowering *l, const Value *value) {
    ValueId operands[MAX_OPERANDS];
    bool depends = value->tile && (value->opcode == IR_LOAD || value_has(value, READS_CARRY));
    for (int i = value_operands(l->program, value, operands); i-- > 0;)
        depends |= l->info[operands[i]].loaded;
    return depends;
}

// Even as packed 8-bit numbers, a larger tile would not fit in an SM's registers or shared memory.
static bool check_size(Lowering *l, const Value *value) {
    enum { MOST = 256 * 1024 };
    if ((int64_t)value->rows * value->cols <= MOST)
        return true;
    return diag_at(l->diag, value->place, "this tile has %d x %d elements, and an SM holds at most %d",
                   value->rows, value->cols, MOST);
}

// A group's own loads are not ordered with the other groups' stores.
static bool check_gather(Lowering *l, ValueId v) {
    const Value *value = value_at(l, v);
    if (!l->info[v].direct || !loads_in_place(l->program, value))
        return true;
    return diag_at(
        l->diag, value->place,
        "'%s' is written too, so it can be gathered only by indices that are loaded or counted, and not by "
        "computed ones; store these indices, and gather in a second kernel",
        accessed_tensor(l->program, value)->name);
}

// Sub-tiles of one value; no tile that fits an SM has more.
enum { MAX_SUBTILES = 64 };

static bool check_subtiles(Lowering *l) {
    for (ValueId v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        int rows = (int)ceil_div(max_of(value->rows, value->cols), FRAGMENT_ROWS);
        if (l->info[v].live && rows > MAX_SUBTILES)
            return diag_at(l->diag, value->place, "this tile is %d x %d, and a side can be at most %d",
                           value->rows, value->cols, MAX_SUBTILES * FRAGMENT_ROWS);
    }
    return true;
}

// Long rows have many sub-tiles, which are not worth lowering if the rows cannot even be fetched.
static bool check_fetch(Lowering *l, const Value *value) {
    if (value->opcode != IR_LOAD || !is_folded(value))
        return true;
    Fold fold = value->access->fold;
    int64_t bytes = (int64_t)fold.lines * fold.rows * value->cols *
                    type_bits(accessed_tensor(l->program, value)->type) / 8;
    return bytes <= MAX_SHARED_BYTES ||
           diag_at(l->diag, value->place, "this tile takes %lld bytes of shared memory, and a block has %d",
                   (long long)bytes, MAX_SHARED_BYTES);
}

// Whether the groups load a tile themselves, and not the loader.
static bool is_direct(const Program *program, const Value *load, const int *terms) {
    const Tensor *tensor = accessed_tensor(program, load);
    return tensor->scratch || operand_terms(program, load, terms) == NONE ||
           (tensor->col_dim == NONE && !tensor->written);
}

bool analyse(Lowering *l) {
    const int *terms = count_terms(l->arena, l->program);
    l->info = NEW(l->arena, ValueInfo, l->program->values.count);
    l->carries = NEW(l->arena, CarryInfo, l->program->carries.count);
    const int *uses = count_value_uses(l->arena, l->program);
    for (ValueId v = 0; v < l->program->values.count; v++) {
        const Value *value = value_at(l, v);
        ValueInfo *info = &l->info[v];
        info->uses = uses[v];
        info->live = uses[v] > 0;
        info->fetched = NONE;
        info->resident = NONE;
        info->atoms = info->permuted = info->tails[0] = info->tails[1] = NONE;
        for (int i = 0; i < 4; i++)
            info->shared[i / 2][i % 2] = NONE;
        info->loaded = depends_on_data(l, value);
        info->terms = terms[v];
        info->direct = value->tile && value->opcode == IR_LOAD && is_direct(l->program, value, terms);
        if (info->live && (!check_size(l, value) || !check_fetch(l, value) || !check_gather(l, v)))
            return false;
    }
    find_joined_loads(l);
    return check_subtiles(l);
}
