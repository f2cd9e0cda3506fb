// What a trip's scalars cost: its indices, its tests and what it looks up. They are no ops, since each role
// computes those that it needs. The tasks of a role that read one share its cost, so
// the order of the lines does not matter.
//
// Needs: tasks, with their likely groups.
// Leaves: Task.scalar_cycles.
#include "lower/lowering.h"

// Cycles, by the stall counts: of a division by a constant, by a variable, and of floats; and to read an
// element of a table.
enum { CONSTANT_DIVISION = 20, DIVISION = 200, FLOAT_DIVISION = 60, ELEMENT = 25 };
// And to count a trip and branch back.
enum { LOOP_CYCLES = 40 };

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

static void mark_needed(const Kernel *kernel, const Task *task, NodeId index, bool *needed) {
    const Node *node = node_at(kernel, index);
    if (needed[index] || node->earliest < task->region || (node->varies && task_input(task, index)))
        return;
    needed[index] = true;
    for (int i = 0; i < node->count; i++)
        if (is_usual(kernel, node, i))
            mark_needed(kernel, task, node->args[i], needed);
}

enum { THE_LOADER, THE_ISSUER, FIRST_GROUP };

static int reader_of(const Task *task) {
    if (task->kind == TASK_FETCH)
        return THE_LOADER;
    return task->kind == TASK_TMEM_MMA ? THE_ISSUER : FIRST_GROUP + task->likely_group;
}

static bool is_charged(const Task *task, RegionId body) {
    return task->region == body && task->kind != TASK_SCALAR && task->kind != TASK_WAIT;
}

// Among the reader's tasks that need a node; or with NONE, among all of them. `needed` has a row of flags for
// each task that is charged, and else NULL.
static void share_cost(const Kernel *kernel, bool *const *needed, NodeId index, int reader, int cycles) {
    Ints sharers = {0};
    for (TaskId t = 0; t < kernel->tasks.count && cycles; t++)
        if (needed[t] && (index == NONE || needed[t][index]) && reader_of(&kernel->tasks.at[t]) == reader)
            VEC_PUSH(kernel->arena, &sharers, t);
    for (int i = 0; i < sharers.count; i++)
        kernel->tasks.at[sharers.at[i]].scalar_cycles += (cycles + i) / sharers.count;
}

void charge_scalars(Lowering *l, RegionId body) {
    const Kernel *kernel = l->kernel;
    Ints readers = {0};
    int likely_groups = 0;
    bool **needed = NEW(l->arena, bool *, kernel->tasks.count);
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        const Task *task = &kernel->tasks.at[t];
        if (!is_charged(task, body))
            continue;
        if (ints_find(&readers, reader_of(task)) == NONE) {
            VEC_PUSH(l->arena, &readers, reader_of(task));
            likely_groups += reader_of(task) >= FIRST_GROUP;
        }
        needed[t] = NEW(l->arena, bool, kernel->nodes.count);
        mark_needed(kernel, task, task->node, needed[t]);
    }
    // Likely groups beyond those that there are will share a loop.
    int sharers = (int)max_of(max_of(likely_groups, kernel->groups), 1);
    VEC_EACH (reader, &readers) {
        int cycles = *reader < FIRST_GROUP ? LOOP_CYCLES : LOOP_CYCLES * kernel->groups / sharers;
        share_cost(kernel, needed, NONE, *reader, cycles);
        for (NodeId n = 0; n < kernel->nodes.count; n++)
            if (!node_at(kernel, n)->varies && node_at(kernel, n)->earliest >= body)
                share_cost(kernel, needed, n, *reader, own_cycles(kernel, node_at(kernel, n)));
    }
}
