// The verifier of a lowered kernel. It runs after each pass, and checks whatever the kernel has so far.
#include "lower/lowering.h"

static bool is_below(int index, int count) {
    return index >= 0 && index < count;
}

static bool has_referent(const Kernel *kernel, const Node *node) {
    if (node_has(node, READS_PHI))
        return is_below(node->phi, kernel->phis.count);
    if (node_has(node, MULTIPLIES))
        return is_below(node->product, kernel->products.count);
    if (node->kind == NODE_FETCH || node->kind == NODE_STORE)
        return is_below(node->transfer, kernel->transfers.count);
    if (node->kind == NODE_READ || node->kind == NODE_SHARE)
        return is_below(node->buffer, kernel->buffers.count);
    return true;
}

static const char *node_fault(const Kernel *kernel, NodeId n) {
    const Node *node = node_at(kernel, n);
    if (!has_referent(kernel, node))
        return "refers to something that does not exist";
    if (node->kind == NODE_APPLY && node->count != function_arity(node->function))
        return "has the wrong number of operands";
    if ((node->width > 0) != ((node->varies & VARIES_BY_COL) != 0))
        return "must have a width if, and only if, it varies by column";
    for (int i = 0; i < node->count; i++) {
        if (!is_below(node->args[i], n))
            return "reads a node that does not come before it";
        const Node *operand = node_at(kernel, node->args[i]);
        if (node_has(operand, IS_EFFECT))
            return "reads a node that gives no value";
        if (node->kind == NODE_APPLY && operand->varies & ~node->varies)
            return "varies less than its operand";
    }
    return NULL;
}

static bool fits_buffer(const Kernel *kernel, Operand operand) {
    if (operand.buffer == NONE)
        return true;
    return is_below(operand.buffer, kernel->buffers.count) && operand.row >= 0 && operand.col >= 0 &&
           operand.row < kernel->buffers.at[operand.buffer].layout.rows;
}

static bool is_written(const Kernel *kernel, BufferId buffer) {
    const Allocation *allocation = buffer_allocation(kernel, buffer);
    if (allocation && allocation->outer_buffer == buffer)
        return true;
    VEC_EACH (task, &kernel->tasks)
        if (task->buffer == buffer)
            return true;
    return false;
}

static const char *task_fault(const Kernel *kernel, const Task *task) {
    if (task->kind == TASK_WAIT && (task == kernel->tasks.at || task[-1].kind != TASK_MMA))
        return "does not follow its MMA";
    if (task->op != NONE && task->region != kernel_body(kernel))
        return "has an op outside the pipelined loop";
    VEC_EACH (input, &task->variables) {
        if (!is_below(input->writer, kernel->tasks.count) ||
            kernel->tasks.at[input->writer].variable != input->from)
            return "reads a variable from a task that does not write it";
        if (input->distance && kernel->variables.at[input->from].init == NONE)
            return "reads an earlier trip of a variable that has no init";
    }
    VEC_EACH (input, &task->buffers)
        if (!is_written(kernel, input->from))
            return "reads a buffer that nothing writes";
    return NULL;
}

const char *kernel_fault(Arena *arena, const Kernel *kernel) {
    for (NodeId n = 0; n < kernel->nodes.count; n++) {
        const char *fault = node_fault(kernel, n);
        if (fault)
            return arena_printf(arena, "n%d %s", n, fault);
    }
    VEC_EACH (phi, &kernel->phis)
        if (phi->value == NONE || phi->init == NONE)
            return "a loop-carried value lacks its value or its init";
    VEC_EACH (product, &kernel->products)
        VEC_EACH (step, &product->steps)
            if (step->b.buffer == NONE || !fits_buffer(kernel, step->a) || !fits_buffer(kernel, step->b))
                return "an MMA's operand lies outside its buffer";
    VEC_EACH (task, &kernel->tasks) {
        const char *fault = task_fault(kernel, task);
        if (fault)
            return arena_printf(arena, "the task %s %s", task->name, fault);
    }
    return NULL;
}
