// The lowering of a wgmma: its node, its cost, its edges and its limits.
#include "graph/bound.h"
#include "target/hopper/hopper.h"

static BufferId place_in_registers(Lowering *l, ValueId a, Window window, NodeId *registers) {
    NodeId node = window_node(l, a, window);
    ValueId product = l->context.value;
    Context outer = enter(l, a, window.subtile);
    if (!value_at(l, a)->named)
        l->context.value = product;
    *registers = node_copy(l, node, DATA_TILE, window.width, "a");
    l->context = outer;
    return NONE;
}

static NodeId addend(Lowering *l, const Value *value, Window window) {
    NodeId node =
        value->args[ARG_ADDEND] == NONE ? node_float(l, 0) : window_node(l, value->args[ARG_ADDEND], window);
    if (node_is_zero(node_at(l->kernel, node)))
        return node;
    return node_copy(l, node, DATA_TILE, window.width, "c");
}

NodeId hopper_lower_mma(Lowering *l, ValueId v, Window window) {
    const Value *value = value_at(l, v);
    Node node = {.kind = NODE_MMA,
                 .type = value->type,
                 .varies = DATA_TILE,
                 .width = window.width,
                 .count = 1,
                 .suffix = value->named ? NULL : "mma"};
    NodeId a = NONE;
    Product product = product_steps(l, v, window, &a, place_in_registers);
    if (a != NONE)
        node.args[node.count++] = a;
    node.args[MMA_ADDEND] = addend(l, value, window);
    node.product = VEC_PUSH(l->arena, &l->kernel->products, product);
    return node_make(l, node);
}

// Whether a task's result is just another variable's registers, with an MMA on either side.
static bool copies_pinned(const Kernel *kernel, const Task *task) {
    NodeId node = task_masks(kernel, task) ? node_at(kernel, task->node)->args[MASK_KEPT] : task->node;
    while (!task_input(task, node) &&
           (node_at(kernel, node)->kind == NODE_COPY || node_at(kernel, node)->kind == NODE_VIEW))
        node = node_at(kernel, node)->args[0];
    const Input *input = task_input(task, node);
    if (!input)
        return false;
    const Variable *source = &kernel->variables.at[input->from];
    return source->varies && (source->pinned || kernel->variables.at[task->variable].pinned);
}

// The loop that joins a work tile's runs may go on in the first one's registers, since its MMAs have all
// ended.
static bool starts_joining(const Program *program, const Task *init) {
    LoopId next = program->regions.at[init->region].next;
    return next != NONE && loop_at(program, next)->joins;
}

static bool needs_no_zeros(const Kernel *kernel, VariableId v) {
    const Variable *variable = &kernel->variables.at[v];
    if (!variable->pinned || variable->loop != kernel->loop || variable->init == NONE)
        return false;
    const Node *init = node_at(kernel, kernel->tasks.at[variable->init].node);
    int readers = 0;
    bool accumulates = false;
    VEC_EACH (task, &kernel->tasks) {
        bool reads = reads_earlier_trip(task, v) && task->region == kernel_body(kernel);
        readers += reads;
        accumulates |= reads && task->kind == TASK_MMA && task->accumulates && task->variable == v;
    }
    return readers == 1 && accumulates && init->kind == NODE_COPY &&
           node_is_zero(node_at(kernel, init->args[0]));
}

void hopper_refine_tasks(Lowering *l) {
    for (VariableId v = 0; v < l->kernel->variables.count; v++)
        l->kernel->variables.at[v].needs_no_zeros = needs_no_zeros(l->kernel, v);
    VEC_EACH (task, &l->kernel->tasks)
        if (task->kind == TASK_COMPUTE || (task->kind == TASK_INIT && !starts_joining(l->program, task)))
            task->detaches = copies_pinned(l->kernel, task);
}

Op hopper_mma_op(const Lowering *l, Task *task) {
    const Node *mma = node_at(l->kernel, task->node);
    Op op = tensor_core_op(l, task, mma->width + (has_register_operand(mma) ? 0 : l->kernel->subtile_rows));
    if (l->split->groups > 1) // it takes its turn
        op.issue += l->kernel->target->named_barrier;
    return op;
}

// An accumulator that only MMAs touch may stay in flight across the loop's back-edge. ptxas serialises any
// other MMA that does.
static bool only_accumulates(const Lowering *l, const Task *mma) {
    VEC_EACH (task, &l->kernel->tasks) {
        bool touches = task->variable == mma->variable;
        VEC_EACH (input, &task->variables)
            touches |= input->from == mma->variable;
        if (touches && task->op != NONE &&
            (task->kind != TASK_MMA || !task->accumulates ||
             has_register_operand(node_at(l->kernel, task->node))))
            return false;
    }
    return true;
}

// A wait follows its MMA, and blocks its group until the result is there.
void hopper_connect_task(Lowering *l, TaskId t) {
    if (task_at(l, t)->kind != TASK_WAIT)
        return;
    TaskId mma = t - 1;
    bool is_read = !only_accumulates(l, task_at(l, mma));
    connect_tasks(l, mma, t,
                  (Edge){.delay = op_of(l, mma)->cycles + l->kernel->target->mma_latency,
                         .blocking = true,
                         .local = true,
                         .data = is_read,
                         .unbroken = is_read});
}

// Whether the rings have room to hold each slot so much longer.
static bool has_room_for_delay(const Lowering *l, int trip) {
    const Graph *graph = &l->kernel->graph;
    int64_t bytes = 0;
    for (int ring = 0; ring < graph->rings.count; ring++) {
        int64_t hold = 0;
        VEC_EACH (edge, &graph->edges)
            hold = max_of(hold, graph->ops.at[edge->from].ring == ring ? edge->hold : 0);
        bytes += graph->rings.at[ring].slot * (1 + ceil_div(hold, trip));
    }
    return bytes <= graph->machine.memories.at[l->kernel->target->shared_memory].amount;
}

// Groups that take no turns issue their MMAs in any order, so they may all be waiting at once, and a team
// waits alone. Then nothing feeds the tensor cores. So they wait a whole trip late, behind the next trip's
// MMAs, even where a bandwidth leaves time to spare.
static void delay_waits(Lowering *l) {
    Graph *graph = &l->kernel->graph;
    int trip = (int)min_of(graph_bound(l->arena, graph).ii, MAX_NUMBER);
    if (l->kernel->teams == 1 && (hopper_has_work_to_hide(l->kernel) || !has_room_for_delay(l, trip)))
        return;
    VEC_EACH (edge, &graph->edges)
        if (edge->blocking && !edge->unbroken)
            edge->delay = (int)max_of(edge->delay, trip + graph->ops.at[edge->from].issue);
}

// The assembler holds each instruction to the registers at launch, whatever setmaxnreg gives later (C7602).
static bool fit_instructions(Lowering *l, int groups) {
    const Kernel *kernel = l->kernel;
    int at_launch = kernel_registers(kernel, groups * kernel->teams).at_launch;
    VEC_EACH (task, &kernel->tasks) {
        const Node *node = node_at(kernel, task->node);
        if (task->kind != TASK_MMA)
            continue;
        int regs = node->width / 2 + kernel->chip->beside_accumulators +
                   (has_register_operand(node) ? A_REGISTERS : 0);
        if (regs > at_launch)
            return diag_at(
                l->diag, value_at(l, node->value)->place,
                "an MMA of %d columns takes %d registers, and with %d compute groups a thread starts with %d",
                node->width, regs, groups, at_launch);
    }
    return true;
}

static bool employs_helper(const Kernel *kernel) {
    VEC_EACH (task, &kernel->tasks)
        if (suits_helper(kernel, task))
            return true;
    return false;
}

bool hopper_fit_machine(Lowering *l) {
    if (l->split->helper && !employs_helper(l->kernel))
        return diag_at(l->diag, pipelined_loop(l->kernel)->place, "this loop has no work for a helper group");
    if (!fit_instructions(l, l->kernel->graph.machine.groups))
        return false;
    delay_waits(l);
    return true;
}
