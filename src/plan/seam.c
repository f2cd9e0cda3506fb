// Pipelines across work tiles. Where one work tile's loop drains and the next one's fills, a role runs its
// steady block instead: the early stages for the new work tile, and the late ones for the old. That is the
// seam. What follows the old loop comes after it.
//
// Needs: peeled blocks, and the rings' final depths.
// Leaves: Role.overlaps, `early`, `tail` and `doubled`, with the steps that can wait last before the loop.
#include "base/tunables.h"
#include "graph/schedule.h"
#include "plan/planner.h"
#include <string.h>

static const Task *task_of(const Kernel *kernel, const Step *step) {
    return step->kind == STEP_RUN || step->kind == STEP_RETIRE ? &kernel->tasks.at[step->task] : NULL;
}

static bool uses_variable(const Task *task, VariableId variable) {
    VEC_EACH (input, &task->variables)
        if (input->from == variable)
            return true;
    return task->variable == variable;
}

static bool uses_ring(const Plan *plan, const Task *task, RingId ring) {
    VEC_EACH (input, &task->buffers)
        if (plan->ring_of_buffer[input->from] == ring)
            return true;
    return task_writes(plan, task, ring);
}

static bool uses_carried_tile(const Kernel *kernel, const Task *task) {
    for (VariableId v = 0; task && v < kernel->variables.count; v++) {
        const Variable *variable = &kernel->variables.at[v];
        if (variable->loop != NONE && variable->regs >= LEAST_UNCOPIED_REGS && uses_variable(task, v))
            return true;
    }
    return false;
}

// The old work tile ends as late as it can: before the new one needs the registers of its accumulator.
static int find_tail(const Kernel *kernel, const Role *role) {
    const Steps *body = &role->regions[IN_LOOP];
    int tail = body->count;
    for (int i = body->count - 1; i >= 0 && body->at[i].stage < role->stages - 1; i--)
        if (uses_carried_tile(kernel, task_of(kernel, &body->at[i])))
            tail = i;
    return tail;
}

// Whether the seam does a step of the loop for the new work tile before the old one ends.
static bool is_early(const Role *role, const Step *step) {
    return step->stage + (step - role->regions[IN_LOOP].at >= role->tail) < role->stages - 1;
}

// An init, or a wait for the loop's sake, comes after that end unless such a step needs it.
static bool can_wait(const Plan *plan, const Role *role, const Step *step) {
    const Task *init = step_task(plan->kernel, step);
    if (init ? init->kind != TASK_INIT || init->buffers.count : !step_waits(step) || step->anchor != NONE)
        return false;
    VEC_EACH (later, &role->regions[IN_LOOP]) {
        const Task *task = task_of(plan->kernel, later);
        if (task && is_early(role, later) &&
            (init ? uses_variable(task, init->variable) : uses_ring(plan, task, step->ring)))
            return false;
    }
    return true;
}

static void put_early_steps_first(Planner *p, Role *role) {
    Steps sorted = {0};
    for (int waits = 0; waits < 2; waits++) {
        role->early = sorted.count;
        VEC_EACH (step, &role->regions[BEFORE_LOOP])
            if (can_wait(p->plan, role, step) == waits)
                VEC_PUSH(p->arena, &sorted, *step);
    }
    role->regions[BEFORE_LOOP] = sorted;
}

static bool old_tile_needs(const Kernel *kernel, const Role *role, VariableId variable) {
    for (RegionId region = IN_LOOP; region <= AFTER_LOOP; region++) {
        VEC_EACH (step, &role->regions[region]) {
            const Task *task = task_of(kernel, step);
            if (task && (region == AFTER_LOOP || step->stage > 0) && uses_variable(task, variable))
                return true;
        }
    }
    return false;
}

// False if that would take too many registers, or those of an MMA.
static bool double_variables(Planner *p, Role *role) {
    const Kernel *kernel = p->kernel;
    int regs = 0;
    role->doubled = NEW(p->arena, bool, kernel->variables.count);
    role->doubled[kernel->trips[kernel->loop]] = true;
    for (int i = 0; i < role->early; i++) {
        const Task *task = step_task(kernel, &role->regions[BEFORE_LOOP].at[i]);
        if (!task || task->variable == NONE || !old_tile_needs(kernel, role, task->variable))
            continue;
        if (kernel->variables.at[task->variable].pinned)
            return false;
        role->doubled[task->variable] = true;
        regs += kernel->variables.at[task->variable].regs;
    }
    if (role->single_warp)
        return true;
    int64_t peak = schedule_register_peak(p->arena, &kernel->graph, p->schedule, role->group);
    return regs <= MOST_DOUBLED_REGS && peak + SEAM_SPARE_REGS <= kernel->graph.machine.regs;
}

static int trip_instructions(const Kernel *kernel, const Role *role) {
    int count = 0;
    VEC_EACH (step, &role->regions[IN_LOOP])
        count += step->kind == STEP_RUN ? kernel->tasks.at[step->task].instructions : 0;
    return count;
}

bool may_overlap(const Planner *p) {
    const Kernel *kernel = p->kernel;
    if (p->choice->drains || p->choice->block_groups || !kernel->target || kernel->teams > 1 ||
        kernel->paired || kernel->program->loops.count > 1 || !kernel->program->grid.count)
        return false;
    VEC_EACH (role, &p->plan->roles)
        if (role->group != LOADER && role->stages > 1)
            return true;
    return false;
}

// Whether, after its loop, the role waits for what another's loop has made.
static bool awaits_result(const Plan *plan, const Role *role) {
    VEC_EACH (step, &role->regions[AFTER_LOOP])
        if (step->kind == STEP_AWAIT && ring_allocation(plan, step->ring))
            return true;
    return false;
}

// That result comes only after the other role's seam. So this one gets empty stages, and a seam as long.
static void match_stages(Planner *p, Role *role) {
    int most = 1;
    VEC_EACH (other, &p->plan->roles)
        most = (int)max_of(most, other->group == LOADER ? 1 : other->stages);
    if (!role->blocks.count || role->stages == most || !awaits_result(p->plan, role))
        return;
    role->stages = most;
    memset(&role->blocks, 0, sizeof role->blocks);
    peel(p, role);
}

// Each stage is a copy of the loop's body, in a seam or in a prologue and an epilogue together.
static bool stages_fit_code_cache(const Plan *plan) {
    const Kernel *kernel = plan->kernel;
    int64_t instructions = 0;
    VEC_EACH (role, &plan->roles)
        instructions += (int64_t)role->stages * trip_instructions(kernel, role);
    return instructions * INSTRUCTION_BYTES * 100 <= code_cache_bytes(kernel->target) * MOST_STAGED_PERCENT;
}

// A role may now hold slots for two work tiles at once. The checker says whether the rings have room for
// that.
void overlap_work_tiles(Planner *p) {
    if (!may_overlap(p))
        return;
    Role *drained = arena_copy(p->arena, p->plan->roles.at, sizeof(Role) * (size_t)p->plan->roles.count);
    bool fits = true;
    bool has_grown = false;
    VEC_EACH (role, &p->plan->roles) {
        int stages = role->stages;
        match_stages(p, role);
        has_grown |= role->stages > stages;
        role->overlaps = role->stages > 1;
        if (!role->overlaps)
            continue;
        role->tail = find_tail(p->kernel, role);
        put_early_steps_first(p, role);
        fits &= role->stages <= MOST_OVERLAPPED_STAGES &&
                trip_instructions(p->kernel, role) <= MOST_SEAM_INSTRUCTIONS && double_variables(p, role);
    }
    fits &= !has_grown || stages_fit_code_cache(p->plan);
    if (!fits || !check_seams(p->arena, &(Diag){.arena = p->arena}, p->plan))
        p->plan->roles.at = drained;
}

bool plan_overlaps(const Plan *plan) {
    VEC_EACH (role, &plan->roles)
        if (role->overlaps)
            return true;
    return false;
}

bool plan_streams_work_tiles(const Plan *plan) {
    VEC_EACH (role, &plan->roles)
        if (role->stages > 1)
            return false;
    return pipelined_loop(plan->kernel)->once;
}
