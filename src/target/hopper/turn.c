// Ping-pong. Where groups alternate on the tensor cores, a token goes round that keeps the schedule's order,
// so that one group's arithmetic runs during another's MMAs. Each run of one group's MMAs is a turn.
//
// Needs: the roles' tasks.
// Leaves: the tasks before which a turn is taken, and after which one is passed.
#include "target/hopper/hopper.h"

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

static Ints mmas_by_cycle(const Planner *p) {
    Ints mmas = {0};
    for (TaskId t = 0; t < p->kernel->tasks.count; t++) {
        if (p->kernel->tasks.at[t].kind != TASK_MMA || p->kernel->tasks.at[t].op == NONE)
            continue;
        int at = VEC_PUSH(p->arena, &mmas, t);
        for (; at > 0 && start_of(p, mmas.at[at - 1]) % p->schedule->ii > start_of(p, t) % p->schedule->ii;
             at--)
            mmas.at[at] = mmas.at[at - 1];
        mmas.at[at] = t;
    }
    return mmas;
}

static Role *role_of(const Planner *p, TaskId task) {
    Role *role = p->plan->roles.at;
    while (role->group != group_of(p, task))
        role++;
    return role;
}

// A group that gets its turn early runs ahead of the schedule, and takes units from the group that everyone
// waits for. So a turn is passed after the last arithmetic that ends before it is due.
static TaskId last_before_handover(const Planner *p, TaskId mma, TaskId next) {
    int64_t ii = p->schedule->ii;
    int64_t due = floor_mod(start_of(p, next) - start_of(p, mma), ii) - p->kernel->target->named_barrier;
    TaskId last = mma;
    int64_t latest = 0;
    for (TaskId t = 0; t < p->kernel->tasks.count; t++) {
        const Task *task = &p->kernel->tasks.at[t];
        if (task->op == NONE || task->kind != TASK_COMPUTE || group_of(p, t) != group_of(p, mma))
            continue;
        int64_t after = floor_mod(start_of(p, t) - start_of(p, mma), ii);
        if (after > latest && after + p->kernel->graph.ops.at[task->op].issue <= due) {
            last = t;
            latest = after;
        }
    }
    return last;
}

void hopper_find_turns(Planner *p) {
    Ints mmas = mmas_by_cycle(p);
    int first = NONE;
    int turns = 0;
    int count = mmas.count;
    for (int i = 0; i < count; i++) {
        if (group_of(p, mmas.at[i]) == group_of(p, mmas.at[(i + count - 1) % count]))
            continue;
        turns++;
        if (first == NONE || start_of(p, mmas.at[i]) < start_of(p, mmas.at[first]))
            first = i;
    }
    // Named barrier 0 is the whole block's, and the last one is kept for the runs of a split loop.
    if (!turns || turns >= ARRIVAL_BARRIER || !hopper_has_work_to_hide(p->kernel))
        return;

    // Trip n's turns are those of the period that begins with its first run, whichever trips their MMAs
    // serve.
    p->plan->turns = turns;
    p->turn_stage = NEW(p->arena, int, p->kernel->tasks.count);
    int64_t ii = p->schedule->ii;
    int64_t begin = start_of(p, mmas.at[first]);
    for (int i = 0, turn = 0; i < count; i++) {
        TaskId task = mmas.at[(first + i) % count];
        int group = group_of(p, task);
        int64_t cycle = begin + floor_mod(start_of(p, task) - begin, ii);
        p->turn_stage[task] = (int)floor_div(cycle - role_of(p, task)->cut, ii);
        if (group != group_of(p, mmas.at[(first + i + count - 1) % count]))
            p->turn_taken[task] = turn;
        TaskId next = mmas.at[(first + i + 1) % count];
        if (group == group_of(p, next))
            continue;
        TaskId giver = last_before_handover(p, task, next);
        cycle += floor_mod(start_of(p, giver) - start_of(p, task), ii);
        p->turn_stage[giver] = (int)floor_div(cycle - role_of(p, task)->cut, ii);
        p->turn_passed[giver] = ++turn % turns;
    }
    Step pass = {.kind = STEP_PASS_TURN, .anchor = NONE};
    VEC_PUSH(p->arena, &role_of(p, mmas.at[(first + count - 1) % count])->opening, pass);
}
