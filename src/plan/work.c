// Chooses how work tiles reach blocks: in a fixed order, from queues that the host builds, or by stealing.
//
// Needs: the Launch.
// Leaves: its Work, with the parameters and the shared memory that it needs.
#include "base/tunables.h"
#include "plan/planner.h"

enum { MAX_CYCLES = 1 << 30, MOST_OVERHEAD_TRIPS = 1 << 10 };

static void add_parameter(Arena *arena, Plan *plan, ParameterKind kind) {
    VEC_PUSH(arena, &plan->launch.parameters, (Parameter){.kind = kind});
}

static void time_transfers(const Kernel *kernel, Work *work) {
    const Target *target = kernel->target;
    const Program *program = program_meaning(kernel->program);
    int64_t bits[MAX_LOOP_DEPTH + 1] = {0};
    VEC_EACH (value, &program->values) {
        const Tensor *tensor = value->access ? &program->tensors.at[value->access->tensor] : NULL;
        if (tensor && value->tile)
            bits[spine_level(program, value->region)] +=
                (int64_t)value->rows * value->cols * type_bits(tensor->type);
    }
    for (int level = 0; target && level <= MAX_LOOP_DEPTH; level++) {
        int64_t rate = target->machine.bandwidth.at[target->l2_bandwidth].amount;
        work->moving[level] = (uint32_t)min_of(ceil_div(bits[level], 8 * rate), MAX_CYCLES);
    }
}

static void use_queues(Arena *arena, const WorkChoice *choice, Plan *plan) {
    Work *work = &plan->launch.work;
    work->devices = (int)max_of(choice->devices, 1);
    work->ii = (uint32_t)min_of(plan->schedule->ii, MAX_CYCLES);
    work->stages = (int)max_of(plan->schedule->stages, 1);
    find_host_values(arena, program_meaning(plan->kernel->program), work);
    time_transfers(plan->kernel, work);
    add_parameter(arena, plan, PARAMETER_WORKSPACE);
}

// A work tile fills and drains its pipeline, and moves its tiles outside the loop.
int streamed_overhead(const Kernel *kernel, const Schedule *schedule) {
    Work work = {0};
    time_transfers(kernel, &work);
    int64_t trips = max_of(schedule->stages - 1, 0) + work.moving[0] / schedule->ii;
    return (int)min_of(max_of(trips, 1), MOST_OVERHEAD_TRIPS);
}

static void use_stealing(Arena *arena, const WorkChoice *choice, bool varied, Plan *plan) {
    Work *work = &plan->launch.work;

    work->most_steals = varied ? GREEDY : EQUAL_TILES_STEALS;
    if (choice->limited)
        work->most_steals = choice->most_steals;
    work->policy = choice->policy;
    VEC_EACH (role, &plan->roles)
        plan->mailbox_warps += role->threads / WARP_THREADS;
    // The last role is the loader, if there is one. It runs ahead of the others, and has time to spare.
    plan->roles.at[plan->roles.count - 1].steals = true;
    plan->launch.shared_bytes = work->mailbox + MAILBOX_BYTES;
    if (!work->cancels)
        add_parameter(arena, plan, PARAMETER_RESIDENT);
}

// A plan sorts its work tiles by itself. Dealt in turn, a block would get the same place in many sets.
static void put_longest_first(const Planner *p, Work *work) {
    const Kernel *kernel = p->kernel;
    work->lengthening = find_lengthening(p->arena, program_meaning(kernel->program), &work->rising);
    if (work->lengthening == NONE || work->tiles != TILES_STEAL ||
        (kernel->clustered && work->lengthening == work->fastest))
        return;
    work->set_bytes = ((int64_t)kernel->target->l2_mib << 20) / SETS_IN_L2;
    work->fastest = work->fastest == work->lengthening ? NONE : work->fastest;
    work->banded = NONE;
}

static void add_divisors(Arena *arena, Plan *plan) {
    Work *work = &plan->launch.work;
    int count = plan->kernel->grid.count;
    work->has_divisors = count > 1 || plan->launch.cluster > 1 || work->set_bytes;
    for (int index = 0; work->has_divisors && index < count; index++)
        VEC_PUSH(arena, &plan->launch.parameters, (Parameter){.kind = PARAMETER_EXTENT, .ref = index});
    if (band_columns(work) != NONE)
        add_parameter(arena, plan, PARAMETER_BANDS);
}

bool distribute_work(Planner *p) {
    Arena *arena = p->arena;
    const WorkChoice *choice = p->choice;
    Plan *plan = p->plan;
    const Kernel *kernel = plan->kernel;
    Work *work = &plan->launch.work;
    *work = (Work){.tiles = choice->tiles,
                   .fastest = kernel->fastest,
                   .banded = kernel->banded,
                   .mailbox = (int)round_up(plan->launch.shared_bytes, MAILBOX_ALIGNMENT),
                   .devices = 1,
                   .tables = NEW(arena, bool, kernel->program->tensors.count)};
    if (choice->block_groups) { // in the grid's own order, which the chain's planner knows
        *work = (Work){
            .fastest = NONE, .banded = NONE, .block_groups = choice->block_groups, .tables = work->tables};
        return true;
    }
    bool varied = trips_vary(arena, program_meaning(kernel->program));
    bool fits = work->mailbox + MAILBOX_BYTES <= kernel->shared_limit;
    if (work->tiles == TILES_BY_TRIPS)
        work->tiles = varied && fits && plan->launch.joiner == JOINER_LAST ? TILES_STEAL : TILES_STATIC;
    if (work->tiles == TILES_STEAL && !fits)
        return diag_fail(p->diag, STATUS_NO,
                         "stealing takes %d bytes of shared memory, and this schedule's rings leave %d; "
                         "--tiles=planned takes none",
                         MAILBOX_BYTES, (int)max_of(kernel->shared_limit - work->mailbox, 0));
    if (work->tiles == TILES_PLANNED && plan->launch.runs)
        return diag_fail(p->diag, STATUS_BAD_INPUT,
                         "the runs of a split loop cannot be planned; use --tiles=steal");
    if (varied)
        put_longest_first(p, work);
    if (varied && runs_stream(kernel->program))
        work->overhead = streamed_overhead(kernel, plan->schedule);
    work->cancels = work->tiles == TILES_STEAL && kernel->chip->has_launch_control;
    if (launch_takes_zeros(&plan->launch))
        add_parameter(arena, plan, PARAMETER_WORKSPACE);
    if (work->tiles == TILES_PLANNED)
        use_queues(arena, choice, plan);
    if (work->tiles == TILES_STEAL)
        use_stealing(arena, choice, varied, plan);
    add_divisors(arena, plan);
    return true;
}
