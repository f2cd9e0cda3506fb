#include "ir/terms.h"

#include "base/tunables.h"

static bool is_plain_arithmetic(const Value *value) {
    return value_has(value, IS_VIEW) || value->opcode == IR_ROWS || value->opcode == IR_COLS ||
           value->opcode == IR_PICK ||
           (value->opcode == IR_APPLY && !function_has(value->function, EXPENSIVE));
}

static bool is_table(const Program *program, const Value *value) {
    return value->opcode == IR_LOAD && !is_folded(value) && !loads_in_place(program, value) &&
           !accessed_tensor(program, value)->scratch;
}

int operand_terms(const Program *program, const Value *value, const int *terms) {
    ValueId operands[MAX_OPERANDS];
    int sum = 0;
    for (int i = value_operands(program, value, operands); i-- > 0;) {
        if (!terms[operands[i]])
            return NONE;
        sum += terms[operands[i]];
    }
    return sum;
}

const int *count_terms(Arena *arena, const Program *program) {
    int *terms = NEW(arena, int, program->values.count);
    for (ValueId v = 0; v < program->values.count; v++) {
        const Value *value = program_value(program, v);
        int below = value->tile ? operand_terms(program, value, terms) : 0;
        bool is_plain = !value->tile || is_table(program, value) || is_plain_arithmetic(value);
        terms[v] = is_plain && below != NONE && below < MOST_INDEX_TERMS ? below + 1 : 0;
    }
    return terms;
}
