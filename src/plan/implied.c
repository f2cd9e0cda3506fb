// Finds the waits that other waits make needless, by shortest paths through the roles' orders and their
// barriers. check_waits.c proves the result by other means.
//
// Needs: peeled blocks, and the rings' final depths.
// Leaves: Step.implied, on the waits that the generator leaves out.
#include "plan/planner.h"

enum { UNREACHED = 1 << 20 };

typedef struct Vertex {
    Role *role;
    Step *step;
    bool dropped; // it is left out somewhere, so nothing may rely on it
    int trips;    // the source, in trip n, is known to come before this step in trip n + trips
} Vertex;
typedef VEC(Vertex) Vertices;

// How many trips later `to` follows `from` in their role. A step of an earlier trip may belong to the last
// work tile, so the answer is never negative.
static int hop(const Step *from, const Step *to) {
    return (int)max_of(from->stage - to->stage + (to <= from), 0);
}

static bool is_asynchronous(const Plan *plan, const Step *step) {
    return step->kind == STEP_RUN && step_task(plan->kernel, step)->kind == TASK_FETCH;
}

// How many trips later `wait` waits for `signal`; or NONE.
static int lag(const Plan *plan, const Step *signal, const Step *wait) {
    if (wait->kind == STEP_ACQUIRE && signal->kind == STEP_RELEASE && signal->ring == wait->ring)
        return plan->rings.at[wait->ring].depth;
    int filled = signal->kind == STEP_PUBLISH ? signal->ring : NONE;
    if (is_asynchronous(plan, signal))
        filled = plan->ring_of_buffer[step_task(plan->kernel, signal)->buffer];
    return wait->kind == STEP_AWAIT && wait->ring == filled ? 0 : NONE;
}

// Shortest paths from a signal, through every barrier but that of `wait`.
static void spread(const Plan *plan, Vertices *vertices, Vertex *source, const Vertex *wait) {
    VEC_EACH (vertex, vertices)
        vertex->trips = vertex == source ? 0 : UNREACHED;
    for (bool changed = true; changed;) {
        changed = false;
        VEC_EACH (from, vertices) {
            for (Vertex *to = vertices->at; from->trips < UNREACHED && to < vertices->at + vertices->count;
                 to++) {
                int trips = to == wait || to->dropped ? NONE : lag(plan, from->step, to->step);
                bool waits = step_waits(to->step);
                if (!waits && from->role == to->role &&
                    !(from == source && is_asynchronous(plan, from->step)))
                    trips = hop(from->step, to->step);
                if (trips != NONE && from->trips + trips < to->trips) {
                    to->trips = from->trips + trips;
                    changed = true;
                }
            }
        }
    }
}

// The least trip, counted within a work tile, from which the wait is needed; UNREACHED if it never is. In
// trip k the role has done all of the last work tile, so none of its steps is more than k + 1 trips away.
static int first_needed_trip(const Plan *plan, Vertices *vertices, const Vertex *wait) {
    int first = UNREACHED;
    const Step *access = wait->step;
    while (step_waits(access) || access->kind == STEP_ROTATE ||
           (step_uses_slot(access) && access->ring != wait->step->ring))
        access++;
    const Step *needed = access->stage == wait->step->stage ? access : wait->step;
    VEC_EACH (source, vertices) {
        int allowed = lag(plan, source->step, wait->step), spare = 0;
        if (allowed == NONE)
            continue;
        spread(plan, vertices, source, wait);
        VEC_EACH (known, vertices) {
            // Program order holds only within one warp. But once a warp has waited for an MMA, the reads of
            // its whole group are complete.
            bool speaks = known == source ? wait->step->kind == STEP_ACQUIRE &&
                                                only_multiplies(plan, wait->role, wait->step->ring)
                                          : step_waits(known->step);
            if (known->role == wait->role && speaks && known->trips <= allowed)
                spare = (int)max_of(spare, known->trips + hop(known->step, needed) <= allowed
                                               ? UNREACHED
                                               : allowed - known->trips);
        }
        first = (int)min_of(first, spare);
    }
    return first;
}

// Each phase of a barrier must be seen by some wait.
static bool has_other_waiter(const Vertices *vertices, const Vertex *wait) {
    VEC_EACH (other, vertices)
        if (other != wait && !other->dropped && other->step->kind == wait->step->kind &&
            other->step->ring == wait->step->ring)
            return true;
    return false;
}

static void drop_wait(Vertex *wait, int first_needed) {
    VEC_EACH (block, &wait->role->blocks) {
        bool counted = block->kind == BLOCK_PROLOGUE || block->kind == BLOCK_SHORT;
        VEC_EACH (step, &block->steps)
            if (step->kind == wait->step->kind && step->ring == wait->step->ring &&
                (first_needed == UNREACHED || (counted && block->iteration - step->stage < first_needed)))
                wait->dropped = step->implied = true;
    }
}

void find_implied_waits(Planner *p) {
    const Plan *plan = p->plan;
    Vertices vertices = {0};
    VEC_EACH (role, &plan->roles)
        VEC_EACH (step, &role->regions[kernel_body(p->kernel)])
            if (is_asynchronous(plan, step) ||
                ((step_waits(step) || step_signals(step)) && !ring_allocation(plan, step->ring)))
                VEC_PUSH(p->arena, &vertices, (Vertex){.role = role, .step = step});
    // A token kernel is a frame for the user's own code, and teams do not run each other's trips.
    if (!p->kernel->target || p->kernel->teams > 1)
        return;
    VEC_EACH (wait, &vertices) {
        StepKind kind = wait->step->kind;
        if ((kind == STEP_AWAIT || kind == STEP_ACQUIRE) && has_other_waiter(&vertices, wait))
            drop_wait(wait, first_needed_trip(plan, &vertices, wait));
    }
}
