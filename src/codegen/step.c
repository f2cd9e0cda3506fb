// One step of a plan, and the body of one task.
#include "codegen/emitter.h"

#include <string.h>

const char *variable_declaration(const Emitter *e, VariableId index) {
    const Variable *variable = &e->kernel->variables.at[index];
    int versions = e->role->versions[index];
    return arena_printf(e->arena, "%s %s%s%s", variable->packed ? "unsigned" : c_type(variable->type),
                        e->names.variables[index],
                        versions > 1 ? arena_printf(e->arena, "[%d]", versions) : "",
                        variable->varies ? arena_printf(e->arena, "[%d]", variable->regs) : "");
}

static void declare_variable(Emitter *e, VariableId index) {
    if (e->declared[index])
        return;
    e->declared[index] = true;
    // A value is received below the lambdas that read it, and nvcc would warn that they read it unset.
    bool is_cleared = e->plan->ring_of_variable[index] != NONE &&
                      (!e->kernel->target || !e->role->reads[e->kernel->variables.at[index].writer]);
    line(e, "%s%s;", variable_declaration(e, index), is_cleared ? " = {}" : "");
}

void declare_results(Emitter *e, const Steps *steps) {
    VEC_EACH (step, steps) {
        if (step->kind == STEP_RECEIVE)
            declare_variable(e, e->plan->rings.at[step->ring].variable);
        else if (step->kind == STEP_RUN && e->kernel->tasks.at[step->task].variable != NONE)
            declare_variable(e, e->kernel->tasks.at[step->task].variable);
    }
}

static void emit_scalar(Emitter *e) {
    VariableId variable = e->task->variable;
    const char *value = print_expression(e, e->task->node);
    if (e->declared[variable])
        line(e, "%s = %s;", variable_text(e, variable, 0), value);
    else
        line(e, "const %s %s = %s;", c_type(e->kernel->variables.at[variable].type),
             e->names.variables[variable], value);
}

bool role_has_mma(const Emitter *e) {
    for (TaskId t = 0; t < e->kernel->tasks.count; t++)
        if (e->kernel->tasks.at[t].kind == TASK_MMA && e->role->reads[t])
            return true;
    return false;
}

// tw::pin keeps the compiler from moving a read of an accumulator below the MMA that overwrites it.
static void emit_value(Emitter *e) {
    VariableId variable = e->task->variable;
    if (!e->kernel->variables.at[variable].varies) {
        emit_scalar(e);
    } else if (e->task->node == NONE) {
        line(e, "%s[0] = tw::mix(%d, -1);", variable_text(e, variable, 0), variable);
    } else {
        emit_compute(e);
        if (role_has_mma(e))
            line(e, "tw::pin(%s);", variable_text(e, variable, 0));
    }
}

void emit_task(Emitter *e) {
    const Task *task = e->task;
    switch (task->kind) {
    case TASK_MMA:
    case TASK_TMEM_MMA:
        if (task_fences(e).proxy)
            line(e, "tw::fence_async();");
        e->kernel->chip->emit_mma(e);
        break;
    case TASK_FETCH:
        emit_fetch(e);
        break;
    case TASK_SHARE:
        if (buffer_allocation(e->kernel, task->buffer))
            e->kernel->chip->emit_write(e);
        else
            emit_share(e);
        break;
    case TASK_STORE:
        emit_store(e);
        break;
    case TASK_TOKEN:
        emit_token(e);
        break;
    default:
        emit_value(e);
    }
    if (task->kind == TASK_INIT && e->role->versions[task->variable] > 1)
        line(e, "tw::spread(%s);", e->names.variables[task->variable]);
}

static void run_for_task(Emitter *e, TaskId index, void (*emit)(Emitter *)) {
    e->task = &e->kernel->tasks.at[index];
    emit(e);
    e->task = NULL;
    memset(e->locals, 0, sizeof *e->locals * (size_t)e->kernel->nodes.count);
}

// Emits something of a task. A dry run finds which names it needs; outside the pipelined loop those get a
// block of their own.
void emit_for_task(Emitter *e, TaskId index, void (*emit)(Emitter *)) {
    Text unwanted = {.arena = e->arena};
    Emitter dry = *e;
    dry.out = &unwanted;
    dry.mirrors = (Mirrors){0};
    dry.uses_thread = dry.has_locals = false;
    run_for_task(&dry, index, emit);

    bool nests =
        e->kernel->tasks.at[index].region != kernel_body(e->kernel) && (dry.uses_thread || dry.has_locals);
    if (nests)
        open_block(e, "%s", "");
    if (dry.uses_thread)
        line(e, "const tw::Thread me;");
    run_for_task(e, index, emit);
    if (nests)
        close_block(e, "");
}

static void emit_run(Emitter *e, TaskId index, const char *trip, const char *use) {
    const Task *task = &e->kernel->tasks.at[index];
    bool masks = task_masks(e->kernel, task);
    if (trip) {
        bool is_first = !strcmp(trip, "0") && has_first_form(e, task);
        if (!masks || !task->accumulates)
            line(e, "%s(%s%s%s);", (is_first ? e->names.firsts : e->names.ops)[index], trip,
                 uses_ring(e, task) ? ", " : "", uses_ring(e, task) ? use : "");
        bool is_optional = masks && e->in_iterate && has_early_test(task);
        if (is_optional)
            line(e, "if (masked)");
        if (masks)
            line(e, "%s%s(%s);", is_optional ? "    " : "", e->names.masks[index], trip);
        return;
    }
    if (task->variable != NONE && task->kind != TASK_SCALAR)
        declare_variable(e, task->variable);
    if (task->kind == TASK_INIT && skips_zeroing(e, task->variable))
        line(e, "tw::forget(%s); // the first trip overwrites it", variable_text(e, task->variable, 0));
    else
        emit_for_task(e, index, emit_task);
    if (masks)
        emit_for_task(e, index, emit_mask);
}

static void emit_wait(Emitter *e, const Step *step, const char *use) {
    const RingBuffer *ring = &e->plan->rings.at[step->ring];
    if (step->implied)
        return;
    if (step->kind == STEP_ACQUIRE && ring->follows != step->ring)
        line(e, "%s.acquire%s(%s); // for %s", e->names.rings[ring->follows], ring->same_trip ? "_after" : "",
             use, e->names.slots[step->ring]);
    else
        line(e, "%s.%s(%s);", e->names.rings[step->ring], step->kind == STEP_ACQUIRE ? "acquire" : "await",
             use);
}

static void emit_signal(Emitter *e, const Step *step, const char *use) {
    static const char *const DESTINATIONS[] = {
        [TO_BLOCK] = "", [TO_LEADER] = ", tw::Leader()", [TO_CLUSTER] = ", peers"};
    if (step->fences)
        line(e, "tw::fence_async();");
    if (step->joins)
        line(e, "__syncwarp();");
    if (step->commits)
        e->kernel->chip->emit_commit(e, step, use);
    else
        line(e, "%s.%s(%s%s);", e->names.rings[step->ring],
             step->kind == STEP_PUBLISH ? "publish" : "release", use, DESTINATIONS[step->destination]);
}

// A STEP_SEND or a STEP_RECEIVE.
static void emit_passing(Emitter *e, const Step *step, const char *use) {
    const RingBuffer *ring = &e->plan->rings.at[step->ring];
    const char *ring_name = e->names.rings[step->ring];
    const char *variable = variable_text(e, ring->variable, 0);
    if (e->kernel->target) {
        line(e, "tw::%s(%s.slot(%s), %s);", step->kind == STEP_SEND ? "send" : "receive", ring_name, use,
             variable);
    } else if (step->kind == STEP_SEND) {
        line(e, "if (threadIdx.x == %d)", e->role->first_thread);
        line(e, "    tw::store<tw::i32>(%s.slot(%s), 0, %s[0]);", ring_name, use, variable);
    } else {
        line(e, "%s[0] = tw::stored_at<tw::i32>(%s.slot(%s), 0);", variable, ring_name, use);
    }
}

static const char *ring_use(const Emitter *e, const Step *step, const char *use) {
    return use ? use : use_text(e, e->plan->rings.at[step->ring].region);
}

static void emit_ring_step(Emitter *e, const Step *step, const char *use) {
    use = ring_use(e, step, use);
    if (step_waits(step))
        emit_wait(e, step, use);
    else if (step_signals(step))
        emit_signal(e, step, use);
    else
        emit_passing(e, step, use);
}

// What a pair's second issuer does in place of the first one's step.
static void emit_relayed_step(Emitter *e, const Step *step, const char *trip, const char *use) {
    const Task *task = step_task(e->kernel, step);
    if (task && task->kind == TASK_SCALAR)
        emit_run(e, step->task, trip, use);
    else if (step->kind == STEP_AWAIT && e->plan->rings.at[step->ring].joining == JOINS_BY_RELAY)
        line(e, "tw::relay(%s, %s);", e->names.rings[step->ring], ring_use(e, step, use));
}

// `use` counts the block's trips up to this one. It and `trip` are NULL outside the innermost loop.
void emit_step(Emitter *e, const Step *step, const char *trip, const char *use) {
    if (e->relays) {
        emit_relayed_step(e, step, trip, use);
        return;
    }
    switch (step->kind) {
    case STEP_RUN:
        emit_run(e, step->task, trip, use);
        break;
    case STEP_RETIRE:
        e->kernel->chip->emit_mma_wait(e, step);
        break;
    case STEP_DRAIN:
        line(e, "%s.drain(%s);", e->names.rings[step->ring], e->names.used[body_counter(e->kernel)]);
        break;
    case STEP_ROTATE:
        line(e, "tw::rotate(%s);", e->names.variables[step->variable]);
        break;
    case STEP_TAKE_TURN:
    case STEP_PASS_TURN:
        line(e, "tw::%s_turn(%s);", step->kind == STEP_TAKE_TURN ? "take" : "pass",
             role_number(e, step->turn));
        break;
    default:
        emit_ring_step(e, step, use);
    }
}
