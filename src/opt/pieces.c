// Cuts a wide load into pieces of columns, each with a ring of its own. An MMA whose K runs along them starts
// on the first piece while the others are on their way, and each slot is free once its own readers have done.
// That pays where shared memory holds too few whole tiles to cover their latency.
//
// Needs: the canonical form.
// Leaves: a concatenation in the place of each such load, and a chain of MMAs in the place of each such MMA.
#include "base/integer.h"
#include "base/tunables.h"
#include "opt/rewrite.h"

// The value whose transpose is the MMA's B, so that its columns are the K; or NONE.
static ValueId untransposed_b(const Program *program, const Value *mma) {
    const Value *b = program_value(program, mma->args[ARG_B]);
    return b->opcode == IR_TRANSPOSE ? b->args[0] : NONE;
}

static bool is_wide_load(const Program *program, ValueId v) {
    const Value *load = v == NONE ? NULL : program_value(program, v);
    if (!load || load->opcode != IR_LOAD || load->region != pipelined_body(program) || is_folded(load) ||
        loads_in_place(program, load))
        return false;
    const Tensor *tensor = accessed_tensor(program, load);
    int64_t bytes = (int64_t)load->rows * load->cols * type_bits(tensor->type) / 8;
    return tensor->col_dim == tensor->rank - 1 && load->cols > PIECE_COLS && bytes >= LEAST_CUT_BYTES;
}

// Whether it is an MMA that could take the pieces of a load one after another.
static bool takes_pieces(const Program *program, const Value *value) {
    if (value->opcode != IR_MMA || value->region != pipelined_body(program))
        return false;
    return is_wide_load(program, value->args[ARG_A]) || is_wide_load(program, untransposed_b(program, value));
}

bool has_loads_to_cut(const Program *program) {
    VEC_EACH (value, &program->values)
        if (takes_pieces(program, value))
            return true;
    return false;
}

static int piece_width(int cols, int left) {
    return (int)min_of(cols - left, PIECE_COLS);
}

// It keeps the name of the load's line, whichever line asks for it.
static ValueId load_piece(Rewriter *r, Value load, int left) {
    const char *line = r->builder.line;
    r->builder.line = load.name;
    ValueId *column = &own_access(&r->builder, &load)->index[accessed_tensor(r->program, &load)->col_dim];
    *column = build_with_integer(&r->builder, load.place, FN_ADD, *column, left);
    value_set_tile(&load, load.rows, piece_width(load.cols, left));
    ValueId piece = build_value(&r->builder, load);
    r->builder.line = line;
    return piece;
}

// The columns of a tile that a piece from `left` has.
static ValueId columns_of(Rewriter *r, ValueId v, int left) {
    Value tile = value_copy(r, v);
    if (is_wide_load(r->program, v))
        return load_piece(r, tile, left);
    return build_slice(&r->builder, tile.place, v, 0, left, tile.rows, piece_width(tile.cols, left));
}

static ValueId rows_of_b(Rewriter *r, const Value *mma, int top) {
    Value b = value_copy(r, mma->args[ARG_B]);
    ValueId turned = untransposed_b(r->program, mma);
    if (turned != NONE)
        return build_transpose(&r->builder, b.place, columns_of(r, turned, top));
    return build_slice(&r->builder, b.place, mma->args[ARG_B], top, 0, piece_width(b.rows, top), b.cols);
}

// The last piece may be narrow, and so comes soonest. The chain begins there.
static ValueId chain_mma(Rewriter *r, ValueId v) {
    Value mma = value_copy(r, v);
    if (!takes_pieces(r->program, &mma))
        return NONE;
    int depth = value_copy(r, mma.args[ARG_A]).cols;
    ValueId sum = mma.args[ARG_ADDEND];
    for (int k = (depth - 1) / PIECE_COLS * PIECE_COLS; k >= 0; k -= PIECE_COLS) {
        ValueId a = columns_of(r, mma.args[ARG_A], k);
        ValueId b = rows_of_b(r, &mma, k);
        sum = build_mma(&r->builder, mma.place, a, b, sum);
    }
    return sum;
}

// For its other readers. Equal pieces become one when the program is cleaned up.
static ValueId join_pieces(Rewriter *r, ValueId v) {
    if (!is_wide_load(r->program, v))
        return NONE;
    Value load = value_copy(r, v);
    ValueId joined = load_piece(r, load, 0);
    for (int left = PIECE_COLS; left < load.cols; left += PIECE_COLS)
        joined = build_join(&r->builder, load.place, IR_HCAT, joined, load_piece(r, load, left));
    return joined;
}

void cut_wide_loads(Rewriter *r) {
    compact(r);
    rewrite(r, chain_mma);
    rewrite(r, join_pieces);
}
