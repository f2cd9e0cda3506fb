// One role's branch of the kernel: its work tiles, and its loops around the innermost.
#include "codegen/work.h"

static void emit_steps(Emitter *e, const Steps *steps) {
    VEC_EACH (step, steps)
        emit_step(e, step, NULL, NULL);
}

static void count_trips(Emitter *e, LoopId loop) {
    const char *used = e->names.used[loop + 1];
    if (e->role->counts[loop + 1])
        line(e, "%s = (%s + %s) %% %d;", used, used, e->names.variables[e->kernel->trips[loop]],
             e->plan->period);
}

static bool is_in_team(const Emitter *e) {
    return e->kernel->teams > 1 && e->role->group != LOADER;
}

// A team needs the scalars of the other's work tiles too, to count the trips that it skips.
static void emit_team_start(Emitter *e) {
    for (int scalars = 1; scalars >= 0; scalars--) {
        VEC_EACH (step, &e->role->regions[0])
            if ((step->kind == STEP_RUN && e->kernel->tasks.at[step->task].kind == TASK_SCALAR) == scalars)
                emit_step(e, step, NULL, NULL);
        if (!scalars)
            return;
        open_block(e, "if (%s %% %d != %s)", e->names.used[0], e->kernel->teams,
                   role_number(e, e->role->team));
        count_trips(e, 0);
        line(e, "continue;");
        close_block(e, "");
    }
}

// A region, and the loops and regions that follow it inside the same loop.
static void emit_regions(Emitter *e, RegionId region) {
    if (is_in_team(e) && region == 0)
        emit_team_start(e);
    else
        emit_steps(e, &e->role->regions[region]);
    LoopId next = e->program->regions.at[region].next;
    if (next == NONE)
        return;
    const Loop *loop = loop_at(e->program, next);
    if (e->role->enters[next]) {
        const char *trips = e->names.variables[e->kernel->trips[next]];
        const char *trip = e->names.trip[next];
        if (next == e->kernel->loop) {
            emit_pipeline(e, trips);
        } else {
            if (loop->joins)
                line(e, "#pragma unroll %d", joining_unroll_factor(e->program, next));
            open_block(e, "for (int %s = 0; %s < %s; %s++)", trip, trip, trips, trip);
            emit_regions(e, loop->first);
            close_block(e, "");
        }
        count_trips(e, next);
        if (e->role->regions[loop->after].count)
            blank(e);
    }
    emit_regions(e, loop->after);
}

static bool has_relay(const Plan *plan) {
    VEC_EACH (ring, &plan->rings)
        if (ring->joining == JOINS_BY_RELAY)
            return true;
    return false;
}

// It waits for slots in the first issuer's order, and for nothing else, so it never holds that one up.
static void emit_second_issuer(Emitter *e) {
    open_block(e, "if (cluster.rank)");
    if (has_relay(e->plan)) {
        bool *declared = e->declared;
        e->declared = NEW(e->arena, bool, e->kernel->variables.count);
        e->relays = true;
        emit_regions(e, 0);
        e->relays = false;
        e->declared = declared;
    }
    line(e, "continue; // the first block's issuer serves both");
    close_block(e, "");
}

static void emit_tiles(Emitter *e) {
    open_work_loop(e);
    if (e->role->group == issuer_group(e->kernel) && e->kernel->paired)
        emit_second_issuer(e);
    emit_regions(e, 0);
    close_block(e, "");
}

static bool signals_cluster(const Emitter *e) {
    for (RegionId region = 0; region < e->program->regions.count; region++)
        VEC_EACH (step, &e->role->regions[region])
            if (step_signals(step) && step->destination == TO_CLUSTER && !step->commits)
                return true;
    return false;
}

void emit_role(Emitter *e) {
    const Role *role = e->role;
    e->declared = NEW(e->arena, bool, e->kernel->variables.count);
    bool issues = role->group == issuer_group(e->kernel);
    if (role_has_mma(e) || issues)
        line(e, "const tw::Matrices matrices(&shared);");
    if (role_has_mma(e))
        line(e, "tw::no_mma_in_flight();");
    if (signals_cluster(e))
        line(e, "const tw::Peers peers(&shared, cluster);");
    for (int counter = 0; counter <= e->program->loops.count; counter++)
        if (role->counts[counter])
            line(e, "unsigned %s = 0;", e->names.used[counter]);
    for (RingId c = 0; role->group == LOADER && c < e->plan->rings.count; c++)
        if (e->plan->rings.at[c].trim_barrier != NONE)
            line(e, "unsigned %s = 0;", e->names.phases[c]);

    if (role->overlaps)
        emit_overlapped_tiles(e);
    else
        emit_tiles(e);
    emit_steps(e, &role->closing);
    if (role->staging != NONE)
        line(e, "tw::wait_for_stores<0>();");
    if (e->kernel->chip->emit_teardown)
        e->kernel->chip->emit_teardown(e);
    emit_parting(e);
}
