// What a loop's tasks cost one another. Every group has a warp on each scheduler, a running wgmma takes issue
// slots and register reads, and all share the port of shared memory. Each of these is a channel of the graph,
// which bounds the interval. And a task that finds a channel busy for a share u of the time needs 1 / (1 - u)
// cycles for each of its own, which lengthens its op.
//
// Needs: tasks.
// Leaves: Lowering.waits, which task_op then applies.
#include "base/tunables.h"
#include "lower/lowering.h"

#include <math.h>

// One trip's cycles on a channel, by who takes them.
typedef struct Demand {
    double groups, others;
} Demand;

typedef struct Trip {
    double least;  // cycles of the busiest unit or channel
    double serial; // that the groups' ops take together, with no waits

    double loader; // its instructions
    Demand issue, shared;
    int groups;
} Trip;

static double channel_cycles(const Target *target, const Op *op, int channel) {
    VEC_EACH (share, &op->traffic)
        if (share->resource == channel)
            return (double)share->amount / target->machine.bandwidth.at[channel].amount;
    return 0;
}

static Trip measure_trip(const Lowering *l) {
    const Target *target = l->kernel->target;
    const Machine *machine = &target->machine;
    Trip trip = {.groups = l->split->groups};
    double *units = NEW(l->arena, double, machine->units.count);
    double *channels = NEW(l->arena, double, machine->bandwidth.count);
    VEC_EACH (task, &l->kernel->tasks) {
        if (task->region != kernel_body(l->kernel) || task->kind == TASK_SCALAR)
            continue;
        Op op = task_op(l, task);
        VEC_EACH (use, &op.uses)
            trip.least = fmax(trip.least, units[use->unit] += use->cycles);
        for (int channel = 0; channel < machine->bandwidth.count; channel++)
            trip.least = fmax(trip.least, channels[channel] += channel_cycles(target, &op, channel));
        bool by_group = task->kind != TASK_FETCH && task->kind != TASK_TMEM_MMA;
        bool computes = by_group && task->kind != TASK_MMA;
        trip.serial += by_group ? op.issue : 0;
        trip.issue.groups += computes ? task->instructions : 0;
        trip.shared.groups += computes ? channel_cycles(target, &op, target->shared_bandwidth) : 0;
    }
    trip.issue.others = channels[target->issue_bandwidth] * target->issue_percent / 100 - trip.issue.groups;
    trip.loader = channels[target->loader_bandwidth] / LOADER_CYCLES_PER_INSTRUCTION;
    trip.shared.others = channels[target->shared_bandwidth] - trip.shared.groups;
    return trip;
}

// The cycles that one group waits for each of its own on a channel.
static double wait_for(Demand demand, int groups, double interval) {
    double busy = (demand.others + demand.groups * (groups - 1) / groups) / interval;
    busy = fmin(busy, MOST_BUSY_PERCENT / 100.0);
    return busy / (1 - busy);
}

static Waits waits_at(const Trip *trip, double interval) {
    Demand for_group = {trip->issue.groups, trip->issue.others + trip->loader};
    Demand for_loader = {0, trip->issue.groups + trip->issue.others};
    return (Waits){.issue = wait_for(for_group, trip->groups, interval),
                   .shared = wait_for(trip->shared, trip->groups, interval),
                   .loader = wait_for(for_loader, 1, interval)};
}

static double group_cycles(const Trip *trip, Waits waits) {
    return (trip->serial + trip->issue.groups * waits.issue + trip->shared.groups * waits.shared) /
           trip->groups;
}

// The waits depend on the interval, which is not known yet. It is taken to be the least in which a group
// finishes its work and its waits.
void estimate_contention(Lowering *l) {
    Trip trip = measure_trip(l);
    double low = fmax(trip.least, 1);
    double high = fmax(low, group_cycles(&trip, waits_at(&trip, low)));
    while (high - low > 1) {
        double middle = (low + high) / 2;
        *(group_cycles(&trip, waits_at(&trip, middle)) > middle ? &low : &high) = middle;
    }
    l->waits = waits_at(&trip, high);
}
