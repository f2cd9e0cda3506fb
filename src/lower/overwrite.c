// Adds the anti-dependences of registers. A tile has one set of registers, so a trip's readers must finish
// before the next trip overwrites it. Where a reader needs both the old value and the new, the variable gets
// several versions instead, which rotate by copying. ptxas forbids copying an MMA's registers while it may be
// in flight, so such a variable gets a task that saves a copy.
//
// Needs: tasks.
// Leaves: `register_order`, any saved copies, and each accumulator's coalesced variable.
#include "base/tunables.h"
#include "lower/lowering.h"

static bool in_body(const Kernel *kernel, const Task *task) {
    return task->region == kernel_body(kernel) && task->kind != TASK_SCALAR;
}

static bool precedes(const Lowering *l, TaskId from, TaskId to, bool *seen) {
    const Kernel *kernel = l->kernel;
    const Task *task = &kernel->tasks.at[to];
    if (from == to)
        return true;
    if (seen[to] || !in_body(kernel, task))
        return false;
    seen[to] = true;
    bool found = task->kind == TASK_WAIT && precedes(l, from, to - 1, seen);
    VEC_EACH (input, &task->variables)
        found = found || (!input->distance && precedes(l, from, input->writer, seen));
    VEC_EACH (input, &task->buffers)
        for (int t = 0;
             t < kernel->tasks.count && !(input->distance && buffer_allocation(kernel, input->from)); t++)
            found = found || (kernel->tasks.at[t].buffer == input->from && precedes(l, from, t, seen));
    VEC_EACH (edge, &l->register_order)
        found = found || (edge->to == to && !edge->distance && precedes(l, from, edge->from, seen));
    VEC_EACH (edge, &l->tmem_order)
        found = found || (edge->to == to && !edge->distance && precedes(l, from, edge->from, seen));
    for (TaskId t = 0; t < to && task->kind == TASK_TMEM_MMA; t++)
        found = found || (kernel->tasks.at[t].buffer == task->buffer && precedes(l, from, t, seen));
    return found;
}

bool task_precedes(const Lowering *l, TaskId from, TaskId to) {
    return precedes(l, from, to, NEW(l->arena, bool, l->kernel->tasks.count));
}

static TaskId first_writer(const Kernel *kernel, VariableId variable) {
    TaskId t = 0;
    while (kernel->tasks.at[t].variable != variable || kernel->tasks.at[t].kind == TASK_INIT)
        t++;
    return t;
}

static void order(Lowering *l, TaskId reader, TaskId writer, int distance) {
    VEC_PUSH(l->arena, &l->register_order, (Edge){.from = reader, .to = writer, .distance = distance});
}

static void order_reader(Lowering *l, TaskId t, int which, int *saved_copies) {
    Kernel *kernel = l->kernel;
    Input input = kernel->tasks.at[t].variables.at[which];
    Variable variable = kernel->variables.at[input.from];
    if (!in_body(kernel, &kernel->tasks.at[variable.writer]) || input.writer != variable.writer ||
        (!variable.pinned && variable.regs < LEAST_UNCOPIED_REGS))
        return;
    TaskId head = first_writer(kernel, input.from);
    bool waited_for = kernel->tasks.at[t].kind == TASK_MMA && !input.distance;
    if (waited_for || (t == head && input.distance == 1))
        return;
    if (!input.distance || (input.distance == 1 && !task_precedes(l, head, t))) {
        order(l, t, head, 1 - input.distance);
    } else if (variable.pinned) {
        if (!saved_copies[input.from])
            saved_copies[input.from] = add_saved_copy(l, input.from);
        Input *moved = &kernel->tasks.at[t].variables.at[which];
        moved->from = saved_copies[input.from];
        moved->writer = kernel->variables.at[moved->from].writer;
    }
}

// Whether a task's result could take over the registers of that input, element by element.
bool may_replace(const Kernel *kernel, const Task *reader, const Input *input) {
    if (reader->kind != TASK_COMPUTE || !in_body(kernel, reader) ||
        !in_body(kernel, &kernel->tasks.at[input->writer]))
        return false;
    const Variable *result = &kernel->variables.at[reader->variable];
    return !input->distance && !result->pinned && result->loop == NONE &&
           result->regs >= LEAST_UNCOPIED_REGS && result->regs == kernel->variables.at[input->from].regs;
}

// The solver frees a value's registers when its last reader starts, and so counts that reader's result in the
// same registers. If they are an MMA's accumulator, the result is coalesced with it, and must also be dead
// before the next trip's MMA.
static void coalesce_results(Lowering *l) {
    const Kernel *kernel = l->kernel;
    VariableId *host = NEW(l->arena, int, kernel->variables.count);
    for (VariableId v = 0; v < kernel->variables.count; v++)
        host[v] = kernel->variables.at[v].pinned && kernel->variables.at[v].loop == NONE ? v : NONE;
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        const Task *task = &kernel->tasks.at[t];
        VEC_EACH (input, &task->variables) {
            if (host[input->from] == NONE || !in_body(kernel, task))
                continue;
            if (host[input->from] != input->from)
                order(l, t, first_writer(kernel, host[input->from]), 1);
            if (!may_replace(kernel, task, input) || host[task->variable] != NONE)
                continue;
            host[task->variable] = host[input->from];
            const Variable *coalesced = &kernel->variables.at[task->variable];
            if (!coalesced->packed && type_is_float(coalesced->type) &&
                kernel->variables.at[host[input->from]].type == TYPE_F32)
                kernel->variables.at[host[input->from]].coalesced = task->variable;
        }
    }
}

void order_overwrites(Lowering *l) {
    Kernel *kernel = l->kernel;
    int *saved_copies = NEW(l->arena, int, kernel->variables.count);
    for (TaskId t = 0; t < kernel->tasks.count; t++)
        for (int i = 0; in_body(kernel, &kernel->tasks.at[t]) && i < kernel->tasks.at[t].variables.count; i++)
            order_reader(l, t, i, saved_copies);
    if (!l->split->separate_results)
        coalesce_results(l);
    // An MMA's result may have no reader in the loop. Only another MMA may then continue it unwaited.
    VEC_EACH (variable, &kernel->variables) {
        const Task *tail = &kernel->tasks.at[variable->writer];
        TaskId head = first_writer(kernel, tail->variable);
        if (tail->kind == TASK_MMA && in_body(kernel, tail) && !kernel->tasks.at[head].accumulates)
            order(l, variable->writer + 1, head, 1);
    }
}
