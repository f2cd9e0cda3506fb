// Common subexpressions. Equal values of one region become one, and so do equal loads. Values of two regions
// stay apart, since one that is kept through a loop takes its registers from that loop.
//
// Needs: hoisted and simplified values.
// Leaves: no two values of a region are equal.
#include "opt/rewrite.h"

// Constants are equal by their numbers, since each keeps the name of its param.
bool same_operand(const Program *program, ValueId a, ValueId b) {
    if (a == b || a == NONE || b == NONE)
        return a == b;
    const Value *first = program_value(program, a);
    const Value *second = program_value(program, b);
    return first->opcode == IR_CONSTANT && second->opcode == IR_CONSTANT && first->type == second->type &&
           first->constant.i == second->constant.i;
}

static bool same_access(const Program *program, const Access *a, const Access *b) {
    if (a->tensor != b->tensor || a->fold.lines != b->fold.lines || a->fold.rows != b->fold.rows)
        return false;
    for (int d = 0; d < program->tensors.at[a->tensor].rank; d++)
        if (!same_operand(program, a->index[d], b->index[d]) || !same_operand(program, a->end[d], b->end[d]))
            return false;
    return true;
}

// The function that gives the same of two operands in the other order; or FN_COUNT.
static Function swapped(Function function) {
    static const Function PAIRS[][2] = {{FN_LESS, FN_GREATER}, {FN_LESS_EQUAL, FN_GREATER_EQUAL}};
    for (int i = 0; i < 2 * COUNT_OF(PAIRS); i++)
        if (PAIRS[i / 2][i % 2] == function)
            return PAIRS[i / 2][1 - i % 2];
    return function_has(function, COMMUTES) ? function : FN_COUNT;
}

static bool same_operation(const Program *program, const Value *a, const Value *b) {
    bool same = a->function == b->function;
    for (int i = 0; i < MAX_ARGS; i++)
        same = same && same_operand(program, a->args[i], b->args[i]);
    if (same || a->opcode != IR_APPLY || swapped(a->function) != b->function)
        return same;
    return same_operand(program, a->args[0], b->args[1]) && same_operand(program, a->args[1], b->args[0]);
}

static bool same_value(const Program *program, const Value *a, const Value *b) {
    if (a->opcode != b->opcode || a->type != b->type || a->rows != b->rows || a->cols != b->cols ||
        a->position != b->position || a->distance != b->distance || a->top != b->top || a->left != b->left)
        return false;
    return same_operation(program, a, b) && (!a->access || same_access(program, a->access, b->access));
}

static ValueId find_equal(Rewriter *r, ValueId v) {
    const Program *program = r->program;
    const Value *value = program_value(program, v);
    if (value_has(value, IS_LEAF | WRITES_MEMORY))
        return NONE;
    ValueId first = NONE;
    for (ValueId earlier = v - 1; earlier >= 0 && program_value(program, earlier)->region == value->region;
         earlier--)
        if (same_value(program, program_value(program, earlier), value))
            first = earlier;
    return first;
}

bool share_common_values(Rewriter *r) {
    return rewrite(r, find_equal);
}
