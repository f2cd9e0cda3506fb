// Chooses how far each role's steady loop is unrolled, and estimates the instructions that a trip then
// issues.
//
// Needs: the roles' steps, the rings' final depths, and the groups that share their code.
// Leaves: each role's `unroll`, `exits_early` and `instructions`; and Plan.rolls_tasks.
#include "base/tunables.h"
#include "plan/planner.h"

#include <math.h>

// Instructions: to poll and branch; to signal; to fence; to find a slot that is not constant, and an operand
// in it; to loop.
enum { WAIT = 3, SIGNAL = 1, FENCE = 3, SLOT = 11, OPERAND = 3, LOOP = 4 };

// An MMA that follows another with no fence between them shares the descriptors of a common B.
static int shared_instructions(const Plan *plan, const Role *role, const Step *step) {
    const Kernel *kernel = plan->kernel;
    const Task *mma = &kernel->tasks.at[step->task];
    if (mma->kind != TASK_MMA || role->fences[step->task].mma)
        return 0;
    const Product *own = &kernel->products.at[node_at(kernel, mma->node)->product];
    const Product *last =
        &kernel->products.at[node_at(kernel, kernel->tasks.at[step[-1].task].node)->product];
    Operand b = own->steps.at[0].b;
    Operand other = last->steps.at[0].b;
    return b.buffer == other.buffer && b.row == other.row && b.col == other.col ? own->steps.count + 2 : 0;
}

static int count_instructions(const Plan *plan, const Role *role, int unroll) {
    int count = 0;
    VEC_EACH (step, &role->regions[kernel_body(plan->kernel)]) {
        if (step->kind == STEP_RUN) {
            count += plan->kernel->tasks.at[step->task].instructions - shared_instructions(plan, role, step);
            VEC_EACH (input, &plan->kernel->tasks.at[step->task].buffers) {
                const RingBuffer *ring = &plan->rings.at[plan->ring_of_buffer[input->from]];
                count += ring->region == kernel_body(plan->kernel) && unroll % ring->depth ? OPERAND : 0;
            }
        } else if (step_waits(step)) {
            count += WAIT + (unroll % plan->rings.at[step->ring].depth ? SLOT : 0);
        } else {
            count += step->kind == STEP_PUBLISH ? FENCE + SIGNAL : SIGNAL;
        }
    }
    return count + (role->exits_early ? 2 * LOOP : (int)ceil_div(LOOP, unroll));
}

// ptxas starts its reads of tensor memory as early as it can. In an unrolled loop they then crowd out a tile
// that is carried in registers.
static bool is_crowded(const Kernel *kernel, const Role *role) {
    VEC_EACH (step, &role->regions[kernel_body(kernel)]) {
        const Task *task = step_task(kernel, step);
        const Variable *result =
            task && task->variable != NONE ? &kernel->variables.at[task->variable] : NULL;
        if (kernel->has_issuer && result && result->loop != NONE && result->regs >= MOST_COPIED_REGS)
            return true;
    }
    return false;
}

// In an unrolled loop ptxas renames the versions of a tile, and needs as many registers again to put them
// back.
static bool rotates_tiles(const Kernel *kernel, const Role *role) {
    int regs = 0;
    VEC_EACH (step, &role->regions[kernel_body(kernel)])
        if (step->kind == STEP_ROTATE)
            regs += role->versions[step->variable] * kernel->variables.at[step->variable].regs;
    return regs >= MOST_COPIED_REGS;
}

// The least factor that is a multiple of every ring's depth, so that each slot's address is a constant; or 1.
static int wanted_factor(const Plan *plan, const Role *role) {
    if (!plan->kernel->target || role->group == LOADER || is_crowded(plan->kernel, role) ||
        rotates_tiles(plan->kernel, role))
        return 1;
    for (int unroll = 1; unroll <= MOST_UNROLLED_ITERATIONS; unroll++) {
        bool whole = true;
        VEC_EACH (step, &role->regions[kernel_body(plan->kernel)])
            if (step_waits(step))
                whole &= unroll % plan->rings.at[step->ring].depth == 0;
        if (whole)
            return unroll;
    }
    return 1;
}

static void set_factor(const Plan *plan, Role *role, int unroll) {
    role->unroll = unroll;
    role->instructions = count_instructions(plan, role, unroll);
}

static int64_t loop_bytes(const Plan *plan, const Role *role) {
    int64_t instructions = role->instructions;
    VEC_EACH (step, &role->regions[kernel_body(plan->kernel)]) {
        const Task *task = step_task(plan->kernel, step);
        if (task && task->passes > 1 && plan->rolls_tasks)
            instructions -= task->instructions - task->instructions / task->passes;
    }
    return role->unroll * instructions * INSTRUCTION_BYTES;
}

int64_t plan_loop_bytes(const Plan *plan) {
    int64_t bytes = 0;
    for (int r = plan->mirrored - 1; r < plan->roles.count; r++)
        bytes += loop_bytes(plan, &plan->roles.at[r]);
    return bytes;
}

// The two overlap in part. This form follows the times of such loops on an H100.
double with_code_fetched(const Plan *plan, double cycles) {
    const Target *target = plan->kernel->target;
    int64_t bytes = plan_loop_bytes(plan);
    return bytes > code_cache_bytes(target) ? hypot(cycles, (double)bytes / target->code_load_rate) : cycles;
}

// Of the loops that are unrolled; 0 if none is.
static int64_t largest_unrolled(const Plan *plan) {
    int64_t largest = 0;
    VEC_EACH (role, &plan->roles)
        if (role->unroll > 1)
            largest = max_of(largest, loop_bytes(plan, role));
    return largest;
}

static bool crowds_cache(const Plan *plan, int percent) {
    return plan_loop_bytes(plan) * 100 > code_cache_bytes(plan->kernel->target) * percent;
}

// All roles share one instruction cache, so the largest loops are rolled up again until the rest fit.
// So are long tasks, if that is needed and is enough.
void choose_unroll_factors(Plan *plan) {
    VEC_EACH (role, &plan->roles) {
        VEC_EACH (step, &role->regions[kernel_body(plan->kernel)])
            role->exits_early |=
                step->kind == STEP_RUN && !task_multiplies(&plan->kernel->tasks.at[step->task]);
        set_factor(plan, role, wanted_factor(plan, role));
    }
    for (int64_t largest = largest_unrolled(plan); largest && crowds_cache(plan, MOST_UNROLLED_PERCENT);
         largest = largest_unrolled(plan))
        VEC_EACH (role, &plan->roles)
            if (loop_bytes(plan, role) == largest)
                set_factor(plan, role, 1);
    if (!plan->kernel->target || !crowds_cache(plan, MOST_UNROLLED_TASKS_PERCENT))
        return;
    plan->rolls_tasks = true;
    if (crowds_cache(plan, MOST_UNROLLED_TASKS_PERCENT)) // they would only take more instructions
        plan->rolls_tasks = false;
}

// The parts of one pass through the unrolled loop are loaded together, so they share one latency.
int joining_unroll_factor(const Program *program, LoopId loop) {
    int64_t regs = 0;
    VEC_EACH (load, &program->values) {
        if (load->opcode != IR_LOAD || region_loop(program, load->region) != loop)
            continue;
        regs += round_up(load->rows, FRAGMENT_ROWS) * round_up(load->cols, 4) / GROUP_THREADS;
    }
    return (int)min_of(max_of(MOST_JOINED_REGS / max_of(regs, 1), 1), program->runs);
}
