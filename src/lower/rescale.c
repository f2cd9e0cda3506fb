// Spares most trips the rescaling of an accumulator. A running maximum lags where it may, so that its factor
// is usually 1, and a warp skips a rescale whose factors all are.
//
// Needs: for find_rescales, tasks.
// Leaves: Lowering.lazy; each rescale's Shortcuts.
#include "base/tunables.h"
#include "lower/lowering.h"

void choose_lazy_maximum(Lowering *l) {
    static const char *const UPDATES[] = {"lazy", "exact", NULL};
    l->lazy = find_lazy_maximum(l->arena, l->program);
    if (l->lazy.maximum != NONE &&
        decide(l, arena_printf(l->arena, "%s.update", value_at(l, l->lazy.maximum)->name), UPDATES))
        l->lazy.maximum = NONE;
    l->kernel->lags = l->lazy.maximum != NONE;
}

NodeId lagging_maximum(Lowering *l, Window window) {
    NodeId previous = window_node(l, l->lazy.previous, window);
    NodeId newest = window_node(l, l->lazy.newest, window);
    NodeId slack = node_float(l, (float)(MOST_LAG / l->lazy.rate));
    if (l->lazy.factor != NONE) { // a division of scalars would be exact, and call a subroutine
        NodeId root = node_unary(l, FN_RSQRT, node_unary(l, FN_ABS, scalar_node(l, l->lazy.factor)));
        slack = node_binary(l, FN_MUL, slack, node_binary(l, FN_MUL, root, root));
    }
    slack = node_binary(l, FN_MIN, slack, node_float(l, MOST_SLACK));
    if (l->lazy.scale != NONE) {
        NodeId is_positive = node_binary(l, FN_GREATER, scalar_node(l, l->lazy.scale), node_float(l, 0));
        slack = node_where(l, is_positive, slack, node_float(l, 0));
    }
    NodeId is_far = node_binary(l, FN_GREATER, node_binary(l, FN_SUB, newest, previous), slack);
    return node_where(l, is_far, newest, previous);
}

// Whether a node is what the task's result held after the last trip, in the same place.
static bool is_own_past(const Kernel *kernel, const Task *task, NodeId index) {
    const Node *old = node_at(kernel, index);
    if (task->kind == TASK_SHARE)
        return is_tensor_read(old) && old->distance && !old->left &&
               buffer_allocation(kernel, old->buffer) == buffer_allocation(kernel, task->buffer);
    const Input *input = task_input(task, index);
    return input && input->from == task->variable && input->distance == 1;
}

// What a task writes to an MMA's accumulator, or NONE.
static NodeId written_addend(const Kernel *kernel, const Task *task) {
    const Node *node = node_at(kernel, task->node);
    if (task->kind == TASK_SHARE && buffer_allocation(kernel, task->buffer))
        return node->args[SHARE_VALUE];
    if (task->kind == TASK_COMPUTE && node->kind == NODE_COPY && kernel->variables.at[task->variable].pinned)
        return node->args[0];
    return NONE;
}

// ptxas spills a trip's own tile if it fills half of the registers and is live across a branch.
static bool may_branch(const Kernel *kernel) {
    VEC_EACH (variable, &kernel->variables) {
        bool is_of_a_trip =
            variable->loop == NONE && kernel->tasks.at[variable->writer].region == kernel_body(kernel);
        if (is_of_a_trip && variable->regs >= MOST_COPIED_REGS)
            return false;
    }
    return true;
}

// In registers a rescale costs so little that only a lagging maximum pays for the test.
static void find_rescale(Lowering *l, Task *task, NodeId addend) {
    const Kernel *kernel = l->kernel;
    const Node *product = node_at(kernel, addend);
    if (task_input(task, addend) || product->type != TYPE_F32 || !node_applies(product, FN_MUL))
        return;
    bool is_rare = l->lazy.maximum != NONE && l->lazy.rescales[product->value];
    is_rare &= task->kind == TASK_SHARE || may_branch(kernel);
    for (int i = 0; i < 2 && (is_rare || task->kind == TASK_SHARE); i++) {
        NodeId factor = product->args[1 - i];
        if (!is_own_past(kernel, task, product->args[i]) || node_at(kernel, factor)->varies & VARIES_BY_COL)
            continue;
        task->shortcuts.factor = factor;
        task->shortcuts.exists = task->kind == TASK_SHARE ? node_at(kernel, product->args[i])->args[0] : NONE;
        task->shortcuts.mostly_skips = is_rare;
    }
}

void find_rescales(Lowering *l) {
    VEC_EACH (task, &l->kernel->tasks) {
        NodeId addend = written_addend(l->kernel, task);
        if (addend != NONE)
            find_rescale(l, task, addend);
    }
}
