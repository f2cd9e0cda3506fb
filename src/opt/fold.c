// Folds long rows into a matrix. A group spreads 64 rows over its threads, so a few would leave most of them
// idle. Where rows are only loaded, computed on elementwise, carried, reduced and stored, any arrangement of
// their elements gives the same result. The one chosen gives a warp neighbouring elements, and is in
// Access.fold.
//
// A single row fills whole sub-tiles. Of several, each fills the WARP_ROWS of one warp, so that its
// reductions need no other. A column with a value for each line then has it in all of that warp's rows.
//
// Needs: simplified values.
// Leaves: no store and no reduction of such rows, and no pick or slice of a single one.
#include "base/integer.h"
#include "ir/alias.h"
#include "ir/terms.h"
#include "opt/folder.h"
#include "opt/rows.h"

#include <string.h>

enum { NARROWEST = 16, WIDEST = 128 };
enum { INDEX_GROWTH = 4 }; // times the terms of a gather's index, at most, once it is folded

static bool is_padded(const Folder *f) {
    return f->line_rows * f->cols > f->length;
}

// A single row takes the fewest sub-tiles that give each group one.
static void choose_shape(Folder *f) {
    int rows = WARP_ROWS;
    if (f->lines == 1) {
        OptOptions options = f->r->options;
        rows = f->length <= options.mma_rows * NARROWEST ? options.mma_rows : options.folded_rows;
        rows *= (int)ceil_div(f->length, (int64_t)rows * WIDEST);
    }
    f->cols = (int)max_of(round_up(ceil_div(f->length, rows), FOLD_COLS), NARROWEST);
    f->line_rows = f->lines == 1 && f->length % f->cols == 0 ? f->length / f->cols : rows;
    if (is_padded(f)) // ldmatrix saves more than the further columns take
        f->cols = (int)round_up(f->cols, NARROWEST);
}

static bool runs_along_rows(const Program *program, const Value *access) {
    const Tensor *tensor = accessed_tensor(program, access);
    return moves_by_columns(program, access) && tensor->col_dim == tensor->rank - 1 &&
           type_bits(tensor->type) >= 8;
}

// Only the loader fetches folded rows, so it must be able to find them.
static bool can_be_found(const Folder *f, const Value *access) {
    if (access->opcode != IR_LOAD || !access->access->gathers)
        return true;
    int terms = operand_terms(f->r->program, access, f->terms);
    return terms != NONE && terms * INDEX_GROWTH <= MOST_INDEX_TERMS;
}

static bool picks_from_long_row(const Program *program, const Value *value) {
    if (value->opcode != IR_PICK && value->opcode != IR_SLICE)
        return false;
    const Value *source = program_value(program, value->args[0]);
    return source->rows == 1 && is_long(source);
}

// Whether it can be folded, if what it reads can.
static bool suits(const Folder *f, const Value *value) {
    if (value->cols != f->length || (value->rows != f->lines && value->rows != 1))
        return false;
    if (value->access)
        return runs_along_rows(f->r->program, value) && can_be_found(f, value);
    if (value->opcode == IR_PICK) // a long source is folded first
        return f->lines == 1 && !picks_from_long_row(f->r->program, value);
    return value->opcode == IR_APPLY || value->opcode == IR_COLS || value_has(value, READS_CARRY);
}

// A pick's source stays as it is.
static int first_folded_operand(const Value *value) {
    return value->opcode == IR_PICK;
}

static bool is_ready(const Folder *f, ValueId v) {
    return f->can_fold[v] || program_value(f->r->program, v)->cols == 1;
}

static bool has_ready_operands(const Folder *f, const Value *value) {
    if (value_has(value, READS_CARRY)) {
        const Carry *carry = &f->r->program->carries.at[value->carry];
        return is_ready(f, carry->init) && is_ready(f, carry->value);
    }
    for (int i = first_folded_operand(value); i < MAX_ARGS && value->args[i] != NONE; i++)
        if (!is_ready(f, value->args[i]))
            return false;
    return true;
}

static void find_foldable(Folder *f) {
    const Program *program = f->r->program;
    for (ValueId v = 0; v < f->count; v++)
        f->can_fold[v] = suits(f, program_value(program, v));
    for (bool changed = true; changed;) {
        changed = false;
        for (ValueId v = 0; v < f->count; v++) {
            if (!f->can_fold[v] || has_ready_operands(f, program_value(program, v)))
                continue;
            f->can_fold[v] = false;
            changed = true;
        }
    }
}

// The rows that a value stores, reduces or picks from; or NONE.
static ValueId consumed_rows(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (value_has(value, WRITES_MEMORY))
        return v;
    bool reduces = value->opcode == IR_ROW_REDUCE || value->opcode == IR_COL_REDUCE;
    return reduces || picks_from_long_row(program, value) ? value->args[0] : NONE;
}

static bool ends_folding(const Folder *f, ValueId v) {
    ValueId rows = consumed_rows(f->r->program, v);
    return rows != NONE && f->can_fold[rows] && program_value(f->r->program, rows)->rows == f->lines;
}

// Several rows that are also wanted as they are would be loaded twice.
static bool folds_every_use(const Folder *f) {
    const Program *program = f->r->program;
    for (ValueId v = 0; v < f->count; v++) {
        ValueId operands[MAX_OPERANDS];
        for (int i = value_operands(program, program_value(program, v), operands); i-- > 0;)
            if (f->can_fold[operands[i]] && program_value(program, operands[i])->rows > 1 &&
                !f->can_fold[v] && !ends_folding(f, v))
                return false;
    }
    return true;
}

// Of each row of the matrix. Bits cost less than a division, whose sign the CUDA compiler cannot know.
static ValueId line_of_row(const Folder *f, Place place) {
    ValueId rows = build_indices(&f->r->builder, place, IR_ROWS, f->lines * f->line_rows);
    return build_with_integer(&f->r->builder, place, FN_SHIFT_RIGHT, rows, __builtin_ctz(WARP_ROWS));
}

static ValueId row_in_line(const Folder *f, Place place) {
    ValueId rows = build_indices(&f->r->builder, place, IR_ROWS, f->lines * f->line_rows);
    return f->lines == 1 ? rows : build_with_integer(&f->r->builder, place, FN_BIT_AND, rows, WARP_ROWS - 1);
}

// Each element's column in its line.
static ValueId folded_columns(const Folder *f, Place place) {
    Builder *builder = &f->r->builder;
    ValueId starts = build_with_integer(builder, place, FN_MUL, row_in_line(f, place), FOLD_COLS);
    ValueId cols = build_indices(builder, place, IR_COLS, f->cols);
    builder->program->values.at[cols].distance = (f->line_rows - 1) * FOLD_COLS;
    return build_binary(builder, place, FN_ADD, starts, cols);
}

static void fold_access(Folder *f, Value *value) {
    Access *access = own_access(&f->r->builder, value);
    access->fold = (Fold){value->rows, f->line_rows};
    for (int d = 0; d < accessed_tensor(f->r->program, value)->rank; d++)
        access->index[d] = fold(f, access->index[d]);
    if (is_padded(f))
        end_at_last_column(builder_at(f, value), value);
}

// The same operation, on folded operands.
static Value folded_operation(Folder *f, Value value) {
    for (int i = first_folded_operand(&value); i < MAX_ARGS && value.args[i] != NONE; i++)
        value.args[i] = fold(f, value.args[i]);
    if (value.access)
        fold_access(f, &value);
    builder_at(f, &value);
    value_set_tile(&value, f->lines * f->line_rows, value.cols == 1 ? 1 : f->cols);
    return value;
}

// The carry itself follows in `add_carries`, since its value may read it.
static Value folded_carry(Folder *f, Value reader) {
    ints_add(f->r->builder.arena, &f->carries, reader.carry);
    reader.carry = f->r->program->carries.count + ints_find(&f->carries, reader.carry);
    return folded_operation(f, reader);
}

static void add_carries(Folder *f) {
    Program *program = f->r->program;
    VEC(Carry) folded = {0};
    for (int i = 0; i < f->carries.count; i++) {
        Carry carry = program->carries.at[f->carries.at[i]];
        carry.init = fold(f, carry.init);
        carry.value = fold(f, carry.value);
        VEC_PUSH(f->r->builder.arena, &folded, carry);
    }
    VEC_EACH (carry, &folded)
        VEC_PUSH(f->r->builder.arena, &program->carries, *carry);
}

static ValueId fold_reduction(Folder *f, Value reduction) {
    ValueId matrix = fold(f, reduction.args[0]);
    Builder *builder = builder_at(f, &reduction);
    Place place = reduction.place;
    if (is_padded(f))
        matrix =
            mask_padding(builder, &reduction, matrix,
                         build_with_integer(builder, place, FN_LESS, folded_columns(f, place), f->length));
    ValueId column = build_reduce(builder, place, IR_ROW_REDUCE, reduction.function, matrix);
    return build_reduce(builder, place, f->lines == 1 ? IR_COL_REDUCE : IR_WARP_REDUCE, reduction.function,
                        column);
}

// A column of the given `rows` of another. A transpose is read where it lies.
static ValueId pick_rows(const Folder *f, Place place, ValueId column, ValueId rows) {
    Builder *builder = &f->r->builder;
    ValueId zero = build_integer(builder, place, 0);
    ValueId picked = build_pick(builder, place, column, rows, zero);
    Value *pick = &f->r->program->values.at[picked];
    const Value *source = built(builder, column);
    if (source->opcode == IR_TRANSPOSE)
        memcpy(pick->args, (ValueId[MAX_ARGS]){source->args[0], zero, rows}, sizeof pick->args);
    return picked;
}

static ValueId make_folded(Folder *f, ValueId v) {
    Value value = value_copy(f->r, v);
    if (ends_folding(f, v) && value.opcode == IR_ROW_REDUCE)
        return fold_reduction(f, value);
    if (value.cols == 1 && value.rows == 1)
        return v;
    if (value_has(&value, READS_CARRY) && (value.cols > 1 || f->results[v]))
        return build_value(&f->r->builder, folded_carry(f, value));
    if (value.opcode == IR_APPLY || (f->can_fold[v] && value.opcode != IR_COLS))
        return build_value(&f->r->builder, folded_operation(f, value));
    builder_at(f, &value);
    if (value.opcode == IR_COLS)
        return folded_columns(f, value.place);
    ValueId lines = line_of_row(f, value.place);
    return value.opcode == IR_ROWS ? lines : pick_rows(f, value.place, v, lines);
}

ValueId fold(Folder *f, ValueId v) {
    if (f->folded[v] == NONE)
        f->folded[v] = make_folded(f, v);
    return f->folded[v];
}

// Whatever is computed for each line from its reductions stays in that line's warp.
static const bool *find_results(const Folder *f) {
    const Program *program = f->r->program;
    bool *results = NEW(f->r->builder.arena, bool, f->count);
    for (ValueId v = 0; v < f->count; v++)
        results[v] = ends_folding(f, v) && program_value(program, v)->opcode == IR_ROW_REDUCE;
    if (f->lines == 1)
        return results;
    find_dependents(program, results);
    for (ValueId v = 0; v < f->count; v++) {
        const Value *value = program_value(program, v);
        bool computes = value->opcode == IR_APPLY || value_has(value, READS_CARRY) || ends_folding(f, v);
        results[v] &= computes && value->rows == f->lines && value->cols == 1;
    }
    return results;
}

// Gives a result in its own shape again, for the readers that are not folded.
static Value unfolded(Folder *f, ValueId v) {
    Value value = value_copy(f->r, v);
    ValueId result = fold(f, v);
    Builder *builder = builder_at(f, &value);
    if (f->lines > 1) {
        ValueId lines = build_indices(builder, value.place, IR_ROWS, f->lines);
        ValueId tops = build_with_integer(builder, value.place, FN_MUL, lines, f->line_rows);
        result = pick_rows(f, value.place, result, tops);
    }
    Value replacement = value_copy(f->r, result);
    replacement.named = value.named;
    return replacement;
}

// The result that a value stores as a row, one element for each line; or NONE.
static ValueId stored_result(const Folder *f, const Value *store) {
    const Program *program = f->r->program;
    if (f->lines == 1 || !value_has(store, WRITES_MEMORY) || store->rows > 1 || store->access->gathers ||
        !moves_by_columns(program, store))
        return NONE;
    const Value *row = program_value(program, store->args[0]);
    return row->opcode == IR_TRANSPOSE && f->results[row->args[0]] ? row->args[0] : NONE;
}

// The first row of each line's warp stores it.
static Value scatter_result(Folder *f, Value store, ValueId result) {
    store.args[0] = fold(f, result);
    Builder *builder = builder_at(f, &store);
    Place place = store.place;
    shift_columns(builder, &store, line_of_row(f, place));
    Access *access = own_access(builder, &store);
    ValueId *index = &access->index[accessed_tensor(f->r->program, &store)->col_dim];
    *index = build_where(builder, place, row_in_line(f, place), build_integer(builder, place, -1), *index);
    access->gathers = true;
    value_set_tile(&store, f->lines * f->line_rows, 1);
    return store;
}

static Value replacement_of(Folder *f, ValueId v) {
    Value value = value_copy(f->r, v);
    if (f->results[v])
        return unfolded(f, v);
    if (ends_folding(f, v) && value.opcode == IR_COL_REDUCE)
        return reduce_lines(f, value);
    if (ends_folding(f, v) && picks_from_long_row(f->r->program, &value))
        return pick_from_folded(f, value);
    if (ends_folding(f, v))
        return folded_operation(f, value);
    ValueId result = stored_result(f, &value);
    return result == NONE ? value : scatter_result(f, value, result);
}

// The old values stay as they are until all their replacements are made.
static void replace_ends(Folder *f) {
    f->results = find_results(f);
    Value *replacements = NEW(f->r->builder.arena, Value, f->count);
    for (ValueId v = 0; v < f->count; v++)
        replacements[v] = replacement_of(f, v);
    add_carries(f);
    memcpy(f->r->program->values.at, replacements, sizeof(Value) * (size_t)f->count);
    compact(f->r);
}

static bool fold_shape(Rewriter *r, ValueId end) {
    Arena *arena = r->builder.arena;
    const Program *program = r->program;
    const Value *rows = program_value(program, consumed_rows(program, end));
    Folder f = {.r = r, .lines = rows->rows, .length = rows->cols, .count = program->values.count};
    if (!is_long(rows) || is_folded(rows) || f.lines > MOST_FOLDED_LINES)
        return false;
    // Beside an MMA these are parts of its tiles, and are read best as they lie.
    if (program_has_mma(program) &&
        (f.lines > 1 || picks_from_long_row(program, program_value(program, end))))
        return false;
    f.uses = count_value_uses(arena, program);
    f.terms = count_terms(arena, program);
    f.can_fold = NEW(arena, bool, f.count);
    find_foldable(&f);
    if (!ends_folding(&f, end) || (f.lines > 1 && !folds_every_use(&f)))
        return false;
    f.folded = no_values(arena, program);
    choose_shape(&f);
    replace_ends(&f);
    return true;
}

// Folding renumbers the values, so the search then begins again.
void fold_rows(Rewriter *r) {
    for (ValueId v = 0; v < r->program->values.count; v++)
        if (consumed_rows(r->program, v) != NONE && fold_shape(r, v))
            v = NONE;
}
