// A channel for each buffer, and for each variable that crosses groups, as deep as the schedule needs.
#include "graph/schedule.h"
#include "plan/planner.h"

static bool role_reads(const Planner *p, const Roster *roster, int c) {
    const Plan *plan = p->plan;
    for (int t = 0; t < p->kernel->tasks.count; t++) {
        const Task *task = &p->kernel->tasks.at[t];
        VEC_EACH (input, &task->buffers)
            if (roster->has[t] && plan->channel_of_buffer[input->from] == c)
                return true;
        VEC_EACH (input, &task->variables)
            if (roster->has[t] && plan->channel_of_variable[input->from] == c && !roster->has[input->writer])
                return true;
    }
    return false;
}

// A group that itself writes the next tile in the same columns need not tell itself, as each of its warps
// keeps to its own lanes. Nor need an MMA that replaces its addend.
bool role_releases(const Planner *p, const Roster *roster, int c) {
    const Plan *plan = p->plan;
    const Site *site = channel_site(plan, c);
    for (int t = 0; site && site->holder != plan->channels.at[c].buffer && t < p->kernel->tasks.count; t++) {
        const Task *task = &p->kernel->tasks.at[t];
        if (roster->has[t] && task->buffer != NONE &&
            plan->channels.at[plan->channel_of_buffer[task->buffer]].follows == c &&
            (task->kind == TASK_SHARE || p->kernel->products.at[node_at(p->kernel, task->node)->ref].addend ==
                                             plan->channels.at[c].buffer))
            return false;
    }
    return role_reads(p, roster, c);
}

// One lane arrives for each warp, but each fetch arrives by itself, and each lane of one that copies words.
static int role_arrivals(const Planner *p, int r, int c) {
    int warps = p->plan->roles.at[r].threads / WARP_THREADS, arrivals = 0;
    for (int t = 0; t < p->kernel->tasks.count; t++) {
        const Task *task = &p->kernel->tasks.at[t];
        bool writes = task->buffer != NONE ? task_writes(p->plan, task, c)
                                           : task->op != NONE && task->variable != NONE &&
                                                 p->plan->channel_of_variable[task->variable] == c;
        if (!p->rosters[r].has[t] || !writes)
            continue;
        if (task->kind != TASK_FETCH)
            return warps;
        arrivals += task_transfer(p->kernel, task)->by_words ? WARP_THREADS : 1;
    }
    return arrivals;
}

// Teams never use the same value, so one stands for all. A tile that nobody reads is not published.
static void count_arrivals(const Planner *p, int c) {
    Channel *channel = &p->plan->channels.at[c];
    bool is_read = false;
    for (int r = 0; r < p->plan->roles.count; r++) {
        const Role *role = &p->plan->roles.at[r];
        if (role->team)
            continue;
        is_read |= role_reads(p, &p->rosters[r], c);
        channel->full_count += role_arrivals(p, r, c);
        channel->empty_count += role_releases(p, &p->rosters[r], c) * role->threads / WARP_THREADS;
    }
    channel->full_count *= is_read;
}

static int channel_of_ring(const Planner *p, int ring) {
    for (int c = 0; ring != NONE && c < p->plan->channels.count; c++)
        if (p->plan->channels.at[c].buffer != NONE &&
            p->kernel->buffers.at[p->plan->channels.at[c].buffer].ring == ring)
            return c;
    return NONE;
}

static void add_buffer(Planner *p, const Task *writer) {
    const Kernel *kernel = p->kernel;
    const Buffer *buffer = &kernel->buffers.at[writer->buffer];
    int c = channel_of_ring(p, buffer->ring);
    if (c == NONE) {
        Channel fresh = {
            .buffer = writer->buffer, .variable = NONE, .region = buffer->region, .trim_barrier = NONE};
        fresh.depth = buffer->ring == NONE
                          ? kernel->teams
                          : (int)schedule_ring_depth(&kernel->graph, p->schedule, buffer->ring);
        fresh.follows = p->plan->channels.count;
        fresh.alignment = layout_alignment(&buffer->layout);
        c = VEC_PUSH(p->arena, &p->plan->channels, fresh);
    }
    Channel *channel = &p->plan->channels.at[c];
    p->plan->channel_of_buffer[writer->buffer] = c;
    channel->name =
        channel->name ? arena_printf(p->arena, "%s+%s", channel->name, buffer->name) : buffer->name;
    channel->slot_bytes += layout_bytes(&buffer->layout);
    if (writer->kind == TASK_FETCH) {
        channel->multicast |= task_transfer(kernel, writer)->multicast;
        if (task_transfer(kernel, writer)->trims)
            channel->trim_barrier = 0;
    }
}

// depth = the most, over the edges that cross, of ceil((start[to] + distance * ii + max(hold, 1) -
// start[from]) / ii)
static void add_variable_channel(Planner *p, const Task *writer) {
    const Schedule *schedule = p->schedule;
    const Variable *variable = &p->kernel->variables.at[writer->variable];
    Channel channel = {
        .name = variable->name, .buffer = NONE, .variable = writer->variable, .region = writer->region};
    channel.alignment = 4 * (writer->kind == TASK_TOKEN ? 1 : variable->regs);
    channel.follows = p->plan->channels.count;
    channel.trim_barrier = NONE;
    VEC_EACH (edge, &p->kernel->graph.edges) {
        // In a kernel file's graph, tensor memory's own channels see to the order edges that cross.
        if (edge->from != writer->op || !edge_crosses(schedule, edge) || (p->kernel->target && !edge->data))
            continue;
        int64_t span = schedule->start[edge->to] + edge->distance * schedule->ii + max_of(edge->hold, 1) -
                       schedule->start[edge->from];
        channel.depth = (int)max_of(channel.depth, max_of(ceil_div(span, schedule->ii), 1));
        if (edge->data) // a token is the same in every thread
            channel.slot_bytes = 4 * (writer->kind == TASK_TOKEN ? 1 : variable->regs * GROUP_THREADS);
    }
    if (!channel.depth)
        return;

    p->plan->channel_of_variable[writer->variable] = VEC_PUSH(p->arena, &p->plan->channels, channel);
}

static int *none_for_each(Arena *arena, int count) {
    int *indices = NEW(arena, int, count);
    for (int i = 0; i < count; i++)
        indices[i] = NONE;
    return indices;
}

void add_channels(Planner *p) {
    const Kernel *kernel = p->kernel;
    p->plan->channel_of_buffer = none_for_each(p->arena, kernel->buffers.count);
    p->plan->channel_of_variable = none_for_each(p->arena, kernel->variables.count);
    p->turn_taken = none_for_each(p->arena, kernel->tasks.count);
    p->turn_passed = none_for_each(p->arena, kernel->tasks.count);
    if (kernel->chip->add_rings)
        kernel->chip->add_rings(p);
    VEC_EACH (task, &kernel->tasks) {
        if (task->buffer != NONE && p->plan->channel_of_buffer[task->buffer] == NONE)
            add_buffer(p, task);
        else if (task->op != NONE && task->variable != NONE)
            add_variable_channel(p, task);
    }
    for (int c = 0; c < p->plan->channels.count; c++)
        count_arrivals(p, c);
}

int plan_column_owner(const Plan *plan, const Site *site) {
    return plan->channel_of_buffer[site->holder != NONE ? site->holder : site->tenants.at[0]];
}
