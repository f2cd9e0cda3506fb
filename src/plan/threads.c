// Gives each role its threads and registers. setmaxnreg works on whole warp groups, so where registers move,
// the single-warp roles share one warp group whose other warps do nothing.
//
// Needs: the roles.
// Leaves: their threads and registers, and the block's size.
#include "plan/planner.h"

// The chain's kernel has moved the registers already, and the loader's warp also keeps its queue.
static void place_in_chain(Plan *plan, int block_groups) {
    int threads = 0;
    VEC_EACH (role, &plan->roles) {
        role->threads = role->single_warp ? WARP_THREADS : GROUP_THREADS;
        role->first_thread = threads;
        if (role->single_warp)
            role->first_thread = block_groups * GROUP_THREADS + (role->group == LOADER ? 0 : WARP_THREADS);
        threads += role->threads;
    }
    plan->launch.threads = (block_groups + 1) * GROUP_THREADS;
}

void assign_threads(Planner *p) {
    Plan *plan = p->plan;
    if (p->choice->block_groups) {
        place_in_chain(plan, p->choice->block_groups);
        return;
    }
    int groups = 0;
    VEC_EACH (role, &plan->roles)
        groups += !role->single_warp;
    RegisterSplit split = {0};
    if (p->kernel->target && groups) {
        split = kernel_registers(p->kernel, groups);
        // Beside MMAs, the reads of transposed and padded operands have too many addresses to keep.
        // Blocks that share an SM replay slower with it on Hopper.
        bool may_hoist = !program_has_mma(p->kernel->program) && p->kernel->target->blocks == 1;
        plan->hoists_indices = may_hoist && has_registers_to_spare(p, groups);
    }
    bool moves_registers = groups < plan->roles.count && split.loader;
    int width = (groups + 1) * GROUP_THREADS <= BLOCK_THREADS ? GROUP_THREADS : WARP_THREADS;
    VEC_EACH (role, &plan->roles) {
        role->first_thread = plan->launch.threads;
        role->threads = role->single_warp ? WARP_THREADS : width;
        if (moves_registers)
            role->regs = role->single_warp ? split.loader : split.compute;
        plan->launch.threads += role->threads;
    }
    if (!moves_registers)
        return;
    plan->launch.threads = (groups + 1) * GROUP_THREADS;
    plan->regs_at_launch = split.at_launch;
    assign_registers(p, groups, split.at_launch * (groups + 1));
}
