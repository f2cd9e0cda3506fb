// Keeps waits, signals and MMAs where the schedule put them. ptxas reorders freely inside a basic block,
// where it sinks a signal below the arithmetic that follows. It also sinks arithmetic to the block that uses
// its result, past a wait or an MMA. Nothing moves across tw::keep_order, so one stands between arithmetic
// and each of these.
//
// Needs: peeled blocks, with their implied waits marked.
// Leaves: Step.pinned.
#include "plan/planner.h"

static bool is_awaited(const Plan *plan, const Step *step) {
    if (step->kind == STEP_RETIRE)
        return step->pending != NONE;
    return step->kind == STEP_TAKE_TURN ||
           (step_waits(step) && !step->implied && !step_may_drift(plan, step));
}

static bool is_urgent(const Plan *plan, const Step *step) {
    return step->kind == STEP_PASS_TURN || (step_signals(step) && !step_may_drift(plan, step));
}

// A wait for a ring is a loop, which ends a basic block by itself.
static bool holds_signals_up(const Step *step) {
    return step_waits(step) && !step->implied;
}

static bool reads_result(const Kernel *kernel, const Step *step, const Step *retire) {
    VEC_EACH (input, &step_task(kernel, step)->variables)
        if (retire && input->from == kernel->tasks.at[retire->task - 1].variable)
            return true;
    return false;
}

static void pin_block(const Plan *plan, Block *block) {
    bool has_arithmetic = false; // since the last pin
    bool has_event = false;      // a signal or an MMA that arithmetic could still pass
    const Step *retire = NULL;   // a wait since then, which holds back whatever reads its MMA's result
    VEC_EACH (step, &block->steps) {
        bool computes = step_is_arithmetic(plan->kernel, step);
        bool multiplies = step->kind == STEP_RUN && task_multiplies(step_task(plan->kernel, step));
        if (computes)
            step->pinned = has_event && !reads_result(plan->kernel, step, retire);
        else
            step->pinned =
                has_arithmetic && (multiplies || is_awaited(plan, step) || step->kind == STEP_PASS_TURN);
        if (step->pinned)
            has_arithmetic = false;
        if (step->pinned || computes || holds_signals_up(step))
            has_event = false;
        has_arithmetic |= computes;
        if (step->kind == STEP_RETIRE && step->pending != NONE)
            retire = step;
        if (multiplies || is_urgent(plan, step) || step->kind == STEP_TAKE_TURN) {
            has_event = true;
            retire = NULL;
        }
    }
}

void pin_steps(Planner *p) {
    VEC_EACH (role, &p->plan->roles)
        VEC_EACH (block, &role->blocks)
            if (p->kernel->target && block->kind != BLOCK_GUARDED)
                pin_block(p->plan, block);
}
