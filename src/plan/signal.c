// Decides how each signal is given: which fences come just before it, and whose barrier it reaches.
//
// Needs: peeled blocks.
// Leaves: those members of each publish and release, and each task's Fences.
#include "plan/planner.h"

static bool tma_may_fill(const Kernel *kernel, BufferId buffer) {
    VEC_EACH (transfer, &kernel->transfers)
        if (transfer->buffer == buffer && fills_by_engine(transfer))
            return true;
    return false;
}

// What a role's threads load from a ring's slot themselves, apart from what its MMAs read.
typedef struct Loads {
    bool any, from_tma;
} Loads;

static Loads loads_of(const Plan *plan, const Role *role, RingId ring) {
    Loads loads = {0};
    for (TaskId t = 0; t < plan->kernel->tasks.count; t++) {
        const Task *task = &plan->kernel->tasks.at[t];
        if (!role->reads[t] || task_multiplies(task) || task->kind == TASK_WAIT)
            continue;
        VEC_EACH (input, &task->buffers) {
            if (plan->ring_of_buffer[input->from] == ring) {
                loads.any = true;
                loads.from_tma |= tma_may_fill(plan->kernel, input->from);
            }
        }
    }
    return loads;
}

bool only_multiplies(const Plan *plan, const Role *role, RingId ring) {
    return plan->rings.at[ring].buffer != NONE && !loads_of(plan, role, ring).any;
}

static bool feeds_mma(const Plan *plan, RingId ring) {
    for (BufferId b = 0; b < plan->kernel->buffers.count; b++)
        if (plan->ring_of_buffer[b] == ring && plan->kernel->buffers.at[b].feeds_mma)
            return true;
    return false;
}

// Threads' stores must reach an MMA, and their loads must end before TMA writes the slot again.
static bool crosses_proxies(const Plan *plan, const Role *role, const Step *signal) {
    if (signal->kind == STEP_PUBLISH)
        return feeds_mma(plan, signal->ring);
    return loads_of(plan, role, signal->ring).from_tma;
}

// One lane signals for its warp, so the others must have finished.
static bool needs_join(const Plan *plan, const Role *role, const Step *signal) {
    if (ring_allocation(plan, signal->ring))
        return false; // a ring in tensor memory joins them in every signal
    if (signal->kind == STEP_PUBLISH)
        return plan->kernel->target; // the lane that signals wrote the token
    return !only_multiplies(plan, role, signal->ring);
}

static Destination destination_of(const Plan *plan, const Step *signal) {
    const RingBuffer *ring = &plan->rings.at[signal->ring];
    if (signal->commits && plan->kernel->paired)
        return TO_CLUSTER;
    if (signal->kind == STEP_PUBLISH)
        return published_to(ring);
    return ring->multicast ? TO_CLUSTER : ring->released_to;
}

static bool only_synchronises(const Step *step) {
    if (step->kind == STEP_RETIRE)
        return step->pending == NONE && !step->settles;
    return step_waits(step) || step_signals(step);
}

// Signals with no work between them share a fence and a join. Under guards, only those of one stage do.
static void prepare_signals(const Plan *plan, const Role *role, Steps *steps, bool guarded) {
    bool fenced = false, joined = false;
    VEC_EACH (step, steps) {
        if (!only_synchronises(step) || (guarded && step > steps->at && step[-1].stage != step->stage))
            fenced = joined = false;
        if (step->kind != STEP_PUBLISH && step->kind != STEP_RELEASE)
            continue;
        step->commits = role->group == issuer_group(plan->kernel) &&
                        (step->kind == STEP_PUBLISH || only_multiplies(plan, role, step->ring));
        step->destination = destination_of(plan, step);
        if (step->commits)
            continue;
        step->fences = !fenced && crosses_proxies(plan, role, step);
        step->joins = step->fences || (!joined && needs_join(plan, role, step));
        fenced |= step->fences;
        joined |= step->joins;
    }
}

// An MMA that goes on accumulating needs no fence straight after another. After a wait, ptxas wants one.
static bool continues_mma(const Kernel *kernel, const Steps *steps, const Step *mma) {
    if (!kernel->tasks.at[mma->task].accumulates || mma == steps->at)
        return false;
    const Step *before = mma - 1;
    return before->kind == STEP_RUN && kernel->tasks.at[before->task].kind == TASK_MMA &&
           before->stage == mma->stage;
}

static Fences fences_of(const Plan *plan, const Steps *steps, const Step *step) {
    const Kernel *kernel = plan->kernel;
    const Task *task = &kernel->tasks.at[step->task];
    Fences fences = {0};
    if (task->kind == TASK_MMA)
        fences.mma = !continues_mma(kernel, steps, step);
    VEC_EACH (input, &task->buffers)
        fences.proxy |= task_multiplies(task) && is_copied_ahead(kernel, input->from);
    if (task->kind == TASK_FETCH && !copies_ahead(task_transfer(kernel, task))) {
        fences.proxy =
            kernel->buffers.at[task->buffer].feeds_mma || fills_by_engine(task_transfer(kernel, task));
        fences.cluster = plan->rings.at[plan->ring_of_buffer[task->buffer]].joining == JOINS_DIRECTLY;
    }
    if (task->kind == TASK_STORE) {
        const Transfer *transfer = task_transfer(kernel, task);
        fences.earlier = transfer->repeats && transfer->tma;
        fences.global = fences.earlier && transfer->threads;
        fences.lands = transfer->lands;
    }
    return fences;
}

static void fence_tasks(const Plan *plan, Role *role, const Steps *steps) {
    VEC_EACH (step, steps)
        if (step->kind == STEP_RUN)
            role->fences[step->task] = fences_of(plan, steps, step);
}

void decide_signals(Planner *p) {
    Plan *plan = p->plan;
    VEC_EACH (role, &plan->roles) {
        role->fences = NEW(p->arena, Fences, p->kernel->tasks.count);
        for (int region = 0; region < MAX_REGIONS; region++) {
            prepare_signals(plan, role, &role->regions[region], false);
            fence_tasks(plan, role, &role->regions[region]);
        }
        VEC_EACH (block, &role->blocks)
            prepare_signals(plan, role, &block->steps, block->kind == BLOCK_GUARDED);
    }
}
