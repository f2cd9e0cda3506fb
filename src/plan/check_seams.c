// Where work tiles overlap, no wait blocks for ever, and each task has its own work tile's variables and
// slots. This runs all roles over several work tiles. A seam depends on a ring's depth of trips on either
// side, so it tries every mix of loops that are too short to fill the pipeline, that just do, and that are
// longer than that.
#include "plan/planner.h"

enum { TILES = 4, MAILBOX_SLOTS = 2 };

typedef struct Walker {
    const Role *role;
    Instances steps;
    int next;
    int asked;        // work tiles
    int (*owners)[2]; // of each variable's registers: 1 + the work tile that set them before its loop
    int *waited;      // of each ring: the uses for which this role has waited
} Walker;

typedef struct Run {
    Diag *diag;
    const Plan *plan;
    int earlier_trips[TILES + 1];
    int uses;
    int *expected; // of each barrier: the signals in a phase
    int *arrived;  // of each barrier and use
    Walker *walkers;
} Run;

// Each ring has a full and an empty barrier. The turns follow them.
static int full_barrier(RingId ring) {
    return 2 * (int)ring;
}

static int empty_barrier(RingId ring) {
    return 2 * (int)ring + 1;
}

static int turn_barrier(const Plan *plan, int turn) {
    return 2 * plan->rings.count + turn;
}

static int signalled_barrier(const Plan *plan, const Step *step) {
    const Task *task = step_task(plan->kernel, step);
    if (task && task->kind == TASK_FETCH)
        return full_barrier(plan->ring_of_buffer[task->buffer]);
    if (step_signals(step))
        return step->kind == STEP_PUBLISH ? full_barrier(step->ring) : empty_barrier(step->ring);
    return step->kind == STEP_PASS_TURN ? turn_barrier(plan, step->turn) : NONE;
}

static int use_of(const Run *run, Instance instance) {
    return instance.trip == NONE ? instance.tile : run->earlier_trips[instance.tile] + instance.trip;
}

static bool has_completed(const Run *run, int barrier, int use) {
    return use < 0 || run->arrived[barrier * run->uses + use] == run->expected[barrier];
}

// The last role may be the one that steals, and posts each work tile to the others.
static bool has_work_tile(const Run *run, const Walker *walker, int tile) {
    const Walker *thief = &run->walkers[run->plan->roles.count - 1];
    if (walker != thief)
        return thief->asked > tile;
    for (const Walker *other = run->walkers; other < thief; other++)
        if (other->asked <= tile - MAILBOX_SLOTS)
            return false;
    return true;
}

static bool can_pass(const Run *run, const Walker *walker, Instance instance) {
    const Step *step = instance.step;
    int use = use_of(run, instance);
    if (!step)
        return has_work_tile(run, walker, instance.tile);
    if (step->kind == STEP_TAKE_TURN)
        return has_completed(run, turn_barrier(run->plan, step->turn),
                             use - is_first_turn(run->plan, step->turn));
    if (step->kind == STEP_AWAIT)
        return has_completed(run, full_barrier(step->ring), use);
    const RingBuffer *ring = step->kind == STEP_ACQUIRE ? &run->plan->rings.at[step->ring] : NULL;
    return !ring || has_completed(run, empty_barrier(ring->follows), use - acquire_lag(ring));
}

static int *owner_of(const Walker *walker, VariableId variable, int tile) {
    const Role *role = walker->role;
    return &walker->owners[variable][role->overlaps && role->doubled[variable] ? tile % 2 : 0];
}

static bool has_variable(const Kernel *kernel, const Walker *walker, VariableId index, int tile) {
    const Variable *variable = &kernel->variables.at[index];
    bool is_set_before = variable->init != NONE || kernel->tasks.at[variable->writer].region == BEFORE_LOOP;
    return !is_set_before || *owner_of(walker, index, tile) == tile + 1;
}

static bool waits_before_loop(const Role *role, RingId ring) {
    VEC_EACH (step, &role->regions[BEFORE_LOOP])
        if (step_waits(step) && step->ring == ring)
            return true;
    return false;
}

static bool has_slots(const Plan *plan, const Walker *walker, const Task *task, int tile) {
    for (RingId ring = 0; ring < plan->rings.count; ring++) {
        bool touches = task_writes(plan, task, ring);
        VEC_EACH (input, &task->buffers)
            touches |= plan->ring_of_buffer[input->from] == ring;
        if (touches && walker->waited[ring] <= tile && waits_before_loop(walker->role, ring))
            return false;
    }
    return true;
}

static bool run_task(const Run *run, const Walker *walker, const Task *task, int tile) {
    const Kernel *kernel = run->plan->kernel;
    if (task->region == BEFORE_LOOP && task->variable != NONE)
        *owner_of(walker, task->variable, tile) = tile + 1;
    bool is_own = task->variable == NONE || has_variable(kernel, walker, task->variable, tile);
    VEC_EACH (input, &task->variables)
        is_own &= has_variable(kernel, walker, input->from, tile);
    if (!is_own)
        return plan_fault(run->diag, walker->role, task->name, "uses another work tile's value");
    return has_slots(run->plan, walker, task, tile) ||
           plan_fault(run->diag, walker->role, task->name, "comes before its work tile's wait");
}

static bool take_step(const Run *run, Walker *walker, Instance instance) {
    if (!instance.step) {
        walker->asked++;
        return true;
    }
    if (step_waits(instance.step))
        walker->waited[instance.step->ring]++;
    int barrier = signalled_barrier(run->plan, instance.step);
    if (barrier != NONE)
        run->arrived[barrier * run->uses + use_of(run, instance)]++;
    const Task *task = step_task(run->plan->kernel, instance.step);
    return !task || run_task(run, walker, task, instance.tile);
}

static bool run_roles(const Run *run) {
    const Walker *end = run->walkers + run->plan->roles.count;
    for (bool moved = true; moved;) {
        moved = false;
        for (Walker *walker = run->walkers; walker < end; walker++) {
            while (walker->next < walker->steps.count &&
                   can_pass(run, walker, walker->steps.at[walker->next])) {
                if (!take_step(run, walker, walker->steps.at[walker->next++]))
                    return false;
                moved = true;
            }
        }
    }
    for (const Walker *walker = run->walkers; walker < end; walker++)
        if (walker->next < walker->steps.count)
            return plan_fault(run->diag, walker->role, "a seam", "can wait for ever");
    return true;
}

static bool check_run(Arena *arena, Diag *diag, const Plan *plan, const Ints *trip_counts) {
    Run run = {.diag = diag, .plan = plan, .walkers = NEW(arena, Walker, plan->roles.count)};
    for (int tile = 0; tile < TILES; tile++)
        run.earlier_trips[tile + 1] = run.earlier_trips[tile] + trip_counts->at[tile];
    run.uses = run.earlier_trips[TILES] + TILES;
    int barriers = turn_barrier(plan, plan->turns);
    run.expected = NEW(arena, int, barriers);
    run.arrived = NEW(arena, int, barriers *run.uses);
    for (int r = 0; r < plan->roles.count; r++) {
        const Role *role = &plan->roles.at[r];
        run.walkers[r] =
            (Walker){.role = role,
                     .steps = role_run(arena, role, trip_counts),
                     .owners = arena_alloc(arena, (size_t)plan->kernel->variables.count, sizeof(int[2])),
                     .waited = NEW(arena, int, plan->rings.count)};
        for (RegionId region = BEFORE_LOOP; region <= AFTER_LOOP; region++)
            VEC_EACH (step, &role->regions[region])
                if (signalled_barrier(plan, step) != NONE)
                    run.expected[signalled_barrier(plan, step)]++;
    }
    return run_roles(&run);
}

// What follows the old loop may read any accumulator, so no MMA is then in flight.
static bool check_flight(Diag *diag, const Role *role) {
    const Steps *body = &role->regions[IN_LOOP];
    VEC_EACH (wait, body) {
        VEC_EACH (mma, body) {
            if (wait->kind != STEP_RETIRE || mma->kind != STEP_RUN || mma->task != wait->task - 1)
                continue;
            if (mma->stage != wait->stage || (mma - body->at < role->tail && wait - body->at >= role->tail))
                return plan_fault(diag, role, "a seam", "ends a work tile with an MMA in flight");
        }
    }
    return true;
}

bool check_seams(Arena *arena, Diag *diag, const Plan *plan) {
    if (!plan_overlaps(plan))
        return true;
    int stages = 1;
    int depth = 1;
    VEC_EACH (role, &plan->roles) {
        if (role->overlaps && !check_flight(diag, role))
            return false;
        stages = (int)max_of(stages, role->stages);
    }
    VEC_EACH (ring, &plan->rings)
        depth = (int)max_of(depth, ring->depth);
    int lengths = stages + 1;
    Arena *scratch = arena_child(arena);
    bool sound = true;
    for (int mix = 0; sound && mix < lengths * lengths * lengths; mix++) {
        int counts[TILES] = {mix % lengths, mix / lengths % lengths, mix / lengths / lengths, mix % lengths};
        for (int tile = 0; tile < TILES; tile++)
            counts[tile] += counts[tile] == stages ? depth : 0;
        sound = check_run(scratch, diag, plan, &(Ints){counts, TILES, TILES});
        arena_free(scratch);
    }
    return sound;
}
