// A role's innermost loop, as prologue, steady state and epilogue.
#include "codegen/emitter.h"

// Which iteration a block is emitted for: `trip` + `offset`.
typedef struct Iteration {
    const char *trip; // NULL for 0
    int offset;
    const char *use; // the rings' count for that iteration; NULL if it follows from `trip`
} Iteration;

static void emit_staged_step(Emitter *e, const Step *step, Iteration at) {
    const char *use = e->names.used[body_counter(e->kernel)];
    if (at.use)
        use = at.use;
    else if (at.trip)
        use = arena_printf(e->arena, "%s + %s", use, at.trip);
    int ahead = at.offset - step->stage;
    emit_step(e, step, shifted(e, at.trip, ahead), shifted(e, use, ahead));
}

static void emit_block(Emitter *e, const Block *block, Iteration at) {
    VEC_EACH (step, &block->steps) {
        if (step->pinned)
            line(e, "tw::keep_order(tiles);");
        emit_staged_step(e, step, at);
    }
}

// Steps of one stage that follow one another share a guard.
static void emit_guarded(Emitter *e, const Block *block, const char *trips) {
    line(e, "// Too few trips to fill the pipeline.");
    open_block(e, "for (int step = 0; step < %s + %d; step++)", trips, e->role->stages - 1);
    int guarded = NONE;
    VEC_EACH (step, &block->steps) {
        int stage = step->kind == STEP_ROTATE ? NONE : step->stage;
        const char *trip = shifted(e, "step", -step->stage);
        if (guarded != NONE && stage != guarded)
            close_block(e, "");
        if (stage != NONE && stage != guarded)
            open_block(e, "if (step >= %d && %s < %s)", stage, trip, trips);
        guarded = stage;
        emit_staged_step(e, step, (Iteration){.trip = "step"});
    }
    if (guarded != NONE)
        close_block(e, "");
    close_block(e, "");
}

static void emit_test(Emitter *e) {
    line(e, "return %s;", print_expression(e, e->task->shortcuts.each_trip));
}

static void open_test_made_once(Emitter *e) {
    open_block(e, "if (%s)", print_expression(e, e->task->shortcuts.once));
}

static void emit_function(Emitter *e, const char *name, TaskId task, void (*emit)(Emitter *)) {
    int outside = e->scope.count;
    open_block(e, "auto %s = [&](int %s%s) TWILL_INLINE", name, e->names.trip[e->kernel->loop],
               emit == emit_task && uses_ring(e, &e->kernel->tasks.at[task]) ? ", tw::Use use" : "");
    emit_for_task(e, task, emit);
    close_block(e, ";");
    e->scope.count = outside;
}

// Its first trip must stand outside every loop. ptxas would else keep the registers live between work tiles.
bool skips_zeroing(const Emitter *e, VariableId variable) {
    const Role *role = e->role;
    if (!e->kernel->variables.at[variable].needs_no_zeros || role->overlaps)
        return false;
    VEC_EACH (block, &role->blocks)
        if (block->kind == BLOCK_GUARDED)
            return false;
    VEC_EACH (step, &role->regions[kernel_body(e->kernel)])
        if (step->kind == STEP_RUN && reads_earlier_trip(step_task(e->kernel, step), variable))
            return step->stage < role->stages - 1;
    return false;
}

bool has_first_form(const Emitter *e, const Task *task) {
    return task->kind == TASK_MMA && reads_earlier_trip(task, task->variable) &&
           skips_zeroing(e, task->variable);
}

static void emit_task_functions(Emitter *e, TaskId t) {
    const Task *task = &e->kernel->tasks.at[t];
    if (e->relays && task->kind != TASK_SCALAR)
        return;
    if (task->kind == TASK_FETCH)
        emit_for_task(e, t, emit_kept_rows);
    if (!task_masks(e->kernel, task) || !task->accumulates)
        emit_function(e, e->names.ops[t], t, emit_task);
    if (has_first_form(e, task)) {
        e->overwrites = true;
        emit_function(e, e->names.firsts[t], t, emit_task);
        e->overwrites = false;
    }
    if (task_masks(e->kernel, task))
        emit_function(e, e->names.masks[t], t, emit_mask);
    if (has_early_test(task))
        emit_function(e, e->names.tests[t], t, emit_test);
}

// Each task of the loop is a function of its trip, so the blocks read as the schedule does. They stand in the
// order of one trip, since nvcc warns of a variable that is read further up than it is written.
void emit_functions(Emitter *e) {
    const Steps *body = &e->role->regions[kernel_body(e->kernel)];
    blank(e);
    declare_results(e, body);
    for (int stage = 0; stage < e->role->stages; stage++)
        VEC_EACH (step, body)
            if (step->kind == STEP_RUN && step->stage == stage)
                emit_task_functions(e, step->task);
    blank(e);
}

// The tests that an iteration needs no mask, each after " && ".
static const char *mask_tests(const Emitter *e, const Block *block) {
    Text tests = {.arena = e->arena};
    VEC_EACH (step, &block->steps)
        if (step->kind == STEP_RUN && has_early_test(&e->kernel->tasks.at[step->task]))
            text_printf(&tests, " && %s(%s)", e->names.tests[step->task],
                        shifted(e, e->names.trip[e->kernel->loop], -step->stage));
    return text_string(&tests);
}

// Opens a block for each condition of the fast loop that is tested before it, and gives their count.
static int open_guards(Emitter *e, const Block *block) {
    int guards = 0;
    VEC_EACH (step, &block->steps) {
        if (step->kind == STEP_RUN && e->kernel->tasks.at[step->task].shortcuts.once != NONE) {
            emit_for_task(e, step->task, open_test_made_once);
            guards++;
        }
    }
    if (e->role->unroll == 1)
        return guards;
    open_block(e, "if ((%s + %s) %% %d == 0)", e->names.used[body_counter(e->kernel)],
               e->names.trip[e->kernel->loop], e->role->unroll);
    return guards + 1;
}

// Most iterations need no mask. They get a loop with no branch in it, unrolled to go once round the rings, so
// that every slot's address is a constant.
static void emit_fast_loop(Emitter *e, const Block *block, const char *trips, const char *tests) {
    const char *trip = e->names.trip[e->kernel->loop];
    const char *done = e->names.used[body_counter(e->kernel)];
    int unroll = e->role->unroll;
    const char *end = shifted(e, trips, e->role->exits_early ? 0 : 1 - unroll);
    const char *more = arena_printf(e->arena, "%s < %s%s", trip, end, tests);
    int guards = open_guards(e, block);
    line(e, "#pragma unroll 1");
    if (unroll > 1)
        open_block(e, "for (unsigned round = (%s + %s) / %d; %s; round++)", done, trip, unroll, more);
    else
        open_block(e, "while (%s)", more);
    for (int copy = 0; copy < unroll; copy++) {
        if (copy && e->role->exits_early) {
            line(e, "if (!(%s))", more);
            line(e, "    break;");
        }
        const char *use = arena_printf(e->arena, "{round, %d, %d}", unroll, copy);
        if (unroll == 1)
            use = arena_printf(e->arena, "%s + %s", done, trip);
        line(e, "iterate(%s, %s%s);", trip, use, *tests ? ", false" : "");
        line(e, "%s++;", trip);
    }
    close_block(e, "");
    line(e, "if (%s == %s)", trip, trips);
    line(e, "    break;");
    while (guards--)
        close_block(e, "");
}

static void emit_steady(Emitter *e, const Block *block, const char *trips) {
    const char *trip = e->names.trip[e->kernel->loop];
    const char *tests = mask_tests(e, block);
    bool has_fast_loop = *tests || e->role->unroll > 1;
    line(e, "// Steady state");
    if (has_fast_loop) {
        open_block(e, "auto iterate = [&](int %s, [[maybe_unused]] tw::Use use%s) TWILL_INLINE", trip,
                   *tests ? ", bool masked" : "");
        e->in_iterate = true;
        emit_block(e, block, (Iteration){.trip = trip, .use = "use"});
        e->in_iterate = false;
        close_block(e, ";");
    }
    line(e, "#pragma unroll 1");
    open_block(e, "for (int %s = %d; %s < %s; %s++)", trip, block->iteration, trip, trips, trip);
    if (has_fast_loop) {
        emit_fast_loop(e, block, trips, tests);
        line(e, "iterate(%s, %s + %s%s);", trip, e->names.used[body_counter(e->kernel)], trip,
             *tests ? ", true" : "");
    } else {
        emit_block(e, block, (Iteration){.trip = trip});
    }
    close_block(e, "");
}

static bool is_computed_in_loop(const Emitter *e, VariableId variable) {
    VEC_EACH (task, &e->kernel->tasks)
        if (task->kind == TASK_COMPUTE && task->op != NONE && task->variable == variable)
            return true;
    return false;
}

// Those that the loop carries, and that both MMAs and arithmetic write.
void keep_accumulators(Emitter *e) {
    for (VariableId v = 0; v < e->kernel->variables.count; v++) {
        const Variable *variable = &e->kernel->variables.at[v];
        if (variable->loop != NONE && e->role->reads[variable->writer] &&
            e->kernel->tasks.at[variable->writer].kind == TASK_MMA && is_computed_in_loop(e, v))
            line(e, "tw::keep_whole(%s, tiles);", variable_text(e, v, 0));
    }
}

static bool is_read_in_later_stage(const Emitter *e, const Block *block, const Step *mma) {
    VEC_EACH (step, &block->steps) {
        const Task *reader = step_task(e->kernel, step);
        if (!reader || reader->kind == TASK_MMA || step->stage <= mma->stage)
            continue;
        VEC_EACH (input, &reader->variables)
            if (input->writer == mma->task && !input->distance)
                return true;
    }
    return false;
}

// And the results that cross the back-edge, of which a mask may leave a part unused.
static void keep_results(Emitter *e, const Block *block) {
    VEC_EACH (step, &block->steps) {
        const Task *task = step_task(e->kernel, step);
        if (task && task->kind == TASK_MMA && e->kernel->variables.at[task->variable].loop == NONE &&
            is_read_in_later_stage(e, block, step))
            line(e, "tw::keep_whole(%s, tiles);", variable_text(e, task->variable, 0));
    }
}

void emit_blocks(Emitter *e, BlockKind kind, const char *trips) {
    VEC_EACH (block, &e->role->blocks) {
        if (block->kind != kind)
            continue;
        blank(e);
        if (kind == BLOCK_STEADY) {
            emit_steady(e, block, trips);
            keep_results(e, block);
            continue;
        }
        bool drains = kind == BLOCK_EPILOGUE;
        if (!block->iteration)
            line(e, "// %s", drains ? "Epilogue" : "Prologue");
        emit_block(e, block, (Iteration){drains ? trips : NULL, block->iteration, NULL});
    }
}

void emit_short_loops(Emitter *e, const char *trips) {
    VEC_EACH (block, &e->role->blocks) {
        if (block->kind == BLOCK_GUARDED) {
            else_block(e, arena_printf(e->arena, "%s > 0", trips));
            emit_guarded(e, block, trips);
        } else if (block->kind == BLOCK_SHORT) {
            if (block->iteration)
                blank(e);
            else
                else_block(e, arena_printf(e->arena, "%s == %d", trips, block->trips));
            emit_block(e, block, (Iteration){.offset = block->iteration});
        }
    }
}

static void emit_zeros_for_no_trip(Emitter *e) {
    bool is_open = false;
    for (VariableId v = 0; v < e->kernel->variables.count; v++) {
        if (!skips_zeroing(e, v))
            continue;
        if (!is_open)
            else_block(e, NULL);
        is_open = true;
        emit_for_task(e, e->kernel->variables.at[v].init, emit_task);
    }
}

void emit_pipeline(Emitter *e, const char *trips) {
    int last = e->role->stages - 1;
    emit_functions(e);
    if (last)
        open_block(e, "if (%s >= %d)", trips, last);
    emit_blocks(e, BLOCK_PROLOGUE, trips);
    emit_blocks(e, BLOCK_STEADY, trips);
    emit_blocks(e, BLOCK_EPILOGUE, trips);
    emit_short_loops(e, trips);
    emit_zeros_for_no_trip(e);
    if (last)
        close_block(e, "");
    keep_accumulators(e);
}
