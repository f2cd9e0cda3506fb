// Shares out the block's registers among its warp groups.
//
// Needs: the roles, each group with an equal share.
// Leaves: Role.regs.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "plan/planner.h"

#include <stdlib.h>

enum { MOST_REGISTERS = 256, FEWEST_REGISTERS = 24, ENOUGH_FOR_SINGLE_WARPS = 64 };

// The loader keeps what it can of each fetch's indices and bounds. It needs more if its lanes copy.
enum { LOADER_REGISTERS = 8, FETCH_REGISTERS = 6, COPYING_REGISTERS = 40 };

// Groups whose needs differ by less get equal shares, so that they can also share their code.
enum { UNEVEN_REGISTERS = 32 };

// Tensor memory is moved in runs of neighbouring registers. Beside a large tile, ptxas needs room for one
// more.
enum { RUN_REGISTERS = 16 };

// Of a variable in one role, whose tasks are taken in program order.
typedef struct Lifetime {
    TaskId first, end; // from the first that writes it to the last that reads it
    int distance;      // the most trips for which it is kept
} Lifetime;

static Lifetime *find_lifetimes(const Planner *p, int r) {
    const Kernel *kernel = p->kernel;
    Lifetime *lifetimes = NEW(p->arena, Lifetime, kernel->variables.count);
    for (VariableId v = 0; v < kernel->variables.count; v++)
        lifetimes[v] = (Lifetime){.first = kernel->tasks.count};
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        const Task *task = &kernel->tasks.at[t];
        if (!p->assigned[r].has[t])
            continue;
        VEC_EACH (input, &task->variables) {
            Lifetime *read = &lifetimes[input->from];
            read->end = t;
            read->distance = (int)max_of(read->distance, input->distance);
        }
        if (task->variable != NONE) {
            Lifetime *written = &lifetimes[task->variable];
            written->first = (TaskId)min_of(written->first, t);
            written->end = t + 1;
        }
    }
    return lifetimes;
}

// A result takes over the registers of an operand that dies, but versions need one more copy to rotate.
static int live_registers(const Variable *variable, Lifetime lifetime, TaskId at) {
    if (at < lifetime.first || at >= lifetime.end)
        return 0;
    return variable->regs * (lifetime.distance > 1 ? lifetime.distance + 1 : 1);
}

// Outside the pipelined loop, tasks run in order.
static int peak_outside_loop(const Planner *p, int r) {
    const Kernel *kernel = p->kernel;
    const Lifetime *lifetimes = find_lifetimes(p, r);
    int peak = 0;
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        if (!p->assigned[r].has[t] || kernel->tasks.at[t].op != NONE)
            continue;
        int live = 0;
        for (VariableId v = 0; v < kernel->variables.count; v++)
            live += live_registers(&kernel->variables.at[v], lifetimes[v], t);
        peak = (int)max_of(peak, live);
    }
    return peak;
}

// The most of: a group's peak in its loop, so many `outside` it, and the columns that it passes through at a
// time.
static int registers_for(const Planner *p, int r, int outside) {
    const Kernel *kernel = p->kernel;
    int64_t regs = schedule_register_peak(p->arena, &kernel->graph, p->schedule, p->plan->roles.at[r].group);
    regs = max_of(regs, outside);
    if (holds_whole_rows(kernel) && regs >= MOST_COPIED_REGS)
        regs += RUN_REGISTERS;
    return (int)max_of(regs, thread_elements(kernel, VARIES_BOTH, CHUNK_COLS)) + kernel->target->spare_regs;
}

static int registers_wanted(const Planner *p, int r) {
    return registers_for(p, r, peak_outside_loop(p, r));
}

static int loader_registers_wanted(const Kernel *kernel) {
    int regs = LOADER_REGISTERS;
    VEC_EACH (task, &kernel->tasks)
        regs += task->kind == TASK_FETCH ? FETCH_REGISTERS : 0;
    regs = (int)max_of(regs, kernel->loader_copies ? COPYING_REGISTERS : kernel->target->spare_regs);
    VEC_EACH (fetch, &kernel->transfers)
        regs += kept_row_registers(kernel, fetch);
    return regs;
}

bool loader_keeps_rows(const Plan *plan, const Role *loader, const Transfer *fetch) {
    bool has_room = !loader->regs || loader->regs >= loader_registers_wanted(plan->kernel) + REGISTER_STEP;
    return kept_row_registers(plan->kernel, fetch) && has_room && !loader->overlaps;
}

// Beyond these it has no use for more. Its lanes copy faster with many addresses at hand.
static int loader_registers_useful(const Kernel *kernel) {
    int regs = loader_registers_wanted(kernel) + LOADER_SPARE;
    return kernel->loader_copies ? (int)max_of(regs, ENOUGH_FOR_LOADER) : regs;
}

// ptxas keeps a word for each step of each copy of the issuer's unrolled loop.
static int issuer_registers_useful(const Kernel *kernel) {
    int steps = 0;
    VEC_EACH (product, &kernel->products)
        steps += product->steps.count;
    return ENOUGH_FOR_SINGLE_WARPS + steps * MOST_UNROLLED_ITERATIONS;
}

// Where the pool cannot meet all wants, a spill outside the loop costs the least.
static void cut_wants_outside_loop(const Planner *p, int groups, int lacking, int *wanted) {
    int excess[MAX_COMPUTE_GROUPS];
    for (int g = 0; g < groups; g++)
        excess[g] = wanted[g] - registers_for(p, g, 0);
    for (; lacking > 0; lacking--) {
        int greediest = 0;
        for (int g = 1; g < groups; g++)
            greediest = excess[g] > excess[greediest] ? g : greediest;
        if (!groups || excess[greediest] <= 0)
            return;
        excess[greediest]--;
        wanted[greediest]--;
    }
}

// Hands out registers eight at a time, each time to the warp group that is furthest below what it wants.
// The single-warp roles make up the last warp group.
// With an issuer they want a part of any surplus too, for its descriptors. But once they have enough, a group
// with little to spare comes first; and once they have plenty, any group does.
static void share_by_need(Planner *p, int groups, int pool) {
    int wanted[MAX_COMPUTE_GROUPS + 1];
    int regs[MAX_COMPUTE_GROUPS + 1];
    int surplus = pool;
    for (int g = 0; g <= groups; g++) {
        wanted[g] = g < groups ? registers_wanted(p, g) : loader_registers_wanted(p->kernel);
        surplus -= wanted[g];
        regs[g] = FEWEST_REGISTERS;
        pool -= regs[g];
    }
    cut_wants_outside_loop(p, groups, -surplus, wanted);
    int enough = (int)max_of(wanted[groups], ENOUGH_FOR_SINGLE_WARPS);
    int plenty = (int)max_of(enough + LOADER_SPARE, loader_registers_useful(p->kernel));
    if (p->kernel->has_issuer) {
        wanted[groups] += (int)max_of(surplus, 0) / 4;
        plenty = (int)max_of(plenty, issuer_registers_useful(p->kernel));
    }
    for (; pool >= REGISTER_STEP; pool -= REGISTER_STEP) {
        int neediest = groups;
        for (int g = 0; g < groups; g++) {
            bool is_tight = regs[g] < wanted[g] + 2 * p->kernel->target->spare_regs;
            bool comes_first = neediest == groups && regs[groups] >= (is_tight ? enough : plenty);
            if (regs[g] < MOST_REGISTERS &&
                (comes_first || wanted[g] - regs[g] > wanted[neediest] - regs[neediest]))
                neediest = g;
        }
        regs[neediest] += REGISTER_STEP;
    }
    for (int r = 0; r < p->plan->roles.count; r++)
        p->plan->roles.at[r].regs = regs[min_of(r, groups)];
}

// If the neediest group wants so many.
static bool can_give_more(const Planner *p, int groups, int wanted) {
    int each = p->plan->roles.at[0].regs;
    int loader = p->plan->roles.at[groups].regs;
    // Until the loader has what it wants, the groups keep less in reserve.
    int kept = loader < loader_registers_wanted(p->kernel) ? KEPT_SPARE / 2 : KEPT_SPARE;
    return wanted + kept <= each - REGISTER_STEP && loader < loader_registers_useful(p->kernel);
}

// What equal groups do not need goes to the loader, which spills if it has many fetches.
static void give_to_loader(Planner *p, int groups) {
    int wanted = 0;
    for (int g = 0; g < groups; g++)
        wanted = (int)max_of(wanted, registers_wanted(p, g));
    while (can_give_more(p, groups, wanted))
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

static bool have_uneven_needs(const Planner *p, int groups) {
    int first = registers_wanted(p, 0);
    for (int g = 1; g < groups; g++)
        if (abs(registers_wanted(p, g) - first) >= UNEVEN_REGISTERS)
            return true;
    return false;
}

void assign_registers(Planner *p, int groups, int pool) {
    bool has_helper = groups > p->kernel->split.groups * p->kernel->teams;
    if (p->kernel->has_issuer || has_helper || have_uneven_needs(p, groups))
        share_by_need(p, groups, pool);
    else
        give_to_loader(p, groups);
}
