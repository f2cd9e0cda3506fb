// Makes a ring for each buffer, and for each variable that crosses from one group to another.
//
// Needs: the roles' tasks.
// Leaves: the rings, as deep as the schedule needs, with the arrivals that their barriers count.
#include "graph/schedule.h"
#include "plan/planner.h"

bool role_reads(const Planner *p, const RoleTasks *assigned, RingId c) {
    const Plan *plan = p->plan;
    VEC_EACH (task, &p->kernel->tasks) {
        TaskId t = (TaskId)(task - p->kernel->tasks.at);
        VEC_EACH (input, &task->buffers)
            if (assigned->has[t] && plan->ring_of_buffer[input->from] == c)
                return true;
        VEC_EACH (input, &task->variables)
            if (assigned->has[t] && plan->ring_of_variable[input->from] == c && !assigned->has[input->writer])
                return true;
    }
    return false;
}

// In tensor memory, a group that itself writes the next tile to the same columns needs no release, because
// each of its warps uses only its own lanes. Nor does an MMA that overwrites its addend.
bool role_releases(const Planner *p, const RoleTasks *assigned, RingId c) {
    const Plan *plan = p->plan;
    const Allocation *allocation = ring_allocation(plan, c);
    for (TaskId t = 0;
         allocation && allocation->outer_buffer != plan->rings.at[c].buffer && t < p->kernel->tasks.count;
         t++) {
        const Task *task = &p->kernel->tasks.at[t];
        if (assigned->has[t] && task->buffer != NONE &&
            plan->rings.at[plan->ring_of_buffer[task->buffer]].follows == c &&
            (task->kind == TASK_SHARE ||
             p->kernel->products.at[node_at(p->kernel, task->node)->product].addend ==
                 plan->rings.at[c].buffer))
            return false;
    }
    return role_reads(p, assigned, c);
}

// One lane arrives for each warp, but each fetch arrives by itself.
int role_arrivals(const Planner *p, int r, RingId c) {
    int warps = p->plan->roles.at[r].threads / WARP_THREADS;
    int arrivals = 0;
    for (TaskId t = 0; t < p->kernel->tasks.count; t++) {
        const Task *task = &p->kernel->tasks.at[t];
        bool writes = task->buffer != NONE ? task_writes(p->plan, task, c)
                                           : task->op != NONE && task->variable != NONE &&
                                                 p->plan->ring_of_variable[task->variable] == c;
        if (!p->assigned[r].has[t] || !writes)
            continue;
        if (task->kind != TASK_FETCH)
            return warps;
        arrivals++;
    }
    return arrivals;
}

// Two teams never use the same value, so only the first is counted. A tile that nobody reads is not
// published.
static void count_arrivals(const Planner *p, RingId c) {
    RingBuffer *ring = &p->plan->rings.at[c];
    bool is_read = false;
    for (int r = 0; r < p->plan->roles.count; r++) {
        const Role *role = &p->plan->roles.at[r];
        if (role->team)
            continue;
        is_read |= role_reads(p, &p->assigned[r], c);
        ring->full_count += role_arrivals(p, r, c);
        ring->empty_count += role_releases(p, &p->assigned[r], c) * role->threads / WARP_THREADS;
    }
    ring->full_count *= is_read;
}

static RingId find_ring(const Planner *p, int graph_ring) {
    for (RingId c = 0; graph_ring != NONE && c < p->plan->rings.count; c++)
        if (p->plan->rings.at[c].buffer != NONE &&
            p->kernel->buffers.at[p->plan->rings.at[c].buffer].graph_ring == graph_ring)
            return c;
    return NONE;
}

static void add_buffer(Planner *p, const Task *writer) {
    const Kernel *kernel = p->kernel;
    const Buffer *buffer = &kernel->buffers.at[writer->buffer];
    RingId c = find_ring(p, buffer->graph_ring);
    if (c == NONE) {
        RingBuffer fresh = {
            .buffer = writer->buffer, .variable = NONE, .region = buffer->region, .trim_barrier = NONE};
        fresh.depth = buffer->graph_ring == NONE
                          ? kernel->teams
                          : (int)schedule_ring_depth(&kernel->graph, p->schedule, buffer->graph_ring);
        fresh.follows = p->plan->rings.count;
        fresh.alignment = layout_alignment(&buffer->layout);
        c = VEC_PUSH(p->arena, &p->plan->rings, fresh);
    }
    RingBuffer *ring = &p->plan->rings.at[c];
    p->plan->ring_of_buffer[writer->buffer] = c;
    ring->name = ring->name ? arena_printf(p->arena, "%s+%s", ring->name, buffer->name) : buffer->name;
    ring->slot_bytes += layout_bytes(&buffer->layout);
}

static void add_fetch(const Planner *p, const Task *fetch) {
    RingBuffer *ring = &p->plan->rings.at[p->plan->ring_of_buffer[fetch->buffer]];
    ring->multicast |= task_transfer(p->kernel, fetch)->multicast;
    if (task_transfer(p->kernel, fetch)->trims)
        ring->trim_barrier = 0; // allocate_shared gives it an address
}

// depth = the most, over the edges that cross, of ceil((start[to] + distance * ii + max(hold, 1) -
// start[from]) / ii)
static void add_variable_ring(Planner *p, const Task *writer) {
    const Schedule *schedule = p->schedule;
    const Variable *variable = &p->kernel->variables.at[writer->variable];
    RingBuffer ring = {
        .name = variable->name, .buffer = NONE, .variable = writer->variable, .region = writer->region};
    ring.alignment = 4 * (writer->kind == TASK_TOKEN ? 1 : variable->regs);
    ring.follows = p->plan->rings.count;
    ring.trim_barrier = NONE;
    VEC_EACH (edge, &p->kernel->graph.edges) {
        // In a kernel file's graph, tensor memory's own rings enforce the order edges that cross.
        if (edge->from != writer->op || !edge_crosses(schedule, edge) || (p->kernel->target && !edge->data))
            continue;
        int64_t span = schedule->start[edge->to] + edge->distance * schedule->ii + max_of(edge->hold, 1) -
                       schedule->start[edge->from];
        ring.depth = (int)max_of(ring.depth, max_of(ceil_div(span, schedule->ii), 1));
        if (edge->data) // a token is the same in every thread
            ring.slot_bytes = 4 * (writer->kind == TASK_TOKEN ? 1 : variable->regs * GROUP_THREADS);
    }
    if (!ring.depth)
        return;

    p->plan->ring_of_variable[writer->variable] = VEC_PUSH(p->arena, &p->plan->rings, ring);
}

static int *none_for_each(Arena *arena, int count) {
    int *indices = NEW(arena, int, count);
    for (int i = 0; i < count; i++)
        indices[i] = NONE;
    return indices;
}

void add_rings(Planner *p) {
    const Kernel *kernel = p->kernel;
    p->plan->ring_of_buffer = none_for_each(p->arena, kernel->buffers.count);
    p->plan->ring_of_variable = none_for_each(p->arena, kernel->variables.count);
    if (kernel->chip->add_rings)
        kernel->chip->add_rings(p);
    VEC_EACH (task, &kernel->tasks) {
        if (task->buffer != NONE && p->plan->ring_of_buffer[task->buffer] == NONE)
            add_buffer(p, task);
        else if (task->op != NONE && task->variable != NONE)
            add_variable_ring(p, task);
        if (task->kind == TASK_FETCH)
            add_fetch(p, task);
    }
    for (RingId c = 0; c < p->plan->rings.count; c++)
        count_arrivals(p, c);
    if (kernel->chip->count_arrivals)
        kernel->chip->count_arrivals(p);
}

bool ring_needs_relay(const Plan *plan, RingId ring) {
    VEC_EACH (transfer, &plan->kernel->transfers)
        if (transfer->buffer != NONE && plan->ring_of_buffer[transfer->buffer] == ring &&
            !signals_by_tma(transfer))
            return true;
    return false;
}

RingId plan_slot_owner(const Plan *plan, BufferId buffer) {
    const Allocation *allocation = buffer_allocation(plan->kernel, buffer);
    bool stays = allocation && allocation->outer_buffer != NONE;
    return plan->ring_of_buffer[stays ? allocation->outer_buffer : buffer];
}

RingId plan_column_owner(const Plan *plan, const Allocation *allocation) {
    return plan->ring_of_buffer[allocation->outer_buffer != NONE ? allocation->outer_buffer
                                                                 : allocation->buffers.at[0]];
}
