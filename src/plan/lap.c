// How far a role's steady loop is unrolled, and what a trip of it is then expected to issue.
#include "base/tunables.h"
#include "plan/planner.h"

// Instructions: to poll and branch; to signal; to fence; to find a slot that is not constant, and an operand
// in it; to loop.
enum { WAIT = 3, SIGNAL = 1, FENCE = 3, SLOT = 11, OPERAND = 3, LOOP = 4 };

// An MMA that follows another with no fence between them shares the descriptors of a common B.
static int shared_instructions(const Plan *plan, const Role *role, const Step *step) {
    const Kernel *kernel = plan->kernel;
    const Task *mma = &kernel->tasks.at[step->ref];
    if (mma->kind != TASK_MMA || role->fences[step->ref].mma)
        return 0;
    const Product *own = &kernel->products.at[node_at(kernel, mma->node)->ref];
    const Product *last = &kernel->products.at[node_at(kernel, kernel->tasks.at[step[-1].ref].node)->ref];
    Operand b = own->steps.at[0].b, other = last->steps.at[0].b;
    return b.buffer == other.buffer && b.row == other.row && b.col == other.col ? own->steps.count + 2 : 0;
}

static int count_instructions(const Plan *plan, const Role *role, int lap) {
    int count = 0, computes = 0;
    VEC_EACH (step, &role->regions[kernel_body(plan->kernel)]) {
        if (step->kind == STEP_RUN) {
            count += plan->kernel->tasks.at[step->ref].instructions - shared_instructions(plan, role, step);
            VEC_EACH (input, &plan->kernel->tasks.at[step->ref].buffers) {
                const Channel *channel = &plan->channels.at[plan->channel_of_buffer[input->from]];
                count += channel->region == kernel_body(plan->kernel) && lap % channel->depth ? OPERAND : 0;
            }
            computes |= !task_multiplies(&plan->kernel->tasks.at[step->ref]);
        } else if (step_waits(step)) {
            count += WAIT + (lap % plan->channels.at[step->ref].depth ? SLOT : 0);
        } else {
            count += step->kind == STEP_PUBLISH ? FENCE + SIGNAL : SIGNAL;
        }
    }
    return count + (computes ? 2 * LOOP : (int)ceil_div(LOOP, lap));
}

// In a lap of all its rings, every slot's address is a constant.
void choose_lap(const Plan *plan, Role *role) {
    role->lap = 1;
    for (int lap = 1; plan->kernel->target && role->group != LOADER && lap <= MOST_UNROLLED_ITERATIONS;
         lap++) {
        bool whole = lap * count_instructions(plan, role, lap) <= MOST_UNROLLED_INSTRUCTIONS;
        VEC_EACH (step, &role->regions[kernel_body(plan->kernel)])
            if (step_waits(step))
                whole &= lap % plan->channels.at[step->ref].depth == 0;
        if (whole) {
            role->lap = lap;
            break;
        }
    }
    role->instructions = count_instructions(plan, role, role->lap);
}
