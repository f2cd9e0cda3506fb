// Keeps arithmetic between the issue of a wgmma and its wait, where the schedule put it. ptxas reorders
// freely inside a basic block, so one is made to end on either side of the arithmetic.
//
// Needs: peeled blocks, with their implied waits marked.
// Leaves: Step.begins_block.
#include "target/hopper/hopper.h"

static void split_block(const Kernel *kernel, Block *block) {
    bool has_arithmetic = false; // in the current basic block
    bool has_mma = false;        // since the last arithmetic
    VEC_EACH (step, &block->steps) {
        const Task *task = step_task(kernel, step);
        bool waits_for_mma = step->kind == STEP_RETIRE && step->pending != NONE;
        bool computes = step_is_arithmetic(kernel, step);
        bool multiplies = task && task->kind == TASK_MMA;
        step->begins_block = (has_arithmetic && (waits_for_mma || multiplies)) || (has_mma && computes);
        // A wait ends a basic block by itself.
        if (waits_for_mma || (step_waits(step) && !step->implied)) {
            has_arithmetic = false;
            has_mma = false;
        } else if (computes) {
            has_arithmetic = true;
            has_mma = false;
        } else if (multiplies) {
            has_arithmetic = false;
            has_mma = true;
        }
    }
}

void hopper_split_blocks(Planner *p) {
    VEC_EACH (role, &p->plan->roles)
        VEC_EACH (block, &role->blocks)
            if (block->kind != BLOCK_GUARDED)
                split_block(p->kernel, block);
}
