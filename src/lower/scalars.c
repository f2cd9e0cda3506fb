// What a trip's scalars cost: its indices, its tests and what it looks up. They are no ops, since each role
// computes those that it needs. Each is charged to the first task of a sub-tile, or of the loader, to read
// it.
//
// Needs: tasks.
// Leaves: Task.scalar_cycles.
#include "lower/lowering.h"

// Cycles, by the stall counts: of a division by a constant, by a variable, and of floats; and to read an
// element of a table.
enum { CONSTANT_DIVISION = 20, DIVISION = 200, FLOAT_DIVISION = 60, ELEMENT = 25 };

// An element is taken to be in L1, beside the one that the last trip read, and other work to cover its
// latency.
static int own_cycles(const Kernel *kernel, const Node *node) {
    if (node->kind == NODE_ELEMENT)
        return ELEMENT;
    if (node->kind != NODE_APPLY)
        return 0;
    if (function_has(node->function, DIVIDES))
        return node_at(kernel, node->args[1])->kind == NODE_CONSTANT ? CONSTANT_DIVISION : DIVISION;
    return function_has(node->function, EXPENSIVE) ? FLOAT_DIVISION : kernel->target->alu_latency;
}

// Whether most trips compute an operand.
static bool is_usual(const Kernel *kernel, const Node *node, int operand) {
    if (node->kind == NODE_MASK)
        return operand == MASK_KEPT || operand == MASK_KEEPS_ALL;
    if ((node->kind != NODE_FETCH && node->kind != NODE_STORE) || !kernel->transfers.at[node->transfer].tma)
        return true;
    int rank = kernel->program->tensors.at[kernel->transfers.at[node->transfer].tensor].rank;
    return operand >= ARG_TMA_USABLE(rank);
}

static int unseen_cycles(const Kernel *kernel, const Task *task, NodeId index, bool *seen) {
    const Node *node = node_at(kernel, index);
    if (seen[index] || node->earliest < kernel_body(kernel) || (node->varies && task_input(task, index)))
        return 0;
    seen[index] = true;
    int cycles = node->varies ? 0 : own_cycles(kernel, node);
    for (int i = 0; i < node->count; i++)
        cycles += is_usual(kernel, node, i) ? unseen_cycles(kernel, task, node->args[i], seen) : 0;
    return cycles;
}

// The loader is reader 0, and the sub-tiles follow it.
static int reader_of(const Kernel *kernel, const Task *task) {
    return task->kind == TASK_FETCH ? 0 : 1 + node_at(kernel, task->node)->subtile;
}

static bool is_charged(const Kernel *kernel, const Task *task) {
    return task->region == kernel_body(kernel) && task->kind != TASK_SCALAR && task->kind != TASK_WAIT;
}

void charge_scalars(Lowering *l) {
    const Kernel *kernel = l->kernel;
    int readers = 1;
    VEC_EACH (task, &kernel->tasks)
        if (is_charged(kernel, task) && reader_of(kernel, task) >= readers)
            readers = reader_of(kernel, task) + 1;
    size_t nodes = (size_t)kernel->nodes.count;
    size_t flags = nodes * (size_t)readers;
    bool *seen = NEW(l->arena, bool, flags); // one row for each reader
    VEC_EACH (task, &kernel->tasks) {
        if (!is_charged(kernel, task))
            continue;
        bool *row = seen + nodes * (size_t)reader_of(kernel, task);
        task->scalar_cycles = unseen_cycles(kernel, task, task->node, row);
    }
}
