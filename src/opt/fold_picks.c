// What needs other elements of a folded row than a thread's own picks them from the matrix, in shared memory.
// The result is a single row that is not folded. It is elementwise in its columns, and so is folded in turn.
#include "opt/folder.h"

// Where some columns of the first line lie in the matrix.
typedef struct Cells {
    ValueId rows, cols;
} Cells;

static Cells cells_of(const Folder *f, Place place, ValueId columns) {
    Builder *builder = &f->r->builder;
    ValueId piece = build_with_integer(builder, place, FN_SHIFT_RIGHT, columns, __builtin_ctz(FOLD_COLS));
    ValueId lap = build_with_integer(builder, place, FN_FLOOR_DIV, piece, f->line_rows);
    ValueId lap_start = build_with_integer(builder, place, FN_MUL, lap, FOLD_COLS);
    ValueId in_piece = build_with_integer(builder, place, FN_BIT_AND, columns, FOLD_COLS - 1);
    return (Cells){build_with_integer(builder, place, FN_MOD, piece, f->line_rows),
                   build_binary(builder, place, FN_ADD, lap_start, in_piece)};
}

// Of a pick or a slice.
static ValueId columns_taken(Builder *builder, const Value *part) {
    if (part->opcode == IR_PICK)
        return part->args[2];
    ValueId columns = build_indices(builder, part->place, IR_COLS, part->cols);
    return build_with_integer(builder, part->place, FN_ADD, columns, part->left);
}

Value pick_from_folded(Folder *f, Value part) {
    ValueId matrix = fold(f, part.args[0]);
    Builder *builder = builder_at(f, &part);
    Cells cells = cells_of(f, part.place, columns_taken(builder, &part));
    Value pick = value_copy(f->r, build_pick(builder, part.place, matrix, cells.rows, cells.cols));
    value_set_tile(&pick, part.rows, part.cols);
    pick.named = part.named;
    return pick;
}

// Whether it is cheap arithmetic on one loaded matrix, whose elements are in shared memory already. With
// several readers, each of its lines would be kept in registers.
static bool follows_one_load(const Folder *f, ValueId v) {
    const Program *program = f->r->program;
    const Value *value = program_value(program, v);
    if (value->opcode != IR_APPLY || function_has(value->function, EXPENSIVE))
        return value->opcode == IR_LOAD;
    if (value->function != FN_CONVERT && f->uses[v] > 1)
        return false;
    int matrices = 0;
    ValueId matrix = NONE;
    for (int i = 0; i < function_arity(value->function); i++)
        if (is_matrix(program_value(program, value->args[i]))) {
            matrices++;
            matrix = value->args[i];
        }
    return matrices == 1 && follows_one_load(f, matrix);
}

// One line of a value, as a row that is not folded.
static ValueId line_of(Folder *f, const Value *reader, ValueId v, int line, Cells cells) {
    Value value = value_copy(f->r, v);
    Place place = reader->place;
    if (value.rows == 1)
        return v;
    if (value.cols == 1)
        return build_slice(builder_at(f, reader), place, v, line, 0, 1, 1);
    if (value.opcode == IR_APPLY && follows_one_load(f, v)) {
        ValueId args[MAX_ARGS];
        for (int i = 0; i < function_arity(value.function); i++)
            args[i] = line_of(f, reader, value.args[i], line, cells);
        return rewrite_operands(f->r, value, args);
    }
    ValueId matrix = fold(f, v);
    Builder *builder = builder_at(f, reader);
    ValueId rows = build_with_integer(builder, place, FN_ADD, cells.rows, line * WARP_ROWS);
    return build_pick(builder, place, matrix, rows, cells.cols);
}

Value reduce_lines(Folder *f, Value reduction) {
    Builder *builder = builder_at(f, &reduction);
    Cells cells = cells_of(f, reduction.place, build_indices(builder, reduction.place, IR_COLS, f->length));
    ValueId total = line_of(f, &reduction, reduction.args[0], 0, cells);
    for (int line = 1; line < f->lines; line++) {
        ValueId term = line_of(f, &reduction, reduction.args[0], line, cells);
        total = build_binary(builder, reduction.place, reduction.function, total, term);
    }
    Value replacement = value_copy(f->r, total);
    replacement.named = reduction.named;
    return replacement;
}
