// Lets neighbouring wgmmas share one commit and one wait.
//
// Needs: a role's steps.
// Leaves: a wait that a later one covers stands after that one, with its releases.
#include "target/hopper/hopper.h"

#include <string.h>

static const Task *mma_of(const Kernel *kernel, const Step *step) {
    const Task *task = step_task(kernel, step);
    return task && task->kind == TASK_MMA ? task : NULL;
}

static TaskId first_fetch(const Planner *p, RingId ring) {
    const RoleTasks *loader = &p->assigned[p->plan->roles.count - 1];
    VEC_EACH (t, &loader->tasks[kernel_body(p->kernel)]) {
        const Task *task = &p->kernel->tasks.at[*t];
        if (task->kind == TASK_FETCH && p->plan->ring_of_buffer[task->buffer] == ring)
            return *t;
    }
    return NONE;
}

// Whether the loader could not refill the slot until one of the releases from `later` on.
static bool can_release_later(const Planner *p, const Step *release, const Step *later, const Step *end) {
    const Position *positions = p->assigned[p->plan->roles.count - 1].positions;
    TaskId own = first_fetch(p, release->ring);
    for (; own != NONE && later < end && later->kind == STEP_RELEASE; later++) {
        TaskId other = first_fetch(p, later->ring);
        if (other != NONE && later->stage == release->stage &&
            positions[other].stage == positions[own].stage && positions[other].index < positions[own].index)
            return true;
    }
    return false;
}

// The next wait for an MMA, if it covers this one and nothing before it has to follow this one; else NULL.
static Step *covering_wait(const Planner *p, const RoleTasks *assigned, Step *wait, Step *end) {
    Step *next = wait + 1;
    while (next < end && next->kind != STEP_RETIRE)
        next++;
    if (next == end || next->stage != wait->stage ||
        !position_before(assigned->positions[wait->task - 1], assigned->positions[next->task - 1]))
        return NULL;
    for (const Step *step = wait + 1; step < next; step++) {
        const Task *mma = mma_of(p->kernel, step);
        bool is_free = step->kind == STEP_RELEASE
                           ? step->anchor == wait->task && can_release_later(p, step, next + 1, end)
                           : mma && mma->accumulates && !has_register_operand(node_at(p->kernel, mma->node));
        if (!is_free)
            return NULL;
    }
    return next;
}

// A covered wait moves, with its releases, behind the wait that covers it, and so has nothing to wait for.
void hopper_merge_waits(Planner *p, int r) {
    Role *role = &p->plan->roles.at[r];
    const RoleTasks *assigned = &p->assigned[r];
    Steps *body = &role->regions[kernel_body(p->kernel)];
    for (int i = body->count; i-- > 0;) {
        Step *wait = &body->at[i];
        Step *end = body->at + body->count;
        Step *cover = wait->kind == STEP_RETIRE ? covering_wait(p, assigned, wait, end) : NULL;
        for (TaskId anchor = wait->task; cover && wait->anchor == anchor && wait != cover;) {
            Step moved = *wait;
            memmove(wait, wait + 1, sizeof moved * (size_t)(cover - wait));
            *cover = moved;
        }
    }
}
