// Puts the waits and signals around a role's tasks. A role waits for a ring's value before its first reader,
// and releases it after its last. Both count by the trip that produced the value, so every value is released
// even if the trip that would read it never comes.
//
// Needs: the rings, and any turns.
// Leaves: each role's steps in every region, and how many versions it holds of each variable.
#include "plan/planner.h"

// A task's use of a ring. Its stage is that of the value's trip.
typedef struct Touch {
    TaskId task;
    Position position;
} Touch;

typedef struct Span {
    Touch first, last; // their task is NONE if there is none
} Span;

typedef struct StepWriter {
    Planner *p;
    Role *role;
    const RoleTasks *assigned;
    Span *reads, *writes; // of each ring
    Steps *steps;
} StepWriter;

static void touch(Span *span, TaskId task, Position position, int distance) {
    position.stage += distance;
    if (span->first.task == NONE || position_before(position, span->first.position))
        span->first = (Touch){task, position};
    if (span->last.task == NONE || position_before(span->last.position, position))
        span->last = (Touch){task, position};
}

static RingId incoming_ring(const StepWriter *w, VariableId variable) {
    return w->assigned->has[w->p->kernel->variables.at[variable].writer]
               ? NONE
               : w->p->plan->ring_of_variable[variable];
}

static void find_spans(StepWriter *w) {
    const Plan *plan = w->p->plan;
    w->reads = NEW(w->p->arena, Span, plan->rings.count);
    w->writes = NEW(w->p->arena, Span, plan->rings.count);
    for (int c = 0; c < plan->rings.count; c++)
        w->reads[c] = w->writes[c] = (Span){{.task = NONE}, {.task = NONE}};
    for (TaskId t = 0; t < plan->kernel->tasks.count; t++) {
        const Task *task = &plan->kernel->tasks.at[t];
        Position position = w->assigned->positions[t];
        if (!w->assigned->has[t])
            continue;
        for (int c = 0; task->buffer != NONE && c < plan->rings.count; c++)
            if (task_writes(plan, task, c))
                touch(&w->writes[c], t, position, 0);
        VEC_EACH (input, &task->buffers)
            touch(&w->reads[plan->ring_of_buffer[input->from]], t, position, input->distance);
        VEC_EACH (input, &task->variables)
            if (incoming_ring(w, input->from) != NONE)
                touch(&w->reads[incoming_ring(w, input->from)], t, position, input->distance);
    }
}

// Which version of a variable a task reads: one for each rotation between the value's arrival in this role
// and the task.
static int version_read(const StepWriter *w, TaskId t, const Input *input) {
    const Kernel *kernel = w->p->kernel;
    const Variable *variable = &kernel->variables.at[input->from];
    RegionId body = kernel_body(kernel);
    RingId ring = incoming_ring(w, input->from);
    if (variable->pinned || input->order_only)
        return 0;
    if (kernel->tasks.at[variable->writer].region != body || kernel->tasks.at[t].region != body)
        return input->distance;
    Position reader = w->assigned->positions[t];
    Position arrival =
        ring == NONE ? w->assigned->positions[variable->writer] : w->reads[ring].first.position;
    int version = reader.stage + input->distance - arrival.stage - (reader.index < arrival.index);
    // A task finds its own last result still in version 0.
    return t == variable->writer && version == 1 ? 0 : version;
}

static void count_versions(const StepWriter *w) {
    const Kernel *kernel = w->p->kernel;
    Role *role = w->role;
    role->versions = NEW(w->p->arena, int, kernel->variables.count);
    role->reads = NEW(w->p->arena, int *, kernel->tasks.count);
    for (TaskId t = 0; t < kernel->tasks.count; t++) {
        const Task *task = &kernel->tasks.at[t];
        if (!w->assigned->has[t])
            continue;
        if (task->variable != NONE)
            role->versions[task->variable] = (int)max_of(role->versions[task->variable], 1);
        role->reads[t] = NEW(w->p->arena, int, task->variables.count);
        for (int i = 0; i < task->variables.count; i++) {
            const Input *input = &task->variables.at[i];
            role->reads[t][i] = version_read(w, t, input);
            if (!input->order_only)
                role->versions[input->from] = (int)max_of(role->versions[input->from], role->reads[t][i] + 1);
        }
    }
}

// In tensor memory a barrier may have nobody to signal it, or nobody to wait for it.
static bool is_needed(const StepWriter *w, StepKind kind, int c) {
    const RingBuffer *rings = w->p->plan->rings.at;
    switch (kind) {
    case STEP_ACQUIRE:
        return rings[rings[c].follows].empty_count;
    case STEP_PUBLISH:
        return rings[c].full_count;
    case STEP_RELEASE:
        return role_releases(w->p, w->assigned, c);
    default:
        return true;
    }
}

static void add(const StepWriter *w, StepKind kind, int ref, int stage, TaskId anchor) {
    if (is_needed(w, kind, ref))
        VEC_PUSH(w->p->arena, w->steps,
                 (Step){.kind = kind, .ref = ref, .stage = stage, .anchor = anchor, .settles = true});
}

static void add_rotation(const StepWriter *w, VariableId variable, TaskId anchor) {
    if (w->role->versions[variable] > 1)
        add(w, STEP_ROTATE, variable, 0, anchor);
}

// The outermost loop that a touch is inside of and the ring outside of, or NONE.
static LoopId loop_around(const StepWriter *w, RingId ring, Touch touched) {
    if (touched.task == NONE)
        return NONE;
    return loop_between(w->p->kernel->program, w->p->plan->rings.at[ring].region, touched.position.region);
}

static bool is_deeper(const StepWriter *w, RingId ring, Touch touched) {
    return loop_around(w, ring, touched) != NONE;
}

static void add_awaits(const StepWriter *w, TaskId t, bool fetched) {
    const Plan *plan = w->p->plan;
    for (RingId c = 0; c < plan->rings.count; c++) {
        Touch first = w->reads[c].first;
        VariableId variable = plan->rings.at[c].variable;
        bool is_fetched = variable == NONE && plan->kernel->buffers.at[plan->rings.at[c].buffer].fetched;
        if (first.task != t || is_deeper(w, c, first) || is_fetched != fetched)
            continue;
        add(w, STEP_AWAIT, c, first.position.stage, t);
        if (variable == NONE)
            continue;
        add_rotation(w, variable, t);
        if (w->role->versions[variable])
            add(w, STEP_RECEIVE, c, first.position.stage, t);
        add(w, STEP_RELEASE, c, first.position.stage, t);
    }
}

// Even a wait that succeeds at once takes time. The loader runs ahead, so the waits for it come first, while
// what the other roles make may still be on its way.
static void add_waits(const StepWriter *w, TaskId t) {
    const Plan *plan = w->p->plan;
    add_awaits(w, t, true);
    add_awaits(w, t, false);
    for (RingId c = 0; c < plan->rings.count; c++)
        if (w->writes[c].first.task == t && !is_deeper(w, c, w->writes[c].first))
            add(w, STEP_ACQUIRE, c, w->writes[c].first.position.stage, t);
}

static void add_signals(const StepWriter *w, TaskId t, int stage) {
    const Plan *plan = w->p->plan;
    const Task *task = &plan->kernel->tasks.at[t];
    for (RingId c = 0; c < plan->rings.count; c++)
        if (w->writes[c].last.task == t && task->kind != TASK_FETCH && !is_deeper(w, c, w->writes[c].last))
            add(w, STEP_PUBLISH, c, stage, t);
    for (RingId c = 0; c < plan->rings.count; c++) {
        const RingBuffer *ring = &plan->rings.at[c];
        if (w->reads[c].last.task == t && ring->buffer != NONE && !is_deeper(w, c, w->reads[c].last))
            add(w, STEP_RELEASE, c, w->reads[c].last.position.stage, t);
    }
    RingId outgoing =
        task->op != NONE && task->variable != NONE ? plan->ring_of_variable[task->variable] : NONE;
    if (outgoing == NONE)
        return;
    add(w, STEP_ACQUIRE, outgoing, stage, t);
    if (plan->rings.at[outgoing].slot_bytes)
        add(w, STEP_SEND, outgoing, stage, t);
    add(w, STEP_PUBLISH, outgoing, stage, t);
}

static void add_handovers(const StepWriter *w, StepKind kind, TaskId t) {
    VEC_EACH (handover, &w->p->handovers)
        if (handover->kind == kind && handover->anchor == t)
            add(w, kind, handover->turn, handover->stage, t);
}

static void add_task(const StepWriter *w, TaskId t) {
    const Planner *p = w->p;
    const Task *task = &p->kernel->tasks.at[t];
    int stage = w->assigned->positions[t].stage;
    add_waits(w, t);
    if (task->region == kernel_body(p->kernel) && task->variable != NONE)
        add_rotation(w, task->variable, t);
    add_handovers(w, STEP_TAKE_TURN, t);
    add(w, task->kind == TASK_WAIT ? STEP_RETIRE : STEP_RUN, t, stage, t);
    add_handovers(w, STEP_PASS_TURN, t);
    add_signals(w, t, stage);
}

// A value from outside a loop is awaited before the loop and released after it, and an accumulator is
// acquired and published so. An outer loop's carried values rotate as each of its trips begins. Teams take
// turns at the loop, which keeps each ring's uses in order.
static void add_region(const StepWriter *w, RegionId region) {
    const Plan *plan = w->p->plan;
    const Kernel *kernel = plan->kernel;
    const Region *section = &kernel->program->regions.at[region];
    bool takes_turns = kernel->teams > 1 && w->role->group != LOADER;
    if (takes_turns && section->previous == kernel->loop)
        add(w, STEP_PASS_TURN, (w->role->team + 1) % kernel->teams, 0, NONE);
    for (VariableId v = 0; v < kernel->variables.count; v++) {
        LoopId loop = kernel->variables.at[v].loop;
        if (loop != NONE && loop != kernel->loop && loop_at(kernel->program, loop)->first == region)
            add_rotation(w, v, NONE);
    }
    for (int c = 0; section->previous != NONE && c < plan->rings.count; c++) {
        if (loop_around(w, c, w->writes[c].last) == section->previous)
            add(w, STEP_PUBLISH, c, 0, NONE);
        if (loop_around(w, c, w->reads[c].last) == section->previous)
            add(w, STEP_RELEASE, c, 0, NONE);
    }
    VEC_EACH (task, &w->assigned->tasks[region])
        add_task(w, *task);
    if (takes_turns && section->next == kernel->loop)
        add(w, STEP_TAKE_TURN, w->role->team, 0, NONE);
    for (RingId c = 0; section->next != NONE && c < plan->rings.count; c++) {
        if (loop_around(w, c, w->writes[c].first) == section->next)
            add(w, STEP_ACQUIRE, c, 0, NONE);
        if (loop_around(w, c, w->reads[c].first) == section->next)
            add(w, STEP_AWAIT, c, 0, NONE);
    }
}

// A turn can belong to an earlier trip than the role's first task. Scalars keep stage 0, so that they are
// ready for all.
static void begin_at_first_turn(Planner *p, Role *role, const RoleTasks *assigned) {
    const Ints *body = &assigned->tasks[kernel_body(p->kernel)];
    int earliest = 0;
    VEC_EACH (handover, &p->handovers)
        if (assigned->has[handover->anchor])
            earliest = (int)min_of(earliest, handover->stage);
    role->cut += earliest * p->schedule->ii;
    VEC_EACH (task, body)
        if (p->kernel->tasks.at[*task].op != NONE)
            assigned->positions[*task].stage -= earliest;
    VEC_EACH (handover, &p->handovers)
        if (assigned->has[handover->anchor])
            handover->stage -= earliest;
}

RingId last_multicast_release(const Plan *plan, const Role *role) {
    const Step *last = NULL;
    VEC_EACH (step, &role->regions[kernel_body(plan->kernel)])
        if (step->kind == STEP_RELEASE && plan->rings.at[step->ring].multicast &&
            (!last || step->stage >= last->stage))
            last = step;
    return last ? last->ring : NONE;
}

// The loader comes last, when the others' steps are known.
void write_steps(Planner *p, Role *role, const RoleTasks *assigned) {
    StepWriter w = {.p = p, .role = role, .assigned = assigned};
    begin_at_first_turn(p, role, assigned);
    find_spans(&w);
    count_versions(&w);
    for (int region = 0; region < p->kernel->program->regions.count; region++) {
        w.steps = &role->regions[region];
        add_region(&w, region);
    }
    w.steps = &role->opening;
    if (role->team && role->team == p->kernel->teams - 1)
        add(&w, STEP_PASS_TURN, 0, 0, NONE);
    w.steps = &role->closing;

    VEC_EACH (reader, &p->plan->roles) {
        RingId last = last_multicast_release(p->plan, reader);
        bool known = false;
        VEC_EACH (step, w.steps)
            known |= step->ring == last;
        if (role->group == LOADER && last != NONE && !known)
            add(&w, STEP_DRAIN, last, 0, NONE);
    }
}
