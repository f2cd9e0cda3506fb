#include "ir/print.h"

// A constant is printed as its number, a line's result by the line's name, and any other value as %id.
void value_print_name(Text *out, const Program *program, ValueId index) {
    const Value *value = &program->values.at[index];
    if (value->opcode == IR_CONSTANT && value->type == TYPE_I32)
        text_printf(out, "%d", value->constant.i);
    else if (value->opcode == IR_CONSTANT)
        text_printf(out, "%.9g:%s", value->constant.f, type_name(value->type));
    else if (value->named)
        text_add(out, value->name);
    else
        text_printf(out, "%%%d", index);
}

static void print_access(Text *out, const Program *program, const Access *access) {
    const Tensor *tensor = &program->tensors.at[access->tensor];
    text_printf(out, " %s[", tensor->name);
    for (int dim = 0; dim < tensor->rank; dim++) {
        text_add(out, dim ? ", " : "");
        value_print_name(out, program, access->index[dim]);
        if (access->end[dim] >= 0) {
            text_add(out, ":");
            value_print_name(out, program, access->end[dim]);
        }
    }
    text_add(out, "]");
}

static void print_value(Text *out, const Program *program, ValueId index) {
    const Value *value = &program->values.at[index];
    value_print_name(out, program, index);
    text_printf(out, ": %s", type_name(value->type));
    if (value->tile)
        text_printf(out, "[%d, %d]", value->rows, value->cols);
    text_printf(out, " = %s", opcode_info(value->opcode)->name);
    if (value->opcode == IR_APPLY || value_has(value, REDUCES))
        text_add(out, function_name(value->function));
    if (value->opcode == IR_RUN)
        text_add(out, RUN_FACT_NAMES[value->position]);
    if (value_has(value, READS_CARRY))
        text_printf(out, " %s", program->carries.at[value->carry].name);
    if (value->distance)
        text_printf(out, " %d", value->distance);
    if (value->access)
        print_access(out, program, value->access);
    for (int i = 0; i < 3 && value->args[i] >= 0; i++) {
        text_add(out, " ");
        value_print_name(out, program, value->args[i]);
    }
    if (value->opcode == IR_SLICE)
        text_printf(out, " at %d, %d", value->top, value->left);
    text_add(out, "\n");
}

static void print_loop(Text *out, const Program *program, LoopId index) {
    const Loop *loop = &program->loops.at[index];
    text_printf(out, "%*sloop %s from ", 2 * region_level(program, loop->before), "", loop->index);
    value_print_name(out, program, loop->from);
    text_add(out, " to ");
    value_print_name(out, program, loop->to);
    VEC_EACH (carry, &program->carries) {
        if (carry->loop != index)
            continue;
        text_printf(out, "; %s is ", carry->name);
        value_print_name(out, program, carry->init);
        text_add(out, " then ");
        value_print_name(out, program, carry->value);
    }
    text_add(out, "\n");
}

void program_print(Text *out, const Program *program) {
    text_printf(out, "kernel %s\n", program->name);
    ValueId v = 0;
    for (RegionId region = 0; region < program->regions.count; region++) {
        for (; v < program->values.count && program_value(program, v)->region == region; v++) {
            if (value_has(program_value(program, v), IS_LEAF)) // it is printed where it is used
                continue;
            text_printf(out, "%*s", 2 * region_level(program, region), "");
            print_value(out, program, v);
        }
        if (program->regions.at[region].next != NONE)
            print_loop(out, program, program->regions.at[region].next);
    }
}
