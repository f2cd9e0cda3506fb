#include "ir/verify.h"

#include "ir/build.h"

static bool is_integer_scalar(const Value *value) {
    return !value->tile && value->type == TYPE_I32;
}

static bool has_shape(const Value *value, int rows, int cols) {
    return value->rows == rows && value->cols == cols;
}

// Whether an operand exists, and can be read in the region.
static bool is_available(const Program *program, ValueId operand, RegionId region) {
    return operand >= 0 && operand < program->values.count &&
           region_reaches(program, program_value(program, operand)->region, region);
}

static const char *operands_fault(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    const OpcodeInfo *info = opcode_info(value->opcode);
    int args = 0;
    while (args < MAX_ARGS && value->args[args] != NONE)
        args++;
    if (args < info->least_args || args > info->most_args)
        return "has the wrong number of operands";
    if (value->opcode == IR_APPLY && args != function_arity(value->function))
        return "has the wrong number of operands";
    if (value_has(value, READS_MEMORY | WRITES_MEMORY) != (value->access != NULL))
        return "must have an access if, and only if, it touches memory";
    ValueId operands[MAX_OPERANDS];
    int count = value_operands(program, value, operands);
    for (int i = 0; i < count; i++) {
        if (operands[i] >= v || !is_available(program, operands[i], value->region))
            return "reads a value that is not defined there";
        const Value *operand = program_value(program, operands[i]);
        if (value_has(operand, WRITES_MEMORY))
            return "reads a store";
        bool may_vary =
            value->access && value->access->gathers && value_broadcasts_to(operand, value->rows, value->cols);
        if (i >= args && (operand->type != TYPE_I32 || (operand->tile && !may_vary)))
            return "has an index that is no integer scalar";
    }
    return NULL;
}

static bool is_typed_application(const Program *program, const Value *value) {
    Function function = value->function;
    int arity = function_arity(function);
    Type common = program_value(program, value->args[arity - 1])->type;
    for (int i = 0; i < arity; i++) {
        const Value *operand = program_value(program, value->args[i]);
        Type wanted = function == FN_WHERE && i == 0 ? TYPE_I32 : common;
        if (operand->type != wanted || !value_broadcasts_to(operand, value->rows, value->cols))
            return false;
        if (operand->tile && !value->tile)
            return false;
    }
    if (function == FN_CONVERT)
        return true;
    if (!function_has(function, common == TYPE_I32 ? ON_INTEGERS : ON_FLOATS))
        return false;
    return value->type == (function_has(function, COMPARES) ? TYPE_I32 : common);
}

static bool is_typed_mma(const Program *program, const Value *mma) {
    const Value *a = program_value(program, mma->args[ARG_A]);
    const Value *b = program_value(program, mma->args[ARG_B]);
    if (!types_multiply(a->type, b->type) || a->cols != b->rows || mma->type != product_type(a->type) ||
        !has_shape(mma, a->rows, b->cols))
        return false;
    if (mma->args[ARG_ADDEND] == NONE)
        return true;
    const Value *addend = program_value(program, mma->args[ARG_ADDEND]);
    return addend->type == mma->type && value_broadcasts_to(addend, mma->rows, mma->cols);
}

static bool is_typed_concatenation(const Program *program, const Value *value) {
    const Value *a = program_value(program, value->args[0]);
    const Value *b = program_value(program, value->args[1]);
    if (b->type != value->type)
        return false;
    if (value->opcode == IR_HCAT)
        return a->rows == b->rows && has_shape(value, a->rows, a->cols + b->cols);
    return a->cols == b->cols && has_shape(value, a->rows + b->rows, a->cols);
}

// Of an operation that gives elements of its first operand's type.
static bool has_right_shape(const Program *program, const Value *value, const Value *first) {
    switch (value->opcode) {
    case IR_STORE:
    case IR_ADD_TO:
        return value_broadcasts_to(first, value->rows, value->cols);
    case IR_ARRIVE:
    case IR_RUN:
        return !first->tile;
    case IR_PICK:
        return value_broadcasts_to(program_value(program, value->args[1]), value->rows, value->cols) &&
               value_broadcasts_to(program_value(program, value->args[2]), value->rows, value->cols);
    case IR_ROW_SCAN:
        return has_shape(value, first->rows, first->cols) && value->cols <= MAX_SCAN_COLS;
    case IR_TRANSPOSE:
        return has_shape(value, first->cols, first->rows);
    case IR_SLICE:
        return value->top >= 0 && value->top + value->rows <= first->rows && value->left >= 0 &&
               value->left + value->cols <= first->cols;
    case IR_ROW_REDUCE:
        return has_shape(value, first->rows, 1);
    case IR_WARP_REDUCE:
        return first->cols == 1 && first->rows % WARP_ROWS == 0 && has_shape(value, first->rows, 1);
    case IR_COL_REDUCE:
        return has_shape(value, 1, first->cols);
    default:
        return is_typed_concatenation(program, value);
    }
}

static bool is_well_typed(const Program *program, const Value *value) {
    if (value->rows < 1 || value->cols < 1 || (int64_t)value->rows * value->cols > MAX_TILE_ELEMENTS)
        return false;
    if (!value->tile && !has_shape(value, 1, 1))
        return false;
    if (value_has(value, READS_CARRY)) {
        const Value *carried = program_value(program, program->carries.at[value->carry].value);
        return value->type == carried->type && has_shape(value, carried->rows, carried->cols);
    }
    if (value->args[0] == NONE)
        return true;
    if (value->opcode == IR_APPLY)
        return is_typed_application(program, value);
    if (value->opcode == IR_MMA)
        return is_typed_mma(program, value);
    const Value *first = program_value(program, value->args[0]);
    return value->type == first->type && has_right_shape(program, value, first);
}

static const char *value_fault(const Program *program, ValueId v) {
    const Value *value = program_value(program, v);
    if (value->region < 0 || value->region >= program->regions.count)
        return "lies in no region";
    if (v > 0 && value->region < value[-1].region)
        return "comes after a value of a later region";
    if (value_has(value, READS_CARRY) && (value->carry < 0 || value->carry >= program->carries.count))
        return "reads a carry that does not exist";
    if (!region_reaches(program, value_first_region(program, value), value->region))
        return "lies where its loop gives it no meaning";
    const char *fault = operands_fault(program, v);
    if (!fault && !is_well_typed(program, value))
        return "has a type or a shape that does not follow from its operands";
    return fault;
}

static bool is_sound_loop(const Program *program, LoopId id) {
    const Loop *loop = loop_at(program, id);
    const Region *regions = program->regions.at;
    if (loop->first != loop->before + 1 || loop->last < loop->first || loop->after != loop->last + 1 ||
        loop->after >= program->regions.count)
        return false;
    if (regions[loop->before].next != id || regions[loop->first].parent != id ||
        regions[loop->last].parent != id || regions[loop->after].previous != id ||
        regions[loop->after].parent != regions[loop->before].parent)
        return false;
    const ValueId bounds[] = {loop->from, loop->to};
    for (int i = 0; i < COUNT_OF(bounds); i++)
        if (!is_available(program, bounds[i], loop->before) ||
            !is_integer_scalar(program_value(program, bounds[i])))
            return false;
    return true;
}

static bool is_sound_carry(const Program *program, const Carry *carry) {
    const Loop *loop = loop_at(program, carry->loop);
    if (!is_available(program, carry->init, loop->before) || !is_available(program, carry->value, loop->last))
        return false;
    const Value *init = program_value(program, carry->init);
    const Value *value = program_value(program, carry->value);
    return init->type == value->type && value_broadcasts_to(init, value->rows, value->cols);
}

const char *program_fault(Arena *arena, const Program *program) {
    for (LoopId loop = 0; loop < program->loops.count; loop++)
        if (!is_sound_loop(program, loop))
            return arena_printf(arena, "the loop over %s has wrong regions or bounds",
                                loop_at(program, loop)->index);
    VEC_EACH (carry, &program->carries)
        if (!is_sound_carry(program, carry))
            return arena_printf(arena, "the carry %s has a wrong init or value", carry->name);
    for (ValueId v = 0; v < program->values.count; v++) {
        const char *fault = value_fault(program, v);
        if (fault)
            return arena_printf(arena, "%%%d, on the line %s, %s", v, program_value(program, v)->name, fault);
    }
    return NULL;
}
