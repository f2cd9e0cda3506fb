// Which counts of earlier work tiles and trips each role keeps. A ring's slot and phase follow from the count
// of its region.
//
// Needs: the roles' steps, the rings' final depths, and the way of the work tiles.
// Leaves: Role.counts.
#include "plan/planner.h"

static bool is_rotating_accumulator(const Plan *plan, BufferId buffer) {
    const Allocation *allocation = buffer_allocation(plan->kernel, buffer);
    return allocation && allocation->outer_buffer != NONE &&
           plan->rings.at[plan_column_owner(plan, allocation)].depth > 1;
}

// The slot of such an accumulator changes with each entry into its loop. A role may use it and never wait for
// it.
static bool uses_rotating_accumulator(const Plan *plan, const Role *role) {
    for (TaskId t = 0; t < plan->kernel->tasks.count; t++) {
        const Task *task = &plan->kernel->tasks.at[t];
        if (!role->reads[t])
            continue;
        if (is_rotating_accumulator(plan, task->buffer))
            return true;
        VEC_EACH (input, &task->buffers)
            if (is_rotating_accumulator(plan, input->from))
                return true;
    }
    return false;
}

void choose_counters(const Plan *plan, Role *role) {
    const Kernel *kernel = plan->kernel;
    int body = body_counter(kernel);
    for (RegionId region = 0; region < kernel->program->regions.count; region++)
        VEC_EACH (step, &role->regions[region])
            if (step_waits(step))
                role->counts[counter_of(kernel, plan->rings.at[step->ring].region)] = true;
    role->counts[body] |= role->group == issuer_group(kernel);
    VEC_EACH (step, &role->regions[kernel_body(kernel)]) // the loop without masks is told its count
        role->counts[body] |= step->kind == STEP_RUN && has_early_test(&kernel->tasks.at[step->task]);
    role->counts[counter_of(kernel, pipelined_loop(kernel)->before)] |= uses_rotating_accumulator(plan, role);
    role->counts[0] |= kernel->teams > 1 && role->group != LOADER;
    role->counts[0] |= plan->launch.work.tiles == TILES_STEAL;
}
