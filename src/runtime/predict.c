// The one model of a whole kernel's time. docs/benchmarking.md states it, and its errors.
#include "runtime/predict.h"

#include "base/integer.h"
#include "graph/bound.h"
#include "graph/structure.h"
#include "plan/queues.h"
#include "runtime/predict_parts.h"
#include "runtime/walk.h"
#include "runtime/workspace.h"

#include <math.h>

enum { FRACTIONS = 16 }; // of an interval, in which work tiles are weighed

// The intervals by which one trip outlasts its own: a loop takes that much longer to fill and drain.
static double fill_intervals(const Plan *plan) {
    const Graph *graph = &plan->kernel->graph;
    const Schedule *schedule = plan->schedule;
    int64_t end = schedule->ii;
    // A wait that is late for the sake of slack takes no time at the end.
    VEC_EACH (task, &plan->kernel->tasks)
        if (task->op != NONE && task->kind != TASK_FETCH && task->kind != TASK_WAIT)
            end = max_of(end, schedule->start[task->op] + graph->ops.at[task->op].cycles);
    return round(FRACTIONS * ((double)end / (double)schedule->ii - 1)) / FRACTIONS;
}

static double intervals_of(const Trips *trips, double fill) {
    return trips->trips + trips->entries * fill;
}

// The census has each work tile's trips. Whether by plan or by stealing, a work tile goes to the block that
// is free first: the longest first, or in the kernel's order.
static double balanced_intervals(Arena *arena, const Plan *plan, const Census *census, int sms, double fill) {
    const Program *program = program_source(plan->kernel->program);
    WorkOrder walk = walk_make(arena, program_meaning(program), &plan->launch, 1);
    size_t count = (size_t)census->work_tiles;
    uint64_t *items = NEW(arena, uint64_t, 2 * count), longest = 0;
    int *point = NEW(arena, int, program->grid.count);
    for (int n = 0; n < census->work_tiles; n++) {
        int work_tile = 0;
        walk_point(&walk, (unsigned)n, point);
        for (int i = 0; i < program->grid.count; i++)
            work_tile = work_tile * (int)walk.extents[i].value + point[i];
        items[n] = (uint64_t)fmin(FRACTIONS * intervals_of(&census->of_block[work_tile], fill), UINT32_MAX)
                   << 32;
    }
    if (plan->launch.work.tiles == TILES_PLANNED) {
        longest_first(items, count, (size_t)sms, items + count);
        items += count;
    }
    Tournament blocks = tournament_start(NEW(arena, uint64_t, 4 * (size_t)sms), (uint32_t)sms);
    for (size_t n = 0; n < count; n++)
        longest = (uint64_t)max_of((int64_t)longest,
                                   (int64_t)(tournament_add(blocks, items[n] >> 32) >> blocks.bits));
    return (double)longest / FRACTIONS;
}

// The schedule's interval. If L2 is what sets it, the bound that the rest of the loop sets.
static double interval_without_l2(Arena *arena, const Plan *plan) {
    Graph graph = plan->kernel->graph;
    Resources *rates = &graph.machine.bandwidth;
    int l2 = plan->kernel->target->l2_bandwidth;
    if (plan->schedule->ii > ceil_div(graph_traffic(&graph, l2), rates->at[l2].amount))
        return (double)plan->schedule->ii;
    rates->at = arena_copy(arena, rates->at, sizeof(Resource) * (size_t)rates->count);
    rates->at[l2].amount = MAX_NUMBER;
    return (double)graph_bound(arena, &graph).ii;
}

// Fewer SMs each get more of L2, up to what one can take in.
static void predict_trip(Arena *arena, const Plan *plan, const Grid *grid, Prediction *prediction) {
    const Target *target = plan->kernel->target;
    const Graph *graph = &plan->kernel->graph;
    double shared_rate = target->machine.bandwidth.at[target->l2_bandwidth].amount;
    double rate = fmin(shared_rate * target->sms * target->blocks / grid->resident,
                       fmax(shared_rate, target->sm_load_rate));
    double scheduled = interval_without_l2(arena, plan);
    const struct {
        double cycles;
        const char *name;
    } limits[] = {
        {scheduled, "the schedule"},
        {l2_traffic(plan->kernel, grid) / rate, "L2"},
        {scheduler_cycles(target, graph_traffic(graph, target->issue_bandwidth),
                          graph_traffic(graph, target->loader_bandwidth)),
         "the schedulers"},
        {plan->roles.count ? with_code_fetched(plan, scheduled) : 0, "the instruction cache"},
        {with_unaligned(plan->kernel, pipelined_loop(plan->kernel)->index, scheduled), "unaligned rows"}};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].cycles <= prediction->trip_cycles)
            continue;
        prediction->trip_cycles = limits[i].cycles;
        prediction->trip_limit = limits[i].name;
    }
}

// Where work tiles overlap, the pipeline fills and drains only once. The replay finds no such gain for groups
// that take turns, which already cover each other's fill.
static double busiest_intervals(Arena *arena, const Plan *plan, const Census *census, int sms, double fill) {
    double once = (plan_overlaps(plan) && !plan->turns) || plan_streams_work_tiles(plan) ? fill : 0;
    fill -= once;
    if (plan->launch.work.tiles != TILES_STATIC)
        return once + balanced_intervals(arena, plan, census, sms, fill);
    // With no plan yet, runs of unequal lengths are taken to be stolen, and to even out as far as they can.
    if (!plan->roles.count && plan->kernel->program->runs && census_is_ragged(census))
        return once + fmax(intervals_of(&census->total, fill) / sms, census->longest + fill);
    double intervals = 0;
    for (int block = 0; block < sms; block++)
        intervals = fmax(intervals, intervals_of(&census->of_block[block], fill));
    return once + intervals;
}

static void predict_streamed(Arena *arena, const Plan *plan, const Census *census, const Grid *grid,
                             Prediction *prediction) {
    TripShare share = busiest_share(plan, census, grid);
    double trip = prediction->trip_cycles;
    double in_share = share.is_skewed ? fmax(trip, skewed_trip_cycles(arena, plan, census, grid)) : trip;
    double fill = share.work_tiles * census->total.entries / census->work_tiles * prediction->fill_trips;
    prediction->waves /= plan->launch.runs;
    prediction->loop_cycles = (share.whole_trips + fill) * trip + share.trips * in_share;
    predict_outside(plan, census, &share, prediction);
}

static void predict_dealt(Arena *arena, const Plan *plan, const Census *census, int places,
                          Prediction *prediction) {
    prediction->loop_cycles =
        busiest_intervals(arena, plan, census, places, prediction->fill_trips) * prediction->trip_cycles;
    // The census leaves out the blocks that only fill up clusters.
    prediction->loop_cycles *= ceil(prediction->waves) / (double)ceil_div(census->work_tiles, places);
    predict_outside(plan, census, NULL, prediction);
}

// Cycles of one SM's tensor cores at the full rate. An MMA of 8-bit operands has twice that rate. Scaled
// operands count as bf16, which may be more than the time that they take.
static double useful_cycles(const Program *program, const Target *target, const Census *census) {
    double cycles = 0;
    VEC_EACH (value, &program->values) {
        if (value->opcode != IR_MMA)
            continue;
        const Value *left = &program->values.at[value->args[0]];
        double passes = runs_of(program, census, value);
        cycles +=
            passes * value->rows * value->cols * left->cols * type_bits(left->type) / 8 / target->mma_flops;
    }
    return cycles;
}

// The clock falls as the tensor cores of the whole GPU get busier, and stay so for longer.
static int clock_under_load(const Target *target, double load, double cycles) {
    if (!target->power_clock_mhz)
        return target->clock_mhz;
    double microseconds = cycles / target->clock_mhz;
    double throttled = pow(fmin(load, 1), 2) * microseconds / (microseconds + target->power_delay_us);
    return (int)lround(target->clock_mhz - (target->clock_mhz - target->power_clock_mhz) * throttled);
}

double with_dram(double on_sms, double in_dram) {
    return overlapped(on_sms, in_dram, DRAM_SHARPNESS);
}

// Of the places for blocks, those that can be filled. Runs that meet take theirs together, and a cluster's
// lie in one part of the chip.
static int usable_places(const Plan *plan, int sms) {
    const Target *target = plan->kernel->target;
    int runs = joiner_meets(plan->launch.joiner) ? plan->launch.runs : 1;
    if (plan->launch.joiner == JOINER_CLUSTER && runs > CLUSTER_BLOCKS)
        sms = (int)min_of(sms, target->cluster_sms);
    return (int)max_of(sms * target->blocks / runs, 1) * runs;
}

bool predict_kernel(Diag *diag, const Plan *plan, const Census *census, int sms, Prediction *prediction) {
    Arena *arena = diag->arena;
    const Program *program = program_source(plan->kernel->program);
    const Target *target = plan->kernel->target;
    Grid grid;
    if (!launch_grid(diag, program_meaning(program), &plan->launch, sms, true, &grid))
        return false;
    int places = sms * target->blocks; // for blocks, each with its part of an SM
    *prediction = (Prediction){.ii = plan->schedule->ii,
                               .stages = plan->schedule->stages,
                               .sms = sms,
                               .cluster = grid.cluster,
                               .fill_trips = fill_intervals(plan),
                               .waves = (double)grid.work_tiles / usable_places(plan, sms)};
    predict_trip(arena, plan, &grid, prediction);
    if (runs_stream(program))
        predict_streamed(arena, plan, census, &grid, prediction);
    else
        predict_dealt(arena, plan, census, places, prediction);
    prediction->dram_ms = dram_ms(arena, plan, census, grid.resident);
    prediction->least_dram_ms = dram_ms(arena, plan, census, 0);
    prediction->launch_ms = target->launch_ns / 1e6;

    double on_sms = prediction->loop_cycles + prediction->outside_cycles;
    double busy = census->total.trips * (double)unit_bound(&plan->kernel->graph, target->tc);
    double span = fmax(on_sms, prediction->dram_ms * 1e3 * target->clock_mhz);
    prediction->clock_mhz = clock_under_load(target, busy / (span * target->sms * target->blocks), span);
    double sm_ms = on_sms / prediction->clock_mhz / 1e3;
    prediction->dram_limits = prediction->dram_ms > sm_ms;
    double exposed_ms = prediction->exposed_cycles / prediction->clock_mhz / 1e3;
    prediction->milliseconds =
        prediction->launch_ms + exposed_ms + with_dram(sm_ms - exposed_ms, prediction->dram_ms);
    prediction->cycles = prediction->milliseconds * prediction->clock_mhz * 1e3;
    prediction->tensor_busy = busy / (prediction->cycles * places);
    prediction->tensor_useful =
        fmin(useful_cycles(program, target, census), busy) / (prediction->cycles * places);
    return true;
}

bool predict_at_best(Diag *diag, const Kernel *kernel, const Census *census, int sms,
                     Prediction *prediction) {
    Schedule ideal = {.ii = graph_bound(diag->arena, &kernel->graph).ii,
                      .start = NEW(diag->arena, int64_t, kernel->graph.ops.count)};
    Plan plan = {.kernel = kernel, .schedule = &ideal};
    describe_grouping(kernel, ideal.ii, &plan.launch);
    return predict_kernel(diag, &plan, census, sms, prediction);
}
