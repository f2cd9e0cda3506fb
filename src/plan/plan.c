// The passes of planning, in order.
#include "plan/planner.h"

static bool pass_roles(Planner *p) {
    assign_roles(p);
    assign_threads(p);
    return true;
}

static bool pass_rings(Planner *p) {
    add_rings(p);
    return true;
}

static bool pass_steps(Planner *p) {
    const Chip *chip = p->kernel->chip;
    if (chip->order_mmas)
        chip->order_mmas(p);
    for (int r = 0; r < p->plan->roles.count; r++) {
        write_steps(p, &p->plan->roles.at[r], &p->assigned[r]);
        if (chip->batch_mmas)
            chip->batch_mmas(p, r);
    }
    return true;
}

static bool pass_peel(Planner *p) {
    VEC_EACH (role, &p->plan->roles)
        peel(p, role);
    return true;
}

static bool pass_memory(Planner *p) {
    VEC_EACH (ring, &p->plan->rings)
        ring->least_depth = ring->depth;
    if (p->kernel->chip->allocate)
        p->kernel->chip->allocate(p);
    return allocate_shared(p);
}

static bool pass_seams(Planner *p) {
    overlap_work_tiles(p);
    return true;
}

static bool pass_signals(Planner *p) {
    find_implied_waits(p);
    decide_signals(p);
    return true;
}

static bool pass_launch(Planner *p) {
    describe_launch(p);
    if (!distribute_work(p))
        return false;
    VEC_EACH (role, &p->plan->roles)
        choose_counters(p->plan, role);
    find_mirrors(p);
    pin_steps(p);
    choose_unroll_factors(p->plan);
    return true;
}

static const struct {
    PassName name;
    bool (*run)(Planner *);
} PASSES[] = {
    {{"roles", "each role's threads, and its tasks in order"}, pass_roles},
    {{"rings", "the rings between the roles, as deep as the schedule needs"}, pass_rings},
    {{"steps", "the waits and signals around each role's tasks"}, pass_steps},
    {{"peel", "each role's prologue, steady state and epilogue"}, pass_peel},
    {{"memory", "the rings' final depths and their addresses"}, pass_memory},
    {{"seams", "the roles that begin a work tile before they end the last"}, pass_seams},
    {{"signals", "the waits that others imply, and the fences before each signal"}, pass_signals},
    {{"launch", "the launch, the unrolling, and the groups that share their code"}, pass_launch},
};

const PassName *planning_pass(int index) {
    return index < COUNT_OF(PASSES) ? &PASSES[index].name : NULL;
}

bool plan_build(Arena *arena, Diag *diag, const Kernel *kernel, const Schedule *schedule,
                const WorkChoice *choice, Dump dump, Plan *plan) {
    *plan = (Plan){.kernel = kernel, .schedule = schedule, .exit_barrier = NONE};
    Planner p = {
        .arena = arena, .diag = diag, .kernel = kernel, .schedule = schedule, .choice = choice, .plan = plan};
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        if (!PASSES[i].run(&p))
            return false;
        if (dump_wants(dump, PASSES[i].name.name))
            plan_print(dump.out, &p);
    }
    return true;
}

bool plan_fault(Diag *diag, const Role *role, const char *subject, const char *what) {
    return diag_fail(diag, STATUS_NO, "internal error: the plan is unsafe: %s%s`%s` %s",
                     role ? role->name : "", role ? ": " : "", subject, what);
}

bool plan_check(Arena *arena, Diag *diag, const Plan *plan) {
    if (!check_rings(diag, plan) || !check_progress(arena, diag, plan))
        return false;
    const Chip *chip = plan->kernel->chip;
    if (chip->check_plan && !chip->check_plan(diag, plan))
        return false;
    VEC_EACH (role, &plan->roles)
        if (!check_registers(arena, diag, plan, role) || !check_signals(arena, diag, plan, role))
            return false;
    return check_seams(arena, diag, plan) && check_waits(arena, diag, plan);
}
