// What a loop's tasks cost one another. Every group has a warp on each scheduler, a running wgmma takes issue
// slots and register reads, and all share the port of shared memory. Each of these is a channel of the graph,
// which bounds the interval. And a task that finds a channel busy for a share u of the time needs 1 / (1 - u)
// cycles for each of its own, which lengthens its op.
//
// Needs: tasks.
// Leaves: Lowering.waits, which task_op then applies; and Kernel.contends_for_sfu.
#include "base/tunables.h"
#include "lower/lowering.h"

#include <math.h>

// Cycles of one trip.
typedef struct Demand {
    double issue, shared; // of each scheduler, and of shared memory's port
    double serial;        // that ops keep their group busy, with no waits
} Demand;

typedef struct Trip {
    double least; // cycles of the busiest unit or channel
    Demand all;
    Demand group;      // the part of the busiest group
    double mma_shared; // the MMAs' part of all.shared
    double sfu, tc;    // their reservations
    int blocks;        // of the SM, each of which does the same
    double loader;     // its instructions, which are not among all.issue
} Trip;

static double channel_cycles(const Target *target, const Op *op, int channel) {
    VEC_EACH (share, &op->traffic)
        if (share->resource == channel)
            return (double)share->amount / target->machine.bandwidth.at[channel].amount;
    return 0;
}

// The loaders of all the blocks on an SM are warps of one scheduler, which also serves every group.
double scheduler_cycles(const Target *target, int64_t issue, int64_t loader) {
    if (target->blocks == 1)
        return 0;
    const Resource *channels = target->machine.bandwidth.at;
    double loader_cycles = (double)loader / channels[target->loader_bandwidth].amount;
    return (double)issue / channels[target->issue_bandwidth].amount +
           target->blocks * loader_cycles / LOADER_CYCLES_PER_INSTRUCTION;
}

// Groups are not assigned yet, so the sub-tiles are taken to be dealt out among them.
static Trip measure_trip(const Lowering *l) {
    const Target *target = l->kernel->target;
    const Machine *machine = &target->machine;
    Trip trip = {.blocks = target->blocks};
    Demand groups[MAX_COMPUTE_GROUPS] = {0};
    double *units = NEW(l->arena, double, machine->units.count);
    double *channels = NEW(l->arena, double, machine->bandwidth.count);
    VEC_EACH (task, &l->kernel->tasks) {
        if (task->region != kernel_body(l->kernel) || task->kind == TASK_SCALAR)
            continue;
        Op op = task_op(l, task);
        VEC_EACH (use, &op.uses) {
            units[use->unit] += use->cycles;
            trip.least = fmax(trip.least, units[use->unit]);
        }
        for (int channel = 0; channel < machine->bandwidth.count; channel++) {
            channels[channel] += channel_cycles(target, &op, channel);
            trip.least = fmax(trip.least, channels[channel]);
        }
        double shared = channel_cycles(target, &op, target->shared_bandwidth);
        trip.mma_shared += task_multiplies(task) ? shared : 0;
        if (task->kind == TASK_FETCH || task->kind == TASK_TMEM_MMA)
            continue;
        int own = node_at(l->kernel, task->node)->subtile % l->split->groups;
        Demand *group = &groups[suits_helper(l->kernel, task) ? l->split->groups : own];
        group->issue += task->instructions;
        group->shared += task_multiplies(task) ? 0 : shared / target->blocks;
        group->serial += op.issue;
        if (group->serial > trip.group.serial)
            trip.group = *group;
    }
    trip.all.issue = channels[target->issue_bandwidth] *
                     machine->bandwidth.at[target->issue_bandwidth].amount / GROUP_THREADS;
    trip.sfu = units[target->sfu];
    trip.tc = units[target->tc];
    trip.all.shared = channels[target->shared_bandwidth];
    trip.loader = channels[target->loader_bandwidth] / LOADER_CYCLES_PER_INSTRUCTION;
    return trip;
}

// For each cycle of one's own on a channel that others take for so many in each interval.
static double wait_behind(double others, double interval) {
    double busy = fmin(others / interval, MOST_BUSY_PERCENT / 100.0);
    return busy / (1 - busy);
}

static Waits waits_at(const Trip *trip, double interval) {
    double issued = (trip->all.issue + trip->loader) * trip->blocks;
    return (Waits){.issue = wait_behind(issued - trip->group.issue, interval),
                   .loader = wait_behind(issued - trip->loader, interval),
                   .shared = wait_behind(trip->all.shared - trip->group.shared, interval),
                   .mma = wait_behind(trip->all.shared - trip->mma_shared, interval)};
}

static double longest_role(const Trip *trip, double interval) {
    Waits waits = waits_at(trip, interval);
    double group = trip->group.serial + trip->group.issue * waits.issue + trip->group.shared * waits.shared;
    return fmax(group, trip->loader * (LOADER_CYCLES_PER_INSTRUCTION + waits.loader));
}

// The waits depend on the interval, which is not known yet. It is taken to be the least in which the busiest
// group and the loader finish their work and their waits.
void estimate_contention(Lowering *l) {
    Trip trip = measure_trip(l);
    double low = fmax(trip.least, 1);
    double high = fmax(low, longest_role(&trip, low));
    while (high - low > 1) {
        double middle = (low + high) / 2;
        if (longest_role(&trip, middle) > middle)
            low = middle;
        else
            high = middle;
    }
    l->waits = waits_at(&trip, high);
    // With three groups, one that waits for its turn leaves too few to fill the issue slots.
    l->kernel->contends_for_sfu = !l->kernel->has_issuer && l->split->groups == 2 && trip.sfu >= trip.tc &&
                                  trip.sfu * 100 > high * CONTENDED_PERCENT;
}
