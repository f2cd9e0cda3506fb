#include "lower/columns.h"

#include "base/integer.h"
#include "base/tunables.h"

// The largest power of two that divides a positive constant; 0 for any other node.
static int even_part(const Node *node) {
    bool is_positive = node->kind == NODE_CONSTANT && node->constant.i > 0;
    return is_positive ? node->constant.i & -node->constant.i : 0;
}

// Takes from a sum the term that is the same along the row, and gives it; or NONE.
static NodeId take_base(const Kernel *kernel, const Node **sum) {
    for (int i = 0; i < 2 && node_applies(*sum, FN_ADD) && !(*sum)->wraps; i++) {
        NodeId base = (*sum)->args[i];
        if (node_at(kernel, base)->varies & VARIES_BY_COL)
            continue;
        *sum = node_at(kernel, (*sum)->args[1 - i]);
        return base;
    }
    return NONE;
}

static int run_of_quotient(const Kernel *kernel, const Node *quotient) {
    const Node *dividend = node_at(kernel, quotient->args[0]);
    NodeId base = take_base(kernel, &dividend);
    int run = even_part(node_at(kernel, quotient->args[1]));
    if (base != NONE)
        run = (int)min_of(run, (int64_t)1 << node_at(kernel, base)->range.zero_bits);
    return dividend->kind == NODE_COL && !dividend->distance && run ? run : 1;
}

static int run_of(const Kernel *kernel, const Node *node, int depth) {
    if (!(node->varies & VARIES_BY_COL))
        return MAX_TILE_EXTENT;
    if (node_applies(node, FN_FLOOR_DIV))
        return run_of_quotient(kernel, node);
    bool follows_operands =
        node->kind == NODE_APPLY || (node->kind == NODE_READ && node->mode == READ_SINGLE);
    int run = follows_operands && depth < MOST_PATTERN_DEPTH ? MAX_TILE_EXTENT : 1;
    for (int i = 0; i < node->count && run > 1; i++)
        run = (int)min_of(run, run_of(kernel, node_at(kernel, node->args[i]), depth + 1));
    return run;
}

int run_of_equal_columns(const Kernel *kernel, NodeId index) {
    return run_of(kernel, node_at(kernel, index), 0);
}

static bool may_wrap_when_moved(Range limit, Range moved) {
    return limit.low - moved.high - (COL_BLOCK - 2) < INT32_MIN || limit.high - moved.low > INT32_MAX;
}

bool find_column_test(const Kernel *kernel, const Node *comparison, ColumnTest *found) {
    if (comparison->kind != NODE_APPLY || !function_has(comparison->function, COMPARES))
        return false;
    found->side = node_at(kernel, comparison->args[0])->varies & VARIES_BY_COL ? 0 : 1;
    NodeId other = comparison->args[1 - found->side];
    const Node *column = node_at(kernel, comparison->args[found->side]);
    if (column->varies & VARIES_BY_DATA || node_at(kernel, other)->varies & VARIES_BY_COL)
        return false;
    found->base = take_base(kernel, &column);
    found->divisor = 1;
    if (node_applies(column, FN_FLOOR_DIV)) {
        const Node *divisor = node_at(kernel, column->args[1]);
        found->divisor = even_part(divisor);
        if (!found->divisor || found->divisor != divisor->constant.i)
            return false;
        column = node_at(kernel, column->args[0]);
    }
    // Against a constant, the compiler knows the answer for most columns.
    if (found->base == NONE && node_at(kernel, other)->kind == NODE_CONSTANT)
        return false;
    found->column = column;
    Range limit = range_signed(node_at(kernel, other)->range);
    Range moved =
        found->base == NONE ? range_of_constant(0) : range_signed(node_at(kernel, found->base)->range);
    found->clamps = may_wrap_when_moved(limit, moved);
    return column->kind == NODE_COL && (!found->clamps || moved.low >= 0);
}

int undecided_blocks(const Kernel *kernel, const Node *comparison) {
    ColumnTest test;
    int blocks = comparison->width / COL_BLOCK;
    if (!find_column_test(kernel, comparison, &test) || !test.column->distance || test.divisor > 1 ||
        test.base == NONE)
        return blocks;
    Range limit = range_signed(node_at(kernel, comparison->args[1 - test.side])->range);
    Range base = range_signed(node_at(kernel, test.base)->range);
    int undecided = 0;
    for (int block = 0; block < blocks; block++) {
        int first = spaced_column(test.column, block * COL_BLOCK);
        undecided += base.low + first <= limit.high && base.high + first + COL_BLOCK > limit.low;
    }
    return undecided;
}
