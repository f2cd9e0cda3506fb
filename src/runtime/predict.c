// The one model of a whole kernel's time. docs/benchmarking.md states it, and its errors.
#include "runtime/predict.h"

#include "base/integer.h"
#include "graph/bound.h"
#include "graph/structure.h"
#include "plan/queues.h"
#include "runtime/grid.h"
#include "runtime/shares.h"
#include "runtime/unaligned.h"
#include "runtime/walk.h"
#include "runtime/workspace.h"

#include <math.h>

enum { FRACTIONS = 16 }; // of an interval, in which work tiles are weighed

// The first follows the replay, and the second our kernels' times on an H100.
enum { L2_SHARPNESS = 8, DRAM_SHARPNESS = 3 };

// The longer of two times, and more if they are close: each side then sometimes waits for the other.
static double overlapped(double a, double b, int sharpness) {
    return pow(pow(a, sharpness) + pow(b, sharpness), 1.0 / sharpness);
}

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

static double bytes_moved(const Program *program, const Value *access) {
    return (double)access->rows * access->cols * type_bits(program->tensors.at[access->access->tensor].type) /
           8;
}

// For each element. Only a matrix has enough of them to matter, and it is divided by anything smaller with a
// product.
static int instructions_of(const Program *program, const Value *value) {
    bool takes_reciprocal = value->function == FN_DIV && !is_matrix(program_value(program, value->args[1]));
    if (!is_matrix(value) || takes_reciprocal)
        return 1;
    const FunctionInfo *function = function_info(value->function);
    return (int)max_of(function->cost.fma + function->cost.alu + function->cost.sfu, 1);
}

// Nothing overlaps outside the pipelined loop, except that the loader fetches ahead.
static double cycles_of(const Program *program, const Target *target, const Value *value) {
    if (value->access) {
        bool is_shared = program->joiner == JOINER_CLUSTER && accessed_tensor(program, value)->scratch;
        int channel = is_shared ? target->shared_bandwidth : target->l2_bandwidth;
        return bytes_moved(program, value) / target->machine.bandwidth.at[channel].amount;
    }
    double elements = (double)value->rows * value->cols;
    switch (value->opcode) {
    case IR_MMA: {
        const Value *left = &program->values.at[value->args[0]];
        return 2 * elements * left->cols / target->mma_flops * type_bits(left->type) / 16 +
               target->mma_latency;
    }
    case IR_ROW_REDUCE:
    case IR_COL_REDUCE: {
        const Value *operand = &program->values.at[value->args[0]];
        return (double)operand->rows * operand->cols / target->alu_rate;
    }
    case IR_APPLY: {
        double special = function_has(value->function, SPECIAL) ? 1.0 / target->sfu_rate : 0;
        return elements * fmax((double)instructions_of(program, value) / target->fma_rate, special);
    }
    default:
        return 0;
    }
}

static double runs_of(const Program *program, const Census *census, const Value *value) {
    return census->runs[value - program->values.at];
}

// Whether a work tile's loop starts while the one before it is finished: teams take alternate work tiles; or
// only single-warp roles run the loop, and tensor memory holds each of its accumulators twice.
static bool overlaps_work_tiles(const Plan *plan) {
    const Kernel *kernel = plan->kernel;
    if (kernel->teams > 1)
        return true;
    if (!plan->roles.count) // nothing is planned yet
        return kernel->has_issuer;
    VEC_EACH (role, &plan->roles)
        if (!role->single_warp && role->enters[kernel->loop])
            return false;
    VEC_EACH (allocation, &kernel->allocations)
        if (allocation->buffers.count && allocation->outer_buffer != NONE &&
            plan->rings.at[plan->ring_of_buffer[allocation->outer_buffer]].depth < 2)
            return false;
    return true;
}

// Threads load the parts, as many at a time as the loop is unrolled by. However small a part is, each step of
// its merge takes an instruction.
static double join_cycles(const Program *program, const Target *target, LoopId loop, int parts) {
    bool in_cluster = program->joiner == JOINER_CLUSTER;
    int rate = in_cluster ? target->peer_load_rate : target->sm_load_rate;
    double each = 0;
    VEC_EACH (value, &program->values) {
        if (region_loop(program, value->region) != loop || !value_has(value, READS_MEMORY | COMPUTES))
            continue;
        each += fmax(value->access ? bytes_moved(program, value) / rate : cycles_of(program, target, value),
                     target->alu_latency);
    }
    int64_t batches = ceil_div(parts, joining_unroll_factor(program, loop));
    return parts * each + (double)batches * (in_cluster ? target->peer_latency : target->load_latency);
}

// Of all the loops that follow an arrival, each of which joins a slice of the columns.
static double passes_cycles(const Program *program, const Target *target, const Value *arrival, int parts) {
    RegionId end = program->regions.count - 1;
    for (const Value *later = arrival + 1; later < program->values.at + program->values.count; later++)
        if (later->opcode == IR_ARRIVE)
            end = (RegionId)min_of(end, later->region);
    double cycles = 0;
    for (LoopId loop = 0; loop < program->loops.count; loop++) {
        const Loop *joining = loop_at(program, loop);
        if (joining->joins && joining->before >= arrival->region && joining->before < end)
            cycles += join_cycles(program, target, loop, parts);
    }
    return cycles;
}

// In each round every run waits for its arrival. Runs that meet then all join, and else only the last of a
// bunch.
static double joining_cycles(const Program *program, const Target *target, const Prediction *loop) {
    double cycles = 0;
    int runs_in_part = 1;
    int arrival = program->joiner == JOINER_CLUSTER ? target->load_latency + target->peer_latency
                                                    : target->counter_latency;
    VEC_EACH (value, &program->values) {
        if (value->opcode != IR_ARRIVE)
            continue;
        int bunch = runs_meet(program) ? 1 : value->position;
        int parts = (int)ceil_div(value->position, runs_in_part);
        cycles += ceil(loop->waves) * arrival;
        cycles += ceil(loop->waves / bunch) * passes_cycles(program, target, value, parts);
        runs_in_part = bunch;
    }
    return cycles;
}

// A later run stores its values and signals, and the first then joins them.
static double streamed_joining_cycles(const Program *program, const Target *target, const TripShare *share) {
    double cycles = 0;
    VEC_EACH (value, &program->values) {
        if (value->opcode == IR_STORE && accessed_tensor(program, value)->scratch)
            cycles += cycles_of(program, target, value);
        if (value->opcode == IR_ARRIVE)
            cycles += target->counter_latency + passes_cycles(program, target, value, share->runs - 1);
    }
    return share->runs > 1 ? cycles : 0;
}

// A trip of so many cycles, of the loop with that index, at sizes that may leave tensors unaligned.
static double with_unaligned(const Kernel *kernel, const char *index, double cycles) {
    Unaligned unaligned = unaligned_cycles(kernel, index);
    return fmax(cycles + unaligned.storing, unaligned.fetching);
}

// The kernel's own figure for a trip of a loop of its source; or 0.
static double sequential_cycles(const Kernel *kernel, const Loop *loop) {
    VEC_EACH (timed, &kernel->sequential_loops)
        if (timed->index == loop->index)
            return with_unaligned(kernel, loop->index, (double)timed->cycles);
    return 0;
}

// The mean over the work tiles, for a region outside the pipelined loop. The arithmetic of another innermost
// loop runs beside its transfers.
static double region_cycles(const Kernel *kernel, const Census *census, RegionId region) {
    const Program *program = program_source(kernel->program);
    double moving = 0, computing = 0, runs = 0;
    VEC_EACH (value, &program->values) {
        bool is_seldom_made =
            runs_stream(program) && value->access && accessed_tensor(program, value)->scratch;
        if (value->region != region || !runs_of(program, census, value) || is_seldom_made)
            continue;
        runs = runs_of(program, census, value);
        *(value->access ? &moving : &computing) += cycles_of(program, kernel->target, value);
    }
    LoopId loop = region_loop(program, region);
    double trip = loop == NONE ? 0 : sequential_cycles(kernel, loop_at(program, loop));
    return (trip ? overlapped(moving, trip, L2_SHARPNESS) : moving + computing) * runs / census->work_tiles;
}

// Of a work tile: a reduction down the columns passes through the lanes, and unless a warp has it all,
// through shared memory and the lanes again. Outside a loop nothing hides that. The optimiser moves some
// there.
static double crossing_cycles(const Program *program, const Target *target) {
    enum { SHUFFLES = 3 };
    double lanes = SHUFFLES * (target->shuffle_latency + target->alu_latency);
    double warps = 2 * target->shared_latency + target->barrier_arrive + target->barrier_wait;
    double cycles = 0;
    VEC_EACH (value, &program->values) {
        if (region_loop(program, value->region) != NONE)
            continue;
        cycles += value->opcode == IR_WARP_REDUCE ? lanes : 0;
        cycles += value->opcode == IR_COL_REDUCE ? 2 * lanes + warps : 0;
    }
    return cycles;
}

// Of a work tile's runs, one makes the trips of the loops after those that they share.
static bool is_left_to_one_run(const Program *program, RegionId region) {
    VEC_EACH (loop, &program->loops)
        if (loop->shared && loop->last >= region)
            return false;
    return grid_has_runs(program) && region_loop(program, region) != NONE;
}

// `share` is NULL unless the loop is streamed.
static void predict_outside(const Plan *plan, const Census *census, const TripShare *share,
                            Prediction *prediction) {
    const Program *program = program_source(plan->kernel->program);
    const Target *target = plan->kernel->target;
    Unaligned unaligned = unaligned_cycles(plan->kernel, NULL);
    double each = crossing_cycles(plan->kernel->program, target) + unaligned.fetching + unaligned.storing;
    double rounds = share ? share->work_tiles : ceil(prediction->waves);
    double unshared = 0; // more for the busiest SM, which has whole ones of those
    for (RegionId region = 0; region < program->regions.count; region++) {
        LoopId around = region_loop(program, region);
        if (region == pipelined_body(program) || (around != NONE && loop_at(program, around)->joins))
            continue;
        double mean = region_cycles(plan->kernel, census, region);
        each += mean;
        if (is_left_to_one_run(program, region))
            unshared += mean * (ceil(rounds / program->runs) * program->runs - rounds);
    }
    // The last one has no loop to hide under.
    double hidden =
        overlaps_work_tiles(plan) ? fmin(each, prediction->loop_cycles / rounds) * (rounds - 1) : 0;
    double starts = program->joiner == JOINER_CLUSTER ? rounds : 1; // of a block, whose first loads are late
    double joining =
        share ? share->search_cycles + streamed_joining_cycles(plan->kernel->program, target, share)
              : joining_cycles(plan->kernel->program, target, prediction);
    prediction->outside_cycles = starts * target->load_latency + each * rounds + unshared - hidden + joining;
    prediction->exposed_cycles = target->load_latency + joining / (share ? 1 : rounds);
}

// The bytes of one tensor that the accesses move.
typedef struct Moved {
    double loaded, stored;
    double most; // loaded by one loop
    int loops;   // that load it
} Moved;

static Moved moved_of(const Program *program, const Census *census, TensorId tensor) {
    double in_loop[MAX_LOOPS] = {0};
    Moved moved = {0};
    VEC_EACH (value, &program->values) {
        if (!value->access || value->access->tensor != tensor)
            continue;
        double bytes = bytes_moved(program, value) * runs_of(program, census, value);
        LoopId loop = region_loop(program, value->region);
        *(value->opcode == IR_LOAD ? &moved.loaded : &moved.stored) += bytes;
        if (loop == NONE || value->opcode != IR_LOAD || bytes <= 0)
            continue;
        moved.loops += in_loop[loop] <= 0;
        in_loop[loop] += bytes;
        moved.most = fmax(moved.most, in_loop[loop]);
    }
    return moved;
}

// L2 has two halves, and each keeps its own copy of a line.
static double usable_l2_bytes(const Target *target) {
    return target->l2_mib * 0x1p20 / 2;
}

static double dram_bytes_in_a_ms(const Target *target) {
    return target->dram_gb_per_s * 1e4 * target->dram_percent;
}

// A tensor of which only a part is touched, such as a pool of pages, counts for no more than its accesses.
// One that several loops load comes again for each, unless L2 holds what all resident blocks load of it and
// store meanwhile.
static double dram_bytes(Arena *arena, const Plan *plan, const Census *census, int resident) {
    const Program *program = program_source(plan->kernel->program);
    double l2_bytes = usable_l2_bytes(plan->kernel->target);
    double stored = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++)
        stored += moved_of(program, census, t).stored;
    double total = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++) {
        Moved moved = moved_of(program, census, t);
        double size = tensor_bytes(arena, program, t);
        double at_once = fmin((double)resident / census->work_tiles, 1);
        bool is_evicted = fmin(size, moved.most * at_once) + stored * at_once > l2_bytes;
        total += fmin(size * (is_evicted ? moved.loops : 1), moved.loaded);
        total += fmin(size, moved.stored);
    }
    return total;
}

// Bytes from L2 in a trip.
static double l2_traffic(const Kernel *kernel, const Grid *grid) {
    return (double)(grid->cluster > 1 ? graph_traffic(&kernel->graph, kernel->target->l2_bandwidth)
                                      : unshared_traffic(kernel));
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

// Blocks that are at different trips share a load only through L2. If that cannot hold the loop's tensors,
// each of those loads is taken to come from DRAM.
static double skewed_trip_cycles(Arena *arena, const Plan *plan, const Census *census, const Grid *grid) {
    const Program *program = program_source(plan->kernel->program);
    const Target *target = plan->kernel->target;
    double size = 0;
    for (TensorId t = 0; t < program_meaning(program)->tensors.count; t++)
        if (is_streamed(program, t))
            size += fmin(tensor_bytes(arena, program, t), moved_of(program, census, t).loaded);
    double trip_bytes = l2_traffic(plan->kernel, grid);
    bool is_shared = trip_bytes * census->total.trips > 2 * size;
    if (!is_shared || size <= usable_l2_bytes(target))
        return 0;
    return grid->resident * trip_bytes / dram_bytes_in_a_ms(target) * target->clock_mhz * 1e3;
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
    double bytes_in_a_ms = dram_bytes_in_a_ms(target);
    prediction->dram_ms = dram_bytes(arena, plan, census, grid.resident) / bytes_in_a_ms;
    prediction->least_dram_ms = dram_bytes(arena, plan, census, 0) / bytes_in_a_ms;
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
