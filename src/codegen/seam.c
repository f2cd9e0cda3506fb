// The loop over work tiles of a role that overlaps them (plan/seam.c). What both work tiles need exists
// twice, and the old one's copy lies in `earlier`. The tasks' functions see it between two calls of
// `switch_tile`, which only renames registers.
#include "codegen/work.h"

typedef struct Doubles {
    Strings names, declarations;
} Doubles;

static void add_double(const Emitter *e, Doubles *doubles, const char *type, const char *name) {
    VEC_PUSH(e->arena, &doubles->names, name);
    VEC_PUSH(e->arena, &doubles->declarations, arena_printf(e->arena, "%s %s", type, name));
}

static Doubles find_doubles(const Emitter *e) {
    Doubles doubles = {0};
    for (int counter = 0; counter <= e->program->loops.count; counter++)
        if (e->role->counts[counter])
            add_double(e, &doubles, "unsigned", e->names.used[counter]);
    for (int index = 0; index < e->program->grid.count; index++)
        add_double(e, &doubles, "int", e->names.grid[index]);
    for (VariableId v = 0; v < e->kernel->variables.count; v++) {
        if (!e->role->doubled[v])
            continue;
        VEC_PUSH(e->arena, &doubles.names, e->names.variables[v]);
        VEC_PUSH(e->arena, &doubles.declarations, variable_declaration(e, v));
    }
    return doubles;
}

static void emit_state(Emitter *e, const Doubles *doubles) {
    open_block(e, "struct");
    VEC_EACH (declaration, &doubles->declarations)
        line(e, "%s;", *declaration);
    close_block(e, " earlier = {};");
    line(e, "bool has_earlier = false;");
    for (int index = 0; index < e->program->grid.count; index++)
        line(e, "int %s = 0;", e->names.grid[index]);
    declare_results(e, &e->role->regions[BEFORE_LOOP]);
    declare_results(e, &e->role->regions[IN_LOOP]);
}

static void emit_switch(Emitter *e, const Doubles *doubles) {
    open_block(e, "auto switch_tile = [&]() TWILL_INLINE");
    VEC_EACH (name, &doubles->names)
        line(e, "tw::exchange(%s, earlier.%s);", *name, *name);
    close_block(e, ";");
}

static void emit_some_steps(Emitter *e, RegionId region, int first, int end) {
    for (int i = first; i < end; i++)
        emit_step(e, &e->role->regions[region].at[i], NULL, NULL);
}

// A variable that exists twice rotates in both work tiles.
static void emit_seam(Emitter *e, int first, int end, const char *trips) {
    const Steps *steady = &e->role->blocks.at[e->role->stages - 1].steps;
    const char *done = e->names.used[body_counter(e->kernel)];
    bool is_old = false;
    for (int i = first; i < end; i++) {
        const Step *step = &steady->at[i % steady->count];
        int trip = i / steady->count - step->stage;
        if (step->pinned)
            line(e, "tw::keep_order(tiles);");
        if (step->kind == STEP_ROTATE && e->role->doubled[step->variable] && i < seam_tail(e->role))
            line(e, "tw::rotate(earlier.%s);", e->names.variables[step->variable]);
        if (step->kind != STEP_ROTATE && is_old != (trip < 0)) {
            line(e, "switch_tile();");
            is_old = !is_old;
        }
        const char *use = is_old ? arena_printf(e->arena, "%s + %s", done, trips) : done;
        emit_step(e, step, shifted(e, is_old ? trips : NULL, trip), shifted(e, use, trip));
    }
    if (is_old)
        line(e, "switch_tile();");
}

static void end_earlier_tile(Emitter *e, const char *trips) {
    int last = e->role->stages - 1;
    line(e, "const bool joins = has_tile && earlier.%s >= %d && %s >= %d;", trips, last, trips, last);
    open_block(e, "if (joins)");
    line(e, "// The seam: the earlier work tile's epilogue and this one's prologue, as the steady state has "
            "them.");
    emit_seam(e, 0, seam_tail(e->role), trips);
    else_block(e, arena_printf(e->arena, "earlier.%s >= %d", trips, last));
    line(e, "switch_tile();");
    emit_blocks(e, BLOCK_EPILOGUE, trips);
    line(e, "switch_tile();");
    close_block(e, "");
    open_block(e, "if (has_earlier)");
    line(e, "switch_tile();");
    keep_accumulators(e);
    emit_some_steps(e, AFTER_LOOP, 0, e->role->regions[AFTER_LOOP].count);
    line(e, "switch_tile();");
    close_block(e, "");
}

static void emit_open_loop(Emitter *e, const char *trips) {
    open_block(e, "if (%s >= %d)", trips, e->role->stages - 1);
    open_block(e, "if (!joins)");
    emit_blocks(e, BLOCK_PROLOGUE, trips);
    if (seam_tail(e->role) < seam_length(e->role)) {
        else_block(e, NULL);
        emit_seam(e, seam_tail(e->role), seam_length(e->role), trips);
    }
    close_block(e, "");
    emit_blocks(e, BLOCK_STEADY, trips);
    emit_short_loops(e, trips);
    close_block(e, "");
}

static void hand_over(Emitter *e, const char *trips) {
    const char *tiles_done = e->names.used[0];
    const char *trips_done = e->names.used[body_counter(e->kernel)];
    line(e, "switch_tile();");
    line(e, "has_earlier = true;");
    if (e->role->counts[0])
        line(e, "%s = earlier.%s;", tiles_done, tiles_done);
    if (e->role->counts[body_counter(e->kernel)])
        line(e, "%s = (earlier.%s + earlier.%s) %% %d;", trips_done, trips_done, trips, e->plan->period);
}

void emit_overlapped_tiles(Emitter *e) {
    const char *trips = e->names.variables[e->kernel->trips[e->kernel->loop]];
    Doubles doubles = find_doubles(e);
    emit_state(e, &doubles);
    open_work_loop(e);
    emit_some_steps(e, BEFORE_LOOP, 0, e->role->early);
    close_block(e, "");
    emit_switch(e, &doubles);
    emit_functions(e);
    end_earlier_tile(e, trips);
    line(e, "if (!has_tile)");
    line(e, "    break;");
    blank(e);
    emit_some_steps(e, BEFORE_LOOP, e->role->early, e->role->regions[BEFORE_LOOP].count);
    emit_open_loop(e, trips);
    hand_over(e, trips);
    close_block(e, "");
}
