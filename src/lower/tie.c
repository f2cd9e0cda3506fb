// Tasks that share registers must run on one group. The solver places the tasks of the pipelined loop, so
// this tells it which of them are tied together by code outside the loop.
//
// Needs: the graph's ops.
// Leaves: their `with` and `resident`, and for each task outside the loop the op whose group runs it.
#include "lower/lowering.h"

static TaskId leader(TaskId *leaders, TaskId task) {
    while (leaders[task] != task)
        task = leaders[task] = leaders[leaders[task]];
    return task;
}

// Union-find. A set's representative is its first task that has an op; or if none has, its first task.
static void join(const Kernel *kernel, TaskId *leaders, TaskId a, TaskId b) {
    a = leader(leaders, a);
    b = leader(leaders, b);
    bool a_placed = kernel->tasks.at[a].op != NONE;
    bool b_placed = kernel->tasks.at[b].op != NONE;
    if (a_placed != b_placed ? a_placed : a < b)
        leaders[b] = a;
    else
        leaders[a] = b;
}

static void join_inputs(const Kernel *kernel, TaskId *leaders, TaskId t, bool within_graph) {
    const Task *task = &kernel->tasks.at[t];
    VEC_EACH (input, &task->variables) {
        bool has_edge = task->op != NONE && kernel->tasks.at[input->writer].op != NONE;
        if (ties_to_writer(kernel, task, input) && has_edge == within_graph)
            join(kernel, leaders, t, input->writer);
    }
    if (task->kind == TASK_WAIT)
        join(kernel, leaders, t, t - 1);
    if (task->kind == TASK_INIT && !within_graph && kernel->variables.at[task->variable].varies)
        join(kernel, leaders, t, kernel->variables.at[task->variable].writer);
}

// Whether a variable from outside the innermost loop holds its registers through it.
static bool is_resident(const Kernel *kernel, VariableId index) {
    const Variable *variable = &kernel->variables.at[index];
    int body = kernel_body(kernel), written = kernel->tasks.at[variable->writer].region;
    if (written == body)
        return false;
    // An outer loop's value is dead between its last reader and the writer that comes after the inner loop.
    bool is_carried = variable->loop != NONE && loop_contains(loop_at(kernel->program, variable->loop), body);
    if (is_carried && written < body)
        return true;
    VEC_EACH (task, &kernel->tasks) {
        VEC_EACH (input, &task->variables) {
            int distance = is_carried ? input->distance : 0;
            bool is_from_before = written < body || distance > 0;
            if (input->from == index && (distance > 1 || (is_from_before && task->region >= body)))
                return true;
        }
    }
    return false;
}

void tie_tasks(Lowering *l) {
    Kernel *kernel = l->kernel;
    int count = kernel->tasks.count;
    TaskId *leaders = NEW(l->arena, int, count);
    bool *led = NEW(l->arena, bool, count);
    for (TaskId t = 0; t < count; t++)
        leaders[t] = t;
    for (TaskId t = 0; t < count; t++)
        join_inputs(kernel, leaders, t, true);
    for (TaskId t = 0; t < count; t++)
        led[t] = leader(leaders, t) == t;
    for (TaskId t = 0; t < count; t++)
        join_inputs(kernel, leaders, t, false);

    for (TaskId t = 0; t < count; t++) {
        Task *task = &kernel->tasks.at[t];
        const Task *first = &kernel->tasks.at[leader(leaders, t)];
        if (task->op == NONE) {
            task->beside = first->op;
            task->group = node_at(kernel, first->node)->subtile % l->split->groups;
        } else if (led[t] && first != task) {
            kernel->graph.ops.at[task->op].with = first->op;
        }
    }
    for (VariableId v = 0; v < kernel->variables.count; v++) {
        TaskId op = kernel->tasks.at[leader(leaders, kernel->variables.at[v].writer)].op;
        if (op != NONE && is_resident(kernel, v))
            kernel->graph.ops.at[op].resident += kernel->variables.at[v].regs;
    }
}
