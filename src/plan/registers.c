// Shares out the block's registers among its warp groups.
//
// Needs: the roles, each group with an equal share.
// Leaves: Role.regs.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "plan/planner.h"

enum { MOST_REGISTERS = 256, FEWEST_REGISTERS = 24, ENOUGH_FOR_SINGLE_WARPS = 64 };

// The most of: the peak of a group's loop, its largest tile, and the columns that it passes through at a
// time.
static int registers_wanted(const Planner *p, int r) {
    const Kernel *kernel = p->kernel;
    int64_t regs = schedule_register_peak(p->arena, &kernel->graph, p->schedule, p->plan->roles.at[r].group);
    for (TaskId t = 0; t < kernel->tasks.count; t++)
        if (p->assigned[r].has[t] && kernel->tasks.at[t].variable != NONE)
            regs = max_of(regs, kernel->variables.at[kernel->tasks.at[t].variable].regs);
    return (int)max_of(regs, thread_elements(kernel, VARIES_BOTH, CHUNK_COLS)) + kernel->target->spare_regs;
}

// Hands out registers eight at a time, each time to the warp group that is furthest below what it wants.
// The single-warp roles make up the last warp group.
// With an issuer they want a part of any surplus too, for its descriptors. But once they have enough, a group
// with little to spare comes first.
static void share_by_need(Planner *p, int groups, int pool) {
    int wanted[MAX_COMPUTE_GROUPS + 1];
    int regs[MAX_COMPUTE_GROUPS + 1];
    int surplus = pool;
    for (int g = 0; g <= groups; g++) {
        surplus -= wanted[g] = g < groups ? registers_wanted(p, g) : p->kernel->target->spare_regs;
        pool -= regs[g] = FEWEST_REGISTERS;
    }
    if (p->kernel->has_issuer)
        wanted[groups] += (int)max_of(surplus, 0) / 4;
    for (; pool >= REGISTER_STEP; pool -= REGISTER_STEP) {
        int neediest = groups;
        for (int g = 0; g < groups; g++) {
            bool comes_first = neediest == groups && regs[groups] >= ENOUGH_FOR_SINGLE_WARPS &&
                               regs[g] < wanted[g] + 2 * p->kernel->target->spare_regs;
            if (regs[g] < MOST_REGISTERS &&
                (comes_first || wanted[g] - regs[g] > wanted[neediest] - regs[neediest]))
                neediest = g;
        }
        regs[neediest] += REGISTER_STEP;
    }
    for (int r = 0; r < p->plan->roles.count; r++)
        p->plan->roles.at[r].regs = regs[min_of(r, groups)];
}

static bool can_give_more(const Planner *p) {
    VEC_EACH (role, &p->plan->roles) {
        if (role->single_warp && role->regs >= ENOUGH_FOR_LOADER)
            return false;
        if (role->single_warp)
            continue;
        int64_t peak = schedule_register_peak(p->arena, &p->kernel->graph, p->schedule, role->group);
        if (peak + p->kernel->target->spare_regs + KEPT_SPARE > role->regs - REGISTER_STEP)
            return false;
    }
    return true;
}

// What equal groups do not need goes to the loader, which spills if it has many fetches.
static void give_to_loader(Planner *p, int groups) {
    while (can_give_more(p))
        VEC_EACH (role, &p->plan->roles)
            role->regs += role->single_warp ? groups * REGISTER_STEP : -REGISTER_STEP;
}

bool has_registers_to_spare(const Planner *p, int groups) {
    int usable = p->kernel->graph.machine.regs;
    for (int g = 0; g < groups; g++)
        if (registers_wanted(p, g) - p->kernel->target->spare_regs > usable * MOST_HOISTING_PERCENT / 100)
            return false;
    return true;
}

void assign_registers(Planner *p, int groups, int pool) {
    if (p->kernel->has_issuer || groups > p->kernel->split.groups * p->kernel->teams)
        share_by_need(p, groups, pool);
    else
        give_to_loader(p, groups);
}
