// Allows for the registers that the graph does not count, and for what the assembler cannot do with the rest.
//
// The graph frees a tile when its last reader starts, as if the result took over its registers one by one,
// and it knows nothing of what a task loads from shared memory on the way. So a margin is kept for the
// largest such load. And where a loop goes round, or leaves for its epilogue, each live tile must be back in
// the registers that it had, which takes copies. So if some task, or the MMAs' own tiles, leave no register
// spare, a sub-tile's values stay within one pass through its group's loop body.
//
// Needs: the graph, with its machine.
// Leaves: Kernel.cautious, Kernel.half_cautious and Kernel.starves_mmas; and some waits longer.
#include "base/tunables.h"
#include "graph/bound.h"
#include "graph/structure.h"
#include "lower/count.h"

static bool is_carried_tile(const Kernel *kernel, const Variable *variable) {
    return variable->loop != NONE && kernel->tasks.at[variable->writer].region == kernel_body(kernel);
}

static bool is_counted(const Task *task) {
    return task->op != NONE &&
           (task->kind == TASK_COMPUTE || task->kind == TASK_SHARE || task->kind == TASK_STORE);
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
    Counts work = task_counts(l, task);
    int regs = work.loaded + work.unrolled;
    bool has_place = is_carried_tile(kernel, result) || task->accumulates;
    VEC_EACH (input, &task->variables) {
        const Variable *operand = &kernel->variables.at[input->from];
        if (kernel->tasks.at[input->writer].op != NONE && !is_carried_tile(kernel, operand))
            regs += operand->regs;
        has_place |= may_replace(kernel, task, input);
    }
    return has_place ? regs : regs + result->regs;
}

// Of one group, for the results and operands of MMAs that the loop does not carry.
static int mma_registers(const Lowering *l) {
    int regs = 0;
    VEC_EACH (variable, &l->kernel->variables)
        if (variable->pinned && variable->loop == NONE && task_at(l, variable->writer)->op != NONE)
            regs += variable->regs;
    return regs / l->split->groups;
}

static bool mmas_share_registers(const Lowering *l) {
    return mma_registers(l) > l->kernel->graph.machine.regs - steady_registers(l);
}

// The next MMA then starts when a wait has freed an operand's registers. No edge says so, and so none gives
// it the time to be issued. Where the tensor cores have no time to spare, the wait takes that time instead,
// so that the solver fills the gap with another group's MMA.
static void lengthen_waits(Lowering *l) {
    Graph *graph = &l->kernel->graph;
    if (unit_bound(graph, l->kernel->target->tc) * 100 <
        graph_bound(l->arena, graph).ii * GOOD_ENOUGH_PERCENT)
        return;
    VEC_EACH (task, &l->kernel->tasks) {
        if (task->kind != TASK_WAIT || task->op == NONE)
            continue;
        const Task *mma = task - 1;
        if (!has_register_operand(node_at(l->kernel, mma->node)))
            continue;
        Op *wait = &graph->ops.at[task->op];
        wait->cycles += issue_delay(l->kernel, mma);
        wait->issue = wait->cycles;
    }
}

static bool is_crowded(const Lowering *l) {
    int spare = l->kernel->graph.machine.regs - steady_registers(l);
    if (mmas_share_registers(l))
        return true;
    VEC_EACH (task, &l->kernel->tasks)
        if (task->kind == TASK_COMPUTE && task->op != NONE && task_registers(l, task) > spare)
            return true;
    return false;
}

static const Task *task_of_op(const Kernel *kernel, int op) {
    const Task *task = kernel->tasks.at;
    while (task->op != op)
        task++;
    return task;
}

static void confine_values(const Kernel *kernel, Graph *graph) {
    VEC_EACH (edge, &graph->edges) {
        const Task *from = task_of_op(kernel, edge->from);
        const Task *to = task_of_op(kernel, edge->to);
        bool is_own =
            edge->local || node_at(kernel, from->node)->subtile == node_at(kernel, to->node)->subtile;
        if (edge->data && !edge->distance && from->kind != TASK_FETCH && is_own)
            edge->local = edge->unbroken = true;
    }
}

// What the machine's spare registers lack of those that the assembler wants beside the MMAs' own. It is 0 if
// no sum of the MMAs' tiles can come that close to the graph's limit.
static int mma_margin(const Kernel *kernel) {
    int lacking = kernel->chip->beside_accumulators - kernel->target->spare_regs;
    int64_t step = 0;
    VEC_EACH (variable, &kernel->variables)
        if (variable->pinned)
            step = greatest_common_divisor(step, variable->regs);
    return step && kernel->graph.machine.regs % step < lacking ? lacking : 0;
}

// Whether the accumulators alone leave too few. Every MMA is then serialised, and spills them.
static bool starves_mmas(const Lowering *l) {
    const Kernel *kernel = l->kernel;
    int regs = 0;
    VEC_EACH (variable, &kernel->variables)
        regs += variable->pinned && is_carried_tile(kernel, variable) ? variable->regs : 0;
    return regs / l->split->groups + mma_margin(kernel) > kernel->graph.machine.regs;
}

static bool has_large_tile(const Graph *graph) {
    VEC_EACH (op, &graph->ops)
        if (op->regs >= MOST_COPIED_REGS)
            return true;
    return false;
}

// ptxas spills a tile that fills half of the registers and stays live across the branch round a rescale.
static bool needs_helper(const Kernel *kernel, const Task *task) {
    return task->op != NONE && task->shortcuts.mostly_skips && kernel->split.helper && kernel->has_issuer &&
           has_large_tile(&kernel->graph);
}

static Graph *with_margin(const Lowering *l, int margin) {
    const Kernel *kernel = l->kernel;
    Graph *graph = graph_variant(l->arena, &kernel->graph);
    graph->machine.regs = (int)max_of(graph->machine.regs - margin, 1);
    if (has_copying_helper(kernel))
        graph->machine.regs_total = (int)max_of(graph->machine.regs_total - kernel->split.groups * margin, 1);
    return graph;
}

void allow_for_assembler(Lowering *l) {
    Kernel *kernel = l->kernel;
    kernel->starves_mmas = starves_mmas(l);
    if (!kernel->has_issuer && mmas_share_registers(l))
        lengthen_waits(l);
    int margin = mma_margin(kernel);
    bool any_needs_helper = false;
    VEC_EACH (task, &kernel->tasks) {
        if (is_counted(task))
            margin = (int)max_of(margin, task_counts(l, task).loaded);
        any_needs_helper |= needs_helper(kernel, task);
    }
    bool crowded = !kernel->has_issuer && is_crowded(l);
    if (!margin && !crowded && !any_needs_helper)
        return;

    if (crowded && margin)
        kernel->half_cautious = with_margin(l, margin / 2);
    Graph *cautious = with_margin(l, margin);
    if (crowded)
        confine_values(kernel, cautious);
    VEC_EACH (task, &kernel->tasks)
        if (needs_helper(kernel, task))
            cautious->ops.at[task->op].group = kernel->split.groups;
    kernel->cautious = cautious;
}
