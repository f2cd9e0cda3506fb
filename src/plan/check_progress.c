// No wait blocks for ever. An arc a -> b of weight w says that step a of trip n comes before step b of trip
// n + w: by a role's own order, from a publish to the waits for it, from a release to the acquire `depth`
// trips on, and from a passed turn to its taker. A deadlock at any trip count is a cycle of total weight 0 or
// less. Arcs between sections or work tiles only lead forward, so each section is checked alone.
#include "plan/planner.h"

typedef struct Arc {
    int from, to, weight;
} Arc;

typedef struct Vertex {
    const Role *role;
    const Step *step;
} Vertex;

typedef struct Order {
    Arena *arena;
    const Plan *plan;
    VEC(Vertex) vertices;
    VEC(Arc) arcs;
} Order;

static void add_role(Order *order, const Role *role, int region) {
    int first = order->vertices.count;
    VEC_EACH (step, &role->regions[region])
        if (step->kind != STEP_ROTATE)
            VEC_PUSH(order->arena, &order->vertices, (Vertex){role, step});
    int end = order->vertices.count;
    for (int v = first; v < end; v++) {
        bool wraps = v + 1 == end;
        int next = wraps ? first : v + 1;
        int weight = order->vertices.at[v].step->stage - order->vertices.at[next].step->stage + wraps;
        VEC_PUSH(order->arena, &order->arcs, (Arc){v, next, weight});
    }
}

// What a step signals: the kind of step that waits for it, on what, and how many trips later.
static bool signals(const Plan *plan, const Step *step, Step *waiter, int *weight) {
    const Task *task = step_task(plan->kernel, step);
    *weight = 0;
    if (task && task->kind == TASK_FETCH) {
        *waiter = (Step){.kind = STEP_AWAIT, .ring = plan->ring_of_buffer[task->buffer]};
    } else if (step->kind == STEP_PUBLISH) {
        *waiter = (Step){.kind = STEP_AWAIT, .ring = step->ring};
    } else if (step->kind == STEP_RELEASE) {
        *waiter = (Step){.kind = STEP_ACQUIRE};
        while (waiter->ring + 1 < plan->rings.count && plan->rings.at[waiter->ring].follows != step->ring)
            waiter->ring++;
        *weight = acquire_lag(&plan->rings.at[waiter->ring]);
    } else if (step->kind == STEP_PASS_TURN) {
        *waiter = (Step){.kind = STEP_TAKE_TURN, .turn = step->turn};
        *weight = is_first_turn(plan, step->turn);
    } else {
        return false;
    }
    return true;
}

// An arrival is a barrier: no role's next step comes before another's arrival.
static void add_arrivals(Order *order) {
    for (int from = 0; from < order->vertices.count; from++) {
        const Task *task = step_task(order->plan->kernel, order->vertices.at[from].step);
        for (int to = 0; task && task_arrives(order->plan->kernel, task) && to + 1 < order->vertices.count;
             to++) {
            const Vertex *other = &order->vertices.at[to];
            if (to != from && step_task(order->plan->kernel, other->step) == task &&
                other[1].role == other->role)
                VEC_PUSH(order->arena, &order->arcs, (Arc){from, to + 1, 0});
        }
    }
}

static void add_signals(Order *order) {
    for (int from = 0; from < order->vertices.count; from++) {
        Step waiter;
        int weight;
        if (!signals(order->plan, order->vertices.at[from].step, &waiter, &weight))
            continue;
        for (int to = 0; to < order->vertices.count; to++)
            if (order->vertices.at[to].step->kind == waiter.kind &&
                order->vertices.at[to].step->ref == waiter.ref)
                VEC_PUSH(order->arena, &order->arcs, (Arc){from, to, weight});
    }
}

// Bellman-Ford, with weights scaled so that a cycle of weight 0 is negative too. Gives a vertex behind such
// a cycle, or NONE.
static int find_cycle(const Order *order) {
    int count = order->vertices.count;
    int moved = NONE;
    int64_t *distance = NEW(order->arena, int64_t, count);
    for (int round = 0; round <= count; round++) {
        moved = NONE;
        VEC_EACH (arc, &order->arcs) {
            int64_t through = distance[arc->from] + (int64_t)arc->weight * (count + 1) - 1;
            if (through < distance[arc->to]) {
                distance[arc->to] = through;
                moved = arc->to;
            }
        }
        if (moved == NONE)
            break;
    }
    return moved;
}

static int count_steps(const Steps *steps, StepKind kind, int ref) {
    int count = 0;
    VEC_EACH (step, steps)
        count += step->kind == kind && step->ref == ref;
    return count;
}

// Each turn has one giver and one taker, and the token is put in at the start.
static bool check_turns(Diag *diag, const Plan *plan) {
    for (int turn = 0; turn < plan->turns; turn++) {
        int passed = 0, taken = 0, opened = 0;
        VEC_EACH (role, &plan->roles) {
            passed += count_steps(&role->regions[kernel_body(plan->kernel)], STEP_PASS_TURN, turn);
            taken += count_steps(&role->regions[kernel_body(plan->kernel)], STEP_TAKE_TURN, turn);
            opened += count_steps(&role->opening, STEP_PASS_TURN, turn);
        }
        if (passed != 1 || taken != 1 || opened != is_first_turn(plan, turn))
            return plan_fault(diag, NULL, "turn", "is not passed and taken once each");
    }
    return true;
}

// Teams hold their turn through the loop, so a ring's uses stay in order from one team to the next.
static bool check_teams(Diag *diag, const Plan *plan) {
    int teams = plan->kernel->teams, last = pipelined_loop(plan->kernel)->after;
    VEC_EACH (role, &plan->roles)
        if (teams > 1 && role->group != LOADER &&
            (count_steps(&role->regions[0], STEP_TAKE_TURN, role->team) != 1 ||
             count_steps(&role->regions[last], STEP_PASS_TURN, (role->team + 1) % teams) != 1 ||
             count_steps(&role->opening, STEP_PASS_TURN, 0) != (role->team == teams - 1)))
            return plan_fault(diag, role, "turn", "is not held through the loop");
    return true;
}

// What a run leaves for the last one is stored before it says that it is done.
static bool check_arrivals(Diag *diag, const Plan *plan, const Role *role) {
    for (RegionId region = 0; region < plan->kernel->program->regions.count; region++) {
        const Task *unannounced = NULL;
        VEC_EACH (step, &role->regions[region]) {
            const Task *task = step_task(plan->kernel, step);
            if (task && task_deposits(plan->kernel, task))
                unannounced = task;
            if (task && task_arrives(plan->kernel, task))
                unannounced = NULL;
        }
        if (unannounced)
            return plan_fault(diag, role, unannounced->name, "is not followed by its run's arrival");
    }
    return true;
}

bool check_progress(Arena *arena, Diag *diag, const Plan *plan) {
    for (int region = 0; region < plan->kernel->program->regions.count; region++) {
        Order order = {.arena = arena, .plan = plan};
        VEC_EACH (role, &plan->roles)
            add_role(&order, role, region);
        add_signals(&order);
        add_arrivals(&order);
        int stuck = find_cycle(&order);
        if (stuck == NONE)
            continue;
        const Vertex *vertex = &order.vertices.at[stuck];
        TaskId task = vertex->step->anchor;
        return plan_fault(diag, vertex->role, task == NONE ? "the loop" : plan->kernel->tasks.at[task].name,
                          "can wait for ever");
    }
    VEC_EACH (role, &plan->roles)
        if (!check_arrivals(diag, plan, role))
            return false;
    return check_turns(diag, plan) && check_teams(diag, plan);
}
