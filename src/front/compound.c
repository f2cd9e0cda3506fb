#include "front/compound.h"

#include "base/integer.h"
#include <math.h>

enum { LEAST_SPREAD_SCAN = 512, LONGEST_SCAN = 65536 };

// Integers stay integers.
static ValueId widened(Builder *builder, Place place, ValueId value) {
    return built(builder, value)->type == TYPE_I32 ? value : build_convert(builder, place, value, TYPE_F32);
}

// A long row is laid out as a matrix, so that all threads have a part of it. Each row of that is scanned by
// itself, and adds the sum of the rows above it.
static ValueId scan_long_row(Builder *builder, Place place, ValueId x) {
    int length = built(builder, x)->cols;
    ValueId zero = build_integer(builder, place, 0);
    ValueId rows = build_indices(builder, place, IR_ROWS, (int)ceil_div(length, MAX_SCAN_COLS));
    ValueId starts = build_with_integer(builder, place, FN_MUL, rows, MAX_SCAN_COLS);
    ValueId at =
        build_binary(builder, place, FN_ADD, starts, build_indices(builder, place, IR_COLS, MAX_SCAN_COLS));
    if (length % MAX_SCAN_COLS) // the padding comes last, so no sum that is used takes it in
        at = build_with_integer(builder, place, FN_MIN, at, length - 1);
    ValueId matrix = build_pick(builder, place, x, zero, at);
    ValueId scanned = build_rowcumsum(builder, place, &matrix);
    ValueId totals =
        build_transpose(builder, place, build_reduce(builder, place, IR_ROW_REDUCE, FN_ADD, matrix));
    ValueId running = build_rowcumsum(builder, place, &totals);

    ValueId column = build_indices(builder, place, IR_COLS, length);
    ValueId row = build_with_integer(builder, place, FN_FLOOR_DIV, column, MAX_SCAN_COLS);
    ValueId col = build_with_integer(builder, place, FN_MOD, column, MAX_SCAN_COLS);
    ValueId above =
        build_binary(builder, place, FN_MAX, build_with_integer(builder, place, FN_SUB, row, 1), zero);
    ValueId earlier =
        build_where(builder, place, row, build_pick(builder, place, running, zero, above), zero);
    return build_binary(builder, place, FN_ADD, build_pick(builder, place, scanned, row, col), earlier);
}

// Each stretch of columns is scanned by itself, and adds the sum of those before it.
ValueId build_rowcumsum(Builder *builder, Place place, const ValueId *operands) {
    need_tile(builder, place, operands[0], "a running sum");
    ValueId x = widened(builder, place, operands[0]);
    const Value whole = *built(builder, x);
    if (whole.cols > LONGEST_SCAN)
        return build_error(builder, place,
                           "a running sum has at most %d terms, not %d; a `loop` can take a part of them in "
                           "each trip, and carry their total",
                           LONGEST_SCAN, whole.cols);
    if (whole.rows == 1 && whole.cols >= LEAST_SPREAD_SCAN)
        return scan_long_row(builder, place, x);
    ValueId sums = whole.cols == 1 ? x : NONE;
    ValueId earlier = NONE;
    for (int left = 0; whole.cols > 1 && left < whole.cols; left += MAX_SCAN_COLS) {
        int cols = (int)min_of(whole.cols - left, MAX_SCAN_COLS);
        Value scan = value_of(IR_ROW_SCAN, whole.type, place);
        value_set_tile(&scan, whole.rows, cols);
        scan.args[0] = build_slice(builder, place, x, 0, left, whole.rows, cols);
        ValueId part = cols == 1 ? scan.args[0] : build_value(builder, scan);
        sums = left ? build_join(builder, place, IR_HCAT, sums,
                                 build_binary(builder, place, FN_ADD, part, earlier))
                    : part;
        if (left + cols == whole.cols)
            break;
        ValueId total = build_reduce(builder, place, IR_ROW_REDUCE, FN_ADD, scan.args[0]);
        earlier = left ? build_binary(builder, place, FN_ADD, earlier, total) : total;
    }
    return sums;
}

ValueId build_colcumsum(Builder *builder, Place place, const ValueId *operands) {
    ValueId turned = build_transpose(builder, place, operands[0]);
    return build_transpose(builder, place, build_rowcumsum(builder, place, &turned));
}

// Where an element lies below the diagonal in a diagonal block of 2 * `size`, and outside those of `size`.
static ValueId joins_blocks(Builder *builder, Place place, ValueId rows, ValueId cols, int size) {
    ValueId row_block = build_with_integer(builder, place, FN_FLOOR_DIV, rows, size);
    ValueId col_block = build_with_integer(builder, place, FN_FLOOR_DIV, cols, size);
    // Only an odd row block has a partner, which is the one before it.
    ValueId is_odd = build_with_integer(builder, place, FN_BIT_AND, row_block, 1);
    ValueId partner =
        build_where(builder, place, is_odd, build_with_integer(builder, place, FN_SUB, row_block, 1),
                    build_integer(builder, place, -1));
    return build_binary(builder, place, FN_EQUAL, col_block, partner);
}

// The inverses P and Q of two neighbouring diagonal blocks, with C below the first, give their join's: its
// corner is -Q C P. Blocks double in size, all at once. Unlike a series in the powers of `a`, this computes
// nothing larger than the inverse's own entries.
ValueId build_inv_tril(Builder *builder, Place place, const ValueId *operands) {
    const Value a = *built(builder, operands[0]);
    if (!a.tile || a.rows != a.cols)
        return build_error(builder, place, "inv_tril takes a square tile, not %s",
                           value_shape_text(builder->arena, &a));
    Type type = type_bits(a.type) == 16 ? a.type : TYPE_TF32;
    ValueId rows = build_indices(builder, place, IR_ROWS, a.rows);
    ValueId cols = build_indices(builder, place, IR_COLS, a.cols);
    ValueId zero = build_float(builder, place, 0);
    ValueId negated = build_apply(builder, place, FN_NEGATE, operands);
    ValueId below =
        build_where(builder, place, build_binary(builder, place, FN_GREATER, rows, cols), negated, zero);
    ValueId factor = build_convert(builder, place, below, type);

    ValueId first = build_where(builder, place, joins_blocks(builder, place, rows, cols, 1), factor, zero);
    ValueId inverse =
        build_binary(builder, place, FN_ADD, first, build_binary(builder, place, FN_EQUAL, rows, cols));
    for (int size = 2; size < a.rows; size *= 2) {
        ValueId blocks = build_convert(builder, place, inverse, type);
        ValueId product = build_mma(builder, place, blocks, factor, NONE);
        ValueId corners =
            build_where(builder, place, joins_blocks(builder, place, rows, cols, size), product, zero);
        inverse = build_mma(builder, place, build_convert(builder, place, corners, type), blocks, inverse);
    }
    return inverse;
}

ValueId build_interleave(Builder *builder, Place place, const ValueId *operands) {
    const Value a = *built(builder, operands[0]);
    const Value b = *built(builder, operands[1]);
    if (!a.tile || !b.tile || a.rows != b.rows || a.cols != b.cols)
        return build_error(builder, place, "interleave takes two tiles of one shape, not %s and %s",
                           value_shape_text(builder->arena, &a), value_shape_text(builder->arena, &b));
    Type type = a.type == b.type ? a.type : TYPE_F32;
    ValueId rows = build_indices(builder, place, IR_ROWS, a.rows);
    ValueId cols = build_indices(builder, place, IR_COLS, 2 * a.cols);
    ValueId halves = build_with_integer(builder, place, FN_FLOOR_DIV, cols, 2);
    ValueId choice[] = {build_with_integer(builder, place, FN_MOD, cols, 2), NONE, NONE};
    for (int i = 0; i < 2; i++)
        choice[2 - i] =
            build_convert(builder, place, build_pick(builder, place, operands[i], rows, halves), type);
    return build_typed_apply(builder, place, FN_WHERE, type, choice);
}

ValueId build_scaled(Builder *builder, Place place, const ValueId *operands) {
    const Value x = *built(builder, operands[0]);
    const Value scales = *built(builder, operands[1]);
    if (!x.tile || !scales.tile || x.rows != scales.rows || x.cols % scales.cols)
        return build_error(builder, place,
                           "scaled takes a tile of [m, k] and its scales of [m, k / n], not %s and %s",
                           value_shape_text(builder->arena, &x), value_shape_text(builder->arena, &scales));
    ValueId rows = build_indices(builder, place, IR_ROWS, x.rows);
    ValueId cols = build_indices(builder, place, IR_COLS, x.cols);
    ValueId spread = build_pick(builder, place, operands[1], rows,
                                build_with_integer(builder, place, FN_FLOOR_DIV, cols, x.cols / scales.cols));
    return build_binary(builder, place, FN_MUL, build_convert(builder, place, operands[0], TYPE_F32), spread);
}

// A negative word counts as its complement. The factor is the largest that keeps every product under 1.
ValueId build_rand(Builder *builder, Place place, const ValueId *operands) {
    for (int i = 0; i < 2; i++)
        if (built(builder, operands[i])->type != TYPE_I32)
            return build_error(builder, place, "rand takes an integer seed and integer counters, not %s",
                               type_name(built(builder, operands[i])->type));
    ValueId word = build_binary(builder, place, FN_PHILOX, operands[0], operands[1]);
    ValueId natural = build_binary(builder, place, FN_BIT_XOR, word,
                                   build_with_integer(builder, place, FN_SHIFT_RIGHT, word, 31));
    return build_binary(builder, place, FN_MUL, natural, build_float(builder, place, 0x1.fffffep-32F));
}

// The first column of each row's maximum. A NaN compares with nothing, so it matters only in a row that has
// no number above `least`, where the first column wins.
static ValueId first_maximum(Builder *builder, Place place, ValueId operand, ValueId least) {
    int width = built(builder, operand)->cols;
    ValueId top = build_reduce(builder, place, IR_ROW_REDUCE, FN_MAX, operand);
    ValueId wins = build_binary(builder, place, FN_GREATER_EQUAL, operand, top);
    ValueId winners = build_where(builder, place, wins, build_indices(builder, place, IR_COLS, width),
                                  build_integer(builder, place, width - 1));
    ValueId column = build_reduce(builder, place, IR_ROW_REDUCE, FN_MIN, winners);
    ValueId has_number = build_binary(builder, place, FN_GREATER, top, least);
    return build_where(builder, place, has_number, column, build_integer(builder, place, 0));
}

// Each round takes the largest of what is left. A NaN counts as -inf.
ValueId build_top(Builder *builder, Place place, ValueId operand, int k, bool gives_columns) {
    need_tile(builder, place, operand, "a reduction");
    int width = built(builder, operand)->cols;
    bool of_integers = built(builder, operand)->type == TYPE_I32;
    ValueId least =
        of_integers ? build_integer(builder, place, INT32_MIN) : build_float(builder, place, -INFINITY);
    if (k == 1 && gives_columns)
        return first_maximum(builder, place, operand, least);
    ValueId x = build_binary(builder, place, FN_MAX, operand, least);
    ValueId cols = build_indices(builder, place, IR_COLS, width);
    ValueId places = build_indices(builder, place, IR_COLS, k);
    ValueId last = build_integer(builder, place, width - 1);
    ValueId is_left = NONE;
    ValueId result = NONE;
    for (int round = 0; round < k; round++) {
        ValueId rest = round ? build_where(builder, place, is_left, x, least) : x;
        ValueId top = build_reduce(builder, place, IR_ROW_REDUCE, FN_MAX, rest);
        ValueId wins = build_binary(builder, place, FN_GREATER_EQUAL, x, top);
        if (round)
            wins = build_binary(builder, place, FN_AND, wins, is_left);
        ValueId column = build_reduce(builder, place, IR_ROW_REDUCE, FN_MIN,
                                      build_where(builder, place, wins, cols, last));

        ValueId found = gives_columns ? column : top;
        result = round
                     ? build_where(builder, place,
                                   build_with_integer(builder, place, FN_EQUAL, places, round), found, result)
                     : found;
        // What is left follows from this round alone, so no tile is kept from one round to the next.
        ValueId is_later = build_binary(builder, place, FN_GREATER, cols, column);
        ValueId ties =
            build_binary(builder, place, FN_AND, build_binary(builder, place, FN_EQUAL, x, top), is_later);
        is_left = build_binary(builder, place, FN_OR, build_binary(builder, place, FN_LESS, x, top), ties);
    }
    return result;
}

ValueId build_rowargmax(Builder *builder, Place place, const ValueId *operands) {
    return build_top(builder, place, operands[0], 1, true);
}
