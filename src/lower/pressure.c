// Corrects the graph's count of registers for what the assembler cannot do.
//
// The graph frees a tile when its last reader starts, as if the result took over its registers one by one.
// ptxas manages that in straight code. But where the loop goes round, each tile that is live must be back in
// the registers that it had, which takes copies and so spare registers. Where a task leaves none, the tiles
// that MMAs use stay within one pass through the group's loop body.
//
// Needs: the graph, with its machine.
// Leaves: more `unbroken` edges.
#include "lower/count.h"

static bool is_carried_tile(const Kernel *kernel, const Variable *variable) {
    return variable->loop != NONE && kernel->tasks.at[variable->writer].region == kernel_body(kernel);
}

// Of one group, through the whole loop.
static int steady_registers(const Lowering *l) {
    int regs = 0;
    VEC_EACH (variable, &l->kernel->variables)
        regs += is_carried_tile(l->kernel, variable) ? variable->regs : 0;
    VEC_EACH (op, &l->kernel->graph.ops)
        regs += op->resident;
    return regs / l->split->groups;
}

// Beside those: its operands, its result, and what it has read from shared memory.
static int task_registers(const Lowering *l, const Task *task) {
    const Kernel *kernel = l->kernel;
    const Variable *result = &kernel->variables.at[task->variable];
    int regs = task_counts(l, task).loaded;
    bool has_place = is_carried_tile(kernel, result) || task->accumulates;
    VEC_EACH (input, &task->variables) {
        const Variable *operand = &kernel->variables.at[input->from];
        if (kernel->tasks.at[input->writer].op != NONE && !is_carried_tile(kernel, operand))
            regs += operand->regs;
        has_place |= may_replace(kernel, task, input);
    }
    return has_place ? regs : regs + result->regs;
}

static bool is_crowded(const Lowering *l) {
    int spare = l->kernel->graph.machine.regs - steady_registers(l);
    VEC_EACH (task, &l->kernel->tasks)
        if (task->kind == TASK_COMPUTE && task->op != NONE && task_registers(l, task) > spare)
            return true;
    return false;
}

void confine_tiles(Lowering *l) {
    Kernel *kernel = l->kernel;
    if (kernel->has_issuer || !is_crowded(l))
        return;
    VEC_EACH (edge, &kernel->graph.edges)
        if (edge->data && edge->local && !edge->distance &&
            kernel->graph.ops.at[edge->from].regs > thread_rows(kernel))
            edge->unbroken |= !edge->blocking;
}
