// Makes the graph of the pipelined loop: an op for each task, a ring for each buffer, and an edge for every
// order that the generated code relies on. So any valid schedule gives a right kernel.
//
// Needs: tasks, `register_order` and `tmem_order`.
// Leaves: the graph's ops, rings and edges, and each task's op.
#include "lower/lowering.h"

#include <string.h>

void connect_tasks(Lowering *l, TaskId from, TaskId to, Edge edge) {
    edge.from = task_at(l, from)->op;
    edge.to = task_at(l, to)->op;
    edge.place = op_of(l, to)->place;
    VEC_PUSH(l->arena, &l->kernel->graph.edges, edge);
}

int add_ring(Lowering *l, const char *name, int bytes, bool crossing_only) {
    Graph *graph = &l->kernel->graph;
    const char *unique = name;
    for (int r = 0, n = 1; r < graph->rings.count; r++) {
        if (!strcmp(graph->rings.at[r].name, unique)) {
            unique = arena_printf(l->arena, "%s.v%d", name, ++n);
            r = -1;
        }
    }
    int slot = bytes + 2 * BARRIER_BYTES;
    return VEC_PUSH(l->arena, &graph->rings,
                    (Ring){unique, l->kernel->target->shared_memory, slot, 1, crossing_only});
}

static bool have_same_readers(const Kernel *kernel, BufferId a, BufferId b) {
    VEC_EACH (task, &kernel->tasks) {
        unsigned of_a = 0, of_b = 0; // the distances at which it reads each
        VEC_EACH (input, &task->buffers) {
            of_a |= (unsigned)(input->from == a) << input->distance;
            of_b |= (unsigned)(input->from == b) << input->distance;
        }
        if (of_a != of_b)
            return false;
    }
    return true;
}

static bool can_share_ring(const Kernel *kernel, const Task *task) {
    return (task->kind == TASK_SHARE && !buffer_allocation(kernel, task->buffer)) ||
           (task->kind == TASK_FETCH && !task_transfer(kernel, task)->trims &&
            !kernel->buffers.at[task->buffer].serial);
}

// Whether a tile can lie after the first of a slot, and leave the next slot aligned.
static bool keeps_alignment(const SharedLayout *first, const SharedLayout *next) {
    return layout_alignment(next) <= layout_alignment(first) &&
           layout_bytes(next) % layout_alignment(first) == 0;
}

// Tiles that are fetched, or written, for the same readers share a ring, and so its barriers.
static void assign_ring(Lowering *l, const Task *writer) {
    Kernel *kernel = l->kernel;
    Buffer *buffer = &kernel->buffers.at[writer->buffer];
    for (const Task *other = kernel->tasks.at; other < writer && can_share_ring(kernel, writer); other++) {
        const Buffer *first = other->kind == writer->kind && can_share_ring(kernel, other)
                                  ? &kernel->buffers.at[other->buffer]
                                  : NULL;
        if (!first || first->graph_ring == NONE || first->offset ||
            !keeps_alignment(&first->layout, &buffer->layout) ||
            !have_same_readers(kernel, other->buffer, writer->buffer))
            continue;
        Ring *ring = &kernel->graph.rings.at[first->graph_ring];
        buffer->graph_ring = first->graph_ring;
        buffer->offset = ring->slot - 2 * BARRIER_BYTES;
        ring->slot += layout_bytes(&buffer->layout);
        return;
    }
    buffer->graph_ring = add_ring(l, buffer->name, layout_bytes(&buffer->layout), false);
}

static void add_op(Lowering *l, Task *task) {
    Kernel *kernel = l->kernel;
    Op op = task_op(l, task);
    op.place = value_at(l, node_at(kernel, task->node)->value)->place;
    if (task->variable != NONE)
        op.regs = kernel->variables.at[task->variable].regs;
    VEC_EACH (other, &kernel->tasks)
        if (other != task && other->region == task->region && !strcmp(other->family, task->family))
            op.mirror = suits_helper(kernel, task) ? NULL : task->family;
    if (task->kind == TASK_TMEM_MMA)
        op.group = l->kernel->groups;
    if (has_copying_helper(kernel) && task->kind != TASK_FETCH) // as its costs assume
        op.group = suits_helper(kernel, task) ? l->split->groups : task->likely_group % l->split->groups;
    if (task->buffer != NONE)
        op.ring = kernel->buffers.at[task->buffer].graph_ring;
    task->op = VEC_PUSH(l->arena, &kernel->graph.ops, op);
}

// Of two tasks on one group: the time from the first one's end to the second one's start.
static int delay_between(const Lowering *l, TaskId from, TaskId to) {
    bool starts_mmas = task_at(l, to)->kind == TASK_MMA && task_at(l, from)->kind != TASK_MMA;
    return starts_mmas ? issue_delay(l->kernel, task_at(l, to)) : 0;
}

static void connect_variable(Lowering *l, TaskId t, const Input *input) {
    const Task *reader = task_at(l, t);
    const Task *writer = task_at(l, input->writer);
    const Target *target = l->kernel->target;
    if (writer->op == NONE)
        return;
    Op *source = op_of(l, input->writer);
    Edge edge = {.delay = source->cycles, .distance = input->distance, .local = true, .data = true};
    edge.delay += delay_between(l, input->writer, t);
    if (l->split->separate_results && l->kernel->variables.at[input->from].pinned &&
        may_replace(l->kernel, reader, input))
        edge.hold = op_of(l, t)->cycles;
    if (may_cross(l->kernel, reader, input)) {
        edge.local = false;
        source->transfer = target->shared_latency;
        if (!writer->sends) // the ops have not paid for it
            source->transfer += target->barrier_arrive + target->barrier_wait + target->shared_latency;
        if (source->ring == NONE)
            source->ring = add_ring(l, source->name, source->regs * GROUP_THREADS * 4, true);
    }
    connect_tasks(l, input->writer, t, edge);
    if (writer->kind == TASK_MMA && reader->kind != TASK_MMA)
        connect_tasks(
            l, input->writer + 1, t,
            (Edge){.delay = op_of(l, input->writer + 1)->cycles, .distance = input->distance, .local = true});
}

// From a task's start until another role can know that it has done with its buffers.
static int done_after(const Lowering *l, TaskId t, BufferId buffer) {
    const Target *target = l->kernel->target;
    int cycles = op_of(l, t)->cycles;
    int way = l->kernel->paired ? peer_signal_latency(target) : 0;
    if (task_at(l, t)->kind == TASK_TMEM_MMA)
        return cycles + target->mma_latency + way;
    return cycles + (buffer_allocation(l->kernel, buffer) ? target->barrier_arrive + way : 0);
}

// A fetch runs ahead of the loop, so its latency is charged to its ring: a slot stays taken until it could
// be full again.
static void connect_buffer(Lowering *l, TaskId t, const Input *input) {
    for (TaskId w = 0; w < l->kernel->tasks.count; w++) {
        const Task *writer = task_at(l, w);
        if (writer->buffer != input->from || writer->op == NONE)
            continue;
        bool is_serial = l->kernel->buffers.at[input->from].serial;
        bool fetched = writer->kind == TASK_FETCH && !is_serial;
        if (is_serial) // the next fetch waits for this reader, and so does not run ahead
            connect_tasks(l, t, w, (Edge){.delay = done_after(l, t, input->from), .distance = 1});
        Edge edge = {.delay = done_after(l, w, input->from), .distance = input->distance, .data = true};
        if (task_at(l, t)->kind == TASK_TMEM_MMA && !fetched)
            edge.delay += issue_delay(l->kernel, task_at(l, t));
        edge.hold = done_after(l, t, input->from) + (fetched ? op_of(l, w)->cycles : 0);
        connect_tasks(l, w, t, edge);
    }
}

static void connect_task(Lowering *l, TaskId t) {
    const Task *task = task_at(l, t);
    VEC_EACH (input, &task->variables)
        connect_variable(l, t, input);
    VEC_EACH (input, &task->buffers)
        connect_buffer(l, t, input);
    l->kernel->chip->connect_task(l, t);
}

// What is used after the loop stays in its registers from each trip to the next.
static void keep_alive(Lowering *l, const Variable *variable, VariableId index) {
    if (variable->loop == NONE || task_at(l, variable->writer)->op == NONE)
        return;
    VEC_EACH (task, &l->kernel->tasks)
        VEC_EACH (input, &task->variables)
            if (input->from == index && input->distance)
                return;
    connect_tasks(l, variable->writer, variable->writer, (Edge){.distance = 1, .data = true});
}

void make_graph(Lowering *l) {
    Kernel *kernel = l->kernel;
    kernel->graph.name = l->program->name;
    VEC_EACH (task, &kernel->tasks)
        if (task->region == kernel_body(kernel) && task->buffer != NONE &&
            kernel->buffers.at[task->buffer].graph_ring == NONE && !buffer_allocation(kernel, task->buffer))
            assign_ring(l, task);
    if (kernel->chip->add_graph_rings)
        kernel->chip->add_graph_rings(l);
    VEC_EACH (task, &kernel->tasks)
        if (task->region == kernel_body(kernel) && task->kind != TASK_SCALAR)
            add_op(l, task);
    if (!kernel->graph.ops.count) // the loop only counts, or updates scalars
        VEC_PUSH(l->arena, &kernel->graph.ops, op_default(pipelined_loop(kernel)->index, 1));
    for (int t = 0; t < kernel->tasks.count; t++)
        if (task_at(l, t)->op != NONE)
            connect_task(l, t);
    VEC_EACH (edge, &l->register_order)
        connect_tasks(l, edge->from, edge->to,
                      (Edge){.delay = op_of(l, edge->from)->issue + delay_between(l, edge->from, edge->to),
                             .distance = edge->distance,
                             .local = true});
    VEC_EACH (edge, &l->tmem_order)
        connect_tasks(l, edge->from, edge->to,
                      (Edge){.delay = done_after(l, edge->from, task_at(l, edge->to)->buffer),
                             .distance = edge->distance});
    for (VariableId v = 0; v < kernel->variables.count; v++)
        keep_alive(l, &kernel->variables.at[v], v);
}
