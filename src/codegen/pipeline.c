// A role's innermost loop, as prologue, steady state and epilogue.
#include "codegen/emitter.h"

static const char *shifted(const Emitter *e, const char *base, int by) {
    if (!base)
        return arena_printf(e->arena, "%d", by);
    return by ? arena_printf(e->arena, "%s %c %d", base, by < 0 ? '-' : '+', by < 0 ? -by : by) : base;
}

// Which iteration a block is emitted for: `trip` + `offset`.
typedef struct Iteration {
    const char *trip; // NULL for 0
    int offset;
    int unroll, copy; // in an unrolled lap of the rings; else 0
} Iteration;

static void emit_staged_step(Emitter *e, const Step *step, Iteration at) {
    const char *done = e->names.used[kernel_depth(e->kernel)];
    int ahead = at.offset - step->stage;
    const char *use =
        at.unroll ? arena_printf(e->arena, "{lap, %d, %d}", at.unroll, at.copy + ahead)
                  : shifted(e, at.trip ? arena_printf(e->arena, "%s + %s", done, at.trip) : done, ahead);
    emit_step(e, step, shifted(e, at.trip, ahead), use);
}

static void emit_block(Emitter *e, const Block *block, Iteration at) {
    VEC_EACH (step, &block->steps) {
        if (step->begins_block)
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
    int outside = e->temporaries;
    open_block(e, "auto %s = [&](int %s%s) TWILL_INLINE", name, e->names.trip[e->kernel->loop],
               emit == emit_task && uses_ring(e, &e->kernel->tasks.at[task]) ? ", tw::Use use" : "");
    emit_for_task(e, task, emit);
    close_block(e, ";");
    e->temporaries = outside;
}

// Each task of the loop is a function of its trip, so the blocks read as the schedule does.
static void emit_functions(Emitter *e) {
    const Steps *body = &e->role->regions[kernel_body(e->kernel)];
    blank(e);
    VEC_EACH (step, body) {
        if (step->kind == STEP_RECEIVE)
            declare_variable(e, e->plan->rings.at[step->ring].variable);
        else if (step->kind == STEP_RUN && e->kernel->tasks.at[step->task].variable != NONE)
            declare_variable(e, e->kernel->tasks.at[step->task].variable);
    }
    for (TaskId t = 0; t < e->kernel->tasks.count; t++) {
        const Task *task = &e->kernel->tasks.at[t];
        if (!e->role->reads[t] || task->region != kernel_body(e->kernel) || task->kind == TASK_WAIT)
            continue;
        if (!task_masks(e->kernel, task) || !task->accumulates)
            emit_function(e, e->names.ops[t], t, emit_task);
        if (task_masks(e->kernel, task))
            emit_function(e, e->names.masks[t], t, emit_mask);
        if (has_early_test(&e->kernel->tasks.at[t]))
            emit_function(e, e->names.tests[t], t, emit_test);
    }
    blank(e);
}

// Most iterations need no mask. They get a loop with no branch in it, unrolled to a lap of the rings so that
// every slot's address is a constant. A way out after each iteration keeps ptxas from sinking its arithmetic
// into the next, which would take more registers than the schedule has.
static void emit_fast_loop(Emitter *e, const Block *block, const char *trips) {
    const char *trip = e->names.trip[e->kernel->loop];
    const char *done = e->names.used[kernel_depth(e->kernel)];
    int length = e->role->unroll;
    bool computes = false;
    Text tests = {.arena = e->arena};
    VEC_EACH (step, &block->steps) {
        computes |= step->kind == STEP_RUN && !task_multiplies(&e->kernel->tasks.at[step->task]);
        if (step->kind == STEP_RUN && has_early_test(&e->kernel->tasks.at[step->task]))
            text_printf(&tests, " && %s(%s)", e->names.tests[step->task], shifted(e, trip, -step->stage));
    }
    if (!tests.length && length == 1)
        return;
    const char *more = arena_printf(e->arena, "%s < %s%s", trip, shifted(e, trips, computes ? 0 : 1 - length),
                                    text_string(&tests));
    int guards = 0;
    VEC_EACH (step, &block->steps) {
        if (step->kind == STEP_RUN && e->kernel->tasks.at[step->task].shortcuts.once != NONE) {
            emit_for_task(e, step->task, open_test_made_once);
            guards++;
        }
    }
    if (length > 1) {
        open_block(e, "if ((%s + %s) %% %d == 0)", done, trip, length);
        guards++;
    }
    line(e, "#pragma unroll 1");
    if (length > 1)
        open_block(e, "for (unsigned lap = (%s + %s) / %d; %s; lap++)", done, trip, length, more);
    else
        open_block(e, "while (%s)", more);
    e->unmasked = true;
    for (int index = 0; index < length; index++) {
        blank(e);
        if (index && computes) {
            line(e, "if (!(%s))", more);
            line(e, "    break;");
        }
        emit_block(e, block, (Iteration){trip, 0, length > 1 ? length : 0, index});
        line(e, "%s++;", trip);
    }
    e->unmasked = false;
    close_block(e, "");
    line(e, "if (%s == %s)", trip, trips);
    line(e, "    break;");
    while (guards--)
        close_block(e, "");
}

static void emit_steady(Emitter *e, const Block *block, const char *trips) {
    const char *trip = e->names.trip[e->kernel->loop];
    line(e, "// Steady state");
    line(e, "#pragma unroll 1");
    open_block(e, "for (int %s = %d; %s < %s; %s++)", trip, block->iteration, trip, trips, trip);
    emit_fast_loop(e, block, trips);
    emit_block(e, block, (Iteration){.trip = trip});
    close_block(e, "");
}

void emit_pipeline(Emitter *e, const char *trips) {
    int last = e->role->stages - 1;
    emit_functions(e);
    if (last)
        open_block(e, "if (%s >= %d)", trips, last);
    VEC_EACH (block, &e->role->blocks) {
        if (!block_is_short(block) || block->iteration)
            blank(e);
        if (block->kind == BLOCK_STEADY) {
            emit_steady(e, block, trips);
        } else if (block->kind == BLOCK_SHORT) {
            if (!block->iteration)
                else_block(e, arena_printf(e->arena, "%s == %d", trips, block->trips));
            emit_block(e, block, (Iteration){.offset = block->iteration});
        } else if (block->kind == BLOCK_GUARDED) {
            else_block(e, arena_printf(e->arena, "%s > 0", trips));
            emit_guarded(e, block, trips);
        } else {
            bool drains = block->kind == BLOCK_EPILOGUE;
            if (!block->iteration)
                line(e, "// %s", drains ? "Epilogue" : "Prologue");
            emit_block(e, block, (Iteration){drains ? trips : NULL, block->iteration, 0, 0});
        }
    }
    if (last)
        close_block(e, "");
}
