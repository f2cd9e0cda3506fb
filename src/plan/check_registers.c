// Checks a role's peeled loop by running it on symbolic values: which task's result, of which trip, each
// register holds, and which MMAs are in flight. Once the steady block has run `stages` times that state only
// repeats, shifted by a trip, so the trip counts up to there stand for all.
#include "plan/planner.h"

// A trip below 0 is the init.
typedef struct Content {
    TaskId writer;
    int trip;
} Content;

typedef struct Simulation {
    Diag *diag;
    const Plan *plan;
    const Role *role;
    Content **held; // of each variable and version
    VEC(Content) flying;
    int retired;
} Simulation;

static bool touches(const Task *mma, VariableId variable) {
    VEC_EACH (input, &mma->variables)
        if (input->from == variable)
            return true;
    return mma->variable == variable;
}

// Only another MMA on the same accumulator may follow one that is in flight.
static bool check_flight(const Simulation *m, const Task *task, VariableId variable, bool writes) {
    for (int i = m->retired; i < m->flying.count; i++) {
        const Task *mma = &m->plan->kernel->tasks.at[m->flying.at[i].writer];
        bool continues = task->kind == TASK_MMA && task->accumulates && task->variable == variable;
        if (mma->variable == variable ? !continues : writes && touches(mma, variable))
            return plan_fault(m->diag, m->role, task->name, "uses registers of an MMA in flight");
    }
    return true;
}

static bool check_inputs(const Simulation *m, TaskId t, int trip) {
    const Kernel *kernel = m->plan->kernel;
    const Task *task = &kernel->tasks.at[t];
    for (int i = 0; i < task->variables.count; i++) {
        const Input *input = &task->variables.at[i];
        if (input->order_only || kernel->tasks.at[input->writer].region != task->region)
            continue;
        Content content = m->held[input->from][m->role->reads[t][i]];
        int wanted = trip - input->distance;
        if (wanted < 0 ? content.trip >= 0 : content.trip != wanted || content.writer != input->writer)
            return plan_fault(m->diag, m->role, task->name, "reads another trip's value");
        if (!check_flight(m, task, input->from, false))
            return false;
    }
    return true;
}

static bool check_release(const Simulation *m, const RingBuffer *ring, int trip) {
    for (int i = m->retired; i < m->flying.count; i++)
        VEC_EACH (input, &m->plan->kernel->tasks.at[m->flying.at[i].writer].buffers)
            if (m->plan->ring_of_buffer[input->from] == ring - m->plan->rings.at &&
                m->flying.at[i].trip == trip)
                return plan_fault(m->diag, m->role, ring->name, "is released while an MMA reads it");
    return true;
}

// A wait leaves the last `pending` commits in flight, and whatever is not yet committed.
static int retired_by(const Simulation *m, int pending) {
    int end = m->flying.count;
    while (end > 0 && (m->role->unwaited[m->flying.at[end - 1].writer] || pending-- > 0))
        end--;
    return end;
}

static bool execute(Arena *arena, Simulation *m, const Step *step, int trip) {
    const Kernel *kernel = m->plan->kernel;
    if (step->kind == STEP_RUN) {
        const Task *task = &kernel->tasks.at[step->task];
        if (!check_inputs(m, step->task, trip) ||
            (task->variable != NONE && !check_flight(m, task, task->variable, true)))
            return false;
        if (task->variable != NONE)
            m->held[task->variable][0] = (Content){step->task, trip};
        if (task->kind == TASK_MMA)
            VEC_PUSH(arena, &m->flying, (Content){step->task, trip});
    } else if (step->kind == STEP_RETIRE && step->pending != NONE) {
        m->retired = (int)max_of(m->retired, retired_by(m, step->pending));
    } else if (step->kind == STEP_ROTATE) {
        for (int version = m->role->versions[step->variable] - 1; version > 0; version--)
            m->held[step->variable][version] = m->held[step->variable][version - 1];
    } else if (step->kind == STEP_RECEIVE) {
        VariableId variable = m->plan->rings.at[step->ring].variable;
        m->held[variable][0] = (Content){kernel->variables.at[variable].writer, trip};
    } else if (step->kind == STEP_RELEASE) {
        return check_release(m, &m->plan->rings.at[step->ring], trip);
    }
    return true;
}

static bool is_compared(const Step *step) {
    return step->kind != STEP_ROTATE && step->kind != STEP_RETIRE;
}

// The blocks must do just what the steps, which the other checks are about, say.
static bool follows_steps(const Steps *body, const Instances *instances, int stages, int trips) {
    int next = 0;
    for (int iteration = 0; iteration < trips + stages; iteration++) {
        VEC_EACH (step, body) {
            int trip = iteration - step->stage;
            if (!is_compared(step) || trip < 0 || trip >= trips)
                continue;
            while (next < instances->count && !is_compared(instances->at[next].step))
                next++;
            if (next == instances->count)
                return false;
            Instance done = instances->at[next++];
            if (done.step->kind != step->kind || done.step->ref != step->ref || done.trip != trip)
                return false;
        }
    }
    while (next < instances->count && !is_compared(instances->at[next].step))
        next++;
    return next == instances->count;
}

static bool check_trips(Arena *arena, Diag *diag, const Plan *plan, const Role *role, int trips) {
    const Kernel *kernel = plan->kernel;
    Simulation m = {
        .diag = diag, .plan = plan, .role = role, .held = NEW(arena, Content *, kernel->variables.count)};
    for (VariableId v = 0; v < kernel->variables.count; v++) {
        m.held[v] = NEW(arena, Content, role->versions[v]);
        for (int version = 0; version < role->versions[v]; version++)
            m.held[v][version] = (Content){NONE, NONE};
    }
    Instances instances = role_trace(arena, role, trips);
    if (!follows_steps(&role->regions[kernel_body(kernel)], &instances, role->stages, trips))
        return plan_fault(diag, role, "the loop", "is peeled wrongly");
    VEC_EACH (instance, &instances)
        if (!execute(arena, &m, instance->step, instance->trip))
            return false;
    return m.retired == m.flying.count || plan_fault(diag, role, "the loop", "ends with an MMA in flight");
}

// Outside the innermost loop, each MMA is waited for at once.
static bool check_outer_mmas(Diag *diag, const Plan *plan, const Role *role, const Steps *steps) {
    for (int i = 0; i < steps->count; i++) {
        const Step *step = &steps->at[i];
        if (step->kind == STEP_RUN && plan->kernel->tasks.at[step->task].kind == TASK_MMA &&
            (i + 1 == steps->count || step[1].kind != STEP_RETIRE || step[1].pending))
            return plan_fault(diag, role, plan->kernel->tasks.at[step->task].name, "is not waited for");
    }
    return true;
}

bool check_registers(Arena *arena, Diag *diag, const Plan *plan, const Role *role) {
    int oldest = 0;
    for (VariableId v = 0; v < plan->kernel->variables.count; v++)
        oldest = (int)max_of(oldest, role->versions[v]);
    bool sound = true;
    for (RegionId region = 0; region < MAX_REGIONS; region++)
        if (region != kernel_body(plan->kernel))
            sound = sound && check_outer_mmas(diag, plan, role, &role->regions[region]);
    for (int trips = 0; sound && trips <= 2 * role->stages + oldest; trips++) {
        Arena scratch = {.trap = arena->trap};
        sound = check_trips(&scratch, diag, plan, role, trips);
        arena_free(&scratch);
    }
    return sound;
}
