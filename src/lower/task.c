// Makes a task of each result, with the variable that it writes and the inputs that it reads. A wgmma gets a
// second task, directly after it, which waits for it.
//
// Needs: `owner` and `chain` from fuse.c.
// Leaves: the kernel's tasks and variables. Within a region, each task comes after those that it reads in the
// same trip.
#include "lower/lowering.h"

#include <string.h>

typedef struct TaskBuilder {
    Lowering *l;
    VariableId *variable;
    TaskId *task; // of each result
    int *visitor; // of each node: 1 + the last task whose inputs were sought there
} TaskBuilder;

static bool has_task_named(const Kernel *kernel, const char *name) {
    VEC_EACH (task, &kernel->tasks)
        if (!strcmp(task->name, name))
            return true;
    return false;
}

// `s.0` is the first sub-tile of the line `s`, and `s.mma.0` of a step on the way to it.
static void name_task(Lowering *l, Task *task, const char *stem, int subtile) {
    for (int n = 1;; n++) {
        task->family = n == 1 ? stem : arena_printf(l->arena, "%s.v%d", stem, n);
        task->name = subtile == NONE ? task->family : arena_printf(l->arena, "%s.%d", task->family, subtile);
        if (!has_task_named(l->kernel, task->name))
            return;
    }
}

static const char *stem_of(Lowering *l, const Node *node) {
    const Value *value = value_at(l, node->value);
    const char *line = value->name ? value->name : "value";
    const char *suffix = node->suffix;
    for (LoopId loop = 0; loop < l->program->loops.count; loop++)
        if (node == node_at(l->kernel, l->trips[loop]))
            line = l->program->loops.at[loop].index;
    if (!suffix && !value->named && node->kind != NODE_STORE)
        suffix = node->kind == NODE_FETCH ? "load" : "part";
    return suffix ? arena_printf(l->arena, "%s.%s", line, suffix) : line;
}

static TaskId add_task(Lowering *l, TaskKind kind, NodeId node, VariableId variable, const char *stem) {
    const Node *at = node_at(l->kernel, node);
    Task task = {.kind = kind, .node = node, .region = at->region, .variable = variable, .buffer = NONE};
    task.op = task.beside = NONE;
    task.shortcuts = NO_SHORTCUTS;
    task.buffer = written_buffer(l->kernel, at);
    l->kernel->has_issuer |= kind == TASK_TMEM_MMA;
    name_task(l, &task, stem, at->varies ? at->subtile : NONE);
    return VEC_PUSH(l->arena, &l->kernel->tasks, task);
}

static VariableId add_variable(Lowering *l, const Node *node) {
    Variable variable = {.type = node->type, .varies = node->varies, .width = node->width};
    variable.loop = NONE;
    variable.init = NONE;
    variable.coalesced = NONE;
    variable.packed = type_bits(node->type) == 16 && (node->varies & VARIES_BOTH) == VARIES_BOTH;
    if (node->varies)
        variable.regs = thread_elements(l->kernel, node->varies, node->width) / (variable.packed ? 2 : 1);
    return VEC_PUSH(l->arena, &l->kernel->variables, variable);
}

static TaskKind kind_of(const Node *node) {
    switch (node->kind) {
    case NODE_MMA:
        return TASK_MMA;
    case NODE_TMEM_MMA:
        return TASK_TMEM_MMA;
    case NODE_FETCH:
        return TASK_FETCH;
    case NODE_SHARE:
        return TASK_SHARE;
    case NODE_STORE:
        return TASK_STORE;
    default:
        return node->varies ? TASK_COMPUTE : TASK_SCALAR;
    }
}

static PhiId phi_with_init(const Kernel *kernel, NodeId node) {
    for (PhiId phi = 0; phi < kernel->phis.count; phi++)
        if (kernel->phis.at[phi].init == node)
            return phi;
    return NONE;
}

// Only its MMA reads an 8-bit A.
static void make_operand(Variable *a) {
    a->pinned = true;
    if (type_bits(a->type) == 8) {
        a->packed = true;
        a->regs /= REGISTER_BYTES;
    }
}

static void add_result(TaskBuilder *m, NodeId n) {
    Lowering *l = m->l;
    Kernel *kernel = l->kernel;
    const Node *node = node_at(kernel, n);
    PhiId phi = phi_with_init(kernel, n);
    VariableId variable = NONE;
    if (phi != NONE)
        variable = m->variable[kernel->phis.at[phi].value];
    else if (l->chain[n] != NONE)
        variable = m->variable[l->chain[n]];
    else if (!node_has(node, IS_EFFECT))
        variable = add_variable(l, node);
    m->variable[n] = variable;
    TaskId task = m->task[n] =
        add_task(l, phi != NONE ? TASK_INIT : kind_of(node), n, variable, stem_of(l, node));
    if (phi != NONE) {
        kernel->variables.at[variable].loop = kernel->phis.at[phi].loop;
        kernel->variables.at[variable].init = task;
    } else if (variable != NONE) {
        kernel->variables.at[variable].name = kernel->tasks.at[task].name;
        kernel->variables.at[variable].writer = task;
    }
    bool adds = node->kind == NODE_MMA && !node_is_zero(node_at(kernel, node->args[MMA_ADDEND]));
    kernel->tasks.at[task].accumulates = adds || l->chain[n] != NONE;
    if (node->kind != NODE_MMA)
        return;
    kernel->variables.at[variable].pinned = true;
    if (has_register_operand(node))
        make_operand(&kernel->variables.at[m->variable[node->args[MMA_A]]]);
    const char *line = value_at(l, node->value)->name;
    add_task(l, TASK_WAIT, n, NONE, arena_printf(l->arena, "%s.wait", line));
}

static void read_buffer(Lowering *l, Task *task, BufferId buffer, int distance) {
    VEC_EACH (input, &task->buffers)
        if (input->from == buffer && input->distance == distance)
            return;
    VEC_PUSH(l->arena, &task->buffers,
             (Input){.node = NONE, .from = buffer, .writer = NONE, .distance = distance});
}

static void find_inputs(TaskBuilder *m, TaskId t, NodeId n) {
    Lowering *l = m->l;
    Task *task = &l->kernel->tasks.at[t];
    const Node *node = node_at(l->kernel, n);
    if (m->visitor[n] == t + 1)
        return;
    m->visitor[n] = t + 1;
    bool carried = node_has(node, READS_PHI);
    if (carried || (l->owner[n] == n && n != task->node)) {
        NodeId source = carried ? l->kernel->phis.at[node->phi].value : n;
        VEC_PUSH(l->arena, &task->variables,
                 (Input){n, m->variable[source], m->task[source], carried ? node->distance : 0, false});
        return;
    }
    if (node->kind == NODE_READ)
        read_buffer(l, task, node->buffer, node->distance);
    if (node->kind == NODE_STORE)
        VEC_EACH (buffer, &l->kernel->transfers.at[node->transfer].fetches)
            read_buffer(l, task, *buffer, 0);
    // An addend replaces the last trip's result, whether or not it is computed from it.
    const Allocation *allocation =
        node->kind == NODE_SHARE ? buffer_allocation(l->kernel, node->buffer) : NULL;
    if (allocation && allocation->outer_buffer != NONE)
        read_buffer(l, task, allocation->buffers.at[1], 1);
    if (node->kind == NODE_TMEM_MMA && l->kernel->products.at[node->product].addend != NONE)
        read_buffer(l, task, l->kernel->products.at[node->product].addend, 0);
    if (node_has(node, MULTIPLIES)) {
        for (int i = 0; i < 2 && l->kernel->products.at[node->product].scale_block; i++)
            read_buffer(l, task, l->kernel->products.at[node->product].scales[i].buffer, 0);
        VEC_EACH (step, &l->kernel->products.at[node->product].steps) {
            if (step->a.buffer != NONE)
                read_buffer(l, task, step->a.buffer, 0);
            read_buffer(l, task, step->b.buffer, 0);
        }
    }
    // An MMA reads its operands until its wait, so they are the wait's inputs too. The addend is not.
    bool skips_addend = task->kind == TASK_WAIT && n == task->node;
    for (int i = skips_addend ? MMA_A : 0; i < node->count; i++)
        find_inputs(m, t, node->args[i]);
}

// Later passes add more, and take a time that grows faster than their count.
static int least_ops(const Lowering *l) {
    int ops = 0;
    for (NodeId n = 0; n < l->kernel->nodes.count; n++) {
        const Node *node = node_at(l->kernel, n);
        ops += l->owner[n] == n && node->region == kernel_body(l->kernel) && kind_of(node) != TASK_SCALAR;
    }
    return ops;
}

bool make_tasks(Lowering *l) {
    Kernel *kernel = l->kernel;
    int ops = least_ops(l);
    if (ops > MAX_OPS)
        return diag_at(l->diag, pipelined_loop(kernel)->place,
                       "this loop lowers to %d ops or more, and the solver takes at most %d", ops, MAX_OPS);
    int count = kernel->nodes.count;
    TaskBuilder m = {l, NEW(l->arena, int, count), NEW(l->arena, int, count), NEW(l->arena, int, count)};
    for (NodeId n = 0; n < count; n++)
        if (l->owner[n] == n)
            add_result(&m, n);
    for (TaskId t = 0; t < kernel->tasks.count; t++)
        find_inputs(&m, t, kernel->tasks.at[t].node);
    for (LoopId loop = 0; loop < l->program->loops.count; loop++)
        kernel->trips[loop] = m.variable[l->trips[loop]];
    return true;
}

// Adds a variable that keeps a copy of a carried one, and that may exist several times over.
VariableId add_saved_copy(Lowering *l, VariableId original) {
    Kernel *kernel = l->kernel;
    Variable variable = kernel->variables.at[original];
    Task writer = kernel->tasks.at[variable.writer];
    Task init = kernel->tasks.at[variable.init];
    Node source = *node_at(kernel, writer.node);
    l->context = (Context){source.value, source.region, source.subtile};
    NodeId copy = node_copy(l, writer.node, source.varies, source.width, "kept");
    VariableId saved_copy = kernel->variables.count;

    TaskId task = add_task(l, TASK_COMPUTE, copy, saved_copy, stem_of(l, node_at(kernel, copy)));
    VEC_PUSH(l->arena, &kernel->tasks.at[task].variables,
             (Input){writer.node, original, variable.writer, 0, false});
    init.variable = saved_copy;
    name_task(l, &init, arena_printf(l->arena, "%s.init", kernel->tasks.at[task].family), source.subtile);
    variable.name = kernel->tasks.at[task].name;
    variable.pinned = false;
    variable.writer = task;
    variable.init = VEC_PUSH(l->arena, &kernel->tasks, init);
    return VEC_PUSH(l->arena, &kernel->variables, variable);
}
