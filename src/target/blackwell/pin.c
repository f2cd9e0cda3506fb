// Keeps a group's signals where the schedule put them. Nothing in a basic block depends on a signal, so ptxas
// sinks it below the arithmetic that follows, and the role that waits for it starts late. So a basic block is
// made to end between the two.
//
// Needs: peeled blocks, with their implied waits marked.
// Leaves: Step.begins_block.
#include "target/blackwell/blackwell.h"

// The loader runs several trips ahead, so a late release costs it nothing.
static bool is_urgent_signal(const Plan *plan, const Step *step) {
    if (step->kind != STEP_RELEASE)
        return step->kind == STEP_PUBLISH;
    VEC_EACH (task, &plan->kernel->tasks)
        if (task->kind == TASK_FETCH && task_writes(plan, task, step->ring))
            return false;
    return true;
}

static void pin_block(const Plan *plan, Block *block) {
    bool has_signal = false; // in the current basic block
    VEC_EACH (step, &block->steps) {
        step->begins_block = has_signal && step_is_arithmetic(plan->kernel, step);
        // A wait ends a basic block by itself.
        if (step->begins_block || (step_waits(step) && !step->implied))
            has_signal = false;
        has_signal |= is_urgent_signal(plan, step);
    }
}

void blackwell_pin_signals(Planner *p) {
    VEC_EACH (role, &p->plan->roles)
        VEC_EACH (block, &role->blocks)
            if (block->kind != BLOCK_GUARDED)
                pin_block(p->plan, block);
}
