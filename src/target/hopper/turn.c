// Ping-pong. Where groups alternate on a unit, a token goes round that keeps the schedule's order. So one
// group's arithmetic runs during another's MMAs, and no group takes the special function unit from one that
// should have finished with it first. Each run of one group's ops is a turn.
//
// Needs: the roles' tasks.
// Leaves: Planner.handovers, the plan's turns, and the first pass of each token.
#include "target/hopper/hopper.h"

#include "base/tunables.h"
#include "graph/bound.h"

// With nothing but MMAs in the loop, any order keeps the tensor cores busy.
bool hopper_has_work_to_hide(const Kernel *kernel) {
    VEC_EACH (task, &kernel->tasks)
        if (task->op != NONE && task->is_long)
            return true;
    return false;
}

static int64_t start_of(const Planner *p, TaskId task) {
    return p->schedule->start[p->kernel->tasks.at[task].op];
}

static int group_of(const Planner *p, TaskId task) {
    return task_group(p, &p->kernel->tasks.at[task]);
}

static bool uses_unit(const Planner *p, TaskId task, int unit) {
    int op = p->kernel->tasks.at[task].op;
    return op != NONE && p->kernel->graph.ops.at[op].uses.count &&
           p->kernel->graph.ops.at[op].uses.at[0].unit == unit;
}

static Ints users_by_cycle(const Planner *p, int unit) {
    Ints users = {0};
    for (TaskId t = 0; t < p->kernel->tasks.count; t++) {
        if (!uses_unit(p, t, unit))
            continue;
        int at = VEC_PUSH(p->arena, &users, t);
        for (; at > 0 && start_of(p, users.at[at - 1]) % p->schedule->ii > start_of(p, t) % p->schedule->ii;
             at--)
            users.at[at] = users.at[at - 1];
        users.at[at] = t;
    }
    return users;
}

static Role *role_of(const Planner *p, TaskId task) {
    Role *role = p->plan->roles.at;
    while (role->group != group_of(p, task))
        role++;
    return role;
}

// `cycle` lies in the period that begins with the token's first turn. Trip n's turns are those of that
// period, whichever trips their tasks serve.
static void add_handover(Planner *p, StepKind kind, int turn, TaskId task, int64_t cycle) {
    int stage = (int)floor_div(cycle - role_of(p, task)->cut, p->schedule->ii);
    VEC_PUSH(p->arena, &p->handovers, (Step){.kind = kind, .turn = turn, .stage = stage, .anchor = task});
}

// The tensor cores take MMAs in the order of their issue, so turns serve to keep a group's run of several
// together. They only cost time where each turn has one MMA, or where the tensor cores are mostly idle.
static bool needs_turns(const Planner *p, int turns, int mmas) {
    int64_t busy = unit_bound(&p->kernel->graph, p->kernel->target->tc);
    return turns < mmas && busy * 100 >= p->schedule->ii * LEAST_TURNS_PERCENT;
}

static void add_token(Planner *p, int unit) {
    Ints users = users_by_cycle(p, unit);
    int first = NONE;
    int turns = 0;
    int count = users.count;
    for (int i = 0; i < count; i++) {
        if (group_of(p, users.at[i]) == group_of(p, users.at[(i + count - 1) % count]))
            continue;
        turns++;
        if (first == NONE || start_of(p, users.at[i]) < start_of(p, users.at[first]))
            first = i;
    }
    if (unit == p->kernel->target->tc && !needs_turns(p, turns, count))
        return;
    // Named barrier 0 is the whole block's, and the last one is kept for the runs of a split loop.
    int base = p->plan->turns;
    if (!turns || base + turns >= ARRIVAL_BARRIER)
        return;

    p->plan->turns += turns;
    p->plan->first_turns |= 1U << base;
    int64_t ii = p->schedule->ii;
    int64_t begin = start_of(p, users.at[first]);
    for (int i = 0, turn = 0; i < count; i++) {
        TaskId task = users.at[(first + i) % count];
        TaskId next = users.at[(first + i + 1) % count];
        int64_t cycle = begin + floor_mod(start_of(p, task) - begin, ii);
        if (group_of(p, task) != group_of(p, users.at[(first + i + count - 1) % count]))
            add_handover(p, STEP_TAKE_TURN, base + turn, task, cycle);
        if (group_of(p, task) == group_of(p, next))
            continue;
        turn++;
        add_handover(p, STEP_PASS_TURN, base + turn % turns, task, cycle);
    }
    Step pass = {.kind = STEP_PASS_TURN, .turn = base, .anchor = NONE};
    VEC_PUSH(p->arena, &role_of(p, users.at[(first + count - 1) % count])->opening, pass);
}

void hopper_find_turns(Planner *p) {
    if (!hopper_has_work_to_hide(p->kernel))
        return;
    add_token(p, p->kernel->target->tc);
    if (p->kernel->contends_for_sfu)
        add_token(p, p->kernel->target->sfu);
}
