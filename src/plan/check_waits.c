// The waits that are left out are implied by others. This runs the roles' peeled loops as they are emitted,
// over several work tiles, and tracks which signals each role has heard of. It must have heard of every
// publish of a value before it reads it, and of every release of a slot before it writes there again. A ring
// remembers no more than `depth` trips, and the steady block repeats, so longer runs show nothing new.
#include "plan/planner.h"

typedef enum Side { SIDE_FULL, SIDE_EMPTY, SIDES } Side;

// Sets of signals, a bit for each.
typedef uint64_t *Signals;

// One phase of one barrier.
typedef struct Phase {
    int arrivals;
    bool is_awaited;
    Signals own;   // that complete it
    Signals heard; // by a role that waits for it
} Phase;

typedef struct Runner {
    const Role *role;
    Instances steps; // whose `trip` counts on from one work tile to the next
    Ints entered;    // for each of those, the trips before its work tile
    int next;
    // A warp's own order says nothing of the role's other warps. But a barrier counts them all, so whoever
    // waits for it learns what the role has `given`.
    Signals heard, given;
} Runner;

typedef struct Replay {
    Arena *arena;
    Diag *diag;
    const Plan *plan;
    int uses, words, signals;
    int (*expected)[SIDES]; // of each ring: the signals in a phase
    Phase *phases;
    Runner *runners;
} Replay;

static void unite(const Replay *r, Signals into, const uint64_t *other) {
    for (int i = 0; i < r->words; i++)
        into[i] |= other[i];
}

static bool contains(const Replay *r, const uint64_t *set, const uint64_t *subtile) {
    for (int i = 0; i < r->words; i++)
        if (subtile[i] & ~set[i])
            return false;
    return true;
}

static void insert(Signals set, int signal) {
    set[signal / 64] |= UINT64_C(1) << signal % 64;
}

// No wait for tensor memory, or outside the loop, may be left out, and none of them is relied on.
static bool is_tracked(const Plan *plan, RingId ring) {
    return ring != NONE && plan->rings.at[ring].region == kernel_body(plan->kernel) &&
           !ring_allocation(plan, ring);
}

static RingId written_ring(const Plan *plan, const Task *task) {
    return task && task->buffer != NONE ? plan->ring_of_buffer[task->buffer] : NONE;
}

// The ring that a step signals, or NONE.
static RingId signalled(const Plan *plan, const Step *step, Side *side) {
    const Task *task = step_task(plan->kernel, step);
    *side = step->kind == STEP_RELEASE ? SIDE_EMPTY : SIDE_FULL;
    if (task && task->kind == TASK_FETCH)
        return written_ring(plan, task);
    return step_signals(step) ? step->ring : NONE;
}

// What must be complete before a use is read, or on the empty side written. NULL if nothing must.
static Phase *phase_before(const Replay *r, RingId ring, Side side, int use) {
    if (!is_tracked(r->plan, ring))
        return NULL;
    use -= side == SIDE_EMPTY ? r->plan->rings.at[ring].depth : 0;
    return use < 0 ? NULL : &r->phases[(ring * SIDES + side) * r->uses + use];
}

static bool require(const Replay *r, const Runner *runner, RingId ring, Side side, int use) {
    const Phase *phase = phase_before(r, ring, side, use);
    if (!phase || (phase->arrivals == r->expected[ring][side] && contains(r, runner->heard, phase->own)))
        return true;
    return plan_fault(r->diag, runner->role, r->plan->rings.at[ring].name,
                      "has a wait left out that no other implies");
}

static bool check_task(const Replay *r, const Runner *runner, const Task *task, int use) {
    VEC_EACH (input, &task->buffers) {
        bool exists = use - input->distance >= runner->entered.at[runner->next];
        if (exists &&
            !require(r, runner, r->plan->ring_of_buffer[input->from], SIDE_FULL, use - input->distance))
            return false;
    }
    return require(r, runner, written_ring(r->plan, task), SIDE_EMPTY, use);
}

// A signal that came too soon would count towards the phase before.
static bool check_step(const Replay *r, const Runner *runner, const Step *step, int use) {
    switch (step->kind) {
    case STEP_RUN:
        return check_task(r, runner, step_task(r->plan->kernel, step), use);
    case STEP_SEND:
    case STEP_PUBLISH:
        return require(r, runner, step->ring, SIDE_EMPTY, use);
    case STEP_RECEIVE:
    case STEP_RELEASE:
        return require(r, runner, step->ring, SIDE_FULL, use);
    default:
        return true;
    }
}

// A fetch completes at any later time, so the loader's later signals do not imply it. Once a warp has waited
// for an MMA, the reads of its whole group are complete.
static void give_signal(Replay *r, Runner *runner, const Step *step, int use) {
    Side side;
    RingId ring = signalled(r->plan, step, &side);
    if (!is_tracked(r->plan, ring))
        return;
    int signal = r->signals++;
    Phase *phase = &r->phases[(ring * SIDES + side) * r->uses + use];
    phase->arrivals++;
    insert(phase->own, signal);
    insert(phase->heard, signal);
    unite(r, phase->heard, runner->heard);
    unite(r, phase->heard, runner->given);
    if (step->kind != STEP_RUN)
        insert(runner->given, signal);
    if (side == SIDE_EMPTY && !step->commits && only_multiplies(r->plan, runner->role, ring))
        insert(runner->heard, signal);
}

// False if it blocks.
static bool pass_wait(const Replay *r, Runner *runner, const Step *step, int use) {
    Side side = step->kind == STEP_ACQUIRE ? SIDE_EMPTY : SIDE_FULL;
    bool waits = step_waits(step) && !step->implied;
    Phase *phase = waits ? phase_before(r, step->ring, side, use) : NULL;
    if (!phase)
        return true;
    if (phase->arrivals < r->expected[step->ring][side])
        return false;
    phase->is_awaited = true;
    unite(r, runner->heard, phase->heard);
    return true;
}

static bool run_roles(Replay *r) {
    for (bool moved = true; moved;) {
        moved = false;
        for (Runner *runner = r->runners; runner < r->runners + r->plan->roles.count; runner++) {
            for (; runner->next < runner->steps.count; runner->next++) {
                Instance instance = runner->steps.at[runner->next];
                if (!pass_wait(r, runner, instance.step, instance.trip))
                    break;
                if (!check_step(r, runner, instance.step, instance.trip))
                    return false;
                give_signal(r, runner, instance.step, instance.trip);
                moved = true;
            }
        }
    }
    return true;
}

static Signals no_signals(const Replay *r) {
    return NEW(r->arena, uint64_t, r->words);
}

static void start_runner(const Replay *r, Runner *runner, const Ints *trip_counts) {
    int *earlier = NEW(r->arena, int, trip_counts->count);
    for (int tile = 1; tile < trip_counts->count; tile++)
        earlier[tile] = earlier[tile - 1] + trip_counts->at[tile - 1];
    Instances instances = role_run(r->arena, runner->role, trip_counts);
    VEC_EACH (instance, &instances) {
        if (instance->trip == NONE)
            continue;
        int done = earlier[instance->tile];
        VEC_PUSH(r->arena, &runner->steps, (Instance){instance->step, done + instance->trip, instance->tile});
        VEC_PUSH(r->arena, &runner->entered, done);
    }
    runner->heard = no_signals(r);
    runner->given = no_signals(r);
}

static void start_replay(Replay *r, const Ints *trip_counts) {
    const Plan *plan = r->plan;
    int in_a_trip = 0;
    r->expected = arena_alloc(r->arena, (size_t)plan->rings.count, sizeof *r->expected);
    VEC_EACH (role, &plan->roles) {
        VEC_EACH (step, &role->regions[kernel_body(plan->kernel)]) {
            Side side;
            int ring = signalled(plan, step, &side);
            if (is_tracked(plan, ring)) {
                r->expected[ring][side]++;
                in_a_trip++;
            }
        }
    }
    VEC_EACH (trips, trip_counts)
        r->uses += *trips;
    r->words = (int)ceil_div((int64_t)in_a_trip * r->uses, 64);
    r->phases = NEW(r->arena, Phase, plan->rings.count * SIDES * r->uses);
    for (int i = 0; i < plan->rings.count * SIDES * r->uses; i++)
        r->phases[i] = (Phase){.own = no_signals(r), .heard = no_signals(r)};
    r->runners = NEW(r->arena, Runner, plan->roles.count);
    for (int i = 0; i < plan->roles.count; i++) {
        r->runners[i].role = &plan->roles.at[i];
        start_runner(r, &r->runners[i], trip_counts);
    }
}

// The ISA asks that some thread waits for each phase before the next one begins.
static bool check_phases(const Replay *r) {
    for (RingId ring = 0; ring < r->plan->rings.count; ring++) {
        for (int i = 0; i < SIDES * r->uses; i++) {
            const Phase *phase = phase_before(r, ring, (Side)(i % SIDES), i / SIDES);
            if (phase && !phase->is_awaited)
                return plan_fault(r->diag, NULL, r->plan->rings.at[ring].name,
                                  "has a wait left out that was the only one for its barrier");
        }
    }
    return true;
}

// Enough work tiles of `usual` trips to go round every ring, one of `odd` trips, and as many of the first
// again.
static bool check_run(Arena *arena, Diag *diag, const Plan *plan, int depth, int usual, int odd) {
    Replay r = {.arena = arena_child(arena), .diag = diag, .plan = plan};
    Ints trip_counts = {0};
    int rounds = (int)ceil_div(depth + 1, usual);
    for (int i = 0; i <= 2 * rounds; i++)
        VEC_PUSH(r.arena, &trip_counts, i == rounds ? odd : usual);
    start_replay(&r, &trip_counts);
    bool sound = run_roles(&r) && check_phases(&r);
    arena_free(r.arena);
    return sound;
}

// The run has one block in it, and no teams.
static bool can_be_left_out(const Plan *plan, const Step *wait) {
    const RingBuffer *ring = &plan->rings.at[wait->ring];
    bool is_shared = ring->multicast || ring->joining != JOINS_NOT;
    return plan->kernel->teams == 1 && is_tracked(plan, wait->ring) &&
           !(wait->kind == STEP_ACQUIRE && is_shared);
}

static bool count_left_out(Diag *diag, const Plan *plan, const Role *role, const Steps *steps, bool in_loop,
                           int *count) {
    VEC_EACH (step, steps) {
        *count += step->implied;
        if (step->implied && !(in_loop && can_be_left_out(plan, step)))
            return plan_fault(diag, role, plan->rings.at[step->ring].name,
                              "has a wait left out that no other can imply");
    }
    return true;
}

bool check_waits(Arena *arena, Diag *diag, const Plan *plan) {
    int left_out = 0;
    int stages = 1;
    int depth = 1;
    bool sound = true;
    VEC_EACH (role, &plan->roles) {
        stages = (int)max_of(stages, role->stages);
        for (int region = 0; region < MAX_REGIONS; region++)
            sound = sound && count_left_out(diag, plan, role, &role->regions[region], false, &left_out);
        VEC_EACH (block, &role->blocks)
            sound = sound && count_left_out(diag, plan, role, &block->steps, true, &left_out);
    }
    VEC_EACH (ring, &plan->rings)
        depth = (int)max_of(depth, ring->depth);
    for (int usual = 1; sound && left_out && usual <= stages + 1; usual++)
        for (int odd = 0; sound && odd <= 2 * stages + depth; odd++)
            sound = check_run(arena, diag, plan, depth, usual, odd);
    return sound;
}
