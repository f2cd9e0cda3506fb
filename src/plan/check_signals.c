// Each signal comes after the fences and the joins that its accesses need, and reaches the blocks that wait
// for it. This walks one role's steps as they are emitted, and tracks what its threads have left unsettled.
#include "plan/planner.h"

// One lane signals for its whole warp. This is what the other lanes' accesses still need before it may: a
// __syncwarp, or a proxy fence as well.
typedef enum Unsettled { SETTLED, UNJOINED, UNFENCED } Unsettled;

typedef struct Walk {
    Diag *diag;
    const Plan *plan;
    const Role *role;
    Unsettled *reads, *writes; // of each ring: the accesses that a release, or a publish, must cover
    bool computed;             // threads have written registers since the last MMA's fence
} Walk;

static bool is_filled_by_tma(const Kernel *kernel, BufferId buffer) {
    VEC_EACH (task, &kernel->tasks)
        if (task->kind == TASK_FETCH && task->buffer == buffer &&
            fills_by_engine(task_transfer(kernel, task)))
            return true;
    return false;
}

// A ring in tensor memory has its fences and its join in every signal.
static void touch(const Walk *walk, Unsettled *accesses, RingId ring, bool crosses_proxies) {
    if (!ring_allocation(walk->plan, ring))
        accesses[ring] = (Unsettled)max_of(accesses[ring], crosses_proxies ? UNFENCED : UNJOINED);
}

static Unsettled after_signal(Unsettled state, const Step *signal) {
    if (signal->fences && state == UNFENCED)
        state = UNJOINED;
    return signal->joins && state == UNJOINED ? SETTLED : state;
}

// The loader's threads fill the slot where TMA cannot, and then signal in its place.
static bool check_fetch(const Walk *walk, const Task *task, Fences fences) {
    const Plan *plan = walk->plan;
    const Kernel *kernel = plan->kernel;
    if (copies_ahead(task_transfer(kernel, task))) // its readers fence
        return true;
    bool crosses_proxies =
        kernel->buffers.at[task->buffer].feeds_mma || fills_by_engine(task_transfer(kernel, task));
    if (crosses_proxies && !fences.proxy)
        return plan_fault(walk->diag, walk->role, task->name,
                          "lacks the proxy fence after its threads' copy");
    if (plan->rings.at[plan->ring_of_buffer[task->buffer]].joining == JOINS_DIRECTLY && !fences.cluster)
        return plan_fault(walk->diag, walk->role, task->name, "lacks the cluster's fence before its signal");
    return true;
}

// Of two trips' stores to one place the later must win, whether TMA or threads make each.
static bool check_store(const Walk *walk, const Task *task, Fences fences) {
    const Transfer *transfer = task_transfer(walk->plan->kernel, task);
    VEC_EACH (input, &task->buffers) {
        const RingBuffer *ring = &walk->plan->rings.at[walk->plan->ring_of_buffer[input->from]];
        if (ints_find(&transfer->fetches, input->from) != NONE &&
            walk->plan->kernel->buffers.at[input->from].serial && (!fences.lands || ring->depth > 1))
            return plan_fault(walk->diag, walk->role, task->name, "may land after the next trip's fetch");
    }
    if (!transfer->repeats || !transfer->tma)
        return true;
    if (!fences.earlier)
        return plan_fault(walk->diag, walk->role, task->name, "lacks the wait for an earlier trip's store");
    if (transfer->threads && !fences.global)
        return plan_fault(walk->diag, walk->role, task->name,
                          "lacks the proxy fence after its threads' store");
    return true;
}

static bool run_task(Walk *walk, TaskId t) {
    const Plan *plan = walk->plan;
    const Kernel *kernel = plan->kernel;
    const Task *task = &kernel->tasks.at[t];
    Fences fences = walk->role->fences[t];
    VEC_EACH (input, &task->buffers)
        if (task_multiplies(task) && is_copied_ahead(kernel, input->from) && !fences.proxy)
            return plan_fault(walk->diag, walk->role, task->name,
                              "lacks the proxy fence after the loader's copies");
    if (task->kind == TASK_MMA) {
        walk->computed &= !fences.mma;
        return fences.mma || (task->accumulates && !walk->computed) ||
               plan_fault(walk->diag, walk->role, task->name, "lacks the fence before its MMA");
    }
    if (task->kind == TASK_FETCH)
        return check_fetch(walk, task, fences);
    if (task->kind == TASK_STORE && !check_store(walk, task, fences))
        return false;
    if (task->kind == TASK_TMEM_MMA)
        return true;
    walk->computed = true;
    VEC_EACH (input, &task->buffers)
        touch(walk, walk->reads, plan->ring_of_buffer[input->from], is_filled_by_tma(kernel, input->from));
    if (task->buffer != NONE)
        touch(walk, walk->writes, plan->ring_of_buffer[task->buffer],
              kernel->buffers.at[task->buffer].feeds_mma);
    return true;
}

// A pair's one issuer hears both blocks, and its commits reach both.
static bool reaches_its_waiters(const Walk *walk, const Step *signal) {
    const Plan *plan = walk->plan;
    if (plan->kernel->paired && signal->commits)
        return signal->destination == TO_CLUSTER;
    const RingBuffer *ring = &plan->rings.at[signal->ring];
    if (signal->kind == STEP_PUBLISH)
        return signal->destination == published_to(ring);
    return signal->destination == (ring->multicast ? TO_CLUSTER : ring->released_to);
}

static bool give_signal(const Walk *walk, const Step *signal) {
    const char *name = walk->plan->rings.at[signal->ring].name;
    for (int c = 0; c < walk->plan->rings.count; c++) {
        walk->reads[c] = after_signal(walk->reads[c], signal);
        walk->writes[c] = after_signal(walk->writes[c], signal);
    }
    Unsettled left = (signal->kind == STEP_PUBLISH ? walk->writes : walk->reads)[signal->ring];
    if (left == UNFENCED)
        return plan_fault(walk->diag, walk->role, name,
                          "is signalled with no proxy fence after the threads' accesses");
    if (left == UNJOINED)
        return plan_fault(walk->diag, walk->role, name, "is signalled before the warp's lanes have joined");
    if (signal->commits != (walk->role->group == issuer_group(walk->plan->kernel)))
        return plan_fault(walk->diag, walk->role, name,
                          "must be signalled by a commit if, and only if, an issuer signals it");
    return reaches_its_waiters(walk, signal) ||
           plan_fault(walk->diag, walk->role, name, "is signalled to other blocks than wait for it");
}

static bool take_step(Walk *walk, const Step *step) {
    if (step->kind == STEP_RUN)
        return run_task(walk, step->task);
    if (step_signals(step))
        return give_signal(walk, step);
    walk->computed |= step->kind == STEP_RECEIVE;
    if (step->kind == STEP_RECEIVE)
        touch(walk, walk->reads, step->ring, false);
    // The lane that signals a token has written it.
    if (step->kind == STEP_SEND && walk->plan->kernel->target)
        touch(walk, walk->writes, step->ring, false);
    return true;
}

static bool check_trips(Arena *arena, Diag *diag, const Plan *plan, const Role *role, int trips) {
    Walk walk = {diag, plan, role, .computed = true};
    walk.reads = NEW(arena, Unsettled, plan->rings.count);
    walk.writes = NEW(arena, Unsettled, plan->rings.count);
    RegionId body = kernel_body(plan->kernel);
    Instances instances = role_trace(arena, role, trips);
    bool sound = true;
    for (int region = 0; region < body; region++)
        VEC_EACH (step, &role->regions[region])
            sound = sound && take_step(&walk, step);
    VEC_EACH (instance, &instances)
        sound = sound && take_step(&walk, instance->step);
    for (int region = body + 1; region < plan->kernel->program->regions.count; region++)
        VEC_EACH (step, &role->regions[region])
            sound = sound && take_step(&walk, step);
    return sound;
}

bool check_signals(Arena *arena, Diag *diag, const Plan *plan, const Role *role) {
    Arena *scratch = arena_child(arena);
    bool sound = true;
    for (int trips = 0; sound && trips <= role->stages + 1; trips++)
        sound = check_trips(scratch, diag, plan, role, trips);
    arena_free(scratch);
    return sound;
}
